//! Reading a commit, and the tags that lead to it.

use std::sync::Arc;

use git2::{ObjectType, Oid};

use super::reference::{Target, full_hash};
use super::{Job, Objects, objects};
use crate::error::fault;
use crate::memory::{Loaded, Loan};
use crate::snapshot::tree::Dir;
use crate::{Error, Result};

/// Tags of tags are rare, and nothing else bounds them.
const MOST_TAGS: usize = 32;
/// How often a text is in memory at worst, while its signature is checked.
const COPIES: u64 = 6;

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
    _memory: Arc<Loan>,
}

/// A signature, and the bytes that it covers.
#[derive(Clone)]
pub(crate) struct Signed {
    pub(crate) signature: Vec<u8>,
    pub(crate) payload: Vec<u8>,
}

impl Commit {
    /// Folders that `previous` has too are shared with it.
    pub(super) fn load(
        objects: &Arc<Objects>,
        target: Target,
        previous: Option<&Arc<Dir>>,
        job: &Job,
    ) -> Result<Self> {
        let (id, text) = peel(objects, target.id, job)?;
        let tag = (id != target.id).then(|| objects.read(target.id, job.deadline));
        let tag = tag.transpose()?.map(|(_, text)| text.bytes);
        let length = text.bytes.len() + tag.as_ref().map_or(0, Vec::len);
        let memory = job.account.borrow(COPIES * length as u64)?;
        let tree = first_id(&text.bytes, "tree ")?;
        Ok(Self {
            id,
            signed: signed(&text.bytes),
            name: target.name,
            tag: tag.map(|text| (target.id, text)),
            subject: subject(&text.bytes),
            tree: objects::index(objects, tree, previous, job.deadline)?,
            _memory: Arc::new(memory),
        })
    }
}

/// When the commit that `id` leads to was made, in seconds.
pub(super) fn time(objects: &Objects, id: Oid, job: &Job) -> Option<i64> {
    let (_, text) = peel(objects, id, job).ok()?;
    let committer = headers(&text.bytes).find(|line| line.starts_with(b"committer "))?;
    let seconds = committer.rsplit(|byte| *byte == b' ').nth(1)?;
    str::from_utf8(seconds).ok()?.parse().ok()
}

/// The commits that `id` was made from.
pub(super) fn parents(objects: &Objects, id: Oid, job: &Job) -> Result<Vec<Oid>> {
    let (_, text) = peel(objects, id, job)?;
    let lines = headers(&text.bytes).filter(|line| line.starts_with(b"parent "));
    lines.map(|line| first_id(line, "parent ")).collect()
}

/// The id and the text of the commit that `start` is or leads to.
fn peel(objects: &Objects, start: Oid, job: &Job) -> Result<(Oid, Loaded)> {
    let (mut id, limit) = (start, job.limits.file_bytes);
    for _ in 0..=MOST_TAGS {
        if objects.size(id)? > limit {
            return Err(Error::too_large("the commit's text", "file", limit));
        }
        match objects.read(id, job.deadline)? {
            (ObjectType::Commit, text) => return Ok((id, text)),
            (ObjectType::Tag, text) => id = first_id(&text.bytes, "object ")?,
            _ => break,
        }
    }
    Err(fault!(NotFound, "{start} is not a commit"))
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

fn headers(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines(text).take_while(|line| *line != b"\n")
}

/// A commit's first line names its tree, and a tag's its object.
fn first_id(text: &[u8], field: &str) -> Result<Oid> {
    let line = lines(text).next().unwrap_or_default();
    let id = line.strip_prefix(field.as_bytes());
    let id = id.and_then(|id| full_hash(str::from_utf8(id).ok()?.trim_end()));
    id.ok_or_else(|| fault!(InvalidData, "a commit or a tag is malformed"))
}

/// The header `gpgsig`, and all the rest. Its further lines each start with a space.
fn signed(text: &[u8]) -> Option<Signed> {
    let (mut signature, mut payload) = (Vec::new(), Vec::new());
    let (mut length, mut in_signature) = (0, false);
    for line in headers(text) {
        length += line.len();
        let start: &[u8] = if in_signature { b" " } else { b"gpgsig " };
        let part = line.strip_prefix(start);
        in_signature = part.is_some();
        match part {
            Some(part) => signature.extend_from_slice(part),
            None => payload.extend_from_slice(line),
        }
    }
    payload.extend_from_slice(&text[length..]);
    (!signature.is_empty()).then_some(Signed { signature, payload })
}

/// The message's first line, cut as Flux cuts it for an event.
fn subject(text: &[u8]) -> String {
    let mut message = lines(text).skip(headers(text).count());
    let line = message.find(|line| *line != b"\n").unwrap_or_default();
    let line = String::from_utf8_lossy(line);
    let line = line.trim_end_matches(['\r', '\n']);
    match line.char_indices().nth(50) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}
