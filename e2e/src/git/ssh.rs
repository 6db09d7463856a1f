//! The real `sshd`, started for each connection as inetd would.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};

use crate::net::Handler;
use crate::{process, tools};

pub(super) const AUTHORIZED_KEYS: &str = "authorized_keys";
pub(super) const SETTINGS: &str = "sshd_settings";
pub(super) const LOG: &str = "sshd.log";
const HOST_KEY_TYPES: [(&str, &str); 3] = [("ed25519", "256"), ("ecdsa", "256"), ("rsa", "2048")];

/// A key pair, as `ssh-keygen` writes it.
#[derive(Clone, Debug)]
pub struct SshKey {
    /// The private key file.
    pub private: String,
    /// The public key file.
    pub public: String,
}

impl SshKey {
    /// Runs `ssh-keygen` with these options. There is no passphrase unless `-N` gives one.
    pub fn generate(options: &[&str]) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        keygen(&dir.path().join("key"), options)?;
        Ok(Self {
            private: std::fs::read_to_string(dir.path().join("key"))?,
            public: std::fs::read_to_string(dir.path().join("key.pub"))?,
        })
    }
}

fn keygen(file: &Path, options: &[&str]) -> Result<()> {
    let mut keygen = tools::command("ssh-keygen")?;
    keygen.args(["-q", "-C", "", "-N", "", "-f"]).arg(file);
    process::run(keygen.args(options)).map(drop)
}

/// All servers of a process have the same.
fn host_keys() -> Result<&'static [SshKey]> {
    static KEYS: LazyLock<Result<Vec<SshKey>>> = LazyLock::new(|| {
        let generate = |(kind, bits)| SshKey::generate(&["-t", kind, "-b", bits]);
        HOST_KEY_TYPES.into_iter().map(generate).collect()
    });
    KEYS.as_deref().map_err(|error| anyhow!("{error:#}"))
}

pub(super) fn known_hosts(root: &Path, port: u16) -> Result<String> {
    let line = |(kind, _)| {
        let key = std::fs::read_to_string(root.join(format!("host_{kind}.pub")))?;
        Ok(format!("[127.0.0.1]:{port} {}\n", key.trim()))
    };
    HOST_KEY_TYPES.into_iter().map(line).collect()
}

pub(super) fn handler(root: &Path) -> Result<Handler> {
    let dir = root.display();
    let mut config = format!(
        "AuthorizedKeysFile \"{dir}/{AUTHORIZED_KEYS}\"\nStrictModes no\nPermitUserRC no\n\
         AuthenticationMethods publickey\nDisableForwarding yes\n\
         ForceCommand sh '{dir}/serve.sh'\nInclude \"{dir}/{SETTINGS}\"\n"
    );
    for ((kind, _), key) in HOST_KEY_TYPES.iter().zip(host_keys()?) {
        let mut private = File::options();
        private.write(true).create_new(true).mode(0o600);
        private
            .open(root.join(format!("host_{kind}")))?
            .write_all(key.private.as_bytes())?;
        std::fs::write(root.join(format!("host_{kind}.pub")), &key.public)?;
        config += &format!("HostKey \"{dir}/host_{kind}\"\n");
    }
    std::fs::write(root.join("sshd_config"), config)?;

    // Paths are taken from the server's folder, as a hosting service takes them from its own.
    let serve = format!(
        "export HOME='{dir}' PATH='{path}' GIT_CONFIG_NOSYSTEM=1\ncd && echo >>{listings}\n\
         eval \"set -- $SSH_ORIGINAL_COMMAND\"\nexec git upload-pack \"./$2\"\n",
        path = super::search_path(),
        listings = super::LISTINGS,
    );
    std::fs::write(root.join("serve.sh"), serve)?;

    let account = root.join("account.so");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-x", "c", "-", "-o"]);
    process::run_with_input(cc.arg(&account), include_bytes!("account.c"))?;

    let (sshd, root) = (tools::path("sshd")?, root.to_owned());
    Ok(Arc::new(move |socket| {
        let mut sshd = Command::new(&sshd);
        sshd.arg("-i").arg("-f").arg(root.join("sshd_config"));
        sshd.arg("-E").arg(root.join(LOG));
        sshd.env_clear().env("LD_PRELOAD", &account);
        sshd.stdin(OwnedFd::from(socket.try_clone()?));
        sshd.stdout(OwnedFd::from(socket)).status()?;
        Ok(())
    }))
}
