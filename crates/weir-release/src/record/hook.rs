use std::collections::BTreeMap;

use serde::de::IntoDeserializer;
use serde::de::value::{Error, StringDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weir_chart::HookEvent;

use super::is_empty;
use super::time::Time;

/// An object that is created at some moments of a release, and is no part of its manifest. The
/// order of the fields is part of a record's digest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    /// The object's name.
    #[serde(skip_serializing_if = "is_empty")]
    pub name: String,
    /// The object's kind.
    #[serde(skip_serializing_if = "is_empty")]
    pub kind: String,
    /// The template that printed it.
    #[serde(skip_serializing_if = "is_empty")]
    pub path: String,
    /// The object, as YAML.
    #[serde(skip_serializing_if = "is_empty")]
    pub manifest: String,
    /// When it runs.
    #[serde(serialize_with = "write_events", deserialize_with = "read_events")]
    #[serde(skip_serializing_if = "is_empty")]
    pub events: Vec<HookEvent>,
    /// How it last ran.
    pub last_run: HookRun,
    /// Lighter hooks run first.
    #[serde(skip_serializing_if = "is_empty")]
    pub weight: i64,
    /// When the object is deleted. With none, that is before it is created again.
    #[serde(skip_serializing_if = "is_empty")]
    pub delete_policies: Vec<DeletePolicy>,
    /// When the logs of its pods are shown.
    #[serde(skip_serializing_if = "is_empty")]
    pub output_log_policies: Vec<OutputLogPolicy>,
}

impl Hook {
    /// A hook that has not run, with the weight and the policies of its object's annotations. The
    /// caller fills in the rest.
    pub fn from_annotations(annotations: &BTreeMap<String, String>) -> Self {
        let weight = annotations.get("helm.sh/hook-weight");
        Self {
            weight: weight.and_then(|text| text.parse().ok()).unwrap_or(0),
            delete_policies: policies(annotations.get("helm.sh/hook-delete-policy")),
            output_log_policies: policies(annotations.get("helm.sh/hook-output-log-policy")),
            ..Self::default()
        }
    }

    /// Whether it is one of the chart's tests.
    pub fn is_test(&self) -> bool {
        self.events.contains(&HookEvent::Test)
    }
}

fn policies<T: for<'de> Deserialize<'de>>(annotation: Option<&String>) -> Vec<T> {
    let names = annotation.into_iter().flat_map(|names| names.split(','));
    let policy = |name: &str| {
        let name: StringDeserializer<Error> = name.trim().to_lowercase().into_deserializer();
        T::deserialize(name).ok()
    };
    names.filter_map(policy).collect()
}

fn write_events<S: Serializer>(events: &[HookEvent], json: S) -> Result<S::Ok, S::Error> {
    json.collect_seq(events.iter().map(|event| event.as_str()))
}

/// A release that came from Helm 2 can name events that no longer occur.
fn read_events<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<HookEvent>, D::Error> {
    let names = Vec::<String>::deserialize(json)?;
    Ok(names
        .iter()
        .filter_map(|name| HookEvent::parse(name))
        .collect())
}

/// The last run of a hook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HookRun {
    /// When its object was created.
    #[serde(deserialize_with = "Time::or_none", skip_serializing_if = "is_empty")]
    pub started_at: Option<Time>,
    /// When it ended.
    #[serde(deserialize_with = "Time::or_none", skip_serializing_if = "is_empty")]
    pub completed_at: Option<Time>,
    /// How far it came.
    pub phase: HookPhase,
}

/// How far a hook came.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookPhase {
    /// It has not run.
    #[default]
    #[serde(rename = "")]
    None,
    /// It has not ended.
    Running,
    /// It ended well.
    Succeeded,
    /// It did not.
    Failed,
    /// Its end was not seen.
    #[serde(other)]
    Unknown,
}

impl HookPhase {
    /// Its name in Helm.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Running => "Running",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
            Self::Unknown => "Unknown",
        }
    }
}

/// When a hook's object is deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeletePolicy {
    /// Before it is created again.
    BeforeHookCreation,
    /// After it has succeeded.
    HookSucceeded,
    /// After it has failed.
    HookFailed,
    /// Never. Helm stores any word, which then takes the place of the default.
    #[serde(untagged)]
    Other(String),
}

/// When the logs of a hook's pods are shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutputLogPolicy {
    /// After it has succeeded.
    HookSucceeded,
    /// After it has failed.
    HookFailed,
    /// Never.
    #[serde(untagged)]
    Other(String),
}
