//! Each failure gives one short cause, deletes nothing, and clears once it is fixed.

use anyhow::Result;
use serde_json::json;
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::git::{Auth, GitServer};

use crate::world::*;

#[test]
fn a_broken_commit_names_its_line() -> Result<()> {
    let world = World::new()?;
    let good = world.deploy(&config_map("a", "1"), "")?;
    let broken = world.push(&[(
        "app/all.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: a: b\n",
    )])?;
    world.fails("ks/app", "BuildFailed", "app/all.yaml:3")?;
    let app = world.get("ks/app")?;
    assert_eq!(app["status"]["lastAttemptedRevision"], *broken);
    assert_eq!(
        app["status"]["lastAppliedRevision"],
        good["status"]["lastAppliedRevision"]
    );
    assert_eq!(
        condition(&app, "Reconciling")["reason"],
        "ProgressingWithRetry"
    );
    assert_eq!(world.event("app/all.yaml:3")?["type"], "Warning");
    assert!(
        world
            .run("wait --for=condition=Ready --timeout=0 ks/app")
            .is_err()
    );
    assert_eq!(world.config_maps()?, "a=1");

    let app = world.update(&config_map("a", "2"))?;
    assert!(condition(&app, "Reconciling").is_null());
    Ok(())
}

#[test]
fn refused_objects_are_reported_together_and_nothing_is_written() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("old", "1"), "")?;
    world.push(&[
        ("app/all.yaml", &config_map("new", "1")),
        (
            "app/web.yaml",
            &DEPLOYMENT.replace("replicas: 2", "replicas: -1"),
        ),
        ("app/widget.yaml", WIDGET),
        (
            "app/lost.yaml",
            &config_map("lost", "1").replace("namespace: $NS,", ""),
        ),
    ])?;
    let message = world.fails(
        "ks/app",
        "ReconciliationFailed",
        "Deployment/$NS/web dry-run failed (Invalid): ",
    )?;
    for part in [
        "(app/web.yaml:7)",
        "no matches for kind \"Widget\"",
        "ConfigMap/lost namespace not specified",
    ] {
        assert!(message.contains(part), "{message}");
    }
    assert_eq!(world.config_maps()?, "old=1");
    Ok(())
}

#[test]
fn a_wrong_path_prunes_nothing() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("a", "1"), "")?;
    world.patch("ks/app", "spec: {path: ./typo}")?;
    world.fails("ks/app", "ArtifactFailed", "kustomization path not found: ")?;
    assert_eq!(world.get("ks/app")?["status"]["observedGeneration"], 1);
    assert_eq!(world.config_maps()?, "a=1");

    let revision = world.push(&[("typo/b.yaml", &config_map("b", "1"))])?;
    world.applied("app", &revision)?;
    assert_eq!(world.config_maps()?, "b=1");
    Ok(())
}

#[test]
fn a_failure_is_retried_at_the_retry_interval() -> Result<()> {
    let world = World::new()?;
    let revision = world.push(&[(
        "app/a.yaml",
        &config_map("a", "1").replace("$NS", "$NS-late"),
    )])?;
    world.kustomize("app", "retryInterval: 1s")?;
    world.fails(
        "ks/app",
        "ReconciliationFailed",
        "ConfigMap/$NS-late/a not found: namespaces",
    )?;
    world.run("create namespace $NS-late")?;
    world.applied("app", &revision).map(drop)
}

#[test]
fn a_refused_credential_clears_when_the_secret_is_mended() -> Result<()> {
    let world = World::serving(GitServer::http(Auth::Basic("git", "right-password"))?, &[])?;
    world.deploy(&config_map("a", "1"), "")?;
    world.patch("secret/git", "stringData: {password: wrong-password}")?;
    let revision = world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
    let repo = world.until("gitrepo/repo", |live| {
        condition(live, "FetchFailed")["status"] == "True"
    })?;
    assert_eq!(condition(&repo, "Ready")["status"], "False");
    assert!(repo["status"]["artifact"].is_object());
    assert!(!(repo.to_string() + &world.log()).contains("wrong-password"));
    assert_eq!(world.config_maps()?, "a=1");

    world.patch("secret/git", "stringData: {password: right-password}")?;
    world.applied("app", &revision)?;
    assert!(condition(&world.get("gitrepo/repo")?, "FetchFailed").is_null());
    Ok(())
}

