//! `weir policy`, on an API server that runs what it prints.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use weir_e2e::control_plane::ControlPlane;

use crate::page::{Page, Terminal};
use crate::world::*;

const FLAGS: [&str; 2] = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
];
const CASES: usize = 40;
const NAMES: [&str; 4] = ["a", "ab", "b", "c"];
/// Each would do something else if it were read as CEL.
const TEXTS: [&str; 6] = [
    "plain",
    "\" + object.kind + \"",
    "a\\n'b'\\",
    "two\nlines",
    "${é}😀",
    "1",
];

fn cluster() -> Result<World> {
    World::alone(|dir| ControlPlane::with_crds_and_flags(dir, &FLAGS))
}

fn pick(rng: &mut Rng, all: &[&str]) -> Value {
    json!(all[rng.usize(..all.len())])
}

fn some_of(
    rng: &mut Rng,
    least: usize,
    mut item: impl FnMut(&mut Rng, &str) -> Value,
) -> Vec<Value> {
    let mut names = NAMES;
    rng.shuffle(&mut names);
    let count = rng.usize(least..4);
    names[..count].iter().map(|name| item(rng, name)).collect()
}

fn variable(rng: &mut Rng, name: &str) -> Value {
    json!({"name": name, "value": pick(rng, &TEXTS)})
}

fn object(rng: &mut Rng, case: usize) -> Value {
    let container = |rng: &mut Rng, name: &str| {
        let mut container = json!({"name": name, "image": pick(rng, &["x:1", "y:2"])});
        for (field, value) in [
            ("env", json!(some_of(rng, 1, variable))),
            ("workingDir", json!("/own")),
            ("args", json!(["own"])),
            ("securityContext", json!({"runAsUser": 5})),
        ] {
            if rng.bool() {
                container[field] = value;
            }
        }
        container
    };
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod", "labels": {"case": format!("c{case}")}}});
    pod["spec"] =
        json!({"containers": some_of(rng, 1, container), "automountServiceAccountToken": false});
    if rng.bool() {
        pod["metadata"]["annotations"] = json!({"x.io/a": "own", "default": "own"});
        pod["spec"]["nodeSelector"] = json!({"gone": "own", "kept": "own"});
    }
    pod
}

fn patch(rng: &mut Rng) -> Value {
    static HEADS: LazyLock<Value> = LazyLock::new(|| {
        yaml(
            "[[], [$patch: append], [$patch: prepend], [{$patch: merge, $key: name}], [$patch: replace]]",
        )
    });
    let change = |rng: &mut Rng, mut container: Value| {
        let mut env = HEADS[rng.usize(..5)].as_array().unwrap().clone();
        env.extend(some_of(rng, 1, variable));
        for (field, value) in [
            ("env", json!(env)),
            (
                ["workingDir", "+(workingDir)"][rng.usize(..2)],
                json!("/patched"),
            ),
            (
                "args",
                [
                    json!(["new"]),
                    json!([{"$patch": "append"}, "new"]),
                    Value::Null,
                ][rng.usize(..3)]
                .clone(),
            ),
            (
                "securityContext",
                json!({"+(runAsUser)": 7, "runAsNonRoot": true}),
            ),
        ] {
            if rng.u8(..3) > 0 {
                container[field] = value;
            }
        }
        container
    };
    let containers = match rng.u8(..4) {
        0 => vec![change(rng, json!({"(name)": "*"}))],
        1 => {
            let (name, image) = (pick(rng, &["a*", "?", "*"]), pick(rng, &["x*", "*"]));
            vec![change(rng, json!({"(name)": name, "(image)": image}))]
        }
        2 => some_of(
            rng,
            1,
            |rng, name| json!({"name": name, "image": "z:3", "env": [variable(rng, "a")]}),
        ),
        _ => vec![
            json!({"$patch": "append"}),
            json!({"name": pick(rng, &NAMES), "image": "z:3"}),
        ],
    };
    let annotations = json!({"x.io/a": pick(rng, &TEXTS), "+(default)": pick(rng, &TEXTS)});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod", "annotations": annotations}, "spec": {"containers": containers, "nodeSelector": {"gone": null, "new": "x"}}})
}

/// What the server makes of these Pods, without what differs each time.
fn admitted(world: &World, pods: &[Value]) -> Result<Vec<Value>> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": pods});
    let printed = world.kubectl.run_on(
        "create --dry-run=server --validate=false -o json",
        &list.to_string(),
    )?;
    let all = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
    all.map(|pod| Ok(pod.map(|it| json!([it["metadata"]["annotations"], it["spec"]]))?))
        .collect()
}

