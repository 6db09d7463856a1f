//! What JWS and COSE envelopes have in common, and the check of their integrity.

use jiff::Timestamp;
use serde::Deserialize;

use super::chain;
use crate::Refusal;
use crate::error::require;
use crate::pki::{Certificate, Hash, Key, Scheme};
use crate::registry::Digest;

pub(super) const SIGNING_SCHEME: &str = "io.cncf.notary.signingScheme";
pub(super) const SIGNING_TIME: &str = "io.cncf.notary.signingTime";
pub(super) const AUTHENTIC_TIME: &str = "io.cncf.notary.authenticSigningTime";
pub(super) const EXPIRY: &str = "io.cncf.notary.expiry";
pub(super) const TIMESTAMP: &str = "io.cncf.notary.timestampSignature";

/// An envelope of either format, with nothing checked yet.
pub(super) struct Envelope {
    /// As JWS names it.
    pub(super) algorithm: String,
    pub(super) content_type: String,
    pub(super) critical: Vec<String>,
    pub(super) scheme: String,
    pub(super) signing_time: Option<Timestamp>,
    pub(super) authentic_time: Option<Timestamp>,
    pub(super) expiry: Option<Timestamp>,
    pub(super) payload: Vec<u8>,
    /// The bytes that are signed, which cover all the fields above.
    pub(super) message: Vec<u8>,
    pub(super) signature: Vec<u8>,
    pub(super) certificates: Vec<Vec<u8>>,
    pub(super) timestamp: Option<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub(super) enum SigningScheme {
    X509,
    /// A service made the signature, and vouches for this time.
    SigningAuthority(Timestamp),
}

/// An intact signature of the artifact, by someone who may be a stranger.
pub(super) struct Signature {
    pub(super) leaf: Certificate,
    /// From the leaf to a root, each issued by the next.
    pub(super) chain: Vec<Certificate>,
    pub(super) scheme: SigningScheme,
    pub(super) expiry: Option<Timestamp>,
    pub(super) value: Vec<u8>,
    /// An RFC 3161 token over `value`, not yet checked.
    pub(super) timestamp: Option<Vec<u8>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload {
    target_artifact: Target,
}

#[derive(Deserialize)]
struct Target {
    digest: String,
}

impl Envelope {
    pub(super) fn open(self, digest: Digest<'_>) -> Result<Signature, Refusal> {
        let scheme = self.signing_scheme()?;
        self.check_critical(scheme)?;
        let is_payload = self.content_type == "application/vnd.cncf.notary.payload.v1+json";
        require(is_payload, "its content type is not notation's")?;
        let payload: Payload = serde_json::from_slice(&self.payload).map_err(Refusal::invalid)?;
        if payload.target_artifact.digest != digest.text {
            return Err(Refusal::OtherDigest(payload.target_artifact.digest));
        }
        let (leaf, chain) = chain::parse(self.certificates)?;
        let key = leaf.key()?;
        // The key decides the algorithm, so that an envelope cannot choose a weaker one.
        let (family, hash) = match (&key, key.rsa_bits()) {
            (Key::Ecdsa(curve, _), _) => ("ES", curve.hash()),
            (_, Some(2048)) => ("PS", Hash::Sha256),
            (_, Some(3072)) => ("PS", Hash::Sha384),
            (_, Some(4096)) => ("PS", Hash::Sha512),
            _ => return Err(leaf.fault("its key is not ECDSA, or RSA of 2048, 3072 or 4096 bits")),
        };
        let algorithm = format!("{family}{}", hash.algorithm().output_len() * 8);
        require(
            self.algorithm == algorithm,
            "its algorithm does not fit its key",
        )?;
        let is_intact = key.verifies(Scheme::Jose(hash), &self.message, &self.signature);
        require(is_intact, "it does not match its content")?;
        Ok(Signature {
            leaf,
            chain,
            scheme,
            expiry: self.expiry,
            value: self.signature,
            timestamp: self.timestamp,
        })
    }

    fn signing_scheme(&self) -> Result<SigningScheme, Refusal> {
        let (scheme, time) = match (self.scheme.as_str(), self.signing_time, self.authentic_time) {
            ("notary.x509", Some(time), None) => (SigningScheme::X509, time),
            ("notary.x509.signingAuthority", None, Some(time)) => {
                (SigningScheme::SigningAuthority(time), time)
            }
            _ => return Err(Refusal::invalid("its signing scheme and time do not fit")),
        };
        let ever_valid = self.expiry.is_none_or(|expiry| time < expiry);
        require(ever_valid, "it expired before it was made").map(|()| scheme)
    }

    /// A signer marks a header as critical so that it is never ignored.
    fn check_critical(&self, scheme: SigningScheme) -> Result<(), Refusal> {
        let mut expected = vec![SIGNING_SCHEME];
        expected.extend(self.expiry.map(|_| EXPIRY));
        if let SigningScheme::SigningAuthority(_) = scheme {
            expected.push(AUTHENTIC_TIME);
        }
        let marked = || self.critical.iter().map(String::as_str);
        if let Some(header) = marked().find(|header| !expected.contains(header)) {
            let cause = format!("its critical header {header:?} needs one of notation's plugins");
            return Err(Refusal::Invalid(cause));
        }
        let all_marked = expected.iter().all(|it| marked().any(|name| name == *it));
        require(all_marked, "a header that must be critical is not")
    }
}
