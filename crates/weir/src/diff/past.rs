//! What the cluster's Kustomizations last applied, as far as it can be shown to be plain.
//!
//! One that has no secret, and has applied its present spec, is *clean*. Any other is built again
//! from the revisions in its status, with no key and no Secret. A parent can hand a secret down in
//! a spec or in a ConfigMap of variables, so those are taken from the parent's own plain build.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use kube::Client;
use serde_json::Value;
use weir_api::{KustomizationSpec, SubstituteKind};
use weir_apply::{Cluster, ObjectRef, OwnerKind};
use weir_engine::{Former, Plain};
use weir_fleet::{Catalog, Key, Kustomization, Member, Outcome, Repository};
use weir_yaml::Node;

use super::marks::{has_mark, is_unmanaged};
use super::world::World;
use crate::checkout::Checkout;

/// Of parents above one Kustomization.
const LONGEST_LINE: usize = 32;

#[derive(Default)]
struct Record {
    is_clean: bool,
    plain: Plain,
    inventory: HashSet<String>,
    /// The applied revision, if this clone lacks it.
    absent: Option<String>,
}

pub(super) struct Past<'a> {
    checkout: &'a Checkout,
    cluster: Cluster,
    kustomizations: &'a BTreeMap<Key, Kustomization>,
    catalog: Catalog,
    revisions: HashMap<String, Option<Rc<Repository>>>,
    records: HashMap<Key, Rc<Record>>,
    depth: usize,
}

impl<'a> Past<'a> {
    /// `live` is the cluster as it was read.
    pub(super) fn new(checkout: &'a Checkout, client: Client, live: &'a World) -> Self {
        Self {
            checkout,
            cluster: Cluster::new(client),
            kustomizations: &live.kustomizations,
            catalog: live.catalog(),
            revisions: HashMap::new(),
            records: HashMap::new(),
            depth: 0,
        }
    }

    /// What is known of `live`, an object that `own` would write.
    pub(super) async fn former(&mut self, own: &Key, object: &ObjectRef, live: &Value) -> Former {
        let id = object.inventory_id();
        let mut writers = BTreeSet::from_iter(owner(own, live));
        let mut is_clean = !writers.is_empty() && !may_outlast_runs(live);
        if self.record(own).await.inventory.contains(&id) {
            writers.insert(own.clone());
        }
        let mut declared = Vec::new();
        for key in &writers {
            let record = self.record(key).await;
            let leaves_fields = self.kustomizations.get(key).is_none_or(|writer| {
                let mut conditions = writer.status.conditions.iter();
                !writer.spec.ignore.is_empty() || conditions.any(|it| it.type_ == "PruneHeld")
            });
            is_clean &= record.is_clean && record.inventory.contains(&id) && !leaves_fields;
            declared.extend_from_slice(record.plain.manifests(object));
        }
        match is_clean {
            true => Former::Clean,
            false => Former::Declared(declared),
        }
    }

    /// What to call an object that leaves `own`, if its name may be made of a secret.
    pub(super) async fn alias(&mut self, own: &Key, object: &ObjectRef) -> Option<ObjectRef> {
        let record = self.record(own).await;
        if record.is_clean || !record.plain.manifests(object).is_empty() {
            return None;
        }
        let namespace = object.namespace.as_str();
        let is_plain =
            ["", &own.namespace].contains(&namespace) || record.plain.has_namespace(namespace);
        Some(ObjectRef {
            namespace: if is_plain { namespace } else { "***" }.to_owned(),
            name: "***".to_owned(),
            ..object.clone()
        })
    }

    /// Why more is hidden than need be, if the user can mend that.
    pub(super) async fn hint(&mut self, own: &Key) -> Option<String> {
        let record = self.record(own).await;
        let revision = record.absent.as_ref().filter(|_| !record.is_clean)?;
        Some(format!(
            "old names and values may be secret, and this clone lacks {revision} to tell; fetch it to see the plain ones"
        ))
    }

