//! The test bed's notation signatures, for the artifact of a [`Store`].

use serde_json::Value;
pub(crate) use weir_e2e::signing::notary::*;
use weir_signature::{Policy, Provider};

use super::authority::Authority;
use super::store::{self, Store};

/// A policy that trusts `root`.
pub(crate) fn policy(authority: &Authority, statements: &[Value]) -> Policy {
    let (document, root) = (document(statements), authority.read("root.crt"));
    let entries = [("trustpolicy.json", document.as_bytes()), ("ca.crt", &root)];
    super::policy(Provider::Notation, &entries)
}

pub(crate) fn draft_by<'a>(authority: &'a Authority, chain: &[&'a str]) -> Draft<'a> {
    Draft::new(authority, chain, store::descriptor())
}

pub(crate) trait Stored {
    /// A repository with its JWS envelope, and one with its COSE envelope.
    fn stores(&self) -> [Store; 2];
}

impl Stored for Draft<'_> {
    fn stores(&self) -> [Store; 2] {
        [
            Store::default().with_referrer("application/jose+json", self.jws()),
            Store::default().with_referrer("application/cose", self.cose()),
        ]
    }
}
