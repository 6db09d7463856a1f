//! `--base`: a revision against the working tree.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use weir_apply::Container;
use weir_fleet::{Finding, Fleet, Key, Member, Outcome, Repository, Rule, Severity};

use super::change::{Change, Gap, Section, Verb};
use super::contents::{self, Contents};
use super::marks::{has_mark, is_exempt, is_unmanaged};
use super::objects::{Id, Object, changed};
use super::releases::{self, Touched};
use crate::checkout::Checkout;

/// The errors of `weir check` that stop a Kustomization whose build succeeds offline.
const FATAL: [Rule; 7] = [
    Rule::Workload,
    Rule::UnsetVariable,
    Rule::UnknownKind,
    Rule::WrongType,
    Rule::Refused,
    Rule::Dependency,
    Rule::Cycle,
];

/// What one state of the repository declares for one cluster's folder.
#[derive(Default)]
struct State<'a> {
    members: BTreeMap<Option<&'a Key>, Part<'a>>,
    /// The first to declare each object.
    owners: HashMap<Id, Option<&'a Key>>,
    /// What the releases that the change touches declare, each with that release's name.
    released: HashMap<Id, String>,
    contents: Contents,
    /// The part of `contents` that stays when it leaves Git.
    marked: Contents,
}

struct Part<'a> {
    member: &'a Member,
    objects: BTreeMap<Id, Object>,
    refusals: Vec<String>,
    /// See [`new_faults`].
    faults: BTreeSet<String>,
}

impl Part<'_> {
    fn is_sound(&self) -> bool {
        matches!(self.member.outcome, Outcome::Built(_)) && self.faults.is_empty()
    }
}

pub(super) fn compare(
    checkout: &Checkout,
    base: &str,
    settings: &weir_engine::Settings,
    shown: &dyn Fn(Option<&Key>) -> bool,
) -> Result<Vec<Section>> {
    let mut fatal = FATAL.to_vec();
    fatal.retain(|rule| *rule != Rule::UnsetVariable || settings.strict_substitution);
    let earlier = checkout.at_revision(base).context("--base")?;
    let ([old, new], focus) = fleets(checkout, &earlier);
    let mut folders: BTreeSet<_> = old.iter().chain(&new).map(|fleet| &fleet.folder).collect();
    folders.retain(|folder| focus.as_ref().is_none_or(|it| it.contains_key(*folder)));
    ensure!(
        !folders.is_empty(),
        "`{}` has no file that Git would commit",
        checkout.folder
    );
    let mut sections = Vec::new();
    for folder in &folders {
        let fleets =
            [&old, &new].map(|fleets| fleets.iter().find(|fleet| fleet.folder == **folder));
        let [mut old, mut new] = fleets.map(|fleet| fleet.map(State::new).unwrap_or_default());
        let is_known = |key: Option<&Key>| {
            [(&old, &new), (&new, &old)].iter().all(|(state, other)| {
                match state.members.get(&key) {
                    Some(part) => part.is_sound(),
                    None => !state.may_hide(key, other),
                }
            })
        };
        let touched = Touched::new(checkout, fleets, &is_known);
        for (state, members) in [&mut old, &mut new].into_iter().zip(&touched.states) {
            for member in members {
                let ids = releases::objects(Some(member)).into_keys();
                state.released.extend(ids.map(|id| (id, member.name())));
            }
        }
        let mut faults = new_faults(fleets, &fatal);
        for (key, part) in &mut new.members {
            part.faults = faults.remove(&key.cloned()).unwrap_or_default();
        }
        let clusters = Vec::from_iter((folders.len() > 1).then(|| folder.to_string()));
        let keys: BTreeSet<_> = old.members.keys().chain(new.members.keys()).collect();
        let focus = focus.as_ref().and_then(|focus| focus.get(*folder));
        let is_shown =
            |key: Option<&Key>| shown(key) && focus.is_none_or(|it| it.contains(&key.cloned()));
        for key in keys.into_iter().filter(|key| is_shown(**key)) {
            let mut section = section(*key, &old, &new, base);
            let unseen = [&new, &old]
                .into_iter()
                .find_map(|it| it.unseen_folder(*key));
            let changed = unseen.and_then(|it| checkout.repository.changed_file(&earlier, &it));
            if let Some(file) = changed.filter(|_| section.gap.is_some()) {
                section
                    .errors
                    .push(format!("it is not compared, though `{file}` has changed"));
            }
            // The parent that tells why may be out of the focus.
            if focus.is_some()
                && key.is_some()
                && !new.members.contains_key(key)
                && new.may_hide(*key, &old)
            {
                section.errors.push(
                    "what declares it is not built; name the cluster's folder to see why"
                        .to_owned(),
                );
            }
            if let Some(part) = new.members.get(key) {
                section.note_timing(part.member.timing());
            }
            section.name = key.map(|key| key.name.clone());
            section.title = match key {
                None => format!("Folder {}", if folder.is_empty() { "." } else { folder }),
                Some(key) => format!("Kustomization {key}"),
            };
            section
                .clusters
                .extend(clusters.iter().filter(|_| key.is_some()).cloned());
            sections.push(section);
        }
        let others = |id: &Id| [&old, &new].map(|it| it.owner_of(id));
        let mut compared = touched.sections(base, &others, &|release| old.spares(release, &new));
        for (key, parent) in &touched.parents {
            let is_in_focus = focus.is_none_or(|it| it.contains(parent));
            if is_in_focus && (shown(Some(key)) || shown(parent.as_ref())) {
                sections.push(Section {
                    name: Some(key.name.clone()),
                    title: format!("HelmRelease {key}"),
                    is_release: true,
                    clusters: clusters.clone(),
                    ..compared.remove(key).unwrap_or_default()
                });
            }
        }
    }
    Ok(sections)
}

