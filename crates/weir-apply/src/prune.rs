//! Removes objects that are no longer wanted. A delete must pass every guard, and names the
//! exact version of the object that passed them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::iter::repeat;

use futures::{StreamExt, stream};
use kube::api::{DeleteParams, Preconditions};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::applier::ATTEMPTS;
use crate::error::Cause;
use crate::ownership::Mark;
use crate::patch_only::PatchManagers;
use crate::reference::text;
use crate::waves;
use crate::{
    Action, ApiError, Applier, Change, Error, Guard, ObjectRef, Outcome, OwnerKind, apply_order,
};

/// What becomes of the objects that left an inventory.
pub struct PrunePlan {
    steps: Vec<Step>,
    errors: Vec<Error>,
    rules: Rules,
}

impl PrunePlan {
    /// Whether executing it would change the cluster.
    pub fn writes(&self) -> bool {
        self.at_stake().next().is_some()
    }

    /// What would be done to each object, in order.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().map(|step| &step.change)
    }

    /// The objects that could not be read, and so not judged.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// The objects that would be deleted or lose patched fields, each with its live state.
    pub fn at_stake(&self) -> impl Iterator<Item = (&Change, &Value)> {
        let written =
            |step: &&Step| matches!(step.change.action, Action::Deleted | Action::Released);
        (self.steps.iter().filter(written))
            .filter_map(|step| Some((&step.change, step.live.as_ref()?)))
    }

    /// Spares these objects. They stay in the inventory, unless they are another's.
    pub fn spare(&mut self, mut guards: HashMap<ObjectRef, Guard>) {
        for Step { change, .. } in &mut self.steps {
            if let Some(guard) = guards.remove(&change.object) {
                change.action = match guard {
                    Guard::LeftTo(_) | Guard::Adopted => Action::Skipped,
                    _ => Action::Held,
                };
                change.guard = Some(guard);
            }
        }
    }
}

struct Step {
    change: Change,
    live: Option<Value>,
}

impl Step {
    /// What becomes of it while `first` is still there.
    fn after(&self, first: &ObjectRef) -> Change {
        let mut change = self.change.clone();
        if self.live.is_some() && matches!(change.action, Action::Deleted | Action::Released) {
            (change.action, change.guard) =
                (Action::Held, Some(Guard::GoesAfter(first.clone().into())));
        }
        change
    }
}

struct Rules {
    deleting: bool,
    /// One object can be served under two groups, and so have a stale id and a current one.
    wanted_uids: HashSet<String>,
}

impl Applier {
    /// Decides about each stale object. Unless `deleting`, it only releases patched fields.
    pub async fn plan_prune(
        &self,
        mut stale: Vec<ObjectRef>,
        wanted: &[Change],
        deleting: bool,
    ) -> PrunePlan {
        let wanted_uids = wanted
            .iter()
            .filter_map(|change| change.uid.clone())
            .collect();
        let rules = Rules {
            deleting,
            wanted_uids,
        };
        stale.sort_by(|a, b| apply_order(b, a));
        let reads = stream::iter(stale).map(|object| async { (self.find(&object).await, object) });
        let reads: Vec<_> = reads.buffered(self.options.concurrency).collect().await;

        let (mut steps, mut errors) = (Vec::new(), Vec::new());
        for (found, object) in reads {
            match found {
                Ok(live) => steps.push(self.judge(&object, live, &rules)),
                // With nothing to delete, an object that the account may not read is just let go.
                Err(error) if !deleting && error.code() == Some(403) => {}
                Err(error) => errors.push(Cause::Read(error).about(&object)),
            }
        }
        steps.retain(|step| deleting || step.change.action == Action::Released);
        PrunePlan {
            steps,
            errors,
            rules,
        }
    }

