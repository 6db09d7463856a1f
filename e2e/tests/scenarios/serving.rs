//! Who can reach a source's files, and what a restart leaves of them.

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::fault_proxy::Call;
use weir_e2e::net::reserve_port;
use weir_e2e::weir::http_get;

use crate::git::files_in;
use crate::world::*;

fn artifact(repository: &Value) -> &Value {
    &repository["status"]["artifact"]
}

fn storage_on_a_fixed_port() -> Result<(String, String)> {
    let address = format!("127.0.0.1:{}", reserve_port()?);
    Ok((format!("--storage-addr={address}"), address))
}

#[test]
fn an_artifacts_url_is_known_only_from_the_status_of_its_source() -> Result<()> {
    let (flag, address) = storage_on_a_fixed_port()?;
    let mut world = World::with_flags(&[&flag, "--log-level=trace"])?;
    world.deploy(&config_map("a", "1"), "")?;
    let spec =
        |include| json!({"url": world.repo.url(), "ref": {"branch": "main"}, "include": include});
    world.apply(&git_repository("twin", spec(json!([]))))?;
    let include = json!([{"repository": {"name": "repo"}, "fromPath": "README"}]);
    world.apply(&git_repository("including", spec(include)))?;
    let twin = world.fetched("twin", "main@")?;
    let including = world.fetched("including", "main@")?;
    let repo = world.fetched("repo", "main@")?;
    assert_eq!(files_in(&repo)?, ["app/all.yaml"]);

    let commit = world.repo.git(&["rev-parse", "HEAD"])?;
    let secret_in = |source| text(&artifact(source)["path"]).split('/').nth(3).unwrap();
    let digest = &text(&artifact(&repo)["digest"])[7..];
    for guess in [
        &format!("{commit}.tar.gz"),
        &format!("{digest}.tar.gz"),
        "latest.tar.gz",
        "",
        &format!("{commit}/{commit}.tar.gz"),
        &format!("{}/{commit}.tar.gz", secret_in(&twin)),
    ] {
        let path = world.fill(&format!("/gitrepository/$NS/repo/{guess}"));
        let refusal = http_get(&address, &path).unwrap_err().to_string();
        assert!(refusal.contains("404"), "{refusal}");
    }

    let metrics = http_get(&world.weir.as_ref().unwrap().metrics_address, "/metrics")?;
    // A consumer says why it cannot download, and not what it asked for.
    world.start_weir(&["--sources=flux", "--http-retry=0", "--log-level=trace"])?;
    world.fails("ks/app", "ArtifactFailed", "unable to download")?;
    world.event("unable to download")?;
    let secret = secret_in(&repo);
    let public = [world.get("events")?, world.get("ks/app")?, including];
    let texts = [world.log(), String::from_utf8(metrics)?];
    for shown in public.iter().map(Value::to_string).chain(texts) {
        assert!(!shown.contains(secret), "{shown}");
    }

    world.start_weir(&[&flag])?;
    let restarted = world.reconcile("gitrepo/repo")?;
    assert_eq!(artifact(&restarted), artifact(&repo));
    assert_eq!(files_in(&restarted)?, ["app/all.yaml"]);
    Ok(())
}

#[test]
fn a_guessable_url_is_replaced_with_no_write_to_a_managed_object() -> Result<()> {
    let mut world = World::behind_proxy(&[])?;
    world.deploy(&config_map("a", "1"), "")?;
    world.reconcile("gitrepo/repo")?;
    world.weir = None;
    let commit = world.repo.git(&["rev-parse", "HEAD"])?;
    let path = world.fill(&format!("gitrepository/$NS/repo/{commit}.tar.gz"));
    let status = json!({"artifact": {"path": path, "url": format!("http://127.0.0.1/{path}")}});
    world.patch(
        "gitrepo/repo --subresource=status",
        &json!({"status": status}).to_string(),
    )?;

    world.proxy().take_calls();
    world.start_weir(&[])?;
    let repo = world.reconcile("gitrepo/repo")?;
    assert_ne!(artifact(&repo)["path"], *path);
    world.reconcile("ks/app")?;
    let is_news = |call: &Call| {
        call.is_write() && (call.path.contains("/configmaps") || call.body.contains("NewArtifact"))
    };
    assert_eq!(world.take_requests(is_news), [""; 0]);
    Ok(())
}

#[test]
fn a_suspended_source_has_the_files_of_its_status_after_a_restart() -> Result<()> {
    let (flag, _) = storage_on_a_fixed_port()?;
    let mut world = World::with_flags(&[&flag])?;
    let shared = world.git.repo("shared")?;
    let share = |world: &World, value| {
        let manifest = world.fill(&config_map("shared", value));
        shared.write("shared.yaml", manifest)?.commit("Share")
    };
    share(&world, "1")?;
    let spec = json!({"url": shared.url(), "ref": {"branch": "main"}});
    world.apply(&git_repository("shared", spec))?;
    world.patch(
        "gitrepo/repo",
        "spec: {ignore: ignored.yaml, include: [{repository: {name: shared}, toPath: app/base}]}",
    )?;
    world.write("app/ignored.yaml", &config_map("ignored", "1"))?;
    world.deploy(&config_map("a", "1"), "")?;

    // Neither the branches nor the spec are what the artifact was made from.
    world.patch(
        "gitrepo/repo",
        "spec: {suspend: true, ignore: all.yaml, include: null}",
    )?;
    let before = world.reconcile("gitrepo/repo")?;
    let later = world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
    let moved = share(&world, "2")?;
    world.request("gitrepo/shared")?;
    world.fetched("shared", &moved)?;

    world.git.stop();
    world.start_weir(&[&flag, "--max-retry-delay=1s"])?;
    let failing = world.reports("gitrepo/repo", "GitOperationFailed", "unable to clone")?;
    assert_eq!(artifact(&failing), artifact(&before));
    world.run("delete cm a shared")?;
    world.git.restart()?;
    let after = world.fetched("repo", text(&artifact(&before)["revision"]))?;
    assert_eq!(artifact(&after), artifact(&before));
    assert_eq!(files_in(&after)?, ["app/all.yaml", "app/base/shared.yaml"]);
    world.until("cm/shared", Value::is_object)?;
    world.applied("app", text(&artifact(&before)["revision"]))?;
    assert_eq!(world.config_maps()?, "a=1 shared=1");

    // Other files under the old revision would prune what was never removed.
    world.patch("gitrepo/shared", "spec: {ignore: shared.yaml}")?;
    world.fetched("shared", &moved)?;
    world.start_weir(&[])?;
    world.fails("gitrepo/repo", "NoArtifact", "its files have changed")?;
    world.fails("ks/app", "ArtifactFailed", "")?;
    assert_eq!(world.config_maps()?, "a=1 shared=1");

    world.patch("gitrepo/repo", "spec: {suspend: false, ignore: null}")?;
    world.applied("app", &later).map(drop)
}
