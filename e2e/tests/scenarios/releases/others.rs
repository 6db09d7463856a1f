//! Releases that the `helm` command makes or changes, and observe mode.

use anyhow::Result;
use serde_json::json;

use super::bed::*;

const RANDOM: (&str, &str) = (
    "templates/random.yaml",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: random}\ndata: {key: {{ randAlphaNum 12 | quote }}, at: {{ now | quote }} }\n",
);

const INSTALL: &str =
    "install app charts/web --set key=one,image=old,env[0].name=OLD,hooks.pre-upgrade=a";

#[test]
fn a_release_that_helm_made_is_taken_over_with_no_write() -> Result<()> {
    let bed = take_over("helm")?;
    bed.roll_out("values: {name: other}", 2)?;
    assert!(bed.get("cm/app")?.is_null());
    assert_eq!(bed.records()?, "app.v1=superseded app.v2=deployed");
    Ok(())
}

#[test]
fn a_release_that_helm_3_made_is_taken_over_with_no_write_and_helm_3_still_works_on_it()
-> Result<()> {
    let bed = take_over("helm3")?;
    let helm3 = |arguments| bed.run_helm("helm3", arguments);
    let installed = bed.config_maps()?;
    bed.roll_out(
        "values: {name: other, image: new, hooks: {pre-upgrade: a}}",
        2,
    )?;
    assert!(bed.config_maps()?.starts_with("other=1 random="));
    assert_eq!(helm3("list --short")?, "app\n");
    assert!(helm3("get values app")?.contains("name: other"));
    assert!(helm3("get hooks app")?.contains("app-pre-upgrade"));

    helm3("rollback app 1")?;
    assert_eq!(bed.config_maps()?, installed);
    assert_eq!(
        bed.records()?,
        "app.v1=superseded app.v2=superseded app.v3=deployed"
    );
    Ok(())
}

#[test]
fn a_field_that_helm_set_goes_when_the_chart_drops_it() -> Result<()> {
    for (helm, method) in [
        ("helm3", "auto"),
        ("helm3", "enabled"),
        ("helm", "auto"),
        ("helm", "disabled"),
    ] {
        let bed = take_over(helm)?;
        let spec = format!(
            "upgrade: {{serverSideApply: {method}}}, values: {{image: new, env: [{{name: NEW}}]}}"
        );
        bed.roll_out(&spec, 2)?;
        let pod = &bed.get("deploy/app")?["spec"]["template"]["spec"];
        assert_eq!(
            pod["containers"][0]["env"],
            json!([{"name": "NEW"}]),
            "{helm}, {method}"
        );
    }
    Ok(())
}

fn take_over(helm: &str) -> Result<Bed> {
    let bed = Bed::on(World::behind_proxy(&[])?)?;
    bed.publish("web", "1.0.1", &[RANDOM])?;
    bed.run_helm(helm, INSTALL)?;
    let live = bed.roll_out(
        "values: {key: one, image: old, env: [{name: OLD}], hooks: {pre-upgrade: a}}",
        1,
    )?;
    assert_eq!(inventory(&live).len(), 3);
    assert_eq!(bed.take_requests(is_effect), [""; 0]);
    Ok(bed)
}

#[test]
fn a_lost_status_or_a_rollback_by_hand_is_adopted_only_if_it_is_as_wanted() -> Result<()> {
    let bed = Bed::new()?;
    bed.publish("web", "1.0.1", &[RANDOM])?;
    bed.roll_out("commonMetadata: {labels: {team: a}}", 1)?;
    bed.roll_out("commonMetadata: {labels: {team: b}}", 2)?;
    bed.run(&format!(
        "patch hr/app --subresource=status --type=json -p {}",
        json!([{"op": "remove", "path": "/status"}])
    ))?;
    assert_eq!(history(&bed.reconcile("hr/app")?), "2=deployed");

    bed.helm("rollback app 2 --force-conflicts")?;
    assert_eq!(history(&bed.reconcile("hr/app")?), "3=deployed");
    bed.helm("rollback app 1 --force-conflicts")?;
    bed.request("hr/app")?;
    bed.ready("app", 5)?;
    assert_eq!(bed.get("cm/app")?["metadata"]["labels"]["team"], "b");
    Ok(())
}

#[test]
fn a_running_helm_upgrade_is_left_alone() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("", 1)?;
    std::thread::scope(|threads| {
        let person = threads.spawn(|| bed.helm("upgrade app charts/web --force-conflicts --set key=theirs,hooks.pre-upgrade=missing"));
        bed.until("job/app-pre-upgrade", |it| it.is_object())?;
        bed.release("values: {key: ours}")?;
        bed.fails("hr/app", "PendingRelease", "app.v2 is pending-upgrade")?;
        bed.kubelet.provide("missing");
        person.join().unwrap()
    })?;
    bed.ready("app", 3)?;
    assert_eq!(
        [bed.records()?, bed.config_maps()?],
        [
            "app.v1=superseded app.v2=superseded app.v3=deployed",
            "app=ours"
        ]
    );
    Ok(())
}

#[test]
fn an_observer_tells_its_next_step_and_takes_none() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("", 1)?;
    bed.run("annotate hr/app weir.gitops/mode=observe")?;
    bed.reports("hr/app", "NoChangesObserved", "")?;
    bed.release("values: {key: two}")?;
    let live = bed.reports("hr/app", "ChangesObserved", "")?;
    assert!(
        text(&condition(&live, "Observed")["message"])
            .contains("would be upgraded, since the values have changed")
    );
    assert_eq!(bed.records()?, "app.v1=deployed");
    bed.run("annotate hr/app weir.gitops/mode-")?;
    bed.ready("app", 2).map(drop)
}

#[test]
fn an_uninstall_that_helm_gave_up_is_finished_and_followed_by_an_install() -> Result<()> {
    let bed = Bed::new()?;
    let spec = "timeout: 2s, values: {hooks: {pre-delete: fails}}";
    bed.roll_out(spec, 1)?;
    let before = bed.uid("cm/app")?;
    assert!(bed.helm("uninstall app").is_err());
    bed.release(&format!("{spec}, uninstall: {{disableHooks: true}}"))?;
    bed.until("cm/app", |it| {
        it.is_object() && it["metadata"]["uid"] != before
    })?;
    bed.ready("app", 1).map(drop)
}
