//! Has a run wait for the objects that its owner's annotation names.

use weir_api::FluxResource;
use weir_engine::{Checks, Engine, Identity, ResourceRef, WAIT_FOR};

use super::dependencies::Unmet;
use crate::runtime::run::Run;

/// Fails on the first that is not healthy, and arranges for a run when that one changes.
pub(crate) async fn require<K: FluxResource>(
    run: &mut Run<'_, K>,
    engine: &Engine,
    (owner, identity): (ResourceRef<'_, K>, Identity<'_>),
    checks: &Checks,
) -> Result<(), Unmet> {
    let Some(annotation) = owner.annotation(WAIT_FOR) else {
        return Ok(());
    };
    match Box::pin(engine.first_obstacle(identity, annotation, checks)).await {
        Some(obstacle) => {
            run.wake_when(obstacle.news);
            Err(Unmet::Blocked(obstacle.message))
        }
        None => Ok(()),
    }
}
