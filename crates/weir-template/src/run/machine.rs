//! Walks the nodes of templates, and goes from one template into another.

use std::rc::Rc;
use std::sync::LazyLock;

use foldhash::HashMap;
use memchr::memmem;

use super::trace::{Trace, Tracer};
use super::{Definition, Output};
use crate::error::{Cause, Error, Fault, Inclusion, Place};
use crate::functions::Context;
use crate::go::fmt;
use crate::meter::{self, Held, Limit, Limits};
use crate::syntax::{Body, Branch, Node, Pipeline, Source, Span, Template};
use crate::value::{Text, Value};

const NO_VALUE: &[u8] = b"<no value>";
static NO_VALUE_FINDER: LazyLock<memmem::Finder<'_>> =
    LazyLock::new(|| memmem::Finder::new(NO_VALUE));
/// How many texts of `tpl` stay parsed.
const MOST_CACHED: usize = 256;

pub(super) type Result<T> = std::result::Result<T, Error>;

/// `T` is `()` unless the run is traced, and no trace of tracing is then compiled in.
pub(super) struct Machine<'r, T> {
    pub(super) context: &'r Context<'r>,
    definitions: &'r HashMap<Text, Definition>,
    limits: Limits,
    /// How long `out` may get.
    room: usize,
    depth: usize,
    out: Vec<u8>,
    /// The variables of each template that is running, and the arguments of each call.
    pub(super) stack: Vec<Value>,
    parsed: HashMap<Text, Template>,
    pub(super) trace: &'r mut T,
}

/// A template that is running.
#[derive(Clone, Copy)]
pub(super) struct Frame<'f> {
    pub(super) source: &'f Source,
    /// Empty for the text of a `tpl`.
    pub(super) file: &'f Rc<str>,
    /// Where its variables start on the stack.
    pub(super) base: usize,
    tpl: Option<&'f Tpl<'f>>,
}

/// The text of a `tpl`, whose definitions hide others until it ends.
struct Tpl<'f> {
    template: &'f Template,
    file: &'f Rc<str>,
    outer: Option<&'f Tpl<'f>>,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl Frame<'_> {
    pub(super) fn place(&self, span: Span) -> Place {
        Place {
            file: self.file.to_string(),
            line: self.source.line(span.start),
        }
    }

    #[cold]
    pub(super) fn error(&self, fault: impl Into<Fault>, span: Span) -> Error {
        let mut error = Error::new(*fault.into(), self.place(span), self.source.get(span));
        error.is_in_tpl = self.file.is_empty();
        error
    }

    /// Adds this call to an error that came out of it. What has no file yet gets this place.
    #[cold]
    fn through(&self, mut error: Error, name: Option<&Text>, span: Span) -> Error {
        let (place, details) = (self.place(span), &mut *error);
        if name.is_none() {
            let places = details
                .chain
                .iter_mut()
                .map(|it| &mut it.place)
                .chain([&mut details.place]);
            places
                .filter(|it| it.file.is_empty())
                .for_each(|it| it.clone_from(&place));
        }
        let name = name.map(|name| name.to_str().chars().take(200).collect());
        details.chain.push(Inclusion { name, place });
        error
    }
}

impl<'r, T: Trace> Machine<'r, T> {
    pub(super) fn new(
        context: &'r Context<'r>,
        definitions: &'r HashMap<Text, Definition>,
        limits: Limits,
        room: usize,
        trace: &'r mut T,
    ) -> Self {
        let (out, stack, parsed) = Default::default();
        Self {
            context,
            definitions,
            limits,
            room,
            depth: 0,
            out,
            stack,
            parsed,
            trace,
        }
    }

    pub(super) fn run(mut self, definition: &Definition, data: Value) -> Result<Output> {
        let frame = Frame {
            source: &definition.template.0.source,
            file: &definition.file,
            base: 0,
            tpl: None,
        };
        self.trace.with(Tracer::start);
        self.body(frame, definition.body(), data)?;
        let origins = self
            .trace
            .with(|tracer| tracer.finish(&self.out))
            .transpose();
        let origins = origins.map_err(|limit| frame.error(limit, Span { start: 0, end: 0 }))?;
        erase_no_value(&mut self.out, 0);
        Ok(Output {
            text: self.out,
            origins: origins.unwrap_or_default(),
        })
    }

    fn body(&mut self, frame: Frame<'_>, body: &Body, dot: Value) -> Result<()> {
        let frame = Frame {
            base: self.stack.len(),
            ..frame
        };
        let dot = if dot.is_nil() { Value::Absent } else { dot };
        let mut held = Held::default();
        let counted = held.add(2 * body.slots * size_of::<Value>());
        counted.map_err(|limit| frame.error(limit, Span { start: 0, end: 0 }))?;
        self.stack.push(dot.clone());
        self.stack.resize(frame.base + body.slots, Value::Absent);
        self.trace.with(|tracer| tracer.set_to_dot(frame.base));
        self.nodes(&frame, &body.nodes, &dot)?;
        self.stack.truncate(frame.base);
        Ok(())
    }

