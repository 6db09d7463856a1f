//! The schema of one type.

use std::collections::HashMap;

use weir_yaml::{Node, Str};

/// The schema of one version of a kind.
#[derive(Clone)]
pub(crate) struct Schema {
    pub(super) root: Node,
    /// What a `$ref` can name.
    pub(super) definitions: HashMap<Str, Node>,
    pub(crate) is_namespaced: bool,
    pub(crate) is_built_in: bool,
    /// Whether the cluster may have a later one, so that only a near spelling shows a name to be wrong.
    pub(super) may_have_grown: bool,
}

impl Schema {
    /// It admits any content, and so checks only `metadata`.
    pub(crate) fn open() -> Self {
        Self {
            root: Node::null(),
            definitions: HashMap::new(),
            is_namespaced: false,
            is_built_in: false,
            may_have_grown: false,
        }
    }
}

/// What is known of an object's type.
pub(crate) enum Type {
    Known(Schema),
    /// The server would not know it, for this reason.
    Unserved(String),
    Unknown,
}
