//! Helm's releases, with no knowledge of sources, conditions or Flux's types.
//!
//! A [`Record`] is one revision of a release, as Helm stores it in a Secret. Its digests are those
//! by which helm-controller tells whether a release is its own, and in sync. [`Storage`] has a
//! release's records and runs their hooks, and a [`Delivery`] writes their objects.

mod client_side;
mod delivery;
mod digest;
mod error;
mod groundwork;
mod hooks;
mod manifest;
mod note;
mod objects;
mod record;
mod storage;

pub use delivery::Delivery;
pub use digest::{config_digest, go_json_digest, verify_config_digest};
pub use error::Error;
pub use groundwork::{create_namespace, install_crds};
pub use hooks::{HookOptions, Waiter};
pub use manifest::{ManifestError, parse_manifest};
pub use note::{Action, Address, Finding, Inputs, Note, ObjectSet, Question, Replaced, Stage};
pub use objects::{Object, Unserved};
pub use record::{
    ApplyMethod, DeletePolicy, Hook, HookPhase, HookRun, Info, OutputLogPolicy, Record,
    RecordError, Status, StoredChart, Time, UnknownStatus,
};
pub use storage::{Revision, Storage};
