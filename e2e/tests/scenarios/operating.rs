//! The process: its flags, its leases, its ports and its manifests.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::weir::{self, http_get};
use weir_e2e::{process, tools};

use crate::world::*;

const LEASE: &str = "kustomize-controller-leader-election";

pub(crate) fn held_lease(name: &str) -> String {
    format!(
        "{{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {{name: {name}}},
          spec: {{holderIdentity: flux, leaseDurationSeconds: 3600, renewTime: '2200-01-01T00:00:00.000000Z'}}}}"
    )
}

fn until_logged(world: &World, part: &str) -> Result<()> {
    eventually(|| {
        ensure!(world.log().contains(part), "{part:?} was not logged");
        Ok(())
    })
}

/// The arguments of the first container of the Deployment with this name.
pub(crate) fn arguments_of(name: &str, manifests: &str) -> Vec<String> {
    let is_it =
        |object: &Value| object["kind"] == "Deployment" && object["metadata"]["name"] == name;
    let deployment = manifests.split("\n---\n").map(yaml).find(is_it).unwrap();
    serde_json::from_value(deployment["spec"]["template"]["spec"]["containers"][0]["args"].clone())
        .unwrap()
}

#[test]
fn it_takes_the_arguments_of_fluxs_deployment() -> Result<()> {
    let export = process::run(tools::command("flux")?.args([
        "install",
        "--export",
        "--components=kustomize-controller",
    ]))?;
    let arguments = arguments_of("kustomize-controller", &export);
    // Later flags win: these keep it off other tests' namespaces, and off the network.
    let overrides = [
        "--watch-all-namespaces=false",
        "--events-addr=",
        "--concurrent=20",
        "--requeue-dependency=5s",
    ];
    let gates = [
        "--feature-gates=ObjectLevelWorkloadIdentity=false",
        "--feature-gates",
        "StrictPostBuildSubstitutions=false,GroupChangeLog=true,",
        "--feature-gates=",
    ];
    let flags: Vec<_> = arguments
        .iter()
        .map(String::as_str)
        .chain(overrides)
        .chain(gates)
        .collect();
    let mut world = World::with_flags(&flags)?;
    world.deploy(
        &config_map("a", "${unset}x"),
        "postBuild: {substitute: {other: x}}",
    )?;
    assert_eq!(world.config_maps()?, "a=x");

    let weir = world.weir.take().unwrap();
    http_get(&weir.health_address, "/healthz")?;
    let metrics = String::from_utf8(http_get(&weir.metrics_address, "/metrics")?)?;
    assert!(metrics.contains(&world.fill(
        r#"gotk_reconcile_duration_seconds_count{kind="Kustomization",name="app",namespace="$NS"}"#
    )));
    assert!(weir.terminate()?.success());
    Ok(())
}

#[test]
fn a_wrong_call_exits_with_2_and_names_the_flag() -> Result<()> {
    for flag in [
        "--feature-gates=NoSuchGate=true",
        "--sources=both",
        "--releases=both",
        "--requeue-dependency=soon",
        "--requeue-dependency=0s",
        "--min-retry-delay=0s",
        "--max-retry-delay=0",
        "--leader-election-retry-period=0s",
        "--max-webhook-bytes=0",
        "--leader-election-renew-deadline=1h",
    ] {
        let output = process::output(
            weir::command()?.args(["run", "--kubeconfig=absent", flag]),
            b"",
        )?;
        let complaint = String::from_utf8(output.stderr)?;
        assert_eq!(output.status.code(), Some(2), "{complaint}");
        assert!(
            complaint.contains(flag.split('=').next().unwrap()),
            "{complaint}"
        );
    }
    Ok(())
}

#[test]
fn a_low_soft_limit_on_open_files_does_not_bound_the_sources() -> Result<()> {
    let mut world = World::new()?;
    world.weir = None;
    world.weir = Some(world.weir_with("weir", |weir| {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -Sn 32 && exec "$@""#, "sh"]);
        shell.arg(weir.get_program()).args(weir.get_args());
        shell.envs(
            weir.get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        *weir = shell;
    })?);
    world.push(&[("app/a.yaml", &config_map("a", "1"))])?;
    let sources: Vec<_> = (0..32)
        .map(|index| git_repository(&format!("r{index}"), json!({"url": world.repo.url()})))
        .collect();
    world.apply(&sources.join("\n---\n"))?;
    world.run("wait gitrepo --all --for=condition=Ready --timeout=90s")?;
    let page = http_get(&world.weir.as_ref().unwrap().metrics_address, "/metrics")?;
    let page = String::from_utf8(page)?;
    let open = page
        .lines()
        .find_map(|line| line.strip_prefix("process_open_fds "));
    assert!(open.unwrap().parse::<usize>()? > 32, "{page}");
    Ok(())
}

#[test]
fn idle_clients_are_dropped_and_shut_out_no_probe() -> Result<()> {
    let world = World::new()?;
    let address = &world.weir.as_ref().unwrap().health_address;
    let mut idle = Vec::new();
    for _ in 0..300 {
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(Duration::from_secs(90)))?;
        stream.write_all(b"GET /healthz HTTP/1.1\r\n")?;
        idle.push(stream);
    }
    assert_eq!(http_get(address, "/healthz")?, b"ok");
    // The first made room, and so cannot finish its request.
    let mut answer = String::new();
    let _ = idle[0].write_all(b"\r\n");
    let _ = idle[0].read_to_string(&mut answer);
    assert_eq!(answer, "");
    // The last is closed by the timeout alone.
    assert_eq!(idle[299].read_to_string(&mut answer)?, 0);
    Ok(())
}

