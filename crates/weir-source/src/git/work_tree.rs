//! A folder of this machine, and the Git repository that it may be a part of.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use git2::{ErrorCode, Object, Repository, StatusOptions, StatusShow};

use super::reference::Want;
use super::transport::Advertised;
use super::{Objects, Reference, objects};
use crate::error::fault;
use crate::memory::Account;
use crate::net::{Address, Deadline};
use crate::snapshot::tree::{self, Dir, Entries, File, Node, Origin, Place};
use crate::{ContentId, Error, Limits, Result, Snapshot};

/// The files that a user is editing.
pub struct WorkTree {
    root: PathBuf,
    repository: Option<Repository>,
}

fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| fault!(Storage, "`{}`: {error}", path.display())
}

fn repository_around(folder: &Path) -> Result<Option<Repository>> {
    match Repository::discover(folder) {
        Ok(repository) => Ok(Some(repository).filter(|found| !found.is_bare())),
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        Err(error) => Err(fault!(Storage, "{}", error.message())),
    }
}

impl WorkTree {
    /// The files below `root`, whether or not Git knows of them.
    pub fn at(root: &Path) -> Result<Self> {
        let root = root.canonicalize().map_err(unreadable(root))?;
        let repository = repository_around(&root)?;
        Ok(Self { root, repository })
    }

    /// The whole of the work tree that `folder` is in, if it is in one.
    pub fn around(folder: &Path) -> Result<Option<Self>> {
        let folder = folder.canonicalize().map_err(unreadable(folder))?;
        let repository = repository_around(&folder)?;
        let top = repository.as_ref().and_then(Repository::workdir);
        top.map(Self::at).transpose()
    }

    /// The folder at which paths start.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The way from Git's top level to the root.
    pub fn prefix(&self) -> &Path {
        let top = self.repository.as_ref().and_then(Repository::workdir);
        top.and_then(|top| self.root.strip_prefix(top.canonicalize().ok()?).ok())
            .unwrap_or(Path::new(""))
    }

    /// The URL of each remote.
    pub fn remotes(&self) -> Vec<String> {
        let mut found = Vec::new();
        let config = self.repository.as_ref().and_then(|git| git.config().ok());
        let urls = config
            .as_ref()
            .and_then(|config| config.entries(Some(r"^remote\..*\.(push)?url$")).ok());
        if let Some(urls) = urls {
            // What cannot be read names no remote.
            let _ = urls.for_each(|url| {
                found.push(String::from_utf8_lossy(url.value_bytes()).into_owned());
            });
        }
        found
    }

    /// Whether two URLs name one repository.
    pub fn is_same_remote(a: &str, b: &str) -> bool {
        let parse = |url| Address::parse(url, &["http", "https", "ssh", "git"]);
        matches!((parse(a), parse(b)), (Ok(a), Ok(b)) if a.is_repository_of(&b))
    }

    /// The branch that is checked out, and the one that `origin` has as its default.
    pub fn branches(&self) -> Vec<String> {
        let branch = |(name, prefix): (&str, &str)| {
            let reference = self.repository.as_ref()?.find_reference(name).ok()?;
            let target = String::from_utf8_lossy(reference.symbolic_target_bytes()?);
            target.strip_prefix(prefix).map(str::to_owned)
        };
        let pointers = [
            ("HEAD", "refs/heads/"),
            ("refs/remotes/origin/HEAD", "refs/remotes/origin/"),
        ];
        pointers.into_iter().filter_map(branch).collect()
    }

    /// What a commit of everything would hold. A file is read only when it is asked for, so unlike
    /// other snapshots this one sees a later edit.
    pub fn files(&self, limits: Limits) -> Result<Snapshot> {
        let mut walk = Walk {
            ignored: self.ignored()?,
            entries: 0,
            account: Account::alone(limits),
        };
        Ok(Snapshot::new(walk.folder(&self.root, 0)?, limits))
    }

    /// The root as a revision has it, which is named as `git rev-parse` takes it. As for `git diff`,
    /// `a...b` is the merge base, and a side that is left out is `HEAD`.
    pub fn revision(&self, name: &str, limits: Limits) -> Result<Snapshot> {
        let repository = self.repository.as_ref().ok_or_else(|| {
            fault!(
                NotFound,
                "`{}` is not in a Git repository",
                self.root.display()
            )
        })?;
        let find =
            |name: &str| repository.revparse_single(if name.is_empty() { "HEAD" } else { name });
        let merge_base = |a, b| {
            let (a, b) = (find(a)?.peel_to_commit()?, find(b)?.peel_to_commit()?);
            repository.find_object(repository.merge_base(a.id(), b.id())?, None)
        };
        let object = match name.split_once("...") {
            Some((a, b)) => merge_base(a, b),
            None => repository.revparse_single(name),
        };
        let object = object.map_err(|error| fault!(NotFound, "{}", error.message()))?;
        self.root_of(repository, &object, limits)
    }

