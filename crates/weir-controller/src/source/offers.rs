//! Finds the files of a source object, whether weir or another controller publishes them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kube::Api;
use kube::runtime::watcher;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;
use weir_api::Artifact;
use weir_api::kinds::Kind;
use weir_apply::{ApiError, with_deadline};
use weir_engine::{Coalescer, blocking};
use weir_source::helm_repo::Index;
use weir_source::{Blob, Cache, ErrorKind, Snapshot};

use super::content::{Payload, Served};
use super::standing::Standing;
use super::storage::{Artifacts, Storage};
use crate::Backoff;
use crate::runtime::conditions::READY;
use crate::runtime::context::Context;
use crate::runtime::reflector::Reflector;
use crate::runtime::run::Triggers;
use crate::runtime::undecoded::Undecoded;
use crate::runtime::watch_map::{Key, WatchMap};

/// How long a watch may take to show a write of weir's own, before the object is read.
const WATCH_LAG: Duration = Duration::from_millis(250);
const DOWNLOAD_RETRY: Backoff = Backoff {
    first: Duration::from_millis(100),
    longest: Duration::from_secs(2),
};

/// All that matters here of a source object.
#[derive(PartialEq)]
pub(crate) struct Announcement {
    artifact: Option<Artifact>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) generation: Option<i64>,
    pub(crate) standing: Standing,
    /// Whether its first fetch has yet to end.
    is_awaited: bool,
}

impl Announcement {
    fn of(source: Undecoded) -> Self {
        let (spec, status) = (&source.spec, &source.status);
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let has_failed = conditions.any(|it| it["type"] == READY && it["status"] == "False");
        let artifact = Artifact::deserialize(&status["artifact"]).ok();
        Self {
            is_awaited: artifact.is_none() && !has_failed && spec["suspend"] != true,
            artifact,
            standing: Standing::of(source.metadata.generation, spec, status),
            generation: source.metadata.generation,
            labels: source.metadata.labels.unwrap_or_default(),
        }
    }
}

/// Each counts: the files can change under one revision, and stay the same under another.
fn content(artifact: Option<&Artifact>) -> Option<[String; 3]> {
    artifact
        .map(|artifact| [&artifact.revision, &artifact.digest, &artifact.url].map(String::clone))
}

/// A source's current files.
pub(crate) struct Offer {
    pub(crate) artifact: Artifact,
    files: Files,
}

impl Offer {
    /// Whether weir has fetched it, so that its digest is true and its holder may have the files.
    pub(crate) fn is_fetched(&self) -> bool {
        matches!(self.files, Files::Fetched(_))
    }

    /// A HelmRepository's index, if this process has fetched it.
    pub(super) fn index(&self) -> Option<&Index> {
        match &self.files {
            Files::Fetched(Payload::Index(index)) => Some(index),
            _ => None,
        }
    }
}

enum Files {
    /// By weir itself.
    Fetched(Payload),
    /// For the source of this kind, namespace and name.
    Published(String),
}

/// Why a source has no offer.
pub(crate) enum Unavailable {
    /// The object cannot be read, most often because there is none.
    Unread(ApiError),
    NoArtifact {
        /// Whether its first fetch is under way.
        is_awaited: bool,
    },
    /// Its status names an artifact that went with an earlier process, at this revision.
    Lost(String),
    /// weir has only just started, and is fetching it again.
    Fetching,
}

#[derive(Default)]
struct Watches {
    maps: HashMap<&'static str, WatchMap<Announcement>>,
    tasks: JoinSet<()>,
}

pub(crate) struct Sources {
    pub(super) context: Arc<Context>,
    pub(super) cache: Arc<Cache>,
    pub(super) storage: Storage,
    builtin: watch::Sender<bool>,
    watches: Mutex<Watches>,
    /// By URL and digest. Without it, a whole fleet would wait for one download on a thread each.
    downloads: Coalescer<[String; 2], Result<Snapshot, weir_source::Error>>,
}

impl Sources {
    pub(crate) fn new(
        context: &Arc<Context>,
        cache: &Arc<Cache>,
        storage: &Storage,
        builtin: bool,
    ) -> Self {
        Self {
            context: context.clone(),
            cache: cache.clone(),
            storage: storage.clone(),
            builtin: watch::Sender::new(builtin),
            watches: Mutex::default(),
            downloads: Coalescer::default(),
        }
    }

    pub(crate) fn set_builtin(&self, builtin: bool) {
        self.builtin
            .send_if_modified(|current| std::mem::replace(current, builtin) != builtin);
    }

    /// The end of a message that says that there is no such source.
    pub(crate) async fn suggest_for(&self, kind: &'static Kind, key: &Key) -> String {
        let mut keys = self.map(kind).keys();
        // Its watch may only just have begun.
        if keys.is_empty() {
            let listed =
                with_deadline(self.api(kind, key).list_metadata(&Default::default())).await;
            keys.extend(listed.into_iter().flatten().map(|it| Key::of(&it.metadata)));
        }
        key.suggestion_among(&keys)
    }

