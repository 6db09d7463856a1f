//! A manifest as Helm's client reads it to apply it.

use serde_json::Value as Json;
use weir_template::{ReadOptions, read_yaml};
use weir_yaml::ParseOptions;

/// Why a manifest cannot be applied. It quotes no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{template}: {problem}")]
pub struct ManifestError {
    /// The template that a `# Source:` line names, or else the document's number.
    pub template: String,
    /// What is wrong.
    pub problem: String,
}

/// The objects of a release's manifest, or of a hook's, in order. It is YAML 1.1, so `on` is true.
/// A list gives its items, and an empty document nothing.
pub fn parse_manifest(text: &str) -> Result<Vec<Json>, ManifestError> {
    let documents = weir_yaml::documents(text, &ParseOptions::default());
    let documents = documents.map_err(|error| ManifestError {
        template: "the manifest".to_owned(),
        problem: error.to_string(),
    })?;
    let mut objects = Vec::with_capacity(documents.len());
    for (index, document) in documents.iter().enumerate() {
        read(document.text, &mut objects).map_err(|problem| {
            let source = (document.text.lines()).find_map(|line| line.strip_prefix("# Source: "));
            ManifestError {
                template: source.map_or_else(|| format!("document {}", index + 1), str::to_owned),
                problem,
            }
        })?;
    }
    Ok(objects)
}

fn read(document: &str, objects: &mut Vec<Json>) -> Result<(), String> {
    let options = ReadOptions {
        keeps_integers: true,
        ..ReadOptions::default()
    };
    let value = read_yaml(document, options).map_err(|error| error.to_string())?;
    match value.to_json() {
        Json::Null => Ok(()),
        mut object => {
            drop_empty_fractions(&mut object);
            flatten(object, objects)
        }
    }
}

/// Go sends `1.0` as `1`, which an integer field accepts.
fn drop_empty_fractions(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(drop_empty_fractions),
        Json::Object(fields) => fields.values_mut().for_each(drop_empty_fractions),
        Json::Number(number) if number.is_f64() => {
            let digits = number.as_f64().map(|number| number.to_string());
            if let Some(whole) = digits.and_then(|digits| digits.parse::<i64>().ok()) {
                *number = whole.into();
            }
        }
        _ => {}
    }
}

fn flatten(mut object: Json, objects: &mut Vec<Json>) -> Result<(), String> {
    if !object.is_object() {
        return Err("an object is not a mapping".to_owned());
    }
    let text = |field| {
        let text = object[field].as_str().filter(|text| !text.is_empty());
        text.map(str::to_owned)
            .ok_or_else(|| format!("an object has no `{field}`"))
    };
    let (api_version, kind) = (text("apiVersion")?, text("kind")?);
    let items = match object.get_mut("items") {
        Some(Json::Array(items)) => std::mem::take(items),
        Some(Json::Null) => Vec::new(),
        _ => {
            objects.push(object);
            return Ok(());
        }
    };
    items.into_iter().try_for_each(|mut item| {
        // The items of a typed list, such as a SecretList, need not say what they are.
        if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
            item["kind"] = kind.strip_suffix("List").unwrap_or(&kind).into();
            item["apiVersion"] = api_version.as_str().into();
        }
        flatten(item, objects)
    })
}
