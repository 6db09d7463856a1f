//! Settings of a HelmRelease that change one step of an action.

use anyhow::Result;

use super::bed::*;

#[test]
fn a_job_is_not_waited_for_and_a_schema_not_checked_if_the_spec_says_so() -> Result<()> {
    let bed = Bed::new()?;
    bed.publish(
        "web",
        "1.0.1",
        &[("values.schema.json", r#"{"required": ["absent"]}"#)],
    )?;
    let values = format!(
        "values: {{objects: [{}]}}",
        brief_job("name: slow", "missing")
    );
    bed.release(&values)?;
    bed.fails("hr/app", "InstallFailed", "absent")?;
    bed.roll_out(
        &format!("install: {{disableSchemaValidation: true, disableWaitForJobs: true}}, {values}"),
        1,
    )?;
    assert!(bed.get("job/slow")?["status"]["conditions"].is_null());
    Ok(())
}

#[test]
fn a_failed_test_that_remediation_ignores_leaves_the_release_in_place() -> Result<()> {
    let bed = Bed::new()?;
    let test = pod("smoke", "fails", "helm.sh/hook: test");
    let remediation = "remediation: {remediateLastFailure: true, ignoreTestFailures: true}";
    bed.release(&format!(
        "test: {{enable: true}}, install: {{{remediation}}}, values: {{objects: [{test}]}}"
    ))?;
    let live = bed.until("hr/app", |it| it["status"]["observedGeneration"] == 1)?;
    assert_eq!(condition(&live, "TestSuccess")["reason"], "TestFailed");
    assert_eq!(bed.records()?, "app.v1=deployed");
    Ok(())
}

#[test]
fn an_expression_decides_health() -> Result<()> {
    let bed = Bed::new()?;
    let rule = "{apiVersion: v1, kind: ConfigMap, current: 'has(data.done)'}";
    bed.release(&format!("healthCheckExprs: [{rule}]"))?;
    bed.reports("hr/app", "Progressing", "its current expression is false")?;
    bed.patch("cm/app", "data: {done: 'yes'}")?;
    bed.ready("app", 1).map(drop)
}

#[test]
fn an_uninstall_can_leave_the_dependents_of_its_objects() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out(
        "uninstall: {deletionPropagation: orphan}, values: {image: web}",
        1,
    )?;
    bed.run("delete hr/app")?;
    bed.gone("deploy/app")?;
    let set = bed.get(bed.run("get replicasets -o name")?.trim())?;
    assert_eq!(
        (text(&set["kind"]), set["metadata"].get("ownerReferences")),
        ("ReplicaSet", None)
    );
    Ok(())
}
