//! Puts signatures beside an artifact in a real registry, where cosign and notation would.

use anyhow::Result;
use serde_json::{Value, json};

use super::{digest_of, sigstore};
use crate::net::Request;
use crate::registry::Registry;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// An artifact in a registry that has no referrers API.
pub struct Subject<'a> {
    registry: &'a Registry,
    repository: &'a str,
    /// The digest of its manifest.
    pub digest: String,
    /// The descriptor of its manifest.
    pub descriptor: Value,
}

impl<'a> Subject<'a> {
    /// What `reference`, a tag or a digest, names now.
    pub fn of(registry: &'a Registry, repository: &'a str, reference: &str) -> Result<Self> {
        let target = format!("/v2/{repository}/manifests/{reference}");
        let found = Request::new("GET", &target, "").send(registry.address())?;
        anyhow::ensure!(found.status == 200, "{target}: status {}", found.status);
        Ok(Self {
            registry,
            repository,
            digest: digest_of(&found.body),
            descriptor: describe(found.header("content-type"), &found.body),
        })
    }

    /// Makes a cosign bundle its only referrer.
    pub fn attach_bundle(&self, bundle: &Value) -> Result<()> {
        let layer = self.put(sigstore::BUNDLE, bundle.to_string().as_bytes())?;
        self.refer(sigstore::BUNDLE, &layer)
    }

    /// Makes a notation envelope its only referrer.
    pub fn attach_envelope(&self, media_type: &str, envelope: &[u8]) -> Result<()> {
        let layer = self.put(media_type, envelope)?;
        self.refer("application/vnd.cncf.notary.signature", &layer)
    }

    /// Makes this payload, with its annotations, its only signature in cosign's old format.
    pub fn attach_old(&self, (payload, annotations): &(String, Value)) -> Result<()> {
        let mut layer = self.put(sigstore::OLD, payload.as_bytes())?;
        layer["annotations"] = annotations.clone();
        let config = "application/vnd.oci.image.config.v1+json";
        self.tag(".sig", &self.manifest(config, &layer)?)
    }

    fn refer(&self, artifact_type: &str, layer: &Value) -> Result<()> {
        let mut manifest = self.manifest(artifact_type, layer)?;
        manifest["subject"] = self.descriptor.clone();
        let text = manifest.to_string();
        (self.registry).put_manifest(self.repository, &digest_of(&text), &manifest)?;
        let mut referrer = describe(MANIFEST, text.as_bytes());
        referrer["artifactType"] = artifact_type.into();
        self.tag(
            "",
            &json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [referrer]}),
        )
    }

    fn manifest(&self, config_type: &str, layer: &Value) -> Result<Value> {
        let config = self.put(config_type, b"{}")?;
        Ok(json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]}))
    }

    fn put(&self, media_type: &str, blob: &[u8]) -> Result<Value> {
        (self.registry).put_blob(self.repository, &digest_of(blob), blob)?;
        Ok(describe(media_type, blob))
    }

    fn tag(&self, suffix: &str, manifest: &Value) -> Result<()> {
        let tag = self.digest.replace(':', "-") + suffix;
        (self.registry)
            .put_manifest(self.repository, &tag, manifest)
            .map(drop)
    }
}

fn describe(media_type: &str, content: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest_of(content), "size": content.len()})
}
