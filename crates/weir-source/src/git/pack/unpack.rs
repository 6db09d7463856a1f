//! From an entry to its object, through any chain of deltas, with room made for it first.

use std::io::{self, Read};

use bytes::Bytes;
use git2::{ObjectType, Oid};

use super::delta::{self, Sizes};
use super::file::{Entry, Form, invalid};
use super::{Pack, Packs};
use crate::error::fault;
use crate::memory::Loaded;
use crate::net::Deadline;
use crate::{Error, Result};

/// Git makes chains of up to 4,095, and each later pack may add to one.
const LONGEST_CHAIN: usize = 10_000;

pub(super) struct Unpacked {
    pub(super) kind: ObjectType,
    pub(super) content: Loaded,
    /// The offset of the next entry.
    pub(super) end: u64,
}

/// A delta, and where its base is.
struct Link<'a> {
    entry: Entry<'a>,
    size: u64,
    base: (u64, u64),
}

/// What the first delta of a chain applies to.
enum Start<'a> {
    Entry(Entry<'a>),
    Cached(Bytes),
}

impl Packs {
    /// `None` if the chain leads to an object that `locate` does not know.
    pub(super) fn unpack<'a>(
        &self,
        (mut pack, mut offset): (&'a Pack, u64),
        locate: impl Fn(Oid) -> Option<(&'a Pack, u64)>,
        deadline: Deadline,
    ) -> Result<Option<Unpacked>> {
        // Headers first, so that all the room is asked for at once. Two readers that each held a
        // part could wait for each other.
        let (mut chain, mut room) = (Vec::new(), 0);
        let (kind, start) = loop {
            deadline.check()?;
            let entry = Entry::at(pack.file(), offset).map_err(unreadable)?;
            self.admit(entry.size)?;
            (pack, offset) = match entry.form {
                Form::Whole(kind) => {
                    room = room.max(entry.size);
                    break (kind, Start::Entry(entry));
                }
                _ if chain.len() == LONGEST_CHAIN => {
                    return Err(unreadable(invalid("a chain of deltas is too long")));
                }
                Form::DeltaOfEntry(base) => (pack, base),
                Form::DeltaOfObject(id) => match locate(id) {
                    Some(base) => base,
                    None => return Ok(None),
                },
            };
            let sizes = Sizes::read(&mut entry.inflate()).map_err(unreadable)?;
            self.admit(sizes.base.max(sizes.result))?;
            room = room.max(sizes.base + sizes.result);
            let (size, base) = (sizes.result, (pack.serial, offset));
            chain.push(Link { entry, size, base });
            if let Some((kind, content)) = self.bases.get(base) {
                break (kind, Start::Cached(content));
            }
        };

        let _room = self.account.borrow_by(room, deadline)?;
        let (mut content, mut end) = match start {
            Start::Entry(entry) => whole(&entry).map_err(unreadable)?,
            Start::Cached(content) => (content, 0),
        };
        for link in chain.iter().rev() {
            deadline.check()?;
            self.bases.put(link.base, kind, &content);
            (content, end) = link.apply(&content).map_err(unreadable)?;
        }
        let bytes = content.into();
        let content = Loaded { bytes, _room };
        Ok(Some(Unpacked { kind, content, end }))
    }

    pub(super) fn admit(&self, size: u64) -> Result<()> {
        if size > self.largest {
            let what = "a file in the repository";
            return Err(Error::too_large(what, "Git object", self.largest));
        }
        Ok(())
    }
}

impl Link<'_> {
    fn apply(&self, base: &[u8]) -> io::Result<(Bytes, u64)> {
        let mut delta = self.entry.inflate();
        let result = delta::apply(base, &mut delta, self.size)?;
        Ok((result.into(), delta.finish()?))
    }
}

fn whole(entry: &Entry) -> io::Result<(Bytes, u64)> {
    let mut content = vec![0; usize::try_from(entry.size).map_err(io::Error::other)?];
    let mut data = entry.inflate();
    data.read_exact(&mut content)?;
    Ok((content.into(), data.finish()?))
}

pub(super) fn unreadable(error: io::Error) -> Error {
    match error.kind() {
        _ if error.raw_os_error().is_some() => Error::storage(error),
        io::ErrorKind::UnexpectedEof => fault!(InvalidData, "a pack ends early"),
        _ => fault!(InvalidData, "a pack is not valid: {error}"),
    }
}
