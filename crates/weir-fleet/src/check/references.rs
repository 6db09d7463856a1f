//! Sources and holders of variables that the repository lacks, though it has one of nearly that name.

use std::collections::HashMap;

use super::finding::{Finding, Severity};
use crate::key::{FLUX_SYSTEM, Key};
use crate::outcome::Outcome;
use crate::rule::Rule;
use crate::spelling::nearest;
use crate::values::{items, text};
use crate::walk::Member;

pub(super) fn misspelt(members: &[Member]) -> Vec<Finding> {
    // By kind, and by a key that has no name.
    let mut names: HashMap<(String, Key), Vec<String>> = HashMap::new();
    for member in members {
        let cluster = member.target();
        for object in member.objects() {
            let (id, node) = (object.object().identity(), object.node());
            let home = || Key::of(&cluster, node).beside(None, "");
            let mut add = |kind: &str, name: &str| {
                let known = names.entry((kind.to_owned(), home())).or_default();
                known.push(name.to_owned());
            };
            match (id.group, id.kind) {
                ("", "ConfigMap" | "Secret") | ("source.toolkit.fluxcd.io", _) => {
                    add(id.kind, id.name)
                }
                (_, "ArtifactGenerator") => {
                    for artifact in items(node, &["spec", "artifacts"]) {
                        add("ExternalArtifact", text(artifact, &["name"]));
                    }
                }
                _ => {}
            }
        }
    }
    let mut guesses = HashMap::new();
    let mut guess = |kind: &str, key: &Key| {
        let search = || {
            let known = names.get(&(kind.to_owned(), key.beside(None, "")));
            let known = known.into_iter().flatten().map(String::as_str);
            let known = known.chain((kind == "GitRepository").then_some(FLUX_SYSTEM));
            let is_declared = known.clone().any(|name| name == key.name);
            if is_declared {
                None
            } else {
                nearest(&key.name, known)
            }
        };
        *guesses
            .entry((kind.to_owned(), key.clone()))
            .or_insert_with(search)
    };
    let mut findings = Vec::new();
    for member in members {
        let Some((own, declaration)) = member
            .kustomization
            .as_ref()
            .zip(member.declaration.as_ref())
        else {
            continue;
        };
        let mut warn = |path: &[&str], kind: &str, key: &Key, meant: &str| {
            let message = format!("{kind}/{key} is not declared; did you mean `{meant}`?");
            findings.push(member.finding(
                Severity::Warning,
                Rule::Reference,
                declaration.field(path),
                message,
            ));
        };
        let source = &own.spec.source_ref;
        let (kind, key) = (
            source.kind.kind().name,
            own.key.beside(source.namespace.as_deref(), &source.name),
        );
        if let (Outcome::Skipped(_), Some(meant)) = (&member.outcome, guess(kind, &key)) {
            warn(&["spec", "sourceRef", "name"], kind, &key, meant);
        }
        let holders = own
            .spec
            .post_build
            .iter()
            .flat_map(|post| &post.substitute_from);
        for (index, from) in holders.clone().enumerate() {
            let (kind, key) = (format!("{:?}", from.kind), own.key.beside(None, &from.name));
            let is_listed = |name: &str| {
                holders
                    .clone()
                    .any(|other| other.kind == from.kind && other.name == name)
            };
            if let Some(meant) = guess(&kind, &key).filter(|meant| !is_listed(meant)) {
                let path = [
                    "spec",
                    "postBuild",
                    "substituteFrom",
                    &index.to_string(),
                    "name",
                ];
                warn(&path, &kind, &key, meant);
            }
        }
    }
    findings
}
