//! Requests to one API server, as one identity.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use kube::Client;
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams};
use kube::core::response::StatusCause;
use kube::core::{Request, Status};
use serde_json::{Value, json};

use crate::ObjectRef;
use crate::discovery::Discovery;
use crate::drift::Watches;
use crate::reference::text;

/// The API server gives up on a request after this long too.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The server said no.
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// There was no usable answer.
    #[error("the request to the API server failed: {}", root_cause(.0))]
    Transport(Box<kube::Error>),
    /// There was no answer in time.
    #[error("the API server did not answer within {REQUEST_TIMEOUT:?}")]
    Timeout,
    /// The server does not serve the kind.
    #[error("no matches for kind {kind:?} in version {api_version:?}")]
    NoMatch {
        /// The kind asked for.
        kind: String,
        /// The group and version asked for.
        api_version: String,
    },
    /// The kind is namespaced, and the object has no namespace.
    #[error("set metadata.namespace, or targetNamespace on the Kustomization")]
    NoNamespace,
    /// A name cannot be part of a request.
    #[error("{0:?} is not a valid name")]
    InvalidName(String),
}

impl ApiError {
    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// Whether the same request may well succeed a moment later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Transport(_) | Self::Timeout => true,
            // A manifest that does not fit its schema is answered with 500 too.
            Self::Refused(status) if status.message.contains("failed to create typed") => false,
            Self::Refused(status) => match status.code {
                409 => status.reason == "Conflict",
                code => matches!(code, 401 | 408 | 429 | 500..),
            },
            _ => false,
        }
    }

    pub(crate) fn status(&self) -> Option<&Status> {
        match self {
            Self::Refused(status) => Some(status),
            _ => None,
        }
    }

    /// What validation found, field by field.
    pub(crate) fn causes(&self) -> &[StatusCause] {
        let details = self.status().and_then(|status| status.details.as_ref());
        details.map_or(&[], |details| &details.causes)
    }

    /// Whether it is the kind that is absent at this version, and not the object.
    pub(crate) fn is_unserved(&self) -> bool {
        let mut details = self.status().into_iter().flat_map(|status| &status.details);
        self.is_absent() && !details.any(|about| !about.name.is_empty())
    }

    pub(crate) fn is_absent(&self) -> bool {
        matches!(self, Self::NoMatch { .. }) || self.code() == Some(404)
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            other => Self::Transport(Box::new(other)),
        }
    }
}

fn root_cause(error: &kube::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().unwrap_or(error).to_string()
}

/// Bounds a call through kube's client, which has no timeout of its own and retries for minutes.
pub async fn with_deadline<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, call).await;
    Ok(answer.map_err(|_| ApiError::Timeout)??)
}

/// An apply fails on an unknown field in any case. To validate would only have the server parse
/// the body once more, for repeated keys, which a [`Value`] cannot have.
pub(crate) fn applying(manager: &str) -> PatchParams {
    PatchParams::apply(manager).force().validation_ignore()
}

pub(crate) type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// An API server and the identity to use on it. Clones share connections, discovery and watches.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) client: Client,
    pub(crate) discovery: Arc<Discovery>,
    pub(crate) watches: Arc<Watches>,
    impersonated: Option<HeaderValue>,
}

impl Cluster {
    /// Acts as the client's own identity.
    pub fn new(client: Client) -> Self {
        Self {
            discovery: Arc::new(Discovery::new(client.clone())),
            watches: Arc::new(Watches::new(client.clone())),
            client,
            impersonated: None,
        }
    }

    /// The same server, as a ServiceAccount.
    pub fn as_service_account(&self, namespace: &str, name: &str) -> Result<Self, ApiError> {
        let user = HeaderValue::try_from(format!("system:serviceaccount:{namespace}:{name}"));
        Ok(Self {
            impersonated: Some(user.map_err(|_| ApiError::InvalidName(name.to_owned()))?),
            ..self.clone()
        })
    }

