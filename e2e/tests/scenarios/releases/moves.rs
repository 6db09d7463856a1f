//! Renames and moves, which lose nothing.

use anyhow::Result;

use super::bed::*;

/// One object of a fixed name, and a claim that is named after the release.
const VALUES: &str =
    "values: {name: fixed, claim: '{{ .Release.Name }}-{{ .Chart.Name }}', hooks: {pre-delete: a}}";

#[test]
fn a_new_release_name_or_chart_keeps_what_is_wanted_and_holds_the_old_claim() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out(VALUES, 1)?;
    let fixed = bed.uid("cm/fixed")?;
    bed.release(&format!("releaseName: shop, {VALUES}"))?;
    bed.reports("hr/app", "InstallSucceeded", "shop.v1")?;
    assert_eq!(bed.records()?, "shop.v1=deployed");
    assert_eq!(
        bed.get("cm/fixed")?["metadata"]["annotations"]["meta.helm.sh/release-name"],
        "shop"
    );
    assert!(bed.get("pvc/app-web")?["metadata"]["deletionTimestamp"].is_null());
    bed.approve("app")?;
    bed.gone("pvc/app-web")?;

    bed.publish("site", "3.0.0", &[])?;
    bed.release(&format!(
        "releaseName: shop, chart: {}, {VALUES}",
        chart_in_git("site")
    ))?;
    let live = bed.reports("hr/app", "InstallSucceeded", "site@3.0.0")?;
    assert!(text(&condition(&live, "PruneHeld")["message"]).contains("shop-web"));
    assert_eq!(bed.run("get pvc -o name")?.lines().count(), 2);
    assert_eq!(
        (bed.uid("cm/fixed")?, bed.kubelet.finished().len()),
        (fixed, 0)
    );
    Ok(())
}

#[test]
fn another_storage_namespace_moves_only_the_records() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out(VALUES, 1)?;
    let before = bed.get("cm/fixed")?;
    bed.run("create namespace $NS-records")?;
    let live = bed.roll_out(&format!("storageNamespace: $NS-records, {VALUES}"), 1)?;
    assert_eq!(live["status"]["storageNamespace"], bed.fill("$NS-records"));
    assert_eq!(
        (bed.records()?, bed.get("cm/fixed")?),
        (String::new(), before)
    );
    assert!(bed.helm("list -n $NS-records")?.contains("deployed"));
    Ok(())
}

#[test]
fn another_target_namespace_is_installed_before_the_old_one_is_pruned() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out(VALUES, 1)?;
    let spec = "releaseName: app, targetNamespace: $NS-new, install: {createNamespace: true, disableWait: true}";
    bed.release(&format!(
        "{spec}, values: {{claim: '{{{{ fail \"typo\" }}}}'}}"
    ))?;
    bed.fails("hr/app", "InstallFailed", "typo")?;
    assert_eq!(bed.config_maps()?, "fixed=1");
    let live = bed.roll_out(&format!("{spec}, {VALUES}"), 2)?;
    assert_eq!(condition(&live, "PruneHeld")["reason"], "ApprovalRequired");
    assert_eq!(bed.config_maps()?, "");
    assert!(bed.get("cm/fixed -n $NS-new")?.is_object() && bed.get("pvc/app-web")?.is_object());
    Ok(())
}

#[test]
fn a_renamed_resource_keeps_its_release() -> Result<()> {
    let bed = Bed::new()?;
    let spec = format!("releaseName: shop, {VALUES}");
    bed.deploy(&helm_release("old", &spec), "")?;
    bed.ready("old", 1)?;
    let uids = || anyhow::Ok([bed.uid("cm/fixed")?, bed.uid("pvc/shop-web")?]);
    let before = uids()?;
    bed.update(&helm_release("new", &spec))?;
    bed.gone("hr/old")?;
    bed.ready("new", 2)?;
    assert_eq!((uids()?, bed.kubelet.finished().len()), (before, 0));
    assert_eq!(
        bed.get("cm/fixed")?["metadata"]["labels"]["helm.toolkit.fluxcd.io/name"],
        "new"
    );
    Ok(())
}

