//! The latest value of each of many objects, which tasks can read and wait on.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use kube::api::ObjectMeta;
use tokio::sync::watch;
use weir_apply::Owner;
use weir_object::spelling::{nearest, suggestion};

/// An object's namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl Key {
    pub(crate) fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// The end of a message that says that it is absent, if one in its namespace has nearly its name.
    pub(crate) fn suggestion_among(&self, keys: &[Self]) -> String {
        let neighbours = keys
            .iter()
            .filter(|it| it.namespace == self.namespace && *it != self);
        suggestion(nearest(&self.name, neighbours.map(|it| &*it.name)))
    }

    pub(crate) fn of(metadata: &ObjectMeta) -> Self {
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
        }
    }

    /// What a reference in this object means, where the namespace is optional.
    pub(crate) fn resolve(&self, namespace: Option<&str>, name: &str) -> Self {
        Self::new(
            namespace
                .filter(|namespace| !namespace.is_empty())
                .unwrap_or(&self.namespace),
            name,
        )
    }
}

impl From<&Owner> for Key {
    fn from(owner: &Owner) -> Self {
        Self::new(&owner.namespace, &owner.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

type Slots<T> = HashMap<Key, watch::Sender<Option<Arc<T>>>>;

/// Clones share their content.
pub(crate) struct WatchMap<T>(Arc<Mutex<Slots<T>>>);

impl<T> Default for WatchMap<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for WatchMap<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> WatchMap<T> {
    /// Sets or removes a value, and wakes its subscribers.
    pub(crate) fn publish(&self, key: &Key, value: Option<T>) {
        let mut slots = self.slots();
        let slot = slots.entry(key.clone()).or_default();
        slot.send_if_modified(|current| {
            let stays_absent = current.is_none() && value.is_none();
            *current = value.map(Arc::new);
            !stays_absent
        });
        if slot.borrow().is_none() && slot.is_closed() {
            slots.remove(key);
        }
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.slots().get(key)?.borrow().clone()
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        let slots = self.slots();
        let present = slots.iter().filter(|(_, slot)| slot.borrow().is_some());
        present.map(|(key, _)| key.clone()).collect()
    }

    pub(crate) fn values(&self) -> Vec<Arc<T>> {
        self.slots()
            .values()
            .filter_map(|slot| slot.borrow().clone())
            .collect()
    }

    /// The shortest cycle of references that `start` is part of, as `a/b -> a/c -> a/b`.
    pub(crate) fn cycle_through(
        &self,
        start: &Key,
        references: impl Fn(&Key, &T) -> Vec<Key>,
    ) -> Option<String> {
        let follow = |key: &Key| {
            self.get(key)
                .map(|value| references(key, &value))
                .unwrap_or_default()
        };
        let cycle = weir_object::find_cycle(start, follow)?;
        Some(
            cycle
                .iter()
                .map(Key::to_string)
                .collect::<Vec<_>>()
                .join(" -> "),
        )
    }

    /// Follows a key, whether or not it has a value yet.
    pub(crate) fn subscribe(&self, key: &Key) -> Subscription<T> {
        Subscription {
            receiver: self.slots().entry(key.clone()).or_default().subscribe(),
            map: self.clone(),
            key: key.clone(),
        }
    }

    fn slots(&self) -> MutexGuard<'_, Slots<T>> {
        crate::lock(&self.0)
    }
}

pub(crate) struct Subscription<T> {
    receiver: watch::Receiver<Option<Arc<T>>>,
    map: WatchMap<T>,
    key: Key,
}

impl<T> Subscription<T> {
    /// The value now. No later change can be missed.
    pub(crate) fn current(&mut self) -> Option<Arc<T>> {
        self.receiver.borrow_and_update().clone()
    }

    /// Waits for the next change.
    pub(crate) async fn changed(&mut self) {
        // The map keeps the sender for as long as a subscription exists.
        let _ = self.receiver.changed().await;
    }

    /// Waits for a change that leaves a value which `matters` accepts.
    pub(crate) async fn until(mut self, matters: impl Fn(Option<&T>) -> bool) {
        loop {
            self.changed().await;
            if matters(self.current().as_deref()) {
                return;
            }
        }
    }
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        let mut slots = self.map.slots();
        let is_last = slots
            .get(&self.key)
            .is_some_and(|slot| slot.receiver_count() == 1);
        if is_last && self.receiver.borrow().is_none() {
            slots.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::{Key, WatchMap};

    #[test]
    fn a_change_between_reading_and_waiting_is_not_missed() {
        let (map, key) = (WatchMap::default(), Key::new("a", "b"));
        let mut subscription = map.subscribe(&key);
        assert_eq!(subscription.current(), None);
        map.publish(&key, Some(1));
        assert!(
            subscription
                .until(|value| value == Some(&1))
                .now_or_never()
                .is_some()
        );
    }

    #[test]
    fn absent_keys_take_no_room_once_nobody_follows_them() {
        let (map, key) = (WatchMap::default(), Key::new("a", "b"));
        map.publish(&key, Some(1));
        let subscription = map.subscribe(&key);
        map.publish(&key, None);
        assert_eq!(map.slots().len(), 1);
        drop(subscription);
        assert_eq!(map.slots().len(), 0);
    }
}
