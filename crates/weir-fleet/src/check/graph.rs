//! What is wrong only between owners.

use std::collections::HashMap;

use weir_object::spelling::{nearest, suggestion};

use super::cycles::cycles;
use super::finding::{Finding, Severity};
use crate::built::Declared;
use crate::key::Key;
use crate::outcome::Outcome;
use crate::rule::Rule;
use crate::schema::{Type, Types};
use crate::values::RANDOM;
use crate::walk::Member;

pub(super) fn wanted_by(member: &Member) -> Vec<Key> {
    let of_release = member
        .release
        .iter()
        .flat_map(|it| &it.spec)
        .flat_map(|spec| &spec.depends_on);
    let entries = member
        .kustomization
        .iter()
        .flat_map(|it| &it.spec.depends_on)
        .chain(of_release);
    entries
        .filter_map(|on| {
            Some(
                member
                    .key
                    .as_ref()?
                    .beside(on.namespace.as_deref(), &on.name),
            )
        })
        .collect()
}

/// `members` are of one kind, and `declarers` are all that may declare more of it.
pub(super) fn dependencies(members: &[Member], declarers: &[Member]) -> Vec<Finding> {
    let by_key: HashMap<_, _> = members
        .iter()
        .filter_map(|member| Some((member.key.as_ref()?, member)))
        .collect();
    let edges: HashMap<_, _> = by_key
        .iter()
        .map(|(key, member)| ((*key).clone(), wanted_by(member)))
        .collect();
    let is_unbuilt = |member: &Member| !matches!(member.outcome, Outcome::Built(_));
    let unbuilt = declarers.iter().filter(|member| is_unbuilt(member)).count();
    let (cycles, mut findings) = (cycles(&edges), Vec::new());
    for member in members {
        let Some((key, declaration)) = member.key.as_ref().zip(member.declaration.as_ref()) else {
            continue;
        };
        let place = |index: usize| declaration.field(&["spec", "dependsOn", &index.to_string()]);
        let wanted = &edges[key];
        for (index, absent) in wanted
            .iter()
            .enumerate()
            .filter(|(_, on)| !by_key.contains_key(on))
        {
            let neighbours = by_key
                .keys()
                .filter(|other| other.namespace == absent.namespace);
            let namesake = by_key
                .keys()
                .filter(|other| other.name == absent.name)
                .min();
            let hint = match namesake {
                Some(other) => format!("; there is {other}"),
                None => suggestion(nearest(
                    &absent.name,
                    neighbours.map(|other| other.name.as_str()),
                )),
            };
            // Another that was not built may declare it, but beside a near name a slip is likelier.
            let may_be_unseen =
                unbuilt > usize::from(member.release.is_none() && is_unbuilt(member));
            let (severity, message) = if absent.to_string().contains("${")
                || (hint.is_empty() && may_be_unseen)
            {
                (
                    Severity::Note,
                    format!(
                        "{key} depends on {absent}, which only the cluster or a Kustomization that is not built can declare"
                    ),
                )
            } else {
                (
                    Severity::Error,
                    format!("{key} depends on {absent}, which is not declared{hint}"),
                )
            };
            findings.push(member.finding(severity, Rule::Dependency, place(index), message));
        }
        if let Some(cycle) = cycles.get(key) {
            let index = wanted
                .iter()
                .position(|on| on == cycle[1])
                .unwrap_or_default();
            let names: Vec<_> = cycle.iter().map(ToString::to_string).collect();
            let message = format!("`dependsOn` has a cycle: {}", names.join(" -> "));
            findings.push(member.finding(Severity::Error, Rule::Cycle, place(index), message));
        }
    }
    findings
}

pub(super) fn duplicates<'a>(
    members: impl Iterator<Item = &'a Member>,
    types: &Types,
) -> Vec<Finding> {
    let mut first: HashMap<_, (&Member, Declared)> = HashMap::new();
    let mut findings = Vec::new();
    for member in members {
        let cluster = member.target();
        for object in member
            .objects()
            .filter(|object| !object.is_patch_only() && !object.is_hook())
        {
            let mut id = object.object().identity();
            if matches!(types.of(&id), Type::Known(schema) if !schema.is_namespaced) {
                id.namespace = "";
            }
            let name = id.to_string();
            // Two variables of one name may have two values.
            if name.contains("${") || name.contains(RANDOM) {
                continue;
            }
            let (owner, earlier) = first
                .entry((cluster.clone(), id.group.to_owned(), name.clone()))
                .or_insert_with(|| (member, object.clone()));
            if std::ptr::eq(*owner, member) {
                continue;
            }
            // A Kustomization may build a part of the folder.
            if owner.key.is_none() && earlier.place() == object.place() {
                (*owner, *earlier) = (member, object);
                continue;
            }
            let there = earlier
                .place()
                .map(|place| format!(" at {place}"))
                .unwrap_or_default();
            let message = format!(
                "{name} is declared twice: by {} here, and by {}{there}",
                member.name(),
                owner.name()
            );
            // Helm takes the object over, and a chart's author may have left no way to turn it off.
            let severity = member
                .release
                .as_ref()
                .map_or(Severity::Error, |_| Severity::Warning);
            findings.push(member.finding(severity, Rule::Duplicate, object.place(), message));
        }
    }
    findings
}
