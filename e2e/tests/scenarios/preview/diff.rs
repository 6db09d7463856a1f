//! `weir diff` predicts what the controller then does.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{assert_has, weir};
use crate::world::*;

pub(super) fn world() -> Result<World> {
    World::new()?.with_remote()
}

/// Every object of these kinds that a Kustomization has applied, without what the server keeps for itself.
fn managed(world: &World, kinds: &str) -> Result<BTreeMap<String, Value>> {
    let mut list = world.get(&format!(
        "{kinds} -A -l kustomize.toolkit.fluxcd.io/namespace=$NS"
    ))?;
    let entry = |object: &mut Value| {
        let metadata = &object["metadata"];
        let parts = [&object["kind"], &metadata["namespace"], &metadata["name"]];
        let name = Vec::from_iter(parts.into_iter().filter_map(Value::as_str)).join("/");
        object.as_object_mut().unwrap().remove("status");
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| matches!(field.as_str(), "labels" | "uid"));
        (name, object.take())
    };
    Ok(list["items"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .map(entry)
        .collect())
}

/// Asks `weir diff`, commits, and requires that the controller does that and nothing else. Returns
/// the prediction's text.
fn predicts(world: &World, kinds: &str, kustomizations: &[&str]) -> Result<String> {
    let before = managed(world, kinds)?;
    let (code, json, errors) = weir(world, "diff -o json")?;
    ensure!(code == 1, "{json}{errors}");
    let text = weir(world, "diff")?.1;
    ensure!(managed(world, kinds)? == before, "the diff wrote something");
    let sections: Vec<Value> = serde_json::from_str(&json)?;
    let changes = sections
        .iter()
        .flat_map(|section| section["changes"].as_array().unwrap());
    let predicted: BTreeSet<_> = changes
        .map(|change| {
            (
                self::text(&change["object"]).to_owned(),
                self::text(&change["action"]),
            )
        })
        .filter(|(_, action)| !matches!(*action, "left" | "held"))
        .collect();

    let revision = world.push(&[])?;
    for name in kustomizations {
        world.applied(name, &revision)?;
    }
    eventually(|| {
        let after = managed(world, kinds)?;
        let outcome = |name: &String| match (before.get(name), after.get(name)) {
            (_, None) => Some((name.clone(), "pruned")),
            (Some(old), Some(new)) if old == new => None,
            (Some(old), Some(new)) if old["metadata"]["uid"] == new["metadata"]["uid"] => {
                Some((name.clone(), "changed"))
            }
            _ => Some((name.clone(), "created")),
        };
        let done: BTreeSet<_> = before
            .keys()
            .chain(after.keys())
            .filter_map(outcome)
            .collect();
        ensure!(
            done == predicted,
            "predicted {predicted:#?}\ndone {done:#?}"
        );
        Ok(())
    })?;
    Ok(text.replace(&world.ns, "$NS"))
}

fn settles(world: &World) -> Result<()> {
    eventually(|| {
        let (code, out, errors) = weir(world, "diff")?;
        ensure!((code, &*out) == (0, ""), "{out}{errors}");
        Ok(())
    })
}