    /// Why a source cannot be read.
    pub(crate) async fn unread(&self, kind: &'static Kind, key: &Key, error: &ApiError) -> String {
        match error.code() {
            Some(404) => format!("{error}{}", Box::pin(self.suggest_for(kind, key)).await),
            _ => error.to_string(),
        }
    }

    /// Also arranges for a run when the answer changes.
    pub(crate) async fn offer(
        &self,
        kind: &'static Kind,
        key: &Key,
        triggers: &mut Triggers,
    ) -> Result<Offer, Unavailable> {
        let subject = format!("{}/{key}", kind.name);
        let mut news = self.map(kind).subscribe(key);
        // The watch may not have listed it yet, or not cover its namespace.
        let source = match news
            .current()
            .filter(|_| !self.context.config.direct_source_fetch)
        {
            Some(source) => Ok(source),
            None => Box::pin(self.read(kind, key)).await,
        };
        let source = match source {
            Ok(source) => source,
            Err(error) => {
                triggers.add(subject, news.until(|now| now.is_some()));
                return Err(Unavailable::Unread(error));
            }
        };
        if !kind.is_served() || !self.fetches(kind, key, &source, &subject, triggers) {
            let state =
                |source: &Announcement| (content(source.artifact.as_ref()), source.is_awaited);
            let used = state(&source);
            triggers.add(
                subject.clone(),
                news.until(move |now| now.is_none_or(|now| state(now) != used)),
            );
            // Nothing may be there to fetch a kind that weir does not serve.
            let is_awaited = source.is_awaited && kind.is_served();
            let artifact = source
                .artifact
                .clone()
                .ok_or(Unavailable::NoArtifact { is_awaited })?;
            return Ok(Offer {
                artifact,
                files: Files::Published(subject),
            });
        }

        let labels = source.labels.clone();
        let sharded = self.context.config.shard.is_some();
        triggers.add(
            subject.clone(),
            news.until(move |now| now.is_none_or(|now| sharded && now.labels != labels)),
        );
        let mut by_source = self.storage.of(kind).subscribe(key);
        let artifacts = by_source.current();
        let version = |artifacts: &Artifacts| {
            let stored = artifacts.current()?;
            Some((content(Some(&stored.artifact)), stored.repairs))
        };
        let used = artifacts.as_deref().map(version);
        triggers.add(
            subject,
            by_source.until(move |now| now.map(version) != used),
        );
        match (
            artifacts.as_ref().map(|artifacts| artifacts.current()),
            &source.artifact,
        ) {
            (Some(Some(stored)), _) => Ok(Offer {
                artifact: stored.artifact.clone(),
                files: Files::Fetched(stored.payload.clone()),
            }),
            // An observer writes no status, so the source will never name an artifact.
            (None, None) if self.context.config.observe => Err(Unavailable::Fetching),
            (artifacts, None) => Err(Unavailable::NoArtifact {
                is_awaited: artifacts.is_none() && source.is_awaited,
            }),
            (Some(None), Some(lost)) => Err(Unavailable::Lost(lost.revision.clone())),
            (None, Some(_)) => Err(Unavailable::Fetching),
        }
    }

    /// What a source's object says, unless the watch is behind the generation `least`. Also arranges
    /// for a run when its standing changes.
    pub(crate) async fn announcement(
        &self,
        kind: &'static Kind,
        key: &Key,
        least: Option<i64>,
        triggers: &mut Triggers,
    ) -> Result<Arc<Announcement>, ApiError> {
        let mut news = self.map(kind).subscribe(key);
        let is_direct = self.context.config.direct_source_fetch;
        let is_fresh = |it: &Arc<Announcement>| it.generation >= least && !is_direct;
        if least.is_some() && !is_direct && !news.current().is_some_and(|it| is_fresh(&it)) {
            let _ = tokio::time::timeout(WATCH_LAG, news.changed()).await;
        }
        let source = match news.current().filter(is_fresh) {
            Some(source) => Ok(source),
            None => Box::pin(self.read(kind, key)).await,
        };
        let seen = (source.as_ref().ok()).map(|it| (it.generation, it.standing.obstacle.clone()));
        let differs = move |now: Option<&Announcement>| match (now, &seen) {
            (Some(now), Some((generation, obstacle))) => {
                now.generation > *generation
                    || (now.generation == *generation && now.standing.obstacle != *obstacle)
            }
            (now, seen) => now.is_some() != seen.is_some(),
        };
        triggers.add(format!("{}/{key}", kind.name), news.until(differs));
        source
    }

