//! Values that equal requests share, for as long as some source holds them.

use std::any::Any;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};

use crate::net::Deadline;
use crate::{Result, lock};

/// Values by the whole of the request that makes them, credentials included. It keeps none alive.
pub(crate) struct Shared<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K: Eq + Hash, V: Default> Shared<K, V> {
    pub(crate) fn get(&self, key: K) -> Arc<V> {
        let mut values = lock(&self.0);
        if let Some(value) = values.get(&key).and_then(Weak::upgrade) {
            return value;
        }
        // Dead keys go when the map would otherwise grow.
        if values.len() == values.capacity() {
            values.retain(|_, value| value.strong_count() > 0);
        }
        let value = Arc::default();
        values.insert(key, Arc::downgrade(&value));
        value
    }
}

impl<K, V> Default for Shared<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// A value that one caller at a time fills, while the others wait.
pub(crate) type Turns<T> = tokio::sync::Mutex<Option<T>>;

/// Waits for the caller's turn, but not past its own deadline.
pub(crate) fn turn<T>(
    turns: &Turns<T>,
    deadline: Deadline,
) -> Result<tokio::sync::MutexGuard<'_, Option<T>>> {
    deadline.run(async { Ok(turns.lock().await) })
}

/// The shared values that one source keeps alive: the latest for each purpose.
#[derive(Clone, Default)]
pub(crate) struct Hold(Arc<Mutex<HashMap<&'static str, Arc<dyn Any + Send + Sync>>>>);

impl Hold {
    pub(crate) fn keep<T: Any + Send + Sync>(&self, purpose: &'static str, value: &Arc<T>) {
        lock(&self.0).insert(purpose, value.clone());
    }
}
