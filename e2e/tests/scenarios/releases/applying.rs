//! How objects and CRDs are written.

use anyhow::Result;
use serde_json::json;

use super::bed::*;

#[test]
fn a_client_side_release_drops_old_fields_keeps_others_and_can_switch() -> Result<()> {
    let bed = Bed::new()?;
    let spec = |names: &[&str], more: &str| {
        let env = json!(Vec::from_iter(
            names.iter().map(|name| json!({"name": name, "value": "1"}))
        ));
        format!("install: {{serverSideApply: false}}, values: {{image: web, env: {env}}}, {more}")
    };
    let state = || {
        let live = bed.get("deploy/app --show-managed-fields")?;
        let env = live["spec"]["template"]["spec"]["containers"][0]["env"]
            .as_array()
            .unwrap();
        let mut own = live["metadata"]["managedFields"].as_array().unwrap().iter();
        let own = own.find(|it| it["manager"] == "helm-controller").unwrap();
        anyhow::Ok(format!(
            "{} {}",
            String::from_iter(env.iter().map(|it| text(&it["name"]))),
            text(&own["operation"])
        ))
    };
    bed.roll_out(&spec(&["A", "B", "C"], ""), 1)?;
    bed.run("set env deploy/app X=1")?;
    bed.roll_out(&spec(&["C", "B", "D"], ""), 2)?;
    assert_eq!(state()?, "CBXD Update");
    bed.roll_out(&spec(&["C"], "upgrade: {serverSideApply: enabled}"), 3)?;
    assert_eq!(state()?, "CX Apply");
    Ok(())
}

#[test]
fn crds_are_created_first_and_replaced_only_on_request() -> Result<()> {
    let bed = Bed::new()?;
    let widget =
        "{{ if .Capabilities.APIVersions.Has \"$NS.test/v1\" }}".to_owned() + WIDGET + "{{ end }}";
    bed.publish(
        "web",
        "1.0.1",
        &[
            ("crds/widget.yaml", WIDGET_CRD),
            ("templates/widget.yaml", &widget),
        ],
    )?;
    let live = bed.roll_out("", 1)?;
    assert!(
        inventory(&live)
            .last()
            .unwrap()
            .ends_with("_CustomResourceDefinition")
    );
    assert!(bed.get("widgets.$NS.test/one")?.is_object());

    let short_names =
        || anyhow::Ok(bed.get("crd/widgets.$NS.test")?["spec"]["names"]["shortNames"].clone());
    let newer = WIDGET_CRD.replace("plural: widgets", "plural: widgets, shortNames: [w$NS]");
    bed.publish("web", "1.0.2", &[("crds/widget.yaml", &newer)])?;
    bed.ready("app", 2)?;
    bed.event("differs from the chart's, and is left as it is")?;
    assert!(short_names()?.is_null());
    bed.roll_out("upgrade: {crds: CreateReplace}, values: {key: two}", 3)?;
    assert!(short_names()?.is_array());
    bed.run("delete hr/app")?;
    assert!(bed.get("crd/widgets.$NS.test")?["metadata"]["deletionTimestamp"].is_null());
    assert!(bed.get("widgets.$NS.test/one")?.is_null());
    Ok(())
}

#[test]
fn an_api_that_is_no_longer_served_blocks_nothing() -> Result<()> {
    let bed = Bed::new()?;
    bed.apply(WIDGET_CRD)?;
    bed.run("wait --for=condition=Established crd/widgets.$NS.test")?;
    bed.roll_out(&format!("values: {{objects: [{WIDGET}]}}"), 1)?;
    bed.run("delete crd/widgets.$NS.test")?;
    let live = bed.roll_out("", 2)?;
    assert_eq!(inventory(&live).len(), 1);
    Ok(())
}

#[test]
fn an_immutable_field_is_named_and_force_recreates_its_object() -> Result<()> {
    let bed = Bed::new()?;
    let values = |key| {
        format!(
            "values: {{objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: fixed}}, immutable: true, data: {{key: {key}}}}}]}}"
        )
    };
    bed.roll_out(&values("a"), 1)?;
    bed.release(&values("b"))?;
    bed.fails("hr/app", "UpgradeFailed", "set spec.upgrade.force")?;
    bed.roll_out(&format!("upgrade: {{force: true}}, {}", values("b")), 3)?;
    assert_eq!(bed.config_maps()?, "app=1 fixed=b");
    Ok(())
}

#[test]
fn a_stranger_is_refused_where_ownership_may_not_be_taken() -> Result<()> {
    let bed = Bed::new()?;
    bed.apply(&config_map("app", "theirs"))?;
    bed.release("install: {disableTakeOwnership: true}")?;
    bed.fails(
        "hr/app",
        "InstallFailed",
        "ConfigMap/$NS/app exists and cannot be imported",
    )?;
    bed.run("delete hr/app")?;
    assert_eq!(bed.config_maps()?, "app=theirs");
    Ok(())
}

#[test]
fn a_crd_that_moves_from_the_templates_to_crds_stays_for_good() -> Result<()> {
    let bed = Bed::new()?;
    bed.publish("web", "1.0.1", &[("templates/widget.yaml", WIDGET_CRD)])?;
    bed.roll_out("", 1)?;
    bed.publish(
        "web",
        "1.0.2",
        &[
            ("templates/widget.yaml", ""),
            ("crds/widget.yaml", WIDGET_CRD),
        ],
    )?;
    bed.ready("app", 2)?;
    bed.run("delete hr/app --timeout=60s")?;
    assert_eq!(
        bed.get("crd/widgets.$NS.test")?["metadata"].get("deletionTimestamp"),
        None
    );
    assert!(!bed.uid("crd/widgets.$NS.test")?.is_empty());
    Ok(())
}
