//! The sets of fields in `metadata.managedFields`.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::reference::{items, pointer_step};

/// Steps such as `f:spec` (a field), `k:{"name":"a"}` (an item by key) and `v:1` (by value).
pub(crate) type FieldPath = Vec<String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FieldSet(BTreeSet<FieldPath>);

/// The entries for the object itself, without those for its subresources.
pub(crate) fn entries(object: &Value) -> impl Iterator<Item = &Value> {
    let all = items(object, "/metadata/managedFields").iter();
    all.filter(|entry| entry.get("subresource").is_none())
}

pub(crate) fn is_applied_by(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager
        && entry["operation"] == "Apply"
        && entry.get("subresource").is_none()
}

impl FieldSet {
    /// All that the `managedFields` entries hold.
    pub(crate) fn of<'a>(entries: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut set = Self::default();
        for entry in entries {
            set.add(&entry["fieldsV1"], &mut Vec::new());
        }
        set
    }

    pub(crate) fn applied_by(object: &Value, manager: &str) -> Self {
        Self::of(entries(object).filter(|entry| is_applied_by(entry, manager)))
    }

    fn add(&mut self, tree: &Value, path: &mut FieldPath) {
        let Some(children) = tree.as_object() else {
            return;
        };
        if !path.is_empty() && (children.is_empty() || children.contains_key(".")) {
            self.0.insert(path.clone());
        }
        for (step, child) in children.iter().filter(|(step, _)| *step != ".") {
            path.push(step.clone());
            self.add(child, path);
            path.pop();
        }
    }

    pub(crate) fn to_fields_v1(&self) -> Value {
        let mut tree = Value::Object(Map::new());
        for path in &self.0 {
            let node = path.iter().fold(&mut tree, |node, step| &mut node[step]);
            *node = Value::Object(Map::new());
            if self.has_below(path) {
                node["."] = Value::Object(Map::new());
            }
        }
        tree
    }

    pub(crate) fn retain(&mut self, keeps: impl Fn(&FieldPath) -> bool) {
        self.0.retain(keeps);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.0.iter()
    }

    /// The members that carry a value: those with nothing below, but for the keys of list items.
    pub(crate) fn values(&self) -> impl Iterator<Item = &FieldPath> {
        self.paths()
            .filter(|path| !self.has_below(path) && !is_item_key(path))
    }

    /// Whether the set holds `path` or anything below it.
    pub(crate) fn touches(&self, path: &FieldPath) -> bool {
        self.0.contains(path) || self.has_below(path)
    }

    /// The step after `path` of each member below it.
    pub(crate) fn steps_below<'a>(&'a self, path: &[String]) -> impl Iterator<Item = &'a String> {
        let from = self.0.range(path.to_vec()..);
        from.take_while(move |member| member.starts_with(path))
            .filter_map(move |member| member.get(path.len()))
    }

    /// The step by which the set knows an item of the list at `path`.
    pub(crate) fn item_step(&self, path: &[String], item: &Value) -> Option<&String> {
        self.steps_below(path).find(|step| selector(step)(item))
    }

    /// A step for `item`, made as those of the other items of the list at `path` are.
    pub(crate) fn step_like(&self, path: &[String], item: &Value) -> Option<String> {
        let other = self.steps_below(path).next()?;
        if other.starts_with("v:") {
            return Some(format!("v:{item}"));
        }
        let names = item_key(other)?.into_iter().map(|(name, _)| name);
        let key = names.filter_map(|name| item.get(&name).map(|value| (name, value.clone())));
        Some(format!("k:{}", Value::Object(key.collect())))
    }

    fn has_below(&self, path: &FieldPath) -> bool {
        use std::ops::Bound::{Excluded, Unbounded};
        let next = self
            .0
            .range::<FieldPath, _>((Excluded(path), Unbounded))
            .next();
        next.is_some_and(|next| next.starts_with(path))
    }
}

fn item_key(step: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(step.strip_prefix("k:")?).ok()
}

fn is_item_key(path: &[String]) -> bool {
    let [.., item, field] = path else {
        return false;
    };
    let named = item_key(item).zip(field.strip_prefix("f:"));
    named.is_some_and(|(key, name)| key.contains_key(name))
}

/// Tells the list item that `step` selects.
fn selector(step: &str) -> impl Fn(&Value) -> bool {
    let key = item_key(step);
    let whole = step.strip_prefix("v:").map(serde_json::from_str::<Value>);
    move |item| match &key {
        Some(key) => key.iter().all(|(name, value)| item[name] == *value),
        None => matches!(&whole, Some(Ok(whole)) if whole == item),
    }
}

/// Whether `step` selects an item of a manifest, which may leave a part of its key to a default.
pub(crate) fn may_select(step: &str, item: &Value) -> bool {
    let Some(key) = item_key(step) else {
        return selector(step)(item);
    };
    let mut given = key
        .iter()
        .filter(|(name, _)| item.get(name).is_some())
        .peekable();
    given.peek().is_some() && given.all(|(name, value)| item[name] == *value)
}

/// The position of the list item that `step` selects.
fn position(list: &Value, step: &str) -> Option<usize> {
    list.as_array()?.iter().position(selector(step))
}

/// The JSON pointer to a field, if `object` has it.
pub(crate) fn pointer(object: &Value, path: &[String]) -> Option<String> {
    let (mut node, mut pointer) = (object, String::new());
    for step in path {
        if let Some(name) = step.strip_prefix("f:") {
            node = node.get(name)?;
            pointer += &pointer_step(name);
        } else {
            let index = position(node, step)?;
            node = &node[index];
            pointer += &pointer_step(&index.to_string());
        }
    }
    Some(pointer)
}

/// Copies the field at `path` into `target`, with the keys of the list items on the way to it.
pub(crate) fn copy(source: &Value, path: &[String], target: &mut Value) -> Option<()> {
    let Some((step, rest)) = path.split_first() else {
        *target = source.clone();
        return Some(());
    };
    if let Some(name) = step.strip_prefix("f:") {
        let field = source
            .get(name)
            .filter(|_| target.is_object() || target.is_null())?;
        return copy(field, rest, &mut target[name]);
    }
    let item = &source[position(source, step)?];
    if target.is_null() {
        *target = Value::Array(Vec::new());
    }
    let known = position(target, step);
    let items = target.as_array_mut()?;
    let index = known.unwrap_or_else(|| {
        items.push(item_key(step).map(Value::Object).unwrap_or_default());
        items.len() - 1
    });
    copy(item, rest, &mut items[index])
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_union_keeps_a_member_that_gains_children() {
        let entries = [
            json!({"fieldsV1": {"f:data": {}}}),
            json!({"fieldsV1": {"f:data": {"f:a": {}}, "f:type": {}}}),
        ];
        let union = json!({"f:data": {".": {}, "f:a": {}}, "f:type": {}});
        assert_eq!(FieldSet::of(&entries).to_fields_v1(), union);
    }

    #[test]
    fn values_are_found_and_copied_by_item_key() {
        let object =
            json!({"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2", "x": 3}]});
        let entry = json!({"fieldsV1": {"f:env": {r#"k:{"name":"B"}"#: {".": {}, "f:name": {}, "f:value": {}}}}});
        let set = FieldSet::of([&entry]);
        let pointers: Vec<_> = set
            .values()
            .filter_map(|path| pointer(&object, path))
            .collect();
        assert_eq!(pointers, ["/env/1/value"]);

        let mut part = Value::Null;
        set.values()
            .for_each(|path| copy(&object, path, &mut part).unwrap());
        assert_eq!(part, json!({"env": [{"name": "B", "value": "2"}]}));
    }
}
