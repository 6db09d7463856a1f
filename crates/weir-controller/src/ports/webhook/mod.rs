//! Turns a push to a Git host or a registry into reconcile requests. They go through the API server, so any replica
//! can take a push for the leader, for another shard, or for source-controller.

mod followers;
mod git;
mod registry;
mod signature;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};
use weir_api::RECONCILE_REQUEST;
use weir_api::kinds::Kind;
use weir_apply::{ApiError, with_deadline};

use self::followers::Followers;
use self::signature::Proof;
use super::connections;
use crate::runtime::context::Context;
use crate::runtime::watch_map::Key;
use crate::{Error, Webhook};

/// A body is read before its sender is known, so all that are being read share a budget.
const BODIES_AT_ONCE: usize = 8;
/// Git hosts give up after about as long.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
const CONCURRENT_REQUESTS: usize = 8;

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the signature or token is missing, wrong or too old")]
    Unproven,
    #[error("the body is longer than the {0} bytes of --max-webhook-bytes")]
    TooLarge(u32),
    #[error("the body did not arrive")]
    Incomplete,
    #[error("too many requests are being read")]
    Busy,
    #[error("the body is not JSON: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the webhook's secret cannot be read")]
    NoSecret,
    #[error("a fetch could not be requested: see weir's log")]
    Unrequested,
}

impl Refusal {
    fn status(&self) -> StatusCode {
        match self {
            Self::Unproven => StatusCode::UNAUTHORIZED,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Incomplete => StatusCode::REQUEST_TIMEOUT,
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Busy | Self::NoSecret | Self::Unrequested => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

pub(crate) struct Receiver {
    context: Arc<Context>,
    settings: Webhook,
    sources: Followers,
    budget: Semaphore,
}

impl Receiver {
    /// Fails if there is no secret.
    pub(crate) fn new(context: &Arc<Context>, settings: &Webhook) -> Result<Arc<Self>, Error> {
        read_secret(&settings.secret_file)?;
        Ok(Arc::new(Self {
            context: context.clone(),
            settings: settings.clone(),
            sources: Followers::default(),
            budget: Semaphore::new((settings.body_bytes as usize).saturating_mul(BODIES_AT_ONCE)),
        }))
    }

    /// Answers nothing until it knows the sources, or it would miss some.
    pub(crate) async fn serve(self: Arc<Self>, listener: tokio::net::TcpListener) {
        let _watches = self.sources.watch(&self.context).await;
        let routes = Router::new().route("/hook", post(answer)).with_state(self);
        connections::serve(listener, routes).await;
    }

    /// Returns how many sources were asked to fetch.
    async fn receive(
        &self,
        headers: &HeaderMap,
        query: &str,
        body: Body,
    ) -> Result<usize, Refusal> {
        let proofs = Proof::all(headers, query);
        if proofs.is_empty() {
            return Err(Refusal::Unproven);
        }
        let read = tokio::time::timeout(READ_TIMEOUT, self.read(body)).await;
        let (body, room) = read.map_err(|_| Refusal::Incomplete)??;
        // Read each time, since the kubelet replaces the file when the Secret changes.
        let secret = read_secret(&self.settings.secret_file).map_err(|error| {
            tracing::error!("{error}");
            Refusal::NoSecret
        })?;
        if !proofs.iter().any(|proof| proof.holds(&secret, &body)) {
            return Err(Refusal::Unproven);
        }
        let moved = self.sources.moved_by(&parse(&body)?);
        drop((body, room));

        let requests = stream::iter(Vec::from_iter(
            moved.into_iter().map(|(kind, key)| self.request(kind, key)),
        ));
        let results: Vec<_> = requests
            .buffer_unordered(CONCURRENT_REQUESTS)
            .collect()
            .await;
        match results.iter().all(Result::is_ok) {
            true => Ok(results.len()),
            false => Err(Refusal::Unrequested),
        }
    }

    async fn read(&self, body: Body) -> Result<(Vec<u8>, SemaphorePermit<'_>), Refusal> {
        let limit = self.settings.body_bytes;
        let take = |bytes| {
            self.budget
                .try_acquire_many(bytes)
                .map_err(|_| Refusal::Busy)
        };
        let (mut bytes, mut room) = (Vec::new(), take(0)?);
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Refusal::Incomplete)?;
            if bytes.len() + chunk.len() > limit as usize {
                return Err(Refusal::TooLarge(limit));
            }
            room.merge(take(chunk.len() as u32)?);
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes, room))
    }

    async fn request(&self, kind: &Kind, key: Key) -> Result<(), ApiError> {
        let api = Api::<DynamicObject>::namespaced_with(
            self.context.client.clone(),
            &key.namespace,
            &kind.resource(),
        );
        let patch =
            json!({"metadata": {"annotations": {RECONCILE_REQUEST: Timestamp::now().to_string()}}});
        let params = PatchParams::apply("weir-webhook");
        let result =
            with_deadline(api.patch_metadata(&key.name, &params, &Patch::Merge(patch))).await;
        let Key { namespace, name } = key;
        match result {
            Ok(_) => tracing::info!(
                controllerKind = kind.name,
                name,
                namespace,
                "a push asks for a fetch"
            ),
            Err(error) if error.code() == Some(404) => {}
            Err(error) => {
                tracing::error!(controllerKind = kind.name, name, namespace, %error, "cannot ask for a fetch");
                return Err(error);
            }
        }
        Ok(())
    }
}

async fn answer(
    State(receiver): State<Arc<Receiver>>,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
    body: Body,
) -> (StatusCode, String) {
    match receiver
        .receive(&headers, &query.unwrap_or_default(), body)
        .await
    {
        Ok(count) => (StatusCode::OK, format!("sources asked to fetch: {count}\n")),
        Err(refusal) => {
            // Anyone can cause this line, and the host's delivery log shows the answer anyway.
            tracing::debug!("a webhook request is refused: {refusal}");
            (refusal.status(), format!("{refusal}\n"))
        }
    }
}

/// GitHub sends a form, unless it is told to send JSON.
fn parse(body: &[u8]) -> serde_json::Result<Value> {
    match form_urlencoded::parse(body)
        .next()
        .filter(|_| body.starts_with(b"payload="))
    {
        Some((_, json)) => serde_json::from_str(&json),
        None => serde_json::from_slice(body),
    }
}

/// Without the line break that an editor or `echo` adds.
fn read_secret(file: &Path) -> Result<Vec<u8>, Error> {
    let content = std::fs::read(file).and_then(|content| match content.trim_ascii() {
        [] => Err(std::io::Error::other("it is empty")),
        secret => Ok(secret.to_vec()),
    });
    content.map_err(|cause| Error::WebhookSecret(file.to_owned(), cause))
}
