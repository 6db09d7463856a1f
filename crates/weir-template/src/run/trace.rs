//! Where each line of output comes from, and which values it read.
//!
//! A list or a map of the values is known by its address, wherever it is passed. Anything else
//! carries the reads of the pipeline that made it, by way of a variable or the dot.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use super::machine::Frame;
use crate::error::{Inclusion, Place};
use crate::functions::Function;
use crate::go::strings;
use crate::meter::{self, DEEPEST_VALUE, Held, Limit};
use crate::syntax::Span;
use crate::value::{Text, Value};

/// A line that has read more values than this names only the first.
const MOST_PATHS: usize = 256;

/// Where a line of output comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The line of the template that printed its first character.
    pub place: Place,
    /// How that template was reached, from the inside out.
    pub chain: Vec<Inclusion>,
    /// The paths of the values that went into the line, such as `.Values.image.tag`.
    pub values: Vec<String>,
    /// Those that an `if`, `with` or `range` around it read.
    pub conditions: Vec<String>,
}

/// A tracer, or nothing.
pub(super) trait Trace {
    fn with<R>(&mut self, work: impl FnOnce(&mut Tracer) -> R) -> Option<R>;
}

impl Trace for () {
    #[inline(always)]
    fn with<R>(&mut self, _: impl FnOnce(&mut Tracer) -> R) -> Option<R> {
        None
    }
}

impl Trace for Tracer {
    fn with<R>(&mut self, work: impl FnOnce(&mut Tracer) -> R) -> Option<R> {
        Some(work(self))
    }
}

type Path = Rc<str>;

/// What holds inside a block or a template.
#[derive(Clone, Default)]
struct Scope {
    dot: Rc<[Path]>,
    conditions: Rc<[Path]>,
    /// What the block's own pipeline read.
    subject: Rc<[Path]>,
    chain: Option<Rc<Link>>,
    /// The place of the `tpl` whose text is running.
    tpl: Option<(Rc<str>, usize)>,
}

struct Link {
    inclusion: Inclusion,
    outer: Option<Rc<Link>>,
}

/// The origin of the output from `offset` on.
#[derive(Clone)]
struct Mark {
    offset: usize,
    file: Rc<str>,
    line: usize,
    /// Whether each further line of output is a further line of the template.
    is_text: bool,
    values: Vec<Path>,
    scope: Scope,
}

/// What the statement that is running has read and included.
#[derive(Default)]
struct Statement {
    reads: Vec<Path>,
    /// What its inclusions read.
    indirect: Vec<Path>,
    /// Their lines, by their trimmed text, to be known again after `nindent` and the like.
    lines: HashMap<Vec<u8>, VecDeque<Mark>>,
    held: Held,
}

#[derive(Default)]
pub(super) struct Tracer {
    /// The path of each collection. The value is held so that no other gets its address.
    paths: HashMap<usize, (Path, Value)>,
    variables: HashMap<usize, Rc<[Path]>>,
    statement: Statement,
    outer_statements: Vec<Statement>,
    scopes: Vec<Scope>,
    marks: Vec<Mark>,
    /// It goes past the limit without a word; the next check of memory then ends the run.
    counted: usize,
    origins: Held,
}

fn identity(value: &Value) -> Option<usize> {
    match value {
        Value::Map(map) => Some(map.identity()),
        Value::List(list) if !list.is_nil() => Some(list.identity()),
        _ => None,
    }
}

fn child_path(path: &str, key: &Value) -> Path {
    let is_plain = |key: &Text| {
        !key.is_empty()
            && key
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte))
    };
    match key {
        Value::Text(key) if is_plain(key) && key.len() <= 253 => format!("{path}.{}", key.to_str()),
        Value::Text(key) => format!(
            "{path}[{:?}]",
            key.to_str().chars().take(253).collect::<String>()
        ),
        Value::Int(index, _) => format!("{path}[{index}]"),
        _ => path.to_owned(),
    }
    .into()
}

