//! Keeps tests away from metadata services and real clouds.

use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use socket2::Socket;

use crate::{process, tools};

/// Each variable by which weir or an SDK takes another address for a metadata service, with what
/// stands before the host in it.
const METADATA_VARIABLES: [(&str, &str); 4] = [
    ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://"),
    ("AZURE_POD_IDENTITY_AUTHORITY_HOST", "http://"),
    ("GCE_METADATA_HOST", ""),
    ("GCE_METADATA_IP", ""),
];
const INSIDE: &str = "WEIR_TEST_IS_OFFLINE";

/// The variables that put every metadata service at this port of loopback.
pub fn metadata_at(port: u16) -> [(&'static str, String); 4] {
    METADATA_VARIABLES.map(|(name, scheme)| (name, format!("{scheme}127.0.0.1:{port}")))
}

/// The variables that put every metadata service at a closed port. Every program that a test
/// starts gets them, if it might look for a cloud's login.
pub fn no_metadata() -> Result<[(&'static str, String); 4]> {
    static CLOSED: OnceLock<(Socket, u16)> = OnceLock::new();
    let bound = crate::net::bind_port()?;
    Ok(metadata_at(CLOSED.get_or_init(|| bound).1))
}

/// Runs the calling test again with `body`, in a network namespace that has only loopback, and with
/// none of the user's logins. `body` must be a closure that is written in the test function itself.
pub fn run(body: impl FnOnce() -> Result<()>) -> Result<()> {
    if std::env::var_os(INSIDE).is_some() {
        let routes = std::fs::read_to_string("/proc/net/route")?;
        let mut devices = routes.lines().skip(1).flat_map(|it| it.split('\t').next());
        ensure!(
            devices.all(|it| it == "lo"),
            "the network leads outside:\n{routes}"
        );
        return body();
    }
    let (_crate, path) = (std::any::type_name_of_val(&body).split_once("::")).context("no path")?;
    let home = tempfile::tempdir()?;
    let mut bwrap = tools::command("bwrap")?;
    bwrap.env_clear().env(INSIDE, "1").env("HOME", home.path());
    bwrap.envs(
        ["PATH", "TMPDIR"]
            .map(|name| Some((name, std::env::var_os(name)?)))
            .into_iter()
            .flatten(),
    );
    bwrap.args("--unshare-user --unshare-net --die-with-parent --dev-bind / /".split(' '));
    bwrap.arg(std::env::current_exe()?);
    let output = process::output(
        bwrap.args(["--exact", path.trim_end_matches("::{{closure}}")]),
        b"",
    )?;
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(
        output.status.success() && printed.contains(" 1 passed"),
        "{printed}{errors}"
    );
    Ok(())
}