/// The members to show, by their cluster's folder.
type Focus = HashMap<String, HashSet<Option<Key>>>;

/// Both states. A folder that is a part of some clusters only picks from their members.
fn fleets<'a>(
    checkout: &'a Checkout,
    earlier: &'a Repository,
) -> ([Vec<Fleet<'a>>; 2], Option<Focus>) {
    let states = [earlier, &checkout.repository];
    if let [Some(old), Some(new)] = states.map(|state| checkout.fleets_around(state)) {
        let mut focus = Focus::new();
        for fleet in old.iter().chain(&new) {
            for member in fleet.members_for(&checkout.folder) {
                focus
                    .entry(fleet.folder.clone())
                    .or_default()
                    .insert(member.key.clone());
            }
        }
        if !focus.is_empty() {
            return ([old, new], Some(focus));
        }
    }
    (states.map(|state| checkout.fleets_in(state)), None)
}

/// By Kustomization. One that the base has too is not the change's doing, and the cluster may bear it.
fn new_faults(
    [old, new]: [Option<&Fleet<'_>>; 2],
    rules: &[Rule],
) -> HashMap<Option<Key>, BTreeSet<String>> {
    let is_fatal =
        |finding: &Finding| finding.severity == Severity::Error && rules.contains(&finding.rule);
    let fatal = |fleet: Option<&Fleet<'_>>| {
        fleet
            .map(|fleet| fleet.check(&[], &[]))
            .unwrap_or_default()
            .into_iter()
            .filter(is_fatal)
    };
    let known: HashSet<_> = fatal(old)
        .map(|finding| (finding.kustomization, finding.message))
        .collect();
    let mut faults = HashMap::<_, BTreeSet<_>>::new();
    for finding in fatal(new) {
        let fault = (finding.kustomization, finding.message);
        if !known.contains(&fault) {
            let place = finding.place.map(|place| format!("{place}: "));
            faults
                .entry(fault.0)
                .or_default()
                .insert(place.unwrap_or_default() + &fault.1);
        }
    }
    faults
}

impl<'a> State<'a> {
    fn new(fleet: &'a Fleet<'_>) -> Self {
        let mut state = Self::default();
        for member in &fleet.members {
            let (mut objects, mut refusals, cluster) =
                (BTreeMap::new(), Vec::new(), member.target());
            for declared in member.objects() {
                match member.manifest(&declared) {
                    Ok(manifest) => {
                        let (id, object) = Object::new(&cluster, manifest.body().clone(), declared);
                        if !object.is_patch_only {
                            state
                                .owners
                                .entry(id.clone())
                                .or_insert(member.key.as_ref());
                            state.contents.add(&cluster, manifest.object());
                            if is_exempt(manifest.body()) {
                                state.marked.add(&cluster, manifest.object());
                            }
                        }
                        objects.insert(id, object);
                    }
                    Err(error) => refusals.push(format!(
                        "{}: {error}",
                        declared
                            .place()
                            .map(|place| place.to_string())
                            .unwrap_or_default()
                    )),
                }
            }
            state.members.insert(
                member.key.as_ref(),
                Part {
                    member,
                    objects,
                    refusals,
                    faults: BTreeSet::new(),
                },
            );
        }
        state
    }

    /// Whether a Kustomization that it lacks may only be out of sight, behind a parent that is skipped or fails.
    fn may_hide(&self, key: Option<&Key>, other: &Self) -> bool {
        let mut child = key;
        for _ in 0..other.members.len() {
            let Some(parent) = child.and_then(|key| other.parent_of(key)) else {
                break;
            };
            match self.members.get(&parent) {
                Some(part) => return !part.is_sound(),
                None => child = parent,
            }
        }
        // The folder and the Kustomization that builds it stand for each other.
        self.members.get(&None).is_some_and(|part| !part.is_sound())
            || (key.is_none() && !self.members.is_empty())
    }

    /// The folder of a Kustomization that is skipped, unless another one builds that folder.
    fn unseen_folder(&self, key: Option<&Key>) -> Option<String> {
        let is_skipped = |member: &&Member| matches!(member.outcome, Outcome::Skipped(_));
        let own = Some(self.members.get(&key)?.member).filter(is_skipped)?;
        let folder = own.followed_folder()?;
        let members = self.members.values().map(|part| part.member);
        let mut built = members
            .filter(|it| !is_skipped(it))
            .filter_map(Member::followed_folder);
        built.all(|other| other != folder).then_some(folder)
    }

    fn owner_of(&self, id: &Id) -> Option<String> {
        let kustomization = self
            .owners
            .get(id)
            .map(|key| format!("Kustomization {}", name(*key)));
        kustomization.or(self.released.get(id).cloned())
    }

    /// Why a release that `new` lacks is not uninstalled.
    fn spares(&self, release: &Member, new: &Self) -> Option<&'static str> {
        let rendering = release.release.as_ref()?;
        let is_marked = is_exempt(&release.declaration.as_ref()?.node().to_json());
        if is_marked || !self.prunes(rendering.parent.as_ref(), new, 0) {
            return Some("nothing prunes the HelmRelease");
        }
        rendering
            .spec
            .as_ref()?
            .suspend
            .then_some("it is suspended")
    }

    fn parent_of(&self, key: &Key) -> Option<Option<&'a Key>> {
        self.owners.get(&id_of(key)).copied()
    }

    /// Whether what `key` no longer declares in `new` is deleted.
    fn prunes(&self, key: Option<&Key>, new: &Self, depth: usize) -> bool {
        let own = |state: &Self| {
            state.members.get(&key).map(|part| {
                part.member
                    .kustomization
                    .as_ref()
                    .map(|own| (own.spec.prune, own.as_ref().prunes_on_deletion()))
            })
        };
        match (own(new), own(self), key) {
            (Some(kept), ..) => kept.is_none_or(|(prunes, _)| prunes),
            (None, Some(Some((_, deletes))), Some(key)) => {
                let is_deleted = self.parent_of(key).is_some_and(|parent| {
                    self.members[&parent]
                        .objects
                        .get(&id_of(key))
                        .is_some_and(|object| !is_exempt(&object.body))
                        && depth < self.members.len()
                        && self.prunes(parent, new, depth + 1)
                });
                deletes && is_deleted
            }
            // The whole cluster's folder is gone, and its controller then fails and deletes nothing.
            _ => false,
        }
    }
}

