//! `weir diff` shows a value, old or new, only if it is known to be plain.

use anyhow::Result;

use super::diff::world;
use super::{assert_has, weir};
use crate::secrets::AgeKey;
use crate::world::*;

const FROM_SECRET: &str = "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}";
const DECRYPTING: &str = "decryption: {provider: sops, secretRef: {name: keys}}";

/// Every secret here has `hunter` in it, however it is cut.
#[track_caller]
fn shows(world: &World, arguments: &str, code: i32, parts: &[&str]) -> Result<()> {
    let (found, out, errors) = weir(world, arguments)?;
    let all = (out + &errors).replace(&world.ns, "$NS");
    assert!(!all.contains("hunter"), "{all}");
    assert_eq!(found, code, "{all}");
    assert_has(&all, parts);
    Ok(())
}

fn map(name: &str, data: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  namespace: $NS\ndata: {{{data}}}\n"
    )
}

/// Returns once `app` has applied a ConfigMap with one encrypted value.
fn deploy_encrypted(world: &World) -> Result<()> {
    let key = AgeKey::generate()?;
    world.apply(&secret_of("keys", "a.agekey", &key.private))?;
    let plain = map("login", "password: hunter2, user: alice");
    key.encrypt(
        world,
        "app/login.yaml",
        &plain,
        &["--encrypted-regex", "^password$"],
    )?;
    world.kustomize("app", DECRYPTING)?;
    world.applied("app", &world.push(&[])?).map(drop)
}

const REPLACED: &str = "-  password: '*** (before)'\n-  user: alice\n+  password: none\n";

#[test]
fn a_decrypted_value_stays_hidden_when_plain_text_replaces_it() -> Result<()> {
    let world = world()?;
    deploy_encrypted(&world)?;
    world.write("app/login.yaml", &map("login", "password: none, user: bob"))?;
    shows(&world, "diff", 1, &[REPLACED])?;

    // The cluster's spec no longer tells of it, and has not been applied.
    world.patch("ks/app", "spec: {suspend: true, decryption: null}")?;
    world.until("ks/app", |live| {
        live["status"]["observedGeneration"] == live["metadata"]["generation"]
    })?;
    shows(&world, "diff --name app", 1, &[REPLACED])
}

#[test]
fn a_clone_that_lacks_the_applied_revision_hides_more_and_says_so() -> Result<()> {
    let world = world()?;
    world.write("plain/a.yaml", &map("plain", "size: small"))?;
    deploy_encrypted(&world)?;
    world.kustomize("plain", "")?;
    world.applied("plain", "main@")?;
    world.write("app/login.yaml", &map("login", "password: none, user: bob"))?;
    world.write("plain/a.yaml", &map("plain", "size: large"))?;
    std::fs::remove_dir_all(world.repo.path().join(".git"))?;
    world.repo.git(&["init", "--quiet"])?;
    let parts = [
        "-  user: '*** (before)'\n",
        "this clone lacks main@sha1:",
        "-  size: small\n",
    ];
    shows(&world, "diff --source repo", 1, &parts)
}

#[test]
fn so_do_slices_keys_names_and_values_that_the_secret_has_lost() -> Result<()> {
    let world = world()?;
    world.apply(&secret_of("vars", "PW", "hunter2secret"))?;
    let web = DEPLOYMENT.replace("name: MODE", "name: 'E_${PW:0:7}'");
    let maps = map(
        "a",
        "part: '${PW:0:8}', whole: '${PW}', 'k-${PW}': x, size: small",
    );
    let named = map("n-${PW}", "") + &map("dropped", "");
    world.deploy(&(web + &maps + &named), FROM_SECRET)?;
    world.apply(&secret_of("vars", "PW", "rotated"))?;

    let maps = map("a", "part: p, whole: w, size: large");
    world.write(
        "app/all.yaml",
        &(DEPLOYMENT.replace("web:1", "web:2") + &maps),
    )?;
    let parts = [
        "-  part: '*** (before)'\n-  size: small\n-  whole: '*** (before)'\n",
        "-  '*** (key 1)': '***'\n",
        "-        image: web:1\n",
        "         imagePullPolicy: IfNotPresent\n",
        "ConfigMap/$NS/*** pruned\n",
        "ConfigMap/$NS/dropped pruned\n",
    ];
    shows(&world, "diff", 1, &parts)?;
    shows(&world, "diff -o json", 1, &[])?;
    shows(&world, "diff -o markdown", 1, &[])
}

#[test]
fn so_does_a_secret_that_a_parent_hands_down() -> Result<()> {
    let world = world()?;
    world.apply(&secret_of("vars", "PW", "hunter2secret"))?;
    let child = "postBuild: {substitute: {OWN: 'x-${PW}', SIZE: small}, substituteFrom: [{kind: ConfigMap, name: shared}]}";
    let revision = world.push(&[
        (
            "top/all.yaml",
            &(kustomization("app", child) + &map("shared", "SHARED: '${PW}'")),
        ),
        (
            "app/all.yaml",
            &map("a", "a: '${OWN:2:7}', b: '${SHARED:0:8}', c: '${SIZE}'"),
        ),
    ])?;
    world.kustomize("top", FROM_SECRET)?;
    world.applied("top", &revision)?;
    world.applied("app", &revision)?;

    world.write(
        "app/all.yaml",
        &map(
            "a",
            "a: none, b: '${SHARED:0:8}', c: large, d: '${OWN:0:9}'",
        ),
    )?;
    let parts = ["-  a: '*** (before)'\n", "-  c: small\n", "+  d: '***'\n"];
    shows(&world, "diff", 1, &parts)?;
    shows(&world, "diff app", 1, &parts)
}

