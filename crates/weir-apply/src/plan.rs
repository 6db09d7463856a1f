//! Works out, by reads and dry-runs alone, what applying a stage would do.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use serde_json::Value;

use crate::applier::ATTEMPTS;
use crate::cluster::DryRun;
use crate::drift::Verified;
use crate::error::Cause;
use crate::merged::Merged;
use crate::ownership::Mark;
use crate::patch_only::PatchWrite;
use crate::reference::text;
use crate::unblock::Remedy;
use crate::{Action, ApiError, Applier, Change, Error, Guard, Ledger, Manifest, Stage, Stance};
use crate::{drift, health, ignore, misspelling, unknown_fields};

/// The validated steps of one stage.
pub struct Plan {
    pub(crate) steps: Vec<Step>,
    pub(crate) awaited: bool,
}

impl Plan {
    /// What would be done to each object, in order.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().map(|step| &step.change)
    }

    /// Whether executing it would change the cluster.
    pub fn writes(&self) -> bool {
        self.steps.iter().any(|step| step.write.is_some())
    }

    /// Whether executing it deletes an object and waits for it to go, which may take long.
    pub fn recreates(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step.write, Some(Write::Recreate)))
    }

    /// What was wrong with the manifests, but did not stop them.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.steps.iter().flat_map(|step| &step.warnings)
    }
}

pub(crate) struct Step {
    pub(crate) manifest: Manifest,
    pub(crate) change: Change,
    pub(crate) write: Option<Write>,
    /// Whether later stages can rely on the object without waiting for it.
    pub(crate) usable: bool,
    has_borrowed_fields: bool,
    pub(crate) warnings: Vec<String>,
}

impl Step {
    /// What planning it again comes to, once the object is as in `live`.
    pub(crate) fn verified(&self, live: &Value) -> Verified {
        let is_skipped =
            self.change.action == Action::Skipped || matches!(self.write, Some(Write::Relabel));
        Verified {
            action: if is_skipped {
                Action::Skipped
            } else {
                Action::Unchanged
            },
            uid: live["metadata"]["uid"].as_str().map(str::to_owned),
            usable: is_skipped || health::is_current(live),
            has_borrowed_fields: self.has_borrowed_fields,
            warnings: self.warnings.clone(),
        }
    }
}

pub(crate) enum Write {
    Apply,
    TakeOverAndApply,
    /// Only the owner labels.
    Relabel,
    Recreate,
    /// An update goes first, since the live object makes the server refuse the apply.
    Unblock(Box<Remedy>),
    Patch(PatchWrite),
}

/// What to do about one manifest, given the live object.
pub(crate) struct Decision {
    pub(crate) action: Action,
    pub(crate) write: Option<Write>,
    /// Whether the live object changed while it was being compared.
    pub(crate) raced: bool,
    /// Whether a declared field has the right value, but only from another field manager.
    pub(crate) has_borrowed_fields: bool,
}

impl Decision {
    pub(crate) fn leave(action: Action) -> Self {
        Self {
            action,
            write: None,
            raced: false,
            has_borrowed_fields: false,
        }
    }

    pub(crate) fn write(action: Action, write: Write) -> Self {
        Self {
            write: Some(write),
            ..Self::leave(action)
        }
    }
}

