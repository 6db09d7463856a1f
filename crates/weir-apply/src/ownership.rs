//! Whose an object is: the labels, marks and field manager of each kind of owner.

use std::fmt;

use serde_json::Value;

pub(crate) const SSA: &str = "kustomize.toolkit.fluxcd.io/ssa";
pub(crate) const PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
pub(crate) const RELEASE_NAME: &str = "meta.helm.sh/release-name";

static KUSTOMIZATION: Ownership = Ownership {
    manager: "kustomize-controller",
    label_prefix: "kustomize.toolkit.fluxcd.io/",
    name_label: "kustomize.toolkit.fluxcd.io/name",
    namespace_label: "kustomize.toolkit.fluxcd.io/namespace",
    marks: &[
        (Mark::NoPrune, PRUNE, "disabled"),
        (
            Mark::Unmanaged,
            "kustomize.toolkit.fluxcd.io/reconcile",
            "disabled",
        ),
        (Mark::Unmanaged, SSA, "ignore"),
        (Mark::IfNotPresent, SSA, "ifnotpresent"),
        (Mark::Merge, SSA, "merge"),
        (Mark::Force, "kustomize.toolkit.fluxcd.io/force", "enabled"),
    ],
};

static HELM_RELEASE: Ownership = Ownership {
    manager: "helm-controller",
    label_prefix: "helm.toolkit.fluxcd.io/",
    name_label: "helm.toolkit.fluxcd.io/name",
    namespace_label: "helm.toolkit.fluxcd.io/namespace",
    marks: &[
        (Mark::NoPrune, "helm.sh/resource-policy", "keep"),
        (
            Mark::NoDrift,
            "helm.toolkit.fluxcd.io/driftDetection",
            "disabled",
        ),
    ],
};

/// How one kind of owner holds its objects.
pub(crate) struct Ownership {
    /// Flux's own. Under any other, Flux would keep co-owning old fields, and `flux diff` would be wrong.
    pub(crate) manager: &'static str,
    /// The owner labels and most marks begin so.
    pub(crate) label_prefix: &'static str,
    pub(crate) name_label: &'static str,
    pub(crate) namespace_label: &'static str,
    /// Each with a key and a value that set it.
    marks: &'static [(Mark, &'static str, &'static str)],
}

/// A setting for one object, given as a label or an annotation, with its value in any case.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    NoPrune,
    /// Neither applied nor pruned.
    Unmanaged,
    IfNotPresent,
    /// Fields that kubectl set stay.
    Merge,
    Force,
    /// Its drift is not looked for.
    NoDrift,
}

/// The kinds that manage other objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the variants are the kinds' names")]
pub enum OwnerKind {
    #[default]
    Kustomization,
    HelmRelease,
}

impl OwnerKind {
    pub(crate) fn ownership(self) -> &'static Ownership {
        match self {
            Self::Kustomization => &KUSTOMIZATION,
            Self::HelmRelease => &HELM_RELEASE,
        }
    }

    /// Whether `object` has the mark, as this kind of owner spells it.
    pub(crate) fn sees(self, mark: Mark, object: &Value) -> bool {
        let mut spellings = self.ownership().marks.iter().filter(|row| row.0 == mark);
        spellings.any(|(_, key, wanted)| {
            let values =
                ["labels", "annotations"].map(|carrier| object["metadata"][carrier][key].as_str());
            (values.into_iter().flatten()).any(|value| value.eq_ignore_ascii_case(wanted))
        })
    }

    /// The owner of this kind that an object's labels name.
    pub fn owner_of(self, object: &Value) -> Option<Owner> {
        self.owner_in(|key| object["metadata"]["labels"][key].as_str())
    }

    /// The owner of this kind that a set of labels names.
    pub fn owner_in<'a>(self, label: impl Fn(&str) -> Option<&'a str>) -> Option<Owner> {
        let labels = self.ownership();
        Some(self.named(label(labels.namespace_label)?, label(labels.name_label)?))
    }

    /// The owner of this kind, namespace and name.
    pub fn named(self, namespace: &str, name: &str) -> Owner {
        Owner {
            kind: self,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }
}

/// The resource that objects are applied for. It is displayed as `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    /// Its kind.
    pub kind: OwnerKind,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Owner {
    /// The labels by which its objects name it.
    pub fn labels(&self) -> [(&'static str, &str); 2] {
        let keys = self.kind.ownership();
        [
            (keys.name_label, &self.name),
            (keys.namespace_label, &self.namespace),
        ]
    }

    /// As messages name it, such as `Kustomization 'apps/shop'`.
    pub fn titled(&self) -> String {
        format!("{:?} '{self}'", self.kind)
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A Helm release, as the annotations of its objects name it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReleaseName {
    /// Its target namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ReleaseName {
    /// The annotations that Helm gives to each object of the release.
    pub fn annotations(&self) -> [(&'static str, &str); 2] {
        [
            (RELEASE_NAME, &self.name),
            ("meta.helm.sh/release-namespace", &self.namespace),
        ]
    }

    /// Whether the annotations of `live` name it.
    pub fn is_on(&self, live: &Value) -> bool {
        let annotations = &live["metadata"]["annotations"];
        (self.annotations().iter()).all(|(key, value)| annotations[key] == *value)
    }

    /// Whether `live` is its own, or that of a release whose HelmRelease the labels truly name. After
    /// an adoption by `helm`, they name the one before.
    pub(crate) fn may_own(&self, live: &Value) -> bool {
        let holds_name = |entry: &Value| {
            let held = &entry["fieldsV1"]["f:metadata"]["f:annotations"];
            entry["manager"] == HELM_RELEASE.manager
                && held.get(format!("f:{RELEASE_NAME}")).is_some()
        };
        self.is_on(live) || crate::fields::entries(live).any(holds_name)
    }
}
