//! What a release's next action would do, planned with renders, reads and dry-runs alone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use weir_api::CrdsPolicy;
use weir_apply::{
    Action as Deed, ApiError, Change, Expected, Forecast, ObjectRef, OwnerKind, Verb, may_hold_data,
};
use weir_release::{Action, Error, Hook, Object, Unserved};

use super::draft::cluster_scoped;
use super::render::{Order, SKEW};
use super::{
    ActionError, Helm, LoadedChart, Mask, Operation, Situation, Step, Surplus, chance, history,
};
use crate::preview::tidy;
use crate::redact::mask_secret_values;
use crate::{Claims, PruneHold, Purpose, ReleaseRef};

/// What the Kustomizations around a release will have done by its turn.
pub struct Premises<'a> {
    /// The ConfigMaps and Secrets that they write.
    pub written: &'a HashMap<ObjectRef, Value>,
    /// The Namespaces, CRDs and the like that they make.
    pub expected: Expected,
    /// Their secrets.
    pub mask: Mask,
    /// If the release has secrets or has had some, the earlier values that are none.
    pub former_values: Option<Value>,
    /// Whether the chart is released again though its version is the same.
    pub is_forced: bool,
    /// Whether the chart is from a checkout, and so lacks what the cluster adds to its version.
    pub is_unpackaged: bool,
}

/// What an action would do. Its texts and states are masked, but for the names in its forecasts.
#[derive(Default)]
pub struct ReleasePreview {
    /// The chart's version, before and after.
    pub versions: [String; 2],
    /// Each object of the new revision, and then each that the release would lose. One that cannot
    /// be tried has its manifests for states.
    pub forecasts: Vec<Forecast>,
    /// Those that would be deleted, and may hold data.
    pub data_at_stake: HashSet<ObjectRef>,
    /// Whether the chart makes values at random, which the forecasts leave out.
    pub has_random_values: bool,
    /// Each hook that would run, with its event.
    pub hooks: Vec<String>,
    /// Why the prune guard would hold the deletions, or that the chart's edits would not be released.
    pub notes: Vec<String>,
    /// What the action would fail on.
    pub errors: Vec<String>,
    /// For the names in its forecasts.
    pub mask: Mask,
}

impl Claims {
    /// For an install or an upgrade. It is empty if the release is in sync.
    pub async fn preview_release(
        self: &Arc<Self>,
        release: ReleaseRef<'_>,
        chart: Arc<LoadedChart>,
        premises: Premises<'_>,
    ) -> ReleasePreview {
        let mut preview = ReleasePreview {
            mask: premises.mask.clone(),
            ..ReleasePreview::default()
        };
        // The cluster's copy of a chart from Git has the commit or a generation in its version.
        let known = history::latest(&release.status.history);
        let packaged = known
            .filter(|_| premises.is_unpackaged)
            .and_then(|it| chart.as_packaged(&it.chart_version));
        let chart = packaged.map_or(chart, Arc::new);
        let wanted = self
            .engine
            .wanted(release, chart.info().clone(), premises.written);
        let (wanted, mut helm) = match (
            wanted.await,
            self.engine.helm(release, release.address()).await,
        ) {
            (Ok(wanted), Ok(helm)) => (wanted, helm),
            (Err(error), _) => return preview.failing(error),
            (_, Err(error)) => return preview.failing(error),
        };
        let situation = Situation {
            release,
            latest: helm.storage.latest(),
            wanted: &wanted,
            is_forced: premises.is_forced,
            settings: &self.engine.settings,
            now: Timestamp::now(),
        };
        let action = match situation.next() {
            Step::Rest | Step::Test | Step::Adopt { needs_proof: false } => {
                let note = "the chart's files have changed and its version has not, so they are not released";
                preview
                    .notes
                    .extend(situation.has_unreleased_edits().then(|| note.to_owned()));
                return preview;
            }
            Step::Install | Step::Uninstall => Action::Install,
            _ => Action::Upgrade,
        };
        preview.versions = [
            known.map(|it| it.chart_version.clone()).unwrap_or_default(),
            chart.info().version.clone(),
        ];
        helm.mask = premises.mask.clone();
        let cluster = helm.cluster().clone();
        let plan = async {
            let order = helm.order(action, (&chart, &wanted), &cluster).await?;
            let operation = helm.rehearse(&order, premises, &mut preview).await?;
            let surplus = operation.surplus(release.status.inventory.as_ref());
            self.preview_removal(
                &helm,
                &surplus,
                &operation.as_kept(),
                Purpose::Upgrade,
                &mut preview,
            )
            .await;
            Ok(())
        };
        let outcome = Box::pin(plan).await;
        preview.concluded(helm.mask, outcome)
    }

