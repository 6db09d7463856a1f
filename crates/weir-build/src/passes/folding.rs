//! Which objects are [folded](Folds) while a long list of patches is applied.

use std::collections::BTreeMap;

use weir_object::Schemas;
use weir_patch::Folds;
use weir_yaml::{Location, Node};

use crate::fault::Result;
use crate::meter::{Loan, Meter, NODE_BYTES};
use crate::resources::{Resources, Slot};

/// Most objects get no more patches than this, and folding would only cost them time.
pub(super) const FEW_PATCHES: usize = 16;

pub(crate) struct Folding<'a> {
    objects: BTreeMap<Slot, Patched>,
    /// Those whose labels or annotations may have something folded out.
    with_marks: Vec<Slot>,
    /// For what is folded, which an object's own weight leaves out.
    room: Loan<'a>,
}

#[derive(Default)]
struct Patched {
    patches: usize,
    folds: Folds,
    /// The most that it has had folded.
    nodes: usize,
}

impl<'a> Folding<'a> {
    pub(super) fn new(meter: &'a Meter) -> Result<Self> {
        Ok(Self {
            objects: BTreeMap::new(),
            with_marks: Vec::new(),
            room: meter.borrow(0, Location::default())?,
        })
    }

    /// Counts a patch of the object in `slot`, and once it has had many runs `prepare` on it.
    pub(super) fn before_patch(
        &mut self,
        slot: Slot,
        object: &mut Node,
        prepare: impl FnOnce(&mut Folds, &mut Node),
    ) -> Result<&mut Folds> {
        let Patched {
            patches,
            folds,
            nodes,
        } = self.objects.entry(slot).or_default();
        *patches += 1;
        // A CRD is read while other objects are patched.
        if Schemas::defined_by(object).is_some() {
            folds.unfold(object);
        } else if *patches > FEW_PATCHES {
            prepare(folds, object);
            let gain = folds.nodes().saturating_sub(*nodes);
            *nodes += gain;
            self.room.add(gain * NODE_BYTES, object.at)?;
            self.with_marks.push(slot);
        }
        Ok(folds)
    }

    /// Unfolds all labels and annotations, for a selector to read.
    pub(super) fn show_marks(&mut self, resources: &mut Resources) {
        for slot in self.with_marks.drain(..) {
            let object = resources.get_mut_keeping_name(slot);
            if let Some(metadata) = object.and_then(|object| object.node.get_mut("metadata"))
                && let Some(patched) = self.objects.get_mut(&slot)
            {
                patched.folds.unfold(metadata);
            }
        }
    }

    /// Makes every object whole again.
    pub(super) fn finish(self, resources: &mut Resources, meter: &Meter) -> Result<()> {
        drop(self.room);
        for (slot, Patched { mut folds, .. }) in self.objects {
            if let Some(resource) = resources
                .get_mut_keeping_name(slot)
                .filter(|_| folds.nodes() > 0)
            {
                folds.unfold(&mut resource.node);
                resource.account(meter)?;
            }
        }
        Ok(())
    }
}
