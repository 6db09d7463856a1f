//! The objects that one revision has, and those that the revisions before it leave over.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use weir_api::{Inventory, InventoryEntry, WaitStrategyName};
use weir_apply::{
    Change, HealthRules, Ledger, ObjectRef, OwnerKind, is_wave_job, may_hold_data, wave_of, waves,
};
use weir_release::{
    Action, ApplyMethod, Delivery, Error, Note, Object, ObjectSet, Record, Revision, Status,
    Unserved,
};

use super::Helm;
use crate::{Checks, owner_object};

/// A creation time has whole seconds, and is by another clock than the record's.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// An install, an upgrade or a rollback that has its revision.
pub struct Operation {
    /// Which of them.
    pub action: Action,
    pub(super) objects: Vec<Object>,
    /// The chart's `crds/`, if it has just been rendered.
    pub(super) crds: Vec<ObjectRef>,
    /// The same, as far as the revision's note tells.
    noted_crds: Option<ObjectSet>,
    /// Whether it takes the place of a release of another name or chart.
    is_successor: bool,
    /// The objects of the revisions before it, back to the last deployed one.
    pub(super) former: Vec<ObjectRef>,
    pub(super) adopted: ObjectSet,
    pub(super) inherits_fields: bool,
    /// Their documents, by inventory id.
    pub(super) earlier: HashMap<String, Vec<Value>>,
    /// The manifest with which each Job of a wave has last succeeded, unless another was tried since.
    finished: HashMap<String, Value>,
    /// The ids of those that the release has had since its install.
    own: HashSet<String>,
    installed: Option<Timestamp>,
    method: ApplyMethod,
}

/// Objects that a release is to delete.
#[derive(Default)]
pub struct Surplus {
    pub(crate) objects: Vec<ObjectRef>,
    /// The ids of those that its present revisions have had.
    pub(crate) own: HashSet<String>,
    /// For a remediation: what it has adopted, and when it was installed.
    spared: Option<(ObjectSet, Option<Timestamp>)>,
}

impl Surplus {
    /// Whether it has no object.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// Whether a remediation must leave it, since it was there before the release. Of a release that
    /// helm-controller installed, only its age tells that.
    pub(crate) fn is_adopted(&self, object: &ObjectRef, live: &Value) -> bool {
        let Some((adopted, installed)) = &self.spared else {
            return false;
        };
        let created = live["metadata"]["creationTimestamp"].as_str();
        let created = created.and_then(|text| text.parse::<Timestamp>().ok());
        let is_older = |(created, installed): (Timestamp, Timestamp)| {
            installed.duration_since(created) > CLOCK_SLACK
        };
        // Data is held whatever its age, and may be from an install that was undone.
        adopted.contains(object)
            || (!may_hold_data(live) && created.zip(*installed).is_some_and(is_older))
    }
}

impl Operation {
    /// Its own objects, and then all that are yet to be deleted.
    pub fn inventory_after(&self, before: Option<&Inventory>) -> Inventory {
        let all = self.wanted().cloned().chain(self.left_over(before));
        let entry = |at: ObjectRef| InventoryEntry {
            id: at.inventory_id(),
            v: at.version,
        };
        Inventory {
            entries: distinct(all, HashSet::new())
                .into_iter()
                .map(entry)
                .collect(),
        }
    }

    /// What the inventory and the earlier revisions have, and it has not.
    pub fn surplus(&self, inventory: Option<&Inventory>) -> Surplus {
        let wanted = self.wanted().map(ObjectRef::inventory_id).collect();
        self.surplus_of(
            distinct(self.left_over(inventory), wanted),
            self.action == Action::Rollback,
        )
    }

    /// Its objects, for a prune that follows no write.
    pub fn as_kept(&self) -> Vec<Change> {
        self.objects
            .iter()
            .map(|it| Change::kept(&it.at, None))
            .collect()
    }

