//! Takes one build to a cluster, stage by stage, and keeps the inventory true at every step.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use weir_api::{Inventory, InventoryEntry};
use weir_apply::{
    Action, Applier, Change, Cluster, Expected, Forecast, HealthRules, Ledger, Manifest, ObjectRef,
    Packed, Plan, PrunePlan, Stage,
};

use crate::finished_jobs::FinishedJobs;
use crate::inventory_room::{self, InventoryRoom};
use crate::redact::Secrets;
use crate::resource::set;
use crate::{Build, Checks, ConnectError, Former, KustomizationRef, owner_object};

/// Why a step failed. Only a [`Rollout`] makes one, and it takes the secrets out.
#[derive(Debug, thiserror::Error)]
#[error("{}", .lines.join("\n"))]
pub struct RolloutError {
    lines: Vec<String>,
}

impl RolloutError {
    /// One line for each cause, and then one for each change that was made before.
    pub fn lines(&self) -> &[String] {
        &self.lines
    }
}

impl From<ConnectError> for RolloutError {
    fn from(error: ConnectError) -> Self {
        Self {
            lines: vec![error.to_string()],
        }
    }
}

/// A build on its way to a cluster. The caller asks for each plan, may record or show it, and
/// then has it executed.
pub struct Rollout {
    applier: Applier,
    stages: VecDeque<Stage>,
    /// Entries that must stay in the inventory, though no executed stage holds them yet.
    pending: Vec<InventoryEntry>,
    room: InventoryRoom,
    changes: Vec<Change>,
    warnings: Vec<String>,
    self_deleting: Vec<ObjectRef>,
    jobs: FinishedJobs,
    /// Where the present wave begins among the changes, and its number once its last stage is planned.
    wave: (usize, Option<i32>),
    /// The objects of `spec.healthChecks`.
    listed: Vec<ObjectRef>,
    /// The Kustomization's own inventory id, unless it is in another cluster.
    itself: Option<String>,
    build: Build,
    timeout: Duration,
    /// Whether its spec decrypts, or takes variables from a Secret.
    has_secrets: bool,
}

impl Rollout {
    /// Refuses a build that cannot be applied or recorded as a whole.
    pub fn new(
        mut applier: Applier,
        kustomization: KustomizationRef<'_>,
        build: Build,
    ) -> Result<Self, RolloutError> {
        let recorded = kustomization
            .status
            .inventory
            .clone()
            .unwrap_or_default()
            .entries;
        let manifests: Vec<_> = build.0.manifests.iter().map(Packed::unpack).collect();
        let built = manifests.iter().map(|manifest| entry(manifest.object()));
        let built: Vec<_> = distinct(built).collect();
        let room = InventoryRoom::of(kustomization, &recorded);
        let (size, most) = (inventory_room::size(&built), room.for_build());
        let mut warnings = build.0.warnings.clone();
        let both: Vec<_> = distinct(built.into_iter().chain(recorded.clone())).collect();
        if (1..=most).contains(&size) && !room.holds(&both) {
            warnings.push(
                "the inventory cannot hold the old and the new objects together, so some new ones enter it only when the old are pruned".to_owned(),
            );
        }
        let listed = kustomization.spec.health_checks.iter().map(|check| {
            let api_version = set(&check.api_version).unwrap_or("apps/v1");
            let namespace = check.namespace.as_deref().unwrap_or_default();
            ObjectRef::new(api_version, &check.kind, namespace, &check.name)
        });
        let jobs = FinishedJobs::new(kustomization, &manifests);
        applier.skip_jobs(jobs.objects());
        let rollout = Self {
            jobs,
            wave: (0, None),
            self_deleting: manifests
                .iter()
                .filter(|manifest| manifest.deletes_itself())
                .map(Manifest::object)
                .cloned()
                .collect(),
            stages: applier.stages(manifests).into(),
            applier,
            pending: recorded,
            changes: Vec::new(),
            room,
            warnings,
            listed: listed.collect(),
            itself: (kustomization.spec.kube_config.is_none())
                .then(|| owner_object(&kustomization.owner()).inventory_id()),
            build,
            timeout: kustomization.spec.effective_timeout(),
            has_secrets: kustomization.has_secrets(),
        };
        if !rollout.build.0.refused.is_empty() {
            return Err(rollout.explain(&rollout.build.0.refused));
        }
        if size > most {
            let lines = vec![format!(
                "the inventory would take {size} bytes, and beside the spec the API server stores at most {most}: split this Kustomization"
            )];
            return Err(RolloutError { lines });
        }
        Ok(rollout)
    }

    /// Validates the next stage. From here on, [`inventory`](Self::inventory) has its objects.
    pub async fn plan_next_stage(&mut self) -> Result<Option<Plan>, RolloutError> {
        let Some(stage) = self.stages.pop_front() else {
            return Ok(None);
        };
        self.wave.1 = stage.ends_wave();
        let plan = self.bounded("validating", self.applier.plan(stage)).await?;
        let plan = match plan {
            Ok(plan) => plan,
            Err(errors) => return Err(Box::pin(self.without_quotes(self.explain(&errors))).await),
        };
        self.pending
            .splice(..0, plan.changes().map(|change| entry(&change.object)));
        let starting = plan.changes().filter(|it| it.action == Action::Created);
        self.jobs.note(starting.map(|it| &it.object), false);
        let warnings: Vec<_> = plan
            .warnings()
            .map(|warning| self.mask_names(warning))
            .collect();
        self.warnings.extend(warnings);
        Ok(Some(plan))
    }

