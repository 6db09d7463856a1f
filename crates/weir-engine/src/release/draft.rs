//! Makes the revision of an install, an upgrade or a rollback, and stores it.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use weir_api::CrdsPolicy;
use weir_apply::{ApiError, Cluster, ObjectRef, may_hold_data, wave_of};
use weir_release::{
    Action, Address, Error, HookRun, Info, Inputs, Note, Object, ObjectSet, Record, Revision,
    Status, Unserved, Waiter, create_namespace, install_crds,
};

use super::render::{Order, Output};
use super::secrecy::names_of;
use super::{ActionError, Helm, LoadedChart, Operation, Wanted};

/// A revision that is not stored yet.
pub struct Draft {
    /// What storing it begins.
    pub operation: Operation,
    /// What the release's author should know.
    pub warnings: Vec<String>,
    revision: Revision,
}

impl<'a> Helm<'a> {
    /// Installs the chart's CRDs, and renders it. `replaces` has the release's records under its old name.
    pub async fn draft(
        &mut self,
        action: Action,
        (chart, wanted): (&Arc<LoadedChart>, &Wanted),
        replaces: Option<Address>,
        waiter: &mut dyn Waiter,
    ) -> Result<Draft, ActionError> {
        let (policy, cluster) = (self.policy(action), self.cluster().clone());
        let order = self.order(action, (chart, wanted), &cluster).await?;
        let mut warnings = Vec::new();
        if policy.crds != CrdsPolicy::Skip && chart.has_crds() {
            let crds = self.engine.definitions(&order).await?;
            let stale = install_crds(
                &cluster,
                &crds,
                policy.crds == CrdsPolicy::CreateReplace,
                waiter,
            )
            .await?;
            let told = |crd| {
                format!(
                    "{crd} differs from the chart's, and is left as it is; `crds: CreateReplace` would update it"
                )
            };
            warnings.extend(stale.iter().map(told));
        }
        let output = self.engine.render(order.clone()).await?;
        warnings.extend_from_slice(&output.prepared.warnings);
        let crds = Vec::from_iter(output.prepared.crds.iter().map(cluster_scoped));
        let (record, mut note, objects) = self.revision(&order, output, Unserved::Refuse).await?;
        self.note_replaced(&mut note, replaces).await?;
        let mut draft = self.complete(record, note, objects).await?;
        draft.operation.crds = crds;
        Ok(Draft { warnings, ..draft })
    }

    /// The render of an install or an upgrade.
    pub(super) async fn order<'o>(
        &mut self,
        action: Action,
        (chart, wanted): (&Arc<LoadedChart>, &'o Wanted),
        cluster: &'o Cluster,
    ) -> Result<Order<'o>, Error>
    where
        'a: 'o,
    {
        let mut order = Order {
            release: self.release,
            cluster,
            chart: chart.clone(),
            wanted,
            values: wanted.composed.values.clone(),
            revision: self.storage.next_version(),
            is_upgrade: action == Action::Upgrade,
            checks_values: self.policy(action).checks_values,
            skew: Duration::ZERO,
            hidden: ObjectSet::default(),
        };
        if order.is_upgrade && self.release.spec.upgrade.preserve_values {
            self.preserve_values(&mut order).await?;
        }
        Ok(order)
    }

    /// The revision that a render gives.
    pub(super) async fn revision(
        &mut self,
        order: &Order<'_>,
        Output {
            prepared,
            chart,
            found_secrets,
            findings,
        }: Output,
        unserved: Unserved,
    ) -> Result<(Record, Note, Vec<Object>), Error> {
        let is_upgrade = order.is_upgrade;
        let action = if is_upgrade {
            Action::Upgrade
        } else {
            Action::Install
        };
        self.mask.add_hooks(&prepared.hooks);
        self.mask
            .add_secrets(prepared.objects.iter().chain(&found_secrets));

        let (before, now) = (
            self.storage.latest().filter(|_| is_upgrade),
            Timestamp::now().into(),
        );
        let (status, description) = match is_upgrade {
            true => (Status::PendingUpgrade, "Preparing upgrade"),
            false => (Status::PendingInstall, "Initial install underway"),
        };
        let record = Record {
            name: self.name.name.clone(),
            namespace: self.name.namespace.clone(),
            version: order.revision,
            info: Info {
                first_deployed: before
                    .and_then(|it| it.record.info.first_deployed)
                    .or(Some(now)),
                last_deployed: Some(now),
                deleted: None,
                description: description.to_owned(),
                status,
                notes: prepared.notes,
            },
            chart,
            config: order.values.as_stored(),
            manifest: prepared.manifest,
            hooks: prepared.hooks,
            apply_method: Some(
                self.policy(action)
                    .method(before.and_then(|it| it.record.apply_method)),
            ),
        };
        let objects =
            Object::all_of(order.cluster, prepared.objects, &record.namespace, unserved).await?;
        for Object { at, body } in &objects {
            wave_of(body).map_err(|error| Error::Wave(at.clone().into(), error))?;
        }
        let mut note = self.next_note(action, order.wanted.inputs.clone());
        note.quoted_secrets = names_of(&found_secrets);
        findings.enter_in(&mut note, &objects, &self.mask);
        note.crds = Some(
            Vec::from_iter(prepared.crds.iter().map(cluster_scoped))
                .iter()
                .collect(),
        );
        Ok((record, note, objects))
    }

