//! What every Kustomization declares at one time, by object.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::Instant;
use weir_api::Kustomization;
use weir_apply::{Container, ObjectRef, Owner, OwnerKind, Packed};
use weir_build::Mentions;

use super::fleet::{AsKustomization, FleetView, News};
use super::latest::{Latest, Onset};
use super::release_claims::ReleaseClaims;
use crate::object_keys::{hash, keys_of};
use crate::{Access, Build, KustomizationRef};

/// A Kustomization as it is, or as a build says it will be.
#[derive(Clone)]
pub(crate) struct Claimant {
    pub(crate) name: Owner,
    pub(super) member: Arc<dyn AsKustomization>,
    /// Without one, its inventory stands in.
    pub(crate) build: Option<Build>,
    pub(crate) sight: Sight,
    /// The place of the one whose build declares this spec or these variables.
    pub(super) declarer: Option<usize>,
    /// Whether a build replaces or removes this spec. It claims until that is applied.
    pub(crate) is_outdated: bool,
    /// With the edition that was seen.
    pub(super) latest: Option<(Arc<Latest>, u64)>,
    pub(super) news: Vec<News>,
}

/// How much is known of what a Kustomization declares.
#[derive(Clone)]
pub(crate) enum Sight {
    Clear,
    /// Its build fails, or a spec in it has a mistake.
    Broken {
        mentions: Arc<Mentions>,
        has_gaps: bool,
        onset: Onset,
    },
    /// `checked` is when the claimant's build was last found to be right.
    Building {
        mentions: Arc<Mentions>,
        checked: Option<Instant>,
    },
    /// Its source has a revision that it has not applied, and that cannot be had.
    Unreachable,
    /// Its source is missing, or its first fetch failed.
    Sourceless,
}

/// Whether a claimant may write an object.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Right {
    Has,
    /// A build declares a role or a binding that would give it.
    Coming,
    Lacks,
    /// Its cluster does not answer.
    Unknown,
    /// Another cluster that is down, which is no reason to doubt what happens on weir's own.
    Distant,
}

impl Right {
    /// With no answer it may be there, which is the side that deletes nothing.
    pub(crate) fn is_possible(self) -> bool {
        !matches!(self, Self::Lacks | Self::Distant)
    }
}

/// By the place of a claimant, and a namespace and kind.
pub(crate) type Rights = Mutex<HashMap<(usize, [Container; 2]), Right>>;

/// The claims of the whole fleet, whatever each one's cluster and rights.
#[derive(Default)]
pub struct ClaimScan {
    pub(super) claimants: Vec<Claimant>,
    /// The places of the claimants under their names and the keys of their objects. A collision only holds too much.
    index: HashMap<u64, Vec<u32>>,
    /// The places of those that are not in clear sight.
    obscure: Vec<usize>,
    /// The members that the cluster has, also those that are being deleted.
    pub(super) live: HashMap<Owner, Arc<dyn AsKustomization>>,
    /// Those that have their objects yet to delete, under their accounts and kubeconfigs.
    leavers: HashMap<ObjectRef, Vec<Owner>>,
    /// What has been learnt of the claimants' rights on weir's own cluster.
    pub(crate) rights: Rights,
    pub(crate) releases: ReleaseClaims,
}

impl Claimant {
    pub(super) fn new(name: Owner, member: Arc<dyn AsKustomization>, build: Option<Build>) -> Self {
        Self {
            name,
            member,
            build: build.filter(|build| !build.is_accidentally_empty()),
            sight: Sight::Clear,
            declarer: None,
            is_outdated: false,
            latest: None,
            news: Vec::new(),
        }
    }

    pub(crate) fn spec(&self) -> Option<KustomizationRef<'_>> {
        self.member.kustomization()
    }

    /// The Kustomizations that it would apply to weir's own cluster.
    pub(super) fn children(&self) -> &[Arc<Kustomization>] {
        let is_local = self
            .spec()
            .is_some_and(|parent| parent.spec.kube_config.is_none());
        let build = self.build.as_ref().filter(|_| is_local);
        build.map_or(&[], |build| &build.children().specs)
    }

    fn recorded(&self) -> impl Iterator<Item = ObjectRef> {
        let spec = self.spec().filter(|_| self.build.is_none());
        spec.into_iter().flat_map(KustomizationRef::recorded)
    }

    /// Its objects that would go with `container`.
    pub(crate) fn objects_in(&self, container: &Container) -> impl Iterator<Item = ObjectRef> {
        let built = self.build.iter().flat_map(Build::declared);
        let built = built.filter(|object| container.holds(object)).cloned();
        built.chain(self.recorded().filter(|object| container.holds(object)))
    }

    /// The manifest that it will write for an object of weir's own cluster.
    pub(super) fn to_be_applied(&self, object: &ObjectRef) -> Option<&Packed> {
        let spec = self.spec().filter(|_| !self.is_outdated)?;
        let writes = spec.spec.kube_config.is_none() && !spec.spec.suspend && spec.mode().is_none();
        self.manifest(object)
            .filter(|it| writes && it.is_enforced())
    }

    pub(crate) fn manifest(&self, object: &ObjectRef) -> Option<&Packed> {
        self.build.as_ref()?.manifest(&object.inventory_id())
    }
}

