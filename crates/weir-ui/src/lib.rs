//! The web page for a fleet.
//!
//! A view is a function from what has been read of the cluster to HTML. It asks for what it needs
//! as it goes, and is drawn again when any of that changes. The browser gets each new state as a
//! server-sent event. There is no terminal in here, and no checkout but through a [`Planner`].

mod actions;
mod app;
mod drift;
mod feed;
mod fleet;
mod gate;
mod git_host;
mod live;
mod logs;
mod objects;
mod planner;
mod reads;
mod route;
mod secrecy;
mod server;
mod views;
mod watch;

pub use app::Options;
pub use planner::{Change, Diff, Field, Origin, Part, PlanError, Planner, Turn};
pub use server::{Error, Server};

/// A panic fails one view, and must not lock the others out.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
