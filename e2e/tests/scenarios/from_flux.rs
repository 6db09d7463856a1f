//! The manual's pages for a cluster that Flux bootstrapped, with the image in Flux's Deployment.
//!
//! Flux's controllers are not among the test tools, so weir plays their parts too. With `PEER` set
//! to a folder that holds the real ones, they do.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::weir::http_get;

use crate::image::{Image, REGISTRY};
use crate::new_cluster::{pull, terminal};
use crate::node::Node;
use crate::page::{Page, Terminal};
use crate::releases::bed::*;

const SOURCES: (&str, &str) = ("source-controller", "gitrepository/flux-system");
const RELEASES: (&str, &str) = ("helm-controller", "web.v");
const FOLDER: &str = "clusters/prod/flux-system";

fn peer(name: &str) -> Option<PathBuf> {
    std::env::var_os("PEER").map(|folder| Path::new(&folder).join(name))
}

fn flux_image(dir: &Path, controller: &str) -> Result<Image> {
    let Some(binary) = peer(controller) else {
        return Ok(REGISTRY.image.clone());
    };
    let root = dir.join(controller);
    std::fs::create_dir(&root)?;
    std::fs::copy(binary, root.join("controller"))?;
    Ok(Image {
        root,
        config: json!({"User": "65534", "Entrypoint": ["/controller"]}),
    })
}

/// Where weir plays source-controller, it is a shard that has only the source.
const AS_SOURCE_CONTROLLER: &str = "
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --sources=builtin}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-leader-election=false}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --watch-label-selector=role=source}
- {op: replace, path: /spec/template/spec/containers/0/readinessProbe/httpGet, value: {path: /readyz, port: healthz}}";

/// Where it plays helm-controller, it has only the release, and sees no other controller.
const AS_HELM_CONTROLLER: &str = "
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --sources=flux}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-leader-election=false}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --watch-label-selector=role=release}
- {op: test, path: /spec/template/spec/containers/0/env/0/name, value: RUNTIME_NAMESPACE}
- {op: replace, path: /spec/template/spec/containers/0/env/0, value: {name: RUNTIME_NAMESPACE, value: default}}";

/// Each render of its chart differs. `key` is its one value.
fn write_release(world: &World, key: &str) -> Result<()> {
    let chart = "{apiVersion: v2, name: web, version: 1.0.0}";
    world.write("charts/web/Chart.yaml", chart)?;
    let random = config_map("random", "{{ randAlphaNum 12 }}");
    world.write(
        "charts/web/templates/all.yaml",
        &format!("{TEMPLATE}{random}"),
    )?;
    let source = "{kind: GitRepository, name: flux-system, namespace: flux-system}";
    let spec = format!(
        "values: {{key: {key}}}, \
         chart: {{metadata: {{labels: {{role: source}}}}, spec: {{chart: charts/web, sourceRef: {source}}}}}"
    );
    let labelled = "\nmetadata:\n  labels: {role: release}";
    let release = helm_release("web", &spec).replace("\nmetadata:", labelled);
    world.write("clusters/prod/release.yaml", &release)
}

/// What `flux bootstrap` commits and applies, with an object and a release of the fleet's own.
fn bootstrap(world: &World, terminal: &Terminal) -> Result<()> {
    world.write("clusters/prod/app.yaml", &config_map("a", "1"))?;
    write_release(world, "first")?;
    let url = world.repo.url();
    let adapt = match peer("source-controller") {
        Some(_) => String::new(),
        None => format!(
            "kustomize edit add patch --kind Deployment --name source-controller --patch '{AS_SOURCE_CONTROLLER}'
            kustomize edit add patch --kind Deployment --name helm-controller --patch '{AS_HELM_CONTROLLER}'"
        ),
    };
    terminal.run(&format!(
        "mkdir {FOLDER} && cd {FOLDER}
        flux install --export --components=source-controller,kustomize-controller,helm-controller > gotk-components.yaml
        flux create source git flux-system --url={url} --branch=main --interval=1h --label=role=source --export > gotk-sync.yaml
        flux create kustomization flux-system --source=flux-system --path=./clusters/prod --prune --interval=1h --export >> gotk-sync.yaml
        kustomize create --resources gotk-components.yaml,gotk-sync.yaml
        {adapt}
        git remote add served {url}
        git add --all && git commit -m Bootstrap && git push
        kubectl apply --server-side --field-manager=kustomize-controller -k ."
    ))?;
    // No controller counts the quota here, and pods are refused until one has.
    let counted = "status: {hard: {pods: '1000'}, used: {pods: '0'}}";
    world.patch(
        "quota/critical-pods-flux-system -n flux-system --subresource=status",
        counted,
    )?;
    terminal
        .run("kubectl -n flux-system wait ks/flux-system --for=condition=Ready --timeout=3m")?;
    world.reports("hr/web", "InstallSucceeded", "").map(drop)
}

