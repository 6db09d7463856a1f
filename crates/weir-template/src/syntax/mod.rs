//! A template's text, as a tree in which functions and variables are already found.

mod action;
mod parser;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::error::Error;
use crate::functions::Function;
use crate::meter::Held;
use crate::value::Text;

/// A parsed file. Clones share it.
#[derive(Clone)]
pub struct Template(pub(crate) Arc<Parsed>);

pub(crate) struct Parsed {
    pub(crate) source: Source,
    pub(crate) root: Body,
    pub(crate) definitions: Vec<(Text, Body)>,
    _held: Held,
}

impl Template {
    /// Parses `text`. `file` is its name in an error.
    pub fn parse(text: Bytes, file: &str) -> Result<Self, Error> {
        parser::parse(text, file).map(|parsed| Self(Arc::new(parsed)))
    }
}

pub(crate) struct Source {
    pub(crate) text: Bytes,
    line_breaks: OnceLock<Vec<u32>>,
}

impl Source {
    /// The line of a byte, from 1.
    pub(crate) fn line(&self, offset: u32) -> usize {
        let find = || {
            memchr::memchr_iter(b'\n', &self.text)
                .map(|at| at as u32)
                .collect()
        };
        1 + self
            .line_breaks
            .get_or_init(find)
            .partition_point(|at| *at < offset)
    }

    #[inline]
    pub(crate) fn get(&self, span: Span) -> &[u8] {
        &self.text[span.start as usize..span.end as usize]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

/// A file's own text, or a `define`.
pub(crate) struct Body {
    pub(crate) nodes: Box<[Node]>,
    /// How many variables it has at one time, with `$`, which is the first.
    pub(crate) slots: usize,
    /// Whether it has only white space. It then replaces no other definition.
    pub(crate) is_blank: bool,
}

pub(crate) enum Node {
    Text(Span),
    Action(Pipeline),
    If(Box<Branch>),
    With(Box<Branch>),
    Range(Box<Branch>),
    Template(Box<(Text, Pipeline)>),
    Break,
    Continue,
}

pub(crate) struct Branch {
    pub(crate) pipeline: Pipeline,
    pub(crate) then: Box<[Node]>,
    pub(crate) otherwise: Box<[Node]>,
}

pub(crate) struct Pipeline {
    pub(crate) span: Span,
    /// What `:=` or `=` sets.
    pub(crate) variables: Option<Box<Variables>>,
    /// Those of all commands in a row, so that an action costs one allocation.
    pub(crate) terms: Box<[Term]>,
}

/// One, or in a `range` up to two.
pub(crate) type Variables = Vec<Slot>;

impl Pipeline {
    /// Each is a term and its arguments.
    #[inline]
    pub(crate) fn commands(&self) -> impl Iterator<Item = &[Term]> {
        self.terms.chunk_by(|_, next| next.is_argument)
    }

    #[inline]
    pub(crate) fn variables(&self) -> &[Slot] {
        self.variables.as_deref().map_or(&[], Vec::as_slice)
    }
}

/// `None` for a variable that Go's parser accepts, though nothing has declared it by then.
pub(crate) type Slot = Option<u32>;

pub(crate) struct Term {
    pub(crate) span: Span,
    pub(crate) base: Base,
    /// Where its `.a.b` starts in the source, or its end if it has no fields.
    fields_start: u32,
    is_argument: bool,
}

impl Term {
    #[inline]
    pub(crate) fn has_fields(&self) -> bool {
        self.fields_start < self.span.end
    }

    /// Their names with dots between them. Most terms never run, so they are parted only then.
    #[inline]
    pub(crate) fn fields<'a>(&self, source: &'a Source) -> Option<&'a [u8]> {
        self.has_fields().then(|| {
            source.get(Span {
                start: self.fields_start + 1,
                ..self.span
            })
        })
    }
}

pub(crate) enum Base {
    Dot,
    Variable(Slot),
    Function(&'static Function),
    Pipeline(Box<Pipeline>),
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A short string with no escapes, which is its own source.
    Quoted(Span),
    Text(Box<Text>),
}
