//! What a run leaves in the cluster, without what differs from one namespace or moment to the next.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::stories::Tree;
use super::tree::owned;
use crate::world::text;

/// Everything is under its name in the story.
#[derive(Default)]
pub(super) struct State {
    /// The ConfigMaps, ClusterRoles and Namespaces, whole.
    pub(super) objects: BTreeMap<String, Value>,
    /// The source and the Kustomizations, by their finalizers and status.
    pub(super) reports: BTreeMap<String, Value>,
    /// The objects that have the UID that they had before the change.
    pub(super) survivors: BTreeSet<String>,
    /// One for each delete that the server carried out, in alphabetical order.
    pub(super) deletes: Vec<String>,
}

impl State {
    /// Checks a clean run against its story.
    pub(super) fn ensure_holds(&self, tree: Tree, deletes: &[&str]) -> Result<()> {
        let wanted: BTreeSet<_> = tree
            .iter()
            .flat_map(|(owner, words)| owned(words).map(move |word| (owner, word)))
            .filter(|(_, word)| word.contains('='))
            .map(|(owner, word)| format!("{word} of {owner}"))
            .collect();
        let describe = |(name, object): (&String, &Value)| {
            let metadata = &object["metadata"];
            let value = object.get("data").unwrap_or(&metadata["annotations"]);
            let owner = &metadata["labels"]["kustomize.toolkit.fluxcd.io/name"];
            format!("{name}={} of {}", text(&value["key"]), text(owner))
        };
        let found: BTreeSet<_> = self.objects.iter().map(describe).collect();
        ensure!(found == wanted, "it holds {found:?}, not {wanted:?}");
        let mut deletes: Vec<_> = deletes.iter().flat_map(|d| d.split_whitespace()).collect();
        deletes.sort();
        ensure!(
            self.deletes == deletes,
            "it deleted {:?}, not {deletes:?}",
            self.deletes
        );
        Ok(())
    }

    /// A run that skipped a part of the way may have deleted less, and none may delete more.
    pub(super) fn ensure_matches(&self, clean: &Self) -> Result<()> {
        let mut allowed = clean.deletes.iter();
        ensure!(
            self.deletes.iter().all(|name| allowed.any(|ok| ok == name)),
            "it deleted {:?}, and the clean run {:?}",
            self.deletes,
            clean.deletes
        );
        let lost: Vec<_> = clean.survivors.difference(&self.survivors).collect();
        ensure!(lost.is_empty(), "{lost:?} lost their UID");
        ensure_same(&self.objects, &clean.objects)?;
        ensure_same(&self.reports, &clean.reports)
    }
}

fn ensure_same(found: &BTreeMap<String, Value>, clean: &BTreeMap<String, Value>) -> Result<()> {
    for name in found.keys().chain(clean.keys()) {
        let [found, clean] = [found, clean].map(|all| all.get(name).unwrap_or(&Value::Null));
        ensure!(
            found == clean,
            "{name} is\n{found}\nand in the clean run\n{clean}"
        );
    }
    Ok(())
}

pub(super) fn object(live: &Value) -> Value {
    without(
        live.clone(),
        &["uid", "resourceVersion", "creationTimestamp", "time"],
    )
}

/// The history counts runs, and an artifact's URL has a port and a secret. Conditions have no order.
pub(super) fn report(live: &Value) -> Value {
    let passing = [
        "history",
        "lastHandledReconcileAt",
        "lastTransitionTime",
        "lastUpdateTime",
        "path",
        "url",
    ];
    let mut status = without(live["status"].clone(), &passing);
    if let Some(conditions) = status["conditions"].as_array_mut() {
        conditions.sort_by_key(|condition| condition["type"].to_string());
        // The digest of an approval covers UIDs.
        for message in conditions
            .iter_mut()
            .map(|condition| &mut condition["message"])
        {
            let lines = text(message)
                .lines()
                .map(|line| line.split("approve-prune=").next());
            *message = json!(Vec::from_iter(lines));
        }
    }
    json!({"finalizers": live["metadata"]["finalizers"], "status": status})
}

fn without(value: Value, names: &[&str]) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| without(item, names)).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(name, _)| !names.contains(&name.as_str()))
            .map(|(name, field)| (name, without(field, names)))
            .collect(),
        scalar => scalar,
    }
}
