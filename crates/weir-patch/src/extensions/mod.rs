//! What weir's patches can say and kustomize's cannot. Plain patches pass through untouched.

mod anchors;
mod cel;
mod directives;
pub(crate) mod keys;

use std::cell::{Cell, RefCell};

use foldhash::HashSet;
use weir_object::Schema;
use weir_yaml::{Location, Node};

pub use anchors::refuse_anchors;
pub(crate) use anchors::{Selection, UNSELECTABLE, is_kyverno, left_as_data, selects};
pub use cel::{cel_string, to_cel};
pub use directives::refuse_directives;
pub(crate) use directives::{check_operation, discards_list};

use crate::strategic::{DIRECTIVE, Merger};
use crate::{Error, Problem};
use directives::Joining;

/// Something that a patch did, which its author may want to know of.
#[derive(Debug, Clone, PartialEq)]
pub enum Remark {
    /// This list of the patch took the place of so many items, all of which had a `name`, and
    /// lacks one of those names.
    ReplacedNamedItems(Node, usize),
    /// This anchor had nothing to be matched against, and so stays in the object as data.
    AnchorAsData(Location),
    /// This directive of a list was obeyed, and kustomize would not have.
    Directive(Location),
    /// This anchor was obeyed.
    Anchor(Location),
}

/// What one merge keeps track of.
pub(crate) struct Notes {
    pub(crate) remarks: RefCell<Vec<Remark>>,
    /// The nodes that selectors have applied, which grow as the product of two sizes.
    fanned_out: Cell<usize>,
    limit: usize,
}

impl Notes {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            remarks: RefCell::default(),
            fanned_out: Cell::new(0),
            limit,
        }
    }

    fn spend(&self, nodes: usize, at: Location) -> Result<(), Error> {
        self.fanned_out.set(self.fanned_out.get() + nodes);
        match self.fanned_out.get() > self.limit {
            true => Err(Problem::TooManyCopies(self.limit).at(at)),
            false => Ok(()),
        }
    }
}

/// The outcome of a merge, which may be no value.
type Joined = Result<Option<Node>, Error>;

impl<'a> Merger<'a> {
    /// Merges a mapping by kustomize's rules, once its anchors are resolved.
    pub(crate) fn extended_map(
        &self,
        object: Option<&Node>,
        patch: Option<&Node>,
        schema: Option<Schema<'a>>,
    ) -> Joined {
        let Some(patch) = patch else {
            return self.map(object, None, schema);
        };
        directives::check_mapping(patch)?;
        let replaces = patch
            .get(DIRECTIVE)
            .is_some_and(|word| word.text() == "replace");
        if !self.anchors || replaces || anchors::is_kyverno(object.unwrap_or(patch)) {
            return self.without_anchors().map(object, Some(patch), schema);
        }
        let resolved = anchors::with_defaults(object, patch)?;
        self.remark(anchors::keys(patch, "+(").map(Remark::Anchor));
        let merged = self.map(object, Some(resolved.as_ref().unwrap_or(patch)), schema)?;
        // Selecting creates nothing, not even the mappings on the way to the list.
        Ok(merged
            .filter(|map| object.is_some() || !map.is_void() || !anchors::selects_somewhere(patch)))
    }

    /// Merges a list, unless that is for kustomize's own rules to do.
    pub(crate) fn extended_list(
        &self,
        object: Option<&Node>,
        patch: Option<&Node>,
        schema: Option<Schema<'a>>,
    ) -> Option<Joined> {
        let keys = schema.and_then(Schema::merge_keys);
        let from_crd = keys.is_some() && schema.is_some_and(Schema::is_from_crd);
        let Some(patch) = patch else {
            return from_crd.then(|| Ok(object.cloned()));
        };
        let whole = discards_list(patch);
        let joining = match Joining::of(patch, keys.is_some() && !from_crd) {
            Ok(joining) => joining,
            Err(error) => return Some(Err(error)),
        };
        if self.anchors
            && !whole
            && let Err(error) = anchors::check_items(patch, keys.unwrap_or_default())
        {
            return Some(Err(error));
        }
        let is_foreign =
            joining.is_some() || keys.is_none() || from_crd || (object.is_none() && self.anchors);
        let written = patch.items().iter().filter(|item| {
            is_foreign
                && item.get(DIRECTIVE).is_some()
                && item.entries().len() == 1 + usize::from(item.get("$key").is_some())
        });
        self.remark(written.map(|item| Remark::Directive(item.at)));
        if self.anchors && !whole && patch.items().iter().any(anchors::selects) {
            let selectors = patch
                .items()
                .iter()
                .flat_map(|item| anchors::keys(item, "("));
            self.remark(selectors.map(Remark::Anchor));
            return Some(self.select(object, patch, schema, joining.is_some() || keys.is_some()));
        }
        match joining {
            Some(joining) => Some(self.join(object, patch, &joining, schema)),
            None if from_crd && !whole => {
                Some(self.join(object, patch, &Joining::BY_SCHEMA, schema))
            }
            None if keys.is_none() => Some(self.replace(object, patch, whole)),
            None => None,
        }
    }

    fn replace(&self, object: Option<&Node>, patch: &Node, on_purpose: bool) -> Joined {
        let replaced = object.map_or(&[][..], Node::items);
        let replacement = directives::replacement(patch)?;
        let inner = patch.items().iter().filter_map(directives::find_directive);
        self.remark(inner.map(|found| Remark::Directive(found.at)));
        let name = |item: &Node| item.get("name").map(|name| name.text().clone());
        let kept: HashSet<_> = patch.items().iter().map(name).collect();
        if !on_purpose
            && replaced.iter().all(|item| item.get("name").is_some())
            && replaced.iter().any(|item| !kept.contains(&name(item)))
        {
            let remark = Remark::ReplacedNamedItems(patch.clone(), replaced.len());
            self.notes.remarks.borrow_mut().push(remark);
        }
        Ok(replacement)
    }

    fn remark(&self, remarks: impl Iterator<Item = Remark>) {
        self.notes.remarks.borrow_mut().extend(remarks);
    }

    /// This merger, for what is copied into the object and not matched against it.
    pub(crate) fn without_anchors(&self) -> Self {
        Self {
            anchors: false,
            ..*self
        }
    }
}
