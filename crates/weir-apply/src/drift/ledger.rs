//! What one owner knows of its objects between runs, so that it asks only about changes.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::probe::{Seen, Signals};
use super::strikes::Strikes;
use super::watch::Following;
use crate::health::Verdict;
use crate::{Action, Cluster, Manifest, ObjectRef, OwnerKind, Packed, lock};

/// The objects that an [`Applier`](crate::Applier) has found or made right, each under watch.
pub struct Ledger {
    cluster: Cluster,
    owner: OwnerKind,
    signals: Arc<Signals>,
    /// By inventory id.
    entries: Mutex<HashMap<String, Box<Entry>>>,
}

struct Entry {
    /// The API version that is watched. Field sets differ between versions.
    version: Box<str>,
    following: Following,
    applied: Option<Applied>,
    /// The verdict on one version of the object.
    health: Option<(u64, Verdict)>,
    strikes: Strikes,
}

struct Applied {
    manifest: Packed,
    verified: Verified,
    /// False from the start of a full check until the server has been asked again.
    is_trusted: bool,
}

/// What planning an object that is right comes to.
#[derive(Clone)]
pub(crate) struct Verified {
    pub(crate) action: Action,
    pub(crate) uid: Option<String>,
    pub(crate) usable: bool,
    pub(crate) has_borrowed_fields: bool,
    pub(crate) warnings: Vec<String>,
}

impl Entry {
    /// When a repair is due, if one is.
    fn due(&self, now: Instant) -> Option<Instant> {
        let (applied, reading) = (self.applied.as_ref()?, self.following.probe.reading());
        let has_finished = reading.is_gone() && applied.manifest.object().runs_once();
        (reading.has_drifted() && !has_finished).then(|| self.strikes.not_before().unwrap_or(now))
    }
}

impl Ledger {
    /// Knows nothing yet.
    pub fn new(cluster: &Cluster, owner: OwnerKind) -> Self {
        Self {
            cluster: cluster.clone(),
            owner,
            signals: Arc::default(),
            entries: Mutex::default(),
        }
    }

    /// Whether its knowledge is about this server.
    pub fn is_about(&self, cluster: &Cluster) -> bool {
        self.cluster.shares_connections_with(cluster)
    }

    /// Whether a watch has missed events since the last [`distrust`](Self::distrust).
    pub fn has_gap(&self) -> bool {
        self.signals.gap.load(Ordering::Relaxed)
    }

    /// Has every object compared with the server again. Until then it is still repaired.
    pub fn distrust(&self) {
        self.signals.gap.store(false, Ordering::Relaxed);
        for entry in lock(&self.entries).values_mut() {
            entry.health = None;
            if let Some(applied) = &mut entry.applied {
                applied.is_trusted = false;
            }
        }
    }

    /// Like [`distrust`](Self::distrust), and nothing is repaired until it has been applied again.
    pub fn forget(&self) {
        self.distrust();
        for entry in lock(&self.entries).values_mut() {
            entry.applied = None;
        }
    }

    /// Waits for a [gap](Self::has_gap), or until a [repair](crate::Applier::repair) is due. It may be cancelled.
    pub async fn alarm(&self) {
        while !self.has_gap() {
            let now = Instant::now();
            let next = lock(&self.entries)
                .values()
                .filter_map(|entry| entry.due(now))
                .min();
            let news = self.signals.drifted.notified();
            match next {
                Some(due) if due <= now => return,
                Some(due) => drop(tokio::time::timeout_at(due, news).await),
                None => news.await,
            }
        }
    }

    /// Stops following all but `applied`, and `checked`, whose health alone still matters.
    pub fn retain(&self, applied: impl Fn(&str) -> bool, checked: impl Fn(&str) -> bool) {
        lock(&self.entries).retain(|id, entry| {
            entry.applied.take_if(|_| !applied(id));
            applied(id) || checked(id)
        });
    }

    /// Like [`follow`](Self::follow), at the API version of a manifest.
    pub(crate) async fn follow_to_apply(&self, object: &ObjectRef) {
        if self.with(object, |_| ()).is_none() {
            lock(&self.entries).remove(&object.inventory_id());
            self.follow(object).await;
        }
    }

    /// Follows an object that is about to be written, if its kind is watched already. A wait can
    /// then [start from the reply](crate::HealthRules::pass_or_record).
    pub async fn follow_if_watched(&self, object: &ObjectRef) {
        if self.cluster.watches_kind_of(object, self.owner) {
            self.follow(object).await;
        }
    }

    /// Must come before the read or write whose reply is then recorded.
    pub(crate) async fn follow(&self, object: &ObjectRef) {
        let id = object.inventory_id();
        let is_followed = lock(&self.entries).contains_key(&id);
        if !is_followed
            && let Some(following) = self.cluster.follow(object, self.owner, &self.signals).await
        {
            let entry = Entry {
                version: object.version.as_str().into(),
                following,
                applied: None,
                health: None,
                strikes: Strikes::default(),
            };
            lock(&self.entries).insert(id, Box::new(entry));
        }
    }