    fn nodes(&mut self, frame: &Frame<'_>, nodes: &[Node], dot: &Value) -> Result<Flow> {
        if nodes.is_empty() {
            return Ok(Flow::Next);
        }
        meter::with_stack(|| {
            for node in nodes {
                let flow = self.node(frame, node, dot)?;
                if flow != Flow::Next {
                    return Ok(flow);
                }
            }
            Ok(Flow::Next)
        })
    }

    fn node(&mut self, frame: &Frame<'_>, node: &Node, dot: &Value) -> Result<Flow> {
        match node {
            Node::Text(span) => {
                let start = self.out.len();
                self.out.extend_from_slice(frame.source.get(*span));
                self.trace
                    .with(|tracer| tracer.wrote_text(frame, *span, start));
                self.count_output(start).map_err(|limit| {
                    frame.error(
                        limit,
                        Span {
                            end: span.start,
                            ..*span
                        },
                    )
                })?;
            }
            Node::Action(pipeline) => self.action(frame, pipeline, dot)?,
            Node::If(branch) | Node::With(branch) => {
                let value = self.statement(frame, &branch.pipeline, dot)?;
                let moves_dot = value.is_true() && matches!(node, Node::With(_));
                let nodes = if value.is_true() {
                    &branch.then
                } else {
                    &branch.otherwise
                };
                self.trace.with(|tracer| tracer.enter_block(moves_dot));
                let flow = self.nodes(frame, nodes, if moves_dot { &value } else { dot });
                self.trace.with(Tracer::leave);
                return flow;
            }
            Node::Range(branch) => return self.range(frame, branch, dot),
            Node::Template(call) => {
                let (name, pipeline) = &**call;
                let data = self.statement(frame, pipeline, dot)?;
                self.enter(frame, name, data, pipeline.span, 0)?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    /// A pipeline that is no part of another.
    fn statement(&mut self, frame: &Frame<'_>, pipeline: &Pipeline, dot: &Value) -> Result<Value> {
        self.trace.with(Tracer::start_statement);
        self.pipeline(frame, pipeline, dot)
    }

    fn action(&mut self, frame: &Frame<'_>, pipeline: &Pipeline, dot: &Value) -> Result<()> {
        let value = self.statement(frame, pipeline, dot)?;
        if pipeline.variables.is_some() {
            return Ok(());
        }
        let start = self.out.len();
        let written = match &value {
            Value::Text(text) if start + text.len() > self.room => {
                Err(Limit::Output(self.limits.output).into())
            }
            _ => fmt::write_result(&mut self.out, &value)
                .and_then(|()| Ok(self.count_output(start)?)),
        };
        written.map_err(|fault| frame.error(fault, pipeline.span))?;
        self.trace
            .with(|tracer| tracer.wrote_value(frame, pipeline.span, &self.out, start));
        Ok(())
    }

    #[inline]
    fn count_output(&self, start: usize) -> std::result::Result<(), Limit> {
        if self.out.len() > self.room {
            return Err(Limit::Output(self.limits.output));
        }
        meter::room_for(0)?;
        meter::spend(1 + (self.out.len() - start) / 256)
    }

    fn range(&mut self, frame: &Frame<'_>, branch: &Branch, dot: &Value) -> Result<Flow> {
        let pipeline = &branch.pipeline;
        let subject = self.statement(frame, pipeline, dot)?;
        let mut held = Held::default();
        let refuse =
            |machine: &mut Self, fault: Fault| machine.blame(frame.error(fault, pipeline.span), 0);
        let (keys, items, count) = match &subject {
            Value::Nil | Value::Absent => (Vec::new(), None, 0),
            Value::Int(count, _) if pipeline.variables().len() < 2 => (Vec::new(), None, *count),
            Value::List(_) | Value::Bytes(_) => {
                let items = subject.items().map_err(|fault| refuse(self, fault))?;
                (Vec::new(), Some(items.clone()), items.len() as i64)
            }
            Value::Map(map) => {
                held.add(map.len() * size_of::<(Text, Value)>())
                    .map_err(|limit| refuse(self, limit.into()))?;
                (map.snapshot(), None, map.len() as i64)
            }
            _ => return Err(refuse(self, subject.is_not("a list, a map or an integer"))),
        };
        self.trace.with(|tracer| tracer.enter_block(false));
        for turn in 0..count {
            meter::spend(1).map_err(|limit| frame.error(limit, pipeline.span))?;
            let (key, item) = match (&subject, &items, keys.get(turn as usize)) {
                (_, Some(items), _) => (Value::int(turn), items[turn as usize].clone()),
                (_, _, Some((key, value))) => (key.clone().into(), value.clone()),
                (Value::Int(_, kind), ..) => (Value::Absent, Value::Int(turn, *kind)),
                _ => break,
            };
            self.trace.with(|tracer| tracer.enter_turn(&subject, &key));
            for (slot, value) in pipeline.variables().iter().rev().zip([&item, &key]) {
                self.assign(frame, *slot, value, pipeline.span)?;
            }
            let flow = self.nodes(frame, &branch.then, &item)?;
            self.trace.with(Tracer::leave);
            if flow == Flow::Break {
                break;
            }
        }
        let flow = if count > 0 {
            Flow::Next
        } else {
            self.nodes(frame, &branch.otherwise, dot)?
        };
        self.trace.with(Tracer::leave);
        // Go takes a `break` in the `else` for this loop's, but a `continue` for an outer one's.
        Ok(if flow == Flow::Break {
            Flow::Next
        } else {
            flow
        })
    }

    /// Runs the template `name` into the output. `reads` is where the reads of `data` start.
    fn enter(
        &mut self,
        frame: &Frame<'_>,
        name: &Text,
        data: Value,
        span: Span,
        reads: usize,
    ) -> Result<()> {
        let mut scopes = std::iter::successors(frame.tpl, |tpl| tpl.outer);
        let local = scopes.find_map(|tpl| {
            let parsed = &*tpl.template.0;
            let (_, body) = parsed
                .definitions
                .iter()
                .find(|(known, body)| known == name && !body.is_blank)?;
            Some((&parsed.source, tpl.file, body))
        });
        let definitions = self.definitions;
        let shared = || {
            definitions
                .get(name)
                .map(|it| (&it.template.0.source, &it.file, it.body()))
        };
        let Some((source, file, body)) = local.or_else(shared) else {
            let name = name.to_str().chars().take(200).collect();
            return Err(frame.error(Cause::NoTemplate(name), span));
        };
        self.descend(
            frame,
            Frame {
                source,
                file,
                ..*frame
            },
            body,
            data,
            (Some(name), span, reads),
        )
    }

    fn descend(
        &mut self,
        outer: &Frame<'_>,
        inner: Frame<'_>,
        body: &Body,
        data: Value,
        (name, span, reads): (Option<&Text>, Span, usize),
    ) -> Result<()> {
        if self.depth == self.limits.depth {
            return Err(outer.error(Limit::Depth(self.limits.depth), span));
        }
        meter::spend(2).map_err(|limit| outer.error(limit, span))?;
        self.depth += 1;
        self.trace
            .with(|tracer| tracer.enter_template(outer, name, span, reads));
        self.body(inner, body, data)
            .map_err(|error| outer.through(error, name, span))?;
        self.trace.with(Tracer::leave_template);
        self.depth -= 1;
        Ok(())
    }

    pub(super) fn include(
        &mut self,
        frame: &Frame<'_>,
        name: &Text,
        data: Value,
        span: Span,
        reads: usize,
    ) -> Result<Value> {
        let start = self.start_capture();
        self.enter(frame, name, data, span, reads)?;
        Ok(self.end_capture(frame, span, start, false))
    }

    pub(super) fn tpl(
        &mut self,
        frame: &Frame<'_>,
        text: &Text,
        data: Value,
        span: Span,
        reads: usize,
    ) -> Result<Value> {
        if memmem::find(text, b"{{").is_none() && NO_VALUE_FINDER.find(text).is_none() {
            return Ok(text.clone().into());
        }
        let template = match self.parsed.get(text) {
            Some(template) => template.clone(),
            None => {
                let template = Template::parse(bytes::Bytes::from_owner(text.clone()), "")
                    .map_err(|mut error| {
                        error.is_in_tpl = true;
                        self.blame(frame.through(error, None, span), reads)
                    })?;
                if self.parsed.len() == MOST_CACHED {
                    self.parsed.clear();
                }
                if text.len() <= 4096 {
                    self.parsed.insert(text.clone(), template.clone());
                }
                template
            }
        };
        let (parsed, file) = (&*template.0, &Rc::default());
        let scope = Tpl {
            template: &template,
            file,
            outer: frame.tpl,
        };
        let tpl = if parsed.definitions.is_empty() {
            frame.tpl
        } else {
            Some(&scope)
        };
        let inner = Frame {
            source: &parsed.source,
            file,
            base: 0,
            tpl,
        };
        let start = self.start_capture();
        self.descend(frame, inner, &parsed.root, data, (None, span, reads))?;
        Ok(self.end_capture(frame, span, start, true))
    }

    fn start_capture(&mut self) -> (usize, usize) {
        (
            self.out.len(),
            self.trace.with(|tracer| tracer.marks()).unwrap_or(0),
        )
    }

    /// Takes what was printed since `start_capture` back out, as a string.
    fn end_capture(
        &mut self,
        frame: &Frame<'_>,
        span: Span,
        (start, marks): (usize, usize),
        is_tpl: bool,
    ) -> Value {
        self.trace
            .with(|tracer| tracer.captured(frame, span, &self.out, start, marks));
        if is_tpl {
            erase_no_value(&mut self.out, start);
        }
        let text = Text::new(&self.out[start..]);
        self.out.truncate(start);
        text.into()
    }
}

fn erase_no_value(out: &mut Vec<u8>, start: usize) {
    if NO_VALUE_FINDER.find(&out[start..]).is_some() {
        let tail = out.split_off(start);
        crate::go::strings::split(&tail, NO_VALUE, usize::MAX)
            .for_each(|part| out.extend_from_slice(part));
    }
}
