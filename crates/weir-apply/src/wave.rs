//! `weir.gitops/wave`, which orders the objects of one owner.

use std::collections::HashMap;

use serde_json::Value;

use crate::ObjectRef;

/// The annotation.
pub const WAVE: &str = "weir.gitops/wave";

/// Its value is no integer.
#[derive(Debug, thiserror::Error)]
#[error("has a {WAVE} that is not an integer in quotes, such as \"-1\"")]
pub struct BadWave;

/// The wave that an object names, if it names one.
pub fn wave_of(object: &Value) -> Result<Option<i32>, BadWave> {
    match &object["metadata"]["annotations"][WAVE] {
        Value::Null => Ok(None),
        Value::String(text) => text.trim().parse().map(Some).map_err(|_| BadWave),
        _ => Err(BadWave),
    }
}

/// Whether it is a Job that runs once for each manifest.
pub fn is_wave_job(object: &Value) -> bool {
    matches!(wave_of(object), Ok(Some(_))) && ObjectRef::of(object).group_kind() == ("batch", "Job")
}

/// The wave of each object, unless none names one. A Namespace that names none comes no later
/// than what is in it.
pub fn waves<'v>(objects: impl Iterator<Item = &'v Value> + Clone) -> Option<Vec<i32>> {
    let named = |object| wave_of(object).ok().flatten();
    objects.clone().find_map(named)?;
    let mut earliest = HashMap::<_, i32>::new();
    for object in objects.clone() {
        let first = earliest
            .entry(object["metadata"]["namespace"].as_str())
            .or_default();
        *first = named(object).unwrap_or_default().min(*first);
    }
    let by_default = |object: &Value| match ObjectRef::of(object).group_kind() {
        ("", "Namespace") => earliest.get(&object["metadata"]["name"].as_str()).copied(),
        _ => None,
    };
    let wave = |object| named(object).or_else(|| by_default(object));
    Some(
        objects
            .map(|object| wave(object).unwrap_or_default())
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{WAVE, waves};

    #[test]
    fn a_namespace_comes_with_the_first_of_its_objects() {
        let namespace =
            |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let within = |namespace, wave| json!({"metadata": {"namespace": namespace, "annotations": {WAVE: wave}}});
        let objects = [
            namespace("a"),
            namespace("b"),
            within("a", "-2"),
            within("b", "3"),
        ];
        assert_eq!(waves(objects.iter()), Some(vec![-2, 0, -2, 3]));
        assert_eq!(waves(objects[..2].iter()), None);
    }
}
