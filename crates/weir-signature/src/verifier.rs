//! The entry point.

use crate::cosign::{self, PublicRoot};
use crate::registry::{Digest, Reader};
use crate::{Artifact, Error, Policy, Provider, Registry, Verdict, Web, notation};

/// Verifies artifacts. Keep one for the process, since it holds public Sigstore's trusted root.
#[derive(Default)]
pub struct Verifier {
    public_root: PublicRoot,
}

impl Verifier {
    /// One that takes the trusted root from the TUF repository at `url`, whose root is
    /// `root_json`, in place of public Sigstore's.
    pub fn with_tuf_repository(url: &str, root_json: &[u8]) -> Self {
        Self {
            public_root: PublicRoot::new(url, root_json),
        }
    }

    /// Looks for one signature of `artifact` that `policy` accepts.
    ///
    /// Signatures that are refused or unreadable never hide a good one. At most 100 referrers and
    /// 100 old cosign signatures are tried, each of at most 1 MiB.
    pub fn verify(
        &self,
        policy: &Policy,
        artifact: Artifact<'_>,
        registry: &dyn Registry,
        web: &Web,
    ) -> Result<Verdict, Error> {
        let digest = Digest::parse(artifact.digest).map_err(|bad| Error::Refused(vec![bad]))?;
        let reader = Reader(registry);
        match policy.provider {
            Provider::Cosign => cosign::verify(policy, digest, reader, web, &self.public_root),
            Provider::Notation => {
                notation::verify(policy, artifact.repository, digest, reader, web)
            }
        }
    }
}
