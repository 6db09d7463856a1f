//! What an event says, before it is stored or posted.

use std::collections::BTreeMap;

use crate::runtime::conditions::PROGRESSING;

/// The reasons of the Normal events that only weir has. None says that a run succeeded.
const ASIDES: [&str; 4] = [
    "ChangesObserved",
    "DriftRepaired",
    "Moving",
    "NoChangesObserved",
];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Hash)]
pub(crate) enum Severity {
    /// Too routine for an alert.
    Trace,
    Info,
    /// Worth a look, though nothing failed.
    Warning,
    Error,
}

#[derive(Clone, Hash)]
pub(crate) struct Notice {
    pub(crate) severity: Severity,
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) metadata: BTreeMap<String, String>,
}

impl Notice {
    /// notification-controller takes `info` for success, unless the reason is `Progressing`: it
    /// resolves incidents, and turns commits green. So what Flux would not say goes by that reason.
    pub(super) fn for_alerts(&self) -> Self {
        let is_aside = match self.severity {
            Severity::Info => ASIDES.contains(&self.reason.as_str()),
            severity => severity == Severity::Warning,
        };
        let mut posted = self.clone();
        if is_aside {
            PROGRESSING.clone_into(&mut posted.reason);
        }
        posted
    }
}
