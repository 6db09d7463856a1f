//! Writes a revision's objects, kind by kind in the order of its manifest.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use weir_apply::{
    ApiError, Cluster, ObjectRef, OwnerKind, ReleaseName, Verb, Writer, is_wave_job, may_hold_data,
};

use crate::{ApplyMethod, Error, Object, client_side};

/// The field manager of the `helm` command.
const HELM: &str = "helm";

/// How the objects of one revision are written.
pub struct Delivery<'a> {
    /// As the release's identity.
    pub cluster: &'a Cluster,
    /// Whose they are.
    pub release: &'a ReleaseName,
    /// By a server-side apply, or by Helm's patches.
    pub method: ApplyMethod,
    /// By inventory id, the documents that each may have been written from before.
    pub earlier: &'a HashMap<String, Vec<Value>>,
    /// Whether `helm` or a client-side apply may hold their fields.
    pub inherits_fields: bool,
    /// Whether a client-side write replaces the whole object.
    pub replaces: bool,
    /// Whether one that holds no data is made anew, to change an immutable field.
    pub recreates: &'a (dyn Fn(&ObjectRef) -> bool + Sync),
    /// How many are written at once.
    pub concurrency: usize,
    /// The limit on waiting for a deleted one to go.
    pub timeout: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Real,
    DryRun,
}

