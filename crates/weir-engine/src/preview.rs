//! What a run would do, in a form that is fit to be shown.

use std::collections::HashMap;

use serde_json::Value;
use weir_apply::{Action, Forecast, Guard, ObjectRef};

use crate::former::Former;
use crate::redact::mask_secret_values;
use crate::{Build, Engine, KustomizationRef, Unapproved, lock};

/// What the server keeps for itself, and changes with every write.
const BOOKKEEPING: [&str; 5] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "uid",
];

/// What a run would do.
pub struct Preview {
    /// Each object of the build, and then each that would leave the inventory. Show one through
    /// [`name`](Self::name) and [`states`](Self::states).
    pub forecasts: Vec<Forecast>,
    /// Why the prune guard would hold the deletions.
    pub unapproved: Option<Unapproved>,
    /// Those of the build and of the dry-runs.
    pub warnings: Vec<String>,
    build: Build,
    former: Former,
}

impl Preview {
    pub(crate) fn new(
        build: Build,
        forecasts: Vec<Forecast>,
        unapproved: Option<Unapproved>,
        warnings: Vec<String>,
    ) -> Self {
        Self {
            forecasts,
            unapproved,
            warnings,
            build,
            former: Former::default(),
        }
    }

    /// The objects that would be written or deleted, now or once a guard lets go.
    pub fn changes(&self) -> impl Iterator<Item = &Forecast> {
        self.forecasts
            .iter()
            .filter(|forecast| match forecast.change.action {
                Action::Created | Action::Configured | Action::Deleted | Action::Released => true,
                Action::Held => !matches!(
                    forecast.change.guard,
                    Some(Guard::Claimed(_) | Guard::Contains(_))
                ),
                _ => false,
            })
    }

    /// A line for each of the [`changes`](Self::changes), as the Event of a run has it.
    pub fn describe(&self) -> Vec<String> {
        self.changes()
            .map(|forecast| self.name(&forecast.change))
            .collect()
    }

    /// Text that names objects, without the secret variables in it.
    pub fn name(&self, text: impl ToString) -> String {
        self.build.0.variables.mask(&text.to_string())
    }

    /// Learns which secrets `writer`, a Kustomization as the cluster has it, may have put in the live objects.
    pub async fn recall(&mut self, engine: &Engine, writer: KustomizationRef<'_>) {
        self.former.add(engine, writer).await;
    }

    /// An object before and after, fit to be shown once its writer is [recalled](Self::recall). One
    /// that is made anew has no before.
    pub fn states(&self, forecast: &Forecast) -> (Option<Value>, Option<Value>) {
        let tidy = |mut state: Value| {
            if let Some(fields) = state.as_object_mut() {
                fields.remove("status");
            }
            if let Some(Value::Object(metadata)) = state.get_mut("metadata") {
                metadata.retain(|field, _| !BOOKKEEPING.contains(&field.as_str()));
            }
            state
        };
        let before = forecast
            .before
            .clone()
            .filter(|_| forecast.change.action != Action::Created);
        let (mut before, Some(mut after)) = (before.map(tidy), forecast.after.clone().map(tidy))
        else {
            return (None, None);
        };
        mask_secret_values(before.as_mut(), &mut after, &|_| false);
        let secrets = &self.build.0.secrets;
        if let Some(before) = &mut before {
            self.former.hide(before, Some(&after), secrets);
        }
        for state in before.iter_mut().chain([&mut after]) {
            secrets.mask_values(state);
            self.former.variables.mask_values(state);
        }
        (before, Some(after))
    }
}

impl Engine {
    /// From now on, reads these ConfigMaps and Secrets in place of the cluster's.
    pub fn assume(&self, objects: HashMap<ObjectRef, Value>) {
        *lock(&self.assumed) = objects;
    }
}
