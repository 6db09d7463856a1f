//! Writes one string, in the style and with the line breaks that kustomize gives it.

use std::fmt::Write;

use crate::{Style, resolve};

/// The text written so far, and the column at which it ends.
pub(crate) struct Output {
    pub(crate) text: String,
    column: usize,
}

/// Where the lines of a scalar go.
#[derive(Clone, Copy)]
pub(crate) struct Margins {
    /// The column of every line after the first.
    pub(crate) indent: usize,
    /// Past this column, a space ends the line.
    pub(crate) width: usize,
}

/// Line breaks to YAML 1.1, besides `\n`, that a block scalar preserves.
const SEPARATORS: [char; 2] = ['\u{2028}', '\u{2029}'];

fn is_break(c: char) -> bool {
    c == '\n' || SEPARATORS.contains(&c)
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

/// Whether a block scalar can hold `text` with no space at the end of a line.
pub(crate) fn fits_block(text: &str) -> bool {
    let is_ordinary = |all, byte: &u8| all & matches!(byte, b'\t' | b'\n' | b' '..=b'~');
    let is_ordinary = text.as_bytes().iter().fold(true, is_ordinary);
    (is_ordinary || text.chars().all(|c| is_printable(c) || c == '\t'))
        && !text.is_empty()
        && !lines(text).any(|line| line.trim_end_matches(is_break).ends_with(' '))
}

/// The lines of `text`, with their breaks. It searches bytes, since a CRD is mostly long descriptions.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    // Both separators start with the second byte.
    let ends = memchr::memchr2_iter(b'\n', 0xe2, text.as_bytes()).filter_map(|offset| {
        let found = text[offset..].chars().next().filter(|c| is_break(*c))?;
        Some(offset + found.len_utf8())
    });
    let mut start = 0;
    ends.chain([text.len()])
        .map(move |end| &text[std::mem::replace(&mut start, end)..end])
        .filter(|line| !line.is_empty())
}

/// Whether `text` can stand on one line without escapes.
pub(crate) fn fits_line(text: &str) -> bool {
    text.chars().all(|c| is_printable(c) && !is_break(c))
}

/// Whether `text` has no line break but [`SEPARATORS`], with no space beside one. go-yaml puts that
/// in single quotes and indents it, and only a reader of YAML 1.1 takes the indent off again.
pub(crate) fn is_parted_line(text: &str) -> bool {
    let is_spaced = |(at, separator): (usize, &str)| {
        text[..at].ends_with(' ') || text[at + separator.len()..].starts_with(' ')
    };
    text.contains(SEPARATORS)
        && text.chars().all(|c| is_printable(c) && c != '\n')
        && !text.match_indices(SEPARATORS).any(is_spaced)
}

/// The style in which the string `text` is printed.
pub(crate) fn style_for(text: &str) -> Style {
    let bytes = text.as_bytes();
    // One pass with no early exit, which the compiler turns into vector code.
    let ordinary = bytes
        .iter()
        .fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if !ordinary {
        if text.contains('\n') {
            return if fits_block(text) && !text.contains('\t') {
                Style::Literal
            } else {
                Style::DoubleQuoted
            };
        } else if !fits_line(text) {
            return Style::DoubleQuoted;
        }
    }
    if resolve::is_ambiguous(text) {
        Style::DoubleQuoted
    } else if looks_like_syntax(bytes) {
        Style::SingleQuoted
    } else {
        Style::Plain
    }
}

pub(crate) fn looks_like_syntax(text: &[u8]) -> bool {
    let pairs = text.iter().zip(text.iter().skip(1));
    matches!(
        text,
        [b'-' | b'?'] | [b'-' | b'?', b' ', ..] | [.., b':' | b' ']
    ) || text
        .first()
        .is_some_and(|first| b" #,[]{}&*!|>'\"%@`".contains(first))
        || text.starts_with(b"---")
        || text.starts_with(b"...")
        || pairs.fold(false, |any, (a, b)| {
            any | (*a == b':') & (*b == b' ') | (*a == b' ') & (*b == b'#')
        })
}

impl Output {
    pub(crate) fn new() -> Self {
        Self {
            text: String::new(),
            column: 0,
        }
    }

