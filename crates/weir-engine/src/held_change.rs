//! A change that waits, as the person who approves it sees it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_apply::{Action, Forecast, Guard, ObjectRef};

use crate::release::ReleasePreview;
use crate::{Build, Former, Preview};

/// It has no secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HeldChange {
    /// What an approval must name.
    pub digest: String,
    /// What would be done to each object.
    pub edits: Vec<Edit>,
    /// The hooks that would run, what would come later, and what the change would fail on.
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
        let name_of = |object: &ObjectRef| {
            let name = object.to_string();
            preview.name(last.map(|it| it.mask_names(&name)).unwrap_or(name))
        };
        let edit = |forecast: &Forecast| {
            let object = &forecast.change.object;
            let declared = last.and_then(|it| it.public_manifest(object));
            let former = match has_secrets || last.is_none_or(Build::has_secret_variables) {
                true => Former::Declared(declared.map(Arc::new).into_iter().collect()),
                false => Former::Clean,
            };
            let (before, after) = preview.states(forecast, &former);
            Edit {
                object: name_of(object),
                effect: Effect::of(forecast),
                before,
                after,
            }
        };
        // Once it has begun, nothing would hold these when their obstacle goes.
        let deferred = |forecast: &Forecast| {
            let (change, id) = (&forecast.change, forecast.change.object.inventory_id());
            let obstacle = match (change.action, &change.guard) {
                (Action::Shared, _) => "is written when its present owner lets go",
                (Action::Awaited, _) => "is patched when it exists",
                (Action::Held, Some(Guard::Contains(_))) => {
                    "is deleted when nothing needs what it holds"
                }
                _ => return None,
            };
            let [old, new] =
                [last, Some(preview.build())].map(|build| Some(build?.manifest(&id)?.json()));
            (old != new).then(|| format!("{} {obstacle}", name_of(&change.object)))
        };
        Self {
            digest,
            edits: preview.changes().map(edit).collect(),
            notes: preview.forecasts.iter().filter_map(deferred).collect(),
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
        let random = preview
            .has_random_values
            .then(|| "the chart makes its random values anew".to_owned());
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
            notes: errors.chain(hooks).chain(random).collect(),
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
