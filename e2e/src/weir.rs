//! The real `weir` binary, as a controller.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, ensure};

use crate::net::reserve_port;
use crate::offline;
use crate::process::Server;

/// The `weir` that cargo built beside the running test or program.
pub fn binary() -> Result<PathBuf> {
    let own = std::env::current_exe()?;
    let mut candidates = own.ancestors().skip(1).take(2).map(|dir| dir.join("weir"));
    candidates
        .find(|path| path.is_file())
        .context("weir is not built: run `cargo build -p weir`")
}

/// A command for that `weir`, which finds no metadata service.
pub fn command() -> Result<Command> {
    let mut command = Command::new(binary()?);
    command.envs(offline::no_metadata()?);
    Ok(command)
}

/// A running `weir run`, which is killed when this is dropped.
pub struct Weir {
    server: Server,
    /// Where `/metrics` is.
    pub metrics_address: String,
    /// Where `/healthz` and `/readyz` are.
    pub health_address: String,
}

impl Weir {
    /// Starts it on loopback ports, with its temporary files and its log in `dir`.
    pub fn start(
        kubeconfig: &Path,
        dir: &Path,
        configure: impl FnOnce(&mut Command),
    ) -> Result<Self> {
        Self::start_binary(&binary()?, kubeconfig, dir, configure)
    }

    /// Like [`start`](Self::start), with another build of weir.
    pub fn start_binary(
        binary: &Path,
        kubeconfig: &Path,
        dir: &Path,
        configure: impl FnOnce(&mut Command),
    ) -> Result<Self> {
        std::fs::create_dir_all(dir)?;
        let loopback = || reserve_port().map(|port| format!("127.0.0.1:{port}"));
        let (metrics_address, health_address) = (loopback()?, loopback()?);
        let mut command = Command::new(binary);
        command.arg("run").arg("--kubeconfig").arg(kubeconfig);
        command.args([
            "--metrics-addr",
            &metrics_address,
            "--health-addr",
            &health_address,
        ]);
        command.args(["--storage-addr", "127.0.0.1:0"]);
        command.env("TMPDIR", dir).env_remove("RUNTIME_NAMESPACE");
        command.envs(offline::no_metadata()?);
        configure(&mut command);
        let mut server = Server::start(&command, &dir.join("weir.log"))?;
        server.wait_until(|| http_get(&health_address, "/readyz").map(drop))?;
        Ok(Self {
            server,
            metrics_address,
            health_address,
        })
    }

    /// The id of its process.
    pub fn id(&self) -> u32 {
        self.server.id()
    }

    /// Its process.
    pub fn into_server(self) -> Server {
        self.server
    }

    /// All that it has logged.
    pub fn log(&self) -> String {
        self.server.log()
    }

    /// Sends SIGTERM, and waits for the end.
    pub fn terminate(self) -> Result<ExitStatus> {
        self.server.terminate()
    }
}

/// The body of a 200 answer from a plain HTTP server at `host:port`.
pub fn http_get(address: &str, path: &str) -> Result<Vec<u8>> {
    let mut stream = TcpStream::connect(address)?;
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer)?;
    let end = answer
        .windows(4)
        .position(|bytes| bytes == b"\r\n\r\n")
        .context("no HTTP header")?;
    let body = answer.split_off(end + 4);
    let head = String::from_utf8(answer)?;
    ensure!(head.split(' ').nth(1) == Some("200"), "GET {path}: {head}");
    Ok(body)
}