#[test]
fn nothing_is_written_while_another_holds_fluxs_lease() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("a", "1"), "")?;
    world.apply(&held_lease(LEASE))?;
    until_logged(&world, "holds the lease")?;
    let revision = world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
    assert!(
        world
            .run("wait cm/a --for=jsonpath={.data.key}=2 --timeout=2s")
            .is_err()
    );

    world.patch(
        &format!("lease/{LEASE}"),
        "spec: {renewTime: '2020-01-01T00:00:00.000000Z'}",
    )?;
    world.applied("app", &revision).map(drop)
}

#[test]
fn a_standby_takes_over_from_a_leader_that_stops() -> Result<()> {
    let flags = [
        "--enable-leader-election",
        // Far beyond the test's patience, so only the release and its watch can hand over.
        "--leader-election-lease-duration=1h",
        "--leader-election-renew-deadline=30m",
        "--leader-election-retry-period=20m",
    ];
    let mut world = World::with_flags(&flags)?;
    world.deploy(&config_map("a", "1"), "")?;
    let standby = world.another_weir("standby", &flags)?;
    world.update(&config_map("a", "2"))?;
    assert!(!standby.log().contains("controllerKind"));

    assert!(world.weir.take().unwrap().terminate()?.success());
    world.update(&config_map("a", "3"))?;
    assert_eq!(
        world.get(&format!("lease/{LEASE}"))?["spec"]["leaseTransitions"],
        1
    );
    Ok(())
}

#[test]
fn a_shard_runs_only_what_its_selector_matches() -> Result<()> {
    let world = World::with_flags(&["--watch-label-selector=!shard"])?;
    world.write("sharded/a.yaml", &config_map("sharded", "1"))?;
    world.apply(
        &kustomization("sharded", "dependsOn: [{name: app}]")
            .replace("metadata:", "metadata:\n  labels: {shard: one}"),
    )?;
    world.deploy(&config_map("a", "1"), "")?;
    assert_eq!(world.config_maps()?, "a=1");

    let shard = world.another_weir(
        "shard",
        &[
            "--watch-label-selector=shard=one",
            "--enable-leader-election",
        ],
    )?;
    world.applied("sharded", "main@")?;
    assert!(!shard.log().contains(r#""name":"app""#));
    assert!(!world.log().contains(r#""name":"sharded""#));
    let digest = crate::artifacts::digest(b"shard=one");
    assert!(
        world
            .get(&format!("lease/{LEASE}-{}", &digest[7..15]))?
            .is_object()
    );
    Ok(())
}

#[test]
fn the_deploy_folder_installs_and_its_arguments_run() -> Result<()> {
    let mut world = World::alone(ControlPlane::with_crds)?;
    let manifests = process::run(
        weir::command()?
            .arg("build")
            .arg(tools::project_root().join("deploy/base")),
    )?;
    let cluster = world.own_cluster.as_ref().unwrap().kubectl();
    cluster.run_on("apply --server-side --warnings-as-errors", &manifests)?;

    let storage = format!(
        "--storage-path={}",
        world.dir.path().join("storage").display()
    );
    let arguments = arguments_of("weir", &manifests);
    let token = cluster.run("create token weir -n flux-system")?;
    let kubeconfig = world.dir.path().join("account");
    std::fs::write(
        &kubeconfig,
        world
            .own_cluster
            .as_ref()
            .unwrap()
            .kubeconfig_with(token.trim())?,
    )?;
    let overrides = [
        &*storage,
        "--storage-adv-addr=",
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
    ];
    world.start_weir(
        &arguments
            .iter()
            .map(String::as_str)
            .chain(overrides)
            .collect::<Vec<_>>(),
    )?;
    world.deploy(&config_map("a", "1"), "")?;

    world.own_cluster.as_mut().unwrap().restart_api_server()?;
    world.update(&config_map("a", "2")).map(drop)
}
