//! One release on its cluster: its records, its hooks and its drift.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::api::PropagationPolicy;
use serde_json::Value;
use weir_api::DeletionPropagation;
use weir_apply::{
    Applier, Cluster, Drift, Ledger, Manifest, ObjectRef, Options, Owner, OwnerKind, ReleaseName,
    Unplaced, is_wave_job,
};
use weir_release::{
    Action, Address, ApplyMethod, Error, Hook, HookOptions, Inputs, Note, Object, Record, Revision,
    Stage, Status, Storage, Unserved, Waiter, parse_manifest,
};

use super::state::time_left;
use super::{ActionError, Mask, Policy, ReleaseRef, Wanted, history};
use crate::applier::ignore_rule;
use crate::{ConnectError, Engine};

/// The parts of the actions on one release. None writes status.
pub struct Helm<'a> {
    /// Its records.
    pub storage: Storage,
    /// Its secrets, as far as they have been seen.
    pub mask: Mask,
    pub(crate) release: ReleaseRef<'a>,
    /// As the annotations of its objects name it.
    pub(crate) name: ReleaseName,
    pub(super) engine: &'a Engine,
    applier: Applier,
}

impl Engine {
    /// Reads the latest revision of the release at `address`.
    pub async fn helm<'a>(
        &'a self,
        release: ReleaseRef<'a>,
        address: Address,
    ) -> Result<Helm<'a>, ActionError> {
        let (spec, identity) = (release.spec, release.identity());
        let cluster = self.access.connect(identity).await?;
        let expected = history::latest(&release.status.history).map(|it| it.version);
        let storage = Storage::open(&cluster, address, expected).await?;
        let name = match storage.latest().filter(|_| release.is_deleted()) {
            Some(Revision { record, .. }) => ReleaseName {
                namespace: record.namespace.clone(),
                name: record.name.clone(),
            },
            None => release.name_in_helm(),
        };
        let is_managed = |object: &ObjectRef| release.has_recorded(object);
        let protected = self
            .access
            .needed_by_weir(identity, &cluster, is_managed)
            .await;
        // A bad rule must not hold up a deletion, which has no use for it.
        let rules = spec
            .drift_detection
            .ignore
            .iter()
            .filter(|_| !release.is_deleted());
        let options = Options {
            force: false,
            ignore: rules
                .map(ignore_rule)
                .collect::<Result<_, _>>()
                .map_err(ConnectError::from)?,
            override_managers: self.settings.override_managers.clone(),
            migrate_api_version: false,
            custom_stage_kinds: Vec::new(),
            protected: protected.map_err(ConnectError::from)?,
            concurrency: self.settings.concurrency,
            timeout: spec.effective_timeout(None),
            propagation: PropagationPolicy::Background,
            release: Some(name.clone()),
        };
        let mut helm = Helm {
            storage,
            mask: Mask::default(),
            release,
            name,
            engine: self,
            applier: Applier::new(cluster, release.owner(), options),
        };
        // With no values to compare them with, any of the stored ones may be from a Secret.
        if release.is_deleted() {
            helm.learn_stored_secrets(release.spec.values.as_ref().unwrap_or(&Value::Null));
        }
        Ok(helm)
    }
}

