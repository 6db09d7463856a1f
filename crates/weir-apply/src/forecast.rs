//! What applying a stage would do, when the stages before it have only been planned.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use serde_json::Value;

use crate::cluster::DryRun;
use crate::error::Cause;
use crate::merge_patch;
use crate::plan::{Step, Write};
use crate::reference::{items, text};
use crate::{Action, ApiError, Applier, Change, Error, Manifest, ObjectRef, Stage};

/// What would become of one object. Its states hold secrets.
#[derive(Clone)]
pub struct Forecast {
    /// What would be done.
    pub change: Change,
    /// The live object, if it would be written.
    pub before: Option<Value>,
    /// The manifest of an object that would be made, or the dry-run's result for one that would change.
    pub after: Option<Value>,
    /// Whether the server could be asked. It cannot before a CRD or a Namespace is there.
    pub is_validated: bool,
    /// Whether fields that kubectl set would be taken over. Those that the manifest lacks then go.
    pub takes_over: bool,
    /// What is wrong with the manifest, but does not stop it.
    pub warnings: Vec<String>,
}

impl From<Change> for Forecast {
    fn from(change: Change) -> Self {
        Self {
            change,
            before: None,
            after: None,
            is_validated: true,
            takes_over: false,
            warnings: Vec::new(),
        }
    }
}

/// What a cluster lacks, and will have by the time of an apply.
#[derive(Clone, Default, PartialEq)]
pub struct Expected {
    /// The names of new Namespaces, classes and the like.
    names: HashSet<String>,
    /// The API version and kind of each new or changed CRD, and whether it has a namespace.
    kinds: HashMap<(String, String), bool>,
}

impl Expected {
    /// Takes it that the forecast comes true.
    pub fn add(&mut self, forecast: &Forecast) {
        let (object, Some(after)) = (&forecast.change.object, &forecast.after) else {
            return;
        };
        if object.is_crd() {
            for version in items(after, "/spec/versions")
                .iter()
                .filter(|version| version["served"] == true)
            {
                let api_version =
                    format!("{}/{}", text(after, "/spec/group"), text(version, "/name"));
                let kind = text(after, "/spec/names/kind").to_owned();
                self.kinds
                    .insert((api_version, kind), after["spec"]["scope"] != "Cluster");
            }
        } else if forecast.change.action == Action::Created && object.namespace.is_empty() {
            self.names.insert(object.name.clone());
        }
    }

    fn has_namespace(&self, object: &ObjectRef) -> Option<bool> {
        self.kinds
            .get(&(object.api_version(), object.kind.clone()))
            .copied()
    }

    /// Whether the server would answer otherwise, once it has what is expected.
    pub fn cures(&self, object: &ObjectRef, refusal: &ApiError) -> bool {
        let Some(status) = refusal.status() else {
            return matches!(refusal, ApiError::NoMatch { .. })
                && self.has_namespace(object).is_some();
        };
        let lacks = |name: &String| {
            [
                format!("{name:?} not found"),
                format!("with name {name} was found"),
            ]
            .iter()
            .any(|words| status.message.contains(words))
        };
        // A value that the schema refuses is 422, and a field that it lacks 500.
        (matches!(status.code, 422 | 500) && self.has_namespace(object).is_some())
            || self.names.iter().any(lacks)
    }
}

impl Applier {
    /// Like [`plan`](Self::plan), but an object that needs something `expected` is not refused.
    pub async fn forecast(
        &self,
        stage: Stage,
        expected: &Expected,
    ) -> Result<Vec<Forecast>, Vec<Error>> {
        let mut manifests = stage.manifests;
        self.clear_namespaces_without_meaning(&mut manifests).await;
        for Manifest { object, body, .. } in &mut manifests {
            if let (Some(false), Some(Value::Object(metadata))) =
                (expected.has_namespace(object), body.get_mut("metadata"))
            {
                object.namespace.clear();
                metadata.remove("namespace");
            }
        }
        let results = stream::iter(manifests).map(|manifest| self.forecast_one(manifest, expected));
        let results: Vec<_> = results.buffered(self.options.concurrency).collect().await;
        let (mut forecasts, mut errors) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(forecast) => forecasts.push(forecast),
                Err(error) => errors.push(error),
            }
        }
        if errors.is_empty() {
            Ok(forecasts)
        } else {
            Err(errors)
        }
    }

    async fn forecast_one(
        &self,
        manifest: Manifest,
        expected: &Expected,
    ) -> Result<Forecast, Error> {
        let (step, live) = match Box::pin(self.ask_server(manifest.clone())).await {
            Err(error)
                if error
                    .refusal()
                    .is_some_and(|refusal| expected.cures(&manifest.object, refusal)) =>
            {
                return self.presume(manifest).await;
            }
            answer => answer?,
        };
        let body = &step.manifest.body;
        let result = match &live {
            Some(live) => self.outcome(&step, live).await.unwrap_or_default(),
            None => None,
        };
        let takes_over = match (&step.write, &live) {
            (Some(Write::Unblock(_)), Some(live)) => self.takeover_patch(body, live).is_some(),
            (write, _) => matches!(write, Some(Write::TakeOverAndApply)),
        };
        Ok(Forecast {
            before: live.filter(|_| step.write.is_some()),
            after: result.or_else(|| step.write.as_ref().map(|_| body.clone())),
            takes_over,
            warnings: step.warnings,
            ..step.change.into()
        })
    }

    /// What the step would make of `live`, if it writes to it in place.
    pub(crate) async fn outcome(
        &self,
        step: &Step,
        live: &Value,
    ) -> Result<Option<Value>, ApiError> {
        let (cluster, object, body) = (&self.cluster, &step.change.object, &step.manifest.body);
        let apply = |manager, body| cluster.apply(object, body, manager, DryRun::Yes);
        let update = |patch| cluster.dry_run_merge(object, patch, self.manager());
        Ok(Some(match &step.write {
            Some(Write::Apply) => apply(self.manager(), body).await?,
            Some(Write::TakeOverAndApply) => {
                let bare = self.without_taken_fields(body, apply(self.manager(), body).await?);
                // Only the server knows which of those fields it would default again.
                update(merge_patch::between(live, &bare))
                    .await
                    .unwrap_or(bare)
            }
            Some(Write::Unblock(remedy)) => remedy.result.clone(),
            Some(Write::Relabel) => update(self.owner_labels()).await?,
            Some(Write::Patch(patch)) if let Some((manager, body)) = patch.own() => {
                apply(manager, body).await?
            }
            None | Some(Write::Recreate | Write::Patch(_)) => return Ok(None),
        }))
    }

    async fn presume(&self, manifest: Manifest) -> Result<Forecast, Error> {
        let live = self.cluster.get(&manifest.object).await;
        let live = live.map_err(|error| Cause::Read(error).in_manifest(&manifest))?;
        let action = if live.is_some() {
            Action::Configured
        } else {
            Action::Created
        };
        let change = Change::new(&manifest.object, action, live.as_ref());
        Ok(Forecast {
            before: live,
            after: Some(manifest.body),
            is_validated: false,
            ..change.into()
        })
    }
}
