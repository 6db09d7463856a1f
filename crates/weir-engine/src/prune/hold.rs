//! What one prune leaves for the next to know.

use std::collections::{HashMap, HashSet};

use tokio::time::Instant;
use weir_api::{FluxResource, FluxStatus};
use weir_apply::{ObjectRef, Owner};

use crate::ResourceRef;
use crate::claims::Moment;

/// The condition that lists what is held.
pub const PRUNE_HELD: &str = "PruneHeld";

/// The memory of an owner's prunes. Nothing in it runs out with time.
#[derive(Clone, Debug, Default)]
pub struct PruneHold {
    /// What the last run that judged all its objects set out from. What it has dropped since, it
    /// still had then.
    pub(super) judged: Option<Moment>,
    /// For whom each object is held.
    pub(super) ties: HashMap<(String, Owner), Tie>,
    /// The message of the condition, which is all that is left of the ties of an earlier process.
    pub(super) reported: Option<String>,
    /// Since when it has waited for others' builds.
    pub(super) waits_since: Option<Instant>,
    /// An approval, and the UIDs that it was found to cover. A failed delete then needs no other.
    pub(super) approved: Option<(String, HashSet<String>)>,
    /// How many prunes in a row have had to ask again later.
    pub(super) retries: u32,
}

/// What keeps a hold alive while the build of the one that it is for is broken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tie {
    /// That a part of the build is out of sight.
    Gaps,
    /// Nothing more, since it is not known why the hold began.
    Breakage,
}

impl PruneHold {
    /// All that a new process can know, from the status.
    pub fn of<K: FluxResource>(owner: ResourceRef<'_, K>) -> Self {
        let mut conditions = owner.status.conditions().iter();
        let held = conditions.find(|condition| condition.type_ == PRUNE_HELD);
        Self {
            reported: held.map(|held| held.message.clone()),
            ..Self::default()
        }
    }

    pub(super) fn tie(&self, object: &ObjectRef, owner: &Owner) -> Option<Tie> {
        let Some(message) = &self.reported else {
            let is_any = !self.ties.is_empty();
            return is_any.then(|| {
                self.ties
                    .get(&(object.inventory_id(), owner.clone()))
                    .copied()
            })?;
        };
        // A long list is cut short, and a name with a secret in it is masked.
        let lists = |name: String| {
            [&name, "more lines", "***"]
                .iter()
                .any(|words| message.contains(words))
        };
        (message.contains(&format!("'{owner}'")) && lists(format!("{object} held")))
            .then_some(Tie::Breakage)
    }
}
