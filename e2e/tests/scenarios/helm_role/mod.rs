//! weir in helm-controller's place, and beside it.

mod definition;
mod handover;
mod shards;
mod stand_in;

use anyhow::Result;

use crate::releases::bed::*;

const LEASE: &str = "helm-controller-leader-election";
const ELECTED: &str = "--enable-leader-election";

/// Asserts that nobody acts on `app`, for as long as two commits take to apply.
fn is_left_alone(bed: &Bed) -> Result<()> {
    let (token, records) = (bed.request("hr/app")?, bed.records()?);
    bed.deploy(&config_map("a", "1"), "")?;
    bed.update(&config_map("a", "2"))?;
    assert_ne!(
        bed.get("hr/app")?["status"]["lastHandledReconcileAt"],
        token
    );
    assert_eq!(bed.records()?, records);
    Ok(())
}
