//! Compares a release with its objects as they change, at a pace that a busy object cannot force.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::sync::{Mutex, watch};

use crate::planner::{Diff, PlanError, Planner};
use crate::reads::Outlet;

/// Between two comparisons for one view.
const PAUSE: Duration = Duration::from_secs(3);

/// When a comparison was made, and what it found.
pub(crate) type Found = Result<Arc<(Timestamp, Vec<Diff>)>, String>;

/// What to compare.
#[derive(Clone)]
pub(crate) struct Request {
    /// Changes with all that the result depends on.
    pub(crate) stamp: u64,
    pub(crate) release: Value,
    /// As [`Planner::drift`] takes them.
    pub(crate) plain_values: Option<Value>,
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.stamp == other.stamp
    }
}

/// Answers the latest request. There is none while its parts load, and the last result stands meanwhile.
pub(crate) async fn follow(
    planner: Arc<dyn Planner>,
    turn: Arc<Mutex<()>>,
    mut requests: watch::Receiver<Option<Request>>,
    outlet: Outlet<Found>,
) {
    while requests.wait_for(Option::is_some).await.is_ok() {
        let turn = turn.clone().lock_owned().await;
        let Some(request) = requests.borrow_and_update().clone() else {
            continue;
        };
        let planner = planner.clone();
        let done = tokio::task::spawn_blocking(move || {
            // This cannot be aborted, and so keeps the turn even if its view is closed.
            let _turn = turn;
            compare(&*planner, request)
        });
        let done = done.await.unwrap_or_else(|panic| Err(panic.into()));
        outlet.set(done.map(Arc::new).map_err(|error| error.to_string()));
        tokio::time::sleep(PAUSE).await;
        if requests.changed().await.is_err() {
            return;
        }
    }
}

fn compare(planner: &dyn Planner, request: Request) -> Result<(Timestamp, Vec<Diff>), PlanError> {
    // The cause may quote a value.
    let release = serde_json::from_value(request.release).map_err(|_| "its spec cannot be read")?;
    let began = Timestamp::now();
    Ok((
        began,
        vec![planner.drift(&release, request.plain_values.as_ref())?],
    ))
}
