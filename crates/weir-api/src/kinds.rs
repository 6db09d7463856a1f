//! The table of Flux's kinds. Whatever lists, watches, installs or protects kinds reads it.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use kube::api::{ApiResource, TypeMeta};

use crate::{
    Bucket, GitRepository, HelmChart, HelmRelease, HelmRepository, Kustomization, OCIRepository,
};

/// Declares each row as a constant, and all of them as `ALL`.
macro_rules! table {
    ($($(#[$doc:meta])* $row:ident = $kind:expr;)*) => {
        $($(#[$doc])* pub const $row: Kind = $kind;)*

        /// Every kind that weir serves or reads.
        pub const ALL: &[&Kind] = &[$(&$row),*];
    };
}

table! {
    /// Files in an object store.
    BUCKET = source("Bucket", "buckets", Some(Bucket::crd));
    /// Files that another controller publishes.
    EXTERNAL_ARTIFACT = source("ExternalArtifact", "externalartifacts", None);
    /// Files in Git.
    GIT_REPOSITORY = source("GitRepository", "gitrepositories", Some(GitRepository::crd));
    /// One chart of another source.
    HELM_CHART = source("HelmChart", "helmcharts", Some(HelmChart::crd));
    /// An installed chart.
    HELM_RELEASE = owner("HelmRelease", "helmreleases", Controller::Helm, Some(HelmRelease::crd));
    /// An index of charts, or a registry of them.
    HELM_REPOSITORY = source("HelmRepository", "helmrepositories", Some(HelmRepository::crd));
    /// An applied folder.
    KUSTOMIZATION = owner("Kustomization", "kustomizations", Controller::Kustomize, Some(Kustomization::crd));
    /// An artifact in a registry.
    OCI_REPOSITORY = source("OCIRepository", "ocirepositories", Some(OCIRepository::crd));
}

/// A row of the table.
#[derive(Debug)]
pub struct Kind {
    /// As in a manifest's `kind`.
    pub name: &'static str,
    /// As in a URL.
    pub plural: &'static str,
    /// Who reconciles it in Flux.
    pub controller: Controller,
    /// Whether deleting one can delete the objects that it manages.
    pub cascades: bool,
    /// Only a kind that weir reconciles has one.
    pub(crate) definition: Option<Definition>,
}

type Definition = fn() -> CustomResourceDefinition;

const fn source(name: &'static str, plural: &'static str, definition: Option<Definition>) -> Kind {
    Kind {
        name,
        plural,
        controller: Controller::Source,
        cascades: false,
        definition,
    }
}

const fn owner(
    name: &'static str,
    plural: &'static str,
    controller: Controller,
    definition: Option<Definition>,
) -> Kind {
    Kind {
        controller,
        cascades: true,
        ..source(name, plural, definition)
    }
}

/// The kinds that weir reconciles, and so installs.
pub fn served() -> impl Iterator<Item = &'static Kind> {
    ALL.iter().copied().filter(|kind| kind.is_served())
}

/// The kinds that publish artifacts.
pub fn sources() -> impl Iterator<Item = &'static Kind> {
    (ALL.iter().copied()).filter(|kind| kind.controller == Controller::Source)
}

/// The row for an object of this API group and kind.
pub fn find(group: &str, name: &str) -> Option<&'static Kind> {
    (ALL.iter().copied()).find(|kind| kind.name == name && kind.group() == group)
}

impl Kind {
    /// Whether weir reconciles it.
    pub fn is_served(&self) -> bool {
        self.definition.is_some()
    }

    /// Its API group.
    pub const fn group(&self) -> &'static str {
        self.controller.api().0
    }

    /// As in a manifest's `apiVersion`.
    pub fn api_version(&self) -> String {
        let (group, version) = self.controller.api();
        format!("{group}/{version}")
    }

    /// Its `apiVersion` and `kind`.
    pub fn types(&self) -> TypeMeta {
        TypeMeta {
            api_version: self.api_version(),
            kind: self.name.to_owned(),
        }
    }

    /// The name of its CustomResourceDefinition.
    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group())
    }

    /// How a client reaches it.
    pub fn resource(&self) -> ApiResource {
        let (group, version) = self.controller.api();
        ApiResource {
            group: group.to_owned(),
            version: version.to_owned(),
            api_version: self.api_version(),
            kind: self.name.to_owned(),
            plural: self.plural.to_owned(),
        }
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// A controller of Flux, whose part weir can play.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    /// kustomize-controller.
    Kustomize,
    /// source-controller.
    Source,
    /// helm-controller.
    Helm,
}

impl Controller {
    /// That of its Deployment, by which alerts and `flux events` know it too.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Kustomize => "kustomize-controller",
            Self::Source => "source-controller",
            Self::Helm => "helm-controller",
        }
    }

    /// The field manager of status and finalizers. A name that begins like the applier's would be
    /// taken over by a parent Kustomization, which would then strip the finalizer.
    pub const fn status_manager(self) -> &'static str {
        match self {
            Self::Kustomize => "gotk-kustomize-controller",
            Self::Source | Self::Helm => self.name(),
        }
    }

    /// The group and the version of its kinds.
    const fn api(self) -> (&'static str, &'static str) {
        match self {
            Self::Kustomize => ("kustomize.toolkit.fluxcd.io", "v1"),
            Self::Source => ("source.toolkit.fluxcd.io", "v1"),
            Self::Helm => ("helm.toolkit.fluxcd.io", "v2"),
        }
    }
}
