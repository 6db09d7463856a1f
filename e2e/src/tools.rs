//! The pinned programs that `make tools` installs.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

/// The root of the checkout.
pub fn project_root() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.parent().unwrap_or(manifest)
}

/// Where the pinned program `name` is. A missing one is an error, so that no test skips itself.
pub fn path(name: &str) -> Result<PathBuf> {
    let path = project_root().join(".tools/bin").join(name);
    ensure!(path.exists(), "{name} is not installed: run `make tools`");
    Ok(path)
}

/// A command for the pinned program `name`.
pub fn command(name: &str) -> Result<Command> {
    path(name).map(Command::new)
}

/// Like [`command`], with `home` as its home, and none of the user's settings or logins.
/// Whatever it asks of a host other than loopback goes to a closed port.
pub fn isolated(name: &str, home: &Path) -> Result<Command> {
    let mut command = command(name)?;
    let closed = format!("http://127.0.0.1:{}", crate::net::reserve_port()?);
    command.env_clear().env("HOME", home);
    command.envs(["HTTP_PROXY", "HTTPS_PROXY", "TUF_MIRROR"].map(|name| (name, &closed)));
    Ok(command)
}
