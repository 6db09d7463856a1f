//! Runs, queues and readiness, under the names that Flux's dashboards and alerts query.

use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use crate::lock;
use crate::runtime::conditions::READY;
use crate::runtime::decoded::Decoded;
use crate::runtime::queue::Queue;
use crate::runtime::watch_map::{Key, WatchMap};
use weir_api::{FluxResource, FluxStatus};

/// What holds for every kind.
#[derive(Clone, Default)]
pub(super) struct Work {
    runs: Family<[(&'static str, String); 2], Counter>,
    errors: Family<[(&'static str, String); 1], Counter>,
    /// Weak, so that a kind's gauges end when weir stops reconciling it.
    kinds: Arc<Mutex<Vec<Weak<Workload>>>>,
}

/// One kind's queue and objects. They are read when they are scraped, and so take no room.
pub(crate) struct Workload {
    kind: String,
    /// controller-runtime's name for the kind.
    controller: String,
    queue: Arc<Queue>,
    workers: usize,
    objects: Box<dyn Fn() -> Vec<State> + Send + Sync>,
    running: Mutex<Vec<Weak<Instant>>>,
    work: Work,
}

struct State {
    key: Key,
    ready: String,
    is_suspended: bool,
}

impl State {
    fn of<K: FluxResource>(object: &Decoded<K>) -> Self {
        let ready = object.status.ready();
        Self {
            key: Key::of(&object.metadata),
            ready: ready.map_or("Unknown", |ready| &ready.status).to_owned(),
            is_suspended: object.spec.as_ref().is_ok_and(K::is_suspended),
        }
    }
}

impl Work {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let work = Self::default();
        registry.register(
            "controller_runtime_reconcile",
            "Runs, by result",
            work.runs.clone(),
        );
        registry.register(
            "controller_runtime_reconcile_errors",
            "Runs that ended with Ready false",
            work.errors.clone(),
        );
        registry.register_collector(Box::new(work.clone()));
        work
    }

    pub(super) fn show<K: FluxResource>(
        &self,
        map: WatchMap<Decoded<K>>,
        queue: Arc<Queue>,
        workers: usize,
    ) -> Arc<Workload> {
        let workload = Arc::new(Workload {
            kind: K::KIND.name.to_owned(),
            controller: K::KIND.name.to_lowercase(),
            objects: Box::new(move || {
                map.values()
                    .iter()
                    .filter(|object| !object.spec.as_ref().is_ok_and(K::is_static))
                    .map(|object| State::of(object))
                    .collect()
            }),
            running: Mutex::default(),
            work: self.clone(),
            queue,
            workers,
        });
        // A series that begins at 1 hides its first increase.
        workload.count(true, 0);
        workload.count(false, 0);
        push_alive(&self.kinds, &workload);
        workload
    }
}

impl Workload {
    /// The run counts as under way until the result is dropped.
    pub(crate) fn begin(&self) -> Arc<Instant> {
        let started = Arc::new(Instant::now());
        push_alive(&self.running, &started);
        started
    }

    pub(crate) fn count(&self, has_failed: bool, runs: u64) {
        let controller = ("controller", self.controller.clone());
        let result = (
            "result",
            if has_failed { "error" } else { "success" }.to_owned(),
        );
        self.work
            .runs
            .get_or_create(&[controller.clone(), result])
            .inc_by(runs);
        if has_failed {
            self.work.errors.get_or_create(&[controller]).inc_by(runs);
        }
    }

    fn longest_run(&self) -> Duration {
        let earliest = alive(&self.running).into_iter().min();
        earliest
            .map(|started| started.elapsed())
            .unwrap_or_default()
    }
}

fn push_alive<T>(list: &Mutex<Vec<Weak<T>>>, item: &Arc<T>) {
    let mut list = lock(list);
    list.retain(|item| item.strong_count() > 0);
    list.push(Arc::downgrade(item));
}

fn alive<T>(list: &Mutex<Vec<Weak<T>>>) -> Vec<Arc<T>> {
    lock(list).iter().filter_map(Weak::upgrade).collect()
}

impl fmt::Debug for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Work").finish_non_exhaustive()
    }
}

impl Collector for Work {
    fn encode(&self, mut page: DescriptorEncoder) -> fmt::Result {
        let kinds = alive(&self.kinds);
        let mut each_kind = |name: &str, help, value: fn(&Workload) -> f64| {
            let mut family = page.encode_descriptor(name, help, None, MetricType::Gauge)?;
            kinds.iter().try_for_each(|kind| {
                let labels = [
                    ("controller", &*kind.controller),
                    ("name", &*kind.controller),
                ];
                let count = if name.starts_with("workqueue") { 2 } else { 1 };
                gauge(&mut family, &labels[..count], value(kind))
            })
        };
        each_kind("workqueue_depth", "Runs that wait for a worker.", |kind| {
            kind.queue.depth() as f64
        })?;
        each_kind(
            "workqueue_longest_running_processor_seconds",
            "The age of the oldest run under way.",
            |kind| kind.longest_run().as_secs_f64(),
        )?;
        each_kind(
            "controller_runtime_active_workers",
            "Workers in use.",
            |kind| (kind.workers - kind.queue.idle_workers()) as f64,
        )?;
        each_kind(
            "controller_runtime_max_concurrent_reconciles",
            "Workers.",
            |kind| kind.workers as f64,
        )?;

        let objects: Vec<_> = kinds
            .iter()
            .flat_map(|kind| {
                (kind.objects)()
                    .into_iter()
                    .map(|state| (&*kind.kind, state))
            })
            .collect();
        let help = "Whether an object's Ready condition has this status.";
        let mut family =
            page.encode_descriptor("gotk_reconcile_condition", help, None, MetricType::Gauge)?;
        for (kind, State { key, ready, .. }) in &objects {
            for status in ["False", "True", "Unknown"] {
                let labels = [
                    ("kind", *kind),
                    ("name", &key.name),
                    ("namespace", &key.namespace),
                    ("status", status),
                    ("type", READY),
                ];
                gauge(&mut family, &labels, (ready == status).into())?;
            }
        }
        let help = "Whether an object is suspended.";
        let mut family =
            page.encode_descriptor("gotk_suspend_status", help, None, MetricType::Gauge)?;
        objects.iter().try_for_each(
            |(
                kind,
                State {
                    key, is_suspended, ..
                },
            )| {
                let labels = [
                    ("kind", *kind),
                    ("name", &key.name),
                    ("namespace", &key.namespace),
                ];
                gauge(&mut family, &labels, (*is_suspended).into())
            },
        )
    }
}

fn gauge(family: &mut MetricEncoder<'_>, labels: &[(&str, &str)], value: f64) -> fmt::Result {
    family.encode_family(&labels)?.encode_gauge(&value)
}
