//! One version of the chart, and what a release of it holds.

use std::io::Write;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::Files;

/// The name and namespace under which the chart is rendered, to be replaced by each release's.
pub(super) const RELEASE: (&str, &str) = ("the-name", "the-place");

pub(super) struct Edition {
    pub(super) tag: String,
    /// As a release has it, which for an OCIRepository is with a part of the digest.
    pub(super) version: String,
    /// Each as JSON.
    objects: Vec<String>,
    /// The data of a Secret that is as large as Helm's record of it.
    pub(super) record: String,
}

impl Edition {
    /// `rendered` has the hooks besides the manifest.
    pub(super) fn new(
        tag: &str,
        version: String,
        files: &Files,
        manifest: &str,
        rendered: &str,
    ) -> Result<Self> {
        let mut objects = Vec::new();
        for document in serde_yaml::Deserializer::from_str(manifest) {
            let object = Option::<Value>::deserialize(document)?;
            objects.extend(object.as_ref().map(Value::to_string));
        }
        let file = |(path, data)| json!({"name": path, "data": BASE64_STANDARD.encode(data)});
        let record = json!({"chart": Vec::from_iter(files.iter().map(file)), "manifest": rendered});
        let mut packed = GzEncoder::new(Vec::new(), Compression::best());
        packed.write_all(record.to_string().as_bytes())?;
        Ok(Self {
            tag: tag.to_owned(),
            version,
            objects,
            record: BASE64_STANDARD.encode(BASE64_STANDARD.encode(packed.finish()?)),
        })
    }

    pub(super) fn objects(&self, name: &str, namespace: &str) -> Result<Vec<Object>> {
        let place = |text: &String| {
            let text = text.replace(RELEASE.1, namespace).replace(RELEASE.0, name);
            Object::new(serde_json::from_str(&text)?, namespace)
        };
        self.objects.iter().map(place).collect()
    }
}

/// One of a release's objects, which must be of a kind that has a namespace.
pub(super) struct Object {
    pub(super) path: String,
    /// As an inventory has it.
    pub(super) id: String,
    pub(super) body: Value,
}

impl Object {
    fn new(body: Value, namespace: &str) -> Result<Self> {
        let text = |pointer| {
            let text = body.pointer(pointer).and_then(Value::as_str);
            text.with_context(|| format!("an object of the chart has no {pointer}"))
        };
        let (api, kind, name) = (
            text("/apiVersion")?,
            text("/kind")?,
            text("/metadata/name")?,
        );
        let (root, group) = api
            .split_once('/')
            .map_or(("api", ""), |(group, _)| ("apis", group));
        let plural = match kind.to_lowercase() {
            word if word.ends_with("ss") => word + "es",
            word if word.ends_with("cy") => format!("{}ies", word.trim_end_matches('y')),
            word => word + "s",
        };
        Ok(Self {
            path: format!("/{root}/{api}/namespaces/{namespace}/{plural}/{name}"),
            id: format!("{namespace}_{name}_{group}_{kind}"),
            body,
        })
    }
}
