//! What every HelmRelease wants at one time, by object.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use weir_api::HelmRelease;
use weir_apply::{Container, ObjectRef, Owner};

use super::fleet::News;
use crate::object_keys::{hash, keys_of};
use crate::release::{LoadedChart, Package};
use crate::{Identity, ReleaseRef};

/// What a release wants, with a key for all that decides it.
pub(super) type Memo = (u64, Intent);

/// A HelmRelease of a [`ReleaseView`].
pub trait AsRelease: Send + Sync {
    /// `None` if it cannot be decoded.
    fn release(&self) -> Option<ReleaseRef<'_>>;
}

impl AsRelease for HelmRelease {
    fn release(&self) -> Option<ReleaseRef<'_>> {
        Some(self.into())
    }
}

/// What the source of a release's chart has to offer.
pub enum ChartState {
    /// The chart that its spec asks for.
    At(Package),
    /// Another one or none, for now.
    Pending,
    /// There is no such source, or it has failed.
    Absent,
}

/// The HelmReleases of a cluster, whoever reconciles them, and their charts.
pub trait ReleaseView: Send + Sync {
    /// All of them, as they are now.
    fn members(&self) -> Vec<Arc<dyn AsRelease>>;

    /// The state of its chart, and news of another.
    fn chart<'a>(&'a self, release: ReleaseRef<'a>) -> BoxFuture<'a, (ChartState, News)>;

    /// That chart, if it can be had.
    fn load<'a>(&'a self, release: ReleaseRef<'a>) -> BoxFuture<'a, Option<Arc<LoadedChart>>>;

    /// Ends when the member of this name is no longer as it was `seen`.
    fn until_changed(
        &self,
        name: &Owner,
        seen: Option<Arc<dyn AsRelease>>,
    ) -> BoxFuture<'static, ()>;
}

/// What is known of the objects that a release wants.
#[derive(Clone)]
pub(crate) enum Intent {
    /// Its inventory has them.
    Recorded,
    /// It has yet to act on a change, which gives these.
    Rendered(Arc<[ObjectRef]>),
    /// It has yet to act on a change, which cannot be rendered.
    Unknown {
        /// Whether the chart is on its way.
        is_pending: bool,
    },
}

/// A HelmRelease that is to stay, as it is or as a build says it will be.
pub(crate) struct ReleaseClaimant {
    pub(crate) name: Owner,
    pub(super) member: Arc<dyn AsRelease>,
    /// The Kustomization whose build has a spec that the cluster lacks.
    pub(crate) declarer: Option<Owner>,
    pub(crate) intent: Intent,
    pub(super) news: Option<News>,
}

impl ReleaseClaimant {
    pub(crate) fn spec(&self) -> Option<ReleaseRef<'_>> {
        self.member.release()
    }

    /// The objects that it is about to have.
    pub(crate) fn rendered(&self) -> &[ObjectRef] {
        match &self.intent {
            Intent::Rendered(objects) => objects,
            _ => &[],
        }
    }
}

#[derive(Default)]
pub(crate) struct ReleaseClaims {
    pub(super) view: Option<Arc<dyn ReleaseView>>,
    /// The members that the cluster has, also those on their way out.
    pub(super) live: HashMap<Owner, Arc<dyn AsRelease>>,
    claimants: Vec<ReleaseClaimant>,
    /// The places of the claimants under their names, releases, charts and objects.
    index: HashMap<u64, Vec<u32>>,
    /// The places of those that may want more than is known, by the namespace of their objects.
    unknown: BTreeMap<String, Vec<usize>>,
}

