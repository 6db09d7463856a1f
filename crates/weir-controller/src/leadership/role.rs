//! Decides whether the kinds of one of Flux's controllers are weir's to reconcile. Two writers of
//! one status would undo each other.

use std::convert::{Infallible, identity};
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::core::PartialObjectMeta;
use tokio::task::JoinSet;
use weir_api::kinds::Controller;

use crate::RoleMode;
use crate::runtime::context::Context;
use crate::runtime::lease::{time_left, until_different};
use crate::runtime::watch_map::{Subscription, WatchMap};

pub(crate) struct Role {
    controller: Controller,
    mode: RoleMode,
    lease: Subscription<Lease>,
    deployment: Subscription<()>,
    _watches: JoinSet<()>,
}

impl Role {
    pub(crate) async fn watch(context: &Context, controller: Controller, mode: RoleMode) -> Self {
        let (leases, deployments) = (WatchMap::default(), WatchMap::default());
        let (lease, mut lease_reflector) = context.reflect_one::<Lease, _>(
            &format!("{}-leader-election", controller.name()),
            &leases,
            identity,
        );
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
            _watches: watches,
        }
    }

    pub(crate) fn flux_plays(&mut self) -> bool {
        let (lease, deployment) = (self.lease.current(), self.deployment.current());
        match self.mode {
            RoleMode::Flux => true,
            RoleMode::Auto => lease.is_some() || deployment.is_some(),
            RoleMode::Builtin => self.time_left().is_some(),
        }
    }

    /// Does `work` whenever the role is weir's, and tells `on_change` each time whether it is.
    pub(crate) async fn play<F>(
        mut self,
        on_change: impl Fn(bool),
        work: impl Fn() -> F,
    ) -> Infallible
    where
        F: Future<Output = Infallible>,
    {
        loop {
            let is_ours = !self.flux_plays();
            on_change(is_ours);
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
            tokio::select! {
                never = work(), if is_ours => match never {},
                () = self.until_flux_plays_is(is_ours) => {}
            }
        }
    }

    fn time_left(&mut self) -> Option<Duration> {
        time_left(&*self.lease.current()?, Timestamp::now())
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
