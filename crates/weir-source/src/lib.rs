//! A Git remote or an artifact URL, read as an immutable [`Snapshot`].
//!
//! Everything starts from a [`Cache`]. Calls block, so they must not be made on an async task, and
//! each one that reaches the network ends by its timeout.

mod artifact;
mod cache;
mod error;
mod folder;
mod git;
mod memory;
mod net;
mod signature;
mod slots;
mod snapshot;

pub use artifact::Tarball;
pub use cache::Cache;
pub use error::{Error, ErrorKind};
pub use git::{Checkout, GitSource, Provider, Reference, RemoteBase, WorkTree};
pub use net::LocalUser;
pub use signature::VerifyMode;
pub use snapshot::{Content, ContentId, Entry, Include, Kind, Selection, Snapshot};
pub use weir_auth::SecretData;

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
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 64 << 20,
            snapshot_bytes: 1 << 30,
            memory_bytes: 512 << 20,
        }
    }
}
