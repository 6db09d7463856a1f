//! The condition `ChangeHeld`, and the Secret from which `weir approve` shows the change.

use std::time::{Duration, SystemTime};

use weir_api::FluxResource;
use weir_engine::{APPROVE, CHANGE_HELD, Closed, Deposit, Engine, HeldChange};

use super::side_condition;
use crate::runtime::conditions::{READY, Truth};
use crate::runtime::run::Run;
use crate::runtime::schedule::sleep;

/// A clock may be set, and a machine may sleep.
const LONGEST_SLEEP: Duration = Duration::from_hours(1);

/// A change that has been planned and published.
pub(crate) struct Published {
    pub(crate) digest: String,
    lines: Vec<String>,
}

pub(crate) async fn publish<K: FluxResource>(
    run: &mut Run<'_, K>,
    engine: &Engine,
    change: HeldChange,
) -> Box<Published> {
    let deposit = Deposit::held(&engine.access().local, &run.object.metadata);
    if let Err(error) = deposit.write(K::KIND.types(), &change).await {
        tracing::warn!(%error, "cannot store the diff of the held change");
    }
    Box::new(Published {
        lines: change.lines(),
        digest: change.digest,
    })
}

/// Says that the change to `subject` waits, and arranges for a run when it may start.
pub(crate) async fn report<K: FluxResource>(
    run: &mut Run<'_, K>,
    subject: &str,
    closed: &Closed,
    change: &Published,
) {
    let heading = format!(
        "{subject} waits {closed}: to release it now, run `weir approve`, or set the annotation {APPROVE}={}",
        change.digest
    );
    let lines = [&[heading], &change.lines[..]].concat();
    let warns = matches!(closed, Closed::Unreadable(_));
    side_condition::report(run, CHANGE_HELD, closed.reason(), &lines, warns).await;
    if !matches!(closed, Closed::Manual | Closed::Unreadable(_)) {
        let pause = closed.lasts(SystemTime::now()).unwrap_or(LONGEST_SLEEP);
        run.wake_when(sleep(Some(pause.min(LONGEST_SLEEP))));
    }
}

/// For an owner that has nothing applied to fall back on. What depends on it must not start.
pub(crate) fn report_nothing_applied<K: FluxResource>(run: &mut Run<'_, K>) {
    const MESSAGE: &str = "it needs the change that is held: see the condition ChangeHeld";
    run.succeed(CHANGE_HELD, MESSAGE);
    run.conditions()
        .set(READY, Truth::Unknown, CHANGE_HELD, MESSAGE);
}

/// Notes that nothing waits.
pub(crate) async fn clear<K: FluxResource>(run: &mut Run<'_, K>, engine: &Engine) {
    if run.conditions().get(CHANGE_HELD).is_none() {
        return;
    }
    run.conditions().remove(CHANGE_HELD);
    let deposit = Deposit::held(&engine.access().local, &run.object.metadata);
    if let Err(error) = Box::pin(deposit.delete()).await {
        tracing::warn!(%error, "cannot delete the diff of a change that was held");
    }
}
