//! Which of a release's values may be shown. Nothing lists those that came from Secrets, least of
//! all for an old revision, so a value is hidden unless it is known to be plain.

use std::collections::BTreeSet;

use kube::api::ObjectMeta;
use serde_json::Value;
use weir_engine::CHANGE_HELD;

use crate::fleet::{Fleet, writers};
use crate::{items, text};

pub(crate) const MASK: &str = "***";

/// Whether an owner that wrote the object, or one above that, may have put a secret into it.
pub(crate) fn may_hold_secrets(fleet: &Fleet, metadata: &ObjectMeta) -> bool {
    let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(writers(metadata)));
    while let Some(id) = pending.pop() {
        let Some(writer) = fleet.object(&id) else {
            return true;
        };
        let (spec, status) = (&writer.data["spec"], &writer.data["status"]);
        // Until it has applied its spec, what it wrote is from one that nobody knows any more.
        let is_settled = status["observedGeneration"].as_i64() == writer.metadata.generation
            && items(&status["conditions"])
                .iter()
                .all(|it| it["type"] != CHANGE_HELD);
        let mut objects = items(&status["inventory"]["entries"]).iter();
        if !is_settled
            || !spec["decryption"].is_null()
            || !items(&spec["postBuild"]["substituteFrom"]).is_empty()
            || !items(&spec["valuesFrom"]).is_empty()
            || objects.any(|it| text(&it["id"]).ends_with("__Secret"))
        {
            return true;
        }
        if seen.insert(id) {
            pending.extend(writers(&writer.metadata));
        }
    }
    false
}

/// `values`, with only those that `plain` has at the same place. A key shows if `plain` or `defaults` has it.
pub(crate) fn only_plain(values: &Value, plain: &Value, defaults: &Value) -> Value {
    match values {
        Value::Object(fields) => {
            let mut hidden = 0;
            let field = |(key, value): (&String, &Value)| {
                if plain.get(key).or(defaults.get(key)).is_some() {
                    return (key.clone(), only_plain(value, &plain[key], &defaults[key]));
                }
                hidden += 1;
                (format!("{MASK} (key {hidden})"), MASK.into())
            };
            Value::Object(fields.iter().map(field).collect())
        }
        Value::Array(items) => {
            let item = |(at, it)| only_plain(it, &plain[at], &defaults[at]);
            items.iter().enumerate().map(item).collect()
        }
        // A record has every number as a float.
        Value::Number(number) if number.as_f64() == plain.as_f64() => plain.clone(),
        _ if values == plain => plain.clone(),
        _ => MASK.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_what_is_known_to_be_plain_is_left() {
        let stored = json!({"replicas": 2.0, "db": {"host": "a", "pin": 1234, "tls": true}, "users": {"ann": "x"}, "args": ["run", "k"]});
        let plain = json!({"replicas": 2, "db": {"host": "a"}, "users": {}, "args": ["run"]});
        let defaults = json!({"db": {"pin": 1234, "tls": false}});
        assert_eq!(
            super::only_plain(&stored, &plain, &defaults),
            json!({"replicas": 2, "db": {"host": "a", "pin": "***", "tls": "***"}, "users": {"*** (key 1)": "***"}, "args": ["run", "***"]})
        );
    }
}
