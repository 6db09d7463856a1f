//! Whether a claim counts: the claimant must reach that very object, and have the right to patch it.

use weir_apply::{ApiError, Cluster, ObjectRef};

use super::fleet::PATIENCE;
use super::grants::is_being_granted;
use super::scan::{ClaimScan, Right};
use crate::{Access, ConnectError, Identity};

/// A live object. One server can have many addresses, but no two have an object with one UID.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) object: &'a ObjectRef,
    pub(crate) uid: &'a str,
}

/// The claimant's cluster, as its own identity, if that is where `target` is.
pub(super) async fn reach(
    access: &Access,
    claimant: Identity<'_>,
    target: Target<'_>,
) -> Result<Option<Cluster>, ConnectError> {
    let theirs = access.connect(claimant).await?;
    if theirs.shares_connections_with(target.cluster) {
        return Ok(Some(theirs));
    }
    // Its account may be about to get its rights.
    let unconfined = access.unconfined(claimant).await?;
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
    access: &Access,
    scan: Option<&ClaimScan>,
    claimant: Identity<'_>,
    target: Target<'_>,
    object: &ObjectRef,
) -> Right {
    let ask = async {
        let Some(theirs) = reach(access, claimant, target).await? else {
            return Ok(Right::Lacks);
        };
        if access.is_weir(claimant) || theirs.may_patch(object).await? {
            return Ok(Right::Has);
        }
        Ok::<_, ConnectError>(match scan {
            Some(scan) if is_being_granted(access, scan, claimant, &theirs, object).await? => {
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
        _ if claimant.kube_config.is_some()
            && access.local.shares_connections_with(target.cluster) =>
        {
            Right::Distant
        }
        _ => Right::Unknown,
    }
}

/// The right of the claimant at `place` to write an object on weir's own cluster.
pub(super) async fn right_at_home(
    access: &Access,
    scan: &ClaimScan,
    place: usize,
    object: &ObjectRef,
) -> Right {
    let Some(writer) = scan.claimants[place].spec() else {
        return Right::Lacks;
    };
    let target = Target {
        cluster: &access.local,
        object,
        uid: "",
    };
    right(access, Some(scan), writer.identity(), target, object).await
}
