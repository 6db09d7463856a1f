//! `dependsOn`. The timer is set to an hour, so only being woken can pass these.

use anyhow::Result;

use crate::world::*;

const NO_POLLING: &str = "--requeue-dependency=1h";

#[test]
fn a_dependent_waits_for_the_same_revision_to_be_ready() -> Result<()> {
    let world = World::with_flags(&[NO_POLLING])?;
    let first = world.push(&[
        ("app/a.yaml", &config_map("app", "1")),
        ("base/a.yaml", &config_map("base", "1")),
    ])?;
    world.kustomize("app", "dependsOn: [{name: base}]")?;
    world.fails(
        "ks/app",
        "DependencyNotReady",
        "dependency '$NS/base' not found: ",
    )?;
    world.event("Dependencies do not meet ready condition, retrying in 1h0m0s")?;
    world.kustomize("base", "path: typo")?;
    world.fails(
        "ks/app",
        "DependencyNotReady",
        "dependency '$NS/base' is not ready",
    )?;
    assert_eq!(world.config_maps()?, "");
    world.kustomize("base", "")?;
    world.applied("app", &first)?;

    world.patch("ks/base", "spec: {suspend: true}")?;
    let second = world.push(&[("app/a.yaml", &config_map("app", "2"))])?;
    world.fails(
        "ks/app",
        "DependencyNotReady",
        "dependency '$NS/base' revision is not up to date",
    )?;
    assert_eq!(world.config_maps()?, "app=1 base=1");
    world.patch("ks/base", "spec: {suspend: false}")?;
    world.applied("app", &second).map(drop)
}

#[test]
fn a_ready_expression_replaces_the_check() -> Result<()> {
    let world = World::with_flags(&[NO_POLLING])?;
    let revision = world.push(&[("app/a.yaml", &config_map("app", "1"))])?;
    world.kustomize("base", "path: typo")?;
    let depending =
        |expression: &str| format!("dependsOn: [{{name: base, readyExpr: \"{expression}\"}}]");
    world.kustomize(
        "app",
        &depending("dep.metadata.?labels.next.orValue('') == self.metadata.name"),
    )?;
    world.fails(
        "ks/app",
        "DependencyNotReady",
        "is not ready according to readyExpr eval",
    )?;
    world.run("label ks/base next=app")?;
    world.applied("app", &revision)?;

    world.kustomize("app", &depending("deps.ready"))?;
    let stalled = world.reports(
        "ks/app",
        "InvalidCELExpression",
        "Reconciliation failed terminally",
    )?;
    assert_eq!(condition(&stalled, "Stalled")["status"], "True");
    assert_eq!(
        stalled["status"]["observedGeneration"],
        stalled["metadata"]["generation"]
    );
    Ok(())
}

#[test]
fn a_cycle_is_named_and_holds_up_no_other() -> Result<()> {
    let world = World::with_flags(&[NO_POLLING])?;
    let depending = |name, on| kustomization(name, &format!("dependsOn: [{{name: {on}}}]"));
    world.apply(
        &[
            depending("a", "b"),
            depending("b", "c"),
            depending("c", "a"),
        ]
        .concat(),
    )?;
    world.deploy(&config_map("app", "1"), "")?;
    world
        .fails(
            "ks/a",
            "DependencyNotReady",
            "cycle: $NS/a -> $NS/b -> $NS/c -> $NS/a",
        )
        .map(drop)
}
