//! Each field of a GitRepository reaches the fetch, and its result reaches status.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::git::{Auth, GitServer, SshKey};
use weir_e2e::net::{ClientCertificate, Proxy};
use weir_e2e::process;
use weir_e2e::weir::http_get;

use crate::world::*;

/// Downloads the artifact as any Flux controller would, checks it, and lists its files.
pub(crate) fn files_in(repository: &Value) -> Result<Vec<String>> {
    let artifact = &repository["status"]["artifact"];
    let (address, path) = text(&artifact["url"])
        .trim_start_matches("http://")
        .split_once('/')
        .unwrap();
    let tarball = http_get(address, &format!("/{path}"))?;
    assert_eq!(
        (path, &artifact["size"]),
        (text(&artifact["path"]), &json!(tarball.len()))
    );
    assert_eq!(artifact["digest"], *crate::artifacts::digest(&tarball));
    let listing = process::run_with_input(Command::new("tar").args(["-tzf", "-"]), &tarball)?;
    let is_file = |name: &&str| name.contains('.') && !name.ends_with(['.', '/']);
    Ok(listing.lines().filter(is_file).map(str::to_owned).collect())
}

#[test]
fn ssh_needs_the_key_and_a_known_host() -> Result<()> {
    let world = World::serving(GitServer::ssh()?, &[])?;
    world.deploy(&config_map("a", "1"), "")?;

    let stranger = SshKey::generate(&["-t", "ed25519"])?;
    let mut entries = world.git.secret();
    entries.insert(
        "known_hosts".into(),
        format!("[127.0.0.1]:{} {}", world.git.port(), stranger.public),
    );
    world.apply(&secret("git", &entries))?;
    let repo = world.reconcile("gitrepo/repo")?;
    assert!(
        text(&condition(&repo, "FetchFailed")["message"]).contains("known_hosts"),
        "{repo}"
    );

    let protected = SshKey::generate(&["-t", "ed25519", "-a", "1", "-N", "passphrase"])?;
    world.git.authorize(&protected)?;
    let mut entries = world.git.secret();
    entries.extend([
        ("identity".into(), protected.private),
        ("password".into(), "passphrase".into()),
    ]);
    world.apply(&secret("git", &entries))?;
    world.update(&config_map("a", "2")).map(drop)
}

#[test]
fn https_with_a_private_authority_a_client_certificate_a_token_and_a_proxy() -> Result<()> {
    let world = World::serving(
        GitServer::https(Auth::Bearer("token"), ClientCertificate::Required)?,
        &[],
    )?;
    world.deploy(&config_map("a", "1"), "")?;
    let proxy = Proxy::http()?;
    world.apply(&secret("proxy", &proxy.secret()))?;
    world.patch("gitrepo/repo", "spec: {proxySecretRef: {name: proxy}}")?;
    world.update(&config_map("a", "2"))?;
    assert!(proxy.connections() > 0);
    Ok(())
}

#[test]
fn every_form_of_ref_gives_its_revision() -> Result<()> {
    let world = World::new()?;
    let first = world.repo.write("a", "1")?.commit("One")?;
    world.repo.tag_with("v1.2.0", &["--message=Release"])?;
    let second = world.repo.write("a", "2")?.commit("Two")?;
    world.repo.tag("v2.0.0")?;
    let third = world
        .repo
        .branch("master")?
        .write("a", "3")?
        .commit("Three")?;
    for (name, reference, revision) in [
        ("default", json!(null), format!("master@sha1:{third}")),
        (
            "branch",
            json!({"branch": "main"}),
            format!("main@sha1:{second}"),
        ),
        (
            "tag",
            json!({"tag": "v1.2.0", "semver": "*"}),
            format!("v1.2.0@sha1:{first}"),
        ),
        (
            "semver",
            json!({"semver": "<2"}),
            format!("v1.2.0@sha1:{first}"),
        ),
        (
            "name",
            json!({"name": "refs/tags/v2.0.0"}),
            format!("refs/tags/v2.0.0@sha1:{second}"),
        ),
        ("commit", json!({"commit": first}), format!("sha1:{first}")),
        (
            "both",
            json!({"commit": first, "branch": "main"}),
            format!("main@sha1:{first}"),
        ),
    ] {
        world.apply(&git_repository(
            name,
            json!({"url": world.repo.url(), "ref": reference}),
        ))?;
        let repository = world.fetched(name, &format!("'{revision}'"))?;
        assert_eq!(repository["status"]["artifact"]["revision"], *revision);
    }
    Ok(())
}

