//! The test bed's Sigstore, and policies that trust it.

pub(crate) use weir_e2e::signing::sigstore::*;
use weir_signature::{Identity, Policy};

pub(crate) trait Trusted {
    /// A policy for these patterns of issuer and subject.
    fn policy(&self, identities: &[(&str, &str)]) -> Policy;
}

impl Trusted for Sigstore {
    fn policy(&self, identities: &[(&str, &str)]) -> Policy {
        let identity = |&(issuer, subject): &(&str, &str)| Identity {
            issuer: issuer.into(),
            subject: subject.into(),
        };
        Policy {
            identities: identities.iter().map(identity).collect(),
            trusted_root: Some(self.trusted_root().into()),
            ..Policy::default()
        }
    }
}
