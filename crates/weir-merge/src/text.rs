//! Lines, indentation, and how a file is saved.

use std::borrow::Cow;

/// The part of `text` in a range, which is empty if the range is backwards.
pub(crate) fn slice(text: &str, start: usize, end: usize) -> &str {
    text.get(start..end).unwrap_or_default()
}

pub(crate) fn line_start(text: &str, at: usize) -> usize {
    slice(text, 0, at).rfind('\n').map_or(0, |found| found + 1)
}

/// The offset just past the line that holds `at`.
pub(crate) fn line_end(text: &str, at: usize) -> usize {
    slice(text, at, text.len())
        .find('\n')
        .map_or(text.len(), |found| at + found + 1)
}

pub(crate) fn count_lines(text: &str) -> u32 {
    text.bytes().filter(|byte| *byte == b'\n').count() as u32
}

pub(crate) fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

/// `text` with every line after the first moved from the column `from` to the column `to`.
pub(crate) fn shift(text: &str, from: usize, to: usize) -> String {
    let mut lines = text.split_inclusive('\n');
    let mut shifted = lines.next().unwrap_or_default().to_owned();
    lines.for_each(|line| shifted += &shift_line(line, from, to));
    shifted
}

pub(crate) fn shift_line(line: &str, from: usize, to: usize) -> Cow<'_, str> {
    if to <= from || line.trim_end_matches(['\r', '\n']).is_empty() {
        let indent = line.len() - line.trim_start_matches(' ').len();
        return line[indent.min(from.saturating_sub(to))..].into();
    }
    (" ".repeat(to - from) + line).into()
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum LineEnd {
    #[default]
    Lf,
    CrLf,
}

impl LineEnd {
    /// The one that most lines of `text` have.
    pub(crate) fn of(text: &str) -> Self {
        let most =
            text.contains('\r') && text.matches("\r\n").count() * 2 > count_lines(text) as usize;
        if most { Self::CrLf } else { Self::Lf }
    }

    pub(crate) fn apply(self, text: &str) -> String {
        let text = text.replace("\r\n", "\n");
        match self {
            Self::Lf => text,
            Self::CrLf => text.replace('\n', "\r\n"),
        }
    }
}

/// `text` in the encoding that the byte order mark of `model` names, with that mark.
pub(crate) fn encode_like(model: &[u8], text: &str) -> Vec<u8> {
    let utf16 = || [0xfeff].into_iter().chain(text.encode_utf16());
    match model {
        [0xff, 0xfe, ..] => utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => utf16().flat_map(u16::to_be_bytes).collect(),
        [0xef, 0xbb, 0xbf, ..] => ["\u{feff}", text].concat().into_bytes(),
        _ => text.into(),
    }
}
