//! Follows a Lease that another controller may hold.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::board::Subscription;
use crate::task::sleep;

/// How much longer the lease is held, if it is.
pub(crate) fn time_left(lease: &Lease) -> Option<Duration> {
    let spec = lease.spec.as_ref()?;
    spec.holder_identity
        .as_ref()
        .filter(|holder| !holder.is_empty())?;
    let renewed = spec.renew_time.as_ref().or(spec.acquire_time.as_ref())?.0;
    let term = SignedDuration::from_secs(spec.lease_duration_seconds?.into());
    (term - Timestamp::now().duration_since(renewed))
        .try_into()
        .ok()
}

/// Waits until the lease is written or expires.
pub(crate) async fn until_different(lease: &mut Subscription<Lease>, time_left: Option<Duration>) {
    tokio::select! {
        () = lease.changed() => {}
        () = sleep(time_left) => {}
    }
}

/// Waits until whether the lease is held equals `held`.
pub(crate) async fn until_held_is(held: bool, lease: &mut Subscription<Lease>) {
    loop {
        let left = lease.current().as_deref().and_then(time_left);
        if left.is_some() == held {
            return;
        }
        until_different(lease, left).await;
    }
}