    /// Goes through every stage as if it were applied, and writes nothing.
    pub(crate) async fn forecast(
        &mut self,
        mut expected: Expected,
    ) -> Result<Vec<Forecast>, RolloutError> {
        let mut all = Vec::new();
        while let Some(stage) = self.stages.pop_front() {
            let planned = self
                .bounded("validating", self.applier.forecast(stage, &expected))
                .await?;
            for forecast in planned.map_err(|errors| self.refuse(&errors))? {
                expected.add(&forecast);
                self.changes.push(forecast.change.clone());
                let warnings = forecast.warnings.iter();
                self.warnings
                    .extend(warnings.map(|warning| self.build.0.variables.mask(warning)));
                all.push(forecast);
            }
        }
        Ok(all)
    }

    /// The errors of a run that has changed nothing.
    pub(crate) fn refuse(&self, errors: &[weir_apply::Error]) -> RolloutError {
        RolloutError {
            lines: self.describe_errors(errors),
        }
    }

    /// Applies a stage.
    pub async fn execute(&mut self, plan: Plan) -> Result<(), RolloutError> {
        let outcome = self.bounded("applying", self.applier.execute(plan)).await?;
        self.changes.extend(outcome.changes);
        if outcome.errors.is_empty() {
            Ok(())
        } else {
            Err(self.explain(&outcome.errors))
        }
    }

    /// The wave that the last stage has ended, if it has, and the objects that must now be healthy.
    pub fn ended_wave(&self) -> Option<(i32, Vec<ObjectRef>)> {
        Some((self.wave.1?, self.to_await(&self.changes[self.wave.0..])))
    }

    /// Notes that the wait for those is over, and which Jobs it saw succeed.
    pub fn end_wave(&mut self, completed: &[ObjectRef]) {
        let own = self.changes[self.wave.0..]
            .iter()
            .filter(|it| it.action != Action::Shared);
        let jobs = own.map(|it| &it.object).filter(|it| completed.contains(it));
        self.jobs.note(jobs, true);
        self.wave = (self.changes.len(), None);
    }

    /// The message of the condition [`JOBS_FINISHED`](crate::JOBS_FINISHED), if there is to be one.
    pub fn finished_jobs(&self) -> Option<String> {
        self.jobs.message()
    }

    /// Whether the inventory has an object that no executed stage holds.
    pub(crate) fn has_stale_objects(&self) -> bool {
        let wanted = self.wanted();
        self.pending.iter().any(|entry| !wanted.contains(&entry.id))
    }

    fn wanted(&self) -> HashSet<String> {
        self.changes
            .iter()
            .map(|change| change.object.inventory_id())
            .collect()
    }

    /// Judges each stale object by its own labels and marks.
    pub(crate) async fn plan_prune(&mut self, deleting: bool) -> Result<PrunePlan, RolloutError> {
        let wanted = self.wanted();
        self.pending.retain(|entry| !wanted.contains(&entry.id));
        if let Some(ledger) = self.ledger() {
            let listed: HashSet<_> = self.listed.iter().map(ObjectRef::inventory_id).collect();
            ledger.retain(|id| wanted.contains(id), |id| listed.contains(id));
        }
        let stale = self
            .pending
            .iter()
            .filter_map(|entry| ObjectRef::from_inventory(&entry.id, &entry.v));
        self.bounded(
            "pruning",
            self.applier
                .plan_prune(stale.collect(), &self.changes, deleting),
        )
        .await
    }

    /// Returns what was done and what failed. What failed or is held stays in the inventory.
    pub async fn prune(&mut self, plan: PrunePlan) -> (Vec<Change>, Result<(), RolloutError>) {
        let outcome = match self.bounded("pruning", self.applier.prune(plan)).await {
            Ok(outcome) => outcome,
            Err(error) => return (Vec::new(), Err(error)),
        };
        let held = outcome
            .changes
            .iter()
            .filter(|change| change.action == Action::Held);
        let failed = outcome.errors.iter().map(weir_apply::Error::object);
        let staying: HashSet<_> = held
            .map(|change| &change.object)
            .chain(failed)
            .map(ObjectRef::inventory_id)
            .collect();
        self.pending.retain(|entry| staying.contains(&entry.id));
        let mut lines = self.describe_errors(&outcome.errors);
        let Some(first) = lines.first_mut() else {
            return (outcome.changes, Ok(()));
        };
        first.insert_str(0, "delete failed, errors: ");
        (outcome.changes, Err(RolloutError { lines }))
    }

    /// Every object that may exist because of this Kustomization, in the order of applying, as far as there is room.
    pub fn inventory(&self) -> Inventory {
        let applied = self.changes.iter().map(|change| entry(&change.object));
        let entries = distinct(applied.chain(self.pending.iter().cloned()));
        Inventory {
            entries: self.room.fit(entries.collect()),
        }
    }

