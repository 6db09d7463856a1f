//! What stands inside an action: pipelines, terms and literals.

use super::parser::{Parser, Result};
use super::{Base, Pipeline, Slot, Span, Term};
use crate::error::Cause;
use crate::go::{number, strings};
use crate::value::Text;
use crate::{functions, meter};

const IS_IN_NAME: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

/// Of a name in any script.
#[cold]
fn name_length(text: &[u8]) -> usize {
    let candidate = text
        .iter()
        .take_while(|byte| IS_IN_NAME[usize::from(**byte)] || !byte.is_ascii())
        .count();
    let letters = strings::runes(&text[..candidate])
        .take_while(|(c, _)| c.is_some_and(|c| c.is_alphanumeric() || c == '_'));
    letters.map(|(_, bytes)| bytes.len()).sum()
}

/// The length of a string up to its closing quote, if it has no escape and a value can hold it inline.
fn plain_length(inside: &[u8]) -> Option<usize> {
    let length = inside
        .iter()
        .take(Text::MOST_INLINE + 1)
        .position(|byte| matches!(byte, b'"' | b'\\' | b'\n'))?;
    (inside[length] == b'"').then_some(length)
}

impl<'a> Parser<'a> {
    /// Up to `}}` or `)`.
    pub(super) fn pipeline(&mut self, is_range: bool) -> Result<Pipeline> {
        self.skip_spaces();
        let start = self.at;
        let (names, is_assignment) = self.declarations(is_range)?;
        let first_new = self.scope.variables.len();
        self.scope
            .variables
            .extend(names.iter().map(|name| (*name, false)));
        self.scope.slots = self.scope.slots.max(self.scope.variables.len());
        let first_term = self.terms.len();
        while !self.is_at_end_of_pipeline() {
            let head = self.terms.len();
            self.command()?;
            let term = &self.terms[head];
            let can_take_input = matches!(
                term.base,
                Base::Variable(_) | Base::Function(_) | Base::Pipeline(_)
            );
            if head > first_term && !can_take_input && !term.has_fields() {
                return Err(self.error("only a function can follow `|`", term.span.start as usize));
            }
            self.take(b"|");
        }
        let terms: Box<[Term]> = self.terms.drain(first_term..).collect();
        let end = terms
            .last()
            .ok_or_else(|| self.error("a value is missing", self.at))?
            .span
            .end;
        let mut variables = Vec::with_capacity(names.len());
        for (name, slot) in names.into_iter().zip(first_new..) {
            self.scope.variables[slot].1 = !is_assignment;
            variables.push(self.variable(name)?);
        }
        let variables = (!variables.is_empty()).then(|| Box::new(variables));
        Ok(Pipeline {
            span: Span {
                start: start as u32,
                end,
            },
            variables,
            terms,
        })
    }

    #[inline]
    fn is_at_end_of_pipeline(&mut self) -> bool {
        self.skip_spaces();
        self.is_at_closing() || self.rest().starts_with(b")")
    }

    /// The variables before `:=` or `=`, and whether it is the latter.
    fn declarations(&mut self, is_range: bool) -> Result<(Vec<&'a [u8]>, bool)> {
        let mut names = Vec::new();
        while self.rest().starts_with(b"$") {
            let start = self.at;
            let name = self.variable_name()?;
            self.skip_spaces();
            let is_assignment = self.take(b"=");
            if is_assignment || self.take(b":=") {
                names.push(name);
                return Ok((names, is_assignment));
            } else if !self.take(b",") {
                self.at = start;
                break;
            } else if !is_range || !names.is_empty() {
                return Err(self.error("too many variables are declared", start));
            }
            names.push(name);
            self.skip_spaces();
        }
        match names.is_empty() {
            true => Ok((names, false)),
            false => Err(self.error("a variable and `:=` must follow the comma", self.at)),
        }
    }

