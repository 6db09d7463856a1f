//! Values, post-renderers, and what a chart learns of its cluster.

use anyhow::Result;
use serde_json::json;

use super::bed::*;

fn values_map(key: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: values, namespace: $NS}}, data: {{values.yaml: 'key: {key}'}}}}\n"
    )
}

#[test]
fn a_change_to_any_values_object_upgrades_at_once() -> Result<()> {
    let bed = Bed::new()?;
    bed.release("valuesFrom: [{kind: ConfigMap, name: values}, {kind: Secret, name: late, valuesKey: k, targetPath: key, optional: true}]")?;
    bed.fails("hr/app", "ValuesError", "configmaps \"values\" not found")?;
    bed.apply(&values_map("one"))?;
    bed.ready("app", 1)?;
    bed.apply(&secret_of("late", "k", "two"))?;
    bed.ready("app", 2)?;
    assert_eq!(bed.config_maps()?, "app=two values=");
    Ok(())
}

#[test]
fn values_and_a_chart_from_one_commit_make_one_upgrade() -> Result<()> {
    let bed = Bed::new()?;
    let files = |round: i64| {
        let spec =
            format!("valuesFrom: [{{kind: ConfigMap, name: values}}], values: {{unused: {round}}}");
        helm_release("app", &spec) + &values_map(&format!("k{round}"))
    };
    bed.deploy(&files(1), "")?;
    bed.ready("app", 1)?;
    for round in 2..=4 {
        bed.write_chart("web", &format!("{round}.0.0"), &[])?;
        bed.update(&files(round))?;
        bed.reports("hr/app", "UpgradeSucceeded", &format!("web@{round}.0.0"))?;
        let live = bed.reconcile("hr/app")?;
        assert_eq!(live["status"]["history"][0]["version"], round);
        assert_eq!(bed.config_maps()?, format!("app=k{round} values="));
    }
    Ok(())
}

#[test]
fn a_secret_value_reaches_no_message() -> Result<()> {
    let bed = Bed::new()?;
    bed.apply(&secret_of(
        "login",
        "values.yaml",
        "password: Hunter2 is wrong",
    ))?;
    let from = "valuesFrom: [{kind: Secret, name: login}]";
    let labelled = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: '{{ .Values.password }}'}}}";
    bed.release(&format!("{from}, values: {{objects: [{labelled}]}}"))?;
    bed.fails("hr/app", "InstallFailed", "Invalid value: \"***\"")?;
    bed.release(&format!(
        "{from}, values: {{claim: '{{{{ fail .Values.password }}}}'}}"
    ))?;
    bed.fails("hr/app", "UpgradeFailed", "***")?;
    let told = [
        bed.run("get events,hr -o yaml")?,
        bed.log(),
        bed.helm("history app")?,
    ];
    assert!(!told.concat().contains("Hunter2"), "{told:?}");
    Ok(())
}

#[test]
fn one_patch_puts_a_variable_first_in_every_container() -> Result<()> {
    let bed = Bed::new()?;
    let patch = "{kind: Deployment, metadata: {name: any}, spec: {template: {spec: {containers: \
        [{(name): '*', env: [{$patch: prepend}, {name: FIRST, value: a}]}]}}}}";
    let by_image = "{kind: Deployment, metadata: {name: any}, spec: {template: {spec: {containers: \
        [{(image): 'we*', workingDir: &dir /srv, args: [*dir]}]}}}}";
    let renderers = json!([{"kustomize": {
        "patches": [
            {"target": {"kind": "Deployment"}, "patch": serde_yaml::to_string(&yaml(patch))?},
            {"target": {"kind": "Deployment"}, "patch": format!("---\n{by_image}")},
        ],
        "images": [{"name": "web", "newTag": "2"}],
    }}]);
    let spec = "values: {image: web, env: [{name: OWN, value: b}]}";
    bed.roll_out(spec, 1)?;
    bed.roll_out(
        &format!("{spec}, postRenderers: {renderers}, commonMetadata: {{labels: {{team: a}}}}"),
        2,
    )?;
    let live = bed.get("deploy/app")?;
    let container = &live["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(
        container["env"],
        yaml("[{name: FIRST, value: a}, {name: OWN, value: b}]")
    );
    assert_eq!(container["args"], json!(["/srv"]));
    assert_eq!(
        json!([container["image"], live["metadata"]["labels"]["team"]]),
        json!(["web:2", "a"])
    );
    Ok(())
}

