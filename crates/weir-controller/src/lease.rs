//! Follows a Lease that another controller may hold.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use crate::board::Subscription;
use crate::task::sleep;

/// More than the clocks of two nodes differ by.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

/// Another holder's record, and when it was first seen. Clocks differ, so a lease has expired only
/// when it has stood still for its term by ours.
#[derive(Default)]
pub(crate) struct Sighting(Option<(LeaseSpec, Instant)>);

impl Sighting {
    pub(crate) fn is_held(&mut self, spec: &LeaseSpec) -> bool {
        self.0.take_if(|(seen, _)| seen != spec);
        let (_, since) = self.0.get_or_insert_with(|| (spec.clone(), Instant::now()));
        let term = spec.lease_duration_seconds.unwrap_or(0).unsigned_abs();
        has_holder(spec) && since.elapsed() <= Duration::from_secs(term.into())
    }
}

fn has_holder(spec: &LeaseSpec) -> bool {
    (spec.holder_identity.as_ref()).is_some_and(|holder| !holder.is_empty())
}

/// By its holder's clock. It is negative once the lease has expired.
fn rest_of_term(spec: &LeaseSpec, now: Timestamp) -> Option<SignedDuration> {
    let renewed = spec.renew_time.as_ref().or(spec.acquire_time.as_ref())?.0;
    let term = SignedDuration::from_secs(spec.lease_duration_seconds?.into());
    Some(term - now.duration_since(renewed))
}

/// Whether it has expired by any node's clock, so that nobody need watch it stand still.
pub(crate) fn is_long_expired(spec: &LeaseSpec, now: Timestamp) -> bool {
    rest_of_term(spec, now).is_some_and(|rest| rest < -SKEW)
}

/// How much longer the lease is held, if it is.
pub(crate) fn time_left(lease: &Lease, now: Timestamp) -> Option<Duration> {
    let spec = lease.spec.as_ref().filter(|spec| has_holder(spec))?;
    let left = Duration::try_from(rest_of_term(spec, now)?).ok();
    left.filter(|left| !left.is_zero())
}

/// Waits until the lease is written or expires.
pub(crate) async fn until_different(lease: &mut Subscription<Lease>, time_left: Option<Duration>) {
    tokio::select! {
        () = lease.changed() => {}
        () = sleep(time_left) => {}
    }
}

/// Waits until whether the lease is held equals `held`.
pub(crate) async fn until_held_is(
    held: bool,
    lease: &mut Subscription<Lease>,
    now: impl Fn() -> Timestamp,
) {
    loop {
        let left = lease.current().and_then(|lease| time_left(&lease, now()));
        if left.is_some() == held {
            return;
        }
        until_different(lease, left).await;
    }
}
