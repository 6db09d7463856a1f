//! What is kept of one remote: a bare, shallow repository that is replaced and never repaired.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use git2::{ObjectType, Oid, Repository, RepositoryInitOptions};

use super::reference::{Target, Want};
use super::transport::Session;
use super::{Job, Objects, objects};
use crate::error::fault;
use crate::net::Endpoint;
use crate::snapshot::tree::Dir;
use crate::{Error, ErrorKind, Result};

/// Each fetch adds a pack. Past this many, one whole fetch into a new repository replaces them.
const MOST_PACKS: usize = 32;

/// A commit with its tree, and the ref that led to it.
#[derive(Clone)]
pub(crate) struct Commit {
    pub(crate) id: Oid,
    pub(crate) signed: Option<Signed>,
    /// The ref's full name, unless the commit was asked for by its hash.
    pub(crate) name: Option<String>,
    /// The id and the whole text of the annotated tag that the ref names.
    pub(crate) tag: Option<(Oid, Vec<u8>)>,
    pub(super) subject: String,
    pub(super) tree: Arc<Dir>,
}

/// A signature, and the bytes that it covers.
#[derive(Clone)]
pub(crate) struct Signed {
    pub(crate) signature: Vec<u8>,
    pub(crate) payload: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Mirror {
    store: Option<Store>,
}

impl Mirror {
    /// Lists the remote's refs, and downloads what `want` selects unless it is here.
    pub(super) fn sync(&mut self, endpoint: &Endpoint, want: &Want, job: &Job) -> Result<Commit> {
        if let Some(path) = endpoint.address.local_path() {
            return Store::read_local(&path, want, job);
        }
        self.store.take_if(|store| !store.is_intact());
        let mut used = self
            .store
            .as_ref()
            .is_some_and(|store| !store.files.is_empty());
        let mut shallow = true;
        loop {
            let store = match &mut self.store {
                Some(store) => store,
                empty => empty.insert(Store::create(job)?),
            };
            let outcome = store.sync(endpoint, want, shallow, job);
            match outcome.as_ref().map_err(Error::kind) {
                // What is already here may be the cause, so try once with nothing.
                Err(ErrorKind::Storage | ErrorKind::InvalidData) if used => used = false,
                // Not every server hands out a commit by its hash.
                Err(ErrorKind::InvalidData) if shallow && want.is_hash() => shallow = false,
                _ => return outcome,
            }
            self.store = None;
        }
    }

    /// Like [`sync`](Self::sync) for a hash, but asks the remote nothing if the commit is here.
    pub(super) fn pinned(&mut self, endpoint: &Endpoint, id: Oid, job: &Job) -> Result<Commit> {
        let store = self.store.as_mut();
        let cached = store.filter(|store| store.is_intact() && store.objects.contains(id));
        let target = Target { name: None, id };
        cached
            .and_then(|store| store.load(&store.open().ok()?, target, job).ok())
            .map_or_else(
                || self.sync(endpoint, &Want::Commit { id, branch: None }, job),
                Ok,
            )
    }
}

struct Store {
    path: PathBuf,
    objects: Arc<Objects>,
    /// The packs and their indexes as they were written. libgit2 maps them and trusts them.
    files: BTreeSet<(PathBuf, u64, Option<SystemTime>)>,
    last_tree: Option<Arc<Dir>>,
}

impl Store {
    fn create(job: &Job) -> Result<Self> {
        let dir = job.folder.subfolder()?;
        let path = dir.path().to_owned();
        let mut options = RepositoryInitOptions::new();
        Repository::init_opts(&path, options.bare(true).external_template(false))?;
        Ok(Self::new(
            Objects::open(&path, Some((dir, job.folder.clone())))?,
            path,
        ))
    }

    fn new(objects: Arc<Objects>, path: PathBuf) -> Self {
        Self {
            path,
            objects,
            files: BTreeSet::new(),
            last_tree: None,
        }
    }

