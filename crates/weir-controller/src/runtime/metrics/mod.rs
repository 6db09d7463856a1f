//! What `/metrics` serves.

mod owners;
mod process;
mod requests;
mod work;

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::encoding::text;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets_range};
use prometheus_client::registry::Registry;

use self::owners::Meters;
use self::process::Process;
use self::requests::Requests;
use self::work::Work;
pub(crate) use self::work::Workload;
use crate::runtime::decoded::Decoded;
use crate::runtime::queue::Queue;
use crate::runtime::watch_map::{Key, WatchMap};
use weir_api::FluxResource;

type Labels = [(&'static str, String); 3];

pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) owners: Meters,
    pub(crate) requests: Requests,
    durations: Family<Labels, Histogram>,
    work: Work,
    leading: Family<[(&'static str, String); 1], Gauge>,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let durations: Family<Labels, Histogram> = Family::new_with_constructor(|| {
            Histogram::new(exponential_buckets_range(0.01, 1800.0, 10))
        });
        let mut registry = Registry::default();
        registry.register(
            "gotk_reconcile_duration_seconds",
            "How long each run took",
            durations.clone(),
        );
        let leading = Family::default();
        registry.register(
            "leader_election_master_status",
            "Whether this replica holds the lease",
            leading.clone(),
        );
        // A gauge, because readers of Prometheus' older text format refuse the type `info`.
        let build = Family::<_, Gauge>::default();
        build
            .get_or_create(&[("version", env!("CARGO_PKG_VERSION"))])
            .set(1);
        registry.register("weir_build_info", "The version that runs", build);
        registry.register_collector(Box::new(Process));
        Self {
            requests: Requests::register(&mut registry),
            owners: Meters::register(&mut registry),
            work: Work::register(&mut registry),
            registry,
            durations,
            leading,
        }
    }

    /// Shows a kind's objects and queue, until the result is dropped.
    pub(crate) fn show<K: FluxResource>(
        &self,
        map: &WatchMap<Decoded<K>>,
        queue: &Arc<Queue>,
        workers: usize,
    ) -> Arc<Workload> {
        self.work.show(map.clone(), queue.clone(), workers)
    }

    pub(crate) fn set_leading(&self, lease: &str, is_leading: bool) {
        self.leading
            .get_or_create(&[("name", lease.to_owned())])
            .set(is_leading.into());
    }

    pub(crate) fn observe<K: FluxResource>(&self, key: &Key, took: Duration) {
        self.durations
            .get_or_create(&labels::<K>(key))
            .observe(took.as_secs_f64());
    }

    pub(crate) fn forget<K: FluxResource>(&self, key: &Key) {
        self.durations.remove(&labels::<K>(key));
    }

    pub(crate) fn encode(&self) -> String {
        let mut page = String::new();
        // Writing to a string cannot fail.
        let _ = text::encode(&mut page, &self.registry);
        page
    }
}

fn labels<K: FluxResource>(key: &Key) -> Labels {
    [
        ("kind", K::KIND.name.to_owned()),
        ("name", key.name.clone()),
        ("namespace", key.namespace.clone()),
    ]
}
