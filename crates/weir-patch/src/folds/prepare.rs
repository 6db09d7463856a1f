//! Which members a patch must see, and which may be folded away.

use foldhash::{HashMap, HashSet};
use weir_object::{Identity, Schema, Schemas};
use weir_yaml::{Kind, Node, Quoting, Str};

use super::reach::CONTAINER_LISTS;
use super::sieve::Sieve;
use super::store::{Folds, HAS_CONTAINERS, Key, SECOND_KEY, Tag, UNNORMAL, UNTIDY, values};
use crate::extensions::{Selection, discards_list, is_kyverno, selects};
use crate::strategic::{DIRECTIVE, quoted_if_ambiguous, tidied};

/// A collection is folded once it shows more members than this.
const MOST_SHOWN: usize = 12;
/// Others than the patch read these entries.
const ALWAYS_SHOWN: [&str; 9] = [
    "apiVersion",
    "kind",
    "metadata",
    "name",
    "namespace",
    "labels",
    "annotations",
    CONTAINER_LISTS[0],
    CONTAINER_LISTS[1],
];

impl Folds {
    /// Folds and unfolds `object`, so that merging `patch` into it costs in proportion to the patch,
    /// and after [`unfold`](Self::unfold) gives what merging into the whole object gives.
    pub fn prepare_merge(&mut self, object: &mut Node, patch: &Node, schemas: &Schemas) {
        self.prepare(object, &[patch], schemas, UNTIDY);
    }

    /// The same for [`JsonPatch::apply_folded`](crate::JsonPatch::apply_folded), between two trips
    /// through JSON. That unfolds what its paths name.
    pub fn prepare_operations(&mut self, object: &mut Node, schemas: &Schemas) {
        self.prepare(object, &[], schemas, UNNORMAL);
    }

    fn prepare(&mut self, object: &mut Node, patches: &[&Node], schemas: &Schemas, unsettled: Tag) {
        let text = |field| {
            object
                .get(field)
                .map(Node::text)
                .cloned()
                .unwrap_or_default()
        };
        let own_type = ["apiVersion", "kind"].map(text);
        if std::mem::replace(&mut self.judged_as, own_type.clone()) != own_type {
            self.unfold(object);
        }
        let schema = schemas.of(&Identity::of(object));
        let mut walk = Walk {
            folds: self,
            schemas,
            unsettled,
            anchors: true,
        };
        walk.visit(object, patches, schema, Role::Other);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Its fields are read as keys and by selectors, so they stay.
    Item,
    /// A JSON patch can respell all of its values.
    Annotations,
    Other,
}

struct Walk<'a> {
    folds: &'a mut Folds,
    schemas: &'a Schemas,
    /// The flag of the members that the coming patch changes in passing.
    unsettled: Tag,
    /// Whether selectors are sure to be obeyed here, and not taken for data.
    anchors: bool,
}

/// What the patches of one collection ask of it.
#[derive(Default)]
struct Wishes<'p> {
    /// The changes to the members of each key.
    by_key: HashMap<&'p str, Vec<&'p Node>>,
    /// Items that change the members which they match.
    selectors: Vec<(&'p Node, Selection<'p>)>,
    /// Whether the result depends on every member.
    reads_all: bool,
}

impl Wishes<'_> {
    fn select(&self, item: &Node) -> bool {
        (self.selectors.iter()).any(|(_, selection)| selection.matches(item))
    }
}

