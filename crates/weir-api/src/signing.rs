//! Who must have signed an artifact in a registry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A tool that signs artifacts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SignatureProvider {
    /// Sigstore's cosign.
    #[default]
    Cosign,
    /// The Notary Project's notation.
    Notation,
}

/// The signer of a keyless signature, as two regular expressions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OIDCIdentity {
    /// For the OIDC issuer.
    pub issuer: String,
    /// For the address or URL that the certificate names.
    pub subject: String,
}
