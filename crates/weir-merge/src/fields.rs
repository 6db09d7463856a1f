//! The three-way merge of one document's data.

use foldhash::HashMap;
use weir_object::Identity;
use weir_yaml::{Entry, Kind, Node};

use crate::data::{Equality, fields, weave};
use crate::guide::Guide;
use crate::options::{Options, Prefer};
use crate::report::Conflict;

/// Mappings whose entries have nothing to do with each other. Taking the last one out takes the
/// mapping along, which is no verdict on what the other side added to it.
const BAGS: [&str; 6] = [
    "labels",
    "annotations",
    "data",
    "stringData",
    "binaryData",
    "nodeSelector",
];

/// The original, updated and local versions of a value.
type Versions<'n> = [Option<&'n Node>; 3];

/// The merged data, and its conflicts. They have no file or resource yet, and lines count from the
/// start of the local document.
pub(crate) fn merge(
    original: Option<&Node>,
    updated: &Node,
    local: &Node,
    guide: Guide<'_>,
    options: &Options,
) -> (Node, Vec<Conflict>) {
    let mut merger = Merger {
        equality: Equality::new(options),
        prefer: options.prefer,
        path: Vec::new(),
        line: local.at.line,
        secret: false,
        conflicts: Vec::new(),
    };
    let merged = merger.value([original, Some(updated), Some(local)], guide);
    (merged.unwrap_or_else(|| local.clone()), merger.conflicts)
}

/// Whether SOPS has sealed a document with a checksum of all its values, in their order.
pub(crate) fn is_sealed(document: &Node) -> bool {
    document.lookup(&["sops", "mac"]).is_some()
}

fn is_secret(node: &Node) -> bool {
    node.get("kind").is_some_and(|kind| kind.text() == "Secret")
        && Identity::of(node).group.is_empty()
}

fn holds_secret(node: &Node) -> bool {
    let values = node.entries().iter().map(|entry| &entry.value);
    (is_secret(node) && (node.get("data").or(node.get("stringData"))).is_some())
        || node.items().iter().chain(values).any(holds_secret)
}

enum Step {
    Field(weir_yaml::Str),
    Item(String),
}

struct Merger {
    equality: Equality,
    prefer: Option<Prefer>,
    path: Vec<Step>,
    /// The line of the nearest value that the local document has.
    line: u32,
    /// Whether the path leads into a Secret.
    secret: bool,
    conflicts: Vec<Conflict>,
}

impl Merger {
    fn value(&mut self, versions: Versions<'_>, guide: Guide<'_>) -> Option<Node> {
        let [_, updated, local] = versions;
        if let Some(side) = self.undisputed(versions) {
            return side.cloned();
        }
        let present = versions
            .map(|version| version.filter(|node| self.equality.preserve_nulls || !node.is_null()));
        if present.map(|version| version.is_some()) != versions.map(|version| version.is_some()) {
            let [before, theirs, ours] = present;
            let same = |a, b| self.equality.same_or_both_absent(a, b);
            if same(before, theirs) || same(theirs, ours) {
                return local.cloned();
            } else if same(before, ours) {
                return updated.cloned();
            }
        }
        let outer = (self.line, self.secret);
        self.line = local.map_or(self.line, |node| node.at.line);
        self.secret |= present.into_iter().flatten().any(is_secret);
        let merged = match self.by_parts(present, guide) {
            // What one side removed does not come back empty.
            Some(rest) if rest.is_void() && (present[1].is_none() || present[2].is_none()) => {
                if present[2].is_none() {
                    local.cloned()
                } else {
                    updated.cloned()
                }
            }
            Some(merged) => Some(merged),
            None => self.conflict(versions).cloned(),
        };
        (self.line, self.secret) = outer;
        merged
    }

