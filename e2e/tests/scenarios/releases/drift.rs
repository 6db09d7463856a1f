//! `driftDetection`.

use anyhow::Result;

use super::bed::*;

#[test]
fn drift_is_told_or_corrected_at_once_and_with_no_revision() -> Result<()> {
    let bed = Bed::new()?;
    let spec = |mode| {
        let ignore = "[{paths: [/data/key], target: {name: free}}]";
        format!(
            "driftDetection: {{mode: {mode}, ignore: {ignore}}}, values: {{objects: [{}, {}]}}",
            map("free"),
            map("lost")
        )
    };
    bed.release(&spec("warn"))?;
    bed.until("hr/app", |it| condition(it, "Drifted")["status"] == "False")?;
    bed.patch("cm/free", "data: {key: edited}")?;
    bed.patch("cm/app", "data: {key: edited}")?;
    let live = bed.until("hr/app", |it| condition(it, "Drifted")["status"] == "True")?;
    assert!(
        text(&condition(&live, "Drifted")["message"])
            .ends_with(&bed.fill("\nConfigMap/$NS/app changed (/data/key)"))
    );
    assert_eq!(bed.config_maps()?, "app=edited free=edited lost=x");

    bed.release(&spec("enabled"))?;
    bed.event("has been corrected")?;
    bed.run("delete cm/lost")?;
    bed.until("cm/lost", |it| it.is_object())?;
    assert_eq!(
        [bed.config_maps()?, bed.records()?],
        ["app=1 free=edited lost=x", "app.v1=deployed"]
    );
    Ok(())
}

#[test]
fn what_an_overridden_manager_adds_is_drift() -> Result<()> {
    let bed = Bed::on(World::with_flags(&["--override-manager=kubectl"])?)?;
    bed.roll_out("driftDetection: {mode: enabled}", 1)?;
    bed.apply_as(
        "operator",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {theirs: a}}",
    )?;
    bed.patch("cm/app", "data: {added: a}")?;
    bed.reconcile("hr/app")?;
    assert_eq!(bed.get("cm/app")?["data"], yaml("{key: '1', theirs: a}"));
    Ok(())
}
