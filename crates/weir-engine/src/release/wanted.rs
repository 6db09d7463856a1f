//! What a HelmRelease asks for, as far as that can be told with no render.

use std::collections::HashMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use weir_api::HelmReleaseStatus;
use weir_apply::ObjectRef;
use weir_chart::Values;
use weir_release::{Inputs, config_digest, verify_config_digest};

use super::digests::{common_metadata_digest, post_renderers_digest};
use super::values::{Composed, ConfigData, ValuesCause, ValuesError, compose};
use super::{ChartInfo, ReleaseRef};
use crate::object_keys::hash;
use crate::{Engine, ReadError};

/// A chart, its values and its post-rendering.
pub struct Wanted {
    /// The chart.
    pub chart: ChartInfo,
    /// The digest of the values.
    pub config_digest: String,
    /// The digests of the rest.
    pub inputs: Inputs,
    pub(super) composed: Composed,
    /// The [fingerprint](Self::fingerprint) of each object of `valuesFrom`.
    pub(crate) read: HashMap<ObjectRef, u64>,
}

/// Why the values cannot be had.
#[derive(Debug, thiserror::Error)]
pub enum WantedError {
    /// The request for an object failed.
    #[error("could not resolve chart values reference '{0}': {1}")]
    Read(Box<ObjectRef>, ReadError),
    /// An entry of `valuesFrom` is of no use. The text may suggest another.
    #[error("{0}{1}")]
    Values(ValuesError, String),
}

impl Wanted {
    pub(super) fn new(release: ReleaseRef<'_>, chart: ChartInfo, composed: Composed) -> Self {
        Self {
            config_digest: config_digest(&composed.values.as_stored()),
            inputs: Inputs {
                chart: chart.content.clone(),
                oci: chart.oci_digest.clone(),
                post_renderers: post_renderers_digest(release.spec),
                common_metadata: common_metadata_digest(release.spec),
            },
            chart,
            composed,
            read: HashMap::new(),
        }
    }

    /// Whether this is a digest of its values, by any algorithm.
    pub fn has_values_of(&self, digest: &str) -> bool {
        digest == self.config_digest || verify_config_digest(&self.composed.values, digest)
    }

    /// The values of a revision that follows one with the values `before`.
    pub(super) fn values_after(&self, release: ReleaseRef<'_>, before: &Values) -> Values {
        let mut values = match release.spec.upgrade.preserve_values {
            true => before.clone(),
            false => Values::default(),
        };
        values.merge(self.composed.values.clone());
        values
    }

    pub(super) fn is_post_rendered_as(&self, status: &HelmReleaseStatus) -> bool {
        self.inputs.post_renderers == status.observed_post_renderers_digest
            && self.inputs.common_metadata == status.observed_common_metadata_digest
    }

    /// A hash of those entries of a manifest for `object` that the release reads.
    pub(crate) fn fingerprint(
        release: ReleaseRef<'_>,
        object: &ObjectRef,
        manifest: &Value,
    ) -> u64 {
        fingerprint(release, object, &data_in(manifest))
    }
}

fn fingerprint(release: ReleaseRef<'_>, object: &ObjectRef, data: &ConfigData) -> u64 {
    let references = release
        .spec
        .values_from
        .iter()
        .zip(release.values_objects());
    let own = references.filter(|(_, at)| at == object);
    hash(Vec::from_iter(own.map(|(it, _)| data.get(it.key()))))
}

/// What the server would hold for the manifest of a Secret or a ConfigMap.
fn data_in(manifest: &Value) -> ConfigData {
    let mut data = ConfigData::new();
    for section in ["data", "stringData"] {
        for (key, value) in manifest[section].as_object().into_iter().flatten() {
            let text = value.as_str().unwrap_or_default();
            let bytes = match manifest["kind"] == "Secret" && section == "data" {
                true => BASE64_STANDARD
                    .decode(text.replace(['\r', '\n'], ""))
                    .unwrap_or_default(),
                false => text.into(),
            };
            data.insert(key.clone(), bytes);
        }
    }
    data
}

impl Engine {
    /// Reads the values. A manifest in `declared` stands in for its object.
    pub async fn wanted(
        &self,
        release: ReleaseRef<'_>,
        chart: ChartInfo,
        declared: &HashMap<ObjectRef, Value>,
    ) -> Result<Wanted, WantedError> {
        let mut found = HashMap::new();
        for object in release.values_objects() {
            if found.contains_key(&object) {
                continue;
            }
            let data = match declared.get(&object) {
                Some(manifest) => Some(data_in(manifest)),
                None => self.read_values(&object).await?,
            };
            found.insert(object, data);
        }
        let composed = compose(release.spec, release.namespace(), |reference| {
            let kind = format!("{:?}", reference.kind);
            found
                .get(&ObjectRef::new(
                    "v1",
                    &kind,
                    release.namespace(),
                    &reference.name,
                ))?
                .clone()
        });
        let composed = match composed {
            Ok(composed) => composed,
            Err(error) => return Err(Box::pin(self.with_suggestion(error)).await),
        };
        let read = found.into_iter().map(|(object, data)| {
            let seen = fingerprint(release, &object, &data.unwrap_or_default());
            (object, seen)
        });
        Ok(Wanted {
            read: read.collect(),
            ..Wanted::new(release, chart, composed)
        })
    }

    async fn with_suggestion(&self, error: ValuesError) -> WantedError {
        let (kind, configs) = (format!("{:?}", error.reference.kind), &self.access.configs);
        let hint = match &error.cause {
            ValuesCause::NotFound { name, .. } => {
                configs.suggest_for(&kind, &error.namespace, name).await
            }
            _ => String::new(),
        };
        WantedError::Values(error, hint)
    }

    async fn read_values(&self, object: &ObjectRef) -> Result<Option<ConfigData>, WantedError> {
        let (
            configs,
            ObjectRef {
                kind,
                namespace,
                name,
                ..
            },
        ) = (&self.access.configs, object);
        let data = match &**kind {
            "Secret" => configs
                .secret(namespace, name)
                .await
                .map(ConfigData::from_iter),
            _ => configs.data(kind, namespace, name).await.map(|entries| {
                let entries = entries.iter().cloned();
                entries
                    .map(|(key, text)| (key, text.into_bytes()))
                    .collect()
            }),
        };
        match data {
            Ok(data) => Ok(Some(data)),
            Err(ReadError::NotFound { .. }) => Ok(None),
            Err(error) => Err(WantedError::Read(object.clone().into(), error)),
        }
    }
}
