//! Observe mode, for one Kustomization and for the whole controller.

use anyhow::{Result, ensure};
use serde_json::Value;
use weir_e2e::fault_proxy::Call;

use crate::monitoring::until_metric;
use crate::operating::held_lease;
use crate::world::*;

const OBSERVE: &str = "annotate --overwrite ks/app weir.gitops/mode=observe";

fn observed(world: &World, reason: &str, revision: &str) -> Result<Value> {
    let live = world.reports("ks/app", reason, revision)?;
    assert_eq!(condition(&live, "Observed")["reason"], reason);
    Ok(live)
}

#[test]
fn the_plan_is_published_and_is_what_a_run_then_does() -> Result<()> {
    let world = World::new()?;
    let before = world.deploy(&(config_map("a", "1") + &config_map("old", "1")), "")?;
    world.run(OBSERVE)?;
    let live = observed(&world, "NoChangesObserved", "main@")?;
    assert_eq!(condition(&live, "Ready")["status"], "True");

    // The last object cannot be validated before its namespace exists.
    let later = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}\n".to_owned()
        + &config_map("new", "1").replace("$NS", "$NS-new");
    let revision = world.push(&[("app/all.yaml", &(config_map("a", "2") + &later))])?;
    let live = observed(&world, "ChangesObserved", &revision)?;
    let plan = world.fill("Namespace/$NS-new created\nConfigMap/$NS/a configured\nConfigMap/$NS-new/new created\nConfigMap/$NS/old deleted");
    let message = format!("Observed revision {revision}: 4 changes are not applied\n{plan}");
    assert_eq!(condition(&live, "Observed")["message"], message);
    assert_eq!(condition(&live, "Ready")["status"], "Unknown");
    world.event(&message)?;
    for field in ["inventory", "lastAppliedRevision"] {
        assert_eq!(live["status"][field], before["status"][field]);
    }
    until_metric(
        world.weir.as_ref().unwrap(),
        &world.fill(r#"weir_observed_changes{name="app",namespace="$NS"} 4"#),
    )?;

    world.patch("cm/a", "data: {key: drifted}")?;
    world.reconcile("ks/app")?;
    assert_eq!(world.config_maps()?, "a=drifted old=1");

    world.run("annotate ks/app weir.gitops/mode-")?;
    let live = world.applied("app", &revision)?;
    assert!(condition(&live, "Observed").is_null());
    let (applied, pruned) = plan.rsplit_once('\n').unwrap();
    let is_told = |list: &Value, lines: &str| {
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .any(|event| event["message"] == lines)
    };
    world
        .until("events", |list| {
            is_told(list, applied) && is_told(list, pruned)
        })
        .map(drop)
}

#[test]
fn a_fault_a_typo_and_a_deletion_touch_nothing() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("a", "1"), "")?;
    world.run(OBSERVE)?;
    world.push(&[("app/all.yaml", &config_map("Not_A_Name", "1"))])?;
    let live = observed(&world, "ReconciliationFailed", "app/all.yaml:")?;
    assert_eq!(condition(&live, "Observed")["status"], "False");

    world.run(&OBSERVE.replace("=observe", "=obsreve"))?;
    world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
    world.reconcile("ks/app")?;
    world.fails("ks/app", "InvalidSpec", "weir.gitops/mode")?;
    world.run(OBSERVE)?;
    world.run("delete ks/app --timeout=90s")?;
    assert_eq!(world.config_maps()?, "a=1");
    Ok(())
}

fn verdict(world: &World) -> Result<Vec<String>> {
    verdict_up_to(world, "--kube-api-burst")
}

/// The lines of the verdict, once one holds this text.
pub(crate) fn verdict_up_to(world: &World, last: &str) -> Result<Vec<String>> {
    eventually(|| {
        let log = world.log();
        let lines = log
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let mut messages: Vec<_> = lines.map(|line| text(&line["msg"]).to_owned()).collect();
        messages.retain(|message| message.starts_with("Verdict"));
        ensure!(
            messages.iter().any(|line| line.contains(last)),
            "{messages:?}"
        );
        Ok(messages)
    })
}

const TRIAL: [&str; 3] = [
    "--observe",
    "--enable-leader-election",
    "--kube-api-burst=1",
];

#[test]
fn a_trial_gives_its_verdict_with_only_reads_and_dry_runs() -> Result<()> {
    let mut world = World::new()?;
    for name in ["same", "deleted"] {
        world.write(&format!("{name}/a.yaml"), &config_map(name, "1"))?;
        world.kustomize(name, "")?;
    }
    world.deploy(&(config_map("a", "1") + &config_map("old", "1")), "")?;
    world.applied("same", "main@")?;
    world.applied("deleted", "main@")?;
    world.weir = None;

    let revision = world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
    world.run("delete ks/deleted --wait=false")?;
    world.kustomize("broken", "")?;
    world.kustomize(
        "cloud",
        "{path: same, kubeConfig: {configMapRef: {name: cloud}}}",
    )?;
    world.kustomize("paused", "suspend: true")?;
    world.apply(&held_lease("kustomize-controller-leader-election"))?;
    world.add_proxy()?;
    world.start_weir(&TRIAL)?;

    let verdict = verdict(&world)?;
    let expected = [
        "Verdict: 1 of 5 Kustomizations would change nothing, 1 would change something, 2 would fail, 0 not supported, 1 suspended",
        &format!(
            "Verdict on $NS/app: it would change something: Observed revision {revision}: 2 changes are not applied\nConfigMap/$NS/a configured\nConfigMap/$NS/old held: "
        ),
        "Verdict on $NS/broken: it would fail: kustomization path not found",
        "Verdict on $NS/cloud: it would fail: unable to read KubeConfig configmap",
        "Verdict on --kube-api-burst: it is not supported",
    ];
    assert_eq!(verdict.len(), expected.len(), "{verdict:?}");
    for (line, start) in verdict.iter().zip(expected) {
        assert!(line.starts_with(&world.fill(start)), "{line}");
    }

    world.push(&[(
        "app/all.yaml",
        &(config_map("a", "1") + &config_map("old", "1")),
    )])?;
    until_metric(
        world.weir.as_ref().unwrap(),
        r#"weir_observed_kustomizations{result="unchanged"} 2"#,
    )?;
    assert!(world.weir.take().unwrap().terminate()?.success());
    assert!(world.proxy().calls().iter().any(Call::is_dry_run));
    assert_eq!(
        world.take_requests(|call| call.method != "GET" && !call.is_dry_run()),
        [""; 0]
    );
    assert!(
        !world.log().contains("nothing is written with"),
        "a write was tried"
    );
    Ok(())
}

#[test]
fn an_empty_fleet_gets_a_verdict_too() -> Result<()> {
    assert!(verdict(&World::with_flags(&TRIAL)?)?[0].starts_with("Verdict: 0 of 0"));
    Ok(())
}
