use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::meta::{a_minute, is_false};
use crate::resource::{flux_resource, source_status};
use crate::{
    CloudProvider, Duration, LocalReference, OIDCIdentity, Published, SignatureProvider,
    SourceResource,
};

/// Where an artifact is, and which of its versions, layers and files to use.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "source.toolkit.fluxcd.io",
    version = "v1",
    kind = "OCIRepository",
    doc = "Follows an artifact in an OCI registry and publishes its files.",
    namespaced,
    status = "OCIRepositoryStatus",
    derive = "PartialEq",
    shortname = "ocirepo",
    category = "all",
    category = "fluxcd",
    category = "fluxcd-sources",
    annotation("kustomize.toolkit.fluxcd.io/substitute", "disabled"),
    printcolumn = r#"{"name":"URL","type":"string","jsonPath":".spec.url"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct OCIRepositorySpec {
    /// `oci://<host>/<repository>`, with no tag or digest.
    #[schemars(regex(pattern = "^oci://.*$"))]
    pub url: String,
    /// How often to ask the registry for a new digest.
    pub interval: Duration,
    /// The limit on each step of a fetch.
    #[serde(default = "a_minute")]
    #[schemars(extend("default" = "60s", "pattern" = r"^([0-9]+(\.[0-9]+)?(ms|s|m))+$"))]
    pub timeout: Duration,
    /// The version to use. Defaults to the tag `latest`.
    #[serde(rename = "ref")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<OCIReference>,
    /// The layer to use. Defaults to the first, extracted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layer_selector: Option<LayerSelector>,
    /// The pull Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalReference>,
    /// The ServiceAccount whose `imagePullSecrets` are used too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// The Secret that holds `ca.crt`, or a client's `tls.crt` and `tls.key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_secret_ref: Option<LocalReference>,
    /// The Secret that holds a proxy's `address`, `username` and `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_secret_ref: Option<LocalReference>,
    /// A cloud's workload identity, if there is no pull Secret.
    #[serde(default)]
    pub provider: CloudProvider,
    /// The signature to require.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<OCIVerification>,
    /// gitignore patterns for files to leave out, after those of `.sourceignore`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore: Option<String>,
    /// Allows plain HTTP.
    #[serde(default, skip_serializing_if = "is_false")]
    pub insecure: bool,
    /// Stops fetching, and keeps the last artifact.
    #[serde(default, skip_serializing_if = "is_false")]
    pub suspend: bool,
}

flux_resource!(
    OCIRepository,
    OCIRepositorySpec,
    OCIRepositoryStatus,
    OCI_REPOSITORY
);

impl SourceResource for OCIRepository {
    fn interval(spec: &OCIRepositorySpec) -> Duration {
        spec.interval
    }

    fn published(status: &mut OCIRepositoryStatus) -> Published<'_> {
        Published {
            artifact: &mut status.artifact,
            alias: Some(&mut status.url),
        }
    }
}

/// A way to pick an artifact. The first field that is set wins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OCIReference {
    /// A manifest's digest, as `sha256:<hex>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// A range of versions, of which the highest tag is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semver: Option<String>,
    /// A regular expression that a tag must match for `semver` to consider it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semver_filter: Option<String>,
    /// A tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
}

/// One layer of an artifact.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LayerSelector {
    /// The first layer of this type is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// What is published of it. Defaults to `extract`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<LayerOperation>,
}

/// What is published of a layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LayerOperation {
    /// Its files, but for those that are ignored.
    #[default]
    Extract,
    /// The layer as it is.
    Copy,
}

/// The signature that an artifact must carry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OCIVerification {
    /// The tool that signed it.
    #[serde(default)]
    pub provider: SignatureProvider,
    /// The Secret with cosign's `*.pub` keys, or notation's `trustpolicy.json` and certificates. Without it, cosign is keyless.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalReference>,
    /// For keyless signatures, the signers of which one must match.
    #[serde(rename = "matchOIDCIdentity")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_oidc_identity: Vec<OIDCIdentity>,
    /// The Secret that holds the `trusted_root.json` of a private Sigstore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted_root_secret_ref: Option<LocalReference>,
}

source_status! {
    /// What the last fetch of an OCIRepository found.
    pub struct OCIRepositoryStatus {
        /// Another address of the artifact.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub url: Option<String>,
        /// The `ignore` that the artifact was made with.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub observed_ignore: Option<String>,
        /// The `layerSelector` that the artifact was made with.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub observed_layer_selector: Option<LayerSelector>,
    }
}
