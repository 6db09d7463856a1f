//! `weir.gitops/wave`.

use anyhow::Result;

use crate::page::{Page, Terminal};
use crate::releases::bed::*;

fn wave(number: i32) -> String {
    format!("annotations: {{weir.gitops/wave: '{number}'}}")
}

/// A Job in wave -1. `more` is further fields of its spec.
fn migration(image: &str, more: &str) -> String {
    format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: migrate, namespace: $NS, {}}}, spec: {{backoffLimit: 0, \
         template: {{spec: {{restartPolicy: Never, containers: [{{name: migrate, image: '{image}'}}]}}}}, {more}}}}}",
        wave(-1)
    )
}

fn app(image: &str, more: &str, value: &str) -> String {
    format!(
        "---\n{}\n{}",
        migration(image, more),
        config_map("app", value)
    )
}

#[test]
fn a_job_finishes_before_the_next_wave_and_runs_once_for_each_manifest() -> Result<()> {
    let mut bed = Bed::on(World::new()?)?;
    bed.deploy(&app("m:1", "", "1"), "{}")?;

    let revision = bed.push(&[("app/all.yaml", &app("missing:2", "", "2"))])?;
    bed.reports(
        "ks/app",
        "Progressing",
        "wave -1: waiting for Job/$NS/migrate",
    )?;
    let status = Terminal::of(&bed)?.run("weir status app -n shop || true")?;
    assert!(status.contains("wave -1"), "{status}");
    bed.start_weir(&[])?;
    assert_eq!(bed.config_maps()?, "app=1");
    bed.kubelet.provide("missing:2");
    bed.applied("app", &revision)?;
    assert_eq!(bed.config_maps()?, "app=2");

    // As its `ttlSecondsAfterFinished` would.
    bed.run("delete job/migrate")?;
    bed.start_weir(&[])?;
    bed.update(&app("missing:2", "", "3"))?;
    assert_eq!(bed.kubelet.finished().len(), 2);

    bed.update(&app("missing:2", "activeDeadlineSeconds: 600", "3"))?;
    // The server would change this field in place.
    bed.update(&app("missing:2", "activeDeadlineSeconds: 700", "3"))?;
    assert_eq!(bed.kubelet.finished().len(), 4);
    Ok(())
}

#[test]
fn a_failed_wave_stops_the_later_ones_and_the_prune() -> Result<()> {
    let bed = Bed::new()?;
    bed.deploy(&(app("m:1", "", "1") + &config_map("old", "1")), "{}")?;
    bed.push(&[("app/all.yaml", &app("fails", "", "2"))])?;
    bed.fails("ks/app", "HealthCheckFailed", "wave -1: ")?;
    bed.reconcile("ks/app")?;
    assert_eq!(bed.config_maps()?, "app=1 old=1");
    assert_eq!(bed.kubelet.finished().len(), 2);

    bed.update(&app("m:3", "", "2"))?;
    assert_eq!(bed.config_maps()?, "app=2");

    bed.push(&[(
        "app/all.yaml",
        &config_map_with("app", "3", "annotations: {weir.gitops/wave: first}"),
    )])?;
    bed.until("ks/app", |it| {
        text(&condition(it, "Ready")["message"]).contains("not an integer")
    })?;
    assert_eq!(bed.config_maps()?, "app=2");
    Ok(())
}

#[test]
fn waves_are_applied_upward_and_pruned_downward() -> Result<()> {
    let world = World::behind_proxy(&[])?.with_remote()?;
    let written = |method: &str| {
        let calls = world
            .proxy()
            .take_calls()
            .into_iter()
            .map(|it| it.to_string());
        let calls = calls.filter(|it| it.starts_with(method) && it.contains("/configmaps/"));
        let names = calls.filter_map(|it| it.rsplit_once('/').map(|(_, name)| name.to_owned()));
        String::from_iter(names.filter(|name| name.len() == 1))
    };
    let maps = [("a", 5), ("b", -3), ("c", 0), ("d", 2)]
        .map(|(name, number)| config_map_with(name, "1", &wave(number)));
    let stays = config_map("stays", "1");
    world.deploy(&(maps.concat() + &stays), "{}")?;
    assert_eq!(written("PATCH"), "bcda");

    world.write(
        "app/all.yaml",
        &(maps.concat().replace("'1'", "'2'") + &stays),
    )?;
    let diff = Terminal::of(&world)?.run("weir diff app -n shop || true")?;
    assert!(diff.contains("in wave -3"), "{diff}");

    world.update(&stays)?;
    assert_eq!(written("DELETE"), "adcb");
    Ok(())
}

