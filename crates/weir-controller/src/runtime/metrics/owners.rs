//! The metrics that only Kustomizations and HelmReleases have.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use weir_api::{FluxResource, kinds};

use crate::runtime::watch_map::Key;

type Labels = [(&'static str, String); 3];

#[derive(Clone, Default)]
pub(crate) struct Meters {
    repairs: Family<Labels, Counter>,
    held: Family<Labels, Gauge>,
    builds: Family<[(&'static str, &'static str); 1], Counter>,
    observed_changes: Family<Labels, Gauge>,
    findings: Family<[(&'static str, &'static str); 1], Gauge>,
    release_findings: Family<[(&'static str, &'static str); 1], Gauge>,
    actions: Family<[(&'static str, &'static str); 2], Counter>,
}

fn labels<K: FluxResource>(key: &Key) -> Labels {
    [
        ("kind", K::KIND.name.to_owned()),
        ("name", key.name.clone()),
        ("namespace", key.namespace.clone()),
    ]
}

impl Meters {
    pub(crate) fn register(registry: &mut Registry) -> Self {
        let meters = Self::default();
        let Self {
            repairs,
            held,
            builds,
            observed_changes,
            findings,
            release_findings,
            actions,
        } = meters.clone();
        registry.register(
            "weir_drift_repairs",
            "Objects put back between runs",
            repairs,
        );
        registry.register("weir_held_prunes", "Objects whose deletion is held", held);
        registry.register(
            "weir_builds",
            "Builds that were run, and that were reused",
            builds,
        );
        let help = "Changes that an observed owner would make";
        registry.register("weir_observed_changes", help, observed_changes);
        let help = "Kustomizations by what --observe last found";
        registry.register("weir_observed_kustomizations", help, findings);
        let help = "HelmReleases by what --observe last found";
        registry.register("weir_observed_releases", help, release_findings);
        registry.register(
            "weir_release_actions",
            "Helm actions that have ended",
            actions,
        );
        meters
    }

    pub(crate) fn count_repairs<K: FluxResource>(&self, key: &Key, objects: usize) {
        self.repairs
            .get_or_create(&labels::<K>(key))
            .inc_by(objects as u64);
    }

    /// The series exists only while something is held.
    pub(crate) fn set_held<K: FluxResource>(&self, key: &Key, objects: usize) {
        set::<K>(&self.held, key, Some(objects).filter(|count| *count > 0));
    }

    pub(crate) fn set_observed_changes<K: FluxResource>(&self, key: &Key, changes: Option<usize>) {
        set::<K>(&self.observed_changes, key, changes);
    }

    /// How many of a kind `--observe` has found to be so.
    pub(crate) fn findings<K: FluxResource>(&self, result: &'static str) -> Gauge {
        let gauges = match *K::KIND == kinds::HELM_RELEASE {
            true => &self.release_findings,
            false => &self.findings,
        };
        gauges.get_or_create_owned(&[("result", result)])
    }

    pub(crate) fn count_action(&self, action: &'static str, has_succeeded: bool) {
        let result = if has_succeeded { "succeeded" } else { "failed" };
        self.actions
            .get_or_create(&[("action", action), ("result", result)])
            .inc();
    }

    pub(crate) fn count_build(&self, is_reused: bool) {
        let result = if is_reused { "reused" } else { "built" };
        self.builds.get_or_create(&[("result", result)]).inc();
    }

    pub(crate) fn forget<K: FluxResource>(&self, key: &Key) {
        self.repairs.remove(&labels::<K>(key));
        self.held.remove(&labels::<K>(key));
        self.observed_changes.remove(&labels::<K>(key));
    }
}

/// With no count, there is no series.
fn set<K: FluxResource>(gauges: &Family<Labels, Gauge>, key: &Key, count: Option<usize>) {
    match count {
        Some(count) => drop(gauges.get_or_create(&labels::<K>(key)).set(count as i64)),
        None => drop(gauges.remove(&labels::<K>(key))),
    }
}
