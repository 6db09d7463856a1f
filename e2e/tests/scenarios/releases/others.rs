//! Releases that the `helm` command makes or changes, and observe mode.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::bed::*;

const RANDOM: (&str, &str) = (
    "templates/random.yaml",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: random}\ndata: {key: {{ randAlphaNum 12 | quote }}, at: {{ now | quote }} }\n",
);

#[test]
fn a_release_that_helm_made_is_taken_over_with_no_write() -> Result<()> {
    take_over(|_| Ok(()))
}

#[test]
fn a_release_with_a_record_of_helm_3_is_taken_over_with_no_write() -> Result<()> {
    take_over(|bed| as_helm_3_wrote_it(bed, "secret/sh.helm.release.v1.app.v1"))
}

fn take_over(edit: impl FnOnce(&Bed) -> Result<()>) -> Result<()> {
    let bed = Bed::on(World::behind_proxy(&[])?)?;
    bed.publish("web", "1.0.1", &[RANDOM])?;
    bed.helm("install app charts/web --server-side=false --set key=one,hooks.pre-upgrade=a")?;
    edit(&bed)?;
    let live = bed.roll_out("values: {key: one, hooks: {pre-upgrade: a}}", 1)?;
    assert_eq!(inventory(&live).len(), 2);
    assert_eq!(bed.take_requests(is_effect), [""; 0]);

    bed.roll_out("values: {name: other}", 2)?;
    assert!(bed.get("cm/app")?.is_null());
    assert_eq!(bed.records()?, "app.v1=superseded app.v2=deployed");
    Ok(())
}

/// Gives the record what tells Helm 3's from Helm 4's: no apply method, and text for no time.
fn as_helm_3_wrote_it(bed: &Bed, secret: &str) -> Result<()> {
    let stored = BASE64_STANDARD.decode(text(&bed.get(secret)?["data"]["release"]))?;
    let packed = BASE64_STANDARD.decode(stored)?;
    let mut record: Value = serde_json::from_reader(GzDecoder::new(&*packed))?;
    record
        .as_object_mut()
        .unwrap()
        .remove("apply_method")
        .unwrap();
    record["info"]["deleted"] = "".into();
    record["hooks"][0]["last_run"] = json!({"started_at": "", "completed_at": "", "phase": ""});
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    serde_json::to_writer(&mut packer, &record)?;
    let entry = BASE64_STANDARD.encode(packer.finish()?);
    bed.patch(secret, &format!("stringData: {{release: {entry}}}"))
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
