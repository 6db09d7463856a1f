//! `weir diff` follows HelmReleases into their charts, against a cluster.

use anyhow::Result;

use super::diff::world;
use super::{assert_has, weir};
use crate::releases::bed::*;

const EXTRAS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata:
  name: extras
  labels: {helm.sh/chart: "web-{{ .Chart.Version }}"}
data:
  token: {{ randAlphaNum 20 | quote }}
  proof: {{ .Values.password | default "none" | sha256sum | quote }}
  url: "db://{{ .Values.password }}@{{ .Values.host }}"
"#;

/// The Kustomization `fleet` has applied the HelmRelease `app` and `others`.
fn fleet(spec: &str, others: &str) -> Result<Bed> {
    let bed = Bed::on(world()?)?;
    bed.write_chart("web", "1.0.0", &[("templates/extras.yaml", EXTRAS)])?;
    declare(&bed, spec, others)?;
    bed.push(&[])?;
    bed.kustomize("fleet", "")?;
    bed.ready("app", 1)?;
    Ok(bed)
}

fn declare(bed: &Bed, spec: &str, others: &str) -> Result<()> {
    bed.write(
        "fleet/all.yaml",
        &format!("{}{others}", helm_release("app", spec)),
    )
}

fn diff(bed: &Bed, code: i32) -> Result<String> {
    let (found, out, errors) = weir(bed, "diff")?;
    let text = (out + &errors).replace(&bed.ns, "$NS");
    assert_eq!(found, code, "{text}");
    Ok(text)
}

#[test]
fn an_upgrade_shows_its_objects_hooks_and_data_and_writes_nothing() -> Result<()> {
    let values = format!(
        "values: {{image: 'web:1', claim: data, objects: [{}]}}",
        map("a")
    );
    let bed = fleet(&values, "")?;
    assert_eq!(diff(&bed, 0)?, "");

    bed.write_chart("web", "1.1.0", &[])?;
    let values = format!(
        "values: {{image: 'web:2', hooks: {{pre-upgrade: a}}, objects: [{}]}}",
        map("b")
    );
    declare(&bed, &values, "")?;
    let text = diff(&bed, 1)?;
    assert_has(
        &text,
        &[
            "HelmRelease $NS/app\n",
            "PersistentVolumeClaim/$NS/data pruned (it may hold data)",
            "ConfigMap/$NS/a pruned",
            "ConfigMap/$NS/b created",
            "-      - image: web:1\n+      - image: web:2\n",
            "the version labels of 1 object changed (chart 1.0.0 to 1.1.0)",
            "these hooks run: Job/$NS/app-pre-upgrade (pre-upgrade)",
        ],
    );
    assert!(!text.contains("ConfigMap/$NS/extras"), "{text}");
    assert_eq!(bed.records()?, "app.v1=deployed");
    assert!(bed.get("cm/b")?.is_null() && bed.kubelet.finished().is_empty());
    assert_has(&weir(&bed, "diff --name app")?.1, &["image: web:2"]);

    bed.push(&[])?;
    bed.ready("app", 2)?;
    assert!(bed.get("cm/a")?.is_null() && !bed.get("cm/b")?.is_null());
    diff(&bed, 0).map(drop)
}

#[test]
fn what_the_server_would_refuse_fails_the_diff() -> Result<()> {
    let fixed = |value: &str, more: &str| {
        format!(
            "{more} values: {{objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, immutable: true, data: {{key: {value}}}}}]}}"
        )
    };
    let bed = fleet(&fixed("old", ""), "")?;
    declare(&bed, &fixed("new", ""), "")?;
    assert_has(
        &diff(&bed, 2)?,
        &[
            "ConfigMap/$NS/a changed (immutable: data)",
            "set spec.upgrade.force",
        ],
    );
    declare(&bed, &fixed("new", "upgrade: {force: true},"), "")?;
    assert_has(&diff(&bed, 1)?, &["ConfigMap/$NS/a created (deleted first"]);
    Ok(())
}

#[test]
fn an_install_an_uninstall_and_a_move_between_them() -> Result<()> {
    let bed = fleet(
        &format!(
            "values: {{hooks: {{pre-delete: a}}, objects: [{}]}}",
            map("a")
        ),
        "",
    )?;
    let spec = format!(
        "targetNamespace: $NS-new, install: {{createNamespace: true}}, values: {{objects: [{}]}}",
        map("a, namespace: $NS")
    );
    bed.write("fleet/all.yaml", &helm_release("next", &spec))?;
    assert_has(
        &diff(&bed, 1)?,
        &[
            "ConfigMap/$NS/app pruned",
            "ConfigMap/$NS/a left (moved to HelmRelease $NS/next)",
            "Job/$NS/app-pre-delete (pre-delete)",
            "ConfigMap/$NS-new/extras created",
            "token: (random)",
        ],
    );
    Ok(())
}

#[test]
fn secret_values_and_what_is_made_of_them_stay_hidden() -> Result<()> {
    let secret = |password: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: values, namespace: $NS}}, stringData: {{values.yaml: 'password: {password}'}}}}\n"
        )
    };
    let spec = |image: &str| {
        format!(
            "valuesFrom: [{{kind: Secret, name: values}}], values: {{host: db, image: '{image}'}}"
        )
    };
    let bed = fleet(&spec("web:1"), &secret("first-password"))?;
    let proof = text(&bed.get("cm/extras")?["data"]["proof"]).to_owned();

    for (spec, others) in [
        (spec("web:2"), secret("second-password")),
        (
            "values: {host: db, image: 'web:2'}".to_owned(),
            String::new(),
        ),
    ] {
        declare(&bed, &spec, &others)?;
        let text = diff(&bed, 1)?;
        assert_has(
            &text,
            &[
                "ConfigMap/$NS/extras changed",
                "-      - image: web:1\n+      - image: web:2\n",
            ],
        );
        assert!(!text.contains("-password"), "{text}");
        assert!(others.is_empty() || !text.contains(&proof), "{text}");
    }
    Ok(())
}
