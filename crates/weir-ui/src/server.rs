//! Listens on loopback, and hands each request to what answers it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use tokio::net::TcpListener;

use crate::app::{App, Options};
use crate::gate::{self, Gate, Refusal, TOKEN};
use crate::route::{Place, Query, Route};
use crate::{actions, live, views};

/// An action's form has three short fields.
const LONGEST_BODY: usize = 4096;

const ASSETS: [(&str, &str, &str); 3] = [
    (
        "/assets/icon.svg",
        "image/svg+xml",
        include_str!("../assets/icon.svg"),
    ),
    (
        "/assets/page.css",
        "text/css; charset=utf-8",
        include_str!("../assets/page.css"),
    ),
    (
        "/assets/page.js",
        "text/javascript; charset=utf-8",
        include_str!("../assets/page.js"),
    ),
];

/// Why the page cannot be served.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Others could reach this address.
    #[error(
        "{0} is not a loopback address, and the page acts as you; to reach it from elsewhere, forward its port with ssh"
    )]
    NotLoopback(SocketAddr),
    /// The address is taken, or the like.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    /// There is nothing to make a token of.
    #[error("the system gives no random numbers")]
    Random,
}

/// A port for the page, and its token.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    gate: Gate,
}

impl Server {
    /// Takes only a loopback address.
    pub async fn bind(address: SocketAddr) -> Result<Self, Error> {
        if !address.ip().is_loopback() {
            return Err(Error::NotLoopback(address));
        }
        let failed = |error| Error::Listen(address, error);
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok(Self {
            gate: Gate::new(address).map_err(|_| Error::Random)?,
            listener,
            address,
        })
    }

    /// That of the start page, with the token.
    pub fn url(&self) -> String {
        self.url_with(self.gate.token())
    }

    /// One that works once, and so may stand in a command line.
    pub fn url_for_one_visit(&self) -> String {
        self.url_with(&self.gate.ticket().unwrap_or_default())
    }

    fn url_with(&self, token: &str) -> String {
        format!("http://{}/?{TOKEN}={token}", self.address)
    }

    /// Goes on for ever.
    pub async fn serve(self, options: Options) -> Result<(), Error> {
        let site = Site {
            app: Arc::new(App::start(options).await),
            gate: self.gate,
        };
        let router = Router::new().fallback(answer).with_state(Arc::new(site));
        let router = router.layer(DefaultBodyLimit::max(LONGEST_BODY));
        let served = axum::serve(self.listener, router).await;
        served.map_err(|error| Error::Listen(self.address, error))
    }
}

struct Site {
    app: Arc<App>,
    gate: Gate,
}

async fn answer(
    State(site): State<Arc<Site>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let query = Query::parse(uri.query().unwrap_or_default().as_bytes());
    let mut response = match site.gate.admit(&headers, query.get(TOKEN)) {
        Err(Refusal::Foreign) => (
            StatusCode::FORBIDDEN,
            "This request is from or for another site.\n",
        )
            .into_response(),
        Err(Refusal::NoToken) => (StatusCode::UNAUTHORIZED, Html(views::entry())).into_response(),
        Ok(()) => {
            let route = Route::parse(uri.path(), query).with(TOKEN, "");
            match method {
                Method::GET | Method::HEAD => site.get(uri.path(), route, &headers).await,
                Method::POST => site.post(route, &Query::parse(&body)),
                _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
            }
        }
    };
    gate::protect(response.headers_mut());
    response
}

impl Site {
    async fn get(&self, path: &str, route: Route, headers: &HeaderMap) -> Response {
        if let Some((_, media_type, content)) = ASSETS.iter().find(|it| it.0 == path) {
            return ([(header::CONTENT_TYPE, *media_type)], *content).into_response();
        }
        if headers
            .get(header::ACCEPT)
            .is_some_and(|it| it == "text/event-stream")
        {
            return live::stream(self.app.clone(), route).into_response();
        }
        let status = match route.place {
            Place::Nowhere => StatusCode::NOT_FOUND,
            _ => StatusCode::OK,
        };
        let frame = live::first_frame(self.app.clone(), route).await;
        (status, Html(views::document(&frame, self.gate.token()))).into_response()
    }

    fn post(&self, route: Route, form: &Query) -> Response {
        match (route.place, actions::Request::parse(form)) {
            (Place::Resource(id, _), Some(request)) => {
                actions::start(&self.app, id, request);
                StatusCode::ACCEPTED.into_response()
            }
            _ => (StatusCode::BAD_REQUEST, "There is no such action.\n").into_response(),
        }
    }
}
