//! What stands before a registry or a file server in production: TLS, logins, and faults.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::{Handler, Listener, Request, Response, http_handler};

type Intercept = Arc<dyn Fn(&Request) -> Option<Response> + Send + Sync>;
type Rewrite = fn(&str) -> String;

/// Whom a [`Front`] lets in.
#[derive(Clone, Copy, Debug)]
pub enum Gate {
    /// Everyone.
    Open,
    /// [`Front::USERNAME`] with [`Front::PASSWORD`].
    Basic,
    /// The holder of a token for that repository, which `/token` gives to the same user, or for
    /// [`Front::REFRESH_TOKEN`].
    Bearer,
}

/// Passes requests on to another server, and records them.
pub struct Front {
    listener: Listener,
    state: Arc<State>,
}

struct State {
    upstream: SocketAddr,
    gate: Gate,
    scheme: &'static str,
    /// Only tokens of the latest generation are good.
    generation: AtomicUsize,
    seen: Mutex<Vec<String>>,
    intercept: Mutex<Option<Intercept>>,
    rewrite: Mutex<Rewrite>,
}

impl Front {
    /// The one user.
    pub const USERNAME: &str = "robot";
    /// Its password.
    pub const PASSWORD: &str = "hunter2:@é";
    /// Its `identitytoken`.
    pub const REFRESH_TOKEN: &str = "refresh-me";

    /// Serves plain HTTP.
    pub fn http(upstream: SocketAddr, gate: Gate) -> Result<Self> {
        Self::start(upstream, gate, "http", |state| {
            Ok(http_handler(move |request| state.respond(request)))
        })
    }

    /// Serves HTTPS.
    #[cfg(feature = "tls")]
    pub fn https(
        upstream: SocketAddr,
        gate: Gate,
        certificates: &super::Certificates,
        client: super::ClientCertificate,
    ) -> Result<Self> {
        Self::start(upstream, gate, "https", |state| {
            certificates.https_handler(client, move |request| state.respond(request))
        })
    }

    fn start(
        upstream: SocketAddr,
        gate: Gate,
        scheme: &'static str,
        handler: impl FnOnce(Arc<State>) -> Result<Handler>,
    ) -> Result<Self> {
        let state = Arc::new(State {
            upstream,
            gate,
            scheme,
            generation: 0.into(),
            seen: Mutex::default(),
            intercept: Mutex::default(),
            rewrite: Mutex::new(str::to_owned),
        });
        let listener = Listener::start(handler(state.clone())?)?;
        Ok(Self { listener, state })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// The requests since the last call, each as `<method> <target> <status>`.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state.seen))
    }

    /// From now on `answer` sees each request that is let in, and may answer it instead.
    pub fn intercept(&self, answer: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) {
        *lock(&self.state.intercept) = Some(Arc::new(answer));
    }

    /// From now on the other server gets each target as `edit` makes it, such as with a shorter page.
    pub fn rewrite(&self, edit: Rewrite) {
        *lock(&self.state.rewrite) = edit;
    }

    /// Refuses the tokens that it has given out.
    pub fn revoke_tokens(&self) {
        self.state.generation.fetch_add(1, SeqCst);
    }
}

impl State {
    fn respond(&self, mut request: Request) -> Result<Response> {
        request.target = lock(&self.rewrite)(&request.target);
        let intercept = lock(&self.intercept).clone();
        let response = match self.guard(&request).or_else(|| intercept?(&request)) {
            Some(response) => response,
            None => request.send(self.upstream)?,
        };
        let line = format!("{} {} {}", request.method, request.target, response.status);
        lock(&self.seen).push(line);
        Ok(response)
    }

    /// The answer to a request that goes no further.
    fn guard(&self, request: &Request) -> Option<Response> {
        let has_password = request.has_basic("authorization", Front::USERNAME, Front::PASSWORD);
        let challenge = match self.gate {
            Gate::Open => return None,
            Gate::Basic if has_password => return None,
            Gate::Basic => r#"Basic realm="test""#.into(),
            Gate::Bearer if request.target.starts_with("/token") => {
                return Some(self.issue(request, has_password));
            }
            Gate::Bearer => {
                // The path is `/v2/<repository>/<kind>/<name>`.
                let repository = request.target.rsplitn(3, '/').last().unwrap_or_default();
                let token = self.token(repository.trim_start_matches("/v2/"));
                if request.header("authorization") == format!("Bearer {token}") {
                    return None;
                }
                let realm = format!("{}://{}/token", self.scheme, request.header("host"));
                format!(r#"Bearer realm="{realm}",service="test""#)
            }
        };
        Some(Response::new(401, "").with_header("www-authenticate", &challenge))
    }

    fn issue(&self, request: &Request, has_password: bool) -> Response {
        let query = request.target.split_once('?').unwrap_or_default().1;
        let form = format!("{query}&{}", String::from_utf8_lossy(&request.body));
        let form = form.replace("%3A", ":").replace("%2F", "/");
        let field = |name| form.split('&').find_map(|pair| pair.strip_prefix(name));
        let is_known = has_password || field("refresh_token=") == Some(Front::REFRESH_TOKEN);
        match field("scope=repository:").and_then(|scope| scope.strip_suffix(":pull")) {
            Some(repository) if is_known && field("service=") == Some("test") => {
                let name = if has_password {
                    "token"
                } else {
                    "access_token"
                };
                let answer = serde_json::json!({name: self.token(repository), "expires_in": 300});
                Response::new(200, answer.to_string())
            }
            _ => Response::new(401, ""),
        }
    }

    fn token(&self, repository: &str) -> String {
        format!("{repository}-{}", self.generation.load(SeqCst))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