    /// The objects to write, by their waves if any names one.
    pub fn waves(&self) -> Vec<(Option<i32>, Cow<'_, [Object]>)> {
        let Some(waves) = waves(self.objects.iter().map(|it| &it.body)) else {
            return vec![(None, Cow::Borrowed(&self.objects))];
        };
        let mut by_wave = BTreeMap::<_, Vec<_>>::new();
        for (wave, object) in waves.into_iter().zip(&self.objects) {
            let objects = by_wave.entry(Some(wave)).or_default();
            objects.extend((!self.has_run(object)).then(|| object.clone()));
        }
        by_wave
            .into_iter()
            .map(|(wave, objects)| (wave, objects.into()))
            .collect()
    }

    /// Whether it is a wave's Job that an earlier revision has run as it is.
    pub(super) fn has_run(&self, Object { at, body }: &Object) -> bool {
        is_wave_job(body) && self.finished.get(&at.inventory_id()) == Some(body)
    }

    /// Whether it is one of `crds/`, which are never deleted, even if a template once made them.
    fn is_definition(&self, object: &ObjectRef) -> bool {
        let is_templated = || {
            self.earlier.contains_key(&object.inventory_id())
                || self.objects.iter().any(|it| it.at == *object)
        };
        object.is_crd()
            && self
                .noted_crds
                .as_ref()
                .map_or_else(|| !is_templated(), |it| it.contains(object))
    }

    /// Whether it takes the object over from the release that it replaces.
    pub(super) fn is_inherited(&self, object: &ObjectRef) -> bool {
        let id = object.inventory_id();
        self.earlier.contains_key(&id) && !self.own.contains(&id)
    }

    fn wanted(&self) -> impl Iterator<Item = &ObjectRef> {
        self.objects.iter().map(|it| &it.at).chain(&self.crds)
    }

    fn left_over(&self, inventory: Option<&Inventory>) -> impl Iterator<Item = ObjectRef> {
        self.former.iter().cloned().chain(recorded(inventory))
    }

    fn surplus_of(&self, mut objects: Vec<ObjectRef>, is_remediation: bool) -> Surplus {
        objects.retain(|object| !self.is_definition(object));
        let present = self.objects.iter().map(|it| it.at.inventory_id());
        Surplus {
            objects,
            own: self.own.iter().cloned().chain(present).collect(),
            spared: is_remediation.then(|| (self.adopted.clone(), self.installed)),
        }
    }
}

fn recorded(inventory: Option<&Inventory>) -> impl Iterator<Item = ObjectRef> {
    let entries = inventory.into_iter().flat_map(|it| &it.entries);
    entries.filter_map(|entry| ObjectRef::from_inventory(&entry.id, &entry.v))
}

/// Each named object once, but for those whose ids are `seen`.
fn distinct(all: impl Iterator<Item = ObjectRef>, mut seen: HashSet<String>) -> Vec<ObjectRef> {
    all.filter(|at| !at.name.is_empty() && seen.insert(at.inventory_id()))
        .collect()
}

