//! Text that was meant to be encrypted or substituted, and is not.

use std::collections::HashSet;

use weir_yaml::Node;

use super::finding::{Finding, Severity};
use crate::built::Declared;
use crate::rule::Rule;
use crate::values::{CIPHERTEXT, text};
use crate::walk::Member;

const SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";

pub(super) fn findings(members: &[Member]) -> Vec<Finding> {
    let builds = members.iter().filter_map(|it| it.outcome.built());
    let variables = HashSet::from_iter(
        builds
            .flat_map(|it| it.variables.defined.keys())
            .map(String::as_str),
    );
    let mut findings = Vec::new();
    for member in members {
        let lacks_post_build = member
            .kustomization
            .as_ref()
            .is_some_and(|it| it.spec.post_build.is_none());
        for object in member.objects() {
            findings.extend(plain_secret(member, &object));
            if lacks_post_build && !variables.is_empty() {
                findings.extend(unsubstituted(member, &object, &variables));
            }
        }
    }
    findings
}

fn plain_secret(member: &Member, object: &Declared) -> Option<Finding> {
    let (node, id) = (object.node(), object.object().identity());
    let place = (id.kind == "Secret" && node.get("sops").is_none()).then(|| object.place())??;
    let mut values = ["data", "stringData"]
        .into_iter()
        .filter_map(|it| node.get(it))
        .flat_map(Node::entries);
    // A variable's place has no secret, and what a variable has filled in is not in the file.
    let is_plain =
        |text: &str| !(text.is_empty() || text.contains("${") || text.contains(CIPHERTEXT));
    let is_meant = [".sops.yaml", ".sops.yml", ".sops.json"]
        .iter()
        .any(|it| place.file.ends_with(it));
    let variables = &object.built().variables.defined;
    let is_filled = |text: &str| {
        variables
            .values()
            .filter_map(|it| it.value.as_deref())
            .any(|it| !it.is_empty() && text.contains(it))
    };
    (is_meant && values.any(|it| is_plain(it.value.text()) && !is_filled(it.value.text()))).then(|| {
        let message = format!("{id} is not encrypted, though its file is named as if it were; run `sops --encrypt --in-place` on it");
        member.finding(Severity::Error, Rule::PlainSecret, Some(place), message)
    })
}

/// Scripts have `${name}` too, so only a variable of another Kustomization is told.
fn unsubstituted(member: &Member, object: &Declared, variables: &HashSet<&str>) -> Option<Finding> {
    let (node, id) = (object.node(), object.object().identity());
    // A child's patches are substituted by the child.
    if id.kind == "Kustomization"
        || ["labels", "annotations"]
            .iter()
            .any(|it| text(node, &["metadata", it, SUBSTITUTE]) == "disabled")
    {
        return None;
    }
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        let names = node
            .text()
            .split("${")
            .skip(1)
            .filter_map(|it| it.split(['}', ':']).next());
        if let Some(name) = names.into_iter().find(|it| variables.contains(it)) {
            let message = format!(
                "`${{{name}}}` stays as it is, since {} has no `postBuild`",
                member.name()
            );
            return Some(member.finding(
                Severity::Warning,
                Rule::UnsetVariable,
                object.place_of(node.at),
                message,
            ));
        }
        pending.extend(
            node.items()
                .iter()
                .chain(node.entries().iter().map(|it| &it.value))
                .rev(),
        );
    }
    None
}