#[test]
fn diff_predicts_creates_changes_prunes_and_a_move() -> Result<()> {
    let world = world()?;
    let login = |password| {
        secret_of("login", "password", password)
            .replace("name: login", "name: login\n  namespace: $NS")
    };
    let frozen = |value| {
        config_map_with(
            "frozen",
            value,
            "annotations: {kustomize.toolkit.fluxcd.io/force: enabled}",
        ) + "immutable: true\n"
    };
    let kept = config_map_with(
        "kept",
        "1",
        "annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}",
    );
    let revision = world.push(&[
        ("a/web.yaml", DEPLOYMENT),
        ("a/login.yaml", &login("hunter2")),
        (
            "a/maps.yaml",
            &(config_map("same", "1")
                + &config_map("old", "1")
                + &config_map("moving", "1")
                + &kept
                + &frozen("1")),
        ),
        ("b/maps.yaml", &config_map("other", "1")),
    ])?;
    for name in ["a", "b"] {
        world.kustomize(name, "{}")?;
        world.applied(name, &revision)?;
    }
    settles(&world)?;

    world.write("a/web.yaml", &DEPLOYMENT.replace("web:1", "web:2"))?;
    world.write("a/login.yaml", &login("hunter3"))?;
    world.write(
        "a/maps.yaml",
        &(config_map("same", "1") + &config_map("new", "1") + &frozen("2")),
    )?;
    world.write(
        "b/maps.yaml",
        &(config_map("other", "1") + &config_map("moving", "1")),
    )?;
    let text = predicts(&world, "cm,secret,deploy", &["a", "b"])?;
    assert_has(
        &text,
        &[
            "ConfigMap/$NS/old pruned\n",
            "ConfigMap/$NS/kept left (it is marked prune: disabled)\n",
            "ConfigMap/$NS/frozen created (deleted first",
            "ConfigMap/$NS/moving left (moved to $NS/b)\n",
            "-    kustomize.toolkit.fluxcd.io/name: a\n+    kustomize.toolkit.fluxcd.io/name: b\n",
            "-        image: web:1\n+        image: web:2\n",
            "-  password: '*** (before)'\n+  password: '*** (after)'\n",
        ],
    );
    assert!(
        !text.contains("hunter") && !text.contains("aHVudGVy"),
        "{text}"
    );
    settles(&world)
}

#[test]
fn diff_builds_a_pinned_source_from_its_tag() -> Result<()> {
    let world = world()?;
    let revision = world.push(&[("a/maps.yaml", &config_map("released", "1"))])?;
    world.repo.tag("v1")?;
    world.patch("gitrepo/repo", "spec: {ref: {tag: v1}}")?;
    world.kustomize("a", "{}")?;
    world.applied("a", &revision.replace("main@", "v1@"))?;
    world.write("a/maps.yaml", &config_map("unreleased", "1"))?;
    settles(&world)?;
    world.repo.git(&["tag", "--delete", "v1"])?;
    let (code, _, notes) = weir(&world, "diff")?;
    assert_has(&notes, &["not compared: its source follows `v1`"]);
    assert_eq!(code, 0);
    Ok(())
}

#[test]
fn diff_follows_what_one_kustomization_does_to_the_others() -> Result<()> {
    let world = world()?;
    let variables =
        "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: vars}]}";
    let token = |value| {
        secret_of("vars", "TOKEN", value).replace("name: vars", "name: vars\n  namespace: $NS")
    };
    let revision = world.push(&[
        (
            "top/children.yaml",
            &(kustomization("app", variables) + &kustomization("gone", "{}")),
        ),
        ("top/vars.yaml", &config_map("vars", "one")),
        ("top/token.yaml", &token("swordfish")),
        (
            "app/maps.yaml",
            &(config_map("uses", "${key}") + &config_map("hidden", "is ${TOKEN}")),
        ),
        (
            "gone/maps.yaml",
            &(config_map("doomed", "1") + &config_map("rescued", "1")),
        ),
    ])?;
    world.kustomize("top", "{}")?;
    for name in ["top", "app", "gone"] {
        world.applied(name, &revision)?;
    }

    // The variables are written after `top` has built, so `app` has to wait for it.
    let app = kustomization("app", &format!("{variables}\ndependsOn: [{{name: top}}]"));
    world.write(
        "top/children.yaml",
        &(app + &kustomization("new", "dependsOn: [{name: top}]")),
    )?;
    world.write("top/vars.yaml", &config_map("vars", "two"))?;
    world.write("top/token.yaml", &token("marlinspike"))?;
    world.write(
        "top/space.yaml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}",
    )?;
    let elsewhere = config_map("inside", "1").replace("$NS", "$NS-new");
    world.write("new/maps.yaml", &(config_map("rescued", "1") + &elsewhere))?;
    let text = predicts(&world, "cm,secret,ns,ks", &["top", "app", "new"])?;
    assert_has(
        &text,
        &[
            "ConfigMap/$NS/uses changed\n",
            "Kustomization $NS/gone\n",
            "ConfigMap/$NS/doomed pruned\n",
            "ConfigMap/$NS/rescued left (moved to $NS/new)\n",
            "ConfigMap/$NS-new/inside created\n",
            "+  key: '***'\n",
        ],
    );
    assert!(
        !text.contains("swordfish") && !text.contains("marlinspike"),
        "{text}"
    );
    settles(&world)
}

