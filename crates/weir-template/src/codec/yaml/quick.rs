//! The YAML that nearly all charts print, read line by line at several times the parser's speed.
//!
//! Every document that is rendered must be checked, and CRDs run to megabytes. This reader gives
//! up at anything unusual and at every mistake, and the full parser then decides.

use memchr::{memchr, memchr2, memchr3};

use super::{ReadOptions, scalar};
use crate::meter;
use crate::value::{Map, Text, Value};

const DEEPEST: usize = 100;
/// The parser looks only so far for the colon of a key.
const LONGEST_KEY: usize = 1000;

pub(super) fn read(text: &str, options: ReadOptions) -> Option<Value> {
    if !is_ordinary(text) {
        return None;
    }
    let mut reader = Reader {
        text,
        bytes: text.as_bytes(),
        at: 0,
        column: None,
        options,
        buffer: Vec::new(),
    };
    reader.next_content()?;
    if reader.column == Some(0) && text[reader.at..].starts_with("---\n") {
        reader.at += 4;
        reader.next_content()?;
    }
    let value = match reader.column {
        None => Value::Nil,
        Some(_) => reader.node(None, 0)?,
    };
    reader.column.is_none().then_some(value)
}

/// Whether every character is printable, and every line ends in LF alone.
fn is_ordinary(text: &str) -> bool {
    // With no early exit, the compiler turns this into vector code.
    let classify = |seen: u8, byte: &u8| {
        let is_control = (*byte < b' ') & (*byte != b'\n') & (*byte != b'\t') | (*byte == 0x7f);
        seen | u8::from(is_control) | *byte & 0x80
    };
    let is_odd = |at: usize| {
        let c = text[at..].chars().next();
        matches!(
            c,
            Some(..'\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
        )
    };
    match text.as_bytes().iter().fold(0, classify) {
        0 => true,
        0x80 => !memchr::memchr3_iter(0xc2, 0xe2, 0xef, text.as_bytes()).any(is_odd),
        _ => false,
    }
}

struct Reader<'a> {
    text: &'a str,
    bytes: &'a [u8],
    at: usize,
    /// Between nodes, the column of `at`; `None` at the end of the text.
    column: Option<usize>,
    options: ReadOptions,
    buffer: Vec<u8>,
}

