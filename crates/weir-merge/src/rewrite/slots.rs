//! Lines up the members of a local collection with the data that it is to hold.

use foldhash::HashMap;
use weir_yaml::{Kind, Node, Str};

use crate::data::{fields, weave};
use crate::rewrite::{Target, Writer};
use crate::syntax::{Form, Member, Value};

/// One place in a rewritten collection.
#[derive(Clone, Copy)]
pub(super) enum Slot<'a> {
    /// The local member at this index stays, with new data if need be.
    Kept(usize, Target<'a>),
    /// The local member at this index goes.
    Dropped(usize),
    New(Target<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Local(usize),
    Wanted(usize),
}

fn members(member: Option<&Member>, kind: Kind) -> &[Member] {
    let value = member.map(|member| &member.value);
    value
        .filter(|value| value.node.kind() == kind)
        .map_or(&[], Value::members)
}

fn by_name(members: &[Member]) -> HashMap<&Str, &Member> {
    members
        .iter()
        .filter_map(|member| Some((member.name()?, member)))
        .collect()
}

impl<'a> Writer<'a> {
    /// Whether `local` is a collection that can be edited member by member.
    pub(super) fn is_editable(local: &Value, wanted: &Node) -> bool {
        local.node.kind() == wanted.kind() && !local.members().is_empty() && !wanted.is_void()
    }

    pub(super) fn slots(&self, local: &'a Value, target: Target<'a>) -> Vec<Slot<'a>> {
        match target.wanted.kind() {
            Kind::Map => self.entry_slots(local.members(), target),
            _ => item_slots(local, target),
        }
    }

    fn entry_slots(&self, local: &'a [Member], parent: Target<'a>) -> Vec<Slot<'a>> {
        let [original, updated] =
            [parent.original, parent.updated].map(|side| by_name(members(side, Kind::Map)));
        let (entries, wanted) = (parent.wanted.entries(), fields(parent.wanted));
        let target = |key: &'a Node, wanted| Target {
            key: Some(key),
            wanted,
            guide: parent.guide.field(key.text()),
            original: original.get(key.text()).copied(),
            updated: updated.get(key.text()).copied(),
        };
        let inherited = local
            .iter()
            .find(|member| member.inherits())
            .and_then(|member| self.inherited(&member.value, local, &wanted));
        let own: HashMap<_, _> = local
            .iter()
            .enumerate()
            .filter_map(|(at, member)| Some((member.name()?, at)))
            .collect();
        let places = entries.iter().enumerate().filter_map(|(at, entry)| {
            let name = entry.key.text();
            let given = inherited.as_ref().and_then(|inherited| inherited.get(name));
            match own.get(name) {
                Some(at) => Some(Place::Local(*at)),
                None if given.is_some_and(|given| self.equality.same(given, &entry.value)) => None,
                None => Some(Place::Wanted(at)),
            }
        });
        let slot = |place| match place {
            Place::Wanted(at) => Slot::New(target(&entries[at].key, &entries[at].value)),
            Place::Local(at) => {
                let member: &Member = &local[at];
                let data = match member.inherits() {
                    true => inherited.as_ref().map(|_| &member.value.node),
                    false => member.name().and_then(|name| wanted.get(name).copied()),
                };
                member
                    .key
                    .as_ref()
                    .zip(data)
                    .map_or(Slot::Dropped(at), |(key, data)| {
                        Slot::Kept(at, target(key, data))
                    })
            }
        };
        let base: Vec<_> = (0..local.len()).map(Place::Local).collect();
        weave(&base, places).into_iter().map(slot).collect()
    }

    /// What `<<: sources` would bring, unless that includes a field that is not wanted.
    fn inherited(
        &self,
        sources: &Value,
        siblings: &[Member],
        wanted: &HashMap<&Str, &Node>,
    ) -> Option<HashMap<Str, Node>> {
        let listed = sources.members().iter().map(|member| &member.value);
        let sources: Vec<&Value> = if sources.node.kind() == Kind::List {
            listed.collect()
        } else {
            vec![sources]
        };
        let mut inherited = HashMap::default();
        for source in sources.into_iter().rev() {
            let data = match &source.form {
                Form::Alias(name) => self.anchors.get(&**name).or_else(|| {
                    let sibling = siblings
                        .iter()
                        .find(|member| member.value.anchor.as_ref() == Some(name))?;
                    wanted.get(sibling.name()?).copied()
                })?,
                _ => &source.node,
            };
            inherited.extend(
                data.entries()
                    .iter()
                    .map(|entry| (entry.key.text().clone(), entry.value.clone())),
            );
        }
        (!self.cautious && inherited.keys().all(|name| wanted.contains_key(name)))
            .then_some(inherited)
    }
}

fn item_slots<'a>(local: &'a Value, parent: Target<'a>) -> Vec<Slot<'a>> {
    let items = parent.wanted.items();
    let counterparts = |side: Option<&'a Member>, of: &[Node]| -> Vec<Option<&'a Member>> {
        let places = parent
            .guide
            .pair(of, side.map_or(&[], |member| member.value.node.items()));
        places
            .into_iter()
            .map(|place| members(side, Kind::List).get(place?))
            .collect()
    };
    let (original, updated) = (
        counterparts(parent.original, local.node.items()),
        counterparts(parent.updated, items),
    );
    let places = parent.guide.pair(items, local.node.items());
    let mut slots = HashMap::default();
    let mut order = Vec::new();
    for (at, (wanted, place)) in items.iter().zip(places).enumerate() {
        let target = Target {
            key: None,
            wanted,
            guide: parent.guide.item(wanted),
            original: place.and_then(|place| original[place]),
            updated: updated[at],
        };
        let (place, slot) = match place {
            Some(place) => (Place::Local(place), Slot::Kept(place, target)),
            None => (Place::Wanted(at), Slot::New(target)),
        };
        order.push(place);
        slots.insert(place, slot);
    }
    let slot = |place| match (slots.get(&place), place) {
        (Some(slot), _) => *slot,
        (None, Place::Local(at) | Place::Wanted(at)) => Slot::Dropped(at),
    };
    weave(&order, (0..local.members().len()).map(Place::Local))
        .into_iter()
        .map(slot)
        .collect()
}
