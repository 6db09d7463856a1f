//! The ports: health, metrics, artifacts and the webhook.

mod connections;
mod webhook;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use self::webhook::Receiver;
use crate::runtime::context::Context;
use crate::source::{Storage, artifact_routes};
use crate::{Config, Error};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) struct Servers {
    health: Option<TcpListener>,
    metrics: Option<TcpListener>,
    storage: Option<TcpListener>,
    webhook: Option<TcpListener>,
}

impl Servers {
    pub(crate) async fn bind(config: &Config) -> Result<Self, Error> {
        let serves_artifacts = config.sources != crate::RoleMode::Flux;
        let webhook = config.webhook.as_ref().map(|webhook| &*webhook.address);
        Ok(Self {
            webhook: bind("--webhook-addr", webhook).await?,
            health: bind("--health-addr", config.health_address.as_deref()).await?,
            metrics: bind("--metrics-addr", config.metrics_address.as_deref()).await?,
            storage: bind(
                "--storage-addr",
                config
                    .storage_address
                    .as_deref()
                    .filter(|_| serves_artifacts),
            )
            .await?,
        })
    }

    /// Unless it is configured, the address that is listened on, or this host's name for "any".
    pub(crate) fn advertised_storage_address(&self, config: &Config) -> String {
        let bound = self
            .storage
            .as_ref()
            .and_then(|listener| listener.local_addr().ok());
        config
            .advertised_storage_address
            .as_deref()
            .map(bracketed)
            .unwrap_or_else(|| match bound {
                Some(address) if address.ip().is_unspecified() => {
                    format!("{}:{}", crate::host_name(), address.port())
                }
                Some(address) => address.to_string(),
                None => crate::host_name(),
            })
    }

    /// Serves until the result is dropped.
    pub(crate) fn serve(
        self,
        context: &Arc<Context>,
        storage: &Storage,
        ready: &Arc<AtomicBool>,
    ) -> Result<JoinSet<()>, Error> {
        let mut tasks = JoinSet::new();
        if let Some((listener, settings)) = self.webhook.zip(context.config.webhook.as_ref()) {
            tasks.spawn(Receiver::new(context, settings)?.serve(listener));
        }
        let (context, ready) = (context.clone(), ready.clone());
        let readiness = move || async move {
            match ready.load(Ordering::Relaxed) {
                true => (StatusCode::OK, "ok"),
                false => (
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the API server has not answered yet",
                ),
            }
        };
        let health = Router::new()
            .route("/healthz", get(|| async { "ok" }))
            .route("/readyz", get(readiness));
        let page = move || async move {
            (
                [(header::CONTENT_TYPE, OPEN_METRICS)],
                context.metrics.encode(),
            )
        };
        let metrics = Router::new().route("/metrics", get(page));

        for (listener, routes) in [
            (self.health, health),
            (self.metrics, metrics),
            (self.storage, artifact_routes(storage)),
        ] {
            if let Some(listener) = listener {
                tasks.spawn(connections::serve(listener, routes));
            }
        }
        Ok(tasks)
    }
}

/// A manifest can only write `$(POD_IP):9090`, and in a URL an IPv6 address needs brackets.
fn bracketed(address: &str) -> String {
    match address.rsplit_once(':') {
        Some((host, port)) if host.parse::<std::net::Ipv6Addr>().is_ok() => {
            format!("[{host}]:{port}")
        }
        _ => address.to_owned(),
    }
}

/// As in Go, `:port` means every address: IPv6 and IPv4 where the host has both.
async fn bind(flag: &'static str, address: Option<&str>) -> Result<Option<TcpListener>, Error> {
    let Some(address) = address else {
        return Ok(None);
    };
    let bound = match address.strip_prefix(':').map(str::parse::<u16>) {
        Some(Ok(port)) => {
            let any = [
                std::net::Ipv6Addr::UNSPECIFIED.into(),
                std::net::Ipv4Addr::UNSPECIFIED.into(),
            ];
            TcpListener::bind(&any.map(|ip| std::net::SocketAddr::new(ip, port))[..]).await
        }
        _ => TcpListener::bind(address).await,
    };
    bound.map(Some).map_err(|cause| Error::Listen {
        flag,
        address: address.to_owned(),
        cause,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_pods_address_of_either_family_fits_a_url() {
        assert_eq!(super::bracketed("fd00::1:9090"), "[fd00::1]:9090");
        for address in ["10.0.0.1:9090", "[fd00::1]:9090", "weir.flux-system"] {
            assert_eq!(super::bracketed(address), address);
        }
    }
}
