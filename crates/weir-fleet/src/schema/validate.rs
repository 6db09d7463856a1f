//! Compares an object with its schema. No complaint quotes a value, which may be a secret.

use std::fmt::Write;

use base64::Engine;
use base64::engine::{GeneralPurpose, general_purpose};
use serde_json::Value;
use weir_object::spelling::{nearest, suggestion};
use weir_yaml::{Kind, Location, Node};

use super::definition::Schema;
use super::shipped::METADATA;
use crate::rule::Rule;
use crate::values::{CIPHERTEXT, RANDOM, items, text};

/// As Go reads it.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    general_purpose::PAD.with_decode_allow_trailing_bits(true),
);

pub(crate) struct Complaint {
    pub(crate) rule: Rule,
    pub(crate) at: Location,
    /// Such as `spec.ports[0].port`.
    pub(crate) path: String,
    /// What is wrong there, such as "is missing".
    pub(crate) fault: String,
}

struct Walk<'a> {
    schema: &'a Schema,
    /// Whether `${name}` stands for a value that is not known.
    has_variables: bool,
    path: String,
    complaints: Vec<Complaint>,
}

fn is_set(schema: &Node, flag: &str) -> bool {
    schema.get(flag).is_some_and(|value| value.text() == "true")
}

impl Schema {
    pub(crate) fn validate(&self, object: &Node, has_variables: bool) -> Vec<Complaint> {
        let mut content = object.clone();
        // The apply leaves out `status`, and decryption takes `sops` away.
        let [metadata, ..] =
            ["metadata", "apiVersion", "kind", "status"].map(|field| content.remove(field));
        if content.lookup(&["sops", "mac"]).is_some() {
            content.remove("sops");
        }
        let mut walk = Walk {
            schema: self,
            has_variables,
            path: String::new(),
            complaints: Vec::new(),
        };
        walk.value(&content, &self.root);
        if let Some(metadata) = metadata {
            (walk.schema, walk.path) = (&*METADATA, ".metadata".to_owned());
            walk.value(&metadata, &METADATA.root);
        }
        walk.complaints
    }
}

