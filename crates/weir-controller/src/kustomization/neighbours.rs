//! Wakes a Kustomization when another, with which it has an object in common, changes its mind.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use tokio::time::Instant;

use weir_api::Kustomization;

use super::resource::KsRun;
use crate::runtime::decoded::Decoded;
use crate::runtime::watch_map::{Key, WatchMap};

/// Stands for what a Kustomization last built and wrote. Its status would not do: two that share
/// an object would wake each other with every run.
struct Standing {
    fingerprint: u64,
    since: Instant,
}

pub(super) struct Neighbours {
    /// Those of this shard.
    fleet: WatchMap<Decoded<Kustomization>>,
    /// With those of the other shards.
    pub(super) everyone: WatchMap<Decoded<Kustomization>>,
    standings: WatchMap<Standing>,
    /// When another last began or ceased to leave an object to this one.
    notices: WatchMap<Instant>,
}

impl Neighbours {
    pub(super) fn new(
        fleet: &WatchMap<Decoded<Kustomization>>,
        everyone: &WatchMap<Decoded<Kustomization>>,
    ) -> Self {
        Self {
            fleet: fleet.clone(),
            everyone: everyone.clone(),
            standings: WatchMap::default(),
            notices: WatchMap::default(),
        }
    }

    pub(super) fn publish(&self, key: &Key, standing: impl Hash) {
        let fingerprint = BuildHasherDefault::<DefaultHasher>::default().hash_one(standing);
        if self
            .standings
            .get(key)
            .is_none_or(|old| old.fingerprint != fingerprint)
        {
            let since = Instant::now();
            self.standings
                .publish(key, Some(Standing { fingerprint, since }));
        }
    }

    /// When the last notice came. A later one starts a run.
    pub(super) fn last_notice(&self, run: &mut KsRun<'_>) -> Option<Instant> {
        let mut notices = self.notices.subscribe(&run.key);
        let last = notices.current();
        run.wake_when(notices.until(|now| now.is_some()));
        last.as_deref().copied()
    }

    pub(super) fn forget(&self, key: &Key) {
        self.standings.publish(key, None);
        self.notices.publish(key, None);
    }

    /// Has `writer` look for the objects that it shares.
    pub(super) fn notify(&self, writer: &Key) {
        if self.fleet.get(writer).is_some() {
            self.notices.publish(writer, Some(Instant::now()));
        }
    }

    /// Arranges for a run when `other` has built, written, or been edited after this run began.
    pub(super) fn wake_for_neighbour(&self, run: &mut KsRun<'_>, other: &Key) {
        if *other == run.key {
            return;
        }
        let (subject, began) = (format!("Kustomization/{other}"), run.started);
        let mut standing = self.standings.subscribe(other);
        run.triggers.add(subject.clone(), async move {
            while standing.current().is_none_or(|now| now.since < began) {
                standing.changed().await;
            }
        });
        let (mut object, is_ours) = (
            self.everyone.subscribe(other),
            self.fleet.get(other).is_some(),
        );
        let before = stance(object.current().as_deref(), is_ours);
        run.triggers.add(
            subject,
            object.until(move |now| stance(now, is_ours) != before),
        );
    }
}

/// All of a spec and its fate that bears on a claim. Another shard's standing is not known here,
/// and the revision that it has tried comes closest.
fn stance(
    object: Option<&Decoded<Kustomization>>,
    is_ours: bool,
) -> Option<(i64, bool, Option<String>)> {
    object.map(|object| {
        let revision = object
            .status
            .last_attempted_revision
            .clone()
            .filter(|_| !is_ours);
        (object.generation(), object.is_deleted(), revision)
    })
}