fn union<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Vec<Path> {
    let mut found = Vec::new();
    for path in paths {
        if found.len() == MOST_PATHS {
            break;
        } else if !found.contains(path) {
            found.push(path.clone());
        }
    }
    found
}

fn strings(paths: &[Path]) -> Vec<String> {
    paths.iter().map(|path| path.to_string()).collect()
}

impl Drop for Tracer {
    fn drop(&mut self) {
        meter::release(self.counted);
    }
}

impl Tracer {
    pub(super) fn new(name: &str, values: &Value) -> Self {
        let mut tracer = Self::default();
        tracer.index(name.into(), values, 0);
        tracer
    }

    fn index(&mut self, path: Path, value: &Value, depth: usize) {
        let is_new =
            |identity: &usize| !self.paths.contains_key(identity) && depth <= DEEPEST_VALUE;
        let Some(identity) = identity(value)
            .filter(is_new)
            .filter(|_| meter::room_for(0).is_ok())
        else {
            return;
        };
        meter::hold(path.len());
        self.counted += path.len();
        self.paths.insert(identity, (path.clone(), value.clone()));
        let children: Vec<(Value, Value)> = match value {
            Value::Map(map) => map
                .snapshot()
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .collect(),
            Value::List(items) => (0..).map(Value::int).zip(items.iter().cloned()).collect(),
            _ => Vec::new(),
        };
        for (key, child) in children {
            self.index(child_path(&path, &key), &child, depth + 1);
        }
    }

    fn path_of(&self, value: &Value) -> Option<&Path> {
        Some(&self.paths.get(&identity(value)?)?.0)
    }

    fn scope(&self) -> Scope {
        self.scopes.last().cloned().unwrap_or_default()
    }

    pub(super) fn start(&mut self) {
        self.scopes.clear();
        self.marks.clear();
    }

    pub(super) fn start_statement(&mut self) {
        self.statement = Statement::default();
    }

    pub(super) fn reads(&self) -> usize {
        self.statement.reads.len()
    }

    fn reads_since(&self, start: usize) -> Vec<Path> {
        union(self.statement.reads.iter().skip(start))
    }

    pub(super) fn paths_since(&self, start: usize) -> Vec<String> {
        strings(&self.reads_since(start))
            .into_iter()
            .take(8)
            .collect()
    }

    pub(super) fn read_dot(&mut self) {
        let dot = self.scope().dot;
        self.statement.reads.extend_from_slice(&dot);
    }

    pub(super) fn read_variable(&mut self, slot: usize) {
        self.statement.reads.extend(
            self.variables
                .get(&slot)
                .into_iter()
                .flat_map(|paths| paths.iter().cloned()),
        );
    }

    /// A known field takes the place of the reads that led to it, which start at `start`.
    pub(super) fn read_field(
        &mut self,
        receiver: &Value,
        key: &Value,
        found: &Value,
        start: usize,
    ) {
        let known = self.path_of(receiver).map(|path| child_path(path, key));
        if let Some(path) = known.or_else(|| self.path_of(found).cloned()) {
            self.statement.reads.truncate(start);
            self.statement.reads.push(path);
        }
    }

    /// `index`, `get` and `dig` read only a part of their collection.
    pub(super) fn called(&mut self, function: &Function, arguments: &[Value], start: usize) {
        let (collection, keys) = match (function.names, arguments) {
            ("index" | "get", [collection, keys @ ..]) | ("dig", [keys @ .., _, collection]) => {
                (collection, keys)
            }
            _ => return,
        };
        if let Some(whole) = self.path_of(collection).cloned() {
            let part = keys
                .iter()
                .fold(whole.clone(), |path, key| child_path(&path, key));
            let reads = self.statement.reads.iter_mut().skip(start);
            reads
                .filter(|path| **path == whole)
                .for_each(|path| *path = part.clone());
        }
    }