    /// For a HelmRelease that would be deleted.
    pub async fn preview_uninstall(
        self: &Arc<Self>,
        release: ReleaseRef<'_>,
        purpose: Purpose,
    ) -> ReleasePreview {
        let mut preview = ReleasePreview::default();
        let mut helm = match release.stored_address() {
            Some(address) => match self.engine.helm(release, address).await {
                Ok(helm) => helm,
                Err(error) => return preview.failing(error),
            },
            None => return preview,
        };
        let plan = async {
            let surplus = helm
                .everything(Some(release.status.inventory.as_ref()))
                .await?;
            self.preview_removal(&helm, &surplus, &[], purpose, &mut preview)
                .await;
            if let Some(latest) = helm.storage.latest() {
                preview.hooks = helm.hooks_of(Action::Uninstall, &latest.record.hooks);
            }
            Ok(())
        };
        let outcome = Box::pin(plan).await;
        preview.concluded(helm.mask, outcome)
    }

    async fn preview_removal(
        self: &Arc<Self>,
        helm: &Helm<'_>,
        surplus: &Surplus,
        kept: &[Change],
        purpose: Purpose,
        preview: &mut ReleasePreview,
    ) {
        let hold = PruneHold::of(helm.release);
        let pruning = self
            .plan_removal(helm, surplus, kept, purpose, &hold, self.scan())
            .await;
        let data = pruning
            .plan
            .at_stake()
            .filter(|(_, live)| may_hold_data(live));
        preview
            .data_at_stake
            .extend(data.map(|(change, _)| change.object.clone()));
        // One that is gone already only leaves the inventory.
        let existing = pruning.plan.changes().filter(|it| it.uid.is_some());
        preview
            .forecasts
            .extend(existing.cloned().map(Forecast::from));
        preview
            .notes
            .extend(pruning.unapproved.map(|it| it.to_string()));
        preview
            .errors
            .extend(pruning.plan.errors().iter().map(ToString::to_string));
    }
}

impl ReleasePreview {
    fn failing(mut self, error: impl ToString) -> Self {
        self.errors.push(self.mask.hide(&error.to_string()));
        self
    }

    fn concluded(mut self, mask: Mask, outcome: Result<(), ActionError>) -> Self {
        self.errors
            .extend(outcome.err().map(|error| error.to_string()));
        for text in [&mut self.errors, &mut self.notes, &mut self.hooks]
            .into_iter()
            .flatten()
        {
            *text = mask.hide(text);
        }
        Self { mask, ..self }
    }
}

