//! Leader election that Flux's own controller takes part in.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use weir_apply::{ApiError, with_deadline};

use crate::board::{Key, Subscription};
use crate::config::{Election, Selector};
use crate::lease::Sighting;
use crate::shard;

/// A stop must not hang on a server that is gone.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Candidate {
    api: Api<Lease>,
    name: String,
    identity: String,
    timing: Election,
    /// What the other shards read of it.
    annotations: BTreeMap<String, String>,
    sighting: Sighting,
}

impl Candidate {
    pub(crate) fn new(
        client: Client,
        lease: &Key,
        selector: Option<&Selector>,
        timing: Election,
    ) -> Self {
        let identity = format!("{}_{:016x}", crate::host_name(), fastrand::u64(..));
        Self {
            api: Api::namespaced(client, &lease.namespace),
            name: lease.name.clone(),
            annotations: shard::marks(selector, &identity),
            identity,
            timing,
            sighting: Sighting::default(),
        }
    }

    /// Waits to become the leader, and returns when the winning request was sent.
    pub(crate) async fn win(&mut self, news: &mut Subscription<Lease>) -> Instant {
        loop {
            let asked = Instant::now();
            match self.claim().await {
                Ok(true) => return asked,
                Ok(false) => {}
                Err(error) => tracing::error!(%error, "cannot take the lease {}", self.name),
            }
            let _ = timeout(self.timing.retry_period, news.changed()).await;
        }
    }

    /// Renews the lease, and returns before anyone else can take it if that stops working.
    pub(crate) async fn hold(&mut self, mut renewed: Instant) {
        loop {
            let deadline = renewed + self.timing.renew_deadline;
            let renewal = async {
                sleep(self.timing.retry_period).await;
                // One request that hangs must leave time for another.
                let asked = Instant::now();
                let answer = timeout(self.timing.renew_deadline / 2, self.claim()).await;
                (asked, answer)
            };
            match timeout_at(deadline, renewal).await {
                Ok((asked, Ok(Ok(true)))) => renewed = asked,
                Ok((_, Err(_))) => {
                    tracing::error!("no answer to a renewal of the lease {}", self.name)
                }
                Ok((_, Ok(Err(error)))) => {
                    tracing::error!(%error, "cannot renew the lease {}", self.name)
                }
                Ok((_, Ok(Ok(false)))) | Err(_) => return,
            }
        }
    }

    /// Lets a standby take over at once.
    pub(crate) async fn resign(&self) {
        let release = || async {
            let mut lease = self.api.get(&self.name).await?;
            if let Some(spec) = lease.spec.as_mut().filter(|spec| self.is_holder(spec)) {
                spec.holder_identity = None;
                self.api
                    .replace(&self.name, &PostParams::default(), &lease)
                    .await?;
            }
            kube::Result::<()>::Ok(())
        };
        // A renewal that the stop cut off may still land, between the read and the write.
        let released = async { release().await.is_ok() || release().await.is_ok() };
        if self.timing.release_on_cancel && timeout(RELEASE_TIMEOUT, released).await != Ok(true) {
            tracing::warn!("cannot release the lease {}, which will expire", self.name);
        }
    }

    /// Takes or renews the lease, unless another holds it.
    async fn claim(&mut self) -> Result<bool, ApiError> {
        let stored = with_deadline(self.api.get_opt(&self.name)).await?;
        let exists = stored.is_some();
        let metadata = ObjectMeta {
            name: Some(self.name.clone()),
            ..ObjectMeta::default()
        };
        let mut lease = stored.unwrap_or(Lease {
            metadata,
            spec: None,
        });
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if !self.is_holder(spec) {
            if self.sighting.is_held(spec) {
                return Ok(false);
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.timing.lease_duration.as_secs_f64().ceil() as i32);
        lease.annotations_mut().extend(self.annotations.clone());
        // The version that was read goes with the write, so of two candidates one is refused.
        if exists {
            with_deadline(self.api.replace(&self.name, &PostParams::default(), &lease)).await?;
        } else {
            with_deadline(self.api.create(&PostParams::default(), &lease)).await?;
        }
        Ok(true)
    }

    fn is_holder(&self, spec: &LeaseSpec) -> bool {
        spec.holder_identity.as_ref() == Some(&self.identity)
    }
}
