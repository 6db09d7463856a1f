//! Which folders of a repository are clusters, from what its files refer to and with no build.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::iter::successors;

use weir_object::spelling::nearest;
use weir_source::{Kind, Snapshot};
use weir_yaml::{Node, ParseOptions};

use crate::key::FLUX_SYSTEM;
use crate::paths::{clean, documents, files_below, is_within, is_yaml, join, split};
use crate::repository::Repository;
use crate::values::{items, text};

const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The clusters that a folder stands for.
pub struct Clusters {
    /// Their folders, from the root.
    pub folders: Vec<String>,
    /// If no convention names them, the folders at which Flux Kustomizations start.
    pub guesses: Vec<String>,
}

/// What the files below one folder say of each other.
struct Layout<'a> {
    files: &'a Snapshot,
    /// The Flux Kustomizations, by their file. Broken ones count, or a check would pass them over.
    declared: BTreeMap<String, Vec<Node>>,
    /// A file, and a path that it includes or has built.
    references: Vec<(String, String)>,
}

impl Repository {
    /// That is `folder` itself, unless it only leads to them.
    pub fn clusters(&self, folder: &str) -> Clusters {
        let mut clusters = self.clusters_below(folder);
        if clusters.folders.is_empty()
            && (folder.is_empty() || self.files.kind(folder) == Ok(Some(Kind::Directory)))
        {
            clusters.folders.push(folder.to_owned());
        }
        clusters
    }

    /// The repository's clusters, of which `folder` may be a part. `None` if it is or holds one.
    pub fn clusters_around(&self, folder: &str) -> Option<Vec<String>> {
        let Clusters {
            mut folders,
            guesses,
        } = self.clusters_below("");
        if is_bootstrapped(&self.files, "") {
            folders.push(String::new());
        } else if folders.is_empty() {
            folders = guesses;
        }
        let holds_one = folders.iter().any(|cluster| is_within(cluster, folder));
        (!folder.is_empty() && !holds_one).then_some(folders)
    }

    /// A file that differs from `earlier`'s, in `folder` or in what that includes or has built.
    pub fn changed_file(&self, earlier: &Self, folder: &str) -> Option<String> {
        let states = [&earlier.files, &self.files];
        let reached: BTreeSet<_> = states.iter().flat_map(|it| reach(it, folder)).collect();
        let differs = |file: &String| states[0].read(file).ok() != states[1].read(file).ok();
        reached.into_iter().find(differs)
    }

    fn clusters_below(&self, folder: &str) -> Clusters {
        let files = &self.files;
        let (mut folders, mut guesses) = (Vec::new(), Vec::new());
        let is_plain =
            !is_bootstrapped(files, folder) && kustomization_file(files, folder).is_none();
        if folder.is_empty() && is_plain {
            let all = files_below(files, "");
            let synced = all
                .iter()
                .filter_map(|file| file.strip_suffix("/flux-system/gotk-sync.yaml"));
            folders.extend(synced.map(str::to_owned));
            folders.extend(Layout::read(files, "clusters").clusters("clusters"));
            if folders.is_empty() {
                guesses = Layout::read(files, "").starting_points();
            }
            if guesses.len() == 1 {
                folders.clone_from(&guesses);
            }
            guesses.retain(|guess| !guess.is_empty());
        } else if split(folder).1 == "clusters" {
            folders = Layout::read(files, folder).clusters(folder);
        } else if is_plain && has_folder(files, folder) {
            let layout = Layout::read(files, folder);
            if layout.holds_several(folder) {
                folders = layout.clusters(folder);
            }
        }
        folders.sort();
        folders.dedup();
        Clusters { folders, guesses }
    }
}

/// The files at `start`, and at each path that they lead to.
fn reach(files: &Snapshot, start: &str) -> Vec<String> {
    let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![start.to_owned()]);
    while let Some(path) = pending.pop() {
        if files.kind(&path) == Ok(Some(Kind::File)) {
            found.push(path);
        } else if seen.insert(path.clone()) {
            found.extend(files_below(files, &path));
            let references = Layout::read(files, &path).references;
            pending.extend(references.into_iter().map(|(_, path)| path));
        }
    }
    found
}

