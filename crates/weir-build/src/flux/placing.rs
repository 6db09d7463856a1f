//! Gives lines back to a tree that went through text.

use weir_yaml::Node;

/// `node`, with each part placed where the matching part of `model` is.
pub(super) fn placed_like(mut node: Node, model: &Node) -> Node {
    node.at = model.at;
    for (index, item) in node.items_mut().into_iter().flatten().enumerate() {
        *item = placed_like(
            std::mem::replace(item, Node::null()),
            model
                .items()
                .get(index)
                .unwrap_or(&Node::null().located(model.at)),
        );
    }
    let models: foldhash::HashMap<_, _> = model
        .entries()
        .iter()
        .map(|entry| (entry.key.text(), &entry.value))
        .collect();
    for entry in node.entries_mut().into_iter().flatten() {
        let stand_in = Node::null().located(model.at);
        entry.value = placed_like(
            std::mem::replace(&mut entry.value, Node::null()),
            models.get(entry.key.text()).copied().unwrap_or(&stand_in),
        );
        entry.key.at = entry.value.at;
    }
    node
}
