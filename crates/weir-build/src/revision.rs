//! An object's history.

use std::fmt;

use weir_yaml::{Location, Node};

/// An object as one pass left it.
#[derive(Clone)]
pub struct Revision {
    /// The pass, by kustomize's name for it.
    pub pass: &'static str,
    /// The line that asked for the pass; see [`Build::place`](crate::Build::place).
    pub at: Location,
    /// The object.
    pub node: Node,
}

impl fmt::Debug for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.pass)
    }
}
