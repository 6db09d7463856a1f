//! What the API server refuses in a workload, though each field is sound alone.

use weir_object::Identity;
use weir_object::spelling::{nearest, suggestion};
use weir_yaml::Node;

use super::finding::{Finding, Severity};
use super::mentions::select;
use crate::built::Declared;
use crate::rule::Rule;
use crate::values::items;
use crate::walk::Member;

/// The spec of its pods, if it is a built-in workload.
pub(super) fn spec(object: &Node) -> Option<&Node> {
    let id = Identity::of(object);
    object.lookup(match (id.group, id.kind) {
        ("", "Pod") => &["spec"],
        ("apps", _) | ("batch", "Job") => &["spec", "template", "spec"],
        ("batch", "CronJob") => &["spec", "jobTemplate", "spec", "template", "spec"],
        _ => return None,
    })
}

pub(super) fn containers(pod: &Node) -> impl Iterator<Item = &Node> {
    items(pod, &["initContainers"])
        .iter()
        .chain(items(pod, &["containers"]))
}

pub(super) fn findings(member: &Member, object: &Declared) -> Vec<Finding> {
    let (node, id) = (object.node(), object.object().identity());
    // A partial manifest leaves the rest to the live object.
    let is_whole = |pod: &&Node| {
        !object.is_patch_only() && containers(pod).all(|it| it.get("image").is_some())
    };
    let Some(pod) = spec(node).filter(is_whole) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    let mut tell = |at: &Node, message: String| {
        findings.push(member.finding(
            Severity::Error,
            Rule::Workload,
            object.place_of(at.at),
            format!("{id}: {message}"),
        ));
    };
    let is_known = |it: &Node| !it.text().contains("${");
    let labels = node.lookup(&["spec", "template", "metadata", "labels"]);
    let selector = node
        .lookup(&["spec", "selector", "matchLabels"])
        .filter(|_| id.group == "apps");
    for wanted in selector.into_iter().flat_map(Node::entries) {
        let (name, value) = (wanted.key.text(), &wanted.value);
        let label = labels.and_then(|it| it.get(name));
        if is_known(&wanted.key)
            && is_known(value)
            && label.is_none_or(|it| is_known(it) && it.text() != value.text())
        {
            tell(
                value,
                format!(
                    "the selector's `{name}: {}` is not among the labels of its pods",
                    value.text()
                ),
            );
        }
    }
    let volumes = [
        select(pod, "volumes.*.name"),
        select(node, "spec.volumeClaimTemplates.*.metadata.name"),
    ]
    .concat();
    let names = || volumes.iter().map(|it| it.text().as_str());
    for mount in containers(pod).flat_map(|it| select(it, "volumeMounts.*.name")) {
        let name = mount.text().as_str();
        if is_known(mount) && volumes.iter().all(|it| is_known(it) && it.text() != name) {
            tell(
                mount,
                format!(
                    "the mount `{name}` has no volume{}",
                    suggestion(nearest(name, names()))
                ),
            );
        }
    }
    findings
}
