//! The objects of a kustomization, in order and indexed by identity.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use weir_object::{Identity, Selector};

use crate::fault::{Cause, Fault, Result};
use crate::meter::Meter;
use crate::resource::Resource;
use crate::types::Types;

/// An object's place in a [`Resources`]. It stays valid when others are removed.
pub(crate) type Slot = usize;

#[derive(Debug, Clone, Default)]
pub(crate) struct Resources {
    slots: Vec<Option<Resource>>,
    /// Built when first needed, and dropped by a pass over all objects.
    index: Option<Index>,
    /// Whether any object has been patched since all were last unfolded.
    is_patched: bool,
}

/// Slots by the hash of each identity and each name that their objects have or had. Entries are
/// never taken out, so whatever is found here is checked against the object.
#[derive(Debug, Clone, Default)]
struct Index {
    hasher: RandomState,
    slots: HashMap<u64, Vec<Slot>>,
    /// Effective namespaces can change when the schema is settled.
    settled: bool,
}

impl Index {
    fn add(&mut self, slot: Slot, resource: &Resource, types: &Types) {
        for id in resource.all_ids(types) {
            for hash in [self.hasher.hash_one(id), self.hasher.hash_one(id.name)] {
                let slots = self.slots.entry(hash).or_default();
                if let Err(position) = slots.binary_search(&slot) {
                    slots.insert(position, slot);
                }
            }
        }
    }
}

