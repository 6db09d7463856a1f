//! A Sigstore bundle: a DSSE envelope over an in-toto statement, with the proofs of its signer.

use std::collections::BTreeMap;

use serde::Deserialize;
use sigstore_verify::types::{Bundle, DsseEnvelope, MediaType, SignatureContent};

use crate::Refusal;
use crate::error::require;
use crate::registry::Digest;

/// How the media type of every version begins.
pub(super) const MEDIA_TYPE: &str = "application/vnd.dev.sigstore.bundle";
/// What `cosign sign` states. Any other statement, such as a failed scan, is no approval.
const SIGNATURE: &str = "https://sigstore.dev/cosign/sign/v1";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    subject: Vec<Subject>,
    predicate_type: String,
}

#[derive(Deserialize)]
struct Subject {
    digest: BTreeMap<String, String>,
}

/// A bundle that claims to sign the artifact. Who made it is still to be checked.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SignatureBundle {
    media_type: MediaType,
    #[serde(rename = "dsseEnvelope")]
    pub(super) envelope: DsseEnvelope,
    /// Left unread, so that a kind of log entry that is unknown here spoils no keyed signature.
    verification_material: serde_json::Value,
}

impl SignatureBundle {
    pub(super) fn parse(json: &[u8], digest: Digest<'_>) -> Result<Self, Refusal> {
        let bundle: Self = serde_json::from_slice(json).map_err(Refusal::invalid)?;
        let is_old = matches!(
            bundle.media_type,
            MediaType::Bundle0_1 | MediaType::Bundle0_2
        );
        require(!is_old, "its bundle is older than v0.3")?;
        let envelope = &bundle.envelope;
        let is_statement = envelope.payload_type == "application/vnd.in-toto+json";
        require(is_statement, "its envelope holds no in-toto statement")?;
        let statement: Statement =
            serde_json::from_slice(envelope.payload.as_bytes()).map_err(Refusal::invalid)?;
        if statement.predicate_type != SIGNATURE {
            return Err(Refusal::Attestation(statement.predicate_type));
        }
        let subjects = statement.subject.iter();
        let mut signed = subjects.filter_map(|subject| subject.digest.get(digest.algorithm));
        if !signed.clone().any(|hex| hex == digest.hex) {
            let other = signed
                .next()
                .map(|hex| format!("{}:{hex}", digest.algorithm));
            return Err(Refusal::OtherDigest(other.unwrap_or_default()));
        }
        Ok(bundle)
    }

    /// With its certificate, log entries and timestamps.
    pub(super) fn with_proofs(self) -> Result<Bundle, Refusal> {
        let proofs =
            serde_json::from_value(self.verification_material).map_err(Refusal::invalid)?;
        let content = SignatureContent::DsseEnvelope(self.envelope);
        Ok(Bundle::new(self.media_type, proofs, content))
    }
}
