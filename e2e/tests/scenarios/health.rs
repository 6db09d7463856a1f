//! `wait`, `healthChecks` and `healthCheckExprs`. With no kubelet, the tests say when pods are ready.

use anyhow::Result;

use crate::world::*;

fn waiting_for(world: &World, name: &str, part: &str) -> Result<()> {
    let live = world.reports(&format!("ks/{name}"), "Progressing", part)?;
    assert_eq!(condition(&live, "Ready")["status"], "Unknown");
    assert_eq!(condition(&live, "Healthy")["status"], "Unknown");
    assert!(
        text(&condition(&live, "Reconciling")["message"])
            .starts_with("Running health checks for revision ")
    );
    Ok(())
}

#[test]
fn a_wait_names_its_blocker_and_holds_no_worker() -> Result<()> {
    let world = World::with_flags(&["--concurrent=1"])?;
    let revision = world.push(&[
        ("web/web.yaml", DEPLOYMENT),
        ("other/a.yaml", &config_map("a", "1")),
    ])?;
    world.kustomize("web", "wait: true")?;
    waiting_for(&world, "web", "Deployment/$NS/web: 0 of 2 pods are ready")?;
    let outdated =
        "{apiVersion: rbac.authorization.k8s.io/v1beta1, kind: ClusterRole, name: admin}";
    world.kustomize("other", &format!("healthChecks: [{outdated}]"))?;
    world.applied("other", &revision)?;

    // A running check finishes.
    world.patch("ks/web", "spec: {suspend: true}")?;
    for pod in world.run("get pods -o name")?.lines() {
        world.patch(
            &format!("{pod} --subresource=status"),
            "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}",
        )?;
    }
    let web = world.until("ks/web", |live| live["status"]["observedGeneration"] == 2)?;
    assert!(text(&condition(&web, "Healthy")["message"]).starts_with("Health check passed in "));
    world.event("Health check passed in ")?;

    world.kustomize("web", "suspend: false")?;
    assert!(condition(&world.applied("web", &revision)?, "Healthy").is_null());
    Ok(())
}

#[test]
fn a_new_revision_interrupts_a_wait() -> Result<()> {
    let world = World::new()?;
    world.push(&[("app/all.yaml", DEPLOYMENT)])?;
    world.kustomize("app", "wait: true")?;
    waiting_for(&world, "app", "Deployment/$NS/web")?;
    world.update(&config_map("a", "1"))?;
    let canceled = world.event("new reconciliation triggered by GitRepository/$NS/repo")?;
    assert_eq!(canceled["reason"], "HealthCheckCanceled");
    Ok(())
}

#[test]
fn a_wait_ends_at_the_timeout() -> Result<()> {
    let world = World::new()?;
    let revision = world.push(&[("app/all.yaml", &config_map("a", "1"))])?;
    world.kustomize(
        "app",
        "{timeout: 1s, healthChecks: [{kind: Deployment, name: absent, namespace: $NS}]}",
    )?;
    let message = world.fails(
        "ks/app",
        "HealthCheckFailed",
        "timeout waiting for: [Deployment/$NS/absent status: 'NotFound']",
    )?;
    assert!(
        message.starts_with("health check failed after 3"),
        "{message}"
    );
    let app = world.get("ks/app")?;
    assert_eq!(condition(&app, "Healthy")["status"], "False");
    assert_eq!(app["status"]["lastAttemptedRevision"], *revision);
    assert!(app["status"]["lastAppliedRevision"].is_null());
    assert_eq!(
        app["status"]["history"][0]["lastReconciledStatus"],
        "HealthCheckFailed"
    );
    Ok(())
}

#[test]
fn expressions_judge_a_custom_kind() -> Result<()> {
    let world = World::new()?;
    let revision = world.push(&[("app/crd.yaml", WIDGET_CRD), ("app/widget.yaml", WIDGET)])?;
    let rule = "{apiVersion: $NS.test/v1, kind: Widget, failed: status.phase == 'Down', current: status.phase == 'Up'}";
    world.kustomize(
        "app",
        &format!("{{wait: true, retryInterval: 1s, healthCheckExprs: [{rule}]}}"),
    )?;
    waiting_for(&world, "app", "Widget/$NS/one")?;
    world.patch(
        "widgets.$NS.test/one --field-manager=operator",
        "status: {phase: Down}",
    )?;
    world.fails(
        "ks/app",
        "HealthCheckFailed",
        "failed early due to stalled resources: [Widget/$NS/one status: 'Failed']",
    )?;
    world.patch(
        "widgets.$NS.test/one --field-manager=operator",
        "status: {phase: Up}",
    )?;
    world.applied("app", &revision)?;

    world.kustomize("app", &format!("healthCheckExprs: [{rule}, {rule}]"))?;
    world
        .fails("ks/app", "InvalidCELExpression", "Widget")
        .map(drop)
}

#[test]
fn a_parent_waits_for_its_children_and_not_for_itself() -> Result<()> {
    let world = World::new()?;
    let parent = kustomization("app", "wait: true");
    world.push(&[(
        "app/all.yaml",
        &(parent.clone() + &kustomization("child", "")),
    )])?;
    world.apply(&parent)?;
    waiting_for(
        &world,
        "app",
        "Kustomization/$NS/child: kustomization path not found",
    )?;
    let revision = world.push(&[("child/a.yaml", &config_map("a", "1"))])?;
    world.applied("app", &revision)?;
    world.reconcile("ks/app")?;
    assert_eq!(
        world.get("ks/child")?["metadata"]["finalizers"][0],
        "finalizers.fluxcd.io"
    );
    Ok(())
}