impl Resources {
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// Unlike [`len`](Self::len), it does not count those that were removed.
    pub(crate) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub(crate) fn get(&self, slot: Slot) -> Option<&Resource> {
        self.slots.get(slot)?.as_ref()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Resource> {
        self.slots.iter().flatten()
    }

    /// Every object, for a pass that may rename them.
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Resource> {
        self.index = None;
        self.iter_mut_keeping_names()
    }

    pub(crate) fn iter_mut_keeping_names(&mut self) -> impl Iterator<Item = &mut Resource> {
        self.slots.iter_mut().flatten()
    }

    pub(crate) fn into_vec(self) -> Vec<Resource> {
        self.slots.into_iter().flatten().collect()
    }

    /// Adds an object, unless one has its identity.
    pub(crate) fn push(&mut self, resource: Resource, types: &Types) -> Result<()> {
        if !types.allows_duplicates {
            self.check_free(&resource, None, types)?;
        }
        if let Some(index) = &mut self.index {
            index.add(self.slots.len(), &resource, types);
        }
        self.slots.push(Some(resource));
        Ok(())
    }

    /// Adds the objects of a base.
    pub(crate) fn append(&mut self, other: Self, types: &Types) -> Result<()> {
        other
            .into_vec()
            .into_iter()
            .try_for_each(|resource| self.push(resource, types))
    }

    /// Edits one object. If the edit leaves it null or empty, it is removed.
    pub(crate) fn edit(
        &mut self,
        slot: Slot,
        types: &Types,
        meter: &Meter,
        edit: impl FnOnce(&mut Resource) -> Result<()>,
    ) -> Result<()> {
        self.edit_as_it_is(slot, types, meter, |resource| {
            resource.folding.end(&mut resource.node);
            edit(resource)
        })
    }

    /// Like [`edit`](Self::edit), but the object may be folded before and after.
    pub(crate) fn patch(
        &mut self,
        slot: Slot,
        types: &Types,
        meter: &Meter,
        patch: impl FnOnce(&mut Resource) -> Result<()>,
    ) -> Result<()> {
        self.is_patched = true;
        self.edit_as_it_is(slot, types, meter, patch)
    }

    /// Makes every object whole again. Until then a pass must ask for all but identities, labels and annotations.
    pub(crate) fn unfold(&mut self, meter: &Meter) -> Result<()> {
        if std::mem::take(&mut self.is_patched) {
            for resource in self.iter_mut_keeping_names() {
                if resource.folding.end(&mut resource.node) {
                    resource.account(meter)?;
                }
            }
        }
        Ok(())
    }

    fn edit_as_it_is(
        &mut self,
        slot: Slot,
        types: &Types,
        meter: &Meter,
        edit: impl FnOnce(&mut Resource) -> Result<()>,
    ) -> Result<()> {
        let Some(resource) = &mut self.slots[slot] else {
            return Ok(());
        };
        edit(resource)?;
        resource.twins.spread(&mut resource.node);
        resource.account(meter)?;
        if resource.node.is_void() {
            self.slots[slot] = None;
        } else if let Some(index) = &mut self.index {
            index.add(slot, resource, types);
        }
        Ok(())
    }

    /// Fails if another object has the identity of the one in `slot`.
    pub(crate) fn check_unique(&mut self, slot: Slot, types: &Types) -> Result<()> {
        self.refresh(types);
        self.get(slot).map_or(Ok(()), |resource| {
            self.find_twin(resource, Some(slot), types)
        })
    }

    fn check_free(&mut self, resource: &Resource, own: Option<Slot>, types: &Types) -> Result<()> {
        self.refresh(types);
        self.find_twin(resource, own, types)
    }

    fn find_twin(&self, resource: &Resource, own: Option<Slot>, types: &Types) -> Result<()> {
        let id = types.effective(resource.id());
        let twin = self
            .indexed(id)
            .find(|(slot, other)| Some(*slot) != own && types.effective(other.id()) == id);
        twin.map_or(Ok(()), |(_, first)| Err(duplicate(first, resource)))
    }

    fn refresh(&mut self, types: &Types) {
        if self
            .index
            .as_ref()
            .is_none_or(|index| index.settled != types.is_settled())
        {
            let mut index = Index {
                settled: types.is_settled(),
                ..Index::default()
            };
            self.numbered()
                .for_each(|(slot, resource)| index.add(slot, resource, types));
            self.index = Some(index);
        }
    }

    fn numbered(&self) -> impl Iterator<Item = (Slot, &Resource)> {
        self.slots
            .iter()
            .enumerate()
            .filter_map(|(slot, resource)| Some((slot, resource.as_ref()?)))
    }

    fn indexed(&self, key: impl Hash) -> impl Iterator<Item = (Slot, &Resource)> {
        let slots = self
            .index
            .as_ref()
            .and_then(|index| index.slots.get(&index.hasher.hash_one(key)));
        slots
            .into_iter()
            .flatten()
            .filter_map(|slot| Some((*slot, self.get(*slot)?)))
    }

    /// The objects that have or had the identity `id`.
    pub(crate) fn known_as(&mut self, id: Identity<'_>, types: &Types) -> Vec<Slot> {
        self.refresh(types);
        let id = types.effective(id);
        let found = self
            .indexed(id)
            .filter(|(_, resource)| resource.all_ids(types).any(|known| known == id));
        found.map(|(slot, _)| slot).collect()
    }

    /// The objects that pass `test`. With `name`, only those that have or had it are tested.
    pub(crate) fn filter(
        &mut self,
        name: Option<&str>,
        types: &Types,
        test: impl Fn(&Resource) -> bool,
    ) -> Vec<Slot> {
        let passing = |(slot, resource)| test(resource).then_some(slot);
        match name {
            Some(name) => {
                self.refresh(types);
                self.indexed(name).filter_map(passing).collect()
            }
            None => self.numbered().filter_map(passing).collect(),
        }
    }

    /// The objects that a patch's target selects, by their first or their present names.
    pub(crate) fn select(&mut self, selector: &Selector, types: &Types) -> Vec<Slot> {
        self.filter(selector.name.literal(), types, |resource| {
            let id = resource.id();
            selector.matches_type(&id) && {
                let ids = [resource.original_id(types), types.effective(id)];
                ids.iter().any(|id| selector.name.matches(id.name))
                    && ids
                        .iter()
                        .any(|id| selector.namespace.matches(id.namespace))
                    && resource.is_marked_as(selector)
            }
        })
    }

    /// The one slot among `found`, if there is any. `what` is the thing that must not match two.
    pub(crate) fn at_most_one(
        &self,
        found: &[Slot],
        what: &'static str,
    ) -> std::result::Result<Option<Slot>, Cause> {
        let describe = |slot: &Slot| {
            self.get(*slot)
                .map(|resource| resource.id().to_string())
                .unwrap_or_default()
        };
        match found {
            [first, second, ..] => Err(Cause::Ambiguous {
                what,
                first: describe(first),
                second: describe(second),
            }),
            _ => Ok(found.first().copied()),
        }
    }
}

/// Fails if two of `resources` have one identity.
pub(crate) fn check_all_unique<'a>(
    resources: impl Iterator<Item = &'a Resource>,
    types: &Types,
) -> Result<()> {
    let mut seen = HashMap::default();
    for resource in resources {
        if let Some(first) = seen.insert(types.effective(resource.id()), resource) {
            return Err(duplicate(first, resource));
        }
    }
    Ok(())
}

fn duplicate(first: &Resource, second: &Resource) -> Box<Fault> {
    Cause::Duplicate(second.id().to_string())
        .at(second.at)
        .see("the other is at", first.at)
}
