//! The commands that read a cluster, against what the controller does.

mod blocked;
mod diff;
mod releases;
mod secrets;
mod status;

use std::process::Command;

use anyhow::Result;
use weir_e2e::process;

use crate::world::World;

/// In the repository's working tree, with the test's cluster and namespace.
fn command(world: &World, arguments: &str) -> Result<Command> {
    let mut command = weir_e2e::weir::command()?;
    command
        .current_dir(world.repo.path())
        .args(arguments.split(' '));
    command
        .args(["-n", &world.ns])
        .env("KUBECONFIG", world.cluster().kubeconfig());
    Ok(command)
}

/// The exit status, and both streams.
fn weir(world: &World, arguments: &str) -> Result<(i32, String, String)> {
    let output = process::output(&mut command(world, arguments)?, b"")?;
    let code = output.status.code().unwrap();
    Ok((
        code,
        String::from_utf8(output.stdout)?,
        String::from_utf8(output.stderr)?,
    ))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}
