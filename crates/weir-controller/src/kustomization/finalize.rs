//! Removes or lets go of the objects of a deleted Kustomization.

use weir_api::{DeletionPolicy, Kustomization};
use weir_apply::Action;
use weir_engine::{Build, KustomizationRef, Rollout};

use super::{Deployer, Failure, KsRun, tag_events};
use crate::conditions::READY;
use crate::events::Severity;
use crate::observed::Kind;

impl Deployer {
    pub(super) async fn clean_up(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
    ) -> Result<(), Failure> {
        let KustomizationRef { spec, status, .. } = kustomization;
        let policy = spec.deletion_policy.unwrap_or(DeletionPolicy::MirrorPrune);
        let deletes = match policy {
            DeletionPolicy::MirrorPrune => spec.prune,
            DeletionPolicy::Delete | DeletionPolicy::WaitForTermination => true,
            DeletionPolicy::Orphan => false,
        };
        if !deletes || spec.suspend || !Kustomization::manages_objects(status) {
            return Ok(());
        }
        tag_events(
            run,
            status.last_applied_revision.as_ref(),
            status.last_applied_origin_revision.as_ref(),
        );
        let reason = run
            .conditions()
            .get(READY)
            .map_or("Finalizing".to_owned(), |ready| ready.reason.clone());
        let engine = &self.context.engine;
        if let Some(why) = engine.reason_to_orphan(kustomization).await? {
            run.event(
                Severity::Error,
                &reason,
                &format!("unable to prune objects: {why}, so they are left in place"),
            )
            .await;
            return Ok(());
        }

        let applier = engine.connect(kustomization).await?;
        let mut rollout =
            Rollout::new(applier, kustomization, Build::default()).map_err(Failure::Apply)?;
        let plan = rollout.plan_prune(true).await.map_err(Failure::Prune)?;
        let (pruned, result) = rollout.prune(plan).await;
        if !pruned.is_empty() {
            run.event(
                Severity::Info,
                &reason,
                &rollout.describe(&pruned).join("\n"),
            )
            .await;
        }
        // The whole inventory stays, so that a later try still waits for what this one deleted.
        result.map_err(Failure::Prune)?;
        if policy == DeletionPolicy::WaitForTermination {
            run.worker = None;
            let all_gone = async {
                for deleted in pruned
                    .iter()
                    .filter(|change| change.action == Action::Deleted)
                {
                    rollout.cluster().until_gone(deleted).await?;
                }
                Ok::<_, weir_apply::ApiError>(())
            };
            if !matches!(
                tokio::time::timeout(spec.effective_timeout(), all_gone).await,
                Ok(Ok(()))
            ) {
                run.event(
                    Severity::Error,
                    &reason,
                    "failed to wait for resources termination",
                )
                .await;
            }
        }
        Ok(())
    }
}
