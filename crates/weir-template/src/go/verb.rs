//! How one verb of `printf`, with its flags, prints each type of value.

use std::io::Write;

use super::{number, strings, time};
use crate::error::Result;
use crate::meter;
use crate::value::{IntKind, List, Map, MapKind, Record, Shape, Value};

/// Rust formats no more places. Go would go on with zeros.
const MOST_PLACES: usize = 60_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Verb {
    pub(super) letter: char,
    pub(super) sharp: bool,
    pub(super) zero: bool,
    pub(super) plus: bool,
    pub(super) minus: bool,
    pub(super) space: bool,
    /// `%#v`
    pub(super) as_source: bool,
    /// `%+v`
    pub(super) with_names: bool,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
}

pub(super) fn separated<T>(
    out: &mut Vec<u8>,
    items: impl IntoIterator<Item = T>,
    separator: &str,
    write: impl Fn(&mut Vec<u8>, T) -> Result<()>,
) -> Result<()> {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(separator.as_bytes());
        }
        write(out, item)?;
    }
    Ok(())
}

/// What the `String` method of the value's type gives, if it has one.
fn own_text(value: &Value) -> Option<String> {
    match (value, value.shape()) {
        (Value::Int(nanoseconds, IntKind::Duration), _) => {
            Some(time::format_duration(*nanoseconds))
        }
        (Value::Int(month, IntKind::Month), _) => {
            Some((*time::MONTHS.get(*month as usize - 1)?).to_owned())
        }
        (Value::Int(day, IntKind::Weekday), _) => {
            Some((*time::DAYS.get(*day as usize)?).to_owned())
        }
        (_, Some(Shape::Time(moment))) => Some(time::format(moment, time::DEFAULT_LAYOUT)),
        (_, Some(Shape::Version { version, .. })) => Some(version.to_string()),
        _ => None,
    }
}

impl Verb {
    pub(super) fn plain(letter: char) -> Self {
        Self {
            letter,
            ..Self::default()
        }
    }

    pub(super) fn value(self, out: &mut Vec<u8>, value: &Value, depth: usize) -> Result<()> {
        meter::visit(depth, out.len())?;
        let is_textual = matches!(self.letter, 's' | 'q' | 'x' | 'X');
        match (value, self.letter) {
            (Value::Nil | Value::Absent, 'v' | 'T') if depth == 0 => self.pad(out, b"<nil>"),
            (Value::Nil | Value::Absent, _) if depth == 0 => self.misfit(out, value)?,
            (Value::Nil | Value::Absent, _) if self.as_source => {
                out.extend_from_slice(b"interface {}(nil)")
            }
            (Value::Nil | Value::Absent, _) => out.extend_from_slice(b"<nil>"),
            (_, 'T') => Self {
                letter: 's',
                ..self
            }
            .text(out, value.type_name().as_bytes())?,
            (_, 'p' | 'w') => self.misfit(out, value)?,
            _ if (is_textual || self.letter == 'v')
                && let Some(text) = own_text(value) =>
            {
                self.text(out, text.as_bytes())?;
            }
            (Value::Bool(flag), 'v' | 't') => self.pad(out, if *flag { b"true" } else { b"false" }),
            (Value::Int(number, IntKind::Byte | IntKind::Uint64), 'v') if self.as_source => {
                Self {
                    letter: 'x',
                    sharp: true,
                    ..self
                }
                .integer(out, *number);
            }
            (Value::Int(number, _), 'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X') => {
                self.integer(out, *number)
            }
            (Value::Int(number, _), 'c' | 'q' | 'U') => self.character(out, *number),
            (Value::Float(number), 'v' | 'b' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'x' | 'X') => {
                self.float(out, *number)
            }
            (Value::Text(text), 'v') => self.text(out, text)?,
            (Value::Text(text) | Value::Bytes(text), _) if is_textual => self.text(out, text)?,
            (Value::Bytes(_) | Value::List(_), _) => {
                self.list(out, value, &value.items()?, depth)?
            }
            (Value::Map(map), _) => self.map(out, value, map, depth)?,
            _ if let Some(Shape::Record(record)) = value.shape() => {
                self.record(out, record, depth)?
            }
            _ => self.misfit(out, value)?,
        }
        Ok(())
    }

    fn misfit(self, out: &mut Vec<u8>, value: &Value) -> Result<()> {
        let _ = write!(out, "%!{}(", self.letter);
        Self {
            letter: 'v',
            ..self
        }
        .with_type(out, value)?;
        out.push(b')');
        Ok(())
    }

    pub(super) fn with_type(self, out: &mut Vec<u8>, value: &Value) -> Result<()> {
        out.extend_from_slice(value.type_name().as_bytes());
        if value.is_nil() {
            return Ok(());
        }
        out.push(b'=');
        self.value(out, value, 0)
    }