impl ReleaseClaims {
    pub(super) fn add(&mut self, claimant: ReleaseClaimant) {
        let Some(spec) = claimant.spec() else { return };
        let mut keys = vec![
            hash(&claimant.name),
            address_key(spec),
            hash(spec.chart_name()),
        ];
        match &claimant.intent {
            Intent::Rendered(objects) => keys.extend(objects.iter().flat_map(keys_of)),
            _ => {
                let recorded = self
                    .live(&claimant.name)
                    .into_iter()
                    .flat_map(ReleaseRef::entries);
                keys.extend(recorded.map(|entry| hash(&entry.id)));
            }
        }
        let place = self.claimants.len();
        for key in keys {
            let places = self.index.entry(key).or_default();
            if places.last() != Some(&(place as u32)) {
                places.push(place as u32);
            }
        }
        if matches!(claimant.intent, Intent::Unknown { .. }) {
            let namespace = spec.name_in_helm().namespace;
            self.unknown.entry(namespace).or_default().push(place);
        }
        self.claimants.push(claimant);
    }

    pub(super) fn len(&self) -> usize {
        self.live.len().max(self.claimants.len())
    }

    /// The HelmRelease of this name as the cluster has it.
    pub(crate) fn live(&self, name: &Owner) -> Option<ReleaseRef<'_>> {
        self.live.get(name)?.release()
    }

    /// The one of this name, if it is to stay.
    pub(crate) fn named(&self, name: &Owner) -> Option<&ReleaseClaimant> {
        self.under(hash(name)).find(|one| one.name == *name)
    }

    fn under(&self, key: u64) -> impl Iterator<Item = &ReleaseClaimant> {
        let places = self.index.get(&key).into_iter().flatten();
        places.map(|place| &self.claimants[*place as usize])
    }

    pub(crate) fn claimants_of(
        &self,
        object: &ObjectRef,
    ) -> impl Iterator<Item = &ReleaseClaimant> + use<'_> {
        self.under(hash(object.inventory_id()))
    }

    /// Those that are about to have an object in `container`.
    pub(crate) fn claimants_in(
        &self,
        container: &Container,
    ) -> impl Iterator<Item = &ReleaseClaimant> + use<'_> {
        self.under(hash(container))
    }

    /// Those that may want more in a namespace than is known. Any may want an object that has none.
    pub(crate) fn unknown_in(
        &self,
        namespace: &str,
    ) -> impl Iterator<Item = &ReleaseClaimant> + use<'_> {
        let groups = match namespace {
            "" => Vec::from_iter(self.unknown.values()),
            _ => Vec::from_iter(self.unknown.get(namespace)),
        };
        groups
            .into_iter()
            .flatten()
            .map(|place| &self.claimants[*place])
    }

    /// Those whose records have the namespace and the name of that one's.
    pub(crate) fn at_address_of(
        &self,
        release: ReleaseRef<'_>,
    ) -> impl Iterator<Item = &ReleaseClaimant> + use<'_> {
        let address = release
            .stored_address()
            .unwrap_or_else(|| release.address());
        self.under(hash((&address.namespace, &address.name)))
    }

    /// Those that name their chart as that one does.
    pub(crate) fn with_chart_of(
        &self,
        release: ReleaseRef<'_>,
    ) -> impl Iterator<Item = &ReleaseClaimant> + use<'_> {
        self.under(hash(release.chart_name()))
    }

    /// Those on their way out that have yet to uninstall.
    pub(super) fn leavers(&self) -> impl Iterator<Item = (&Owner, Identity<'_>)> {
        self.live.iter().filter_map(|(name, member)| {
            let leaver = member.release().filter(|it| it.uninstalls_on_deletion())?;
            (leaver.is_deleted() || self.named(name).is_none()).then(|| (name, leaver.identity()))
        })
    }

    /// Ends when the release of this name may have changed its mind.
    pub(super) fn news_of(&self, name: &Owner) -> BoxFuture<'static, ()> {
        let Some(view) = &self.view else {
            return std::future::pending().boxed();
        };
        let itself = view.until_changed(name, self.live.get(name).cloned());
        match self.named(name).and_then(|claimant| claimant.news.clone()) {
            Some(chart) => futures::future::select(itself, chart).map(drop).boxed(),
            None => itself,
        }
    }
}

fn address_key(release: ReleaseRef<'_>) -> u64 {
    let address = release.address();
    hash((&address.namespace, &address.name))
}
