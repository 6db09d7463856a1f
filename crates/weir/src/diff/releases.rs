//! `--base` for HelmReleases: what their charts render at a revision, and in the working tree.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;
use weir_api::CrdsPolicy;
use weir_apply::may_hold_data;
use weir_fleet::{Fleet, Key, Member, Outcome, Release};

use super::change::{Change, Gap, Section, Verb};
use super::objects::{Id, Object, changed};
use super::version_labels::Relabelled;
use crate::checkout::Checkout;

/// The releases of one cluster whose inputs differ, before and after. No other is rendered.
pub(super) struct Touched {
    /// All that either state declares, with its Kustomization.
    pub(super) parents: BTreeMap<Key, Option<Key>>,
    pub(super) states: [Vec<Member>; 2],
    /// Those of which only the chart differs, and which a commit alone does not upgrade.
    chart_edits: BTreeSet<Key>,
}

/// Says who else declares an object, before and after.
pub(super) type Others<'a> = &'a dyn Fn(&Id) -> [Option<String>; 2];

impl Touched {
    /// `is_known` tells whether both states of a Kustomization were built.
    pub(super) fn new(
        checkout: &Checkout,
        fleets: [Option<&Fleet<'_>>; 2],
        is_known: &dyn Fn(Option<&Key>) -> bool,
    ) -> Self {
        let [mut old, mut new] = fleets.map(|it| it.map(Fleet::releases).unwrap_or_default());
        let parents = old
            .iter()
            .chain(&new)
            .map(|it| (it.key.clone(), it.parent.clone()))
            .collect();
        let earlier = HashMap::<_, _>::from_iter(old.iter().map(|it| (&it.key, it)));
        let (mut unchanged, mut chart_edits) = (BTreeSet::new(), BTreeSet::new());
        for (release, before) in new
            .iter()
            .filter_map(|it| Some((it, *earlier.get(&it.key)?)))
        {
            if release.has_inputs_of(before) {
                unchanged.insert(release.key.clone());
            } else if release.has_values_of(before) && !release.follows_commits() {
                chart_edits.insert(release.key.clone());
            }
        }
        let is_installed = |key: &&Key| earlier.contains_key(key);
        let lasting =
            BTreeSet::from_iter(new.iter().map(|it| &it.key).filter(is_installed).cloned());
        let render = |releases: &mut Vec<Release>, fleet: Option<&Fleet<'_>>| {
            for release in releases.iter_mut() {
                release.is_upgrade = lasting.contains(&release.key);
            }
            releases.retain(|it| !unchanged.contains(&it.key) && is_known(it.parent.as_ref()));
            fleet
                .map(|it| checkout.render(it, releases))
                .unwrap_or_default()
        };
        let states = [render(&mut old, fleets[0]), render(&mut new, fleets[1])];
        Self {
            parents,
            states,
            chart_edits,
        }
    }

    /// `stays` tells why a release that has left Git is not uninstalled.
    pub(super) fn sections(
        &self,
        base: &str,
        others: Others<'_>,
        stays: &dyn Fn(&Member) -> Option<&'static str>,
    ) -> HashMap<&Key, Section> {
        let mut pairs = HashMap::<_, [Option<&Member>; 2]>::new();
        for (side, members) in self.states.iter().enumerate() {
            for (key, member) in members.iter().filter_map(|it| Some((it.key.as_ref()?, it))) {
                pairs.entry(key).or_default()[side] = Some(member);
            }
        }
        let section = |key, [old, new]: [Option<&Member>; 2]| {
            let mut section = Section::default();
            match [old, new].map(|it| it.map(|it| &it.outcome)) {
                [_, Some(Outcome::Failed(errors, _))] => section
                    .errors
                    .extend(errors.iter().map(ToString::to_string)),
                [_, Some(Outcome::Skipped(why))] => section.not_compared(Gap::Skipped, why),
                [Some(Outcome::Skipped(why)), _] => section.not_compared(Gap::NoBase, why),
                [Some(Outcome::Failed(..)), _] => {
                    section.not_compared(Gap::NoBase, &format!("it does not render at {base}"))
                }
                [_, None] if let Some(why) = old.and_then(stays) => section
                    .notes
                    .push(format!("its release stays, since {why}")),
                _ => {
                    compare(old, new, others, &mut section);
                    new.inspect(|it| section.note_timing(it.timing()));
                    if self.chart_edits.contains(key) && version(old) == version(new) {
                        match section.changes.is_empty() {
// Nothing is upgraded, so no hook runs.
true => section.notes.clear(),
false => section.notes.push("the chart's version is the same, so this waits for a new version or other values; see `reconcileStrategy`".to_owned()),
}
                    }
                }
            }
            section
        };
        pairs
            .into_iter()
            .map(|(key, pair)| (key, section(key, pair)))
            .collect()
    }
}

fn version(member: Option<&Member>) -> Option<&str> {
    Some(&member?.release.as_ref()?.chart.as_ref()?.version)
}

