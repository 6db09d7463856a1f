//! Beside the rest of Flux: artifacts that others publish, and events that others relay.

use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::net::{FileServer, Listener, Response, http_handler};
use weir_e2e::process;

use crate::releases::bed::helm_release;
use crate::world::*;

pub(crate) fn digest(bytes: &[u8]) -> String {
    format!(
        "sha256:{}",
        hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
    )
}

/// Serves a tarball of one ConfigMap, and returns the `status.artifact` that describes it.
fn publish(world: &World, files: &FileServer, name: &str, value: &str) -> Result<Value> {
    let dir = tempfile::tempdir()?;
    std::fs::write(
        dir.path().join("a.yaml"),
        world.fill(&config_map(name, value)),
    )?;
    let tarball = process::output(
        Command::new("tar")
            .args(["-czf", "-", "."])
            .current_dir(&dir),
        b"",
    )?
    .stdout;
    serve(files, name, value, &tarball)
}

fn serve(files: &FileServer, name: &str, value: &str, tarball: &[u8]) -> Result<Value> {
    let path = format!("{name}/{value}.tar.gz");
    Ok(json!({
        "url": files.put(&path, tarball)?,
        "path": path,
        "digest": digest(tarball),
        "revision": format!("v{value}"),
        "lastUpdateTime": "2020-01-01T00:00:00Z",
        "metadata": {"org.opencontainers.image.revision": "origin"},
    }))
}

fn announce(world: &World, source: &str, artifact: &Value) -> Result<()> {
    world.patch(
        &format!("{source} --subresource=status"),
        &json!({"status": {"artifact": artifact}}).to_string(),
    )
}

#[test]
fn every_kind_of_source_is_consumed_by_its_artifact() -> Result<()> {
    let mut world = World::alone(crate::flux_cli::cluster_with_flux_crds)?;
    world.start_weir(&["--sources=flux", "--feature-gates=ExternalArtifact=true"])?;
    let files = FileServer::start()?;
    for (kind, spec) in [
        (
            "GitRepository",
            json!({"interval": "1h", "url": world.repo.url()}),
        ),
        (
            "OCIRepository",
            json!({"interval": "1h", "url": "oci://127.0.0.1/app"}),
        ),
        (
            "Bucket",
            json!({"interval": "1h", "bucketName": "app", "endpoint": "127.0.0.1"}),
        ),
        ("ExternalArtifact", json!({})),
    ] {
        let name = kind.to_lowercase();
        let source = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        world.apply(&source.to_string())?;
        world.kustomize(
            &name,
            &format!("{{path: ., sourceRef: {{kind: {kind}, name: {name}}}}}"),
        )?;
        for value in ["1", "2"] {
            announce(
                &world,
                &format!("{name}/{name}"),
                &publish(&world, &files, &name, value)?,
            )?;
            let applied = world.applied(&name, &format!("v{value}"))?;
            assert_eq!(applied["status"]["lastAppliedOriginRevision"], "origin");
        }
    }
    assert_eq!(
        world.config_maps()?,
        "bucket=2 externalartifact=2 gitrepository=2 ocirepository=2"
    );
    assert_eq!(world.git.listings(), 0);

    let downloads = files.requests();
    world.reconcile("ks/bucket")?;
    assert_eq!(files.requests(), downloads);

    let mut forged = publish(&world, &files, "bucket", "3")?;
    forged["digest"] = digest(b"other").into();
    announce(&world, "bucket/bucket", &forged)?;
    world.fails("ks/bucket", "ArtifactFailed", "digest")?;
    forged["url"] = files.url("absent").into();
    announce(&world, "bucket/bucket", &forged)?;
    world.fails(
        "ks/bucket",
        "ArtifactFailed",
        "Source is not ready, artifact not found, retrying in 30s",
    )?;

    // Knowing a digest is not enough to be served from the cache.
    let mut guessed = world.get("ocirepository/ocirepository")?["status"]["artifact"].clone();
    guessed["url"] = files.url("absent").into();
    announce(&world, "externalartifact/externalartifact", &guessed)?;
    world.fails(
        "ks/externalartifact",
        "ArtifactFailed",
        "artifact not found",
    )?;

    world.start_weir(&["--sources=flux"])?;
    world
        .fails(
            "ks/externalartifact",
            "AccessDenied",
            "ExternalArtifact feature gate is disabled",
        )
        .map(drop)
}