#[test]
fn a_renamed_resource_with_a_new_release_name_has_its_old_claim_held() -> Result<()> {
    let bed = Bed::new()?;
    bed.deploy(&helm_release("old", VALUES), "")?;
    bed.ready("old", 1)?;
    let fixed = bed.uid("cm/fixed")?;
    bed.update(&helm_release("new", VALUES))?;
    bed.ready("new", 1)?;
    bed.until("hr/old", |it| {
        condition(it, "PruneHeld")["reason"] == "ApprovalRequired"
    })?;
    assert!(bed.get("pvc/old-web")?["metadata"]["deletionTimestamp"].is_null());
    bed.approve("old")?;
    bed.gone("hr/old")?;
    assert_eq!(
        (bed.uid("cm/fixed")?, bed.kubelet.finished().len()),
        (fixed, 0)
    );
    assert_eq!(bed.records()?, "new.v1=deployed");
    Ok(())
}

#[test]
fn an_object_moves_between_releases_and_kustomizations() -> Result<()> {
    let bed = Bed::new()?;
    let release = |name, has_it: bool| {
        let objects = if has_it { map("moving") } else { String::new() };
        helm_release(
            name,
            &format!("values: {{objects: [{objects}], hooks: {{pre-upgrade: a}}}}"),
        )
    };
    let commit = |[plain, a, b]: [bool; 3]| {
        let own = if plain {
            config_map("moving", "x")
        } else {
            String::new()
        };
        bed.update(&(release("a", a) + &release("b", b) + &own))
            .map(drop)
    };
    bed.kustomize("app", "")?;
    commit([true, false, false])?;
    bed.ready("a", 1).and(bed.ready("b", 1))?;
    let uid = bed.uid("cm/moving")?;
    let settle = |owners: [(&str, i64, bool); 2]| {
        for (name, revision, has_it) in owners {
            bed.ready(name, revision)?;
            bed.until(&format!("hr/{name}"), |it| {
                inventory(it).join(" ").contains("moving") == has_it
            })?;
        }
        bed.uid("cm/moving")
    };
    commit([false, true, false])?;
    assert_eq!(settle([("a", 2, true), ("b", 1, false)])?, uid);
    commit([false, false, true])?;
    assert_eq!(settle([("a", 3, false), ("b", 2, true)])?, uid);
    commit([true, false, false])?;
    assert_eq!(settle([("a", 3, false), ("b", 3, false)])?, uid);
    commit([false, false, false])?;
    bed.gone("cm/moving")
}

#[test]
fn an_object_that_two_releases_share_goes_with_the_last() -> Result<()> {
    let bed = Bed::new()?;
    let spec = format!("values: {{objects: [{}]}}", map("shared"));
    for name in ["a", "b"] {
        bed.apply(&helm_release(name, &spec))?;
        bed.ready(name, 1)?;
    }
    bed.run("delete hr/b")?;
    assert_eq!(bed.config_maps()?, "a=1 shared=x");
    bed.run("delete hr/a")?;
    assert_eq!(bed.config_maps()?, "");
    Ok(())
}

#[test]
fn two_resources_do_not_fight_over_one_release() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("", 1)?;
    bed.apply(&helm_release(
        "twin",
        "releaseName: app, values: {key: two}",
    ))?;
    bed.fails("hr/twin", "ReleaseConflict", "HelmRelease '$NS/app'")?;
    bed.run("delete hr/twin")?;
    assert_eq!(
        [bed.records()?, bed.config_maps()?],
        ["app.v1=deployed", "app=1"]
    );
    Ok(())
}

/// A Deployment of a fixed name, whose selector has the release's name.
const SELECTING: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: fixed}, spec: {\
    selector: {matchLabels: {of: '{{ .Release.Name }}'}}, \
    template: {metadata: {labels: {of: '{{ .Release.Name }}'}}, spec: {containers: [{name: app, image: web}]}}}}";

#[test]
fn a_rename_replaces_a_selector_and_a_revert_of_a_failed_one_repairs_all() -> Result<()> {
    let bed = Bed::new()?;
    let selected =
        || anyhow::Ok(bed.get("deploy/fixed")?["spec"]["selector"]["matchLabels"]["of"].clone());
    let values = format!("values: {{name: fixed, objects: [{SELECTING}]}}");
    bed.roll_out(&values, 1)?;
    bed.roll_out(&format!("releaseName: shop, {values}"), 1)?;
    assert_eq!(selected()?, "shop");

    let invalid = "{apiVersion: batch/v1, kind: Job, metadata: {name: invalid}}";
    bed.release(&format!(
        "releaseName: store, values: {{name: fixed, objects: [{SELECTING}, {invalid}]}}"
    ))?;
    bed.stalled()?;
    assert_eq!(selected()?, "store");
    bed.roll_out(&format!("releaseName: shop, {values}"), 2)?;
    assert_eq!(
        (selected()?, bed.records()?),
        ("shop".into(), "shop.v1=superseded shop.v2=deployed".into())
    );
    Ok(())
}