impl Reader<'_> {
    /// The end of the text reads as the end of a line.
    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(b'\n')
    }

    #[inline]
    fn after_spaces(&self, mut at: usize) -> usize {
        while self.bytes.get(at..at + 8) == Some(b"        ") {
            at += 8;
        }
        while self.byte(at) == b' ' {
            at += 1;
        }
        at
    }

    #[inline]
    fn line_end(&self, at: usize) -> usize {
        memchr(b'\n', &self.bytes[at..]).map_or(self.bytes.len(), |found| at + found)
    }

    #[inline]
    fn is_blank(&self, at: usize) -> bool {
        matches!(self.byte(at), b' ' | b'\n' | b'\t')
    }

    fn is_at_dash(&self) -> bool {
        self.byte(self.at) == b'-' && self.is_blank(self.at + 1)
    }

    /// From the start of a line to the first character that is no space and no comment.
    fn next_content(&mut self) -> Option<()> {
        while self.at < self.bytes.len() {
            let first = self.after_spaces(self.at);
            self.at = match self.byte(first) {
                b'\n' => first + 1,
                b'#' => self.line_end(first) + 1,
                b'\t' => return None,
                _ => {
                    (self.column, self.at) = (Some(first - self.at), first);
                    return Some(());
                }
            };
        }
        (self.column, self.at) = (None, self.bytes.len());
        Some(())
    }

    /// Passes the rest of a line, which may hold only a comment.
    fn finish_line(&mut self) -> Option<()> {
        let next = self.after_spaces(self.at);
        self.at = match self.byte(next) {
            b'\n' => next + 1,
            b'#' if self.byte(next - 1) == b' ' => self.line_end(next) + 1,
            _ => return None,
        };
        Some(())
    }

    /// Passes spaces. If only a comment follows, it goes on to the next content, and says so.
    fn leaves_line(&mut self) -> Option<bool> {
        self.at = self.after_spaces(self.at);
        if !matches!(self.byte(self.at), b'\n' | b'#') {
            return Some(false);
        }
        self.finish_line()?;
        self.next_content().map(|()| true)
    }

    /// A node that may be a collection, inside the one at column `parent`.
    fn node(&mut self, parent: Option<usize>, depth: usize) -> Option<Value> {
        let column = self.column.filter(|_| depth < DEEPEST)?;
        if self.is_at_dash() {
            return self.sequence(column, depth);
        }
        let start = self.at;
        match self.key(depth) {
            Some(key) => self.mapping(column, key, depth),
            None => {
                self.at = start;
                self.inline(parent, depth)
            }
        }
    }

    fn sequence(&mut self, column: usize, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        while self.column == Some(column) && self.is_at_dash() {
            let dash = self.at;
            self.at += 1;
            if !self.leaves_line()? {
                self.column = Some(column + self.at - dash);
            }
            let item = if self.column > Some(column) {
                self.node(Some(column), depth + 1)?
            } else {
                Value::Nil
            };
            if depth < self.options.depth {
                meter::visit(0, size_of_val(&*items)).ok()?;
                items.push(item);
            }
        }
        (self.column <= Some(column)).then(|| self.list(items, depth))
    }

    fn list(&self, items: Vec<Value>, depth: usize) -> Value {
        if depth <= self.options.depth {
            Value::list(items)
        } else {
            Value::Nil
        }
    }

    fn mapping(&mut self, column: usize, mut key: Text, depth: usize) -> Option<Value> {
        let map = (depth <= self.options.depth).then(Map::default);
        loop {
            let value = match self.leaves_line()? {
                false => self.inline(Some(column), depth + 1)?,
                true if self.column > Some(column) => self.node(Some(column), depth + 1)?,
                true if self.column == Some(column) && self.is_at_dash() => {
                    self.sequence(column, depth + 1)?
                }
                true => Value::Nil,
            };
            if let Some(map) = &map {
                meter::visit(0, 0).ok()?;
                map.insert(key, value);
            }
            if self.column != Some(column) {
                return (self.column < Some(column)).then(|| map.map_or(Value::Nil, Value::Map));
            }
            key = self.key(depth)?;
        }
    }

    fn starts_plain(&self) -> bool {
        match self.byte(self.at) {
            b'-' => !self.is_blank(self.at + 1) && !self.bytes[self.at..].starts_with(b"---"),
            b'.' => !self.bytes[self.at..].starts_with(b"..."),
            b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!' | b'|'
            | b'>' | b'\'' | b'"' | b'%' | b'@' | b'`' | b'\t' | b'\n' => false,
            _ => true,
        }
    }

    /// A key on one line, and its colon.
    fn key(&mut self, depth: usize) -> Option<Text> {
        let start = self.at;
        let key = if matches!(self.byte(start), b'"' | b'\'') {
            let key = self.quoted(true)?;
            memchr(b'\n', &self.bytes[start..self.at])
                .is_none()
                .then_some(key)?
        } else {
            self.starts_plain().then_some(())?;
            loop {
                match self.byte(self.at) {
                    b':' if self.is_blank(self.at + 1) => break,
                    b'\n' | b'\t' | b'#' => return None,
                    _ => self.at += 1,
                }
            }
            match self.text[start..self.at].trim_ascii_end() {
                "<<" => return None,
                text => match scalar::resolve(text) {
                    Some(value) => scalar::as_key(&value)?,
                    None if depth <= self.options.depth => text.into(),
                    None => Text::default(),
                },
            }
        };
        let is_key = self.byte(self.at) == b':'
            && self.is_blank(self.at + 1)
            && self.at - start < LONGEST_KEY;
        self.at += 1;
        is_key.then_some(key)
    }

    /// A scalar, or a collection between brackets, and then on to the next content.
    fn inline(&mut self, parent: Option<usize>, depth: usize) -> Option<Value> {
        let keep = depth <= self.options.depth;
        let value = match self.byte(self.at) {
            b'|' | b'>' => self.block(parent? + 1, keep)?.into(),
            b'"' | b'\'' | b'[' | b'{' => {
                let value = self.flow(depth)?;
                self.finish_line().map(|()| value)?
            }
            _ => self.plain(parent? + 1, keep)?,
        };
        self.next_content().map(|()| value)
    }

    fn resolved(&self, text: &str, keep: bool) -> Option<Value> {
        match scalar::resolve(text) {
            Some(value) => scalar::as_data(value, self.options).ok(),
            None if keep => Some(text.into()),
            None => Some(Value::Nil),
        }
    }

    /// One line of a plain scalar. Returns its end, and whether a comment follows.
    fn plain_line(&mut self) -> Option<(usize, bool)> {
        let (start, mut at) = (self.at, self.at);
        let has_comment = loop {
            at = memchr3(b'\n', b':', b'#', &self.bytes[at..])
                .map_or(self.bytes.len(), |found| at + found);
            match self.byte(at) {
                b'\n' => break false,
                b':' if self.is_blank(at + 1) => return None,
                b'#' if self.is_blank(at - 1) => break true,
                _ => at += 1,
            }
        };
        self.at = if has_comment { self.line_end(at) } else { at } + 1;
        Some((
            start + self.bytes[start..at].trim_ascii_end().len(),
            has_comment,
        ))
    }

    fn plain(&mut self, least_indent: usize, keep: bool) -> Option<Value> {
        let start = Some(self.at).filter(|_| self.starts_plain())?;
        let (end, mut has_comment) = self.plain_line()?;
        let (mut is_folded, mut blank_lines) = (false, 0);
        while !has_comment && self.at < self.bytes.len() {
            let first = self.after_spaces(self.at);
            match self.byte(first) {
                b'\n' => (blank_lines, self.at) = (blank_lines + 1, first + 1),
                b'\t' => return None,
                byte if byte == b'#' || first - self.at < least_indent => break,
                _ => {
                    self.at = first;
                    let line_end;
                    (line_end, has_comment) = self.plain_line()?;
                    if keep {
                        if !is_folded {
                            self.bytes[start..end].clone_into(&mut self.buffer);
                        }
                        self.fold(std::mem::take(&mut blank_lines));
                        self.buffer.extend_from_slice(&self.bytes[first..line_end]);
                    }
                    is_folded = true;
                }
            }
        }
        match is_folded {
            false => self.resolved(&self.text[start..end], keep),
            true if keep => Some(self.buffer[..].into()),
            true => Some(Value::Nil),
        }
    }

    /// One line break becomes a space, and each further one stays.
    fn fold(&mut self, blank_lines: usize) {
        match blank_lines {
            0 => self.buffer.push(b' '),
            _ => self.buffer.resize(self.buffer.len() + blank_lines, b'\n'),
        }
    }

    fn quoted(&mut self, keep: bool) -> Option<Text> {
        let quote = self.byte(self.at);
        let escape = if quote == b'"' { b'\\' } else { quote };
        self.buffer.clear();
        self.at += 1;
        loop {
            let stop = self.at + memchr3(quote, escape, b'\n', self.bytes.get(self.at..)?)?;
            let (run, next) = (&self.bytes[self.at..stop], self.byte(stop + 1));
            let is_break = self.bytes[stop] == b'\n';
            self.buffer
                .extend_from_slice(if is_break { run.trim_ascii_end() } else { run });
            self.at = stop + 2;
            match (self.bytes[stop], next) {
                (b'\n', _) => {
                    let blank_lines = self.continue_quoted(stop + 1)?;
                    self.fold(blank_lines);
                }
                (b'\\', b'\n') => (self.continue_quoted(stop + 2)? == 0).then_some(())?,
                (b'\\', b'"' | b'\\' | b' ') | (b'\'', b'\'') => self.buffer.push(next),
                (b'\\', b'n') => self.buffer.push(b'\n'),
                (b'\\', b't') => self.buffer.push(b'\t'),
                (b'\\', b'r') => self.buffer.push(b'\r'),
                (b'\\', b'u' | b'U') => {
                    let (c, length) = crate::go::strings::unescape(&self.bytes[stop + 1..], quote)?;
                    crate::go::strings::push_char(&mut self.buffer, c.ok()?);
                    self.at = stop + 1 + length;
                }
                (b'\\', _) => return None,
                _ => {
                    self.at = stop + 1;
                    return Some(Text::new(if keep { &self.buffer } else { b"" }));
                }
            }
        }
    }

    /// Goes to the next line of a quoted scalar that has text, and counts those before it.
    fn continue_quoted(&mut self, mut line: usize) -> Option<usize> {
        for blank_lines in 0.. {
            self.at = self.after_spaces(line);
            match self.bytes.get(self.at)? {
                b'\n' => line = self.at + 1,
                b'\t' => break,
                _ => return (self.at > line).then_some(blank_lines),
            }
        }
        None
    }

    /// `|` or `>`, with its lines.
    fn block(&mut self, least_indent: usize, keep: bool) -> Option<Text> {
        let is_folded = self.byte(self.at) == b'>';
        let chomping = Some(self.byte(self.at + 1)).filter(|sign| matches!(sign, b'+' | b'-'));
        self.at += 1 + usize::from(chomping.is_some());
        self.finish_line()?;
        self.buffer.clear();
        let (mut indent, mut widest_blank) = (None, least_indent);
        let (mut breaks, mut was_flush) = (0, false);
        while self.at < self.bytes.len() {
            let first = self.after_spaces(self.at);
            let (spaces, byte) = (first - self.at, self.byte(first));
            if byte == b'\n' && indent.is_none_or(|indent| spaces <= indent) {
                breaks += usize::from(first < self.bytes.len());
                (widest_blank, self.at) = (widest_blank.max(spaces), first + 1);
                continue;
            } else if byte == b'\t' && indent.is_none_or(|indent| spaces < indent) {
                return None;
            }
            let width = *indent.get_or_insert(spaces.max(widest_blank));
            if spaces < width {
                break;
            }
            let end = self.line_end(first);
            if keep {
                let is_flush = spaces == width && byte != b'\t';
                match is_folded && was_flush && is_flush {
                    true => self.fold(breaks - 1),
                    false => self.buffer.resize(self.buffer.len() + breaks, b'\n'),
                }
                self.buffer
                    .extend_from_slice(&self.bytes[self.at + width..end]);
                was_flush = is_flush;
            }
            (breaks, self.at) = (usize::from(end < self.bytes.len()), end + 1);
        }
        let kept = match chomping {
            Some(b'+') => breaks,
            None if !self.buffer.is_empty() => breaks.min(1),
            _ => 0,
        };
        self.buffer.resize(self.buffer.len() + kept, b'\n');
        Some(Text::new(&self.buffer))
    }

    /// A node between brackets, or one that opens with a bracket or a quote.
    fn flow(&mut self, depth: usize) -> Option<Value> {
        let (keep, opening) = (depth <= self.options.depth, self.byte(self.at));
        let closing = match opening {
            b'"' | b'\'' => return self.quoted(keep).map(Value::Text),
            b'[' | b'{' if depth < DEEPEST => opening + 2,
            _ => {
                let start = Some(self.at).filter(|_| self.starts_plain())?;
                let length = self.bytes[start..]
                    .iter()
                    .position(|byte| b",:?#[]{}\n\t".contains(byte))?;
                self.at = start + length;
                return self.resolved(self.text[start..self.at].trim_ascii_end(), keep);
            }
        };
        let (mut items, map) = (Vec::new(), (opening == b'{').then(Map::default));
        self.at = self.after_spaces(self.at + 1);
        while self.byte(self.at) != closing {
            meter::visit(0, size_of_val(&*items)).ok()?;
            match &map {
                Some(map) => map.insert(self.flow_key()?, self.flow(depth + 1)?),
                None => items.push(self.flow(depth + 1)?),
            }
            self.at = self.after_spaces(self.at);
            match self.byte(self.at) {
                b',' => self.at = self.after_spaces(self.at + 1),
                byte => (byte == closing).then_some(())?,
            }
        }
        self.at += 1;
        Some(map.map_or_else(|| self.list(items, depth), Value::Map))
    }

    fn flow_key(&mut self) -> Option<Text> {
        let start = self.at;
        let key = if matches!(self.byte(start), b'"' | b'\'') {
            self.quoted(true)?
        } else {
            self.starts_plain().then_some(())?;
            self.at += memchr2(b':', b'\n', &self.bytes[start..])?;
            let text = self.text[start..self.at].trim_ascii_end();
            (self.byte(self.at + 1) == b' ' && !text.contains(|c| ",?#[]{}\t<".contains(c)))
                .then_some(())?;
            scalar::as_key(&scalar::resolve(text).unwrap_or_else(|| text.into()))?
        };
        let written = &self.bytes[start..self.at];
        (self.byte(self.at) == b':' && written.len() < LONGEST_KEY && !written.contains(&b'\n'))
            .then_some(())?;
        self.at = self.after_spaces(self.at + 1);
        Some(key)
    }
}
