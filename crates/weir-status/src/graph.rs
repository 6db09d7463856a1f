//! Joins resources by what they wait on, and finds what the waiting comes down to.

use std::collections::{BTreeMap, BTreeSet};

use crate::awaited::{Awaited, awaited};
use crate::id::Id;
use crate::resource::{Resource, State};

/// Something to mend, and those that would then go on.
#[derive(Debug, PartialEq)]
pub struct Cause {
    /// The object to mend.
    pub id: Id,
    /// From it back to it, if it waits on itself.
    pub cycle: Vec<Id>,
    /// All that it holds up, however indirectly.
    pub waiting: Vec<Id>,
}

/// Resources and their root causes.
#[derive(Debug, Default, PartialEq)]
pub struct Graph {
    /// Whatever one of them refers to or waits on is here too.
    pub resources: BTreeMap<Id, Resource>,
    /// The worst first, and then the one that holds up most.
    pub causes: Vec<Cause>,
}

impl Graph {
    /// What is in `namespace`, and all that it leads to. `can_see` tells an absent object from a hidden one.
    pub fn new(
        all: &BTreeMap<Id, Resource>,
        namespace: Option<&str>,
        can_see: &dyn Fn(&Id) -> bool,
    ) -> Self {
        let is_chosen = |id: &&Id| namespace.is_none_or(|namespace| id.namespace == namespace);
        Self::around(
            all,
            all.keys().filter(is_chosen).cloned().collect(),
            can_see,
        )
    }

    /// The same, for these resources.
    pub fn around(
        all: &BTreeMap<Id, Resource>,
        mut pending: Vec<Id>,
        can_see: &dyn Fn(&Id) -> bool,
    ) -> Self {
        let mut resources = BTreeMap::new();
        while let Some(id) = pending.pop() {
            if resources.contains_key(&id) {
                continue;
            }
            let mut resource = all.get(&id).cloned().unwrap_or_else(|| match can_see(&id) {
                true => Resource {
                    state: State::Missing,
                    message: "it does not exist".to_owned(),
                    ..Resource::default()
                },
                false => Resource::default(),
            });
            resource.waits_on = obstacles(&resource, all, can_see);
            if !resource.waits_on.is_empty() {
                resource.state = State::Waiting;
            }
            pending.extend(resource.refers_to().chain(&resource.waits_on).cloned());
            resources.insert(id, resource);
        }
        let mut graph = Self {
            resources,
            causes: Vec::new(),
        };
        graph.causes = graph.find_causes();
        graph
    }

    /// What there is to mend.
    pub fn message(&self, cause: &Cause) -> String {
        let name = |id: &Id| format!("{}/{}", id.namespace, id.name);
        match &self.resources[&cause.id] {
            _ if !cause.cycle.is_empty() => format!(
                "they wait on each other, in a cycle: {}",
                Vec::from_iter(cause.cycle.iter().map(name)).join(" -> ")
            ),
            resource if resource.state == State::Ready && resource.change_held.is_some() => {
                "it holds a change, and so stays at its revision".to_owned()
            }
            resource if resource.state == State::Ready => {
                "it is suspended, and so stays at its revision".to_owned()
            }
            resource => resource.message.clone(),
        }
    }

    fn find_causes(&self) -> Vec<Cause> {
        let waits_on = |id: &&Id| self.resources[*id].waits_on.iter().collect::<Vec<_>>();
        let mut waiters = BTreeMap::<&Id, Vec<&Id>>::new();
        for (id, resource) in &self.resources {
            resource
                .waits_on
                .iter()
                .for_each(|on| waiters.entry(on).or_default().push(id));
        }
        let mut causes = Vec::new();
        for (id, resource) in &self.resources {
            let cycle = match resource.state {
                State::Failed | State::Missing | State::Progressing => Vec::new(),
                // A suspended or held dependency is Ready, at an old revision.
                State::Ready if waiters.contains_key(id) => Vec::new(),
                State::Waiting => match weir_object::find_cycle(&id, waits_on) {
                    Some(cycle) if cycle.iter().min() == Some(&id) => {
                        cycle.into_iter().cloned().collect()
                    }
                    _ => continue,
                },
                State::Ready | State::Hidden => continue,
            };
            let (mut waiting, mut pending) = (BTreeSet::new(), vec![id]);
            while let Some(next) = pending.pop() {
                pending.extend(
                    waiters
                        .get(next)
                        .into_iter()
                        .flatten()
                        .filter(|waiter| **waiter != id && waiting.insert(**waiter)),
                );
            }
            causes.push(Cause {
                id: id.clone(),
                cycle,
                waiting: waiting.into_iter().cloned().collect(),
            });
        }
        let rank = |cause: &Cause| {
            if cause.cycle.is_empty() {
                self.resources[&cause.id].state
            } else {
                State::Failed
            }
        };
        causes.sort_by_key(|cause| (rank(cause), std::cmp::Reverse(cause.waiting.len())));
        causes
    }
}

fn obstacles(
    resource: &Resource,
    all: &BTreeMap<Id, Resource>,
    can_see: &dyn Fn(&Id) -> bool,
) -> Vec<Id> {
    let is_unready = |id: &&Id| {
        all.get(id)
            .map_or_else(|| can_see(id), |other| other.state != State::Ready)
    };
    match awaited(&resource.reason, &resource.message) {
        _ if resource.state == State::Ready => Vec::new(),
        Awaited::Nothing => Vec::new(),
        Awaited::Source => resource.source.iter().filter(is_unready).cloned().collect(),
        Awaited::Dependencies(named) => {
            let holds_back = |id: &&Id| {
                let is_named = named == Some(&format!("{}/{}", id.namespace, id.name));
                is_unready(id)
                    || (is_named
                        && all
                            .get(id)
                            .is_some_and(|it| it.is_suspended || it.change_held.is_some()))
            };
            let dependencies = resource.depends_on.iter();
            dependencies.filter(holds_back).cloned().collect()
        }
        Awaited::Health(named) => {
            let known = named.iter().filter(|id| all.contains_key(id));
            known.filter(is_unready).cloned().collect()
        }
    }
}
