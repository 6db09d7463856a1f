//! JSON patches (RFC 6902), as lenient as kustomize's: `replace` may add a key, and a negative
//! index counts from the end.

use weir_object::Schemas;
use weir_yaml::{Kind, Limits, Location, Node, Str};

use crate::extensions::check_operation;
use crate::extensions::wildcard::fan_out;
use crate::{Error, Problem};

/// A list of operations.
#[derive(Debug, Clone)]
pub struct JsonPatch(Vec<Node>);

impl JsonPatch {
    /// The patch that `list` holds. An operation is checked when it is applied, as in kustomize,
    /// where a faulty patch that selects nothing does no harm.
    pub fn new(list: &Node) -> Result<Self, Error> {
        let stray = list
            .items()
            .iter()
            .find(|item| item.kind() != Kind::Map && !item.is_null());
        match stray.or((list.kind() != Kind::List).then_some(list)) {
            Some(node) => Err(Problem::NotOperations.at(node.at)),
            None => Ok(Self(list.items().to_vec())),
        }
    }

    /// Where the operations are whose `*` stands for the items of a list in `object`.
    pub fn wildcards(&self, object: &Node, schemas: &Schemas) -> impl Iterator<Item = Location> {
        let fans_out = |operation: &&Node| fan_out(operation, object, schemas, 0).is_some();
        self.0.iter().filter(fans_out).map(|operation| operation.at)
    }

    /// Whether it only writes, with no `*`, at paths that start with one of `prefixes`.
    pub fn only_writes_below(&self, prefixes: &[&str]) -> bool {
        self.0.iter().all(|operation| {
            let text = |key| operation.get(key).map_or("", |value| value.text().as_str());
            matches!(text("op"), "add" | "replace")
                && !text("path").contains('*')
                && prefixes.iter().any(|it| text("path").starts_with(it))
        })
    }

    /// Adds the operations of `later` to its own.
    pub fn append(&mut self, later: &Self) {
        self.0.extend_from_slice(&later.0);
    }

    /// Applies the operations in order. After an error `object` is partly patched.
    ///
    /// What `copy`, `move` and `*` handle counts against the limit on aliases.
    pub fn apply(&self, object: &mut Node, schemas: &Schemas, limits: Limits) -> Result<(), Error> {
        let mut editor = Editor {
            object,
            limits,
            copied: 0,
        };
        self.0.iter().try_for_each(|operation| {
            check_operation(operation)?;
            editor
                .run_on_each(operation, schemas)
                .map_err(|problem| problem.at(operation.at))
        })
    }
}

struct Editor<'a> {
    object: &'a mut Node,
    limits: Limits,
    copied: usize,
}

