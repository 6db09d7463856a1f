//! What the words of a story's tree stand for.

use anyhow::Result;
use serde_json::json;
use weir_e2e::git::Repo;

use super::stories::Tree;
use crate::world::{NOTHING, config_map, config_map_with, kustomization, yaml};

const TYPO: &str = "!";

/// Quick to retry, and with the run's namespace in `${ns}`, so that all runs share their commits.
pub(super) fn quick_kustomization(name: &str, spec: &str) -> String {
    let mut spec = yaml(spec);
    spec["retryInterval"] = json!("200ms");
    spec["postBuild"] = json!({"substitute": {"ns": "$NS"}});
    kustomization(name, &spec.to_string())
}

/// Replaces the folders, and returns the commit's hash.
pub(super) fn commit(repo: &Repo, tree: Tree) -> Result<String> {
    repo.git(&["rm", "-r", "--ignore-unmatch", "."])?;
    for (folder, words) in tree {
        let declared = words
            .split_whitespace()
            .filter(|word| !word.starts_with('~'));
        let manifests: String = declared.map(manifest).collect();
        // A brace would end the flow mapping.
        let manifests = manifests.replace("namespace: $NS,", "namespace: '$NS',");
        match manifests.is_empty() {
            true => repo.write(&format!("{folder}/kustomization.yaml"), NOTHING)?,
            false => repo.write(
                &format!("{folder}/all.yaml"),
                manifests.replace("$NS", "${ns}"),
            )?,
        };
    }
    repo.commit("Change")
}

fn manifest(word: &str) -> String {
    match word.split_once('=') {
        None if word == TYPO => "---\n{".to_owned(),
        None => quick_kustomization(&word[1..], ""),
        Some(("space", value)) => format!(
            "---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: '$NS-space', annotations: {{key: '{value}'}}}}}}\n"
        ),
        Some((name @ "inside", value)) => config_map(name, value).replace("$NS", "'$NS-space'"),
        Some((name @ "once", value)) => config_map_with(
            name,
            value,
            "labels: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}",
        ),
        Some((name @ "frozen", value)) => config_map(name, value) + "immutable: true\n",
        Some((name, value)) if name.starts_with("role") => format!(
            "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\n\
             metadata: {{name: '$NS-{name}', annotations: {{key: '{value}'}}}}\n"
        ),
        Some((name, value)) => config_map(name, value),
    }
}

pub(super) fn is_broken(words: &str) -> bool {
    words.contains(TYPO)
}

/// What the inventory of a folder's Kustomization has. A broken one has had nothing before.
pub(super) fn owned(words: &str) -> impl Iterator<Item = &str> {
    let applied = words.split_whitespace().filter(move |_| !is_broken(words));
    applied.map(|word| word.trim_start_matches('~'))
}

/// The id that a word has in an inventory.
pub(super) fn inventory_id(word: &str) -> String {
    match word.split_once('=') {
        None => format!(
            "$NS_{}_kustomize.toolkit.fluxcd.io_Kustomization",
            &word[1..]
        ),
        Some((name, _)) if name.starts_with("role") => {
            format!("_$NS-{name}_rbac.authorization.k8s.io_ClusterRole")
        }
        Some(("space", _)) => "_$NS-space__Namespace".to_owned(),
        Some(("inside", _)) => "$NS-space_inside__ConfigMap".to_owned(),
        Some((name, _)) => format!("$NS_{name}__ConfigMap"),
    }
}
