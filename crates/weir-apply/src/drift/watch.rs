//! One metadata watch for each kind on a server, for as long as any object of it is followed.
//!
//! kube's watcher is of no use here: it lists every object, which nobody needs, and does not say
//! when a broken watch is whole again, which decides whether a request may be skipped.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures::StreamExt;
use kube::Client;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::Request;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use super::probe::{Probe, Seen, Signals};
use crate::reference::text;
use crate::{ApiError, Cluster, ObjectRef, OwnerKind, lock, with_deadline};

/// The server ends a watch after 290 s, so a longer silence is a dead connection.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);
/// How long the first read of a kind waits for its watch.
const LONGEST_START: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// For a watch that is forbidden, or a kind that has none.
const REFUSED_RETRY: Duration = Duration::from_secs(60);

/// The watches of one server, by the path of their collection and the kind of owner that they select.
pub(crate) struct Watches {
    /// weir's own identity, whoever follows an object.
    client: Client,
    kinds: Mutex<HashMap<(String, OwnerKind), Weak<Kind>>>,
}

struct Kind {
    feed: Arc<Feed>,
    task: AbortHandle,
}

impl Drop for Kind {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A namespace and a name.
type Name = (Box<str>, Box<str>);

struct Feed {
    owner: OwnerKind,
    probes: Mutex<HashMap<Name, Vec<Arc<Probe>>>>,
    /// Whether events flow, or `None` before the first attempt has ended.
    is_up: watch::Sender<Option<bool>>,
}

/// Keeps a probe fed.
pub(super) struct Following {
    pub(super) probe: Arc<Probe>,
    kind: Arc<Kind>,
    name: Name,
}

impl Following {
    pub(super) fn is_up(&self) -> bool {
        self.kind.feed.is_up()
    }

    /// Tells all who follow the object what a reply showed, ahead of the watch.
    pub(super) fn announce(&self, seen: Seen) {
        self.kind.feed.announce(&self.name, seen);
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        let mut all = lock(&self.kind.feed.probes);
        if let Some(probes) = all.get_mut(&self.name) {
            probes.retain(|probe| !Arc::ptr_eq(probe, &self.probe));
            if probes.is_empty() {
                all.remove(&self.name);
            }
        }
    }
}

impl Watches {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            kinds: Mutex::default(),
        }
    }

    fn kind(&self, collection: Request, owner: OwnerKind) -> Arc<Kind> {
        let key = (collection.url_path.clone(), owner);
        let mut kinds = lock(&self.kinds);
        if let Some(kind) = kinds.get(&key).and_then(Weak::upgrade) {
            return kind;
        }
        kinds.retain(|_, kind| kind.strong_count() > 0);
        let feed = Arc::new(Feed {
            owner,
            probes: Mutex::default(),
            is_up: watch::Sender::new(None),
        });
        let task = tokio::spawn(feed.clone().run(self.client.clone(), collection));
        let kind = Arc::new(Kind {
            feed,
            task: task.abort_handle(),
        });
        kinds.insert(key, Arc::downgrade(&kind));
        kind
    }
}

impl Cluster {
    /// Whether to [`follow`](Self::follow) the object would take no request.
    pub(super) fn watches_kind_of(&self, object: &ObjectRef, owner: OwnerKind) -> bool {
        let Some(resource) = self.discovery.cached(object) else {
            return false;
        };
        let key = (resource.everywhere(object).url_path, owner);
        let kind = lock(&self.watches.kinds).get(&key).and_then(Weak::upgrade);
        kind.is_some_and(|kind| kind.feed.is_up())
    }

