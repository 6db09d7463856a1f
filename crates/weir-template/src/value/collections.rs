//! Go's slices and maps. A map is a reference: whoever holds it sees every change.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::{Rc, Weak};

use super::{IntKind, Text, Value};
use crate::meter;

/// A map's header, and the first node of its tree.
const MAP_BYTES: usize = 640;
const ENTRY_BYTES: usize = 96;
const LIST_BYTES: usize = 64;

/// A list's type in Go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    /// `[]interface {}`
    Any,
    /// `[]string`
    Strings,
    /// `[]int`
    Ints,
    /// `[][]interface {}`
    Lists,
    /// `[]map[string]interface {}`
    Maps,
    /// `.Capabilities.APIVersions`
    ApiVersions,
}

/// A list, which never changes.
#[derive(Clone, Debug)]
pub struct List {
    /// Its type.
    pub kind: ListKind,
    /// `None` is Go's nil slice, which is empty, but `null` in JSON.
    items: Option<Rc<Items>>,
}

#[derive(Debug)]
struct Items(Vec<Value>);

impl List {
    /// A list of `items`.
    pub fn new(kind: ListKind, items: Vec<Value>) -> Self {
        meter::hold(LIST_BYTES + items.capacity() * size_of::<Value>());
        let items = Some(Rc::new(Items(items)));
        Self { kind, items }
    }

    /// Go's nil slice.
    pub fn nil(kind: ListKind) -> Self {
        Self { kind, items: None }
    }

    pub(crate) fn is_nil(&self) -> bool {
        self.items.is_none()
    }

    /// Equal for clones of one list.
    pub(crate) fn identity(&self) -> usize {
        self.items
            .as_ref()
            .map_or(0, |items| Rc::as_ptr(items).addr())
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.items.as_ref().map_or(&[], |items| &items.0)
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        meter::release(LIST_BYTES + self.0.capacity() * size_of::<Value>());
        dismantle(self.0.drain(..));
    }
}

/// A map's type in Go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapKind {
    /// `map[string]interface {}`
    Any,
    /// `.Values`, and the context that holds it.
    Values,
    /// `map[string]string`
    Strings,
    /// `.Files`, which maps paths to [`Value::Bytes`].
    Files,
}

/// A map from strings, sorted by their bytes. Clones share it.
#[derive(Clone, Debug)]
pub struct Map {
    /// Its type, which belongs to the reference and not to the entries.
    pub kind: MapKind,
    is_nil: bool,
    shared: Rc<Entries>,
}

#[derive(Debug)]
struct Entries {
    tree: RefCell<BTreeMap<Text, Value>>,
    counted: Cell<usize>,
    is_watched: Cell<bool>,
}

impl Map {
    /// A map of `entries`.
    pub fn of(kind: MapKind, entries: BTreeMap<Text, Value>) -> Self {
        let counted = MAP_BYTES + entries.len() * ENTRY_BYTES;
        meter::hold(counted);
        let shared = Rc::new(Entries {
            tree: RefCell::new(entries),
            counted: Cell::new(counted),
            is_watched: Cell::new(false),
        });
        Self {
            kind,
            is_nil: false,
            shared,
        }
    }

    /// Go's nil map, which is empty, cannot be changed, and is `null` in JSON.
    pub fn nil(kind: MapKind) -> Self {
        Self {
            is_nil: true,
            ..Self::of(kind, BTreeMap::new())
        }
    }

    /// The same entries under another type.
    pub fn as_kind(&self, kind: MapKind) -> Self {
        Self {
            kind,
            ..self.clone()
        }
    }

    /// A new map with the same keys and values.
    pub fn shallow_copy(&self) -> Self {
        Self::of(self.kind, self.entries().clone())
    }

