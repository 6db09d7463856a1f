//! The patches of Helm's client-side apply. Helm compares with the live object. Here the server
//! does that: it gets the whole new document, with a deletion for all that only older ones had.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};
use weir_apply::{ObjectRef, Verb, merge_patch_between};
use weir_object::{Identity, Schema, Schemas};

static SCHEMAS: LazyLock<Schemas> = LazyLock::new(Schemas::builtin);

/// What takes an object from any of the documents `earlier` to `new`.
pub(crate) fn patch(object: &ObjectRef, earlier: &[Value], new: &Value) -> (Verb, Value) {
    let earlier = Vec::from_iter(earlier);
    if !object.is_built_in() || object.is_crd() || object.kind == "APIService" {
        return (Verb::Merge, two_way(&earlier, new));
    }
    let schema = SCHEMAS.of(&Identity {
        group: &object.group,
        version: &object.version,
        kind: &object.kind,
        namespace: "",
        name: "",
    });
    let mut patch = strategic(schema, &earlier, new);
    // The server's defaults for one strategy are refused beside another.
    if let ("Deployment", Some(Value::Object(strategy))) =
        (&*object.kind, patch.pointer_mut("/spec/strategy"))
        && strategy.get("type").is_some_and(|it| it == "Recreate")
    {
        strategy.insert("rollingUpdate".to_owned(), Value::Null);
    }
    (Verb::StrategicMerge, patch)
}

/// Only what has changed is sent, so that an operator's edits to the rest stay.
fn two_way(earlier: &[&Value], new: &Value) -> Value {
    fn join(all: &mut Value, more: Value) {
        match (all, more) {
            (Value::Object(all), Value::Object(more)) => {
                for (key, value) in more {
                    join(all.entry(key).or_insert(Value::Null), value);
                }
            }
            (all, more) => *all = more,
        }
    }
    let mut patches = earlier.iter().map(|old| merge_patch_between(old, new));
    let mut all = patches.next().unwrap_or_else(|| new.clone());
    patches.for_each(|patch| join(&mut all, patch));
    all
}

fn strategic(schema: Option<Schema<'_>>, earlier: &[&Value], new: &Value) -> Value {
    let Some(fields) = new.as_object() else {
        return new.clone();
    };
    let old_keys = earlier
        .iter()
        .filter_map(|old| old.as_object())
        .flat_map(Map::keys);
    let mut patch = Map::from_iter(old_keys.map(|key| (key.clone(), Value::Null)));
    for (key, value) in fields {
        let schema = schema.and_then(|schema| schema.field(key));
        let earlier = Vec::from_iter(earlier.iter().filter_map(|old| old.get(key)));
        let sent = match (value, schema.and_then(Schema::merge_keys)) {
            (Value::Array(items), Some(keys)) => {
                let old = earlier.iter().filter_map(|old| old.as_array()).flatten();
                let list = List {
                    name: key,
                    items,
                    earlier: old.collect(),
                };
                match keys.first() {
                    Some(merge_key) => {
                        list.keyed(schema.and_then(Schema::items), merge_key, &mut patch)
                    }
                    None => list.of_scalars(&mut patch),
                }
            }
            _ => strategic(schema, &earlier, value),
        };
        patch.insert(key.clone(), sent);
    }
    patch.into()
}

/// A list that the server merges, and does not replace.
struct List<'a> {
    name: &'a str,
    items: &'a [Value],
    earlier: Vec<&'a Value>,
}

impl List<'_> {
    fn keyed(
        self,
        schema: Option<Schema<'_>>,
        key: &str,
        parent: &mut Map<String, Value>,
    ) -> Value {
        // The server merges items of one key into the first, as for a port under two protocols.
        let mut keys = Vec::from_iter(self.items.iter().map(|item| item[key].to_string()));
        keys.sort();
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            let replace = json!({"$patch": "replace"});
            return self.items.iter().cloned().chain([replace]).collect();
        }
        let merged = self.items.iter().map(|item| {
            let earlier = self
                .earlier
                .iter()
                .copied()
                .filter(|old| old[key] == item[key]);
            strategic(schema, &Vec::from_iter(earlier), item)
        });
        let is_gone = |old: &&&Value| keys.binary_search(&old[key].to_string()).is_err();
        let gone = self.earlier.iter().filter(is_gone);
        let deletions = gone.map(|old| json!({key: old[key], "$patch": "delete"}));
        if !self.items.is_empty() {
            let order = self.items.iter().map(|item| json!({key: item[key]}));
            parent.insert(format!("$setElementOrder/{}", self.name), order.collect());
        }
        merged.chain(deletions).collect()
    }

    fn of_scalars(self, parent: &mut Map<String, Value>) -> Value {
        let gone = self
            .earlier
            .into_iter()
            .filter(|old| !self.items.contains(old));
        let gone = Vec::from_iter(gone.cloned());
        if !gone.is_empty() {
            parent.insert(
                format!("$deleteFromPrimitiveList/{}", self.name),
                gone.into(),
            );
        }
        self.items.into()
    }
}
