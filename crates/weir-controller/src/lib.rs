//! The controller: watches resources, schedules their runs, and reports on them in status,
//! events and metrics. How a step works is the business of the crates that it calls.
//!
//! `lifecycle` starts everything. It uses `ports` and `leadership`, and the reconcilers in
//! `kustomization`, `helm_release` and `source`. Those use `owner` and `runtime`.

mod backoff;
mod config;
mod error;
mod helm_release;
mod kustomization;
mod leadership;
mod lifecycle;
mod owner;
mod ports;
mod runtime;
mod source;
#[cfg(test)]
mod tests;

pub use backoff::Backoff;
pub use config::{Config, Election, RoleMode, Selector, Webhook};
pub use error::Error;
pub use lifecycle::run;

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
