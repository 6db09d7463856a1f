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

/// The entries of a Kubernetes Secret.
pub type SecretData = std::collections::BTreeMap<String, Vec<u8>>;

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

/// Text as editors save it: UTF-8, or whatever a byte order mark says.
fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Locks a cache's state. That stays usable after a panic, since it is only ever replaced whole.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
