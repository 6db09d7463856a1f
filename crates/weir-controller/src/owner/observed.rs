//! How observe mode tells what a run would do.

use weir_api::FluxResource;

use super::side_condition;
use crate::runtime::conditions::{READY, Truth};
use crate::runtime::run::Run;

pub(crate) const OBSERVED: &str = "Observed";
pub(super) const CHANGES: &str = "ChangesObserved";
pub(super) const NO_CHANGES: &str = "NoChangesObserved";

/// Publishes a plan with one change in each line.
pub(crate) async fn report<K: FluxResource>(
    run: &mut Run<'_, K>,
    revision: &str,
    mut lines: Vec<String>,
) {
    let count = lines.len();
    let (reason, outcome) = match count {
        0 => (NO_CHANGES, "nothing would change".to_owned()),
        1 => (CHANGES, "1 change is not applied".to_owned()),
        _ => (CHANGES, format!("{count} changes are not applied")),
    };
    lines.insert(0, format!("Observed revision {revision}: {outcome}"));
    side_condition::report(run, OBSERVED, reason, &lines, false).await;
    run.succeed(reason, &lines[0]);
    if count > 0 {
        // What depends on it must not start on objects that are not there.
        run.conditions()
            .set(READY, Truth::Unknown, reason, &lines[0]);
    }
}

/// Where no plan could be made, says so in its place.
pub(crate) fn report_failure<K: FluxResource>(run: &mut Run<'_, K>) {
    let mut conditions = run.conditions();
    if let Some(failed) = conditions
        .get(READY)
        .filter(|ready| ready.status == "False")
        .cloned()
    {
        conditions.set(OBSERVED, Truth::False, &failed.reason, &failed.message);
    }
}
