//! From an object's states, one after each pass, to the story of each of its fields.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use weir_build::Revision;
use weir_yaml::{Kind, Location, Node, Str};

#[derive(Clone)]
enum Step {
    Key(Str),
    /// An index, and the item's `name` if that tells it from the others.
    Item(usize, Option<Str>),
}

/// A value with nothing inside it, and how it came to be.
pub(super) struct Field<'a> {
    steps: Vec<Step>,
    /// There is none once it is removed.
    pub(super) value: Option<&'a Node>,
    pub(super) events: Vec<Event<'a>>,
}

/// A pass that set, changed or removed a field, or gave it the value that it had.
pub(super) struct Event<'a> {
    pub(super) revision: &'a Revision,
    pub(super) before: Option<&'a Node>,
    pub(super) after: Option<&'a Node>,
}

/// How much of the way to a field is spelt out.
#[derive(Clone, Copy)]
enum Items {
    ByName,
    ByIndex,
    Any,
}

impl Field<'_> {
    /// Such as `spec.containers[name=app].args[0]`.
    pub(super) fn path(&self) -> String {
        self.spell(Items::ByName)
    }

    /// Those on the way to it, and the names of the items.
    pub(super) fn keys(&self) -> impl Iterator<Item = &Str> {
        self.steps.iter().filter_map(|step| match step {
            Step::Key(key) => Some(key),
            Step::Item(_, name) => name.as_ref(),
        })
    }

    /// The top-level field that it is in.
    pub(super) fn section(&self) -> &str {
        match self.steps.first() {
            Some(Step::Key(key)) => key,
            _ => "",
        }
    }

    /// Whether `revision` wrote its value again, and so keeps an edit of the earlier line from it.
    fn is_restated(&self, before: Option<&Node>, revision: &Revision) -> bool {
        // A patch gives these only to find its object, or an item.
        let is_address = match &self.steps[..] {
            [Step::Key(key)] => matches!(key.as_str(), "apiVersion" | "kind"),
            [.., Step::Item(_, Some(_)), Step::Key(key)] => key == "name",
            [Step::Key(section), Step::Key(key)] if section == "metadata" => {
                key == "name" || (key == "namespace" && revision.pass != "NamespaceTransformer")
            }
            _ => false,
        };
        let is_derived = matches!(
            revision.pass,
            "PostBuild" | "NameReferenceTransformer" | "RefVarTransformer"
        );
        let line = |node: Option<&Node>| node.map(|node| node.at);
        !is_address && !is_derived && line(before) != line(self.value)
    }

    fn spell(&self, items: Items) -> String {
        let mut path = String::new();
        for step in &self.steps {
            // Writing to a string cannot fail.
            let _ = match (step, items) {
                (Step::Key(key), _) if path.is_empty() => write!(path, "{key}"),
                (Step::Key(key), _) => write!(path, ".{key}"),
                (Step::Item(..), Items::Any) => write!(path, "[]"),
                (Step::Item(_, Some(name)), Items::ByName) => write!(path, "[name={name}]"),
                (Step::Item(index, _), _) => write!(path, "[{index}]"),
            };
        }
        path
    }

    /// Whether `wanted` names it, or something that holds it. A key may have dots and slashes.
    pub(super) fn is_at(&self, wanted: &str) -> bool {
        const MARKS: [char; 6] = ['.', '/', '[', ']', '"', '\''];
        let wanted = wanted.replace("\\.", ".").replace("~1", "/");
        let mut rest = wanted.as_str();
        for step in &self.steps {
            if rest.trim_start_matches(MARKS).is_empty() {
                return true;
            }
            let spellings = match step {
                Step::Key(key) => vec![key.to_string()],
                Step::Item(index, None) => vec![index.to_string()],
                Step::Item(index, Some(name)) => {
                    vec![index.to_string(), format!("name={name}"), name.to_string()]
                }
            };
            let after = |spelling: &str| {
                let after = rest
                    .trim_start_matches(MARKS)
                    .strip_prefix(spelling.trim_start_matches(MARKS))?;
                (after.is_empty() || after.starts_with(MARKS)).then_some(after)
            };
            match spellings
                .iter()
                .map(String::as_str)
                .chain(["*"])
                .find_map(after)
            {
                Some(after) => rest = after,
                None => return false,
            }
        }
        rest.trim_start_matches(MARKS).is_empty()
    }
}

fn flatten<'a>(node: &'a Node, steps: &mut Vec<Step>, fields: &mut Vec<Field<'a>>) {
    if node.kind() == Kind::Scalar || node.is_void() {
        return fields.push(Field {
            steps: steps.clone(),
            value: Some(node),
            events: Vec::new(),
        });
    }
    let name = |item: &'a Node| item.get("name").map(Node::text);
    let names: HashSet<_> = node.items().iter().filter_map(name).collect();
    let are_named = names.len() == node.items().len();
    let items = node.items().iter().enumerate();
    let items = items.map(|(index, item)| {
        (
            Step::Item(index, name(item).filter(|_| are_named).cloned()),
            item,
        )
    });
    let entries = node
        .entries()
        .iter()
        .map(|entry| (Step::Key(entry.key.text().clone()), &entry.value));
    for (step, child) in items.chain(entries) {
        steps.push(step);
        flatten(child, steps, fields);
        steps.pop();
    }
}

/// What a field of one state must share with a field of the next to be the same one.
type Likeness = (String, Option<Location>, Option<Str>);

/// The surest first. An item moves when another is put before it, and its name can change.
const LIKENESSES: [fn(&Field<'_>, &Node) -> Likeness; 4] = [
    |field, value| (field.spell(Items::ByName), None, Some(value.text().clone())),
    |field, value| {
        (
            field.spell(Items::Any),
            Some(value.at),
            Some(value.text().clone()),
        )
    },
    |field, _| (field.spell(Items::ByName), None, None),
    |field, _| (field.spell(Items::ByIndex), None, None),
];

/// The fields of the last state in its order, and then those that were removed on the way.
pub(super) fn follow(history: &[Revision]) -> Vec<Field<'_>> {
    let (mut current, mut removed): (Vec<Field<'_>>, Vec<Field<'_>>) = (Vec::new(), Vec::new());
    for revision in history {
        let mut next = Vec::new();
        flatten(&revision.node, &mut Vec::new(), &mut next);
        let mut earlier: Vec<_> = current.into_iter().map(Some).collect();
        let mut befores = vec![None; next.len()];
        for likeness in LIKENESSES {
            let of = |field: &Field<'_>| Some(likeness(field, field.value?));
            let mut unclaimed: HashMap<_, _> = (earlier.iter().enumerate())
                .filter_map(|(index, field)| Some((of(field.as_ref()?)?, index)))
                .collect();
            for (field, before) in next
                .iter_mut()
                .zip(&mut befores)
                .filter(|(_, before)| before.is_none())
            {
                if let Some(same) =
                    of(field).and_then(|key| earlier[unclaimed.remove(&key)?].take())
                {
                    (*before, field.events) = (same.value, same.events);
                }
            }
        }
        for (field, before) in next.iter_mut().zip(befores) {
            if before != field.value || field.is_restated(before, revision) {
                let after = field.value;
                field.events.push(Event {
                    revision,
                    before,
                    after,
                });
            }
        }
        // An empty collection goes when it is filled.
        for mut field in earlier
            .into_iter()
            .flatten()
            .filter(|field| field.value.is_some_and(|value| !value.is_void()))
        {
            let before = field.value.take();
            field.events.push(Event {
                revision,
                before,
                after: None,
            });
            removed.push(field);
        }
        current = next;
    }
    current.extend(removed);
    current
}
