//! Manifests that lie beside a kustomization, and that nothing lists.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};

use weir_build::{Place, Read};
use weir_object::Identity;
use weir_source::{Kind, Snapshot};

use super::finding::{Finding, Severity};
use crate::outcome::Outcome;
use crate::paths::{files_below, is_yaml, join, split};
use crate::rule::Rule;
use crate::source::Follows;
use crate::walk::Member;

pub(super) fn findings(members: &[Member], files: &Snapshot) -> Vec<Finding> {
    let (mut read, mut kustomizations) = (HashSet::new(), BTreeMap::new());
    for member in members {
        let Some(built) = member.outcome.built() else {
            continue;
        };
        let source = &built.context.source;
        let is_sure =
            source.follows == Follows::Checkout && matches!(member.outcome, Outcome::Built(_));
        for path in &built.build.reads {
            let Read::File(path) = path else { continue };
            let path = source.origin(path).into_owned();
            if is_sure && is_kustomization(&path) {
                kustomizations.entry(path.clone()).or_insert(member);
            }
            read.insert(path);
        }
    }
    let text_of = |path: &str| {
        let bytes = files.read(path).unwrap_or_default();
        let text = weir_yaml::decode(&bytes, Default::default());
        text.unwrap_or_default().into_owned()
    };
    // Another cluster's overlay may be the one that lists it.
    let listed_elsewhere = LazyCell::new(|| {
        let mut paths = HashSet::new();
        for file in files_below(files, "")
            .iter()
            .filter(|it| is_kustomization(it))
        {
            let text = text_of(file);
            let words = text.split(|c: char| c.is_whitespace() || "\"'[]{},=#".contains(c));
            let names = words.filter(|word| is_yaml(word));
            paths.extend(names.map(|name| crate::paths::clean(&join(split(file).0, name))));
        }
        paths
    });
    let mut findings = Vec::new();
    for (kustomization, member) in kustomizations {
        let (folder, own_name) = split(&kustomization);
        for entry in files.list(folder).unwrap_or_default() {
            let path = join(folder, &entry.name);
            if entry.kind == Kind::File
                && is_yaml(&path)
                && !read.contains(&path)
                && let Some((object, line)) = first_object(&text_of(&path))
                && !listed_elsewhere.contains(&path)
            {
                let message = format!(
                    "{object} is not applied, since the {own_name} beside it does not list this file"
                );
                let place = Place {
                    file: path.into(),
                    line,
                };
                findings.push(member.finding(
                    Severity::Warning,
                    Rule::Unlisted,
                    Some(place),
                    message,
                ));
            }
        }
    }
    findings
}

fn is_kustomization(path: &str) -> bool {
    matches!(
        split(path).1,
        "kustomization.yaml" | "kustomization.yml" | "Kustomization"
    )
}

/// Its kind and name, and its line.
fn first_object(text: &str) -> Option<(String, u32)> {
    let root = weir_yaml::parse_first(text, &Default::default()).ok()?;
    let id = Identity::of(&root);
    let is_object = [id.version, id.kind, id.name]
        .iter()
        .all(|it| !it.is_empty())
        && id.version != "builtin"
        && id.group != "kustomize.config.k8s.io";
    is_object.then(|| (format!("{}/{}", id.kind, id.name), root.at.line))
}