    pub(super) fn set_to_reads(&mut self, slot: usize, start: usize) {
        let reads = self
            .statement
            .reads
            .iter()
            .skip(start)
            .chain(&self.statement.indirect);
        self.variables.insert(slot, union(reads).into());
    }

    pub(super) fn set_to_dot(&mut self, slot: usize) {
        self.variables.insert(slot, self.scope().dot);
    }

    pub(super) fn enter_block(&mut self, moves_dot: bool) {
        let mut scope = self.scope();
        scope.subject = union(self.statement.reads.iter().chain(&self.statement.indirect)).into();
        scope.conditions = union(scope.conditions.iter().chain(&*scope.subject)).into();
        if moves_dot {
            scope.dot = scope.subject.clone();
        }
        self.scopes.push(scope);
    }

    pub(super) fn enter_turn(&mut self, subject: &Value, key: &Value) {
        let mut scope = self.scope();
        scope.dot = match self.path_of(subject) {
            Some(path) => Rc::new([child_path(path, key)]),
            None => scope.subject.clone(),
        };
        self.scopes.push(scope);
    }

    pub(super) fn leave(&mut self) {
        self.scopes.pop();
    }

    /// The text of a `tpl` has no file, so the call stands for it.
    fn locate(&self, frame: &Frame<'_>, span: Span) -> (Rc<str>, usize) {
        let tpl = self.scopes.last().and_then(|scope| scope.tpl.clone());
        tpl.filter(|_| frame.file.is_empty())
            .unwrap_or_else(|| (frame.file.clone(), frame.source.line(span.start)))
    }

    pub(super) fn enter_template(
        &mut self,
        frame: &Frame<'_>,
        name: Option<&Text>,
        span: Span,
        reads: usize,
    ) {
        let (mut scope, (file, line)) = (self.scope(), self.locate(frame, span));
        scope.dot = self.reads_since(reads).into();
        match name {
            None => scope.tpl = Some((file, line)),
            Some(name) => {
                let name = Some(name.to_str().chars().take(200).collect());
                let inclusion = Inclusion {
                    name,
                    place: Place {
                        file: file.to_string(),
                        line,
                    },
                };
                scope.chain = Some(Rc::new(Link {
                    inclusion,
                    outer: scope.chain,
                }));
            }
        }
        self.scopes.push(scope);
        self.outer_statements
            .push(std::mem::take(&mut self.statement));
    }

    pub(super) fn leave_template(&mut self) {
        self.leave();
        self.statement = self.outer_statements.pop().unwrap_or_default();
    }

    pub(super) fn marks(&self) -> usize {
        self.marks.len()
    }

    fn mark(&self, frame: &Frame<'_>, span: Span, offset: usize) -> Mark {
        let (file, line) = self.locate(frame, span);
        Mark {
            offset,
            file,
            line,
            is_text: false,
            values: Vec::new(),
            scope: self.scope(),
        }
    }

    fn push(&mut self, mark: Mark) {
        let bytes = 4 * size_of::<Mark>()
            + size_of_val(&*mark.values)
            + size_of_val(&*mark.scope.conditions);
        meter::hold(bytes);
        self.counted += bytes;
        if meter::room_for(0).is_ok() {
            self.marks.push(mark);
        }
    }

    pub(super) fn wrote_text(&mut self, frame: &Frame<'_>, span: Span, offset: usize) {
        self.push(Mark {
            is_text: !frame.file.is_empty(),
            ..self.mark(frame, span, offset)
        });
    }

