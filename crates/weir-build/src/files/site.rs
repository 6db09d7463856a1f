//! Where a file or directory is.

use std::sync::Arc;

use crate::inputs::Checkout;
use crate::paths;
use crate::remote::Repository;

/// A path, in the local tree or in a remote base's.
#[derive(Clone, Default)]
pub(crate) struct Site {
    pub(super) remote: Option<Arc<(Repository, Checkout)>>,
    pub(crate) path: String,
}

/// What tells two [`Site`]s apart.
pub(crate) type SiteKey = (Option<Repository>, String);

impl Site {
    pub(crate) fn repository(&self) -> Option<&Repository> {
        self.remote.as_deref().map(|(repository, _)| repository)
    }

    pub(crate) fn key(&self) -> SiteKey {
        (self.repository().cloned(), self.path.clone())
    }

    pub(crate) fn join(&self, path: &str) -> Self {
        Self {
            remote: self.remote.clone(),
            path: paths::join(&self.path, path),
        }
    }
}