fn id_of(key: &Key) -> Id {
    let name = format!("Kustomization/{}/{}", key.namespace, key.name);
    (
        key.cluster.clone(),
        "kustomize.toolkit.fluxcd.io".to_owned(),
        name,
    )
}

fn name(key: Option<&Key>) -> String {
    key.map_or("the folder".to_owned(), Key::to_string)
}

fn section(key: Option<&Key>, old: &State<'_>, new: &State<'_>, base: &str) -> Section {
    let (before, after) = (old.members.get(&key), new.members.get(&key));
    let mut section = Section::default();
    match (
        before.map(|part| &part.member.outcome),
        after.map(|part| &part.member.outcome),
    ) {
        (_, Some(Outcome::Failed(errors, _))) => section
            .errors
            .extend(errors.iter().map(ToString::to_string)),
        _ if after.is_some_and(|part| !part.faults.is_empty()) => section
            .errors
            .extend(after.iter().flat_map(|part| part.faults.clone())),
        (_, Some(Outcome::Skipped(why))) => {
            match after.map(|part| part.member.may_follow_checkout()) {
                Some(true) => section.not_compared(Gap::Skipped, why),
                _ => section.not_compared(Gap::OtherRef, why),
            }
        }
        (Some(Outcome::Skipped(why)), _) => section.not_compared(Gap::NoBase, why),
        (Some(Outcome::Failed(..)), _) => {
            section.not_compared(Gap::NoBase, &format!("it does not build at {base}"))
        }
        (None, _) if old.may_hide(key, new) && key.is_some() => section.not_compared(
            Gap::NoBase,
            &format!("what declares it is not built at {base}"),
        ),
        (_, None) if new.may_hide(key, old) => {}
        _ if after.is_some_and(|part| !part.refusals.is_empty()) => section
            .errors
            .extend(after.iter().flat_map(|part| part.refusals.clone())),
        _ => {
            section.changes = changes(key, old, new);
            let spec = after.and_then(|part| Some(&part.member.kustomization.as_ref()?.spec));
            if spec.is_some_and(|spec| spec.suspend) && !section.changes.is_empty() {
                section
                    .notes
                    .push("it is suspended, so this waits until it is resumed".to_owned());
            }
        }
    }
    section
}