impl Walk<'_> {
    fn complain(&mut self, rule: Rule, at: Location, what: std::fmt::Arguments<'_>) {
        self.complaints.push(Complaint {
            rule,
            at,
            path: self.path.trim_start_matches('.').to_owned(),
            fault: what.to_string(),
        });
    }

    fn below(&mut self, step: std::fmt::Arguments<'_>, visit: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        // Writing to a string cannot fail.
        let _ = self.path.write_fmt(step);
        visit(self);
        self.path.truncate(length);
    }

    fn value(&mut self, value: &Node, schema: &Node) {
        let whole = self.schema;
        let definition = schema.get("$ref").map(|name| name.text().as_str());
        let schema = match definition {
            Some(name) => whole.definitions.get(name),
            None => Some(schema),
        };
        let is_hidden = value.text().starts_with(CIPHERTEXT)
            || value.text() == RANDOM
            || (self.has_variables && value.text().contains("${"));
        let Some(schema) = schema.filter(|_| !value.is_null() && !is_hidden) else {
            return;
        };
        let found = type_of(value);
        let wanted = match text(schema, &["type"]) {
            _ if is_set(schema, "x-kubernetes-int-or-string") => "string or number",
            wanted => wanted,
        };
        if !(wanted.is_empty()
            || wanted.contains(found)
            || (found == "integer" && wanted.contains("number")))
        {
            let remedy = match (wanted, found) {
                ("string", "integer" | "number" | "boolean") if self.has_variables => {
                    "; quote it, or if it is a variable, put the quotes in its value"
                }
                ("string", "integer" | "number" | "boolean") => "; quote it",
                _ => "",
            };
            let what = format_args!("must be {}, and is {}{remedy}", named(wanted), named(found));
            return self.complain(Rule::WrongType, value.at, what);
        }
        if let Some(written) = value.as_str().filter(|_| whole.is_built_in) {
            if definition.is_some_and(|name| name.ends_with(".Quantity"))
                && !is_quantity(written.trim())
            {
                let what = format_args!("must be a quantity, such as 500m, 1G or 1Gi");
                self.complain(Rule::WrongType, value.at, what);
            }
            if text(schema, &["format"]) == "byte"
                && BASE64.decode(written.replace(['\r', '\n'], "")).is_err()
            {
                self.complain(Rule::WrongType, value.at, format_args!("must be base64"));
            }
        }
        let choices = items(schema, &["enum"]);
        // To Go's types, an empty text is no text.
        let is_unset = whole.is_built_in && value.text().is_empty();
        if !choices.is_empty() && !choices.contains(value) && !is_unset {
            let choices: Vec<_> = choices
                .iter()
                .map(|choice| choice.text().as_str())
                .filter(|choice| !choice.is_empty())
                .collect();
            if !whole.may_have_grown || nearest(value.text(), choices.iter().copied()).is_some() {
                let what = format_args!("must be one of {}", choices.join(", "));
                self.complain(Rule::WrongType, value.at, what);
            }
        }
        if let Some(each) = schema.get("items") {
            for (index, item) in value.items().iter().enumerate() {
                self.below(format_args!("[{index}]"), |walk| walk.value(item, each));
            }
        }
        if value.kind() == Kind::Map {
            self.fields(value, schema);
        }
    }

    fn fields(&mut self, map: &Node, schema: &Node) {
        let absent = Node::null();
        let properties = schema.get("properties").unwrap_or(&absent);
        let is_open =
            properties.is_void() || is_set(schema, "x-kubernetes-preserve-unknown-fields");
        for entry in map.entries() {
            let name = entry.key.text().as_str();
            if matches!(name, "apiVersion" | "kind" | "metadata")
                && is_set(schema, "x-kubernetes-embedded-resource")
            {
                continue;
            }
            self.below(format_args!(".{name}"), |walk| {
                match properties.get(name).or(schema.get("additionalProperties")) {
                    Some(field) => walk.value(&entry.value, field),
                    None if is_open || (walk.has_variables && name.contains("${")) => {}
                    None => {
                        let known = properties
                            .entries()
                            .iter()
                            .map(|field| field.key.text().as_str());
                        let hint = suggestion(nearest(name, known));
                        if !walk.schema.may_have_grown || !hint.is_empty() {
                            let what = format_args!("is an unknown field{hint}");
                            walk.complain(Rule::UnknownField, entry.key.at, what);
                        }
                    }
                }
            });
        }
        for name in items(schema, &["required"]).iter().map(Node::text) {
            let is_taken_out = self.path.is_empty()
                && matches!(name.as_str(), "apiVersion" | "kind" | "metadata" | "status");
            if map.get(name).is_none()
                && properties.lookup(&[name, "default"]).is_none()
                && !is_taken_out
            {
                self.below(format_args!(".{name}"), |walk| {
                    walk.complain(Rule::MissingField, map.at, format_args!("is missing"));
                });
            }
        }
    }
}

fn is_quantity(written: &str) -> bool {
    const UNITS: [&str; 16] = [
        "", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei",
    ];
    let is_digit = |c: char| c.is_ascii_digit();
    let rest = written.strip_prefix(['+', '-']).unwrap_or(written);
    let rest = rest.trim_start_matches(is_digit);
    let unit = rest
        .strip_prefix('.')
        .unwrap_or(rest)
        .trim_start_matches(is_digit);
    let exponent = unit.strip_prefix(['e', 'E']);
    !written.is_empty()
        && (UNITS.contains(&unit) || exponent.is_some_and(|power| power.parse::<i64>().is_ok()))
}

/// By OpenAPI's names.
fn type_of(value: &Node) -> &'static str {
    match value.kind() {
        Kind::Map => "object",
        Kind::List => "array",
        Kind::Scalar if value.as_str().is_some() => "string",
        Kind::Scalar => match value.to_json() {
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.as_f64().is_some_and(|n| n.fract() == 0.0) => "integer",
            Value::Number(_) => "number",
            _ => "string",
        },
    }
}

fn named(kind: &str) -> String {
    match kind {
        "object" => "a mapping".to_owned(),
        "array" => "a list".to_owned(),
        "integer" => "an integer".to_owned(),
        other => format!("a {other}"),
    }
}
