//! `toYaml` and `toYamlPretty`. kustomize prints with the same libraries, so its printer serves.

use weir_yaml::{Entry, KeyOrder, Node, Tag};

use crate::codec::json;
use crate::error::{Result, invalid};
use crate::go::{number, strings, time};
use crate::meter;
use crate::value::{IntKind, Shape, Text, Value};

/// Without the final line break.
pub(crate) fn write(value: &Value) -> Result<String> {
    let node = Builder {
        is_pretty: false,
        bytes: 0,
    }
    .node(value, 0)?;
    Ok(without_last_break(weir_yaml::print(
        &node,
        KeyOrder::Sorted,
    )))
}

/// Makes no trip through JSON, indents lists and folds no line.
pub(crate) fn write_pretty(value: &Value) -> Result<String> {
    let node = Builder {
        is_pretty: true,
        bytes: 0,
    }
    .node(value, 0)?;
    Ok(without_last_break(weir_yaml::print_indented(&node)))
}

fn without_last_break(mut text: String) -> String {
    text.truncate(text.len() - usize::from(text.ends_with('\n')));
    text
}

struct Builder {
    is_pretty: bool,
    /// At least what the nodes and their print will take.
    bytes: usize,
}

impl Builder {
    fn node(&mut self, value: &Value, depth: usize) -> Result<Node> {
        self.bytes += size_of::<Entry>() + 2 * depth;
        meter::visit(depth, self.bytes)?;
        if !self.is_pretty
            && let Some(plain) = json::stand_in(value)
        {
            return self.node(&plain, depth);
        }
        Ok(match (value, value.shape()) {
            (Value::Bool(flag), _) => Node::scalar(if *flag { "true" } else { "false" }, Tag::Bool),
            (Value::Int(nanoseconds, IntKind::Duration), _) if self.is_pretty => {
                Node::string(time::format_duration(*nanoseconds))
            }
            (Value::Int(whole, _), _) => Node::scalar(whole.to_string(), Tag::Int),
            (Value::Float(number), _) => Node::scalar(self.float(*number)?, Tag::Float),
            (Value::Text(text), _) => self.text(text, depth)?,
            (Value::List(_) | Value::Bytes(_), _) => {
                let items = value.items()?;
                Node::list(
                    items
                        .iter()
                        .map(|item| self.node(item, depth + 1))
                        .collect::<Result<_>>()?,
                )
            }
            (Value::Map(map), _) => {
                let mut entries = Vec::with_capacity(map.len());
                for (key, value) in map.entries().iter() {
                    let mut key = self.text(key, depth)?;
                    if key.text() == "<<" {
                        // Helm leaves it without quotes.
                        key.tag = Tag::Untyped;
                    }
                    entries.push(Entry {
                        key,
                        value: self.node(value, depth + 1)?,
                    });
                }
                Node::map(entries)
            }
            (_, Some(Shape::Record(record))) => {
                let mut entries = Vec::new();
                for field in record.public_fields() {
                    let name = if self.is_pretty {
                        field.name.to_ascii_lowercase()
                    } else {
                        field.json_name.to_owned()
                    };
                    entries.push(Entry::new(name, self.node(&field.value, depth + 1)?));
                }
                Node::map(entries)
            }
            (_, Some(Shape::Time(moment))) => {
                Node::scalar(time::format(moment, time::RFC_3339), Tag::Timestamp)
            }
            (_, Some(Shape::Version { version, .. })) => Node::string(version.to_string()),
            _ => Node::null(),
        })
    }

    fn float(&self, number: f64) -> Result<String> {
        Ok(match number {
            _ if !number.is_finite() && !self.is_pretty => {
                return Err(invalid("JSON has no infinity or NaN"));
            }
            _ if number.is_nan() => ".nan".to_owned(),
            f64::INFINITY => ".inf".to_owned(),
            f64::NEG_INFINITY => "-.inf".to_owned(),
            _ if self.is_pretty => number::general(number, None),
            // JSON writes a whole number without an exponent, and YAML reads that as an integer.
            _ => match number::parse_int(&number::json(number)) {
                Some(whole) => whole.to_string(),
                None => number::general(number, None),
            },
        })
    }

    fn text(&mut self, text: &Text, depth: usize) -> Result<Node> {
        let is_ordinary = text.iter().fold(true, |all, byte| all & (*byte < 0x7f));
        // Any space or line break may start an indented line, and any control an escape.
        let breaks = text.iter().filter(|byte| **byte <= b' ').count();
        self.bytes += text.len() + breaks * (4 + 2 * depth);
        meter::visit(depth, self.bytes)?;
        meter::spend(text.len() / 64)?;
        if is_ordinary {
            return Ok(Node::string(text.to_str()));
        }
        let text: String = strings::chars(text).collect();
        let is_forbidden =
            |c| matches!(c, '\x7f'..='\u{84}' | '\u{86}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
        if !self.is_pretty && text.contains(is_forbidden) {
            return Err(invalid("YAML allows no control characters"));
        }
        Ok(Node::string(text))
    }
}
