//! Plain requests to the API server, with no discovery, cache or retry. Unlike the test bed's
//! `ApiClient` they keep their connections and run concurrently, as the floor must.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Certificate, Client, Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use weir_e2e::control_plane::ControlPlane;

use crate::interrupt;

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
struct Event<T> {
    object: T,
}

#[derive(Clone)]
pub(crate) struct Api {
    client: Client,
    url: String,
    token: String,
}

impl Api {
    pub(crate) fn new(cluster: &ControlPlane, token: &str) -> Result<Self> {
        #[allow(deprecated, reason = "ring is the provider that weir uses")]
        let _already_installed = rustls::crypto::ring::default_provider().install_default();
        let authority = Certificate::from_pem_bundle(&std::fs::read(cluster.authority())?)?;
        Ok(Self {
            client: Client::builder()
                .no_proxy()
                .tls_certs_only(authority)
                .build()?,
            url: cluster.endpoint().0.to_owned(),
            token: token.to_owned(),
        })
    }

    /// Null if there is no such object.
    pub(crate) async fn get(&self, path: &str) -> Result<Value> {
        let response = self
            .request(Method::GET, path)
            .timeout(TIMEOUT)
            .send()
            .await?;
        let is_absent = response.status() == StatusCode::NOT_FOUND;
        if is_absent {
            // An unread body would cost the connection.
            response.bytes().await?;
            return Ok(Value::Null);
        }
        Ok(serde_json::from_slice(
            &accepted(response).await?.bytes().await?,
        )?)
    }

    /// Starts from what the server's cache has, since one that is idle may never reach the latest
    /// version.
    pub(crate) async fn watch(&self, collection: &str) -> Result<Response> {
        let path = format!("{collection}?watch=true&resourceVersion=0&timeoutSeconds=86400");
        accepted(self.request(Method::GET, &path).send().await?).await
    }

    /// Passes each event's object to `see`, until the server ends the watch. The next one starts
    /// with the current state of everything.
    pub(crate) async fn follow<T: DeserializeOwned>(
        &self,
        collection: &str,
        mut see: impl FnMut(Instant, T) -> Result<()>,
    ) -> Result<()> {
        let mut response = self.watch(collection).await?;
        let mut unread = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            let now = Instant::now();
            unread.extend_from_slice(&chunk);
            let whole = unread
                .iter()
                .rposition(|&byte| byte == b'\n')
                .map_or(0, |end| end + 1);
            for event in
                serde_json::Deserializer::from_slice(&unread[..whole]).into_iter::<Event<T>>()
            {
                // What is no object is the server's error, such as that a version has expired.
                let Ok(event) = event else { return Ok(()) };
                see(now, event.object)?;
            }
            unread.drain(..whole);
        }
        Ok(())
    }

    pub(crate) async fn create(&self, collection: &str, object: &Value) -> Result<()> {
        self.write(Method::POST, collection, "application/json", object)
            .await
    }

    pub(crate) async fn replace(&self, path: &str, object: &Value) -> Result<()> {
        self.write(Method::PUT, path, "application/json", object)
            .await
    }

    pub(crate) async fn merge(&self, path: &str, patch: &Value) -> Result<()> {
        self.write(Method::PATCH, path, "application/merge-patch+json", patch)
            .await
    }

    pub(crate) async fn apply(&self, path: &str, object: &Value) -> Result<()> {
        self.write(Method::PATCH, path, "application/apply-patch+yaml", object)
            .await
    }

    pub(crate) async fn delete(&self, path: &str) -> Result<()> {
        send(self.request(Method::DELETE, path)).await
    }

    async fn write(&self, method: Method, path: &str, form: &str, body: &Value) -> Result<()> {
        let request = self.request(method, path).header(CONTENT_TYPE, form);
        send(request.body(serde_json::to_vec(body)?)).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.url);
        self.client.request(method, url).bearer_auth(&self.token)
    }
}

/// Runs `job` for each item, starting them in order, with at most `limit` under way.
pub(crate) async fn for_each<T>(
    items: impl IntoIterator<Item = T>,
    limit: usize,
    job: impl AsyncFn(T) -> Result<()>,
) -> Result<()> {
    futures::stream::iter(items)
        .map(|item| interrupt::check().map(|()| item))
        .try_for_each_concurrent(limit, |item| job(item))
        .await
}

async fn send(request: RequestBuilder) -> Result<()> {
    let response = request.timeout(TIMEOUT).send().await?;
    accepted(response).await?.bytes().await?;
    Ok(())
}

async fn accepted(response: Response) -> Result<Response> {
    if !response.status().is_success() {
        let path = response.url().path().to_owned();
        bail!("{path}: {}", response.text().await?);
    }
    Ok(response)
}
