//! JSON patches (RFC 6902), as lenient as kustomize's: `replace` may add a key, and a negative
//! index counts from the end.

use weir_object::Schemas;
use weir_yaml::{Kind, Limits, Location, Node, Str};

use crate::extensions::check_operation;
use crate::folds::Folds;
use crate::pointer::Pointer;
use crate::wildcard::fan_out;
use crate::{Error, Problem};

/// About how many members can be counted in the time that it takes to fold one node again.
const STEPS_PER_FOLD: usize = 256;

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
    pub fn wildcards(
        &self,
        object: &Node,
        folds: &Folds,
        schemas: &Schemas,
    ) -> impl Iterator<Item = Location> {
        let fans_out = |operation: &&Node| fan_out(operation, object, folds, schemas, 0).is_some();
        self.0.iter().filter(fans_out).map(|operation| operation.at)
    }

    /// Applies the operations in order. After an error `object` is partly patched.
    ///
    /// What `copy`, `move` and `*` handle counts against the limit on aliases.
    pub fn apply(&self, object: &mut Node, schemas: &Schemas, limits: Limits) -> Result<(), Error> {
        self.apply_folded(object, &mut Folds::default(), schemas, limits)
    }

    /// Like [`apply`](Self::apply), after [`Folds::prepare_operations`].
    pub fn apply_folded(
        &self,
        object: &mut Node,
        folds: &mut Folds,
        schemas: &Schemas,
        limits: Limits,
    ) -> Result<(), Error> {
        let mut editor = Editor {
            object,
            folds,
            limits,
            copied: 0,
            operations: 0,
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
    folds: &'a mut Folds,
    limits: Limits,
    copied: usize,
    /// How many have run.
    operations: usize,
}

impl Editor<'_> {
    fn run_on_each(&mut self, operation: &Node, schemas: &Schemas) -> Result<(), Problem> {
        let room = self.limits.alias_nodes - self.copied;
        let Some((operations, nodes)) = fan_out(operation, self.object, self.folds, schemas, room)
        else {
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
        // Each operation counts its way past the members that the earlier ones have put back.
        self.operations += 1;
        let is_slower_folded =
            self.operations.saturating_pow(2) / STEPS_PER_FOLD > self.folds.nodes();
        if is_slower_folded
            || operation
                .get("path")
                .is_some_and(|path| path.text().is_empty())
        {
            self.folds.unfold(self.object);
        }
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
                let mut moved = self.take(&pointer("from")?)?;
                self.folds.unfold_part(&mut moved);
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

    /// The value at `pointer`. Only a mapping's last key may be absent.
    fn read(&mut self, pointer: &Pointer<'_>) -> Result<Option<Node>, Problem> {
        let parent = parent(self.object, self.folds, pointer)?;
        let is_list = parent.kind() == Kind::List;
        match child(parent, self.folds, &pointer.last) {
            Some(value) => {
                self.folds.unfold_part(value);
                Ok(Some(value.clone()))
            }
            None if is_list => Err(pointer.missing(pointer.steps.len())),
            None => Ok(None),
        }
    }

    fn take(&mut self, pointer: &Pointer<'_>) -> Result<Node, Problem> {
        let parent = parent(self.object, self.folds, pointer)?;
        let taken = if parent.kind() == Kind::List {
            let place = self.folds.show_item(parent, &pointer.last, 0);
            place.and_then(|place| Some(parent.items_mut()?.remove(place)))
        } else {
            self.folds.show_entry(parent, &pointer.last);
            parent.remove(&pointer.last)
        };
        taken.ok_or_else(|| pointer.missing(pointer.steps.len()))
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
        let parent = parent(self.object, self.folds, pointer)?;
        if parent.kind() == Kind::Map {
            self.folds.show_entry(parent, &pointer.last);
            parent.insert(&pointer.last, value);
            return Ok(());
        }
        let place = match placement {
            Placement::Insert if pointer.last == "-" => Some(parent.items().len()),
            Placement::Insert => self.folds.show_item(parent, &pointer.last, 1),
            Placement::Overwrite => self.folds.show_item(parent, &pointer.last, 0),
        };
        match (parent.items_mut(), place, placement) {
            (Some(items), Some(place), Placement::Insert) => items.insert(place, value),
            (Some(items), Some(place), Placement::Overwrite) => items[place] = value,
            (Some(_), None, _) => return Err(pointer.missing(pointer.steps.len())),
            // An earlier operation has made a scalar of the object.
            (None, ..) => {}
        }
        Ok(())
    }
}

/// The collection that holds what `pointer` names.
fn parent<'n>(
    mut node: &'n mut Node,
    folds: &mut Folds,
    pointer: &Pointer<'_>,
) -> Result<&'n mut Node, Problem> {
    for (depth, step) in pointer.steps.iter().enumerate() {
        node = child(node, folds, step)
            .filter(|child| child.kind() != Kind::Scalar)
            .ok_or_else(|| pointer.missing(depth))?;
    }
    Ok(node)
}

fn child<'n>(node: &'n mut Node, folds: &mut Folds, step: &str) -> Option<&'n mut Node> {
    if node.kind() == Kind::List {
        let place = folds.show_item(node, step, 0)?;
        return node.items_mut()?.get_mut(place);
    }
    folds.show_entry(node, step);
    node.get_mut(step)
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