    /// A repository on this machine is read where it is.
    fn read_local(path: &Path, want: &Want, job: &Job) -> Result<Commit> {
        let repository =
            Repository::open(path).map_err(|error| fault!(NotFound, "{}", error.message()))?;
        let target = want.select_local(&repository)?;
        let objects = Objects::open(repository.commondir(), None)?;
        Self::new(objects, path.to_owned()).load(&repository, target, job)
    }

    fn open(&self) -> Result<Repository> {
        Repository::open_bare(&self.path).map_err(|error| Error::storage(error.message()))
    }

    fn pack_files(&self) -> BTreeSet<(PathBuf, u64, Option<SystemTime>)> {
        let files = self.path.join("objects/pack").read_dir();
        let describe = |file: std::fs::DirEntry| {
            let metadata = file.metadata().ok()?;
            Some((file.path(), metadata.len(), metadata.modified().ok()))
        };
        files
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(describe)
            .collect()
    }

    fn is_intact(&self) -> bool {
        !self.objects.is_damaged() && self.path.exists() && self.pack_files() == self.files
    }

    fn is_full(&self, job: &Job) -> bool {
        let bytes: u64 = self.files.iter().map(|(_, size, _)| size).sum();
        self.files.len() >= 2 * MOST_PACKS || bytes > job.limits.snapshot_bytes
    }

    fn sync(
        &mut self,
        endpoint: &Endpoint,
        want: &Want,
        shallow: bool,
        job: &Job,
    ) -> Result<Commit> {
        let repository = self.open()?;
        let session = Session::open(&repository, endpoint, job)?;
        let refs = session.refs()?;
        let targets = want.select(&refs)?;
        let missing = targets
            .iter()
            .filter(|target| !self.objects.contains(target.id));
        let mut wanted: Vec<_> = missing.map(|target| target.refspec(&refs)).collect();
        let moved = !wanted.is_empty();
        if moved {
            if self.is_full(job) {
                return Err(Error::storage("the repository is due to be replaced"));
            }
            if !shallow {
                wanted = vec![
                    "refs/heads/*:refs/heads/*".into(),
                    "refs/tags/*:refs/tags/*".into(),
                ];
            }
            let outcome = session.download(&wanted, shallow);
            self.files = self.pack_files();
            outcome?;
        }
        let commit_time = |target: &Target| {
            let commit = repository
                .find_object(target.id, None)
                .ok()?
                .peel_to_commit();
            Some(commit.ok()?.time().seconds())
        };
        let target = targets.into_iter().max_by_key(commit_time);
        let target = target.filter(|target| self.objects.contains(target.id));
        let commit = self.load(&repository, target.ok_or_else(|| want.not_found())?, job)?;
        if moved {
            // The next fetch names this commit, and the server leaves out what it shares.
            repository.reference("refs/heads/last", commit.id, true, "")?;
        }
        Ok(commit)
    }

    fn load(&mut self, repository: &Repository, target: Target, job: &Job) -> Result<Commit> {
        if self.objects.size(target.id)? > job.limits.file_bytes {
            return Err(Error::too_large(
                "the commit's text",
                "file",
                job.limits.file_bytes,
            ));
        }
        let object = repository.find_object(target.id, None)?;
        let commit = object.peel_to_commit();
        let commit = commit.map_err(|_| fault!(NotFound, "{} is not a commit", target.id))?;
        let tag = (object.kind() == Some(ObjectType::Tag)).then(|| self.objects.read(target.id));
        let signed = repository.extract_signature(&commit.id(), None).ok();
        let tree = objects::index(
            repository,
            &self.objects,
            commit.tree_id(),
            self.last_tree.as_ref(),
        )?;
        self.last_tree = Some(tree.clone());
        Ok(Commit {
            id: commit.id(),
            signed: signed.map(|(signature, payload)| Signed {
                signature: signature.to_vec(),
                payload: payload.to_vec(),
            }),
            name: target.name,
            tag: tag.transpose()?.map(|text| (target.id, text)),
            subject: subject(commit.message_bytes()),
            tree,
        })
    }
}

/// The first line, cut as Flux cuts it for an event.
fn subject(message: &[u8]) -> String {
    let message = String::from_utf8_lossy(message);
    let line = message.lines().next().unwrap_or_default();
    match line.char_indices().nth(50) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}
