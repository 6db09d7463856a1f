//! The format before bundles: a layer is the payload, and its annotations hold the rest.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::Refusal;
use crate::pki::Certificate;
use crate::registry::{Digest, Layer};

#[derive(Deserialize)]
struct Payload {
    #[serde(alias = "Critical")]
    critical: Critical,
}

// Early versions of cosign began these names with capitals.
#[derive(Deserialize)]
struct Critical {
    #[serde(alias = "Image")]
    image: Image,
}

#[derive(Deserialize)]
struct Image {
    #[serde(rename = "docker-manifest-digest", alias = "Docker-manifest-digest")]
    digest: String,
}

/// A layer that claims to sign the artifact. Who made it is still to be checked.
pub(super) struct TaggedSignature<'a> {
    layer: &'a Layer,
    pub(super) payload: &'a [u8],
    pub(super) signature: Vec<u8>,
}

impl<'a> TaggedSignature<'a> {
    pub(super) fn parse(
        layer: &'a Layer,
        payload: &'a [u8],
        digest: Digest<'_>,
    ) -> Result<Self, Refusal> {
        // Whoever can push can copy a signature to another digest's tag.
        let parsed: Payload = serde_json::from_slice(payload).map_err(Refusal::invalid)?;
        if parsed.critical.image.digest != digest.text {
            return Err(Refusal::OtherDigest(parsed.critical.image.digest));
        }
        let encoded = layer.annotation("dev.cosignproject.cosign/signature");
        let encoded = encoded.ok_or_else(|| Refusal::invalid("its annotation is missing"))?;
        let signature = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], ""));
        Ok(Self {
            layer,
            payload,
            signature: signature.map_err(Refusal::invalid)?,
        })
    }

    /// The signer's certificate and those above it, or none if a key was used.
    pub(super) fn certificates(&self) -> Result<Vec<Certificate>, Refusal> {
        let names = [
            "dev.sigstore.cosign/certificate",
            "dev.sigstore.cosign/chain",
        ];
        let mut certificates = Vec::new();
        for pem in names.iter().map_while(|name| self.layer.annotation(name)) {
            certificates.extend(Certificate::parse_file(pem.as_bytes()).map_err(Refusal::Invalid)?);
        }
        Ok(certificates)
    }

    /// The log's promise to record the signature, as JSON.
    pub(super) fn promise(&self) -> Option<&str> {
        self.layer.annotation("dev.sigstore.cosign/bundle")
    }
}
