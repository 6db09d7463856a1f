//! `force`: replaces an object whose change the server can never accept in place.

use std::time::Duration;

use kube::core::response::StatusCause;
use serde_json::Value;

use crate::cluster::DryRun;
use crate::error::Cause;
use crate::fields::{self, FieldSet};
use crate::trial::exceeded_quota;
use crate::{ApiError, Applier, Change, Cluster, ObjectRef};

/// How the server words a change to an immutable field. Its status and reason are those of a typo.
const IMMUTABLE: [&str; 8] = [
    "is immutable",
    " are forbidden",
    "may not change once set",
    "updates to statefulset spec for fields other than",
    "can not be less than",
    "cannot change roleRef",
    "may not be changed in an update",
    "pod updates may not change fields other than",
];

const POLL: Duration = Duration::from_millis(250);
const QUOTA_POLLS: usize = 80;

fn is_about_immutable(cause: &StatusCause) -> bool {
    IMMUTABLE.iter().any(|words| cause.message.contains(words))
}

/// Whether no update can get past `refusal`.
pub(crate) fn blames_immutable(refusal: &ApiError) -> bool {
    refusal.causes().iter().any(is_about_immutable)
}

impl Cluster {
    /// Whether `refusal` is only about immutable fields, and the manifest would be accepted as new.
    pub(crate) async fn needs_recreation(
        &self,
        body: &Value,
        live: &Value,
        refusal: &ApiError,
        manager: &str,
    ) -> bool {
        let (object, causes) = (ObjectRef::of(live), refusal.causes());
        // A CRD's author words its rules freely, so there the trial creation must decide alone.
        let immutable = match refusal.status() {
            Some(status) if status.code == 422 => {
                !causes.is_empty()
                    && causes.iter().all(|cause| {
                        cause.field != "metadata.uid"
                            && (is_about_immutable(cause) || !object.is_built_in())
                    })
            }
            // An admission webhook or policy chooses its code, and has only a message.
            Some(status) if matches!(status.code, 400 | 403) => {
                ["is immutable", "are immutable", "immutable field"]
                    .iter()
                    .any(|words| status.message.contains(words))
            }
            _ => false,
        };
        let is_valid = async |body: &Value| self.accepts_in_place_of(live, body).await;
        // A rule that relates a declared field to another writer's is not about immutability.
        immutable
            && is_valid(body).await
            && (object.is_built_in() || is_valid(&with_foreign_fields(body, live, manager)).await)
    }

    /// Returns once a deleted object is gone, or another has its name.
    pub async fn until_gone(&self, deleted: &Change) -> Result<(), ApiError> {
        let uid = deleted.uid.as_deref().unwrap_or_default();
        self.until_deleted(&deleted.object, uid).await
    }
}

impl Applier {
    /// The objects of a CRD would not come back with it.
    pub(crate) async fn ensure_empty(&self, live: &Value) -> Result<(), Cause> {
        let contents = Box::pin(self.cluster.contents(live, |_| true)).await;
        match contents.map_err(Cause::Unlisted)?.into_iter().next() {
            Some(first) => Err(Cause::NotEmpty(first.object)),
            None => Ok(()),
        }
    }

    pub(crate) async fn recreate(&self, old: &Change, body: &Value) -> Result<Value, Cause> {
        self.make_way(old).await?;
        let create = || {
            self.cluster
                .apply(&old.object, body, self.manager(), DryRun::No)
        };
        // A quota counts the old object until its controller has seen it go.
        for _ in 1..QUOTA_POLLS {
            match create().await {
                Err(error) if exceeded_quota(&error).is_some() => tokio::time::sleep(POLL).await,
                created => return created.map_err(Cause::Apply),
            }
        }
        create().await.map_err(Cause::Apply)
    }

    /// How long a deleted object may take to go. That is a little short of the limit on the whole
    /// stage, so that the error can name the object.
    pub(crate) fn patience(&self) -> Duration {
        self.options.timeout.saturating_sub(Duration::from_secs(2))
    }

    async fn make_way(&self, old: &Change) -> Result<(), Cause> {
        let writer = self.cluster.writer(self.owner.kind);
        let deleted = writer.delete(&old.object, old.uid.as_deref()).await;
        deleted.map_err(Cause::Delete)?;
        let limit = self.patience();
        let gone = tokio::time::timeout(limit, self.cluster.until_gone(old)).await;
        gone.map_err(|_| Cause::StillTerminating(limit))?
            .map_err(Cause::Read)
    }
}

/// `body`, with what other field managers have added to the content of `live`.
fn with_foreign_fields(body: &Value, live: &Value, manager: &str) -> Value {
    let others = fields::entries(live).filter(|entry| !fields::is_applied_by(entry, manager));
    let mut merged = body.clone();
    for path in FieldSet::of(others).values() {
        if path[0] != "f:metadata" && fields::pointer(body, path).is_none() {
            fields::copy(live, path, &mut merged);
        }
    }
    merged
}