    /// As in Helm, the defaults of the earlier chart are kept too.
    async fn preserve_values(&mut self, order: &mut Order<'_>) -> Result<(), Error> {
        let lineage = self.storage.lineage().await?;
        let deployed = lineage
            .iter()
            .find(|it| it.record.info.status == Status::Deployed);
        if let Some(Revision { record, .. }) = deployed.or(lineage.last()) {
            order.values = order.wanted.values_after(order.release, &record.config);
            if let Some(mut defaults) = record.chart.defaults() {
                defaults.merge(record.config.clone());
                order.chart = Arc::new(order.chart.with_defaults(defaults));
            }
        }
        Ok(())
    }

    /// A copy of a revision, unless that is gone, or has a kind that is no longer served.
    pub async fn draft_rollback(&mut self, version: i64) -> Result<Option<Draft>, ActionError> {
        let Some(Revision {
            mut record, note, ..
        }) = self.storage.load(version).await?.cloned()
        else {
            return Ok(None);
        };
        let known = self
            .release
            .status
            .history
            .iter()
            .find(|it| it.version == version);
        let in_status = || Inputs {
            oci: known.and_then(|it| it.oci_digest.clone()),
            ..self.inputs_in_status()
        };
        let (inputs, quoted_secrets) = note.map_or_else(
            || (in_status(), Default::default()),
            |note| (note.inputs, note.quoted_secrets),
        );
        if let Some(latest) = self
            .storage
            .latest()
            .filter(|_| self.release.reads_secrets())
        {
            let [old, new] =
                [&record, &latest.record].map(|it| Value::from(it.config.as_json().clone()));
            self.mask.add_values(&old, &new);
        }
        record.version = self.storage.next_version();
        record.apply_method = Some(self.policy(Action::Rollback).method(record.apply_method));
        record
            .hooks
            .iter_mut()
            .for_each(|hook| hook.last_run = HookRun::default());
        record.info = Info {
            last_deployed: Some(Timestamp::now().into()),
            deleted: None,
            description: format!("Rollback to {version}"),
            status: Status::PendingRollback,
            ..record.info
        };
        let objects = match Object::stored_in(self.cluster(), &record, Unserved::Refuse).await {
            Err(Error::Object(_, ApiError::NoMatch { .. })) => return Ok(None),
            objects => objects?,
        };
        self.mask.add_revision(&objects, &record.hooks);
        self.learn_quoted(&quoted_secrets).await?;
        let mut note = self.next_note(Action::Rollback, inputs);
        note.quoted_secrets = quoted_secrets;
        Ok(Some(self.complete(record, note, objects).await?))
    }

    /// With all that one revision hands on to the next.
    fn next_note(&self, action: Action, inputs: Inputs) -> Note {
        let (before, mut note) = (self.note().cloned().unwrap_or_default(), Note::default());
        note.begin(action);
        (note.owner, note.inputs) = (self.release.owner().to_string(), inputs);
        (note.replaces, note.crds) = (before.replaces, before.crds);
        if action != Action::Install {
            (note.adopted, note.handed_down) = (before.adopted, before.handed_down);
            note.owes_install_hooks = before.owes_install_hooks;
        }
        note
    }

    /// Finds which of the objects exist already, and notes that.
    async fn complete(
        &mut self,
        record: Record,
        mut note: Note,
        objects: Vec<Object>,
    ) -> Result<Draft, Error> {
        let mut operation = self.operation(&record, &note, objects).await?;
        let delivery = self.delivery(&operation, &|_| false);
        let mut strangers = delivery
            .strangers(&operation.objects, self.policy(note.action).adopts)
            .await?;
        let has_strangers = !strangers.is_empty();
        // What an earlier remediation has held is still the release's to account for.
        strangers.retain(|it| !may_hold_data(&it.body) || !self.release.has_recorded(&it.at));
        let is_adopted =
            |at: &&ObjectRef| operation.adopted.contains(at) || operation.is_inherited(at);
        let present = operation
            .objects
            .iter()
            .map(|it| &it.at)
            .chain(&operation.former);
        let adopted = present.filter(is_adopted);
        let adopted = Vec::from_iter(adopted.chain(strangers.iter().map(|it| &it.at)));
        if note.action == Action::Install {
            let had = |at: &&ObjectRef| operation.is_inherited(at) || self.release.has_recorded(at);
            note.handed_down = adopted.iter().copied().filter(had).collect();
        }
        note.adopted = adopted.into_iter().collect();
        operation.inherits_fields |= has_strangers;
        operation.adopted = note.adopted.clone();
        Ok(Draft {
            operation,
            warnings: Vec::new(),
            revision: Revision::new(record, Some(note)),
        })
    }

    /// Stores the revision as pending, which is the only lock that Helm has.
    pub async fn begin(&mut self, draft: Draft) -> Result<Operation, ActionError> {
        let spec = self.release.spec;
        if let Some(namespace) = spec
            .target_namespace
            .as_ref()
            .filter(|_| spec.install.create_namespace)
            && draft.operation.action == Action::Install
        {
            create_namespace(self.cluster(), namespace).await?;
        }
        self.storage
            .push(draft.revision, spec.effective_max_history())
            .await?;
        Ok(draft.operation)
    }
}

pub(super) fn cluster_scoped(crd: &Value) -> ObjectRef {
    ObjectRef {
        namespace: String::new(),
        ..ObjectRef::of(crd)
    }
}
