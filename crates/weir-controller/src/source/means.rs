//! What every kind of source fetches with: the cache, Secrets, and threads for its server.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::Semaphore;
use weir_api::{FluxResource, FluxStatus, LocalReference};
use weir_engine::{Access, blocking};
use weir_source::{Cache, SecretData};

use super::failure::{Failure, Step};
use super::offers::Sources;
use crate::lock;
use crate::runtime::context::Context;
use crate::runtime::run::{Run, subject};
use crate::runtime::watch_map::Key;

/// So that a server that hangs holds only so many threads, however many sources name it.
const FETCHES_PER_HOST: usize = 16;
/// A fetch that takes longer says so, and goes on without its worker.
const SLOW: Duration = Duration::from_secs(1);
const MOST_SLOW_FETCHES: usize = 128;

/// Clones share everything.
#[derive(Clone)]
pub(super) struct Means {
    pub(super) sources: Arc<Sources>,
    pub(super) access: Arc<Access>,
    hosts: Arc<Mutex<HashMap<String, Weak<Semaphore>>>>,
    slow: Arc<Semaphore>,
}

impl Means {
    pub(super) fn new(sources: &Arc<Sources>, access: &Arc<Access>) -> Self {
        Self {
            sources: sources.clone(),
            access: access.clone(),
            hosts: Arc::default(),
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

    /// Does `job`, which talks to the host of `url`, off the async threads. It gets the cache, and
    /// the name of the source's entry in it.
    pub(super) async fn ask<K: FluxResource, T: Send + 'static>(
        &self,
        run: &mut Run<'_, K>,
        url: &str,
        job: impl FnOnce(&Cache, &str) -> T + Send + 'static,
    ) -> T {
        let host = self.host_of(url);
        let turn = match host.clone().try_acquire_owned() {
            Ok(turn) => Some(turn),
            Err(_) => run
                .worker
                .stepping_aside(&run.key, host.acquire_owned())
                .await
                .ok(),
        };
        let (cache, entry) = self.cache::<K>(&run.key);
        let mut job = pin!(blocking(move || {
            let _until_the_thread_is_free = turn;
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

    fn host_of(&self, url: &str) -> Arc<Semaphore> {
        let address = url.split_once("://").map_or(url, |(_, rest)| rest);
        let name = address.split('/').next().unwrap_or_default();
        let mut hosts = lock(&self.hosts);
        hosts.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            hosts.retain(|_, host| host.strong_count() > 0);
            let host = Arc::new(Semaphore::new(FETCHES_PER_HOST));
            hosts.insert(name.to_owned(), Arc::downgrade(&host));
            host
        })
    }
}
