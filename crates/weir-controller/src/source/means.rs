//! What every kind of source fetches with: the cache, Secrets, identities, and threads for its server.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::Semaphore;
use weir_api::{CloudProvider, FluxResource, FluxStatus, LocalReference};
use weir_engine::{Access, Need, blocking};
use weir_source::{Cache, Cloud, Identity, SecretData};

use super::failure::{Failure, Step};
use super::offers::Sources;
use crate::lock;
use crate::runtime::context::Context;
use crate::runtime::run::{Run, subject};
use crate::runtime::watch_map::Key;

/// So that a server that hangs holds only so many threads, however many sources name it.
const FETCHES_PER_HOST: usize = 64;
/// A namespace's part of them, as a proxy or a token service of its own may be what hangs.
const FETCHES_PER_TENANT: usize = 16;
/// A fetch that takes longer says so, and goes on without its worker.
const SLOW: Duration = Duration::from_secs(1);
const MOST_SLOW_FETCHES: usize = 128;

/// The cloud that a spec's `provider` names.
pub(super) fn cloud(provider: CloudProvider) -> Option<Cloud> {
    match provider {
        CloudProvider::Generic => None,
        CloudProvider::Aws => Some(Cloud::Aws),
        CloudProvider::Azure => Some(Cloud::Azure),
        CloudProvider::Gcp => Some(Cloud::Gcp),
    }
}

/// Clones share everything.
#[derive(Clone)]
pub(super) struct Means {
    pub(super) sources: Arc<Sources>,
    pub(super) access: Arc<Access>,
    /// By `<host>`, and by `<host>/<namespace>`.
    queues: Arc<Mutex<HashMap<String, Weak<Semaphore>>>>,
    slow: Arc<Semaphore>,
}

impl Means {
    pub(super) fn new(sources: &Arc<Sources>, access: &Arc<Access>) -> Self {
        Self {
            sources: sources.clone(),
            access: access.clone(),
            queues: Arc::default(),
            slow: Arc::new(Semaphore::new(MOST_SLOW_FETCHES)),
        }
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        &self.sources.context
    }

    /// The cache, and the name of this source's entry in it.
    pub(super) fn cache<K: FluxResource>(&self, key: &Key) -> (Arc<Cache>, String) {
        (self.sources.cache.clone(), subject::<K>(key))
    }

    /// The entries of the Secret with credentials that a source names, if it names one.
    pub(super) async fn credentials(
        &self,
        source: &Key,
        reference: &Option<LocalReference>,
    ) -> Result<Option<SecretData>, Failure> {
        let Some(LocalReference { name }) = reference else {
            return Ok(None);
        };
        let namespace = &source.namespace;
        let secret = self.access.configs.secret(namespace, name).await;
        secret.map(Some).map_err(|error| {
            let message = format!("failed to get secret '{namespace}/{name}': {error}");
            Step::Fetch.fails("AuthenticationFailed", message)
        })
    }

    /// Who a source is to a cloud, if it names `account` or none.
    pub(super) async fn identity(
        &self,
        source: &Key,
        account: &Option<String>,
    ) -> Result<Identity, Failure> {
        let account = account.as_deref().filter(|name| !name.is_empty());
        let identity = self
            .access
            .workload(&source.namespace, account, Need::Source);
        (identity.await).map_err(|error| Step::Fetch.fails("AuthenticationFailed", error))
    }

    /// Does `job`, which talks to the host of `url`, off the async threads. It gets the cache, and
    /// the name of the source's entry in it.
    pub(super) async fn ask<K: FluxResource, T: Send + 'static>(
        &self,
        run: &mut Run<'_, K>,
        url: &str,
        job: impl FnOnce(&Cache, &str) -> T + Send + 'static,
    ) -> T {
        let address = url.split_once("://").map_or(url, |(_, rest)| rest);
        let host = address.split('/').next().unwrap_or_default();
        let mut turns = Vec::new();
        for queue in [
            self.queue(format!("{host}/{}", run.key.namespace), FETCHES_PER_TENANT),
            self.queue(host.to_owned(), FETCHES_PER_HOST),
        ] {
            turns.push(match queue.clone().try_acquire_owned() {
                Ok(turn) => Some(turn),
                Err(_) => {
                    let turn = run.worker.stepping_aside(&run.key, queue.acquire_owned());
                    turn.await.ok()
                }
            });
        }
        let (cache, entry) = self.cache::<K>(&run.key);
        let mut job = pin!(blocking(move || {
            let _until_the_thread_is_free = turns;
            job(&cache, &entry)
        }));
        if let Ok(result) = tokio::time::timeout(SLOW, &mut job).await {
            return result;
        }
        if run.status.ready().is_none() {
            // The last write tells of a failure.
            let _ = run.save_progress("building artifact").await;
        }
        let _counted = self.slow.try_acquire().inspect(|_| run.worker.release());
        job.await
    }

    fn queue(&self, name: String, size: usize) -> Arc<Semaphore> {
        let mut queues = lock(&self.queues);
        queues
            .get(&name)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                queues.retain(|_, queue| queue.strong_count() > 0);
                let queue = Arc::new(Semaphore::new(size));
                queues.insert(name, Arc::downgrade(&queue));
                queue
            })
    }
}
