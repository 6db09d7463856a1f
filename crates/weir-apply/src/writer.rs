//! Single writes with no plan, which is how Helm works: it records its intent elsewhere.

use http::HeaderValue;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use serde_json::{Value, json};

use crate::applier::despite_conflicts;
use crate::cluster::{BuiltRequest, DryRun, applying};
use crate::fields::{FieldSet, is_applied_by};
use crate::reference::{items, text};
use crate::{ApiError, Cluster, ObjectRef, OwnerKind};

/// The `Accept` header of a write whose reply need have only `metadata`.
pub const METADATA_ONLY: HeaderValue =
    HeaderValue::from_static("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");

/// A way to write an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// A server-side apply that forces conflicts.
    Apply,
    /// It fails if the object exists.
    Create,
    /// It fails if the body has an outdated `resourceVersion`.
    Replace,
    /// A JSON merge patch.
    Merge,
    /// A strategic merge patch, which only built-in kinds take.
    StrategicMerge,
}

/// Writes to one cluster, as the field manager of one kind of owner.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    cluster: &'a Cluster,
    manager: &'static str,
    is_dry: bool,
}

impl Cluster {
    /// Writes as this kind of owner does.
    pub fn writer(&self, owner: OwnerKind) -> Writer<'_> {
        Writer {
            cluster: self,
            manager: owner.ownership().manager,
            is_dry: false,
        }
    }
}

impl Writer<'_> {
    /// What [`write`](Self::write) would return. It changes nothing.
    pub async fn dry_run(
        self,
        verb: Verb,
        object: &ObjectRef,
        body: &Value,
    ) -> Result<Value, ApiError> {
        Self {
            is_dry: true,
            ..self
        }
        .write(verb, object, body)
        .await
    }

    /// Returns the object as it is afterwards.
    pub async fn write(
        self,
        verb: Verb,
        object: &ObjectRef,
        body: &Value,
    ) -> Result<Value, ApiError> {
        let build = |url| self.request(url, verb, object, body);
        self.cluster.send(object, build).await
    }

    /// Like [`write`](Self::write), and the reply has only `metadata`.
    pub async fn write_briefly(
        self,
        verb: Verb,
        object: &ObjectRef,
        body: &Value,
    ) -> Result<Value, ApiError> {
        let build = |url| {
            let mut request = self.request(url, verb, object, body)?;
            let headers = request.headers_mut();
            headers.insert(http::header::ACCEPT, METADATA_ONLY);
            Ok(request)
        };
        self.cluster.send(object, build).await
    }

    fn request(self, url: Request, verb: Verb, object: &ObjectRef, body: &Value) -> BuiltRequest {
        let name = &object.name;
        let mut patching = match verb {
            Verb::Apply => applying(self.manager),
            _ => PatchParams::apply(self.manager),
        };
        patching.dry_run = self.is_dry;
        let posting = PostParams {
            field_manager: Some(self.manager.to_owned()),
            dry_run: self.is_dry,
        };
        match verb {
            Verb::Apply => url.patch(name, &patching, &Patch::Apply(body)),
            Verb::Create => url.create(&posting, body.to_string().into_bytes()),
            Verb::Replace => url.replace(name, &posting, body.to_string().into_bytes()),
            Verb::Merge => url.patch(name, &patching, &Patch::Merge(body)),
            Verb::StrategicMerge => url.patch(name, &patching, &Patch::Strategic(body)),
        }
    }

    /// Whether applying `body` would change `live`.
    pub async fn would_change(self, live: &Value, body: &Value) -> Result<bool, ApiError> {
        let object = ObjectRef::of(live);
        let applied = self.cluster.apply(&object, body, self.manager, DryRun::Yes);
        Ok(crate::drift::differs(live, &applied.await?))
    }

    /// Deletes the object of this name, or only the one with this UID. One that is gone counts as deleted.
    pub async fn delete(self, object: &ObjectRef, uid: Option<&str>) -> Result<(), ApiError> {
        let only_if = Preconditions {
            uid: uid.map(str::to_owned),
            resource_version: None,
        };
        let params = DeleteParams::background().preconditions(only_if);
        self.cluster.delete(object, &params).await
    }

    /// Makes the fields of its own updates, and all those of `other`, its applied ones. The next
    /// apply then removes those that it leaves out.
    pub async fn inherit_fields(self, object: &ObjectRef, other: &str) -> Result<(), ApiError> {
        despite_conflicts(|| async {
            let Some(live) = self.cluster.get(object).await? else {
                return Ok(());
            };
            let entries = items(&live, "/metadata/managedFields").iter();
            let (taken, mut kept): (Vec<_>, Vec<_>) = entries.cloned().partition(|entry| {
                let manager = text(entry, "/manager");
                entry.get("subresource").is_none() && (manager == self.manager || manager == other)
            });
            let Some(foreign) = taken.iter().find(|it| !is_applied_by(it, self.manager)) else {
                return Ok(());
            };
            let mut merged = foreign.clone();
            merged["manager"] = self.manager.into();
            merged["operation"] = "Apply".into();
            merged["fieldsV1"] = FieldSet::of(&taken).to_fields_v1();
            kept.push(merged);
            let patch = json!({"metadata": {"managedFields": kept}});
            self.cluster
                .merge(&live, patch, self.manager)
                .await
                .map(drop)
        })
        .await
    }

    /// Whether `refusal` of `body` is only about immutable fields, and `body` would be accepted as new.
    pub async fn needs_recreation(self, body: &Value, live: &Value, refusal: &ApiError) -> bool {
        (self
            .cluster
            .needs_recreation(body, live, refusal, self.manager))
        .await
    }
}
