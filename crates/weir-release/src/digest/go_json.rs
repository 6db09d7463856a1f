//! JSON as Go's `encoding/json` prints it.

use std::io::{Result, Write};

use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::Formatter;

use weir_template::float;

/// Compact, with a final line break.
pub(super) fn line(value: &impl Serialize) -> Vec<u8> {
    let mut text = Vec::with_capacity(8 << 10);
    // Only a map whose keys are not text can fail, and Go's types have none.
    let _ = value.serialize(&mut Serializer::with_formatter(&mut text, Go));
    text.push(b'\n');
    text
}

struct Go;

impl Formatter for Go {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> Result<()> {
        let mut written = 0;
        for (at, sign) in text.char_indices() {
            if matches!(sign, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
                write!(out, "{}\\u{:04x}", &text[written..at], u32::from(sign))?;
                written = at + sign.len_utf8();
            }
        }
        out.write_all(&text.as_bytes()[written..])
    }

    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, number: f64) -> Result<()> {
        if matches!(number.abs(), 0.0 | 1e-6..1e21) {
            return out.write_all(float::decimal(number).as_bytes());
        }
        let (digits, exponent) = float::scientific(number);
        write!(out, "{digits}e{exponent:+}")
    }
}