    /// The root at the commit that a GitRepository would pick from this clone, if it has one.
    pub fn at_reference(&self, reference: &Reference, limits: Limits) -> Result<Option<Snapshot>> {
        let (want, Some(repository)) = (reference.want()?, &self.repository) else {
            return Ok(None);
        };
        let ids = match want {
            Want::Commit { id, .. } => vec![id],
            want => {
                let offered = |found: git2::Reference<'_>| {
                    let name = String::from_utf8_lossy(found.name_bytes()).into_owned();
                    found.target().map(|id| Advertised { name, id })
                };
                let refs: Vec<_> = repository
                    .references()?
                    .flatten()
                    .filter_map(offered)
                    .collect();
                let targets = want.select(&refs).unwrap_or_default();
                targets.iter().map(|target| target.id).collect()
            }
        };
        let commit = |id| repository.find_object(id, None).ok()?.peel_to_commit().ok();
        let commits = ids.into_iter().filter_map(commit);
        let newest = commits.max_by_key(|commit| commit.time().seconds());
        newest
            .map(|commit| self.root_of(repository, commit.as_object(), limits))
            .transpose()
    }

    /// Whether `path`, from the root, is on disk and Git ignores it.
    pub fn ignores(&self, path: &str) -> bool {
        let is_ignored = |git: &Repository| {
            git.is_path_ignored(self.prefix().join(path))
                .unwrap_or_default()
        };
        self.root.join(path).exists() && self.repository.as_ref().is_some_and(is_ignored)
    }

    fn root_of(
        &self,
        repository: &Repository,
        object: &Object<'_>,
        limits: Limits,
    ) -> Result<Snapshot> {
        let tree = object
            .peel_to_tree()
            .map_err(|error| fault!(NotFound, "{}", error.message()))?;
        let id = match self.prefix() {
            prefix if prefix.as_os_str().is_empty() => Some(tree.id()),
            prefix => tree.get_path(prefix).ok().map(|entry| entry.id()),
        };
        let account = Account::alone(limits);
        let objects = Objects::local(repository, account.clone())?;
        let root = match id {
            Some(id) => objects::index(&objects, id, None, Deadline::after(Duration::MAX))?,
            None => Dir::new(Entries::new(&account), Origin::Other)?,
        };
        Ok(Snapshot::new(root, limits))
    }

    /// The untracked files and folders that Git ignores.
    fn ignored(&self) -> Result<HashSet<PathBuf>> {
        let Some(repository) = &self.repository else {
            return Ok(HashSet::new());
        };
        let (mut options, prefix) = (StatusOptions::new(), self.prefix());
        options
            .show(StatusShow::Workdir)
            .include_ignored(true)
            .include_untracked(true)
            .recurse_untracked_dirs(true)
            .exclude_submodules(true);
        if !prefix.as_os_str().is_empty() {
            options.pathspec(prefix).disable_pathspec_match(true);
        }
        let statuses = repository.statuses(Some(&mut options))?;
        let ignored = statuses.iter().filter(|entry| entry.status().is_ignored());
        let on_disk = |entry: git2::StatusEntry<'_>| {
            let path = Path::new(std::ffi::OsStr::from_bytes(entry.path_bytes()));
            Some(self.root.join(path.strip_prefix(prefix).ok()?))
        };
        Ok(ignored.filter_map(on_disk).collect())
    }
}

struct Walk {
    ignored: HashSet<PathBuf>,
    entries: u64,
    account: Account,
}

impl Walk {
    fn folder(&mut self, folder: &Path, depth: usize) -> Result<Arc<Dir>> {
        if depth > tree::MOST_DEPTH {
            return Err(tree::too_deep());
        }
        let mut entries = Entries::new(&self.account);
        for entry in folder.read_dir().map_err(unreadable(folder))? {
            let entry = entry.map_err(unreadable(folder))?;
            let (name, path) = (entry.file_name(), entry.path());
            if name == ".git" || self.ignored.contains(&path) {
                continue;
            }
            self.entries += 1;
            if self.entries > tree::MOST_ENTRIES {
                return Err(tree::too_many());
            }
            let metadata = entry.metadata().map_err(unreadable(&path))?;
            let node = match metadata.file_type() {
                kind if kind.is_dir() => match self.folder(&path, depth + 1)? {
                    // Git keeps no empty folder.
                    dir if dir.total_entries == 0 => continue,
                    dir => Node::Dir(dir),
                },
                kind if kind.is_symlink() => {
                    let target = path.read_link().map_err(unreadable(&path))?;
                    Node::Link(target.to_string_lossy().into())
                }
                kind if kind.is_file() => Node::File(file(path, &metadata)),
                _ => continue,
            };
            entries.insert(&name.to_string_lossy(), node)?;
        }
        Dir::new(entries, Origin::Other)
    }
}

/// It is known by its place and its last change, as Git's index knows it.
fn file(path: PathBuf, metadata: &Metadata) -> File {
    File {
        id: ContentId::of("file on disk", |hash| {
            hash.update(&metadata.ctime().to_le_bytes());
            hash.update(&metadata.ctime_nsec().to_le_bytes());
            hash.update(path.as_os_str().as_bytes());
        }),
        size: metadata.len(),
        executable: metadata.mode() & 0o100 != 0,
        place: Place::Disk(path.into()),
    }
}