    fn variable_name(&mut self) -> Result<&'a [u8]> {
        let start = self.at;
        self.at += 1;
        self.word()?;
        Ok(&self.text[start..self.at])
    }

    fn variable(&self, name: &[u8]) -> Result<Slot> {
        let variables = &self.scope.variables;
        meter::spend(variables.len() / 8).map_err(|limit| self.fail(limit.into(), self.at))?;
        match variables.iter().rposition(|known| *known == (name, true)) {
            Some(slot) => Ok(Some(slot as u32)),
            None if variables.contains(&(name, false)) => Ok(None),
            None => Err(self.error("the variable is not declared", self.at)),
        }
    }

    /// Terms with spaces between them. There is at least one.
    fn command(&mut self) -> Result<()> {
        let mut is_argument = false;
        loop {
            self.term(std::mem::replace(&mut is_argument, true))?;
            let is_apart = self.skip_spaces();
            if self.is_at_closing() || matches!(self.rest(), [b'|' | b')', ..]) {
                return Ok(());
            } else if !is_apart {
                return Err(self.unexpected());
            }
        }
    }

    #[inline]
    fn is_at_field(&self) -> bool {
        matches!(
            self.rest(),
            [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.., ..]
        )
    }

    fn term(&mut self, is_argument: bool) -> Result<()> {
        self.count(4 * size_of::<Term>())?;
        let start = self.at;
        let base = match self.rest() {
            [b'.', b'0'..=b'9', ..] | [b'0'..=b'9' | b'+' | b'-', ..] => self.number()?,
            [b'.', ..] if self.is_at_field() => Base::Dot,
            [b'.', ..] => {
                self.at += 1;
                self.word().map(|_| Base::Dot)?
            }
            [b'$', ..] => {
                let name = self.variable_name()?;
                Base::Variable(self.variable(name)?)
            }
            [b'"', inside @ ..] if let Some(length) = plain_length(inside) => {
                self.at += length + 2;
                Base::Quoted(Span {
                    start: start as u32 + 1,
                    end: self.at as u32 - 1,
                })
            }
            [b'"' | b'`', ..] => Base::Text(Box::new(self.string()?)),
            [b'\'', ..] => self.character()?,
            [b'(', ..] => {
                self.at += 1;
                let pipeline = self.nested(|parser| parser.pipeline(false))?;
                if !self.take(b")") {
                    return Err(self.error("a `(` has no `)`", start));
                }
                Base::Pipeline(Box::new(pipeline))
            }
            _ => match self.word()? {
                b"" => return Err(self.unexpected()),
                b"nil" => Base::Nil,
                b"true" => Base::Bool(true),
                b"false" => Base::Bool(false),
                name => Base::Function(functions::find(name).ok_or_else(|| {
                    let mut error = self.fail(Cause::Syntax("no function has this name"), start);
                    error.expression =
                        String::from_utf8_lossy(&name[..name.len().min(120)]).into_owned();
                    error
                })?),
            },
        };
        let has_fields = self.at == start
            || matches!(
                base,
                Base::Variable(_) | Base::Function(_) | Base::Pipeline(_)
            );
        let fields_start = self.at as u32;
        while has_fields && self.is_at_field() {
            self.at += 1;
            self.word()?;
        }
        self.terms.push(Term {
            span: self.span_from(start),
            base,
            fields_start,
            is_argument,
        });
        Ok(())
    }

    /// Letters, digits and `_`, which may be none, up to something that can end a name.
    #[inline]
    pub(super) fn word(&mut self) -> Result<&'a [u8]> {
        let rest = self.rest();
        let mut length = rest
            .iter()
            .take_while(|byte| IS_IN_NAME[usize::from(**byte)])
            .count();
        if rest.get(length).is_some_and(|byte| !byte.is_ascii()) {
            length = name_length(rest);
        }
        let (word, after) = rest.split_at(length);
        self.at += length;
        match after {
            []
            | [
                b' ' | b'\t' | b'\r' | b'\n' | b'.' | b',' | b'|' | b':' | b'(' | b')',
                ..,
            ]
            | [b'}', b'}', ..] => Ok(word),
            _ => Err(self.unexpected()),
        }
    }

    fn number(&mut self) -> Result<Base> {
        let (start, rest) = (self.at, self.rest());
        let is_hex = matches!(
            rest,
            [b'0', b'x' | b'X', ..] | [b'+' | b'-', b'0', b'x' | b'X', ..]
        );
        let belongs = |pair: &&[u8]| match pair[1] {
            b'+' | b'-' => pair[0].eq_ignore_ascii_case(if is_hex { &b'p' } else { &b'e' }),
            byte => byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.',
        };
        self.at += 1 + rest.windows(2).take_while(belongs).count();
        let text = String::from_utf8_lossy(&self.text[start..self.at]);
        let is_float = text.contains(['.', 'e', 'E', 'p', 'P']);
        let base = match number::parse_int(&text) {
            Some(whole) => i64::try_from(whole).ok().map(Base::Int),
            None => number::parse_float(&text)
                .filter(|_| is_float)
                .map(Base::Float),
        };
        base.ok_or_else(|| self.error("the number is malformed or too large", start))
    }

    fn character(&mut self) -> Result<Base> {
        let (start, inside) = (self.at, &self.rest()[1..]);
        let found = match inside {
            [b'\\', escape @ ..] => strings::unescape(escape, b'\'')
                .map(|(c, length)| (c.unwrap_or_else(char::from), length + 1)),
            [b'\'' | b'\n', ..] => None,
            _ => strings::runes(&inside[..inside.len().min(4)])
                .next()
                .and_then(|(c, bytes)| Some((c?, bytes.len()))),
        };
        let (c, length) = found
            .filter(|(_, length)| inside.get(*length) == Some(&b'\''))
            .ok_or_else(|| {
                self.error(
                    "single quotes hold one character; a string needs double quotes",
                    start,
                )
            })?;
        self.at += length + 2;
        Ok(Base::Int(u32::from(c).into()))
    }

    pub(super) fn string(&mut self) -> Result<Text> {
        let start = self.at;
        let unended = |parser: &Self| parser.error("the string lacks its closing quote", start);
        let mut out = Vec::new();
        if self.take(b"`") {
            let raw =
                &self.rest()[..memchr::memchr(b'`', self.rest()).ok_or_else(|| unended(self))?];
            self.at += raw.len() + 1;
            if memchr::memchr(b'\r', raw).is_none() {
                return Ok(Text::new(raw));
            }
            out.extend(raw.iter().filter(|byte| **byte != b'\r'));
            return Ok(Text::new(&out));
        }
        self.at += 1;
        loop {
            let rest = self.rest();
            let length = memchr::memchr3(b'"', b'\\', b'\n', rest).ok_or_else(|| unended(self))?;
            self.at += length + 1;
            match rest[length] {
                b'"' if out.is_empty() => return Ok(Text::new(&rest[..length])),
                b'"' => return Ok(Text::new(&[&out, &rest[..length]].concat())),
                b'\n' => return Err(unended(self)),
                _ => out.extend_from_slice(&rest[..length]),
            }
            let escape = strings::unescape(self.rest(), b'"');
            let (c, length) =
                escape.ok_or_else(|| self.error("the string has an unknown escape", self.at))?;
            self.at += length;
            match c {
                Ok(c) => strings::push_char(&mut out, c),
                Err(byte) => out.push(byte),
            }
        }
    }
}
