//! Text that was meant to be encrypted, substituted or unquoted, and is not.

use std::collections::{HashMap, HashSet};

use weir_source::Snapshot;
use weir_yaml::Node;

use super::finding::{Finding, Severity};
use crate::built::Declared;
use crate::rule::Rule;
use crate::values::{CIPHERTEXT, text};
use crate::walk::Member;

const SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// The variables are those of `peers`, since what one cluster substitutes, another may have forgotten.
pub(super) fn findings<'m>(
    members: &[Member],
    peers: impl Iterator<Item = &'m Member>,
    files: &Snapshot,
) -> Vec<Finding> {
    let builds = peers.filter_map(|it| it.outcome.built());
    let variables = HashSet::from_iter(
        builds
            .flat_map(|it| it.variables.defined.keys())
            .map(String::as_str),
    );
    let (mut findings, mut env_files) = (
        Vec::new(),
        EnvFiles {
            files,
            lines: HashMap::new(),
        },
    );
    for member in members {
        let lacks_post_build = member
            .kustomization
            .as_ref()
            .is_some_and(|it| it.spec.post_build.is_none());
        for object in member.objects() {
            findings.extend(plain_secret(member, &object));
            findings.extend(env_files.findings(member, &object));
            if lacks_post_build && !variables.is_empty() {
                findings.extend(unsubstituted(member, &object, &variables));
            }
        }
    }
    findings
}

/// The files that generators read.
struct EnvFiles<'a> {
    files: &'a Snapshot,
    lines: HashMap<String, Vec<String>>,
}

impl EnvFiles<'_> {
    /// kustomize takes all of a line after `=`, where a shell would not.
    fn findings(&mut self, member: &Member, object: &Declared) -> Vec<Finding> {
        let (own, data) = (object.place(), object.node().get("data"));
        let tell = |entry: &weir_yaml::Entry| {
            let place = object
                .place_of(entry.value.at)
                .filter(|it| own.as_ref().is_some_and(|own| own.file != it.file))?;
            let lines = self.lines.entry(place.file.to_string()).or_insert_with(|| {
                let bytes = self.files.read(&place.file).unwrap_or_default();
                let text = weir_yaml::decode(&bytes, Default::default()).unwrap_or_default();
                text.lines().map(str::to_owned).collect()
            });
            let line = lines.get((place.line as usize).checked_sub(1)?)?;
            let value = line
                .trim()
                .strip_prefix(entry.key.text().as_str())?
                .strip_prefix('=')?;
            let is_quoted = |quote| {
                value
                    .strip_prefix(quote)
                    .is_some_and(|it: &str| it.ends_with(quote))
            };
            let what = match is_quoted('"') || is_quoted('\'') {
                true => "the quotes become",
                false => value.contains(" # ").then_some("the comment becomes")?,
            };
            let message = format!("{what} part of the value of `{}`", entry.key.text());
            Some(member.finding(Severity::Warning, Rule::Manifest, Some(place), message))
        };
        data.into_iter()
            .flat_map(Node::entries)
            .filter_map(tell)
            .collect()
    }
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