impl ClaimScan {
    pub(super) fn add(&mut self, claimant: Claimant) {
        let place = self.claimants.len();
        let built = claimant.build.iter().flat_map(Build::keys).copied();
        let recorded = claimant.recorded().flat_map(|object| keys_of(&object));
        for key in built.chain(recorded).chain([hash(&claimant.name)]) {
            let places = self.index.entry(key).or_default();
            if places.last() != Some(&(place as u32)) {
                places.push(place as u32);
            }
        }
        if !matches!(claimant.sight, Sight::Clear) {
            self.obscure.push(place);
        }
        self.claimants.push(claimant);
    }

    pub(super) async fn note_leavers(&mut self, access: &Access) {
        let kustomizations = self.live.iter().filter_map(|(name, member)| {
            let leaver = member
                .kustomization()
                .filter(|it| it.deletes_its_objects())?;
            (leaver.is_deleted() || self.named(name).is_none()).then(|| (name, leaver.identity()))
        });
        let mut leavers = HashMap::<_, Vec<_>>::new();
        for (name, identity) in Vec::from_iter(kustomizations.chain(self.releases.leavers())) {
            let kubeconfig = identity.kube_config.and_then(|it| it.source());
            let kubeconfig = kubeconfig.map(|(kind, name)| (kind.as_str(), &**name));
            let signs_in_as = access.cluster_account(identity).await;
            let accounts = [access.account(identity), signs_in_as.as_deref()];
            let accounts = accounts
                .into_iter()
                .flatten()
                .map(|it| ("ServiceAccount", it));
            for (kind, needed) in kubeconfig.into_iter().chain(accounts) {
                let needed = ObjectRef::new("v1", kind, &name.namespace, needed);
                leavers.entry(needed).or_default().push(name.clone());
            }
        }
        leavers.values_mut().for_each(|names| names.sort());
        self.leavers = leavers;
    }

    /// Those on their way out that need this ServiceAccount or kubeconfig to delete their objects.
    pub(crate) fn leavers_using(&self, object: &ObjectRef) -> &[Owner] {
        self.leavers.get(object).map_or(&[], Vec::as_slice)
    }

    /// The Kustomization of this name as the cluster has it.
    pub(crate) fn live(&self, name: &Owner) -> Option<KustomizationRef<'_>> {
        self.live.get(name)?.kustomization()
    }

    fn under(&self, key: u64) -> impl Iterator<Item = (usize, &Claimant)> {
        let places = self.index.get(&key).into_iter().flatten();
        places.map(|place| (*place as usize, &self.claimants[*place as usize]))
    }

    /// Those that hold this object, each with its place.
    pub(crate) fn claimants_of(
        &self,
        object: &ObjectRef,
    ) -> impl Iterator<Item = (usize, &Claimant)> + use<'_> {
        self.under(hash(object.inventory_id()))
    }

    /// Those that hold an object in `container`.
    pub(crate) fn claimants_in(
        &self,
        container: &Container,
    ) -> impl Iterator<Item = (usize, &Claimant)> + use<'_> {
        self.under(hash(container))
    }

    /// Those that may hold more than is known, and are not about to be replaced.
    pub(crate) fn obscure(&self) -> impl Iterator<Item = (usize, &Claimant)> {
        let all = self
            .obscure
            .iter()
            .map(|place| (*place, &self.claimants[*place]));
        all.filter(|(_, claimant)| !claimant.is_outdated)
    }

    /// The newest spec of this name that is to stay, if there is one.
    pub(crate) fn named(&self, name: &Owner) -> Option<(usize, &Claimant)> {
        self.variants(name)
            .filter(|(_, one)| !one.is_outdated)
            .last()
    }

    /// The specs of this name, that of the cluster first.
    pub(super) fn variants(&self, name: &Owner) -> impl Iterator<Item = (usize, &Claimant)> {
        self.under(hash(name))
            .filter(move |(_, one)| one.name == *name)
    }

    /// Each ends when the claimant at `place` may have changed its mind.
    pub(crate) fn news_of(
        &self,
        fleet: &dyn FleetView,
        place: usize,
    ) -> Vec<BoxFuture<'static, ()>> {
        let lineage = std::iter::successors(Some(place), |place| self.claimants[*place].declarer);
        let mut all = Vec::new();
        for claimant in lineage.map(|place| &self.claimants[place]) {
            all.push(self.news_of_member(fleet, &claimant.name));
            all.extend(claimant.news.iter().map(|news| news.clone().boxed()));
            // The build of a declared spec is dropped with the spec.
            let latest = claimant
                .latest
                .iter()
                .filter(|_| claimant.declarer.is_none());
            all.extend(latest.map(|(latest, edition)| latest.until_past(*edition).boxed()));
        }
        all
    }

    pub(crate) fn news_of_member(
        &self,
        fleet: &dyn FleetView,
        name: &Owner,
    ) -> BoxFuture<'static, ()> {
        match name.kind {
            OwnerKind::Kustomization => fleet.until_changed(name, self.live.get(name).cloned()),
            OwnerKind::HelmRelease => self.releases.news_of(name),
        }
    }
}
