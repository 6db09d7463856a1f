//! `weir build` as a process, beside the real flux and kustomize and against real servers.
#![allow(clippy::unwrap_used)]

mod flux;
mod remote;

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;
use weir_e2e::process;

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    root
}

fn command(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    command.current_dir(directory).arg("build").args(arguments);
    command
}

/// The exit code, standard output and standard error.
fn weir(directory: &Path, arguments: &[&str]) -> (i32, String, String) {
    let output = process::output(&mut command(directory, arguments), b"").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

#[test]
fn objects_go_to_standard_output_and_warnings_to_standard_error() {
    let root = folder(&[
        ("kustomization.yaml", "bases: [a.yaml]"),
        ("a.yaml", CONFIG_MAP),
    ]);
    let warning = "warning: kustomization.yaml:1: `bases` is deprecated; use `resources`\n";
    assert_eq!(
        weir(root.path(), &[]),
        (0, CONFIG_MAP.into(), warning.into())
    );
    let list: serde_json::Value =
        serde_json::from_str(&weir(root.path(), &["-o", "json"]).1).unwrap();
    assert_eq!(list["items"][0]["metadata"]["name"], "a");
    assert_eq!(weir(root.path(), &["-o", "xml"]).0, 2);
    assert_eq!(weir(root.path(), &["missing"]).0, 1);
    assert!(
        weir(root.path(), &["--max-file-bytes", "20"])
            .2
            .contains("the limit of 20 bytes")
    );
}

#[test]
fn only_a_terminal_is_shown_the_offending_line() {
    let root = folder(&[
        ("top/kustomization.yaml", "resources: [../a.yaml]"),
        ("a.yaml", "kind: A\npassword: hunter2: x\n"),
    ]);
    let expected = "error: a.yaml:2: invalid YAML: mapping values are not allowed in this context; included from top/kustomization.yaml:1\n";
    assert_eq!(
        weir(root.path(), &["top"]),
        (1, String::new(), expected.into())
    );

    let mut in_terminal = Command::new("python3");
    in_terminal.args([
        "-c",
        "import pty, sys; pty.spawn(sys.argv[1:])",
        env!("CARGO_BIN_EXE_weir"),
        "build",
        "top",
    ]);
    let screen = process::run(in_terminal.current_dir(root.path()).env("NO_COLOR", "1")).unwrap();
    for part in [
        "a.yaml:2",
        "2 | password: hunter2: x",
        "included from top/kustomization.yaml:1",
    ] {
        assert!(screen.contains(part), "{screen}");
    }
}

#[test]
fn root_confines_paths_and_links() {
    let root = folder(&[
        ("outside.yaml", CONFIG_MAP),
        ("repo/inside.yaml", CONFIG_MAP),
        ("repo/app/.keep", ""),
    ]);
    let app = root.path().join("repo/app");
    std::os::unix::fs::symlink("../../outside.yaml", app.join("out.yaml")).unwrap();
    std::os::unix::fs::symlink("../inside.yaml", app.join("in.yaml")).unwrap();
    let absolute = root.path().join("outside.yaml");
    for (entry, allowed) in [
        ("in.yaml", true),
        ("../inside.yaml", true),
        ("out.yaml", false),
        ("../../outside.yaml", false),
        (absolute.to_str().unwrap(), false),
    ] {
        std::fs::write(
            app.join("kustomization.yaml"),
            format!("resources: ['{entry}']"),
        )
        .unwrap();
        assert_eq!(weir(&app, &[]).1, CONFIG_MAP, "{entry}");
        let (code, _, errors) = weir(root.path(), &["repo/app", "--root", "repo"]);
        assert_eq!(
            (code == 0, errors.contains("outside --root")),
            (allowed, !allowed),
            "{entry}: {errors}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let large = format!("{CONFIG_MAP}data:\n  a: {}\n", "x".repeat(1 << 20));
    let root = folder(&[
        ("kustomization.yaml", "resources: [a.yaml]"),
        ("a.yaml", &large),
    ]);
    let mut child = command(root.path(), &[])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}
