//! Decides whether GitRepository objects are source-controller's. Two writers of one status
//! would undo each other.

use std::convert::identity;
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::core::PartialObjectMeta;
use tokio::task::JoinSet;

use crate::SourceMode;
use crate::context::Context;
use crate::lease::{time_left, until_different};
use crate::watch_map::{Subscription, WatchMap};

pub(crate) struct SourceController {
    mode: SourceMode,
    lease: Subscription<Lease>,
    deployment: Subscription<()>,
    _watches: JoinSet<()>,
}

impl SourceController {
    pub(crate) async fn find(context: &Context) -> Self {
        let (leases, deployments) = (WatchMap::default(), WatchMap::default());
        let (lease, mut lease_reflector) = context.reflector_one::<Lease, _>(
            "source-controller-leader-election",
            &leases,
            identity,
        );
        let (deployment, mut deployment_reflector) = context
            .reflector_one::<PartialObjectMeta<Deployment>, _>(
                "source-controller",
                &deployments,
                drop,
            );
        let mode = context.config.sources;
        let mut watches = JoinSet::new();
        if mode != SourceMode::Flux {
            lease_reflector.fill().await;
            watches.spawn(async { lease_reflector.run().await });
        }
        if mode == SourceMode::Auto {
            deployment_reflector.fill().await;
            watches.spawn(async { deployment_reflector.run().await });
        }
        Self {
            mode,
            lease: leases.subscribe(&lease),
            deployment: deployments.subscribe(&deployment),
            _watches: watches,
        }
    }

    pub(crate) fn is_in_charge(&mut self) -> bool {
        let (lease, deployment) = (self.lease.current(), self.deployment.current());
        match self.mode {
            SourceMode::Flux => true,
            SourceMode::Auto => lease.is_some() || deployment.is_some(),
            SourceMode::Builtin => self.time_left().is_some(),
        }
    }

    fn time_left(&mut self) -> Option<Duration> {
        time_left(&*self.lease.current()?, Timestamp::now())
    }

    pub(crate) async fn until_in_charge_is(&mut self, wanted: bool) {
        loop {
            let left = self.time_left();
            if self.is_in_charge() == wanted {
                return;
            }
            tokio::select! {
                () = until_different(&mut self.lease, left) => {}
                () = self.deployment.changed() => {}
            }
        }
    }
}
