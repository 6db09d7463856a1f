//! The order in which Kustomizations that are deleted together finalize: dependents first.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use weir_api::Kustomization;

use super::{Failure, KsRun, KustomizationReconciler};
use crate::decoded::Decoded;
use crate::watch_map::Key;

/// The deletes of one command or one prune reach the server one after another.
const TOGETHER: Duration = Duration::from_secs(2);

pub(super) fn dependencies<'a>(
    key: &'a Key,
    object: &'a Decoded<Kustomization>,
) -> impl Iterator<Item = Key> {
    let written = object.spec.iter().flat_map(|spec| &spec.depends_on);
    written.map(|on| key.resolve(on.namespace.as_deref(), &on.name))
}

/// How long ago it was deleted, by the server's clock.
fn time_deleted(object: &Decoded<Kustomization>) -> Duration {
    let deleted = object.metadata.deletion_timestamp.as_ref();
    deleted
        .and_then(|time| SystemTime::from(time.0).elapsed().ok())
        .unwrap_or_default()
}

impl KustomizationReconciler {
    /// Fails while a dependent is being deleted too, until `timeout` has passed.
    pub(super) async fn outlast_dependents(
        &self,
        run: &mut KsRun<'_>,
        timeout: Duration,
        is_first_try: bool,
    ) -> Result<(), Failure> {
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
        run.triggers
            .add(format!("Kustomization/{first}"), async move {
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
        Err(Failure::Finalizing(format!(
            "waiting for the deletion of dependent '{first}'{others}"
        )))
    }

    /// Those that name it in `dependsOn` and have yet to finalize, each with whether it is deleted.
    /// Those in a cycle with it are left out.
    fn dependents(&self, key: &Key) -> Vec<(Key, bool)> {
        let mut dependents = Vec::new();
        for object in self.fleet.values() {
            let mut written = object.spec.iter().flat_map(|spec| &spec.depends_on);
            if written.any(|on| on.name == key.name)
                && (object.has_finalizer() || !object.is_deleted())
            {
                let other = Key::of(&object.metadata);
                if dependencies(&other, &object).any(|on| on == *key) {
                    dependents.push((other, object.is_deleted()));
                }
            }
        }
        let (mut reached, mut unvisited) = (HashSet::from([key.clone()]), vec![key.clone()]);
        while let Some(next) = unvisited.pop().filter(|_| !dependents.is_empty()) {
            if let Some(object) = self.fleet.get(&next) {
                unvisited
                    .extend(dependencies(&next, &object).filter(|on| reached.insert(on.clone())));
            }
        }
        dependents.retain(|(other, _)| !reached.contains(other));
        dependents
    }
}