    /// The version that stands, unless both sides changed it in different ways.
    fn undisputed<'n>(&self, [original, updated, local]: Versions<'n>) -> Option<Option<&'n Node>> {
        let same = |a, b| self.equality.same_or_both_absent(a, b);
        if same(original, updated) || same(updated, local) {
            Some(local)
        } else {
            same(original, local).then_some(updated)
        }
    }

    /// Merges a value that has parts which can be told apart.
    fn by_parts(&mut self, versions: Versions<'_>, guide: Guide<'_>) -> Option<Node> {
        let [original, updated, local] = versions;
        let kind = updated.or(local)?.kind();
        let alike = |version: Option<&Node>| version.is_none_or(|node| node.kind() == kind);
        let on_both_sides = updated.is_some() && local.is_some();
        if !alike(local) || !(on_both_sides || alike(original)) {
            return None;
        }
        let empty = Node::empty(kind);
        let versions = versions.map(|version| version.unwrap_or(&empty));
        let in_bag =
            matches!(self.path.last(), Some(Step::Field(name)) if BAGS.contains(&name.as_str()));
        match kind {
            Kind::Map if versions.into_iter().any(is_sealed) => None,
            Kind::Map if on_both_sides || in_bag => Some(self.map(versions, guide)),
            Kind::List if on_both_sides || !matches!(self.path.last(), Some(Step::Item(_))) => {
                self.list(versions, guide)
            }
            _ => None,
        }
    }

    fn map(&mut self, versions: [&Node; 3], guide: Guide<'_>) -> Node {
        let [_, updated, local] =
            versions.map(|map| map.entries().iter().map(|entry| entry.key.text()));
        let keys: HashMap<_, _> = versions
            .iter()
            .flat_map(|map| map.entries())
            .map(|entry| (entry.key.text(), &entry.key))
            .collect();
        let values = versions.map(fields);
        let mut entries = Vec::new();
        for name in weave(&local.collect::<Vec<_>>(), updated) {
            self.path.push(Step::Field(name.clone()));
            let merged = self.value(
                values.each_ref().map(|side| side.get(name).copied()),
                guide.field(name),
            );
            entries.extend(merged.map(|value| Entry {
                key: keys[name].clone(),
                value,
            }));
            self.path.pop();
        }
        Node::map(entries)
    }

    fn list(&mut self, versions: [&Node; 3], guide: Guide<'_>) -> Option<Node> {
        let [original, updated, local] = versions.map(|list| guide.keys(list.items()));
        let keys = [original?, updated?, local?];
        let items: [HashMap<&String, &Node>; 3] =
            [0, 1, 2].map(|side| keys[side].iter().zip(versions[side].items()).collect());
        let mut merged = Vec::new();
        for key in self.order(&keys, &items) {
            let versions = items.each_ref().map(|side| side.get(key).copied());
            let guide = guide.item(versions[1].or(versions[2])?);
            self.path.push(Step::Item(key.clone()));
            merged.extend(self.value(versions, guide));
            self.path.pop();
        }
        Some(Node::list(merged))
    }

    /// The order of a keyed list is data too: init containers run in it.
    fn order<'k>(
        &mut self,
        keys: &'k [Vec<String>; 3],
        items: &[HashMap<&String, &Node>; 3],
    ) -> Vec<&'k String> {
        let everywhere = |key: &&String| items.iter().all(|side| side.contains_key(key));
        let orders = keys
            .each_ref()
            .map(|side| Node::list(side.iter().filter(everywhere).map(Node::string).collect()));
        let versions = orders.each_ref().map(Some);
        let chosen = self
            .undisputed(versions)
            .unwrap_or_else(|| self.conflict(versions));
        let [_, updated, local] = keys;
        let stays = chosen.is_some_and(|order| order.is_clone_of(&orders[2]));
        let (base, other) = if stays {
            (local, updated)
        } else {
            (updated, local)
        };
        weave(&base.iter().collect::<Vec<_>>(), other)
    }

    fn conflict<'n>(&mut self, versions: Versions<'n>) -> Option<&'n Node> {
        let path = self.spell_path();
        // `kubectl apply` copies a Secret's data into an annotation.
        let harmless = path.starts_with("metadata.labels") || path == "type";
        let hidden = (self.secret && !harmless)
            || path.starts_with("secretGenerator")
            || versions.into_iter().flatten().any(holds_secret);
        let show = |node: &Node| match node.kind() {
            _ if is_sealed(node) => "(a document encrypted with SOPS)".to_owned(),
            _ if hidden => "(a secret value)".to_owned(),
            Kind::Scalar if node.is_null() && node.text().is_empty() => "(empty)".to_owned(),
            _ => node.to_json().to_string(),
        };
        self.conflicts.push(Conflict {
            file: String::new(),
            line: self.line,
            resource: String::new(),
            path,
            values: versions.map(|version| version.map(show)),
        });
        versions[if self.prefer == Some(Prefer::Upstream) {
            1
        } else {
            2
        }]
    }

    fn spell_path(&self) -> String {
        let bare = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        let steps = self.path.iter().map(|step| match step {
            Step::Field(name) if bare(name) => format!(".{name}"),
            Step::Field(name) => format!("[{name:?}]"),
            Step::Item(key) => format!("[{key}]"),
        });
        steps.collect::<String>().trim_start_matches('.').to_owned()
    }
}
