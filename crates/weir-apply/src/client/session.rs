//! Signing in, and signing in again when a credential has expired or is refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::BoxFuture;
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Config;
use kube::client::Body;
use kube::config::{AuthInfo, ExecConfig};
use secrecy::ExposeSecret;
use tokio::sync::Mutex;
use tower::{BoxError, ServiceExt};
use weir_net::Identity;

use super::config::content;
use super::transport::{Transport, transport};
use super::{ClientError, plugin};

/// A credential must still be good when its request arrives.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(10);
/// As long as kube keeps what it has read.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_secs(60);

/// Gives a token that is good now. It keeps and renews them itself.
pub type TokenSource = Box<dyn Fn() -> BoxFuture<'static, Result<Bearer, BoxError>> + Send + Sync>;

/// A token of a [`TokenSource`].
pub struct Bearer {
    /// What is sent.
    pub token: String,
    /// Tells the source that the server does not know it.
    pub discard: Box<dyn FnOnce() + Send>,
}

pub(super) struct Session {
    config: Config,
    tokens: Option<TokenSource>,
    current: Arc<Mutex<Arc<Login>>>,
}

/// A certificate belongs to a connection, so each credential has connections of its own.
struct Login {
    transport: Transport,
    expires: Option<Timestamp>,
    is_refused: AtomicBool,
}

impl Session {
    /// Blocks while a program runs.
    pub(super) fn open(
        config: Config,
        tokens: Option<TokenSource>,
    ) -> Result<Arc<Self>, ClientError> {
        let current = Arc::new(Mutex::new(Arc::new(Login::new(config.clone())?)));
        Ok(Arc::new(Self {
            config,
            tokens,
            current,
        }))
    }

    pub(super) async fn send(
        &self,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, BoxError> {
        let can_renew = self.tokens.is_some() || program(&self.config.auth_info).is_some();
        let repeat = can_renew.then(|| copy(&request)).flatten();
        let response = self.attempt(request, can_renew).await?;
        match repeat.filter(|_| response.status() == StatusCode::UNAUTHORIZED) {
            Some(request) => self.attempt(request, false).await,
            None => Ok(response),
        }
    }

    /// With `renews`, a credential that is refused is not used again.
    async fn attempt(
        &self,
        mut request: Request<Body>,
        renews: bool,
    ) -> Result<Response<Incoming>, BoxError> {
        let (login, mut discard) = (self.login().await?, None);
        if let Some(tokens) = &self.tokens {
            let bearer = tokens().await?;
            let header = HeaderValue::try_from(format!("Bearer {}", bearer.token));
            let mut header = header.map_err(|_| ClientError::Token)?;
            header.set_sensitive(true);
            request.headers_mut().insert(AUTHORIZATION, header);
            discard = Some(bearer.discard);
        }
        let response = login.transport.clone().oneshot(request).await?;
        if renews && response.status() == StatusCode::UNAUTHORIZED {
            match discard {
                Some(discard) => discard(),
                None => login.is_refused.store(true, Ordering::Relaxed),
            }
        }
        Ok(response)
    }

    /// All who find the credential spent wait for one run of the program.
    async fn login(&self) -> Result<Arc<Login>, BoxError> {
        let mut current = self.current.clone().lock_owned().await;
        if !current.is_spent() {
            return Ok(current.clone());
        }
        let config = self.config.clone();
        // The lock goes along, so that a request that times out does not start a second run.
        let renew = move || {
            *current = Arc::new(Login::new(config)?);
            Ok(current.clone())
        };
        tokio::task::spawn_blocking(renew).await?
    }
}

impl Login {
    fn new(mut config: Config) -> Result<Self, ClientError> {
        let user = &mut config.auth_info;
        let (mut identity, mut expires) = (own_identity(user)?, None);
        if let Some(issued) = program(user).map(plugin::run).transpose()? {
            if !issued.client_key_data.is_empty() {
                let (chain, key) = (&issued.client_certificate_data, &issued.client_key_data);
                let issued = Identity::from_pem(chain.as_bytes(), key.as_bytes());
                identity = Some(issued.map_err(ClientError::Identity)?);
            }
            user.token = (!issued.token.is_empty()).then(|| issued.token.into());
            expires = issued.expiration_timestamp.map(|time| time.0);
        }
        if let Some(token) = padded_token(user) {
            user.token = Some(token.into());
            expires = Timestamp::now().checked_add(TOKEN_FILE_LIFE).ok();
        }
        user.exec = None;
        Ok(Self {
            transport: transport(&config, identity)?,
            expires,
            is_refused: AtomicBool::new(false),
        })
    }

    fn is_spent(&self) -> bool {
        let is_near = |end: Timestamp| end.duration_since(Timestamp::now()) < EXPIRY_MARGIN;
        self.is_refused.load(Ordering::Relaxed) || self.expires.is_some_and(is_near)
    }
}

/// A token or a password that is written down wins over a program.
fn program(user: &AuthInfo) -> Option<&ExecConfig> {
    let is_given = user.token.is_some()
        || user.token_file.is_some()
        || user.password.is_some()
        || user.auth_provider.is_some();
    user.exec.as_ref().filter(|_| !is_given)
}

/// The token of a file that ends in a line break. kube follows a file itself, but does not trim it.
fn padded_token(user: &AuthInfo) -> Option<String> {
    let file = user.token_file.as_ref().filter(|_| user.token.is_none())?;
    let text = std::fs::read_to_string(file).ok()?;
    (text.trim() != text).then(|| text.trim().to_owned())
}

fn own_identity(user: &AuthInfo) -> Result<Option<Identity>, ClientError> {
    let (chain, key) = (&user.client_certificate_data, &user.client_key_data);
    let chain = content(
        "client-certificate",
        chain.as_deref(),
        user.client_certificate.as_deref(),
    )?;
    let key = key.as_ref().map(ExposeSecret::expose_secret);
    let key = content("client-key", key, user.client_key.as_deref())?;
    if chain.is_none() && key.is_none() {
        return Ok(None);
    }
    let identity = Identity::from_pem(&chain.unwrap_or_default(), &key.unwrap_or_default());
    identity.map(Some).map_err(ClientError::Identity)
}

fn copy(request: &Request<Body>) -> Option<Request<Body>> {
    let mut copy = Request::new(request.body().try_clone()?);
    copy.method_mut().clone_from(request.method());
    copy.uri_mut().clone_from(request.uri());
    copy.headers_mut().clone_from(request.headers());
    Some(copy)
}
