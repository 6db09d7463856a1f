//! Keeps an object small while many patches are applied to it.
//!
//! Every patch walks its whole object, as in kustomize, so thousands that grow one would cost their
//! square. But a walk changes most members of a long list or mapping only once. After that they are
//! *folded* away: neighbours go into a run, and one stand-in member takes the run's place. Patches
//! are then applied as ever, and only the members that one names or selects are put back for it.

mod prepare;
mod reach;
mod read;
mod sieve;
mod store;

pub use reach::CONTAINER_LISTS;
pub(crate) use sieve::Sieve;
pub use store::Folds;
