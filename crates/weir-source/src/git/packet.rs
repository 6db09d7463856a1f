//! The frames of Git's protocol: four hex digits of length, and a line.

use bytes::{Buf, Bytes, BytesMut};

use super::Job;
use crate::error::fault;
use crate::net::Wire;
use crate::{Error, Result};

pub(super) const FLUSH: &str = "0000";

pub(super) enum Packet {
    Line(Bytes),
    /// The end of a section.
    Flush,
    /// A pack with no frames around it follows, to the end.
    Pack,
}

/// Reads packets off a connection, up to a number of bytes.
pub(super) struct Packets {
    pub(super) wire: Wire,
    unread: BytesMut,
    /// Counts the bytes that have come, and fails past its limit.
    count: Box<dyn FnMut(u64) -> Result<()>>,
    job: Job,
}

pub(super) fn frame(line: &str) -> String {
    format!("{:04x}{line}\n", line.len() + 5)
}

impl Packets {
    pub(super) fn new(
        wire: Wire,
        job: &Job,
        count: impl FnMut(u64) -> Result<()> + 'static,
    ) -> Self {
        Self {
            wire,
            unread: BytesMut::new(),
            count: Box::new(count),
            job: job.clone(),
        }
    }

    /// Sends a request, whose answer `count` then counts.
    pub(super) fn ask(
        &mut self,
        request: &str,
        count: impl FnMut(u64) -> Result<()> + 'static,
    ) -> Result<()> {
        self.unread.clear();
        self.count = Box::new(count);
        self.job.deadline.run(self.wire.write(request.as_bytes()))
    }

    /// `None` at the end of the answer, even in the middle of a packet.
    pub(super) fn next(&mut self) -> Result<Option<Packet>> {
        if !self.fill(4)? {
            return Ok(None);
        }
        let mut length = [0; 2];
        let length = match hex::decode_to_slice(&self.unread[..4], &mut length) {
            Ok(()) => usize::from(u16::from_be_bytes(length)),
            Err(_) if self.unread.starts_with(b"PACK") => return Ok(Some(Packet::Pack)),
            Err(_) => return Err(malformed()),
        };
        match length {
            0 => {
                self.unread.advance(4);
                Ok(Some(Packet::Flush))
            }
            1..4 => Err(malformed()),
            _ if !self.fill(length)? => Ok(None),
            _ => {
                let line = self.unread.split_to(length).freeze().slice(4..);
                Ok(Some(Packet::Line(line)))
            }
        }
    }

    /// The next bytes as they are, or `None` at the end.
    pub(super) fn raw(&mut self) -> Result<Option<Bytes>> {
        Ok(self.fill(1)?.then(|| self.unread.split().freeze()))
    }

    fn fill(&mut self, length: usize) -> Result<bool> {
        while self.unread.len() < length {
            let Some(chunk) = self.job.deadline.run(self.wire.read())? else {
                return Ok(false);
            };
            (self.count)(chunk.len() as u64)?;
            self.unread.extend_from_slice(&chunk);
        }
        Ok(true)
    }
}

pub(super) fn malformed() -> Error {
    fault!(InvalidData, "the answer is not in Git's protocol")
}
