//! `status.history`.

use weir_api::HistoryEntry;
use weir_engine::Build;

use super::resource::KsRun;
use crate::runtime::conditions::{PROGRESSING, now};

const KEPT: usize = 5;

/// Marks an entry whose manifests are stored in a Secret.
const IS_KEPT: &str = "weir.gitops/stored";

/// A build, and the revision that it is of.
pub(super) struct Edition {
    pub(super) build: Build,
    pub(super) revision: String,
    pub(super) origin: Option<String>,
}

pub(super) fn is_kept(run: &KsRun<'_>) -> bool {
    (run.status.history.first()).is_some_and(|it| it.metadata.contains_key(IS_KEPT))
}

/// That of the latest entry, whose build this is.
pub(super) fn last_edition(run: &KsRun<'_>, build: Build) -> Option<Edition> {
    let metadata = &run.status.history.first()?.metadata;
    Some(Edition {
        build,
        revision: metadata.get("revision")?.clone(),
        origin: metadata.get("originRevision").cloned(),
    })
}

pub(super) fn record(run: &mut KsRun<'_>, edition: &Edition, reason: &str, is_kept: bool) {
    let (duration, digest) = (run.elapsed().to_string(), edition.build.digest().to_owned());
    let history = &mut run.status.history;
    history.retain(|entry| entry.last_reconciled_status != PROGRESSING);
    let same = history
        .iter()
        .position(|entry| entry.digest == digest && entry.last_reconciled_status == reason);
    let earlier = same.map(|index| history.remove(index));
    let origin = (edition.origin.clone()).map(|origin| ("originRevision".to_owned(), origin));
    let entry = HistoryEntry {
        digest,
        total_reconciliations: earlier
            .as_ref()
            .map_or(1, |earlier| earlier.total_reconciliations.saturating_add(1)),
        first_reconciled: earlier.map_or_else(now, |earlier| earlier.first_reconciled),
        last_reconciled: now(),
        last_reconciled_duration: duration,
        last_reconciled_status: reason.to_owned(),
        metadata: [("revision".to_owned(), edition.revision.clone())]
            .into_iter()
            .chain(origin)
            .chain(is_kept.then(|| (IS_KEPT.to_owned(), "true".to_owned())))
            .collect(),
    };
    history.insert(0, entry);
    history.truncate(KEPT);
}
