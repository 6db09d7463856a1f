//! From a cluster's folder to every Kustomization that it leads to.
//!
//! A build can define the source or the variables of another, and even its own. So the walk goes
//! in rounds: each reads what has been built so far, and builds whatever that has changed.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use weir_apply::{Manifest, Unplaced};
use weir_build::Mask;
use weir_engine::Timing;

use crate::built::{Built, Context, Declared};
use crate::catalog::Catalog;
use crate::crds::CrdFiles;
use crate::key::Key;
use crate::kustomization::{Kustomization, SpecFault};
use crate::options::Options;
use crate::outcome::Outcome;
use crate::recipe::Recipe;
use crate::rendering::Rendering;
use crate::repository::Repository;
use crate::source::{Follows, Source, Unavailable};
use crate::variables::Variables;

/// A Kustomization can declare others of ever new names.
const MOST_MEMBERS: usize = 10_000;
/// Variables can redefine themselves without end.
const MOST_BUILDS: usize = 10;

/// What one cluster's folder leads to.
pub struct Fleet<'a> {
    /// The folder, from the root.
    pub folder: String,
    /// The folder itself, unless a Kustomization in it builds it. Then each parent before its children.
    pub members: Vec<Member>,
    pub(crate) repository: &'a Repository,
    pub(crate) crds: CrdFiles,
    /// What its builds declare.
    pub(crate) catalog: Catalog,
    pub(crate) portable: bool,
}

/// A Kustomization, a HelmRelease, or the cluster's folder.
pub struct Member {
    /// Who it is. The folder has no key.
    pub key: Option<Key>,
    /// The object that declares it.
    pub declaration: Option<Declared>,
    /// What that says, if it can be read.
    pub kustomization: Option<Kustomization>,
    /// Only a HelmRelease has one.
    pub release: Option<Rendering>,
    /// What came of it.
    pub outcome: Outcome,
    /// What its source follows, if that is this repository.
    pub(crate) follows: Option<Follows>,
}

impl Member {
    /// Builds a Kustomization alone, with no key. Of `substituteFrom` it has only `variables`.
    pub fn without_secrets(
        kustomization: &Kustomization,
        source: Arc<Source>,
        variables: &BTreeMap<String, String>,
        options: &Options,
    ) -> Self {
        let limits = options.build.limits.yaml;
        let crds = CrdFiles::new(source.files.clone(), options.crds.clone(), limits);
        let recipe = Recipe {
            context: Context {
                source,
                declaration: None,
                chart: None,
            },
            kustomization: Some(kustomization.clone()),
            path: kustomization.path(),
            variables: Variables::plain(kustomization, variables),
        };
        Self {
            key: Some(kustomization.key.clone()),
            declaration: None,
            outcome: recipe.build(options, &crds),
            kustomization: recipe.kustomization,
            release: None,
            follows: None,
        }
    }

    /// How a message names it.
    pub fn name(&self) -> String {
        match (&self.key, &self.release) {
            (None, _) => "the folder".to_owned(),
            (Some(key), None) => format!("Kustomization {key}"),
            (Some(key), Some(_)) => format!("HelmRelease {key}"),
        }
    }

    /// An annotation of the object that declares it.
    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        let value = self
            .declaration
            .as_ref()?
            .node()
            .lookup(&["metadata", "annotations", key])?;
        Some(value.text())
    }

    /// When a change of it may start.
    pub fn timing(&self) -> Timing<'_> {
        Timing::new(|key| self.annotation(key))
    }

    /// Whether `text` holds what its build has taken from a Secret.
    pub fn has_copied_secret(&self, text: &str) -> bool {
        self.outcome
            .built()
            .is_some_and(|it| it.has_copied_secret(text))
    }

    /// The objects that it is known to declare.
    pub fn objects(&self) -> impl Iterator<Item = Declared> {
        self.outcome.built().into_iter().flat_map(Built::objects)
    }

    /// One of its objects as the controller would send it, except that ciphertext stays.
    pub fn manifest(&self, object: &Declared) -> Result<Manifest, weir_apply::Error> {
        let mut body = object.node().clone();
        if self.may_decrypt() && body.lookup(&["sops", "mac"]).is_some() {
            body.remove("sops");
        }
        Manifest::new(
            body.to_json(),
            weir_apply::OwnerKind::Kustomization,
            Arc::new(Unplaced),
        )
    }

    /// Whoever applies the folder itself is not declared in it, and may have keys.
    pub(crate) fn may_decrypt(&self) -> bool {
        let own = self.kustomization.as_ref();
        own.is_none_or(|own| own.spec.decryption.is_some())
    }

    /// The cluster that its objects go to, as a [`Key`] names it.
    pub fn target(&self) -> String {
        let of_release = || {
            Some(
                self.key
                    .as_ref()?
                    .target(self.release.as_ref()?.spec.as_ref()?.kube_config.as_ref()),
            )
        };
        self.kustomization
            .as_ref()
            .map(Kustomization::target)
            .or_else(of_release)
            .unwrap_or_default()
    }
}

