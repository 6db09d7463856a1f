//! Where the walk stands.

use crate::files::Site;
use crate::origin::Origin;

/// A kustomization's directory, and its origin if `buildMetadata` asks for origins.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) directory: Site,
    pub(crate) origin: Option<Origin>,
}

impl Scope {
    pub(crate) fn origin_of(&self, path: &str) -> Option<Origin> {
        self.origin.as_ref().map(|origin| origin.join(path))
    }
}