impl Delivery<'_> {
    /// Those of `objects` that exist, though no earlier revision had them.
    pub async fn strangers<'o>(
        &self,
        objects: &'o [Object],
        may_adopt: bool,
    ) -> Result<Vec<&'o Object>, Error> {
        let is_new = |object: &&Object| {
            !object.at.name.is_empty() && !self.earlier.contains_key(&object.at.inventory_id())
        };
        let read = async |object: &'o Object| match self
            .cluster
            .get(&object.at)
            .await
            .map_err(Error::about(&object.at))?
        {
            Some(live) if !may_adopt && !Object::is_marked(&live, self.release) => {
                Err(Error::Foreign(object.at.clone().into()))
            }
            live => Ok(live.map(|_| object)),
        };
        let reads = Vec::from_iter(objects.iter().filter(is_new).map(&read));
        let found: Vec<_> = stream::iter(reads)
            .buffered(self.concurrency)
            .try_collect()
            .await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Returns each object as it is afterwards. It stops after a kind with a failure.
    pub async fn deliver(&self, objects: &[Object]) -> Result<Vec<Value>, Error> {
        let mut written = Vec::new();
        for kind in objects.chunk_by(|a, b| a.at.kind == b.at.kind) {
            let writes = Vec::from_iter(kind.iter().map(|object| self.deliver_one(object)));
            // None is cut off by another's failure, or it could land after a rollback.
            let results: Vec<_> = stream::iter(writes)
                .buffered(self.concurrency)
                .collect()
                .await;
            for result in results {
                written.push(result?);
            }
        }
        Ok(written)
    }

    /// What delivering it would give, or nothing if it would be made anew. It changes nothing.
    pub async fn rehearse(&self, object: &Object) -> Result<Option<Value>, Error> {
        let body = object.marked(self.release);
        match self.write(object, &body, Mode::DryRun).await {
            Ok(result) => Ok(Some(result)),
            Err(refusal) => self
                .in_the_way(&object.at, &body, refusal)
                .await
                .map(|_| None),
        }
    }

    async fn deliver_one(&self, object: &Object) -> Result<Value, Error> {
        let (at, body) = (&object.at, object.marked(self.release));
        if let Some(outdated) = self.outdated_job(object).await? {
            remove(self.cluster, at, Some(&outdated), self.timeout).await?;
        }
        let live = match self.write(object, &body, Mode::Real).await {
            Ok(written) => return Ok(written),
            Err(refusal) => self.in_the_way(at, &body, refusal).await?,
        };
        remove(
            self.cluster,
            at,
            live["metadata"]["uid"].as_str(),
            self.timeout,
        )
        .await?;
        (self.write(object, &body, Mode::Real).await).map_err(Error::about(at))
    }

    /// The UID of a wave's Job that has run with another manifest, which the server would change in place.
    async fn outdated_job(&self, object: &Object) -> Result<Option<String>, Error> {
        let (at, body) = (&object.at, object.marked(self.release));
        if !is_wave_job(&body) || !self.earlier.contains_key(&at.inventory_id()) {
            return Ok(None);
        }
        let Some(live) = self.cluster.get(at).await.map_err(Error::about(at))? else {
            return Ok(None);
        };
        let differs = self
            .writer()
            .would_change(&live, &body)
            .await
            .unwrap_or(false);
        Ok(live["metadata"]["uid"]
            .as_str()
            .filter(|_| differs)
            .map(str::to_owned))
    }

    /// The live object, if deleting it cures the refusal and is allowed.
    async fn in_the_way(
        &self,
        at: &ObjectRef,
        body: &Value,
        refusal: ApiError,
    ) -> Result<Value, Error> {
        let failed = Error::about(at);
        if !matches!(refusal.code(), Some(400 | 403 | 422)) {
            return Err(failed(refusal));
        }
        let live = match self.cluster.get(at).await {
            Ok(Some(live)) if self.writer().needs_recreation(body, &live, &refusal).await => live,
            _ => return Err(failed(refusal)),
        };
        let remedy = match (
            may_hold_data(&live),
            (self.recreates)(at) || is_wave_job(body),
        ) {
            (true, _) => "it may hold data, so only you can delete it to have it made anew",
            (false, false) => "set spec.upgrade.force to have it deleted and made anew",
            (false, true) => return Ok(live),
        };
        Err(Error::Immutable(at.clone().into(), refusal, remedy))
    }

    async fn write(&self, object: &Object, body: &Value, mode: Mode) -> Result<Value, ApiError> {
        let (at, writer) = (&object.at, self.writer());
        if self.method == ApplyMethod::ServerSide {
            if self.inherits_fields && mode == Mode::Real {
                writer.inherit_fields(at, HELM).await?;
            }
            return self.send(Verb::Apply, mode, at, body).await;
        }
        let earlier = self.earlier.get(&at.inventory_id());
        if earlier.is_none() {
            match self.send(Verb::Create, mode, at, body).await {
                Err(error) if error.code() == Some(409) => {}
                created => return created,
            }
        }
        let (verb, update) = match self.replaces {
            false => client_side::patch(at, earlier.map_or(&[], Vec::as_slice), body),
            true => {
                let (mut whole, live) = (body.clone(), self.cluster.get(at).await?);
                if let (Some(live), Some(Value::Object(own))) = (live, whole.get_mut("metadata")) {
                    own.insert(
                        "resourceVersion".into(),
                        live["metadata"]["resourceVersion"].clone(),
                    );
                }
                (Verb::Replace, whole)
            }
        };
        match self.send(verb, mode, at, &update).await {
            Err(error) if error.code() == Some(404) => {
                self.send(Verb::Create, mode, at, body).await
            }
            updated => updated,
        }
    }

    async fn send(
        &self,
        verb: Verb,
        mode: Mode,
        at: &ObjectRef,
        body: &Value,
    ) -> Result<Value, ApiError> {
        match mode {
            Mode::Real => self.writer().write(verb, at, body).await,
            Mode::DryRun => self.writer().dry_run(verb, at, body).await,
        }
    }

    fn writer(&self) -> Writer<'_> {
        self.cluster.writer(OwnerKind::HelmRelease)
    }
}

/// Deletes an object, or only the one with this UID, and waits until it has gone.
pub(crate) async fn remove(
    cluster: &Cluster,
    object: &ObjectRef,
    uid: Option<&str>,
    timeout: Duration,
) -> Result<(), Error> {
    let writer = cluster.writer(OwnerKind::HelmRelease);
    writer
        .delete(object, uid)
        .await
        .map_err(Error::about(object))?;
    let gone = cluster.until_deleted(object, uid.unwrap_or_default());
    match tokio::time::timeout(timeout, gone).await {
        Ok(gone) => gone.map_err(Error::about(object)),
        Err(_) => Err(Error::Lingers(object.clone().into())),
    }
}
