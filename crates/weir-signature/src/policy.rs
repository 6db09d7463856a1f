//! Whom to trust, as a source's `verify` and its Secrets say.

use std::collections::BTreeMap;

use ring::digest::{Context, SHA256};

/// `verify.provider`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Provider {
    /// With the `*.pub` entries of the Secret, or keyless if no Secret is named.
    #[default]
    Cosign,
    /// With the Secret's `trustpolicy.json`, and its `*.crt` and `*.pem` entries.
    Notation,
}

/// An entry of `verify.matchOIDCIdentity`: two unanchored patterns in Go's syntax.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// For the OIDC issuer.
    pub issuer: String,
    /// For the address or URL that the certificate names.
    pub subject: String,
}

/// A source's `verify`, with its Secrets read. Nothing is parsed until it is used.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Policy {
    /// The signing tool.
    pub provider: Provider,
    /// The entries of `secretRef`, if it is set.
    pub secret: Option<BTreeMap<String, Vec<u8>>>,
    /// For keyless signatures, of which one must match. With none, no signer is accepted.
    pub identities: Vec<Identity>,
    /// `trusted_root.json` of `trustedRootSecretRef`. Without it, public Sigstore is trusted.
    pub trusted_root: Option<Vec<u8>>,
}

impl Policy {
    /// `sha256:<hex>` of all that a verdict depends on. When it changes, verify again.
    ///
    /// Entries that are not read, such as a private key, have no part in it.
    pub fn fingerprint(&self) -> String {
        let mut hash = Context::new(&SHA256);
        let mut add = |label: &str, value: &[u8]| {
            for part in [label.as_bytes(), value] {
                hash.update(&(part.len() as u64).to_be_bytes());
                hash.update(part);
            }
        };
        let (scheme, suffixes): (_, &[&str]) = match (self.provider, &self.secret) {
            (Provider::Notation, _) => ("notation", &[TRUST_POLICY, ".crt", ".pem"]),
            (Provider::Cosign, Some(_)) => ("keyed", &[".pub"]),
            (Provider::Cosign, None) => {
                for identity in &self.identities {
                    add("issuer", identity.issuer.as_bytes());
                    add("subject", identity.subject.as_bytes());
                }
                if let Some(root) = &self.trusted_root {
                    add("root", root);
                }
                ("keyless", &[])
            }
        };
        add(scheme, b"");
        for (name, value) in self.entries(suffixes) {
            add(name, value);
        }
        format!("sha256:{}", hex::encode(hash.finish()))
    }

    /// The Secret's entries whose names end in one of `suffixes`.
    pub(crate) fn entries<'a>(
        &'a self,
        suffixes: &'a [&str],
    ) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let entries = self.secret.iter().flatten();
        entries
            .filter(|(name, _)| suffixes.iter().any(|suffix| name.ends_with(suffix)))
            .map(|(name, value)| (name.as_str(), value.as_slice()))
    }
}

/// The entry that holds notation's trust policy.
pub(crate) const TRUST_POLICY: &str = "trustpolicy.json";

// A Secret for cosign often holds the private key too.
impl std::fmt::Debug for Policy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Policy({})", self.fingerprint())
    }
}
