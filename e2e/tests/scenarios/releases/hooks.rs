//! Hooks and tests.

use anyhow::Result;

use super::bed::*;

const ALL: &str = "hooks: {pre-install: a, post-install: a, pre-upgrade: a, post-upgrade: a, pre-delete: a, post-delete: a}";
/// A post-render refuses an object with no name.
const RAW_HOOKS: &str = "postRenderStrategy: nohooks";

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
fn a_failed_hook_goes_if_its_policy_says_so() -> Result<()> {
    let bed = Bed::new()?;
    let hook = pod(
        "check",
        "fails",
        "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed",
    );
    bed.release(&format!("values: {{objects: [{hook}]}}"))?;
    bed.fails("hr/app", "InstallFailed", "pre-install hook")?;
    assert_eq!(bed.run("get pods -o name")?, "");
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
fn a_job_that_fails_and_deletes_itself_fails_its_action() -> Result<()> {
    for (annotations, config_maps) in [("helm.sh/hook: pre-install", ""), ("", "app=1")] {
        let bed = Bed::new()?;
        let job = brief_job(
            &format!("name: migrate, annotations: {{{annotations}}}"),
            "fails",
        );
        bed.release(&format!("values: {{objects: [{job}]}}"))?;
        bed.fails("hr/app", "InstallFailed", "backoff limit")?;
        bed.gone("job/migrate")?;
        bed.stalled()?;
        assert_eq!(
            condition(&bed.reconcile("hr/app")?, "Ready")["status"],
            "False"
        );
        assert_eq!(bed.config_maps()?, config_maps);
    }
    Ok(())
}

#[test]
fn a_hook_that_ends_and_goes_while_weir_is_down_keeps_its_outcome() -> Result<()> {
    for (name, phase, reason) in [
        ("name: migrate", "Succeeded", "InstallSucceeded"),
        ("name: migrate", "Failed", "InstallFailed"),
        ("generateName: migrate-", "Succeeded", "InstallSucceeded"),
    ] {
        let mut bed = Bed::new()?;
        let job = brief_job(
            &format!("{name}, annotations: {{helm.sh/hook: pre-install}}"),
            "missing",
        );
        bed.release(&format!("{RAW_HOOKS}, values: {{objects: [{job}]}}"))?;
        bed.reports("hr/app", "Progressing", "ImagePullBackOff")?;
        bed.weir = None;
        let pod = bed.run("get pods -o name")?;
        let status = serde_json::json!({"status": {"phase": phase}});
        bed.run(&format!(
            "patch {} --subresource=status -p {status}",
            pod.trim()
        ))?;
        until("the Job is gone", || {
            bed.run("get jobs -o name").is_ok_and(|all| all.is_empty())
        })?;
        // A second run would hang, for want of its image.
        bed.start_weir(&[])?;
        bed.reports("hr/app", reason, "")?;
    }
    Ok(())
}

#[test]
fn a_hook_with_a_generated_name_outlasts_a_restart_and_goes_by_its_policy() -> Result<()> {
    let mut bed = Bed::new()?;
    let annotations = "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded";
    let hook = pod("once", "missing", annotations).replacen("name: once", "generateName: once-", 1);
    bed.release(&format!("values: {{objects: [{hook}]}}"))?;
    bed.fails(
        "hr/app",
        "InstallFailed",
        "set `postRenderStrategy: nohooks`",
    )?;
    bed.release(&format!("{RAW_HOOKS}, values: {{objects: [{hook}]}}"))?;
    bed.reports("hr/app", "Progressing", "ImagePullBackOff")?;
    bed.start_weir(&[])?;
    bed.kubelet.provide("missing");
    bed.ready("app", 1)?;
    assert_eq!(bed.kubelet.finished(), ["once"]);
    assert_eq!(bed.run("get pods -o name")?, "");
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
