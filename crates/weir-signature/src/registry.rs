//! Where signatures are kept. Nothing that a registry says is taken on trust.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::require;
use crate::pki::Hash;
use crate::{Refusal, Unavailable};

/// Of the referrers of a digest, and of the signatures under its tag, only so many are tried.
pub(crate) const MOST_SIGNATURES: usize = 100;
const LARGEST_MANIFEST: u64 = 4 << 20;
/// A signature with its certificates and proofs takes some 10 kB.
const LARGEST_BLOB: u64 = 1 << 20;

/// The one repository that holds an artifact, read with the source's credentials.
///
/// References are well-formed tags and digests. What is read by digest is checked against it here.
pub trait Registry {
    /// The manifest or index with this tag or digest, or `None` if there is none. One of more than
    /// `limit` bytes is an error.
    fn manifest(&self, reference: &str, limit: u64) -> Result<Option<Vec<u8>>, Unavailable>;

    /// The blob with this digest. One of more than `limit` bytes is an error.
    fn blob(&self, digest: &str, limit: u64) -> Result<Vec<u8>, Unavailable>;

    /// The `manifests` of each page of `/referrers/<digest>`, unfiltered. `None` says that the
    /// registry lacks that API (400, 404 or 406), and the index tagged `sha256-<hex>` is read.
    fn referrers(&self, digest: &str) -> Result<Option<Vec<Referrer>>, Unavailable>;
}

/// An entry of an index of referrers.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Referrer {
    /// The digest of its manifest.
    pub digest: String,
    /// Often wrong, so it only decides what is tried first.
    #[serde(default)]
    pub artifact_type: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Layer {
    #[serde(default, rename = "mediaType")]
    pub(crate) media_type: String,
    pub(crate) digest: String,
    size: u64,
    annotations: Option<BTreeMap<String, String>>,
}

impl Layer {
    pub(crate) fn annotation(&self, name: &str) -> Option<&str> {
        let value = self.annotations.as_ref()?.get(name)?;
        (!value.is_empty()).then_some(value)
    }
}

#[derive(Deserialize)]
struct Manifest {
    #[serde(alias = "blobs")]
    layers: Option<Vec<Layer>>,
}

#[derive(Deserialize)]
struct Index {
    manifests: Option<Vec<Referrer>>,
}

/// `<algorithm>:<hex>`, known to be well formed.
#[derive(Clone, Copy)]
pub(crate) struct Digest<'a> {
    pub(crate) text: &'a str,
    pub(crate) algorithm: &'a str,
    pub(crate) hex: &'a str,
    pub(crate) hash: Hash,
}

impl<'a> Digest<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Refusal> {
        let (algorithm, hex) = text.split_once(':').unwrap_or_default();
        let is_hex = hex.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
        let hash = match (algorithm, hex.len(), is_hex) {
            ("sha256", 64, true) => Hash::Sha256,
            ("sha512", 128, true) => Hash::Sha512,
            _ => return Err(Refusal::Invalid(format!("{text:?} is not a digest"))),
        };
        Ok(Self {
            text,
            algorithm,
            hex,
            hash,
        })
    }

    /// The tag under which a registry without the referrers API lists them.
    pub(crate) fn tag(&self) -> String {
        format!("{}-{}", self.algorithm, &self.hex[..64])
    }

    fn check(&self, content: &[u8]) -> Result<(), Refusal> {
        let matches = hex::encode(self.hash.of(content)) == self.hex;
        require(matches, "the registry gave other content than its digest")
    }
}

/// Reads a [`Registry`] within limits, and checks what it gives.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub(crate) &'a dyn Registry);

impl Reader<'_> {
    /// The referrers to try: those labelled with `likely_type` first, and the latest of them first.
    pub(crate) fn referrers(
        self,
        digest: Digest<'_>,
        likely_type: &str,
    ) -> Result<Vec<Referrer>, Refusal> {
        let mut referrers = match self.0.referrers(digest.text)? {
            Some(referrers) => referrers,
            None => (self.tagged::<Index>(&digest.tag())?)
                .and_then(|index| index.manifests)
                .unwrap_or_default(),
        };
        referrers.reverse();
        referrers.sort_by_key(|referrer| {
            let label = referrer.artifact_type.as_deref().unwrap_or_default();
            !label.starts_with(likely_type)
        });
        referrers.truncate(MOST_SIGNATURES);
        Ok(referrers)
    }

    /// The layer of a referrer that still exists and has exactly one.
    pub(crate) fn only_layer(self, referrer: &Referrer) -> Result<Option<Layer>, Refusal> {
        let digest = Digest::parse(&referrer.digest)?;
        let Some(bytes) = self.0.manifest(digest.text, LARGEST_MANIFEST)? else {
            return Ok(None);
        };
        digest.check(&bytes)?;
        let manifest: Manifest = serde_json::from_slice(&bytes).map_err(Refusal::invalid)?;
        let mut layers = manifest.layers.unwrap_or_default();
        Ok(layers.pop().filter(|_| layers.is_empty()))
    }

    /// The layers of the manifest with this tag, if there is one.
    pub(crate) fn layers(self, tag: &str) -> Result<Vec<Layer>, Refusal> {
        let manifest = self.tagged::<Manifest>(tag)?;
        Ok(manifest.and_then(|it| it.layers).unwrap_or_default())
    }

    pub(crate) fn blob(self, layer: &Layer) -> Result<Vec<u8>, Refusal> {
        let digest = Digest::parse(&layer.digest)?;
        require(layer.size <= LARGEST_BLOB, "it is larger than 1 MiB")?;
        let bytes = self.0.blob(digest.text, layer.size)?;
        digest.check(&bytes)?;
        Ok(bytes)
    }

    fn tagged<T: DeserializeOwned>(self, tag: &str) -> Result<Option<T>, Refusal> {
        let bytes = self.0.manifest(tag, LARGEST_MANIFEST)?;
        let parsed = bytes.map(|bytes| serde_json::from_slice(&bytes));
        parsed.transpose().map_err(Refusal::invalid)
    }
}
