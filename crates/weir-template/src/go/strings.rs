//! Bytes read as text, as `strings`, `unicode` and `strconv` do.

use std::io::Write;

use memchr::memmem;

/// Each character, or the byte that starts none, with its bytes.
pub(crate) fn runes(text: &[u8]) -> impl Iterator<Item = (Option<char>, &[u8])> {
    text.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid();
        let whole = valid.char_indices();
        let whole = whole.map(|(at, c)| (Some(c), &valid.as_bytes()[at..at + c.len_utf8()]));
        whole.chain(chunk.invalid().chunks(1).map(|byte| (None, byte)))
    })
}

/// Each character, with U+FFFD for each byte that starts none.
pub(crate) fn chars(text: &[u8]) -> impl Iterator<Item = char> {
    runes(text).map(|(c, _)| c.unwrap_or(char::REPLACEMENT_CHARACTER))
}

pub(crate) fn push_char(out: &mut Vec<u8>, c: char) {
    out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
}

/// Letters, marks, numbers, punctuation, symbols and the space.
pub(crate) fn is_printable(c: char) -> bool {
    // Rust escapes the same characters, and marks too if they come first.
    matches!(c, ' '..='~')
        || !c.is_ascii() && String::from_iter(['a', c]).escape_debug().count() == 2
}

/// Go maps a character to one character, so `ß` stays.
pub(crate) fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    mapped
        .next()
        .filter(|_| mapped.next().is_none())
        .unwrap_or(c)
}

pub(crate) fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// `text` without the characters at both ends that `is_cut` names.
pub(crate) fn trim(text: &[u8], is_cut: impl Fn(char) -> bool) -> &[u8] {
    let edge = |bytes: &[u8], c: Option<char>| {
        let c = c.unwrap_or(char::REPLACEMENT_CHARACTER);
        is_cut(c).then_some(bytes.len())
    };
    let mut rest = text;
    while let Some(length) = runes(&rest[..rest.len().min(4)])
        .next()
        .and_then(|(c, bytes)| edge(bytes, c))
    {
        rest = &rest[length..];
    }
    while let Some(length) = runes(&rest[rest.len().saturating_sub(4)..])
        .last()
        .and_then(|(c, bytes)| edge(bytes, c))
    {
        rest = &rest[..rest.len() - length];
    }
    rest
}

pub(crate) fn trim_space(text: &[u8]) -> &[u8] {
    trim(text.trim_ascii(), char::is_whitespace)
}

/// At most `most` parts. An empty separator parts characters.
pub(crate) fn split<'a>(
    text: &'a [u8],
    separator: &'a [u8],
    most: usize,
) -> impl Iterator<Item = &'a [u8]> {
    let finder = memmem::Finder::new(separator);
    let mut rest = Some(text).filter(|text| !(separator.is_empty() && text.is_empty()));
    (1..=most).map_while(move |count| {
        let text = rest.take()?;
        let end = match separator {
            _ if count == most => None,
            [] => runes(&text[..text.len().min(4)])
                .next()
                .map(|(_, bytes)| bytes.len())
                .filter(|end| *end < text.len()),
            _ => finder.find(text),
        };
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// Appends `text` between `quote`s, with Go's escapes.
pub(crate) fn quote(out: &mut Vec<u8>, text: &[u8], quote: u8, only_ascii: bool) {
    out.push(quote);
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && *byte != quote && *byte != b'\\';
    let plain = text.iter().take_while(|byte| is_plain(byte)).count();
    out.extend_from_slice(&text[..plain]);
    for (c, bytes) in runes(&text[plain..]) {
        // Writing to a Vec cannot fail.
        let _ = match c {
            Some(c) if c == '\\' || c == char::from(quote) => write!(out, "\\{c}"),
            Some(c) if is_printable(c) && (c.is_ascii() || !only_ascii) => out.write_all(bytes),
            Some(c @ '\x07'..='\r') => out.write_all(&[b'\\', b"abtnvfr"[c as usize - 7]]),
            Some(c @ '\u{80}'..='\u{ffff}') => write!(out, "\\u{:04x}", u32::from(c)),
            Some(c @ '\u{10000}'..) => write!(out, "\\U{:08x}", u32::from(c)),
            _ => write!(out, "\\x{:02x}", bytes[0]),
        };
    }
    out.push(quote);
}

/// One escape of a quoted literal, after its backslash: a character or a byte, and its length.
pub(crate) fn unescape(text: &[u8], quote: u8) -> Option<(Result<char, u8>, usize)> {
    let digits = |range: std::ops::Range<usize>, radix| {
        let append =
            |number: u32, byte: &u8| Some(number * radix + char::from(*byte).to_digit(radix)?);
        text.get(range)?.iter().try_fold(0, append)
    };
    Some(match *text.first()? {
        b'x' => (Err(digits(1..3, 16)? as u8), 3),
        b'0'..=b'7' => (Err(u8::try_from(digits(0..3, 8)?).ok()?), 3),
        b'u' => (Ok(char::from_u32(digits(1..5, 16)?)?), 5),
        b'U' => (Ok(char::from_u32(digits(1..9, 16)?)?), 9),
        sign if sign == b'\\' || sign == quote => (Ok(sign.into()), 1),
        letter => (
            Err(7 + b"abtnvfr".iter().position(|it| *it == letter)? as u8),
            1,
        ),
    })
}
