//! From events to values, of which each version of a chart is passed on as soon as it is whole.

use std::collections::HashMap;
use std::io::Write;

use super::listing::{Charts, Listing};
use super::value::Value;
use super::{ParseError, Result};

const MOST_DEPTH: usize = 64;
const MOST_ROOM: usize = 16 << 20;

/// The memory for the values that are open or anchored, in an index of so many bytes.
pub(super) fn room_for(bytes: usize) -> usize {
    (64 * bytes + (64 << 10)).min(MOST_ROOM)
}

pub(super) struct Builder<W> {
    listing: Listing<W>,
    open: Vec<Open>,
    root: Value,
    anchors: HashMap<String, Value>,
    room: usize,
    /// The memory of all that is in `open`, and of all that is in `anchors`.
    pending: usize,
    anchored: usize,
    /// How much aliases may still add. Without it, a few lines could fill the disk.
    copies_left: usize,
}

struct Open {
    value: Value,
    /// The key whose value is being read.
    key: Option<String>,
    anchor: Option<String>,
    /// What was pending before the child that is being read.
    settled: usize,
}

impl<W: Write> Builder<W> {
    pub(super) fn new(listing: Listing<W>, bytes: usize) -> Self {
        Self {
            listing,
            open: Vec::new(),
            root: Value::Null,
            anchors: HashMap::new(),
            room: room_for(bytes),
            pending: 0,
            anchored: 0,
            copies_left: 4 * bytes + room_for(bytes),
        }
    }

    pub(super) fn scalar(&mut self, value: Value, anchor: Option<String>) -> Result<()> {
        self.count(&value)?;
        self.complete(value, anchor)
    }

    pub(super) fn open(&mut self, empty: Value, anchor: Option<String>) -> Result<()> {
        self.count(&empty)?;
        self.open.push(Open {
            value: empty,
            key: None,
            anchor,
            settled: self.pending,
        });
        Ok(())
    }

    pub(super) fn close(&mut self) -> Result<()> {
        match self.open.pop() {
            Some(closed) => self.complete(closed.value.merged(), closed.anchor),
            None => Ok(()),
        }
    }

    pub(super) fn alias(&mut self, name: &str) -> Result<()> {
        let value = self.anchors.get(name).cloned();
        let value =
            value.ok_or_else(|| ParseError::Invalid("an alias names no earlier anchor".into()))?;
        let left = self.copies_left.checked_sub(self.count(&value)?);
        self.copies_left =
            left.ok_or_else(|| ParseError::TooLarge("aliases make it many times its size".into()))?;
        self.complete(value, None)
    }

    pub(super) fn finish(self) -> Result<(Charts, W)> {
        self.listing.finish(&self.root)
    }

    fn count(&mut self, value: &Value) -> Result<usize> {
        let (bytes, depth) = value.measure();
        self.pending += bytes;
        if self.open.len() + depth > MOST_DEPTH {
            let cause = format!("it is nested deeper than the limit of {MOST_DEPTH}");
            return Err(ParseError::TooLarge(cause));
        }
        self.check_room().map(|()| bytes)
    }

    fn check_room(&self) -> Result<()> {
        match self.pending + self.anchored > self.room {
            true => Err(ParseError::TooLarge(format!(
                "one entry and the anchors take more memory than the limit of {} bytes",
                self.room
            ))),
            false => Ok(()),
        }
    }

    fn complete(&mut self, value: Value, anchor: Option<String>) -> Result<()> {
        if let Some(name) = anchor {
            self.anchored += name.len() + value.measure().0;
            self.check_room()?;
            self.anchors.insert(name, value.clone());
        }
        let is_passed_on = self.pass_on(&value)?;
        let Some(parent) = self.open.last_mut() else {
            self.root = value;
            return Ok(());
        };
        match (&mut parent.value, parent.key.take(), value) {
            _ if is_passed_on => self.pending = parent.settled,
            (Value::List(items), _, value) => items.push(value),
            (Value::Map(fields), Some(key), value) => fields.push((key, value)),
            (_, _, Value::Text(key)) => parent.key = Some(key),
            _ => parent.key = Some(String::new()),
        }
        if parent.key.is_none() {
            parent.settled = self.pending;
        }
        Ok(())
    }

    /// Gives the listing a version, a chart or all the entries, with whatever is still in them.
    /// What is under an anchor stays until that is whole, since an alias may need it.
    fn pass_on(&mut self, value: &Value) -> Result<bool> {
        let Some((root, below)) = self
            .open
            .split_first()
            .filter(|(_, below)| below.len() <= 2)
        else {
            return Ok(false);
        };
        let in_entries = root
            .key
            .as_ref()
            .is_some_and(|key| key.eq_ignore_ascii_case("entries"));
        if !in_entries || below.iter().any(|open| open.anchor.is_some()) {
            return Ok(false);
        }
        match below {
            [] => {
                for (name, versions) in value.fields() {
                    self.listing.end_chart(name, versions.items())?;
                }
            }
            [
                Open {
                    key: Some(name), ..
                },
            ] => self.listing.end_chart(name, value.items())?,
            [
                Open {
                    key: Some(name), ..
                },
                Open {
                    value: Value::List(_),
                    ..
                },
            ] => {
                self.listing.version(name, value)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
