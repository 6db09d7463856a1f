//! From the text of a manifest to its objects.

use std::collections::VecDeque;

use rayon::prelude::*;
use weir_object::Identity;
use weir_yaml::{Dialect, Document, Kind, Location, Node, Quoting};

use crate::error::{Cause, Result, WarningKind, require, require_kind};
use crate::files::Files;

/// A shorter text is parsed sooner than it is handed to another thread.
const PARALLEL_BYTES: usize = 32 << 10;

/// The objects in `text`, with Lists unpacked.
pub(crate) fn objects(files: &Files<'_>, text: &str, start: Location) -> Result<Vec<Node>> {
    unpack(documents(files, text, start)?)
}

/// The value of each document in `text`, null ones included.
pub(crate) fn documents(files: &Files<'_>, text: &str, start: Location) -> Result<Vec<Node>> {
    let options = files.parse_options(start, Dialect::Manifest);
    let documents = weir_yaml::documents(text, &options)?;
    let parse = |document: &Document<'_>| -> Result<Node> {
        let parsed = document.parse(&options)?;
        if let Some(at) = parsed.unread {
            files.warn(
                at,
                WarningKind::Ignored,
                "text from here to the next `---` line is ignored, since the document has ended",
            );
        }
        Ok(parsed.root)
    };
    if text.len() < PARALLEL_BYTES {
        return documents.iter().map(parse).collect();
    }
    // One task each, since the few huge documents of a file, its CRDs, tend to stand together.
    // Collecting every outcome first makes the reported error the earliest one.
    documents
        .par_iter()
        .with_max_len(1)
        .map(parse)
        .collect::<Vec<_>>()
        .into_iter()
        .collect()
}

/// The objects among `documents`. The items of a List follow all other objects, unless the List
/// is alone in its file.
pub(crate) fn unpack(documents: Vec<Node>) -> Result<Vec<Node>> {
    let lone_list = match &documents[..] {
        [only] if matches!(Identity::of(only).kind, "List" | "ResourceList") => only.get("items"),
        _ => None,
    };
    let mut queue: VecDeque<Node> = match lone_list {
        Some(items) => items.items().iter().cloned().collect(),
        None => documents.into(),
    };
    let mut objects = Vec::with_capacity(queue.len());
    while let Some(node) = queue.pop_front() {
        if node.is_void() {
            continue;
        }
        check_names(&node)?;
        match node
            .get("items")
            .filter(|_| Identity::of(&node).kind.ends_with("List"))
        {
            Some(items) => {
                require_kind(items, Kind::List)?;
                queue.extend(items.normalize(Quoting::Always)?.items().iter().cloned());
            }
            None => objects.push(node),
        }
    }
    Ok(objects)
}

/// Fails unless `object` has a kind and, if it is not a List, a name.
pub(crate) fn check_names(object: &Node) -> Result<()> {
    require(
        object.kind() == Kind::Map,
        object.at,
        "expected a Kubernetes object, with `kind` and `metadata.name`",
    )?;
    let id = Identity::of(object);
    if id.kind.is_empty() {
        Err(Cause::Incomplete("kind").at(object.at))
    } else if id.name.is_empty() && !id.kind.ends_with("List") {
        Err(Cause::Incomplete("metadata.name").at(object.at))
    } else {
        Ok(())
    }
}
