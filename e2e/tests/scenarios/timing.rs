//! Windows, freezes and approvals.

use anyhow::Result;
use serde_json::Value;

use crate::page::{Page, Terminal};
use crate::releases::bed::*;

const MANUAL: &str = "weir.gitops/mode=manual";

fn annotate(world: &World, object: &str, key: &str, value: &str) -> Result<()> {
    world.patch(
        object,
        &format!("metadata: {{annotations: {{weir.gitops/{key}: '{value}'}}}}"),
    )
}

/// Waits for the condition, and returns its message.
fn held(world: &World, object: &str, reason: &str, part: &str) -> Result<String> {
    let message = |live: &Value| text(&condition(live, "ChangeHeld")["message"]).to_owned();
    let live = world.until(object, |it| {
        condition(it, "ChangeHeld")["reason"] == reason && message(it).contains(part)
    })?;
    Ok(message(&live))
}

fn shows(world: &World, maps: &str) -> Result<()> {
    until(maps, || world.config_maps().is_ok_and(|it| it == maps))
}

#[test]
fn a_change_waits_for_its_own_approval_while_drift_is_repaired() -> Result<()> {
    let mut world = World::new()?.with_remote()?;
    let first = config_map("a", "1") + &config_map("old", "1");
    world.deploy(&first, "{}")?;
    world.run(&format!("annotate ks/app {MANUAL}"))?;
    let same = world.update(&format!("# A comment.\n{first}"))?;
    assert_eq!(condition(&same, "ChangeHeld"), &Value::Null);

    let second = world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
    let message = held(&world, "ks/app", "ApprovalRequired", &second)?;
    let approval = message
        .split_whitespace()
        .find(|it| it.starts_with("weir.gitops/approve="))
        .unwrap();
    world.weir = None;
    world.patch("configmap/a", "data: {key: drifted}")?;
    world.run("delete configmap/old")?;
    world.start_weir(&[])?;
    shows(&world, "a=1 old=1")?;

    let third = world.push(&[("app/all.yaml", &config_map("a", "3"))])?;
    held(&world, "ks/app", "ApprovalRequired", &third)?;
    world.run(&format!("annotate ks/app {approval}"))?;
    let live = world.reconcile("ks/app")?;
    assert_eq!(
        live["status"]["lastAppliedRevision"],
        same["status"]["lastAppliedRevision"]
    );
    assert_eq!(world.config_maps()?, "a=1 old=1");

    let terminal = Terminal::of(&world)?;
    let told = terminal.run("weir status -n shop || true; weir diff app -n shop || true; echo no | weir approve app -n shop || true")?;
    for part in [
        "ChangeHeld",
        "this change waits for an approval",
        "ConfigMap/$NS/old",
        "key: \"3\"",
    ] {
        assert!(told.contains(&world.fill(part)), "no {part} in {told}");
    }
    assert_eq!(world.config_maps()?, "a=1 old=1");
    terminal.run("echo y | weir approve app -n shop")?;
    assert_eq!(
        condition(&world.applied("app", &third)?, "ChangeHeld"),
        &Value::Null
    );
    assert_eq!(world.config_maps()?, "a=3");
    Ok(())
}

#[test]
fn a_freeze_ends_by_the_clock_and_what_cannot_be_read_holds() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("a", "1"), "{}")?;
    annotate(&world, "ks/app", "window", "0 9 * * * 8h Europe/Berln")?;
    world.reconcile("ks/app")?;
    let revision = world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
    held(&world, "ks/app", "InvalidAnnotation", "unknown time zone")?;

    // It began with the last full hour, and has some seconds to go.
    let now = std::time::UNIX_EPOCH.elapsed()?.as_secs();
    let freeze = format!("0 {} * * * {}s", now / 3600 % 24, now % 3600 + 10);
    annotate(&world, "ks/app", "freeze", &freeze)?;
    annotate(&world, "ks/app", "window", "* * * * * 1h")?;
    world.applied("app", &revision)?;
    assert!(std::time::UNIX_EPOCH.elapsed()?.as_secs() >= now + 10);
    world.event("because of a freeze, until 20").map(drop)
}