/// Hooks are no part of a release.
pub(super) fn objects(member: Option<&Member>) -> BTreeMap<Id, Object> {
    let cluster = member.map(Member::target).unwrap_or_default();
    let declared = member
        .into_iter()
        .flat_map(Member::objects)
        .filter(|it| !it.is_hook());
    declared
        .map(|it| Object::new(&cluster, it.node().to_json(), it))
        .collect()
}

fn compare(old: Option<&Member>, new: Option<&Member>, others: Others<'_>, section: &mut Section) {
    let (before, mut after) = (objects(old), objects(new));
    let mut relabelled = Relabelled::default();
    for (id, object) in &mut after {
        let earlier = before.get(id);
        relabelled.fold(earlier.map(|it| &it.body), &mut object.body);
        if earlier.is_none_or(|it| it.body != object.body) {
            let [former, _] = others(id);
            let mut change = changed(earlier, object);
            if let Some(former) = former.filter(|_| earlier.is_none()) {
                change.and(&format!("moved from {former}"));
            }
            section.changes.push(change);
        }
    }
    for (id, object) in before.iter().filter(|(id, _)| !after.contains_key(id)) {
        let policy = &object.body["metadata"]["annotations"]["helm.sh/resource-policy"];
        let (verb, remark) = match others(id) {
            [_, Some(next)] => (Verb::Left, Some(format!("moved to {next}"))),
            _ if policy == "keep" => (Verb::Left, Some("it is marked to be kept".to_owned())),
            _ => (
                Verb::Pruned,
                may_hold_data(&object.body).then(|| "it may hold data".to_owned()),
            ),
        };
        section
            .changes
            .push(Change::new(verb, object.declared.name(), None, None).because(remark));
    }
    section.changes.extend(definitions(old, new));
    let [from, to] = [old, new].map(|it| version(it).unwrap_or_default());
    section.changes.extend(relabelled.change(from, to));
    section.notes.extend(hooks(old, new));
    let gap = new.or(old).and_then(|it| it.release.as_ref()?.gap.as_ref());
    section
        .notes
        .extend(gap.map(|gap| format!("{gap}, so the chart may render otherwise")));
    let spec = new.and_then(|it| it.release.as_ref()?.spec.as_ref());
    if spec.is_some_and(|it| it.suspend) && !section.changes.is_empty() {
        section
            .notes
            .push("it is suspended, so this waits until it is resumed".to_owned());
    }
}

/// What becomes of the chart's `crds/`, which no action deletes.
fn definitions(old: Option<&Member>, new: Option<&Member>) -> Vec<Change> {
    let crds = |member: Option<&Member>| {
        let all = member
            .iter()
            .flat_map(|it| &it.release)
            .flat_map(|it| &it.crds);
        BTreeMap::from_iter(all.map(|it| (weir_object::Identity::of(it).to_string(), it.to_json())))
    };
    let Some(spec) = new.and_then(|it| it.release.as_ref()?.spec.as_ref()) else {
        return Vec::new();
    };
    let policy = match old {
        None => spec.install.crds,
        Some(_) => spec.upgrade.crds,
    };
    let mut before = crds(old);
    let change = |(name, after): (String, Value)| {
        let (verb, earlier) = match (before.remove(&name), policy) {
            (None, CrdsPolicy::Create | CrdsPolicy::CreateReplace) => (Verb::Created, None),
            (Some(earlier), CrdsPolicy::CreateReplace) if earlier != after => {
                (Verb::Changed, Some(earlier))
            }
            _ => return None,
        };
        // A new one's schema is long, and tells a reviewer little.
        let after = earlier.is_some().then_some(after);
        Some(Change::new(verb, name, earlier, after))
    };
    crds(new).into_iter().filter_map(change).collect()
}

fn hooks(old: Option<&Member>, new: Option<&Member>) -> Option<String> {
    let spec = new.or(old)?.release.as_ref()?.spec.as_ref()?;
    let (action, is_disabled) = match (old, new) {
        (None, _) => ("install", spec.install.disable_hooks),
        (_, None) => ("delete", spec.uninstall.disable_hooks),
        _ => ("upgrade", spec.upgrade.disable_hooks),
    };
    let (member, mut named) = (new.or(old)?, Vec::new());
    let objects = Vec::from_iter(member.objects());
    let nodes = objects
        .iter()
        .map(|it| it.node())
        .chain(&member.release.as_ref()?.unpassed_hooks);
    for event in [format!("pre-{action}"), format!("post-{action}")] {
        for node in nodes.clone() {
            let (id, events) = (
                weir_object::Identity::of(node),
                node.lookup(&["metadata", "annotations", "helm.sh/hook"]),
            );
            if events.is_some_and(|it| it.text().split(',').any(|it| it.trim() == event)) {
                let is_secret = [id.name, id.namespace]
                    .iter()
                    .any(|it| member.has_copied_secret(it));
                named.push(if is_secret {
                    format!("{}/*** ({event})", id.kind)
                } else {
                    format!("{id} ({event})")
                });
            }
        }
    }
    (!is_disabled && !named.is_empty()).then(|| format!("these hooks run: {}", named.join(", ")))
}