    /// Writes what `inside` does between brackets, or in Go's syntax for `%#v`.
    fn collection(
        self,
        out: &mut Vec<u8>,
        (value, is_nil): (&Value, bool),
        opening: &str,
        inside: impl FnOnce(&mut Vec<u8>, &str) -> Result<()>,
    ) -> Result<()> {
        if !self.as_source {
            out.extend_from_slice(opening.as_bytes());
            inside(out, " ")?;
            out.push(b']');
            return Ok(());
        }
        let name = if matches!(value, Value::Bytes(_)) {
            "[]byte"
        } else {
            value.type_name()
        };
        out.extend_from_slice(name.as_bytes());
        if is_nil {
            out.extend_from_slice(b"(nil)");
            return Ok(());
        }
        out.push(b'{');
        inside(out, ", ")?;
        out.push(b'}');
        Ok(())
    }

    fn list(self, out: &mut Vec<u8>, value: &Value, items: &List, depth: usize) -> Result<()> {
        self.collection(out, (value, items.is_nil()), "[", |out, separator| {
            separated(out, items.iter(), separator, |out, item| {
                self.value(out, item, depth + 1)
            })
        })
    }

    fn map(self, out: &mut Vec<u8>, value: &Value, map: &Map, depth: usize) -> Result<()> {
        if map.kind == MapKind::Files {
            meter::spend(map.len())?;
        }
        self.collection(out, (value, map.is_nil()), "map[", |out, separator| {
            separated(out, map.entries().iter(), separator, |out, (key, value)| {
                self.value(out, &key.clone().into(), depth + 1)?;
                out.push(b':');
                self.value(out, value, depth + 1)
            })
        })
    }

    fn record(self, out: &mut Vec<u8>, record: &Record, depth: usize) -> Result<()> {
        if record.type_name.starts_with('*') && depth == 0 {
            out.push(b'&');
        }
        if self.as_source {
            out.extend_from_slice(record.type_name.trim_start_matches('*').as_bytes());
        }
        out.push(b'{');
        separated(
            out,
            &record.fields,
            if self.as_source { ", " } else { " " },
            |out, field| {
                if self.as_source || self.with_names {
                    let _ = write!(out, "{}:", field.name);
                }
                self.value(out, &field.value, depth + 1)
            },
        )?;
        out.push(b'}');
        Ok(())
    }

    fn pad(self, out: &mut Vec<u8>, text: &[u8]) {
        let missing = match self.width {
            0 => 0,
            width => width.saturating_sub(strings::runes(text).count()),
        };
        let filler = if self.zero && !self.minus { b'0' } else { b' ' };
        let (before, after) = if self.minus {
            (0, missing)
        } else {
            (missing, 0)
        };
        out.resize(out.len() + before, filler);
        out.extend_from_slice(text);
        out.resize(out.len() + after, filler);
    }

    fn pad_with_spaces(self, out: &mut Vec<u8>, text: &[u8]) {
        Self {
            zero: false,
            ..self
        }
        .pad(out, text);
    }

