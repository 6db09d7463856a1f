//! helm-controller's digests. Each hashes what a Go library prints, so every byte counts: a digest
//! that differs upgrades a release.

mod go_json;
mod go_yaml;

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA384, SHA512, digest};
use serde::Serialize;
use serde_json::{Map, Value as Json};
use weir_chart::{Metadata, Values};

use crate::record::{Hook, Info, Record};

/// The `configDigest` of a release with these values.
pub fn config_digest(values: &Values) -> String {
    sha256(go_yaml::print(values).as_bytes())
}

/// Whether `stored` is the `configDigest` of these values, by the algorithm that it names.
pub fn verify_config_digest(values: &Values, stored: &str) -> bool {
    verify(go_yaml::print(values).as_bytes(), stored)
}

/// The digest of a line of JSON as Go prints it. The caller's type decides the order of the fields,
/// and which are left out.
pub fn go_json_digest(value: &impl Serialize) -> String {
    sha256(&go_json::line(value))
}

/// What the digest of a record covers, in order.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Observed<'a> {
    name: &'a str,
    version: i64,
    info: &'a Info,
    chart_metadata: &'a Metadata,
    config: Option<&'a Map<String, Json>>,
    manifest: &'a str,
    hooks: Option<Vec<&'a Hook>>,
    namespace: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    oci_digest: &'a str,
}

impl Record {
    /// The `digest` of its entry in a HelmRelease's history, given that entry's `ociDigest`, if any.
    /// It is the same once the record has been stored and read again.
    pub fn digest(&self, oci_digest: &str) -> String {
        sha256(&self.observed(oci_digest))
    }

    /// Whether `stored` is its [digest](Self::digest), by the algorithm that it names.
    pub fn verify_digest(&self, oci_digest: &str, stored: &str) -> bool {
        verify(&self.observed(oci_digest), stored)
    }

    fn observed(&self, oci_digest: &str) -> Vec<u8> {
        let config = self.config.as_stored();
        // Anyone may run `helm test`, which changes these.
        let hooks: Vec<_> = self.hooks.iter().filter(|hook| !hook.is_test()).collect();
        go_json::line(&Observed {
            name: &self.name,
            version: self.version,
            info: &self.info,
            chart_metadata: self.chart.metadata(),
            config: Some(config.as_json()).filter(|config| !config.is_empty()),
            manifest: &self.manifest,
            hooks: Some(hooks).filter(|hooks| !hooks.is_empty()),
            namespace: &self.namespace,
            oci_digest,
        })
    }
}

fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(digest(&SHA256, bytes)))
}

fn verify(bytes: &[u8], stored: &str) -> bool {
    let (algorithm, expected) = match stored.split_once(':') {
        Some(("sha256", hex)) => (&SHA256, hex),
        Some(("sha384", hex)) => (&SHA384, hex),
        Some(("sha512", hex)) => (&SHA512, hex),
        Some(("sha1", hex)) => (&SHA1_FOR_LEGACY_USE_ONLY, hex),
        Some(("blake3", hex)) => return *blake3::hash(bytes).to_hex() == *hex,
        _ => return false,
    };
    hex::encode(digest(algorithm, bytes)) == expected
}
