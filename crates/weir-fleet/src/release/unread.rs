//! Values that have no effect: no default has them, no file of the chart names them, and the chart
//! renders the same without them.

use serde_json::{Map, Value};
use weir_chart::{Chart, Values};
use weir_object::spelling::nearest;

use crate::origins::ValuePath;

/// Each takes a render.
const MOST_SUSPECTS: usize = 16;

pub(super) struct Suspect {
    pub(super) path: ValuePath,
    pub(super) meant: Option<String>,
}

/// Those that pass the first two tests.
pub(super) fn suspects(chart: &Chart, values: &Values) -> Vec<Suspect> {
    let mut found = Vec::new();
    in_chart(
        chart,
        chart,
        &[],
        values.as_json(),
        &mut Vec::new(),
        &mut found,
    );
    found.truncate(MOST_SUSPECTS);
    found
}

/// `above` are the defaults that its parents have for it.
fn in_chart(
    root: &Chart,
    chart: &Chart,
    above: &[&Map<String, Value>],
    given: &Map<String, Value>,
    path: &mut ValuePath,
    found: &mut Vec<Suspect>,
) {
    let defaults = [above, &[chart.values.as_json()]].concat();
    for (key, value) in given
        .iter()
        .filter(|(key, _)| *key != "global" && *key != "tags")
    {
        let declared = chart
            .metadata
            .dependencies
            .iter()
            .find(|it| it.local_name() == key);
        let subchart = chart
            .subcharts
            .iter()
            .find(|it| it.metadata.name == *declared.map_or(key, |it| &it.name));
        path.push(key.clone());
        match (subchart, value) {
            (Some(subchart), Value::Object(given)) => {
                in_chart(root, subchart, &below(&defaults, key), given, path, found)
            }
            (None, _) if declared.is_none() => in_defaults(root, &defaults, value, path, found),
            _ => {}
        }
        path.pop();
    }
}

/// Judges the last step of `path`, which has this value, and what is below it.
fn in_defaults(
    root: &Chart,
    defaults: &[&Map<String, Value>],
    value: &Value,
    path: &mut ValuePath,
    found: &mut Vec<Suspect>,
) {
    let Some(key) = path.last().cloned() else {
        return;
    };
    if defaults.iter().any(|it| it.contains_key(&key)) {
        let inner = below(defaults, &key);
        for (key, value) in value.as_object().into_iter().flatten() {
            path.push(key.clone());
            in_defaults(root, &inner, value, path, found);
            path.pop();
        }
        return;
    }
    let meant = nearest(
        &key,
        defaults.iter().flat_map(|it| it.keys()).map(String::as_str),
    );
    // Deeper down, a mapping may be printed whole once something else is switched on. At the top,
    // such names hold YAML's anchors.
    let is_odd = meant.is_some()
        || (path.len() == 1 && !key.starts_with(['_', '.']) && !key.starts_with("x-"));
    if is_odd && !value.is_null() && !names(root, &key) {
        let (path, meant) = (path.clone(), meant.map(str::to_owned));
        found.push(Suspect { path, meant });
    }
}

fn below<'v>(defaults: &[&'v Map<String, Value>], key: &str) -> Vec<&'v Map<String, Value>> {
    defaults
        .iter()
        .filter_map(|it| it.get(key)?.as_object())
        .collect()
}

/// Whether a template, a schema, a default or a condition has the word.
fn names(chart: &Chart, word: &str) -> bool {
    let has_word = |text: &str| {
        text.match_indices(word).any(|(at, _)| {
            !text[..at].ends_with(char::is_alphanumeric)
                && !text[at + word.len()..].starts_with(char::is_alphanumeric)
        })
    };
    let mut files = chart
        .files
        .iter()
        .filter(|it| it.path.starts_with("templates/") || it.path.starts_with("values."));
    files.any(|file| has_word(&String::from_utf8_lossy(&file.data)))
        || chart
            .metadata
            .dependencies
            .iter()
            .any(|it| has_word(&it.condition))
        || chart.subcharts.iter().any(|it| names(it, word))
}

/// The same values, without the one at `path`.
pub(super) fn without(values: &Values, path: &[String]) -> Values {
    let mut values = values.clone();
    if let Some((last, above)) = path.split_last() {
        let holder = above.iter().try_fold(values.as_json_mut(), |map, step| {
            map.get_mut(step)?.as_object_mut()
        });
        holder.map(|map| map.remove(last));
    }
    values
}
