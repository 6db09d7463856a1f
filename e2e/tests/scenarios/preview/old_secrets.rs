//! `weir diff` shows an old value only if it is known to be plain.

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