impl Helm<'_> {
    /// That of the latest revision.
    pub async fn resume(&mut self) -> Result<Option<Operation>, Error> {
        let Some(Revision { record, note, .. }) = self.storage.latest().cloned() else {
            return Ok(None);
        };
        let objects = Object::stored_in(self.cluster(), &record, Unserved::Guess).await?;
        self.mask.add_revision(&objects, &record.hooks);
        let note = note.unwrap_or_default();
        self.learn_quoted(&note.quoted_secrets).await?;
        let mut operation = self.operation(&record, &note, objects).await?;
        operation.inherits_fields |= !operation.adopted.is_empty();
        Ok(Some(operation))
    }

    /// For a revision that is the latest, or is about to be.
    pub(super) async fn operation(
        &mut self,
        record: &Record,
        note: &Note,
        objects: Vec<Object>,
    ) -> Result<Operation, Error> {
        let mut operation = Operation {
            action: note.action,
            objects,
            crds: Vec::new(),
            noted_crds: note.crds.clone(),
            is_successor: !note.replaces.is_empty() || note.action == Action::Install,
            former: Vec::new(),
            adopted: note.adopted.clone(),
            inherits_fields: false,
            earlier: HashMap::new(),
            finished: HashMap::new(),
            own: HashSet::new(),
            installed: record.info.first_deployed.map(|time| time.timestamp()),
            method: record.apply_method.unwrap_or(ApplyMethod::ClientSide),
        };
        let (mut replaced, mut before) = (Vec::new(), Vec::new());
        for one in &note.replaces {
            replaced.extend(self.records_of(one).await?);
        }
        for storage in &mut replaced {
            before.extend(storage.lineage().await?);
        }
        let cluster = self.cluster().clone();
        let lineage = self.storage.lineage().await?.into_iter();
        before.extend(lineage.filter(|it| it.record.version < record.version));
        for earlier in before {
            let is_own = earlier.record.info.first_deployed == record.info.first_deployed;
            let is_deployed = matches!(
                earlier.record.info.status,
                Status::Deployed | Status::Superseded
            );
            let is_weirs = earlier.note.as_ref().is_some_and(|note| !note.is_inherited);
            operation.inherits_fields |=
                !is_weirs || earlier.record.apply_method != Some(ApplyMethod::ServerSide);
            for Object { at, body } in
                Object::stored_in(&cluster, &earlier.record, Unserved::Guess).await?
            {
                if is_wave_job(&body) {
                    let passed = earlier.note.as_ref().and_then(|note| note.wave);
                    if is_deployed || wave_of(&body).is_ok_and(|wave| wave <= passed) {
                        operation.finished.insert(at.inventory_id(), body.clone());
                    } else if operation.finished.get(&at.inventory_id()) != Some(&body) {
                        operation.finished.remove(&at.inventory_id());
                    }
                }
                operation.own.extend(is_own.then(|| at.inventory_id()));
                operation
                    .earlier
                    .entry(at.inventory_id())
                    .or_default()
                    .push(body);
                operation.former.push(at);
            }
        }
        Ok(operation)
    }

    pub(super) fn delivery<'d>(
        &'d self,
        operation: &'d Operation,
        recreates: &'d (dyn Fn(&ObjectRef) -> bool + Sync),
    ) -> Delivery<'d> {
        let policy = self.policy(operation.action);
        Delivery {
            cluster: self.cluster(),
            release: &self.name,
            method: operation.method,
            earlier: &operation.earlier,
            inherits_fields: operation.inherits_fields,
            replaces: policy.forces,
            recreates,
            concurrency: self.engine.settings.concurrency.max(1),
            timeout: policy.timeout,
        }
    }

    /// Writes some of its objects. Returns them, and those that are not healthy at once, of which
    /// it tells `ledger`.
    pub async fn deliver(
        &self,
        operation: &Operation,
        objects: &[Object],
        rules: &HealthRules,
        ledger: &Ledger,
    ) -> Result<(Vec<Change>, HashSet<ObjectRef>), Error> {
        // A gap in an earlier wave's watch says nothing of these.
        ledger.distrust();
        for object in objects {
            ledger.follow_if_watched(&object.at).await;
        }
        let (forces, mut replaced) = (self.policy(operation.action).forces, HashSet::new());
        let written = loop {
            let recreates = |at: &ObjectRef| forces || replaced.contains(at);
            match self.delivery(operation, &recreates).deliver(objects).await {
                // An uninstall, which a new name means to Helm, would have deleted it.
                Err(Error::Immutable(at, ..))
                    if !recreates(&at) && self.is_of_predecessor(operation, &at).await =>
                {
                    replaced.insert(*at);
                }
                written => break written?,
            }
        };
        let all = objects.iter().map(|it| &it.at).zip(&written);
        let unhealthy = (all.clone()).filter(|(_, live)| !rules.pass_or_record(live, ledger));
        let unhealthy = HashSet::from_iter(unhealthy.map(|(at, _)| at.clone()));
        let awaited: HashSet<_> = unhealthy.iter().map(ObjectRef::inventory_id).collect();
        ledger.retain(|_| false, |id| awaited.contains(id));
        let kept = all.map(|(at, live)| Change::kept(at, Some(live)));
        Ok((kept.collect(), unhealthy))
    }

    /// Whether the object is of the release that this one replaces, or of a deleted HelmRelease.
    async fn is_of_predecessor(&self, operation: &Operation, object: &ObjectRef) -> bool {
        if !operation.is_successor || operation.earlier.contains_key(&object.inventory_id()) {
            return operation.is_successor;
        }
        let live = self.cluster().get(object).await.ok().flatten();
        let Some(owner) = live.and_then(|live| OwnerKind::HelmRelease.owner_of(&live)) else {
            return false;
        };
        let owner = self.engine.access.local.get(&owner_object(&owner)).await;
        matches!(owner, Ok(Some(live)) if live["metadata"].get("deletionTimestamp").is_some())
    }

    /// What it waits for, and by which rules.
    pub fn health_checks(
        &self,
        operation: &Operation,
        checks: Checks,
    ) -> (Vec<ObjectRef>, HealthRules) {
        let (policy, mut rules) = (self.policy(operation.action), checks.health);
        let is_legacy = match &self.release.spec.wait_strategy {
            Some(strategy) => strategy.name == WaitStrategyName::Legacy,
            None => self.engine.settings.helm3_defaults,
        };
        let is_awaited = |Object { at, body }: &&Object| match at.group_kind() {
            _ if !policy.waits || at.name.is_empty() => false,
            ("batch", "Job") => policy.waits_for_jobs && !is_wave_job(body),
            ("apps", "Deployment") => body["spec"]["paused"] != true,
            ("apps", _)
            | ("", "Pod" | "PersistentVolumeClaim" | "ReplicationController" | "Service") => true,
            _ => !is_legacy || at.is_crd(),
        };
        let awaited = operation.objects.iter().filter(is_awaited);
        let self_deleting = operation.objects.iter().filter(|it| it.deletes_itself());
        rules
            .self_deleting
            .extend(self_deleting.map(|it| it.at.clone()));
        (awaited.map(|it| it.at.clone()).collect(), rules)
    }

    /// The objects that it has and no earlier revision had.
    pub fn creations(&self, operation: &Operation) -> Surplus {
        let objects = operation.objects.iter().map(|it| it.at.clone());
        operation.surplus_of(
            distinct(objects, operation.earlier.keys().cloned().collect()),
            true,
        )
    }

    /// What an inventory has besides the release, such as a claim that is held from an earlier name.
    pub async fn held_over(&mut self, inventory: Option<&Inventory>) -> Result<Surplus, Error> {
        let Some(operation) = self.resume().await? else {
            return Ok(Surplus::default());
        };
        let released = operation.wanted().chain(&operation.former);
        let released = released.map(ObjectRef::inventory_id).collect();
        Ok(operation.surplus_of(distinct(recorded(inventory), released), false))
    }

    /// What an uninstall deletes. With `Some`, it is for good, and takes all of that inventory too.
    pub async fn everything(
        &mut self,
        inventory: Option<Option<&Inventory>>,
    ) -> Result<Surplus, Error> {
        self.propagate_as_uninstall();
        let is_installed = !self.storage.lineage().await?.is_empty();
        let Some(operation) = self.resume().await?.filter(|_| is_installed) else {
            let objects = distinct(recorded(inventory.flatten()), HashSet::new());
            return Ok(Surplus {
                objects,
                ..Surplus::default()
            });
        };
        let (kept, present): (Vec<_>, Vec<_>) =
            operation.objects.iter().partition(|it| it.is_kept());
        let is_doomed = |at: &ObjectRef| inventory.is_some() || !operation.is_inherited(at);
        let all = present.into_iter().map(|it| it.at.clone());
        let all = all.chain(operation.left_over(inventory.flatten()).filter(is_doomed));
        let kept = kept.into_iter().map(|it| it.at.inventory_id()).collect();
        Ok(operation.surplus_of(distinct(all, kept), inventory.is_none()))
    }
}
