//! A whole fleet on weir alone: infrastructure, then its configuration, then apps from overlays.

use anyhow::Result;
use serde_json::Value;
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::kubelet::Kubelet;
use weir_e2e::registry::Registry;

use super::bed::*;

const GATE_CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gates.fleet.example.com}
spec:
  group: fleet.example.com
  names: {kind: Gate, plural: gates}
  scope: Cluster
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
";

const CONTROLLERS: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: gateway}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: gateway, namespace: gateway}
spec: {interval: 1h, url: '$REGISTRY', insecure: true, ref: {semver: 1.x}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: gateway, namespace: gateway}
spec:
  interval: 1h
  chartRef: {kind: OCIRepository, name: gateway}
  values: {image: missing-at-first, hooks: {pre-delete: drain}}
";

const CONFIGS: &str = "{apiVersion: fleet.example.com/v1, kind: Gate, metadata: {name: public}}";

const BASE: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: shop}
spec: {interval: 1h, url: '$INDEX'}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop}
spec:
  interval: 1h
  chart: {spec: {chart: shop, sourceRef: {kind: HelmRepository, name: shop}}}
  test: {enable: true}
  values: {image: shop, key: base, hooks: {test: probe}}
";

fn overlay(version: &str, key: &str) -> String {
    format!(
        "
resources: [../base/shop]
patches:
- target: {{kind: HelmRelease}}
  patch: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {{name: shop}}
    spec: {{chart: {{spec: {{version: '{version}'}}}}, values: {{key: {key}}}}}
"
    )
}

fn cluster(stage: &str) -> String {
    [
        ("controllers", "path: infrastructure/controllers"),
        (
            "configs",
            "path: infrastructure/configs, dependsOn: [{name: controllers}]",
        ),
        (
            "apps",
            &format!("path: apps/{stage}, dependsOn: [{{name: configs}}]"),
        ),
    ]
    .map(|(name, spec)| kustomization(name, &format!("{{{spec}, wait: true}}")))
    .concat()
}

#[test]
fn a_fleet_comes_up_in_order_is_upgraded_by_a_commit_and_goes_with_its_root() -> Result<()> {
    let (charts, registry) = (HelmRepo::start()?, Registry::start()?);
    let template = ("templates/all.yaml", TEMPLATE);
    let gateway = charts.package(
        "gateway",
        "1.0.0",
        &[template, ("templates/crd.yaml", GATE_CRD)],
    )?;
    registry.push_chart("charts", &gateway)?;
    for version in ["1.0.0", "1.1.0"] {
        charts.package("shop", version, &[template])?;
    }
    charts.index(&[])?;
    let mut w = World::alone(ControlPlane::with_crds)?;
    let kubelet = Kubelet::start(w.cluster().api()?, None);
    w.start_weir(&[])?;
    let first = w.push(&[
        ("clusters/staging/all.yaml", &cluster("staging")),
        ("clusters/production/all.yaml", &cluster("production")),
        (
            "infrastructure/controllers/gateway.yaml",
            &CONTROLLERS.replace("$REGISTRY", &registry.url("charts/gateway")),
        ),
        ("infrastructure/configs/gate.yaml", CONFIGS),
        (
            "apps/base/shop/all.yaml",
            &BASE.replace("$INDEX", &charts.url()),
        ),
        (
            "apps/base/shop/kustomization.yaml",
            "{namespace: shop, resources: [all.yaml]}",
        ),
        (
            "apps/staging/kustomization.yaml",
            &overlay("1.0.x", "staging"),
        ),
        (
            "apps/production/kustomization.yaml",
            &overlay("1.0.0", "production"),
        ),
    ])?;
    w.kustomize("root", "path: clusters/staging")?;

    w.reports("hr/gateway -n gateway", "Progressing", "ImagePullBackOff")?;
    w.fails("ks/configs", "DependencyNotReady", "controllers")?;
    assert!(w.get("gate/public")?.is_null() && w.get("ns/shop")?.is_null());
    kubelet.provide("missing-at-first");
    w.applied("apps", &first)?;
    let shop = || -> Result<_> {
        let (release, map) = (w.get("hr/shop -n shop")?, w.get("cm/shop -n shop")?);
        let version = text(&release["status"]["history"][0]["chartVersion"]);
        Ok(format!(
            "{} {version} {}",
            history(&release),
            text(&map["data"]["key"])
        ))
    };
    assert_eq!(shop()?, "1=deployed 1.0.0 staging");
    assert!(w.get("gate/public")?.is_object());

    // Since `apps` waits, its revision says that the upgrade and its test are over.
    let second = w.push(&[("apps/staging/kustomization.yaml", &overlay("1.x", "sale"))])?;
    w.applied("apps", &second)?;
    assert_eq!(shop()?, "2=deployed 1=superseded 1.1.0 sale");
    assert_eq!(history(&w.get("hr/gateway -n gateway")?), "1=deployed");
    assert_eq!(kubelet.finished(), ["test", "test"]);

    w.run("delete ks/root --wait=false")?;
    w.until("ks,hr,hc,ocirepo,helmrepo -A", |list| {
        list["items"].as_array().is_none_or(Vec::is_empty)
    })?;
    for object in ["ns/shop", "ns/gateway", "crd/gates.fleet.example.com"] {
        w.until(object, Value::is_null)?;
    }
    assert_eq!(kubelet.finished(), ["test", "test", "pre-delete"]);
    Ok(())
}