#[test]
fn a_policy_gives_what_a_build_gives_and_twice_is_once() -> Result<()> {
    let world = cluster()?;
    let (terminal, mut rng) = (Terminal::of(&world)?, Rng::with_seed(22));
    let (mut policies, mut patches, mut pods, mut built) =
        (String::new(), Vec::new(), Vec::new(), Vec::new());
    for case in 0..CASES {
        let patch = patch(&mut rng);
        let objects = [(); 3].map(|()| object(&mut rng, case));
        let named = objects
            .iter()
            .zip(["one", "two", "three"])
            .map(|(pod, name)| pod.to_string().replace("\"pod\"", &format!("\"{name}\"")));
        let file = |name: &str, text: &str| std::fs::write(terminal.folder.join(name), text);
        file("pods.yaml", &Vec::from_iter(named).join("\n---\n"))?;
        file("patch.yaml", &patch.to_string())?;
        file(
            "kustomization.yaml",
            "{resources: [pods.yaml], patches: [{path: patch.yaml, target: {kind: Pod}}], sortOptions: {order: fifo}}",
        )?;
        policies += &terminal.run(&format!(
            "weir policy patch.yaml --name c{case} -l case=c{case} --api-version v1beta1; echo ---"
        ))?;
        built.extend(terminal.run("weir build .")?.split("\n---\n").map(yaml));
        patches.extend([patch.clone(), patch.clone(), patch]);
        pods.extend(objects);
    }
    world.apply_as("test", &policies)?;
    // No policy chooses these, so they get only the server's defaults.
    let mut unchosen = built.clone();
    unchosen
        .iter_mut()
        .for_each(|it| it["metadata"]["labels"] = json!({}));
    let expected = eventually(|| admitted(&world, &unchosen))?;
    assert_eq!(expected.len(), CASES * 3);
    // The server takes a moment to load a policy.
    let last = pods.len() - 1;
    eventually(|| {
        ensure!(admitted(&world, &pods[last..])?[0][1]["nodeSelector"]["new"] == "x");
        Ok(())
    })?;
    for inputs in [&pods, &built] {
        for (place, found) in admitted(&world, inputs)?.iter().enumerate() {
            assert_eq!(
                found, &expected[place],
                "{} on {}",
                patches[place], inputs[place]
            );
        }
    }
    Ok(())
}

#[test]
fn the_recipe_works_blocks_no_older_pod_and_is_no_drift() -> Result<()> {
    let mut world = cluster()?;
    world.start_weir(&[])?;
    let (mut page, terminal) = (Page::open("how-to/admission.md")?, Terminal::of(&world)?);
    let pod = |name, tier| {
        format!(
            "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, namespace: $NS, labels: {{tier: {tier}}}}}, \
             spec: {{containers: [{{name: a, image: a, env: [{{name: OWN, value: x}}]}}]}}}}\n"
        )
    };
    let variables = |name: &str| {
        world.run(&format!(
            "get pod/{name} -o jsonpath={{.spec.containers[0].env[*].name}}"
        ))
    };
    eventually(|| world.run("get serviceaccount/default"))?;
    world.deploy(&pod("older", "one"), "{}")?;

    world.write("apps/all.yaml", &config_map("a", "1"))?;
    page.run("Write the patch", &terminal)?;
    page.run("Compile it", &terminal)?;
    world.kustomize("apps", "{}")?;
    world.applied("apps", &world.push(&[])?)?;
    eventually(|| {
        ensure!(page.run("Try it", &terminal)?.contains("SSL_CERT_FILE"));
        Ok(())
    })?;
    page.finish();
    let spared = world.run("run probe -n kube-system --image=probe --dry-run=server -o yaml")?;
    assert!(!spared.contains("SSL_CERT_FILE"), "{spared}");

    world.update(&(pod("older", "two") + &pod("newer", "one")))?;
    world.update(&(pod("older", "two") + &pod("newer", "two")))?;
    assert_eq!(
        [variables("older")?, variables("newer")?],
        ["OWN", "SSL_CERT_FILE OWN"]
    );
    let version =
        || Ok::<_, anyhow::Error>(world.get("pod/newer")?["metadata"]["resourceVersion"].clone());
    let before = version()?;
    assert_eq!(
        condition(&world.reconcile("ks/app")?, "Ready")["status"],
        "True"
    );
    assert_eq!(version()?, before);
    terminal.run("weir diff app -n shop").map(drop)
}
