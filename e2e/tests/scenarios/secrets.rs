//! Substitution and SOPS, and that no secret value is ever shown.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use weir_e2e::{process, tools};

use crate::world::*;

const HIDDEN: &str = "Not_For Eyes";
const DECRYPTING: &str = "decryption: {provider: sops, secretRef: {name: keys}}";

fn assert_never_shown(world: &World) -> Result<()> {
    let shown = world.run("get ks,events -o yaml")? + &world.log();
    assert!(
        !shown.contains(HIDDEN) && !shown.contains(&BASE64_STANDARD.encode(HIDDEN)),
        "{shown}"
    );
    Ok(())
}

fn decoded(secret: &Value, key: &str) -> Result<String> {
    Ok(String::from_utf8(
        BASE64_STANDARD.decode(text(&secret["data"][key]))?,
    )?)
}

pub(crate) struct AgeKey {
    pub(crate) private: String,
}

impl AgeKey {
    pub(crate) fn generate() -> Result<Self> {
        Ok(Self {
            private: process::run(&mut tools::command("age-keygen")?)?,
        })
    }

    /// Writes a file in the repository, and has the real `sops` encrypt it.
    pub(crate) fn encrypt(
        &self,
        world: &World,
        path: &str,
        content: &str,
        options: &[&str],
    ) -> Result<()> {
        let recipient = process::run_with_input(
            tools::command("age-keygen")?.arg("-y"),
            self.private.as_bytes(),
        )?;
        world.write(path, content)?;
        let mut sops = tools::command("sops")?;
        sops.args(["--encrypt", "--in-place", "--age", recipient.trim()])
            .args(options)
            .arg(path);
        process::run(sops.current_dir(world.repo.path())).map(drop)
    }
}

const ONLY_DATA: [&str; 2] = ["--encrypted-regex", "^(data|stringData)$"];

fn plain_secret() -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: whole, namespace: $NS}}\nstringData: {{key: {HIDDEN}}}\n"
    )
}

#[test]
fn variables_come_from_objects_and_a_watched_one_wakes_the_run() -> Result<()> {
    let world = World::new()?;
    let revision = world.push(&[(
        "app/a.yaml",
        &config_map("a", "${first}-${second}-${third}-${fourth:=default}"),
    )])?;
    world.kustomize(
        "app",
        "
        retryInterval: 1h
        postBuild:
          substitute: {third: inline}
          substituteFrom:
          - {kind: ConfigMap, name: vars}
          - {kind: Secret, name: vars}
          - {kind: Secret, name: absent, optional: true}",
    )?;
    world.fails(
        "ks/app",
        "BuildFailed",
        "substitute from 'ConfigMap/vars' error: configmaps \"vars\" not found",
    )?;
    world.run(
        "create secret generic vars --from-literal=second=secret --from-literal=third=secret",
    )?;
    world.run("create configmap vars --from-literal=second=map")?;
    world.run("label cm/vars reconcile.fluxcd.io/watch=Enabled")?;
    world.fails(
        "ks/app",
        "BuildFailed",
        "--feature-gates=StrictPostBuildSubstitutions=false",
    )?;
    world.patch("cm/vars", "data: {first: map}")?;
    world.applied("app", &revision)?;
    assert_eq!(
        world.get("cm/a")?["data"]["key"],
        "map-secret-inline-default"
    );

    world.run("label secret/vars reconcile.fluxcd.io/watch=Enabled")?;
    world.patch("secret/vars", "stringData: {second: rotated}")?;
    world
        .until("cm/a", |live| {
            live["data"]["key"] == "map-rotated-inline-default"
        })
        .map(drop)
}

#[test]
fn a_secrets_variable_is_masked_in_the_servers_complaint() -> Result<()> {
    let world = World::new()?;
    world.apply(&secret_of("vars", "value", HIDDEN))?;
    world.push(&[(
        "app/a.yaml",
        &config_map_with("a", "1", "labels: {bad: '${value}'}"),
    )])?;
    world.kustomize(
        "app",
        "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}",
    )?;
    world.fails("ks/app", "ReconciliationFailed", "Invalid value: \"***\"")?;
    world.event("Invalid value")?;

    let labels = "labels: {lower: '${value,,}', part: '${value:2:8}'}";
    world.push(&[("app/a.yaml", &config_map_with("b", "1", labels))])?;
    let message = world.fails("ks/app", "ReconciliationFailed", "ConfigMap/$NS/b ")?;
    assert!(!message.to_lowercase().contains("for ey"), "{message}");
    assert_never_shown(&world)
}

