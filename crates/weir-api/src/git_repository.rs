use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::meta::{a_minute, is_false};
use crate::resource::{flux_resource, source_status};
use crate::{Artifact, Duration, LocalReference, Published, SourceResource};

/// Where a repository is, and which of its commits and files to use.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "source.toolkit.fluxcd.io",
    version = "v1",
    kind = "GitRepository",
    doc = "Follows a Git repository and publishes its files.",
    namespaced,
    status = "GitRepositoryStatus",
    derive = "PartialEq",
    shortname = "gitrepo",
    category = "all",
    category = "fluxcd",
    category = "fluxcd-sources",
    annotation("kustomize.toolkit.fluxcd.io/substitute", "disabled"),
    printcolumn = r#"{"name":"URL","type":"string","jsonPath":".spec.url"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.serviceAccountName) || (has(self.provider) && self.provider in ['aws', 'azure'])",
    "message": "serviceAccountName needs the provider aws or azure",
}]))]
pub struct GitRepositorySpec {
    /// The repository's `http://`, `https://` or `ssh://` address.
    #[schemars(regex(pattern = "^(http|https|ssh)://.*$"))]
    pub url: String,
    /// How often to ask the server for new commits.
    pub interval: Duration,
    /// The limit on one fetch.
    #[serde(default = "a_minute")]
    #[schemars(extend("default" = "60s", "pattern" = r"^([0-9]+(\.[0-9]+)?(ms|s|m))+$"))]
    pub timeout: Duration,
    /// The commit to use. Defaults to the branch `master`.
    #[serde(rename = "ref")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<GitReference>,
    /// The Secret that holds the credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalReference>,
    /// The Secret that holds a proxy's `address`, `username` and `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_secret_ref: Option<LocalReference>,
    /// How to sign in. Defaults to `generic`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<GitProvider>,
    /// The workload identity for `aws` or `azure`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// The signatures to require.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verification>,
    /// gitignore patterns for files to leave out, after those of `.sourceignore` files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore: Option<String>,
    /// Whether to fetch submodules.
    #[serde(default, skip_serializing_if = "is_false")]
    pub recurse_submodules: bool,
    /// Stops fetching, and keeps the last artifact.
    #[serde(default, skip_serializing_if = "is_false")]
    pub suspend: bool,
    /// Other repositories whose files are copied in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<Include>,
    /// The only folders to keep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sparse_checkout: Vec<String>,
}

flux_resource!(
    GitRepository,
    GitRepositorySpec,
    GitRepositoryStatus,
    GIT_REPOSITORY
);

impl SourceResource for GitRepository {
    fn interval(spec: &GitRepositorySpec) -> Duration {
        spec.interval
    }

    fn published(status: &mut GitRepositoryStatus) -> Published<'_> {
        Published {
            artifact: &mut status.artifact,
            alias: None,
        }
    }
}

/// A way to pick a commit. The first field that is set wins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitReference {
    /// A commit's hash. With `branch`, it is looked for on that branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// A full reference, such as `refs/pull/1/head`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// A range of versions, of which the highest tag is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semver: Option<String>,
    /// A branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

/// How to sign in to a Git server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GitProvider {
    /// With the Secret's password, token or key.
    Generic,
    /// With an AWS workload identity.
    Aws,
    /// With an Azure workload identity.
    Azure,
    /// As the GitHub App that the Secret describes.
    Github,
}

/// The signatures that a revision must carry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// What must be signed.
    #[serde(default)]
    pub mode: VerificationMode,
    /// The Secret that holds the trusted OpenPGP keys, and SSH keys as `*.sshpub`.
    pub secret_ref: LocalReference,
}

/// What must be signed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum VerificationMode {
    /// An older spelling of `HEAD`.
    #[serde(rename = "head")]
    LowerCaseHead,
    /// The commit.
    #[default]
    #[serde(rename = "HEAD")]
    Head,
    /// The tag.
    Tag,
    /// The tag and its commit.
    #[serde(rename = "TagAndHEAD")]
    TagAndHead,
}

/// Files from another GitRepository in the same namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Include {
    /// The other GitRepository.
    pub repository: LocalReference,
    /// The path to copy. Defaults to the root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_path: Option<String>,
    /// Where to put the copy. Defaults to the other GitRepository's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_path: Option<String>,
}

source_status! {
    /// What the last fetch of a GitRepository found.
    pub struct GitRepositoryStatus {
        /// The artifacts that `include` copied from.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub included_artifacts: Vec<Artifact>,
        /// The `ignore` that the artifact was made with.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub observed_ignore: Option<String>,
        /// The `recurseSubmodules` that the artifact was made with.
        #[serde(default, skip_serializing_if = "is_false")]
        pub observed_recurse_submodules: bool,
        /// The `include` that the artifact was made with.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub observed_include: Vec<Include>,
        /// The `sparseCheckout` that the artifact was made with.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub observed_sparse_checkout: Vec<String>,
        /// The mode in which the artifact's signatures were checked.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub source_verification_mode: Option<String>,
    }
}