    /// The offer's artifact as one file.
    pub(crate) async fn package(
        &self,
        offer: &Offer,
        timeout: Duration,
    ) -> Result<Blob, weir_source::Error> {
        if let Files::Fetched(payload) = &offer.files
            && let Served::File(file) = payload.served()
        {
            return Ok(file.clone());
        }
        let (files, cache) = (self.open(offer, timeout).await?, self.cache.clone());
        blocking(move || cache.pack(&files)).await
    }

    /// Ends when the source has another generation than this, which is none if it is absent.
    pub(super) fn until_edited(
        &self,
        kind: &'static Kind,
        key: &Key,
        seen: Option<i64>,
    ) -> impl Future<Output = ()> + use<> {
        let mut news = self.map(kind).subscribe(key);
        async move {
            // The watch may be behind the read, or not have listed it yet.
            let mut was_known = false;
            loop {
                match news.current() {
                    Some(now) if now.generation > seen => return,
                    Some(_) => was_known = true,
                    None if was_known && seen.is_some() => return,
                    None => {}
                }
                news.changed().await;
            }
        }
    }

    /// The offer's files, downloaded unless they are at hand.
    pub(crate) async fn open(
        &self,
        offer: &Offer,
        timeout: Duration,
    ) -> Result<Snapshot, weir_source::Error> {
        let source = match &offer.files {
            Files::Fetched(payload) => {
                let (cache, payload) = (self.cache.clone(), payload.clone());
                return match payload {
                    Payload::Tree(files, _) => Ok(files),
                    Payload::Layer(layer) => blocking(move || layer.files()).await,
                    Payload::Chart(package) => blocking(move || cache.unpack(&package)).await,
                    Payload::Index(index) => blocking(move || cache.unpack(index.json())).await,
                };
            }
            Files::Published(source) => source,
        };
        let (url, digest) = (self.locate(&offer.artifact.url), &offer.artifact.digest);
        if let Some(snapshot) = self.cache.artifact_at_hand(source, &url, digest) {
            return Ok(snapshot);
        }
        let download = || self.download(source, &url, digest, timeout);
        let key = [&url, digest].map(String::clone);
        self.downloads.ask(key, download).await
    }

    /// Where an artifact that is announced at `url` is to be had.
    fn locate(&self, url: &str) -> String {
        if let Some(host) = &self.context.config.artifact_host
            && let Ok(url) = reqwest::Url::parse(url)
        {
            return format!("{}://{host}{}", url.scheme(), url.path());
        }
        url.to_owned()
    }

    async fn download(
        &self,
        source: &str,
        url: &str,
        digest: &str,
        timeout: Duration,
    ) -> Result<Snapshot, weir_source::Error> {
        let config = &self.context.config;
        let deadline = Instant::now() + timeout;
        let mut failures = 0;
        loop {
            let (cache, source, url, digest) = (
                self.cache.clone(),
                source.to_owned(),
                url.to_owned(),
                digest.to_owned(),
            );
            let left = deadline.saturating_duration_since(Instant::now());
            match blocking(move || cache.artifact(&source, &url, &digest, left)).await {
                Err(error)
                    if error.kind() == ErrorKind::Unreachable
                        && failures < config.download_retries =>
                {
                    failures += 1
                }
                result => return result,
            }
            tokio::time::sleep(DOWNLOAD_RETRY.after(failures)).await;
        }
    }

    /// Whether this instance reconciles the source.
    fn fetches(
        &self,
        kind: &Kind,
        key: &Key,
        source: &Announcement,
        subject: &str,
        triggers: &mut Triggers,
    ) -> bool {
        let mut mode = self.builtin.subscribe();
        let builtin = *mode.borrow_and_update();
        triggers.add(
            subject.to_owned(),
            async move { drop(mode.changed().await) },
        );
        triggers.add(subject.to_owned(), self.context.shard.changed());
        let config = &self.context.config;
        builtin
            && (config.all_namespaces || key.namespace == self.context.namespace())
            && self.context.shard.has(kind, &source.labels)
    }

    async fn read(&self, kind: &'static Kind, key: &Key) -> Result<Arc<Announcement>, ApiError> {
        let found = with_deadline(self.api(kind, key).get(&key.name)).await?;
        Ok(Arc::new(Announcement::of(found)))
    }

    fn api(&self, kind: &'static Kind, key: &Key) -> Api<Undecoded> {
        Api::namespaced_with(
            self.context.client.clone(),
            &key.namespace,
            &kind.resource(),
        )
    }

    /// A kind is watched from its first use, as most clusters lack the CRDs of some.
    fn map(&self, kind: &'static Kind) -> WatchMap<Announcement> {
        let mut watches = crate::lock(&self.watches);
        let Watches { maps, tasks } = &mut *watches;
        let start = || {
            let map = WatchMap::default();
            let reflector = Reflector::new(
                self.context.watched(&kind.resource()),
                watcher::Config::default(),
                &map,
                Announcement::of,
            );
            tasks.spawn(async { reflector.run().await });
            map
        };
        maps.entry(kind.name).or_insert_with(start).clone()
    }
}
