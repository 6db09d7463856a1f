//! What to wake on while objects are held.

use std::collections::{BTreeSet, HashMap};

use futures::FutureExt;
use futures::future::BoxFuture;
use weir_apply::{Cluster, Guard, ObjectRef, Owner, Sighting};

use crate::{ClaimScan, FleetView};

/// A hold ends only when the first objects have gone or moved too, so watching those will do.
const MOST_WATCHED: usize = 16;

/// Where news of a hold can come from.
#[derive(Default)]
pub(super) struct Leads {
    pub(super) by_object: Vec<Lead>,
    pub(super) has_successor: bool,
}

pub(super) struct Lead {
    pub(super) itself: Sighting,
    /// The places in the scan of those who have a say.
    pub(super) claimants: Vec<usize>,
    /// The owners that have objects in it, and the releases that have a say.
    pub(super) owners: Vec<Owner>,
    /// The live object in it that it waits for, and the identity that could see that.
    pub(super) content: Option<(Cluster, Sighting)>,
}

impl Leads {
    /// One future for each thing whose change may end one of these holds.
    pub(super) fn news(
        &self,
        fleet: &dyn FleetView,
        scan: &ClaimScan,
        cluster: &Cluster,
        guards: &HashMap<ObjectRef, Guard>,
    ) -> Vec<BoxFuture<'static, ()>> {
        let is_held = |lead: &&Lead| {
            guards
                .get(&lead.itself.object)
                .is_some_and(|guard| !matches!(guard, Guard::LeftTo(_)))
        };
        let held = || self.by_object.iter().filter(is_held);
        let claimants = BTreeSet::from_iter(held().flat_map(|lead| &lead.claimants));
        let owners = BTreeSet::from_iter(held().flat_map(|lead| &lead.owners));
        let objects = held()
            .take(MOST_WATCHED)
            .map(|lead| (cluster.clone(), lead.itself.clone()));
        let contents = held().filter_map(|lead| lead.content.clone());
        let watch = |(cluster, seen): (Cluster, Sighting)| {
            async move { cluster.until_unlike(&seen).await }.boxed()
        };

        let mut news = Vec::from_iter(objects.chain(contents).map(watch));
        news.extend(
            claimants
                .into_iter()
                .flat_map(|place| scan.news_of(fleet, *place)),
        );
        news.extend(
            owners
                .into_iter()
                .map(|name| scan.news_of_member(fleet, name)),
        );
        news
    }
}
