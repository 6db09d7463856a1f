//! Helm's releases, with no knowledge of sources, conditions or Flux's types.
//!
//! A [`Record`] is one revision of a release, as Helm stores it in a Secret. Its digests are those
//! by which helm-controller tells whether a release is its own, and in sync.

mod digest;
mod manifest;
mod record;

pub use digest::{config_digest, go_json_digest, verify_config_digest};
pub use manifest::{ManifestError, parse_manifest};
pub use record::{
    ApplyMethod, DeletePolicy, Hook, HookPhase, HookRun, Info, OutputLogPolicy, Record,
    RecordError, Status, StoredChart, Time, UnknownStatus,
};
