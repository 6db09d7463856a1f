//! From the text of a manifest to its objects.

use std::collections::VecDeque;
use std::sync::Arc;

use weir_object::Identity;
use weir_yaml::{Kind, Location, Node, Quoting};

use super::log::Files;
use super::site::Site;
use crate::fault::{Cause, Result, require, require_kind};
use crate::lock::lock;

impl Files<'_> {
    /// The objects in `file`, which a kustomization in `directory` lists at `at`.
    pub(crate) fn manifests(
        &self,
        directory: &Site,
        file: &Site,
        at: Location,
    ) -> Result<Arc<[Node]>> {
        self.check_reach(directory, file, at)?;
        let key = file.key();
        let known = lock(&self.manifests).get(&key).cloned();
        if let Some((objects, events)) = known {
            self.repeat(&events, at)?;
            return Ok(objects);
        }
        let (objects, events) = self.journaled(|| {
            let source = self.read(directory, file, at)?;
            self::objects(self, &source.text()?, source.start).map(Arc::<[Node]>::from)
        })?;
        lock(&self.manifests).insert(key, (objects.clone(), events));
        Ok(objects)
    }
}

/// The objects in `text`, with Lists unpacked.
pub(crate) fn objects(files: &Files<'_>, text: &str, start: Location) -> Result<Vec<Node>> {
    unpack(files.documents(text, start)?)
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
