//! Google's token service, and as much of Cloud Storage's JSON API as a reader needs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{fields, jwt, secret};
use crate::net::{
    Certificates, ClientCertificate, Front, Gate, Listener, Pki, Request, Response, http_handler,
};

const EMAIL: &str = "reader@project.iam.example";
/// So few that small buckets have several pages.
const PAGE_OBJECTS: usize = 2;

/// One HTTPS server, with the one bucket [`GoogleStorage::BUCKET`] and one service account.
pub struct GoogleStorage {
    /// It records requests, and can answer in the server's place.
    pub front: Front,
    _listener: Listener,
    state: Arc<Mutex<State>>,
    private_key: String,
}

#[derive(Default)]
struct State {
    public_key: Vec<u8>,
    /// Each object's generation and content.
    objects: BTreeMap<String, (u64, Vec<u8>)>,
    generation: u64,
    /// Only the latest token is good.
    tokens: u64,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn etag(generation: u64) -> String {
    BASE64_STANDARD.encode(generation.to_le_bytes())
}

impl GoogleStorage {
    /// The bucket's name.
    pub const BUCKET: &str = "manifests";

    /// Starts with no objects.
    pub fn start(certificates: &Certificates) -> Result<Self> {
        let (pki, state) = (Pki::new()?, Arc::<Mutex<State>>::default());
        lock(&state).public_key = jwt::new_client(&pki)?;
        let served = state.clone();
        let listener =
            Listener::start(http_handler(move |request| lock(&served).respond(&request)))?;
        Ok(Self {
            front: Front::https(
                listener.address(),
                Gate::Open,
                certificates,
                ClientCertificate::Ignored,
            )?,
            _listener: listener,
            state,
            private_key: pki.read("client.key")?,
        })
    }

    /// What stands for `https://storage.googleapis.com`.
    pub fn url(&self) -> String {
        format!("https://{}", self.front.address())
    }

    /// The entries of a Secret with the service account's key.
    pub fn secret(&self) -> BTreeMap<String, String> {
        let key = json!({
            "type": "service_account",
            "project_id": "project",
            "private_key_id": "1",
            "private_key": self.private_key,
            "client_email": EMAIL,
            "token_uri": format!("{}/token", self.url()),
        });
        secret([("serviceaccount", &format!("{key:#}"))])
    }

    /// Writes an object, and gives the ETag that the JSON API has for it.
    pub fn put(&self, key: &str, content: impl Into<Vec<u8>>) -> String {
        let state = &mut *lock(&self.state);
        state.generation += 1;
        state
            .objects
            .insert(key.into(), (state.generation, content.into()));
        etag(state.generation)
    }

    /// Deletes an object.
    pub fn delete(&self, key: &str) {
        lock(&self.state).objects.remove(key);
    }

    /// Refuses the token that it has given out.
    pub fn revoke_token(&self) {
        lock(&self.state).tokens += 1;
    }
}

impl State {
    fn respond(&self, request: &Request) -> Result<Response> {
        let json = |status, body: Value| Ok(Response::new(status, body.to_string()));
        let error = |status: u16| json(status, json!({"error": {"code": status}}));
        let (path, query) = (request.target.split_once('?')).unwrap_or((&request.target, ""));
        let (query, token) = (fields(query.as_bytes()), format!("token-{}", self.tokens));
        if path == "/token" {
            return match self.check_login(request) {
                Ok(()) => json(
                    200,
                    json!({"access_token": token, "expires_in": 3599, "token_type": "Bearer"}),
                ),
                Err(cause) => json(
                    400,
                    json!({"error": "invalid_grant", "error_description": cause.to_string()}),
                ),
            };
        }
        if request.header("authorization") != format!("Bearer {token}") {
            return error(401);
        }
        let below = path.strip_prefix(&format!("/storage/v1/b/{}/o", GoogleStorage::BUCKET));
        let key = match below.map(|below| below.strip_prefix('/')) {
            Some(None) => return json(200, self.list(&query)),
            // A slash in a name must be escaped.
            Some(Some(key)) if !key.contains('/') => {
                fields(key.as_bytes()).into_keys().collect::<String>()
            }
            _ => return error(404),
        };
        ensure!(
            query.get("alt").is_some_and(|it| it == "media"),
            "only content is served"
        );
        match self.objects.get(&key) {
            Some((generation, content))
                if query
                    .get("generation")
                    .is_none_or(|it| *it == generation.to_string()) =>
            {
                Ok(Response::new(200, content.clone()).with_header("etag", "of-another-kind"))
            }
            _ => error(404),
        }
    }

    fn list(&self, query: &BTreeMap<String, String>) -> Value {
        let [prefix, start] =
            ["prefix", "pageToken"].map(|name| query.get(name).cloned().unwrap_or_default());
        let mut objects = self
            .objects
            .range(start..)
            .filter(|(key, _)| key.starts_with(&prefix));
        let item = |(key, (generation, content)): (&String, &(u64, Vec<u8>))| {
            let (size, etag) = (content.len().to_string(), etag(*generation));
            json!({"name": key, "generation": generation.to_string(), "size": size, "etag": etag})
        };
        let items: Vec<_> = objects.by_ref().take(PAGE_OBJECTS).map(item).collect();
        let mut page = json!({"kind": "storage#objects"});
        if !items.is_empty() {
            page["items"] = items.into();
        }
        if let Some((next, _)) = objects.next() {
            page["nextPageToken"] = next.as_str().into();
        }
        page
    }

    fn check_login(&self, request: &Request) -> Result<()> {
        let form = fields(&request.body);
        let field = |name: &'static str| form.get(name).context(name);
        ensure!(field("grant_type")? == "urn:ietf:params:oauth:grant-type:jwt-bearer");
        let audience = format!("https://{}/token", request.header("host"));
        let [header, claims] = jwt::verify(field("assertion")?, &self.public_key, &audience)?;
        ensure!(header["alg"] == "RS256" && claims["iss"] == EMAIL && claims["iat"].is_u64());
        ensure!(claims["scope"] == "https://www.googleapis.com/auth/devstorage.read_only");
        Ok(())
    }
}
