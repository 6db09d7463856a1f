//! Numbers to and from text, as `strconv` has them.

use super::float;

/// An integer in Go's syntax: with a base prefix or a leading zero, and with `_` between digits.
pub(crate) fn parse_int(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', _, ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', _, ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', _, ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        [b'1'..=b'9', ..] => (10, unsigned),
        _ => return None,
    };
    if digits.ends_with('_') || digits.contains("__") {
        return None;
    }
    let append = |number: u64, digit: char| {
        number
            .checked_mul(radix.into())?
            .checked_add(digit.to_digit(radix)?.into())
    };
    let magnitude = i128::from(digits.chars().filter(|c| *c != '_').try_fold(0, append)?);
    let number = if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    };
    (number >= i64::MIN.into()).then_some(number)
}

/// A decimal or hexadecimal float, or a name such as `Inf`. A number too large is `None`.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let bytes = text.as_bytes();
    let parts_digits = |(index, _): (usize, &str)| {
        let is_digit = |index: usize| bytes.get(index).is_some_and(u8::is_ascii_digit);
        index > 0 && is_digit(index - 1) && is_digit(index + 1)
    };
    let number = match unsigned.get(..2) {
        Some("0x" | "0X") => {
            let (mantissa, exponent) = unsigned[2..].split_once(['p', 'P'])?;
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let digits =
                u128::from_str_radix(&[whole, fraction].concat().replace('_', ""), 16).ok()?;
            let shift = exponent
                .parse::<i32>()
                .ok()?
                .checked_sub(4 * i32::try_from(fraction.len()).ok()?)?;
            let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
            sign * digits as f64 * 2f64.powi(shift)
        }
        _ if !text.contains('_') => text.parse().ok()?,
        _ if text.match_indices('_').all(parts_digits) => text.replace('_', "").parse().ok()?,
        _ => return None,
    };
    let is_name = unsigned.starts_with(|c: char| c.is_ascii_alphabetic());
    (number.is_finite() || is_name && !(number.is_nan() && unsigned != text)).then_some(number)
}

/// What `int64(number)` gives on amd64, which is the lowest number for anything out of range.
pub(crate) fn truncate(number: f64) -> i64 {
    if number.abs() < i64::MAX as f64 {
        number as i64
    } else {
        i64::MIN
    }
}

/// The digits and the decimal exponent of `number`, which is finite, from Rust's `{:e}`.
fn split_exponent(scientific: &str) -> (&str, i32) {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    (mantissa, exponent.parse().unwrap_or(0))
}

/// `%e`, with the fewest digits that tell the number apart if there is no `precision`.
pub(crate) fn scientific(number: f64, precision: Option<usize>) -> String {
    let text = match precision {
        Some(digits) => format!("{number:.digits$e}"),
        None => float::exponential(number),
    };
    let (mantissa, exponent) = split_exponent(&text);
    format!("{mantissa}e{exponent:+03}")
}

/// `%g`, which is also how `%v` prints a float.
pub(crate) fn general(number: f64, precision: Option<usize>) -> String {
    if precision.is_none() && number.abs() < 1e6 && number.abs() >= 1e-4 {
        return float::decimal(number);
    }
    let rounded = match precision {
        Some(digits) => format!("{number:.*e}", digits.max(1) - 1),
        None => float::exponential(number),
    };
    let (mantissa, exponent) = split_exponent(&rounded);
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    let mantissa = trimmed(mantissa);
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
    let threshold = match precision.map(|wanted| wanted.max(1) as i32) {
        None => 6,
        Some(wanted) if wanted > digits && digits > exponent => digits,
        Some(wanted) => wanted,
    };
    if exponent < -4 || exponent >= threshold {
        return format!("{mantissa}e{exponent:+03}");
    }
    format!("{number:.*}", (digits - 1 - exponent).max(0) as usize)
}

/// How `encoding/json` writes a finite number.
pub(crate) fn json(number: f64) -> String {
    match number.abs() {
        size if size == 0.0 || (1e-6..1e21).contains(&size) => float::decimal(number),
        _ => scientific(number, None).replace("e-0", "e-"),
    }
}
