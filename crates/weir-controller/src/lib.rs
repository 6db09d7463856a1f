//! The controller: watches resources, schedules their runs, and reports on them in status,
//! events and metrics. How a step works is the business of the crates that it calls.

mod backoff;
mod client;
mod conditions;
mod config;
mod connections;
mod context;
mod decoded;
mod election;
mod events;
mod git_repository;
mod kustomization;
mod lease;
mod lifecycle;
mod metrics;
mod notifier;
mod outbox;
mod queue;
mod reflector;
mod run;
mod servers;
mod shard;
mod source_mode;
mod sources;
mod status;
mod task;
mod undecoded;
mod watch_map;
mod webhook;

pub use backoff::Backoff;
pub use config::{Config, Election, Selector, SourceMode, Webhook};
pub use lifecycle::{Error, run};

/// A panic fails one resource, and must not lock the others out.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn host_name() -> String {
    hostname::get()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