    fn sign(self, is_negative: bool) -> &'static str {
        match self {
            _ if is_negative => "-",
            Self { plus: true, .. } => "+",
            Self { space: true, .. } => " ",
            _ => "",
        }
    }

    fn text(self, out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
        let is_hex = matches!(self.letter, 'x' | 'X');
        let text = &text[..match self.precision {
            None => text.len(),
            Some(most) if is_hex => most.min(text.len()),
            Some(most) => strings::runes(text)
                .take(most)
                .map(|(_, bytes)| bytes.len())
                .sum(),
        }];
        if !is_hex && self.letter != 'q' && !self.as_source {
            self.pad(out, text);
            return Ok(());
        }
        meter::room_for(text.len().saturating_mul(10))?;
        let mut shown = Vec::with_capacity(text.len() + 2);
        let fits_raw = |(c, _): (Option<char>, _)| {
            c.is_some_and(|c| (c >= ' ' || c == '\t') && !"`\x7f\u{feff}".contains(c))
        };
        if is_hex {
            for (index, byte) in text.iter().enumerate() {
                let gap = if self.space && index > 0 { " " } else { "" };
                let prefix = if self.sharp && (self.space || index == 0) {
                    "0x"
                } else {
                    ""
                };
                let _ = write!(shown, "{gap}{prefix}{byte:02x}");
            }
            if self.letter == 'X' {
                shown.make_ascii_uppercase();
            }
        } else if self.sharp && strings::runes(text).all(fits_raw) {
            shown = [b"`", text, b"`"].concat();
        } else {
            strings::quote(&mut shown, text, b'"', self.plus);
        }
        self.pad(out, &shown);
        Ok(())
    }

    fn integer(self, out: &mut Vec<u8>, number: i64) {
        let (sign, magnitude) = (self.sign(number < 0), number.unsigned_abs());
        let (digits, prefix) = match self.letter {
            'b' => (format!("{magnitude:b}"), "0b"),
            'o' | 'O' => (format!("{magnitude:o}"), "0"),
            'x' => (format!("{magnitude:x}"), "0x"),
            'X' => (format!("{magnitude:X}"), "0X"),
            _ => (magnitude.to_string(), ""),
        };
        let least = match self.precision {
            Some(0) if number == 0 => return self.pad_with_spaces(out, b""),
            Some(least) => least,
            None if self.zero && !self.minus => self.width.saturating_sub(sign.len()),
            None => 0,
        };
        let digits = "0".repeat(least.saturating_sub(digits.len())) + &digits;
        let has_prefix = self.sharp && !(prefix == "0" && digits.starts_with('0'));
        let prefixes = [
            if self.letter == 'O' { "0o" } else { "" },
            if has_prefix { prefix } else { "" },
        ];
        self.pad_with_spaces(
            out,
            [sign, prefixes[0], prefixes[1], &digits]
                .concat()
                .as_bytes(),
        );
    }

    fn character(self, out: &mut Vec<u8>, number: i64) {
        let valid = u32::try_from(number).ok().and_then(char::from_u32);
        let text = valid.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        let mut shown = Vec::new();
        match self.letter {
            'c' => shown = text.into(),
            'q' => strings::quote(&mut shown, text.as_bytes(), b'\'', self.plus),
            _ => {
                let _ = write!(
                    shown,
                    "U+{number:0least$X}",
                    least = self.precision.unwrap_or(0).clamp(4, MOST_PLACES)
                );
                if self.sharp && valid.is_some_and(strings::is_printable) {
                    let _ = write!(shown, " '{text}'");
                }
                return self.pad_with_spaces(out, &shown);
            }
        }
        self.pad(out, &shown);
    }

    fn float(self, out: &mut Vec<u8>, number: f64) {
        if !number.is_finite() {
            let sign = self.sign(number < 0.0);
            let (sign, name) = match sign {
                _ if number.is_nan() => (sign, "NaN"),
                "" => ("+", "Inf"),
                _ => (sign, "Inf"),
            };
            return self.pad_with_spaces(out, [sign, name].concat().as_bytes());
        }
        let (sign, size) = (self.sign(number.is_sign_negative()), number.abs());
        let precision = self.precision.map(|places| places.min(MOST_PLACES));
        let mut digits = match self.letter.to_ascii_lowercase() {
            'e' => number::scientific(size, precision.or(Some(6))),
            'f' => format!("{size:.*}", precision.unwrap_or(6)),
            'b' | 'x' => binary_float(size, self.letter != 'b'),
            _ => number::general(size, precision),
        };
        if self.sharp && !matches!(self.letter, 'b' | 'x' | 'X') {
            let exponent = digits.split_off(digits.find('e').unwrap_or(digits.len()));
            let wanted = if matches!(self.letter, 'v' | 'g' | 'G') {
                precision.unwrap_or(6)
            } else {
                0
            };
            let shown = digits
                .trim_start_matches(['0', '.'])
                .bytes()
                .filter(u8::is_ascii_digit)
                .count();
            let point = if digits.contains('.') { "" } else { "." };
            digits = [
                &digits,
                point,
                &"0".repeat(wanted.saturating_sub(shown.max(1))),
                &exponent,
            ]
            .concat();
        }
        if self.letter.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        if self.zero && !self.minus {
            out.extend_from_slice(sign.as_bytes());
            Self {
                width: self.width.saturating_sub(sign.len()),
                ..self
            }
            .pad(out, digits.as_bytes());
        } else {
            self.pad(out, [sign, &digits].concat().as_bytes());
        }
    }
}

/// `%b` and `%x` of a float, which show its mantissa and its power of two.
fn binary_float(size: f64, is_hex: bool) -> String {
    let (biased, fraction) = (
        (size.to_bits() >> 52) as i32,
        size.to_bits() & ((1 << 52) - 1),
    );
    if !is_hex {
        return format!(
            "{}p{:+}",
            fraction | u64::from(biased > 0) << 52,
            biased.max(1) - 1075
        );
    }
    let mantissa = format!("{}.{fraction:013x}", u8::from(biased > 0));
    let exponent = if size == 0.0 { 0 } else { biased.max(1) - 1023 };
    format!(
        "0x{}p{exponent:+03}",
        mantissa.trim_end_matches('0').trim_end_matches('.')
    )
}