    async fn record(&mut self, key: &Key) -> Rc<Record> {
        if let Some(record) = self.records.get(key) {
            return record.clone();
        }
        let Some(own) = (self.kustomizations.get(key)).filter(|_| self.depth < LONGEST_LINE) else {
            return Rc::default();
        };
        // What its own inputs find, if they lead back to it.
        self.records.insert(key.clone(), Rc::default());
        self.depth += 1;
        let record = Rc::new(Box::pin(self.recall(own)).await);
        self.depth -= 1;
        self.records.insert(key.clone(), record.clone());
        record
    }

    async fn recall(&mut self, live: &Kustomization) -> Record {
        let mut own = live.clone();
        own.spec = self.plain_spec(live).await;
        let (variables, are_clean) = self.plain_variables(live).await;
        let entries = live.status.inventory.iter().flat_map(|it| &it.entries);
        let mut record = Record {
            is_clean: !live.as_ref().has_secrets()
                && is_settled(live)
                && own.spec == live.spec
                && are_clean,
            inventory: entries.map(|entry| entry.id.clone()).collect(),
            ..Record::default()
        };

        let status = &live.status;
        let applied = (status.last_applied_origin_revision.as_ref())
            .or(status.last_applied_revision.as_ref());
        let mut commits = Vec::new();
        for revision in applied.into_iter().chain(&status.last_attempted_revision) {
            let commit = revision.rsplit(':').next().unwrap_or_default();
            if !commits.contains(&commit) && self.repository_at(commit).is_some() {
                commits.push(commit);
            } else if commits.is_empty() {
                record.absent.get_or_insert_with(|| revision.clone());
            }
        }
        if record.absent.is_some() {
            commits.push("HEAD");
            // Only a build can show that no value was copied out of one.
            record.is_clean &= !record.inventory.iter().any(|id| id.ends_with("__Secret"));
        }
        for commit in commits {
            if let Some(mut member) = self.build(commit, &own, &variables) {
                // An earlier spec may have decrypted, so ciphertext is not to be refused.
                member.kustomization = None;
                record.learn(&member);
            }
        }
        record
    }

    fn repository_at(&mut self, commit: &str) -> Option<Rc<Repository>> {
        let read = || {
            let mut repository = self.checkout.at_revision(commit).ok()?;
            repository.reads_pins = false;
            Some(Rc::new(repository))
        };
        let found = self.revisions.entry(commit.to_owned()).or_insert_with(read);
        found.clone()
    }

    fn build(
        &mut self,
        commit: &str,
        own: &Kustomization,
        variables: &BTreeMap<String, String>,
    ) -> Option<Member> {
        let source = (self.repository_at(commit)?.source_of(own, &self.catalog)).ok()?;
        let mut options = self.checkout.options.clone();
        options.needs_pins = false;
        Some(super::off_the_runtime(|| {
            Member::without_secrets(own, source, variables, &options)
        }))
    }

    /// Who wrote an object that `own` reads, unless that is known to have had no secret.
    async fn suspect(&mut self, own: &Kustomization, writer: Option<Key>) -> Option<Rc<Record>> {
        let writer = writer.filter(|writer| *writer != own.key || own.as_ref().has_secrets())?;
        Some(self.record(&writer).await).filter(|record| !record.is_clean)
    }

    async fn plain_spec(&mut self, own: &Kustomization) -> KustomizationSpec {
        let mut spec = own.spec.clone();
        let Some(parent) = self.suspect(own, parent(own)).await else {
            return spec;
        };
        let (namespace, name) = (&own.key.namespace, &own.key.name);
        let version = "kustomize.toolkit.fluxcd.io/v1";
        let object = ObjectRef::new(version, "Kustomization", namespace, name);
        let declared = (parent.plain.manifests(&object).iter())
            .find_map(|it| Kustomization::decode(&own.key, &Node::from_json(it)).ok());
        let declared = declared.map(|declared| declared.spec);
        if let Some(declared) = declared.clone() {
            spec.target_namespace = declared.target_namespace;
            (spec.name_prefix, spec.name_suffix) = (declared.name_prefix, declared.name_suffix);
        }
        let substitute;
        (spec.patches, spec.images, spec.common_metadata, substitute) = declared
            .map(|it| (it.patches, it.images, it.common_metadata, it.post_build))
            .unwrap_or_default();
        if let Some(post_build) = &mut spec.post_build {
            post_build.substitute = substitute.map(|it| it.substitute).unwrap_or_default();
        }
        spec
    }

