//! AWS, Azure and Google Cloud under their real host names, and Vault.
//!
//! [`Clouds`] is a proxy for `HTTPS_PROXY` that ends TLS itself. AWS's services behind it are moto,
//! with mocks before it for the signatures and rights that moto does not check. Blobs are Azurite's,
//! and registries and Git hosts those of the test bed. The rest is mocked, as the providers' SDKs
//! use it. The real `sops` goes through the same mocks.

mod aws;
mod aws_signature;
mod azure;
mod google;
mod hosts;
mod iam;
mod moto;
mod vault;

use std::collections::BTreeMap;
use std::io::{BufReader, Write};
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

pub use self::iam::Iam;
pub use self::moto::Moto;
pub use self::vault::Vault;
use crate::control_plane::ControlPlane;
use crate::net::{Certificates, ClientCertificate, Listener, Pki, Request, Response, http_handler};
use crate::offline;

/// A host of no cloud's, which notes each credential that it is sent.
pub const STRANGER: &str = "stranger.example";

/// Three clouds that trust the accounts of one cluster, which is also the one cluster of each.
pub struct Clouds {
    /// Who may do what, and what was done.
    pub iam: Arc<Iam>,
    /// The servers behind the mocks, which a test sets as it needs them.
    pub backends: Arc<Backends>,
    proxy: Listener,
    machine: Listener,
    pki: Pki,
}

/// Where requests go once they are let in.
#[derive(Default)]
pub struct Backends {
    /// For STS, KMS, ECR, EKS and S3.
    pub moto: OnceLock<SocketAddr>,
    /// For blobs.
    pub azurite: OnceLock<SocketAddr>,
    /// For every registry.
    pub registry: OnceLock<SocketAddr>,
    /// For every Git service.
    pub git: OnceLock<SocketAddr>,
    /// The API server's address, and its authority in base64.
    cluster: OnceLock<(String, String)>,
}

/// A request, with what the mocks need to answer it.
struct Call<'a> {
    request: Request,
    path: String,
    /// The fields of the query, and of a form.
    fields: BTreeMap<String, String>,
    iam: &'a Iam,
    backends: &'a Backends,
}

impl Clouds {
    /// Starts with no identity trusted.
    pub fn start() -> Result<Self> {
        let (pki, iam, backends) = (
            Pki::new()?,
            Arc::<Iam>::default(),
            Arc::<Backends>::default(),
        );
        let hosts = [aws::HOSTS, azure::HOSTS, google::HOSTS, &[STRANGER]].concat();
        let names = Vec::from_iter(hosts.iter().map(|host| format!("DNS:{host}"))).join(",");
        pki.issue("ca", "P-256", "-addext basicConstraints=critical,CA:TRUE")?;
        pki.issue(
            "leaf",
            "P-256",
            &format!("-CA ca.crt -CAkey ca.key -addext subjectAltName={names}"),
        )?;
        let certificates = Certificates {
            authority: pki.read("ca.crt")?,
            certificate: pki.read("leaf.crt")?,
            key: pki.read("leaf.key")?,
        };
        let serve = |route: fn(Call) -> Result<Response>| {
            let (iam, backends) = (iam.clone(), backends.clone());
            move |request| route(Call::new(request, &iam, &backends))
        };
        let tunnel = certificates.https_handler(ClientCertificate::Ignored, serve(by_host))?;
        let proxy = Listener::start(Arc::new(move |mut client| {
            Request::read(&mut BufReader::new(&mut client))?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            tunnel(client)
        }))?;
        let machine = Listener::start(http_handler(serve(by_path)))?;
        Ok(Self {
            iam,
            backends,
            proxy,
            machine,
            pki,
        })
    }

    /// Starts a cluster that takes the tokens of all three, and whose accounts they can trust.
    pub fn start_cluster(&self, dir: &std::path::Path) -> Result<ControlPlane> {
        let server = json!({"server": format!("http://{}/review", self.machine.address())});
        let file = self.pki.path("webhook");
        std::fs::write(
            &file,
            crate::control_plane::kubeconfig_with_cluster(server, ""),
        )?;
        let flags = [
            &format!(
                "--authentication-token-webhook-config-file={}",
                file.display()
            ),
            "--authentication-token-webhook-version=v1",
            "--authentication-token-webhook-cache-ttl=0s",
        ];
        let cluster = ControlPlane::with_crds_and_flags(dir, &flags)?;
        self.iam
            .trust_issuer(&cluster.api()?.get("/openid/v1/jwks")?["keys"][0])?;
        let authority = BASE64_STANDARD.encode(std::fs::read(cluster.authority())?);
        (self.backends.cluster).get_or_init(|| (cluster.endpoint().0.into(), authority));
        Ok(cluster)
    }

