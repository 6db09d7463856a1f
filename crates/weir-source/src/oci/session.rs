//! Requests to one repository, signed in as its registry asks.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{Either, select_ok};
use reqwest::header::{ACCEPT, HeaderValue, LINK, WWW_AUTHENTICATE};
use reqwest::{Method, Response};
use url::Url;
use weir_auth::http::{self, Client};
use weir_auth::{Grant, Lease, Limit, Login, RegistryGrant, TokenRequest, Transport};

use super::parse::headers::{self, Challenge};
use super::parse::name::Name;
use super::sign_in::SignIn;
use crate::error::fault;
use crate::memory::Loaded;
use crate::net::Deadline;
use crate::shared::Turns;
use crate::store::Store;
use crate::{Error, Result, lock};

/// How long HTTPS has to itself, where plain HTTP is allowed. Some servers never answer it.
const HEAD_START: Duration = Duration::from_millis(300);
/// Parsed, a short JSON value takes this many times its text.
const PARSED_SIZE: u64 = 16;

/// A registry, and the way to it. What one tenant's proxy or authority says is not for another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Route {
    pub(super) host: String,
    pub(super) insecure: bool,
    pub(super) transport: Transport,
}

/// A registry's answer to `GET /v2/`.
#[derive(Clone)]
pub(super) struct Greeting {
    base: Url,
    challenge: Option<Challenge>,
    /// Another origin answered for it, so nothing is known yet of how to sign in.
    is_borrowed: bool,
}

/// A repository, and all that is needed to read it.
pub(super) struct Session {
    pub(super) name: Name,
    pub(super) route: Route,
    pub(super) sign_in: SignIn,
    pub(super) client: Client,
    pub(super) store: Store,
    pub(super) greeting: Arc<Turns<Greeting>>,
    /// The repository's own challenge, once it has given one.
    pub(super) challenge: Arc<Mutex<Option<Challenge>>>,
}

/// The requests of one call, which share its deadline.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) session: &'a Session,
    pub(super) deadline: Deadline,
}

#[derive(serde::Deserialize)]
struct Complaints {
    errors: Vec<Complaint>,
}

#[derive(serde::Deserialize, Default)]
#[serde(default)]
struct Complaint {
    code: String,
    message: String,
}

