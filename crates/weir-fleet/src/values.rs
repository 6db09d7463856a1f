//! Reads values out of objects that may have any shape.

use weir_yaml::Node;

/// How SOPS starts a value.
pub(crate) const CIPHERTEXT: &str = "ENC[AES256_GCM,";

pub(crate) use weir_engine::release::RANDOM;

/// The string at `path`, or an empty one.
pub(crate) fn text<'a>(node: &'a Node, path: &[&str]) -> &'a str {
    node.lookup(path).and_then(Node::as_str).unwrap_or_default()
}

/// The items of the list at `path`, or none.
pub(crate) fn items<'a>(node: &'a Node, path: &[&str]) -> &'a [Node] {
    node.lookup(path).map_or(&[], Node::items)
}