impl Editor<'_> {
    fn run_on_each(&mut self, operation: &Node, schemas: &Schemas) -> Result<(), Problem> {
        let room = self.limits.alias_nodes - self.copied;
        let Some((operations, nodes)) = fan_out(operation, self.object, schemas, room) else {
            return self.run(operation);
        };
        self.count(nodes)?;
        operations
            .iter()
            .try_for_each(|operation| self.run(operation))
    }

    fn count(&mut self, nodes: usize) -> Result<(), Problem> {
        self.copied += nodes;
        if self.copied > self.limits.alias_nodes {
            return Err(Problem::TooManyCopies(self.limits.alias_nodes));
        }
        Ok(())
    }

    fn run(&mut self, operation: &Node) -> Result<(), Problem> {
        let text = |key| {
            operation
                .get(key)
                .and_then(Node::as_str)
                .ok_or(Problem::MissingField(key))
        };
        let value = || {
            operation
                .get("value")
                .cloned()
                .unwrap_or_else(|| null(operation.at))
        };
        let pointer = |key| Pointer::new(text(key)?);
        match (text("op")?, text("path")?) {
            ("replace", "") => *self.object = value(),
            ("test", "") if *self.object == value() => {}
            ("test", "") => return Err(Problem::Test(Str::default())),
            ("add", _) => self.put(&pointer("path")?, value(), Placement::Insert)?,
            ("replace", _) => self.put(&pointer("path")?, value(), Placement::Overwrite)?,
            ("remove", _) => drop(self.take(&pointer("path")?)?),
            ("move", _) => {
                let moved = self.take(&pointer("from")?)?;
                self.count(moved.size().nodes)?;
                self.put(&pointer("path")?, moved, Placement::Insert)?;
            }
            ("copy", _) => {
                let copy = self
                    .read(&pointer("from")?)?
                    .unwrap_or_else(|| null(operation.at));
                self.count(copy.size().nodes)?;
                self.put(&pointer("path")?, copy, Placement::Insert)?;
            }
            ("test", path) => {
                if self.read(&pointer("path")?)?.unwrap_or_else(Node::null) != value() {
                    return Err(Problem::Test(path.into()));
                }
            }
            _ => return Err(Problem::Operation),
        }
        Ok(())
    }

    /// The collection that holds what `pointer` names.
    fn parent(&mut self, pointer: &Pointer<'_>) -> Result<&mut Node, Problem> {
        let mut node = &mut *self.object;
        for (depth, step) in pointer.steps.iter().enumerate() {
            let child = match node.kind() {
                Kind::List => node
                    .items_mut()
                    .and_then(|items| index(step, items.len()).map(|at| &mut items[at])),
                _ => node.get_mut(step),
            };
            node = child
                .filter(|child| child.kind() != Kind::Scalar)
                .ok_or_else(|| pointer.missing(depth))?;
        }
        Ok(node)
    }

    /// The value at `pointer`. Only a mapping's last key may be absent.
    fn read(&mut self, pointer: &Pointer<'_>) -> Result<Option<Node>, Problem> {
        let parent = self.parent(pointer)?;
        if parent.kind() == Kind::List {
            return Ok(Some(
                parent.items()[pointer.index(parent.items().len())?].clone(),
            ));
        }
        Ok(parent.get(&pointer.last).cloned())
    }

    fn take(&mut self, pointer: &Pointer<'_>) -> Result<Node, Problem> {
        let parent = self.parent(pointer)?;
        match parent.items_mut() {
            Some(items) => Ok(items.remove(pointer.index(items.len())?)),
            None => parent
                .remove(&pointer.last)
                .ok_or_else(|| pointer.missing(pointer.steps.len())),
        }
    }

    fn put(
        &mut self,
        pointer: &Pointer<'_>,
        value: Node,
        placement: Placement,
    ) -> Result<(), Problem> {
        if pointer.steps.len() + 1 + value.size().depth > self.limits.depth {
            return Err(Problem::TooDeep(self.limits.depth));
        }
        let parent = self.parent(pointer)?;
        match (parent.items_mut(), placement) {
            (Some(items), Placement::Insert) if pointer.last == "-" => items.push(value),
            (Some(items), Placement::Insert) => {
                items.insert(pointer.index(items.len() + 1)?, value)
            }
            (Some(items), Placement::Overwrite) => {
                let at = pointer.index(items.len())?;
                items[at] = value;
            }
            (None, _) => parent.insert(&pointer.last, value),
        }
        Ok(())
    }
}

fn null(at: Location) -> Node {
    Node::null().located(at)
}

/// What becomes of the item that a list has at the index.
#[derive(Clone, Copy)]
enum Placement {
    Insert,
    Overwrite,
}

struct Pointer<'a> {
    text: &'a str,
    steps: Vec<String>,
    last: String,
}

impl<'a> Pointer<'a> {
    fn new(text: &'a str) -> Result<Self, Problem> {
        // kustomize ignores whatever stands before the first slash.
        let mut steps: Vec<_> = text
            .split('/')
            .skip(1)
            .map(|step| step.replace("~1", "/").replace("~0", "~"))
            .collect();
        let last = steps.pop().ok_or_else(|| Problem::Pointer(text.into()))?;
        Ok(Self { text, steps, last })
    }

    fn index(&self, length: usize) -> Result<usize, Problem> {
        index(&self.last, length).ok_or_else(|| self.missing(self.steps.len()))
    }

    fn missing(&self, depth: usize) -> Problem {
        Problem::Missing(
            self.text
                .split('/')
                .take(depth + 2)
                .collect::<Vec<_>>()
                .join("/"),
        )
    }
}

pub(crate) fn index(step: &str, length: usize) -> Option<usize> {
    let index: isize = step.parse().ok()?;
    let base = if index < 0 { length } else { 0 };
    base.checked_add_signed(index)
        .filter(|index| *index < length)
}
