//! What every kind runs on: watches, one task for each resource, the queue for workers, status,
//! events and metrics. It knows no kind in particular. Start at [`supervisor`].

mod brief;
pub(crate) mod client;
pub(crate) mod conditions;
pub(crate) mod context;
pub(crate) mod decoded;
pub(crate) mod events;
pub(crate) mod lease;
pub(crate) mod metrics;
pub(crate) mod notice;
pub(crate) mod notifier;
pub(crate) mod outbox;
pub(crate) mod peer_scan;
pub(crate) mod queue;
pub(crate) mod reconciler;
pub(crate) mod reflector;
pub(crate) mod run;
pub(crate) mod schedule;
pub(crate) mod shard;
pub(crate) mod status;
pub(crate) mod supervisor;
mod task;
mod tenure;
pub(crate) mod undecoded;
pub(crate) mod watch_map;
