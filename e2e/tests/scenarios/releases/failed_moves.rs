//! Renames that fail, or that follow one another, and still lose nothing.

use anyhow::Result;

use super::bed::*;

const RETRIES: &str = "install: {remediation: {retries: 1, remediateLastFailure: true}}";

fn values(hooks: &str) -> String {
    format!("values: {{name: fixed, image: web, claim: data, hooks: {{{hooks}}}}}")
}

#[test]
fn an_undone_rename_leaves_the_old_release_for_a_revert() -> Result<()> {
    let bed = Bed::new()?;
    let good = values("pre-install: a");
    bed.roll_out(&good, 1)?;
    let uids = || anyhow::Ok([bed.uid("cm/fixed")?, bed.uid("deploy/app")?]);
    let before = uids()?;
    let bad = values("pre-install: fails");
    bed.release(&format!("releaseName: b, {RETRIES}, {bad}"))?;
    bed.stalled()?;
    assert_eq!(
        bed.records()?,
        "app.v1=deployed b.v1=uninstalled b.v2=uninstalled"
    );

    let hooks = bed.kubelet.finished();
    bed.roll_out(&good, 2)?;
    assert_eq!(bed.records()?, "app.v1=superseded app.v2=deployed");
    assert_eq!((uids()?, bed.kubelet.finished()), (before, hooks));
    Ok(())
}

#[test]
fn an_undone_change_of_chart_leaves_the_old_release_for_the_next_try() -> Result<()> {
    let bed = Bed::new()?;
    bed.publish("site", "1.0.0", &[])?;
    bed.roll_out(&values(""), 1)?;
    let site = format!("chart: {}, {RETRIES}", chart_in_git("site"));
    bed.release(&format!("{site}, {}", values("pre-install: fails")))?;
    bed.stalled()?;
    assert_eq!(
        bed.records()?,
        "app.v1=deployed app.v2=uninstalled app.v3=uninstalled"
    );
    assert!(bed.get("deploy/app")?.is_object());

    let fixed = bed.uid("cm/fixed")?;
    bed.roll_out(&format!("{site}, values: {{name: fixed, claim: data}}"), 4)?;
    assert!(bed.records()?.starts_with("app.v1=superseded"));
    assert_eq!(bed.uid("cm/fixed")?, fixed);
    bed.gone("deploy/app")
}

#[test]
fn all_of_an_undone_rename_goes_with_its_resource() -> Result<()> {
    for hook in ["pre-install", "post-install"] {
        let bed = Bed::new()?;
        bed.roll_out("values: {name: fixed, image: web}", 1)?;
        bed.release(&format!(
            "releaseName: b, {RETRIES}, values: {{name: fixed, hooks: {{{hook}: fails}}}}"
        ))?;
        bed.stalled()?;
        assert_eq!(bed.config_maps()?, "fixed=1", "{hook}");
        bed.run("delete hr/app")?;
        assert_eq!([bed.records()?, bed.config_maps()?], ["", ""], "{hook}");
        bed.gone("deploy/app")?;
    }
    Ok(())
}

#[test]
fn the_rename_that_succeeds_replaces_every_earlier_name() -> Result<()> {
    for (last, revision, records) in [
        ("d", 1, "d.v1=deployed"),
        ("b", 2, "b.v1=failed b.v2=deployed"),
    ] {
        let bed = Bed::new()?;
        bed.roll_out("", 1)?;
        for name in ["b", "c"] {
            bed.release(&format!(
                "releaseName: {name}, values: {{hooks: {{pre-install: fails}}}}"
            ))?;
            bed.stalled()?;
        }
        bed.roll_out(&format!("releaseName: {last}"), revision)?;
        assert_eq!(bed.records()?, records);
        assert_eq!(bed.config_maps()?, format!("{last}=1"));
    }
    Ok(())
}

#[test]
fn a_held_claim_outlasts_a_rename_of_its_resource() -> Result<()> {
    let bed = Bed::new()?;
    let spec = |name| format!("releaseName: {name}, values: {{claim: '{{{{ .Release.Name }}}}'}}");
    bed.deploy(&helm_release("old", &spec("a")), "")?;
    bed.ready("old", 1)?;
    bed.update(&helm_release("old", &spec("b")))?;
    bed.reports("hr/old", "InstallSucceeded", "b.v1")?;
    let wanted = bed.uid("pvc/b")?;
    bed.update(&helm_release("new", &spec("b")))?;
    bed.ready("new", 2)?;
    bed.reports("hr/old", "Finalizing", "PersistentVolumeClaim/$NS/a held")?;
    bed.approve("old")?;
    bed.gone("hr/old").and(bed.gone("pvc/a"))?;
    assert_eq!(bed.uid("pvc/b")?, wanted);
    Ok(())
}

#[test]
fn a_release_whose_successor_never_acts_goes_with_the_last_of_them() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("", 1)?;
    bed.apply(&helm_release(
        "new",
        "releaseName: app, dependsOn: [{name: absent}]",
    ))?;
    bed.fails("hr/new", "DependencyNotReady", "absent")?;
    bed.run("delete hr/app --wait=false")?;
    bed.reports("hr/app", "Finalizing", "'$NS/new' to take the release over")?;
    assert_eq!(bed.config_maps()?, "app=1");
    bed.run("delete hr/new")?;
    bed.gone("hr/app")?;
    assert_eq!([bed.records()?, bed.config_maps()?], ["", ""]);
    Ok(())
}

#[test]
fn a_successor_replaces_what_a_failed_rename_had_yet_to() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("", 1)?;
    bed.release("releaseName: b, values: {hooks: {pre-install: fails}}")?;
    bed.stalled()?;
    bed.apply(&helm_release("new", "releaseName: b"))?;
    bed.fails("hr/new", "ReleaseConflict", "")?;
    bed.run("delete hr/app")?;
    bed.ready("new", 2)?;
    assert_eq!(bed.records()?, "b.v1=failed b.v2=deployed");
    bed.gone("cm/app")
}