#[test]
fn what_moves_to_a_held_owner_is_kept() -> Result<()> {
    let world = World::new()?;
    let (moved, a, b) = (
        config_map("moved", "1"),
        config_map("a", "1"),
        config_map("b", "1"),
    );
    world.kustomize("to", "{}")?;
    world.write("to/all.yaml", &b)?;
    world.deploy(&format!("{a}{moved}"), "{}")?;
    world.reports("ks/to", "ReconciliationSucceeded", "")?;
    let uid = world.get("configmap/moved")?["metadata"]["uid"].clone();
    world.run(&format!("annotate ks/to {MANUAL}"))?;
    world.reconcile("ks/to")?;

    let revision = world.push(&[
        ("app/all.yaml", &a),
        ("to/all.yaml", &format!("{b}{moved}")),
    ])?;
    world.applied("app", &revision)?;
    held(&world, "ks/to", "ApprovalRequired", &revision)?;
    world.reconcile("ks/app")?;
    Terminal::of(&world)?.run("weir approve to -n shop --yes")?;
    world.applied("to", &revision)?;
    assert_eq!(world.get("configmap/moved")?["metadata"]["uid"], uid);
    Ok(())
}

#[test]
fn a_held_change_shows_no_secret() -> Result<()> {
    let world = World::new()?;
    let login = |password| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: login, namespace: $NS}}, stringData: {{password: {password}}}}}"
        )
    };
    world.deploy(&login("first-word"), "{}")?;
    world.run(&format!("annotate ks/app {MANUAL}"))?;
    world.reconcile("ks/app")?;
    world.push(&[("app/all.yaml", &login("other-word"))])?;
    let message = held(&world, "ks/app", "ApprovalRequired", "login")?;
    let told =
        message + &Terminal::of(&world)?.run("weir approve app -n shop --yes")? + &world.log();
    for part in ["-word", "Zmlyc3Qt", "b3RoZXIt"] {
        assert!(!told.contains(part), "{told}");
    }
    Ok(())
}

#[test]
fn a_release_waits_too_and_its_drift_is_repaired() -> Result<()> {
    let mut bed = Bed::new()?;
    let spec = |key| format!("driftDetection: {{mode: enabled}}, values: {{key: {key}}}");
    let manual = format!(
        "\nmetadata:\n  annotations: {{{}}}\n",
        MANUAL.replace('=', ": ")
    );
    let release = |key| helm_release("app", &spec(key)).replacen("\nmetadata:\n", &manual, 1);
    let terminal = Terminal::of(&bed)?;
    bed.apply(&release("one"))?;
    let live = bed.reports("hr/app", "ChangeHeld", "the change that is held")?;
    assert_eq!(
        (text(&condition(&live, "Ready")["status"]), &*bed.records()?),
        ("Unknown", "")
    );
    terminal.run("weir approve app -n shop --yes")?;
    bed.ready("app", 1)?;

    bed.apply(&release("two"))?;
    held(&bed, "hr/app", "ApprovalRequired", "web@1.0.0")?;
    bed.weir = None;
    bed.patch("configmap/app", "data: {key: drifted}")?;
    bed.start_weir(&[])?;
    shows(&bed, "app=one")?;
    let diff = terminal.run("weir approve hr/app -n shop --yes")?;
    assert!(
        diff.contains("key: one") && diff.contains("key: two"),
        "{diff}"
    );
    assert_eq!(condition(&bed.ready("app", 2)?, "ChangeHeld"), &Value::Null);
    assert_eq!(bed.config_maps()?, "app=two");
    Ok(())
}

#[test]
fn the_command_releases_a_held_prune() -> Result<()> {
    let world = World::new()?;
    let claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: $NS}, \
                 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n";
    world.deploy(&(config_map("a", "1") + claim), "{}")?;
    world.run("annotate ks/app weir.gitops/prune-guard=enabled")?;
    world.reconcile("ks/app")?;
    world.update(&config_map("a", "1"))?;
    world.until("ks/app", |it| {
        condition(it, "PruneHeld")["reason"] == "ApprovalRequired"
    })?;
    let terminal = Terminal::of(&world)?;
    let told = terminal.run("weir approve app -n shop --yes")?;
    assert!(
        told.contains(&world.fill("PersistentVolumeClaim/$NS/data")),
        "{told}"
    );
    world.until("pvc/data", |it| {
        it.is_null() || it["metadata"]["deletionTimestamp"].is_string()
    })?;
    world.until("ks/app", |it| condition(it, "PruneHeld").is_null())?;
    let error = terminal.run("weir approve app -n shop --yes").unwrap_err();
    assert!(format!("{error:#}").contains("holds nothing"), "{error:#}");
    Ok(())
}