#[test]
fn an_unreachable_server_clears_when_it_is_back() -> Result<()> {
    let mut world = World::new()?;
    world.deploy(&config_map("a", "1"), "")?;
    world.git.stop();
    let revision = world.push(&[("app/all.yaml", &config_map("b", "1"))])?;
    world.fails(
        "gitrepo/repo",
        "GitOperationFailed",
        "failed to checkout and determine revision: ",
    )?;
    assert_eq!(
        condition(&world.reconcile("ks/app")?, "Ready")["status"],
        "True"
    );

    // With its cache gone too, it has nothing to build from, and must still delete nothing.
    world.start_weir(&[])?;
    world.fails("ks/app", "ArtifactFailed", "artifact not found")?;
    assert_eq!(world.config_maps()?, "a=1");

    world.git.restart()?;
    world.applied("app", &revision)?;
    assert_eq!(world.config_maps()?, "b=1");
    Ok(())
}

#[test]
fn a_missing_source_is_awaited() -> Result<()> {
    let world = World::new()?;
    let revision = world.push(&[("app/a.yaml", &config_map("a", "1"))])?;
    world.kustomize("app", "sourceRef: {kind: GitRepository, name: later}")?;
    world.fails(
        "ks/app",
        "ArtifactFailed",
        "GitRepository.source.toolkit.fluxcd.io \"later\" not found",
    )?;
    world.apply(&git_repository(
        "later",
        json!({"url": world.repo.url(), "ref": {"branch": "absent"}}),
    ))?;
    world.fails("gitrepo/later", "GitOperationFailed", "absent")?;
    world.fails(
        "ks/app",
        "ArtifactFailed",
        "Source artifact not found, retrying in 30s",
    )?;
    world.patch("gitrepo/later", "spec: {ref: {branch: main}}")?;
    world.applied("app", &revision).map(drop)
}

#[test]
fn an_undecodable_object_stops_no_other() -> Result<()> {
    let mut world = World::alone(ControlPlane::with_crds)?;
    // As under the CRD of a later Flux.
    let pointer = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/novelty";
    let patch = json!([{"op": "add", "path": pointer, "value": {"type": "string"}}]);
    world.run(&format!(
        "patch crd kustomizations.kustomize.toolkit.fluxcd.io --type=json -p {patch}"
    ))?;
    world.kustomize("aeon", "interval: 99999999999999999999h")?;
    eventually(|| world.kustomize("future", "novelty: something"))?;
    world.start_weir(&[])?;

    world.deploy(&config_map("a", "1"), "")?;
    world.fails("ks/aeon", "InvalidSpec", "spec.interval: ")?;
    world.fails(
        "ks/future",
        "UnsupportedField",
        "spec.novelty is not supported",
    )?;
    world.kustomize("aeon", "{interval: 1h, path: app/.., prune: false}")?;
    world.applied("aeon", "main@")?;

    world.kustomize("future", "interval: 99999999999999999999h")?;
    world.run("delete ks/future --timeout=90s").map(drop)
}

#[test]
fn an_inventory_too_large_to_store_is_refused_before_any_write() -> Result<()> {
    let world = World::new()?;
    let manifests: String = (0..5000)
        .map(|number| config_map(&format!("{number:0>253}"), "1"))
        .collect();
    world.push(&[("app/all.yaml", &manifests)])?;
    world.kustomize("app", "")?;
    world.fails("ks/app", "ReconciliationFailed", "split this Kustomization")?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

#[test]
fn names_stay_inside_their_part_of_a_request() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("a", "1"), "")?;
    world.kustomize("source", "{path: app, sourceRef: {kind: GitRepository, name: x, namespace: '$NS/gitrepositories/repo?'}}")?;
    world.kustomize(
        "dependent",
        "{path: app, dependsOn: [{name: x, namespace: '$NS/kustomizations/app?'}]}",
    )?;
    world.kustomize("object", "{path: app, targetNamespace: '$NS/secrets/git?'}")?;
    world.fails("ks/source", "ArtifactFailed", "")?;
    world.fails("ks/dependent", "DependencyNotReady", "not found")?;
    world
        .fails("ks/object", "ReconciliationFailed", "is not a valid name")
        .map(drop)
}

#[test]
#[cfg(debug_assertions)]
fn a_panic_fails_one_kustomization_until_its_cause_is_gone() -> Result<()> {
    let world = World::with_flags(&["--concurrent=1"])?;
    world.write("buggy/all.yaml", &config_map("b", "1"))?;
    world.kustomize("buggy", "path: weir.gitops/panic")?;
    world.fails("ks/buggy", "InternalError", "because of a bug")?;
    world.deploy(&config_map("a", "1"), "")?;
    world.kustomize("buggy", "")?;
    world.applied("buggy", "")?;
    assert_eq!(world.config_maps()?, "a=1 b=1");
    Ok(())
}
