//! Manifests and indexes, of OCI and of Docker's schema 2.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::name::is_digest;

/// What a manifest or an index leads to.
pub(crate) enum Choice {
    /// The digest of the manifest that stands for an index.
    Manifest(String),
    Layer(Descriptor, BTreeMap<String, String>),
}

#[derive(Deserialize)]
pub(crate) struct Descriptor {
    #[serde(default, rename = "mediaType")]
    media_type: String,
    pub(crate) digest: String,
    pub(crate) size: u64,
    platform: Option<Platform>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

#[derive(Deserialize)]
struct Document {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
    annotations: Option<BTreeMap<String, String>>,
}

/// The first layer that has one of `media_types`, or the very first if none is given.
pub(crate) fn choose(bytes: &[u8], media_types: &[&str]) -> Result<Choice, String> {
    let document: Document = serde_json::from_slice(bytes)
        .map_err(|error| format!("failed to parse artifact manifest: {error}"))?;
    match (document.manifests, document.layers) {
        // Clients that took it for different things would see different content under one digest.
        (Some(_), Some(_)) => Err("the manifest is an index as well".into()),
        (Some(manifests), None) => {
            let is_usual = |its: &Platform| its.os == "linux" && its.architecture == "amd64";
            let mut manifests = manifests.into_iter();
            let found = manifests.find(|its| its.platform.as_ref().is_none_or(is_usual));
            let found = found.ok_or("the index has no manifest for linux/amd64")?;
            Ok(Choice::Manifest(checked(found)?.digest))
        }
        (None, layers) => {
            let fits = |its: &Descriptor| {
                media_types.is_empty() || media_types.contains(&&*its.media_type)
            };
            let found = layers.into_iter().flatten().find(fits);
            let found = found.ok_or_else(|| match media_types.first() {
                Some(wanted) => {
                    format!("failed to find layer with media type '{wanted}' in artifact")
                }
                None => "no layers found in artifact".into(),
            })?;
            Ok(Choice::Layer(
                checked(found)?,
                document.annotations.unwrap_or_default(),
            ))
        }
    }
}

fn checked(descriptor: Descriptor) -> Result<Descriptor, String> {
    match is_digest(&descriptor.digest) {
        true => Ok(descriptor),
        false => Err(format!(
            "'{}' in the manifest is not a digest",
            descriptor.digest
        )),
    }
}
