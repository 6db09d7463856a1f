//! The structure of a template: text, comments, definitions, and actions that have an `end`.

use std::collections::HashMap;

use bytes::Bytes;
use memchr::memmem;

use super::{Body, Branch, Node, Parsed, Pipeline, Source, Span, Term};
use crate::error::{Cause, Error, Place};
use crate::go::strings;
use crate::meter::{self, Held};
use crate::value::Text;

/// Levels of blocks and parentheses. Each `else if` is one.
const DEEPEST: usize = 1000;
const COUNTED_AT_ONCE: usize = 16 * 1024;

pub(super) type Result<T> = std::result::Result<T, Error>;

pub(super) fn parse(text: Bytes, file: &str) -> Result<Parsed> {
    let mut parser = Parser {
        text: &text,
        file,
        at: 0,
        action_start: 0,
        opening: memmem::Finder::new(b"{{"),
        scope: Scope::new(),
        depth: 0,
        terms: Vec::new(),
        nodes: Vec::new(),
        definitions: Vec::new(),
        defined: HashMap::new(),
        held: Held::default(),
        uncounted: 0,
    };
    if u32::try_from(text.len()).is_err() {
        return Err(parser.error("the template is too large", 0));
    }
    let (root, end) = parser.body()?;
    if end != End::Text {
        return Err(parser.error("no block is open here", parser.action_start));
    }
    parser.settle()?;
    let Parser {
        definitions, held, ..
    } = parser;
    Ok(Parsed {
        source: Source {
            text,
            line_breaks: Default::default(),
        },
        root,
        definitions,
        _held: held,
    })
}

pub(super) struct Parser<'a> {
    pub(super) text: &'a [u8],
    file: &'a str,
    pub(super) at: usize,
    pub(super) action_start: usize,
    opening: memmem::Finder<'static>,
    pub(super) scope: Scope<'a>,
    depth: usize,
    /// The terms of all open pipelines, so that each pipeline is allocated once, at its final size.
    pub(super) terms: Vec<Term>,
    /// The same for the nodes of all open blocks.
    nodes: Vec<Node>,
    definitions: Vec<(Text, Body)>,
    defined: HashMap<Text, usize>,
    held: Held,
    uncounted: usize,
}

/// The variables of one body. A variable's place in the list is its slot.
pub(super) struct Scope<'a> {
    /// Each name, and whether it has a value here. One from an `if` has none in the `else`.
    pub(super) variables: Vec<(&'a [u8], bool)>,
    pub(super) slots: usize,
    loops: usize,
}

impl Scope<'_> {
    fn new() -> Self {
        Self {
            variables: vec![(b"$", true)],
            slots: 1,
            loops: 0,
        }
    }
}

/// What ended a list of nodes.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Text,
    Block,
    Else,
}

pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

impl<'a> Parser<'a> {
    /// Quotes the action that holds `at`.
    #[cold]
    pub(super) fn error(&self, problem: &'static str, at: usize) -> Error {
        self.fail(Cause::Syntax(problem), at)
    }

    #[cold]
    pub(super) fn fail(&self, cause: Cause, at: usize) -> Error {
        let (before, after) = self.text.split_at(at.min(self.text.len()));
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        let start = self.action_start.clamp(line_start, before.len());
        let end = before.len() + memmem::find(after, b"}}").map_or(after.len(), |found| found + 2);
        let place = Place {
            file: self.file.to_owned(),
            line: 1 + memchr::memchr_iter(b'\n', before).count(),
        };
        Error::new(cause, place, &self.text[start..end])
    }

    /// Counts a part of the tree.
    #[inline]
    pub(super) fn count(&mut self, bytes: usize) -> Result<()> {
        self.uncounted += bytes;
        if self.uncounted < COUNTED_AT_ONCE {
            Ok(())
        } else {
            self.settle()
        }
    }

