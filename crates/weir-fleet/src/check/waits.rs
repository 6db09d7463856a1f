//! The annotations that hold an owner back: those that cannot be read, and waits that never end.

use std::collections::{HashMap, HashSet};

use weir_api::kinds::{HELM_RELEASE, KUSTOMIZATION};
use weir_apply::WAVE;
use weir_engine::{Awaited, WAIT_FOR};
use weir_object::spelling::{nearest, suggestion};

use super::cycles::cycles;
use super::finding::{Finding, Severity};
use super::graph::wanted_by;
use crate::key::Key;
use crate::outcome::Outcome;
use crate::rule::Rule;
use crate::schema::{Type, Types};
use crate::walk::Member;

/// A moment in the life of the owner at this place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Moment {
    Start(usize),
    Ready(usize),
}

/// A kind in lower case, and a key that has no namespace if the kind has none.
type Name = (String, Key);

struct Owners<'m> {
    all: Vec<&'m Member>,
    /// The place of the owner that declares each object.
    declarers: HashMap<Name, usize>,
    /// The place of each owner.
    places: HashMap<Name, usize>,
    /// The kinds of all those objects, as they are spelt.
    kinds: HashSet<String>,
}

fn name_of(member: &Member) -> Option<Name> {
    let kind = if member.release.is_some() {
        &HELM_RELEASE
    } else {
        &KUSTOMIZATION
    };
    Some((kind.name.to_lowercase(), member.key.clone()?))
}

fn annotated(
    member: &Member,
    severity: Severity,
    rule: Rule,
    key: &str,
    message: impl ToString,
) -> Finding {
    let place =
        (member.declaration.as_ref()).and_then(|it| it.field(&["metadata", "annotations", key]));
    member.finding(severity, rule, place, message)
}

pub(super) fn findings<'m>(
    members: impl Iterator<Item = &'m Member>,
    types: &Types,
) -> Vec<Finding> {
    let (all, mut findings, mut waits) = (Vec::from_iter(members), Vec::new(), Vec::new());
    for (place, member) in all.iter().enumerate() {
        let is_known = |key| member.annotation(key).is_some_and(|it| !it.contains("${"));
        if let Some(error) = member
            .timing()
            .check()
            .err()
            .filter(|it| is_known(it.annotation))
        {
            findings.push(annotated(
                member,
                Severity::Error,
                Rule::Refused,
                error.annotation,
                error,
            ));
        }
        if let Some((text, key)) = member.annotation(WAIT_FOR).zip(member.key.as_ref()) {
            match Awaited::all_in(text, &key.namespace) {
                Ok(awaited) => waits.extend(awaited.into_iter().map(|it| (place, it))),
                Err(error) if is_known(WAIT_FOR) => findings.push(annotated(
                    member,
                    Severity::Error,
                    Rule::Refused,
                    WAIT_FOR,
                    error,
                )),
                Err(_) => {}
            }
        }
    }
    if waits.is_empty() {
        return findings;
    }
    let owners = Owners::new(all, types);
    let (mut edges, mut by_wait) = (owners.edges(), HashSet::new());
    for (place, awaited) in waits {
        match owners.needed_for(place, &awaited) {
            Some(needed) => {
                edges.entry(Moment::Start(place)).or_default().push(needed);
                by_wait.insert((Moment::Start(place), needed));
            }
            None => findings.push(owners.undeclared(place, &awaited)),
        }
    }
    for cycle in cycles(&edges).into_values() {
        let steps = Vec::from_iter(cycle.windows(2).map(|pair| (*pair[0], *pair[1])));
        // One of `dependsOn` alone has been told.
        if let Some(first) = steps.iter().position(|it| by_wait.contains(it)) {
            let from_the_wait = steps.iter().cycle().skip(first).take(steps.len());
            findings.push(owners.cycle(from_the_wait.map(|(from, _)| *from)));
        }
    }
    findings
}

impl<'m> Owners<'m> {
    fn new(all: Vec<&'m Member>, types: &Types) -> Self {
        let (mut declarers, mut kinds) = (HashMap::new(), HashSet::new());
        for (place, member) in all.iter().enumerate() {
            let cluster = member.target();
            for object in member.objects().filter(|it| !it.is_patch_only()) {
                let (id, mut key) = (object.object().identity(), Key::of(&cluster, object.node()));
                if id.namespace.is_empty()
                    || matches!(types.of(&id), Type::Known(it) if !it.is_namespaced)
                {
                    key.namespace.clear();
                }
                kinds.insert(id.kind.to_owned());
                declarers
                    .entry((id.kind.to_lowercase(), key))
                    .or_insert(place);
            }
        }
        let places = all
            .iter()
            .enumerate()
            .filter_map(|(place, it)| Some((name_of(it)?, place)));
        Self {
            places: places.collect(),
            all,
            declarers,
            kinds,
        }
    }

