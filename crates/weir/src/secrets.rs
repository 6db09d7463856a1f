//! Keeps secrets out of printed objects.

use serde_json::Value;

/// Hides secret values in two states of an object, and the keys that are made of one.
pub(crate) fn hide(
    mut before: Option<&mut Value>,
    after: &mut Value,
    is_copy: &dyn Fn(&str) -> bool,
) {
    weir_engine::mask_secret_values(before.as_deref_mut(), after, is_copy);
    for state in before.into_iter().chain([after]) {
        hide_keys(state, is_copy);
    }
}

fn hide_keys(value: &mut Value, is_copy: &dyn Fn(&str) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| hide_keys(it, is_copy)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|it| hide_keys(it, is_copy));
            let secret = Vec::from_iter(fields.keys().filter(|it| is_copy(it)).cloned());
            for (number, key) in (1..).zip(secret) {
                let value = fields.remove(&key).unwrap_or_default();
                fields.insert(format!("*** (key {number})"), value);
            }
        }
        _ => {}
    }
}
