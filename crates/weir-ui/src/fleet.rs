//! The sources, Kustomizations and releases that the account can see, kept up to date.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::api::{DynamicObject, ObjectMeta};
use tokio::sync::{Notify, watch};
use weir_api::kinds::Kind;
use weir_apply::OwnerKind;
use weir_status::{Graph, Id, Resource};

use crate::app::Link;
use crate::reads::Reads;
use crate::watch::{Listing, Selection, Trouble};

/// A rollout changes many objects at once, which are joined this often at most.
const PAUSE: Duration = Duration::from_millis(100);

/// The fleet at one time.
#[derive(Default)]
pub(crate) struct Fleet {
    /// Whether the API server has answered for every kind.
    pub(crate) is_loaded: bool,
    pub(crate) graph: Graph,
    objects: BTreeMap<Id, Arc<DynamicObject>>,
    /// The only namespaces that are shown, if not all.
    pub(crate) namespaces: Vec<String>,
    /// Each kind and namespace that is read. An empty namespace stands for all.
    pub(crate) visible: Vec<(&'static str, String)>,
    /// Each kind that may not be listed, with the API server's words.
    pub(crate) forbidden: BTreeMap<&'static str, String>,
    /// Whether the cluster has any of the kinds.
    pub(crate) is_served: bool,
    /// Why it may be out of date.
    pub(crate) outage: Option<String>,
    /// How many outages have ended. What was read once is read again after each.
    pub(crate) recoveries: usize,
}

pub(crate) fn kind_of(id: &Id) -> Option<&'static Kind> {
    weir_status::kinds().find(|kind| kind.name == id.kind)
}

/// The owners whose labels an object has.
pub(crate) fn writers(metadata: &ObjectMeta) -> impl Iterator<Item = Id> {
    let label = |key: &str| Some(metadata.labels.as_ref()?.get(key)?.as_str());
    let kinds = [OwnerKind::Kustomization, OwnerKind::HelmRelease].into_iter();
    kinds
        .filter_map(move |kind| kind.owner_in(label))
        .map(|owner| Id {
            kind: format!("{:?}", owner.kind),
            namespace: owner.namespace,
            name: owner.name,
        })
}

impl Fleet {
    pub(crate) fn object(&self, id: &Id) -> Option<&Arc<DynamicObject>> {
        self.objects.get(id)
    }

    /// Whether it would be here if it existed.
    pub(crate) fn can_see(&self, id: &Id) -> bool {
        let mut visible = self.visible.iter();
        visible.any(|(kind, namespace)| {
            *kind == id.kind && (namespace.is_empty() || *namespace == id.namespace)
        })
    }

    pub(crate) fn is_refused(&self) -> bool {
        !self.is_served && !self.forbidden.is_empty()
    }

    /// `id`, its source, and the source of that.
    pub(crate) fn line_of_sources<'a>(&'a self, id: &'a Id) -> impl Iterator<Item = &'a Id> {
        let source = |id: &&Id| self.graph.resources.get(*id)?.source.as_ref();
        std::iter::successors(Some(id), source).take(3)
    }

    /// There is none while an answer is outstanding.
    fn read(link: &Link, reads: &Reads, chosen: &[String]) -> Option<Self> {
        let home = [link.client.default_namespace().to_owned()];
        let mut fleet = Self {
            is_loaded: true,
            namespaces: chosen.to_vec(),
            ..Self::default()
        };
        let mut listings = Vec::new();
        for kind in weir_status::kinds() {
            let read = |namespace: &str| Selection::of_flux(kind, namespace).read(link, reads);
            let mut namespaces = chosen;
            if chosen.is_empty() {
                match read("") {
                    Some(Listing {
                        trouble: Some(Trouble::Forbidden(_)),
                        ..
                    }) => namespaces = &home,
                    listing => listings.push((kind, "", listing)),
                }
            }
            listings.extend(namespaces.iter().map(|it| (kind, it.as_str(), read(it))));
        }
        let mut resources = BTreeMap::new();
        for (kind, namespace, listing) in listings {
            let listing = listing?;
            match listing.trouble.clone() {
                Some(Trouble::Forbidden(words)) => {
                    fleet.forbidden.insert(kind.name, words);
                    continue;
                }
                Some(Trouble::Broken(cause)) => fleet.outage = Some(cause),
                Some(Trouble::Unserved) => {}
                None => fleet.is_served = true,
            }
            fleet.visible.push((kind.name, namespace.to_owned()));
            for object in listing.iter() {
                let id = Id::of(kind, object);
                resources.insert(id.clone(), Resource::new(kind, object));
                fleet.objects.insert(id, object.clone());
            }
        }
        if chosen.is_empty() && fleet.visible.iter().all(|(_, it)| !it.is_empty()) {
            fleet.namespaces = home.to_vec();
        }
        fleet.is_served |= fleet.outage.is_some();
        fleet.graph = Graph::new(&resources, None, &|id| fleet.can_see(id));
        Some(fleet)
    }
}

/// Watches it for as long as anyone listens.
pub(crate) fn follow(link: Link, namespaces: Vec<String>) -> watch::Receiver<Arc<Fleet>> {
    let (sender, receiver) = watch::channel(Arc::<Fleet>::default());
    tokio::spawn(async move {
        let changed = Arc::new(Notify::new());
        let mut reads = Reads::live(changed.clone());
        while !sender.is_closed() {
            if let Some(mut fleet) = Fleet::read(&link, &reads, &namespaces) {
                sender.send_modify(|last| {
                    let has_recovered = last.outage.is_some() && fleet.outage.is_none();
                    fleet.recoveries = last.recoveries + usize::from(has_recovered);
                    *last = Arc::new(fleet);
                });
                tokio::time::sleep(PAUSE).await;
            }
            reads.sweep();
            changed.notified().await;
        }
    });
    receiver
}
