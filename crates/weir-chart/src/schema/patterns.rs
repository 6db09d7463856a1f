//! A schema's patterns are Go's, and the validator's are Rust's.

use std::collections::HashMap;

use serde_json::Value as Json;
use weir_template::{regex_size, translate_regex};

use super::SchemaError;

/// The validator compiles every pattern at once, and keeps them all.
const MOST_SIZE: usize = 1_000_000;
/// What any pattern costs, and how much larger a class of Unicode is than a character.
const BASE_SIZE: usize = 200;

/// Each pattern as it was written, by its translation.
#[derive(Default)]
pub(super) struct Patterns {
    written: HashMap<String, String>,
    size: usize,
}

impl Patterns {
    pub(super) fn translate(document: &mut Json) -> Result<Self, SchemaError> {
        let mut patterns = Self::default();
        patterns.visit(document, false, false).map(|()| patterns)
    }

    pub(super) fn as_written<'a>(&'a self, translated: &'a str) -> &'a str {
        self.written
            .get(translated)
            .map_or(translated, String::as_str)
    }

    /// `is_data` holds under `enum` and the like, and `has_names` directly under `properties`.
    fn visit(
        &mut self,
        node: &mut Json,
        is_data: bool,
        has_names: bool,
    ) -> Result<(), SchemaError> {
        let fields = match node {
            Json::Array(items) => {
                return items
                    .iter_mut()
                    .try_for_each(|item| self.visit(item, is_data, false));
            }
            Json::Object(fields) => fields,
            _ => return Ok(()),
        };
        for (key, value) in fields {
            let keyword = if has_names { "" } else { key.as_str() };
            match (keyword, &mut *value) {
                ("pattern", Json::String(pattern)) => *pattern = self.one(pattern, is_data)?,
                ("patternProperties", Json::Object(schemas)) => {
                    for (pattern, schema) in std::mem::take(schemas) {
                        schemas.insert(self.one(&pattern, is_data)?, schema);
                    }
                }
                _ => {}
            }
            let is_data = is_data || matches!(keyword, "enum" | "const" | "default" | "examples");
            let has_names = matches!(
                keyword,
                "properties" | "patternProperties" | "definitions" | "$defs"
            );
            self.visit(value, is_data, has_names)?;
        }
        Ok(())
    }

    /// One in data is left alone, but counted, since a `$ref` can point there.
    fn one(&mut self, pattern: &str, is_data: bool) -> Result<String, SchemaError> {
        let has_unicode = is_data || pattern.contains("\\p") || pattern.contains("\\P");
        self.size += BASE_SIZE + regex_size(pattern) * if has_unicode { BASE_SIZE } else { 1 };
        if self.size > MOST_SIZE {
            return Err(SchemaError::Limit("patterns that one schema may have"));
        } else if is_data {
            return Ok(pattern.to_owned());
        }
        let translated = translate_regex(pattern).ok_or_else(|| {
            SchemaError::Invalid(format!(
                "{pattern:?} is not one of Go's regular expressions"
            ))
        })?;
        self.written.insert(translated.clone(), pattern.to_owned());
        Ok(translated)
    }
}
