//! Counts the requests to weir's own API server, as client-go does.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use http::{Request, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tower::{Layer, Service};

type Labels = [(&'static str, String); 3];

#[derive(Clone, Default)]
pub(crate) struct Requests(Family<Labels, Counter>);

impl Requests {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let requests = Self::default();
        registry.register(
            "rest_client_requests",
            "Requests to the API server",
            requests.0.clone(),
        );
        requests
    }

    /// A layer that counts what passes through it.
    pub(crate) fn to<S>(&self, host: &str) -> impl Layer<S, Service = Counted<S>> + use<S> {
        let (host, requests) = (Arc::<str>::from(host), self.clone());
        tower::layer::layer_fn(move |inner| Counted {
            inner,
            host: host.clone(),
            requests: requests.clone(),
        })
    }
}

pub(crate) struct Counted<S> {
    inner: S,
    host: Arc<str>,
    requests: Requests,
}

impl<S, In, Out> Service<Request<In>> for Counted<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let mut count = Count {
            code: None,
            method: request.method().clone(),
            host: self.host.clone(),
            requests: self.requests.clone(),
        };
        let answer = self.inner.call(request);
        answer
            .inspect(move |answer| count.answered(answer.as_ref().ok().map(Response::status)))
            .boxed()
    }
}

/// Counts when it is dropped, so that a request which is given up counts too.
struct Count {
    code: Option<http::StatusCode>,
    method: http::Method,
    host: Arc<str>,
    requests: Requests,
}

impl Count {
    fn answered(&mut self, code: Option<http::StatusCode>) {
        self.code = code;
    }
}

impl Drop for Count {
    fn drop(&mut self) {
        let code = self
            .code
            .as_ref()
            .map_or("<error>", http::StatusCode::as_str);
        let labels = [
            ("code", code.to_owned()),
            ("host", self.host.to_string()),
            ("method", self.method.to_string()),
        ];
        self.requests.0.get_or_create(&labels).inc();
    }
}
