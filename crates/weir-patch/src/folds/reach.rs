//! Puts back what a transformer edits, so that the rest of the object can stay folded.

use weir_yaml::Node;

use super::store::{Folds, HAS_CONTAINERS, Run};

/// The keys under which kustomize looks for images, wherever they are.
pub const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

impl Folds {
    /// Puts back all that is at the end of a path of keys, which passes through every item of a list.
    pub fn show_path(&mut self, node: &mut Node, keys: &[&str]) {
        let Some((key, rest)) = keys.split_first() else {
            return self.unfold_part(node);
        };
        if node.items().is_empty() {
            self.show_entry(node, key);
            if let Some(child) = node.get_mut(key) {
                self.show_path(child, rest);
            }
            return;
        }
        self.show(node, Run::all_places);
        for item in node.items_mut().into_iter().flatten() {
            self.show_path(item, keys);
        }
    }

    /// Puts back the image of each container, at any depth.
    pub fn show_images(&mut self, node: &mut Node) {
        self.show(node, |run| match run.flags & HAS_CONTAINERS {
            0 => Vec::new(),
            _ => run.places(|stored| stored.tag & HAS_CONTAINERS != 0),
        });
        for list in CONTAINER_LISTS {
            if let Some(list) = node.get_mut(list) {
                self.show_path(list, &["image"]);
            }
        }
        for item in node.items_mut().into_iter().flatten() {
            self.show_images(item);
        }
        for entry in node.entries_mut().into_iter().flatten() {
            self.show_images(&mut entry.value);
        }
    }
}
