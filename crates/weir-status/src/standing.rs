//! One word for a resource, where [`State`] leaves out that it is held or suspended.

use crate::resource::{Resource, State};

/// What most needs saying of a resource. The most pressing comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Standing {
    /// See [`State::Failed`].
    Failed,
    /// See [`State::Missing`].
    Missing,
    /// See [`State::Waiting`].
    Waiting,
    /// It holds a change or a prune.
    Held,
    /// See [`State::Progressing`].
    Progressing,
    /// Its `spec.suspend` is set.
    Suspended,
    /// See [`State::Hidden`].
    Hidden,
    /// It is ready, and nothing else is to be said.
    Ready,
}

impl Standing {
    /// In their order.
    pub const ALL: [Self; 8] = [
        Self::Failed,
        Self::Missing,
        Self::Waiting,
        Self::Held,
        Self::Progressing,
        Self::Suspended,
        Self::Hidden,
        Self::Ready,
    ];

    /// As users read it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => State::Failed.word(),
            Self::Missing => State::Missing.word(),
            Self::Waiting => State::Waiting.word(),
            Self::Held => "Held",
            Self::Progressing => State::Progressing.word(),
            Self::Suspended => "Suspended",
            Self::Hidden => State::Hidden.word(),
            Self::Ready => State::Ready.word(),
        }
    }
}

impl Resource {
    /// The most pressing one that it [`has`](Self::has).
    pub fn standing(&self) -> Standing {
        match self.state {
            State::Failed => Standing::Failed,
            State::Missing => Standing::Missing,
            State::Waiting => Standing::Waiting,
            State::Hidden => Standing::Hidden,
            // Nothing goes on or is released while it is suspended.
            _ if self.is_suspended => Standing::Suspended,
            _ if self.has(Standing::Held) => Standing::Held,
            State::Progressing => Standing::Progressing,
            State::Ready => Standing::Ready,
        }
    }

    /// One that fails may be held and suspended too.
    pub fn has(&self, standing: Standing) -> bool {
        match standing {
            Standing::Held => self.holds().next().is_some(),
            Standing::Suspended => self.is_suspended,
            _ => self.standing() == standing,
        }
    }
}
