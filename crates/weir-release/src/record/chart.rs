//! The chart inside a record, which is most of its size and which weir never needs to read.

use std::fmt;
use std::sync::{Arc, OnceLock};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use weir_chart::{Chart, Metadata, Values};

use super::error::RecordError;
use super::gzip::Prefix;
use super::time::Time;

/// How a record's JSON starts. The bulk's fields follow, each with its comma, and then the metadata.
pub(super) const OPENING: &str = r#"{"chart":{"#;

/// The fields that are given up for room, in turn. No digest covers them, and no rollback needs them.
const SHED_IN_TURN: [&[&str]; 3] = [&["files"], &["templates"], &["schema", "values"]];

/// The fields of a stored chart, whichever they are.
pub(super) type Fields = Map<String, Json>;

/// A chart as a record holds it. Clones share all of it.
#[derive(Clone)]
pub struct StoredChart {
    head: Arc<Head>,
    bulk: Arc<Bulk>,
}

struct Head {
    metadata: Metadata,
    /// As it was read, since a later Helm may know more fields.
    json: String,
}

/// Every field but the metadata.
#[derive(Default)]
pub(super) struct Bulk {
    /// Only of a record that another program wrote, which may never be packed again.
    text: Vec<u8>,
    packed: OnceLock<Prefix>,
    lighter: OnceLock<Result<Option<Box<Bulk>>, RecordError>>,
}

impl StoredChart {
    /// Compresses the chart's files, which is worth doing only once for all its releases.
    pub fn new(chart: &Chart) -> Self {
        Self::with_defaults(chart, &chart.values)
    }

    /// With these in place of what its `values.yaml` says.
    pub fn with_defaults(chart: &Chart, defaults: &Values) -> Self {
        let (mut templates, mut files) = (Vec::new(), Vec::new());
        for file in &chart.files {
            let list = match &*file.path {
                "Chart.lock" | "values.yaml" | "values.schema.json" => continue,
                "requirements.yaml" | "requirements.lock" if chart.metadata.api_version != "v1" => {
                    continue;
                }
                path if path.starts_with("templates/") => &mut templates,
                _ => &mut files,
            };
            list.push(json!({"name": file.path, "data": BASE64_STANDARD.encode(&file.data)}));
        }
        let schema = chart.file("values.schema.json");
        let text = bulk_text([
            ("lock", lock(chart)),
            ("values", Json::Object(defaults.as_json().clone())),
            (
                "schema",
                schema.map(|data| BASE64_STANDARD.encode(data)).into(),
            ),
            ("templates", templates.into()),
            ("files", files.into()),
        ]);
        Self {
            head: Head::new(chart.metadata.clone()),
            bulk: Arc::new(Prefix::new(&text).into()),
        }
    }

    /// The same files, under the metadata of one render.
    pub fn with_metadata(&self, metadata: Metadata) -> Self {
        match metadata == self.head.metadata {
            true => self.clone(),
            false => Self {
                head: Head::new(metadata),
                bulk: self.bulk.clone(),
            },
        }
    }

    /// What `Chart.yaml` says.
    pub fn metadata(&self) -> &Metadata {
        &self.head.metadata
    }

    /// What `values.yaml` says, unless that was given up for room.
    pub fn defaults(&self) -> Option<Values> {
        match self.bulk.fields().ok()?.remove("values")? {
            Json::Object(values) => Some(Values::from_json(values)),
            _ => None,
        }
    }

    /// False only if all its templates are here, and none has this word.
    pub fn may_mention(&self, word: &str) -> bool {
        let fields = self.bulk.fields().unwrap_or_default();
        let has_word = |template: &Json| {
            let text = template["data"]
                .as_str()
                .and_then(|it| BASE64_STANDARD.decode(it).ok());
            text.is_none_or(|text| String::from_utf8_lossy(&text).contains(word))
        };
        let templates = fields.get("templates").and_then(Json::as_array);
        !self.metadata().dependencies.is_empty()
            || templates.is_none_or(|all| all.is_empty() || all.iter().any(has_word))
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        let packed = self.bulk.packed.get().map_or(0, Prefix::packed_len);
        2 * self.head.json.len() + self.bulk.text.len() + packed
    }

    /// From the chart of a record, and its `prefix` if that was left packed.
    pub(super) fn read(mut fields: Fields, prefix: Option<Prefix>) -> Result<Self, RecordError> {
        let json = fields.remove("metadata").unwrap_or_default();
        let head = Head {
            metadata: Option::deserialize(&json)?.unwrap_or_default(),
            json: json.to_string(),
        };
        let unpacked = || Bulk {
            text: bulk_text(fields),
            ..Bulk::default()
        };
        Ok(Self {
            head: Arc::new(head),
            bulk: Arc::new(prefix.map_or_else(unpacked, Bulk::from)),
        })
    }

    pub(super) fn metadata_json(&self) -> &str {
        &self.head.json
    }

    pub(super) fn bulk(&self) -> &Bulk {
        &self.bulk
    }
}

impl fmt::Debug for StoredChart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.metadata().name, self.metadata().version)
    }
}

impl Head {
    fn new(metadata: Metadata) -> Arc<Self> {
        let json = metadata.to_json().to_string();
        Arc::new(Self { metadata, json })
    }
}

impl From<Prefix> for Bulk {
    fn from(prefix: Prefix) -> Self {
        Self {
            packed: prefix.into(),
            ..Self::default()
        }
    }
}

impl Bulk {
    pub(super) fn packed(&self) -> &Prefix {
        self.packed.get_or_init(|| Prefix::new(&self.text))
    }

    fn fields(&self) -> Result<Fields, RecordError> {
        let mut text = self.packed().text()?;
        text.extend_from_slice(br#""metadata":null}"#);
        let chart = text.get(OPENING.len() - 1..).unwrap_or_default();
        Ok(serde_json::from_slice(chart)?)
    }

    /// This less the next fields to give up, unless none is left.
    pub(super) fn lighter(&self) -> Result<Option<&Self>, RecordError> {
        let shed = || {
            let mut fields = self.fields()?;
            let is_held = |name: &&str| fields.contains_key(*name);
            let Some(shed) = SHED_IN_TURN.iter().find(|names| names.iter().any(is_held)) else {
                return Ok(None);
            };
            fields.retain(|name, _| name != "metadata" && !shed.contains(&&**name));
            Ok(Some(Box::new(Prefix::new(&bulk_text(fields)).into())))
        };
        let lighter = self.lighter.get_or_init(shed).as_ref();
        lighter.map(Option::as_deref).map_err(Clone::clone)
    }
}

fn bulk_text(fields: impl IntoIterator<Item = (impl AsRef<str>, Json)>) -> Vec<u8> {
    let mut text = OPENING.as_bytes().to_vec();
    for (name, value) in fields {
        // Writing JSON to a Vec cannot fail.
        let _ = serde_json::to_writer(&mut text, name.as_ref());
        text.push(b':');
        let _ = serde_json::to_writer(&mut text, &value);
        text.push(b',');
    }
    text
}

/// Only what has the right type is kept, since Helm passes over a record that it cannot read.
fn lock(chart: &Chart) -> Json {
    let Some(dependencies) = &chart.lock else {
        return Json::Null;
    };
    let file = chart.file("Chart.lock").or(chart.file("requirements.lock"));
    let fields = file
        .and_then(|data| Values::parse_first(data).ok())
        .unwrap_or_default();
    let text = |name| fields.as_json().get(name).and_then(Json::as_str);
    json!({
        "generated": text("generated").and_then(Time::parse),
        "digest": text("digest"),
        "dependencies": dependencies,
    })
}