fn has_folder(files: &Snapshot, folder: &str) -> bool {
    let entries = files.list(folder).unwrap_or_default();
    entries.iter().any(|entry| entry.kind == Kind::Directory)
}

fn is_bootstrapped(files: &Snapshot, folder: &str) -> bool {
    files.kind(&join(folder, FLUX_SYSTEM)) == Ok(Some(Kind::Directory))
}

fn kustomization_file(files: &Snapshot, folder: &str) -> Option<String> {
    let mut paths = KUSTOMIZATION_FILES.iter().map(|name| join(folder, name));
    paths.find(|path| files.kind(path) == Ok(Some(Kind::File)))
}

/// Such as `.sops.yaml` are some tool's settings.
fn is_manifest(path: &str) -> bool {
    is_yaml(path) && !split(path).1.starts_with('.')
}

/// `path`, and each folder above it.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    successors(Some(path), |path| (!path.is_empty()).then(|| split(path).0))
}

impl<'a> Layout<'a> {
    fn read(files: &'a Snapshot, folder: &str) -> Self {
        let (mut declared, mut references) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for file in files_below(files, folder) {
            let (parent, name) = split(&file);
            let is_kustomization = KUSTOMIZATION_FILES.contains(&name);
            if !is_kustomization && !is_manifest(&file) {
                continue;
            }
            let is_wanted = |text: &str| {
                is_kustomization || (text.contains("Kustomi") && !text.contains("openAPIV3Schema"))
            };
            for document in documents(files, &file, is_wanted) {
                let Ok(node) = weir_yaml::parse_first(&document, &ParseOptions::default()) else {
                    if document.contains("apiVersion: kustomize.toolkit") {
                        declared.entry(file.clone()).or_default();
                    }
                    continue;
                };
                if node.get("spec").is_some()
                    && nearest(text(&node, &["kind"]), ["Kustomization"]).is_some()
                {
                    references.push((file.clone(), clean(text(&node, &["spec", "path"]))));
                    declared.entry(file.clone()).or_default().push(node.clone());
                }
                for field in ["resources", "components", "bases"] {
                    let paths = items(&node, &[field]).iter();
                    let paths = paths.map(|path| clean(&join(parent, text(path, &[]))));
                    references.extend(paths.map(|path| (file.clone(), path)));
                }
            }
        }
        // A bootstrap builds its own folder, and `path: ./` is most often another source's.
        references.retain(|(file, path)| !is_within(file, path));
        Self {
            files,
            declared,
            references,
        }
    }

    /// Those at or below a folder named `clusters`.
    fn clusters(&self, top: &str) -> Vec<String> {
        let is_cluster = is_bootstrapped(self.files, top)
            || kustomization_file(self.files, top).is_some()
            || self.declared.keys().any(|file| split(file).0 == top);
        let found = self.below(top);
        if is_cluster || (found.is_empty() && self.has_manifest(top)) {
            return vec![top.to_owned()];
        }
        let mut own = found.clone();
        own.retain(|folder| !self.is_shared(folder));
        if own.is_empty() { found } else { own }
    }

    /// Whether the folders in `top` cannot be parts of one cluster, and nothing builds them as one.
    fn holds_several(&self, top: &str) -> bool {
        let parts = self.below(top);
        let part_of = |path: &str| parts.iter().position(|part| is_within(path, part));
        let (mut declarers, mut includers) = (
            HashMap::<_, HashSet<_>>::new(),
            HashMap::<_, HashSet<_>>::new(),
        );
        for (file, declared) in &self.declared {
            for own in declared {
                if clean(text(own, &["spec", "path"])) == top {
                    return false;
                }
                let id = ["namespace", "name"].map(|field| text(own, &["metadata", field]));
                declarers.entry(id).or_default().extend(part_of(file));
            }
        }
        for (file, path) in &self.references {
            if KUSTOMIZATION_FILES.contains(&split(file).1) {
                includers.entry(path).or_default().extend(part_of(file));
            }
        }
        let is_base = |(path, users): (&&String, &HashSet<usize>)| match part_of(path) {
            Some(own) => users.iter().any(|user| *user != own),
            None => users.len() == parts.len(),
        };
        parts.len() > 1
            && (parts.iter().any(|part| is_bootstrapped(self.files, part))
                || declarers.values().any(|parts| parts.len() > 1)
                || includers.iter().any(is_base))
    }

