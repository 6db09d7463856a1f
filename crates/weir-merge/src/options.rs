//! What a merge is given.

use std::collections::BTreeMap;

/// The contents of a folder, by path within it.
pub type Tree = BTreeMap<String, Vec<u8>>;

/// One of the three inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The release that the local copy was made from.
    Original,
    /// The new release.
    Updated,
    /// The edited copy.
    Local,
}

/// Who wins a conflict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prefer {
    /// The new release.
    Upstream,
    /// The edited copy.
    Local,
}

/// How to merge.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Settles conflicts, which are otherwise an [`Error::Conflicts`](crate::Error::Conflicts).
    pub prefer: Option<Prefer>,
    /// Makes `null`, an empty value and an absent field three different things.
    pub preserve_nulls: bool,
    /// CustomResourceDefinitions, which go before any in the inputs.
    pub crds: Vec<weir_yaml::Node>,
    /// The bounds on each document.
    pub limits: weir_yaml::Limits,
}