    /// What each moment must come after, but for `wait-for`.
    fn edges(&self) -> HashMap<Moment, Vec<Moment>> {
        let mut edges = HashMap::<_, Vec<_>>::new();
        let awaits_all = Vec::from_iter(self.all.iter().map(|member| {
            let mut objects = member.objects();
            member.kustomization.as_ref().is_some_and(|it| it.spec.wait)
                || objects.any(|it| {
                    it.node()
                        .lookup(&["metadata", "annotations", WAVE])
                        .is_some()
                })
        }));
        for (name, &place) in &self.places {
            let wanted = wanted_by(self.all[place]).into_iter();
            let wanted = wanted.filter_map(|key| self.places.get(&(name.0.clone(), key)));
            edges
                .entry(Moment::Start(place))
                .or_default()
                .extend(wanted.map(|it| Moment::Ready(*it)));
            edges
                .entry(Moment::Ready(place))
                .or_default()
                .push(Moment::Start(place));
            if let Some(&parent) = self.declarers.get(name).filter(|it| **it != place) {
                edges
                    .entry(Moment::Start(place))
                    .or_default()
                    .push(Moment::Start(parent));
                let awaited = awaits_all[parent].then_some(Moment::Ready(place));
                edges
                    .entry(Moment::Ready(parent))
                    .or_default()
                    .extend(awaited);
            }
        }
        edges.values_mut().for_each(|it| it.sort());
        edges
    }

    fn key_of(&self, place: usize, awaited: &Awaited) -> Key {
        Key {
            cluster: self.all[place].target(),
            namespace: awaited.namespace.clone(),
            name: awaited.name.clone(),
        }
    }

    /// What must have happened before that object can be healthy, if anything here declares it.
    fn needed_for(&self, place: usize, awaited: &Awaited) -> Option<Moment> {
        let name = (awaited.kind.to_lowercase(), self.key_of(place, awaited));
        if let Some(owner) = self.places.get(&name) {
            return Some(Moment::Ready(*owner));
        }
        let mut unscoped = name.clone();
        unscoped.1.namespace.clear();
        let declarer = self
            .declarers
            .get(&name)
            .or_else(|| self.declarers.get(&unscoped))?;
        Some(Moment::Start(*declarer))
    }

    /// An operator may make it, so only a near name shows a slip.
    fn undeclared(&self, place: usize, awaited: &Awaited) -> Finding {
        let (member, key, kind) = (
            self.all[place],
            self.key_of(place, awaited),
            awaited.kind.to_lowercase(),
        );
        let peers = self
            .declarers
            .keys()
            .filter(|it| it.0 == kind && it.1.cluster == key.cluster)
            .map(|it| &it.1);
        let neighbours = peers
            .clone()
            .filter(|it| it.namespace.is_empty() || it.namespace == key.namespace);
        let near_kind = nearest(&awaited.kind, self.kinds.iter().map(String::as_str));
        let hint = match (near_kind, peers.filter(|it| it.name == key.name).min()) {
            (Some(near), _) if !near.eq_ignore_ascii_case(&kind) => suggestion(Some(near)),
            (_, Some(namesake)) => format!("; there is {namesake}"),
            _ => suggestion(nearest(&key.name, neighbours.map(|it| &*it.name))),
        };
        let is_fluxs = awaited
            .group
            .as_ref()
            .is_some_and(|it| it.ends_with(".fluxcd.io"));
        let is_all_built = self
            .all
            .iter()
            .all(|it| matches!(it.outcome, Outcome::Built(_)));
        let severity = match (is_fluxs, hint.is_empty()) {
            _ if awaited.to_string().contains("${") => Severity::Note,
            (true, false) => Severity::Error,
            (true, true) if is_all_built => Severity::Error,
            (false, false) => Severity::Warning,
            (_, true) => Severity::Note,
        };
        let message = format!(
            "{} waits for {awaited}, which nothing here declares{hint}",
            member.name()
        );
        annotated(member, severity, Rule::Dependency, WAIT_FOR, message)
    }

    fn cycle(&self, moments: impl Iterator<Item = Moment>) -> Finding {
        let mut places =
            Vec::from_iter(moments.map(|(Moment::Start(place) | Moment::Ready(place))| place));
        places.dedup();
        let first = places[0];
        places.pop_if(|last| *last == first);
        let names = places.iter().chain([&first]).map(|it| self.all[*it].name());
        let message = match &Vec::from_iter(names)[..] {
            [only] => format!("{only} waits for what only it declares, or for itself"),
            names => format!("these wait for each other: {}", names.join(" -> ")),
        };
        annotated(
            self.all[first],
            Severity::Error,
            Rule::Cycle,
            WAIT_FOR,
            message,
        )
    }
}
