//! Valid manifests that the server refuses only for what the live object holds.

use anyhow::Result;
use serde_json::{Value, json};

use crate::world::*;

const SERVICE: &str = "---\n{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS},
    spec: {ports: [{name: web, port: 8080}]}}\n";

fn uid(object: &Value) -> &Value {
    &object["metadata"]["uid"]
}

fn app(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

fn ports(service: &Value) -> Vec<String> {
    let ports = service["spec"]["ports"].as_array().unwrap().iter();
    let mut ports: Vec<_> = ports
        .map(|port| format!("{}={}", text(&port["name"]), port["port"]))
        .collect();
    ports.sort();
    ports
}

#[test]
fn a_default_gives_way_to_a_new_strategy() -> Result<()> {
    let world = World::new()?;
    world.deploy(DEPLOYMENT, "")?;
    world.patch(
        "deploy/web --field-manager=operator",
        "spec: {minReadySeconds: 7}",
    )?;
    let before = world.get("deploy/web")?;
    let recreating = DEPLOYMENT.replace("replicas: 2", "strategy: {type: Recreate}");

    world.push(&[("app/all.yaml", &recreating.replace(": 80", ": -80"))])?;
    world.fails("ks/app", "ReconciliationFailed", "-80")?;
    assert_eq!(world.get("deploy/web")?["spec"], before["spec"]);

    world.update(&recreating.replace("web:1", "web:2"))?;
    let after = world.get("deploy/web")?;
    assert_eq!(uid(&after), uid(&before));
    assert_eq!(after["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(after["spec"]["minReadySeconds"], 7);
    assert_eq!(after["spec"]["replicas"], 1);
    assert_eq!(app(&after)["image"], "web:2");
    let own = managers(&after).into_iter();
    assert_eq!(own.filter(|it| *it == "kustomize-controller").count(), 1);

    world.update(DEPLOYMENT)?;
    assert_eq!(world.get("deploy/web")?["spec"], before["spec"]);
    Ok(())
}

#[test]
fn an_edited_port_is_put_back_beside_anothers() -> Result<()> {
    let world = World::new()?;
    world.deploy(SERVICE, "")?;
    world.apply_as(
        "operator",
        &SERVICE.replace("name: web, port: 8080", "name: metrics, port: 9100"),
    )?;
    let before = world.get("svc/web")?;
    for manager in ["kubectl-edit", "dashboard"] {
        let live = world.get("svc/web")?;
        let mut list = live["spec"]["ports"].as_array().unwrap().iter();
        let index = list.position(|port| port["name"] == "web").unwrap();
        let edit =
            json!([{"op": "replace", "path": format!("/spec/ports/{index}/port"), "value": 9090}]);
        world.run(&format!(
            "patch svc/web --field-manager={manager} --type=json -p {edit}"
        ))?;
        let after = world.until("svc/web", |live| {
            ports(live) == ["metrics=9100", "web=8080"]
                && managers(live) == ["kustomize-controller", "operator"]
        })?;
        assert_eq!(uid(&after), uid(&before));
    }

    // The other's port is no alternative to one that lacks its name.
    world.push(&[("app/all.yaml", &SERVICE.replace("name: web, port", "port"))])?;
    world.fails("ks/app", "ReconciliationFailed", "name: Required value")?;
    assert_eq!(ports(&world.get("svc/web")?), ports(&before));
    Ok(())
}

#[test]
fn one_of_two_alternatives_replaces_the_other_whoever_set_it() -> Result<()> {
    let with = |env: &str, probe: &str, volume: &str| {
        let container = format!("{env}\n        livenessProbe: {{{probe}}}");
        DEPLOYMENT.replace("value: plain}", &container)
            + &format!("      volumes: [{{name: data, {volume}}}]\n")
    };
    let old = with("value: '1'}", "exec: {command: [ok]}", "emptyDir: {}");
    let new = with(
        "valueFrom: {fieldRef: {fieldPath: metadata.name}}}",
        "tcpSocket: {port: 80}",
        "configMap: {name: a}",
    );
    for arguments in ["apply", "create --field-manager=helm"] {
        let world = World::new()?;
        world.kubectl.run_on(arguments, &world.fill(&old))?;
        world.apply_as(
            "injector",
            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec:
            {containers: [{name: app, env: [{name: THEIRS, value: x}], livenessProbe: {periodSeconds: 3}}]}}}}",
        )?;
        let before = world.get("deploy/web")?;
        world.deploy(&new, "")?;
        let after = world.get("deploy/web")?;
        assert_eq!(uid(&after), uid(&before));
        let env = "[{name: MODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}, {name: THEIRS, value: x}]";
        assert_eq!(app(&after)["env"], yaml(env));
        let probe = &app(&after)["livenessProbe"];
        assert!(
            probe["exec"].is_null() && probe["periodSeconds"] == 3,
            "{probe}"
        );
        assert_eq!(
            after["spec"]["template"]["spec"]["volumes"],
            yaml("[{name: data, configMap: {name: a, defaultMode: 420}}]")
        );
    }
    Ok(())
}

