//! Finds each document's versions in the three inputs.

use foldhash::{HashMap, HashSet};

use crate::data::digest;
use crate::guide::Pairs;
use crate::moves::part_strangers;
use crate::options::Side;
use crate::report::{Error, Flaw, Report};
use crate::resource::Resource;

/// Where one document is in the original, the updated and the local input.
pub(crate) type Versions = [Option<usize>; 3];

/// Every document of every input, each in exactly one row.
pub(crate) fn rows([original, updated, local]: &[Vec<Resource<'_>>; 3]) -> Vec<Versions> {
    let all = |side: &[Resource<'_>]| (0..side.len()).collect::<Vec<_>>();
    let rest = |pairs: &Pairs| {
        (0..pairs.taken.len())
            .filter(|at| !pairs.taken[*at])
            .collect::<Vec<_>>()
    };
    let [to_updated, to_local] = [updated, local].map(|side| {
        let mut pairs = pair(original, &all(original), side, &all(side), |_| true);
        part_strangers(original, side, &mut pairs);
        pairs
    });
    let (new_upstream, new_locally) = (rest(&to_updated), rest(&to_local));
    // Where each side adds a file with a name that the original has already, those are two overlays.
    let known: HashSet<_> = original
        .iter()
        .filter_map(|resource| resource.tracked)
        .collect();
    let is_new = |resource: &Resource<'_>| resource.tracked.is_some_and(|id| !known.contains(&id));
    let added = pair(updated, &new_upstream, local, &new_locally, is_new);
    let old = (0..original.len()).map(|at| [Some(at), to_updated.places[at], to_local.places[at]]);
    let upstream = new_upstream
        .iter()
        .zip(&added.places)
        .map(|(at, place)| [None, Some(*at), place.map(|place| new_locally[place])]);
    let locally = rest(&added)
        .into_iter()
        .map(|place| [None, None, Some(new_locally[place])]);
    old.chain(upstream).chain(locally).collect()
}

/// Matches the chosen documents of two inputs, by the surest rule first. Only one that `may_move`
/// is looked for in another file.
fn pair<'a>(
    ours: &[Resource<'a>],
    our_choice: &[usize],
    theirs: &[Resource<'a>],
    their_choice: &[usize],
    may_move: impl Fn(&Resource<'a>) -> bool,
) -> Pairs {
    let mut pairs = Pairs::new(our_choice.len(), their_choice.len());
    macro_rules! by {
        ($accept:expr, $key:expr) => {
            by!($accept, |_| true, $key)
        };
        ($accept:expr, $only:expr, $key:expr) => {
            let key: fn(&Resource<'a>) -> Option<_> = $key;
            pairs.by_groups(
                |at| {
                    Some(&ours[our_choice[at]])
                        .filter(|ours| $only(*ours))
                        .and_then(key)
                },
                |at| key(&theirs[their_choice[at]]),
                $accept,
            );
        };
    }
    let (any, as_many, alone) = (|_, _| true, |a, b| a == b, |a, b| (a, b) == (1, 1));
    by!(any, |resource| Some((resource.file, resource.tracked?)));
    by!(any, |resource| Some((resource.file, resource.declared?)));
    // An object may have moved. Overlays hold several with one name, which their data or their
    // file's own name may tell apart.
    by!(alone, may_move, |resource| resource.tracked);
    by!(alone, may_move, |resource| Some((
        resource.tracked?,
        digest(resource.syntax.data()?)
    )));
    by!(alone, may_move, |resource| Some((
        resource.tracked?,
        resource.file.rsplit('/').next()?
    )));
    by!(alone, may_move, |resource| resource.tracked);
    by!(alone, may_move, |resource| resource.declared);
    // Other documents are known only by their file, and there by their content, kind, first key or turn.
    by!(any, |resource| {
        let content = (
            resource.syntax.data().map(digest),
            resource
                .syntax
                .root
                .is_none()
                .then(|| resource.syntax.all_comments().collect::<Vec<_>>()),
        );
        resource
            .declared
            .is_none()
            .then_some((resource.file, content))
    });
    by!(as_many, |resource| {
        let data = resource.syntax.data()?;
        resource
            .declared
            .is_none()
            .then(|| (resource.file, data.get("kind").map(digest)))
    });
    by!(alone, |resource| {
        let first = resource.syntax.data()?.entries().first()?;
        resource
            .declared
            .is_none()
            .then(|| (resource.file, first.key.text()))
    });
    by!(as_many, |resource| {
        (resource.declared.is_none() && !resource.is_blank())
            .then_some((resource.file, resource.syntax.root.is_some()))
    });
    // One that moved is known only if its data is as it was.
    by!(alone, may_move, |resource| {
        let data = resource.syntax.data().filter(|data| !data.is_void())?;
        resource.declared.is_none().then(|| digest(data))
    });
    pairs
}

/// Refuses an updated file in which something else took the place of all the objects, as the error
/// page of a failed download does. Merging it would delete them.
pub(crate) fn refuse_strangers(
    [original, updated, _]: &[Vec<Resource<'_>>; 3],
) -> Result<(), Error> {
    let has_kind = |resource: &&Resource<'_>| {
        resource
            .syntax
            .data()
            .is_some_and(|data| data.get("kind").is_some())
    };
    let had_objects: HashSet<_> = original
        .iter()
        .filter(|resource| resource.declared.is_some())
        .map(|resource| resource.file)
        .collect();
    let has_objects: HashSet<_> = updated
        .iter()
        .filter(has_kind)
        .map(|resource| resource.file)
        .collect();
    let stranger = updated.iter().find(|resource| {
        resource.syntax.data().is_some_and(|data| !data.is_void())
            && had_objects.contains(resource.file)
            && !has_objects.contains(resource.file)
    });
    stranger.map_or(Ok(()), |resource| {
        Err(resource.error(Side::Updated, Flaw::NoObjects))
    })
}

/// Warns of what follows the rules but is more likely a mishap.
pub(crate) fn warn_of_mishaps(
    [original, updated, local]: &[Vec<Resource<'_>>; 3],
    rows: &[Versions],
    report: &mut Report,
) {
    let has_data = |resource: &&Resource<'_>| resource.syntax.root.is_some();
    if let (Some(first), None) = (
        original.iter().find(has_data),
        updated.iter().find(has_data),
    ) {
        let message = "the updated release holds no document, so all of the original's count as deleted; check that it is the right one";
        report.warn(first.file, message.into());
    }
    let renamed: HashSet<_> = local
        .iter()
        .filter(|resource| resource.declared != resource.tracked)
        .filter_map(|resource| resource.declared)
        .collect();
    for row in rows {
        if let [None, Some(at), None] = row
            && let Some(id) = updated[*at].declared.filter(|id| renamed.contains(id))
        {
            let message = format!(
                "{id} is new upstream, and a renamed local resource has the same name; rename one"
            );
            report.warn(updated[*at].file, message);
        }
    }
}

/// Refuses an object that is twice in one of the files that `matter`.
pub(crate) fn refuse_duplicates(
    side: Side,
    resources: &[Resource<'_>],
    matter: impl Fn(&str) -> bool,
) -> Result<(), Error> {
    let mut seen = HashMap::default();
    for resource in resources {
        let Some(id) = resource.tracked else { continue };
        if let Some(first) = seen.insert((resource.file, id), resource.piece.line)
            && matter(resource.file)
        {
            return Err(resource.error(
                side,
                Flaw::Duplicate {
                    resource: id.to_string(),
                    first,
                },
            ));
        }
    }
    Ok(())
}
