//! Documents that the real `sops` encrypts during the test.

mod files;
mod keys;
mod objects;

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use weir_e2e::{process, tools};
use weir_sops::Keys;

/// An age key, and a folder in which `sops` uses it.
struct Sops {
    dir: TempDir,
    identity: String,
    recipient: String,
}

impl Sops {
    fn new() -> Result<Self> {
        Self::with_key(&[])
    }

    fn with_key(keygen_options: &[&str]) -> Result<Self> {
        let identity = process::run(tools::command("age-keygen")?.args(keygen_options))?;
        let recipient =
            process::run_with_input(tools::command("age-keygen")?.arg("-y"), identity.as_bytes())?;
        let dir = tempfile::tempdir()?;
        std::fs::write(dir.path().join("config"), "{}")?;
        Ok(Self {
            dir,
            identity,
            recipient: recipient.trim().to_owned(),
        })
    }

    fn keys(&self) -> Result<Keys> {
        Ok(Keys::from_secret(&secret(&[(
            "age.agekey",
            &self.identity,
        )]))?)
    }

    /// `sops` on a file with this name and content, with none of the user's keys or settings.
    fn command(&self, name: &str, content: impl AsRef<[u8]>, options: &[&str]) -> Result<Command> {
        std::fs::write(self.dir.path().join(name), content)?;
        let mut sops = tools::command("sops")?;
        sops.env_clear()
            .current_dir(&self.dir)
            .env("HOME", self.dir.path());
        sops.env("SOPS_AGE_KEY", &self.identity);
        sops.args(["--config", "config"]).args(options).arg(name);
        Ok(sops)
    }

    fn encrypt(&self, name: &str, content: impl AsRef<[u8]>, options: &[&str]) -> Result<String> {
        let options = [&["--encrypt", "--age", &self.recipient], options].concat();
        process::run(&mut self.command(name, content, &options)?)
    }

    fn decrypt(&self, name: &str, content: &str, options: &[&str]) -> Result<String> {
        let options = [&["--decrypt", "--ignore-mac"], options].concat();
        process::run(&mut self.command(name, content, &options)?)
    }
}

fn secret(entries: &[(&str, &str)]) -> BTreeMap<String, Vec<u8>> {
    let entry = |&(key, value): &(&str, &str)| (key.into(), value.into());
    entries.iter().map(entry).collect()
}
