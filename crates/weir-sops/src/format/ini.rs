//! INI files, as a mapping of sections. A section's comment comes first in it, and a key's follows
//! that key.

use crate::tree::{Item, Value};
use crate::{Error, Problem};

/// Holds the keys that come before any section.
const DEFAULT_SECTION: &str = "DEFAULT";
const LONG_QUOTE: &str = "\"\"\"";

pub(super) fn read(text: &str) -> Result<Vec<Item>, Error> {
    let mut sections = Vec::new();
    let (mut name, mut items) = (DEFAULT_SECTION, Vec::new());
    let mut comment = Vec::new();
    let mut lines = (1..).zip(text.lines());
    while let Some((number, line)) = lines.next() {
        let line = line.trim_start();
        let invalid = || {
            Problem::Syntax("a line is not a section, a comment or key = value".into())
                .on_line(number)
        };
        if line.starts_with([';', '#']) {
            comment.push(line);
            continue;
        } else if let Some(header) = line.strip_prefix('[') {
            sections.push(Item::new(name, Value::Map(std::mem::take(&mut items)), 0));
            name = header.rsplit_once(']').ok_or_else(invalid)?.0;
        } else if line.is_empty() {
            continue;
        } else {
            let (key, rest) = key(line).ok_or_else(invalid)?;
            let value = value(rest.trim_start(), lines.by_ref().map(|(_, line)| line));
            items.push(Item::new(
                key,
                Value::text(value.ok_or_else(invalid)?),
                number,
            ));
        }
        if !comment.is_empty() {
            let text = std::mem::take(&mut comment).join("\n");
            let marks = if text.starts_with(';') {
                [';', ' ']
            } else {
                ['#', ' ']
            };
            items.push(Item::Comment(
                text.trim_end().trim_start_matches(marks).into(),
            ));
        }
    }
    sections.push(Item::new(name, Value::Map(items), 0));
    Ok(sections)
}

/// The key, and what follows its `=` or `:`.
fn key(line: &str) -> Option<(&str, &str)> {
    let mut quotes = [LONG_QUOTE, "`", "\""].into_iter();
    let Some(quote) = quotes.find(|quote| line.starts_with(quote)) else {
        return line
            .split_once(['=', ':'])
            .map(|(key, rest)| (key.trim(), rest));
    };
    let (key, rest) = line[quote.len()..].split_once(quote)?;
    Some((key, rest.split_once(['=', ':'])?.1))
}

/// A quoted value may run over the following lines.
fn value<'a>(start: &str, mut following: impl Iterator<Item = &'a str>) -> Option<String> {
    let Some(quote) = [LONG_QUOTE, "`"]
        .into_iter()
        .find(|quote| start.starts_with(quote))
    else {
        let bare = start.split([';', '#']).next()?.trim();
        let inside = |quote| {
            bare.strip_prefix(quote)?
                .strip_suffix(quote)
                .filter(|text| !text.contains(quote))
        };
        return Some(
            inside('"')
                .or_else(|| inside('\''))
                .unwrap_or(bare)
                .to_owned(),
        );
    };
    let (mut value, mut line) = (String::new(), &start[quote.len()..]);
    loop {
        if let Some((last, _)) = line.rsplit_once(quote) {
            return Some(value + last);
        }
        value = value + line + "\n";
        line = following.next()?;
    }
}

pub(super) fn write<'a>(items: impl Iterator<Item = &'a Item>) -> Result<Vec<u8>, Problem> {
    let mut sections = Vec::new();
    for (index, section) in items.filter_map(Item::entry).enumerate() {
        let Value::Map(items) = &section.value else {
            return Err(Problem::Unrepresentable("INI"));
        };
        let mut output = Vec::new();
        write_comment(items.first(), &mut output);
        if index > 0 || !section.key.eq_ignore_ascii_case(DEFAULT_SECTION) {
            output.extend(format!("[{}]\n", section.key).bytes());
        }
        write_keys(items, &mut output)?;
        sections.extend((!output.is_empty()).then_some(output));
    }
    Ok(sections.join(&b'\n'))
}

fn write_keys(items: &[Item], output: &mut Vec<u8>) -> Result<(), Problem> {
    let quoted_key = |key: &str| match key {
        _ if key.contains(['"', '=', ':']) => format!("`{key}`"),
        _ if key.contains('`') => format!("{LONG_QUOTE}{key}{LONG_QUOTE}"),
        _ => key.to_owned(),
    };
    let keys = items.iter().filter_map(Item::entry);
    let width = keys
        .map(|entry| quoted_key(&entry.key).len())
        .max()
        .unwrap_or(0);
    // Every key is padded to the longest, which must not multiply a small file.
    if width > 1024 {
        return Err(Problem::Unrepresentable("INI"));
    }
    for (index, item) in items.iter().enumerate() {
        let Item::Entry(entry) = item else { continue };
        if entry.value.is_collection() {
            return Err(Problem::Unrepresentable("INI"));
        }
        write_comment(items.get(index + 1), output);
        let (key, value) = (quoted_key(&entry.key), entry.value.to_text());
        let text = String::from_utf8_lossy(&value);
        let quote = match &*text {
            text if text.contains(['\n', '`']) => LONG_QUOTE,
            text if text.contains(['#', ';']) => "`",
            text if text.trim() != text => "\"",
            _ => "",
        };
        output.extend(format!("{key}{} = {quote}", " ".repeat(width - key.len())).bytes());
        output.extend(value.iter().chain(quote.as_bytes()).chain(b"\n"));
    }
    Ok(())
}

fn write_comment(item: Option<&Item>, output: &mut Vec<u8>) {
    for line in item.and_then(Item::comment).unwrap_or_default().lines() {
        let (mark, text) = line.split_at(usize::from(line.starts_with([';', '#'])));
        let mark = if mark.is_empty() { ";" } else { mark };
        output.extend(format!("{mark} {}\n", text.trim()).bytes());
    }
}