#[test]
fn a_chart_sees_its_cluster_and_its_chance_upgrades_nothing() -> Result<()> {
    let bed = Bed::new()?;
    let template = r#"
{{- $old := lookup "v1" "ConfigMap" .Release.Namespace "seen" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  kept: {{ dig "data" "kept" (randAlphaNum 9) $old | quote }}
  apis: "{{ .Capabilities.APIVersions.Has "helm.toolkit.fluxcd.io/v2/HelmRelease" }} {{ .Capabilities.APIVersions.Has "policy/v1beta1" }}"
  version: {{ .Capabilities.KubeVersion.Version }}
  release: "{{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ len (lookup "v1" "NoSuchKind" "" "a") }}"
"#;
    bed.publish("web", "1.0.1", &[("templates/seen.yaml", template)])?;
    bed.roll_out("", 1)?;
    let kept = bed.get("cm/seen")?["data"]["kept"].clone();
    bed.reconcile("hr/app")?;
    bed.roll_out("values: {key: two}", 2)?;
    let version = &yaml(&bed.run("get --raw /version")?)["gitVersion"];
    assert_eq!(
        bed.get("cm/seen")?["data"],
        json!({"kept": kept, "apis": "true false", "version": version, "release": "2 true 0"})
    );
    Ok(())
}

#[test]
fn a_secret_that_was_looked_up_stays_masked_after_a_restart() -> Result<()> {
    let mut bed = Bed::new()?;
    bed.apply(&secret_of("login", "password", "not a label!"))?;
    let template = r#"
{{- $login := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: seen, labels: {password: {{ b64dec $login.data.password | quote }} } }
"#;
    bed.publish("web", "1.0.1", &[("templates/seen.yaml", template)])?;
    bed.release("values: {hooks: {pre-install: missing}}")?;
    bed.reports("hr/app", "Progressing", "ImagePullBackOff")?;
    bed.start_weir(&[])?;
    bed.kubelet.provide("missing");
    let message = bed.fails("hr/app", "InstallFailed", "metadata.labels")?;
    assert!(!message.contains("not a label"), "{message}");
    assert!(!bed.log().contains("not a label"));
    Ok(())
}

#[test]
fn preserved_values_and_huge_numbers_settle() -> Result<()> {
    let bed = Bed::new()?;
    bed.apply(&secret_of("number", "k", "9007199254740993"))?;
    let spec = "upgrade: {preserveValues: true}, valuesFrom: [{kind: Secret, name: number, valuesKey: k, targetPath: big}]";
    bed.roll_out(&format!("{spec}, values: {{key: old}}"), 1)?;
    bed.roll_out(&format!("{spec}, values: {{other: 1}}"), 2)?;
    let live = bed.reconcile("hr/app")?;
    assert_eq!(
        [history(&live), bed.config_maps()?],
        ["2=deployed 1=superseded", "app=old"]
    );
    Ok(())
}

#[test]
fn helm_gets_the_defaults_of_dependencies_that_are_on() -> Result<()> {
    let bed = Bed::new()?;
    let metadata = "{apiVersion: v2, name: web, version: 1.0.1, dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]}";
    let files = [
        ("Chart.yaml", metadata),
        (
            "charts/db/Chart.yaml",
            "{apiVersion: v2, name: db, version: 1.0.0}",
        ),
        ("charts/db/values.yaml", "size: small"),
    ];
    bed.publish("web", "1.0.1", &files)?;
    let size = || {
        Ok::<_, anyhow::Error>(
            yaml(&bed.helm("get values app --all -o yaml")?)["db"]["size"].clone(),
        )
    };
    bed.roll_out("", 1)?;
    assert_eq!(size()?, "small");
    bed.roll_out("values: {db: {enabled: false}}", 2)?;
    assert_eq!(size()?, json!(null));
    Ok(())
}

#[test]
fn an_edit_under_the_same_version_is_told() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("", 1)?;
    bed.publish("web", "1.0.0", &[("values.yaml", "key: edited")])?;
    // A HelmChart keeps its artifact until its spec changes.
    bed.patch("hr/app", "spec: {chart: {spec: {interval: 2h}}}")?;
    let live = bed.until("hr/app", |it| condition(it, "ChartEdited").is_object())?;
    assert_eq!(history(&live), "1=deployed");
    Ok(())
}

#[test]
fn a_change_in_the_cluster_that_the_chart_would_follow_is_told_and_not_released() -> Result<()> {
    const READER: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: reader}
data:
  key: {{ dig "data" "key" "none" (lookup "v1" "ConfigMap" .Release.Namespace "theirs") | quote }}
  own: {{ dig "data" "own" (randAlpha 9) (lookup "v1" "ConfigMap" .Release.Namespace "reader") }}
  widgets: {{ .Capabilities.APIVersions.Has "$NS.test/v1" | quote }}
  checksum: {{ dig "data" "own" (randAlpha 9) (lookup "v1" "ConfigMap" .Release.Namespace "reader") | sha256sum | quote }}
  unread: {{ lookup "v1" "ConfigMap" .Release.Namespace "unread" | kindOf }}
"#;
    let bed = Bed::on(World::behind_proxy(&[])?)?;
    bed.publish("web", "1.0.1", &[("templates/reader.yaml", READER)])?;
    bed.apply(&config_map("theirs", "a"))?;
    bed.roll_out("", 1)?;
    let told = || {
        let live = bed.reconcile("hr/app")?;
        anyhow::Ok(text(&condition(&live, "ClusterChanged")["message"]).to_owned())
    };
    // A run reads it once, and each render again.
    let reads = || {
        bed.take_requests(|it| !it.is_write() && it.path.contains("/configmaps/unread"))
            .len()
    };
    reads();
    assert_eq!((told()?, reads()), (String::new(), 1));

    bed.run("label cm/theirs unread=yes")?;
    assert_eq!(told()?, "");
    bed.apply(&config_map("theirs", "b"))?;
    assert!(told()?.contains(&bed.fill("since it reads ConfigMap/$NS/theirs;")));
    assert!(reads() > 2);
    assert_eq!((told()?.contains("--force"), reads()), (true, 1));
    assert_eq!(bed.config_maps()?, "app=1 reader=a theirs=b");

    bed.kubectl.flux("reconcile hr app --force")?;
    assert_eq!(told()?, "");
    assert_eq!(bed.config_maps()?, "app=1 reader=b theirs=b");
    bed.apply(WIDGET_CRD)?;
    until("the new API is told", || {
        told().is_ok_and(|it| it.contains(".test/v1 is served"))
    })?;
    assert_eq!(bed.records()?, "app.v1=superseded app.v2=deployed");
    Ok(())
}

#[test]
fn each_edit_of_live_values_prunes() -> Result<()> {
    let bed = Bed::new()?;
    for (revision, name) in (1..).zip(["x", "z", "w"]) {
        bed.apply(&secret_of(
            "values",
            "values.yaml",
            &format!("name: {name}"),
        ))?;
        bed.roll_out("valuesFrom: [{kind: Secret, name: values}]", revision)?;
        bed.until("configmaps", |list| {
            list["items"].as_array().is_some_and(|all| all.len() == 1)
        })?;
    }
    Ok(())
}
