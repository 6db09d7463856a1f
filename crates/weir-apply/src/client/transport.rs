//! Connections to an API server, under one credential.
//!
//! This is kube's own stack, but for TLS, which kube lets nobody else configure.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::uri::Scheme;
use http::{HeaderValue, Request, Response, Uri};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt};
use rustls::ClientConfig;
use secrecy::ExposeSecret;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use weir_net::{Authorities, Identity, Proxy, Trust};

use super::ClientError;

pub(super) type Transport = BoxCloneSyncService<Request<Body>, Response<Incoming>, BoxError>;

/// Gives a stream that leads to the server. TLS in it is that to a proxy.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

pub(super) fn transport(
    config: &Config,
    identity: Option<Identity>,
) -> Result<Transport, ClientError> {
    // kube panics on such a token.
    if let Some(token) = &config.auth_info.token {
        HeaderValue::from_str(token.expose_secret()).map_err(|_| ClientError::Token)?;
    }
    let tls = weir_net::tls_config(trust(config)?, identity);
    let dialer = dialer(config.proxy_url.as_ref(), &tls)?;
    let mut https = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().map_err(|_| ClientError::ServerName)?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(dialer));
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    let client = Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector);
    let headers = config.extra_headers_layer();
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().map_err(|_| ClientError::NoToken)?)
        .layer(headers.map_err(|_| ClientError::Impersonation)?)
        .map_err(BoxError::from)
        .service(client);
    Ok(Transport::new(service))
}

fn trust(config: &Config) -> Result<Trust, ClientError> {
    if config.accept_invalid_certs {
        return Ok(Trust::Anyone);
    }
    let Some(certificates) = config.root_cert.clone() else {
        return Ok(Trust::System);
    };
    let authorities = Authorities::new(certificates.into_iter().map(Into::into));
    match config.root_cert_file.clone() {
        _ if authorities.is_empty() => Err(ClientError::Authority),
        Some(file) => Ok(Trust::File(file, authorities)),
        None => Ok(Trust::Only(authorities)),
    }
}

fn dialer(proxy: Option<&Uri>, tls: &ClientConfig) -> Result<Dialer, ClientError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    let Some(uri) = proxy else {
        let direct = tcp.map_response(MaybeHttpsStream::Http);
        return Ok(Dialer::new(direct.map_err(BoxError::from)));
    };
    let proxy = Proxy::parse(&uri.to_string()).ok_or(ClientError::Proxy)?;
    let (host, (_, port)) = (uri.host().unwrap_or_default(), proxy.host_and_port());
    let is_https = uri.scheme() == Some(&Scheme::HTTPS);
    let address = Uri::builder()
        .scheme(if is_https {
            Scheme::HTTPS
        } else {
            Scheme::HTTP
        })
        .authority(format!("{host}:{port}"))
        .path_and_query("/");
    let address = address.build().map_err(|_| ClientError::Proxy)?;
    if proxy.is_socks() {
        let mut socks = SocksV5::new(address, tcp);
        if let Some((username, password)) = proxy.credentials() {
            socks = socks.with_auth(username, password);
        }
        let socks = socks.map_response(MaybeHttpsStream::Http);
        return Ok(Dialer::new(socks.map_err(BoxError::from)));
    }
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls.clone());
    let to_proxy = to_proxy.https_or_http().enable_http1().wrap_connector(tcp);
    let mut tunnel = Tunnel::new(address, to_proxy);
    if let Some((username, password)) = proxy.credentials() {
        let basic = BASE64_STANDARD.encode(format!("{username}:{password}"));
        let header = HeaderValue::try_from(format!("Basic {basic}"));
        tunnel = tunnel.with_auth(header.map_err(|_| ClientError::Proxy)?);
    }
    Ok(Dialer::new(tunnel.map_err(BoxError::from)))
}
