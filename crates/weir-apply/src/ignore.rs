//! Fields that are set on creation and then left to other writers.

use serde_json::Value;

use crate::fields::{self, FieldSet};

/// Says whether a rule covers an object.
type Covers = Box<dyn Fn(&Value) -> bool + Send + Sync>;

/// Fields whose drift is left alone.
pub struct IgnoreRule {
    /// JSON pointers to the fields.
    pub paths: Vec<String>,
    /// Selects the objects, by their manifests.
    pub covers: Covers,
}

/// Rewrites `body` so that applying it leaves the ignored fields as they are in `live`.
pub(crate) fn yield_ignored(rules: &[IgnoreRule], body: &mut Value, live: &Value, manager: &str) {
    let covering = rules.iter().filter(|rule| (rule.covers)(body));
    let mut paths: Vec<&String> = covering.flat_map(|rule| &rule.paths).collect();
    if paths.is_empty() {
        return;
    }
    let other_appliers = fields::entries(live)
        .filter(|entry| entry["operation"] == "Apply" && entry["manager"] != manager);
    let theirs: Vec<String> = FieldSet::of(other_appliers)
        .paths()
        .filter_map(|path| fields::pointer(live, path))
        .collect();

    // Removing a list item moves those after it, so the last goes first.
    paths.sort_by_key(|path| std::cmp::Reverse((path.len(), *path)));
    paths.dedup();
    for path in paths {
        let held_by_another = theirs
            .iter()
            .any(|held| held == path || held.starts_with(&format!("{path}/")));
        match live.pointer(path) {
            current if current == body.pointer(path) => {}
            // Were it left out while no other applier holds it, the server might remove it.
            Some(current) if !held_by_another => set(body, path, current),
            _ => remove(body, path),
        }
    }
}

fn set(body: &mut Value, pointer: &str, value: &Value) {
    if let Some(field) = body.pointer_mut(pointer) {
        *field = value.clone();
    } else if let Some((Value::Object(fields), name)) = parent(body, pointer) {
        fields.insert(name, value.clone());
    }
}

pub(crate) fn remove(body: &mut Value, pointer: &str) {
    match parent(body, pointer) {
        Some((Value::Object(fields), name)) => drop(fields.remove(&name)),
        Some((Value::Array(items), index)) => {
            if let Some(index) = index.parse().ok().filter(|index| *index < items.len()) {
                items.remove(index);
            }
        }
        _ => {}
    }
}

fn parent<'a>(body: &'a mut Value, pointer: &str) -> Option<(&'a mut Value, String)> {
    let (parent, step) = pointer.rsplit_once('/')?;
    Some((
        body.pointer_mut(parent)?,
        step.replace("~1", "/").replace("~0", "~"),
    ))
}
