//! Git's smart protocol over HTTP: one GET for the refs, then a POST for each round.

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue, USER_AGENT};
use reqwest::{Method, Response};
use url::Url;
use weir_auth::http::{Client, below, keeps_credentials};

use crate::Result;
use crate::error::fault;

/// Some hosts speak Git's protocol only to an agent whose name starts with `git/`.
const AGENT: &str = concat!("git/2.0 (weir ", env!("CARGO_PKG_VERSION"), ")");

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
        let request = client.get(refs).fixed_header(USER_AGENT, AGENT);
        let response = request.authorization(authorization.as_ref()).send().await?;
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
            authorization: authorization.filter(|_| keeps_credentials(&url, &repository)),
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
            let url = below(&self.repository, "git-upload-pack");
            let request = (self.client.request(Method::POST, url))
                .authorization(self.authorization.as_ref())
                .fixed_header(USER_AGENT, AGENT)
                .fixed_header(CONTENT_TYPE, "application/x-git-upload-pack-request")
                .fixed_header(ACCEPT, "application/x-git-upload-pack-result")
                .body(std::mem::take(&mut self.request));
            self.response = request.send().await?;
        }
        Ok(self
            .response
            .chunk()
            .await
            .map_err(weir_auth::Error::from)?)
    }
}
