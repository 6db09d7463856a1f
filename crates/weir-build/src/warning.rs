//! What a build remarks on.

use std::collections::BTreeSet;
use std::fmt;

use weir_yaml::Location;

use crate::place::{FileNames, Place};

/// Something that did not stop the build, but that its author may not intend.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    /// The line that it is about.
    pub place: Option<Place>,
    /// What it is about.
    pub kind: WarningKind,
    /// One sentence.
    pub message: String,
}

impl Warning {
    /// Each of `logged` once, in the order of the files and lines.
    pub(crate) fn placed(
        logged: Vec<(Location, WarningKind, String)>,
        names: &FileNames,
    ) -> Vec<Self> {
        let warning = |(at, kind, message)| Self {
            place: names.place(at),
            kind,
            message,
        };
        let sorted: BTreeSet<Self> = logged.into_iter().map(warning).collect();
        sorted.into_iter().collect()
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl WarningKind {
    /// Whether it is about a patch or an image that matches nothing.
    pub fn is_unmatched(&self) -> bool {
        matches!(self, Self::UnmatchedTarget { .. } | Self::UnmatchedImage)
    }
}

/// What a [`Warning`] is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// A field that kustomize has deprecated. It still works.
    Deprecated,
    /// Text or an object that is left out, as kustomize or Flux leaves it out.
    Ignored,
    /// A Flux Kustomization that is left out, since it has the group of kustomize's own.
    MistakenGroup,
    /// An entry of `vars` that nothing refers to.
    UnusedVar,
    /// The variable of this name has no value, and became empty text.
    UnsetVariable(String),
    /// A Namespace object that `targetNamespace` renamed.
    RenamedNamespace,
    /// A patch whose target selects no object.
    UnmatchedTarget {
        /// Whether the target has a `name`.
        is_named: bool,
    },
    /// An entry of `images` that matches none, if [`Options::warns_of_images`](crate::Options::warns_of_images) is set.
    UnmatchedImage,
    /// A list that a patch replaces whole, where it seems meant to merge.
    ReplacedList,
    /// A chart that uses the time or random values.
    Unrepeatable,
    /// Something that Flux would read differently, if [`Options::portable`](crate::Options::portable) is set.
    Unportable,
}
