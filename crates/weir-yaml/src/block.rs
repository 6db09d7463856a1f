//! A direct reader for the block style in which programs print YAML, and most people write it.
//!
//! The general parser takes several times as long, as it queues every character. This one gives the
//! same tree or none: it leaves aliases, tags, brackets with content and every fault to the other.

use memchr::{memchr, memchr2, memchr3, memchr3_iter};

use crate::compose::{Composer, ParseOptions};
use crate::node::{Kind, Location, Node, Style};

/// It bounds the recursion.
const DEEPEST: usize = 100;
/// The general parser has a limit of its own, which is higher.
const LONGEST_KEY: usize = 256;

/// The tree of `text`, whose first line is at `start`, unless that takes the general parser.
pub(crate) fn parse(text: &str, start: Location, options: &ParseOptions) -> Option<Node> {
    if !text.ends_with('\n') || !has_ordinary_characters(text) {
        return None;
    }
    let mut reader = Reader {
        text,
        offset: 0,
        at: start,
        column: None,
        next_tab: memchr(b'\t', text.as_bytes()),
        levels_left: options.limits.depth.min(DEEPEST),
        composer: Composer::new(options),
        buffer: String::new(),
    };
    reader.find_content();
    if reader.column == Some(0) && reader.rest().starts_with(b"---\n") {
        reader.offset += 3;
        reader.end_line()?;
    }
    let column = reader.column?;
    let kind = reader.collection_ahead()?;
    reader.collection(kind, column)?;
    (reader.column.is_none() && reader.next_tab.is_none()).then(|| reader.composer.finish())
}

