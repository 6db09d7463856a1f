//! Who applies, with which settings, and how results are told.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use kube::api::PropagationPolicy;
use serde_json::Value;

use crate::ownership::Mark;
use crate::{ApiError, Cluster, Error, Guard, IgnoreRule, Ledger, ObjectRef, Owner, ReleaseName};

/// Settings for applying and pruning.
pub struct Options {
    /// Recreate any object whose change touches an immutable field.
    pub force: bool,
    /// Fields whose drift is left alone.
    pub ignore: Vec<IgnoreRule>,
    /// Name prefixes of field managers whose fields are taken over, as kubectl's are.
    pub override_managers: Vec<String>,
    /// Rewrite `managedFields` entries to the manifest's API version.
    pub migrate_api_version: bool,
    /// Groups and kinds that get a stage of their own before the last.
    pub custom_stage_kinds: Vec<(String, String)>,
    /// Objects that are never deleted.
    pub protected: Vec<ObjectRef>,
    /// How many objects are worked on at once.
    pub concurrency: usize,
    /// The limit on waiting for a deleted object to go.
    pub timeout: Duration,
    /// What becomes of a pruned object's dependents.
    pub propagation: PropagationPolicy,

    /// For a HelmRelease, its release.
    pub release: Option<ReleaseName>,
}

/// Knows the other Kustomizations.
pub trait Rivals: Send + Sync {
    /// What `owner`, which the labels of the object with this UID name, wants with it.
    fn stance<'a>(
        &'a self,
        owner: &'a Owner,
        object: &'a ObjectRef,
        uid: &'a str,
    ) -> BoxFuture<'a, Result<Stance, Box<dyn std::error::Error + Send + Sync>>>;
}

/// What the Kustomization that an object's labels name wants with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    /// It declares the object, and writes it.
    Writes,
    /// It no longer declares the object, is on its way out, or is gone.
    LetsGo,
    /// It is suspended, may not write the object, or is not known here.
    Absent,
}

/// Applies and prunes for one owner on one cluster.
pub struct Applier {
    pub(crate) cluster: Cluster,
    pub(crate) owner: Owner,
    pub(crate) options: Options,
    pub(crate) ledger: Option<Arc<Ledger>>,
    pub(crate) rivals: Option<Arc<dyn Rivals>>,
    /// Whether the fields that kubectl added are removed.
    pub(crate) takes_over: bool,
    pub(crate) finished_jobs: HashSet<ObjectRef>,
}

impl Applier {
    /// Sends nothing yet.
    pub fn new(cluster: Cluster, owner: Owner, mut options: Options) -> Self {
        options.concurrency = options.concurrency.max(1);
        Self {
            cluster,
            owner,
            options,
            ledger: None,
            rivals: None,
            takes_over: true,
            finished_jobs: HashSet::new(),
        }
    }

    /// Asks the server only about the objects that `ledger` is not sure of, and keeps it current.
    #[must_use]
    pub fn with_ledger(mut self, ledger: Arc<Ledger>) -> Self {
        self.lend_ledger(ledger);
        self
    }

    /// The same, in place.
    pub fn lend_ledger(&mut self, ledger: Arc<Ledger>) {
        self.ledger = Some(ledger);
    }

    /// Has it leave these Jobs of waves alone, whether they still exist or not.
    pub fn skip_jobs(&mut self, finished: HashSet<ObjectRef>) {
        self.finished_jobs = finished;
    }

    /// Changes [`Options::propagation`].
    pub fn set_propagation(&mut self, propagation: PropagationPolicy) {
        self.options.propagation = propagation;
    }

    /// Leaves alone the objects that another Kustomization still writes.
    #[must_use]
    pub fn with_rivals(mut self, rivals: Arc<dyn Rivals>) -> Self {
        self.rivals = Some(rivals);
        self
    }

    /// What it knows from earlier runs, if it was given a ledger.
    pub fn ledger(&self) -> Option<&Ledger> {
        self.ledger.as_deref()
    }

    /// The cluster, with the identity that writes to it.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The field manager that it writes as.
    pub(crate) fn manager(&self) -> &'static str {
        self.owner.kind.ownership().manager
    }

    pub(crate) fn sees(&self, mark: Mark, object: &Value) -> bool {
        self.owner.kind.sees(mark, object)
    }

    /// The owner of its own kind that the labels of `live` name.
    pub(crate) fn owner_of(&self, live: &Value) -> Option<Owner> {
        self.owner.kind.owner_of(live)
    }
}

/// What is done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It is made, or made anew.
    Created,
    /// It is updated.
    Configured,
    /// It is as it should be.
    Unchanged,
    /// It is left alone, by a mark or a guard.
    Skipped,
    /// It is deleted, or was gone already.
    Deleted,
    /// The fields that a patch-only manifest added are removed.
    Released,
    /// A patch-only manifest has no object to patch yet.
    Awaited,
    /// Another Kustomization declares it too, and is the one that writes it.
    Shared,
    /// It is not deleted yet, and stays in the inventory.
    Held,
}

/// An action on an object, planned or done.
#[derive(Clone, Debug)]
pub struct Change {
    /// The object, with no namespace if its kind has none.
    pub object: ObjectRef,
    /// What is done to it.
    pub action: Action,
    /// Its UID, if it exists.
    pub uid: Option<String>,
    /// What keeps it from being deleted or written.
    pub guard: Option<Guard>,
}

impl Change {
    /// Stands for an object that is wanted, with its state if that is known.
    pub fn kept(object: &ObjectRef, live: Option<&Value>) -> Self {
        Self::new(object, Action::Unchanged, live)
    }

    pub(crate) fn new(object: &ObjectRef, action: Action, live: Option<&Value>) -> Self {
        let uid = live.and_then(|live| live["metadata"]["uid"].as_str());
        Self {
            object: object.clone(),
            action,
            uid: uid.map(str::to_owned),
            guard: None,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.action {
            Action::Created => "created",
            Action::Configured => "configured",
            Action::Unchanged => "unchanged",
            Action::Skipped => "skipped",
            Action::Deleted => "deleted",
            Action::Released => "released",
            Action::Awaited => "awaited",
            Action::Shared => "shared",
            Action::Held => "held",
        };
        write!(f, "{} {action}", self.object)?;
        self.guard
            .iter()
            .try_for_each(|guard| write!(f, ": {guard}"))
    }
}

/// What executing a plan did, which may be a part of it.
#[derive(Debug, Default)]
pub struct Outcome {
    /// What was done.
    pub changes: Vec<Change>,
    /// What failed.
    pub errors: Vec<Error>,
}

/// How often a read and the write that depends on it are tried, while other writers get between.
pub(crate) const ATTEMPTS: usize = 8;

/// Repeats `attempt`, which reads afresh each time, while the server reports a conflict.
pub(crate) async fn despite_conflicts<T, F>(mut attempt: impl FnMut() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if error.code() == Some(409) => {}
            settled => return settled,
        }
    }
    attempt().await
}
