//! Lets HelmCharts that have pulled the same bytes share the work of checking and editing them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use super::package::{Edits, Made, Origin, Packaged};
use crate::lock;
use crate::source::failure::Failure;

/// The packages that some HelmChart still has.
#[derive(Default)]
pub(super) struct Shelf(Mutex<HashMap<(Origin, Edits), Weak<Made>>>);

impl Shelf {
    /// The caller must have pulled that origin with its own credentials.
    pub(super) fn get_or_make(
        &self,
        basis: (Origin, Edits),
        make: impl FnOnce(&Edits) -> Result<Packaged, Failure>,
    ) -> Result<Arc<Made>, Failure> {
        if let Some(made) = lock(&self.0).get(&basis).and_then(Weak::upgrade) {
            return Ok(made);
        }
        let chart = make(&basis.1)?;
        let made = Arc::new(Made { basis, chart });
        let mut all = lock(&self.0);
        if all.len() == all.capacity() {
            all.retain(|_, made| made.strong_count() > 0);
        }
        all.insert(made.basis.clone(), Arc::downgrade(&made));
        Ok(made)
    }
}
