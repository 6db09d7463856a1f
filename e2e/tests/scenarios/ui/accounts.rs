//! Kubernetes' RBAC is the page's only authority.

use anyhow::Result;

use super::Visit;
use crate::world::*;

const ACCOUNT: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: viewer}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: viewer}
roleRef: {kind: Role, name: viewer}
subjects: [{kind: ServiceAccount, name: viewer}]
";

const ROLE: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: viewer}
rules:
- {apiGroups: [kustomize.toolkit.fluxcd.io, source.toolkit.fluxcd.io], resources: ['*'], verbs: [get, list, watch]}
- {apiGroups: [''], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], resourceNames: [own], verbs: [patch]}
";

#[test]
fn an_account_of_one_namespace_gets_a_working_page() -> Result<()> {
    let world = World::new()?;
    let other =
        "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: $NS}}";
    world.deploy(&(config_map("a", "1") + other), "")?;
    world.kustomize(
        "own",
        "{suspend: true, prune: false, dependsOn: [{name: base, namespace: elsewhere}]}",
    )?;
    world.apply(ACCOUNT)?;
    let mut kubeconfig = yaml(
        &world
            .cluster()
            .kubeconfig_with(world.run("create token viewer")?.trim())?,
    );
    kubeconfig["contexts"][0]["context"]["namespace"] = world.ns.clone().into();
    let file = world.dir.path().join("viewer");
    std::fs::write(&file, kubeconfig.to_string())?;

    let page = Visit::new(&world, &file, world.dir.path(), &[])?;
    page.shows("h1", "Access is refused")?;
    page.shows(".message", "cannot list resource \"kustomizations\"")?;
    page.inspect("refused")?;

    world.apply(ROLE)?;
    page.shows(
        ".heading",
        &world.fill("Only the namespace $NS is shown. Your account may not list HelmRelease."),
    )?;
    page.shows("#all", "Hidden elsewhere/base")?;
    page.click("#all", &world.fill("$NS/app"))?;
    page.shows(
        "#actions .why",
        &world.fill("Your account may not patch Kustomization/$NS/app."),
    )?;
    assert_eq!(
        page.text("#actions [aria-disabled][aria-describedby]")?,
        "Reconcile Reconcile with source Suspend"
    );
    page.click("#tabs", "Objects")?;
    page.shows("#objects", &world.fill("Healthy ConfigMap $NS/a"))?;
    page.shows("#objects", "cannot list resource \"serviceaccounts\"")?;
    page.inspect("disabled")?;
    page.click("#tabs", "Events")?;
    page.shows("#events", "The Events cannot be read.")?;

    // The API server refuses what the page would not have offered.
    let form = format!(
        "action=Suspend&uid={}",
        text(&world.get("ks/app")?["metadata"]["uid"])
    );
    let target = format!("/resources/Kustomization/$NS/app?token={}", page.ui.token);
    page.ui.ask("POST", &world.fill(&target), &[], &form)?;
    page.shows("#outcome", "cannot patch resource")?;
    assert_ne!(world.get("ks/app")?["spec"]["suspend"], true);

    page.follow("/resources/Kustomization/$NS/own")?;
    page.click("#actions", "Resume")?;
    page.shows("#outcome", "Resumed.")?;
    page.follow("/resources/Kustomization/elsewhere/base")?;
    page.shows("h1", "It is hidden").map(drop)
}