impl Helm<'_> {
    /// The cluster, as the release's identity.
    pub fn cluster(&self) -> &Cluster {
        self.applier.cluster()
    }

    /// What deletes its objects, and corrects their drift.
    pub fn applier(&self) -> &Applier {
        &self.applier
    }

    /// Has drift looked for only where `ledger` is not sure.
    pub fn lend_ledger(&mut self, ledger: Arc<Ledger>) {
        self.applier.lend_ledger(ledger);
    }

    pub(super) fn propagate_as_uninstall(&mut self) {
        self.applier
            .set_propagation(match self.release.spec.uninstall.deletion_propagation {
                DeletionPropagation::Background => PropagationPolicy::Background,
                DeletionPropagation::Foreground => PropagationPolicy::Foreground,
                DeletionPropagation::Orphan => PropagationPolicy::Orphan,
            });
    }

    /// The settings of an action.
    pub fn policy(&self, action: Action) -> Policy {
        Policy::of(action, self.release.spec, &self.engine.settings)
    }

    /// Masks the values that come from Secrets, now and in the latest revision.
    pub fn learn_secrets(&mut self, wanted: &Wanted) {
        let [all, secret] = [&wanted.composed.values, &wanted.composed.secret_values];
        self.mask
            .add_values(&secret.as_json().clone().into(), &Value::Null);
        if self.release.reads_secrets() {
            self.learn_stored_secrets(&all.as_stored().as_json().clone().into());
        }
    }

    fn learn_stored_secrets(&mut self, public: &Value) {
        if let Some(latest) = self
            .storage
            .latest()
            .filter(|_| self.release.reads_secrets())
        {
            self.mask
                .add_values(&latest.record.config.as_json().clone().into(), public);
        }
    }

    /// That of the latest revision.
    pub fn note(&self) -> Option<&Note> {
        self.storage.latest()?.note.as_ref()
    }

    /// The HelmRelease that made the latest revision, if one did.
    pub fn maker(&self) -> Option<Owner> {
        maker_of(self.storage.latest()?)
    }

    /// Edits the note of the latest revision, for the next time that it is stored. One that is not
    /// this HelmRelease's becomes so.
    pub fn edit_note(&mut self, edit: impl FnOnce(&mut Note)) {
        let (owner, inputs) = (self.release.owner().to_string(), self.inputs_in_status());
        let Some(latest) = self.storage.latest_mut() else {
            return;
        };
        let note = latest.note.get_or_insert_with(|| {
            let mut note = Note::default();
            (note.is_inherited, note.inputs) = (true, inputs);
            note.begin(if latest.record.version > 1 {
                Action::Upgrade
            } else {
                Action::Install
            });
            note
        });
        note.owner = owner;
        edit(note);
    }

    /// What the status says that the last good revision was made from.
    pub(super) fn inputs_in_status(&self) -> Inputs {
        let status = self.release.status;
        Inputs {
            chart: String::new(),
            oci: history::latest(&status.history).and_then(|it| it.oci_digest.clone()),
            post_renderers: status.observed_post_renderers_digest.clone(),
            common_metadata: status.observed_common_metadata_digest.clone(),
        }
    }

    /// Stores the latest revision in this state.
    pub async fn mark(&mut self, status: Status, description: &str) -> Result<(), Error> {
        if let Some(latest) = self.storage.latest_mut() {
            let info = &mut latest.record.info;
            (info.status, info.description) = (status, self.mask.hide(description));
            info.deleted = match status {
                Status::Uninstalling => Some(Timestamp::now().into()),
                Status::Uninstalled => info.deleted,
                _ => None,
            };
        }
        self.storage.save().await
    }

    /// How much longer another's action on it may take.
    pub fn time_left_for_other(&self, now: Timestamp) -> Option<Duration> {
        time_left(
            self.storage.latest()?,
            self.release,
            &self.engine.settings,
            now,
        )
    }

    /// Runs the hooks of the note's stage, and says whether it has any. With `starts_none`, only one
    /// that is running is seen to its end.
    pub async fn run_hooks(
        &mut self,
        starts_none: bool,
        waiter: &mut dyn Waiter,
    ) -> Result<bool, Error> {
        let Some((latest, note)) = self.storage.latest().zip(self.note()) else {
            return Ok(false);
        };
        let (spec, policy, is_test) = (
            self.release.spec,
            self.policy(if note.stage == Stage::OwedHooks {
                Action::Install
            } else {
                note.action
            }),
            note.stage == Stage::Tests,
        );
        if !is_test && (note.is_move || !policy.runs_hooks) {
            return Ok(false);
        }
        let options = HookOptions {
            timeout: if is_test {
                spec.effective_timeout(spec.test.timeout)
            } else {
                policy.timeout
            },
            method: match note.action {
                Action::Uninstall | Action::UninstallRemediation => ApplyMethod::ServerSide,
                _ => latest
                    .record
                    .apply_method
                    .unwrap_or(ApplyMethod::ClientSide),
            },
            selects: &|hook: &Hook| !is_test || history::selects(&spec.test, hook),
            starts_none,
        };
        self.storage.run_hooks(&options, waiter).await
    }

    /// The objects that are not as the latest revision has them.
    pub async fn find_drift(&mut self) -> Result<Vec<Drift>, ActionError> {
        let Some(latest) = self.storage.latest() else {
            return Ok(Vec::new());
        };
        let objects = Object::stored_in(self.cluster(), &latest.record, Unserved::Refuse).await?;
        self.mask.add_secrets(objects.iter().map(|it| &it.body));
        let quoted = self.note().map(|note| note.quoted_secrets.clone());
        self.learn_quoted(&quoted.unwrap_or_default()).await?;
        let (applier, name) = (&self.applier, &self.name);
        let named = objects
            .iter()
            .filter(|it| !it.at.name.is_empty() && !is_wave_job(&it.body));
        let compared = Vec::from_iter(named.map(|object| async move {
            let manifest = Manifest::new(
                object.marked(name),
                OwnerKind::HelmRelease,
                Arc::new(Unplaced),
            )?;
            applier.find_drift(manifest).await
        }));
        let all = stream::iter(compared).buffered(self.engine.settings.concurrency.max(1));
        Ok(all
            .try_collect::<Vec<_>>()
            .await?
            .into_iter()
            .flatten()
            .collect())
    }
}

pub(super) fn maker_of(Revision { record, note, .. }: &Revision) -> Option<Owner> {
    match note {
        Some(note) => {
            let (namespace, name) = note.owner.split_once('/')?;
            Some(OwnerKind::HelmRelease.named(namespace, name))
        }
        None => labelled_owner(record),
    }
}

fn labelled_owner(record: &Record) -> Option<Owner> {
    OwnerKind::HelmRelease.owner_of(parse_manifest(&record.manifest).ok()?.first()?)
}