struct Attempt {
    recipe: Recipe,
    outcome: Outcome,
    count: usize,
}

/// A Kustomization that a round has come upon.
struct Sighting {
    key: Key,
    declaration: Declared,
    decoded: Result<Kustomization, SpecFault>,
}

impl<'a> Fleet<'a> {
    /// `progress` is told how many builds are done and how many are known of.
    pub fn walk(
        repository: &'a Repository,
        folder: &str,
        options: &Options,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Self {
        let crds = CrdFiles::new(
            repository.files.clone(),
            options.crds.clone(),
            options.build.limits.yaml,
        );
        let entry = match repository.published(None, None) {
            Ok(source) => Recipe {
                context: Context {
                    source,
                    declaration: None,
                    chart: None,
                },
                kustomization: None,
                path: folder.to_owned(),
                variables: Variables::default(),
            }
            .build(options, &crds),
            Err(Unavailable::Broken(why) | Unavailable::Elsewhere(why)) => {
                Outcome::Failed(vec![Outcome::fault(None, why)], None)
            }
        };
        let mut fleet = Self {
            folder: folder.to_owned(),
            members: Vec::new(),
            repository,
            crds,
            catalog: Catalog::default(),
            portable: options.build.portable,
        };
        let root = fleet.root_in(&entry);
        let mut attempts = HashMap::new();
        let done = AtomicUsize::new(0);
        loop {
            let (sightings, catalog) = survey(&entry, root.as_ref(), &attempts);
            let mut stale = fleet.gather(sightings, &catalog, &attempts);
            if stale.is_empty() {
                fleet.catalog = catalog;
                break;
            }
            let known = done.load(Relaxed) + stale.len();
            // Those that lack nothing may define what the others lack.
            if stale
                .iter()
                .any(|(_, recipe)| recipe.variables.absent.is_empty())
            {
                stale.retain(|(_, recipe)| recipe.variables.absent.is_empty());
            }
            let build = |(key, recipe): (Key, Recipe)| {
                let outcome = recipe.build(options, &fleet.crds);
                progress(done.fetch_add(1, Relaxed) + 1, known);
                let count = attempts.get(&key).map_or(0, |earlier| earlier.count) + 1;
                (
                    key,
                    Attempt {
                        recipe,
                        outcome,
                        count,
                    },
                )
            };
            let built: Vec<_> = stale.into_par_iter().map(build).collect();
            attempts.extend(built);
        }
        if root.is_none() {
            let itself = Member {
                key: None,
                declaration: None,
                kustomization: None,
                release: None,
                outcome: entry,
                follows: None,
            };
            fleet.members.insert(0, itself);
        }
        fleet
    }

    /// The Kustomization in the folder that builds the folder, as a bootstrap leaves one.
    fn root_in(&self, entry: &Outcome) -> Option<Declared> {
        let (built, mut catalog) = (entry.built()?, Catalog::default());
        built.objects().for_each(|object| catalog.add("", &object));
        let builds_folder = |object: &Declared| {
            let key = Kustomization::identify("", object.node())?;
            let kustomization = Kustomization::decode(&key, object.node()).ok()?;
            let source = self.repository.source_of(&kustomization, &catalog).ok()?;
            (kustomization.path() == self.folder
                && source.origins.is_empty()
                && !source.is_foreign())
            .then_some(())
        };
        built
            .objects()
            .find(|object| builds_folder(object).is_some())
    }

    /// Takes as members those that need no build, and gives the recipes of the rest.
    fn gather(
        &mut self,
        sightings: Vec<Sighting>,
        catalog: &Catalog,
        attempts: &HashMap<Key, Attempt>,
    ) -> Vec<(Key, Recipe)> {
        let mut stale = Vec::new();
        self.members.clear();
        for (index, sighting) in sightings.into_iter().enumerate() {
            let refused = |message: String| Outcome::refused(&sighting.declaration, &[], message);
            let recipe = self.recipe(&sighting, catalog);
            let follows = recipe
                .as_ref()
                .ok()
                .map(|recipe| recipe.context.source.follows.clone());
            let outcome = match (recipe, attempts.get(&sighting.key)) {
                _ if index >= MOST_MEMBERS => refused(format!(
                    "the fleet passes the limit of {MOST_MEMBERS} Kustomizations"
                )),
                (Err(outcome), _) => outcome,
                (Ok(recipe), Some(last)) if recipe.has_inputs_of(&last.recipe) => {
                    last.outcome.clone()
                }
                (Ok(_), Some(last)) if last.count == MOST_BUILDS => refused(
                    "its spec or its variables change each time that it is built".to_owned(),
                ),
                (Ok(recipe), _) => {
                    stale.push((sighting.key, recipe));
                    continue;
                }
            };
            self.members.push(Member {
                key: Some(sighting.key),
                declaration: Some(sighting.declaration),
                kustomization: sighting.decoded.ok(),
                release: None,
                outcome,
                follows,
            });
        }
        stale
    }

    fn recipe(&self, sighting: &Sighting, catalog: &Catalog) -> Result<Recipe, Outcome> {
        let declaration = &sighting.declaration;
        let kustomization = sighting.decoded.as_ref().map_err(|fault| {
            let path: Vec<_> = fault.path.iter().map(String::as_str).collect();
            match fault.cause.contains("${") && !declaration.built().variables.is_empty() {
                true => Outcome::Skipped(format!(
                    "`{}` has a variable whose value is not known",
                    path.join(".")
                )),
                false => Outcome::refused(
                    declaration,
                    &path,
                    Mask::new(declaration.built().secrets()).apply(&fault.to_string()),
                ),
            }
        })?;
        let source = self.repository.source_of(kustomization, catalog);
        let source = source.map_err(|unavailable| match unavailable {
            Unavailable::Elsewhere(why) => Outcome::Skipped(why),
            Unavailable::Broken(why) => Outcome::refused(declaration, &["spec", "sourceRef"], why),
        })?;
        Ok(Recipe {
            context: Context {
                source,
                declaration: Some(declaration.clone()),
                chart: None,
            },
            kustomization: Some(kustomization.clone()),
            path: kustomization.path(),
            variables: Variables::of(kustomization, declaration, catalog),
        })
    }
}

/// The Kustomizations that the builds so far lead to, breadth first, and what they can refer to.
fn survey(
    entry: &Outcome,
    root: Option<&Declared>,
    attempts: &HashMap<Key, Attempt>,
) -> (Vec<Sighting>, Catalog) {
    let objects = |outcome: &Outcome, cluster: String| -> Vec<_> {
        let objects = outcome.built().into_iter().flat_map(Built::objects);
        objects.map(|object| (cluster.clone(), object)).collect()
    };
    let mut queue: VecDeque<_> = match root {
        Some(root) => [(String::new(), root.clone())].into(),
        None => objects(entry, String::new()).into(),
    };
    let (mut sightings, mut seen, mut catalog) = (Vec::new(), HashSet::new(), Catalog::default());
    while let Some((cluster, declaration)) = queue.pop_front() {
        let Some(key) = Kustomization::identify(&cluster, declaration.node()) else {
            catalog.add(&cluster, &declaration);
            continue;
        };
        if sightings.len() > MOST_MEMBERS || !seen.insert(key.clone()) {
            continue;
        }
        let decoded = Kustomization::decode(&key, declaration.node());
        if let (Ok(kustomization), Some(attempt)) = (&decoded, attempts.get(&key)) {
            queue.extend(objects(&attempt.outcome, kustomization.target()));
        }
        sightings.push(Sighting {
            key,
            declaration,
            decoded,
        });
    }
    // The root needs its source and its variables before it has built them.
    for (cluster, object) in objects(entry, String::new()) {
        catalog.add(&cluster, &object);
    }
    (sightings, catalog)
}
