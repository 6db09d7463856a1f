//! Holds a new build back while its Kustomization's annotations say so, and keeps the last one at hand.

use std::time::SystemTime;

use weir_api::kinds::KUSTOMIZATION;
use weir_apply::Expected;
use weir_engine::{Build, Deposit, HeldChange, KustomizationRef, StoredBuild, change_digest};

use super::failure::Failure;
use super::history::{self, Edition};
use super::memory::Memory;
use super::reconciler::KustomizationReconciler;
use super::resource::KsRun;
use crate::owner::change_held;
use crate::runtime::conditions::PROGRESSING;
use crate::runtime::notice::Severity;

impl KustomizationReconciler {
    /// What this run is to apply: `latest`, or while that is held the last one, if it can be had.
    /// `earlier` is the build of the run before.
    pub(super) async fn admit(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        latest: Edition,
        earlier: Option<Build>,
        memory: &mut Memory,
    ) -> Result<Option<Edition>, Failure> {
        let timing = kustomization.timing();
        if !timing.may_hold() {
            change_held::clear(run, &self.engine).await;
            if history::is_kept(run) {
                self.drop_copy(run, memory).await;
            }
            return Ok(Some(latest));
        }
        let begun = run.status.history.first().map(|it| it.digest.clone());
        if begun.as_deref() != Some(latest.build.digest()) {
            let digest = change_digest(
                &[begun.as_deref().unwrap_or_default()],
                &[latest.build.digest()],
            );
            if let Some(closed) = timing.holds(&digest, SystemTime::now()) {
                let last = self
                    .last_build(run, begun.as_deref(), earlier, memory)
                    .await?;
                let is_new = memory.held.as_ref().is_none_or(|it| it.digest != digest);
                memory.held_is_new = is_new;
                if is_new || std::mem::take(&mut memory.held_shows_drift) {
                    let change = self
                        .plan(kustomization, digest, &latest.build, last.as_ref())
                        .await;
                    memory.held = match change.is_empty() {
                        true => None,
                        false => Some(change_held::publish(run, &self.engine, change).await),
                    };
                }
                if let Some(change) = &memory.held {
                    let subject = format!("Revision {}", latest.revision);
                    change_held::report(run, &subject, &closed, change).await;
                    return Ok(last.and_then(|build| history::last_edition(run, build)));
                }
            }
            // A change that has begun goes on, after its window and after a restart.
            change_held::clear(run, &self.engine).await;
            history::record(run, &latest, PROGRESSING, true);
            run.save_progress(super::resource::IN_PROGRESS)
                .await
                .map_err(Failure::Unsaved)?;
        }
        change_held::clear(run, &self.engine).await;
        memory.held = None;
        self.keep_copy(run, &latest.build, memory).await;
        Ok(Some(latest))
    }

    async fn plan(
        &self,
        kustomization: KustomizationRef<'_>,
        digest: String,
        build: &Build,
        last: Option<&Build>,
    ) -> HeldChange {
        let expected = Expected::default();
        match self
            .claims
            .preview(kustomization, build.clone(), &expected, None)
            .await
        {
            Ok(preview) => HeldChange::of(digest, &preview, last, kustomization.has_secrets()),
            Err(error) => {
                // The server may quote a live object, and so an earlier secret.
                let told = |line: &String| match build
                    .subject_of(line)
                    .filter(|_| kustomization.has_secrets())
                {
                    Some(object) => build.mask_names(&format!("it would fail on {object}")),
                    None => format!("it would fail: {line}"),
                };
                HeldChange {
                    digest,
                    notes: error.lines().iter().map(told).collect(),
                    edits: Vec::new(),
                }
            }
        }
    }

    /// The build with the digest `begun`.
    async fn last_build(
        &self,
        run: &mut KsRun<'_>,
        begun: Option<&str>,
        earlier: Option<Build>,
        memory: &mut Memory,
    ) -> Result<Option<Build>, Failure> {
        let Some(digest) = begun else { return Ok(None) };
        let mut at_hand = memory.kept.clone().into_iter().chain(earlier);
        if let Some(build) = at_hand.find(|it| it.digest() == digest) {
            self.keep_copy(run, &build, memory).await;
            return Ok(Some(build));
        }
        let deposit = Deposit::applied(&self.engine.access().local, &run.object.metadata);
        let stored = match deposit.read::<StoredBuild>().await {
            Err(error) if error.is_transient() => return Err(Failure::SourceUnread(error)),
            stored => stored.ok().flatten(),
        };
        memory.kept = stored.and_then(|it| it.restore(digest));
        Ok(memory.kept.clone())
    }

    /// After a restart the source has only its latest files, so drift is repaired from this copy.
    async fn keep_copy(&self, run: &mut KsRun<'_>, build: &Build, memory: &mut Memory) {
        let kept = memory.kept.replace(build.clone());
        if kept.is_some_and(|it| it.digest() == build.digest()) {
            return;
        }
        let deposit = Deposit::applied(&self.engine.access().local, &run.object.metadata);
        if let Err(error) = deposit
            .write(KUSTOMIZATION.types(), &build.to_stored())
            .await
        {
            memory.kept.take_if(
                |_| matches!(&error, weir_engine::DepositError::Api(it) if it.is_transient()),
            );
            let message = format!(
                "cannot store the applied manifests ({error}), so after a restart no drift is repaired while a change is held"
            );
            run.event(Severity::Warning, "ManifestsNotStored", &message)
                .await;
        }
    }

    async fn drop_copy(&self, run: &mut KsRun<'_>, memory: &mut Memory) {
        (memory.kept, memory.held) = (None, None);
        let deposit = Deposit::applied(&self.engine.access().local, &run.object.metadata);
        let deleted = deposit.delete().await;
        memory.has_needless_copy = deleted.is_err();
        if let Err(error) = deleted {
            tracing::warn!(%error, "cannot delete the stored manifests");
        }
    }
}
