//! A client that does not wait for ever, asks again when a reply is lost, and does not insist where
//! the server asks for no retry.

mod config;
mod error;
mod plugin;
mod session;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryFutureExt;
use http::header::RETRY_AFTER;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::Incoming;
use kube::Config;
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ClientBuilder};
use tower::retry::Policy;
use tower::util::BoxService;
use tower::{BoxError, ServiceBuilder};

pub use self::config::client_config;
pub use self::error::{ClientError, PluginFault};
use self::session::Session;
pub use self::session::{Bearer, TokenSource};
use crate::cluster::REQUEST_TIMEOUT;

/// A little later than `with_deadline`, whose error says more.
const HEAD_TIMEOUT: Duration = REQUEST_TIMEOUT.saturating_add(Duration::from_secs(1));
/// Longer than the server lets a watch stay silent, so that only a dead connection reaches it.
const READ_TIMEOUT: Duration = Duration::from_secs(330);
/// They take well under a second in all.
const UNASKED_RETRIES: u32 = 5;
/// The pauses before a request whose reply was lost is sent again. A server that goes away takes
/// its other idle connections along, so the first repeat may meet one of those.
const LOST_REPLY_PAUSES_MS: [u64; 4] = [0, 10, 100, 500];

/// A reply that has all arrived, or the stream of a watch or a log.
type Reply = Response<Either<Full<Bytes>, Incoming>>;
type Stack = BoxService<Request<Body>, Reply, BoxError>;

/// A reply that began and did not end.
#[derive(Debug, thiserror::Error)]
#[error("the reply broke off")]
struct BrokenOff(#[source] hyper::Error);

/// Every answer must begin within about a minute, even that to a watcher's list or watch, which
/// [`with_deadline`](crate::with_deadline) cannot reach.
///
/// A request may reach the server twice, so each must be safe to repeat. An apply and a patch that
/// sets values are. A create must name its object, and a delete its UID. If a request names a
/// `resourceVersion`, its repeat is refused as a conflict, which the caller settles by reading.
///
/// It blocks while the program of a kubeconfig runs.
pub fn client_builder(config: Config) -> Result<ClientBuilder<Stack>, ClientError> {
    builder(config, None)
}

/// A client as of [`client_builder`], which asks `tokens` for the credential of each request.
pub fn client_with_tokens(
    config: Config,
    tokens: TokenSource,
) -> Result<kube::Client, ClientError> {
    Ok(builder(config, Some(tokens))?.build())
}

fn builder(
    mut config: Config,
    tokens: Option<TokenSource>,
) -> Result<ClientBuilder<Stack>, ClientError> {
    config.read_timeout = Some(READ_TIMEOUT);
    let namespace = config.default_namespace.clone();
    let session = Session::open(config, tokens)?;
    let retries = Retries {
        policy: RetryPolicy::server_retry(),
        unasked: 0,
        lost: 0,
    };
    let stack = ServiceBuilder::new()
        .boxed()
        .timeout(HEAD_TIMEOUT)
        .retry(retries)
        .service_fn(move |request| exchange(session.clone(), request));
    Ok(ClientBuilder::new(stack, namespace))
}

/// Reads the whole of any reply that has an end, so that one which breaks off can be asked for again.
async fn exchange(session: Arc<Session>, request: Request<Body>) -> Result<Reply, BoxError> {
    let mut parameters = request.uri().query().unwrap_or_default().split('&');
    let is_endless = parameters.any(|parameter| matches!(parameter, "watch=true" | "follow=true"));
    tracing::debug!(method = %request.method(), uri = %request.uri(), "asking the API server");
    let (head, body) = session.send(request).await?.into_parts();
    let body = match is_endless {
        true => Either::Right(body),
        false => Either::Left(body.collect().map_err(BrokenOff).await?.to_bytes().into()),
    };
    Ok(Response::from_parts(head, body))
}

/// Whether a connection was made and then failed. A server that cannot be reached is not asked again.
fn is_lost_reply(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |cause| cause.source()).any(|cause| {
        let sending = cause.downcast_ref::<hyper_util::client::legacy::Error>();
        cause.is::<BrokenOff>() || sending.is_some_and(|error| !error.is_connect())
    })
}

/// kube repeats any 503 or 504 for minutes. An aggregated API that is down answers so for as long
/// as it is, which would hold a worker and hide the cause.
#[derive(Clone)]
struct Retries {
    policy: RetryPolicy,
    unasked: u32,
    lost: usize,
}

impl<B> Policy<Request<Body>, Response<B>, BoxError> for Retries {
    type Future = tokio::time::Sleep;

    fn retry(
        &mut self,
        request: &mut Request<Body>,
        result: &mut Result<Response<B>, BoxError>,
    ) -> Option<Self::Future> {
        let response = match result {
            Ok(response) => response,
            Err(error) if is_lost_reply(&**error) => {
                let pause = *LOST_REPLY_PAUSES_MS.get(self.lost)?;
                self.lost += 1;
                return Some(tokio::time::sleep(Duration::from_millis(pause)));
            }
            Err(_) => return None,
        };
        let is_asked = response.status() == StatusCode::TOO_MANY_REQUESTS
            || response.headers().contains_key(RETRY_AFTER);
        self.unasked += u32::from(!is_asked);
        if self.unasked > UNASKED_RETRIES {
            return None;
        }
        self.policy.retry(request, result)
    }

    fn clone_request(&mut self, request: &Request<Body>) -> Option<Request<Body>> {
        Policy::<_, Response<B>, _>::clone_request(&mut self.policy, request)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    /// Asks a server that gives each of these replies in turn, and closes the connection after each.
    async fn ask(replies: Vec<&'static str>) -> kube::Result<String> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (reply, socket) in replies.into_iter().zip(listener.incoming()) {
                let mut socket = socket.unwrap();
                let mut lines = BufReader::new(&socket).lines().map_while(Result::ok);
                lines.find(String::is_empty);
                socket.write_all(reply.as_bytes()).unwrap();
            }
        });
        let client = super::client_builder(kube::Config::new(url.parse().unwrap()))
            .unwrap()
            .build();
        let request = http::Request::get("/").body(Vec::new()).unwrap();
        client.request_text(request).await
    }

    #[tokio::test]
    async fn a_reply_that_is_lost_or_breaks_off_is_asked_for_again_a_few_times() {
        let whole = "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nwhole";
        let replies = vec!["", &whole[..10], &whole[..whole.len() - 1], whole];
        assert_eq!(ask(replies).await.unwrap(), "whole");
        assert!(ask(vec!["", "", "", "", "", whole]).await.is_err());
    }
}
