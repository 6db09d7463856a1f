//! A schema's patterns are Go's, and the validator's are Rust's.

use std::collections::HashMap;

use regex_automata::meta::Regex;
use serde_json::Value as Json;
use weir_template::{regex_size, translate_regex};

use super::SchemaError;

/// The validator compiles every pattern at once, and keeps them all.
const MOST_BYTES: usize = 64 << 20;
/// The most that a short pattern takes, if it has no counted repeat and no class of Unicode.
const PLAIN_BYTES: usize = 16 << 10;
const LONGEST_PLAIN: usize = 128;

/// Each pattern as it was written, by its translation.
#[derive(Default)]
pub(super) struct Patterns {
    written: HashMap<String, String>,
    bytes: usize,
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
        if is_data {
            return self.count(pattern, false).map(|()| pattern.to_owned());
        }
        let translated = translate_regex(pattern).ok_or_else(|| {
            SchemaError::Invalid(format!(
                "{pattern:?} is not one of Go's regular expressions"
            ))
        })?;
        let has_unicode = pattern.contains("\\p") || pattern.contains("\\P");
        self.count(
            &translated,
            !has_unicode && regex_size(pattern) <= LONGEST_PLAIN,
        )?;
        self.written.insert(translated.clone(), pattern.to_owned());
        Ok(translated)
    }

    /// Any but a plain pattern is compiled to learn its size, within the validator's own limit.
    fn count(&mut self, pattern: &str, is_plain: bool) -> Result<(), SchemaError> {
        self.bytes += match (!is_plain).then(|| Regex::new(pattern).map_err(Box::new)) {
            Some(Ok(compiled)) => compiled.memory_usage().max(PLAIN_BYTES),
            Some(Err(error)) if error.size_limit().is_some() => {
                return Err(SchemaError::Limit("10 MiB for a compiled pattern"));
            }
            None | Some(Err(_)) => PLAIN_BYTES,
        };
        if self.bytes > MOST_BYTES {
            return Err(SchemaError::Limit("64 MiB for all compiled patterns"));
        }
        Ok(())
    }
}
