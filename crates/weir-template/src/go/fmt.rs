//! `print` and `printf`. A wrong verb or argument is no error: it shows in the text.

use std::io::Write;

use super::strings;
use super::verb::{Verb, separated};
use crate::error::Result;
use crate::meter;
use crate::value::{KUBE_VERSION, Shape, Text, Value};

const WIDEST: usize = 1_000_000;

/// Appends what `%v` prints.
pub(crate) fn write(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    match value {
        Value::Text(text) => {
            out.extend_from_slice(text);
            Ok(())
        }
        _ => Verb::plain('v').value(out, value, 0),
    }
}

/// Appends what an action prints.
pub(crate) fn write_result(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    match (value, value.shape()) {
        (Value::Absent, _) => {
            out.extend_from_slice(b"<no value>");
            Ok(())
        }
        // An action reaches through a pointer, and can take the address of a field.
        (_, Some(Shape::Record(record))) if record.type_name == KUBE_VERSION => {
            write(out, &record.fields[1].value)
        }
        (_, Some(Shape::Record(_))) => Verb::plain('v').value(out, value, 1),
        _ => write(out, value),
    }
}

/// What `toString` gives.
pub(crate) fn to_text(value: &Value) -> Result<Text> {
    if let Value::Text(text) | Value::Bytes(text) = value {
        return Ok(text.clone());
    }
    let mut out = Vec::new();
    write(&mut out, value)?;
    Ok(Text::new(&out))
}

/// With a space between two values, unless one is a string and spaces are not `always` wanted.
pub(crate) fn print(values: &[Value], always: bool) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    let is_text = |index: usize| matches!(values[index], Value::Text(_));
    for (index, value) in values.iter().enumerate() {
        if index > 0 && (always || !is_text(index) && !is_text(index - 1)) {
            out.push(b' ');
        }
        write(&mut out, value)?;
        meter::room_for(2 * out.len())?;
    }
    Ok(out)
}

pub(crate) fn printf(format: &[u8], values: &[Value]) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(format.len() + 32);
    let mut reader = Format {
        rest: format,
        values,
        next: 0,
        is_reordered: false,
        has_bad_index: false,
    };
    while let Some(percent) = memchr::memchr(b'%', reader.rest) {
        out.extend_from_slice(&reader.rest[..percent]);
        reader.rest = &reader.rest[percent + 1..];
        reader.directive(&mut out)?;
    }
    out.extend_from_slice(reader.rest);
    if !reader.is_reordered && reader.next < values.len() {
        out.extend_from_slice(b"%!(EXTRA ");
        separated(&mut out, &values[reader.next..], ", ", |out, value| {
            Verb::plain('v').with_type(out, value)
        })?;
        out.push(b')');
    }
    Ok(out)
}

struct Format<'a> {
    rest: &'a [u8],
    values: &'a [Value],
    next: usize,
    is_reordered: bool,
    has_bad_index: bool,
}

impl Format<'_> {
    fn take(&mut self, byte: u8) -> bool {
        self.rest
            .strip_prefix(&[byte])
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn digits(&mut self) -> Option<usize> {
        let count = self
            .rest
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let (digits, rest) = self.rest.split_at(count);
        let append = |number: usize, digit: &u8| {
            (number <= WIDEST).then(|| number * 10 + usize::from(digit - b'0'))
        };
        let number = digits.iter().try_fold(0, append);
        // Go gives up on the whole format at a number that is too large.
        self.rest = if number.is_some() { rest } else { &[] };
        number.filter(|_| count > 0)
    }

    /// Reads `[n]`, which names the next argument.
    fn index(&mut self) -> bool {
        if !self.take(b'[') {
            return false;
        }
        self.is_reordered = true;
        let end = memchr::memchr(b']', self.rest).filter(|_| self.rest.len() >= 2);
        let inside = &self.rest[..end.unwrap_or(0)];
        self.rest = &self.rest[end.map_or(0, |end| end + 1)..];
        let digits = str::from_utf8(inside)
            .ok()
            .filter(|text| !text.starts_with('+'));
        let position = digits.and_then(|text| text.parse::<usize>().ok());
        match position {
            Some(position) if (1..=self.values.len()).contains(&position) => {
                self.next = position - 1
            }
            _ => self.has_bad_index = true,
        }
        position.is_some()
    }

    /// The argument that `*` stands for.
    fn starred(&mut self) -> Option<i64> {
        let value = self.values.get(self.next)?;
        self.next += 1;
        match value {
            Value::Int(number, _) if number.unsigned_abs() <= WIDEST as u64 => Some(*number),
            _ => None,
        }
    }

    fn directive(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let mut verb = Verb::plain('v');
        self.has_bad_index = false;
        while let Some((flag, rest)) = self.rest.split_first() {
            *match flag {
                b'#' => &mut verb.sharp,
                b'0' => &mut verb.zero,
                b'+' => &mut verb.plus,
                b'-' => &mut verb.minus,
                b' ' => &mut verb.space,
                _ => break,
            } = true;
            self.rest = rest;
        }
        let mut after_index = self.index();
        if self.take(b'*') {
            match self.starred() {
                Some(width) => {
                    (verb.width, verb.minus) =
                        (width.unsigned_abs() as usize, verb.minus || width < 0)
                }
                None => out.extend_from_slice(b"%!(BADWIDTH)"),
            }
            after_index = false;
        } else if let Some(width) = self.digits() {
            verb.width = width;
            self.has_bad_index |= after_index;
        }
        if self.rest.len() > 1 && self.take(b'.') {
            self.has_bad_index |= after_index;
            after_index = self.index();
            if self.take(b'*') {
                verb.precision = self.starred().and_then(|places| places.try_into().ok());
                if verb.precision.is_none() {
                    out.extend_from_slice(b"%!(BADPREC)");
                }
                after_index = false;
            } else {
                verb.precision = Some(self.digits().unwrap_or(0));
            }
        }
        if !after_index {
            self.index();
        }
        let Some((letter, bytes)) = strings::runes(&self.rest[..self.rest.len().min(4)]).next()
        else {
            out.extend_from_slice(b"%!(NOVERB)");
            return Ok(());
        };
        self.rest = &self.rest[bytes.len()..];
        verb.letter = letter.unwrap_or(char::REPLACEMENT_CHARACTER);
        match self.values.get(self.next) {
            _ if verb.letter == '%' => out.push(b'%'),
            _ if self.has_bad_index => drop(write!(out, "%!{}(BADINDEX)", verb.letter)),
            None => drop(write!(out, "%!{}(MISSING)", verb.letter)),
            Some(value) => {
                self.next += 1;
                if verb.letter == 'v' {
                    verb.as_source = std::mem::take(&mut verb.sharp);
                    verb.with_names = std::mem::take(&mut verb.plus);
                }
                verb.value(out, value, 0)?;
            }
        }
        Ok(())
    }
}