    fn has_manifest(&self, folder: &str) -> bool {
        let entries = self.files.list(folder).unwrap_or_default();
        entries.iter().any(|entry| is_manifest(&entry.name))
    }

    fn below(&self, parent: &str) -> Vec<String> {
        let mut found = Vec::new();
        for entry in self.files.list(parent).unwrap_or_default() {
            let folder = join(parent, &entry.name);
            if entry.kind != Kind::Directory || entry.name.starts_with('.') {
                continue;
            }
            if is_bootstrapped(self.files, &folder) || self.has_manifest(&folder) {
                found.push(folder);
                continue;
            }
            match self.below(&folder) {
                parts if self.are_one_cluster(&parts) => found.push(folder),
                clusters => found.extend(clusters),
            }
        }
        found
    }

    /// `live/{apps,infra}` and not `eu/{live,test}`: no name repeats, and one cannot stand alone.
    fn are_one_cluster(&self, parts: &[String]) -> bool {
        let (mut all, mut leans) = (HashSet::new(), false);
        for part in parts {
            let declared = self.declared.iter();
            let own = declared
                .filter(|(file, _)| is_within(file, part))
                .flat_map(|(_, own)| own);
            let names: HashSet<_> = own
                .clone()
                .map(|own| text(own, &["metadata", "name"]))
                .collect();
            if is_bootstrapped(self.files, part) || !all.is_disjoint(&names) {
                return false;
            }
            let mut wanted = own.flat_map(|own| items(own, &["spec", "dependsOn"]));
            leans |= wanted.any(|on| !names.contains(text(on, &["name"])));
            all.extend(names);
        }
        leans && parts.len() > 1
    }

    /// Whether other folders take in all that it holds, as they do of a base.
    fn is_shared(&self, folder: &str) -> bool {
        let taken: HashSet<_> = (self.references.iter())
            .filter(|(file, path)| is_within(path, folder) && !is_within(file, folder))
            .map(|(_, path)| path.as_str())
            .collect();
        let is_taken = |file: &String| ancestors(file).any(|path| taken.contains(path));
        let files = files_below(self.files, folder);
        !is_bootstrapped(self.files, folder)
            && files.iter().filter(|file| is_manifest(file)).all(is_taken)
    }

    /// The outermost folders of the files that lead to a Flux Kustomization, and that nothing leads to.
    fn starting_points(&self) -> Vec<String> {
        let mut leading: BTreeSet<_> = self.declared.keys().map(String::as_str).collect();
        loop {
            let known = leading.len();
            let holders: HashSet<_> = leading.iter().copied().flat_map(ancestors).collect();
            let references = self.references.iter();
            leading.extend(
                references
                    .filter(|(_, path)| holders.contains(path.as_str()))
                    .map(|(file, _)| file.as_str()),
            );
            if leading.len() == known {
                break;
            }
        }
        let reached: HashSet<_> = self.references.iter().map(|(_, path)| &**path).collect();
        leading.retain(|file| !ancestors(file).any(|path| reached.contains(path)));
        let folders: BTreeSet<_> = leading.iter().map(|file| split(file).0).collect();
        let is_outermost =
            |folder: &&&str| !ancestors(folder).skip(1).any(|up| folders.contains(up));
        let outermost = folders.iter().filter(is_outermost);
        outermost.map(ToString::to_string).collect()
    }
}
