//! A GnuPG key ring in a temporary folder.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{process, tools};

/// A home folder for `gpg`. Its agent ends when the folder goes.
#[derive(Debug)]
pub struct GnuPg {
    home: TempDir,
}

impl GnuPg {
    /// An empty key ring.
    pub fn new() -> Result<Self> {
        // The agent's socket lives here, and a socket's path must be short.
        let home = tempfile::Builder::new().prefix("gpg").tempdir_in("/tmp")?;
        let settings = "batch\nno-permission-warning\npinentry-mode loopback\ndisable-dirmngr\n";
        std::fs::write(home.path().join("gpg.conf"), settings)?;
        std::fs::write(
            home.path().join("gpg-agent.conf"),
            "s2k-count 65536\ndisable-scdaemon\n",
        )?;
        Ok(Self { home })
    }

    /// The value for `GNUPGHOME`.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Runs `gpg` with an empty passphrase, unless the arguments give one, and returns its output.
    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        process::run(
            self.command("gpg")?
                .args(["--passphrase", ""])
                .args(arguments),
        )
    }

    /// Makes a primary key that can sign, and returns its fingerprint. `options` come first.
    pub fn generate(&self, name: &str, algorithm: &str, options: &[&str]) -> Result<String> {
        let arguments = [
            "--status-fd=1",
            "--quick-generate-key",
            name,
            algorithm,
            "sign",
            "1y",
        ];
        let status = self.run(&[options, &arguments].concat())?;
        let created = status.lines().find(|line| line.contains("KEY_CREATED"));
        let fingerprint = created.and_then(|line| line.rsplit(' ').next());
        Ok(fingerprint.context("gpg made no key")?.to_owned())
    }

    fn command(&self, program: &str) -> Result<Command> {
        let mut command = tools::command(program)?;
        command.env("GNUPGHOME", self.home());
        Ok(command)
    }
}

impl Drop for GnuPg {
    fn drop(&mut self) {
        let stop = |mut gpgconf: Command| process::run(gpgconf.args(["--kill", "gpg-agent"]));
        let _ = self.command("gpgconf").and_then(stop);
    }
}
