//! The metrics, as a real Prometheus sees them through the rules and the dashboard of `deploy/`.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use weir_e2e::fault_proxy::{Call, Fault};
use weir_e2e::net::reserve_port;
use weir_e2e::process::Server;
use weir_e2e::tools;
use weir_e2e::weir::{Weir, http_get};

use crate::releases::bed::*;

/// Waits until `/metrics` has this line.
pub(crate) fn until_metric(weir: &Weir, line: &str) -> Result<()> {
    eventually(|| {
        let page = String::from_utf8(http_get(&weir.metrics_address, "/metrics")?)?;
        ensure!(
            page.lines().any(|found| found == line),
            "{line} is not in\n{page}"
        );
        Ok(())
    })
}

fn component(file: &str) -> Result<Value> {
    let folder = tools::project_root().join("deploy/components/monitoring");
    Ok(yaml(&fs::read_to_string(folder.join(file))?))
}

struct Prometheus {
    address: String,
    _server: Server,
}

impl Prometheus {
    fn scraping(world: &World) -> Result<Self> {
        let (dir, weir) = (world.dir.path(), world.weir.as_ref().unwrap());
        let target = json!({"targets": [weir.metrics_address], "labels": {"namespace": "flux-system", "pod": "weir"}});
        let config = json!({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["rules.json"],
            "scrape_configs": [{"job_name": "weir", "static_configs": [target]}],
        });
        fs::write(dir.join("prometheus.yml"), config.to_string())?;
        fs::write(
            dir.join("rules.json"),
            component("alerts.yaml")?["spec"].to_string(),
        )?;
        let address = format!("127.0.0.1:{}", reserve_port()?);
        let mut command = tools::command("prometheus")?;
        command
            .current_dir(dir)
            .args(["--web.listen-address", &address]);
        let mut server = Server::start(&command, &dir.join("prometheus.log"))?;
        server.wait_until(|| http_get(&address, "/-/ready").map(drop))?;
        Ok(Self {
            address,
            _server: server,
        })
    }

    /// Waits until the query gives something.
    fn finds(&self, query: &str) -> Result<()> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        eventually(|| {
            let answer = http_get(&self.address, &format!("/api/v1/query?query={encoded}"))?;
            let answer: Value = serde_json::from_slice(&answer)?;
            ensure!(
                answer["data"]["result"][0].is_object(),
                "{query} gives {answer}"
            );
            Ok(())
        })
    }
}

#[test]
fn every_panel_has_data_and_real_trouble_raises_its_alert() -> Result<()> {
    let flags = ["--enable-leader-election", "--prune-guard"];
    let world = Bed::on(World::with_flags(&flags)?)?;
    let prometheus = Prometheus::scraping(&world)?;
    prometheus.finds(r#"weir_release_actions_total{action="install"} == 0"#)?;
    // It has the name of a Kustomization.
    world.roll_out("values: {claim: data}", 1)?;
    world.roll_out("driftDetection: {mode: enabled}", 2)?;
    prometheus.finds(r#"weir_release_drift_repairs_total{name="app"} == 0"#)?;
    world.patch("cm/app", "data: {key: drifted}")?;
    let absent = "valuesFrom: [{kind: ConfigMap, name: absent}]";
    world.apply(&helm_release("broken", absent))?;
    world.write("held/a.yaml", &config_map("held", "1"))?;
    world.kustomize("held", "")?;
    world.kustomize("broken", "")?;
    world.kustomize("paused", "suspend: true")?;
    world.deploy(&config_map("a", "1"), "")?;
    world.applied("held", "main@")?;
    world.push(&[("held/a.yaml", "")])?;
    prometheus.finds(r#"weir_drift_repairs_total{name="app"} == 0"#)?;
    world.patch("cm/a", "data: {key: drifted}")?;
    world.until("cm/a", |map| map["data"]["key"] == "1")?;
    prometheus
        .finds(r#"gotk_reconcile_duration_seconds_count{kind="Kustomization", name="app"}"#)?;
    world.reconcile("ks/app")?;

    let dashboard = component("dashboard.json")?;
    let panels = dashboard["panels"].as_array().unwrap().iter();
    for target in panels.flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let query = text(&target["expr"]);
        prometheus.finds(
            &query
                .replace("$__rate_interval", "5m")
                .replace(" or vector(0)", ""),
        )?;
    }
    for query in [
        r#"count(ALERTS{alertname="WeirNotReady", name="broken", exported_namespace="$NS"}) == 2"#,
        r#"ALERTS{alertname="WeirPruneHeld", name="app", kind="HelmRelease"}"#,
        r#"ALERTS{alertname="WeirPruneHeld", name="held", exported_namespace="$NS"}"#,
        "count(ALERTS) == 4",
        r#"count(weir_held_prunes) == 1 and count(weir_drift_repairs_total{name="app", kind=""}) == 1"#,
        r#"weir_release_drift_repairs_total{name="app"} == 1"#,
        r#"weir_release_actions_total{action="upgrade", result="succeeded"} == 1"#,
        r#"gotk_reconcile_condition{kind="HelmRelease", name="app", status="True"} == 1"#,
        r#"gotk_reconcile_duration_seconds_count{kind="HelmRelease", name="app"}"#,
        r#"gotk_suspend_status{kind="HelmRelease", name="app"} == 0"#,
        r#"controller_runtime_reconcile_errors_total{controller="helmrelease"} > 0"#,
        r#"gotk_reconcile_condition{kind="GitRepository", name="repo", status="True"} == 1"#,
        r#"gotk_suspend_status{name="paused"} == 1"#,
        r#"controller_runtime_reconcile_total{controller="kustomization", result="error"} > 0"#,
        r#"rest_client_requests_total{code="201", method="PATCH"} > 0"#,
        "leader_election_master_status == 1",
        "process_cpu_seconds_total > 0 and process_resident_memory_bytes > 1e6",
        "0 < process_open_fds < process_max_fds",
    ] {
        prometheus.finds(&world.fill(query))?;
    }
    world.run("delete ks/broken")?;
    prometheus.finds(r#"absent({name="broken", kind="Kustomization"})"#)
}

#[test]
fn a_backlog_shows_in_the_queues_depth() -> Result<()> {
    // One worker for Kustomizations makes two for sources, each of which begins by reading a Secret.
    let world = World::behind_proxy(&["--concurrent=1"])?;
    world.fetched("repo", "main@")?;
    world.proxy().always(
        |call: &Call| call.path.ends_with("/secrets/git"),
        Fault::Hang,
    );
    let spec = json!({"url": world.repo.url(), "secretRef": {"name": "git"}});
    let sources: Vec<_> = (0..6)
        .map(|index| git_repository(&format!("r{index}"), spec.clone()))
        .collect();
    world.apply(&sources.join("\n---\n"))?;
    let weir = world.weir.as_ref().unwrap();
    until_metric(
        weir,
        r#"workqueue_depth{controller="gitrepository",name="gitrepository"} 4.0"#,
    )?;
    until_metric(
        weir,
        r#"controller_runtime_active_workers{controller="gitrepository"} 2.0"#,
    )
}
