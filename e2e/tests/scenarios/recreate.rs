//! `force`, where a trial creation meets the object that it would replace.

use anyhow::Result;
use serde_json::Value;

use crate::world::*;

fn uid(world: &World, object: &str) -> Result<Value> {
    Ok(world.get(object)?["metadata"]["uid"].clone())
}

#[test]
fn a_service_keeps_its_node_port_and_gets_a_new_address() -> Result<()> {
    let world = World::new()?;
    // The server allocates from the upper parts of both ranges.
    let service = |name: &str, address: &str, port: u16| {
        format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: {name}, namespace: $NS}},
            spec: {{type: NodePort, clusterIP: {address}, ports: [{{port: 80, nodePort: {port}}}]}}}}"
        )
    };
    world.apply(&service("other", "10.96.0.73", 30073))?;
    world.deploy(&service("web", "10.96.0.71", 30071), "force: true")?;
    let original = uid(&world, "svc/web")?;
    for (address, port, refused) in [
        ("10.96.0.73", 30071, "10.96.0.73"),
        ("10.69.0.72", 30071, "10.69.0.72"),
        ("10.96.0.74", 30073, "30073"),
    ] {
        world.push(&[("app/all.yaml", &service("web", address, port))])?;
        world.fails("ks/app", "ReconciliationFailed", refused)?;
        assert_eq!(uid(&world, "svc/web")?, original);
    }
    // The port is its own, and no longer fits the type.
    let internal = service("web", "10.96.0.75", 30071).replace("NodePort", "ClusterIP");
    world.push(&[("app/all.yaml", &internal)])?;
    world.fails("ks/app", "ReconciliationFailed", "10.96.0.75")?;
    assert_eq!(uid(&world, "svc/web")?, original);

    world.update(&service("web", "10.96.0.72", 30071))?;
    let spec = &world.get("svc/web")?["spec"];
    assert_eq!(spec["clusterIP"], "10.96.0.72");
    assert_eq!(spec["ports"][0]["nodePort"], 30071);
    Ok(())
}

#[test]
fn an_object_is_replaced_at_its_quota() -> Result<()> {
    let world = World::new()?;
    let frozen = |value| config_map("a", value) + "immutable: true\n";
    world.deploy(&frozen("1"), "force: true")?;
    // The test bed has no quota controller.
    let count = |used: u8| {
        let status =
            format!("status: {{hard: {{configmaps: '1'}}, used: {{configmaps: '{used}'}}}}");
        world.patch("quota/q --subresource=status", &status)
    };
    world.run("create quota q --hard=configmaps=1")?;
    count(1)?;
    until("the quota hold", || {
        world.run("create configmap b --dry-run=server").is_err()
    })?;

    world.push(&[("app/all.yaml", &frozen("2").replace("{key", "{no/good"))])?;
    world.fails("ks/app", "ReconciliationFailed", "no/good")?;
    assert_eq!(world.config_maps()?, "a=1");

    let revision = world.push(&[("app/all.yaml", &frozen("2"))])?;
    world.until("cm/a", Value::is_null)?;
    count(0)?;
    world.applied("app", &revision)?;
    assert_eq!(world.config_maps()?, "a=2");
    Ok(())
}

#[test]
fn admission_may_call_a_field_immutable() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("a", "1"), "force: true")?;
    world.apply(
        "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]
  validations:
  - {expression: \"object.data.key != 'frozen' || oldObject == null\", reason: Forbidden, message: not today}
  - {expression: oldObject == null || object.data == oldObject.data, reason: Forbidden, message: data is immutable}
  - {expression: \"object.data.key != 'typo'\", reason: Forbidden, message: no such value}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}",
    )?;
    until("the policy hold", || {
        world
            .patch("cm/a --dry-run=server", "data: {key: x}")
            .is_err()
    })?;
    for (value, refusal) in [("frozen", "not today"), ("typo", "data is immutable")] {
        world.push(&[("app/all.yaml", &config_map("a", value))])?;
        world.fails("ks/app", "ReconciliationFailed", refusal)?;
        assert_eq!(world.config_maps()?, "a=1");
    }
    world.update(&config_map("a", "2"))?;
    assert_eq!(world.config_maps()?, "a=2");
    Ok(())
}