    /// Deletes wave by wave from the last, and each only once the one before has gone.
    pub async fn prune(&self, plan: PrunePlan) -> Outcome {
        let mut outcome = Outcome {
            changes: Vec::new(),
            errors: plan.errors,
        };
        let states = plan
            .steps
            .iter()
            .map(|step| step.live.as_ref().unwrap_or(&Value::Null));
        let waves = waves(states)
            .unwrap_or_default()
            .into_iter()
            .chain(repeat(0));
        let mut steps = Vec::from_iter(waves.zip(&plan.steps));
        steps.sort_by_key(|(wave, _)| Reverse(*wave));
        let (deadline, mut done) = (Instant::now() + self.patience(), 0);
        let mut lingering: Option<ObjectRef> = None;
        for (turn, wave) in steps.chunk_by(|a, b| a.0 == b.0).enumerate() {
            if turn > 0 && lingering.is_none() {
                lingering = self.first_lingering(&mut outcome, done, deadline).await;
            }
            done = outcome.changes.len();
            let steps = Vec::from_iter(wave.iter().map(|(_, step)| *step));
            match &lingering {
                None => self.prune_kinds(&steps, &plan.rules, &mut outcome).await,
                Some(first) => outcome
                    .changes
                    .extend(steps.iter().map(|it| it.after(first))),
            }
        }
        outcome
    }

    /// One whose delete has failed, or one of those from `done` on that has not gone in time.
    async fn first_lingering(
        &self,
        outcome: &mut Outcome,
        done: usize,
        deadline: Instant,
    ) -> Option<ObjectRef> {
        if let Some(error) = outcome.errors.first() {
            return Some(error.object().clone());
        }
        let mut deleted = outcome.changes[done..]
            .iter()
            .filter(|it| it.action == Action::Deleted);
        while let Some(change) = deleted.find(|it| it.uid.is_some()) {
            let cause = match timeout_at(deadline, self.cluster.until_gone(change)).await {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => Cause::Read(error),
                Err(_) => Cause::StillTerminating(self.patience()),
            };
            outcome.errors.push(cause.about(&change.object));
            return Some(change.object.clone());
        }
        None
    }

    /// Deletes kind by kind, and goes on past a failure.
    async fn prune_kinds(&self, steps: &[&Step], rules: &Rules, outcome: &mut Outcome) {
        for kind in steps.chunk_by(|a, b| a.change.object.kind == b.change.object.kind) {
            let removals: Vec<_> = kind.iter().map(|step| self.remove(step, rules)).collect();
            let mut removals = stream::iter(removals).buffered(self.options.concurrency);
            while let Some(result) = removals.next().await {
                match result {
                    Ok(change) => outcome.changes.push(change),
                    Err(error) => outcome.errors.push(error),
                }
            }
        }
    }

    /// Reads the object that an inventory entry stands for. An inventory outlives API versions, and
    /// discovery lags behind them, so only a read tells which one is served.
    async fn find(&self, entry: &ObjectRef) -> Result<Option<Value>, ApiError> {
        match self.read_homonyms(entry).await {
            Err(error) if error.is_unserved() => {}
            found => return found,
        }
        for moved in self.cluster.discovery.at_other_versions(entry).await? {
            match self.read_homonyms(&moved).await {
                Err(error) if error.is_unserved() => {}
                found => return found,
            }
        }
        Ok(None)
    }

