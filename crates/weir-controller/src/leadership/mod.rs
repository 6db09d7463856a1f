//! The right to write: one election for the whole process, and within it the roles that weir
//! leaves to Flux's controllers. Roles are never elected apart, since artifacts live in one process.

mod election;
mod role;

use std::convert::{Infallible, identity};
use std::sync::atomic::{AtomicBool, Ordering};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use weir_api::kinds::Controller;

pub(crate) use self::election::Candidate;
pub(crate) use self::role::Role;
use crate::Error;
use crate::runtime::context::Context;
use crate::runtime::lease::until_held_is;
use crate::runtime::shard;
use crate::runtime::watch_map::{Key, Subscription, WatchMap};

/// This instance's standing towards the lease of its shard.
pub(crate) struct Leadership<'a> {
    context: &'a Context,
    lease: Key,
    /// Without one, weir runs whenever nobody holds the lease.
    candidate: Option<Candidate>,
    /// For helm-controller's lease, which the leader holds too while it writes releases.
    for_releases: Option<Candidate>,
}

impl<'a> Leadership<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        let selector = context.config.shard.as_ref();
        let lease = Key::new(context.namespace(), &shard::lease_name(selector));
        let candidate = context.config.election.map(|timing| {
            context.metrics.set_leading(&lease.name, false);
            Candidate::new(context.client.clone(), &lease, selector, timing)
        });
        let of_releases = shard::lease_of(Controller::Helm, selector);
        Self {
            for_releases: candidate.as_ref().map(|it| it.for_lease(of_releases)),
            context,
            lease,
            candidate,
        }
    }

    /// What takes helm-controller's lease, if there are elections.
    pub(crate) fn candidate_for_releases(&self) -> Option<Candidate> {
        self.for_releases.clone()
    }

    /// Does `work` whenever this instance may write, and returns only if it loses an election that
    /// it had won. `ready` is set once the API server has answered.
    pub(crate) async fn lead<F>(&mut self, ready: &AtomicBool, work: impl Fn() -> F) -> Error
    where
        F: Future<Output = Infallible>,
    {
        let (context, lease, leases) = (self.context, &self.lease, WatchMap::default());
        let (_, mut reflector) = context.reflect_one::<Lease, _>(&lease.name, &leases, identity);
        reflector.fill().await;
        ready.store(true, Ordering::Relaxed);
        let mut news = leases.subscribe(lease);
        let lead = async {
            match &mut self.candidate {
                Some(candidate) => {
                    let since = candidate.win(&mut news).await;
                    tracing::info!("became the leader");
                    context.metrics.set_leading(&lease.name, true);
                    tokio::select! {
                        // Once the lease is lost, the work must not get another turn.
                        biased;
                        () = candidate.hold(since) => {}
                        never = work() => match never {},
                    }
                }
                None if context.config.observe => match work().await {},
                None => match while_vacant(lease, &mut news, work).await {},
            }
        };
        tokio::select! {
            never = reflector.run() => never,
            () = lead => Error::LostLease(lease.to_string()),
        }
    }

    /// Lets a standby take over at once.
    pub(crate) async fn resign(self) {
        for candidate in [self.for_releases, self.candidate].into_iter().flatten() {
            candidate.resign().await;
        }
    }
}

async fn while_vacant<F: Future<Output = Infallible>>(
    name: &Key,
    lease: &mut Subscription<Lease>,
    work: impl Fn() -> F,
) -> Infallible {
    loop {
        tokio::select! {
            biased;
            () = until_held_is(true, lease, Timestamp::now) => {}
            never = work() => match never {},
        }
        tracing::warn!(
            "another controller holds the lease {name}: nothing is written until it lets go"
        );
        until_held_is(false, lease, Timestamp::now).await;
    }
}
