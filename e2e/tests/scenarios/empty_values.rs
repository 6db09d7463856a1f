//! Which empty values take a field from another writer.

use anyhow::Result;
use serde_json::json;

use crate::world::*;

#[test]
fn empty_rules_are_enforced_unless_they_are_aggregated() -> Result<()> {
    let world = World::new()?;
    let role = |kind: &str, name: &str, rest: &str| {
        format!(
            "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: {kind}, metadata: {{name: {name}}}, {rest}}}\n"
        )
    };
    let rules = "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]";
    world.apply_as("other", &role("Role", "r", rules))?;
    world.apply(&role("ClusterRole", "$NS-part, labels: {of: $NS}", rules))?;
    let aggregated =
        "rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {of: $NS}}]}";
    let manifests =
        role("Role", "r, namespace: $NS", "rules: []") + &role("ClusterRole", "$NS", aggregated);
    world.deploy(&manifests, "")?;
    let emptied = world.get("role/r")?;
    assert_eq!(emptied["rules"], json!(null));

    let filled = world.until("clusterrole/$NS", |live| live["rules"][0].is_object())?;
    world.reconcile("ks/app")?;
    assert_eq!(world.get("clusterrole/$NS")?, filled);
    assert_eq!(world.get("role/r")?, emptied);
    Ok(())
}

#[test]
fn an_empty_value_leaves_what_a_controller_filled_in() -> Result<()> {
    let world = World::new()?;
    let service = "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS},
        spec: {type: LoadBalancer, loadBalancerIP: '', selector: {}, ports: [{port: 80, nodePort: 0}]}}";
    world.deploy(service, "")?;
    world.patch(
        "svc/web --field-manager=balancer",
        "spec: {loadBalancerIP: 192.0.2.7, selector: {app: web}}",
    )?;
    world.reconcile("ks/app")?;
    let spec = &world.get("svc/web")?["spec"];
    assert_eq!(spec["loadBalancerIP"], "192.0.2.7");
    assert_eq!(spec["selector"], json!({"app": "web"}));
    Ok(())
}
