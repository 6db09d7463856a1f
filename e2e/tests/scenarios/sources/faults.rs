//! Servers that hang, are busy or break off, and content past a limit.

use std::sync::Arc;

use weir_e2e::control_plane::ControlPlane;
use weir_e2e::kubectl::Kubectl;
use weir_e2e::net::{Gate, Listener, Request, Response};

use super::*;

fn silent_server() -> Result<Listener> {
    Listener::start(Arc::new(|mut stream| {
        std::io::copy(&mut stream, &mut std::io::sink())?;
        Ok(())
    }))
}

/// Declares 40 sources, and waits until as many fetches hang as a namespace may make of one host.
fn hang(kubectl: &Kubectl, registry: SocketAddr, spec: &str) -> Result<()> {
    let spec = format!("timeout: 10m, {spec}");
    let hanging = |number| oci(&format!("hangs-{number}"), registry, &spec);
    kubectl.apply(&String::from_iter((0..40).map(hanging)))?;
    eventually(|| {
        let table = kubectl.run("get ocirepo")?;
        anyhow::ensure!(table.matches("building artifact").count() == 16, "{table}");
        Ok(())
    })
}

#[test]
fn a_registry_that_hangs_holds_up_no_other() -> Result<()> {
    let (world, registry, silent) = (World::new()?, Registry::start()?, silent_server()?);
    hang(&world.kubectl, silent.address(), "")?;
    let digest = push(&world, &registry, "latest", "1")?;
    world.apply(&oci("sound", registry.address(), ""))?;
    world
        .reports("ocirepo/sound", "Succeeded", &digest)
        .map(drop)
}

#[test]
fn a_tenants_proxy_that_hangs_keeps_no_other_from_the_registry() -> Result<()> {
    let mut world = World::alone(ControlPlane::with_crds)?;
    world.start_weir(&[])?;
    let (registry, silent) = (Registry::start()?, silent_server()?);
    let tenant = world.kubectl.in_namespace("default");
    let proxy = format!("http://{}", silent.address());
    tenant.apply(&secret_of("proxy", "address", &proxy))?;
    hang(&tenant, registry.address(), "proxySecretRef: {name: proxy}")?;
    let digest = push(&world, &registry, "latest", "1")?;
    world.apply(&oci("sound", registry.address(), ""))?;
    world
        .reports("ocirepo/sound", "Succeeded", &digest)
        .map(drop)
}

#[test]
fn a_registry_that_fails_costs_only_that_fetch() -> Result<()> {
    let world = World::with_flags(&["--min-retry-delay=20ms", "--max-retry-delay=100ms"])?;
    let registry = Registry::start()?;
    let first = push(&world, &registry, "latest", "1")?;
    let front = Front::http(registry.address(), Gate::Open)?;
    world.apply(&oci("app", front.address(), ""))?;
    let good = world.reports("ocirepo/app", "Succeeded", &first)?;

    let break_off = |request: &Request| {
        let is_blob = request.target.contains("/blobs/");
        is_blob.then(|| Response::new(200, "half of a layer"))
    };
    front.intercept(break_off);
    let second = push(&world, &registry, "latest", "2")?;
    world.request("ocirepo/app")?;
    world.fails("ocirepo/app", "OCIArtifactPullFailed", "digest")?;
    assert!(download(&world.get("ocirepo/app")?)? == download(&good)?);

    front.intercept(move |request| match request.target.ends_with("/latest") {
        true => Some(Response::new(429, "").with_header("retry-after", "600")),
        false => break_off(request),
    });
    world.fails("ocirepo/app", "OCIArtifactPullFailed", "429")?;
    front.take_requests();
    // Its retries show that there was time for those of `app`.
    world.apply(&oci("clock", front.address(), "ref: {tag: absent}"))?;
    let mut requests = Vec::new();
    eventually(|| {
        requests.extend(front.take_requests());
        anyhow::ensure!(requests.len() > 20);
        Ok(())
    })?;
    assert!(!requests.concat().contains("latest"), "{requests:?}");

    front.intercept(|_| None);
    let live = world.reconcile("ocirepo/app")?;
    assert_eq!(artifact(&live)["revision"], format!("latest@{second}"));
    Ok(())
}

#[test]
fn flags_limit_indexes_and_charts() -> Result<()> {
    let world = World::with_flags(&[
        "--helm-index-max-size=2000",
        "--helm-chart-max-size=1000",
        "--helm-chart-file-max-size=4000",
        "--helm-cache-max-size=10",
    ])?;
    let (repo, large) = (HelmRepo::start()?, HelmRepo::start()?);
    let noise = String::from_iter((0..50).map(|number| digest(&[number])));
    repo.package("heavy", "1.0.0", &[("noise", &noise)])?;
    repo.package("long", "1.0.0", &[("lines", &"\n".repeat(5000))])?;
    repo.index(&[])?;
    large.put("index.yaml", "\n".repeat(2001))?;
    let manifests = [
        index("index", repo.address(), ""),
        index("large", large.address(), ""),
        chart("heavy", "HelmRepository/index", "chart: heavy"),
        chart("long", "HelmRepository/index", "chart: long"),
    ];
    world.apply(&manifests.concat())?;
    world.fails("helmrepo/large", "Failed", "2000")?;
    world.fails("hc/heavy", "ChartPullError", "1000")?;
    world.fails("hc/long", "ChartPullError", "4000").map(drop)
}
