//! `status.history`: a snapshot of each recent revision, by which its record is recognised.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use weir_api::{ReleaseSnapshot, ReleaseTestHook, Test};
use weir_release::{Hook, HookPhase, Record, Status, config_digest};

/// Only a snapshot of this version has a digest that can be checked.
const API_VERSION: &str = "v2";
const MOST_KEPT: usize = 5;

/// That of the highest revision.
pub fn latest(history: &[ReleaseSnapshot]) -> Option<&ReleaseSnapshot> {
    history.iter().max_by_key(|it| it.version)
}

/// That of the newest revision before the latest that can be rolled back to.
pub(super) fn previous(
    history: &[ReleaseSnapshot],
    ignores_tests: bool,
) -> Option<&ReleaseSnapshot> {
    let latest = latest(history)?.version;
    let is_good = |it: &&ReleaseSnapshot| {
        matches!(it.status.parse(), Ok(Status::Deployed | Status::Superseded))
            && (ignores_tests || !has_failed_test(it))
    };
    let earlier = history.iter().filter(|it| it.version < latest);
    earlier.filter(is_good).max_by_key(|it| it.version)
}

/// Whether it is of this revision, in whatever state.
pub fn targets(snapshot: &ReleaseSnapshot, record: &Record) -> bool {
    (&snapshot.name, &snapshot.namespace, snapshot.version)
        == (&record.name, &record.namespace, record.version)
}

/// Whether it is of this revision as that is now.
pub fn describes(snapshot: &ReleaseSnapshot, record: &Record) -> bool {
    let oci_digest = snapshot.oci_digest.as_deref().unwrap_or_default();
    targets(snapshot, record)
        && (snapshot.api_version.as_deref() != Some(API_VERSION)
            || record.verify_digest(oci_digest, &snapshot.digest))
}

/// Enters a revision, or renews its snapshot, which keeps its action and its tests.
pub fn record<'h>(
    history: &'h mut Vec<ReleaseSnapshot>,
    record: &Record,
    oci_digest: Option<String>,
) -> &'h mut ReleaseSnapshot {
    let known = history.iter().position(|it| it.version == record.version);
    let known = known
        .map(|place| history.remove(place))
        .filter(|it| targets(it, record));
    // An install after an uninstall has the same number, and is another revision.
    let is_same = |it: &ReleaseSnapshot| {
        Some(&it.last_deployed) == second_of(record.info.last_deployed).as_ref()
    };
    let known = known.filter(|it| is_same(it) && record.info.status != Status::PendingInstall);
    let (action, test_hooks) = known
        .map(|it| (it.action, it.test_hooks))
        .unwrap_or_default();
    let (chart, info) = (record.chart.metadata(), &record.info);
    let or_epoch = |time| second_of(time).unwrap_or(Time(Timestamp::UNIX_EPOCH));
    let snapshot = ReleaseSnapshot {
        api_version: Some(API_VERSION.to_owned()),
        digest: record.digest(oci_digest.as_deref().unwrap_or_default()),
        name: record.name.clone(),
        namespace: record.namespace.clone(),
        version: record.version,
        status: info.status.to_string(),
        action,
        chart_name: chart.name.clone(),
        chart_version: chart.version.clone(),
        app_version: Some(chart.app_version.clone()).filter(|it| !it.is_empty()),
        oci_digest,
        config_digest: config_digest(&record.config.as_stored()),
        first_deployed: or_epoch(info.first_deployed),
        last_deployed: or_epoch(info.last_deployed),
        deleted: second_of(info.deleted),
        test_hooks,
    };
    // Endless retries must not fill the status, nor push out the way back.
    let good = [true, false].map(|ignores| previous(history, ignores).map(|it| it.version));
    let newest = latest(history).map_or(0, |it| it.version);
    history.retain(|it| it.version > newest - MOST_KEPT as i64 || good.contains(&Some(it.version)));
    history.sort_by_key(|it| Reverse(it.version));
    let place = history.partition_point(|it| it.version > record.version);
    history.insert(place, snapshot);
    &mut history[place]
}

/// Cuts it after the previous good revision. Without `ignores_tests`, none is looked for.
pub fn truncate(history: &mut Vec<ReleaseSnapshot>, ignores_tests: Option<bool>) {
    history.sort_by_key(|it| Reverse(it.version));
    match ignores_tests.and_then(|ignores| Some(previous(history, ignores)?.version)) {
        Some(oldest) => history.retain(|it| it.version >= oldest),
        None => history.truncate(MOST_KEPT),
    }
}

/// Whether the filters let this test run.
pub(super) fn selects(test: &Test, hook: &Hook) -> bool {
    let (excluded, included): (Vec<_>, Vec<_>) = test.filters.iter().partition(|it| it.exclude);
    !excluded.iter().any(|it| it.name == hook.name)
        && (included.is_empty() || included.iter().any(|it| it.name == hook.name))
}

/// The last run of each test that the filters select.
pub fn test_results(test: &Test, record: &Record) -> BTreeMap<String, ReleaseTestHook> {
    let result = |hook: &Hook| ReleaseTestHook {
        last_started: second_of(hook.last_run.started_at),
        last_completed: second_of(hook.last_run.completed_at),
        phase: hook.last_run.phase.as_str().to_owned(),
    };
    let mut hooks = Vec::from_iter(
        record
            .hooks
            .iter()
            .filter(|it| it.is_test() && selects(test, it)),
    );
    // Of two with one name, a failure must show.
    hooks.sort_by_key(|hook| hook.last_run.phase == HookPhase::Failed);
    hooks
        .into_iter()
        .map(|hook| (hook.name.clone(), result(hook)))
        .collect()
}

/// Whether all its tests have passed, or one has failed.
pub fn is_tested(snapshot: &ReleaseSnapshot) -> bool {
    let has_passed = |it: &ReleaseTestHook| it.phase == HookPhase::Succeeded.as_str();
    has_failed_test(snapshot)
        || (snapshot.test_hooks.as_ref()).is_some_and(|all| all.values().all(has_passed))
}

pub(super) fn has_failed_test(snapshot: &ReleaseSnapshot) -> bool {
    let mut results = snapshot.test_hooks.iter().flat_map(BTreeMap::values);
    results.any(|it| it.phase == HookPhase::Failed.as_str())
}

/// A status holds whole seconds.
fn second_of(time: Option<weir_release::Time>) -> Option<Time> {
    Timestamp::from_second(time?.timestamp().as_second())
        .ok()
        .map(Time)
}
