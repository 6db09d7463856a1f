//! Values as go-yaml prints them for Flux.

use serde_json::{Map, Value as Json};
use weir_chart::Values;
use weir_yaml::{Entry, Node, Tag};

use weir_template::float;

/// With keys in the order of their bytes. No values give no text.
pub(super) fn print(values: &Values) -> String {
    match values.as_json() {
        fields if fields.is_empty() => String::new(),
        fields => weir_yaml::print_for_digest(&map(fields)),
    }
}

fn map(fields: &Map<String, Json>) -> Node {
    Node::map(
        fields
            .iter()
            .map(|(key, value)| Entry::new(key, node(value)))
            .collect(),
    )
}

fn node(value: &Json) -> Node {
    match value {
        Json::Object(fields) => map(fields),
        Json::Array(items) => Node::list(items.iter().map(node).collect()),
        _ => match value.as_f64().filter(|_| value.is_f64()) {
            Some(number) => Node::scalar(number_text(number), Tag::Float),
            None => Node::from_json(value),
        },
    }
}

/// A whole number that fits 64 bits has all its digits, and any other the fewest.
fn number_text(number: f64) -> String {
    if number.fract() == 0.0 && (i64::MIN as f64..u64::MAX as f64).contains(&number) {
        return (number as i128).to_string();
    }
    match float::scientific(number) {
        (_, -4..6) => float::decimal(number),
        (digits, exponent) => format!("{digits}e{exponent:+03}"),
    }
}
