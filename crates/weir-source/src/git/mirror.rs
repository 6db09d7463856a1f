//! What is kept of one remote: packs without history, which are replaced and never repaired.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use git2::{Oid, Repository};

use super::ancestry::{self, Verdict};
use super::pack::Packs;
use super::reference::{Target, Want, branches_and_tags};
use super::transport::Session;
use super::{Commit, Job, Objects, commit};
use crate::error::fault;
use crate::net::Endpoint;
use crate::snapshot::tree::Dir;
use crate::{Error, ErrorKind, Result};

/// Each fetch adds a pack. Past this many, one whole fetch into a new store replaces them.
const MOST_PACKS: usize = 32;
/// So many bytes of earlier commits are never worth a whole fetch.
const SPARE_BYTES: u64 = 512 << 10;

#[derive(Default)]
pub(super) struct Mirror {
    store: Option<Store>,
}

impl Mirror {
    /// Lists the remote's refs, and downloads what `want` selects unless it is here.
    pub(super) fn sync(&mut self, endpoint: &Endpoint, want: &Want, job: &Job) -> Result<Commit> {
        if let Some(path) = endpoint.address.local_path() {
            return read_local(&path, want, job);
        }
        self.store.take_if(|store| !store.is_intact());
        let mut used = self
            .store
            .as_ref()
            .is_some_and(|store| !store.packs.sizes().is_empty());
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
                // Sources that each kept half of what they need would all be refused for ever.
                Err(ErrorKind::Crowded) if store.last.is_none() => {
                    self.store = None;
                    return outcome;
                }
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
            .and_then(|store| store.load(target, job).ok())
            .map_or_else(
                || self.sync(endpoint, &Want::Commit { id, branch: None }, job),
                Ok,
            )
    }
}

/// A repository on this machine is read where it is.
fn read_local(path: &Path, want: &Want, job: &Job) -> Result<Commit> {
    let repository =
        Repository::open(path).map_err(|error| fault!(NotFound, "{}", error.message()))?;
    let objects = Objects::local(&repository, job.account.clone())?;
    Commit::load(&objects, want.select_local(&repository)?, None, job)
}

struct Store {
    packs: Arc<Packs>,
    objects: Arc<Objects>,
    /// The next fetch names this commit, and the server leaves out what it shares.
    last: Option<(Oid, Arc<Dir>)>,
    /// The last answer to whether a commit is on its branch.
    verdict: Option<Verdict>,
}

impl Store {
    fn create(job: &Job) -> Result<Self> {
        let packs = Arc::new(Packs::create(job)?);
        Ok(Self {
            objects: Objects::fetched(packs.clone(), job.account.clone()),
            packs,
            last: None,
            verdict: None,
        })
    }

    fn is_intact(&self) -> bool {
        !self.objects.is_damaged() && self.packs.is_intact()
    }

    /// Whether it takes half as much again as a whole fetch would. It is replaced well before the
    /// disk is full, because the last snapshot keeps it there while its successor is fetched.
    fn is_overgrown(&self, job: &Job) -> bool {
        let sizes = self.packs.sizes();
        let (first, all) = (
            sizes.first().copied().unwrap_or(0),
            sizes.iter().sum::<u64>(),
        );
        // The first pack was a whole fetch, and the files may have shrunk since.
        let whole = match &self.last {
            Some((_, tree)) if sizes.len() > 1 => first.min(tree.total_bytes),
            _ => first,
        };
        sizes.len() >= MOST_PACKS
            || all > job.limits.snapshot_bytes
            || all - whole > SPARE_BYTES.max(whole / 2)
    }

    fn sync(
        &mut self,
        endpoint: &Endpoint,
        want: &Want,
        shallow: bool,
        job: &Job,
    ) -> Result<Commit> {
        let open = || Session::open(endpoint, |offered| want.concerns(offered), job);
        let session = open()?;
        let targets = want.select(&session.refs)?;
        let mut session = self.check_branch(want, session, open, job)?;
        let mut missing = Vec::from_iter(&targets);
        missing.retain(|target| !self.objects.contains(target.id));
        if !missing.is_empty() {
            self.download(&mut session, &missing, shallow, job)?;
        }
        drop(session);
        let target = (targets.into_iter())
            .max_by_key(|target| commit::time(&self.objects, target.id, job))
            .filter(|target| self.objects.contains(target.id));
        self.load(target.ok_or_else(|| want.not_found())?, job)
    }

    /// Fails if a commit is not on the branch that it must be on. A session allows one download,
    /// so the one that is returned may be new.
    fn check_branch(
        &mut self,
        want: &Want,
        mut session: Session,
        open: impl Fn() -> Result<Session>,
        job: &Job,
    ) -> Result<Session> {
        let Some((commit, branch)) = want.on_branch(&session.refs) else {
            return Ok(session);
        };
        let (tip, name) = (branch.id, branch.name.clone());
        let holds = match self.verdict.filter(|known| known.commit == commit) {
            _ if tip == commit => true,
            Some(known) if known.tip == tip => known.holds,
            known => {
                // A branch that has only moved on costs only its new commits.
                let nearest = known
                    .filter(|known| known.holds)
                    .map_or(commit, |known| known.tip);
                let holds = ancestry::descends(session, tip, nearest, job)?
                    || (nearest != commit && ancestry::descends(open()?, tip, commit, job)?);
                session = open()?;
                holds
            }
        };
        self.verdict = Some(Verdict { commit, tip, holds });
        holds.then_some(session).ok_or_else(|| {
            fault!(
                NotFound,
                "unable to resolve commit object for '{commit}': object not found in '{name}'"
            )
        })
    }

    /// Unless `shallow`, the whole history of all branches and tags is searched for the targets.
    fn download(
        &self,
        session: &mut Session,
        targets: &[&Target],
        shallow: bool,
        job: &Job,
    ) -> Result<()> {
        if self.is_overgrown(job) {
            return Err(Error::storage("the repository is due to be replaced"));
        }
        let ask_for = |target: &&Target| {
            let by_hash = session.serves_hashes().then_some(target.id);
            let id = target.offered_as(&session.refs).or(by_hash);
            id.ok_or_else(|| fault!(InvalidData, "the server hands out no commit by its hash"))
        };
        let mut wanted = match shallow {
            true => targets.iter().map(ask_for).collect::<Result<_>>()?,
            false => branches_and_tags(&session.refs),
        };
        wanted.sort();
        wanted.dedup();
        let known = self.last.as_ref().map(|(id, _)| *id);
        let download = |pack: &File| session.download(&wanted, known, shallow, pack);
        self.packs.add(download, job.deadline)
    }

    fn load(&mut self, target: Target, job: &Job) -> Result<Commit> {
        let previous = self.last.as_ref().map(|(_, tree)| tree);
        let commit = Commit::load(&self.objects, target, previous, job)?;
        self.last = Some((commit.id, commit.tree.clone()));
        Ok(commit)
    }
}
