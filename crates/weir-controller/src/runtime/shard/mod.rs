//! Gives each resource one writer, while labels and selectors change.
//!
//! A lease only keeps apart the pods that have one selector. So a resource that two selectors
//! match is left to the [senior](peers) instance, and one that may have another writer is worked on
//! only within [`TERM`] of a read which shows that it has none. Whoever takes it over waits longer.

pub(super) mod peers;

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use self::peers::{Labels, Senior};
pub(crate) use self::peers::{is_weirs, lease_name, lease_of, marks};
use crate::{Config, Selector};
use weir_api::kinds::{Controller, Kind};

/// How long a read is relied on.
pub(super) const TERM: Duration = Duration::from_secs(5);
/// The last writer's term, and time for its last request to land.
pub(super) const HANDOVER: Duration = Duration::from_secs(7);

/// The resources that this instance runs.
pub(crate) struct Shard {
    pub(super) selector: Option<Selector>,
    pub(super) is_elected: bool,
    /// It writes nothing, and so is in nobody's way.
    pub(super) observes: bool,
    pub(super) seniors: watch::Sender<Vec<Senior>>,
    /// When the request that gave them was sent.
    pub(super) scanned: watch::Sender<Option<Instant>>,
}

impl Shard {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            selector: config.shard.clone(),
            is_elected: config.election.is_some(),
            observes: config.observe,
            seniors: watch::Sender::default(),
            scanned: watch::Sender::default(),
        }
    }

    /// Whether a resource with these labels is this instance's.
    pub(crate) fn has(&self, kind: &Kind, labels: &Labels) -> bool {
        self.selects(labels) && self.senior_for(kind, labels).is_none()
    }

    /// Waits until [`has`](Self::has) may answer otherwise than it does now.
    pub(crate) fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut seniors = self.seniors.subscribe();
        async move { drop(seniors.changed().await) }
    }

    fn selects(&self, labels: &Labels) -> bool {
        (self.selector.iter()).all(|selector| selector.matches(labels))
    }

    pub(super) fn senior_for(&self, kind: &Kind, labels: &Labels) -> Option<String> {
        // These leases say nothing of sources. Only between two elected pods is it safe to assume
        // that both fetch.
        if !self.is_elected && kind.controller == Controller::Source {
            return None;
        }
        let seniors = self.seniors.borrow();
        let keeps = |senior: &&Senior| senior.covers(kind.controller) && senior.selects(labels);
        let senior = seniors.iter().find(keeps)?;
        Some(senior.lease.clone())
    }

    /// Whether a label could give a resource of this kind to another instance.
    pub(super) fn is_partial(&self, kind: &Kind) -> bool {
        let has_senior = || (self.seniors.borrow().iter()).any(|it| it.covers(kind.controller));
        !self.observes && (self.selector.is_some() || has_senior())
    }
}
