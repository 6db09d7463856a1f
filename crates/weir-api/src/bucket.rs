use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::meta::{a_minute, is_false};
use crate::resource::{flux_resource, source_status};
use crate::{CloudProvider, Duration, LocalReference, Published, SourceResource};

/// Where a bucket is, and which of its objects to use.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "source.toolkit.fluxcd.io",
    version = "v1",
    kind = "Bucket",
    doc = "Follows a bucket of an object store and publishes its files.",
    namespaced,
    status = "BucketStatus",
    derive = "PartialEq",
    category = "all",
    category = "fluxcd",
    category = "fluxcd-sources",
    annotation("kustomize.toolkit.fluxcd.io/substitute", "disabled"),
    printcolumn = r#"{"name":"Endpoint","type":"string","jsonPath":".spec.endpoint"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.sts) || (self.provider == 'aws' && self.sts.provider == 'aws') || (self.provider == 'generic' && self.sts.provider == 'ldap')",
    "message": "sts must have the provider aws under aws, or ldap under generic",
}, {
    "rule": "!has(self.sts) || self.sts.provider != 'aws' || (!has(self.sts.secretRef) && !has(self.sts.certSecretRef))",
    "message": "the sts provider aws takes no Secret",
}, {
    "rule": "!has(self.serviceAccountName) || (self.provider != 'generic' && !has(self.secretRef))",
    "message": "serviceAccountName needs a cloud provider, and no secretRef",
}]))]
pub struct BucketSpec {
    /// For S3, `host[:port]`. For Azure, the account's URL.
    pub endpoint: String,
    /// The bucket or container.
    pub bucket_name: String,
    /// How often to list it.
    pub interval: Duration,
    /// The limit on each step of a fetch.
    #[serde(default = "a_minute")]
    #[schemars(extend("default" = "60s", "pattern" = r"^([0-9]+(\.[0-9]+)?(ms|s|m))+$"))]
    pub timeout: Duration,
    /// The kind of service. `generic` is any that speaks S3.
    #[serde(default)]
    pub provider: CloudProvider,
    /// For S3. Without it, the server is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// Only keys that begin with this text are taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The Secret that holds the credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalReference>,
    /// For S3, a service that issues keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sts: Option<BucketSts>,
    /// A workload identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// The Secret that holds `ca.crt`, or a client's `tls.crt` and `tls.key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_secret_ref: Option<LocalReference>,
    /// The Secret that holds a proxy's `address`, `username` and `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_secret_ref: Option<LocalReference>,
    /// gitignore patterns for files to leave out, after those of `.sourceignore`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore: Option<String>,
    /// For S3, uses plain HTTP.
    #[serde(default, skip_serializing_if = "is_false")]
    pub insecure: bool,
    /// Stops fetching, and keeps the last artifact.
    #[serde(default, skip_serializing_if = "is_false")]
    pub suspend: bool,
}

flux_resource!(Bucket, BucketSpec, BucketStatus, BUCKET);

impl SourceResource for Bucket {
    fn interval(spec: &BucketSpec) -> Duration {
        spec.interval
    }

    fn published(status: &mut BucketStatus) -> Published<'_> {
        Published {
            artifact: &mut status.artifact,
            alias: Some(&mut status.url),
        }
    }
}

/// A Security Token Service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BucketSts {
    /// How it knows its caller.
    pub provider: StsProvider,
    /// Its URL.
    #[schemars(regex(pattern = "^(http|https)://.*$"))]
    pub endpoint: String,
    /// The Secret that holds `username` and `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalReference>,
    /// The Secret that holds `ca.crt`, or a client's `tls.crt` and `tls.key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_secret_ref: Option<LocalReference>,
}

/// How a Security Token Service knows its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StsProvider {
    /// By a workload identity.
    Aws,
    /// By a user name and password, as MinIO does.
    Ldap,
}

source_status! {
    /// What the last fetch of a Bucket found.
    pub struct BucketStatus {
        /// Another address of the artifact.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub url: Option<String>,
        /// The `ignore` that the artifact was made with.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub observed_ignore: Option<String>,
    }
}