    /// The answer for a manifest, if neither it nor its object has changed since it was verified.
    pub(crate) fn recall(&self, manifest: &Manifest) -> Option<Verified> {
        self.with(&manifest.object, |entry| {
            let reading = entry.following.probe.reading();
            // A new commit does not run a finished Job again, unless a health check would miss it.
            let has_finished = reading.is_gone()
                && manifest.object.runs_once()
                && (entry.health.is_none() || manifest.deletes_itself());
            let is_unchanged = !reading.has_drifted() || has_finished;
            let is_sure = entry.following.is_up() && !self.has_gap();
            let applied = entry.applied.as_mut()?;
            (is_unchanged && is_sure && applied.is_trusted && applied.manifest.says(manifest)).then(
                || {
                    // The older build can then be freed.
                    applied.manifest = manifest.pack();
                    applied.verified.clone()
                },
            )
        })?
    }

    /// `None` for an object that its watches do not follow.
    pub(crate) fn see(&self, live: &Value) -> Option<Seen> {
        Seen::of(live, self.owner)
    }

    /// Notes that `live` is what `manifest` asks for.
    pub(crate) fn record(&self, manifest: &Manifest, live: &Value, verified: Verified) {
        self.with(&manifest.object, |entry| {
            entry.applied = self.see(live).map(|seen| {
                // An apply of `stringData` changes `data`, and takes none of it from its holder.
                let is_secret = manifest.object.group_kind() == ("", "Secret");
                let pins_version = verified.has_borrowed_fields || is_secret;
                entry.following.probe.expect(seen, pins_version);
                entry.following.announce(seen);
                Applied {
                    manifest: manifest.pack(),
                    verified,
                    is_trusted: true,
                }
            });
        });
    }

    /// Ends the repairs from an older manifest, which must not undo a write whose reply is lost.
    pub(crate) fn supersede(&self, manifest: &Manifest) {
        if let Some(entry) = lock(&self.entries).get_mut(&manifest.object.inventory_id()) {
            entry.health = None;
            entry
                .applied
                .take_if(|applied| !applied.manifest.says(manifest));
        }
    }

    /// For an object that is not this owner's to write.
    pub(crate) fn disown(&self, object: &ObjectRef) {
        if let Some(entry) = lock(&self.entries).get_mut(&object.inventory_id()) {
            entry.applied = None;
        }
    }

    /// Notes that later stages need not wait for the object again.
    pub(crate) fn mark_usable(&self, object: &ObjectRef) {
        self.with(object, |entry| {
            entry
                .applied
                .iter_mut()
                .for_each(|applied| applied.verified.usable = true);
        });
    }

    /// The verdict on an object that has not changed since it was judged.
    pub(crate) fn recall_health(&self, object: &ObjectRef) -> Option<Verdict> {
        self.with(object, |entry| {
            let (version, verdict) = entry.health.as_ref()?;
            let latest = entry.following.probe.reading().latest?;
            (latest.version == *version && entry.following.is_up() && !self.has_gap())
                .then(|| verdict.clone())
        })?
    }

    /// Says whether a change of the object will end [`changed`](Self::changed).
    pub(crate) fn record_health(&self, object: &ObjectRef, seen: Seen, verdict: &Verdict) -> bool {
        let record = |entry: &mut Entry| {
            entry.following.announce(seen);
            entry.health = Some((seen.version, verdict.clone()));
            entry.following.is_up()
        };
        self.with(object, record).unwrap_or(false)
    }

    /// Waits until any followed object has a new version.
    pub(crate) async fn changed(&self) {
        self.signals.changed.notified().await;
    }

    pub(super) fn due(&self) -> Vec<Packed> {
        let (now, entries) = (Instant::now(), lock(&self.entries));
        let due = entries
            .values()
            .filter(|entry| entry.due(now).is_some_and(|due| due <= now));
        due.filter_map(|entry| Some(entry.applied.as_ref()?.manifest.clone()))
            .collect()
    }

    pub(super) fn has_drifted(&self, object: &ObjectRef) -> bool {
        self.with(object, |entry| entry.due(Instant::now()).is_some()) == Some(true)
    }

    /// Counts a repair, and returns the pause before the next.
    pub(super) fn strike(&self, object: &ObjectRef, failed: bool) -> Duration {
        self.with(object, |entry| entry.strikes.add(Instant::now(), failed))
            .unwrap_or_default()
    }

    fn with<T>(&self, object: &ObjectRef, work: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let mut entries = lock(&self.entries);
        let entry = entries.get_mut(&object.inventory_id())?;
        (*entry.version == *object.version).then(|| work(entry))
    }
}
