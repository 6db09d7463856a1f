//! `*` in the path of a JSON patch, which on a list stands for each of its items.

use weir_object::{Identity, Schema, Schemas};
use weir_yaml::{Kind, Node, Str};

use crate::extensions::keys::{agree, key_of};
use crate::folds::{Folds, Sieve};

/// The plain operations that `operation` stands for, or `None` if no `*` of its path is on a list.
///
/// Later items come first, so that removing one does not move the rest. With them comes the count
/// of their nodes, and none are made once that passes `room`.
pub(crate) fn fan_out(
    operation: &Node,
    object: &Node,
    folds: &Folds,
    schemas: &Schemas,
    room: usize,
) -> Option<(Vec<Node>, usize)> {
    let path = operation
        .get("path")?
        .as_str()
        .filter(|path| path.contains("/*"))?;
    let mut walk = Walk {
        operation,
        folds,
        path: String::new(),
        chosen: Vec::new(),
        fans_out: false,
        found: Vec::new(),
        nodes: 0,
        room,
    };
    let steps: Vec<&str> = path.split('/').skip(1).collect();
    walk.step(Some(object), schemas.of(&Identity::of(object)), &steps);
    walk.fans_out.then_some((walk.found, walk.nodes))
}

struct Walk<'o> {
    operation: &'o Node,
    folds: &'o Folds,
    /// The steps taken, with an index for each `*`.
    path: String,
    /// Those indexes.
    chosen: Vec<usize>,
    fans_out: bool,
    found: Vec<Node>,
    nodes: usize,
    room: usize,
}

impl Walk<'_> {
    fn step(&mut self, node: Option<&Node>, schema: Option<Schema<'_>>, steps: &[&str]) {
        let node = node.filter(|node| !node.is_null());
        let is_list = node.is_some_and(|node| node.kind() == Kind::List);
        let folds = self.folds;
        let under_star = !self.chosen.is_empty();
        let adds = self
            .operation
            .get("op")
            .is_some_and(|op| op.text() == "add");
        match (steps, node) {
            _ if self.fans_out && self.nodes > self.room => {}
            (["*"], _) if adds => self.emit("/*", None),
            (["*", rest @ ..], Some(list)) if is_list => {
                self.fans_out = true;
                for (at, item) in folds
                    .items(list, Sieve::default())
                    .into_iter()
                    .enumerate()
                    .rev()
                {
                    self.chosen.push(at);
                    self.descend(
                        &at.to_string(),
                        Some(item),
                        schema.and_then(Schema::items),
                        rest,
                    );
                    self.chosen.pop();
                }
            }
            // An absent list has no items, but an absent field that is not known as one may be a typo.
            (["*", ..], None) if under_star || schema.and_then(Schema::merge_keys).is_some() => {
                self.fans_out = true
            }
            (["0" | "-"], None) if adds && under_star => {
                let value = self
                    .operation
                    .get("value")
                    .cloned()
                    .unwrap_or_else(Node::null);
                self.emit("", Some(Node::list(vec![value]).located(self.operation.at)));
            }
            ([_], Some(list)) if adds && under_star && is_list && self.is_present(list, schema) => {
            }
            ([step, rest @ ..], Some(list)) if is_list => {
                let item = folds.item(list, step);
                self.descend(step, item, schema.and_then(Schema::items), rest);
            }
            ([step, rest @ ..], _) => {
                let name = step.replace("~1", "/").replace("~0", "~");
                match node {
                    Some(map) => self.descend(
                        step,
                        folds.entry(map, &name),
                        schema.and_then(|schema| schema.field(&name)),
                        rest,
                    ),
                    None => self.emit(&format!("/{}", steps.join("/")), None),
                }
            }
            ([], _) => self.emit("", None),
        }
    }

    fn descend(
        &mut self,
        step: &str,
        node: Option<&Node>,
        schema: Option<Schema<'_>>,
        rest: &[&str],
    ) {
        let length = self.path.len();
        self.path.extend(["/", step]);
        self.step(node, schema, rest);
        self.path.truncate(length);
    }

    /// Whether `list` has an item with the key of the one to add: the schema's key, or else `name`.
    fn is_present(&self, list: &Node, schema: Option<Schema<'_>>) -> bool {
        let by_name = [Str::new_inline("name")];
        let names = schema.and_then(Schema::merge_keys).unwrap_or(&by_name);
        let value = self.operation.get("value");
        let Some((value, key)) = value.and_then(|it| Some((it, key_of(it, names)?))) else {
            return false;
        };
        let first = match names.first() {
            Some(name) => value.get(name).map(|part| (name.as_str(), part)),
            None => Some(("", value)),
        };
        let first = first.filter(|(_, part)| part.kind() == Kind::Scalar && !part.is_null());
        let sieve = Sieve::new(first.map(|(field, part)| (field, part.text().as_str())));
        let items = self.folds.items(list, sieve).into_iter();
        items
            .filter_map(|item| key_of(item, names))
            .any(|other| agree(&key, &other))
    }

    fn emit(&mut self, rest: &str, value: Option<Node>) {
        let mut operation = self.operation.clone();
        operation.insert("path", Node::string([&self.path, rest].concat()));
        if let Some(value) = value {
            operation.insert("value", value);
        }
        // Each `*` of `from` is the same item as the one in its place in `path`.
        if let Some(from) = self.operation.get("from").and_then(Node::as_str) {
            let mut chosen = self.chosen.iter().map(usize::to_string);
            let steps = from.split('/').map(|step| {
                (step == "*")
                    .then(|| chosen.next())
                    .flatten()
                    .unwrap_or(step.into())
            });
            operation.insert("from", Node::string(steps.collect::<Vec<_>>().join("/")));
        }
        self.nodes += operation.size().nodes;
        self.found.push(operation);
    }
}
