//! The page follows the cluster by watches alone, and through outages. No controller runs here.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::json;
use weir_e2e::fault_proxy::{Call, Fault, FaultProxy};
use weir_e2e::ui::Ui;

use super::Visit;
use crate::world::*;

const KUSTOMIZATIONS: &str = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/$NS/kustomizations";

/// One with a source that is ready.
fn without_controller() -> Result<World> {
    let mut world = World::new()?;
    world.fetched("repo", "main")?;
    world.weir = None;
    Ok(world)
}

/// Declares a Kustomization, and reports on it as kustomize-controller would.
fn report(
    world: &World,
    name: &str,
    spec: &str,
    [status, reason, message]: [&str; 3],
) -> Result<()> {
    let path = world.fill(&format!("{KUSTOMIZATIONS}/{name}"));
    let generation = world
        .api
        .apply(&path, &world.fill(&kustomization(name, spec)))?["metadata"]["generation"]
        .take();
    let ready = json!({"type": "Ready", "status": status, "reason": reason, "message": message,
        "observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let inventory = json!({"entries": [{"id": world.fill("$NS_a__ConfigMap"), "v": "v1"}]});
    let status = json!({"status": {"conditions": [ready], "inventory": inventory}});
    world
        .api
        .merge(&format!("{path}/status"), &status)
        .map(drop)
}

const READY: [&str; 3] = ["True", "ReconciliationSucceeded", "Applied revision"];

#[test]
fn it_follows_changes_by_watches_and_reconnects() -> Result<()> {
    let world = without_controller()?;
    let proxy = FaultProxy::start(world.cluster())?;
    let kubeconfig = world.dir.path().join("proxied");
    std::fs::write(&kubeconfig, proxy.kubeconfig())?;
    let mut page = Visit::new(&world, &kubeconfig, world.dir.path(), &["-n", &world.ns])?;
    page.shows("h1", "Everything is ready")?;
    page.evaluate("window.isFirstLoad = true")?;
    report(&world, "app", "", ["False", "BuildFailed", "first failure"])?;
    page.shows("#causes", "first failure")?;
    page.click("#causes", &world.fill("$NS/app"))?;
    page.shows("#objects", "Missing ConfigMap")?;
    page.shows("#actions form", "Reconcile Reconcile with source Suspend")?;
    page.settle()?;

    until("the list of Events", || {
        proxy
            .watches()
            .iter()
            .any(|it| it.path.ends_with("/events"))
    })?;
    proxy.take_calls();
    world.apply(&config_map("a", "1"))?;
    page.shows("#objects", "1 of 1 object healthy")?;
    report(
        &world,
        "app",
        "",
        ["False", "BuildFailed", "second failure"],
    )?;
    page.shows("#conditions", "second failure")?;
    let others = Vec::from_iter(proxy.take_calls().into_iter().filter(|it| !it.is_watch()));
    assert!(others.is_empty(), "{others:?}");

    late_kind(&world, &page)?;

    proxy.cut_off();
    page.shows("#outage", "The API server cannot be reached.")?;
    page.shows("#conditions", "second failure")?;
    page.inspect("outage")?;
    report(&world, "app", "", READY)?;
    proxy.heal();
    page.shows("#conditions", "It is ready")?;
    page.until("document.querySelector('#outage').textContent == ''")?;

    // Nothing fails until the page gives up on a watch by itself.
    proxy.inject(|call| {
        Some(if call.is_watch() {
            Fault::Hang
        } else {
            Fault::Reject(500)
        })
    });
    page.shows("#outage", "The API server cannot be reached.")?;
    proxy.heal();
    page.until("document.querySelector('#outage').textContent == ''")?;

    // Another weir takes the port. Its token reaches this tab as it would from the tab that it opens.
    let address = format!("--addr={}", page.ui.address);
    let start = |flags: &[&str]| Ui::start(&kubeconfig, world.dir.path(), world.dir.path(), flags);
    page.ui = start(&["--addr=:0", "-n", "nowhere"])?;
    page.shows("#connection", "Disconnected")?;
    page.inspect("disconnected")?;
    let barrier = Arc::new(Mutex::new(()));
    let (waiter, closed) = (barrier.clone(), barrier.lock());
    let wait = Fault::Then(Arc::new(move || drop(waiter.lock())));
    proxy.always(
        |call: &Call| call.path.ends_with("/kustomizations") && !call.is_watch(),
        wait,
    );
    page.ui = eventually(|| start(&[&address, "-n", &world.ns]))?;
    page.shows("#connection", "with a new token")?;
    page.evaluate(&format!(
        "localStorage.setItem('token', '{}')",
        page.ui.token
    ))?;
    page.shows(".loading", "Reading the cluster")?;
    page.inspect("loading")?;
    drop(closed);
    page.shows("#conditions", "It is ready")?;
    assert_eq!(page.text("#connection")?, "");
    assert_eq!(page.evaluate("window.isFirstLoad")?, true);

    world
        .api
        .delete(&world.fill(&format!("{KUSTOMIZATIONS}/app")))?;
    page.shows("h1", "It does not exist")?;
    page.ui = start(&["--addr=:0", "-n", "nowhere"])?;
    page.open(&page.ui.url())?;
    page.shows("h1", "Nothing is deployed here")?;
    page.inspect("empty")
}

/// The inventory names an object before the cluster has its kind.
fn late_kind(world: &World, page: &Visit) -> Result<()> {
    let group = world.fill("$NS.example.com");
    let entries = json!([{"id": format!("{}_a_{group}_Gadget", world.ns), "v": "v1"}]);
    let report = |status| {
        let path = world.fill(&format!("{KUSTOMIZATIONS}/app/status"));
        world.api.merge(&path, &json!({"status": status}))
    };
    report(json!({"inventory": {"entries": entries}}))?;
    page.click("#tabs", "Objects")?;
    page.shows("#objects", "the cluster does not have this kind")?;
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("gadgets.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Gadget", "plural": "gadgets"}, "versions": [
            {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}},
        ]},
    });
    world.apply(&crd.to_string())?;
    let gadget = format!("{{apiVersion: {group}/v1, kind: Gadget, metadata: {{name: a}}}}");
    let path = format!("/apis/{group}/v1/namespaces/{}/gadgets/a", world.ns);
    eventually(|| world.api.apply(&path, &gadget))?;
    eventually(|| world.run(&format!("get --raw /apis/{group}/v1")))?;
    report(json!({"lastAppliedRevision": "later"}))?;
    page.shows("#objects", "Healthy Gadget")?;
    page.click("#tabs", "Summary")?;
    page.settle()
}

