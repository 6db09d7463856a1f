//! Which sources are this repository, and the files that each of them publishes.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use weir_source::{Limits, Reference, Selection, Snapshot, WorkTree};
use weir_yaml::Node;

use crate::artifact;
use crate::catalog::Catalog;
use crate::fetch::{Fetcher, Miss, Request};
use crate::key::{FLUX_SYSTEM, Key};
use crate::kustomization::Kustomization;
use crate::source::{Follows, Source, Unavailable};
use crate::values::{items, text};

/// Artifacts that are made from artifacts. It ends a loop of them.
const LONGEST_CHAIN: usize = 8;

type Resolved = Result<Arc<Source>, Unavailable>;

/// The files of a repository in one state, and the names that it goes by.
pub struct Repository {
    pub(crate) files: Snapshot,
    pub(crate) limits: Limits,
    /// Whether a source that is pinned to a tag or a commit is read from that, and not from this checkout.
    pub reads_pins: bool,
    /// Gets the charts and the sources that are elsewhere.
    pub fetcher: Arc<Fetcher>,
    /// Whether a Kustomization from another repository or an artifact is fetched, or skipped.
    pub reads_others: bool,
    /// Git's handle cannot be shared between threads, so the work tree is opened anew from here.
    root: PathBuf,
    is_working_tree: bool,
    remotes: Vec<String>,
    branches: Vec<String>,
    /// Of the GitRepositories that are this one whatever their URL.
    names: Vec<String>,
    /// By all that each was made from, so that the same inputs give the same `Arc`.
    sources: Mutex<HashMap<String, Resolved>>,
}

impl Repository {
    /// `files` are those of `work_tree`. `names` are GitRepositories that mean it, as `flux-system` does.
    pub fn new(work_tree: &WorkTree, files: Snapshot, names: &[String], limits: Limits) -> Self {
        Self {
            files,
            limits,
            reads_pins: false,
            fetcher: Arc::new(Fetcher::new(limits)),
            reads_others: true,
            root: work_tree.root().to_owned(),
            is_working_tree: true,
            remotes: work_tree.remotes(),
            branches: work_tree.branches(),
            names: [names, &[FLUX_SYSTEM.to_owned()]].concat(),
            sources: Mutex::default(),
        }
    }

    /// The same repository, at another revision.
    pub fn with_files(&self, files: Snapshot) -> Self {
        Self {
            files,
            limits: self.limits,
            reads_pins: self.reads_pins,
            fetcher: self.fetcher.clone(),
            reads_others: self.reads_others,
            root: self.root.clone(),
            is_working_tree: false,
            remotes: self.remotes.clone(),
            branches: self.branches.clone(),
            names: self.names.clone(),
            sources: Mutex::default(),
        }
    }

    /// Weighs the sources of a cluster, whose `flux-system` may well be another repository than
    /// this one. If it has to guess, it gives the name that it took.
    pub fn recognize(&mut self, sources: &[Node]) -> Option<String> {
        let repositories = sources
            .iter()
            .filter(|source| text(source, &["kind"]) == "GitRepository");
        let name = |source| text(source, &["metadata", "name"]).to_owned();
        let all: BTreeSet<_> = repositories.clone().map(name).collect();
        if self.names.len() > 1 || repositories.clone().any(|source| self.has_url_of(source)) {
            // The last is the one that was assumed.
            self.names.pop();
        } else if all.len() == 1 && !all.contains(FLUX_SYSTEM) {
            self.names.extend(all.clone());
            return all.into_iter().next();
        }
        None
    }

    /// The files that a Kustomization builds from.
    pub fn source_of(&self, kustomization: &Kustomization, catalog: &Catalog) -> Resolved {
        let source = &kustomization.spec.source_ref;
        let key = kustomization
            .key
            .beside(source.namespace.as_deref(), &source.name);
        self.source_for(
            source.kind.kind().name,
            &key,
            &kustomization.path(),
            catalog,
            self.reads_others,
        )
    }

