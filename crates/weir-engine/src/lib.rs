//! Joins the steps: a Kustomization and its inputs become a [`Build`], and a [`Rollout`] takes
//! that to a cluster plan by plan. [`release`] does the like for a HelmRelease.
//! Nothing here watches, writes status or prints.

mod access;
mod applied;
mod applier;
mod approval;
mod blocking;
mod build;
mod checks;
mod claims;
mod coalesce;
mod dependencies;
mod deposit;
mod digest;
mod dry_run;
mod engine;
mod finished_jobs;
mod former;
mod held_change;
mod inventory_room;
mod kustomization;
mod lanes;
mod object_keys;
mod outline;
mod preview;
mod prune;
mod redact;
pub mod release;
mod resource;
mod rollout;
mod settings;
mod timing;
mod wait_for;

pub use access::{Access, Configs, ConnectError, Identity, Need, ReadError};
pub use applied::{Applied, Repaired};
pub use approval::Approval;
pub use blocking::blocking;
pub use build::inputs::{BuildInputs, ChartAccess, Directory, Remotes, SnapshotFiles};
pub use build::{Build, BuildError, StoredBuild, drop_nulls};
pub use checks::{Checks, SpecError, health_rules};
pub use claims::{
    AsKustomization, AsRelease, Asker, ChartState, ClaimScan, Claims, Files, FleetView, News,
    PATIENCE, ReleaseView, Upcoming,
};
pub use coalesce::Coalescer;
pub use dependencies::Requirement;
pub use deposit::{Deposit, DepositError};
pub use engine::Engine;
pub use finished_jobs::JOBS_FINISHED;
pub use former::{Former, Plain};
pub use held_change::{Edit, Effect, HeldChange};
pub use kustomization::{KustomizationRef, STANDS_IN_FOR};
use kustomization::{is_kustomization, owner_object};
pub use preview::Preview;
pub use prune::{APPROVE_PRUNE, PRUNE_HELD, PruneHold, Pruning, Purpose, Successor, Unapproved};
pub use redact::mask_secret_values;
pub use release::ReleaseRef;
pub use resource::{ResourceRef, UnknownMode};
pub use rollout::{Rollout, RolloutError};
pub use settings::{CloudSettings, Settings};
pub use timing::{
    APPROVE, BadSpan, CHANGE_HELD, Closed, FREEZE, MODE, Timing, WINDOW, change_digest,
};
pub use wait_for::{Awaited, BadWait, Obstacle, WAIT_FOR};
pub use weir_cloud::Keeping;

/// A panic fails one Kustomization, and must not lock the others out.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
