//! When an object is [folded](Folds): from its seventeenth patch in a row, until a pass needs all of it.

use weir_object::{Identity, Schemas};
use weir_patch::Folds;
use weir_yaml::Node;

use crate::fields::FieldSpec;
use crate::meter::NODE_BYTES;

/// Most objects get no more patches than this, and folding would only cost them time.
const FEW_PATCHES: usize = 16;

/// Whether the build's schema is settled, and whether a CRD adds to it. A component can change both.
pub(crate) type SchemaChoice = (bool, bool);

#[derive(Debug, Clone, Default)]
pub(crate) struct Folding {
    patches: usize,
    schemas: SchemaChoice,
    folds: Option<Box<Folds>>,
}

impl Folding {
    /// Counts a patch of `object`, and once it has had many gives the folds to prepare it with.
    pub(crate) fn before_patch(
        &mut self,
        object: &mut Node,
        schemas: SchemaChoice,
    ) -> Option<&mut Folds> {
        // A CRD is read while other objects are patched.
        if self.schemas != schemas || Schemas::defined_by(object).is_some() {
            self.end(object);
        }
        (self.patches, self.schemas) = (self.patches + 1, schemas);
        (self.patches > FEW_PATCHES).then(|| &mut **self.folds.get_or_insert_default())
    }

    /// Puts back what a pass is about to edit: `fields`, or only one `entry` of each.
    pub(crate) fn show(&mut self, object: &mut Node, fields: &[FieldSpec], entry: Option<&str>) {
        let Some(folds) = &mut self.folds else { return };
        for field in fields {
            if field.kinds.include(&Identity::of(object)) {
                folds.show_path(object, &Vec::from_iter(field.keys().chain(entry)));
            }
        }
    }

    pub(crate) fn show_images(&mut self, object: &mut Node) {
        if let Some(folds) = &mut self.folds {
            folds.show_images(object);
        }
    }

    pub(crate) fn folds(&self) -> Option<&Folds> {
        self.folds.as_deref()
    }

    /// The estimated bytes of what is folded away.
    pub(crate) fn bytes(&self) -> usize {
        self.folds().map_or(0, Folds::nodes) * NODE_BYTES
    }

    /// Makes `object` whole again, and says whether it may have grown by that.
    pub(crate) fn end(&mut self, object: &mut Node) -> bool {
        let folds = std::mem::take(self).folds;
        folds.map(|mut folds| folds.unfold(object)).is_some()
    }
}