    /// The files of a source, for the sake of `path` in it.
    pub(crate) fn source_for(
        &self,
        kind: &str,
        key: &Key,
        path: &str,
        catalog: &Catalog,
        fetches: bool,
    ) -> Resolved {
        let found = self.source(kind, key, catalog, 0);
        let Err(Unavailable::Elsewhere(why)) = &found else {
            return found;
        };
        // With that folder here, it may be this repository under another URL, as in a fork.
        let is_here = !path.is_empty() && matches!(self.files.kind(path), Ok(Some(_)));
        let (declared, request) = match (
            kind,
            catalog.repositories.get(key),
            catalog.source(kind, key),
        ) {
            _ if is_here || !fetches => return found,
            ("GitRepository", Some(declared), _) if let Some(request) = git_request(declared) => {
                (declared, request)
            }
            ("OCIRepository", _, Some(declared)) => (declared, Request::of_artifact(declared)),
            _ => return found,
        };
        let whole = self.fetcher.files(&request).map_err(|miss| match miss {
            Miss::NoSuchVersion(cause) => Unavailable::Broken(format!("its source fails: {cause}")),
            miss => {
                Unavailable::Elsewhere(format!("{why}, and cannot be fetched: {}", miss.cause()))
            }
        })?;
        let (name, ignore) = (format!("{kind}/{key}"), text(declared, &["spec", "ignore"]));
        self.remembered(format!("{name} {} {ignore}", whole.id()), || {
            let selection = Selection {
                ignore: Some(ignore.to_owned()).filter(|it| !it.is_empty()),
                ..Selection::default()
            };
            let files = selection.apply(&whole);
            Ok(Source {
                files: files
                    .map_err(|error| Unavailable::Broken(format!("its source fails: {error}")))?,
                origins: HashMap::new(),
                gaps: items(declared, &["spec", "include"])
                    .iter()
                    .map(gap)
                    .collect(),
                follows: Follows::Other(name),
                whole: Some(whole),
                on_disk: None,
            })
        })
    }

    fn source(&self, kind: &str, key: &Key, catalog: &Catalog, depth: usize) -> Resolved {
        let elsewhere = |why: &str| {
            Err(Unavailable::Elsewhere(format!(
                "its source {kind}/{key} {why}"
            )))
        };
        match (
            kind,
            catalog.repositories.get(key),
            catalog.generators.get(key),
        ) {
            ("GitRepository", declared, _)
                if self.names.contains(&key.name) && key.cluster.is_empty() =>
            {
                self.published(declared, None)
            }
            ("GitRepository", Some(declared), _) if self.has_url_of(declared) => {
                self.published(Some(declared), self.other_branch(declared, catalog))
            }
            ("GitRepository", Some(_), _) => {
                elsewhere("has a URL that is no remote of this repository")
            }
            ("GitRepository", None, _) => elsewhere("is not defined in this repository"),
            ("ExternalArtifact", _, Some(_)) if depth > LONGEST_CHAIN => Err(Unavailable::Broken(
                format!("the artifact {key} is made from itself"),
            )),
            ("ExternalArtifact", _, Some(generator)) => {
                let artifacts = items(generator, &["spec", "artifacts"]).iter();
                let copies = artifacts
                    .filter(|artifact| text(artifact, &["name"]) == key.name)
                    .flat_map(|artifact| items(artifact, &["copy"]));
                let copies: Vec<_> = copies.collect();
                let mut sources = Vec::new();
                for source in items(generator, &["spec", "sources"]) {
                    let alias = text(source, &["alias"]);
                    if copies.iter().any(|copy| artifact::origin(copy).0 == alias) {
                        let key =
                            key.beside(Some(text(source, &["namespace"])), text(source, &["name"]));
                        sources.push((
                            alias,
                            self.source(text(source, &["kind"]), &key, catalog, depth + 1)?,
                        ));
                    }
                }
                let inputs: Vec<_> = sources
                    .iter()
                    .map(|(alias, source)| (alias, source.files.id(), &source.follows))
                    .collect();
                let written: Vec<_> = copies.iter().map(|copy| copy.to_json()).collect();
                self.remembered(format!("{key} {inputs:?} {written:?}"), || {
                    artifact::generate(key, &copies, &sources, self.limits)
                })
            }
            _ => elsewhere("is not this repository"),
        }
    }

