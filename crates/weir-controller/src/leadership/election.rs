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

use crate::config::{Election, Selector};
use crate::runtime::lease::Sighting;
use crate::runtime::shard;
use crate::runtime::watch_map::{Key, Subscription};

/// A stop must not hang on a server that is gone.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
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

    /// The same instance, as a candidate for another lease in its namespace.
    pub(crate) fn for_lease(&self, name: String) -> Self {
        Self {
            name,
            ..self.clone()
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
            let mut lease = self.api.get_opt(&self.name).await?.unwrap_or_default();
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

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::sync::{Arc, Mutex};

    use http::{Method, Request, Response};
    use kube::client::Body;

    use super::*;
    use crate::lock;
    use crate::runtime::watch_map::WatchMap;

    const TIMING: Election = Election {
        lease_duration: Duration::from_secs(35),
        renew_deadline: Duration::from_secs(30),
        retry_period: Duration::from_secs(5),
        release_on_cancel: true,
    };

    /// One lease in memory, since a paused clock does not wait for a socket.
    #[derive(Clone, Default)]
    struct Store(Arc<Mutex<Option<Vec<u8>>>>);

    /// How many of a candidate's next requests are never answered.
    type Hangs = Arc<Mutex<usize>>;

    impl Store {
        fn candidate(&self) -> (Candidate, Hangs) {
            let hangs = Hangs::default();
            let shared = (self.clone(), hangs.clone());
            let serve = tower::service_fn(move |request: Request<Body>| {
                let (store, hangs) = shared.clone();
                async move { Ok::<_, Infallible>(store.answer(request, &hangs).await) }
            });
            let client = Client::new(serve, "");
            (Candidate::new(client, &key(), None, TIMING), hangs)
        }

        async fn answer(&self, request: Request<Body>, hangs: &Hangs) -> Response<Body> {
            let left = lock(hangs).checked_sub(1);
            if let Some(left) = left {
                *lock(hangs) = left;
                std::future::pending::<()>().await;
            }
            if request.method() != Method::GET {
                let body = request.into_body().collect_bytes().await.unwrap();
                *lock(&self.0) = Some(body.to_vec());
            }
            let absent = br#"{"status": "Failure", "reason": "NotFound", "code": 404}"#;
            let stored = lock(&self.0).clone();
            let (status, body) = stored.map_or((404, absent.to_vec()), |lease| (200, lease));
            Response::builder()
                .status(status)
                .body(body.into())
                .unwrap()
        }
    }

    fn key() -> Key {
        Key::new("namespace", "lease")
    }

    async fn win(candidate: &mut Candidate) -> Instant {
        candidate
            .win(&mut WatchMap::default().subscribe(&key()))
            .await
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_is_cut_off_ends_at_its_deadline_and_a_standby_begins_after_the_term() {
        let store = Store::default();
        let ((mut leader, hangs), (mut standby, _)) = (store.candidate(), store.candidate());
        let since = win(&mut leader).await;
        *lock(&hangs) = usize::MAX;
        let lead = async {
            leader.hold(since).await;
            Instant::now()
        };
        let (ended, began) = tokio::join!(lead, win(&mut standby));
        assert_eq!(ended - since, TIMING.renew_deadline);
        assert_eq!(began - since, TIMING.lease_duration + TIMING.retry_period);
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_outlasts_a_renewal_that_hangs() {
        let store = Store::default();
        let ((mut leader, hangs), (mut standby, _)) = (store.candidate(), store.candidate());
        let since = win(&mut leader).await;
        *lock(&hangs) = 1;
        tokio::select! {
            () = leader.hold(since) => panic!("the leader gave up"),
            _ = win(&mut standby) => panic!("the standby took over"),
            () = sleep(10 * TIMING.lease_duration) => {}
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_that_is_given_up_is_taken_at_once_and_its_last_holder_stops() {
        let store = Store::default();
        let ((mut first, _), (mut second, _)) = (store.candidate(), store.candidate());
        let since = win(&mut first).await;
        first.resign().await;
        assert_eq!(win(&mut second).await, since);
        first.hold(since).await;
        assert_eq!(since.elapsed(), TIMING.retry_period);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stop_does_not_wait_for_a_server_that_is_gone() {
        let (mut leader, hangs) = Store::default().candidate();
        let since = win(&mut leader).await;
        *lock(&hangs) = usize::MAX;
        leader.resign().await;
        assert_eq!(since.elapsed(), RELEASE_TIMEOUT);
    }
}
