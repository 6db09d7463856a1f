//! Keeps the list of senior instances current.

use std::collections::HashMap;
use std::convert::{Infallible, identity};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, ListParams, NotUsed, Object};
use kube::runtime::watcher;
use kube::{Api, ResourceExt};
use tokio::time::{Instant, sleep, sleep_until};
use weir_api::kinds::Controller;
use weir_apply::{ApiError, with_deadline};

use super::shard::HANDOVER;
use super::shard::peers::{self, PodSpec, Senior};
use crate::runtime::context::Context;
use crate::runtime::lease::{Sighting, is_long_expired};
use crate::runtime::reflector::Reflector;
use crate::runtime::watch_map::WatchMap;

/// Well within [`TERM`](super::shard::TERM).
const PERIOD: Duration = Duration::from_secs(2);

pub(crate) struct PeerScan<'a> {
    context: &'a Context,
    own: String,
    /// The lease of the helm-controller with this selector, which decides on the whole role.
    of_releases: String,
    /// Wakes an instance that is alone, and so asks nothing.
    news: Option<Reflector<Lease, Lease>>,
    sightings: HashMap<String, Sighting>,
    /// By holder, for the leases that do not give their selector.
    pods: HashMap<String, Option<PodSpec>>,
    is_alone: bool,
}

impl<'a> PeerScan<'a> {
    /// Returns once the seniors are known, and the juniors have had time to give way.
    pub(crate) async fn start(context: &'a Context) -> Self {
        let shard = &context.shard;
        let mut scan = Self {
            context,
            own: peers::lease_name(shard.selector.as_ref()),
            of_releases: peers::lease_of(Controller::Helm, shard.selector.as_ref()),
            news: None,
            sightings: HashMap::new(),
            pods: HashMap::new(),
            is_alone: true,
        };
        if shard.observes {
            return scan;
        }
        if shard.selector.is_none() {
            let all = watcher::Config::default();
            let reflector = Reflector::new(scan.leases(), all, &WatchMap::default(), identity);
            scan.news.insert(reflector).fill().await;
        }
        if scan.take().await {
            sleep(HANDOVER).await;
            scan.take().await;
        }
        scan
    }

    pub(crate) async fn run(mut self) -> Infallible {
        if self.context.shard.observes {
            return std::future::pending().await;
        }
        loop {
            match self.news.as_mut().filter(|_| self.is_alone) {
                Some(news) => loop {
                    let mut touched = news.next().await.into_iter().flatten();
                    let own = [&self.own, &self.of_releases];
                    let is_anothers = |name: String| {
                        !own.contains(&&name) && peers::controller_of(&name).is_some()
                    };
                    if touched.any(|key| is_anothers(key.name)) {
                        break;
                    }
                },
                None => sleep(PERIOD).await,
            }
            self.take().await;
        }
    }

    /// Says whether a junior instance leads.
    async fn take(&mut self) -> bool {
        let shard = &self.context.shard;
        loop {
            let asked = Instant::now();
            match self.read().await {
                Ok((seniors, has_juniors)) => {
                    shard.seniors.send_if_modified(|known| {
                        let is_new = *known != seniors;
                        *known = seniors;
                        is_new
                    });
                    shard.scanned.send_replace(Some(asked));
                    return has_juniors;
                }
                Err(error) => tracing::error!(%error, "cannot read the leases of other shards"),
            }
            sleep_until(asked + PERIOD).await;
        }
    }

    async fn read(&mut self) -> Result<(Vec<Senior>, bool), ApiError> {
        let listed = with_deadline(self.leases().list(&ListParams::default())).await;
        let mut leases = unless_forbidden(listed)?.map_or_else(Vec::new, |list| list.items);
        leases.retain(|lease| match peers::controller_of(&lease.name_any()) {
            // A weir is known by its other lease, which it takes first.
            Some(Controller::Helm) => {
                lease.name_any() != self.of_releases && !peers::is_weirs(lease)
            }
            controller => controller.is_some(),
        });
        let own = leases.iter().position(|lease| lease.name_any() == self.own);
        let own = own.map(|index| leases.remove(index));
        let own = own.filter(|_| self.context.shard.is_elected);
        leases.retain(|lease| {
            let sighting = self.sightings.entry(lease.name_any()).or_default();
            let is_held = |spec| sighting.is_held(spec) && !is_long_expired(spec, Timestamp::now());
            lease.spec.as_ref().is_some_and(is_held)
        });
        self.is_alone = leases.is_empty();
        self.pods
            .retain(|holder, _| leases.iter().any(|it| peers::holder(it) == Some(holder)));

        let (mut seniors, mut has_juniors) = (Vec::new(), false);
        for lease in &leases {
            if !peers::is_senior(lease, own.as_ref()) {
                has_juniors = true;
            } else if let Some(senior) = peers::identify(lease, None) {
                seniors.push(senior);
            } else {
                seniors.extend(peers::identify(lease, self.pod_of(lease).await?));
            }
        }
        Ok((seniors, has_juniors))
    }

    /// A holder is named by its host and a random suffix.
    async fn pod_of(&mut self, lease: &Lease) -> Result<Option<&PodSpec>, ApiError> {
        let holder = peers::holder(lease).unwrap_or_default();
        let host = holder.split('_').next().unwrap_or_default();
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
        if !self.pods.contains_key(holder) && !host.is_empty() && host.chars().all(is_name) {
            let pods = Api::<Object<PodSpec, NotUsed>>::namespaced_with(
                self.context.client.clone(),
                self.context.namespace(),
                &ApiResource::erase::<Pod>(&()),
            );
            let pod = unless_forbidden(with_deadline(pods.get_opt(host)).await)?;
            let spec = pod.flatten().map(|pod| pod.spec);
            self.pods.insert(holder.to_owned(), spec);
        }
        Ok(self.pods.get(holder).and_then(Option::as_ref))
    }

    fn leases(&self) -> Api<Lease> {
        Api::namespaced(self.context.client.clone(), self.context.namespace())
    }
}

/// An account that may not read them must still be able to run alone.
fn unless_forbidden<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Err(error) if error.code() == Some(403) => Ok(None),
        answer => answer.map(Some),
    }
}
