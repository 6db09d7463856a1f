//! The real Vault.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use serde_json::Value;
use tempfile::TempDir;

use crate::bucket::successful;
use crate::net::{Front, Gate, Request, reserve_port};
use crate::process::Server;
use crate::tools;

/// A server in development mode, over plain HTTP.
pub struct Vault {
    /// What clients reach it through. It records requests, and can answer in the server's place.
    pub front: Front,
    _server: Server,
    address: SocketAddr,
    _home: TempDir,
}

impl Vault {
    /// The token that may do everything.
    pub const ROOT_TOKEN: &str = "the-root-token";

    /// Starts with no transit engine.
    pub fn start() -> Result<Self> {
        let home = tempfile::tempdir()?;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, reserve_port()?));
        let mut command = tools::isolated("vault", home.path())?;
        command.args(["server", "-dev", "-dev-no-store-token", "-dev-no-kv"]);
        command.arg(format!("-dev-listen-address={address}"));
        command.arg(format!("-dev-root-token-id={}", Self::ROOT_TOKEN));
        let mut server = Server::start(&command, &home.path().join("vault.log"))?;
        server.wait_until(|| {
            call(address, "GET", "auth/token/lookup-self", &Value::Null).map(drop)
        })?;
        Ok(Self {
            front: Front::http(address, Gate::Open)?,
            _server: server,
            address,
            _home: home,
        })
    }

    /// Its address for clients.
    pub fn url(&self) -> String {
        format!("http://{}", self.front.address())
    }

    /// Writes to a path below `/v1/`, as root.
    pub fn write(&self, path: &str, input: &Value) -> Result<Value> {
        call(self.address, "POST", path, input)
    }
}

fn call(server: SocketAddr, method: &str, path: &str, input: &Value) -> Result<Value> {
    let mut request = Request::new(method, &format!("/v1/{path}"), input.to_string());
    request
        .headers
        .insert("x-vault-token".into(), Vault::ROOT_TOKEN.into());
    Ok(serde_json::from_slice(&successful(request.send(server)?)?.body).unwrap_or_default())
}
