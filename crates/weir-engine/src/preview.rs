//! What a run would do, in a form that is fit to be shown.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde_json::Value;
use weir_apply::{Action, Forecast, Guard, Manifest, ObjectRef, Packed};

use crate::former::Former;
use crate::outline::Outline;
use crate::redact::{Secrets, mask_secret_values};
use crate::{Build, Unapproved};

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
    /// Of the manifests in the build, by inventory id.
    places: OnceLock<HashMap<String, usize>>,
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
            places: OnceLock::new(),
        }
    }

    pub(crate) fn build(&self) -> &Build {
        &self.build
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
        self.build.mask_names(&text.to_string())
    }

    /// The objects of the inventory that the build lacks. An earlier build named them.
    pub fn leaving(&self) -> impl Iterator<Item = &ObjectRef> {
        let objects = self.forecasts.iter().map(|it| &it.change.object);
        objects.filter(|object| self.manifest(object).is_none())
    }

    /// An object before and after, fit to be shown. One that is made anew has no before.
    pub fn states(&self, forecast: &Forecast, former: &Former) -> (Option<Value>, Option<Value>) {
        let live = (forecast.before.as_ref()).filter(|_| forecast.change.action != Action::Created);
        let Some(mut after) = forecast.after.clone().map(tidy) else {
            return (None, None);
        };
        let mut before = live.cloned().map(tidy);
        mask_secret_values(before.as_mut(), &mut after, &|_| false);
        let secrets = &self.build.0.secrets;
        if let Some(before) = &mut before {
            let owned = live.and_then(Outline::of_managed_fields);
            let manifest = self.manifest(&forecast.change.object).map(Packed::unpack);
            let manifest = manifest.as_ref().map(Manifest::body);
            former.hide([before, &mut after], owned.as_ref(), manifest, secrets);
        }
        for state in before.iter_mut().chain([&mut after]) {
            secrets.mask_values(state);
        }
        (before, Some(after))
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.build.0.secrets
    }

    fn manifest(&self, object: &ObjectRef) -> Option<&Packed> {
        let manifests = &self.build.0.manifests;
        let places = self.places.get_or_init(|| {
            let places = manifests.iter().enumerate();
            let ids =
                places.flat_map(|(at, it)| forms(it.object()).map(|it| (it.inventory_id(), at)));
            ids.collect()
        });
        manifests.get(*places.get(&object.inventory_id())?)
    }
}

/// kustomize gives a namespace to any kind that it does not know, and the server may take it away.
fn forms(object: &ObjectRef) -> [ObjectRef; 2] {
    let unscoped = ObjectRef {
        namespace: String::new(),
        ..object.clone()
    };
    [object.clone(), unscoped]
}

pub(crate) fn tidy(mut state: Value) -> Value {
    if let Some(fields) = state.as_object_mut() {
        fields.remove("status");
    }
    if let Some(Value::Object(metadata)) = state.get_mut("metadata") {
        metadata.retain(|field, _| !BOOKKEEPING.contains(&field.as_str()));
    }
    state
}

impl Build {
    /// Text that names objects, without the secret variables in it.
    pub fn mask_names(&self, text: &str) -> String {
        self.0.variables.mask(text)
    }

    /// The object that a line of a [`RolloutError`](crate::RolloutError) is about.
    pub fn subject_of(&self, line: &str) -> Option<&ObjectRef> {
        let subject = line.split(' ').next()?;
        let is_named = |form: &ObjectRef| self.mask_names(&form.to_string()) == subject;
        let mut objects = self.0.manifests.iter().map(Packed::object);
        objects
            .find(|object| subject.starts_with(&object.kind) && forms(object).iter().any(is_named))
    }

    /// That line, without what may be a secret of the live object.
    pub fn mask_quotes(
        &self,
        line: &str,
        object: &ObjectRef,
        live: Value,
        former: &Former,
    ) -> String {
        let packed = self.0.manifests.iter().find(|it| it.object() == object);
        let manifest = packed
            .map(|it| it.unpack().body().clone())
            .unwrap_or_default();
        let owned = Outline::of_managed_fields(&live);
        let states = [&mut tidy(live), &mut manifest.clone()];
        former
            .hide(states, owned.as_ref(), Some(&manifest), &self.0.secrets)
            .mask(line)
    }
}
