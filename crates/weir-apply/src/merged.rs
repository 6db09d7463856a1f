//! Works out here what an apply would make of an object, for when the server will not say.
//! `managedFields` stands in for the schema: it shows which lists have keys, and which maps are one value.

use serde_json::{Map, Value};

use crate::fields::{self, FieldPath, FieldSet, is_applied_by};
use crate::reference::{items, pointer_step};

/// A live object with a manifest applied to it, before defaults and validation.
pub(crate) struct Merged {
    pub(crate) object: Value,
    /// In the order of the document.
    pub(crate) remnants: Vec<Remnant>,
}

/// A field or list item that stays although the manifest lacks it.
pub(crate) struct Remnant {
    /// Where it is in the merged object.
    pub(crate) pointer: String,
    pub(crate) path: FieldPath,
}

impl Merged {
    pub(crate) fn new(live: &Value, body: &Value, manager: &str) -> Self {
        let (ours, theirs): (Vec<_>, Vec<_>) = items(live, "/metadata/managedFields")
            .iter()
            .partition(|entry| is_applied_by(entry, manager));
        let mut merger = Merger {
            all: FieldSet::of(ours.iter().chain(&theirs).copied()),
            ours: FieldSet::of(ours),
            theirs: FieldSet::of(theirs),
            remnants: Vec::new(),
        };
        Self {
            object: merger.merge(live, body, &[], ""),
            remnants: merger.remnants,
        }
    }
}

struct Merger {
    ours: FieldSet,
    theirs: FieldSet,
    all: FieldSet,
    remnants: Vec<Remnant>,
}

impl Merger {
    fn merge(&mut self, live: &Value, body: &Value, path: &[String], pointer: &str) -> Value {
        let has_parts = self.all.steps_below(path).next().is_some();
        let is_atomic = !has_parts && self.all.touches(&path.to_vec());
        match (live, body) {
            (Value::Object(live), Value::Object(body)) if !is_atomic => {
                self.merge_maps(live, body, path, pointer).into()
            }
            (Value::Array(live), Value::Array(body)) if has_parts => {
                self.merge_lists(live, body, path, pointer).into()
            }
            _ => body.clone(),
        }
    }

    fn merge_maps(
        &mut self,
        live: &Map<String, Value>,
        body: &Map<String, Value>,
        path: &[String],
        pointer: &str,
    ) -> Map<String, Value> {
        let mut merged = body.clone();
        for (name, old) in live {
            let path = [path, &[format!("f:{name}")]].concat();
            let pointer = format!("{pointer}{}", pointer_step(name));
            let new = match body.get(name) {
                Some(declared) => self.merge(old, declared, &path, &pointer),
                None if self.is_released(&path) => continue,
                None => self.keep(old, path, pointer),
            };
            merged.insert(name.clone(), new);
        }
        merged
    }

    fn merge_lists(
        &mut self,
        live: &[Value],
        body: &[Value],
        path: &[String],
        pointer: &str,
    ) -> Vec<Value> {
        let mut pairs: Vec<_> = body.iter().map(|item| (Some(item), None)).collect();
        for (index, old) in live.iter().enumerate() {
            let step = self.all.item_step(path, old).cloned();
            // Nobody holds it, but the list's other items show what its key is.
            let Some(step) = step.or_else(|| self.all.step_like(path, old)) else {
                continue;
            };
            let declared = pairs.iter_mut().find(|(declared, partner)| {
                partner.is_none() && declared.is_some_and(|item| fields::may_select(&step, item))
            });
            let path = [path, std::slice::from_ref(&step)].concat();
            match declared {
                Some((_, partner)) => *partner = Some((old, path)),
                None if self.is_released(&path) => {}
                None => pairs.insert(index.min(pairs.len()), (None, Some((old, path)))),
            }
        }
        let merged = pairs.into_iter().enumerate().filter_map(|(index, pair)| {
            let pointer = format!("{pointer}/{index}");
            match pair {
                (Some(new), Some((old, path))) => Some(self.merge(old, new, &path, &pointer)),
                (None, Some((old, path))) => Some(self.keep(old, path, pointer)),
                (new, None) => new.cloned(),
            }
        });
        merged.collect()
    }

    /// A field goes whole, with its defaults, once nobody holds anything in it. The annotations
    /// go one by one, since those that steer weir are held by nobody.
    fn is_released(&self, path: &FieldPath) -> bool {
        self.ours.touches(path)
            && !self.theirs.touches(path)
            && *path != ["f:metadata", "f:annotations"]
    }

    /// Without the parts that only the former manifest held.
    fn keep(&mut self, old: &Value, path: FieldPath, pointer: String) -> Value {
        let known = self.remnants.len();
        let has_own_parts = self.ours.steps_below(&path).next().is_some();
        let kept = match old {
            Value::Object(old) if has_own_parts => {
                self.merge_maps(old, &Map::new(), &path, &pointer).into()
            }
            Value::Array(old) if has_own_parts => {
                self.merge_lists(old, &[], &path, &pointer).into()
            }
            _ => old.clone(),
        };
        self.remnants.truncate(known);
        self.remnants.push(Remnant { pointer, path });
        kept
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Merged;

    #[test]
    fn what_others_hold_or_nobody_holds_remains() {
        let item = json!({".": {}, "f:name": {}, "f:value": {}});
        let entries = json!([
            {"manager": "kustomize-controller", "operation": "Apply", "fieldsV1": {"f:spec": {
                "f:old": {}, "f:selector": {},
                "f:env": {r#"k:{"name":"A"}"#: item, r#"k:{"name":"GONE"}"#: item},
            }}},
            {"manager": "other", "operation": "Update", "fieldsV1": {"f:spec": {
                "f:env": {r#"k:{"name":"THEIRS"}"#: item},
            }}},
        ]);
        let env = |name| json!({"name": name, "value": "1"});
        let live = json!({"metadata": {"managedFields": entries}, "spec": {
            "old": 1, "default": 1, "selector": {"a": "1"},
            "env": [env("THEIRS"), env("A"), env("GONE"), env("UNHELD")],
        }});
        let body = json!({"spec": {"selector": {"b": "1"}, "env": [{"name": "A", "from": "x"}]}});

        let merged = Merged::new(&live, &body, "kustomize-controller");
        assert_eq!(
            merged.object["spec"],
            json!({
                "default": 1, "selector": {"b": "1"},
                "env": [env("THEIRS"), {"name": "A", "from": "x"}, env("UNHELD")],
            })
        );
        let mut remnants: Vec<_> = merged.remnants.iter().map(|it| &it.pointer).collect();
        remnants.sort();
        assert_eq!(
            remnants,
            ["/metadata", "/spec/default", "/spec/env/0", "/spec/env/2"]
        );
    }
}
