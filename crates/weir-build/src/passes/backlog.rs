//! Many patches of one object, applied as one.
//!
//! Each patch walks its whole object, so thousands that grow it would cost their square. Those that
//! cannot rename or delete an object wait here until something else needs it.

use std::collections::BTreeMap;
use std::mem::take;

use weir_patch::JsonPatch;
use weir_yaml::Node;

use super::{Pass, patch};
use crate::error::Result;
use crate::resources::Slot;

/// A shorter list of patches is not worth a copy of the objects.
const FEWEST_PATCHES: usize = 32;
/// An object's first patches are applied at once, since most objects get no more.
const EAGER_PATCHES: usize = 4;
/// What waits is not metered.
const MOST_WAITING: usize = 10_000;
/// What a JSON patch writes there cannot change which object it is.
const CONTENT: [&str; 3] = ["/spec/", "/data/", "/rules/"];
const MARKS: [&str; 2] = ["/metadata/labels/", "/metadata/annotations/"];

#[derive(Default)]
pub(crate) struct Backlog {
    queues: BTreeMap<Slot, Queue>,
    waiting: usize,
    /// Whether a patch of labels or annotations may be waiting.
    has_marks: bool,
}

/// What waits for one object. The patches are all of one kind.
#[derive(Default)]
struct Queue {
    seen: usize,
    merges: Vec<Node>,
    operations: Option<JsonPatch>,
}

/// Tries `run`, which applies `count` patches, with a backlog. If it gives false, nothing has
/// changed, and the caller applies them in turn, which also finds the first fault and its place.
pub(crate) fn at_once(
    pass: &mut Pass<'_>,
    count: usize,
    run: &dyn Fn(&mut Pass<'_>) -> Result<()>,
) -> bool {
    if count < FEWEST_PATCHES {
        return false;
    }
    let before = pass.resources.clone();
    pass.backlog = Some(Backlog::default());
    let is_done = run(pass).and_then(|()| flush_all(pass)).is_ok();
    pass.backlog = None;
    if !is_done {
        *pass.resources = before;
    }
    is_done
}

/// Gives whether the patch now waits. If not, nothing else does for this object either.
pub(super) fn defer_merge(pass: &mut Pass<'_>, slot: Slot, patch: &Node) -> Result<bool> {
    let Some(queue) = busy_queue(pass, slot)? else {
        return Ok(false);
    };
    let is_other_kind = queue.operations.is_some();
    let is_plain = combine(pass, slot, &[patch]).is_some();
    if is_other_kind || !is_plain {
        flush(pass, slot)?;
    }
    note_marks(pass, holds_marks(patch));
    let queue = queue_of(pass, slot).filter(|_| is_plain);
    Ok(queue
        .map(|queue| queue.merges.push(patch.clone()))
        .is_some())
}

/// As [`defer_merge`], for a JSON patch.
pub(super) fn defer_operations(pass: &mut Pass<'_>, slot: Slot, patch: &JsonPatch) -> Result<bool> {
    let Some(queue) = busy_queue(pass, slot)? else {
        return Ok(false);
    };
    let is_plain = patch.only_writes_below(&[&CONTENT[..], &MARKS].concat());
    if !queue.merges.is_empty() || !is_plain {
        flush(pass, slot)?;
    }
    note_marks(pass, !patch.only_writes_below(&CONTENT));
    match queue_of(pass, slot)
        .filter(|_| is_plain)
        .map(|it| &mut it.operations)
    {
        Some(Some(earlier)) => earlier.append(patch),
        Some(none) => *none = Some(patch.clone()),
        None => return Ok(false),
    }
    Ok(true)
}

fn queue_of<'a>(pass: &'a mut Pass<'_>, slot: Slot) -> Option<&'a mut Queue> {
    Some(pass.backlog.as_mut()?.queues.entry(slot).or_default())
}

/// Counts a patch, and gives the object's queue once it has had enough of them.
fn busy_queue<'a>(pass: &'a mut Pass<'_>, slot: Slot) -> Result<Option<&'a mut Queue>> {
    let Some(backlog) = &mut pass.backlog else {
        return Ok(None);
    };
    backlog.waiting += 1;
    if backlog.waiting > MOST_WAITING {
        flush_all(pass)?;
    }
    Ok(queue_of(pass, slot).and_then(|queue| {
        queue.seen += 1;
        (queue.seen > EAGER_PATCHES).then_some(queue)
    }))
}

fn combine(pass: &Pass<'_>, slot: Slot, patches: &[&Node]) -> Option<Node> {
    let schema = pass.types.for_merging().of(&pass.resources.get(slot)?.id());
    weir_patch::combine(patches, schema)
}

/// Brings labels and annotations up to date, for a selector to read.
pub(super) fn flush_marks(pass: &mut Pass<'_>) -> Result<()> {
    match &pass.backlog {
        Some(backlog) if backlog.has_marks => flush_all(pass),
        _ => Ok(()),
    }
}

fn note_marks(pass: &mut Pass<'_>, has_marks: bool) {
    if let Some(backlog) = &mut pass.backlog {
        backlog.has_marks |= has_marks;
    }
}

/// A label that is patched in a selector or a template may change the object's own.
fn holds_marks(patch: &Node) -> bool {
    let is_section =
        |key: &str| ["labels", "annotations", "matchLabels", "selector"].contains(&key);
    let mut entries = patch.entries().iter();
    entries.any(|entry| is_section(entry.key.text()) || holds_marks(&entry.value))
        || patch.items().iter().any(holds_marks)
}

fn flush_all(pass: &mut Pass<'_>) -> Result<()> {
    let Some(backlog) = &mut pass.backlog else {
        return Ok(());
    };
    (backlog.waiting, backlog.has_marks) = (0, false);
    let slots: Vec<_> = backlog.queues.keys().copied().collect();
    slots.into_iter().try_for_each(|slot| flush(pass, slot))
}

/// Applies what waits for one object.
pub(super) fn flush(pass: &mut Pass<'_>, slot: Slot) -> Result<()> {
    let Some(queue) = queue_of(pass, slot) else {
        return Ok(());
    };
    let (merges, operations) = (take(&mut queue.merges), queue.operations.take());
    if let Some(operations) = operations {
        patch::operate_now(pass, slot, &operations, false)?;
    }
    // A merge tidies what the one before it left, so the last is a merge of its own.
    let Some((last, earlier)) = merges.split_last() else {
        return Ok(());
    };
    if !merge_sum(pass, slot, earlier)? {
        for patch in earlier {
            patch::merge_now(pass, slot, patch, Default::default())?;
        }
    }
    patch::merge_now(pass, slot, last, Default::default())
}

/// Gives false, and leaves the object as it is, if only merging them in turn is right.
fn merge_sum(pass: &mut Pass<'_>, slot: Slot, patches: &[Node]) -> Result<bool> {
    let sum = combine(pass, slot, &Vec::from_iter(patches));
    let Some((sum, before)) = sum.zip(pass.resources.get(slot).cloned()) else {
        return Ok(false);
    };
    patch::merge_now(pass, slot, &sum, Default::default())?;
    // Of two patches that change one label in two of its places, the later must win.
    let is_right = (pass.resources.get(slot)).is_some_and(|after| after.twins.is_as(&before.twins));
    if !is_right {
        pass.resources
            .edit(slot, pass.types, &pass.files.meter, |resource| {
                *resource = before;
                Ok(())
            })?;
    }
    Ok(is_right)
}
