//! Decides whether the kinds of one of Flux's controllers are weir's to reconcile. Two writers of
//! one status would undo each other.

use std::convert::{Infallible, identity};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::core::PartialObjectMeta;
use tokio::task::JoinSet;
use weir_api::kinds::Controller;

use super::Candidate;
use crate::RoleMode;
use crate::runtime::context::Context;
use crate::runtime::lease::{time_left, until_different};
use crate::runtime::shard;
use crate::runtime::watch_map::{Subscription, WatchMap};

pub(crate) struct Role {
    controller: Controller,
    mode: RoleMode,
    lease: Subscription<Lease>,
    deployment: Subscription<()>,
    /// What holds the lease of Flux's controller while the role is weir's, with its news of that.
    candidate: Option<(Candidate, Subscription<Lease>)>,
    _watches: JoinSet<()>,
}

impl Role {
    pub(crate) async fn watch(
        context: &Context,
        controller: Controller,
        mode: RoleMode,
        candidate: Option<Candidate>,
    ) -> Self {
        // One source-controller serves all shards.
        let shard = context
            .config
            .shard
            .as_ref()
            .filter(|_| controller != Controller::Source);
        let (leases, deployments) = (WatchMap::default(), WatchMap::default());
        let (lease, mut lease_reflector) =
            context.reflect_one::<Lease, _>(&shard::lease_of(controller, shard), &leases, identity);
        let (deployment, mut deployment_reflector) = context
            .reflect_one::<PartialObjectMeta<Deployment>, _>(controller.name(), &deployments, drop);
        let mut watches = JoinSet::new();
        if mode != RoleMode::Flux {
            lease_reflector.fill().await;
            watches.spawn(async { lease_reflector.run().await });
        }
        if mode == RoleMode::Auto {
            deployment_reflector.fill().await;
            watches.spawn(async { deployment_reflector.run().await });
        }
        Self {
            controller,
            mode,
            lease: leases.subscribe(&lease),
            deployment: deployments.subscribe(&deployment),
            candidate: candidate.map(|candidate| (candidate, leases.subscribe(&lease))),
            _watches: watches,
        }
    }

    pub(crate) fn flux_plays(&mut self) -> bool {
        let (lease, deployment) = (self.lease_of_flux(), self.deployment.current());
        match self.mode {
            RoleMode::Flux => true,
            RoleMode::Auto => lease.is_some() || deployment.is_some(),
            RoleMode::Builtin => self.time_left().is_some(),
        }
    }

    /// Begins `work` anew each time that the role changes hands, and tells it whether it is weir's.
    pub(crate) async fn play<F>(mut self, work: impl Fn(bool) -> F) -> Infallible
    where
        F: Future<Output = Infallible>,
    {
        let mut candidate = self.candidate.take();
        loop {
            let is_ours = !self.flux_plays();
            let served =
                weir_api::kinds::served().filter(|kind| kind.controller == self.controller);
            tracing::info!(
                "{} objects are reconciled by {}",
                Vec::from_iter(served.map(|kind| kind.name)).join(", "),
                if is_ours {
                    "weir"
                } else {
                    self.controller.name()
                }
            );
            let work = async {
                match candidate.as_mut().filter(|_| is_ours) {
                    Some((candidate, news)) => while_holding(candidate, news, &work).await,
                    None => work(is_ours).await,
                }
            };
            tokio::select! {
                never = work => match never {},
                () = self.until_flux_plays_is(is_ours) => {}
            }
            if let Some((candidate, _)) = candidate.as_ref().filter(|_| is_ours) {
                candidate.resign().await;
            }
        }
    }

    fn lease_of_flux(&mut self) -> Option<Arc<Lease>> {
        self.lease.current().filter(|lease| !shard::is_weirs(lease))
    }

    fn time_left(&mut self) -> Option<Duration> {
        time_left(&*self.lease_of_flux()?, Timestamp::now())
    }

    async fn until_flux_plays_is(&mut self, wanted: bool) {
        loop {
            let left = self.time_left();
            if self.flux_plays() == wanted {
                return;
            }
            tokio::select! {
                () = until_different(&mut self.lease, left) => {}
                () = self.deployment.changed() => {}
            }
        }
    }
}

async fn while_holding<F: Future<Output = Infallible>>(
    candidate: &mut Candidate,
    news: &mut Subscription<Lease>,
    work: impl Fn(bool) -> F,
) -> Infallible {
    loop {
        let since = tokio::select! {
            since = candidate.win(news) => since,
            never = work(false) => match never {},
        };
        tokio::select! {
            // Once the lease is lost, the work must not get another turn.
            biased;
            () = candidate.hold(since) => {}
            never = work(true) => match never {},
        }
    }
}