impl Applier {
    /// Validates every object of a stage, and returns all the errors if any is refused.
    pub async fn plan(&self, stage: Stage) -> Result<Plan, Vec<Error>> {
        let mut manifests = stage.manifests;
        self.clear_namespaces_without_meaning(&mut manifests).await;
        let planned = stream::iter(manifests).map(|manifest| self.plan_step(manifest));
        let mut planned = planned.buffered(self.options.concurrency);
        let (mut steps, mut errors) = (Vec::new(), Vec::new());
        while let Some(result) = planned.next().await {
            match result {
                Ok(step) => steps.push(step),
                Err(error) => errors.push(error),
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        steps.sort_by(|a, b| crate::apply_order(&a.change.object, &b.change.object));
        Ok(Plan {
            steps,
            awaited: stage.awaited,
        })
    }

    /// kustomize gives a namespace to any kind that it does not know, and an id must not have it.
    pub(crate) async fn clear_namespaces_without_meaning(&self, manifests: &mut [Manifest]) {
        let mut cluster_scoped = HashMap::new();
        for Manifest { object, body, .. } in manifests {
            let kind = (object.api_version(), object.kind.clone());
            if !cluster_scoped.contains_key(&kind) {
                // A failure comes up again, for each object, in its own step.
                let resource = self.cluster.discovery.resource(object).await;
                cluster_scoped.insert(
                    kind.clone(),
                    resource.is_ok_and(|resource| !resource.namespaced),
                );
            }
            if cluster_scoped[&kind]
                && let Some(Value::Object(metadata)) = body.get_mut("metadata")
            {
                object.namespace.clear();
                metadata.remove("namespace");
            }
        }
    }

    /// No watch selects the object of a patch-only manifest, and a wave's Job is not repaired.
    pub(crate) fn ledger_for(&self, manifest: &Manifest) -> Option<&Ledger> {
        self.ledger()
            .filter(|_| !manifest.patch_only && !manifest.is_wave_job())
    }

    async fn plan_step(&self, manifest: Manifest) -> Result<Step, Error> {
        let known = self
            .ledger_for(&manifest)
            .and_then(|ledger| ledger.recall(&manifest));
        let Some(Verified {
            action,
            uid,
            usable,
            has_borrowed_fields,
            warnings,
        }) = known
        else {
            // Boxed, as most steps of most runs do not get here.
            return Ok(Box::pin(self.compare(manifest)).await?.0);
        };
        Ok(Step {
            change: Change {
                uid,
                ..Change::new(&manifest.object, action, None)
            },
            manifest,
            write: None,
            usable,
            has_borrowed_fields,
            warnings,
        })
    }

    /// Asks the server, and also returns the live object.
    pub(crate) async fn compare(&self, manifest: Manifest) -> Result<(Step, Option<Value>), Error> {
        let Some(ledger) = self.ledger() else {
            return self.ask_server(manifest).await;
        };
        if self.ledger_for(&manifest).is_none() {
            ledger.disown(&manifest.object);
            return self.ask_server(manifest).await;
        }
        ledger.follow_to_apply(&manifest.object).await;
        let (step, live) = self.ask_server(manifest).await?;
        match (&step.write, &live) {
            (Some(_), _) => {}
            // What becomes of another's object depends on that one, which no watch shows.
            (None, Some(live)) if step.change.guard.is_none() => {
                ledger.record(&step.manifest, live, step.verified(live));
            }
            (None, _) => ledger.disown(&step.change.object),
        }
        Ok((step, live))
    }

    pub(crate) async fn ask_server(
        &self,
        mut manifest: Manifest,
    ) -> Result<(Step, Option<Value>), Error> {
        let mut unknown: Vec<String> = Vec::new();
        let mut attempts = 1..=ATTEMPTS;
        loop {
            let again = attempts.next() < Some(ATTEMPTS);
            let mut attempt = manifest.clone();
            let cause = match self.read_and_decide(&mut attempt).await {
                Ok((_, decision)) if decision.raced && again => continue,
                Ok((
                    live,
                    Decision {
                        action,
                        write,
                        has_borrowed_fields,
                        ..
                    },
                )) => {
                    let settled = action == Action::Unchanged
                        && live.as_ref().is_some_and(health::is_current);
                    let writer =
                        live.as_ref()
                            .and_then(|live| self.owner_of(live))
                            .filter(|owner| {
                                let is_left = matches!(action, Action::Shared | Action::Skipped);
                                is_left && *owner != self.owner
                            });
                    let step = Step {
                        change: Change {
                            guard: writer.map(|owner| Guard::Foreign(Some(owner))),
                            ..Change::new(&attempt.object, action, live.as_ref())
                        },
                        usable: settled || matches!(action, Action::Skipped | Action::Awaited),
                        has_borrowed_fields,
                        warnings: unknown.iter().map(|it| warning(&attempt, it)).collect(),
                        manifest: attempt,
                        write,
                    };
                    if let Some(live) = live.as_ref().filter(|_| !unknown.is_empty()) {
                        Box::pin(self.check_spelling(&step, live, &unknown))
                            .await
                            .map_err(|cause| cause.in_manifest(&manifest))?;
                    }
                    return Ok((step, live));
                }
                Err(cause) => cause,
            };
            let curable = matches!(&cause, Cause::DryRun(refusal) if unknown_fields::may_cure(&manifest.object, refusal));
            if curable && again {
                let dropped =
                    unknown_fields::drop_from(&self.cluster, &manifest.object, &mut manifest.body)
                        .await
                        .map_err(|error| Cause::Read(error).in_manifest(&manifest))?;
                if !dropped.is_empty() {
                    unknown.extend(dropped);
                    continue;
                }
            }
            let cause = match cause {
                Cause::DryRun(refusal) if !unknown.is_empty() => {
                    Cause::DryRunWithout { unknown, refusal }
                }
                cause => cause,
            };
            return Err(cause.in_manifest(&manifest));
        }
    }

    /// A slip of the pen must not take a value away, as leaving out the `unknown` fields might.
    async fn check_spelling(
        &self,
        step: &Step,
        live: &Value,
        unknown: &[String],
    ) -> Result<(), Cause> {
        let body = &step.manifest.body;
        let after = match step.write {
            Some(Write::Recreate) => Some(Merged::new(live, body, self.manager()).object),
            _ => self.outcome(step, live).await.map_err(Cause::DryRun)?,
        };
        let slip = unknown.iter().find_map(|unknown| {
            Some(Cause::Misspelt {
                meant: misspelling::lost_field(unknown, body, live, after.as_ref()?)?,
                unknown: unknown.clone(),
            })
        });
        slip.map_or(Ok(()), Err)
    }

    async fn read_and_decide(
        &self,
        manifest: &mut Manifest,
    ) -> Result<(Option<Value>, Decision), Cause> {
        if self.finished_jobs.contains(&manifest.object) {
            return Ok((None, Decision::leave(Action::Skipped)));
        }
        let live = match self.cluster.get(&manifest.object).await {
            Ok(live) => live,
            Err(error) => {
                return self
                    .without_reading(manifest, error)
                    .await
                    .map(|decision| (None, decision));
            }
        };
        let marked =
            |mark| self.sees(mark, &manifest.body) || live.iter().any(|live| self.sees(mark, live));
        let decision = if marked(Mark::Unmanaged) {
            Decision::leave(Action::Skipped)
        } else if let Some(live) = live
            .as_ref()
            .filter(|_| self.sees(Mark::IfNotPresent, &manifest.body))
        {
            self.decide_handover(manifest, live).await?
        } else if let Some(live) = &live
            && self.has_other_writer(manifest, live).await?
        {
            Decision::leave(Action::Shared)
        } else if let Some(live) = &live {
            let force = self.options.force || marked(Mark::Force) || manifest.is_wave_job();
            self.decide_update(manifest, live, force).await?
        } else if manifest.patch_only {
            Decision::leave(Action::Awaited)
        } else {
            self.dry_run(manifest, &manifest.body)
                .await
                .map_err(Cause::DryRun)?;
            Decision::write(Action::Created, Write::Apply)
        };
        Ok((live, decision))
    }

    /// That of the Kustomization that the labels of `live` name, if it is another.
    pub(crate) async fn rival_stance(
        &self,
        manifest: &Manifest,
        live: &Value,
    ) -> Result<Stance, Cause> {
        let other = self
            .owner_of(live)
            .filter(|owner| *owner != self.owner && !manifest.patch_only);
        let (Some(other), Some(rivals)) = (other, &self.rivals) else {
            return Ok(Stance::Absent);
        };
        let stance = rivals
            .stance(&other, &manifest.object, text(live, "/metadata/uid"))
            .await;
        stance.map_err(|error| Cause::Rival(other, error))
    }

    async fn has_other_writer(&self, manifest: &Manifest, live: &Value) -> Result<bool, Cause> {
        if self.rival_stance(manifest, live).await? != Stance::Writes {
            return Ok(false);
        }
        // An account that may not write the object does not share it either.
        match self.dry_run(manifest, &manifest.body).await {
            Err(refusal) if refusal.code() == Some(403) => Err(Cause::DryRun(refusal)),
            _ => Ok(true),
        }
    }

    /// An object that cannot be read is never written, since its marks are unknown.
    async fn without_reading(
        &self,
        manifest: &Manifest,
        error: ApiError,
    ) -> Result<Decision, Cause> {
        let is_lasting = matches!(error, ApiError::NoNamespace | ApiError::InvalidName(_))
            || error.code() == Some(403);
        if is_lasting && self.sees(Mark::Unmanaged, &manifest.body) {
            return Ok(Decision::leave(Action::Skipped));
        }
        if is_lasting {
            // A missing right to write is the more useful complaint.
            self.dry_run(manifest, &manifest.body)
                .await
                .map_err(Cause::DryRun)?;
        }
        Err(Cause::Read(error))
    }

    async fn decide_update(
        &self,
        manifest: &mut Manifest,
        live: &Value,
        force: bool,
    ) -> Result<Decision, Cause> {
        let mut update = manifest.body.clone();
        ignore::yield_ignored(&self.options.ignore, &mut update, live, self.manager());
        if manifest.patch_only {
            return self.decide_patch(&manifest.object, update, live).await;
        }
        let takeover = self.takeover_patch(&update, live).is_some();
        let decision = match self.dry_run(manifest, &update).await {
            // One that only changes its owner has run already.
            Ok(result)
                if manifest.is_wave_job()
                    && drift::differs(live, &result)
                    && self.owner_of(live).as_ref() == Some(&self.owner) =>
            {
                Decision {
                    raced: drift::raced(live, &result),
                    ..Decision::write(Action::Created, Write::Recreate)
                }
            }
            Ok(_) if takeover => Decision::write(Action::Configured, Write::TakeOverAndApply),
            Ok(result) if drift::differs(live, &result) => Decision {
                raced: drift::raced(live, &result),
                ..Decision::write(Action::Configured, Write::Apply)
            },
            Ok(result) => Decision {
                has_borrowed_fields: drift::gains_fields(live, &result, self.manager()),
                ..Decision::leave(Action::Unchanged)
            },
            // Entries at a version that is gone can fail the dry-run, until they are migrated.
            Err(refusal)
                if takeover && self.options.migrate_api_version && refusal.code() == Some(500) =>
            {
                Decision::write(Action::Configured, Write::TakeOverAndApply)
            }
            Err(refusal)
                if let Some(remedy) = Box::pin(self.remedy(&update, live, &refusal)).await =>
            {
                Decision::write(Action::Configured, Write::Unblock(remedy.into()))
            }
            Err(refusal)
                if force
                    && (self.cluster.needs_recreation(
                        &manifest.body,
                        live,
                        &refusal,
                        self.manager(),
                    ))
                    .await =>
            {
                self.ensure_empty(live).await?;
                return Ok(Decision::write(Action::Created, Write::Recreate));
            }
            Err(refusal) => return Err(Cause::DryRun(refusal)),
        };
        manifest.body = update;
        Ok(decision)
    }

    async fn dry_run(&self, manifest: &Manifest, body: &Value) -> Result<Value, ApiError> {
        self.cluster
            .apply(&manifest.object, body, self.manager(), DryRun::Yes)
            .await
    }
}

fn warning(manifest: &Manifest, unknown: &str) -> String {
    let location = manifest.locate(unknown).map(|it| format!("{it}: "));
    format!(
        "{}{} has the unknown field {unknown}, which is not applied",
        location.unwrap_or_default(),
        manifest.object
    )
}