/// Whether it has no control character, no mark of byte order, and no line break but `\n`.
fn has_ordinary_characters(text: &str) -> bool {
    // No early exit, so that the compiler makes vector code of it.
    let is_control = |byte: u8| (byte < b' ') & (byte != b'\n') & (byte != b'\t') | (byte == 0x7f);
    let is_special = |c| {
        matches!(
            c,
            '\u{80}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    !text.bytes().fold(false, |any, byte| any | is_control(byte))
        && !memchr3_iter(0xc2, 0xe2, 0xef, text.as_bytes())
            .any(|offset| text[offset..].starts_with(is_special))
}

/// The spaces that `bytes` starts with. Half of a CRD is indentation, so it takes eight at a time.
fn spaces(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let others = u64::from_le_bytes(*word) ^ u64::from_le_bytes([b' '; 8]);
        if others != 0 {
            return 8 * index + others.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| **byte == b' ').count()
}

/// The length of the text without quotes that `line` starts with, and the `:`, `#` or `\n` after it.
fn plain_length(line: &[u8]) -> Option<(usize, u8)> {
    let stop = memchr3_iter(b':', b'#', b'\n', line).find(|&offset| match line[offset] {
        b':' => matches!(line.get(offset + 1), Some(b' ' | b'\n')),
        b'#' => line[..offset].ends_with(b" "),
        _ => true,
    })?;
    Some((line[..stop].trim_ascii_end().len(), line[stop]))
}

fn starts_plain(bytes: &[u8]) -> bool {
    match bytes {
        [] | [b'-', b' ' | b'\n', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => false,
        [first, ..] => !matches!(
            first,
            b'?' | b':' | b',' | b'['..=b']' | b'{'..=b'}' | b'!'..=b'#' | b'%'..=b'\'' | b'*' | b'>' | b'@' | b'`'
        ),
    }
}

/// Every method that gives `None` gives up on the document.
struct Reader<'a> {
    text: &'a str,
    offset: usize,
    /// The line that `offset` is on.
    at: Location,
    /// The column of what is to be read next. There is none at the end of the text.
    column: Option<usize>,
    /// Only a block scalar may have tabs, so only that moves it on.
    next_tab: Option<usize>,
    levels_left: usize,
    composer: Composer<'a>,
    /// For a scalar that is not one piece of the text.
    buffer: String,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    fn take(&mut self, length: usize) -> &'a str {
        self.offset += length;
        &self.text[self.offset - length..self.offset]
    }

    fn skip_spaces(&mut self) -> usize {
        self.take(spaces(self.rest())).len()
    }

    /// Gives the rest of the line, and goes to the start of the next.
    fn take_line(&mut self) -> &'a str {
        let length = memchr(b'\n', self.rest());
        let line = self.take(length.unwrap_or(self.rest().len()));
        self.offset += usize::from(length.is_some());
        self.at.line = self.at.line.saturating_add(1);
        line
    }

    /// From the start of a line, passes indentation and empty lines. Gives the count of those lines.
    fn skip_empty_lines(&mut self) -> usize {
        let mut count = 0;
        loop {
            let column = self.skip_spaces();
            if !self.rest().starts_with(b"\n") {
                self.column = (!self.rest().is_empty()).then_some(column);
                return count;
            }
            self.take_line();
            count += 1;
        }
    }

    /// From the start of a line, passes comments too.
    fn find_content(&mut self) {
        self.skip_empty_lines();
        self.skip_comments();
    }

    fn skip_comments(&mut self) {
        while self.rest().starts_with(b"#") {
            self.take_line();
            self.skip_empty_lines();
        }
    }

    /// Passes spaces, and tells whether the line has no more than a comment left.
    fn is_line_over(&mut self) -> bool {
        let is_apart = self.skip_spaces() > 0;
        self.rest().starts_with(b"\n") || (is_apart && self.rest().starts_with(b"#"))
    }

    fn end_line(&mut self) -> Option<()> {
        self.is_line_over().then(|| {
            self.take_line();
            self.find_content();
        })
    }

    fn is_at_item(&self) -> bool {
        matches!(self.rest(), [b'-', b' ' | b'\n', ..])
    }

    /// The length of the key that comes next, with its quotes. One with escapes is not seen.
    fn key_length(&self) -> Option<usize> {
        let rest = self.rest();
        let length = match *rest.first()? {
            quote @ (b'"' | b'\'') => {
                let end = 1 + memchr3(quote, b'\\', b'\n', &rest[1..])?;
                (rest[end] == quote).then_some(end + 1)?
            }
            _ if starts_plain(rest) => plain_length(rest)?.0,
            _ => return None,
        };
        (length <= LONGEST_KEY && matches!(rest[length..], [b':', b' ' | b'\n', ..]))
            .then_some(length)
    }

    fn collection_ahead(&self) -> Option<Kind> {
        match self.is_at_item() {
            true => Some(Kind::List),
            false => self.key_length().map(|_| Kind::Map),
        }
    }

    fn collection(&mut self, kind: Kind, column: usize) -> Option<()> {
        let (first_child, at) = (self.composer.height(), self.at);
        self.levels_left = self.levels_left.checked_sub(1)?;
        while self.column == Some(column) {
            match kind {
                Kind::Map => self.entry(column)?,
                _ if self.is_at_item() => self.item(column)?,
                _ => break,
            }
        }
        self.levels_left += 1;
        (self.column <= Some(column)).then_some(())?;
        self.close(kind, first_child, Style::Plain, at)
    }

    fn close(&mut self, kind: Kind, first_child: usize, style: Style, at: Location) -> Option<()> {
        let node = self.composer.collection(kind, first_child, style, at);
        self.composer.push(node.ok()?);
        Some(())
    }

    fn push(&mut self, text: &str, style: Style, at: Location) -> Option<()> {
        let node = self.composer.scalar(text, None, style, at);
        self.composer.push(node.ok()?);
        Some(())
    }

    fn push_buffer(&mut self, style: Style, at: Location) -> Option<()> {
        let node = self.composer.scalar(&self.buffer, None, style, at);
        self.composer.push(node.ok()?);
        self.buffer.clear();
        Some(())
    }

    fn entry(&mut self, column: usize) -> Option<()> {
        let (key, at) = (self.take(self.key_length()?), self.at);
        match key.as_bytes() {
            [b'"', ..] => self.push(&key[1..key.len() - 1], Style::DoubleQuoted, at),
            [b'\'', ..] => self.push(&key[1..key.len() - 1], Style::SingleQuoted, at),
            _ => self.push(key, Style::Plain, at),
        }?;
        self.offset += 1;
        if self.end_line().is_none() {
            self.scalar(column)
        } else if self.column == Some(column) && self.is_at_item() {
            self.collection(Kind::List, column)
        } else {
            self.indented(column, at)
        }
    }

    fn item(&mut self, column: usize) -> Option<()> {
        let (dash, at) = (self.offset, self.at);
        self.offset += 1;
        if self.end_line().is_none() {
            self.column = Some(column + self.offset - dash);
        }
        self.indented(column, at)
    }

    /// The value right of the column `parent`, or else an empty one at `at`.
    fn indented(&mut self, parent: usize, at: Location) -> Option<()> {
        let Some(column) = self.column.filter(|column| *column > parent) else {
            return self.push("", Style::Plain, at);
        };
        match self.collection_ahead() {
            Some(kind) => self.collection(kind, column),
            None => self.scalar(parent),
        }
    }

    /// A scalar, `{}` or `[]`, and what is left of its last line.
    fn scalar(&mut self, parent: usize) -> Option<()> {
        match self.rest() {
            [b'"', ..] => self.quoted(Style::DoubleQuoted),
            [b'\'', ..] => self.quoted(Style::SingleQuoted),
            [b'|', ..] => self.block(Style::Literal, parent),
            [b'>', ..] => self.block(Style::Folded, parent),
            [b'{', b'}', ..] => self.empty(Kind::Map),
            [b'[', b']', ..] => self.empty(Kind::List),
            rest if starts_plain(rest) => self.plain(parent),
            _ => None,
        }
    }

    fn empty(&mut self, kind: Kind) -> Option<()> {
        self.levels_left.checked_sub(1)?;
        self.offset += 2;
        self.close(kind, self.composer.height(), Style::Flow, self.at)?;
        self.end_line()
    }

    /// A line break between two words is a space, unless empty lines follow it.
    fn fold(&mut self, empty_lines: usize) {
        match empty_lines {
            0 => self.buffer.push(' '),
            count => self.add_breaks(count),
        }
    }

    fn add_breaks(&mut self, count: usize) {
        self.buffer.extend(std::iter::repeat_n('\n', count));
    }

    fn plain(&mut self, parent: usize) -> Option<()> {
        let at = self.at;
        loop {
            let (length, stop) = plain_length(self.rest()).filter(|(_, stop)| *stop != b':')?;
            let words = self.take(length);
            self.buffer.push_str(words);
            self.take_line();
            let empty_lines = self.skip_empty_lines();
            if stop == b'#' || self.column <= Some(parent) || self.rest().starts_with(b"#") {
                self.skip_comments();
                return self.push_buffer(Style::Plain, at);
            }
            self.fold(empty_lines);
        }
    }

    fn quoted(&mut self, style: Style) -> Option<()> {
        let at = self.at;
        self.offset += 1;
        loop {
            let piece = self.take(match style {
                Style::DoubleQuoted => memchr3(b'"', b'\\', b'\n', self.rest())?,
                _ => memchr2(b'\'', b'\n', self.rest())?,
            });
            let ends_line = self.rest().starts_with(b"\n");
            (self.buffer).push_str(if ends_line {
                piece.trim_ascii_end()
            } else {
                piece
            });
            let escaped = match self.rest() {
                [b'\n', ..] | [b'\\', b'\n', ..] => {
                    self.take_line();
                    match (self.skip_empty_lines(), ends_line) {
                        (empty_lines, true) => self.fold(empty_lines),
                        (empty_lines, false) => self.add_breaks(empty_lines),
                    }
                    // A line that is not indented may end the document.
                    self.column.filter(|column| *column > 0)?;
                    continue;
                }
                [b'\\', b'n', ..] => '\n',
                [b'\\', b't', ..] => '\t',
                [b'\\', same @ (b'"' | b'\\' | b' '), ..] | [b'\'', same @ b'\'', ..] => {
                    char::from(*same)
                }
                [b'\\', ..] => return None,
                _ => break,
            };
            self.buffer.push(escaped);
            self.offset += 2;
        }
        self.offset += 1;
        self.push_buffer(style, at)?;
        self.end_line()
    }

    fn block(&mut self, style: Style, parent: usize) -> Option<()> {
        let at = self.at;
        let most_final_breaks = match &self.take_line()[1..] {
            "-" => 0,
            "" => 1,
            "+" => usize::MAX,
            _ => return None,
        };
        let indent = spaces(self.rest());
        let has_passed_tab = |reader: &Self| reader.next_tab.is_some_and(|tab| tab < reader.offset);
        if indent <= parent
            || has_passed_tab(self)
            || self.rest().get(indent)?.is_ascii_whitespace()
        {
            return None;
        }
        let (mut breaks, mut follows_words) = (0, false);
        loop {
            let margin = spaces(self.rest()).min(indent);
            let first = self.rest().get(margin);
            if first == Some(&b'\n') {
                self.take_line();
                breaks += 1;
                continue;
            } else if margin < indent {
                break;
            }
            let can_fold = style == Style::Folded && !matches!(first, Some(b' ' | b'\t'));
            match std::mem::replace(&mut follows_words, can_fold) && can_fold {
                true => self.fold(breaks - 1),
                false => self.add_breaks(breaks),
            }
            let line = self.take_line();
            self.buffer.push_str(&line[indent..]);
            breaks = 1;
        }
        self.add_breaks(breaks.min(most_final_breaks));
        if has_passed_tab(self) {
            self.next_tab = memchr(b'\t', self.rest()).map(|tab| self.offset + tab);
        }
        self.find_content();
        self.push_buffer(style, at)
    }
}
