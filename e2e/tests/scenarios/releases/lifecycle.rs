//! Install, upgrade and uninstall, and what the CLIs make of them.

use anyhow::Result;
use serde_json::json;
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::registry::Registry;

use super::bed::*;

#[test]
fn a_release_is_installed_upgraded_and_uninstalled() -> Result<()> {
    let bed = Bed::new()?;
    let live = bed.roll_out(
        &format!("values: {{image: web, objects: [{}]}}", map("extra")),
        1,
    )?;
    let installed = bed.fill("Helm install succeeded for release $NS/app.v1 with chart web@1.0.0");
    assert_eq!(
        conditions(&live),
        "Ready=True/InstallSucceeded Released=True/InstallSucceeded"
    );
    assert_eq!(condition(&live, "Ready")["message"], installed);
    assert_eq!(
        inventory(&live).join(" "),
        bed.fill("$NS_app__ConfigMap $NS_extra__ConfigMap $NS_app_apps_Deployment")
    );
    let status = &live["status"];
    assert_eq!(
        json!([
            status["helmChart"],
            status["storageNamespace"],
            status["lastAttemptedRevision"],
            status["lastAttemptedReleaseAction"]
        ]),
        json!([bed.fill("$NS/$NS-app"), bed.ns, "1.0.0", "install"])
    );
    let event = bed.event(&installed)?;
    assert_eq!(event["source"]["component"], "helm-controller");
    assert_eq!(
        event["metadata"]["annotations"]["helm.toolkit.fluxcd.io/app-version"],
        "v7"
    );
    let map = bed.get("cm/app --show-managed-fields")?;
    let labels = "{app.kubernetes.io/managed-by: Helm, helm.toolkit.fluxcd.io/name: app, helm.toolkit.fluxcd.io/namespace: $NS}";
    assert_eq!(map["metadata"]["labels"], yaml(&bed.fill(labels)));
    assert_eq!(
        map["metadata"]["annotations"]["meta.helm.sh/release-name"],
        "app"
    );
    assert_eq!(managers(&map), ["helm-controller"]);

    bed.roll_out("maxHistory: 3, values: {key: two}", 2)?;
    assert_eq!(bed.config_maps()?, "app=two");
    assert!(bed.get("deploy/app")?.is_null());
    bed.publish("web", "1.1.0", &[])?;
    bed.reports("hr/app", "UpgradeSucceeded", "app.v3 with chart web@1.1.0")?;
    let live = bed.roll_out("maxHistory: 3, values: {key: four}", 4)?;
    assert_eq!(history(&live), "4=deployed 3=superseded");
    assert_eq!(inventory(&live), [bed.fill("$NS_app__ConfigMap")]);
    assert_eq!(
        bed.records()?,
        "app.v2=superseded app.v3=superseded app.v4=deployed"
    );

    bed.run("delete hr/app")?;
    assert_eq!(bed.config_maps()? + &bed.records()?, "");
    bed.gone("hc/$NS-app")
}

#[test]
fn helm_and_flux_work_on_a_release() -> Result<()> {
    let bed = Bed::new()?;
    bed.publish(
        "web",
        "1.0.1",
        &[("templates/NOTES.txt", "Key is {{ .Values.key }}")],
    )?;
    bed.roll_out("values: {key: one}", 1)?;
    bed.roll_out("values: {key: two}", 2)?;
    let listed = yaml(&bed.helm("list -o json")?);
    assert_eq!(
        json!([
            listed[0]["chart"],
            listed[0]["revision"],
            listed[0]["status"]
        ]),
        json!(["web-1.0.1", "2", "deployed"])
    );
    let history = yaml(&bed.helm("history app -o json")?);
    assert_eq!(
        json!([history[0]["description"], history[1]["description"]]),
        json!(["Install complete", "Upgrade complete"])
    );
    assert_eq!(
        yaml(&bed.helm("get values app -o json")?),
        json!({"key": "two"})
    );
    assert!(bed.helm("get notes app")?.contains("Key is two"));
    assert!(
        bed.helm("get manifest app")?
            .contains("# Source: web/templates/all.yaml")
    );

    assert!(
        bed.kubectl
            .flux("get hr")?
            .contains("Helm upgrade succeeded")
    );
    assert!(bed.kubectl.flux("trace cm app")?.contains("1.0.1"));
    bed.kubectl.flux("reconcile hr app --with-source")?;
    assert_eq!(bed.records()?, "app.v1=superseded app.v2=deployed");
    bed.kubectl.flux("reconcile hr app --force")?;
    bed.ready("app", 3)?;

    bed.kubectl.flux("suspend hr app")?;
    bed.helm("rollback app 1 --force-conflicts")?;
    assert_eq!(bed.config_maps()?, "app=one");
    bed.kubectl.flux("resume hr app")?;
    bed.ready("app", 5)?;
    assert_eq!(bed.config_maps()?, "app=two");
    Ok(())
}

