//! JSON. Every number that is read is a float, and text that is not UTF-8 is mended.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::error::{Result, invalid};
use crate::go::{number, strings, time};
use crate::meter::{self, Limit};
use crate::value::{Map, Shape, Text, Value};

#[derive(Clone, Copy)]
pub(crate) struct Style {
    /// Whether `<`, `>` and `&` are escaped.
    pub(crate) escapes_html: bool,
    pub(crate) is_indented: bool,
}

/// What stands for a value that JSON has no type for.
pub(super) fn stand_in(value: &Value) -> Option<Value> {
    Some(match (value, value.shape()) {
        (Value::Bytes(bytes), _) => BASE64_STANDARD.encode(bytes).into(),
        (Value::List(list), _) if list.is_nil() => Value::Nil,
        (Value::Map(map), _) if map.is_nil() => Value::Nil,
        (_, Some(Shape::Time(moment))) => time::format(moment, time::RFC_3339).into(),
        (_, Some(Shape::Version { version, .. })) => version.to_string().into(),
        _ => return None,
    })
}

pub(crate) fn write(value: &Value, style: Style) -> Result<Vec<u8>> {
    let mut writer = Writer {
        out: Vec::new(),
        style,
    };
    writer.value(value, 0)?;
    Ok(writer.out)
}

struct Writer {
    out: Vec<u8>,
    style: Style,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        meter::visit(depth, self.out.len())?;
        if let Some(plain) = stand_in(value) {
            return self.value(&plain, depth);
        }
        // Writing to a Vec cannot fail.
        let _ = match (value, value.shape()) {
            (Value::Bool(flag), _) => write!(self.out, "{flag}"),
            (Value::Int(number, _), _) => write!(self.out, "{number}"),
            (Value::Float(it), _) if it.is_finite() => {
                self.out.write_all(number::json(*it).as_bytes())
            }
            (Value::Float(_), _) => return Err(invalid("JSON has no infinity or NaN")),
            (Value::Text(text), _) => return self.text(text),
            (Value::List(items), _) => {
                return self.members(b"[]", items.iter().map(|item| (None, item)), depth);
            }
            (Value::Map(map), _) => {
                let entries = map.entries();
                return self.members(
                    b"{}",
                    entries.iter().map(|(key, value)| (Some(&**key), value)),
                    depth,
                );
            }
            (_, Some(Shape::Record(record))) => {
                let fields = record
                    .public_fields()
                    .map(|it| (Some(it.json_name.as_bytes()), &it.value));
                return self.members(b"{}", fields, depth);
            }
            _ => self.out.write_all(b"null"),
        };
        Ok(())
    }

    fn members<'a>(
        &mut self,
        brackets: &[u8; 2],
        members: impl Iterator<Item = (Option<&'a [u8]>, &'a Value)>,
        depth: usize,
    ) -> Result<()> {
        self.out.push(brackets[0]);
        let start = self.out.len();
        for (key, value) in members {
            if self.out.len() > start {
                self.out.push(b',');
            }
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.text(key)?;
                self.out
                    .extend_from_slice(if self.style.is_indented { b": " } else { b":" });
            }
            self.value(value, depth + 1)?;
        }
        if self.out.len() > start {
            self.new_line(depth);
        }
        self.out.push(brackets[1]);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if self.style.is_indented {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * depth, b' ');
        }
    }

    fn text(&mut self, text: &[u8]) -> Result<()> {
        meter::room_for(text.len().saturating_mul(6))?;
        let (out, escapes_html) = (&mut self.out, self.style.escapes_html);
        let is_plain = |byte: &&u8| {
            matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&')
        };
        let plain = text.iter().take_while(is_plain).count();
        out.push(b'"');
        out.extend_from_slice(&text[..plain]);
        for (c, bytes) in strings::runes(&text[plain..]) {
            let _ = match c {
                Some(c @ ('"' | '\\')) => write!(out, "\\{c}"),
                Some(c @ ('\x08'..='\n' | '\x0c' | '\r')) => {
                    out.write_all(&[b'\\', b"btn_fr"[c as usize - 8]])
                }
                Some(c @ ('<' | '>' | '&')) if escapes_html => {
                    write!(out, "\\u{:04x}", u32::from(c))
                }
                Some(c @ (..' ' | '\u{2028}' | '\u{2029}')) => {
                    write!(out, "\\u{:04x}", u32::from(c))
                }
                Some(_) => out.write_all(bytes),
                None => out.write_all(b"\\ufffd"),
            };
        }
        out.push(b'"');
        Ok(())
    }
}

