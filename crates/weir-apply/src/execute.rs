//! Carries out the plan of a stage.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::Value;

use crate::cluster::DryRun;
use crate::error::Cause;
use crate::order::rank;
use crate::plan::{Step, Write};
use crate::reference::{items, text};
use crate::{
    Applier, Change, Cluster, Error, HealthRules, ObjectRef, Outcome, Plan, Progress, Wait, health,
};

/// How long the next stage waits for CRDs, Namespaces and classes to become usable.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(60);
const DISCOVERY_POLL: Duration = Duration::from_millis(50);
const DISCOVERY_POLLS: usize = 100;

impl Applier {
    /// Writes at once all objects that need no order among them, and stops after such a group fails.
    pub async fn execute(&self, plan: Plan) -> Outcome {
        let mut outcome = Outcome::default();
        let mut unsettled = Vec::new();
        for group in plan
            .steps
            .chunk_by(|a, b| rank(&a.change.object) == rank(&b.change.object))
        {
            let writes: Vec<_> = group.iter().map(|step| self.execute_step(step)).collect();
            let mut writes = stream::iter(writes).buffered(self.options.concurrency);
            while let Some(result) = writes.next().await {
                match result {
                    Ok((change, usable)) => {
                        unsettled.extend((!usable).then(|| change.object.clone()));
                        outcome.changes.push(change);
                    }
                    Err(error) => outcome.errors.push(error),
                }
            }
            if !outcome.errors.is_empty() {
                return outcome;
            }
        }
        if plan.awaited {
            outcome
                .errors
                .extend(self.settle(unsettled, &plan.steps).await.err());
        }
        outcome
    }

    /// Also says whether the object is usable at once.
    async fn execute_step(&self, step: &Step) -> Result<(Change, bool), Error> {
        let Some(write) = &step.write else {
            return Ok((step.change.clone(), step.usable));
        };
        let (change, written) = Box::pin(self.write_step(step, write)).await?;
        Ok((change, health::is_current(&written)))
    }

    /// Also returns the object as it is afterwards.
    pub(crate) async fn write_step(
        &self,
        step: &Step,
        write: &Write,
    ) -> Result<(Change, Value), Error> {
        let manifest = &step.manifest;
        if let Some(ledger) = self.ledger() {
            ledger.supersede(manifest);
        }
        let written = self.write(step, write).await;
        let written = written.map_err(|cause| cause.in_manifest(manifest))?;
        if let Some(ledger) = self.ledger_for(manifest) {
            ledger.record(manifest, &written, step.verified(&written));
        }
        let change = Change::new(&step.change.object, step.change.action, Some(&written));
        Ok((change, written))
    }

    async fn write(&self, step: &Step, write: &Write) -> Result<Value, Cause> {
        let (object, body) = (&step.change.object, &step.manifest.body);
        match write {
            Write::Apply => {}
            Write::TakeOverAndApply => self
                .take_over(object, body)
                .await
                .map_err(Cause::Takeover)?,
            Write::Relabel => return self.relabel(object, body).await.map_err(Cause::Apply),
            Write::Recreate => return self.recreate(&step.change, body).await,
            Write::Unblock(remedy) => {
                return Box::pin(self.unblock(body, remedy))
                    .await
                    .map_err(Cause::Apply);
            }
            Write::Patch(patch) => {
                return self.write_patch(object, patch).await.map_err(Cause::Apply);
            }
        }
        self.cluster
            .apply(object, body, self.manager(), DryRun::No)
            .await
            .map_err(Cause::Apply)
    }

    async fn settle(&self, unsettled: Vec<ObjectRef>, steps: &[Step]) -> Result<(), Error> {
        let rules = HealthRules::default();
        let mut wait = Wait::new(&self.cluster, &rules, unsettled.clone(), SETTLE_TIMEOUT);
        loop {
            match wait.next().await {
                Ok(Progress::Healthy) => break,
                Ok(Progress::Waiting(..)) => {}
                Err(error) => {
                    let object = error.first().object().clone();
                    return Err(Cause::Unsettled(error).about(&object));
                }
            }
        }
        let written = steps
            .iter()
            .filter(|step| step.write.is_some() && step.change.object.is_crd());
        for step in written {
            self.cluster.until_discoverable(&step.manifest.body).await;
        }
        if let Some(ledger) = self.ledger() {
            unsettled
                .iter()
                .for_each(|object| ledger.mark_usable(object));
        }
        Ok(())
    }
}

impl Cluster {
    /// Discovery lags a moment behind an established CRD. If it never catches up, the objects
    /// that need the kind will say so.
    pub async fn until_discoverable(&self, crd: &Value) {
        for version in items(crd, "/spec/versions")
            .iter()
            .filter(|version| version["served"] == true)
        {
            let api_version = format!("{}/{}", text(crd, "/spec/group"), text(version, "/name"));
            let kind = ObjectRef::new(&api_version, text(crd, "/spec/names/kind"), "", "");
            self.discovery.forget(&kind);
            for _ in 0..DISCOVERY_POLLS {
                if !matches!(self.discovery.serves(&kind).await, Ok(false)) {
                    break;
                }
                tokio::time::sleep(DISCOVERY_POLL).await;
            }
        }
    }
}
