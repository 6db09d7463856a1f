//! What every step knows of a HelmRelease: its conditions and wording.

use weir_api::{Dependency, HelmRelease, HelmReleaseSpec, ReleaseSnapshot};
use weir_release::Action;

use crate::owner::dependencies::Dependent;
use crate::runtime::run::Run;

pub(super) type HrRun<'a> = Run<'a, HelmRelease>;

pub(super) const RELEASED: &str = "Released";
pub(super) const TEST_SUCCESS: &str = "TestSuccess";
pub(super) const REMEDIATED: &str = "Remediated";
pub(super) const DRIFTED: &str = "Drifted";
/// Only weir has it.
pub(super) const CHART_EDITED: &str = "ChartEdited";
pub(super) const CLUSTER_CHANGED: &str = "ClusterChanged";

impl Dependent for HelmRelease {
    fn depends_on(spec: &HelmReleaseSpec) -> &[Dependency] {
        &spec.depends_on
    }
}

/// As messages and metrics name it, and as its reasons begin.
pub(super) fn names(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Install => ("install", "Install"),
        Action::Upgrade => ("upgrade", "Upgrade"),
        Action::Rollback => ("rollback", "Rollback"),
        Action::Uninstall | Action::UninstallRemediation => ("uninstall", "Uninstall"),
    }
}

/// `<namespace>/<name>.v<revision>`
pub(super) fn revision_name(snapshot: &ReleaseSnapshot) -> String {
    format!(
        "{}/{}.v{}",
        snapshot.namespace, snapshot.name, snapshot.version
    )
}

/// `release <revision> with chart <name>@<version>`
pub(super) fn described(snapshot: &ReleaseSnapshot) -> String {
    let (chart, version) = (&snapshot.chart_name, &snapshot.chart_version);
    format!(
        "release {} with chart {chart}@{version}",
        revision_name(snapshot)
    )
}

/// Notes what the next events are about.
pub(super) fn tag_events(
    run: &mut HrRun<'_>,
    [version, token, app_version, oci_digest]: [Option<&str>; 4],
) {
    let all = [
        ("revision", version),
        ("token", token),
        ("app-version", app_version),
        ("oci-digest", oci_digest),
    ];
    let given = all
        .into_iter()
        .filter_map(|(key, value)| Some((key, value.filter(|it| !it.is_empty())?)));
    run.event_metadata = given
        .map(|(key, value)| (format!("helm.toolkit.fluxcd.io/{key}"), value.to_owned()))
        .collect();
}

pub(super) fn tag_events_with(run: &mut HrRun<'_>, snapshot: &ReleaseSnapshot) {
    let ReleaseSnapshot {
        chart_version,
        config_digest,
        app_version,
        oci_digest,
        ..
    } = snapshot;
    tag_events(
        run,
        [
            Some(chart_version),
            Some(config_digest),
            app_version.as_deref(),
            oci_digest.as_deref(),
        ],
    );
}