impl Helm<'_> {
    /// Renders, and tries each write.
    async fn rehearse(
        &mut self,
        order: &Order<'_>,
        Premises {
            mut expected,
            former_values,
            ..
        }: Premises<'_>,
        preview: &mut ReleasePreview,
    ) -> Result<Operation, ActionError> {
        let secrets = self.learn_values(order, former_values.as_ref());
        let output = self.engine.render(order.clone()).await?;
        let crds = output.prepared.crds.clone();
        let (record, mut note, objects) = self.revision(order, output, Unserved::Guess).await?;
        let address = self.release.address();
        let renamed = self.release.stored_address().filter(|old| *old != address);
        self.note_replaced(&mut note, renamed).await?;
        let mut operation = self.operation(&record, &note, objects).await?;
        self.mask.add_secrets(operation.earlier.values().flatten());
        preview.hooks = self.hooks_of(note.action, &record.hooks);

        let random = self.settle_chance(order, &mut operation, preview).await?;
        let mut derived = HashSet::new();
        if former_values.is_some() || !secrets.is_empty() {
            derived = self.derived_texts(order, &secrets, &operation).await;
        }
        let spec = self.release.spec;
        if let Some(name) = spec
            .target_namespace
            .as_ref()
            .filter(|_| spec.install.create_namespace)
        {
            let namespace = ObjectRef::new("v1", "Namespace", "", name);
            expected.add(&forecast(&namespace, None, Value::Null));
        }
        for crd in crds {
            let made = self.rehearse_definition(crd, note.action).await?;
            made.iter().for_each(|it| expected.add(it));
            // A new one's schema is long, and tells a reviewer little.
            preview.forecasts.extend(made.map(|it| Forecast {
                after: it.after.filter(|_| it.before.is_some()),
                ..it
            }));
        }
        for object in operation.objects.iter().filter(|it| !operation.has_run(it)) {
            let (forecast, error) = self.rehearse_write(&operation, object, &expected).await?;
            expected.add(&forecast);
            preview.forecasts.push(forecast);
            preview.errors.extend(error.map(|it| it.to_string()));
        }
        for Forecast { before, after, .. } in &mut preview.forecasts {
            let Some(after) = after else { continue };
            chance::mark(after, &random);
            let is_secret = |text: &str| derived.contains(text) || self.mask.covers(&text.into());
            mask_secret_values(before.as_mut(), after, &is_secret);
            before
                .iter_mut()
                .chain([after])
                .for_each(|it| self.mask.hide_in(it));
        }
        for text in derived
            .into_iter()
            .filter(|it| record.manifest.contains(it))
        {
            self.mask.add_values(&text.into(), &Value::Null);
        }
        Ok(operation)
    }

    /// Gives each object the stored value for a random one. Returns the random words that have none.
    async fn settle_chance(
        &self,
        order: &Order<'_>,
        operation: &mut Operation,
        preview: &mut ReleasePreview,
    ) -> Result<Vec<String>, ActionError> {
        let later = Order {
            skew: SKEW,
            ..order.clone()
        };
        let others = self.engine.render(later).await?.prepared.objects;
        let others =
            Object::all_of(order.cluster, others, &self.name.namespace, Unserved::Guess).await?;
        let mut unknown = Vec::new();
        for (own, other) in operation.objects.iter_mut().zip(others) {
            preview.has_random_values |= own.body != other.body;
            let stored = operation
                .earlier
                .get(&own.at.inventory_id())
                .and_then(|it| it.last());
            chance::settle(
                &mut own.body,
                &other.body,
                stored.unwrap_or(&Value::Null),
                &mut unknown,
            );
        }
        Ok(unknown)
    }

    async fn rehearse_definition(
        &self,
        crd: Value,
        action: Action,
    ) -> Result<Option<Forecast>, Error> {
        let (at, cluster) = (cluster_scoped(&crd), self.cluster());
        let failed = |error| Error::Object(at.clone().into(), error);
        Ok(
            match (
                self.policy(action).crds,
                cluster.get(&at).await.map_err(failed)?,
            ) {
                (CrdsPolicy::Skip, _) | (CrdsPolicy::Create, Some(_)) => None,
                (_, None) => Some(forecast(&at, None, crd)),
                (CrdsPolicy::CreateReplace, live) => {
                    let applied =
                        cluster
                            .writer(OwnerKind::HelmRelease)
                            .dry_run(Verb::Apply, &at, &crd);
                    Some(forecast(&at, live, applied.await.map_err(failed)?))
                }
            },
        )
    }

    /// Also gives what the server would refuse it for.
    async fn rehearse_write(
        &self,
        operation: &Operation,
        object: &Object,
        expected: &Expected,
    ) -> Result<(Forecast, Option<Error>), Error> {
        let (at, policy) = (&object.at, self.policy(operation.action));
        let live = match self.cluster().get(at).await {
            Err(ApiError::NoMatch { .. } | ApiError::InvalidName(_)) => None,
            live => live.map_err(|error| Error::Object(at.clone().into(), error))?,
        };
        let recreates = |at: &ObjectRef| policy.forces || operation.is_inherited(at);
        let delivery = self.delivery(operation, &recreates);
        let mut outcome = delivery.rehearse(object).await;
        if live.is_some() && !policy.adopts {
            outcome = delivery
                .strangers(std::slice::from_ref(object), false)
                .await
                .and(outcome);
        }
        let is_made_anew = live.is_none() || matches!(outcome, Ok(None));
        let error = match outcome {
            Ok(Some(result)) if live.is_some() => return Ok((forecast(at, live, result), None)),
            Err(Error::Object(_, refusal)) if expected.cures(at, &refusal) => None,
            outcome => outcome.err(),
        };
        let stored = operation
            .earlier
            .get(&at.inventory_id())
            .and_then(|it| it.last());
        let mut untried = forecast(
            at,
            live.and(stored.cloned().or(Some(Value::Null))),
            object.body.clone(),
        );
        if is_made_anew {
            untried.change.action = Deed::Created;
        }
        Ok((untried, error))
    }

    fn hooks_of(&self, action: Action, hooks: &[Hook]) -> Vec<String> {
        let name = match action {
            _ if !self.policy(action).runs_hooks => return Vec::new(),
            Action::Install => "install",
            Action::Upgrade => "upgrade",
            _ => "delete",
        };
        let mut named = Vec::new();
        for event in [format!("pre-{name}"), format!("post-{name}")] {
            let mut own = Vec::from_iter(
                hooks
                    .iter()
                    .filter(|it| it.events.iter().any(|it| it.as_str() == event)),
            );
            own.sort_by_key(|hook| (hook.weight, &hook.name));
            let namespace = &self.name.namespace;
            named.extend(
                own.iter()
                    .map(|it| format!("{}/{namespace}/{} ({event})", it.kind, it.name)),
            );
        }
        named
    }
}

fn forecast(at: &ObjectRef, before: Option<Value>, after: Value) -> Forecast {
    let mut change = Change::kept(at, before.as_ref());
    let (before, after) = (before.map(tidy), tidy(after));
    change.action = match &before {
        None => Deed::Created,
        Some(before) if *before == after => Deed::Unchanged,
        Some(_) => Deed::Configured,
    };
    Forecast {
        before,
        after: Some(after),
        ..change.into()
    }
}
