//! Microsoft's emulator of Blob Storage, which checks shared keys and shared access signatures.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;

use super::{escape, hmac, successful};
use crate::net::{Request, Response, reserve_port};
use crate::process::Server;
use crate::tools;

const KEY: &[u8] = b"the key of the test account >>>???";

/// A server over plain HTTP, in memory, with the one account [`Azurite::ACCOUNT`].
pub struct Azurite {
    _server: Server,
    address: SocketAddr,
    _home: TempDir,
}

impl Azurite {
    /// The account, which is the first name of every path.
    pub const ACCOUNT: &str = "fleet";

    /// Starts with no containers.
    pub fn start() -> Result<Self> {
        let home = tempfile::tempdir()?;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, reserve_port()?));
        let mut command = tools::isolated("node", home.path())?;
        command.arg(tools::path("azurite-blob")?).current_dir(&home);
        command.env(
            "NODE_COMPILE_CACHE",
            tools::project_root().join(".tools/node-cache"),
        );
        command.args([
            "--blobHost",
            "127.0.0.1",
            "--blobPort",
            &address.port().to_string(),
        ]);
        command.args(["--inMemoryPersistence", "--disableTelemetry", "--silent"]);
        // Flux asks for a later version of the API than it knows.
        command.arg("--skipApiVersionCheck");
        command.env(
            "AZURITE_ACCOUNTS",
            format!("{}:{}", Self::ACCOUNT, Self::key()),
        );
        let mut server = Server::start(&command, &home.path().join("azurite.log"))?;
        server.wait_until(|| call(address, Request::new("GET", "?comp=list", "")).map(drop))?;
        Ok(Self {
            _server: server,
            address,
            _home: home,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A Bucket's `endpoint`.
    pub fn url(&self) -> String {
        format!("http://{}/{}", self.address, Self::ACCOUNT)
    }

    /// A Secret's `accountKey`.
    pub fn key() -> String {
        BASE64_STANDARD.encode(KEY)
    }

    /// A Secret's `sasKey` for the whole account, with `permissions` such as `rl`.
    pub fn sas(permissions: &str) -> String {
        let (account, expiry, version) = (Self::ACCOUNT, "2100-01-01T00:00:00Z", "2019-12-12");
        let signed = format!("{account}\n{permissions}\nb\nsco\n\n{expiry}\n\n\n{version}\n");
        let signature = escape(&BASE64_STANDARD.encode(hmac(KEY, &signed)), "");
        format!("sv={version}&ss=b&srt=sco&sp={permissions}&se={expiry}&sig={signature}")
    }

    /// Makes a private container.
    pub fn create(&self, container: &str) -> Result<()> {
        let request = Request::new("PUT", &format!("{container}?restype=container"), "");
        call(self.address, request).map(drop)
    }

    /// Writes a blob, and gives its ETag with its quotes.
    pub fn put(&self, container: &str, key: &str, content: impl Into<Vec<u8>>) -> Result<String> {
        let mut request =
            Request::new("PUT", &format!("{container}/{}", escape(key, "/")), content);
        request
            .headers
            .insert("x-ms-blob-type".into(), "BlockBlob".into());
        Ok(call(self.address, request)?.header("etag").into())
    }

    /// Deletes a blob.
    pub fn delete(&self, container: &str, key: &str) -> Result<()> {
        let request = Request::new("DELETE", &format!("{container}/{}", escape(key, "/")), "");
        call(self.address, request).map(drop)
    }
}

/// Sends a request whose target is relative to the account, with every permission.
fn call(server: SocketAddr, mut request: Request) -> Result<Response> {
    request.target = format!("/{}/{}", Azurite::ACCOUNT, request.target);
    successful(send_with_sas(server, request, "rwdlc")?)
}

pub(crate) fn send_with_sas(
    server: SocketAddr,
    mut request: Request,
    permissions: &str,
) -> Result<Response> {
    let separator = if request.target.contains('?') {
        '&'
    } else {
        '?'
    };
    request.target += &format!("{separator}{}", Azurite::sas(permissions));
    request.headers.insert("host".into(), server.to_string());
    request.send(server)
}
