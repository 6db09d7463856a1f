//! Which texts in a release's objects are secrets, or are made of one, now and in its latest revision.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use weir_apply::ObjectRef;
use weir_release::{Error, Object};

use super::render::Order;
use super::{Helm, Operation};
use crate::redact::text_of;

/// A note has little room. A chart that prints more has listed them, to copy them to its own Secrets.
const MOST_QUOTED: usize = 256;

/// How a note names these Secrets.
pub(super) fn names_of(secrets: &[Value]) -> BTreeSet<String> {
    let all = secrets.iter().map(ObjectRef::of).take(MOST_QUOTED);
    all.map(|it| format!("{}/{}", it.namespace, it.name))
        .collect()
}

impl Helm<'_> {
    /// Masks the entries of the Secrets that a stored revision was rendered with.
    pub(super) async fn learn_quoted(&mut self, names: &BTreeSet<String>) -> Result<(), Error> {
        for (namespace, name) in names.iter().filter_map(|it| it.split_once('/')) {
            let secret = ObjectRef::new("v1", "Secret", namespace, name);
            match self.cluster().get(&secret).await {
                Ok(found) => self.mask.add_secrets(found.iter()),
                // A release whose account has lost the right must still be able to end.
                Err(error) if error.code() == Some(403) => {}
                Err(error) => return Err(Error::Object(secret.into(), error)),
            }
        }
        Ok(())
    }

    /// Masks the values that are secrets, and returns them. `former` are those that the latest revision
    /// is known to have had in plain text, if it may have had others.
    pub(super) fn learn_values(
        &mut self,
        order: &Order<'_>,
        former: Option<&Value>,
    ) -> Vec<String> {
        let [values, secret] = [
            &order.values.as_stored(),
            &order.wanted.composed.secret_values,
        ]
        .map(|it| Value::from(it.as_json().clone()));
        let mut pointers = Vec::new();
        each_scalar(&values, "", &mut |pointer, value| {
            if secret.pointer(pointer).is_some() || self.mask.covers(value) {
                pointers.push(pointer.to_owned());
            }
        });
        for value in pointers.iter().filter_map(|it| values.pointer(it)) {
            self.mask.add_values(value, &Value::Null);
        }
        if let Some((latest, former)) = self.storage.latest().zip(former) {
            let stored = Value::from(latest.record.config.as_json().clone());
            each_scalar(&stored, "", &mut |pointer, value| {
                let is_public =
                    |all: &Value| all.pointer(pointer).is_some_and(|it| is_alike(it, value));
                if !is_public(former) && !is_public(&values) {
                    self.mask.add_values(value, &Value::Null);
                }
            });
        }
        pointers
    }

    /// The texts that the chart prints otherwise if the values at `secrets` are others, and the
    /// stored ones that stand in their place or have none. It is rendered once more for that.
    pub(super) async fn derived_texts(
        &self,
        order: &Order<'_>,
        secrets: &[String],
        operation: &Operation,
    ) -> HashSet<String> {
        let mut values = Value::from(order.values.as_json().clone());
        for pointer in secrets {
            values.pointer_mut(pointer).into_iter().for_each(alter);
        }
        let mut order = Order {
            checks_values: false,
            ..order.clone()
        };
        *order.values.as_json_mut() = values.as_object().cloned().unwrap_or_default();
        // If the chart insists on a secret, any text may hang on it.
        let other = self
            .engine
            .render(order)
            .await
            .map(|it| it.prepared.objects);
        let mut public = HashSet::new();
        each_scalar(&other.unwrap_or_default().into(), "", &mut |_, value| {
            public.insert(text_of(value));
        });
        let mut derived = HashSet::new();
        for Object { at, body } in &operation.objects {
            public.extend([at.namespace.clone(), at.kind.clone(), at.api_version()]);
            let is_public = |value: &Value| public.contains(&text_of(value));
            let stored = operation
                .earlier
                .get(&at.inventory_id())
                .into_iter()
                .flatten();
            for state in stored.chain([body]) {
                each_scalar(state, "", &mut |pointer, value| {
                    if !is_public(value) && !body.pointer(pointer).is_some_and(is_public) {
                        derived.insert(text_of(value));
                    }
                });
            }
        }
        derived
    }
}

/// A record has every number as a float.
fn is_alike(a: &Value, b: &Value) -> bool {
    a == b || a.as_f64().is_some_and(|it| b.as_f64() == Some(it))
}

/// Visits each text and number, with its JSON pointer.
fn each_scalar(value: &Value, pointer: &str, visit: &mut dyn FnMut(&str, &Value)) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                let step = key.replace('~', "~0").replace('/', "~1");
                each_scalar(field, &format!("{pointer}/{step}"), visit);
            }
        }
        Value::Array(items) => {
            for (place, item) in items.iter().enumerate() {
                each_scalar(item, &format!("{pointer}/{place}"), visit);
            }
        }
        Value::String(_) | Value::Number(_) => visit(pointer, value),
        Value::Null | Value::Bool(_) => {}
    }
}

/// Makes a secret value another of its shape, so that what was base64 or a URL still is.
pub fn alter(value: &mut Value) {
    let next = |c: char| match c {
        'z' | 'Z' => char::from(c as u8 - 25),
        '9' => '1',
        _ if c.is_ascii_alphanumeric() => char::from(c as u8 + 1),
        _ if c.is_ascii() => c,
        _ => 'x',
    };
    match value {
        Value::String(text) if text.contains(char::is_alphanumeric) => {
            *text = text.chars().map(next).collect()
        }
        Value::String(text) if !text.is_empty() => text.push('x'),
        Value::Number(number) => *value = number.as_f64().map(|it| it.abs() * 2.0 + 1.0).into(),
        Value::Array(items) => items.iter_mut().for_each(alter),
        Value::Object(fields) => fields.values_mut().for_each(alter),
        _ => {}
    }
}
