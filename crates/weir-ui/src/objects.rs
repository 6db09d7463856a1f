//! An owner's objects down to their pods, each with its health.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use kube::api::DynamicObject;
use serde_json::Value;
use weir_api::kinds;
use weir_apply::{Health, HealthRules, ObjectRef};
use weir_status::{Id, Standing};

use crate::app::Link;
use crate::fleet::Fleet;
use crate::reads::Reads;
use crate::watch::{Listing, Selection};
use crate::{items, text};

/// A kind that is in more namespaces is watched in all at once, if the account may.
const MOST_NAMESPACES: usize = 4;
/// A custom resource, a Deployment, a ReplicaSet and a Pod. Owner references may form a cycle.
const DEEPEST: usize = 4;

const POD: (&str, &str) = ("v1", "Pod");
const JOB: (&str, &str) = ("batch/v1", "Job");
const REPLICA_SET: (&str, &str) = ("apps/v1", "ReplicaSet");

/// An object, and those that it has made.
pub(crate) struct Node {
    pub(crate) at: ObjectRef,
    pub(crate) verdict: Verdict,
    pub(crate) message: String,
    /// Set if it has a page of its own.
    pub(crate) resource: Option<(Id, Standing)>,
    pub(crate) children: Vec<Node>,
}

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Failed,
    Missing,
    Progressing,
    Unknown,
    Loading,
    Healthy,
}

impl Node {
    /// Its own, or that of a descendant.
    pub(crate) fn worst(&self) -> Verdict {
        self.children
            .iter()
            .map(Self::worst)
            .fold(self.verdict, Ord::min)
    }

    fn new(at: ObjectRef, verdict: Verdict, message: &str) -> Self {
        Self {
            at,
            verdict,
            message: message.to_owned(),
            resource: None,
            children: Vec::new(),
        }
    }
}

pub(crate) fn inventory(owner: &DynamicObject) -> Vec<ObjectRef> {
    let entries = items(&owner.data["status"]["inventory"]["entries"]).iter();
    let objects =
        entries.filter_map(|it| ObjectRef::from_inventory(text(&it["id"]), text(&it["v"])));
    objects.collect()
}

/// Whether its objects are in a cluster that its own kubeconfig names.
pub(crate) fn is_remote(owner: &DynamicObject) -> bool {
    !owner.data["spec"]["kubeConfig"].is_null()
}

/// The kinds that may be below an object.
fn offspring(object: &ObjectRef) -> &'static [(&'static str, &'static str)] {
    match object.group_kind() {
        _ if object.namespace.is_empty() => &[],
        ("apps", "Deployment") => &[REPLICA_SET, POD],
        ("apps", "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("batch", "Job") => &[POD],
        ("batch", "CronJob") => &[JOB, POD],
        _ if object.is_built_in() => &[],
        _ => &[
            ("apps/v1", "Deployment"),
            ("apps/v1", "StatefulSet"),
            REPLICA_SET,
            JOB,
            POD,
        ],
    }
}

fn like(object: &ObjectRef, namespace: &str) -> ObjectRef {
    ObjectRef {
        namespace: namespace.to_owned(),
        name: String::new(),
        ..object.clone()
    }
}

/// The worst first.
pub(crate) fn tree(link: &Link, reads: &Reads, fleet: &Fleet, owner: &DynamicObject) -> Vec<Node> {
    let objects = inventory(owner).into_iter();
    if is_remote(owner) {
        return objects
            .map(|at| Node::new(at, Verdict::Unknown, ""))
            .collect();
    }
    let (mut nodes, mut others) = (Vec::new(), Vec::new());
    for at in objects {
        match of_fleet(fleet, &at) {
            Some(node) => nodes.push(node),
            None => others.push(at),
        }
    }
    let expressions =
        serde_json::from_value::<Vec<_>>(owner.data["spec"]["healthCheckExprs"].clone());
    let seen = Seen::read(
        link,
        reads,
        owner,
        &others,
        weir_engine::health_rules(&expressions.unwrap_or_default()),
    );
    nodes.extend(others.into_iter().map(|at| seen.declared(at)));
    nodes.sort_by_cached_key(|it| (it.worst(), it.children.is_empty(), it.at.to_string()));
    nodes
}

/// Changes whenever someone edits or deletes one of its objects. There is none while they load.
pub(crate) fn versions(link: &Link, reads: &Reads, owner: &DynamicObject) -> Option<Vec<String>> {
    let objects = if is_remote(owner) {
        Vec::new()
    } else {
        inventory(owner)
    };
    let seen = Seen::read(link, reads, owner, &objects, HealthRules::default());
    let version = |at: &ObjectRef| {
        let listing = seen.listings.get(&like(at, &at.namespace))?.as_ref()?;
        // A write of its status leaves these as they are.
        Some(
            match listing.get(&at.namespace, &at.name).map(|it| &it.metadata) {
                Some(it) if it.generation.is_some() => format!(
                    "{:?}",
                    (&it.uid, it.generation, &it.labels, &it.annotations)
                ),
                other => format!("{:?}", other.map(|it| &it.resource_version)),
            },
        )
    };
    objects.iter().map(version).collect()
}

fn of_fleet(fleet: &Fleet, at: &ObjectRef) -> Option<Node> {
    let id = Id {
        kind: kinds::find(&at.group, &at.kind)?.name.to_owned(),
        namespace: at.namespace.clone(),
        name: at.name.clone(),
    };
    let resource = fleet.object(&id).and(fleet.graph.resources.get(&id))?;
    let (verdict, message) = match resource.standing() {
        Standing::Failed => (Verdict::Failed, &*resource.message),
        Standing::Waiting | Standing::Progressing => (Verdict::Progressing, &*resource.message),
        _ => (Verdict::Healthy, ""),
    };
    Some(Node {
        resource: Some((id, resource.standing())),
        ..Node::new(at.clone(), verdict, message)
    })
}

