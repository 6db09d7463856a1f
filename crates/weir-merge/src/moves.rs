//! Tells a document that moved from a new one that only has the same name.
//!
//! Each overlay's patch has the name of the object that it edits, so a name proves no move.

use foldhash::{HashMap, HashSet};
use weir_yaml::{Kind, Node, Str};

use crate::guide::Pairs;
use crate::resource::Resource;

/// A key, or in a list the item's name. Items with no name are all one step.
type Path<'a> = Vec<&'a str>;

/// Parts the `pairs` that are in two files and have too little in common.
pub(crate) fn part_strangers(original: &[Resource<'_>], other: &[Resource<'_>], pairs: &mut Pairs) {
    let mut namesakes = HashMap::<_, usize>::default();
    for id in original.iter().filter_map(|resource| resource.tracked) {
        *namesakes.entry(id).or_default() += 1;
    }
    let places = pairs.places.iter().enumerate();
    let moves: Vec<_> = places
        .filter_map(|(at, place)| Some((at, &original[at], &other[(*place)?])))
        .filter(|(_, old, new)| old.file != new.file)
        .collect();
    let mut unrelated_folders = HashSet::default();
    for (at, old, new) in &moves {
        if let Some(id) = old.tracked
            && !new.has_identity_comment()
            && !are_alike(old, new, namesakes[&id] > 1)
        {
            pairs.part(*at);
            unrelated_folders.insert([old.file, new.file].map(folder));
        }
    }
    // The kustomizations of two overlays are often equal.
    for (at, old, new) in &moves {
        if old.tracked.is_none() && unrelated_folders.contains(&[old.file, new.file].map(folder)) {
            pairs.part(*at);
        }
    }
}

fn folder(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// A field that both have scores one, and two if its value is equal too. Half of what the smaller
/// could score is enough, unless the name is known to be shared.
fn are_alike(old: &Resource<'_>, new: &Resource<'_>, has_namesakes: bool) -> bool {
    let [old, new] = [old, new].map(|resource| {
        let mut found = HashMap::default();
        if let Some(data) = resource.syntax.data() {
            collect(data, &mut Vec::new(), &mut found);
        }
        found
    });
    let points = |(path, values)| Some(1 + usize::from(new.get(path)? == values));
    let score: usize = old.iter().filter_map(points).sum();
    match has_namesakes {
        true => old == new || 2 * score > old.len() + new.len(),
        false => score >= old.len().min(new.len()),
    }
}

/// The values in `node` by their paths, without those that only name the object or an item.
fn collect<'a>(node: &'a Node, path: &mut Path<'a>, found: &mut HashMap<Path<'a>, Vec<&'a Str>>) {
    if let ["apiVersion" | "kind"] | ["metadata", "name" | "namespace"] = path[..] {
        return;
    }
    if node.kind() == Kind::Scalar {
        return found.entry(path.clone()).or_default().push(node.text());
    }
    let items = node.items().iter();
    let items = items.map(|item| {
        (
            item.get("name").map_or("", |name| name.text().as_str()),
            item,
        )
    });
    let step = path.last().copied();
    let entries = node.entries().iter();
    let entries = entries.map(|entry| (entry.key.text().as_str(), &entry.value));
    let names_item = |(key, value): &(&str, &Node)| {
        *key == "name" && step == Some(value.text().as_str()) && node.entries().len() > 1
    };
    for (step, child) in items.chain(entries.filter(|entry| !names_item(entry))) {
        path.push(step);
        collect(child, path, found);
        path.pop();
    }
}
