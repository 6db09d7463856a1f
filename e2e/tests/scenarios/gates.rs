//! Flags and feature gates that change how a run goes.

use anyhow::Result;

use crate::world::*;

#[test]
fn a_custom_stage_is_applied_before_the_last() -> Result<()> {
    let world = World::with_flags(&["--custom-apply-stage-kinds=batch/Job,ConfigMap"])?;
    let invalid = DEPLOYMENT.replace("replicas: 2", "replicas: -1");
    world.push(&[("app/all.yaml", &(invalid + &config_map("a", "1")))])?;
    world.kustomize("app", "")?;
    world
        .fails(
            "ks/app",
            "ReconciliationFailed",
            "\nConfigMap/$NS/a created",
        )
        .map(drop)
}

#[test]
fn gates_tighten_dependencies_and_loosen_health_checks() -> Result<()> {
    let mut world = World::new()?;
    let revision = world.push(&[("app/a.yaml", ""), ("check/a.yaml", "")])?;
    world.kustomize(
        "stalled",
        "healthCheckExprs: [{apiVersion: v1, kind: Pod, current: '('}]",
    )?;
    world.kustomize("app", "dependsOn: [{name: stalled, readyExpr: 'true'}]")?;
    let check = |name| {
        format!(
            "{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, name: {name}, namespace: $NS}}"
        )
    };
    world.kustomize(
        "check",
        &format!("healthChecks: [{}, {}]", check("stalled"), check("absent")),
    )?;
    world.applied("app", &revision)?;
    world.fails("ks/check", "HealthCheckFailed", "failed early")?;

    world.start_weir(&["--feature-gates=AdditiveCELDependencyCheck=true,DisableFailFastBehavior=true,DirectSourceFetch=true"])?;
    world.fails("ks/app", "DependencyNotReady", "is not ready")?;
    world
        .reports("ks/check", "Progressing", "(and 1 more)")
        .map(drop)
}

#[test]
fn managed_fields_can_be_moved_to_the_manifests_version() -> Result<()> {
    let world = World::with_flags(&["--feature-gates=MigrateAPIVersion=true"])?;
    let scaler = "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: $NS},
        spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}";
    world.apply_as("old", scaler)?;
    world.deploy(&scaler.replace("autoscaling/v1", "autoscaling/v2"), "")?;
    let versions = world.run("get hpa/web -o jsonpath={.metadata.managedFields[*].apiVersion}")?;
    assert_eq!(versions, "autoscaling/v2 autoscaling/v2");
    Ok(())
}