impl Call<'_> {
    /// The path of something in the repository.
    pub(super) fn path(self, kind: &str, name: &str) -> String {
        format!("/v2/{}/{kind}/{name}", self.session.name.path)
    }

    /// The answer to a request for `path`, which may have a query. Only success is no error.
    pub(super) async fn send(
        self,
        method: Method,
        path: &str,
        accept: &'static str,
    ) -> Result<Response> {
        self.success(self.answer(method, path, accept).await?).await
    }

    /// Adds what the registry says of a failure.
    pub(super) async fn success(self, response: Response) -> Result<Response> {
        let Err(error) = http::success(&response, !self.session.sign_in.is_anonymous()) else {
            return Ok(response);
        };
        let body = http::read_to_vec(response, Limit("error", 8 << 10)).await;
        let complaints = serde_json::from_slice::<Complaints>(&body.unwrap_or_default());
        let error = Error::from(error);
        let error = match complaints.as_ref().map(|its| its.errors.first()) {
            Ok(Some(Complaint { code, message })) => {
                error.reworded(format_args!("{error}: {code:.40}: {message:.200}"))
            }
            _ => error,
        };
        Err(self.session.sign_in.blame(error))
    }

    /// The answer, whatever its status. A refusal renews the token, or is answered, once.
    pub(super) async fn answer(
        self,
        method: Method,
        path: &str,
        accept: &'static str,
    ) -> Result<Response> {
        let Greeting {
            base,
            challenge,
            is_borrowed,
        } = self.greeting().await?;
        let mut url = base.clone();
        let (path, query) = path
            .split_once('?')
            .map_or((path, None), |(path, query)| (path, Some(query)));
        url.set_path(path);
        url.set_query(query);
        let mut challenge = lock(&self.session.challenge).clone().or(challenge);
        let mut may_repeat = true;
        loop {
            let (header, leases) = match &challenge {
                None if is_borrowed => (None, Vec::new()),
                challenge => self.authorize(&base, challenge.as_ref()).await?,
            };
            let request = self
                .request(method.clone(), url.clone())
                .fixed_header(ACCEPT, accept);
            let response = request.authorization(header.as_ref()).answer().await;
            let status = response.as_ref().map(|its| its.status().as_u16());
            if matches!(status, Err(_) | Ok(400)) {
                // The registry may have gained or lost TLS.
                drop(
                    self.session
                        .greeting
                        .try_lock()
                        .map(|mut known| known.take()),
                );
            }
            let response = response?;
            // A server that it redirects to has no say in where the login goes.
            let origin = response.url().origin();
            if response.status() == 401 && origin != base.origin() {
                return Err(fault!(
                    Refused,
                    "the registry redirects to '{:.200}', which asks for a login \
                    (401 Unauthorized), and only the host in 'url' gets one",
                    origin.ascii_serialization()
                ));
            }
            let is_refusal =
                matches!(response.status().as_u16(), 401 | 403) && origin == base.origin();
            if !is_refusal || !std::mem::take(&mut may_repeat) {
                return Ok(response);
            }
            let new = challenge_in(&response).filter(|new| Some(new) != challenge.as_ref());
            leases.iter().for_each(Lease::discard);
            if leases.is_empty() && new.is_none() {
                return Ok(response);
            }
            if new.is_some() {
                lock(&self.session.challenge).clone_from(&new);
                challenge = new;
            }
        }
    }

    /// A body of JSON, with memory to parse it.
    pub(super) async fn load(self, response: Response, limit: Limit) -> Result<Loaded> {
        let (mut bytes, mut room) = (Vec::new(), self.session.store.budget.account().loan());
        let collect = |chunk: &[u8]| {
            room.grow(PARSED_SIZE * chunk.len() as u64)?;
            bytes.extend_from_slice(chunk);
            Ok::<_, Error>(())
        };
        http::read_body(response, limit, collect).await?;
        Ok(Loaded { bytes, _room: room })
    }

    fn request(self, method: Method, url: Url) -> http::Request {
        let request = self.session.client.request(method, url);
        request.staying_outside().retrying(self.deadline)
    }

    /// The header, and what it is made of that can be renewed.
    async fn authorize(
        self,
        base: &Url,
        challenge: Option<&Challenge>,
    ) -> Result<(Option<HeaderValue>, Vec<Lease<()>>)> {
        let Session {
            name,
            route,
            sign_in,
            store,
            ..
        } = self.session;
        let mut may_renew = true;
        loop {
            let (login, lease) = sign_in.login(&name.host).await?;
            let is_token = matches!(login, Some(Login::Bearer(_)));
            let (
                Some(Challenge::Bearer {
                    realm,
                    service,
                    scope,
                }),
                false,
            ) = (challenge, is_token)
            else {
                let header = login.as_ref().map_or(Ok(None), Login::header)?;
                return Ok((header, Vec::from_iter(lease)));
            };
            let own = format!("repository:{}:pull", name.path);
            let asked = scope.clone().filter(|scope| *scope != own);
            let request = TokenRequest {
                grant: Grant::Registry(RegistryGrant {
                    realm: checked_realm(base, realm)?,
                    service: service.clone(),
                    scopes: asked.into_iter().chain([own]).collect(),
                    login,
                }),
                transport: route.transport.clone(),
            };
            match (store.tokens.token(&request).await, lease) {
                (Ok(token), lease) => {
                    let leases = lease.into_iter().chain([token.derive(())]);
                    return Ok((Some(http::bearer(token.secret())?), leases.collect()));
                }
                (Err(error), Some(lease)) if !error.is_outage() && may_renew => lease.discard(),
                (Err(error), _) => return Err(sign_in.blame(error.into())),
            }
            may_renew = false;
        }
    }

    async fn greeting(self) -> Result<Greeting> {
        let mut known = self.session.greeting.lock().await;
        if let Some(greeting) = &*known {
            return Ok(greeting.clone());
        }
        Ok(known.insert(self.find_scheme().await?).clone())
    }

    async fn find_scheme(self) -> Result<Greeting> {
        let mut secure = pin!(self.greet("https"));
        if !self.session.route.insecure {
            return secure.await.map_err(|error| {
                match error.to_string().contains("corrupt message") {
                    true => fault!(
                        Unreachable,
                        "the registry does not speak TLS; 'insecure' allows plain HTTP"
                    ),
                    false => error,
                }
            });
        }
        let plain = pin!(self.greet("http"));
        match tokio::time::timeout(HEAD_START, &mut secure).await {
            Ok(Ok(greeting)) => Ok(greeting),
            Ok(Err(first)) => (plain.await)
                .map_err(|second| second.context(format_args!("over HTTPS: {first}; over HTTP"))),
            Err(_) => Ok(select_ok([Either::Left(secure), Either::Right(plain)])
                .await?
                .0),
        }
    }

    async fn greet(self, scheme: &str) -> Result<Greeting> {
        let base = Url::parse(&format!("{scheme}://{}/v2/", self.session.route.host));
        let mut base = base.map_err(|error| fault!(InvalidUrl, "invalid URL: {error}"))?;
        let response = self.request(Method::GET, base.clone()).answer().await?;
        let is_borrowed = !http::keeps_credentials(&base, response.url());
        if !is_borrowed {
            // If it has moved us to HTTPS, no login need be sent in the clear first.
            base = response.url().clone();
        }
        let mut challenge = challenge_in(&response).filter(|_| !is_borrowed);
        if let Some(Challenge::Bearer { scope, .. }) = &mut challenge {
            // Some name a repository here, as an example.
            *scope = None;
        }
        // A proxy may hide this path. Over plain HTTP, it is more likely no registry, and must get no login.
        let is_hidden = matches!(response.status().as_u16(), 403 | 404) && base.scheme() == "https";
        if response.status().as_u16() != 401 && !is_hidden {
            http::success(&response, false)?;
        }
        // A connection is used again only once its answer is read.
        let _ = http::read_to_vec(response, Limit("error", 8 << 10)).await;
        Ok(Greeting {
            base,
            challenge,
            is_borrowed,
        })
    }
}

fn challenge_in(response: &Response) -> Option<Challenge> {
    let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
    headers
        .flat_map(HeaderValue::to_str)
        .find_map(Challenge::parse)
}

fn checked_realm(base: &Url, realm: &str) -> Result<Url> {
    let refuse = |cause| Err(fault!(InvalidData, "the registry's token service {cause}"));
    match Url::parse(realm) {
        Ok(url) if url.scheme() != "https" && url.scheme() != base.scheme() => {
            refuse("does not use HTTPS")
        }
        Ok(url) if http::leads_inward(base, &url) => {
            refuse("has a private address, which is not allowed")
        }
        Ok(url) => Ok(url),
        Err(_) => refuse("has no valid URL"),
    }
}

/// The path and query of a list's next page. Its host is left out: behind a proxy it is often
/// wrong, and the login must go to no other.
pub(super) fn next_page(response: &Response) -> Option<String> {
    let mut links = response
        .headers()
        .get_all(LINK)
        .iter()
        .flat_map(HeaderValue::to_str);
    let url = response
        .url()
        .join(links.find_map(headers::next_page)?)
        .ok()?;
    Some(url[url::Position::BeforePath..url::Position::AfterQuery].into())
}