    /// Those of its ConfigMaps, and whether no secret can have been among them.
    async fn plain_variables(&mut self, own: &Kustomization) -> (BTreeMap<String, String>, bool) {
        let (mut variables, mut are_clean) = (BTreeMap::new(), true);
        let sources = (own.spec.post_build.iter()).flat_map(|post| &post.substitute_from);
        for from in sources.filter(|from| from.kind == SubstituteKind::ConfigMap) {
            let object = ObjectRef::new("v1", "ConfigMap", &own.key.namespace, &from.name);
            let mut holder = match self.cluster.get(&object).await {
                Ok(Some(holder)) => holder,
                absent => {
                    are_clean &= absent.is_ok() && from.optional;
                    continue;
                }
            };
            if let Some(writer) = self.suspect(own, owner(&own.key, &holder)).await {
                are_clean = false;
                let declared = writer.plain.manifests(&object).first();
                holder = declared.map(|it| Value::clone(it)).unwrap_or_default();
            }
            let entries = holder["data"].as_object().into_iter().flatten();
            variables.extend(
                entries.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into()))),
            );
        }
        (variables, are_clean)
    }
}

impl Record {
    fn learn(&mut self, member: &Member) {
        let Outcome::Built(built) = &member.outcome else {
            return;
        };
        for declared in built.objects() {
            let Ok(manifest) = member.manifest(&declared) else {
                continue;
            };
            let mut body = manifest.body().clone();
            let had_copies = blank(&mut body, &|text| built.has_copied_secret(text));
            self.is_clean &= !had_copies;
            if !built.has_copied_secret(&manifest.object().name) {
                self.plain.add(manifest.object(), body);
            }
        }
    }
}

/// Empties the scalars that match, and says whether there were any.
fn blank(value: &mut Value, matches: &dyn Fn(&str) -> bool) -> bool {
    let below = |found, value| blank(value, matches) | found;
    let is_match = match value {
        Value::Object(fields) => return fields.values_mut().fold(false, below),
        Value::Array(items) => return items.iter_mut().fold(false, below),
        Value::String(text) => matches(text),
        _ => matches(&value.to_string()),
    };
    if is_match {
        *value = "".into();
    }
    is_match
}

/// Whether its objects are those of its present spec. `status.observedGeneration` also moves for a
/// spec that is only suspended or observed.
fn is_settled(own: &Kustomization) -> bool {
    let is_first = own.metadata.generation == Some(1) && own.status.last_applied_revision.is_some();
    is_first
        || own.status.conditions.iter().any(|condition| {
            (condition.type_.as_str(), condition.reason.as_str())
                == ("Ready", "ReconciliationSucceeded")
                && condition.observed_generation == own.metadata.generation
        })
}

/// Whether it can hold values that its owner's last run did not write.
fn may_outlast_runs(live: &Value) -> bool {
    let entries = live["metadata"]["managedFields"].as_array();
    let mut managers = (entries.into_iter().flatten()).filter_map(|it| it["manager"].as_str());
    is_unmanaged(live)
        || has_mark(live, "ssa", "IfNotPresent")
        || managers.any(|name| name.starts_with("weir-patch/") || name.starts_with("weir-keep/"))
}

pub(super) fn parent(own: &Kustomization) -> Option<Key> {
    let labels = own.metadata.labels.as_ref()?;
    let owner = OwnerKind::Kustomization.owner_in(|label| labels.get(label).map(String::as_str))?;
    Some(own.key.beside(Some(&owner.namespace), &owner.name))
}

pub(super) fn owner(near: &Key, object: &Value) -> Option<Key> {
    let owner = OwnerKind::Kustomization.owner_of(object)?;
    Some(near.beside(Some(&owner.namespace), &owner.name))
}
