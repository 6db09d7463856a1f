//! What the verifier reads: signatures from the repository, and roots and revocations from the web.

use std::sync::Arc;

use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use url::Url;
use weir_auth::{Limit, Transport, http};
use weir_signature::{Referrer, Unavailable, Web, WebRequest};

use super::pull::MANIFESTS;
use super::session::{Call, next_page};
use crate::error::fault;
use crate::net::Deadline;
use crate::{Error, ErrorKind, Result};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const PAGE: Limit = Limit("referrers", 4 << 20);
/// A page holds thousands, of which a hundred are tried.
const MOST_PAGES: usize = 10;

#[derive(serde::Deserialize)]
struct Page {
    manifests: Option<Vec<Referrer>>,
}

impl weir_signature::Registry for Call<'_> {
    fn manifest(
        &self,
        reference: &str,
        limit: u64,
    ) -> std::result::Result<Option<Vec<u8>>, Unavailable> {
        let read = read(*self, &self.path("manifests", reference), MANIFESTS, limit);
        unless_missing(read).map_err(|error| unavailable(*self, error))
    }

    fn blob(&self, digest: &str, limit: u64) -> std::result::Result<Vec<u8>, Unavailable> {
        read(*self, &self.path("blobs", digest), "*/*", limit)
            .map_err(|error| unavailable(*self, error))
    }

    fn referrers(&self, digest: &str) -> std::result::Result<Option<Vec<Referrer>>, Unavailable> {
        self.deadline
            .run(referrers(*self, digest))
            .map_err(|error| unavailable(*self, error))
    }
}

fn read(call: Call, path: &str, accept: &'static str, limit: u64) -> Result<Vec<u8>> {
    call.deadline.run(async {
        let response = call.send(Method::GET, path, accept).await?;
        Ok(call.load(response, Limit("signature", limit)).await?.bytes)
    })
}

async fn referrers(call: Call<'_>, digest: &str) -> Result<Option<Vec<Referrer>>> {
    let mut response = call
        .answer(Method::GET, &call.path("referrers", digest), INDEX)
        .await?;
    let content_type = response.headers().get(CONTENT_TYPE);
    let is_index = content_type.is_some_and(|value| value.as_bytes().starts_with(INDEX.as_bytes()));
    // Some registries answer every path that they do not know with a web page.
    if matches!(
        (response.status().as_u16(), is_index),
        (400 | 404..=406, _) | (200, false)
    ) {
        return Ok(None);
    }
    let mut all = Vec::new();
    for page in 1.. {
        let next = next_page(&response).filter(|_| page < MOST_PAGES);
        let body = call.load(call.success(response).await?, PAGE).await?;
        let page: Page = serde_json::from_slice(&body.bytes)
            .map_err(|error| fault!(InvalidData, "the list of referrers is not valid: {error}"))?;
        all.extend(page.manifests.unwrap_or_default());
        let Some(next) = next else { break };
        response = call.answer(Method::GET, &next, INDEX).await?;
    }
    Ok(Some(all))
}

/// It takes the source's proxy. The source's authorities and certificate are for its registry only.
pub(super) fn web(call: Call) -> Web {
    let transport = Transport {
        proxy: call.session.route.transport.proxy.clone(),
        ..Transport::default()
    };
    let deadline = call.deadline;
    Arc::new(move |request| {
        let url = Url::parse(request.url)
            .map_err(|error| Unavailable(format!("invalid URL: {error}")))?;
        let host = url.host_str().unwrap_or_default().to_owned();
        let deadline = Deadline::after(request.timeout.min(deadline.left()));
        let outcome = unless_missing(deadline.run(fetch(&transport, url, request)));
        outcome.map_err(|error| Unavailable(format!("'{host}': {error}")))
    })
}

async fn fetch(transport: &Transport, url: Url, wanted: &WebRequest<'_>) -> Result<Vec<u8>> {
    let client = transport.client()?;
    let request = match wanted.post {
        None => client.get(url),
        Some((kind, body)) => {
            let kind =
                HeaderValue::from_str(kind).map_err(|error| fault!(InvalidData, "{error}"))?;
            client
                .request(Method::POST, url)
                .header(CONTENT_TYPE, kind)
                .body(body.into())
        }
    };
    let response = request.staying_outside().send().await?;
    Ok(http::read_to_vec(response, Limit("answer", wanted.limit)).await?)
}

fn unless_missing(outcome: Result<Vec<u8>>) -> Result<Option<Vec<u8>>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn unavailable(call: Call, error: Error) -> Unavailable {
    Unavailable(format!("'{}': {error}", call.session.name))
}