    /// The entries. The map must not be changed while they are borrowed.
    #[inline]
    pub fn entries(&self) -> Ref<'_, BTreeMap<Text, Value>> {
        self.shared.tree.borrow()
    }

    /// The entries as they are now, for a loop that may change the map.
    pub fn snapshot(&self) -> Vec<(Text, Value)> {
        let entries = self.entries();
        entries
            .iter()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    /// The value of `key`.
    #[inline]
    pub fn get(&self, key: impl Into<Text>) -> Option<Value> {
        self.entries().get(&key.into()).cloned()
    }

    /// Sets `key`.
    pub fn insert(&self, key: impl Into<Text>, value: impl Into<Value>) {
        let replaced = self
            .shared
            .tree
            .borrow_mut()
            .insert(key.into(), value.into());
        if replaced.is_none() {
            meter::hold(ENTRY_BYTES);
            self.shared.counted.update(|bytes| bytes + ENTRY_BYTES);
        }
    }

    /// Takes `key` out.
    pub fn remove(&self, key: &[u8]) {
        let removed = self.shared.tree.borrow_mut().remove(key);
        if removed.is_some() {
            meter::release(ENTRY_BYTES);
            self.shared.counted.update(|bytes| bytes - ENTRY_BYTES);
        }
    }

    /// How many entries it has.
    pub fn len(&self) -> usize {
        self.entries().len()
    }

    /// Whether it has no entries.
    pub fn is_empty(&self) -> bool {
        self.entries().is_empty()
    }

    pub(crate) fn is_nil(&self) -> bool {
        self.is_nil
    }

    /// Equal for references to one map.
    pub(crate) fn identity(&self) -> usize {
        Rc::as_ptr(&self.shared).addr()
    }

    /// What a missing key gives.
    pub(crate) fn zero(&self) -> Value {
        match self.kind {
            MapKind::Any | MapKind::Values => Value::Nil,
            MapKind::Strings => Value::Text(Text::default()),
            MapKind::Files => Value::Bytes(Text::default()),
        }
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::of(MapKind::Any, BTreeMap::new())
    }
}

impl<K: Into<Text>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let mut tree = BTreeMap::new();
        for (key, value) in entries {
            tree.insert(key.into(), value);
        }
        Self::of(MapKind::Any, tree)
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        meter::release(self.counted.get());
        dismantle(std::mem::take(self.tree.get_mut()).into_values());
    }
}

/// Drops without recursion, since a loop can nest values deeper than any stack.
fn dismantle(values: impl Iterator<Item = Value>) {
    let is_last_holder = |value: &Value| match value {
        Value::List(List {
            items: Some(items), ..
        }) => Rc::strong_count(items) == 1,
        Value::Map(map) => Rc::strong_count(&map.shared) == 1,
        _ => false,
    };
    let mut pending: Vec<Value> = values.filter(is_last_holder).collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::List(List {
                items: Some(mut items),
                ..
            }) => {
                if let Some(items) = Rc::get_mut(&mut items) {
                    pending.extend(items.0.drain(..).filter(is_last_holder));
                }
            }
            Value::Map(map) => {
                pending.extend(map.shared.tree.take().into_values().filter(is_last_holder));
            }
            _ => {}
        }
    }
}

/// The maps that a template has put collections into. Only those can come to hold themselves,
/// and they are emptied at the end so that their memory is freed.
#[derive(Default)]
pub(crate) struct Cycles(RefCell<Vec<Weak<Entries>>>);

impl Cycles {
    pub(crate) fn insert(&self, map: &Map, key: Text, value: Value) {
        let is_collection = matches!(value, Value::Map(_) | Value::List(_));
        if is_collection && !map.shared.is_watched.replace(true) {
            let mut watched = self.0.borrow_mut();
            if watched.len() == watched.capacity() {
                watched.retain(|map| map.strong_count() > 0);
                let kept = watched.len();
                watched.reserve(kept);
            }
            watched.push(Rc::downgrade(&map.shared));
        }
        map.insert(key, value);
    }
}

impl Drop for Cycles {
    fn drop(&mut self) {
        for map in self.0.take().iter().filter_map(Weak::upgrade) {
            dismantle(map.tree.take().into_values());
        }
    }
}

/// The items of a `[]byte`.
pub(super) fn bytes_as_list(bytes: &[u8]) -> Result<List, meter::Limit> {
    meter::room_for(bytes.len().saturating_mul(size_of::<Value>()))?;
    let items = bytes
        .iter()
        .map(|byte| Value::Int((*byte).into(), IntKind::Byte));
    Ok(List::new(ListKind::Any, items.collect()))
}