#[test]
fn diff_knows_new_kinds_the_prune_guard_and_refusals() -> Result<()> {
    let world = world()?;
    world.deploy(&config_map("only", "1"), "{}")?;

    world.write(
        "app/all.yaml",
        &format!("{WIDGET_CRD}---\n{WIDGET}\n{}", config_map("only", "1")),
    )?;
    let (code, text, errors) = weir(&world, "diff -o markdown")?;
    assert_eq!(code, 1, "{errors}");
    assert_has(
        &text,
        &[
            "**2 created, 0 changed, 0 pruned, in 1 Kustomization**",
            &world.fill("Widget/$NS/one</code> <b>created"),
        ],
    );
    world.applied("app", &world.push(&[])?)?;
    settles(&world)?;

    world.write(
        "app/all.yaml",
        &DEPLOYMENT.replace("replicas: 2", "replicas: -1"),
    )?;
    let (code, text, errors) = weir(&world, "diff")?;
    assert_eq!((code, &*text), (2, ""));
    world.push(&[])?;
    let message = world.fails("ks/app", "ReconciliationFailed", "app/all.yaml:7")?;
    assert_has(&errors, &[&message]);

    world.run("annotate ks/app weir.gitops/prune-guard=enabled")?;
    world.write("app/all.yaml", &config_map("only", "2"))?;
    let text = predicts(&world, "cm,crd,widgets.$NS.test", &["app"])?;
    assert_has(&text, &["Widget/$NS/one held"]);
    let approval = text
        .split_whitespace()
        .find(|word| word.starts_with("weir.gitops/approve-prune="))
        .unwrap();
    world.reports("ks/app", "ReconciliationSucceeded", "")?;
    world.until("ks/app", |live| {
        self::text(&condition(live, "PruneHeld")["message"]).contains(approval)
    })?;

    world.patch("ks/app", r#"{"spec": {"suspend": true}}"#)?;
    world.write("app/all.yaml", &config_map("only", "3"))?;
    let (code, _, errors) = weir(&world, "diff")?;
    assert_has(&errors, &["it is suspended"]);
    assert_eq!((code, weir(&world, "diff --name app")?.0), (0, 1));
    Ok(())
}

#[test]
fn diff_shows_the_object_that_a_takeover_leaves() -> Result<()> {
    let world = world()?;
    let merged = config_map_with(
        "merged",
        "1",
        "annotations: {kustomize.toolkit.fluxcd.io/ssa: merge}",
    );
    let manifests = format!("{DEPLOYMENT}{}{merged}", config_map("edited", "1"));
    world.deploy(&manifests, "{}")?;
    for map in ["cm/edited", "cm/merged"] {
        world.patch(map, r#"{"data": {"extra": "x"}}"#)?;
    }
    world.apply_as(
        "other",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: edited}, data: {theirs: x}}",
    )?;
    world.run("set env deploy/web HOTFIX=1")?;
    world.patch("deploy/web", r#"{"spec": {"revisionHistoryLimit": 3, "strategy": {"type": "Recreate", "rollingUpdate": null}}}"#)?;
    world.run("rollout restart deploy/web")?;
    world.write(
        "app/all.yaml",
        &manifests
            .replace("key: '1'", "key: '2'")
            .replace("web:1", "web:2"),
    )?;

    // The hunks must turn the lines of the live objects into those that the controller leaves.
    let shown = |object: &str| -> Result<Vec<String>> {
        let yaml = world.run(&format!("get {object} -o yaml"))?;
        let theirs = ["resourceVersion:", "generation:", "/revision:"];
        let is_kept = |line: &&str| !theirs.iter().any(|field| line.contains(field));
        Ok(yaml
            .lines()
            .take_while(|line| *line != "status:")
            .filter(is_kept)
            .map(|line| line.replace('\'', "\""))
            .collect())
    };
    let objects = ["cm/edited", "cm/merged", "deploy/web"];
    let mut predicted = Vec::new();
    for object in objects {
        predicted.extend(shown(object)?);
    }
    let text = predicts(&world, "cm,deploy", &["app"])?;
    for line in text.replace('\'', "\"").lines() {
        match line.split_at_checked(1) {
            Some(("+", added)) => predicted.push(added.to_owned()),
            Some(("-", removed)) => drop(
                predicted.remove(
                    predicted
                        .iter()
                        .position(|line| line == removed)
                        .context(text.clone())?,
                ),
            ),
            _ => {}
        }
    }
    let mut left = Vec::new();
    for object in objects {
        left.extend(shown(object)?);
    }
    predicted.sort();
    left.sort();
    assert_eq!(predicted, left, "{text}");
    assert_has(
        &text,
        &[
            "-  extra: x\n",
            "-        - name: HOTFIX\n",
            "+  revisionHistoryLimit: 10\n",
        ],
    );
    settles(&world)
}

#[test]
fn diff_names_what_holds_a_namespace_or_a_crd() -> Result<()> {
    let world = world()?;
    let inside = |name| config_map(name, "1").replace("$NS", "$NS-doomed");
    let revision = world.push(&[
        (
            "a/space.yaml",
            "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-doomed}}",
        ),
        ("a/crd.yaml", WIDGET_CRD),
        ("a/maps.yaml", &inside("own")),
        ("b/maps.yaml", &inside("suspended")),
        ("c/maps.yaml", &inside("other")),
        ("b/widget.yaml", WIDGET),
    ])?;
    for name in ["a", "b", "c"] {
        world.kustomize(name, "{}")?;
        world.applied(name, &revision)?;
    }
    world.patch("ks/b", r#"{"spec": {"suspend": true}}"#)?;
    world.write("a/space.yaml", "")?;
    world.write("a/crd.yaml", "")?;
    world.write("a/maps.yaml", "")?;
    world.write("a/all.yaml", "")?;
    let held = [
        "-doomed held (it would take ConfigMap/",
        "-doomed/suspended along",
        ".test held (it would take Widget/",
    ];
    assert_has(&weir(&world, "diff")?.1, &held);
    world.patch("ks/b", r#"{"spec": {"suspend": false}}"#)?;
    for emptied in [
        "b/maps.yaml",
        "b/widget.yaml",
        "b/all.yaml",
        "c/maps.yaml",
        "c/all.yaml",
    ] {
        world.write(emptied, "")?;
    }
    assert_has(
        &weir(&world, "diff")?.1,
        &[
            "-doomed pruned (after ConfigMap/",
            ".test pruned (after Widget/",
        ],
    );
    world.push(&[])?;
    world.until("ns/$NS-doomed", |live| {
        live["status"]["phase"] == "Terminating"
    })?;
    world.until("crd/widgets.$NS.test", Value::is_null)?;
    Ok(())
}

#[test]
fn diff_of_a_folder_shows_what_a_parent_does_to_it() -> Result<()> {
    let world = world()?;
    let revision = world.push(&[
        ("top/app.yaml", &kustomization("app", "{}")),
        ("top/map.yaml", &config_map("other", "1")),
        ("app/map.yaml", &config_map("a", "1")),
    ])?;
    world.kustomize("top", "{}")?;
    world.applied("app", &revision)?;
    world.write("top/app.yaml", &kustomization("app", "namePrefix: new-"))?;
    world.write("top/map.yaml", &config_map("other", "2"))?;
    let (code, text, errors) = weir(&world, "diff app")?;
    assert_eq!(code, 1, "{text}{errors}");
    assert_has(&text, &["/new-a created", "1 created, 0 changed, 1 pruned"]);
    world.write("top/map.yaml", "[")?;
    let (code, _, errors) = weir(&world, "diff app")?;
    assert_has(&errors, &["top/map.yaml"]);
    assert_eq!(code, 2);
    Ok(())
}
