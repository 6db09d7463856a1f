//! A change that waits, as the person who approves it sees it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_apply::{Action, Forecast};

use crate::release::ReleasePreview;
use crate::{Build, Former, Preview};

/// It has no secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HeldChange {
    /// What an approval must name.
    pub digest: String,
    /// What would be done to each object.
    pub edits: Vec<Edit>,
    /// The hooks that would run, and what the change would fail on.
    pub notes: Vec<String>,
}

/// What would be done to one object.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    /// As `Kind/namespace/name`.
    pub object: String,
    /// What.
    pub effect: Effect,
    /// Its state, if that changes.
    pub before: Option<Value>,
    /// Its next state.
    pub after: Option<Value>,
}

/// What becomes of an object.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "these are the words of Flux's events")]
pub enum Effect {
    Created,
    Configured,
    Deleted,
}

impl Effect {
    fn of(forecast: &Forecast) -> Self {
        match forecast.change.action {
            Action::Created => Self::Created,
            Action::Deleted | Action::Held => Self::Deleted,
            _ => Self::Configured,
        }
    }
}

impl HeldChange {
    /// That of a Kustomization. `last` is the build that it has applied.
    pub fn of(digest: String, preview: &Preview, last: Option<&Build>, has_secrets: bool) -> Self {
        let edit = |forecast: &Forecast| {
            let object = &forecast.change.object;
            let declared = last.and_then(|it| it.public_manifest(object));
            let former = match has_secrets || last.is_none_or(Build::has_secret_variables) {
                true => Former::Declared(declared.map(Arc::new).into_iter().collect()),
                false => Former::Clean,
            };
            let (before, after) = preview.states(forecast, &former);
            let name = last.map_or_else(
                || object.to_string(),
                |it| it.mask_names(&object.to_string()),
            );
            Edit {
                object: preview.name(name),
                effect: Effect::of(forecast),
                before,
                after,
            }
        };
        Self {
            digest,
            edits: preview.changes().map(edit).collect(),
            notes: Vec::new(),
        }
    }

    /// That of a HelmRelease.
    pub fn of_release(digest: String, preview: ReleasePreview) -> Self {
        let is_edit =
            |it: &Forecast| !matches!(it.change.action, Action::Unchanged | Action::Skipped);
        let edit = |forecast: Forecast| Edit {
            object: preview.mask.hide(&forecast.change.object.to_string()),
            effect: Effect::of(&forecast),
            before: forecast.before,
            after: forecast.after,
        };
        let hooks = preview
            .hooks
            .iter()
            .map(|hook| format!("the hook {hook} runs"));
        let errors = preview
            .errors
            .iter()
            .map(|error| format!("it would fail: {error}"));
        Self {
            digest,
            notes: errors.chain(hooks).collect(),
            edits: preview
                .forecasts
                .into_iter()
                .filter(is_edit)
                .map(edit)
                .collect(),
        }
    }

    /// Whether nothing would happen.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.notes.is_empty()
    }

    /// One for each note and each object.
    pub fn lines(&self) -> Vec<String> {
        let line = |it: &Edit| {
            format!(
                "{} {}",
                it.object,
                format!("{:?}", it.effect).to_lowercase()
            )
        };
        self.notes
            .iter()
            .cloned()
            .chain(self.edits.iter().map(line))
            .collect()
    }
}