#[test]
fn a_release_follows_the_chart_of_an_external_artifact() -> Result<()> {
    let mut world = World::alone(crate::flux_cli::cluster_with_flux_crds)?;
    let definition = include_str!("../../../config/crd/helmreleases.yaml");
    world.kubectl.run_on("create", definition)?;
    world.run("wait --for=condition=Established crd --all")?;
    world.start_weir(&["--feature-gates=ExternalArtifact=true"])?;
    let (files, packer) = (FileServer::start()?, HelmRepo::start()?);
    world.apply("{apiVersion: source.toolkit.fluxcd.io/v1, kind: ExternalArtifact, metadata: {name: web}, spec: {}}")?;
    world.apply(&helm_release(
        "app",
        "chartRef: {kind: ExternalArtifact, name: web}",
    ))?;
    for (version, reason) in [("1.0.0", "InstallSucceeded"), ("2.0.0", "UpgradeSucceeded")] {
        let template = world.fill(&config_map("app", version));
        let package = packer.package("web", version, &[("templates/a.yaml", &template)])?;
        let artifact = serve(&files, "web", version, &std::fs::read(package)?)?;
        announce(&world, "externalartifact/web", &artifact)?;
        world.reports("hr/app", reason, version)?;
        assert_eq!(world.config_maps()?, format!("app={version}"));
    }
    Ok(())
}

#[test]
fn git_is_left_to_source_controller_while_it_is_there() -> Result<()> {
    let mut world = World::new()?;
    world.fetched("repo", "main@")?;
    world.apply(&crate::operating::held_lease(
        "source-controller-leader-election",
    ))?;
    for mode in ["--sources=auto", "--sources=builtin"] {
        world.start_weir(&[mode])?;
        let listings = world.git.listings();
        let files = FileServer::start()?;
        announce(
            &world,
            "gitrepo/repo",
            &publish(&world, &files, "a", &mode[10..])?,
        )?;
        world.kustomize("app", "path: .")?;
        world.applied("app", &format!("v{}", &mode[10..]))?;
        assert_eq!(world.git.listings(), listings);
    }
    world.run("delete lease source-controller-leader-election")?;
    world.update(&config_map("a", "git")).map(drop)
}

#[test]
fn a_stop_posts_what_waits_for_notification_controller() -> Result<()> {
    let received = Arc::new(Mutex::new(String::new()));
    let (inbox, log) = (received.clone(), Arc::new(OnceLock::new()));
    let is_stopping = {
        let log = log.clone();
        move || {
            let lines = log.get().and_then(|log| std::fs::read_to_string(log).ok());
            lines.is_some_and(|lines| lines.contains("stopping"))
        }
    };
    let receiver = Listener::start(http_handler(move |request| {
        until("the stop", &is_stopping)?;
        *inbox.lock().unwrap() += str::from_utf8(&request.body)?;
        Ok(Response::new(202, ""))
    }))?;
    let mut world = World::with_flags(&[&format!("--events-addr=http://{}/", receiver.address())])?;
    log.get_or_init(|| world.dir.path().join("weir/weir.log"));
    world.deploy(&config_map("a", "1"), "")?;
    assert!(world.weir.take().unwrap().terminate()?.success());
    assert!(received.lock().unwrap().contains("ReconciliationSucceeded"));
    Ok(())
}

#[test]
fn events_are_posted_for_notification_controller() -> Result<()> {
    let received = Arc::new(Mutex::new(Vec::<Value>::new()));
    let inbox = received.clone();
    let receiver = Listener::start(http_handler(move |request| {
        let mut inbox = inbox.lock().unwrap();
        inbox.push(serde_json::from_slice(&request.body)?);
        Ok(Response::new(if inbox.len() == 1 { 503 } else { 202 }, ""))
    }))?;
    let world = World::with_flags(&[&format!("--events-addr=http://{}/", receiver.address())])?;
    world.kustomize("app", "")?;
    world.run("annotate ks/app event.toolkit.fluxcd.io/env=prod")?;
    let revision = &world.update(&config_map("a", "1"))?["status"]["lastAppliedRevision"];
    world.reconcile("gitrepo/repo")?;

    let finished = eventually(|| {
        let is_success = |event: &&Value| event["reason"] == "ReconciliationSucceeded";
        received
            .lock()
            .unwrap()
            .iter()
            .find(is_success)
            .cloned()
            .context("no success was posted")
    })?;
    assert_eq!(
        finished["metadata"],
        json!({
            "kustomize.toolkit.fluxcd.io/revision": revision,
            "kustomize.toolkit.fluxcd.io/commit_status": "update",
            "event.toolkit.fluxcd.io/env": "prod",
        })
    );
    assert_eq!(
        (
            text(&finished["severity"]),
            text(&finished["involvedObject"]["name"])
        ),
        ("info", "app")
    );
    assert_eq!(finished["reportingController"], "kustomize-controller");
    let all = received.lock().unwrap();
    assert_eq!(all[0], all[1], "a refused post is repeated");
    assert!(all.iter().any(|event| event["reason"] == "NewArtifact"));
    assert!(
        all.iter()
            .all(|event| event["reason"] != "GitOperationSucceeded")
    );
    Ok(())
}