/// Waits until the only pod of Flux's Deployment has such an image, and leads.
fn until_led_by(world: &World, image: &str) -> Result<()> {
    world.until("pods -n flux-system -l app=kustomize-controller", |pods| {
        let pods = pods["items"].as_array().unwrap();
        pods.len() == 1 && text(&pods[0]["spec"]["containers"][0]["image"]).contains(image)
    })?;
    // It manages itself, and so would remove an annotation of kubectl's.
    let kubectl = world.kubectl.in_namespace("flux-system");
    kubectl
        .flux("reconcile kustomization flux-system")
        .map(drop)
}

/// Commits a ConfigMap and a value, and waits until the release has this revision, which shows that
/// no handover made one. Gives the address that serves the source's artifact.
fn deliver(world: &World, terminal: &Terminal, name: &str, revision: u8) -> Result<String> {
    write_release(world, name)?;
    world.write(
        &format!("clusters/prod/{name}.yaml"),
        &config_map(name, "1"),
    )?;
    terminal.run(
        "git add --all && git commit -m Deliver && git push
        flux reconcile kustomization flux-system --with-source",
    )?;
    assert!(world.get(&format!("cm/{name}"))?.is_object());
    world.reports("hr/web", "UpgradeSucceeded", &format!("web.v{revision} "))?;
    assert_eq!(world.get("cm/web")?["data"]["key"], name);
    let source = world.get("gitrepo/flux-system -n flux-system")?;
    let url = text(&source["status"]["artifact"]["url"]);
    let rest = url.trim_start_matches("http://");
    let (address, path) = rest.split_at(rest.find('/').unwrap());
    http_get(address, path)?;
    Ok(address.to_owned())
}

/// `listed` is what the table of `flux get` must show to be ready.
fn remove(
    world: &World,
    page: &mut Page,
    terminal: &Terminal,
    (controller, listed): (&str, &str),
) -> Result<()> {
    if peer(controller).is_none() {
        // Its stand-in takes no lease.
        let lease = format!(
            "{{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {{name: {controller}-leader-election}}}}"
        );
        world.kubectl.in_namespace("flux-system").apply(&lease)?;
    }
    let table = page.run(&format!("Remove {controller}"), terminal)?;
    let row = table.lines().find(|row| row.contains(listed));
    assert!(row.is_some_and(|row| row.contains("True")), "{table}");
    until_led_by(world, "/weir:")?;
    let deployment = format!("deploy/{controller} -n flux-system");
    assert!(world.get(&deployment)?.is_null());
    Ok(())
}

