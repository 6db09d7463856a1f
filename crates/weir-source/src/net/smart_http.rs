//! Git's smart protocol over HTTP: one GET for the refs, then a POST for each round.

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Response};
use url::Url;

use super::http::send;
use crate::Result;
use crate::error::fault;

pub(crate) struct SmartHttp {
    client: Client,
    repository: Url,
    authorization: Option<HeaderValue>,
    /// What has been written since the last read, which the next read posts.
    request: Vec<u8>,
    response: Response,
}

impl SmartHttp {
    /// Asks for the refs.
    pub(super) async fn connect(
        client: Client,
        url: Url,
        authorization: Option<HeaderValue>,
    ) -> Result<Self> {
        let mut refs = below(&url, "info/refs");
        refs.set_query(Some("service=git-upload-pack"));
        let response = send(client.get(refs), authorization.as_ref()).await?;
        let content_type = response.headers().get(CONTENT_TYPE);
        if !content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/x-git-")) {
            return Err(fault!(
                Unreachable,
                "the answer is not from a Git server; it may be a web or sign-in page"
            ));
        }
        // A moved repository redirects this request only. The credential stays with its origin.
        let mut repository = response.url().clone();
        repository.set_query(None);
        repository.set_path(response.url().path().trim_end_matches("/info/refs"));
        Ok(Self {
            client,
            authorization: authorization.filter(|_| repository.origin() == url.origin()),
            repository,
            request: Vec::new(),
            response,
        })
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        self.request.extend_from_slice(bytes);
    }

    pub(super) async fn read(&mut self) -> Result<Option<Bytes>> {
        if !self.request.is_empty() {
            let request = (self.client.post(below(&self.repository, "git-upload-pack")))
                .header(CONTENT_TYPE, "application/x-git-upload-pack-request")
                .header(ACCEPT, "application/x-git-upload-pack-result")
                .body(std::mem::take(&mut self.request));
            self.response = send(request, self.authorization.as_ref()).await?;
        }
        Ok(self.response.chunk().await?)
    }
}

/// `base` with `path` added to its own.
pub(super) fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}