#[test]
fn so_does_one_in_an_object_that_later_runs_skipped() -> Result<()> {
    let world = world()?;
    world.apply(&secret_of("vars", "PW", "hunter2"))?;
    let once = "annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}";
    world.deploy(&config_map_with("once", "${PW}", once), FROM_SECRET)?;
    world.kustomize("app", "")?;
    world.update(&config_map_with("once", "plain", once))?;
    world.write("app/all.yaml", &config_map("once", "plain"))?;
    shows(
        &world,
        "diff",
        1,
        &["-  key: '*** (before)'\n+  key: plain\n"],
    )
}

#[test]
fn so_does_one_that_the_server_quotes_in_a_refusal() -> Result<()> {
    let world = world()?;
    world.apply(&secret_of("vars", "PW", "hunter2"))?;
    world.run("create serviceaccount own")?;
    let pod = |value: &str| {
        format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: one, namespace: $NS}}, spec: {{serviceAccountName: own, \
             containers: [{{name: a, image: a, env: [{{name: PW, value: '{value}'}}]}}]}}}}"
        )
    };
    world.deploy(&pod("${PW}"), FROM_SECRET)?;
    world.apply(&secret_of("vars", "PW", "rotated"))?;
    world.write("app/all.yaml", &pod("plain"))?;
    shows(
        &world,
        "diff",
        2,
        &["pod updates may not change", "\"***\""],
    )
}

#[test]
fn diff_hides_old_secrets_and_nothing_else() -> Result<()> {
    let world = world()?;
    let app = |spec| kustomization("app", &format!("dependsOn: [{{name: top}}]\n{spec}"));
    let variables = |password| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: vars, namespace: $NS}}, stringData: {{PW: {password}, PIN: '739'}}}}"
        )
    };
    let web = |env: &str, args: &str| {
        DEPLOYMENT.replace(
            "{name: MODE, value: plain}",
            &format!("{env}\n        args: [{args}]"),
        )
    };
    let (mode, pin) = (
        "{name: MODE, value: plain}",
        "{name: PIN, value: 'pin${PIN}'}",
    );
    let part = "{name: PART, value: '${PW:0:6}'}";
    let env = |items: &[&str]| items.join("\n        - ");
    let revision = world.push(&[
        (
            "top/app.yaml",
            &app("postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"),
        ),
        ("top/vars.yaml", &variables("hunter2secret")),
        (
            "app/web.yaml",
            &web(&env(&[part, pin, mode]), "'${PW:1:5}', serve"),
        ),
        (
            "app/maps.yaml",
            &(config_map("url", "pg://u:${PW}@h")
                + &config_map("pin", "pin${PIN}").replace("data: {", "data: {'k-${PW}': x, ")),
        ),
    ])?;
    world.kustomize("top", "{}")?;
    world.applied("app", &revision)?;
    let shows = |parts: &[&str]| -> Result<()> {
        let (code, text, errors) = weir(&world, "diff")?;
        assert_eq!(code, 1, "{errors}");
        assert_has(&text, parts);
        for secret in ["unter", "pin739", "wordf"] {
            assert!(!text.contains(secret), "{text}");
        }
        Ok(())
    };

    // The secret is rotated, a use of another goes, and list items shift.
    world.write("top/vars.yaml", &variables("swordfish9"))?;
    let edited = web(&env(&[mode, part]), "run, '${PW:1:5}'");
    world.write(
        "app/web.yaml",
        &edited
            .replace("web:1", "web:2")
            .replace("replicas: 2", "replicas: 3"),
    )?;
    shows(&[
        "-  replicas: 2\n",
        "-        image: web:1\n",
        "-        - name: PIN\n",
    ])?;

    // The new spec has no secrets at all.
    world.write("top/app.yaml", &app(""))?;
    world.write("app/web.yaml", &DEPLOYMENT.replace("web:1", "web:2"))?;
    let plain = config_map("url", "pg://h") + &config_map("pin", "none");
    world.write("app/maps.yaml", &plain)?;
    shows(&["-        image: web:1\n", "+  key: pg://h\n"])?;

    // Nor has the one that the objects move to.
    world.write("app/maps.yaml", "")?;
    world.write("top/maps.yaml", &plain)?;
    shows(&["+  key: none\n"])
}

#[test]
fn diff_hides_secrets_that_neither_the_cluster_nor_the_objects_hold() -> Result<()> {
    let world = world()?;
    world.apply(&secret_of("vars", "PW", "hunter2"))?;
    world.deploy(
        &config_map("url", "${PW}"),
        "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}",
    )?;
    world.run("delete secret vars")?;
    world.write("top/app.yaml", &kustomization("app", ""))?;
    let local = "{apiVersion: v1, kind: Secret, stringData: {token: hunter3}, \
        metadata: {name: local, annotations: {config.kubernetes.io/local-config: 'true'}}}";
    let overlay = "{resources: [maps.yaml, local.yaml], replacements: [{\
        source: {kind: Secret, fieldPath: stringData.token}, \
        targets: [{select: {name: copy}, fieldPaths: [data.key]}]}]}";
    let maps = config_map("url", "plain") + &config_map("copy", "x");
    world.write("app/maps.yaml", &maps)?;
    world.write("app/local.yaml", local)?;
    world.write("app/kustomization.yaml", overlay)?;

    let (code, text, errors) = weir(&world, "diff top")?;
    assert_eq!(code, 1, "{text}{errors}");
    assert_has(
        &text,
        &["-  key: '*** (before)'\n+  key: plain\n", "+  key: '***'\n"],
    );
    assert!(!text.contains("hunter"), "{text}");
    Ok(())
}
