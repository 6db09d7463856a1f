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

/// Go programs that end within moments, and would spend a quarter of that on collecting garbage.
const BRIEF: [&str; 7] = [
    "cosign",
    "flux",
    "helm",
    "helm3",
    "kubectl",
    "kustomize",
    "sops",
];

/// A command for the pinned program `name`.
pub fn command(name: &str) -> Result<Command> {
    let mut command = Command::new(path(name)?);
    command.envs(tuning(name));
    Ok(command)
}

/// The environment in which the program `name` costs least.
pub fn tuning(name: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let settings = [("GOGC", "off"), ("GOMEMLIMIT", "512MiB")];
    BRIEF
        .contains(&name)
        .then_some(settings)
        .into_iter()
        .flatten()
}

/// Like [`command`], with `home` as its home, and none of the user's settings or logins.
/// Whatever it asks of a host other than loopback goes to a closed port.
pub fn isolated(name: &str, home: &Path) -> Result<Command> {
    let mut command = command(name)?;
    let closed = format!("http://127.0.0.1:{}", crate::net::reserve_port()?);
    command.env_clear().envs(tuning(name)).env("HOME", home);
    command.envs(crate::offline::no_metadata()?);
    command.envs(["HTTP_PROXY", "HTTPS_PROXY", "TUF_MIRROR"].map(|name| (name, &closed)));
    Ok(command)
}
