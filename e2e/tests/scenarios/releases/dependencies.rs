//! `dependsOn` between releases.

use anyhow::Result;

use super::bed::*;

#[test]
fn a_dependent_waits_and_is_woken() -> Result<()> {
    let bed = Bed::on(World::with_flags(&["--requeue-dependency=1h"])?)?;
    bed.release("dependsOn: [{name: base}]")?;
    bed.event(&bed.fails("hr/app", "DependencyNotReady", "$NS/base")?)?;
    assert_eq!(
        conditions(&bed.get("hr/app")?),
        "Ready=False/DependencyNotReady Reconciling=True/Progressing"
    );
    assert_eq!(bed.config_maps()?, "");
    bed.apply(&helm_release("base", ""))?;
    bed.ready("app", 1).map(drop)
}

#[test]
fn one_commit_upgrades_a_dependency_first() -> Result<()> {
    let bed = Bed::new()?;
    // `base` comes last in the build, and its hook hangs.
    let files = |inline: i64, referenced: i64| {
        let spec =
            format!("valuesFrom: [{{kind: ConfigMap, name: values}}], values: {{key: k{inline}");
        helm_release("app", &format!("dependsOn: [{{name: base}}], {spec}}}"))
            + &helm_release(
                "base",
                &format!("{spec}, hooks: {{pre-upgrade: 'missing{{{{ .Release.Revision }}}}'}}}}"),
            )
            + &format!(
                "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: values, namespace: $NS}}, data: {{values.yaml: 'other: {referenced}'}}}}\n"
            )
    };
    let template = TEMPLATE.replace("quote $image", "tpl $image $ | quote");
    let chart = |version| bed.write_chart("web", version, &[("templates/all.yaml", &template)]);
    chart("1.0.1")?;
    bed.deploy(&files(1, 1), "")?;
    bed.ready("base", 1).and(bed.ready("app", 1))?;
    for (revision, version, inline, referenced) in
        [(2, "1.0.1", 2, 1), (3, "1.0.1", 2, 2), (4, "2.0.0", 2, 2)]
    {
        chart(version)?;
        bed.update(&files(inline, referenced))?;
        bed.reports("hr/base", "Progressing", "ImagePullBackOff")?;
        bed.fails("hr/app", "DependencyNotReady", "$NS/base")?;
        assert!(!bed.records()?.contains(&format!("app.v{revision}")));
        bed.kubelet.provide(&format!("missing{revision}"));
        bed.ready("base", revision)
            .and(bed.ready("app", revision))?;
    }
    Ok(())
}

#[test]
fn a_held_change_of_a_dependency_holds_only_the_changes_of_its_dependents() -> Result<()> {
    let bed = Bed::new()?;
    bed.apply(&helm_release("base", ""))?;
    bed.roll_out("dependsOn: [{name: base}]", 1)?;
    bed.run("annotate hr/base weir.gitops/mode=manual")?;
    bed.apply(&helm_release("base", "values: {key: two}"))?;
    bed.until("hr/base", |it| condition(it, "ChangeHeld").is_object())?;
    assert_eq!(
        condition(&bed.reconcile("hr/app")?, "Ready")["status"],
        "True"
    );

    bed.release("dependsOn: [{name: base}], values: {key: two}")?;
    bed.fails("hr/app", "DependencyNotReady", "has a change that is held")?;
    assert_eq!(bed.config_maps()?, "app=1 base=1");
    bed.run("annotate hr/base weir.gitops/mode-")?;
    bed.ready("app", 2).map(drop)
}
