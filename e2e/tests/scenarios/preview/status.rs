//! `weir status` shows what the controller reports, root causes first.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use weir_e2e::process;

use super::{assert_has, command, weir};
use crate::releases::bed::*;

#[test]
fn status_sees_through_a_waiting_parent_and_names_finalizers() -> Result<()> {
    let world = World::new()?;
    world.push(&[
        ("top/child.yaml", &kustomization("child", "path: absent")),
        ("stuck/a.yaml", &config_map("a", "1")),
        ("after/b.yaml", &config_map("b", "1")),
    ])?;
    world.kustomize("top", "wait: true")?;
    world.kustomize("after", "dependsOn: [{name: top}]")?;
    world.kustomize("stuck", "prune: false")?;
    world.reports("ks/stuck", "ReconciliationSucceeded", "")?;
    world.run(r#"patch ks/stuck --type=json -p [{"op":"add","path":"/metadata/finalizers/-","value":"example.com/hold"}]"#)?;
    world.run("delete ks/stuck --wait=false")?;
    world.until("ks/stuck", |live| {
        live["metadata"]["finalizers"][1].is_null()
    })?;
    world.reports("ks/child", "ArtifactFailed", "")?;
    world.reports(
        "ks/top",
        "Progressing",
        "waiting for Kustomization/$NS/child",
    )?;
    world.reports("ks/after", "DependencyNotReady", "")?;
    let screen = weir(&world, "status")?
        .1
        .replace(&format!("{}/", world.ns), "");
    assert_has(
        &screen,
        &[
            "  holds up after, top\n",
            "Kustomization/stuck  Deleting for ",
            "its finalizers: example.com/hold\n",
            "2 root causes\n",
        ],
    );
    Ok(())
}

#[test]
fn the_cluster_is_chosen_as_kubectl_chooses_it() -> Result<()> {
    let (world, neighbour) = (World::new()?, World::new()?);
    let (absent, contexts) = (
        world.dir.path().join("absent"),
        world.dir.path().join("contexts"),
    );
    let mine = "{name: mine, context: {cluster: weir, user: weir, namespace: $NS}}";
    std::fs::write(
        &contexts,
        world.fill(&format!("{{current-context: nope, contexts: [{mine}]}}")),
    )?;
    let files = std::env::join_paths([absent, contexts, world.cluster().kubeconfig()])?;
    let sees = |arguments: &str| -> Result<[bool; 2]> {
        let mut command = weir_e2e::weir::command()?;
        let screen = process::run(command.args(arguments.split(' ')).env("KUBECONFIG", &files))?;
        Ok(
            [&world, &neighbour]
                .map(|world| screen.contains(&world.fill("GitRepository/$NS/repo"))),
        )
    };
    assert_eq!(sees("status --context mine")?, [true, false]);
    assert_eq!(sees("--context mine status -A")?, [true, true]);
    assert_eq!(
        sees(&neighbour.fill("--context=mine -n $NS status"))?,
        [false, true]
    );
    assert_has(&sees("status").unwrap_err().to_string(), &["nope"]);
    Ok(())
}

#[test]
fn status_leads_with_root_causes_and_follows_them() -> Result<()> {
    let world = World::new()?;
    let revision = world.push(&[
        ("base/kustomization.yaml", "resources: [absent.yaml]"),
        ("apps/a.yaml", &config_map("a", "1")),
        ("web/b.yaml", &config_map("b", "1")),
        ("fine/c.yaml", &config_map("c", "1")),
    ])?;
    for (name, spec, reason) in [
        ("base", "{}", "BuildFailed"),
        ("apps", "dependsOn: [{name: base}]", "DependencyNotReady"),
        ("web", "dependsOn: [{name: apps}]", "DependencyNotReady"),
        ("fine", "{}", "ReconciliationSucceeded"),
        (
            "lost",
            "sourceRef: {kind: GitRepository, name: nowhere}",
            "ArtifactFailed",
        ),
        ("x", "dependsOn: [{name: z}]", "DependencyNotReady"),
        ("z", "dependsOn: [{name: x}]", "DependencyNotReady"),
    ] {
        world.kustomize(name, spec)?;
        world.reports(&format!("ks/{name}"), reason, "")?;
    }
    let shown = |arguments| -> Result<String> {
        let (code, out, errors) = weir(&world, arguments)?;
        ensure!(code == 0, "{errors}");
        Ok(out.replace(&format!("{}/", world.ns), ""))
    };
    let report: Value = serde_json::from_str(&shown("status -o json")?)?;
    let causes = report["causes"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(causes.map(|cause| format!("{} {}", text(&cause["id"]), cause["holdsUp"]))),
        [
            r#"Kustomization/base ["Kustomization/apps","Kustomization/web"]"#,
            r#"Kustomization/x ["Kustomization/z"]"#,
            r#"GitRepository/nowhere ["Kustomization/lost"]"#,
        ]
    );
    let screen = shown("status")?;
    assert!(
        screen.starts_with("Kustomization/base  BuildFailed for "),
        "{screen}"
    );
    assert_has(
        &screen,
        &[
            "base/kustomization.yaml:1",
            "x -> z -> x",
            &revision[..18],
            "1 of 7 Kustomizations ready, 3 root causes\n",
        ],
    );
    let names = screen
        .lines()
        .skip_while(|line| !line.starts_with("NAME"))
        .skip(1);
    assert_eq!(
        Vec::from_iter(
            names.map_while(|line| Some(
                &line[..line.find('/')? + line[line.find('/')?..].find(' ')?]
            ))
        ),
        [
            "GitRepository/nowhere",
            "└─ Kustomization/lost",
            "GitRepository/repo",
            "├─ Kustomization/base",
            "│  └─ Kustomization/apps",
            "│     └─ Kustomization/web",
            "├─ Kustomization/fine",
            "└─ Kustomization/x",
            "   └─ Kustomization/z",
        ]
    );
    assert_has(
        &shown("status -o mermaid")?,
        &[
            "flowchart LR\n",
            "n1[\"Kustomization/base<br>Failed\"]:::Failed\n",
            "n1 --> n0\n",
            "n5 -.-> n1\n",
        ],
    );

    let mut watch = command(&world, "status --watch -o json")?
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let frames = BufReader::new(watch.stdout.take().unwrap()).lines();
    let causes = |frame: std::io::Result<String>| {
        serde_json::from_str::<Value>(&frame.ok()?).ok()?["causes"]
            .as_array()
            .map(Vec::len)
    };
    let mut counts = frames.map_while(causes);
    let first = counts.next();
    // It closes the pipe once all is well.
    let reader = std::thread::spawn(move || counts.any(|count| count == 0));
    let mut mend = || {
        world.push(&[("base/kustomization.yaml", "resources: []")])?;
        for name in ["x", "z", "lost"] {
            world.kustomize(name, "path: base")?;
        }
        eventually(|| {
            reader
                .is_finished()
                .then_some(())
                .context("a cause is left")
        })?;
        world.run("delete ks/fine")?;
        eventually(|| watch.try_wait()?.context("it outlives its reader"))
    };
    let mended = mend();
    watch.kill()?;
    let complaints = watch.wait_with_output()?.stderr;
    assert_eq!((mended?.code(), &complaints[..]), (Some(0), &b""[..]));
    assert_eq!((first, reader.join().unwrap()), (Some(3), true));
    Ok(())
}

#[test]
fn status_follows_releases_to_their_charts_and_tells_all_of_one() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out(
        &format!(
            "driftDetection: {{mode: warn}}, values: {{objects: [{0}, {0}]}}",
            map("twice")
        ),
        1,
    )?;
    bed.patch("cm/app", "data: {key: edited}")?;
    bed.apply(
        &(helm_release("db", &format!("chart: {}", chart_in_git("absent")))
            + &helm_release("shop", "dependsOn: [{name: db}]")),
    )?;
    bed.reports("hr/db", "SourceNotReady", "absent")?;
    bed.reports("hr/shop", "DependencyNotReady", "")?;
    bed.until("hr/app", |it| condition(it, "Drifted")["status"] == "True")?;
    let screen = |arguments| {
        anyhow::Ok(
            weir(&bed, arguments)?
                .1
                .replace(&format!("{}/", bed.ns), "")
                .replace(&bed.ns, "ns"),
        )
    };
    assert_has(
        &screen("status")?,
        &[
            "HelmChart/ns-db  InvalidChartReference",
            "  holds up db, shop\n",
            "│  └─ HelmRelease/app ",
            "1 of 3 HelmReleases ready, 1 root cause\n",
        ],
    );
    assert_has(
        &screen("status app")?,
        &[
            "Revision   1.0.0\n",
            "Reconciled every 1h\n",
            "DriftDetected, ",
            "ChartWarning, ",
            "2 objects\n  ConfigMap/app\n  ConfigMap/twice\n",
        ],
    );
    assert_has(
        &screen("status hr/shop")?,
        &["HelmChart/ns-db  ", "HelmRelease/shop  Waiting"],
    );
    assert_eq!(
        yaml(&screen("status app -o json")?)["details"]["objects"][1],
        "ConfigMap/twice"
    );
    let (code, _, complaint) = weir(&bed, "status ks/app")?;
    assert!(
        code == 1 && complaint.contains("there is no `ks/app`"),
        "{complaint}"
    );
    Ok(())
}
