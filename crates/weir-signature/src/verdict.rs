//! What is judged, and the outcomes under which it may be used.

/// What is to be verified.
#[derive(Debug, Clone, Copy)]
pub struct Artifact<'a> {
    /// `<registry>/<path>`, as notation's `registryScopes` name it. Flux calls Docker Hub
    /// `index.docker.io` there.
    pub repository: &'a str,
    /// `sha256:<hex>` of the manifest or index that the source's reference resolves to.
    pub digest: &'a str,
}

/// An outcome under which the artifact may be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// Someone whom the policy trusts has signed it: `SourceVerified` is true.
    Verified {
        /// The key's entry, the keyless identity, or the certificate's subject.
        signer: String,
        /// The failed checks that a notation policy only logs.
        warnings: Vec<String>,
    },
    /// Nobody trusted is known to have signed it, and notation's level `skip` or `audit` lets it
    /// pass: there is no `SourceVerified`.
    NotEnforced {
        /// The statement that is skipped, or why the signer is not trusted.
        reason: String,
    },
}
