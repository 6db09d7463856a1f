//! Runs the real `weir` against a real control plane and real Git servers, and judges it by what
//! kubectl and flux show.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod api_faults;
mod apply;
mod artifacts;
mod bench;
mod broken_owners;
mod chaos;
mod containers;
mod dependencies;
mod drift;
mod emptiness;
mod equivalence;
mod failures;
mod far_moves;
mod flux_cli;
mod from_flux;
mod gates;
mod git;
mod health;
mod holds;
mod hostile;
mod image;
mod incremental;
mod install;
mod late_claims;
mod leading;
mod manifests;
mod monitoring;
mod moves;
mod new_cluster;
mod node;
mod objects;
mod observe;
mod operating;
mod page;
mod patch_only;
mod preview;
mod prune;
mod prune_guard;
mod recipes;
mod reinstall;
mod sandbox;
mod secrets;
mod serving;
mod shards;
mod sharing;
mod source_faults;
mod stale;
mod succession;
mod sync;
mod teardown;
mod tenancy;
mod webhook;
mod world;
