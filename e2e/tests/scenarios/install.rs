//! `deploy/`, and the commands that come with a binary.

use std::process::{Command, Output};

use anyhow::Result;
use weir_e2e::{process, tools, weir};

const COMPONENTS: [&str; 6] = [
    "beside-flux",
    "monitoring",
    "multi-tenant",
    "shards",
    "two-replicas",
    "webhook",
];

/// From a folder that is not the checkout, and with no cluster.
fn weir(arguments: &str) -> Result<Output> {
    let dir = tempfile::tempdir()?;
    let mut command = weir::command()?;
    command.current_dir(&dir).env("KUBECONFIG", "absent");
    process::output(command.args(arguments.split_whitespace()), b"")
}

fn printed(arguments: &str) -> Result<String> {
    let output = weir(arguments)?;
    assert!(output.status.success(), "{output:?}");
    Ok(String::from_utf8(output.stdout)?)
}

#[test]
fn the_export_is_what_kustomize_builds() -> Result<()> {
    let root = tools::project_root();
    let kustomize = |path: &str| {
        process::run(
            tools::command("kustomize")?
                .arg("build")
                .arg(root.join(path)),
        )
    };
    assert_eq!(printed("install --export")?, kustomize("deploy/base")?);
    assert_eq!(
        printed("install --export --crds-only")?,
        kustomize("config/crd")?
    );
    assert_eq!(
        std::fs::read_dir(root.join("deploy/overlays"))?.count(),
        COMPONENTS.len()
    );
    for name in COMPONENTS {
        let export = printed(&format!("install --export --with {name}"))?;
        assert_eq!(export, kustomize(&format!("deploy/overlays/{name}"))?);
    }
    Ok(())
}

#[test]
fn a_shard_gets_the_image_and_the_lockdown_in_any_order() -> Result<()> {
    let export =
        printed("install --export --image=localhost:5000/w:1 --with multi-tenant,shards,shards")?;
    for text in [
        "kind: Deployment\n",
        "image: localhost:5000/w:1\n",
        "--no-remote-bases\n",
    ] {
        assert_eq!(export.matches(text).count(), 2, "{text}");
    }
    Ok(())
}

#[test]
fn no_image_is_made_up() -> Result<()> {
    for arguments in [
        "install",
        "install --trial",
        "install --image=",
        "install --image=https://a/b",
    ] {
        let output = weir(arguments)?;
        assert_eq!(output.status.code(), Some(2), "{arguments}");
        assert!(String::from_utf8(output.stderr)?.contains("--image"));
    }
    let export = weir("install --export")?;
    assert!(String::from_utf8(export.stdout)?.contains("image.invalid/weir:none-is-published"));
    assert!(String::from_utf8(export.stderr)?.contains("placeholder"));
    Ok(())
}

#[test]
fn it_tells_its_version_and_completes_in_bash() -> Result<()> {
    assert_eq!(
        printed("--version")?,
        format!("weir {}\n", env!("CARGO_PKG_VERSION"))
    );
    let ask =
        "COMP_WORDS=(weir install --crd); COMP_CWORD=2; _weir weir --crd install; echo $COMPREPLY";
    let script = printed("completions bash")? + ask;
    let completed = process::run_with_input(&mut Command::new("bash"), script.as_bytes())?;
    assert_eq!(completed, "--crds-only\n");
    for shell in ["zsh", "fish"] {
        assert!(printed(&format!("completions {shell}"))?.contains("crds-only"));
    }
    Ok(())
}

#[test]
fn the_workflows_pass_actionlint() -> Result<()> {
    let workflows = tools::project_root().join(".github/workflows");
    let mut actionlint = tools::command("actionlint")?;
    process::run(
        actionlint
            .current_dir(workflows)
            .args(["ci.yaml", "release.yaml"]),
    )
    .map(drop)
}