    fn settle(&mut self) -> Result<()> {
        let bytes = std::mem::take(&mut self.uncounted);
        let counted = self.held.add(bytes).and_then(|()| meter::spend(bytes / 64));
        counted.map_err(|limit| self.fail(limit.into(), self.at))
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST {
            return Err(self.error(
                "blocks or parentheses nest deeper than the limit of 1000 levels",
                self.at,
            ));
        }
        self.depth += 1;
        let result = meter::with_stack(|| parse(self));
        self.depth -= 1;
        result
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub(super) fn span_from(&self, start: usize) -> Span {
        Span {
            start: start as u32,
            end: self.at as u32,
        }
    }

    #[inline]
    pub(super) fn take(&mut self, prefix: &[u8]) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    /// Whether `}}` or ` -}}` is next.
    #[inline]
    pub(super) fn is_at_closing(&self) -> bool {
        matches!(
            self.rest(),
            [b'}', b'}', ..] | [b' ' | b'\t' | b'\r' | b'\n', b'-', b'}', b'}', ..]
        )
    }

    /// Stops before the space of ` -}}`. Tells whether it passed any.
    #[inline]
    pub(super) fn skip_spaces(&mut self) -> bool {
        let start = self.at;
        while self.text.get(self.at).is_some_and(|byte| is_space(*byte)) {
            self.at += 1;
        }
        self.at -= usize::from(self.at > start && self.rest().starts_with(b"-}}"));
        self.at > start
    }

    fn close_action(&mut self) -> Result<()> {
        self.skip_spaces();
        if !self.is_at_closing() {
            return Err(self.unexpected());
        } else if !self.take(b"}}") {
            self.at += 4;
            self.at += self
                .rest()
                .iter()
                .take_while(|byte| is_space(**byte))
                .count();
        }
        Ok(())
    }

    pub(super) fn unexpected(&self) -> Error {
        match self.rest().first() {
            None => self.error("the action lacks its `}}`", self.action_start),
            Some(b')') => self.error("a `)` has no `(`", self.at),
            Some(b'-') => self.error(
                "a name cannot hold `-`; use `index` for such a key",
                self.at,
            ),
            Some(b'{') => self.error("`{{` cannot stand inside an action", self.at),
            Some(_) => self.error("unexpected text in the action", self.at),
        }
    }

    fn body(&mut self) -> Result<(Body, End)> {
        let outer = std::mem::replace(&mut self.scope, Scope::new());
        let (nodes, end) = self.nodes()?;
        let slots = std::mem::replace(&mut self.scope, outer).slots;
        let is_blank = nodes.iter().all(|node| match node {
            Node::Text(span) => {
                strings::trim_space(&self.text[span.start as usize..span.end as usize]).is_empty()
            }
            _ => false,
        });
        Ok((
            Body {
                nodes,
                slots,
                is_blank,
            },
            end,
        ))
    }

    /// Up to and with an `end`, or up to the word `else`.
    fn nodes(&mut self) -> Result<(Box<[Node]>, End)> {
        let first = self.nodes.len();
        loop {
            self.count(4 * size_of::<Node>())?;
            let (start, rest) = (self.at, self.rest());
            // Most actions follow each other closely.
            let near = rest
                .iter()
                .take(12)
                .position(|byte| *byte == b'{')
                .filter(|at| rest[*at..].starts_with(b"{{"));
            let opening = near.or_else(|| self.opening.find(rest));
            let mut text = &rest[..opening.unwrap_or(rest.len())];
            self.at += text.len();
            self.action_start = self.at;
            if self.take(b"{{") && matches!(self.rest(), [b'-', next, ..] if is_space(*next)) {
                self.at += 2;
                text = &text[..text.len()
                    - text
                        .iter()
                        .rev()
                        .take_while(|byte| is_space(**byte))
                        .count()];
            }
            if !text.is_empty() {
                self.nodes.push(Node::Text(Span {
                    start: start as u32,
                    end: (start + text.len()) as u32,
                }));
            }
            let end = match opening {
                None => Some(End::Text),
                Some(_) if self.take(b"/*") => self.comment().map(|()| None)?,
                Some(_) => self.action()?,
            };
            if let Some(end) = end {
                return Ok((self.nodes.drain(first..).collect(), end));
            }
        }
    }

    fn comment(&mut self) -> Result<()> {
        let length = memmem::find(self.rest(), b"*/");
        self.at += 2 + length
            .ok_or_else(|| self.error("the comment lacks its `*/`", self.action_start))?;
        match self.is_at_closing() {
            true => self.close_action(),
            false => Err(self.error("`}}` or ` -}}` must follow `*/` at once", self.at)),
        }
    }

    fn action(&mut self) -> Result<Option<End>> {
        self.skip_spaces();
        let start = self.at;
        let word = if self.rest().first().is_some_and(u8::is_ascii_lowercase) {
            self.word()?
        } else {
            b""
        };
        let node = match word {
            b"end" => return self.close_action().map(|()| Some(End::Block)),
            b"else" => return Ok(Some(End::Else)),
            b"if" | b"with" | b"range" => self.nested(|parser| parser.branch(word))?,
            b"define" if self.depth > 0 => {
                return Err(self.error("`define` cannot stand inside a block", start));
            }
            b"define" => {
                let name = self.template_name()?;
                self.close_action()?;
                return self.define(name).map(|()| None);
            }
            b"template" | b"block" => self.template_call(word == b"block", start)?,
            b"break" | b"continue" if self.scope.loops == 0 => {
                return Err(self.error("no `range` is open here", start));
            }
            b"break" => self.close_action().map(|()| Node::Break)?,
            b"continue" => self.close_action().map(|()| Node::Continue)?,
            _ => {
                self.at = start;
                Node::Action(self.closed_pipeline(false)?)
            }
        };
        self.nodes.push(node);
        Ok(None)
    }

    fn closed_pipeline(&mut self, is_range: bool) -> Result<Pipeline> {
        let pipeline = self.pipeline(is_range)?;
        self.close_action().map(|()| pipeline)
    }

    fn template_name(&mut self) -> Result<Text> {
        self.skip_spaces();
        match self.rest().first() {
            Some(b'"' | b'`') => self.string(),
            _ => Err(self.error("a template's name must be in quotes", self.at)),
        }
    }

    fn template_call(&mut self, is_block: bool, start: usize) -> Result<Node> {
        let name = self.template_name()?;
        self.skip_spaces();
        let mut pipeline = match self.is_at_closing() && !is_block {
            true => Pipeline {
                span: self.span_from(start),
                variables: None,
                terms: Box::new([]),
            },
            false => self.pipeline(false)?,
        };
        pipeline.span.start = start as u32;
        self.close_action()?;
        if is_block {
            self.define(name.clone())?;
        }
        Ok(Node::Template(Box::new((name, pipeline))))
    }

    fn define(&mut self, name: Text) -> Result<()> {
        let start = self.action_start;
        let (body, end) = self.nested(Self::body)?;
        self.expect_end(end, start)?;
        let index = *self
            .defined
            .entry(name.clone())
            .or_insert(self.definitions.len());
        match self.definitions.get_mut(index) {
            None => self.definitions.push((name, body)),
            Some((_, earlier)) if earlier.is_blank => *earlier = body,
            Some(_) if body.is_blank => {}
            Some(_) => return Err(self.error_in_action("the file defines this name twice", start)),
        }
        Ok(())
    }

    fn error_in_action(&mut self, problem: &'static str, start: usize) -> Error {
        self.action_start = start;
        self.error(problem, start)
    }

    fn expect_end(&mut self, end: End, start: usize) -> Result<()> {
        match end {
            End::Block => Ok(()),
            End::Else => Err(self.error("`else` does not belong here", self.action_start)),
            End::Text => Err(self.error_in_action("the block lacks its `end`", start)),
        }
    }

    fn branch(&mut self, keyword: &[u8]) -> Result<Node> {
        let (start, outside, is_range) = (
            self.action_start,
            self.scope.variables.len(),
            keyword == b"range",
        );
        let pipeline = self.closed_pipeline(is_range)?;
        let inside = self.scope.variables.len();
        self.scope.loops += usize::from(is_range);
        let (then, mut end) = self.nodes()?;
        self.scope.loops -= usize::from(is_range);
        let mut otherwise: Box<[Node]> = Box::new([]);
        if end == End::Else {
            self.scope.variables[inside..]
                .iter_mut()
                .for_each(|(_, is_set)| *is_set = false);
            self.skip_spaces();
            let after_else = self.at;
            if !is_range && !self.is_at_closing() && self.word()? == keyword {
                (otherwise, end) = (
                    Box::new([self.nested(|parser| parser.branch(keyword))?]),
                    End::Block,
                );
            } else {
                self.at = after_else;
                self.close_action()?;
                (otherwise, end) = self.nodes()?;
            }
        }
        self.expect_end(end, start)?;
        self.scope.variables.truncate(outside);
        let branch = Box::new(Branch {
            pipeline,
            then,
            otherwise,
        });
        Ok(match keyword {
            b"if" => Node::If(branch),
            b"with" => Node::With(branch),
            _ => Node::Range(branch),
        })
    }
}
