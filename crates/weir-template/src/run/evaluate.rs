//! The value of a pipeline: fields, variables and calls.

use super::machine::{Frame, Machine, Result};
use super::trace::{Trace, Tracer};
use crate::error::{Cause, Error, Fault, invalid};
use crate::functions::{self, Action, Call, Function, Param};
use crate::meter;
use crate::syntax::{Base, Pipeline, Slot, Span, Term};
use crate::value::{Shape, Value};

/// What a call is given.
struct Arguments<'a> {
    terms: &'a [Term],
    /// The result of the command before `|`.
    piped: Option<Value>,
    /// Where the reads of the pipeline start.
    reads: usize,
}

impl Arguments<'_> {
    const NONE: Self = Self {
        terms: &[],
        piped: None,
        reads: usize::MAX,
    };

    fn len(&self) -> usize {
        self.terms.len() + usize::from(self.piped.is_some())
    }
}

impl<T: Trace> Machine<'_, T> {
    #[inline]
    fn reads(&mut self) -> usize {
        self.trace.with(|tracer| tracer.reads()).unwrap_or(0)
    }

    /// Names the values that were read since `reads` in an error.
    #[cold]
    pub(super) fn blame(&mut self, mut error: Error, reads: usize) -> Error {
        error.values = self
            .trace
            .with(|tracer| tracer.paths_since(reads))
            .unwrap_or_default();
        error
    }

    pub(super) fn pipeline(
        &mut self,
        frame: &Frame<'_>,
        pipeline: &Pipeline,
        dot: &Value,
    ) -> Result<Value> {
        let (mut piped, reads) = (None, self.reads());
        for command in pipeline.commands() {
            let arguments = Arguments {
                terms: &command[1..],
                piped,
                reads,
            };
            if matches!(command[0].base, Base::Nil) {
                return Err(frame.error(invalid("nil is not a command"), command[0].span));
            }
            piped = Some(match self.term(frame, &command[0], dot, arguments)? {
                Value::Nil => Value::Absent,
                value => value,
            });
        }
        let value = piped.unwrap_or(Value::Absent);
        for slot in pipeline.variables() {
            self.assign(frame, *slot, &value, pipeline.span)?;
            self.trace
                .with(|tracer| tracer.set_to_reads(frame.base + slot.unwrap_or(0) as usize, reads));
        }
        Ok(value)
    }

    fn slot(frame: &Frame<'_>, slot: Slot, span: Span) -> Result<usize> {
        let slot =
            slot.ok_or_else(|| frame.error(invalid("the variable is not declared"), span))?;
        Ok(frame.base + slot as usize)
    }

    pub(super) fn assign(
        &mut self,
        frame: &Frame<'_>,
        slot: Slot,
        value: &Value,
        span: Span,
    ) -> Result<()> {
        let slot = Self::slot(frame, slot, span)?;
        self.stack[slot] = value.clone();
        self.trace.with(|tracer| tracer.set_to_dot(slot));
        Ok(())
    }

    fn term(
        &mut self,
        frame: &Frame<'_>,
        term: &Term,
        dot: &Value,
        arguments: Arguments<'_>,
    ) -> Result<Value> {
        let fields = term.fields(frame.source);
        meter::spend(1 + fields.map_or(0, <[u8]>::len) / 32)
            .map_err(|limit| frame.error(limit, term.span))?;
        let reads = self.reads();
        let owned;
        let base = match &term.base {
            Base::Function(function) if fields.is_none() => {
                return self.call(frame, function, None, (term.span, dot), arguments);
            }
            Base::Dot => {
                self.trace.with(Tracer::read_dot);
                dot
            }
            base => {
                owned = self.base(frame, base, term.span, dot)?;
                &owned
            }
        };
        let Some(mut names) = fields else {
            if arguments.len() > 0 {
                return Err(frame.error(invalid("only a function takes arguments"), term.span));
            }
            return Ok(base.clone());
        };
        let mut inner;
        let mut receiver = base;
        while let Some(end) = names.iter().position(|byte| *byte == b'.') {
            inner = self.field(
                frame,
                receiver,
                &names[..end],
                (term.span, dot, reads),
                Arguments::NONE,
            )?;
            (receiver, names) = (&inner, &names[end + 1..]);
        }
        self.field(frame, receiver, names, (term.span, dot, reads), arguments)
    }

    fn base(&mut self, frame: &Frame<'_>, base: &Base, span: Span, dot: &Value) -> Result<Value> {
        Ok(match base {
            Base::Dot => dot.clone(),
            Base::Variable(slot) => {
                let slot = Self::slot(frame, *slot, span)?;
                self.trace.with(|tracer| tracer.read_variable(slot));
                self.stack[slot].clone()
            }
            Base::Function(function) => {
                self.call(frame, function, None, (span, dot), Arguments::NONE)?
            }
            Base::Pipeline(pipeline) => meter::with_stack(|| self.pipeline(frame, pipeline, dot))?,
            Base::Nil => Value::Absent,
            Base::Bool(flag) => Value::Bool(*flag),
            Base::Int(number) => Value::int(*number),
            Base::Float(number) => Value::Float(*number),
            Base::Quoted(span) => frame.source.get(*span).into(),
            Base::Text(text) => Value::Text((**text).clone()),
        })
    }

    #[inline]
    fn field(
        &mut self,
        frame: &Frame<'_>,
        receiver: &Value,
        name: &[u8],
        (span, dot, reads): (Span, &Value, usize),
        arguments: Arguments<'_>,
    ) -> Result<Value> {
        if let Some(method) = functions::find_method(receiver, name) {
            return self.call(frame, method, Some(receiver), (span, dot), arguments);
        }
        let found: std::result::Result<Value, Fault> = match (receiver, receiver.shape()) {
            (Value::Absent, _) => return Ok(Value::Absent),
            (Value::Nil, _) => Err(Cause::Nil.into()),
            (Value::Map(map), _) => Ok(map.get(name).unwrap_or_else(|| map.zero())),
            (_, Some(Shape::Record(record))) if let Some(value) = record.get(name) => {
                Ok(value.clone())
            }
            (_, Some(shape)) => Err(invalid(format!("{} has no such field", shape.type_name()))),
            _ => Err(receiver.is_not("a map")),
        };
        match found {
            Ok(_) if arguments.len() > 0 => {
                Err(frame.error(invalid("only a function takes arguments"), span))
            }
            Ok(value) => {
                self.trace
                    .with(|tracer| tracer.read_field(receiver, &name.into(), &value, reads));
                Ok(value)
            }
            Err(fault) => Err(self.blame(frame.error(fault, span), reads)),
        }
    }

    fn call(
        &mut self,
        frame: &Frame<'_>,
        function: &'static Function,
        receiver: Option<&Value>,
        (head, dot): (Span, &Value),
        arguments: Arguments<'_>,
    ) -> Result<Value> {
        let span = Span {
            end: arguments
                .terms
                .last()
                .map_or(head.end, |last| last.span.end),
            ..head
        };
        function
            .check_count(arguments.len())
            .map_err(|fault| frame.error(fault, span))?;
        let own_reads = self.reads();
        let reads = arguments.reads.min(own_reads);
        if let Action::StopsAt(truth) = function.action {
            let mut last = Value::Absent;
            for term in arguments.terms {
                last = self.term(frame, term, dot, Arguments::NONE)?;
                if last.is_true() == truth {
                    return Ok(last);
                }
            }
            return Ok(arguments.piped.unwrap_or(last));
        }
        let start = self.stack.len();
        self.stack.extend(receiver.cloned());
        for (index, term) in arguments.terms.iter().enumerate() {
            let (param, reads) = (function.param(index), self.reads());
            let value = match (&term.base, param) {
                // A literal takes the type that is wanted.
                (Base::Int(whole), Param::Float) => Value::Float(*whole as f64),
                (Base::Float(number), Param::Int)
                    if number.fract() == 0.0 && number.abs() < i64::MAX as f64 =>
                {
                    Value::int(*number as i64)
                }
                _ => self.term(frame, term, dot, Arguments::NONE)?,
            };
            match param.admit(value) {
                Ok(value) => self.stack.push(value),
                Err(fault) => return Err(self.blame(frame.error(fault, span), reads)),
            }
        }
        if let Some(piped) = arguments.piped {
            match function.param(arguments.terms.len()).admit(piped) {
                Ok(value) => self.stack.push(value),
                Err(fault) => return Err(self.blame(frame.error(fault, span), reads)),
            }
        }
        let result = match (function.action, &self.stack[start..]) {
            (Action::Include, [Value::Text(name), data]) => {
                self.include(frame, &name.clone(), data.clone(), span, reads)?
            }
            (Action::Tpl, [Value::Text(text), data]) => {
                self.tpl(frame, &text.clone(), data.clone(), span, reads)?
            }
            (Action::Plain(run), values) => {
                let result = run(Call {
                    context: self.context,
                    values,
                });
                match result.and_then(|value| Ok(meter::room_for(0).map(|()| value)?)) {
                    Ok(value) => value,
                    Err(fault) => return Err(self.blame(frame.error(fault, span), reads)),
                }
            }
            _ => Value::Absent,
        };
        self.trace
            .with(|tracer| tracer.called(function, &self.stack[start..], reads));
        self.stack.truncate(start);
        Ok(result)
    }
}