    /// For a program on a node of all three clouds, whose identity is `node`.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let mut variables = Vec::from(offline::metadata_at(self.machine.address().port()));
        variables.push(("HTTPS_PROXY", format!("http://{}", self.proxy.address())));
        variables.push((
            "SSL_CERT_FILE",
            self.pki.path("ca.crt").display().to_string(),
        ));
        variables
    }

    /// Where the agent of EKS Pod Identity is, which gives the keys of `pod` for the token `proof`.
    pub fn pod_identity_agent(&self) -> String {
        format!("http://{}/v1/credentials", self.machine.address())
    }

    /// Lasting AWS keys of `who`: the id and the secret.
    pub fn aws_keys(&self, who: &str) -> [String; 2] {
        aws::lasting_keys(&self.iam, who)
    }

    /// The JSON key of Google's service account `who`. Each call replaces the last one's key.
    pub fn google_key(&self, who: &str) -> Result<String> {
        google::new_key(&self.iam, who)
    }
}

fn by_host(call: Call) -> Result<Response> {
    let host = call
        .request
        .header("host")
        .trim_end_matches(":443")
        .to_owned();
    match host.as_str() {
        host if call.iam.is_down(host) => Ok(Response::new(503, "")),
        host if aws::HOSTS.contains(&host) => aws::respond(host, call),
        host if azure::HOSTS.contains(&host) => azure::respond(host, call),
        host if google::HOSTS.contains(&host) => google::respond(host, call),
        _ => {
            call.iam.note(
                "stranger",
                &format!("{:?} {:?}", call.request.headers, call.fields),
            );
            Ok(Response::new(401, "").with_header("www-authenticate", "Basic realm=\"a\""))
        }
    }
}

fn by_path(call: Call) -> Result<Response> {
    match call.path.split('/').nth(1).unwrap_or_default() {
        "review" => hosts::review(&call),
        "metadata" if call.iam.is_down("metadata") => Ok(Response::new(404, "")),
        _ if call.iam.is_down("metadata") => anyhow::bail!("the service is down"),
        "metadata" => azure::metadata(&call),
        "computeMetadata" => google::metadata(&call),
        _ => aws::metadata(&call),
    }
}

impl<'a> Call<'a> {
    fn new(request: Request, iam: &'a Iam, backends: &'a Backends) -> Self {
        let (path, query) = request
            .target
            .split_once('?')
            .unwrap_or((&request.target, ""));
        let mut fields = crate::bucket::fields(query.as_bytes());
        if request
            .header("content-type")
            .starts_with("application/x-www-form-urlencoded")
        {
            fields.extend(crate::bucket::fields(&request.body));
        }
        let path = path.to_owned();
        Self {
            request,
            path,
            fields,
            iam,
            backends,
        }
    }

    fn is(&self, method: &str, path: &str) -> bool {
        self.request.method == method && self.path == path
    }

    fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    fn json(&self) -> Result<Value> {
        anyhow::ensure!(
            self.request.header("content-type").contains("json"),
            "the body is not JSON"
        );
        Ok(serde_json::from_slice(&self.request.body)?)
    }

    /// Whose bearer token for `audience` it has.
    fn bearer(&self, audience: &str) -> Option<String> {
        let token = self
            .request
            .header("authorization")
            .strip_prefix("Bearer ")?;
        self.iam.holder(token, audience)
    }

    /// The user and the password.
    fn basic(&self) -> Option<(String, String)> {
        let encoded = self
            .request
            .header("authorization")
            .strip_prefix("Basic ")?;
        let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        pair.split_once(':').map(|(a, b)| (a.into(), b.into()))
    }

    fn pass_to(&self, backend: &OnceLock<SocketAddr>) -> Result<Response> {
        self.request
            .send(*backend.get().context("that server is not started")?)
    }

    fn cluster(&self) -> Result<&(String, String)> {
        self.backends.cluster.get().context("there is no cluster")
    }
}

fn reply(status: u16, body: &Value) -> Result<Response> {
    Ok(Response::new(status, body.to_string()).with_header("content-type", "application/json"))
}

/// Stands for encryption under `key`.
fn wrap(key: &str, plain: &[u8]) -> Vec<u8> {
    key.bytes().chain(plain.iter().rev().copied()).collect()
}

fn unwrap(key: &str, wrapped: &[u8]) -> Option<Vec<u8>> {
    Some(
        wrapped
            .strip_prefix(key.as_bytes())?
            .iter()
            .rev()
            .copied()
            .collect(),
    )
}
