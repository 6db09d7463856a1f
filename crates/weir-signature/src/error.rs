//! Why an artifact is not accepted.

/// A server could not be read. The text names the server and the cause, and no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", clip(.0))]
pub struct Unavailable(pub String);

/// Why an artifact is not accepted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The policy cannot be used, until `verify` or one of its Secrets changes.
    #[error("{}", clip(.0))]
    Policy(String),
    /// No signature was accepted, but not all that counts could be read.
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    /// The registry has no signature of this provider for the digest.
    #[error("no {0} signature was found")]
    Unsigned(&'static str),
    /// Every signature was refused. Each cause is listed once.
    #[error("no matching signature was found: {}", summary(.0))]
    Refused(Vec<Refusal>),
}

/// Why one signature does not count.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// It breaks its format, a limit, or its own signature.
    #[error("a signature is invalid: {0}")]
    Invalid(String),
    /// It was made for this other digest.
    #[error("a signature was made for another digest, {0:?}")]
    OtherDigest(String),
    /// It states something of this type about the artifact, and does not approve of it.
    #[error("an attestation of type {0:?} is not a signature; sign with `cosign sign`")]
    Attestation(String),
    /// None of the policy's keys made it.
    #[error("a signature was made with none of the Secret's keys")]
    UnknownKey,
    /// Its certificate, log entry or timestamp does not lead to a trusted root.
    #[error("a signature is not trusted: {0}")]
    Untrusted(String),
    /// It is sound, but the policy does not name this signer.
    #[error("the signer, {0}, is not among the trusted identities")]
    OtherSigner(String),
    /// It is a sound keyless signature by this signer, and the policy names nobody.
    #[error("anyone can sign without a key, so name the signer in verify.matchOIDCIdentity: {0}")]
    NoIdentities(String),
    /// It, or one of its certificates, is outside its lifetime.
    #[error("{0}")]
    Expired(String),
    /// The certificate with this subject is revoked.
    #[error("the certificate of {0:?} is revoked")]
    Revoked(String),
    /// No server could say whether a certificate is revoked.
    #[error("it is unknown whether the certificate of {subject:?} is revoked: {cause}")]
    RevocationUnknown {
        /// The certificate's subject.
        subject: String,
        /// What went wrong with the last server asked.
        cause: String,
    },
    /// Something that it needs could not be read.
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl Refusal {
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }
}

/// Fails as [`Refusal::Invalid`] unless `holds`.
pub(crate) fn require(holds: bool, otherwise: &str) -> Result<(), Refusal> {
    holds
        .then_some(())
        .ok_or_else(|| Refusal::invalid(otherwise))
}

/// One line that is short enough for a condition, whatever was pushed or put in a Secret.
fn clip(cause: &impl ToString) -> String {
    const LONGEST: usize = 400;
    let text = cause.to_string().replace(char::is_control, " ");
    match text.len() > LONGEST {
        true => format!("{}…", &text[..text.floor_char_boundary(LONGEST)]),
        false => text,
    }
}

fn summary(refusals: &[Refusal]) -> String {
    const SHOWN: usize = 2;
    let mut causes: Vec<_> = refusals.iter().take(SHOWN).map(clip).collect();
    if refusals.len() > SHOWN {
        causes.push(format!("and {} more", refusals.len() - SHOWN));
    }
    causes.join("; ")
}

/// The signatures that were refused so far.
#[derive(Default)]
pub(crate) struct Refusals(Vec<Refusal>);

impl Refusals {
    /// Keeps the cause of a failure, so that the next signature can be tried.
    pub(crate) fn note<T>(&mut self, outcome: Result<T, Refusal>) -> Option<T> {
        let keep = |refusal| {
            if !self.0.contains(&refusal) {
                self.0.push(refusal);
            }
        };
        outcome.map_err(keep).ok()
    }

    pub(crate) fn into_error(mut self, provider: &'static str) -> Error {
        // What the user can act on comes first, and what anyone may have pushed last.
        self.0.sort_by_key(|refusal| match refusal {
            Refusal::Unavailable(_) => 0,
            Refusal::Invalid(_) | Refusal::Attestation(_) => 2,
            _ => 1,
        });
        match self.0.first() {
            None => Error::Unsigned(provider),
            Some(Refusal::Unavailable(cause)) => cause.clone().into(),
            Some(_) => Error::Refused(self.0),
        }
    }
}
