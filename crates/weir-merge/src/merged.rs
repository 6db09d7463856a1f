//! What a merge gives.

use crate::report::{Conflict, Warning};

/// A finished merge.
#[derive(Debug, Clone)]
pub struct Merged<T> {
    /// What the local copy becomes.
    pub result: T,
    /// The conflicts that [`Options::prefer`](crate::Options::prefer) settled.
    pub settled: Vec<Conflict>,
    /// What else the owner of the copy should know.
    pub warnings: Vec<Warning>,
}

impl<T> Merged<T> {
    pub(crate) fn map<R>(self, change: impl FnOnce(T) -> R) -> Merged<R> {
        Merged {
            result: change(self.result),
            settled: self.settled,
            warnings: self.warnings,
        }
    }
}
