//! What the text of a plain scalar means, by the rules of the Go libraries behind kustomize.

use crate::{Node, Style, Tag};

/// The type that `text` has when it is written without quotes.
pub(crate) fn plain_tag(text: &str) -> Tag {
    match text.as_bytes().first() {
        None => Tag::Null,
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => numeric_tag(text),
        _ => match text {
            "~" | "null" | "Null" | "NULL" => Tag::Null,
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Tag::Bool,
            _ => Tag::Str,
        },
    }
}

fn numeric_tag(text: &str) -> Tag {
    if integer(text).is_some() {
        Tag::Int
    } else if float(text).is_some() {
        Tag::Float
    } else if timestamp(text).is_some() {
        Tag::Timestamp
    } else {
        Tag::Str
    }
}

/// A scalar's type once its style is taken into account.
pub(crate) fn effective_tag(node: &Node) -> Tag {
    match (node.style, node.tag) {
        (Style::Plain | Style::Flow, Tag::Untyped) => plain_tag(node.text()),
        (Style::Plain | Style::Flow, tag) => tag,
        _ => Tag::Str,
    }
}

/// The words that only YAML 1.1 reads as booleans.
pub(crate) fn old_boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// Whether some reader would take `text`, unquoted, for other than a string.
pub(crate) fn is_ambiguous(text: &str) -> bool {
    plain_tag(text) != Tag::Str || old_boolean(text).is_some() || is_base_60(text)
}

fn is_base_60(text: &str) -> bool {
    let digits = |part: &str| part.bytes().all(|b| b.is_ascii_digit() || b == b'_');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let place = |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    whole.split_once(':').is_some_and(|(first, places)| {
        digits(first) && digits(fraction) && places.split(':').all(place)
    })
}

fn without_underscores(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains('_') {
        text.replace('_', "").into()
    } else {
        text.into()
    }
}

/// An integer that fits 64 bits, signed or not.
pub(crate) fn integer(text: &str) -> Option<i128> {
    if text.starts_with('_') {
        return None;
    }
    let text = without_underscores(text);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    };
    (value >= i128::from(i64::MIN)).then_some(value)
}

pub(crate) fn float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    match (text, unsigned) {
        (".nan" | ".NaN" | ".NAN", _) => return Some(f64::NAN),
        (_, ".inf" | ".Inf" | ".INF") => return Some(f64::INFINITY),
        _ => {}
    }
    // Only after a leading point does Go insist that an underscore stands between two digits.
    let is_digit = |c: char| c.is_ascii_digit();
    let is_stray =
        |(at, _)| !text[..at].ends_with(is_digit) || !text[at + 1..].starts_with(is_digit);
    if text.starts_with('.') && text.match_indices('_').any(is_stray) {
        return None;
    }
    let number: f64 = without_underscores(text).parse().ok()?;
    // This also leaves out the words `inf` and `nan`, which Rust reads.
    number.is_finite().then_some(number)
}

/// A finite number in its shortest form, as a trip through Go's JSON and YAML writers leaves it.
pub(crate) fn number_text(number: f64) -> (String, Tag) {
    let decimal = number.to_string();
    if let Some(whole) = integer(&decimal) {
        return (whole.to_string(), Tag::Int);
    }
    let scientific = format!("{number:e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    match exponent.parse::<i32>().unwrap_or(0) {
        -4..6 => (decimal, Tag::Float),
        exponent => (format!("{mantissa}e{exponent:+03}"), Tag::Float),
    }
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn digits(&mut self) -> &'a str {
        let count = self.0.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        digits
    }

    fn number(&mut self, widths: [usize; 2], most: u32) -> Option<u32> {
        let digits = Some(self.digits()).filter(|digits| widths.contains(&digits.len()))?;
        digits.parse().ok().filter(|number| *number <= most)
    }

    fn skip(&mut self, any_of: &[char]) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(any_of)?;
        Some(self)
    }
}

/// A date or time, rewritten in RFC 3339 form.
pub(crate) fn timestamp(text: &str) -> Option<String> {
    let mut rest = Cursor(text);
    let year = rest.number([4, 4], 9999)?;
    let month = rest.skip(&['-'])?.number([1, 2], 12)?;
    let days = match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    let day = rest.skip(&['-'])?.number([1, 2], days)?;
    if month == 0 || day == 0 {
        return None;
    }
    let date = format!("{year:04}-{month:02}-{day:02}");
    if rest.0.is_empty() {
        return Some(date + "T00:00:00Z");
    }
    let zoned = rest.skip(&['T', 't']).is_some();
    if !zoned {
        rest.skip(&[' '])?;
        rest.0 = rest.0.trim_start_matches(' ');
    }
    let hour = rest.number([1, 2], 23)?;
    let minute = rest.skip(&[':'])?.number([1, 2], 59)?;
    let second = rest.skip(&[':'])?.number([1, 2], 59)?;
    let mut fraction = "";
    if rest.skip(&['.', ',']).is_some() {
        let digits = Some(rest.digits()).filter(|digits| !digits.is_empty())?;
        fraction = digits[..digits.len().min(9)].trim_end_matches('0');
    }
    let mut zone = rest.0;
    if !zoned || rest.skip(&['Z']).is_some() {
        zone = "Z";
    } else {
        // Go allows one too many of each in an offset.
        let hours = rest.skip(&['+', '-'])?.number([2, 2], 24)?;
        if hours + rest.skip(&[':'])?.number([2, 2], 60)? == 0 {
            zone = "Z";
        }
    }
    let dot = if fraction.is_empty() { "" } else { "." };
    rest.0
        .is_empty()
        .then(|| format!("{date}T{hour:02}:{minute:02}:{second:02}{dot}{fraction}{zone}"))
}
