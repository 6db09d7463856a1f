//! The order of applying, which within a wave is Flux's and owes nothing to the order of files.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use crate::{Applier, Manifest, ObjectRef, waves};

const FIRST: [&str; 23] = [
    "CustomResourceDefinition",
    "Namespace",
    "ClusterRole",
    "ClusterClass",
    "RuntimeClass",
    "PriorityClass",
    "StorageClass",
    "VolumeSnapshotClass",
    "IngressClass",
    "GatewayClass",
    "ClusterRoleBinding",
    "ResourceQuota",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ConfigMap",
    "Secret",
    "Service",
    "LimitRange",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
const LAST: [&str; 2] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// Objects of equal rank do not rely on one another.
pub(crate) fn rank(object: &ObjectRef) -> (usize, Option<usize>) {
    let position = |kinds: &[&str]| kinds.iter().position(|kind| *kind == object.kind);
    (position(&FIRST).unwrap_or(FIRST.len()), position(&LAST))
}

/// Orders objects within a stage. Deletes go the other way.
pub fn apply_order(a: &ObjectRef, b: &ObjectRef) -> Ordering {
    fn key(object: &ObjectRef) -> impl Ord {
        (
            rank(object),
            object.group_kind(),
            &object.namespace,
            &object.name,
        )
    }
    key(a).cmp(&key(b))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Definitions,
    Classes,
    Custom,
    Rest,
}

/// Objects that can be validated together, once every earlier stage is applied.
pub struct Stage {
    pub(crate) manifests: Vec<Manifest>,
    /// Whether the next stage must wait until these are usable.
    pub(crate) awaited: bool,
    ends_wave: Option<i32>,
}

impl Stage {
    /// The wave of which it is the last stage, if any manifest names a wave.
    pub fn ends_wave(&self) -> Option<i32> {
        self.ends_wave
    }
}

impl Applier {
    /// Sorts manifests into stages.
    pub fn stages(&self, mut manifests: Vec<Manifest>) -> Vec<Stage> {
        manifests.sort_by(|a, b| apply_order(&a.object, &b.object));
        let waves = waves(manifests.iter().map(Manifest::body));
        let mut by_turn = BTreeMap::<_, Vec<_>>::new();
        for (place, manifest) in manifests.into_iter().enumerate() {
            let turn = (
                waves.as_ref().map(|all| all[place]),
                self.tier(&manifest.object),
            );
            by_turn.entry(turn).or_default().push(manifest);
        }
        let (mut turns, mut stages) = (by_turn.into_iter().peekable(), Vec::new());
        while let Some(((wave, tier), manifests)) = turns.next() {
            stages.push(Stage {
                manifests,
                awaited: tier < Tier::Custom,
                ends_wave: wave.filter(|_| turns.peek().is_none_or(|((next, _), _)| *next != wave)),
            });
        }
        stages
    }

    fn tier(&self, object: &ObjectRef) -> Tier {
        let mut custom = self.options.custom_stage_kinds.iter();
        match object.group_kind() {
            ("", "Namespace") | ("rbac.authorization.k8s.io", "ClusterRole") => Tier::Definitions,
            _ if object.is_crd() => Tier::Definitions,
            (_, kind) if kind.ends_with("Class") => Tier::Classes,
            found if custom.any(|(group, kind)| found == (group, kind)) => Tier::Custom,
            _ => Tier::Rest,
        }
    }
}
