//! How long a change by hand lasts.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use crate::bed::Bed;
use crate::fleet::{Kind, holds};

pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// Each is made to another app, so that none looks like a controller that fights back.
const TRIALS: usize = 5;

/// The slowest repair of each sort, or nothing if one did not come in time.
pub(crate) struct Repairs {
    pub(crate) edit: Option<Duration>,
    pub(crate) deletion: Option<Duration>,
}

pub(crate) fn measure(bed: &Bed) -> Result<Repairs> {
    let edit = json!({"spec": {"replicas": 9}});
    Ok(Repairs {
        edit: slowest(bed, Kind::Deployment, async |path| {
            bed.stage.api.merge(path, &edit).await
        })?,
        deletion: slowest(bed, Kind::ConfigMap, async |path| {
            bed.stage.api.delete(path).await
        })?,
    })
}

fn slowest(
    bed: &Bed,
    kind: Kind,
    damage: impl AsyncFn(&str) -> Result<()>,
) -> Result<Option<Duration>> {
    let size = bed.fleet.size();
    let mut slowest = Duration::ZERO;
    for app in (0..size).step_by(size.div_ceil(TRIALS)) {
        let (path, wanted) = (kind.path(app), bed.fleet.object(kind, app));
        let start = Instant::now();
        bed.stage.runtime.block_on(damage(&path))?;
        match bed
            .stage
            .poll(&path, PATIENCE, |live| holds(live, &wanted))?
        {
            Some(repaired) => slowest = slowest.max(repaired - start),
            None => return Ok(None),
        }
    }
    Ok(Some(slowest))
}