    /// No change after a later read goes unreported: it comes as an event, or as a gap.
    pub(super) async fn follow(
        &self,
        object: &ObjectRef,
        owner: OwnerKind,
        signals: &Arc<Signals>,
    ) -> Option<Following> {
        let resource = self.discovery.resource(object).await.ok()?;
        let kind = self.watches.kind(resource.everywhere(object), owner);
        let mut is_up = kind.feed.is_up.subscribe();
        // One that starts later reports a gap.
        let _ = timeout(LONGEST_START, is_up.wait_for(Option::is_some)).await;
        let namespace = if resource.namespaced {
            object.namespace.as_str()
        } else {
            ""
        };
        let name: Name = (namespace.into(), object.name.as_str().into());
        let probe = Arc::new(Probe::new(signals.clone()));
        lock(&kind.feed.probes)
            .entry(name.clone())
            .or_insert_with(|| Vec::with_capacity(1))
            .push(probe.clone());
        Some(Following { probe, kind, name })
    }
}

impl Feed {
    fn is_up(&self) -> bool {
        *self.is_up.borrow() == Some(true)
    }

    async fn run(self: Arc<Self>, client: Client, collection: Request) {
        let (mut version, mut pause) = (None, FIRST_RETRY);
        loop {
            let started = Instant::now();
            let ended = self.session(&client, &collection, &mut version).await;
            let was_up = self.is_up.send_replace(Some(false));
            if started.elapsed() > LONGEST_RETRY {
                pause = FIRST_RETRY;
            }
            match ended.as_ref().map_err(|error| (error.code(), error)) {
                Err((Some(410), _)) => version = None,
                Err((Some(403 | 405), error)) => {
                    if was_up != Some(false) {
                        let path = &collection.url_path;
                        tracing::warn!(%error, "cannot watch {path}: its drift is repaired at the interval");
                    }
                    pause = REFUSED_RETRY;
                }
                Ok(()) if pause == FIRST_RETRY && started.elapsed() > LONGEST_RETRY => continue,
                _ => {}
            }
            sleep(pause).await;
            pause = LONGEST_RETRY.min(pause * 2);
        }
    }

    /// Passes events on from `version`, or else from now, until the server ends the watch.
    async fn session(
        &self,
        client: &Client,
        collection: &Request,
        version: &mut Option<String>,
    ) -> Result<(), ApiError> {
        let version = match version {
            Some(version) => version,
            None => {
                let request = collection.list_metadata(&ListParams::default().limit(1));
                let request = request.map_err(kube::Error::BuildRequest)?;
                let list: Value = with_deadline(client.request(request)).await?;
                let probes = lock(&self.probes);
                probes
                    .values()
                    .flatten()
                    .for_each(|probe| probe.report_gap());
                version.insert(text(&list, "/metadata/resourceVersion").to_owned())
            }
        };
        let owned = WatchParams::default().labels(self.owner.ownership().name_label);
        let request = collection.watch_metadata(&owned, version);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let events = with_deadline(client.request_events::<Value>(request)).await?;
        let mut events = pin!(events);
        self.is_up.send_replace(Some(true));
        loop {
            let event = timeout(LONGEST_SILENCE, events.next()).await;
            let (seen, object) = match event.map_err(|_| ApiError::Timeout)?.transpose()? {
                None => return Ok(()),
                Some(WatchEvent::Error(status)) => return Err(ApiError::Refused(status)),
                Some(WatchEvent::Bookmark(bookmark)) => {
                    *version = bookmark.metadata.resource_version;
                    continue;
                }
                Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => {
                    (Seen::of(&object, self.owner), object)
                }
                // Also sent when the label is removed, so a repair reads before it creates.
                Some(WatchEvent::Deleted(object)) => (Seen::gone(&object), object),
            };
            let field = |pointer| text(&object, pointer);
            field("/metadata/resourceVersion").clone_into(version);
            if let Some(seen) = seen {
                let name = (
                    field("/metadata/namespace").into(),
                    field("/metadata/name").into(),
                );
                self.announce(&name, seen);
            }
        }
    }

    fn announce(&self, name: &Name, seen: Seen) {
        let all = lock(&self.probes);
        for probe in all.get(name).into_iter().flatten() {
            probe.observe(seen);
        }
    }
}
