//! What `/metrics` serves.

use std::time::Duration;

use prometheus_client::encoding::text;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets_range};
use prometheus_client::registry::Registry;

use crate::board::Key;
use crate::observed::Kind;

type Labels = [(&'static str, String); 3];

pub(crate) struct Metrics {
    registry: Registry,
    durations: Family<Labels, Histogram>,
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
        Self {
            registry,
            durations,
        }
    }

    pub(crate) fn observe<K: Kind>(&self, key: &Key, took: Duration) {
        self.durations
            .get_or_create(&labels::<K>(key))
            .observe(took.as_secs_f64());
    }

    pub(crate) fn forget<K: Kind>(&self, key: &Key) {
        self.durations.remove(&labels::<K>(key));
    }

    pub(crate) fn encode(&self) -> String {
        let mut page = String::new();
        // Writing to a string cannot fail.
        let _ = text::encode(&mut page, &self.registry);
        page
    }
}

fn labels<K: Kind>(key: &Key) -> Labels {
    [
        ("kind", K::kind(&()).into_owned()),
        ("name", key.name.clone()),
        ("namespace", key.namespace.clone()),
    ]
}