/// What the watches show.
struct Seen {
    /// By kind and namespace. There is none while it loads.
    listings: HashMap<ObjectRef, Option<Listing>>,
    /// By the UID of their owner.
    children: HashMap<String, Vec<(ObjectRef, Arc<DynamicObject>)>>,
    rules: HealthRules,
}

impl Seen {
    fn read(
        link: &Link,
        reads: &Reads,
        owner: &DynamicObject,
        objects: &[ObjectRef],
        rules: HealthRules,
    ) -> Self {
        // The names that are wanted of each kind, in each namespace. The empty one stands for all.
        let mut wanted = HashMap::<ObjectRef, BTreeMap<&str, BTreeSet<&str>>>::new();
        for at in objects {
            let below = offspring(at).iter();
            let below = below.map(|(version, kind)| (ObjectRef::new(version, kind, "", ""), ""));
            // In an inventory, `__` may stand for a colon.
            let name = if at.name.contains("__") { "" } else { &at.name };
            for (kind, name) in below.chain([(like(at, ""), name)]) {
                let namespaces = wanted.entry(kind).or_default();
                namespaces.entry(&at.namespace).or_default().insert(name);
            }
        }
        let mut seen = Self {
            listings: HashMap::new(),
            children: HashMap::new(),
            rules,
        };
        for (kind, namespaces) in wanted {
            let read = |like| Selection::like(like).read_for(Some(owner), link, reads);
            let everywhere = (namespaces.len() > MOST_NAMESPACES).then(|| read(kind.clone()));
            let everywhere =
                everywhere.filter(|it| it.as_ref().is_none_or(|it| it.trouble.is_none()));
            for (namespace, names) in namespaces {
                let name = names.first().filter(|_| names.len() == 1);
                let listing = everywhere.clone().unwrap_or_else(|| {
                    read(ObjectRef {
                        name: name.copied().unwrap_or_default().to_owned(),
                        ..like(&kind, namespace)
                    })
                });
                seen.add(like(&kind, namespace), listing);
            }
        }
        seen
    }

    fn add(&mut self, kind: ObjectRef, listing: Option<Listing>) {
        let objects = listing.iter().flat_map(Listing::iter);
        for object in objects.filter(|it| it.metadata.namespace.as_ref() == Some(&kind.namespace)) {
            for owner in object.metadata.owner_references.iter().flatten() {
                let at = ObjectRef {
                    name: object.metadata.name.clone().unwrap_or_default(),
                    ..kind.clone()
                };
                self.children
                    .entry(owner.uid.clone())
                    .or_default()
                    .push((at, object.clone()));
            }
        }
        self.listings.insert(kind, listing);
    }

    fn declared(&self, mut at: ObjectRef) -> Node {
        let Some(Some(listing)) = self.listings.get(&like(&at, &at.namespace)) else {
            return Node::new(at, Verdict::Loading, "");
        };
        let found = listing.get(&at.namespace, &at.name);
        let found = found.or_else(|| listing.get(&at.namespace, &at.name.replace("__", ":")));
        match (found, &listing.trouble) {
            (Some(object), _) => {
                at.name = object.metadata.name.clone().unwrap_or_default();
                self.node(at, object, 1)
            }
            (None, Some(trouble)) => Node::new(at, Verdict::Unknown, &trouble.to_string()),
            (None, None) if at.group_kind() == ("batch", "Job") => Node::new(
                at,
                Verdict::Unknown,
                "it does not exist, and may have finished",
            ),
            (None, None) => Node::new(at, Verdict::Missing, "it does not exist"),
        }
    }

    fn node(&self, at: ObjectRef, object: &DynamicObject, depth: usize) -> Node {
        let mut live = object.data.clone();
        // The items of a list do not say their own kind.
        (live["apiVersion"], live["kind"]) = (at.api_version().into(), at.kind.clone().into());
        live["metadata"] = serde_json::json!(object.metadata);
        let (verdict, message) = match self.rules.report(&live) {
            Health::Good => (Verdict::Healthy, good_news(&live)),
            Health::Pending(cause) => (Verdict::Progressing, cause),
            // Its name stands beside this.
            Health::Bad(cause) => (
                Verdict::Failed,
                cause.replacen(&format!(" of pod {}", at.name), "", 1),
            ),
        };
        let children = (object.metadata.uid.as_ref()).and_then(|it| self.children.get(it));
        let children = children.filter(|_| depth < DEEPEST).into_iter().flatten();
        let is_retired = |at: &ObjectRef, it: &DynamicObject| {
            at.kind == REPLICA_SET.1
                && it.data["spec"]["replicas"] == 0
                && it.data["status"]["replicas"] == 0
        };
        let children = children.filter(|(at, it)| !is_retired(at, it));
        let mut children =
            Vec::from_iter(children.map(|(at, it)| self.node(at.clone(), it, depth + 1)));
        children.sort_by_cached_key(|it| (it.worst(), it.at.to_string()));
        Node {
            children,
            ..Node::new(at, verdict, &message)
        }
    }
}

/// What a healthy object says of itself.
fn good_news(live: &Value) -> String {
    let status = &live["status"];
    let mut conditions = items(&status["conditions"]).iter();
    let ready = conditions
        .find(|it| it["type"] == "Ready")
        .and_then(|it| it["message"].as_str());
    match (status["readyReplicas"].as_i64(), status["phase"].as_str()) {
        (Some(count), _) => format!(
            "{count} of {} pods are ready",
            status["replicas"].as_i64().unwrap_or(count)
        ),
        (_, phase) => ready.or(phase).unwrap_or_default().to_owned(),
    }
}
