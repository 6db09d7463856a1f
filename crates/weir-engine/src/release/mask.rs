//! The secrets of one release, to be kept out of its messages.

use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use weir_release::{Hook, Object, parse_manifest};

use crate::Preview;
use crate::redact::{Secrets, text_of};

/// Clones share what is known so far.
#[derive(Clone, Default)]
pub struct Mask(Arc<Secrets>);

impl Mask {
    /// The message, without the secrets.
    pub fn hide(&self, message: &str) -> String {
        self.0.mask(message)
    }

    /// Adds those of a Kustomization's build.
    pub fn add_build(&mut self, preview: &Preview) {
        Arc::make_mut(&mut self.0).extend(preview.secrets());
    }

    /// Whether a value is a secret, or has one in it.
    pub(super) fn covers(&self, value: &Value) -> bool {
        self.0.are_in(value)
    }

    /// Hides them in the keys and values of an object.
    pub(super) fn hide_in(&self, object: &mut Value) {
        self.0.mask_values(object);
    }

    /// Adds each text and number in `values` that `public` lacks at the same place.
    pub(super) fn add_values(&mut self, values: &Value, public: &Value) {
        match values {
            _ if values == public => {}
            Value::Object(fields) => {
                (fields.iter()).for_each(|(key, it)| self.add_values(it, &public[key]))
            }
            Value::Array(items) => {
                let items = items.iter().enumerate();
                items.for_each(|(place, it)| self.add_values(it, &public[place]));
            }
            Value::Number(number) => self.add(number.to_string().trim_end_matches(".0")),
            Value::String(text) => self.add(text),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Adds the entries of the Secrets among `objects`. Charts also keep names there, such as that
    /// of a Service, and those are in the inventory anyway.
    pub(super) fn add_secrets<'v>(&mut self, objects: impl Iterator<Item = &'v Value> + Clone) {
        let is_name = |text: &str| {
            let mut names = objects
                .clone()
                .flat_map(|it| [&it["metadata"]["name"], &it["metadata"]["namespace"]]);
            names.any(|name| name.as_str().is_some_and(|name| name.contains(text)))
        };
        for secret in objects.clone().filter(|it| it["kind"] == "Secret") {
            let entries = |section: &str| secret[section].as_object().into_iter().flatten();
            let decoded =
                entries("data").map(|(_, value)| match BASE64_STANDARD.decode(text_of(value)) {
                    Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
                    Err(_) => text_of(value),
                });
            for text in decoded.chain(entries("stringData").map(|(_, value)| text_of(value))) {
                if !is_name(&text) {
                    self.add(&text);
                }
            }
        }
    }

    /// Adds the entries of those hooks that are Secrets.
    pub(super) fn add_hooks(&mut self, hooks: &[Hook]) {
        let secrets = hooks.iter().filter(|hook| hook.kind == "Secret");
        let secrets = Vec::from_iter(
            secrets.flat_map(|hook| parse_manifest(&hook.manifest).unwrap_or_default()),
        );
        self.add_secrets(secrets.iter());
    }

    pub(super) fn add_revision(&mut self, objects: &[Object], hooks: &[Hook]) {
        self.add_secrets(objects.iter().map(|it| &it.body));
        self.add_hooks(hooks);
    }

    fn add(&mut self, text: &str) {
        Arc::make_mut(&mut self.0).add(text);
    }
}

/// Whether a render has printed any entry of a live Secret.
pub(super) fn is_quoted(secret: &Value, printed: &str) -> bool {
    let mut entries = secret["data"]
        .as_object()
        .into_iter()
        .flat_map(|data| data.values());
    entries.any(|value| {
        let encoded = text_of(value);
        let plain = BASE64_STANDARD.decode(&encoded).unwrap_or_default();
        printed.contains(&encoded) || printed.contains(String::from_utf8_lossy(&plain).trim())
    })
}
