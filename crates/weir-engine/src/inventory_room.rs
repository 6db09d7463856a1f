//! How much inventory fits into a Kustomization.

use std::collections::HashSet;

use weir_api::InventoryEntry;

use crate::KustomizationRef;

/// What etcd stores for one object by default.
const LARGEST_OBJECT: usize = 1_572_600;
/// For conditions, history and `managedFields`.
const RESERVE: usize = 32_000;
/// A build stays below that, so that some objects can be renamed or held.
const LARGEST_BUILD: usize = 1_400_000;
/// What JSON adds to an entry's id and version.
const ENTRY_OVERHEAD: usize = r#"{"id":"","v":""},"#.len();

/// The bytes that the spec and metadata leave, and the entries that already take some.
pub(crate) struct InventoryRoom {
    bytes: usize,
    recorded: HashSet<String>,
}

impl InventoryRoom {
    pub(crate) fn of(kustomization: KustomizationRef<'_>, recorded: &[InventoryEntry]) -> Self {
        let rest = serde_json::to_vec(&(kustomization.metadata, kustomization.spec));
        let taken = RESERVE + rest.map_or(0, |json| json.len());
        Self {
            bytes: LARGEST_OBJECT.saturating_sub(taken),
            recorded: recorded.iter().map(|entry| entry.id.clone()).collect(),
        }
    }

    /// The most that the entries of one build may take.
    pub(crate) fn for_build(&self) -> usize {
        self.bytes.min(LARGEST_BUILD)
    }

    pub(crate) fn holds(&self, entries: &[InventoryEntry]) -> bool {
        size(entries) <= self.bytes
    }

    /// Leaves out the new entries that do not fit. A recorded one stays, or its object would never be pruned.
    pub(crate) fn fit(&self, mut entries: Vec<InventoryEntry>) -> Vec<InventoryEntry> {
        let mut excess = size(&entries).saturating_sub(self.bytes);
        entries.retain(|entry| {
            let stays = excess == 0 || self.recorded.contains(&entry.id);
            if !stays {
                excess = excess.saturating_sub(size([entry]));
            }
            stays
        });
        entries
    }
}

pub(crate) fn size<'a>(entries: impl IntoIterator<Item = &'a InventoryEntry>) -> usize {
    let entries = entries.into_iter();
    entries
        .map(|entry| entry.id.len() + entry.v.len() + ENTRY_OVERHEAD)
        .sum()
}
