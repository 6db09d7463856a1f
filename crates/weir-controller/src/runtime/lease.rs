//! Follows a Lease that another controller may hold.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use crate::runtime::schedule::sleep;
use crate::runtime::watch_map::Subscription;

/// More than the clocks of two nodes differ by.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

/// Another holder's record, and when it was first seen. Clocks differ, so a lease has expired only
/// when it has stood still for its term by ours.
#[derive(Clone, Default)]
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

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
    use tokio::time::advance;

    use super::*;
    use crate::runtime::watch_map::{Key, WatchMap};

    const TERM: Duration = Duration::from_secs(35);
    const START: Timestamp = Timestamp::UNIX_EPOCH;

    fn renewed_at(time: Timestamp) -> LeaseSpec {
        LeaseSpec {
            holder_identity: Some("other".to_owned()),
            lease_duration_seconds: Some(35),
            renew_time: Some(MicroTime(time)),
            ..LeaseSpec::default()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_is_held_until_it_has_stood_still_for_its_term_whatever_its_times_say() {
        let (mut sighting, spec) = (Sighting::default(), renewed_at(START));
        assert!(sighting.is_held(&spec));
        advance(TERM).await;
        assert!(sighting.is_held(&spec));
        advance(Duration::from_millis(1)).await;
        assert!(!sighting.is_held(&spec));
        assert!(sighting.is_held(&renewed_at(START - TERM)));
    }

    #[test]
    fn it_has_long_expired_only_beyond_the_skew_of_clocks() {
        let (spec, end) = (renewed_at(START), START + TERM + SKEW);
        assert!(!is_long_expired(&spec, end));
        assert!(is_long_expired(&spec, end + Duration::from_secs(1)));
    }

    #[tokio::test(start_paused = true)]
    async fn the_wait_for_a_vacancy_ends_a_term_after_the_last_renewal() {
        let (map, key, began) = (WatchMap::default(), Key::new("", "lease"), Instant::now());
        let now = || START + began.elapsed();
        let renew = || {
            let spec = Some(renewed_at(now()));
            map.publish(
                &key,
                Some(Lease {
                    spec,
                    ..Lease::default()
                }),
            );
        };
        renew();
        let mut lease = map.subscribe(&key);
        let renewal = async {
            advance(TERM / 2).await;
            renew();
        };
        tokio::join!(until_held_is(false, &mut lease, now), renewal);
        assert_eq!(began.elapsed(), TERM / 2 + TERM);
    }
}
