//! Removes or lets go of the objects of a deleted Kustomization.

use weir_api::DeletionPolicy;
use weir_apply::{Action, ApiError, Change};
use weir_engine::{Build, KustomizationRef, Rollout};

use super::failure::Failure;
use super::memory::Memory;
use super::pruning::log_deletions;
use super::reconciler::KustomizationReconciler;
use super::resource::{KsRun, tag_events};
use super::stand_in;
use crate::runtime::conditions::READY;
use crate::runtime::notice::Severity;
use crate::runtime::watch_map::Key;

impl KustomizationReconciler {
    pub(super) async fn clean_up(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        memory: &mut Memory,
    ) -> Result<(), Failure> {
        let KustomizationRef { spec, status, .. } = kustomization;
        let timeout = spec.effective_timeout();
        let is_first_try = !std::mem::replace(&mut memory.is_finalizing, true);
        // Even one that deletes nothing waits, or those that it depends on would not.
        self.dependencies
            .outlast_dependents(run, timeout, is_first_try)
            .await
            .map_err(Failure::Finalizing)?;
        if !kustomization.deletes_its_objects() {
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
        let engine = &self.engine;
        if let Some(why) = engine.reason_to_orphan(kustomization).await? {
            run.event(
                Severity::Error,
                &reason,
                &format!("unable to prune objects: {why}, so they are left in place"),
            )
            .await;
            return Ok(());
        }

        let applier = engine.applier(kustomization).await?;
        let mut rollout =
            Rollout::new(applier, kustomization, Build::default()).map_err(Failure::Apply)?;
        let pruned = self
            .remove_stale(run, kustomization, &mut rollout, &mut memory.hold)
            .await?;
        log_deletions(&rollout, &pruned.done, "the Kustomization was deleted");
        let awaits_termination = spec.deletion_policy == Some(DeletionPolicy::WaitForTermination);
        // Otherwise the whole inventory stays, so that a later try still waits for what this one deleted.
        if !awaits_termination {
            run.status.inventory = Some(rollout.inventory());
        }
        // A later try may find gone what this one deleted, and has no news of it.
        let is_news = |change: &&Change| match change.action {
            Action::Deleted => change.uid.is_some() || is_first_try,
            Action::Released => true,
            _ => !awaits_termination || pruned.held.is_empty(),
        };
        let lines = rollout.describe(pruned.done.iter().filter(is_news));
        if !lines.is_empty() {
            run.event(Severity::Info, &reason, &lines.join("\n")).await;
        }
        if !pruned.held.is_empty() {
            self.report_held(run, &rollout, &pruned).await;
        }
        pruned.result.map_err(Failure::Prune)?;

        if pruned.has_successor {
            memory.successor_of = kustomization.parent().as_ref().map(Key::from);
            if !pruned.held.is_empty() {
                let last = KustomizationRef {
                    status: &run.status,
                    ..kustomization
                };
                let stand_in = stand_in::appoint(&self.context, last, &rollout.inventory()).await;
                match stand_in {
                    Ok(stand_in) => tracing::info!(
                        "Git declares it again, so {stand_in} keeps its objects for its successor"
                    ),
                    // Neither can the successor be made before this one has let the namespace go.
                    Err(error) if stand_in::is_namespace_terminating(&error) => {
                        let message = "its namespace is being deleted, so its objects are left to its successor";
                        run.event(Severity::Warning, &reason, message).await;
                    }
                    Err(error) => return Err(Failure::NoStandIn(error)),
                }
            }
        } else if let Some(first) = pruned.held.first() {
            // In case that some news goes missing.
            let interval = Some(spec.interval.0).filter(|interval| !interval.is_zero());
            run.wake_when(crate::runtime::schedule::sleep(interval));
            return Err(Failure::Finalizing(rollout.describe([first]).concat()));
        }
        if awaits_termination {
            run.worker.release();
            let all_gone = async {
                for deleted in pruned
                    .done
                    .iter()
                    .filter(|change| change.action == Action::Deleted)
                {
                    rollout.cluster().until_gone(deleted).await?;
                }
                Ok::<_, ApiError>(())
            };
            if !matches!(tokio::time::timeout(timeout, all_gone).await, Ok(Ok(()))) {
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
