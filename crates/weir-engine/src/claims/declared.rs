//! What the builds do to the fleet itself: the Kustomizations that they add, edit and remove, and
//! the variables that they change.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use weir_api::{Kustomization, KustomizationSpec};
use weir_apply::{ObjectRef, Owner};

use super::inputs::{Variables, variable_objects, variables_in};
use super::rights::right_at_home;
use super::round::{Addition, Round, Variant};
use super::scan::{ClaimScan, Claimant, Right};
use crate::{KustomizationRef, owner_object};

/// With variables, a Kustomization can declare new ones without end.
const MOST_GENERATIONS: usize = 16;
const MOST_DECLARED: usize = 10_000;

/// `flux suspend` edits a spec, but not what it builds.
fn builds_alike(a: &KustomizationSpec, b: &KustomizationSpec) -> bool {
    a == b
        || *a
            == KustomizationSpec {
                suspend: a.suspend,
                ..b.clone()
            }
}

impl Round<'_> {
    /// Adds what the builds declare and the cluster lacks, and what that declares in turn.
    pub(super) async fn add_declared(&mut self) {
        let live = self.scan.claimants.len();
        let mut newest = 0..live;
        let mut changes = HashMap::new();
        let mut varied = HashSet::new();
        for _ in 0..MOST_GENERATIONS {
            let mut additions = self.new_specs(newest.clone()).await;
            self.note_new_variables(&mut changes).await;
            additions.extend(self.with_new_variables(&changes, &mut varied));
            additions.truncate((live + MOST_DECLARED).saturating_sub(newest.end));
            if additions.is_empty() {
                return;
            }
            self.add(additions).await;
            newest = newest.end..self.scan.claimants.len();
        }
    }

    async fn new_specs(&mut self, parents: Range<usize>) -> Vec<Addition> {
        let mut additions = Vec::new();
        for place in parents {
            for child in self.scan.claimants[place].children().to_vec() {
                let spec = KustomizationRef::from(&*child);
                let name = spec.owner();
                let is_alike = |(_, known): (_, &Claimant)| {
                    known
                        .spec()
                        .is_some_and(|known| builds_alike(known.spec, spec.spec))
                };
                if self.scan.variants(&name).any(is_alike) {
                    continue;
                }
                // A tenant must not borrow the rights of a Kustomization that it could never create.
                let right =
                    right_at_home(&self.engine.access, &self.scan, place, &owner_object(&name))
                        .await;
                if !right.is_possible() {
                    continue;
                }
                let edited = self
                    .scan
                    .variants(&name)
                    .find(|(_, known)| known.declarer.is_none());
                // An outdated spec holds less, so here a doubt is not enough.
                if let Some(edited) = edited
                    .map(|(place, _)| place)
                    .filter(|_| right == Right::Has)
                {
                    self.scan.claimants[edited].is_outdated = true;
                }
                additions.push(self.addition(name, child, place));
            }
        }
        additions
    }

    /// Finds the objects of variables that a build would change, each with the place of that build.
    async fn note_new_variables(&self, changes: &mut HashMap<ObjectRef, (Variables, usize)>) {
        let unchanged = self
            .reads
            .objects()
            .filter(|(object, _)| !changes.contains_key(*object));
        for (object, live) in Vec::from_iter(unchanged) {
            for (place, declarer) in Vec::from_iter(self.scan.claimants_of(object)) {
                let is_local = declarer
                    .spec()
                    .is_some_and(|spec| spec.spec.kube_config.is_none());
                let Some(manifest) = declarer
                    .manifest(object)
                    .filter(|it| is_local && it.is_enforced())
                else {
                    continue;
                };
                let declared = variables_in(object, manifest.unpack().body());
                if declared
                    .iter()
                    .any(|(name, value)| live.get(name) != Some(value))
                    && right_at_home(&self.engine.access, &self.scan, place, object)
                        .await
                        .is_possible()
                {
                    changes.insert(object.clone(), (declared, place));
                }
            }
        }
    }

    /// A copy of each spec that reads a changed object, with the new variables written into it.
    fn with_new_variables(
        &mut self,
        changes: &HashMap<ObjectRef, (Variables, usize)>,
        varied: &mut HashSet<(usize, usize)>,
    ) -> Vec<Addition> {
        if changes.is_empty() {
            return Vec::new();
        }
        let values = changes
            .iter()
            .map(|(object, (values, _))| (object.clone(), values.clone()));
        let (values, mut copies) = (values.collect(), Vec::new());
        for (place, claimant) in self.scan.claimants.iter().enumerate() {
            let Some(reader) = claimant.spec() else {
                continue;
            };
            let declarers =
                variable_objects(reader).filter_map(|object| Some(changes.get(&object)?.1));
            let declarers = Vec::from_iter(declarers);
            let Some(declarer) = declarers
                .last()
                .filter(|_| varied.insert((place, declarers.len())))
            else {
                continue;
            };
            let mut copy = Kustomization::new("", reader.spec.clone());
            copy.metadata.name.clone_from(&reader.metadata.name);
            copy.metadata
                .namespace
                .clone_from(&reader.metadata.namespace);
            copy.metadata
                .annotations
                .clone_from(&reader.metadata.annotations);
            if let Some(post_build) = &mut copy.spec.post_build {
                let mut variables = self.reads.variables(reader, &values);
                variables.append(&mut post_build.substitute);
                post_build.substitute = variables;
                post_build.substitute_from.clear();
            }
            copies.push((claimant.name.clone(), Arc::new(copy), *declarer));
        }
        let copies = copies.into_iter();
        copies
            .map(|(name, copy, declarer)| self.addition(name, copy, declarer))
            .collect()
    }

    fn addition(&mut self, name: Owner, spec: Arc<Kustomization>, declarer: usize) -> Addition {
        let mut variant = Variant {
            name,
            declarer: self.scan.claimants[declarer].name.clone(),
            rank: 0,
        };
        while self.declared.contains_key(&variant) {
            variant.rank += 1;
        }
        (self.latest_of(variant), spec, Some(declarer))
    }
}