    /// Whether both come from one [`new`](Self::new), and so reach one server.
    pub fn shares_connections_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.watches, &other.watches)
    }

    /// Whether another clone exists.
    pub fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.watches) > 1
    }

    /// The name under which the server serves the object's kind, and whether that has namespaces.
    pub async fn resource(&self, object: &ObjectRef) -> Result<(String, bool), ApiError> {
        let resource = self.discovery.resource(object).await?;
        Ok((resource.plural, resource.namespaced))
    }

    /// Whether this identity may apply the object.
    pub async fn may_patch(&self, object: &ObjectRef) -> Result<bool, ApiError> {
        let resource = self.discovery.resource(object).await?;
        let review = json!({"spec": {"resourceAttributes": {
            "verb": "patch",
            "group": object.group,
            "resource": resource.plural,
            "namespace": object.namespace,
            "name": object.name,
        }}});
        let kind = ObjectRef::new("authorization.k8s.io/v1", "SelfSubjectAccessReview", "", "");
        // A review stores nothing either way, and so an audit log shows that.
        let params = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        let answer = self.send(&kind, |url| {
            url.create(&params, review.to_string().into_bytes())
        });
        Ok(answer.await?["status"]["allowed"] == true)
    }

    /// Reads an object. There is none if its kind is not served.
    pub async fn get(&self, object: &ObjectRef) -> Result<Option<Value>, ApiError> {
        match self.get_at_version(object).await {
            Err(error) if error.is_unserved() => Ok(None),
            found => found,
        }
    }

    /// Like [`get`](Self::get), but a kind that is not served is an error.
    pub(crate) async fn get_at_version(
        &self,
        object: &ObjectRef,
    ) -> Result<Option<Value>, ApiError> {
        let read = self.send(object, |url| url.get(&object.name, &GetParams::default()));
        match read.await {
            Err(error) if error.is_absent() && !error.is_unserved() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Lists the objects of `like`'s kind and namespace that match a label selector.
    pub async fn list(&self, like: &ObjectRef, labels: &str) -> Result<Value, ApiError> {
        let params = ListParams::default().labels(labels);
        self.send(like, |url| url.list(&params)).await
    }

    pub(crate) async fn apply(
        &self,
        object: &ObjectRef,
        body: &Value,
        manager: &str,
        dry_run: DryRun,
    ) -> Result<Value, ApiError> {
        let mut params = applying(manager);
        params.dry_run = dry_run == DryRun::Yes;
        let patch = Patch::Apply(body);
        self.send(object, |url| url.patch(&object.name, &params, &patch))
            .await
    }

    /// Merges `patch` into an object, unless the object has changed since `live` was read.
    pub(crate) async fn merge(
        &self,
        live: &Value,
        mut patch: Value,
        manager: &str,
    ) -> Result<Value, ApiError> {
        let object = ObjectRef::of(live);
        patch["metadata"]["resourceVersion"] = text(live, "/metadata/resourceVersion").into();
        let (params, patch) = (PatchParams::apply(manager), Patch::Merge(patch));
        self.send(&object, |url| url.patch(&object.name, &params, &patch))
            .await
    }

    /// What merging `patch` into an object would make of it.
    pub(crate) async fn dry_run_merge(
        &self,
        object: &ObjectRef,
        patch: Value,
        manager: &str,
    ) -> Result<Value, ApiError> {
        let (params, patch) = (PatchParams::apply(manager).dry_run(), Patch::Merge(patch));
        self.send(object, |url| url.patch(&object.name, &params, &patch))
            .await
    }

    /// Asks whether `body` could be created. kube's parameters cannot ask for strict validation.
    pub(crate) async fn dry_run_create(
        &self,
        object: &ObjectRef,
        body: &Value,
    ) -> Result<Value, ApiError> {
        self.send(object, |url| {
            http::Request::post(format!(
                "{}?dryRun=All&fieldValidation=Strict",
                url.url_path
            ))
            .header(http::header::CONTENT_TYPE, "application/json")
            .body(body.to_string().into_bytes())
            .map_err(kube::core::request::Error::BuildRequest)
        })
        .await
    }

    /// Deletes an object if it meets the preconditions. One that is gone counts as deleted.
    pub(crate) async fn delete(
        &self,
        object: &ObjectRef,
        params: &DeleteParams,
    ) -> Result<(), ApiError> {
        match self
            .send(object, |url| url.delete(&object.name, params))
            .await
        {
            Err(error) if !error.is_absent() => Err(error),
            _ => Ok(()),
        }
    }

    pub(crate) async fn request(
        &self,
        object: &ObjectRef,
        build: impl FnOnce(Request) -> BuiltRequest,
    ) -> Result<http::Request<Vec<u8>>, ApiError> {
        let url = self.discovery.resource(object).await?.collection(object)?;
        self.sign(object, build(url))
    }

    fn sign(
        &self,
        object: &ObjectRef,
        built: BuiltRequest,
    ) -> Result<http::Request<Vec<u8>>, ApiError> {
        let mut request = built.map_err(|_| ApiError::InvalidName(object.name.clone()))?;
        if let Some(user) = &self.impersonated {
            request
                .headers_mut()
                .insert("impersonate-user", user.clone());
        }
        Ok(request)
    }

    pub(crate) async fn send(
        &self,
        object: &ObjectRef,
        build: impl FnOnce(Request) -> BuiltRequest,
    ) -> Result<Value, ApiError> {
        let url = self.discovery.resource(object).await?.collection(object)?;
        self.send_to(object, build(url)).await
    }

    /// Sends a request about `object`, or about its kind.
    pub(crate) async fn send_to(
        &self,
        object: &ObjectRef,
        built: BuiltRequest,
    ) -> Result<Value, ApiError> {
        let request = self.sign(object, built)?;
        // As text, because kube logs a body that it cannot decode, and this one may be a Secret.
        let answer = with_deadline(self.client.request_text(request)).await;
        if answer.as_ref().is_err_and(ApiError::is_unserved) {
            self.discovery.forget(object);
        }
        Ok(serde_json::from_str(&answer?).map_err(kube::Error::SerdeError)?)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DryRun {
    Yes,
    No,
}