    async fn read_homonyms(&self, entry: &ObjectRef) -> Result<Option<Value>, ApiError> {
        let mut foreign = None;
        for object in entry.homonyms() {
            match self.cluster.get_at_version(&object).await {
                Ok(Some(live)) if self.owns(&live) || self.has_patched(&live) => {
                    return Ok(Some(live));
                }
                Ok(live) => foreign = foreign.or(live),
                // A skipped manifest is recorded as it was written, and may name nothing.
                Err(ApiError::NoNamespace | ApiError::InvalidName(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(foreign)
    }

    fn owns(&self, live: &Value) -> bool {
        match &self.options.release {
            Some(release) => release.may_own(live),
            None => self.owner_of(live).as_ref() == Some(&self.owner),
        }
    }

    fn has_patched(&self, live: &Value) -> bool {
        self.owner.kind == OwnerKind::Kustomization
            && PatchManagers::of(&self.owner).have_patched(live)
    }

    fn judge(&self, entry: &ObjectRef, live: Option<Value>, rules: &Rules) -> Step {
        let Some(live) = live else {
            let change = Change::new(entry, Action::Deleted, None);
            return Step { change, live: None };
        };
        let object = ObjectRef::of(&live);
        let (action, guard) = match self.first_guard(&object, &live, rules) {
            guard @ Some(Guard::StillWanted | Guard::Unmanaged) => (Action::Skipped, guard),
            _ if self.has_patched(&live) => (Action::Released, None),
            None => (Action::Deleted, None),
            guard => (Action::Skipped, guard),
        };
        // Named as in the inventory, where a skipped manifest may have left a needless namespace.
        let named = ObjectRef {
            namespace: entry.namespace.clone(),
            ..object
        };
        Step {
            change: Change {
                guard,
                ..Change::new(&named, action, Some(&live))
            },
            live: Some(live),
        }
    }

    /// The guards that the object itself decides. The caller adds the others to the plan.
    fn first_guard(&self, object: &ObjectRef, live: &Value, rules: &Rules) -> Option<Guard> {
        let mut protected = self.options.protected.iter();
        [
            (
                rules.wanted_uids.contains(text(live, "/metadata/uid")),
                Guard::StillWanted,
            ),
            (self.sees(Mark::Unmanaged, live), Guard::Unmanaged),
            (!rules.deleting, Guard::PruneOff),
            (!self.owns(live), Guard::Foreign(self.owner_of(live))),
            (
                self.sees(Mark::NoPrune, live),
                Guard::NoPrune(self.owner.kind),
            ),
            (
                protected.any(|kept| kept.inventory_id() == object.inventory_id()),
                Guard::Protected,
            ),
        ]
        .into_iter()
        .find_map(|(applies, guard)| applies.then_some(guard))
    }

    /// If the object has changed since it was judged, it is judged again.
    async fn remove(&self, planned: &Step, rules: &Rules) -> Result<Change, Error> {
        let object = &planned.change.object;
        let mut result = self.carry_out(planned).await;
        for _ in 1..ATTEMPTS {
            if !matches!(&result, Err(Cause::Delete(error) | Cause::Release(error)) if error.code() == Some(409))
            {
                break;
            }
            let live = self
                .cluster
                .get(object)
                .await
                .map_err(|error| Cause::Read(error).about(object))?;
            let mut step = self.judge(object, live, rules);
            // The caller's guards were passed by another object of this name, or before its adoption.
            let adopter = |step: &Step| OwnerKind::HelmRelease.owner_of(step.live.as_ref()?);
            let is_another =
                step.change.uid != planned.change.uid || adopter(&step) != adopter(planned);
            if step.live.is_some() && is_another {
                (step.change.action, step.change.guard) = (Action::Held, Some(Guard::Replaced));
            }
            result = self.carry_out(&step).await;
        }
        result.map_err(|cause| cause.about(object))
    }

    async fn carry_out(&self, step: &Step) -> Result<Change, Cause> {
        match (step.change.action, &step.live) {
            (Action::Deleted, Some(live)) => {
                let only_if = Preconditions {
                    uid: step.change.uid.clone(),
                    resource_version: Some(text(live, "/metadata/resourceVersion").to_owned()),
                };
                let params = DeleteParams {
                    propagation_policy: Some(self.options.propagation.clone()),
                    ..DeleteParams::default().preconditions(only_if)
                };
                self.cluster
                    .delete(&step.change.object, &params)
                    .await
                    .map_err(Cause::Delete)?;
            }
            (Action::Released, Some(live)) => self.release(live).await.map_err(Cause::Release)?,
            _ => {}
        }
        Ok(step.change.clone())
    }
}
