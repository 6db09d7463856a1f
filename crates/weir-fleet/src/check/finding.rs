//! What a check can tell.

use weir_build::Place;

use crate::key::Key;
use crate::rule::Rule;
use crate::walk::Member;

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// It fails the check.
    Error,
    /// It works, but perhaps not as it was meant to.
    Warning,
    /// It cannot be known without the cluster.
    Note,
}

/// One thing to tell of a fleet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// What it is about.
    pub rule: Rule,
    /// The line to look at.
    pub place: Option<Place>,
    /// One cause, and where there is one the remedy. It holds no secret.
    pub message: String,
    /// The Kustomization that it came up in.
    pub kustomization: Option<Key>,
}

impl Member {
    pub(super) fn finding(
        &self,
        severity: Severity,
        rule: Rule,
        place: Option<Place>,
        message: impl ToString,
    ) -> Finding {
        let message = message.to_string().replace(char::is_control, " ");
        Finding {
            severity,
            rule,
            place: place.or_else(|| self.declaration.as_ref()?.place()),
            message,
            kustomization: self
                .release
                .as_ref()
                .map_or(&self.key, |it| &it.parent)
                .clone(),
        }
    }
}
