//! Takes over an object that is created once and never updated, by its owner labels alone.

use serde_json::{Value, json};

use crate::applier::despite_conflicts;
use crate::cluster::DryRun;
use crate::error::Cause;
use crate::plan::{Decision, Write};
use crate::{Action, ApiError, Applier, Manifest, ObjectRef, Stance};

impl Applier {
    /// Without the labels of its new owner, nobody would ever prune it.
    pub(crate) async fn decide_handover(
        &self,
        manifest: &Manifest,
        live: &Value,
    ) -> Result<Decision, Cause> {
        if self.rival_stance(manifest, live).await? != Stance::LetsGo {
            return Ok(Decision::leave(Action::Skipped));
        }
        let trial =
            self.cluster
                .dry_run_merge(&manifest.object, self.owner_labels(), self.manager());
        match trial.await {
            Ok(_) => Ok(Decision::write(Action::Configured, Write::Relabel)),
            // An account may well declare what it can only create.
            Err(refusal) if refusal.code() == Some(403) => Ok(Decision::leave(Action::Skipped)),
            Err(refusal) => Err(Cause::DryRun(refusal)),
        }
    }

    pub(crate) fn owner_labels(&self) -> Value {
        let (owner, keys) = (&self.owner, self.owner.kind.ownership());
        let labels = json!({keys.name_label: owner.name, keys.namespace_label: owner.namespace});
        json!({"metadata": {"labels": labels}})
    }

    /// An apply of only the labels would remove the fields that the first apply set.
    pub(crate) async fn relabel(
        &self,
        object: &ObjectRef,
        body: &Value,
    ) -> Result<Value, ApiError> {
        despite_conflicts(|| async {
            match self.cluster.get(object).await? {
                Some(live) => {
                    self.cluster
                        .merge(&live, self.owner_labels(), self.manager())
                        .await
                }
                None => {
                    self.cluster
                        .apply(object, body, self.manager(), DryRun::No)
                        .await
                }
            }
        })
        .await
    }
}