/// Whether `parent` is about to prune the Kustomizations that its build lacks.
pub(super) fn prunes(parent: &Claimant) -> bool {
    let spec = parent.spec().filter(|_| parent.build.is_some());
    spec.is_some_and(|parent| parent.spec.prune && !parent.spec.suspend)
}

/// Marks those that their parent is about to prune, and all below them.
pub(super) fn mark_removed(scan: &mut ClaimScan) {
    let members = Vec::from_iter(scan.live.values().cloned());
    let mut children = HashMap::<Owner, Vec<KustomizationRef<'_>>>::new();
    for child in members.iter().filter_map(|member| member.kustomization()) {
        if let Some(parent) = child.parent() {
            children.entry(parent).or_default().push(child);
        }
    }
    let is_pruning = |name: &&Owner| match scan.live(name) {
        Some(parent) if parent.is_deleted() => parent.deletes_its_objects(),
        _ => scan.named(name).is_some_and(|(_, parent)| prunes(parent)),
    };
    let mut pruners = Vec::from_iter(children.keys().filter(is_pruning).cloned());
    let mut removed = HashSet::new();
    while let Some(parent) = pruners.pop() {
        let mut recorded = None;
        for child in children.get(&parent).into_iter().flatten() {
            let object = owner_object(&child.owner());
            if scan
                .claimants_of(&object)
                .any(|(_, other)| !other.is_outdated)
            {
                continue;
            }
            // One that its parent has let go of keeps the labels.
            let recorded: &HashSet<_> = recorded.get_or_insert_with(|| {
                let all = scan
                    .live(&parent)
                    .into_iter()
                    .flat_map(KustomizationRef::recorded);
                all.map(|object| object.inventory_id()).collect()
            });
            if recorded.contains(&object.inventory_id()) && removed.insert(child.owner()) {
                for place in Vec::from_iter(scan.variants(&child.owner()).map(|(place, _)| place)) {
                    scan.claimants[place].is_outdated = true;
                }
                pruners.extend(child.deletes_its_objects().then(|| child.owner()));
            }
        }
    }
}