#[test]
fn a_large_graph_folds_what_is_healthy() -> Result<()> {
    let world = without_controller()?;
    for number in 0..60 {
        report(&world, &format!("app-{number:02}"), "", READY)?;
    }
    report(
        &world,
        "broken",
        "dependsOn: [{name: app-07}]",
        ["False", "BuildFailed", "no"],
    )?;
    let page = Visit::of(&world)?;
    page.shows("#all", "50 of 62 are shown")?;
    page.click("#all", "Show more")?;
    page.shows("#all", "app-59")?;
    page.click("#top", "Graph")?;
    page.shows(".heading", "62 resources, of which 59 are folded")?;
    let labels = page.evaluate(
        "[...document.querySelectorAll('.node .label')].map(it => it.textContent).sort()",
    )?;
    assert_eq!(
        labels,
        json!(["59 Kustomizations", "app-07", "broken", "repo"])
    );
    page.inspect("folded")?;
    page.click("#canvas", "59 Kustomizations")?;
    page.shows(".node .label", "47 Kustomizations")?;
    page.shows(".node .label", "app-00")?;

    for (name, other) in [("hen", "egg"), ("egg", "hen")] {
        let waiting = format!("dependency '{}/{other}' is not ready", world.ns);
        report(
            &world,
            name,
            &format!("dependsOn: [{{name: {other}}}, {{name: {name}}}]"),
            ["False", "DependencyNotReady", &waiting],
        )?;
    }
    page.shows(
        ".node title",
        &world.fill("hen, Waiting; waits on Kustomization $NS/egg"),
    )?;
    page.click("#top", "Overview")?;
    page.shows("#causes", "they wait on each other, in a cycle")
        .map(drop)
}
