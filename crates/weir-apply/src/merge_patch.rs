//! JSON merge patches (RFC 7386).

use serde_json::Value;

pub(crate) use json_patch::merge as apply;

/// The patch that makes `to` of `from`.
pub fn between(from: &Value, to: &Value) -> Value {
    let (Some(from), Some(to)) = (from.as_object(), to.as_object()) else {
        return to.clone();
    };
    let removed = from
        .keys()
        .filter(|key| !to.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let changed = to.iter().filter_map(|(key, new)| {
        let old = from.get(key).unwrap_or(&Value::Null);
        (old != new).then(|| (key.clone(), between(old, new)))
    });
    removed.chain(changed).collect()
}
