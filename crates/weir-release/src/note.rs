//! What weir writes beside a record, in an annotation of its Secret. With it, an action can be
//! taken up at any point. Helm drops it when it rewrites the Secret, and the record is then another's.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use weir_apply::ObjectRef;
use weir_chart::HookEvent;

use crate::go_json_digest;

/// Who made a revision, from what, and how far that has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Note {
    /// The HelmRelease, as `namespace/name`.
    pub owner: String,
    /// Whether another made the revision, and weir has only tested or uninstalled it since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_inherited: bool,
    /// The last action on the revision.
    pub action: Action,
    /// Where that stands.
    pub stage: Stage,
    /// Whether an uninstall runs no hook, since the objects live on with another owner.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_move: bool,
    /// The last wave that is healthy, while objects are written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<i32>,
    /// The wave after it, if its wait has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unhealthy_wave: Option<i32>,
    /// How far the hooks of that stage are.
    pub(crate) hooks: HookProgress,
    /// What the record does not tell of the render.
    pub inputs: Inputs,
    /// The objects that existed before the release had them.
    pub adopted: ObjectSet,
    /// Those of them that its HelmRelease had before the install.
    #[serde(skip_serializing_if = "ObjectSet::is_empty")]
    pub handed_down: ObjectSet,
    /// The definitions in the chart's `crds/`, if they are known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crds: Option<ObjectSet>,
    /// The Secrets that `lookup` has found and the chart has printed, as `namespace/name`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub quoted_secrets: BTreeSet<String>,
    /// What the render has found in the cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Those of its own objects that the render has looked up before they existed.
    #[serde(skip_serializing_if = "ObjectSet::is_empty")]
    pub unborn: ObjectSet,
    /// Whether an install was given up before its post-install hooks, which have not run since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub owes_install_hooks: bool,
    /// Whether a Job that deletes itself had not succeeded when the wait failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_unfinished_job: bool,
    /// The releases that it replaces, whose records are yet to be deleted, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<Replaced>,
    /// Whether a remediation has uninstalled it before it took the place of an earlier release.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub leaves_predecessor: bool,
}

/// What is done to a release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(
    missing_docs,
    reason = "these are helm-controller's actions, under its names"
)]
pub enum Action {
    #[default]
    Install,
    Upgrade,
    Rollback,
    Uninstall,
    UninstallRemediation,
}

/// The parts of an action, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// The hooks that come before the objects.
    #[default]
    PreHooks,
    /// Objects are written and deleted.
    Objects,
    /// They are waited for.
    Wait,
    /// The post-install hooks of an install that was given up.
    OwedHooks,
    /// The hooks that come after the objects.
    PostHooks,
    /// The test hooks of a deployed revision.
    Tests,
    /// It was given up for a newer change.
    Abandoned,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HookProgress {
    pub(crate) finished: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) next: Option<HookState>,
    /// If the next is a Job that deletes itself, a resource version from before it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) since: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum HookState {
    /// The object of an earlier run is gone, so one that exists is this run's.
    Started,

    Failed(String),
}

/// Digests of what a manifest was made from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Inputs {
    /// Of the chart's files.
    pub chart: String,
    /// Of the OCI artifact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oci: Option<String>,
    /// Of `spec.postRenderers`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_renderers: Option<String>,
    /// Of `spec.commonMetadata`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub common_metadata: Option<String>,
}

/// What a chart has asked about its cluster, and learnt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What it has asked.
    pub question: Question,
    /// The answer, or a digest of it.
    pub answer: String,
}

/// What a chart can ask about its cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    /// The minor version of Kubernetes.
    KubeVersion,
    /// Whether this API is served.
    Api(String),
    /// The arguments of a `lookup`.
    Lookup([String; 4]),
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::KubeVersion => f.write_str("the version of Kubernetes"),
            Self::Api(name) => write!(f, "whether {name} is served"),
            Self::Lookup([_, kind, _, name]) if name.is_empty() => write!(f, "a list of {kind}"),
            Self::Lookup([_, kind, namespace, name]) if namespace.is_empty() => {
                write!(f, "{kind}/{name}")
            }
            Self::Lookup([_, kind, namespace, name]) => write!(f, "{kind}/{namespace}/{name}"),
        }
    }
}

/// A release whose place another is to take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replaced {
    /// Where its records are.
    pub address: Address,
    /// The UID of the latest of them. With a later one, another HelmRelease may have taken it.
    pub latest: String,
}

/// Where a release's records are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// The storage namespace.
    pub namespace: String,
    /// The release's name.
    pub name: String,
}

/// A set of objects, as short digests, since annotations have little room.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ObjectSet(BTreeSet<String>);

impl ObjectSet {
    /// Whether it has no object.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has this object.
    pub fn contains(&self, object: &ObjectRef) -> bool {
        !self.is_empty() && self.0.contains(&key(object))
    }
}

impl<'a> FromIterator<&'a ObjectRef> for ObjectSet {
    fn from_iter<T: IntoIterator<Item = &'a ObjectRef>>(objects: T) -> Self {
        Self(objects.into_iter().map(key).collect())
    }
}

fn key(object: &ObjectRef) -> String {
    let digest = go_json_digest(&object.inventory_id());
    digest.chars().rev().take(12).collect()
}

impl Note {
    /// Goes on to a stage, unless it is there.
    pub fn enter(&mut self, stage: Stage) {
        if self.stage != stage {
            (self.stage, self.hooks) = (stage, HookProgress::default());
        }
    }

    /// Begins another action on the same revision.
    pub fn begin(&mut self, action: Action) {
        (self.action, self.stage, self.hooks) = (action, Stage::PreHooks, HookProgress::default());
        (self.wave, self.unhealthy_wave) = (None, None);
    }

    /// Has a hook that failed run again.
    pub fn forgive_hook(&mut self) {
        (self.hooks.next).take_if(|state| matches!(state, HookState::Failed(_)));
    }

    /// Whether the hooks of its stage have begun, and no more is known.
    pub fn has_running_hook(&self) -> bool {
        self.hooks.next == Some(HookState::Started)
    }

    /// The event of the hooks of its stage, and Helm's name for that.
    pub(crate) fn event(&self) -> Option<(HookEvent, &'static str)> {
        use {Action as A, HookEvent as E};
        Some(match (self.stage, self.action) {
            (Stage::Tests, _) => (E::Test, "test"),
            (Stage::PreHooks, A::Install) => (E::PreInstall, "pre-install"),
            (Stage::PreHooks, A::Upgrade) => (E::PreUpgrade, "pre-upgrade"),
            (Stage::PreHooks, A::Rollback) => (E::PreRollback, "pre-rollback"),
            (Stage::PreHooks, _) => (E::PreDelete, "pre-delete"),
            (Stage::PostHooks, A::Install) | (Stage::OwedHooks, _) => {
                (E::PostInstall, "post-install")
            }
            (Stage::PostHooks, A::Upgrade) => (E::PostUpgrade, "post-upgrade"),
            (Stage::PostHooks, A::Rollback) => (E::PostRollback, "post-rollback"),
            (Stage::PostHooks, _) => (E::PostDelete, "post-delete"),
            (Stage::Objects | Stage::Wait | Stage::Abandoned, _) => return None,
        })
    }
}
