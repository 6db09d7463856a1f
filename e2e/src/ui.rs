//! The real `weir ui`.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::net::{Request, Response};
use crate::process::Server;

/// A running `weir ui`, which is killed when this is dropped.
pub struct Ui {
    /// Where it listens.
    pub address: SocketAddr,
    /// The token that it printed.
    pub token: String,
    server: Server,
}

impl Ui {
    /// Starts it in the folder `cwd`, with its log in `dir`. It opens no browser.
    pub fn start(kubeconfig: &Path, dir: &Path, cwd: &Path, flags: &[&str]) -> Result<Self> {
        Self::start_binary(&crate::weir::binary()?, kubeconfig, dir, |command| {
            command.current_dir(cwd).arg("--no-open").args(flags);
        })
    }

    /// Like [`start`](Self::start), with any build of weir and any command.
    pub fn start_binary(
        binary: &Path,
        kubeconfig: &Path,
        dir: &Path,
        configure: impl FnOnce(&mut Command),
    ) -> Result<Self> {
        let mut command = Command::new(binary);
        command.arg("ui").arg("--kubeconfig").arg(kubeconfig);
        command.env("TMPDIR", dir).env("XDG_CACHE_HOME", dir);
        command.envs(crate::offline::no_metadata()?);
        configure(&mut command);
        let log = dir.join("ui.log");
        std::fs::write(&log, "")?;
        let printed = || {
            let log = std::fs::read_to_string(&log)?;
            let mut lines = log.split_inclusive('\n');
            let url = lines.find_map(|it| it.strip_prefix("http://")?.strip_suffix('\n'));
            let (address, token) = url
                .and_then(|it| it.split_once("/?token="))
                .context("no URL")?;
            anyhow::Ok((address.parse()?, token.to_owned()))
        };
        let mut server = Server::start(&command, &log)?;
        server.wait_until(|| printed().map(drop))?;
        let (address, token) = printed()?;
        Ok(Self {
            address,
            token,
            server,
        })
    }

    /// The id of its process.
    pub fn id(&self) -> u32 {
        self.server.id()
    }

    /// The one that it printed.
    pub fn url(&self) -> String {
        self.at(&format!("/?token={}", self.token))
    }

    /// That of a path, with no token.
    pub fn at(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// Sends a request that no page of its own would. `Host` is the right one, unless `headers` has another.
    pub fn ask(
        &self,
        method: &str,
        target: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Response> {
        let mut request = Request::new(method, target, body);
        request
            .headers
            .insert("host".into(), self.address.to_string());
        request.headers.extend(
            headers
                .iter()
                .map(|&(name, value)| (name.into(), value.into())),
        );
        request.send_current(self.address)
    }
}