#[test]
fn a_release_has_waves_too() -> Result<()> {
    let mut bed = Bed::new()?;
    let values = |image, key| {
        format!(
            "values: {{key: {key}, objects: [{}]}}",
            migration(image, "")
        )
    };
    bed.roll_out(&values("m:1", "one"), 1)?;
    bed.release(&values("missing:2", "two"))?;
    let is_waiting = |it: &serde_json::Value| {
        it["status"]["conditions"]
            .to_string()
            .contains("wave -1: waiting for Job/")
    };
    bed.until("hr/app", is_waiting)?;
    bed.start_weir(&[])?;
    assert_eq!(bed.config_maps()?, "app=one");
    bed.kubelet.provide("missing:2");
    bed.ready("app", 2)?;
    bed.roll_out(&values("missing:2", "three"), 3)?;
    assert_eq!(bed.kubelet.finished().len(), 2);

    bed.release(&values("fails", "four"))?;
    bed.fails("hr/app", "UpgradeFailed", "wave -1")?;
    assert_eq!(bed.config_maps()?, "app=three");
    Ok(())
}

#[test]
fn the_recipes_work() -> Result<()> {
    let bed = Bed::new()?;
    let (mut page, terminal) = (Page::open("how-to/order.md")?, Terminal::of(&bed)?);
    bed.write("apps/all.yaml", &config_map("app", "1"))?;
    page.run("Run a migration first", &terminal)?;
    bed.kustomize("apps", "{}")?;
    bed.applied("apps", &bed.push(&[])?)?;
    assert_eq!(bed.kubelet.finished(), ["migrate"]);

    page.run("Wait for a release", &terminal)?;
    let revision = bed.push(&[("apps/all.yaml", &config_map("app", "2"))])?;
    bed.fails("ks/apps", "DependencyNotReady", "HelmRelease/$NS/database")?;
    let status = page
        .run("See what blocks", &terminal)
        .unwrap_or_else(|it| format!("{it:#}"));
    assert!(
        status.contains(&bed.fill("HelmRelease/$NS/database")),
        "{status}"
    );
    assert_eq!(bed.config_maps()?, "app=1");
    bed.apply(&helm_release("database", ""))?;
    bed.applied("apps", &revision)?;
    page.finish();
    Ok(())
}

#[test]
fn a_job_that_deletes_itself_counts_by_how_it_ended() -> Result<()> {
    let bed = Bed::new()?;
    let (ttl, broken) = ("ttlSecondsAfterFinished: 0", config_map("Bad_Name", "1"));
    // The wave after it is refused, and then it is gone.
    bed.kustomize("app", "{}")?;
    bed.push(&[("app/all.yaml", &(app("m:1", ttl, "1") + &broken))])?;
    bed.fails("ks/app", "ReconciliationFailed", "Bad_Name")?;
    bed.run("delete job/migrate --ignore-not-found")?;
    bed.update(&app("m:1", ttl, "1"))?;
    assert_eq!(bed.kubelet.finished().len(), 1);

    bed.push(&[("app/all.yaml", &app("missing:2", ttl, "2"))])?;
    bed.reports("ks/app", "Progressing", "wave -1: waiting")?;
    bed.run("delete job/migrate")?;
    bed.event("deleted before it was seen to finish")?;
    assert_eq!(bed.config_maps()?, "app=1");
    Ok(())
}

#[test]
fn a_release_that_times_out_after_its_job_recovers_and_does_not_run_it_again() -> Result<()> {
    let bed = Bed::new()?;
    let values = |job, image| {
        format!(
            "timeout: 8s, values: {{image: '{image}', objects: [{}]}}",
            migration(job, "")
        )
    };
    bed.roll_out(&values("m:1", "a"), 1)?;
    bed.release(&values("m:2", "missing"))?;
    bed.fails("hr/app", "UpgradeFailed", "wave 0")?;
    bed.run("delete job/migrate")?;
    bed.release(&values("m:2", "missing:2"))?;
    bed.fails("hr/app", "UpgradeFailed", "missing:2")?;
    bed.kubelet.provide("missing:2");
    bed.ready("app", 3)?;
    assert_eq!(bed.kubelet.finished().len(), 2);
    Ok(())
}

#[test]
fn an_operator_is_healthy_before_its_custom_resources_are_sent() -> Result<()> {
    let bed = Bed::new()?;
    let operator = DEPLOYMENT.replace("web:1", "missing:1");
    let widget = WIDGET.replace("name: one", &format!("name: one, {}", wave(1)));
    bed.kustomize("app", "{}")?;
    let revision = bed.push(&[(
        "app/all.yaml",
        &[&widget, WIDGET_CRD, &operator].join("\n---\n"),
    )])?;
    bed.reports("ks/app", "Progressing", "wave 0: waiting for Deployment/")?;
    assert_eq!(bed.run("get widgets.$NS.test -o name")?, "");
    bed.kubelet.provide("missing:1");
    bed.applied("app", &revision)?;
    assert_eq!(bed.get("widgets.$NS.test/one")?["spec"]["size"], 1);
    Ok(())
}
