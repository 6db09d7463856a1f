//! Hooks and tests.

use anyhow::Result;

use super::bed::*;

const ALL: &str = "hooks: {pre-install: a, post-install: a, pre-upgrade: a, post-upgrade: a, pre-delete: a, post-delete: a}";

#[test]
fn each_action_runs_its_hooks() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out(&format!("values: {{{ALL}}}"), 1)?;
    bed.roll_out(&format!("values: {{{ALL}, key: two}}"), 2)?;
    bed.roll_out(
        &format!("upgrade: {{disableHooks: true}}, values: {{{ALL}, key: three}}"),
        3,
    )?;
    bed.run("delete hr/app")?;
    assert_eq!(
        bed.kubelet.finished().join(" "),
        "pre-install post-install pre-upgrade post-upgrade pre-delete post-delete"
    );
    Ok(())
}

#[test]
fn hooks_run_by_weight_and_go_by_their_policy() -> Result<()> {
    let bed = Bed::new()?;
    let hook = |name, weight, policy| {
        let annotations = format!(
            "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '{weight}', helm.sh/hook-delete-policy: {policy}"
        );
        pod(name, "a", &annotations)
    };
    let objects = [
        hook("a", 10, "hook-succeeded"),
        hook("c", -1, "before-hook-creation"),
        hook("b", -1, "hook-succeeded"),
    ]
    .join(", ");
    bed.roll_out(&format!("values: {{objects: [{objects}]}}"), 1)?;
    bed.roll_out(&format!("values: {{objects: [{objects}], key: two}}"), 2)?;
    assert_eq!(bed.kubelet.finished().join(""), "bcabca");
    assert_eq!(bed.run("get pods -o name")?.trim(), "pod/c");
    Ok(())
}

#[test]
fn a_failed_hook_stops_its_action_and_names_the_pod() -> Result<()> {
    let bed = Bed::new()?;
    bed.release("values: {hooks: {pre-install: fails}}")?;
    let message = bed.fails(
        "hr/app",
        "InstallFailed",
        "pre-install hook web/templates/all.yaml failed",
    )?;
    assert!(message.contains("exit code 1"), "{message}");
    assert_eq!(bed.config_maps()?, "");

    bed.roll_out("values: {hooks: {pre-delete: fails}}", 2)?;
    bed.run("delete hr/app --wait=false")?;
    bed.fails(
        "hr/app",
        "UninstallFailed",
        "set spec.uninstall.disableHooks",
    )?;
    assert_eq!(bed.config_maps()?, "app=1");
    bed.patch("hr/app", "spec: {uninstall: {disableHooks: true}}")?;
    bed.gone("hr/app")?;
    assert_eq!(bed.config_maps()?, "");
    Ok(())
}

#[test]
fn a_restart_waits_for_the_running_hook_and_repeats_none() -> Result<()> {
    let mut bed = Bed::new()?;
    bed.release("values: {hooks: {pre-install: a, post-install: missing}}")?;
    bed.reports("hr/app", "Progressing", "ImagePullBackOff")?;
    let job = bed.uid("job/app-post-install")?;
    bed.start_weir(&[])?;
    bed.kubelet.provide("missing");
    bed.ready("app", 1)?;
    assert_eq!(bed.kubelet.finished(), ["pre-install", "post-install"]);
    assert_eq!(bed.uid("job/app-post-install")?, job);
    Ok(())
}

#[test]
fn tests_run_once_and_a_failed_one_is_remediated() -> Result<()> {
    let bed = Bed::new()?;
    let spec = |image| {
        let objects = [
            pod("smoke", image, "helm.sh/hook: test"),
            pod("slow", "fails", "helm.sh/hook: test"),
        ]
        .join(", ");
        format!(
            "test: {{enable: true, filters: [{{name: slow, exclude: true}}]}}, \
             upgrade: {{remediation: {{remediateLastFailure: true}}}}, values: {{key: {image}, objects: [{objects}]}}"
        )
    };
    let live = bed.roll_out(&spec("good"), 1)?;
    assert_eq!(
        conditions(&live),
        "Ready=True/TestSucceeded Released=True/InstallSucceeded TestSuccess=True/TestSucceeded"
    );
    assert_eq!(
        live["status"]["history"][0]["testHooks"]["smoke"]["phase"],
        "Succeeded"
    );
    bed.reconcile("hr/app")?;
    assert_eq!(bed.kubelet.finished(), ["smoke"]);

    bed.release(&spec("fails"))?;
    let live = bed.stalled()?;
    assert_eq!(condition(&live, "TestSuccess")["reason"], "TestFailed");
    assert_eq!(condition(&live, "Ready")["reason"], "RollbackSucceeded");
    assert_eq!(bed.config_maps()?, "app=good");
    Ok(())
}

#[test]
fn each_reinstall_is_tested_anew() -> Result<()> {
    let bed = Bed::new()?;
    let test = pod("smoke", "fails", "helm.sh/hook: test");
    bed.release(&format!("test: {{enable: true}}, install: {{remediation: {{retries: 1}}}}, values: {{objects: [{test}]}}"))?;
    assert_eq!(bed.stalled()?["status"]["installFailures"], 2);
    assert_eq!(bed.kubelet.finished(), ["smoke", "smoke"]);
    Ok(())
}

#[test]
fn an_install_that_yields_to_a_fix_still_runs_its_last_hooks() -> Result<()> {
    let bed = Bed::new()?;
    bed.release(&format!("values: {{{ALL}, image: missing}}"))?;
    bed.until("deploy/app", |it| it.is_object())?;
    bed.roll_out(&format!("values: {{{ALL}, image: web}}"), 2)?;
    bed.roll_out(&format!("values: {{{ALL}}}"), 3)?;
    let all = "pre-install pre-upgrade post-install post-upgrade pre-upgrade post-upgrade";
    assert_eq!(bed.kubelet.finished().join(" "), all);
    Ok(())
}

#[test]
fn a_fix_ends_a_remediation_whose_hook_fails() -> Result<()> {
    let bed = Bed::new()?;
    bed.release("install: {remediation: {retries: 1}}, values: {hooks: {post-install: fails, pre-delete: fails}}")?;
    let live = bed.reports("hr/app", "UninstallFailed", "pre-delete hook")?;
    assert_eq!(condition(&live, "Remediated")["reason"], "UninstallFailed");
    bed.roll_out("", 2).map(drop)
}

#[test]
fn a_claim_that_a_hook_has_made_outlasts_the_next_run_of_that_hook() -> Result<()> {
    let bed = Bed::new()?;
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {helm.sh/hook: pre-install}}, \
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    bed.roll_out(&format!("values: {{objects: [{claim}]}}"), 1)?;
    let uid = bed.uid("pvc/data")?;
    bed.roll_out(
        &format!("releaseName: shop, values: {{objects: [{claim}]}}"),
        1,
    )?;
    assert_eq!(
        (bed.records()?.as_str(), bed.uid("pvc/data")?),
        ("shop.v1=deployed", uid)
    );
    Ok(())
}

#[test]
fn a_delete_hook_runs_though_another_release_arrives_meanwhile() -> Result<()> {
    let bed = Bed::new()?;
    bed.deploy(&helm_release("old", "values: {hooks: {pre-delete: a}}"), "")?;
    bed.ready("old", 1)?;
    bed.write_chart("site", "1.0.0", &[])?;
    bed.update(&helm_release(
        "new",
        &format!("chart: {}", chart_in_git("site")),
    ))?;
    bed.gone("hr/old")?;
    assert_eq!(bed.kubelet.finished(), ["pre-delete"]);
    Ok(())
}
