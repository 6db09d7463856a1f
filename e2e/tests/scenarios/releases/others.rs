//! Releases that the `helm` command makes or changes, and observe mode.

use anyhow::Result;
use serde_json::json;

use super::bed::*;

const RANDOM: (&str, &str) = (
    "templates/random.yaml",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: random}\ndata: {key: {{ randAlphaNum 12 | quote }}, at: {{ now | quote }} }\n",
);

#[test]
fn a_release_that_helm_made_is_taken_over_with_no_write() -> Result<()> {
    let bed = Bed::on(World::behind_proxy(&[])?)?;
    bed.publish("web", "1.0.1", &[RANDOM])?;
    bed.helm("install app charts/web --server-side=false --set key=one,hooks.pre-upgrade=a")?;
    let live = bed.roll_out("values: {key: one, hooks: {pre-upgrade: a}}", 1)?;
    assert_eq!(inventory(&live).len(), 2);
    assert_eq!(bed.take_requests(is_effect), [""; 0]);

    bed.roll_out("values: {name: other}", 2)?;
    assert!(bed.get("cm/app")?.is_null());
    assert_eq!(bed.records()?, "app.v1=superseded app.v2=deployed");
    Ok(())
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
