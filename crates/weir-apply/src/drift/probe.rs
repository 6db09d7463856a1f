//! What is known of one live object without asking the server.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::sync::Notify;

use crate::fields::is_applied_by;
use crate::reference::{items, text};
use crate::{OwnerKind, lock};

/// An object at one version.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Seen {
    pub(crate) version: u64,
    /// Changes when a declared field may have, and not with the status. `None` once it is gone.
    pub(super) fingerprint: Option<u64>,
}

impl Seen {
    /// `None` for an object that no watch selects, or whose versions have no order.
    pub(crate) fn of(object: &Value, owner: OwnerKind) -> Option<Self> {
        let (metadata, ownership) = (&object["metadata"], owner.ownership());
        metadata["labels"].get(ownership.name_label)?;
        let mut fingerprint = DefaultHasher::new();
        for field in ["uid", "generation", "deletionTimestamp"] {
            metadata[field].hash(&mut fingerprint);
        }
        // Whoever edits or removes one of our fields takes it out of our entry.
        items(metadata, "/managedFields")
            .iter()
            .find(|entry| is_applied_by(entry, ownership.manager))
            .hash(&mut fingerprint);
        ["labels", "annotations"]
            .into_iter()
            .filter_map(|carrier| metadata[carrier].as_object())
            .flatten()
            .filter(|(key, _)| key.starts_with(ownership.label_prefix))
            .for_each(|entry| entry.hash(&mut fingerprint));
        Some(Self {
            fingerprint: Some(fingerprint.finish()),
            ..Self::gone(object)?
        })
    }

    pub(super) fn gone(object: &Value) -> Option<Self> {
        Some(Self {
            version: text(object, "/metadata/resourceVersion").parse().ok()?,
            fingerprint: None,
        })
    }
}

/// How the probes of one ledger wake its holder.
#[derive(Default)]
pub(super) struct Signals {
    pub(super) drifted: Notify,
    pub(super) changed: Notify,
    /// Whether a watch has missed events.
    pub(super) gap: AtomicBool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    pub(super) latest: Option<Seen>,
    /// The fingerprint that the object had when it was last known to be right.
    expected: Option<u64>,
    /// Its version then, if its declared fields can change while its fingerprint does not.
    pinned: Option<u64>,
}

impl Reading {
    pub(super) fn has_drifted(self) -> bool {
        let has_moved = self
            .pinned
            .zip(self.latest)
            .is_some_and(|(pinned, seen)| seen.version > pinned);
        self.expected.is_some()
            && (has_moved || self.latest.and_then(|seen| seen.fingerprint) != self.expected)
    }

    pub(super) fn is_gone(self) -> bool {
        self.latest.is_some_and(|seen| seen.fingerprint.is_none())
    }
}

/// One ledger's interest in one object.
pub(super) struct Probe {
    reading: Mutex<Reading>,
    signals: Arc<Signals>,
}

impl Probe {
    pub(super) fn new(signals: Arc<Signals>) -> Self {
        Self {
            reading: Mutex::default(),
            signals,
        }
    }

    pub(super) fn reading(&self) -> Reading {
        *lock(&self.reading)
    }

    /// The watch and the replies to requests race, so only the highest version counts.
    pub(super) fn observe(&self, seen: Seen) {
        let mut reading = lock(&self.reading);
        if reading.latest.is_none_or(|old| old.version < seen.version) {
            reading.latest = Some(seen);
            self.signals.changed.notify_one();
        }
        if reading.has_drifted() {
            self.signals.drifted.notify_one();
        }
    }

    pub(super) fn expect(&self, seen: Seen, pins_version: bool) {
        let mut reading = lock(&self.reading);
        reading.expected = seen.fingerprint;
        reading.pinned = pins_version.then_some(seen.version);
    }

    pub(super) fn report_gap(&self) {
        // A server that was restored from a backup counts versions anew.
        lock(&self.reading).latest = None;
        self.signals.gap.store(true, Ordering::Relaxed);
        self.signals.drifted.notify_one();
        self.signals.changed.notify_one();
    }
}