#[test]
fn the_defaults_that_another_tool_holds_give_way_too() -> Result<()> {
    let world = World::new()?;
    let set = DEPLOYMENT.replace("Deployment", "StatefulSet");
    let budget = "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: $NS}, spec: {minAvailable: 1}}";
    let old = world.fill(&format!("{set}{budget}"));
    world.kubectl.run_on("create --field-manager=helm", &old)?;
    let new = old
        .replace("replicas: 2", "updateStrategy: {type: OnDelete}")
        .replace("minAvailable", "maxUnavailable");
    world.deploy(&new, "")?;
    let spec = &world.get("statefulset/web")?["spec"];
    assert_eq!(spec["updateStrategy"], json!({"type": "OnDelete"}));
    assert_eq!(spec["replicas"], 2);
    assert_eq!(world.get("pdb/web")?["spec"], json!({"maxUnavailable": 1}));
    Ok(())
}

/// With `v1beta1` and `v1`, of which only the second has `mode`, with a default.
pub(crate) fn versioned_crd(serves_beta: bool, stored: &str) -> String {
    let version = |name: &str, served: bool, more: &str| {
        format!(
            "  - {{name: {name}, served: {served}, storage: {}, schema: {{openAPIV3Schema: {{type: object, properties: \
            {{spec: {{type: object, properties: {{size: {{type: integer}}, note: {{type: string}}, {more}}}}}}}}}}}}}\n",
            name == stored
        )
    };
    let (head, _) = WIDGET_CRD.split_once("  - name: v1").unwrap();
    let mode = "mode: {type: string, default: fast}";
    [
        head,
        &version("v1beta1", serves_beta, ""),
        &version("v1", true, mode),
    ]
    .concat()
}

#[test]
fn a_custom_resource_moves_to_a_version_with_a_new_default() -> Result<()> {
    let world = World::new()?;
    let (beta, widget) = (WIDGET.replace("/v1", "/v1beta1"), "widgets.v1.$NS.test/one");
    world.deploy(
        &format!("{}---\n{beta}", versioned_crd(true, "v1beta1")),
        "",
    )?;
    world.apply_as("operator", &beta.replace("size: 1", "note: theirs"))?;
    let before = world.get(widget)?;

    let moved = |spec: &str| {
        format!(
            "{}---\n{}",
            versioned_crd(true, "v1"),
            WIDGET.replace("size: 1", spec)
        )
    };
    world.push(&[("app/all.yaml", &moved("sise: 2"))])?;
    world.fails("ks/app", "ReconciliationFailed", "sise")?;
    for size in [2, 3] {
        world.update(&moved(&format!("size: {size}")))?;
        let after = world.get(widget)?;
        assert_eq!(uid(&after), uid(&before));
        assert_eq!(
            after["spec"],
            json!({"size": size, "mode": "fast", "note": "theirs"})
        );
    }
    assert!(!world.get(widget)?.to_string().contains("v1beta1"));
    Ok(())
}