#[test]
fn a_fleet_tries_weir_switches_and_goes_back() -> Result<()> {
    let world = World::alone(|dir| {
        let cluster = ControlPlane::start(dir)?;
        cluster.install_crds_of("source-controller,kustomize-controller,helm-controller")?;
        Ok(cluster)
    })?;
    let (kustomize_controller, source_controller, helm_controller, weir_is_down) = (
        flux_image(world.dir.path(), "kustomize-controller")?,
        flux_image(world.dir.path(), "source-controller")?,
        flux_image(world.dir.path(), "helm-controller")?,
        Arc::new(AtomicBool::new(false)),
    );
    let is_down = weir_is_down.clone();
    let node = Node::start(
        &world.kubectl,
        &world.dir.path().join("pods"),
        move |name| match name {
            _ if name.contains("/kustomize-controller:") => Some(kustomize_controller.clone()),
            _ if name.contains("/source-controller:") => Some(source_controller.clone()),
            _ if name.contains("/helm-controller:") => Some(helm_controller.clone()),
            _ => pull(name).filter(|_| !is_down.load(Ordering::SeqCst)),
        },
    )?;
    let terminal = terminal(&world, &world.repo)?;
    bootstrap(&world, &terminal)?;
    let untouched = || -> Result<Vec<Value>> {
        let objects = [
            "cm/a",
            "crd/kustomizations.kustomize.toolkit.fluxcd.io",
            "crd/gitrepositories.source.toolkit.fluxcd.io",
            "crd/helmreleases.helm.toolkit.fluxcd.io",
            "sa/kustomize-controller -n flux-system",
        ];
        objects
            .into_iter()
            .map(|object| world.get(object))
            .collect()
    };
    let before = untouched()?;
    assert_eq!(
        terminal
            .run("weir install --crds-only")?
            .matches("kept")
            .count(),
        7
    );

    let refusal =
        terminal.run("weir install --image registry.example.com/weir:0.1.0 --with shards");
    assert!(format!("{:#}", refusal.unwrap_err()).contains("kustomize-controller is running"));

    let mut page = Page::open("how-to/from-flux.md")?;
    page.run("Start it", &terminal)?;
    let last = "jsonpath={.spec.template.spec.containers[0].args[-2:]}";
    assert_eq!(
        world.run(&format!("get deploy/weir-trial -n flux-system -o {last}"))?,
        "--log-level=info --observe"
    );
    eventually(|| {
        let verdict = page.run("Read the verdict", &terminal)?;
        let is_clean = |kind| verdict.contains(&format!("1 of 1 {kind}s would change nothing"));
        let are_clean = is_clean("Kustomization") && is_clean("HelmRelease");
        ensure!(are_clean && verdict.lines().count() == 2, "{verdict}");
        Ok(())
    })?;
    page.run("End it", &terminal)?;

    page.run("Patch the image", &terminal)?;
    until_led_by(&world, "/weir:")?;
    assert!(
        page.run("Check it", &terminal)?
            .contains("Kustomization/flux-system.flux-system - Reconciliation finished")
    );
    remove(&world, &mut page, &terminal, RELEASES)?;
    deliver(&world, &terminal, "from-flux-sources", 2)?;
    remove(&world, &mut page, &terminal, SOURCES)?;
    let of_weir = deliver(&world, &terminal, "by-weir", 3)?;
    page.run("Check the repository", &terminal)?;
    page.run("Bring source-controller back", &terminal)?;
    page.run("Bring helm-controller back", &terminal)?;
    page.run("Revert the patch", &terminal)?;
    until_led_by(&world, "/kustomize-controller:")?;
    assert_ne!(deliver(&world, &terminal, "by-flux", 4)?, of_weir);

    page.run("Patch the image", &terminal)?;
    until_led_by(&world, "/weir:")?;
    remove(&world, &mut page, &terminal, SOURCES)?;
    deliver(&world, &terminal, "to-flux-releases", 5)?;
    remove(&world, &mut page, &terminal, RELEASES)?;
    weir_is_down.store(true, Ordering::SeqCst);
    world.run("delete pods -n flux-system -l app=kustomize-controller")?;
    page.run("Bring source-controller back", &terminal)?;
    page.run("Bring helm-controller back", &terminal)?;
    page.run("If weir is down", &terminal)?;
    until_led_by(&world, "/kustomize-controller:")?;
    deliver(&world, &terminal, "after-the-outage", 6)?;
    page.finish();
    assert_eq!(untouched()?, before);
    let exits = node.exits();
    assert!(
        exits.len() >= 9 && exits.iter().all(|code| *code == Some(0)),
        "{exits:?}"
    );
    Ok(())
}
