//! Makes a cluster hold a set of objects: plans and executes server-side applies, prunes, and
//! judges health.
//!
//! Planning only reads and dry-runs. Every write is a step of a [`Plan`] or a [`PrunePlan`], so
//! a caller can record or show it first. Only a release, which has its own record, uses a [`Writer`].

mod applier;
mod changes;
mod client;
mod cluster;
mod container;
mod contents;
mod definition;
mod discovery;
mod drift;
mod empty;
mod error;
mod execute;
mod expression;
mod fields;
mod forecast;
mod guard;
mod handover;
mod health;
mod ignore;
mod inquiry;
mod manifest;
mod merge_patch;
mod merged;
mod misspelling;
mod normalize;
mod order;
mod ownership;
mod patch_only;
mod plan;
mod prune;
mod recreate;
mod reference;
mod sighting;
mod takeover;
mod trial;
mod unblock;
mod unknown_fields;
mod wave;
mod writer;

pub use applier::{Action, Applier, Change, Options, Outcome, Rivals, Stance};
pub use client::{
    Bearer, ClientError, PluginFault, TokenSource, client_builder, client_config,
    client_with_tokens,
};
pub use cluster::{ApiError, Cluster, with_deadline};
pub use container::{Container, may_hold_data};
pub use contents::ListError;
pub use drift::{Drift, Fight, Ledger, Repairs};
pub use error::Error;
pub use expression::{Expression, ExpressionError};
pub use forecast::{Expected, Forecast};
pub use guard::{Content, Doubt, Guard, Need};
pub use health::{
    Blocker, CustomRule, Health, HealthError, HealthRules, JobOutcomes, Progress, Wait,
};
pub use ignore::IgnoreRule;
pub use manifest::{Manifest, Origin, Packed, Unplaced};
pub use merge_patch::between as merge_patch_between;
pub use order::{Stage, apply_order};
pub use ownership::{Owner, OwnerKind, ReleaseName};
pub use plan::Plan;
pub use prune::PrunePlan;
pub use reference::ObjectRef;
pub use sighting::Sighting;
pub use wave::{BadWave, WAVE, is_wave_job, wave_of, waves};
pub use writer::{METADATA_ONLY, Verb, Writer};

/// A panic fails one Kustomization, and must not lock the others out.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
