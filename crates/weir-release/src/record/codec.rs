//! A record as the value of its Secret: base64 of gzip of JSON.

use std::borrow::Cow;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use weir_chart::Values;

use super::chart::{Fields, OPENING};
use super::error::{DEEPEST_VALUES, MOST_STORED_BYTES, MOST_UNPACKED_BYTES, RecordError};
use super::gzip::{self, Suffix, Unpacked};
use super::{ApplyMethod, Hook, Info, Record, StoredChart};

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    #[serde(skip_serializing)]
    chart: Option<Fields>,
    name: Cow<'a, str>,
    #[serde(default)]
    namespace: Cow<'a, str>,
    version: i64,
    info: Cow<'a, Info>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<Cow<'a, Map<String, Json>>>,
    #[serde(default)]
    manifest: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hooks: Option<Cow<'a, [Hook]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    apply_method: Option<ApplyMethod>,
}

impl Record {
    /// Reads the entry `release` of a Secret, as Helm 3, Helm 4 or weir wrote it. One that unpacks
    /// to more than 128 MiB is refused.
    pub fn decode(entry: &[u8]) -> Result<Self, RecordError> {
        let bytes = BASE64_STANDARD.decode(entry.trim_ascii());
        let Unpacked { prefix, mut text } = gzip::unpack(bytes.map_err(|_| RecordError::Base64)?)?;
        if prefix.is_some() {
            text.splice(..0, OPENING.bytes());
        }
        let stored: Stored<'_> = serde_json::from_slice(&text)?;
        Ok(Self {
            name: stored.name.into_owned(),
            namespace: stored.namespace.into_owned(),
            version: stored.version,
            info: stored.info.into_owned(),
            chart: StoredChart::read(stored.chart.unwrap_or_default(), prefix)?,
            config: Values::from_json(stored.config.unwrap_or_default().into_owned()),
            manifest: stored.manifest.into_owned(),
            hooks: stored.hooks.unwrap_or_default().into_owned(),
            apply_method: stored.apply_method,
        })
    }

    /// The entry `release` of its Secret. To fit into one, it gives up the chart's files, then its
    /// templates, and then its schema and default values.
    pub fn encode(&self) -> Result<Vec<u8>, RecordError> {
        let text = self.text_after_bulk()?;
        let mut bulk = self.chart.bulk();
        let mut suffix = Suffix::quick(&text);
        let mut is_tight = false;
        loop {
            let (packed, unpacked) = bulk.packed().joined_lens(&suffix);
            let stored = packed.div_ceil(3) * 4;
            let excess = if stored > MOST_STORED_BYTES {
                RecordError::TooLarge(stored)
            } else if unpacked > MOST_UNPACKED_BYTES {
                RecordError::TooLargeUnpacked
            } else {
                return Ok(BASE64_STANDARD
                    .encode(bulk.packed().join(&suffix))
                    .into_bytes());
            };
            if std::mem::replace(&mut is_tight, true) {
                bulk = bulk.lighter()?.ok_or(excess)?;
            } else {
                suffix = Suffix::tight(&text);
            }
        }
    }

    fn text_after_bulk(&self) -> Result<Vec<u8>, RecordError> {
        let config = self.config.as_json();
        if config.values().any(|value| depth(value) >= DEEPEST_VALUES) {
            return Err(RecordError::TooDeep);
        }
        let mut text = Vec::with_capacity(2 * self.manifest.len() + 4096);
        text.extend_from_slice(br#""metadata":"#);
        text.extend_from_slice(self.chart.metadata_json().as_bytes());
        text.push(b'}');
        let brace = text.len();
        let stored = Stored {
            chart: None,
            name: Cow::Borrowed(&self.name),
            namespace: Cow::Borrowed(&self.namespace),
            version: self.version,
            info: Cow::Borrowed(&self.info),
            config: (!config.is_empty()).then_some(Cow::Borrowed(config)),
            manifest: Cow::Borrowed(&self.manifest),
            hooks: (!self.hooks.is_empty()).then_some(Cow::Borrowed(&self.hooks)),
            apply_method: self.apply_method,
        };
        serde_json::to_writer(&mut text, &stored)?;
        // These fields go on from the chart, in the object that the bulk has opened.
        text[brace] = b',';
        Ok(text)
    }
}

fn depth(value: &Json) -> usize {
    match value {
        Json::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Json::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
