//! Google Cloud Storage, by its JSON API, whose ETags are those of Flux's revisions.

use std::sync::Arc;

use reqwest::Response;
use url::Url;
use weir_auth::http::Client;
use weir_auth::secret::entry;
use weir_auth::{GoogleKey, Grant, TokenRequest, Tokens, Transport};

use super::parse::Object;
use super::source::Source;
use super::wire::{self, Opened};
use crate::error::fault;
use crate::net::Deadline;
use crate::store::Store;
use crate::{Identity, Result};

const API: &str = "https://storage.googleapis.com";
const SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_only";
const FIELDS: &str = "kind,nextPageToken,items(name,etag,size,generation)";

pub(super) struct Gcs {
    client: Client,
    /// `…/b/<bucket>`.
    bucket: Url,
    login: Login,
}

enum Login {
    Key(Box<TokenRequest>, Arc<Tokens>),
    Workload(Identity),
}

impl Gcs {
    pub(super) fn new(source: &Source, store: &Store) -> Result<Self> {
        let api = wire::endpoint("the emulator", source.google_api.as_deref().unwrap_or(API))?;
        let path = format!("storage/v1/b/{}", wire::encode(source.checked_bucket()?));
        let transport = source.transport(source.cert_secret.as_ref())?;
        let (login, transport) = match &source.secret {
            Some(secret) => {
                let json = entry(secret, "serviceaccount")
                    .ok_or_else(|| fault!(InvalidCredentials, "'serviceaccount' is required"))?;
                let request = TokenRequest {
                    grant: Grant::Google(GoogleKey::parse(json, SCOPE)?),
                    transport: transport.clone(),
                };
                (Login::Key(request.into(), store.tokens.clone()), transport)
            }
            None => {
                // A proxy could read the token of a plain request to an emulator.
                let proxy = transport.proxy.clone().filter(|_| api.scheme() == "https");
                let transport = Transport { proxy, ..transport };
                let (identity, transport) = source.workload(transport, "'serviceaccount'")?;
                (Login::Workload(identity), transport)
            }
        };
        Ok(Self {
            client: transport.client()?,
            bucket: wire::url(&api, &path, []),
            login,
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
        let token = || async {
            match &self.login {
                Login::Key(request, tokens) => tokens.token(request).await,
                Login::Workload(identity) => identity.google_storage_token().await,
            }
        };
        let request = || wire::get(&self.client, url.clone(), &[], deadline);
        match wire::judge(wire::answer_with(request, token).await?).await {
            Err(failure) if failure.status == 404 => Ok(None),
            judged => Ok(Some(judged?)),
        }
    }
}
