//! The order in which resources that are deleted together finalize: dependents first.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use super::dependencies::{Dependencies, Dependent, named_by};
use crate::runtime::decoded::Decoded;
use crate::runtime::run::{Run, subject};
use crate::runtime::watch_map::Key;

/// The deletes of one command or one prune reach the server one after another.
const TOGETHER: Duration = Duration::from_secs(2);

/// How long ago it was deleted, by the server's clock.
fn time_deleted<K: Dependent>(object: &Decoded<K>) -> Duration {
    let deleted = object.metadata.deletion_timestamp.as_ref();
    deleted
        .and_then(|time| SystemTime::from(time.0).elapsed().ok())
        .unwrap_or_default()
}

impl<K: Dependent> Dependencies<K> {
    /// Fails while a dependent is being deleted too, until `timeout` has passed, with the message for Ready.
    pub(crate) async fn outlast_dependents(
        &self,
        run: &mut Run<'_, K>,
        timeout: Duration,
        is_first_try: bool,
    ) -> Result<(), String> {
        let Some(time_left) = timeout.checked_sub(time_deleted(&run.object)) else {
            return Ok(());
        };
        let mut dependents = self.dependents(&run.key);
        if is_first_try && dependents.iter().any(|(_, is_deleted)| !is_deleted) {
            run.worker.release();
            tokio::time::sleep(TOGETHER).await;
            dependents = self.dependents(&run.key);
        }
        dependents.retain(|(_, is_deleted)| *is_deleted);
        let Some((first, _)) = dependents.iter().min() else {
            return Ok(());
        };
        let mut news = self.fleet.subscribe(first);
        run.triggers.add(subject::<K>(first), async move {
            let gone = async {
                while news
                    .current()
                    .is_some_and(|now| now.is_deleted() && now.has_finalizer())
                {
                    news.changed().await;
                }
            };
            let _ = tokio::time::timeout(time_left, gone).await;
        });
        let others = match dependents.len() - 1 {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        Err(format!(
            "waiting for the deletion of dependent '{first}'{others}"
        ))
    }

    /// Those that name it in `dependsOn` and have yet to finalize, each with whether it is deleted.
    /// Those in a cycle with it are left out.
    fn dependents(&self, key: &Key) -> Vec<(Key, bool)> {
        let mut dependents = Vec::new();
        for object in self.fleet.values() {
            let mut written = object.spec.iter().flat_map(K::depends_on);
            if written.any(|on| on.name == key.name)
                && (object.has_finalizer() || !object.is_deleted())
            {
                let other = Key::of(&object.metadata);
                if named_by(&other, &object).any(|on| on == *key) {
                    dependents.push((other, object.is_deleted()));
                }
            }
        }
        let (mut reached, mut unvisited) = (HashSet::from([key.clone()]), vec![key.clone()]);
        while let Some(next) = unvisited.pop().filter(|_| !dependents.is_empty()) {
            if let Some(object) = self.fleet.get(&next) {
                unvisited.extend(named_by(&next, &object).filter(|on| reached.insert(on.clone())));
            }
        }
        dependents.retain(|(other, _)| !reached.contains(other));
        dependents
    }
}