/// Why a text is not JSON. The messages are Go's, since `fromJson` hands them to the template.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    /// It stops too soon.
    #[error("unexpected end of JSON input")]
    End,
    /// A character is out of place.
    #[error("invalid character {0:?} {1}")]
    Character(char, &'static str),
    /// A number does not fit a float.
    #[error("json: cannot unmarshal number into Go value of type float64")]
    Number,
    /// It is too large or too deep.
    #[error(transparent)]
    Limit(#[from] Limit),
}

type Parsed<T> = std::result::Result<T, JsonError>;

pub(crate) fn read(text: &[u8]) -> Parsed<Value> {
    let (value, length) = read_json_prefix(text)?;
    let mut reader = Reader(&text[length..]);
    reader.skip_spaces();
    match reader.0 {
        [] => Ok(value),
        _ => Err(reader.unexpected("after top-level value")),
    }
}

/// The value that `text` starts with, and how many bytes it takes.
pub fn read_json_prefix(text: &[u8]) -> Parsed<(Value, usize)> {
    let mut reader = Reader(text);
    let value = meter::with_stack(|| reader.value(0))?;
    Ok((value, text.len() - reader.0.len()))
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn unexpected(&self, context: &'static str) -> JsonError {
        self.0.first().map_or(JsonError::End, |byte| {
            JsonError::Character((*byte).into(), context)
        })
    }

    fn skip_spaces(&mut self) {
        while self.take(b" \t\r\n") {}
    }

    fn take(&mut self, any_of: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|byte| any_of.contains(byte));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn expect(&mut self, any_of: &[u8], context: &'static str) -> Parsed<()> {
        if self.take(any_of) {
            Ok(())
        } else {
            Err(self.unexpected(context))
        }
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        meter::visit(depth, 0)?;
        self.skip_spaces();
        let (word, value) = match self.0.first() {
            Some(b'"') => return self.text().map(Value::Text),
            Some(b'-' | b'0'..=b'9') => return self.number(),
            Some(b'[') => {
                let mut items = Vec::new();
                self.members(b"]", "after array element", |reader| {
                    meter::room_for(2 * size_of_val(&*items))?;
                    items.push(reader.value(depth + 1)?);
                    Ok(())
                })?;
                return Ok(Value::list(items));
            }
            Some(b'{') => {
                let map = Map::default();
                self.members(b"}", "after object key:value pair", |reader| {
                    let key = reader.text()?;
                    reader.skip_spaces();
                    reader.expect(b":", "after object key")?;
                    map.insert(key, reader.value(depth + 1)?);
                    Ok(())
                })?;
                return Ok(map.into());
            }
            Some(b't') => ("true", true.into()),
            Some(b'f') => ("false", false.into()),
            Some(b'n') => ("null", Value::Nil),
            _ => return Err(self.unexpected("looking for beginning of value")),
        };
        word.bytes()
            .try_for_each(|letter| self.expect(&[letter], "in literal"))?;
        Ok(value)
    }

    fn members(
        &mut self,
        end: &[u8],
        context: &'static str,
        mut read: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        self.0 = &self.0[1..];
        self.skip_spaces();
        if self.take(end) {
            return Ok(());
        }
        loop {
            self.skip_spaces();
            read(self)?;
            self.skip_spaces();
            if !self.take(b",") {
                return self.expect(end, context);
            }
        }
    }

    fn number(&mut self) -> Parsed<Value> {
        let start = self.0;
        let digits = |reader: &mut Self| {
            reader.expect(b"0123456789", "in numeric literal")?;
            while reader.take(b"0123456789") {}
            Parsed::Ok(())
        };
        self.take(b"-");
        if !self.take(b"0") {
            digits(self)?;
        }
        if self.take(b".") {
            digits(self)?;
        }
        if self.take(b"eE") {
            self.take(b"+-");
            digits(self)?;
        }
        let text = String::from_utf8_lossy(&start[..start.len() - self.0.len()]);
        number::parse_float(&text)
            .map(Value::Float)
            .ok_or(JsonError::Number)
    }

    fn text(&mut self) -> Parsed<Text> {
        self.expect(b"\"", "looking for beginning of object key string")?;
        let mut out = Vec::new();
        loop {
            let count = self
                .0
                .iter()
                .take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' '))
                .count();
            let (plain, rest) = self.0.split_at(count);
            match str::from_utf8(plain) {
                Ok(_) => out.extend_from_slice(plain),
                Err(_) => strings::chars(plain).for_each(|c| strings::push_char(&mut out, c)),
            }
            self.0 = rest;
            if !self.take(b"\\") {
                self.expect(b"\"", "in string literal")?;
                return Ok(Text::new(&out));
            }
            let letter = self
                .0
                .first()
                .and_then(|letter| b"\"\\/bfnrt".iter().position(|it| it == letter));
            match letter {
                Some(index) => {
                    out.push(b"\"\\/\x08\x0c\n\r\t"[index]);
                    self.0 = &self.0[1..];
                }
                None => strings::push_char(&mut out, self.unicode_escape()?),
            }
        }
    }

    fn unicode_escape(&mut self) -> Parsed<char> {
        let unit = |text: &[u8]| {
            let digits = hex::decode(text.strip_prefix(b"u")?.get(..4)?).ok()?;
            Some(u16::from_be_bytes([digits[0], digits[1]]))
        };
        let first = unit(self.0).ok_or_else(|| self.unexpected("in string escape code"))?;
        self.0 = &self.0[5..];
        let second = self.0.strip_prefix(b"\\").and_then(unit);
        let c = char::decode_utf16([first].into_iter().chain(second))
            .next()
            .and_then(|it| it.ok());
        if c.is_some_and(|c| c.len_utf16() == 2) {
            self.0 = &self.0[6..];
        }
        Ok(c.unwrap_or(char::REPLACEMENT_CHARACTER))
    }
}
