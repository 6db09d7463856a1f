//! Signatures by a short-lived certificate, which a transparency log dates.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use sigstore_verify::VerificationPolicy;
use sigstore_verify::types::{
    Artifact, ArtifactDigest, Bundle, HashAlgorithm, MediaType, MessageSignature, SignatureContent,
    VerificationMaterial, VerificationMaterialContent, X509Certificate,
};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::log_entry;
use super::public_root::{PublicRoot, Root};
use super::tagged::TaggedSignature;
use crate::pki::{Certificate, Hash};
use crate::registry::Digest;
use crate::{Error, Policy, Refusal, Web};

pub(super) struct Keyless<'a> {
    /// Patterns for the issuer and the subject.
    identities: Vec<(Regex, Regex)>,
    root: Arc<Root>,
    web: &'a Web,
}

impl<'a> Keyless<'a> {
    pub(super) fn new(policy: &Policy, public: &PublicRoot, web: &'a Web) -> Result<Self, Error> {
        let mut identities = Vec::new();
        for (index, identity) in policy.identities.iter().enumerate() {
            let fault = |field, cause: &str| {
                Error::Policy(format!(
                    "verify.matchOIDCIdentity[{index}].{field}: {cause}"
                ))
            };
            // Most likely a variable that was not set.
            if identity.subject.is_empty() {
                return Err(fault("subject", "it is empty; `.*` accepts anyone"));
            }
            identities.push((
                compile(&identity.issuer).map_err(|cause| fault("issuer", &cause))?,
                compile(&identity.subject).map_err(|cause| fault("subject", &cause))?,
            ));
        }
        let root = match &policy.trusted_root {
            Some(json) => Arc::new(Root::parse(json).map_err(Error::Policy)?),
            None => public.get(web)?,
        };
        Ok(Self {
            identities,
            root,
            web,
        })
    }

    pub(super) fn bundle_signer(
        &self,
        mut bundle: Bundle,
        digest: Digest<'_>,
    ) -> Result<String, Refusal> {
        // The log's promise dates the signature. A timestamp by some other authority does no harm.
        if bundle.has_inclusion_promise() {
            bundle.verification_material.timestamp_verification_data = Default::default();
        }
        let algorithm = match digest.hash {
            Hash::Sha256 => HashAlgorithm::Sha2256,
            Hash::Sha384 => HashAlgorithm::Sha2384,
            Hash::Sha512 => HashAlgorithm::Sha2512,
        };
        let bytes = hex::decode(digest.hex).map_err(Refusal::invalid)?;
        let artifact = ArtifactDigest::new(algorithm, bytes).map_err(Refusal::invalid)?;
        self.signer(artifact.into(), &bundle)
    }

    /// An old signature holds the parts of a bundle of the first version.
    pub(super) fn tagged_signer(&self, old: &TaggedSignature<'_>) -> Result<String, Refusal> {
        let certificates = old.certificates()?;
        let leaf = certificates.first().ok_or_else(made_with_a_key)?;
        let entry = match old.promise() {
            Some(json) => log_entry::from_annotation(json)?,
            None => log_entry::look_up(&self.root.logs, old, leaf, self.web)?,
        };
        let certificates = certificates.into_iter();
        let certificates = (certificates.map(|it| X509Certificate::new(it.der.into()))).collect();
        let chain = VerificationMaterialContent::X509CertificateChain { certificates };
        let bundle = Bundle::new(
            MediaType::Bundle0_1,
            VerificationMaterial::new(chain).with_tlog_entries(vec![entry]),
            SignatureContent::MessageSignature(MessageSignature::new(old.signature.clone().into())),
        );
        self.signer(old.payload.into(), &bundle)
    }

    fn signer(&self, artifact: Artifact<'_>, bundle: &Bundle) -> Result<String, Refusal> {
        let certificate = bundle.signing_certificate().ok_or_else(made_with_a_key)?;
        let anyone = VerificationPolicy::any_identity();
        let proven = self.root.verifier.verify(artifact, bundle, &anyone);
        let proven = proven.map_err(|error| Refusal::Untrusted(error.to_string()))?;
        let issuer = proven.issuer().unwrap_or_default();
        let certificate = Certificate::parse(certificate.as_bytes().to_vec());
        let subjects = subjects(&certificate.map_err(Refusal::Invalid)?)?;
        let describe = |subject: &str| format!("issuer {issuer:?}, subject {subject:?}");
        let trusted = subjects.iter().find(|subject| {
            (self.identities.iter()).any(|it| it.0.is_match(issuer) && it.1.is_match(subject))
        });
        match (trusted, describe(&subjects.join(", "))) {
            (Some(subject), _) => Ok(describe(subject)),
            (None, signer) if self.identities.is_empty() => Err(Refusal::NoIdentities(signer)),
            (None, signer) => Err(Refusal::OtherSigner(signer)),
        }
    }
}

fn made_with_a_key() -> Refusal {
    Refusal::Untrusted("it was made with a key, and verify.secretRef is not set".into())
}

fn compile(pattern: &str) -> Result<Regex, String> {
    let spelt = weir_object::translate_go_pattern(pattern).map_err(|error| error.to_string())?;
    // Above its last line, the library's message repeats the pattern.
    let cause = |error: regex::Error| {
        error
            .to_string()
            .lines()
            .last()
            .unwrap_or("")
            .replace("error: ", "")
    };
    RegexBuilder::new(&spelt)
        .size_limit(1 << 20)
        .build()
        .map_err(cause)
}

/// The names that Fulcio gives: addresses, URLs, and user names.
fn subjects(certificate: &Certificate) -> Result<Vec<String>, Refusal> {
    let names = certificate.extension::<SubjectAltName>()?;
    let names = names.into_iter().flat_map(|(_, names)| names.0);
    let text = names.filter_map(|name| match name {
        GeneralName::Rfc822Name(text) | GeneralName::UniformResourceIdentifier(text) => {
            Some(text.to_string())
        }
        GeneralName::OtherName(other) => other.value.decode_as().ok(),
        _ => None,
    });
    Ok(text.collect())
}
