//! Keeps a map equal to the objects that a watch selects.

use std::collections::HashSet;
use std::fmt::Debug;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use crate::backoff::Backoff;
use crate::runtime::watch_map::{Key, WatchMap};

/// Short, because nothing is noticed while a watch is down.
const RETRY: Backoff = Backoff {
    first: Duration::from_millis(250),
    longest: Duration::from_secs(5),
};

/// A page is decoded whole, and takes many times the room of what is kept of it.
const PAGE: u32 = 100;

pub(crate) struct Reflector<K, T> {
    events: BoxStream<'static, watcher::Result<Event<K>>>,
    url: String,
    map: WatchMap<T>,
    convert: fn(K) -> T,
    failures: u32,
}

impl<K, T> Reflector<K, T>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    T: PartialEq,
{
    pub(crate) fn new(
        api: Api<K>,
        selection: watcher::Config,
        map: &WatchMap<T>,
        convert: fn(K) -> T,
    ) -> Self {
        Self {
            url: api.resource_url().to_owned(),
            events: watcher::watcher(api, selection.page_size(PAGE)).boxed(),
            map: map.clone(),
            convert,
            failures: 0,
        }
    }

    /// Waits for one change or one whole list, and returns the keys that it touched.
    pub(crate) async fn next(&mut self) -> Result<Vec<Key>, watcher::Error> {
        if self.failures > 0 {
            tokio::time::sleep(RETRY.after(self.failures)).await;
        }
        let touched = self.read().await;
        match &touched {
            Ok(_) => self.failures = 0,
            Err(error) => {
                self.failures += 1;
                self.report(error);
            }
        }
        touched
    }

    /// Waits for the first list. One that the server refuses for good counts as empty.
    pub(crate) async fn fill(&mut self) {
        while self
            .next()
            .await
            .is_err_and(|error| !matches!(code(&error), Some(403 | 404)))
        {}
    }

    pub(crate) async fn run(mut self) -> ! {
        loop {
            let _logged = self.next().await;
        }
    }

    async fn read(&mut self) -> Result<Vec<Key>, watcher::Error> {
        let mut listed = HashSet::new();
        while let Some(event) = self.events.next().await {
            match event? {
                Event::Apply(object) => return Ok(vec![self.store(object)]),
                Event::Delete(object) => {
                    let key = Key::of(object.meta());
                    self.map.publish(&key, None);
                    return Ok(vec![key]);
                }
                Event::Init => listed.clear(),
                Event::InitApply(object) => drop(listed.insert(self.store(object))),
                Event::InitDone => break,
            }
        }
        let mut gone = self.map.keys();
        gone.retain(|key| !listed.contains(key));
        gone.iter().for_each(|key| self.map.publish(key, None));
        Ok(gone.into_iter().chain(listed).collect())
    }

    fn store(&self, object: K) -> Key {
        let key = Key::of(object.meta());
        let value = (self.convert)(object);
        if self.map.get(&key).as_deref() != Some(&value) {
            self.map.publish(&key, Some(value));
        }
        key
    }

    fn report(&self, error: &watcher::Error) {
        let url = &self.url;
        match code(error) {
            // An expired watch is routine, and a failure that lasts need not fill the log.
            Some(410) => {}
            // A fleet need not use every kind.
            Some(404) if self.failures > 1 => {}
            Some(404) => tracing::info!("cannot watch {url} until its CRD is installed"),
            _ if !self.failures.is_power_of_two() => {}
            _ => tracing::error!(%error, "cannot watch {url}"),
        }
    }
}

fn code(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        WatchError(status)
        | InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}