#[test]
fn the_artifact_holds_what_the_spec_selects() -> Result<()> {
    let mut world = World::new()?;
    let shared = world.git.repo("shared")?;
    shared
        .write("base/shared.yaml", world.fill(&config_map("shared", "1")))?
        .commit("Share")?;
    world.write("app/other.yaml", &config_map("other", "1"))?;
    world.write("docs/index.md", "")?;
    world.deploy(&config_map("a", "1"), "")?;
    assert_eq!(
        files_in(&world.get("gitrepo/repo")?)?,
        ["app/all.yaml", "app/other.yaml", "docs/index.md"]
    );

    let include = "[{repository: {name: shared}, fromPath: base, toPath: app/base}]";
    world.patch(
        "gitrepo/repo",
        &format!("spec: {{ignore: other.yaml, sparseCheckout: [app], include: {include}}}"),
    )?;
    let repo = world.reports("gitrepo/repo", "NotFound", "shared")?;
    assert_eq!(condition(&repo, "IncludeUnavailable")["status"], "True");
    world.apply(&git_repository("shared", json!({"url": shared.url()})))?;
    let repo = world.fetched("repo", "main@")?;
    assert_eq!(files_in(&repo)?, ["app/all.yaml", "app/base/shared.yaml"]);
    assert_eq!(
        (
            &repo["status"]["observedInclude"],
            &repo["status"]["observedIgnore"]
        ),
        (&yaml(include), &json!("other.yaml"))
    );
    // The revision is the same, and the digest is not.
    world.until("cm/other", Value::is_null)?;

    shared
        .write("base/shared.yaml", world.fill(&config_map("shared", "2")))?
        .commit("Change")?;
    world.request("gitrepo/shared")?;
    world.until("cm/shared", |live| live["data"]["key"] == "2")?;

    world.reconcile("gitrepo/repo")?;
    let logged = world.log().len();
    world.start_weir(&[])?;
    world.reconcile("ks/app")?;
    assert!(
        !world.log()[logged..].contains("Artifact"),
        "a restart is no news"
    );

    world.patch(
        "gitrepo/shared",
        "spec: {include: [{repository: {name: repo}}]}",
    )?;
    world
        .fails(
            "gitrepo/shared",
            "NoArtifact",
            "cycle: $NS/shared -> $NS/repo -> $NS/shared",
        )
        .map(drop)
}

#[test]
fn submodules_are_fetched_on_request() -> Result<()> {
    let world = World::new()?;
    let module = world.git.repo("module")?;
    module
        .write("a.yaml", world.fill(&config_map("a", "1")))?
        .commit("Add")?;
    world
        .repo
        .git(&["submodule", "add", module.url(), "app/module"])?;
    world.patch("gitrepo/repo", "spec: {recurseSubmodules: true}")?;
    world.deploy("", "")?;
    assert_eq!(world.config_maps()?, "a=1");
    Ok(())
}

#[test]
fn an_unsigned_commit_is_not_published() -> Result<()> {
    let world = World::new()?;
    let key = SshKey::generate(&["-t", "ed25519"])?;
    let key_file = tempfile::NamedTempFile::new()?;
    std::fs::write(&key_file, &key.private)?;
    let signer = weir_e2e::tools::path("ssh-keygen")?;
    for (name, value) in [
        ("gpg.format", "ssh"),
        ("gpg.ssh.program", signer.to_str().unwrap()),
        ("user.signingKey", key_file.path().to_str().unwrap()),
        ("commit.gpgSign", "true"),
    ] {
        world.repo.git(&["config", name, value])?;
    }
    world.apply(&secret_of("signers", "author.sshpub", &key.public))?;
    world.patch(
        "gitrepo/repo",
        "spec: {verify: {secretRef: {name: signers}}}",
    )?;
    world.deploy(&config_map("a", "1"), "")?;
    let signed = world.get("gitrepo/repo")?;
    assert_eq!(condition(&signed, "SourceVerified")["status"], "True");
    assert_eq!(signed["status"]["sourceVerificationMode"], "HEAD");

    world.repo.git(&["config", "commit.gpgSign", "false"])?;
    world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
    let refused = world.reports("gitrepo/repo", "InvalidCommitSignature", "")?;
    assert_eq!(condition(&refused, "SourceVerified")["status"], "False");
    assert_eq!(refused["status"]["artifact"], signed["status"]["artifact"]);
    world.reconcile("ks/app")?;
    assert_eq!(world.config_maps()?, "a=1");
    Ok(())
}

#[test]
fn a_repository_is_not_served_to_an_object_without_the_credential() -> Result<()> {
    let world = World::serving(GitServer::http(Auth::Basic("git", "password"))?, &[])?;
    world.deploy(&config_map("a", "1"), "")?;
    let commit = world.repo.git(&["rev-parse", "HEAD"])?;
    world.apply(&git_repository(
        "thief",
        json!({"url": world.repo.url(), "ref": {"commit": commit}}),
    ))?;
    let thief = world.until("gitrepo/thief", |live| {
        condition(live, "Ready")["status"] == "False"
    })?;
    assert!(thief["status"]["artifact"].is_null());

    world.write(
        "remote/kustomization.yaml",
        &format!("resources: ['{}//app?ref={commit}']", world.repo.url()),
    )?;
    world.kustomize("remote", "")?;
    world.push(&[])?;
    world
        .fails("ks/remote", "BuildFailed", "remote/kustomization.yaml:1")
        .map(drop)
}
