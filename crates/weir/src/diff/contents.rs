//! What the server would delete along with a Namespace or a CRD.

use std::collections::{HashMap, HashSet};

use weir_apply::{Container, ObjectRef};

use crate::style::counted;

/// The objects in each container of each cluster.
#[derive(Default)]
pub(super) struct Contents(HashMap<(String, Container), HashSet<String>>);

impl Contents {
    pub(super) fn add(&mut self, cluster: &str, object: &ObjectRef) {
        for container in Container::around(object) {
            let objects = self.0.entry((cluster.to_owned(), container)).or_default();
            objects.insert(object.inventory_id());
        }
    }
}

/// What to say of deleting `container`, if it would take any of the `needed` objects along.
pub(super) fn remark(
    cluster: &str,
    container: Container,
    needed: [&Contents; 2],
) -> Option<String> {
    let key = (cluster.to_owned(), container);
    let objects = needed.iter().filter_map(|contents| contents.0.get(&key));
    let count = HashSet::<_>::from_iter(objects.flatten()).len();
    (count > 0).then(|| format!("it would take along {}", counted(count, "declared object")))
}