    /// What to wait for in the end, if the spec asks for any health check.
    pub fn health_checks(&self, kustomization: KustomizationRef<'_>) -> Option<Vec<ObjectRef>> {
        if !kustomization.spec.wait {
            let others = self.listed.iter().filter(|it| !self.is_itself(it));
            return (!self.listed.is_empty()).then(|| others.cloned().collect());
        }
        let has_applied = self.changes.iter().any(|it| it.action != Action::Skipped);
        has_applied.then(|| self.to_await(&self.changes))
    }

    /// How its objects are judged.
    pub fn health_rules(&self, checks: Checks) -> HealthRules {
        HealthRules {
            self_deleting: self.self_deleting.clone(),
            ..checks.health
        }
    }

    fn to_await(&self, changes: &[Change]) -> Vec<ObjectRef> {
        let applied = changes.iter().filter(|it| it.action != Action::Skipped);
        let others = applied
            .map(|it| &it.object)
            .filter(|it| !self.is_itself(it));
        others.cloned().collect()
    }

    fn is_itself(&self, object: &ObjectRef) -> bool {
        self.itself.as_ref() == Some(&object.inventory_id())
    }

    /// The cluster, as the Kustomization's identity.
    pub fn cluster(&self) -> &Cluster {
        self.applier.cluster()
    }

    /// What is known from earlier runs, if the applier was lent that.
    pub fn ledger(&self) -> Option<&Ledger> {
        self.applier.ledger()
    }

    /// What it applies.
    pub fn build(&self) -> &Build {
        &self.build
    }

    /// What the executed stages did to each object.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The warnings of the build, and of the stages planned so far.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// A line for each object that was written.
    pub fn describe_changes(&self) -> Vec<String> {
        self.describe(
            self.changes
                .iter()
                .filter(|change| matches!(change.action, Action::Created | Action::Configured)),
        )
    }

    /// A line for each change.
    pub fn describe<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Vec<String> {
        changes
            .into_iter()
            .map(|change| self.mask_names(&change.to_string()))
            .collect()
    }

    /// Takes every secret value out of what a server or a controller said.
    pub fn mask(&self, message: &str) -> String {
        self.build.0.secrets.mask(message)
    }

    /// For text that only names objects. A variable may be part of a name. A decrypted value that
    /// happens to equal one would be given away by a mask.
    pub fn mask_names(&self, message: &str) -> String {
        self.build.0.variables.mask(message)
    }

    /// The server may quote a live object when it refuses a change, and with it an earlier secret.
    async fn without_quotes(&self, mut error: RolloutError) -> RolloutError {
        let may_quote =
            |line: &&mut String| self.has_secrets && line.contains("dry-run failed (Invalid)");
        for line in error.lines.iter_mut().filter(may_quote) {
            let Some(object) = self.build.subject_of(line) else {
                continue;
            };
            *line = match self.cluster().get(object).await {
                Ok(None) => continue,
                Ok(Some(live)) => {
                    self.build
                        .mask_quotes(line, object, live, &Former::Declared(Vec::new()))
                }
                Err(cause) => {
                    self.mask_names(&format!("{object} is refused, and cannot be read: {cause}"))
                }
            };
        }
        error
    }

    /// The errors, and then what had been changed before them.
    fn explain(&self, errors: &[weir_apply::Error]) -> RolloutError {
        RolloutError {
            lines: [self.describe_errors(errors), self.describe_changes()].concat(),
        }
    }

    fn describe_errors(&self, errors: &[weir_apply::Error]) -> Vec<String> {
        describe_errors(errors, &self.build.0.variables, &self.build.0.secrets)
    }

    pub(crate) async fn bounded<T>(
        &self,
        phase: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, RolloutError> {
        let limit = weir_api::Duration(self.timeout);
        let result = tokio::time::timeout(self.timeout, work).await;
        result.map_err(|_| RolloutError {
            lines: vec![format!("{phase} took longer than the timeout of {limit}")],
        })
    }
}

/// One absent namespace fails every object in it, and is told once.
pub(crate) fn describe_errors(
    errors: &[weir_apply::Error],
    variables: &Secrets,
    secrets: &Secrets,
) -> Vec<String> {
    let mut told = HashSet::new();
    let news = errors
        .iter()
        .filter(|error| told.insert(error.cause().to_string()));
    let line = |error: &weir_apply::Error| {
        let location = error
            .location()
            .map(|location| format!(" ({location})"))
            .unwrap_or_default();
        format!(
            "{} {}{location}",
            variables.mask(&error.object().to_string()),
            secrets.mask(&error.cause().to_string())
        )
    };
    news.map(line).collect()
}

fn entry(object: &ObjectRef) -> InventoryEntry {
    InventoryEntry {
        id: object.inventory_id(),
        v: object.version.clone(),
    }
}

fn distinct(entries: impl Iterator<Item = InventoryEntry>) -> impl Iterator<Item = InventoryEntry> {
    let mut seen = HashSet::new();
    entries.filter(move |entry| seen.insert(entry.id.clone()))
}
