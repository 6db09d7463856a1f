//! Credentials that expire, and a cache of them.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::{Result, lock};

/// Far enough, and safe to add to any instant.
const LONGEST_LIFE: Duration = Duration::from_hours(10 * 365 * 24);

/// A credential that expires. To discard a clone is to discard them all.
#[derive(Clone)]
pub struct Lease<T> {
    value: T,
    renew_at: Instant,
    is_discarded: Arc<AtomicBool>,
}

impl<T> Lease<T> {
    /// It is used for four fifths of its life.
    pub fn new(value: T, life: Duration) -> Self {
        Self {
            value,
            renew_at: Instant::now() + life.min(LONGEST_LIFE) / 5 * 4,
            is_discarded: Arc::default(),
        }
    }

    /// The credential.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// A credential that is made of this one, and so ends and is discarded with it.
    pub fn derive<U>(&self, value: U) -> Lease<U> {
        Lease {
            value,
            renew_at: self.renew_at,
            is_discarded: self.is_discarded.clone(),
        }
    }

    /// The same, to be renewed after `time` at the latest.
    #[must_use]
    pub fn for_at_most(mut self, time: Duration) -> Self {
        self.renew_at = self.renew_at.min(Instant::now() + time.min(LONGEST_LIFE));
        self
    }

    /// Whether it has enough life left to begin a call with.
    pub fn is_fresh(&self) -> bool {
        Instant::now() < self.renew_at && !self.is_discarded.load(Relaxed)
    }

    /// Says that a server has refused it, so that the next request gets a new one.
    pub fn discard(&self) {
        self.is_discarded.store(true, Relaxed);
    }
}

/// How many leases a cache keeps, and for how long.
#[derive(Clone, Copy, Debug)]
pub struct Keeping {
    /// With none, each use gets a new one.
    pub most: usize,
    /// However long one lives, it is renewed after this time.
    pub longest: Duration,
}

impl Default for Keeping {
    fn default() -> Self {
        Self {
            most: 10_000,
            longest: Duration::from_hours(1),
        }
    }
}

type Slot<T> = Arc<tokio::sync::Mutex<Option<Lease<T>>>>;

/// Keeps each lease while it is fresh. A key must hold all that its lease depends on, so that a
/// caller gets only what it could have had by itself.
pub struct Leases<K, T> {
    slots: Mutex<HashMap<K, Slot<T>>>,
    keeping: Keeping,
}

impl<K, T> Default for Leases<K, T> {
    fn default() -> Self {
        Self::new(Keeping::default())
    }
}

impl<K, T> Leases<K, T> {
    /// An empty cache.
    pub fn new(keeping: Keeping) -> Self {
        Self {
            slots: Mutex::default(),
            keeping,
        }
    }
}

impl<K: Clone + Eq + Hash, T: Clone> Leases<K, T> {
    /// A fresh lease, for which `issue` runs if there is none. Equal keys wait for one issue.
    pub async fn get(
        &self,
        key: &K,
        issue: impl Future<Output = Result<Lease<T>>>,
    ) -> Result<Lease<T>> {
        let slot = self.slot(key);
        let mut slot = slot.lock().await;
        if let Some(lease) = slot.as_ref().filter(|lease| lease.is_fresh()) {
            return Ok(lease.clone());
        }
        let lease = issue.await?.for_at_most(self.keeping.longest);
        Ok(slot.insert(lease).clone())
    }

    /// A fresh lease, if one is there with no wait.
    pub fn peek(&self, key: &K) -> Option<Lease<T>> {
        let slot = lock(&self.slots).get(key)?.clone();
        let lease = slot.try_lock().ok()?.clone();
        lease.filter(Lease::is_fresh)
    }

    fn slot(&self, key: &K) -> Slot<T> {
        if self.keeping.most == 0 {
            return Slot::default();
        }
        let mut slots = lock(&self.slots);
        if let Some(slot) = slots.get(key) {
            return slot.clone();
        }
        let renewal = |slot: &Slot<T>| {
            let lease = slot.try_lock().ok()?;
            Some(lease.as_ref().filter(|it| it.is_fresh())?.renew_at)
        };
        // Stale leases go when the map would otherwise grow, and then the next to become so.
        if slots.len() >= slots.capacity().min(self.keeping.most) {
            slots.retain(|_, slot| Arc::strong_count(slot) > 1 || renewal(slot).is_some());
        }
        if slots.len() >= self.keeping.most
            && let Some(first) = slots.values().filter_map(renewal).min()
        {
            slots.retain(|_, slot| renewal(slot) != Some(first));
        }
        slots.entry(key.clone()).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Deadline;

    /// For each key in turn, the number of the call that issued its lease.
    fn issues(most: usize, longest: u64, life: u64, keys: &str) -> Vec<usize> {
        let [longest, life] = [longest, life].map(Duration::from_secs);
        let leases = Leases::new(Keeping { most, longest });
        let get = |(call, key)| {
            let lease = leases.get(&key, async { Ok(Lease::new(call, life)) });
            *Deadline::after(Duration::MAX).run(lease).unwrap().value()
        };
        keys.chars().enumerate().map(get).collect()
    }

    #[test]
    fn a_lease_is_kept_within_its_life_and_the_limits() {
        assert_eq!(issues(9, 999, u64::MAX, "abab"), [0, 1, 0, 1]);
        assert_eq!(issues(9, 999, 0, "aa"), [0, 1]);
        assert_eq!(issues(9, 0, 999, "aa"), [0, 1]);
        assert_eq!(issues(0, 999, 999, "aa"), [0, 1]);
        assert_eq!(issues(2, 999, 999, "abcba"), [0, 1, 2, 1, 4]);
    }
}
