//! Fetching from Git.

mod ancestry;
mod commit;
mod mirror;
mod objects;
mod pack;
mod packet;
mod reference;
mod remote_base;
mod source;
mod submodules;
mod transport;
mod work_tree;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) use commit::{Commit, Signed};
pub(crate) use objects::Objects;
pub(crate) use pack::Bases;
pub use reference::Reference;
pub(crate) use remote_base::BaseState;
pub use remote_base::RemoteBase;
pub(crate) use source::SourceState;
pub use source::{Checkout, GitSource, Provider};
pub use work_tree::WorkTree;

use crate::Limits;
use crate::folder::Folder;
use crate::memory::Account;
use crate::net::Deadline;

/// What one fetch may spend, submodules and retries included.
#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) folder: Arc<Folder>,
    pub(crate) limits: Limits,
    pub(crate) deadline: Deadline,
    pub(crate) account: Account,
    pub(crate) bases: Arc<Bases>,
    pub(crate) tokens: Arc<weir_auth::Tokens>,
    pub(crate) downloaded: Arc<AtomicU64>,
}
