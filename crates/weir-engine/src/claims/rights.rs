//! Whether a claim counts: the claimant must reach that very object, and have the right to patch it.

use weir_apply::{ApiError, Cluster, ObjectRef};

use super::scan::ClaimScan;
use super::{Claims, PATIENCE};
use crate::{ConnectError, KustomizationRef};

/// A live object. One server can have many addresses, but no two have an object with one UID.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) object: &'a ObjectRef,
    pub(crate) uid: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Right {
    Has,
    /// A build declares a role or a binding that would give it.
    Coming,
    Lacks,
    /// Its cluster does not answer.
    Unknown,
    /// Another cluster that is down, which is no reason to doubt what happens on weir's own.
    Distant,
}

impl Right {
    /// With no answer it may be there, which is the side that deletes nothing.
    pub(crate) fn is_possible(self) -> bool {
        !matches!(self, Self::Lacks | Self::Distant)
    }
}

impl Claims {
    /// The claimant's cluster, as its own identity, if that is where `target` is.
    pub(super) async fn reach(
        &self,
        claimant: KustomizationRef<'_>,
        target: Target<'_>,
    ) -> Result<Option<Cluster>, ConnectError> {
        let theirs = self.engine.cluster(claimant).await?;
        if theirs.shares_connections_with(target.cluster) {
            return Ok(Some(theirs));
        }
        // Its account may be about to get its rights.
        let unconfined = self.engine.target(claimant).await?;
        for reader in [theirs.clone(), unconfined] {
            match reader.get(target.object).await {
                Err(error) if error.code() == Some(403) => {}
                found => {
                    let is_same = found?.is_some_and(|live| live["metadata"]["uid"] == target.uid);
                    return Ok(is_same.then_some(theirs));
                }
            }
        }
        Ok(None)
    }

    /// Whether `claimant` may write `object`, which is `target` or lies within it.
    pub(crate) async fn right(
        &self,
        scan: Option<&ClaimScan>,
        claimant: KustomizationRef<'_>,
        target: Target<'_>,
        object: &ObjectRef,
    ) -> Right {
        let ask = async {
            let Some(theirs) = self.reach(claimant, target).await? else {
                return Ok(Right::Lacks);
            };
            if self.engine.acts_as_itself(claimant) || theirs.may_patch(object).await? {
                return Ok(Right::Has);
            }
            Ok::<_, ConnectError>(match scan {
                Some(scan)
                    if self
                        .is_being_granted(scan, claimant, &theirs, object)
                        .await? =>
                {
                    Right::Coming
                }
                // The grant may have been applied between the two questions.
                Some(_) if theirs.may_patch(object).await? => Right::Has,
                _ => Right::Lacks,
            })
        };
        match tokio::time::timeout(PATIENCE, ask).await {
            Ok(Ok(right)) => right,
            Ok(Err(ConnectError::Api(ApiError::NoMatch { .. } | ApiError::InvalidName(_)))) => {
                Right::Lacks
            }
            _ if claimant.spec.kube_config.is_some()
                && self.engine.local.shares_connections_with(target.cluster) =>
            {
                Right::Distant
            }
            _ => Right::Unknown,
        }
    }

    /// The right of the claimant at `place` to write an object on weir's own cluster.
    pub(super) async fn right_at_home(
        &self,
        scan: &ClaimScan,
        place: usize,
        object: &ObjectRef,
    ) -> Right {
        let Some(writer) = scan.claimants[place].spec() else {
            return Right::Lacks;
        };
        let target = Target {
            cluster: &self.engine.local,
            object,
            uid: "",
        };
        self.right(Some(scan), writer, target, object).await
    }
}