    /// Appends text that has no line break.
    pub(crate) fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += if text.is_ascii() {
            text.len()
        } else {
            text.chars().count()
        };
    }

    /// Ends the line, unless it is empty, and indents the next.
    pub(crate) fn start_line(&mut self, indent: usize) {
        const SPACES: &str = "                                                                ";
        if self.column > 0 {
            self.text.push('\n');
        }
        for _ in 0..indent / SPACES.len() {
            self.text.push_str(SPACES);
        }
        self.text.push_str(&SPACES[..indent % SPACES.len()]);
        self.column = indent;
    }

    /// Appends `text` in a style that can hold it.
    pub(crate) fn scalar(&mut self, text: &str, style: Style, margins: Margins) {
        match style {
            Style::Plain | Style::Flow => self.wrapped(text, margins),
            Style::SingleQuoted => {
                self.push("'");
                for line in lines(&text.replace('\'', "''")) {
                    let words = line.trim_end_matches(SEPARATORS);
                    if self.column == 0 && !words.is_empty() {
                        self.start_line(margins.indent);
                    }
                    self.wrapped(words, margins);
                    if words.len() < line.len() {
                        self.text.push_str(&line[words.len()..]);
                        self.column = 0;
                    }
                }
                self.push("'");
            }
            Style::DoubleQuoted => self.double_quoted(text, margins),
            Style::Literal | Style::Folded => {
                self.block(text, style == Style::Folded, margins.indent)
            }
        }
    }

    /// Breaks lines only at a single space between two words, since a reader folds it back.
    fn wrapped(&mut self, text: &str, margins: Margins) {
        if self.column + text.len() <= margins.width {
            return self.push(text);
        }
        let bytes = text.as_bytes();
        let mut written = 0;
        for space in memchr::memchr_iter(b' ', bytes) {
            // Bytes are never fewer than columns, so most spaces are passed without counting.
            if self.column + space - written <= margins.width {
                continue;
            }
            self.push(&text[written..space]);
            written = space;
            let alone = space > 0
                && bytes[space - 1] != b' '
                && bytes.get(space + 1).is_some_and(|b| *b != b' ');
            if alone && self.column > margins.width {
                self.start_line(margins.indent);
                written += 1;
            }
        }
        self.push(&text[written..]);
    }

    fn double_quoted(&mut self, text: &str, margins: Margins) {
        self.push("\"");
        for (offset, c) in text.char_indices() {
            let (before, after) = (&text[..offset], &text[offset + c.len_utf8()..]);
            // go-yaml looks for the mark only at the start, and then takes every character for one.
            if text.starts_with('\u{feff}') {
                self.escape(c);
            } else if c == ' '
                && self.column > margins.width
                && offset > 0
                && !after.is_empty()
                && !before.ends_with(' ')
            {
                self.start_line(margins.indent);
                self.push(if after.starts_with(' ') { "\\" } else { "" });
            } else if is_printable(c) && !is_break(c) && c != '"' && c != '\\' {
                self.text.push(c);
                self.column += 1;
            } else {
                self.escape(c);
            }
        }
        self.push("\"");
    }

    fn escape(&mut self, c: char) {
        const ESCAPED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
        const LETTERS: &str = "0abtnvfre\"\\N_LP";
        let start = self.text.len();
        let letter = ESCAPED
            .chars()
            .zip(LETTERS.chars())
            .find(|(escaped, _)| *escaped == c);
        // Writing to a String cannot fail.
        let _ = match (letter, u32::from(c)) {
            (Some((_, letter)), _) => write!(self.text, "\\{letter}"),
            (None, code @ ..=0xff) => write!(self.text, "\\x{code:02X}"),
            (None, code @ ..=0xffff) => write!(self.text, "\\u{code:04X}"),
            (None, code) => write!(self.text, "\\U{code:08X}"),
        };
        self.column += self.text.len() - start;
    }

    fn block(&mut self, text: &str, folded: bool, indent: usize) {
        self.push(if folded { ">" } else { "|" });
        if text.starts_with(|c| c == ' ' || is_break(c)) {
            self.push("2");
        }
        self.push(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.start_line(0);
        for line in lines(text) {
            if !line.starts_with(is_break) {
                self.start_line(indent);
            }
            self.text.push_str(line);
            // A reader folds a single break after an unindented line into a space.
            if folded && line.ends_with('\n') && !line.starts_with([' ', '\t', '\n']) {
                self.text.push('\n');
            }
            self.column = usize::from(!line.ends_with(is_break));
        }
    }
}