#[test]
fn the_recipes_work() -> Result<()> {
    let world = World::new()?;
    let (mut page, terminal) = (Page::open("how-to/timing.md")?, Terminal::of(&world)?);
    let push = |value| world.push(&[("apps/all.yaml", &config_map("a", value))]);
    world.kustomize("apps", "{}")?;
    world.applied("apps", &push("1")?)?;
    page.run("Approve each change", &terminal)?;
    world.reconcile("ks/apps")?;
    let revision = push("2")?;
    held(&world, "ks/apps", "ApprovalRequired", &revision)?;
    page.run("Release the one that waits", &terminal)?;
    world.applied("apps", &revision)?;

    page.run("Deploy in office hours", &terminal)?;
    world.reconcile("ks/apps")?;
    let revision = push("3")?;
    // The test may run at any hour.
    world.until("ks/apps", |it| {
        let reason = text(&condition(it, "ChangeHeld")["reason"]);
        it["status"]["lastAppliedRevision"] == *revision
            || ["OutsideWindow", "Frozen"].contains(&reason)
    })?;
    page.finish();
    Ok(())
}

#[test]
fn a_change_that_another_owner_blocks_for_now_is_held_all_the_same() -> Result<()> {
    let world = World::new()?;
    world.kustomize("to", "{}")?;
    world.write("to/all.yaml", &config_map("b", "1"))?;
    world.deploy(&config_map("both", "1"), "{}")?;
    world.reports("ks/to", "ReconciliationSucceeded", "")?;
    world.run(&format!("annotate ks/to {MANUAL}"))?;
    world.reconcile("ks/to")?;
    world.push(&[(
        "to/all.yaml",
        &(config_map("b", "1") + &config_map("both", "2")),
    )])?;
    held(&world, "ks/to", "ApprovalRequired", "/both ").map(drop)
}

#[test]
fn a_commit_waits_only_if_it_shows_in_a_chart_from_git() -> Result<()> {
    let bed = Bed::new()?;
    let chart = "chart: {spec: {chart: charts/web, reconcileStrategy: Revision, sourceRef: {kind: GitRepository, name: repo}}}";
    let keys = [
        ("plain", "plain"),
        ("versioned", "{{ .Chart.Version }}"),
        ("random", "{{ randAlpha 9 }}"),
    ];
    for (name, key) in keys {
        let map = format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}-key}}, data: {{key: 'a {key}'}}}}"
        );
        bed.apply(&helm_release(
            name,
            &format!("{chart}, values: {{objects: [{map}]}}"),
        ))?;
        bed.ready(name, 1)?;
        bed.run(&format!("annotate hr/{name} {MANUAL}"))?;
    }
    bed.push(&[("README", "unrelated")])?;
    bed.ready("plain", 2)?;
    held(
        &bed,
        "hr/versioned",
        "ApprovalRequired",
        "versioned-key configured",
    )?;
    held(&bed, "hr/random", "ApprovalRequired", "random values").map(drop)
}

#[test]
fn an_upgrade_that_fails_while_the_next_waits_is_rolled_back() -> Result<()> {
    let bed = Bed::new()?;
    let spec = |image, key| {
        format!(
            "timeout: 12s, upgrade: {{remediation: {{retries: 1}}}}, values: {{image: {image}, key: {key}}}"
        )
    };
    bed.roll_out(&spec("a", "one"), 1)?;
    bed.run(&format!("annotate hr/app {MANUAL}"))?;
    bed.release(&spec("missing", "two"))?;
    held(&bed, "hr/app", "ApprovalRequired", "")?;
    Terminal::of(&bed)?.run("weir approve app -n shop --yes")?;
    shows(&bed, "app=two")?;
    bed.release(&spec("b", "three"))?;
    shows(&bed, "app=one")?;
    held(&bed, "hr/app", "ApprovalRequired", "")?;
    assert_eq!(
        bed.records()?,
        "app.v1=superseded app.v2=failed app.v3=deployed"
    );
    Ok(())
}