#[test]
fn objects_generator_inputs_and_patches_are_decrypted() -> Result<()> {
    let (world, key) = (World::new()?, AgeKey::generate()?);
    world.apply(&secret_of("keys", "main.agekey", &key.private))?;
    key.encrypt(&world, "app/whole.yaml", &plain_secret(), &ONLY_DATA)?;
    key.encrypt(&world, "app/vars.env", &format!("VAR={HIDDEN}\n"), &[])?;
    key.encrypt(&world, "app/blob", HIDDEN, &[])?;
    key.encrypt(
        &world,
        "app/patch.yaml",
        &config_map("a", HIDDEN),
        &ONLY_DATA,
    )?;
    world.write("app/kustomization.yaml", "
        resources: [all.yaml, whole.yaml]
        patches: [{path: patch.yaml}]
        secretGenerator:
        - {name: generated, namespace: $NS, envs: [vars.env], files: [blob], options: {disableNameSuffixHash: true}}")?;
    world.deploy(&config_map("a", "plain"), DECRYPTING)?;
    let generated = world.get("secret/generated")?;
    for value in [
        decoded(&world.get("secret/whole")?, "key")?,
        decoded(&generated, "VAR")?,
        decoded(&generated, "blob")?,
    ] {
        assert_eq!(value, HIDDEN);
    }
    assert_eq!(world.get("cm/a")?["data"]["key"], HIDDEN);

    let labelled = config_map_with("a", "1", &format!("labels: {{hidden: {HIDDEN}}}"));
    for path in ["app/patch.yaml", "app/whole.yaml"] {
        let name = if path.contains("patch") { "'a'" } else { "'b'" };
        key.encrypt(
            &world,
            path,
            &labelled.replace("'a'", name),
            &["--encrypted-regex", "^hidden$"],
        )?;
    }
    world.push(&[])?;
    world.fails("ks/app", "ReconciliationFailed", "Invalid value: \"***\"")?;
    assert_never_shown(&world)
}

#[test]
fn without_the_key_neither_plaintext_nor_ciphertext_is_applied() -> Result<()> {
    let (world, key) = (World::new()?, AgeKey::generate()?);
    world.apply(&secret_of("keys", "main.agekey", &key.private))?;
    world.apply(&secret_of(
        "other",
        "main.agekey",
        &AgeKey::generate()?.private,
    ))?;
    key.encrypt(&world, "app/whole.yaml", &plain_secret(), &ONLY_DATA)?;
    world.deploy("", DECRYPTING)?;

    world.kustomize("keyless", "{path: app, namePrefix: keyless-}")?;
    world.kustomize(
        "wrong",
        "{path: app, namePrefix: wrong-, decryption: {provider: sops, secretRef: {name: other}}}",
    )?;
    world.fails(
        "ks/keyless",
        "ReconciliationFailed",
        "is SOPS encrypted, configuring decryption is required",
    )?;
    world.fails("ks/wrong", "BuildFailed", "decryption failed for ")?;
    assert_eq!(
        world.run("get secrets -o name")?.matches("whole").count(),
        1
    );
    assert_never_shown(&world)
}

#[test]
fn a_generators_ciphertext_is_not_applied_without_decryption() -> Result<()> {
    let (world, key) = (World::new()?, AgeKey::generate()?);
    key.encrypt(&world, "app/vars.env", "VAR=value\n", &[])?;
    let generator = "secretGenerator: [{name: generated, namespace: $NS, envs: [vars.env]}]";
    world.push(&[("app/kustomization.yaml", generator)])?;
    world.kustomize("app", "{}")?;
    world.fails(
        "ks/app",
        "BuildFailed",
        "is SOPS encrypted, configuring decryption is required",
    )?;
    assert!(!world.run("get secrets -o name")?.contains("generated"));
    Ok(())
}

#[test]
fn the_controllers_own_age_key_is_the_default() -> Result<()> {
    let (world, key) = (
        World::with_flags(&["--sops-age-secret=global"])?,
        AgeKey::generate()?,
    );
    world.apply(&secret_of("global", "main.agekey", &key.private))?;
    key.encrypt(&world, "app/whole.yaml", &plain_secret(), &ONLY_DATA)?;
    world.deploy("", "decryption: {provider: sops}")?;
    assert_eq!(decoded(&world.get("secret/whole")?, "key")?, HIDDEN);
    Ok(())
}

#[test]
fn a_refusal_that_quotes_the_live_object_shows_no_earlier_secret() -> Result<()> {
    let mut world = World::new()?;
    world.until("sa/default", serde_json::Value::is_object)?;
    world.apply(&secret_of("variables", "password", "first-hunter2"))?;
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: $NS},
        spec: {containers: [{name: app, image: web, env: [{name: PW, value: '${password}'}]}]}}";
    world.deploy(
        pod,
        "postBuild: {substituteFrom: [{kind: Secret, name: variables}]}",
    )?;
    world.weir = None;
    world.apply(&secret_of("variables", "password", "second-hunter2"))?;
    world.start_weir(&[])?;
    world.fails("ks/app", "ReconciliationFailed", "Pod/$NS/web")?;
    let event = world.event("pod updates may not change")?;
    assert!(text(&event["message"]).contains("***"), "{event}");
    assert!(
        !(event.to_string() + &world.log()).contains("hunter2"),
        "{event}"
    );
    Ok(())
}
