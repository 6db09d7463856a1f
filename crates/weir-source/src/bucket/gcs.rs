//! Google Cloud Storage, by its JSON API, whose ETags are those of Flux's revisions.

use std::sync::Arc;

use reqwest::Response;
use url::Url;
use weir_auth::http::Client;
use weir_auth::secret::entry;
use weir_auth::{GoogleKey, Grant, TokenRequest, Tokens};

use super::parse::Object;
use super::source::{Source, no_workload_identity};
use super::wire::{self, Opened};
use crate::Result;
use crate::error::fault;
use crate::net::Deadline;
use crate::store::Store;

const API: &str = "https://storage.googleapis.com";
const SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_only";
const FIELDS: &str = "kind,nextPageToken,items(name,etag,size,generation)";

pub(super) struct Gcs {
    client: Client,
    /// `…/b/<bucket>`.
    bucket: Url,
    login: Box<TokenRequest>,
    tokens: Arc<Tokens>,
}

impl Gcs {
    pub(super) fn new(source: &Source, store: &Store) -> Result<Self> {
        let secret = source.secret.as_ref();
        let secret = secret.ok_or_else(|| no_workload_identity("'serviceaccount'"))?;
        let json = entry(secret, "serviceaccount");
        let json =
            json.ok_or_else(|| fault!(InvalidCredentials, "'serviceaccount' is required"))?;
        let api = wire::endpoint("the emulator", source.google_api.as_deref().unwrap_or(API))?;
        let path = format!("storage/v1/b/{}", wire::encode(source.checked_bucket()?));
        let transport = source.transport(source.cert_secret.as_ref())?;
        Ok(Self {
            client: transport.client()?,
            bucket: wire::url(&api, &path, []),
            login: Box::new(TokenRequest {
                grant: Grant::Google(GoogleKey::parse(json, SCOPE)?),
                transport,
            }),
            tokens: store.tokens.clone(),
        })
    }

    pub(super) async fn list(
        &self,
        prefix: &str,
        token: Option<&str>,
        deadline: Deadline,
    ) -> Result<Response> {
        let pairs = [
            ("fields", FIELDS),
            ("maxResults", wire::PAGE_OBJECTS),
            ("prefix", prefix),
        ];
        let pairs = pairs.into_iter().chain(token.map(|it| ("pageToken", it)));
        let response = self.get(wire::url(&self.bucket, "o", pairs), deadline);
        response.await?.ok_or_else(wire::no_such_bucket)
    }

    /// A download's own ETag is of another kind, so the listed generation is asked for.
    pub(super) async fn open(
        &self,
        key: &str,
        listed: Option<&Object>,
        deadline: Deadline,
    ) -> Result<Option<Opened>> {
        let generation = listed.map(|object| object.generation.to_string());
        let pinned = generation.as_deref().map(|it| ("generation", it));
        let path = format!("o/{}", wire::encode(key));
        let url = wire::url(
            &self.bucket,
            &path,
            pinned.into_iter().chain([("alt", "media")]),
        );
        Ok(self.get(url, deadline).await?.map(|response| Opened {
            response,
            etag: listed.map(|it| it.etag.clone()).unwrap_or_default(),
            unzips: true,
        }))
    }

    async fn get(&self, url: Url, deadline: Deadline) -> Result<Option<Response>> {
        let token = self.tokens.token(&self.login).await?;
        let request = wire::get(&self.client, url, &[], deadline)?;
        match wire::judge(wire::answer_with(request, &token).await?).await {
            Err(failure) if failure.status == 404 => Ok(None),
            judged => Ok(Some(judged?)),
        }
    }
}
