//! `status.history`.

use weir_api::HistoryEntry;

use super::resource::KsRun;
use crate::runtime::conditions::now;

const KEPT: usize = 5;

pub(super) fn record(
    run: &mut KsRun<'_>,
    digest: String,
    reason: &str,
    revision: &str,
    origin: Option<&String>,
) {
    let duration = run.elapsed().to_string();
    let history = &mut run.status.history;
    let same = history
        .iter()
        .position(|entry| entry.digest == digest && entry.last_reconciled_status == reason);
    let earlier = same.map(|index| history.remove(index));
    let origin = origin.map(|origin| ("originRevision".to_owned(), origin.clone()));
    let entry = HistoryEntry {
        digest,
        total_reconciliations: earlier
            .as_ref()
            .map_or(1, |earlier| earlier.total_reconciliations.saturating_add(1)),
        first_reconciled: earlier.map_or_else(now, |earlier| earlier.first_reconciled),
        last_reconciled: now(),
        last_reconciled_duration: duration,
        last_reconciled_status: reason.to_owned(),
        metadata: [("revision".to_owned(), revision.to_owned())]
            .into_iter()
            .chain(origin)
            .collect(),
    };
    history.insert(0, entry);
    history.truncate(KEPT);
}