impl<'a> Walk<'a> {
    /// `patches` has all that may be merged into `node`, and perhaps more.
    fn visit(
        &mut self,
        node: &mut Node,
        patches: &[&Node],
        schema: Option<Schema<'a>>,
        role: Role,
    ) {
        if node.kind() == Kind::Scalar || self.folds.run_of(node).is_some() {
            return;
        }
        let Some((key, wishes)) = self.plan(node, patches, schema) else {
            return self.folds.unfold_part(node);
        };
        let unsettled = self.unsettled;
        self.folds.show(node, |run| match run.flags & unsettled {
            _ if wishes.reads_all || run.key != key => run.all_places(),
            0 => Vec::new(),
            _ => run.places(|stored| stored.tag & unsettled != 0),
        });
        for (_, selection) in &wishes.selectors {
            let sieve = Sieve::new(selection.globs());
            self.folds.show(node, |run| {
                run.places(|it| sieve.passes(it.sieve) && selection.matches(&it.member.value))
            });
        }
        if !node.items().iter().all(|item| has_key(item, &key)) {
            return self.folds.unfold_part(node);
        }
        // A merge joins the members that share a key, and a JSON patch may have made such.
        if unsettled == UNTIDY && self.folds.runs_in(node).next().is_some() {
            let named = wishes
                .by_key
                .keys()
                .copied()
                .chain(keys(node, &key).flatten());
            let hashes: Vec<_> = named.map(|text| self.folds.hash(text)).collect();
            self.folds.show_keys(node, hashes);
        }

        let changes = |text: Option<&str>| {
            let own = text.and_then(|text| wishes.by_key.get(text));
            let selectors = wishes.selectors.iter().map(|(item, _)| item);
            Vec::from_iter(own.into_iter().flatten().chain(selectors).copied())
        };
        let outer_anchors = self.anchors;
        self.anchors &= !is_kyverno(node) && !patches.iter().any(|patch| is_kyverno(patch));
        // A merge by two keys can put an item in two places, and a stand-in must have one.
        let may_copy = schema.is_some_and(|it| {
            !it.is_from_crd() && it.merge_keys().is_some_and(|names| names.len() > 1)
        });
        for item in node.items_mut().filter(|_| !may_copy).into_iter().flatten() {
            let changes = changes(key_of(item, &key));
            self.visit(item, &changes, schema.and_then(Schema::items), Role::Item);
        }
        for entry in node.entries_mut().into_iter().flatten() {
            let name = entry.key.text().as_str();
            // An item's name is its key to a `*`, whatever its shape.
            if entry.value.kind() != Kind::Scalar && (role, name) != (Role::Item, "name") {
                let role = if name == "annotations" {
                    Role::Annotations
                } else {
                    Role::Other
                };
                let schema = schema.and_then(|schema| schema.field(name));
                self.visit(&mut entry.value, &changes(Some(name)), schema, role);
            }
        }
        self.anchors = outer_anchors;

        let stays_whole = wishes.reads_all || (role == Role::Item && key == Key::Name);
        let unselected = values(node).filter(|value| !wishes.select(value));
        if !stays_whole && unselected.count() > MOST_SHOWN {
            let tags = self.tags(node, &key, &wishes, schema, role);
            self.folds.fold(node, &key, tags);
        }
    }

    /// There is no plan where merging has oddities that reach across members.
    fn plan<'p>(
        &self,
        node: &Node,
        patches: &[&'p Node],
        schema: Option<Schema<'a>>,
    ) -> Option<(Key, Wishes<'p>)> {
        let mut wishes = Wishes::default();
        if node.kind() == Kind::Map {
            // An embedded object has a schema only while it has its `kind`.
            let is_typed = |map: &Node| {
                map.get("kind").is_some() && self.schemas.of(&Identity::of(map)).is_some()
            };
            if schema.is_none() && (is_typed(node) || patches.iter().any(|patch| is_typed(patch))) {
                return None;
            }
            for entry in patches.iter().flat_map(|patch| patch.entries()) {
                let name = entry.key.text().as_str();
                let default = name
                    .strip_prefix("+(")
                    .and_then(|rest| rest.strip_suffix(')'));
                for name in default.into_iter().chain([name]) {
                    wishes.by_key.entry(name).or_default().push(&entry.value);
                }
            }
            return Some((Key::Name, wishes));
        }

        let known = schema.and_then(Schema::merge_keys);
        if known.is_some_and(|names| names.len() > 2) && !schema.is_some_and(Schema::is_from_crd) {
            return None;
        }
        let mut names = known.map(<[Str]>::to_vec);
        for given in patches
            .iter()
            .filter_map(|patch| directive(patch)?.get("$key"))
        {
            let listed = given
                .items()
                .iter()
                .chain((given.kind() == Kind::Scalar).then_some(given));
            let listed: Vec<_> = listed.map(|name| name.text().clone()).collect();
            if *names.get_or_insert_with(|| listed.clone()) != listed {
                return None;
            }
        }
        let earlier = || Some(self.folds.runs_in(node).next()?.key.clone());
        let is_asked_for = names.is_some();
        let key = names
            .map(Key::Fields)
            .or_else(earlier)
            .unwrap_or(Key::Place);
        for patch in patches {
            let word = directive(patch).and_then(|item| item.get(DIRECTIVE));
            let joins =
                word.is_some_and(|word| matches!(&**word.text(), "append" | "prepend" | "merge"));
            let has_selector = patch.items().iter().any(selects);
            if has_selector && (!self.anchors || discards_list(patch)) {
                return None;
            }
            wishes.reads_all |= known.is_none() && !joins && !has_selector;
            for item in &patch.items()[usize::from(word.is_some())..] {
                if selects(item) {
                    let selection = Selection::new(item).ok()?;
                    if matches!(&key, Key::Fields(names) if names.iter().any(|name| selection.changes(name)))
                    {
                        return None;
                    }
                    wishes.selectors.push((item, selection));
                } else if is_asked_for {
                    has_key(item, &key).then_some(())?;
                    wishes
                        .by_key
                        .entry(key_of(item, &key)?)
                        .or_default()
                        .push(item);
                }
            }
        }
        Some((key, wishes))
    }

