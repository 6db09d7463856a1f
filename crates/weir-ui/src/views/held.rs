//! What a hold keeps back, as far as the cluster still tells.

use std::collections::HashSet;
use std::sync::Arc;

use weir_engine::{APPROVE, Approval, Deposit, HeldChange};
use weir_status::{Event, Notice};

use super::Scene;
use super::resource::Subject;
use crate::objects::inventory;
use crate::planner::{Change, Diff};
use crate::watch::Selection;

/// How a condition's message ends if it had no room for all its lines.
const CUT: &str = " more lines: see the events";
/// What stands for the middle of an Event that was too long.
const GAP: &str = " … ";

/// A held change or prune.
pub(super) struct Held {
    pub(super) diff: Arc<Diff>,
    /// How many changes the diff lacks. Each may be a deletion.
    pub(super) unlisted: usize,
}

/// The lines of a hold's message, and how many more it had. A condition has room for a few, and its Event for most.
fn all_lines(
    scene: &Scene<'_>,
    subject: &Subject<'_>,
    notice: &Notice,
) -> Option<(Vec<String>, usize)> {
    let Some((head, cut)) = cut_short(&notice.message) else {
        return Some((notice.message.lines().map(str::to_owned).collect(), 0));
    };
    let listing = scene.watch(Selection::events_about(subject.object))?;
    let events = Event::all_of(listing.iter().map(|it| &**it));
    let mut messages = events.iter().map(|it| &it.notice.message);
    let rest = messages
        .find_map(|it| rest_in(it, head, cut))
        .unwrap_or_default();
    let unlisted = cut.saturating_sub(rest.len());
    Some((
        head.lines().chain(rest).map(str::to_owned).collect(),
        unlisted,
    ))
}

/// What a message has kept, and how many lines it has not.
fn cut_short(message: &str) -> Option<(&str, usize)> {
    let (head, last) = message.rsplit_once("\nand ")?;
    Some((head, last.strip_suffix(CUT)?.parse().ok()?))
}

/// The whole lines after `head`, if the Event is of the message that lost `cut` lines there.
fn rest_in<'a>(event: &'a str, head: &str, cut: usize) -> Option<Vec<&'a str>> {
    let rest = event.strip_prefix(head)?.strip_prefix('\n')?;
    let whole = Vec::from_iter(rest.lines().filter(|it| !it.contains(GAP)));
    (whole.len() == cut || (whole.len() < cut && rest.contains(GAP))).then_some(whole)
}

/// The objects of the inventory that `diff` does not name.
pub(super) fn unnamed(subject: &Subject<'_>, diff: &Diff) -> Vec<String> {
    let named = HashSet::<_>::from_iter(diff.changes.iter().map(|it| &it.object));
    let objects = inventory(subject.object)
        .into_iter()
        .map(|it| it.to_string());
    objects.filter(|it| !named.contains(it)).collect()
}

fn listed(object: &str, verb: &'static str, remark: Option<&str>) -> Change {
    Change {
        object: object.to_owned(),
        verb,
        deletes: matches!(verb, "pruned" | "held"),
        remark: remark.map(str::to_owned),
        hunks: String::new(),
    }
}

/// A diff without hunks. `read` gives the change that a line tells of.
fn from_lines(lines: &[String], read: impl Fn(&str) -> Option<Change>) -> Diff {
    let mut diff = Diff::default();
    for line in lines
        .iter()
        .filter(|it| Approval::without_advice(it) == *it)
    {
        match read(line) {
            Some(change) => diff.changes.push(change),
            None => diff.notes.push(line.clone()),
        }
    }
    diff
}

fn lacking(mut diff: Diff, unlisted: usize) -> Held {
    diff.is_compared = unlisted == 0;
    if unlisted > 0 {
        diff.errors.push(format!(
            "{unlisted} more are not listed, since no Event that can be read has them. `weir diff` in a checkout lists all."
        ));
    }
    Held {
        diff: Arc::new(diff),
        unlisted,
    }
}

/// The diff that the controller has stored, or else the condition's list.
pub(super) fn change(scene: &Scene<'_>, subject: &Subject<'_>, notice: &Notice) -> Option<Held> {
    let approval = Approval::asked_by(subject.object).filter(|it| it.annotation == APPROVE);
    let digest = approval.map(|it| it.digest).unwrap_or_default();
    let (cluster, planner, owner) = (
        scene.app.link.cluster.clone(),
        scene.app.planner.clone(),
        subject.object.metadata.clone(),
    );
    let stored = scene.once(&format!("held {:?} {digest}", owner.uid), || async move {
        match Deposit::held(&cluster, &owner).read::<HeldChange>().await {
            Ok(Some(held)) if held.digest == digest => Ok(Arc::new(planner.held(held))),
            Ok(_) => Err("the controller has not stored it".to_owned()),
            Err(error) => Err(error.to_string()),
        }
    })?;
    let cause = match stored {
        Ok(diff) => return Some(Held { diff, unlisted: 0 }),
        Err(cause) => cause,
    };
    let (lines, unlisted) = all_lines(scene, subject, notice)?;
    let mut diff = from_lines(&lines, |line| match line.split_once(' ')? {
        (object, "created") => Some(listed(object, "created", None)),
        (object, "configured") => Some(listed(object, "changed", None)),
        (object, "deleted") => Some(listed(object, "pruned", None)),
        _ => None,
    });
    diff.changes.sort_by_key(|it| !it.deletes);
    diff.notes.push(format!("the diff cannot be read: {cause}"));
    Some(lacking(diff, unlisted))
}

pub(super) fn prune(scene: &Scene<'_>, subject: &Subject<'_>, notice: &Notice) -> Option<Held> {
    let (lines, mut unlisted) = all_lines(scene, subject, notice)?;
    let mut diff = from_lines(&lines, |line| {
        let (object, rest) = line
            .split_once(" held")
            .filter(|(object, _)| !object.contains(' '))?;
        Some(listed(object, "held", rest.strip_prefix(": ")))
    });
    // What is held stays in the inventory, so if that has no others, these are the ones.
    let others = unnamed(subject, &diff);
    if others.len() == unlisted {
        diff.changes
            .extend(others.iter().map(|it| listed(it, "held", None)));
        unlisted = 0;
    }
    Some(lacking(diff, unlisted))
}

#[cfg(test)]
mod tests {
    use super::rest_in;

    #[test]
    fn an_event_gives_only_whole_lines_of_the_same_message() {
        assert_eq!(rest_in("why\na\nb", "why", 2), Some(vec!["a", "b"]));
        assert_eq!(rest_in("why\na\nb … y\nz", "why", 26), Some(vec!["a", "z"]));
        assert_eq!(rest_in("why\na\nb", "why", 3), None);
        assert_eq!(rest_in("why\na\nb", "why", 1), None);
    }
}
