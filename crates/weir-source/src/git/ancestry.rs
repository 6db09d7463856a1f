//! Whether a commit is on a branch. Git's protocol cannot ask that, so the history is fetched.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;

use git2::Oid;

use super::pack::Packs;
use super::transport::Session;
use super::{Job, Objects, commit};
use crate::Result;

/// Whether the history of `tip` holds a commit.
#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub(super) commit: Oid,
    pub(super) tip: Oid,
    pub(super) holds: bool,
}

/// Whether the history of `tip` holds `ancestor`. Only what came after `ancestor` is fetched, since
/// every way to it leads through that, and nothing is kept.
pub(super) fn descends(mut session: Session, tip: Oid, ancestor: Oid, job: &Job) -> Result<bool> {
    let packs = Arc::new(Packs::create(job)?);
    let download = |pack: &File| session.download_history(tip, ancestor, pack);
    packs.add(download, job.deadline)?;
    let objects = Objects::fetched(packs, job.account.clone());
    let (mut seen, mut ahead) = (HashSet::new(), vec![tip]);
    while let Some(id) = ahead.pop() {
        if id == ancestor {
            return Ok(true);
        }
        if objects.contains(id) && seen.insert(id) {
            job.deadline.check()?;
            ahead.extend(commit::parents(&objects, id, job)?);
        }
    }
    Ok(false)
}
