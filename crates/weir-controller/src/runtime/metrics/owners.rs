//! The metrics that only Kustomizations and HelmReleases have.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use weir_api::{FluxResource, kinds};

use crate::runtime::watch_map::Key;

type Labels = [(&'static str, String); 2];

pub(crate) struct Meters {
    kustomizations: OfKind,
    releases: OfKind,
    builds: Family<[(&'static str, &'static str); 1], Counter>,
    actions: Family<[(&'static str, &'static str); 2], Counter>,
}

/// Each kind has names of its own. Under one name, a query for Kustomizations would meet releases
/// too, and fail where one of each has the same name.
#[derive(Clone, Default)]
struct OfKind {
    repairs: Family<Labels, Counter>,
    held: Family<Labels, Gauge>,
    observed_changes: Family<Labels, Gauge>,
    findings: Family<[(&'static str, &'static str); 1], Gauge>,
}

impl OfKind {
    fn register(registry: &mut Registry, prefix: &str, plural: &str) -> Self {
        let meters = Self::default();
        let own = meters.clone();
        let help = "Objects whose drift was repaired";
        registry.register(format!("{prefix}_drift_repairs"), help, own.repairs);
        let help = "Objects whose deletion is held";
        registry.register(format!("{prefix}_held_prunes"), help, own.held);
        let (name, help) = (
            format!("{prefix}_observed_changes"),
            "Changes that observe mode holds back",
        );
        registry.register(name, help, own.observed_changes);
        let help = format!("The {plural} by what --observe last found");
        registry.register(format!("weir_observed_{plural}"), help, own.findings);
        meters
    }
}

fn labels(key: &Key) -> Labels {
    [
        ("name", key.name.clone()),
        ("namespace", key.namespace.clone()),
    ]
}

impl Meters {
    pub(crate) fn register(registry: &mut Registry) -> Self {
        let meters = Self {
            kustomizations: OfKind::register(registry, "weir", "kustomizations"),
            releases: OfKind::register(registry, "weir_release", "releases"),
            builds: Family::default(),
            actions: Family::default(),
        };
        let help = "Builds that were run, and that were reused";
        registry.register("weir_builds", help, meters.builds.clone());
        let help = "Helm actions that have ended";
        registry.register("weir_release_actions", help, meters.actions.clone());
        // A series that begins at 1 hides its first increase.
        for action in ["install", "upgrade", "test", "rollback", "uninstall"] {
            for has_succeeded in [true, false] {
                meters.action(action, has_succeeded);
            }
        }
        meters
    }

    fn of<K: FluxResource>(&self) -> &OfKind {
        match *K::KIND == kinds::HELM_RELEASE {
            true => &self.releases,
            false => &self.kustomizations,
        }
    }

    pub(crate) fn count_repairs<K: FluxResource>(&self, key: &Key, objects: usize) {
        let repairs = &self.of::<K>().repairs;
        repairs.get_or_create(&labels(key)).inc_by(objects as u64);
    }

    /// The series exists only while something is held.
    pub(crate) fn set_held<K: FluxResource>(&self, key: &Key, objects: usize) {
        let count = Some(objects).filter(|count| *count > 0);
        set(&self.of::<K>().held, key, count);
    }

    pub(crate) fn set_observed_changes<K: FluxResource>(&self, key: &Key, changes: Option<usize>) {
        set(&self.of::<K>().observed_changes, key, changes);
    }

    /// How many of a kind `--observe` has found to be so.
    pub(crate) fn findings<K: FluxResource>(&self, result: &'static str) -> Gauge {
        let findings = &self.of::<K>().findings;
        findings.get_or_create_owned(&[("result", result)])
    }

    fn action(&self, action: &'static str, has_succeeded: bool) -> Counter {
        let result = if has_succeeded { "succeeded" } else { "failed" };
        (self.actions).get_or_create_owned(&[("action", action), ("result", result)])
    }

    pub(crate) fn count_action(&self, action: &'static str, has_succeeded: bool) {
        self.action(action, has_succeeded).inc();
    }

    pub(crate) fn count_build(&self, is_reused: bool) {
        let result = if is_reused { "reused" } else { "built" };
        self.builds.get_or_create(&[("result", result)]).inc();
    }

    pub(crate) fn forget<K: FluxResource>(&self, key: &Key) {
        let (meters, labels) = (self.of::<K>(), labels(key));
        meters.repairs.remove(&labels);
        meters.held.remove(&labels);
        meters.observed_changes.remove(&labels);
    }
}

/// With no count, there is no series.
fn set(gauges: &Family<Labels, Gauge>, key: &Key, count: Option<usize>) {
    match count {
        Some(count) => drop(gauges.get_or_create(&labels(key)).set(count as i64)),
        None => drop(gauges.remove(&labels(key))),
    }
}
