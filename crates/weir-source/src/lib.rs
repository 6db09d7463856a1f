//! Sources, read as an immutable [`Snapshot`] of files or as one [`Blob`]: Git remotes, [`oci`]
//! registries, Helm repositories ([`helm_repo`]), [`bucket`]s and artifact URLs.
//!
//! Everything starts from a [`Cache`]. Calls block, so they must not be made on an async task, and
//! each one that reaches the network ends by its timeout.

mod artifact;
pub mod bucket;
mod cache;
mod error;
mod folder;
mod git;
pub mod helm_repo;
mod memory;
mod net;
pub mod oci;
mod shared;
mod signature;
mod slots;
mod snapshot;
mod store;

pub use artifact::{Blob, BlobReader, Tarball};
pub use cache::Cache;
pub use error::{Error, ErrorKind};
pub use git::{Checkout, GitSource, Provider, Reference, RemoteBase, WorkTree};
pub use memory::Room;
pub use net::LocalUser;
pub use signature::VerifyMode;
pub use snapshot::{Content, ContentId, Entry, Include, Kind, Selection, Snapshot, TOOL_PATTERNS};
pub use weir_auth::SecretData;
pub use weir_cloud::{Identity, Provider as Cloud};

use weir_auth::lock;
use weir_auth::secret::text;

type Result<T> = std::result::Result<T, Error>;

/// Sizes past which input is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest file that is read. A larger one does no harm until something reads it.
    pub file_bytes: u64,
    /// The largest snapshot, and the most that is downloaded for one.
    pub snapshot_bytes: u64,
    /// The memory of all fetches, downloads and indexes of one [`Cache`], by an estimate.
    pub memory_bytes: usize,
    /// The largest index of a Helm repository, uncompressed.
    pub index_bytes: u64,
    /// The largest package of a chart that is downloaded.
    pub chart_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 64 << 20,
            snapshot_bytes: 1 << 30,
            memory_bytes: 512 << 20,
            index_bytes: 100 << 20,
            chart_bytes: 10 << 20,
        }
    }
}
