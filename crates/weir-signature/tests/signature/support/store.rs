//! A repository in memory, which holds whatever a test puts there.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use weir_e2e::net::{Listener, Response, http_handler};
use weir_signature::{Referrer, Registry, Unavailable};

use super::digest_of;
use super::sigstore::{BUNDLE, OLD};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// It has the referrers API.
#[derive(Clone, Default)]
pub(crate) struct Store {
    /// Manifests and blobs, by tag or digest.
    pub(crate) content: BTreeMap<String, Vec<u8>>,
    /// The referrers of the one artifact.
    pub(crate) referrers: Vec<Value>,
    old_signatures: Vec<Value>,
}

/// The artifact's manifest.
fn artifact() -> String {
    manifest(&[])
}

/// The artifact's digest.
pub(crate) fn digest() -> String {
    digest_of(artifact())
}

pub(crate) fn descriptor() -> Value {
    json!({"mediaType": MANIFEST, "digest": digest(), "size": artifact().len()})
}

fn manifest(layers: &[Value]) -> String {
    let config = json!({"mediaType": "application/vnd.oci.empty.v1+json", "digest": digest_of("{}"), "size": 2});
    json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers})
        .to_string()
}

impl Store {
    fn put(&mut self, media_type: &str, bytes: &[u8]) -> Value {
        self.content.insert(digest_of(bytes), bytes.to_vec());
        json!({"mediaType": media_type, "digest": digest_of(bytes), "size": bytes.len()})
    }

    /// Adds a referrer with one layer.
    pub(crate) fn with_referrer(mut self, media_type: &str, layer: impl AsRef<[u8]>) -> Self {
        let layer = self.put(media_type, layer.as_ref());
        let mut referrer = self.put(MANIFEST, manifest(&[layer]).as_bytes());
        referrer["artifactType"] = media_type.into();
        self.referrers.push(referrer);
        self
    }

    pub(crate) fn with_bundle(self, bundle: &Value) -> Self {
        self.with_referrer(BUNDLE, bundle.to_string())
    }

    /// Adds a layer to the tag of old signatures.
    pub(crate) fn with_old(mut self, (payload, annotations): &(String, Value)) -> Self {
        let mut layer = self.put(OLD, payload.as_bytes());
        layer["annotations"] = annotations.clone();
        self.old_signatures.push(layer);
        let tag = format!("{}.sig", digest().replace(':', "-"));
        self.content
            .insert(tag, manifest(&self.old_signatures).into());
        self
    }

    /// Serves it for reading, under any repository's name.
    pub(crate) fn serve(mut self) -> Listener {
        self.put(MANIFEST, artifact().as_bytes());
        self.put("", b"{}");
        let index = "application/vnd.oci.image.index.v1+json";
        let referrers =
            json!({"schemaVersion": 2, "mediaType": index, "manifests": self.referrers});
        let handler = http_handler(move |request| {
            let (path, name) = request.target.rsplit_once('/').unwrap();
            let (status, body, media_type) = match self.content.get(name) {
                _ if path.ends_with("referrers") => (200, referrers.to_string().into(), index),
                Some(content) => (200, content.clone(), MANIFEST),
                None => (
                    if name.is_empty() { 200 } else { 404 },
                    Vec::new(),
                    "text/plain",
                ),
            };
            let digest = digest_of(&body);
            let response = Response::new(status, body).with_header("content-type", media_type);
            Ok(response.with_header("docker-content-digest", &digest))
        });
        Listener::start(handler).unwrap()
    }
}

impl Registry for Store {
    fn manifest(&self, reference: &str, limit: u64) -> Result<Option<Vec<u8>>, Unavailable> {
        match self.content.get(reference) {
            Some(bytes) if bytes.len() as u64 > limit => Err(Unavailable("too large".into())),
            found => Ok(found.cloned()),
        }
    }

    fn blob(&self, digest: &str, limit: u64) -> Result<Vec<u8>, Unavailable> {
        self.manifest(digest, limit)?
            .ok_or(Unavailable("no such blob".into()))
    }

    fn referrers(&self, _: &str) -> Result<Option<Vec<Referrer>>, Unavailable> {
        Ok(serde_json::from_value(self.referrers.clone().into()).unwrap())
    }
}
