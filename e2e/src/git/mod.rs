//! Git servers on loopback, and repositories to commit to.

mod http;
mod repo;
mod ssh;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

pub use http::Auth;
pub use repo::Repo;
pub use ssh::SshKey;

#[cfg(feature = "tls")]
use crate::net::{Certificates, ClientCertificate};
use crate::net::{Handler, Listener, http_handler};
use crate::tools;

// Each of these files in a server's folder grows by one byte for each event.
const LISTINGS: &str = "listings";
const FETCHES: &str = "fetches";

/// Serves bare repositories, read-only, with the real `git`. All of them go when it is dropped.
pub struct GitServer {
    listener: Listener,
    url_prefix: &'static str,
    secret: BTreeMap<String, String>,
    root: TempDir,
}

impl GitServer {
    /// Plain HTTP.
    pub fn http(auth: Auth) -> Result<Self> {
        let secret = auth.secret();
        Self::start("http://", secret, |root| {
            Ok(http_handler(http::backend(root, auth)))
        })
    }

    /// HTTPS under a private authority.
    #[cfg(feature = "tls")]
    pub fn https(auth: Auth, client: ClientCertificate) -> Result<Self> {
        let certificates = Certificates::generate()?;
        let mut secret = auth.secret();
        secret.insert("ca.crt".into(), certificates.authority.clone());
        if client == ClientCertificate::Required {
            secret.insert("tls.crt".into(), certificates.certificate.clone());
            secret.insert("tls.key".into(), certificates.key.clone());
        }
        Self::start("https://", secret, |root| {
            certificates.https_handler(client, http::backend(root, auth))
        })
    }

    /// OpenSSH, with an Ed25519, an ECDSA and an RSA host key, and a user named `git`.
    pub fn ssh() -> Result<Self> {
        let mut server = Self::start("ssh://git@", BTreeMap::new(), ssh::handler)?;
        let key = SshKey::generate(&["-t", "ed25519"])?;
        server.authorize(&key)?;
        let known_hosts = ssh::known_hosts(server.root.path(), server.port())?;
        server.secret.insert("identity".into(), key.private);
        server.secret.insert("known_hosts".into(), known_hosts);
        Ok(server)
    }

    /// Lets one more key log in to an SSH server.
    pub fn authorize(&self, key: &SshKey) -> Result<()> {
        append(&self.root.path().join(ssh::AUTHORIZED_KEYS), &key.public)
    }

    /// Replaces the lines that an SSH server adds to its `sshd_config`, from the next connection on.
    pub fn configure_sshd(&self, settings: &str) -> Result<()> {
        Ok(std::fs::write(
            self.root.path().join(ssh::SETTINGS),
            settings,
        )?)
    }

    /// All that an SSH server has logged.
    pub fn sshd_log(&self) -> Result<String> {
        Ok(std::fs::read_to_string(self.root.path().join(ssh::LOG))?)
    }

    /// Creates an empty repository whose default branch is `main`.
    pub fn repo(&self, name: &str) -> Result<Repo> {
        Repo::create(self.root.path(), name, self.url(name))
    }

    /// The URL of the repository `name`, whether or not it exists.
    pub fn url(&self, name: &str) -> String {
        let address = self.listener.address();
        format!("{}{address}/{name}.git", self.url_prefix)
    }

    /// The port, which stays the same across a restart.
    pub fn port(&self) -> u16 {
        self.listener.address().port()
    }

    /// The entries of a GitRepository's Secret that this server accepts.
    pub fn secret(&self) -> BTreeMap<String, String> {
        self.secret.clone()
    }

    /// Refuses connections until [`restart`](Self::restart). Commits still work.
    pub fn stop(&mut self) {
        self.listener.stop();
    }

    /// Serves again, on the same port.
    pub fn restart(&mut self) -> Result<()> {
        self.listener.restart()
    }

    /// How many times a client has asked for the refs.
    pub fn listings(&self) -> u64 {
        self.count(LISTINGS)
    }

    /// How many packs it has sent.
    pub fn fetches(&self) -> u64 {
        self.count(FETCHES)
    }

    fn count(&self, file: &str) -> u64 {
        std::fs::metadata(self.root.path().join(file)).map_or(0, |file| file.len())
    }

    fn start(
        url_prefix: &'static str,
        secret: BTreeMap<String, String>,
        handler: impl FnOnce(&Path) -> Result<Handler>,
    ) -> Result<Self> {
        let root = tempfile::Builder::new().prefix("weir-git-").tempdir()?;
        let fetches = root.path().join(FETCHES);
        // A commit may be asked for by its hash, as on the large hosting services.
        let config = format!(
            "[user]\nname = weir\nemail = weir@example.com\n[init]\ndefaultBranch = main\n\
             [core]\nfsync = none\n[maintenance]\nauto = false\n[receive]\nautogc = false\n\
             [uploadpack]\nallowReachableSHA1InWant = true\n\
             packObjectsHook = \"echo >>'{}' &&\"\n",
            fetches.display()
        );
        std::fs::write(root.path().join(".gitconfig"), config)?;
        Ok(Self {
            listener: Listener::start(handler(root.path())?)?,
            url_prefix,
            secret,
            root,
        })
    }
}

/// `git` with the configuration in a server's folder, and none of the user's.
fn git(root: &Path) -> Result<Command> {
    Ok(at_home(tools::command("git")?, root))
}

fn at_home(mut git: Command, root: &Path) -> Command {
    git.env_clear().env("PATH", search_path()).env("HOME", root);
    git.env("GIT_CONFIG_NOSYSTEM", "1");
    git
}

fn search_path() -> String {
    let tools = tools::project_root().join(".tools/bin");
    let inherited = std::env::var("PATH").unwrap_or_default();
    format!("{}:{inherited}", tools.display())
}

fn append(file: &Path, text: &str) -> Result<()> {
    let mut file = std::fs::File::options()
        .create(true)
        .append(true)
        .open(file)?;
    Ok(std::io::Write::write_all(&mut file, text.as_bytes())?)
}
