//! The metrics that only Kustomizations have.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::runtime::watch_map::Key;

type Labels = [(&'static str, String); 2];

#[derive(Clone, Default)]
pub(crate) struct Meters {
    repairs: Family<Labels, Counter>,
    held: Family<Labels, Gauge>,
    builds: Family<[(&'static str, &'static str); 1], Counter>,
    observed_changes: Family<Labels, Gauge>,
    findings: Family<[(&'static str, &'static str); 1], Gauge>,
}

fn labels(key: &Key) -> Labels {
    [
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
        let help = "Changes that an observed Kustomization would make";
        registry.register("weir_observed_changes", help, observed_changes);
        let help = "Kustomizations by what --observe last found";
        registry.register("weir_observed_kustomizations", help, findings);
        meters
    }

    pub(crate) fn count_repairs(&self, key: &Key, objects: usize) {
        self.repairs
            .get_or_create(&labels(key))
            .inc_by(objects as u64);
    }

    /// The series exists only while something is held.
    pub(crate) fn set_held(&self, key: &Key, objects: usize) {
        set(&self.held, key, Some(objects).filter(|count| *count > 0));
    }

    pub(crate) fn set_observed_changes(&self, key: &Key, changes: Option<usize>) {
        set(&self.observed_changes, key, changes);
    }

    /// How many Kustomizations `--observe` has found to be so.
    pub(crate) fn findings(&self, result: &'static str) -> Gauge {
        self.findings.get_or_create_owned(&[("result", result)])
    }

    pub(crate) fn count_build(&self, is_reused: bool) {
        let result = if is_reused { "reused" } else { "built" };
        self.builds.get_or_create(&[("result", result)]).inc();
    }

    pub(crate) fn forget(&self, key: &Key) {
        self.repairs.remove(&labels(key));
        self.held.remove(&labels(key));
        self.observed_changes.remove(&labels(key));
    }
}

/// With no count, there is no series.
fn set(gauges: &Family<Labels, Gauge>, key: &Key, count: Option<usize>) {
    match count {
        Some(count) => drop(gauges.get_or_create(&labels(key)).set(count as i64)),
        None => drop(gauges.remove(&labels(key))),
    }
}
