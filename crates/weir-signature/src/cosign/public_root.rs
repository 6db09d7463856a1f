//! The authorities and logs that keyless signatures must lead to, and those of public Sigstore.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use sigstore_tuf::transport::FetchFuture;
use sigstore_tuf::{MemoryStore, Repository, Updater};
use sigstore_verify::Verifier;
use sigstore_verify::trust_root::TrustedRoot;

use crate::{Unavailable, Web, WebRequest, text};

const TUF_URL: &str = "https://tuf-repo-cdn.sigstore.dev";
/// Version 16 of Sigstore's `root.json`. Each later one is signed by the one before.
const TUF_ROOT: &[u8] = include_bytes!("../../data/sigstore-tuf-root.json");
const REFRESH_AFTER: Duration = Duration::from_secs(24 * 3600);
/// How long a root serves while it cannot be refreshed. Sigstore's own metadata lasts as long.
const USABLE_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// A `trusted_root.json`.
pub(super) struct Root {
    pub(super) verifier: Verifier,
    /// The addresses of its transparency logs.
    pub(super) logs: Vec<String>,
}

impl Root {
    pub(super) fn parse(json: &[u8]) -> Result<Self, String> {
        let unusable = |cause: String| format!("trusted_root.json cannot be used: {cause}");
        let root = TrustedRoot::from_json(&text::decode(json));
        let root = root.map_err(|error| unusable(error.to_string()))?;
        Ok(Self {
            verifier: Verifier::new(&root).map_err(|error| unusable(error.to_string()))?,
            logs: root.tlogs.into_iter().map(|log| log.base_url).collect(),
        })
    }
}

/// The root that a TUF repository publishes. It is signed, so all sources share it, whichever
/// proxy it came through.
pub(crate) struct PublicRoot {
    url: String,
    tuf_root: Vec<u8>,
    /// The metadata seen so far, so that no server can go back to older versions.
    store: Arc<MemoryStore>,
    latest: Mutex<Option<(Instant, Arc<Root>)>>,
}

impl Default for PublicRoot {
    fn default() -> Self {
        Self::new(TUF_URL, TUF_ROOT)
    }
}

impl PublicRoot {
    pub(crate) fn new(url: &str, tuf_root: &[u8]) -> Self {
        Self {
            url: url.trim_end_matches('/').to_owned(),
            tuf_root: tuf_root.to_vec(),
            store: Arc::new(MemoryStore::new()),
            latest: Mutex::default(),
        }
    }

    pub(super) fn get(&self, web: &Web) -> Result<Arc<Root>, Unavailable> {
        if let Some(root) = self.younger_than(REFRESH_AFTER) {
            return Ok(root);
        }
        // No lock is held meanwhile, so that one source's hanging proxy holds up no other.
        match self.download(web) {
            Ok(root) => Ok(self
                .latest()
                .insert((Instant::now(), Arc::new(root)))
                .1
                .clone()),
            Err(cause) => self.younger_than(USABLE_FOR).ok_or_else(|| {
                Unavailable(format!(
                    "cannot get Sigstore's trusted root from {}: {cause}; \
                     verify.trustedRootSecretRef can supply one",
                    self.url
                ))
            }),
        }
    }

    fn latest(&self) -> MutexGuard<'_, Option<(Instant, Arc<Root>)>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn younger_than(&self, age: Duration) -> Option<Arc<Root>> {
        let (fetched, root) = self.latest().clone()?;
        (fetched.elapsed() < age).then_some(root)
    }

    fn download(&self, web: &Web) -> Result<Root, String> {
        let (url, web, now) = (self.url.clone(), web.clone(), jiff::Timestamp::now());
        let update = pin!(async {
            let updater = Updater::new(Mirror { url, web }, &self.tuf_root)?;
            let mut updater = updater.with_store(self.store.clone());
            updater.refresh(now).await?;
            updater.get_target("trusted_root.json", now).await
        });
        match update.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(json) => Root::parse(&json.map_err(|error| error.to_string())?),
            Poll::Pending => Err("the TUF client waits for something other than a request".into()),
        }
    }
}

/// A TUF repository whose futures are ready at once, since its requests block.
struct Mirror {
    url: String,
    web: Web,
}

impl Mirror {
    fn get(&self, path: &str, limit: u64) -> FetchFuture<'_> {
        let answer = (self.web)(&WebRequest {
            url: &format!("{}/{path}", self.url),
            post: None,
            limit,
            // Short, so that time is left to verify with the last root.
            timeout: Duration::from_secs(10),
        });
        let answer = answer.map_err(|error| sigstore_tuf::Error::transport(error.0));
        Box::pin(std::future::ready(answer))
    }
}

impl Repository for Mirror {
    fn fetch_metadata<'a>(&'a self, name: &'a str, limit: u64) -> FetchFuture<'a> {
        self.get(name, limit)
    }

    fn fetch_target<'a>(&'a self, path: &'a str, limit: u64) -> FetchFuture<'a> {
        self.get(&format!("targets/{path}"), limit)
    }
}