#[test]
fn only_the_needed_requests_are_sent() -> Result<()> {
    let mut bed = Bed::on(World::behind_proxy(&[])?)?;
    bed.roll_out("", 1)?;
    let record = "/api/v1/namespaces/$NS/secrets";
    let (map, first) = (
        "PATCH /api/v1/namespaces/$NS/configmaps/app",
        format!("PUT {record}/sh.helm.release.v1.app.v1"),
    );
    assert_eq!(
        bed.take_requests(is_effect),
        [map, &format!("POST {record}"), &first]
    );
    bed.roll_out("values: {key: two}", 2)?;
    assert_eq!(
        bed.take_requests(is_effect),
        [
            map,
            &format!("POST {record}"),
            &first,
            &first.replace("app.v1", "app.v2")
        ]
    );

    bed.reconcile("hr/app")?;
    bed.start_weir(&[])?;
    bed.reconcile("hr/app")?;
    assert_eq!(
        bed.take_requests(|call| is_effect(call) || call.path.contains("/configmaps/")),
        [""; 0]
    );
    bed.reconcile("hr/app")?;
    let reads = bed.take_requests(|call| call.path.contains("/secrets") && !call.is_watch());
    assert_eq!(reads, [format!("GET {record}")]);
    Ok(())
}

#[test]
fn a_wait_beside_another_reads_its_object_only_when_that_changes() -> Result<()> {
    let bed = Bed::on(World::behind_proxy(&[])?)?;
    let spec = "healthCheckExprs: [{apiVersion: v1, kind: ConfigMap, current: has(data.done)}]";
    for name in ["other", "app"] {
        bed.apply(&helm_release(name, spec))?;
        bed.reports(&format!("hr/{name}"), "Progressing", "waiting for")?;
    }
    let reads =
        || bed.take_requests(|call| !call.is_write() && call.path.ends_with("/configmaps/app"));
    assert_eq!(reads().len(), 1, "only whether it is another's");
    bed.patch("cm/app", "data: {done: 'yes'}")?;
    bed.ready("app", 1)?;
    assert_eq!(reads().len(), 1);
    Ok(())
}

#[test]
fn an_older_record_is_found_when_the_latest_is_deleted() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("", 1)?;
    bed.roll_out("values: {key: two}", 2)?;
    bed.run("delete secret sh.helm.release.v1.app.v2")?;
    bed.reconcile("hr/app")?;
    assert_eq!(bed.records()?, "app.v1=superseded app.v2=deployed");
    Ok(())
}

#[test]
fn a_chart_comes_from_a_registry_with_its_digest_in_its_version() -> Result<()> {
    let (bed, registry, packer) = (Bed::new()?, Registry::start()?, HelmRepo::start()?);
    let push = |key: &str| {
        let files = [
            ("templates/all.yaml", TEMPLATE),
            ("values.yaml", &format!("key: {key}")),
        ];
        registry.push_chart("charts", &packer.package("web", "2.0.0", &files)?)
    };
    push("first")?;
    let url = registry.url("charts/web");
    bed.apply(&format!(
        "{{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {{name: web}}, \
         spec: {{interval: 1h, url: '{url}', insecure: true, ref: {{tag: 2.0.0}}}}}}"
    ))?;
    let live = bed.roll_out("chartRef: {kind: OCIRepository, name: web}", 1)?;
    let source = bed.get("ocirepo/web")?;
    let digest = text(&source["status"]["artifact"]["revision"])
        .strip_prefix("2.0.0@")
        .unwrap();
    let snapshot = &live["status"]["history"][0];
    assert_eq!(
        snapshot["chartVersion"],
        format!("2.0.0+{}", &digest[7..19])
    );
    assert_eq!(snapshot["ociDigest"], digest);

    push("second")?;
    bed.request("ocirepo/web")?;
    bed.ready("app", 2)?;
    assert_eq!(bed.config_maps()?, "app=second");
    Ok(())
}

#[test]
fn a_suspended_release_outlives_its_resource_and_a_kept_history_blocks_nothing() -> Result<()> {
    let bed = Bed::new()?;
    let kept = "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}";
    let spec = format!("uninstall: {{keepHistory: true}}, values: {{objects: [{kept}]}}");
    bed.roll_out(&spec, 1)?;
    bed.patch("hr/app", "spec: {suspend: true}")?;
    bed.run("delete hr/app")?;
    assert_eq!(bed.records()?, "app.v1=deployed");

    bed.roll_out(&spec, 1)?;
    bed.run("delete hr/app")?;
    assert_eq!(
        [bed.records()?, bed.config_maps()?],
        ["app.v1=uninstalled", "kept="]
    );
    bed.release(&spec)?;
    bed.reports("hr/app", "InstallSucceeded", "app.v2")
        .map(drop)
}

#[test]
fn a_deletion_ends_a_wait_and_uninstalls() -> Result<()> {
    let bed = Bed::new()?;
    bed.release("timeout: 1h, values: {image: missing, hooks: {post-install: a, pre-delete: a}}")?;
    bed.reports("hr/app", "Progressing", "ImagePullBackOff")?;
    bed.run("delete hr/app")?;
    assert_eq!(bed.kubelet.finished(), ["pre-delete"]);
    assert_eq!([bed.records()?, bed.config_maps()?], ["", ""]);
    Ok(())
}