    /// A tag for each member that may be folded away.
    fn tags(
        &self,
        node: &Node,
        key: &Key,
        wishes: &Wishes<'_>,
        schema: Option<Schema<'a>>,
        role: Role,
    ) -> Vec<Option<Tag>> {
        let is_tidy =
            tidied(node, schema, self.schemas).is_some_and(|tidied| is_same(node, &tidied));
        let normal = after_json(node);
        let mut normal = normal.iter().flat_map(values);
        let flags = values(node).zip(keys(node, key)).map(|(value, text)| {
            let is_normal = normal.next().is_some_and(|normal| is_same(value, normal))
                && (role != Role::Annotations
                    || is_same(value, &quoted_if_ambiguous(&Node::string(value.text().clone()).located(value.at))));
            let has_second = matches!(key, Key::Fields(names) if names.get(1).and_then(|name| key_text(value.get(name)?)).is_some());
            // Only the preparation of a merge brings the members that share a key together.
            let may_repeat = self.unsettled != UNTIDY && text.is_some_and(|text| self.folds.may_hold(self.folds.hash(text)));
            let own = [(!is_tidy || may_repeat, UNTIDY), (!is_normal, UNNORMAL), (has_second, SECOND_KEY)];
            let own: Tag = own.iter().filter(|(has, _)| *has).map(|(_, flag)| flag).sum();
            let flags = own | self.inner_flags(value)?;
            let is_needed = wishes.select(value) || text.is_some_and(|text| {
                wishes.by_key.contains_key(text) || (*key == Key::Name && ALWAYS_SHOWN.contains(&text))
            });
            (!is_needed && flags & self.unsettled == 0).then_some(flags)
        });
        let flags: Vec<_> = flags.collect();
        let texts = || keys(node, key).zip(&flags);
        let staying: HashSet<_> = texts()
            .filter(|(_, flags)| flags.is_none())
            .filter_map(|(text, _)| text)
            .collect();
        let tag = |(text, flags): (Option<&str>, &Option<Tag>)| match text {
            Some(text) if staying.contains(text) => None,
            text => Some((*flags)? | text.map_or(0, |text| self.folds.hash(text))),
        };
        texts().map(tag).collect()
    }

    /// The flags that come from what is inside `node`, or `None` if it has to stay in sight: the owner
    /// of the tree follows twins.
    fn inner_flags(&self, node: &Node) -> Option<Tag> {
        if node.twin != 0 {
            return None;
        }
        // Before a JSON patch, nothing has looked whether a run has the key of a member beside it.
        let unseen = if self.unsettled == UNTIDY { 0 } else { UNTIDY };
        let run = self.folds.run_of(node);
        let mut own = run.map_or(0, |run| run.flags & !SECOND_KEY | unseen);
        if CONTAINER_LISTS.iter().any(|key| node.get(key).is_some()) {
            own |= HAS_CONTAINERS;
        }
        values(node).try_fold(own, |all, value| Some(all | self.inner_flags(value)?))
    }
}

/// A first item that speaks of its whole list.
fn directive(list: &Node) -> Option<&Node> {
    let first = list.items().first()?;
    let fields = usize::from(first.get("$key").is_some()) + 1;
    (first.get(DIRECTIVE).is_some() && first.entries().len() == fields).then_some(first)
}

fn key_text(value: &Node) -> Option<&str> {
    (!value.is_null() && !value.text().is_empty()).then(|| value.text().as_str())
}

fn key_of<'n>(item: &'n Node, key: &Key) -> Option<&'n str> {
    match key {
        Key::Fields(names) => key_text(names.first().map_or(Some(item), |name| item.get(name))?),
        Key::Name | Key::Place => None,
    }
}

/// Whether `item` has the first part of its key, if there is one, and no part that is a collection.
fn has_key(item: &Node, key: &Key) -> bool {
    let Key::Fields(names) = key else {
        return true;
    };
    let mut parts = names.iter().filter_map(|name| item.get(name));
    key_of(item, key).is_some() && parts.all(|part| part.kind() == Kind::Scalar)
}

/// The key of each member.
fn keys<'n>(collection: &'n Node, key: &Key) -> impl Iterator<Item = Option<&'n str>> {
    let names = collection
        .entries()
        .iter()
        .map(|entry| Some(entry.key.text().as_str()));
    collection
        .items()
        .iter()
        .map(|item| key_of(item, key))
        .chain(names)
}

/// What a JSON patch leaves of a value that it does not name.
fn after_json(node: &Node) -> Option<Node> {
    let normal = node.normalize(Quoting::Kept).ok()?;
    let normal = normal.normalize(Quoting::WhereNeeded).ok()?;
    Some(normal.with_integers_rounded(&mut |_| {}).unwrap_or(normal))
}

/// Unlike `==`, it minds spelling, style and order.
fn is_same(a: &Node, b: &Node) -> bool {
    let shape = |node: &Node| {
        (
            node.kind(),
            node.style,
            node.items().len(),
            node.entries().len(),
        )
    };
    shape(a) == shape(b)
        && (a.is_clone_of(b)
            || a.kind() != Kind::Scalar && values(a).zip(values(b)).all(|(a, b)| is_same(a, b)))
}
