//! Waits for news of an object that is not applied, such as one whose deletion is held.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::reference::text;
use crate::{Cluster, Sighting};

/// Its status may change all the time.
const PAUSE: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(10);

impl Cluster {
    /// Returns once the object is gone, or is no longer as it was seen.
    pub async fn until_unlike(&self, seen: &Sighting) {
        let (object, signals) = (&seen.object, Arc::default());
        // The watch of a kind selects only what has an owner.
        let following = match &seen.owner {
            Some(owner) => self.follow(object, owner.kind, &signals).await,
            None => None,
        };
        loop {
            let live = match self.get(object).await {
                Ok(Some(live)) if Sighting::new(object.clone(), &live) == *seen => live,
                Ok(_) => return,
                Err(_) => {
                    sleep(RETRY).await;
                    continue;
                }
            };
            let version = text(&live, "/metadata/resourceVersion").to_owned();
            drop(live);
            if following.as_ref().is_some_and(|watch| watch.is_up()) {
                signals.changed.notified().await;
            } else if self.until_changed(object, &version).await.is_err() {
                sleep(RETRY).await;
            }
            sleep(PAUSE).await;
        }
    }
}
