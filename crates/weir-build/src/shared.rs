//! What the builds of one process have in common.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lru::LruCache;
use sha2::{Digest as _, Sha256};

use crate::lock::lock;

/// What an entry costs apart from its value.
const ENTRY_BYTES: usize = 256;
/// Nothing says when a commit has replaced a file, so old contents would fill the cache.
const LONGEST_UNUSED: Duration = Duration::from_secs(120);

/// A cache of parsed files and built bases, and the count of memory that builds hold together.
///
/// A build gives the same result with it as without. An entry is found only by a build that has
/// itself read the same bytes, and a build stores nothing once it has decrypted anything.
pub struct Shared {
    capacity: usize,
    cache: Mutex<Cache>,
    /// What counts against [`Limits::memory_bytes`](crate::Limits::memory_bytes).
    pub(crate) spent: Arc<AtomicUsize>,
}

struct Cache {
    entries: LruCache<Digest, Entry>,
    bytes: usize,
}

struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
    used: Instant,
}

impl Cache {
    fn get(&mut self, key: &Digest, now: Instant) -> Option<Arc<dyn Any + Send + Sync>> {
        let entry = self.entries.get_mut(key)?;
        entry.used = now;
        Some(entry.value.clone())
    }

    fn put(&mut self, key: Digest, entry: Entry, capacity: usize) {
        self.bytes += entry.bytes;
        self.bytes -= self.entries.put(key, entry).map_or(0, |old| old.bytes);
        while self.bytes > capacity && self.drop_oldest() {}
    }

    fn sweep(&mut self, now: Instant) {
        while let Some((_, oldest)) = self.entries.peek_lru()
            && now.duration_since(oldest.used) > LONGEST_UNUSED
        {
            self.drop_oldest();
        }
    }

    /// Whether there was one.
    fn drop_oldest(&mut self) -> bool {
        let oldest = self.entries.pop_lru();
        oldest
            .map(|(_, oldest)| self.bytes -= oldest.bytes)
            .is_some()
    }
}

impl Shared {
    /// With a cache of at most `cache_bytes`, which drops what was least recently used. The end
    /// of a build also drops what has not been used for two minutes.
    pub fn new(cache_bytes: usize) -> Self {
        let entries = LruCache::unbounded();
        Self {
            capacity: cache_bytes,
            cache: Mutex::new(Cache { entries, bytes: 0 }),
            spent: Arc::default(),
        }
    }

    /// Counts the memory of builds in `spent`, so that they share the limit with other work.
    pub fn counting_in(self, spent: Arc<AtomicUsize>) -> Self {
        Self { spent, ..self }
    }

    /// The estimated bytes in the cache.
    pub fn cached_bytes(&self) -> usize {
        lock(&self.cache).bytes
    }

    /// The estimated bytes that running builds, and large results that are still kept, hold.
    pub fn held_bytes(&self) -> usize {
        self.spent.load(Relaxed)
    }

    /// Whether something of this size may be cached. One entry must not push all others out.
    pub(crate) fn admits(&self, bytes: usize) -> bool {
        bytes.saturating_add(ENTRY_BYTES) <= self.capacity / 2
    }

    /// Drops what has long been unused. It follows a build, which has then renewed what it needs.
    pub(crate) fn sweep(&self) {
        lock(&self.cache).sweep(Instant::now());
    }

    pub(crate) fn get<T: Any + Send + Sync>(&self, key: &Digest) -> Option<Arc<T>> {
        let value = lock(&self.cache).get(key, Instant::now())?;
        value.downcast().ok()
    }

    pub(crate) fn put<T: Any + Send + Sync>(&self, key: Digest, value: Arc<T>, bytes: usize) {
        if !self.admits(bytes) {
            return;
        }
        let (bytes, used) = (bytes + ENTRY_BYTES, Instant::now());
        lock(&self.cache).put(key, Entry { value, bytes, used }, self.capacity);
    }
}

/// With a cache of 8 MiB.
impl Default for Shared {
    fn default() -> Self {
        Self::new(8 << 20)
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cached, held) = (self.cached_bytes(), self.held_bytes());
        write!(f, "Shared({cached} bytes cached, {held} held)")
    }
}

pub(crate) type Digest = [u8; 32];

/// The SHA-256 of `value`. Tenants share the cache, so a collision must be out of anyone's reach.
pub(crate) fn digest(value: impl Hash) -> Digest {
    struct Adapter(Sha256);
    impl Hasher for Adapter {
        fn write(&mut self, bytes: &[u8]) {
            self.0.update(bytes);
        }

        fn finish(&self) -> u64 {
            u64::from_le_bytes(std::array::from_fn(|i| self.0.clone().finalize()[i]))
        }
    }
    let mut adapter = Adapter(Sha256::new());
    value.hash(&mut adapter);
    adapter.0.finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_commits_leaves_only_what_is_recent_or_in_use() {
        let (shared, start) = (Shared::default(), Instant::now());
        let (cache, base) = (&mut *lock(&shared.cache), digest(0_u32));
        for commit in 0..100_u32 {
            let used = start + LONGEST_UNUSED / 4 * commit;
            let (value, bytes) = (Arc::new(()), 1000);
            cache.put(
                digest(commit),
                Entry { value, bytes, used },
                shared.capacity,
            );
            assert!(cache.get(&base, used).is_some());
            cache.sweep(used);
        }
        assert_eq!(cache.bytes, 6000);
    }
}