    /// The files of a GitRepository that is this repository.
    pub(crate) fn published(
        &self,
        declared: Option<&Node>,
        other_branch: Option<String>,
    ) -> Resolved {
        let absent = Node::null();
        let spec = declared
            .and_then(|object| object.get("spec"))
            .unwrap_or(&absent);
        let selection = Selection {
            sparse_checkout: items(spec, &["sparseCheckout"])
                .iter()
                .map(|path| path.text().to_string())
                .collect(),
            ignore: spec.get("ignore").and_then(Node::as_str).map(str::to_owned),
            includes: Vec::new(),
        };
        let gaps: Vec<_> = items(spec, &["include"]).iter().map(gap).collect();
        let pin = declared.and_then(pin);
        self.remembered(
            format!("{selection:?} {gaps:?} {other_branch:?} {pin:?}"),
            || {
                let broken = |error: weir_source::Error| {
                    Unavailable::Broken(format!("its source fails: {error}"))
                };
                let (pinned, follows) = match pin {
                    None => (
                        None,
                        other_branch.map_or(Follows::Checkout, Follows::Branch),
                    ),
                    Some((name, _)) if !self.reads_pins || name.contains("${") => {
                        (None, Follows::UnreadPin(name))
                    }
                    Some((name, reference)) => {
                        let work_tree = WorkTree::at(&self.root).map_err(broken)?;
                        match work_tree
                            .at_reference(&reference, self.limits)
                            .map_err(broken)?
                        {
                            Some(files) => (Some(files), Follows::Pin(name)),
                            None => (None, Follows::UnreadPin(name)),
                        }
                    }
                };
                let on_disk = (self.is_working_tree && pinned.is_none()).then(|| self.root.clone());
                let whole = pinned.unwrap_or_else(|| self.files.clone());
                Ok(Source {
                    files: selection.apply(&whole).map_err(broken)?,
                    origins: HashMap::new(),
                    gaps,
                    follows,
                    whole: Some(whole),
                    on_disk,
                })
            },
        )
    }

    fn remembered(
        &self,
        key: String,
        make: impl FnOnce() -> Result<Source, Unavailable>,
    ) -> Resolved {
        self.sources()
            .entry(key)
            .or_insert_with(|| make().map(Arc::new))
            .clone()
    }

    fn sources(&self) -> MutexGuard<'_, HashMap<String, Resolved>> {
        self.sources.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_url_of(&self, declared: &Node) -> bool {
        let url = text(declared, &["spec", "url"]);
        self.remotes
            .iter()
            .any(|remote| WorkTree::is_same_remote(remote, url))
    }

    /// A pull request's branch stands for the one that it will be merged into.
    fn other_branch(&self, declared: &Node, catalog: &Catalog) -> Option<String> {
        let name = branch(declared)?;
        let mut bootstrap = catalog
            .repositories
            .iter()
            .filter(|(key, _)| key.name == FLUX_SYSTEM);
        let is_ours = matches!(name, "main" | "master")
            || self.branches.iter().any(|branch| branch == name)
            || bootstrap.any(|(_, object)| branch(object) == Some(name));
        (!is_ours).then(|| name.to_owned())
    }
}

/// The field of a GitRepository's `ref` that counts, and its value.
fn chosen_ref(declared: &Node) -> Option<(&'static str, &str)> {
    let fields = ["commit", "name", "tag", "semver", "branch"];
    let given = fields.map(|field| (field, text(declared, &["spec", "ref", field])));
    given.into_iter().find(|(_, value)| !value.is_empty())
}

fn branch(declared: &Node) -> Option<&str> {
    match chosen_ref(declared)? {
        ("branch", name) => Some(name),
        ("name", name) => name.strip_prefix("refs/heads/"),
        _ => None,
    }
}

/// A ref that no merge moves, as it is written and as Git is asked for it.
fn pin(declared: &Node) -> Option<(String, Reference)> {
    let (chosen, value) = chosen_ref(declared).filter(|_| branch(declared).is_none())?;
    let field = |name| (name == chosen).then(|| value.to_owned());
    let reference = Reference {
        commit: field("commit"),
        name: field("name"),
        tag: field("tag"),
        semver: field("semver"),
        branch: None,
    };
    Some((value.to_owned(), reference))
}

/// The folder that an entry of `include` fills.
fn gap(include: &Node) -> String {
    match text(include, &["toPath"]) {
        "" => text(include, &["repository", "name"]).to_owned(),
        path => path.trim_start_matches("./").trim_matches('/').to_owned(),
    }
}

/// A range of versions, or submodules, would take the controller's whole fetch.
fn git_request(declared: &Node) -> Option<Request> {
    let (field, reference) = chosen_ref(declared).unwrap_or(("branch", "master"));
    let has_submodules = declared
        .lookup(&["spec", "recurseSubmodules"])
        .is_some_and(|it| it.text() == "true");
    (field != "semver" && !has_submodules).then(|| Request::Git {
        url: text(declared, &["spec", "url"]).to_owned(),
        reference: reference.to_owned(),
        is_pinned: matches!(field, "commit" | "tag"),
    })
}
