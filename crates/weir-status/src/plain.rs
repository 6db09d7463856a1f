//! Conditions in plain words.

use kube::core::DynamicObject;
use serde_json::Value;

use self::Tone::{Bad, Good, Neutral, Unsure};
use crate::resource::{Notice, items, text};

/// Whether a statement is welcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Tone {
    Good,
    Unsure,
    Bad,
    Neutral,
}

/// A type, a status, a reason or else any, and what they mean. The first row that fits counts.
#[rustfmt::skip]
const MEANINGS: &[(&str, &str, &str, Tone, &str)] = &[
    ("Ready", "True", "NoChangesObserved", Good, "It is only observed, and would change nothing"),
    ("Ready", "True", "", Good, "It is ready"),
    ("Ready", "False", "AccessDenied", Bad, "It refers to something that it may not use"),
    ("Ready", "False", "ArtifactFailed", Bad, "It cannot get its files from its source"),
    ("Ready", "False", "AuthenticationFailed", Bad, "It cannot log in"),
    ("Ready", "False", "BuildFailed", Bad, "Its files do not build"),
    ("Ready", "False", "DependencyNotReady", Unsure, "It waits for something that it depends on"),
    ("Ready", "False", "GitOperationFailed", Bad, "The repository cannot be fetched"),
    ("Ready", "False", "HealthCheckFailed", Bad, "Its objects are applied, and did not become healthy"),
    ("Ready", "False", "InstallFailed", Bad, "The install failed"),
    ("Ready", "False", "InvalidChartReference", Bad, "Its chart cannot be found"),
    ("Ready", "False", "PruneFailed", Bad, "An object could not be deleted"),
    ("Ready", "False", "ReconciliationFailed", Bad, "Its objects could not be applied"),
    ("Ready", "False", "RollbackSucceeded", Bad, "The upgrade failed, and was rolled back"),
    ("Ready", "False", "SourceNotReady", Unsure, "It waits for its source"),
    ("Ready", "False", "TestFailed", Bad, "The chart's tests failed"),
    ("Ready", "False", "UpgradeFailed", Bad, "The upgrade failed"),
    ("Ready", "False", "ValuesError", Bad, "Its values cannot be read"),
    ("Ready", "False", "", Bad, "It is not ready"),
    ("Ready", "Unknown", "ChangeHeld", Unsure, "Nothing is applied yet, since its first change is held"),
    ("Ready", "Unknown", "ChangesObserved", Unsure, "It is only observed, and would change something"),
    ("Ready", "Unknown", "", Unsure, "It is not ready yet"),
    ("Reconciling", "True", "ProgressingWithRetry", Unsure, "It will be tried again"),
    ("Reconciling", "True", "", Unsure, "It is being reconciled"),
    ("Stalled", "True", "", Bad, "It is not tried again until something changes"),
    ("Healthy", "True", "", Good, "Its objects are healthy"),
    ("Healthy", "False", "", Bad, "Its objects are not healthy"),
    ("Healthy", "Unknown", "", Unsure, "It waits for its objects to become healthy"),
    ("ChangeHeld", "True", "ApprovalRequired", Unsure, "A change waits for an approval"),
    ("ChangeHeld", "True", "Frozen", Unsure, "A change waits for a freeze to end"),
    ("ChangeHeld", "True", "OutsideWindow", Unsure, "A change waits for a window"),
    ("ChangeHeld", "True", "", Unsure, "A change is held"),
    ("PruneHeld", "True", "ApprovalRequired", Unsure, "Deletions wait for an approval"),
    ("PruneHeld", "True", "InUse", Unsure, "Deletions wait, since they would take along what is needed"),
    ("PruneHeld", "True", "Moving", Unsure, "Objects wait for their new owner"),
    ("PruneHeld", "True", "", Unsure, "Deletions are held"),
    ("Shared", "True", "", Unsure, "Another Kustomization declares some of its objects too"),
    ("Observed", "True", "", Neutral, "It is compared with the cluster, and not applied"),
    ("Observed", "False", "", Bad, "It cannot be compared with the cluster"),
    ("JobsFinished", "True", "", Neutral, "These Jobs of its waves have completed"),
    ("Released", "True", "", Good, "The chart is released"),
    ("Released", "False", "", Bad, "The last install or upgrade failed"),
    ("TestSuccess", "True", "", Good, "The chart's tests passed"),
    ("TestSuccess", "False", "", Bad, "The chart's tests failed"),
    ("Remediated", "True", "", Unsure, "The failed revision was undone"),
    ("Remediated", "False", "", Bad, "The failed revision could not be undone"),
    ("Drifted", "True", "", Unsure, "The cluster differs from the release"),
    ("Drifted", "False", "", Good, "The cluster is as the release has it"),
    ("ChartEdited", "True", "", Unsure, "The chart's files have changed, and its version has not"),
    ("ClusterChanged", "True", "", Unsure, "The cluster has changed, and the chart would give other objects now"),
    ("ArtifactInStorage", "True", "", Good, "Its files are stored"),
    ("ArtifactOutdated", "True", "", Unsure, "There is a newer revision than the stored one"),
    ("FetchFailed", "True", "", Bad, "The last fetch failed"),
    ("StorageOperationFailed", "True", "", Bad, "Its files could not be stored"),
    ("SourceVerified", "True", "", Good, "Its signature is verified"),
    ("SourceVerified", "False", "", Bad, "Its signature cannot be verified"),
];

/// One condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// Its type.
    pub kind: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// Whether that is welcome.
    pub tone: Tone,
    /// What it means, as a sentence with no full stop.
    pub words: String,
    /// What it says itself.
    pub notice: Notice,
}

impl Statement {
    /// Those of an object, with Ready first.
    pub fn all_of(object: &DynamicObject) -> Vec<Self> {
        let conditions = items(&object.data["status"]["conditions"]);
        let mut all = Vec::from_iter(conditions.iter().map(Self::of));
        all.sort_by_key(|it| it.kind != "Ready");
        all
    }

    /// What a condition of this type, status and reason means, if it is a known one.
    pub fn meaning(kind: &str, status: &str, reason: &str) -> Option<(Tone, &'static str)> {
        let mut rows = MEANINGS.iter();
        let row = rows.find(|it| (it.0, it.1) == (kind, status) && ["", reason].contains(&it.2))?;
        Some((row.3, row.4))
    }

    fn of(condition: &Value) -> Self {
        let [kind, status, reason] = ["type", "status", "reason"].map(|it| text(&condition[it]));
        let (tone, words) = match Self::meaning(kind, status, reason) {
            Some((tone, words)) => (tone, words.to_owned()),
            None => (Neutral, format!("{kind} is {}", status.to_lowercase())),
        };
        Self {
            kind: kind.to_owned(),
            status: status.to_owned(),
            tone,
            words,
            notice: Notice::of(condition),
        }
    }
}
