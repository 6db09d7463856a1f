//! Flux's own controllers, on loopback.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::net::reserve_port;
use crate::process::Server;

/// Starts controllers for one cluster.
pub struct Flux {
    binaries: PathBuf,
    kubeconfig: PathBuf,
    dir: PathBuf,
}

impl Flux {
    /// The programs are in the folder `binaries`. Their logs and all their files go to `dir`.
    pub fn new(binaries: &Path, kubeconfig: &Path, dir: &Path) -> Self {
        Self {
            binaries: binaries.to_owned(),
            kubeconfig: kubeconfig.to_owned(),
            dir: dir.to_owned(),
        }
    }

    /// Starts source-controller with these further flags.
    pub fn source_controller(&self, flags: &[&str]) -> Result<Server> {
        let address = format!("127.0.0.1:{}", reserve_port()?);
        let storage = self.dir.join("storage");
        std::fs::create_dir_all(&storage)?;
        let storage = [
            &format!("--storage-addr={address}"),
            &format!("--storage-adv-addr={address}"),
            &format!("--storage-path={}", storage.display()),
        ];
        self.start(
            "source-controller",
            &[&storage.map(String::as_str), flags].concat(),
        )
    }

    /// Starts kustomize-controller with these further flags.
    pub fn kustomize_controller(&self, flags: &[&str]) -> Result<Server> {
        self.start("kustomize-controller", flags)
    }

    /// Starts helm-controller.
    pub fn helm_controller(&self) -> Result<Server> {
        self.helm_controller_with(&[])
    }

    /// Starts helm-controller with these further flags.
    pub fn helm_controller_with(&self, flags: &[&str]) -> Result<Server> {
        self.start("helm-controller", flags)
    }

    fn start(&self, name: &str, flags: &[&str]) -> Result<Server> {
        let mut command = Command::new(self.binaries.join(name));
        // A chart's schema may name any URL. Go takes no proxy for loopback.
        let closed = format!("http://127.0.0.1:{}", reserve_port()?);
        command
            .envs(["NO_PROXY", "no_proxy"].map(|name| (name, "")))
            .envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &closed)))
            .env("KUBECONFIG", &self.kubeconfig)
            .env("TMPDIR", &self.dir)
            .args(["--metrics-addr=127.0.0.1:0", "--health-addr=127.0.0.1:0"])
            .args(flags);
        Server::start(&command, &self.dir.join(format!("{name}.log")))
    }
}
