use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::is_empty;
use super::time::Time;

/// How a revision fared. The order of the fields is part of a record's digest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Info {
    /// When the release was installed.
    #[serde(deserialize_with = "Time::or_none", skip_serializing_if = "is_empty")]
    pub first_deployed: Option<Time>,
    /// When this revision was made.
    #[serde(deserialize_with = "Time::or_none", skip_serializing_if = "is_empty")]
    pub last_deployed: Option<Time>,
    /// When it was uninstalled.
    #[serde(deserialize_with = "Time::or_none", skip_serializing_if = "is_empty")]
    pub deleted: Option<Time>,
    /// What `helm history` says of it.
    #[serde(skip_serializing_if = "is_empty")]
    pub description: String,
    /// Its state.
    pub status: Status,
    /// What the chart's `NOTES.txt` printed.
    #[serde(skip_serializing_if = "is_empty")]
    pub notes: String,
}

/// The state of a revision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "these are Helm's states, under Helm's names")]
pub enum Status {
    Deployed,
    Uninstalled,
    Superseded,
    Failed,
    Uninstalling,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    #[default]
    #[serde(other)]
    Unknown,
}

/// Text that names no [`Status`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a status of a release")]
pub struct UnknownStatus(String);

impl Status {
    const ALL: [Self; 9] = [
        Self::Deployed,
        Self::Uninstalled,
        Self::Superseded,
        Self::Failed,
        Self::Uninstalling,
        Self::PendingInstall,
        Self::PendingUpgrade,
        Self::PendingRollback,
        Self::Unknown,
    ];

    /// Its name in Helm.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Deployed => "deployed",
            Self::Uninstalled => "uninstalled",
            Self::Superseded => "superseded",
            Self::Failed => "failed",
            Self::Uninstalling => "uninstalling",
            Self::PendingInstall => "pending-install",
            Self::PendingUpgrade => "pending-upgrade",
            Self::PendingRollback => "pending-rollback",
            Self::Unknown => "unknown",
        }
    }

    /// Whether an install, upgrade or rollback is under way, or was cut off.
    pub fn is_pending(self) -> bool {
        matches!(
            self,
            Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback
        )
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Status {
    type Err = UnknownStatus;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|status| status.as_str() == text);
        found.ok_or_else(|| UnknownStatus(text.to_owned()))
    }
}
