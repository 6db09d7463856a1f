//! What comes of building one Kustomization.

use std::sync::Arc;

use weir_build::{Class, Error, Place};

use crate::built::{Built, Declared};

/// What came of a [`Member`](crate::Member).
#[derive(Clone)]
pub enum Outcome {
    /// Its objects.
    Built(Arc<Built>),
    /// What the controller would fail on, and what is left of the objects without that, if it can be told.
    Failed(Vec<Error>, Option<Arc<Built>>),
    /// Why it cannot be built from the repository alone.
    Skipped(String),
}

impl Outcome {
    pub(crate) fn fault(place: Option<Place>, message: impl ToString) -> Error {
        Error::new(Class::Build, place, message.to_string())
    }

    pub(crate) fn built(&self) -> Option<&Arc<Built>> {
        match self {
            Self::Built(built) | Self::Failed(_, Some(built)) => Some(built),
            _ => None,
        }
    }

    pub(crate) fn refused(declaration: &Declared, field: &[&str], message: impl ToString) -> Self {
        Self::Failed(vec![Self::fault(declaration.field(field), message)], None)
    }
}
