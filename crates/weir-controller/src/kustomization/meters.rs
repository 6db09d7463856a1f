//! The metrics that only Kustomizations have.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::watch_map::Key;

type Labels = [(&'static str, String); 2];

#[derive(Default)]
pub(crate) struct Meters {
    repairs: Family<Labels, Counter>,
    held: Family<Labels, Gauge>,
    builds: Family<[(&'static str, &'static str); 1], Counter>,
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
        registry.register(
            "weir_drift_repairs",
            "Objects put back between runs",
            meters.repairs.clone(),
        );
        registry.register(
            "weir_held_prunes",
            "Objects whose deletion is held",
            meters.held.clone(),
        );
        registry.register(
            "weir_builds",
            "Builds that were run, and that were reused",
            meters.builds.clone(),
        );
        meters
    }

    pub(super) fn count_repairs(&self, key: &Key, objects: usize) {
        self.repairs
            .get_or_create(&labels(key))
            .inc_by(objects as u64);
    }

    /// The series exists only while something is held.
    pub(super) fn set_held(&self, key: &Key, objects: usize) {
        match objects {
            0 => drop(self.held.remove(&labels(key))),
            _ => drop(self.held.get_or_create(&labels(key)).set(objects as i64)),
        }
    }

    pub(super) fn count_build(&self, is_reused: bool) {
        let result = if is_reused { "reused" } else { "built" };
        self.builds.get_or_create(&[("result", result)]).inc();
    }

    pub(super) fn forget(&self, key: &Key) {
        self.repairs.remove(&labels(key));
        self.held.remove(&labels(key));
    }
}
