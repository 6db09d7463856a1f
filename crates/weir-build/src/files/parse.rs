//! Parsing within a build's budget, and through its cache.

use std::sync::Arc;

use rayon::prelude::*;
use weir_yaml::{Dialect, Document, FileId, Location, Node, ParseOptions, Parsed};

use super::log::Files;
use crate::fault::Result;
use crate::meter::{Loan, NODE_BYTES};
use crate::shared::digest;
use crate::warning::WarningKind;

/// A shorter text is parsed sooner than it is handed to another thread.
const PARALLEL_BYTES: usize = 32 << 10;

/// The documents of a text, and what they cost.
struct Documents(Vec<Parsed>, usize);

fn count(text: &str, needle: &str) -> usize {
    memchr::memmem::find_iter(text.as_bytes(), needle).count()
}

impl Files<'_> {
    pub(crate) fn parse_options(&self, start: Location, dialect: Dialect) -> ParseOptions {
        ParseOptions {
            start,
            dialect,
            limits: self.options.limits.yaml,
        }
    }

    /// The value of each document in a manifest's `text`, null ones included.
    pub(crate) fn documents(&self, text: &str, start: Location) -> Result<Vec<Node>> {
        let options = self.parse_options(start, Dialect::Manifest);
        let documents = self.cached(text, &options, || {
            let _list = (self.meter).borrow(count(text, "\n---") * 4 * NODE_BYTES, start)?;
            let documents = weir_yaml::documents(text, &options)?;
            let parse = |document: &Document<'_>| self.parse(document, &options);
            if text.len() < PARALLEL_BYTES || !self.is_parallel() {
                return documents.iter().map(parse).collect();
            }
            // One task each, since the few huge documents of a file, its CRDs, tend to stand together.
            // Collecting every outcome first makes the reported error the earliest one.
            let outcomes: Vec<_> = documents.par_iter().with_max_len(1).map(parse).collect();
            outcomes.into_iter().collect()
        })?;
        for at in documents.0.iter().filter_map(|parsed| parsed.unread) {
            let message =
                "text from here to the next `---` line is ignored, since the document has ended";
            self.warn(at, WarningKind::Ignored, message);
        }
        Ok(documents
            .0
            .iter()
            .map(|parsed| parsed.root.clone())
            .collect())
    }

    /// The first value in `text`, as kubectl reads it.
    pub(crate) fn first_value(&self, text: &str, start: Location) -> Result<Node> {
        let options = self.parse_options(start, Dialect::Kubectl);
        let parse = || Ok(vec![self.parse(&Document::whole(text), &options)?]);
        Ok(self.cached(text, &options, parse)?.0[0].root.clone())
    }

    fn cached(
        &self,
        text: &str,
        options: &ParseOptions,
        parse: impl FnOnce() -> Result<Vec<(Parsed, usize)>>,
    ) -> Result<Arc<Documents>> {
        let ParseOptions {
            start,
            dialect,
            limits,
        } = *options;
        let entry = self
            .cache()
            .filter(|cache| start.file != FileId::default() && cache.admits(text.len()))
            .map(|cache| (cache, digest((dialect as u8, start, limits, text))));
        if let Some(known) = entry.and_then(|(cache, key)| cache.get::<Documents>(&key)) {
            self.meter.spend(known.1, start)?;
            return Ok(known);
        }
        let (parsed, sizes): (_, Vec<usize>) = parse()?.into_iter().unzip();
        let documents = Arc::new(Documents(parsed, sizes.iter().sum()));
        if let Some((cache, key)) = entry {
            cache.put(key, documents.clone(), documents.1);
        }
        Ok(documents)
    }

    fn parse(&self, document: &Document<'_>, options: &ParseOptions) -> Result<(Parsed, usize)> {
        let room = self.room_to_parse(document.text, options.start)?;
        let parsed = document.parse(options)?;
        drop(room);
        let bytes = parsed.root.size().nodes * NODE_BYTES;
        self.meter.spend(bytes, parsed.root.at)?;
        Ok((parsed, bytes))
    }

    /// Borrows the most that parsing one document can take, since that cannot be stopped midway.
    pub(crate) fn room_to_parse(&self, text: &str, at: Location) -> Result<Loan<'_>> {
        // Every node, and every edit that guards the parser, needs one of these or follows one that has.
        let is_mark = |byte: &u8| {
            b",:-?[{'\t"
                .iter()
                .fold(false, |any, mark| any | (mark == byte))
        };
        // Sums that fit a byte, so that the compiler makes vector code of them.
        let in_chunk = |chunk: &[u8]| {
            chunk
                .iter()
                .fold(0_u8, |sum, byte| sum.wrapping_add(is_mark(byte).into()))
        };
        let chunks = text.as_bytes().chunks(128);
        let marks: usize = chunks.map(|chunk| usize::from(in_chunk(chunk))).sum();
        // An alias shares what it names, but `<<` copies it.
        let merges = count(text, "<<") + count(text, "!merge");
        let copies = (merges.saturating_mul(marks)).min(self.options.limits.yaml.alias_nodes);
        let nodes = copies.saturating_add(2 * marks);
        (self.meter).borrow(
            nodes
                .saturating_mul(NODE_BYTES)
                .saturating_add(2 * text.len()),
            at,
        )
    }

    /// Spends what settings take once they are read, when their paths and selectors are split up.
    pub(crate) fn spend_on_settings(&self, node: &Node) -> Result<()> {
        fn parts(node: &Node) -> usize {
            let own = node.text().bytes().filter(|byte| b"/.,".contains(byte));
            let values = node.entries().iter().map(|entry| &entry.value);
            own.count() + node.items().iter().chain(values).map(parts).sum::<usize>()
        }
        let bytes = self.meter.weigh(node) + parts(node) * NODE_BYTES;
        self.meter.spend(bytes, node.at)
    }
}
