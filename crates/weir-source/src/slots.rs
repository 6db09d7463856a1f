//! Cached values that one caller at a time fills, and that go when they are least recently used.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::{Error, ErrorKind, Limits, Snapshot, lock};

/// Each slot may hold open files.
const MOST_SLOTS: f64 = 128.0;
/// The index of this many files takes some 6 MB of memory.
const MOST_ENTRIES: f64 = 50_000.0;

/// Slots by key. Together they hold one snapshot's limit in bytes, or the latest one alone.
#[derive(Default)]
pub(crate) struct Slots<T> {
    state: Mutex<State<T>>,
}

#[derive(Default)]
struct State<T> {
    clock: u64,
    slots: HashMap<String, Slot<T>>,
}

#[derive(Default)]
struct Slot<T> {
    value: Arc<Mutex<T>>,
    used: u64,
    /// The part of the whole budget that it takes.
    share: f64,
}

impl<T: Default> Slots<T> {
    /// Runs `fill` on the key's value. Other callers for that key wait, and then see its work.
    pub(crate) fn with(
        &self,
        key: &str,
        limits: Limits,
        fill: impl Fn(&mut T) -> crate::Result<Snapshot>,
    ) -> crate::Result<Snapshot> {
        let value = lock(&self.state).touch(key).value.clone();
        let mut result = fill(&mut lock(&value));
        let is_full =
            |error: &Error| matches!(error.kind(), ErrorKind::Storage | ErrorKind::Crowded);
        if result.as_ref().is_err_and(is_full) {
            // What fills the disk or the memory may be only what is kept here.
            lock(&self.state).evict(key, 0.0);
            *lock(&value) = T::default();
            result = fill(&mut lock(&value));
        }
        let share = result.as_ref().map_or(0.0, |snapshot| {
            let (entries, bytes) = snapshot.totals();
            (entries as f64 / MOST_ENTRIES).max(bytes as f64 / limits.snapshot_bytes as f64)
        });
        let mut state = lock(&self.state);
        state.touch(key).share = share.max(1.0 / MOST_SLOTS);
        state.evict(key, 1.0);
        result
    }

    /// Looks at the key's value, unless there is none or it is being filled.
    pub(crate) fn peek<R>(&self, key: &str, look: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        let mut state = lock(&self.state);
        state.slots.get(key)?;
        look(&*state.touch(key).value.try_lock().ok()?)
    }
}

impl<T: Default> State<T> {
    fn touch(&mut self, key: &str) -> &mut Slot<T> {
        self.clock += 1;
        let slot = self.slots.entry(key.to_owned()).or_default();
        slot.used = self.clock;
        slot
    }

    fn evict(&mut self, keep: &str, budget: f64) {
        while self.slots.values().map(|slot| slot.share).sum::<f64>() > budget {
            let idle = self.slots.iter();
            let idle =
                idle.filter(|(key, slot)| *key != keep && Arc::strong_count(&slot.value) == 1);
            let Some((oldest, _)) = idle.min_by_key(|(_, slot)| slot.used) else {
                break;
            };
            self.slots.remove(&oldest.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_tried_again_with_all_else_dropped() {
        let (slots, file) = (Slots::<Option<Arc<()>>>::default(), Arc::new(()));
        let reached_the_server = || Err(Error::new(ErrorKind::NotFound, "404"));
        for key in ["other", "own"] {
            let _ = slots.with(key, Limits::default(), |slot| {
                *slot = Some(file.clone());
                reached_the_server()
            });
        }
        let result = slots.with("own", Limits::default(), |_| {
            match Arc::strong_count(&file) {
                1 => reached_the_server(),
                _ => Err(Error::storage("no space left")),
            }
        });
        assert_eq!(
            result.err().map(|error| error.kind()),
            Some(ErrorKind::NotFound)
        );
    }
}