fn changes(key: Option<&Key>, old: &State<'_>, new: &State<'_>) -> Vec<Change> {
    let none = BTreeMap::new();
    let [before, after] =
        [old, new].map(|state| state.members.get(&key).map_or(&none, |part| &part.objects));
    let mut changes = Vec::new();
    let gone = before.iter().filter(|(id, _)| !after.contains_key(id));
    let outdated = HashMap::<_, _>::from_iter(
        gone.filter_map(|(id, it)| Some((Object::without_hash(id)?, it))),
    );
    for (id, object) in after {
        let owner = old
            .owners
            .get(id)
            .filter(|_| !before.contains_key(id) && !object.is_patch_only);
        let earlier = before
            .get(id)
            .or_else(|| old.members.get(owner?)?.objects.get(id));
        let is_skipped = is_unmanaged(&object.body)
            || (earlier.is_some() && has_mark(&object.body, "ssa", "IfNotPresent"));
        if !is_skipped && earlier.is_none_or(|earlier| earlier.body != object.body) {
            let remark = match owner {
                Some(owner)
                    if new
                        .members
                        .get(owner)
                        .is_some_and(|part| part.objects.contains_key(id)) =>
                {
                    Some(format!("shared with {}", name(*owner)))
                }
                Some(owner) => Some(format!("moved from {}", name(*owner))),
                None => object
                    .is_patch_only
                    .then(|| "by a patch-only manifest".to_owned()),
            };
            let forerunner = Object::without_hash(id)
                .and_then(|stem| outdated.get(stem))
                .filter(|_| earlier.is_none());
            let mut change = changed(earlier.or(forerunner.copied()), object);
            if let Some(forerunner) = forerunner {
                change.verb = Verb::Created;
                change.and(&format!("in place of {}", forerunner.declared.name()));
            }
            let release = old.released.get(id).filter(|_| earlier.is_none());
            if let Some(remark) = remark.or(release.map(|it| format!("moved from {it}"))) {
                change.and(&remark);
            }
            changes.push(change);
        }
    }
    let prunes = old.prunes(key, new, 0);
    let outcome = new.members.get(&key).map(|part| &part.member.outcome);
    let is_accident =
        matches!(outcome, Some(Outcome::Built(built)) if built.is_accidentally_empty());
    for (id, object) in before.iter().filter(|(id, _)| !after.contains_key(id)) {
        let container = Container::of(&object.body);
        let along =
            container.and_then(|it| contents::remark(&id.0, it, [&new.contents, &old.marked]));
        let (verb, remark) = match new.owners.get(id) {
            _ if object.is_patch_only => (
                Verb::Changed,
                Some("the fields that its patch added go".to_owned()),
            ),
            Some(owner) => (Verb::Left, Some(format!("moved to {}", name(*owner)))),
            None if let Some(release) = new.released.get(id) => {
                (Verb::Left, Some(format!("moved to {release}")))
            }
            None if is_exempt(&object.body) => {
                (Verb::Left, Some("it is marked not to be pruned".to_owned()))
            }
            None if prunes && along.is_some() => (Verb::Held, along),
            None if prunes && is_accident => {
                (Verb::Held, Some("the folder has no manifests".to_owned()))
            }
            None if prunes => (Verb::Pruned, None),
            None => (Verb::Left, Some("nothing prunes it".to_owned())),
        };
        changes.push(Change::new(verb, object.declared.name(), None, None).because(remark));
    }
    changes
}
