//! An object has one writer while selectors and labels change.

use anyhow::Result;
use serde_json::json;
use weir_e2e::fault_proxy::Call;
use weir_e2e::weir::Weir;

use crate::operating::held_lease;
use crate::world::*;

const ELECTED: &str = "--enable-leader-election";
const CEDED: &str = "is left to the holder of the lease";

/// It goes around the proxy, so that the proxy's log has only the first one's requests.
fn shard(world: &World, name: &str, selector: &str) -> Result<Weir> {
    let direct = format!("--kubeconfig={}", world.cluster().kubeconfig().display());
    let selector = format!("--watch-label-selector={selector}");
    world.another_weir(name, &[ELECTED, &selector, &direct])
}

fn has_run(weir: &Weir) -> bool {
    weir.log().contains("controllerKind")
}

/// Waits until it has met `count` objects, for better or for worse.
fn until_it_has_met(weir: &Weir, count: usize) -> Result<()> {
    until("the objects", || {
        has_run(weir) || weir.log().matches(CEDED).count() >= count
    })
}

fn labelled(name: &str, labels: &str) -> String {
    kustomization(name, "").replace("metadata:", &format!("metadata:\n  labels: {{{labels}}}"))
}

fn is_work(call: &Call) -> bool {
    call.is_write() && !call.path.contains("/leases")
}

#[test]
fn new_shards_wait_for_the_pod_that_had_no_selector() -> Result<()> {
    let mut world = World::with_flags(&[ELECTED])?;
    world.write("other/a.yaml", &config_map("other", "1"))?;
    world.apply(&labelled("other", "shard: one"))?;
    world.deploy(&config_map("a", "1"), "")?;

    let main = shard(&world, "main", "!shard")?;
    let one = shard(&world, "one", "shard=one")?;
    until_it_has_met(&main, 2)?;
    until_it_has_met(&one, 1)?;
    world.update(&config_map("a", "2"))?;
    assert!(!has_run(&main) && !has_run(&one));

    assert!(world.weir.take().unwrap().terminate()?.success());
    let revision = world.push(&[
        ("app/all.yaml", &config_map("a", "3")),
        ("other/a.yaml", &config_map("other", "3")),
    ])?;
    world.applied("app", &revision)?;
    world.applied("other", &revision)?;
    assert!(has_run(&main) && has_run(&one));
    Ok(())
}

#[test]
fn a_shard_gives_way_to_a_pod_with_no_selector() -> Result<()> {
    let world = World::behind_proxy(&[ELECTED, "--watch-label-selector=!shard"])?;
    world.deploy(&config_map("a", "1"), "")?;
    let whole = shard(&world, "whole", "")?;
    until("its first run", || has_run(&whole))?;
    world.proxy().take_calls();
    world.update(&config_map("a", "2"))?;
    assert_eq!(world.take_requests(is_work), [""; 0]);
    Ok(())
}

#[test]
fn a_wider_selector_runs_only_what_the_older_one_leaves() -> Result<()> {
    let mut world = World::with_flags(&[ELECTED, "--watch-label-selector=!shard"])?;
    world.write("other/a.yaml", &config_map("other", "1"))?;
    world.apply(&labelled("other", "shard: one"))?;
    world.deploy(&config_map("a", "1"), "")?;

    let wider = shard(&world, "wider", "shard notin (two)")?;
    world.applied("other", "main@")?;
    world.update(&config_map("a", "2"))?;
    assert!(!wider.log().contains(r#""name":"app""#));
    assert!(world.weir.take().unwrap().terminate()?.success());
    world.update(&config_map("a", "3")).map(drop)
}

#[test]
fn a_relabelled_object_is_left_alone_by_a_shard_whose_watch_lags() -> Result<()> {
    let world = World::behind_proxy(&[ELECTED, "--watch-label-selector=!shard"])?;
    world.deploy(&config_map("a", "1"), "")?;
    let one = shard(&world, "one", "shard=one")?;
    (world.proxy()).swallow(|event| event["object"]["kind"] == "Kustomization");
    world.run("label ks/app shard=one")?;
    until("its first run", || has_run(&one))?;

    world.proxy().take_calls();
    world.update(&config_map("a", "2"))?;
    world.patch("cm/a", "data: {key: drifted}")?;
    world.until("cm/a", |live| live["data"]["key"] == "2")?;
    let is_its_work = |call: &Call| {
        let is_about_app =
            call.path.contains("/kustomizations/") || call.path.contains("/configmaps/");
        call.method != "GET" && is_about_app
    };
    assert_eq!(world.take_requests(is_its_work), [""; 0]);
    Ok(())
}

/// Makes the pod and the lease of a controller that selects `shard=flux`, and names the lease.
pub(crate) fn add_shard_of_flux(world: &World, controller: &str) -> Result<String> {
    let digest = crate::artifacts::digest(b"shard=flux");
    let lease = format!("{controller}-leader-election-{}", &digest[7..15]);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": controller}, "spec": {
        "serviceAccountName": controller,
        "containers": [{"name": "manager", "image": "flux", "args": ["--watch-label-selector=shard=flux"]}],
    }});
    world.run(&format!("create serviceaccount {controller}"))?;
    world.apply(&pod.to_string())?;
    let holder = format!("holderIdentity: {controller}_1");
    world.apply(&held_lease(&lease).replace("holderIdentity: flux", &holder))?;
    Ok(lease)
}

#[test]
fn a_shard_of_fluxs_keeps_what_the_arguments_of_its_pod_select() -> Result<()> {
    let mut world = World::new()?;
    world.weir = None;
    let lease = add_shard_of_flux(&world, "kustomize-controller")?;
    world.write("other/a.yaml", &config_map("other", "1"))?;
    world.apply(&labelled("other", "shard: flux"))?;

    world.start_weir(&[ELECTED])?;
    world.deploy(&config_map("a", "1"), "")?;
    world.update(&config_map("a", "2"))?;
    assert_eq!(world.config_maps()?, "a=2");
    world.patch(&format!("lease/{lease}"), "spec: {holderIdentity: ''}")?;
    world.applied("other", "main@").map(drop)
}
