use std::borrow::Cow;
use std::ops::Range;

use crate::compose::Composer;
use crate::{Error, Event, FileId, Location, Node, ParseOptions, Problem, block, event};

/// The text in `bytes`: UTF-8, or what a byte order mark says. The mark is dropped.
pub fn decode(bytes: &[u8], file: FileId) -> Result<Cow<'_, str>, Error> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if !malformed {
        return Ok(text);
    }
    let before = &text[..text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0)];
    Err(Problem::Encoding.at(Location {
        file,
        line: 1 + count_lines(before),
    }))
}

fn count_lines(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

/// The text between two `---` lines, not yet parsed. Documents can be parsed in parallel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document<'a> {
    /// Its text.
    pub text: &'a str,
    /// Its bytes in the text that was split. A `---` on the first line is part of the first document.
    pub span: Range<usize>,
    pub(crate) lines_before: u32,
}

/// A parsed [`Document`].
#[derive(Debug, Clone)]
pub struct Parsed {
    /// Its value; null if it has none.
    pub root: Node,
    /// Where text follows the end of the value with no `---` line between. kustomize drops it.
    pub unread: Option<Location>,
}

impl<'a> Document<'a> {
    /// All of `text` as one document, so that only its first value is read.
    pub fn whole(text: &'a str) -> Self {
        Self {
            text,
            span: 0..text.len(),
            lines_before: 0,
        }
    }

    /// Its first line.
    pub(crate) fn start(&self, options: &ParseOptions) -> Location {
        Location {
            line: options.start.line.max(1).saturating_add(self.lines_before),
            ..options.start
        }
    }

    /// Builds the tree, with aliases and `<<` expanded. `options` are those of the whole text.
    pub fn parse(&self, options: &ParseOptions) -> Result<Parsed, Error> {
        if let Some(root) = block::parse(self.text, self.start(options), options) {
            return Ok(Parsed { root, unread: None });
        }
        let (composer, unread) = event::read(self, options, || Composer::new(options))?;
        Ok(Parsed {
            root: composer.finish(),
            unread,
        })
    }

    /// The events that [`parse`](Self::parse) builds from, with their byte spans.
    pub fn events(&self, options: &ParseOptions) -> Result<Vec<Event>, Error> {
        self.fold(options, Vec::new, Vec::push)
    }

    /// Passes each event to `step` and keeps none, for a text too large to hold as a tree. A text
    /// may be read twice, and each reading begins with `start`.
    pub fn fold<S>(
        &self,
        options: &ParseOptions,
        start: impl Fn() -> S,
        step: impl Fn(&mut S, Event),
    ) -> Result<S, Error> {
        let ((state, _), _) = event::read(self, options, || (start(), &step))?;
        Ok(state)
    }
}

/// Splits `text` at its `---` lines as kustomize does, before any parsing.
pub fn documents<'a>(text: &'a str, options: &ParseOptions) -> Result<Vec<Document<'a>>, Error> {
    let after_return = hidden_separator(text).map(|offset| (offset, Problem::CarriageReturn));
    // The parser ends a line at each of these too.
    let after_unicode = || {
        let find = |line| memchr::memmem::find(text.as_bytes(), str::as_bytes(line));
        let offset = ["\u{85}---", "\u{2028}---", "\u{2029}---"]
            .into_iter()
            .find_map(find)?;
        Some((offset, Problem::UnicodeLineBreak))
    };
    if let Some((offset, problem)) = after_return.or_else(after_unicode) {
        let line = options.start.line.max(1) + count_lines(&text[..offset]);
        return Err(problem.at(Location {
            line,
            ..options.start
        }));
    }
    let mut documents = Vec::new();
    let (mut start, mut lines_before) = (0, 0);
    let mut push = |span: Range<usize>| {
        let text = &text[span.clone()];
        documents.push(Document {
            text,
            span,
            lines_before,
        });
        lines_before += count_lines(text) + 1;
        lines_before
    };
    while let Some(found) = memchr::memmem::find(&text.as_bytes()[start..], b"\n---") {
        let end = start + found + 1;
        let Some((trailer, _)) = text[end + 3..].split_once('\n') else {
            break;
        };
        let separator_line = push(start..end);
        if !trailer.trim_start().starts_with('#') && !trailer.trim().is_empty() {
            let line = options.start.line.saturating_sub(1) + separator_line;
            return Err(Problem::Separator.at(Location {
                line,
                ..options.start
            }));
        }
        start = end + 3 + trailer.len() + 1;
    }
    push(start..text.len());
    Ok(documents)
}

/// The offset of a `---` line that a lone CR keeps from being seen, if it parts two documents.
fn hidden_separator(text: &str) -> Option<usize> {
    let mut returns = memchr::memchr_iter(b'\r', text.as_bytes());
    returns.find(|offset| !text[offset + 1..].starts_with('\n'))?;
    let (mut end, mut has_content, mut hidden) = (0, false, None);
    for line in text.split_inclusive(['\r', '\n']) {
        let start = end;
        end += line.len();
        let trailer = line.strip_prefix("---");
        if trailer.is_some_and(|trailer| trailer.starts_with(char::is_whitespace)) {
            let ends_in_lf = line.ends_with('\n') || text[end..].starts_with('\n');
            if has_content && (text[..start].ends_with('\r') || !ends_in_lf) {
                hidden = Some(start);
            }
        } else if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            if hidden.is_some() {
                return hidden;
            }
            has_content = true;
        }
    }
    None
}

/// Every document of `text` that is not empty or null.
///
/// Repeated keys and keys that are not strings are kept; [`Node::normalize`] refuses them.
pub fn parse(text: &str, options: &ParseOptions) -> Result<Vec<Node>, Error> {
    let mut roots = Vec::new();
    for document in documents(text, options)? {
        roots.extend(Some(document.parse(options)?.root).filter(|root| !root.is_null()));
    }
    Ok(roots)
}

/// The first value in `text`; null if there is none.
pub fn parse_first(text: &str, options: &ParseOptions) -> Result<Node, Error> {
    Ok(Document::whole(text).parse(options)?.root)
}
