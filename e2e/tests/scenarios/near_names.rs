//! A message about something absent names what was probably meant.

use anyhow::Result;

use crate::releases::bed::*;

#[test]
fn a_kustomization_is_told_what_it_may_have_meant() -> Result<()> {
    let world = World::new()?;
    world.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: $NS}, data: {region: eu}}")?;
    let manifest = |name: &str, value: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: $NS}}, data: {{key: '{value}'}}}}\n"
        )
    };
    world.push(&[(
        "app/all.yaml",
        &(manifest("a", "${regoin}") + &manifest("b", "${zone} ${regoin}")),
    )])?;
    world.kustomize("infra", "suspend: true")?;
    for (spec, reason, part) in [
        (
            "sourceRef: {kind: GitRepository, name: reop}",
            "ArtifactFailed",
            "did you mean `repo`?",
        ),
        (
            "dependsOn: [{name: infar}]",
            "DependencyNotReady",
            "did you mean `infra`?",
        ),
        (
            "postBuild: {substituteFrom: [{kind: ConfigMap, name: setings}]}",
            "BuildFailed",
            "did you mean `settings`?",
        ),
        (
            "postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}",
            "BuildFailed",
            "\"regoin\" (did you mean `region`?), \"zone\"; set it",
        ),
    ] {
        world.kustomize("app", spec)?;
        world.reports("ks/app", reason, part)?;
    }
    Ok(())
}

#[test]
fn so_is_a_release() -> Result<()> {
    let bed = Bed::new()?;
    bed.apply("{apiVersion: v1, kind: Secret, metadata: {name: settings, namespace: $NS}}")?;
    bed.release("valuesFrom: [{kind: Secret, name: setings}]")?;
    bed.reports("hr/app", "ValuesError", "did you mean `settings`?")?;
    bed.release(
        "chart: {spec: {chart: charts/web, sourceRef: {kind: GitRepository, name: reop}}}",
    )?;
    bed.reports("hr/app", "SourceNotReady", "did you mean `repo`?")
        .map(drop)
}
