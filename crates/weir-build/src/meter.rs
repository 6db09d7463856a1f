//! What a build may spend: memory, of a budget that concurrent builds share, and its caller's patience.
//!
//! Memory is estimated from the data, so one input always costs the same. A shared subtree counts
//! each time that it appears, since whoever prints or sends the objects has to write it out.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use weir_yaml::{Kind, Location, Node};

use crate::fault::{Cause, Fault, Refusal, Result};
use crate::options::Options;
use crate::shared::Shared;

/// A node in a tree, with its share of the collection around it.
pub(crate) const NODE_BYTES: usize = 64;
/// A mapping as JSON data, whose B-tree has room for eleven entries from the start.
pub(crate) const MAP_BYTES: usize = 640;
/// The most that one compiled regular expression takes.
const PATTERN_BYTES: usize = 1 << 20;
/// A build is small, and never refused because of others, while it has this share of the limit.
const SMALL_SHARE: usize = 128;

#[derive(Debug)]
pub(crate) struct Meter {
    limit: usize,
    spent: AtomicUsize,
    shared: Option<Arc<Shared>>,
    cancel: Arc<AtomicBool>,
    /// It stands for good, so that no caller can take it for a reason to try another way.
    refusal: OnceLock<(Refusal, Location)>,
}

/// Memory that is needed only until this is dropped.
#[must_use]
pub(crate) struct Loan<'a> {
    meter: &'a Meter,
    bytes: usize,
}

impl Meter {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            limit: options.limits.memory_bytes,
            spent: 0.into(),
            shared: options.shared.clone(),
            cancel: options.cancel.clone(),
            refusal: OnceLock::new(),
        }
    }

    pub(crate) fn spent(&self) -> usize {
        self.spent.load(Relaxed)
    }

    /// Fails if the build must stop.
    pub(crate) fn check(&self) -> Result<()> {
        match self.refusal.get() {
            Some((refusal, at)) => Err(Cause::Refused(*refusal).at(*at)),
            None if self.cancel.load(Relaxed) => {
                Err(self.refuse(Refusal::Cancelled, Location::default()))
            }
            None => Ok(()),
        }
    }

    fn refuse(&self, refusal: Refusal, at: Location) -> Box<Fault> {
        let (refusal, at) = *self.refusal.get_or_init(|| (refusal, at));
        Cause::Refused(refusal).at(at)
    }

    /// Counts `bytes` for the rest of the build. `at` is the line to blame.
    pub(crate) fn spend(&self, bytes: usize, at: Location) -> Result<()> {
        self.check()?;
        if bytes == 0 {
            return Ok(());
        }
        let own = self.spent().saturating_add(bytes);
        if own > self.limit {
            return Err(self.refuse(Refusal::TooLarge(self.limit), at));
        }
        if let Some(shared) = &self.shared {
            let admit = |all: usize| {
                Some(all.saturating_add(bytes))
                    .filter(|all| *all <= self.limit || self.is_small(own))
            };
            (shared.spent.fetch_update(Relaxed, Relaxed, admit))
                .map_err(|_| self.refuse(Refusal::Crowded(self.limit), at))?;
        }
        self.spent.fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn is_small(&self, bytes: usize) -> bool {
        bytes <= self.limit / SMALL_SHARE
    }

    fn refund(&self, bytes: usize) {
        self.spent.fetch_sub(bytes, Relaxed);
        if let Some(shared) = &self.shared {
            shared.spent.fetch_sub(bytes, Relaxed);
        }
    }

    pub(crate) fn borrow(&self, bytes: usize, at: Location) -> Result<Loan<'_>> {
        self.spend(bytes, at)?;
        Ok(Loan { meter: self, bytes })
    }

    /// Borrows room to compile those of `patterns` that are more than plain text.
    pub(crate) fn borrow_for_patterns<'p>(
        &self,
        patterns: impl Iterator<Item = &'p str>,
        at: Location,
    ) -> Result<Loan<'_>> {
        // Without a count, a class or an escape, a pattern compiles in proportion to its text.
        let cost = |text: &str| match text {
            _ if text.contains(['{', '[', '\\']) => PATTERN_BYTES,
            _ => PATTERN_BYTES.min(text.len() << 10),
        };
        let is_plain = |text: &&str| !text.contains(|c| r"\+*?()|[]{}^$".contains(c));
        self.borrow(patterns.filter(|text| !is_plain(text)).map(cost).sum(), at)
    }

    /// What `node` costs as a tree, as JSON data and as printed text. The walk ends past the limit.
    pub(crate) fn weigh(&self, node: &Node) -> usize {
        let mut total = 0;
        self.add_weight(node, 0, &mut total);
        total
    }

    fn add_weight(&self, node: &Node, indent: usize, total: &mut usize) {
        let text = node.text();
        *total += NODE_BYTES + indent + 3 * text.len();
        // Each line of a long value is indented too. That matters only where it is nested deeply.
        if indent > NODE_BYTES {
            *total += indent * text.bytes().filter(u8::is_ascii_whitespace).count();
        }
        if *total > self.limit || node.kind() == Kind::Scalar {
            return;
        }
        *total += MAP_BYTES * usize::from(node.kind() == Kind::Map);
        for item in node.items() {
            self.add_weight(item, indent + 2, total);
        }
        for entry in node.entries() {
            self.add_weight(&entry.key, indent, total);
            self.add_weight(&entry.value, indent + 2, total);
        }
    }

    /// Runs `edit`, and spends what it adds to `node`.
    pub(crate) fn edit(
        &self,
        node: &mut Node,
        edit: impl FnOnce(&mut Node) -> Result<()>,
    ) -> Result<()> {
        let before = self.weigh(node);
        edit(node)?;
        self.spend(self.weigh(node).saturating_sub(before), node.at)
    }

    /// Ends the build, whose result takes `bytes`. A large one keeps them until this is dropped.
    pub(crate) fn settle(&self, bytes: usize) -> Result<()> {
        self.spend(bytes.saturating_sub(self.spent()), Location::default())?;
        self.shrink_to(bytes);
        Ok(())
    }

    pub(crate) fn shrink_to(&self, bytes: usize) {
        self.refund(
            self.spent()
                .saturating_sub(if self.is_small(bytes) { 0 } else { bytes }),
        );
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.refund(self.spent());
    }
}

impl Loan<'_> {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn add(&mut self, bytes: usize, at: Location) -> Result<()> {
        self.meter.spend(bytes, at)?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.meter.refund(self.bytes);
    }
}
