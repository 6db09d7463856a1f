//! What the page shares with `weir diff`, `weir approve` and `weir explain`.

use std::path::Path;

use serde_json::Value;
use weir_api::HelmRelease;
use weir_engine::HeldChange;
use weir_status::Id;

/// Why there is no answer. It is shown, and so has no secret.
pub type PlanError = Box<dyn std::error::Error + Send + Sync>;

/// Plans and builds. All but [`checkout`](Self::checkout) and [`held`](Self::held) may block for
/// long. Nothing that they return has a secret.
pub trait Planner: Send + Sync {
    /// The root of the checkout that the page was started in, if any.
    fn checkout(&self) -> Option<&Path>;

    /// A change that a controller holds.
    fn held(&self, change: HeldChange) -> Diff;

    /// What `owner` and its releases would do with the checkout at `commit`, or else with its working tree.
    fn compare(&self, owner: &Id, commit: Option<&str>) -> Result<Vec<Diff>, PlanError>;

    /// What it would take to put a release's objects back. It needs no checkout.
    /// If its values may have secrets, `plain_values` has those that are none.
    fn drift(&self, release: &HelmRelease, plain_values: Option<&Value>)
    -> Result<Diff, PlanError>;

    /// Where the fields of an object of `owner` come from, or only `field`.
    /// `object` is `Kind/namespace/name` or `Kind/name`.
    fn explain(
        &self,
        part: &Part,
        owner: &Id,
        object: &str,
        field: Option<&str>,
    ) -> Result<Vec<Origin>, PlanError>;

    /// An object as anyone can build it who has no key and may read no Secret, once for each cluster.
    fn declared(&self, part: &Part, object: &Id) -> Result<Vec<Value>, PlanError>;
}

/// Where the cluster says that an object is built from.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// A Kustomization's path.
    pub folder: Option<String>,
    /// The name and the URL of its GitRepository.
    pub repository: Option<(String, String)>,
}

/// What one owner would do.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// The owner, if several are compared.
    pub title: String,
    /// The deletions come first.
    pub changes: Vec<Change>,
    /// What bears on when, or whether, they are made.
    pub notes: Vec<String>,
    /// Why they cannot be told, or would not be made.
    pub errors: Vec<String>,
    /// Whether the changes are known.
    pub is_compared: bool,
}

/// What would be done to one object.
#[derive(Clone, Debug)]
pub struct Change {
    /// As `Kind/namespace/name`.
    pub object: String,
    /// Such as `created`.
    pub verb: &'static str,
    /// Whether it would be deleted, now or once a hold ends.
    pub deletes: bool,
    /// More about it.
    pub remark: Option<String>,
    /// Those of a unified diff.
    pub hunks: String,
}

/// Where an object comes from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// `file:line`.
    pub declared_at: Option<String>,
    /// The folder of its cluster, if the repository has several.
    pub cluster: Option<String>,
    /// Removed ones come last.
    pub fields: Vec<Field>,
}

/// One field of an object.
#[derive(Clone, Debug)]
pub struct Field {
    /// As `weir explain` takes it.
    pub path: String,
    /// What it is in the end.
    pub value: String,
    /// What made it so, in order.
    pub turns: Vec<Turn>,
}

/// One thing that happened to a field.
#[derive(Clone, Debug)]
pub struct Turn {
    /// `file:line`.
    pub place: String,
    /// Such as `changed to 3 by the patch at app/kustomization.yaml:7`.
    pub words: String,
}
