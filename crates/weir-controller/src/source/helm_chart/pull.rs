//! Gets a chart's package from a repository or a registry. Each call blocks.

use weir_source::helm_repo::Index;
use weir_source::oci::Policy;
use weir_source::{Blob, Cache, Error, ErrorKind};

use crate::source::failure::{Failure, Step};
use crate::source::helm_repository::Remote;
use crate::source::signatures::{self, Judged};

/// A chart in a repository.
pub(super) struct Wanted {
    pub(super) remote: Remote,
    pub(super) name: String,
    /// A version or a range.
    pub(super) version: String,
    /// The repository's, if it is at hand.
    pub(super) index: Option<Index>,
    /// With the last verdict.
    pub(super) policy: Option<(Policy, Option<Judged>)>,
}

pub(super) struct Pulled {
    /// As the index or the tag has it.
    pub(super) version: String,
    pub(super) package: Blob,
    pub(super) judged: Option<Judged>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum PullError {
    #[error("invalid chart reference: failed to get chart version for remote reference: {0}")]
    NotListed(Error),
    #[error("chart pull error: {0}")]
    Download(#[from] Error),
    #[error("chart verification error: {0}")]
    Unverified(String),
}

impl Wanted {
    /// `entry` is the name under which the cache keeps it.
    pub(super) fn pull(self, cache: &Cache, entry: &str) -> Result<Pulled, PullError> {
        match (&self.remote, self.policy) {
            (Remote::Index(_), Some(_)) => Err(PullError::Unverified(
                "only a chart of a HelmRepository of the type oci can be verified".to_owned(),
            )),
            (Remote::Index(source), None) => {
                let repository = cache.helm_repository(entry, source)?;
                let index = self.index.map_or_else(|| repository.index(), Ok)?;
                let listed = index
                    .find(&self.name, &self.version)
                    .map_err(PullError::NotListed)?;
                Ok(Pulled {
                    package: repository.chart(&listed)?,
                    version: listed.version,
                    judged: None,
                })
            }
            (Remote::Registry(source), policy) => {
                let registry = cache.chart_registry(entry, source, &self.name)?;
                let (version, tag) = registry.select_chart(&self.version)?;
                let digest = registry.resolve(&tag)?.digest;
                let judged = policy.map(|(policy, earlier)| {
                    signatures::judge(&registry, &digest, &policy, earlier)
                });
                Ok(Pulled {
                    judged: judged.transpose().map_err(PullError::Unverified)?,
                    package: registry.pull_chart(&digest)?,
                    version,
                })
            }
        }
    }
}

impl From<PullError> for Failure {
    fn from(error: PullError) -> Self {
        match &error {
            // A new index starts a run.
            PullError::NotListed(_) => Step::Fetch.stalls("InvalidChartReference", error),
            PullError::Download(cause) if cause.kind() == ErrorKind::Refused => Step::Fetch.fails(
                "AuthenticationFailed",
                format_args!("failed to authenticate with the Helm repository: {cause}"),
            ),
            PullError::Download(cause) => Step::Fetch.failed("ChartPullError", cause, &error),
            PullError::Unverified(_) => Step::VerifyChart.fails("ChartVerificationError", error),
        }
    }
}