    pub(super) fn wrote_value(
        &mut self,
        frame: &Frame<'_>,
        span: Span,
        out: &[u8],
        mut offset: usize,
    ) {
        let mut statement = std::mem::take(&mut self.statement);
        let values = union(statement.reads.iter().chain(&statement.indirect));
        let own = Mark {
            values,
            ..self.mark(frame, span, offset)
        };
        for line in strings::split(&out[offset..], b"\n", usize::MAX) {
            let included = statement
                .lines
                .get_mut(line.trim_ascii())
                .and_then(VecDeque::pop_front);
            self.push(match included {
                // The break of an `nindent` adds nothing to the line that it ends.
                _ if line.trim_ascii().is_empty() && offset + line.len() < out.len() => Mark {
                    offset,
                    values: Vec::new(),
                    ..own.clone()
                },
                Some(inner) => Mark {
                    offset,
                    values: union(inner.values.iter().chain(&statement.reads)),
                    ..inner
                },
                None => Mark {
                    offset,
                    ..own.clone()
                },
            });
            offset += line.len() + 1;
        }
    }

    /// The output from `start`, with the marks from `first_mark`, has become a string.
    pub(super) fn captured(
        &mut self,
        frame: &Frame<'_>,
        span: Span,
        out: &[u8],
        start: usize,
        first_mark: usize,
    ) {
        let marks = self.marks.split_off(first_mark.min(self.marks.len()));
        let fallback = self.mark(frame, span, start);
        let statement = &mut self.statement;
        statement.indirect = union(
            statement
                .indirect
                .iter()
                .chain(marks.iter().flat_map(|mark| &mark.values)),
        );
        for (text, mark) in lines(out, start, &marks, &fallback) {
            if statement
                .held
                .add(4 * size_of::<Mark>() + text.len())
                .is_err()
            {
                break;
            }
            statement
                .lines
                .entry(text.trim_ascii().to_vec())
                .or_default()
                .push_back(mark);
        }
    }

    pub(super) fn finish(&mut self, out: &[u8]) -> Result<Vec<Origin>, Limit> {
        let (marks, mut origins) = (std::mem::take(&mut self.marks), Vec::new());
        let Some(first) = marks.first() else {
            return Ok(origins);
        };
        for (_, mark) in lines(out, 0, &marks, first) {
            let links =
                std::iter::successors(mark.scope.chain.as_deref(), |link| link.outer.as_deref());
            let origin = Origin {
                place: Place {
                    file: mark.file.to_string(),
                    line: mark.line,
                },
                chain: links.map(|link| link.inclusion.clone()).collect(),
                values: strings(&mark.values),
                conditions: strings(&mark.scope.conditions),
            };
            let paths = origin
                .values
                .iter()
                .chain(&origin.conditions)
                .map(|path| 32 + path.len());
            self.origins
                .add((1 + origin.chain.len()) * (200 + mark.file.len()) + paths.sum::<usize>())?;
            origins.push(origin);
        }
        Ok(origins)
    }
}

/// Each line from `start`, with the mark of its first character and the values of all its marks.
fn lines<'a>(
    out: &'a [u8],
    start: usize,
    marks: &'a [Mark],
    fallback: &'a Mark,
) -> impl Iterator<Item = (&'a [u8], Mark)> {
    let (mut offset, mut counted) = (start, (usize::MAX, 0, 0));
    strings::split(&out[start..], b"\n", usize::MAX).map(move |text| {
        let (line_start, end) = (offset, offset + text.len());
        offset = end + 1;
        let first = end - text.trim_ascii_start().len();
        let index = marks
            .partition_point(|mark| mark.offset <= first)
            .saturating_sub(1);
        let mut mark = marks.get(index).unwrap_or(fallback).clone();
        if std::mem::take(&mut mark.is_text) {
            // The breaks are counted on from the line before, since one text may have thousands.
            let (from, breaks) = if counted.0 == index {
                (counted.1, counted.2)
            } else {
                (mark.offset, 0)
            };
            counted = (
                index,
                first,
                breaks + memchr::memchr_iter(b'\n', &out[from.min(first)..first]).count(),
            );
            mark.line += counted.2;
        }
        let within = marks[marks.partition_point(|mark| mark.offset < line_start)..].iter();
        mark.values = union(
            within
                .take_while(|mark| mark.offset <= end)
                .flat_map(|mark| &mark.values),
        );
        (text, mark)
    })
}
