//! Labels and annotations that stay equal after they are added.
//!
//! When one pass adds a label in several places of an object, kustomize puts the same node in all
//! of them. A later patch, replacement or var that changes it in one place changes it everywhere,
//! selectors included. Selectors are immutable, so a build that differed here could not be applied.

use std::convert::Infallible;

use weir_yaml::{Node, Str};

/// The values in one object that stand in several places, each marked by its [`Node::twin`].
#[derive(Debug, Clone, Default)]
pub(crate) struct Twins {
    /// Each as it was last seen.
    values: Vec<Node>,
    marks_used: u32,
}

impl Twins {
    /// A mark that nothing in the object has yet.
    pub(crate) fn new_mark(&mut self) -> u32 {
        self.marks_used += 1;
        self.marks_used
    }

    /// Starts to follow a marked value. Values must come in the order of their marks.
    pub(crate) fn follow(&mut self, value: Node) {
        self.values.push(value);
    }

    /// Lets every place go its own way.
    pub(crate) fn forget(&mut self) {
        self.values.clear();
    }

    /// Spreads what an edit did in one place to the others. Of several changes the last in the
    /// order of keys wins, since a merge goes in that order.
    pub(crate) fn spread(&mut self, object: &mut Node) {
        if self.values.is_empty() {
            return;
        }
        let mut changes = Vec::new();
        self.find_changes(object, &mut Vec::new(), &mut changes);
        if changes.is_empty() {
            return;
        }
        changes.sort_by(|a, b| a.0.cmp(&b.0));
        for (_, index, value) in changes {
            self.values[index] = value;
        }
        rewrite(object, &|node| Some(self.values[self.index(node)?].clone()));
    }

    fn index(&self, node: &Node) -> Option<usize> {
        self.values
            .binary_search_by_key(&node.twin, |value| value.twin)
            .ok()
    }

    fn find_changes<'a>(
        &self,
        node: &'a Node,
        path: &mut Vec<&'a Str>,
        changes: &mut Vec<(Vec<Str>, usize, Node)>,
    ) {
        let is_changed = |index: &usize| {
            (self.values[*index].text(), self.values[*index].at) != (node.text(), node.at)
        };
        if let Some(index) = self.index(node).filter(is_changed) {
            changes.push((path.iter().copied().cloned().collect(), index, node.clone()));
        }
        node.items()
            .iter()
            .for_each(|item| self.find_changes(item, path, changes));
        for entry in node.entries() {
            path.push(entry.key.text());
            self.find_changes(&entry.value, path, changes);
            path.pop();
        }
    }
}

/// Makes everything in `node` a value of its own, as a copy is.
pub(crate) fn unmark(node: &mut Node) {
    rewrite(node, &|marked| {
        let mut plain = marked.clone();
        plain.twin = 0;
        Some(plain)
    });
}

fn rewrite(node: &mut Node, change: &dyn Fn(&Node) -> Option<Node>) {
    fn rewritten(
        node: &Node,
        change: &dyn Fn(&Node) -> Option<Node>,
    ) -> Result<Option<Node>, Infallible> {
        if node.twin == 0 {
            node.map_children(|child| rewritten(child, change))
        } else {
            Ok(change(node))
        }
    }
    if let Ok(Some(changed)) = rewritten(node, change) {
        *node = changed;
    }
}
