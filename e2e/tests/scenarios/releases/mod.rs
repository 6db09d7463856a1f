//! HelmRelease, judged by what kubectl, helm and flux show.

mod applying;
pub(crate) mod bed;
mod dependencies;
mod drift;
mod failed_moves;
mod failures;
mod fleet;
mod hooks;
mod inputs;
mod lifecycle;
mod moves;
mod options;
mod others;
mod tenancy;
