//! Certificates as administrators make them, and OpenSSL to serve them.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::Listener;
use crate::{process, tools};

/// A folder of certificates and keys, named `<name>.crt` and `<name>.key`.
pub struct Pki(TempDir);

impl Pki {
    /// An empty one.
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    /// Runs `openssl req -x509` for a key on `curve`. Files in `options` are those of this folder.
    /// Unless they name an issuer it is self-signed, and it has only the extensions that they add.
    pub fn issue(&self, name: &str, curve: &str, options: &str) -> Result<()> {
        let arguments = format!(
            "req -config /dev/null -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:{curve} \
             -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
        );
        self.openssl(&arguments).map(drop)
    }

    /// Issues a certificate of X.509 version 1, which has no extensions.
    pub fn issue_version_1(&self, name: &str, curve: &str, issuer: &str) -> Result<()> {
        self.issue(
            name,
            curve,
            &format!("-CA {issuer}.crt -CAkey {issuer}.key -x509v1"),
        )?;
        let text = self.openssl(&format!("x509 -in {name}.crt -text"))?;
        ensure!(text.contains("Version: 1"), "openssl made another version");
        Ok(())
    }

    /// Runs `openssl` in the folder.
    pub fn openssl(&self, arguments: &str) -> Result<String> {
        let mut openssl = tools::command("openssl")?;
        process::run(
            openssl
                .current_dir(&self.0)
                .args(arguments.split_whitespace()),
        )
    }

    /// Where one of its files is.
    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    /// The text of one of its files.
    pub fn read(&self, file: &str) -> Result<String> {
        Ok(std::fs::read_to_string(self.path(file))?)
    }

    /// Ends TLS with the certificate `name`, and passes what is inside to `port` on loopback.
    /// `options` may hold `tls1.2`, `only-p521` for the key exchange, and `clients=<authority>`.
    pub fn front(&self, port: u16, name: &str, options: &str) -> Result<Listener> {
        let (dir, arguments) = (self.0.path().to_owned(), format!("{port} {name} {options}"));
        Listener::start(Arc::new(move |socket| {
            let mut python = tools::command("python3")?;
            python.args(["-I", "-S", "-c", include_str!("tls_front.py")]);
            python.current_dir(&dir).args(arguments.split_whitespace());
            python.stdin(OwnedFd::from(socket)).status()?;
            Ok(())
        }))
    }
}
