//! The manual's pages for a cluster that Flux bootstrapped, with the image in Flux's Deployment.
//!
//! Flux's controllers are not among the test tools, so weir plays their parts too. With `PEER` set
//! to a folder that holds the real ones, they do.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::net::reserve_port;
use weir_e2e::process::Server;
use weir_e2e::weir;

use crate::image::{Image, REGISTRY};
use crate::new_cluster::{pull, terminal};
use crate::node::Node;
use crate::page::{Page, Terminal};
use crate::world::*;

const FOLDER: &str = "clusters/prod/flux-system";

fn peer(name: &str) -> Option<PathBuf> {
    std::env::var_os("PEER").map(|folder| Path::new(&folder).join(name))
}

fn kustomize_controller(dir: &Path) -> Result<Image> {
    let Some(binary) = peer("kustomize-controller") else {
        return Ok(REGISTRY.image.clone());
    };
    let root = dir.join("flux-image");
    std::fs::create_dir(&root)?;
    std::fs::copy(binary, root.join("controller"))?;
    Ok(Image {
        root,
        config: json!({"User": "65534", "Entrypoint": ["/controller"]}),
    })
}

/// Outside any pod. weir is a shard that has only the source.
fn source_controller(world: &World) -> Result<Server> {
    let mut command = match peer("source-controller") {
        Some(binary) => Command::new(binary),
        None => {
            let mut command = Command::new(weir::binary()?);
            command.args([
                "run",
                "--sources=builtin",
                "--watch-label-selector=role=source",
            ]);
            command
        }
    };
    let (address, storage) = (
        format!("127.0.0.1:{}", reserve_port()?),
        world.dir.path().join("storage"),
    );
    std::fs::create_dir(&storage)?;
    command.env("KUBECONFIG", world.cluster().kubeconfig());
    command.args([
        "--metrics-addr=0",
        "--health-addr=0",
        "--storage-addr",
        &address,
        "--storage-adv-addr",
        &address,
    ]);
    Server::start(
        command.arg("--storage-path").arg(storage),
        &world.dir.path().join("source-controller.log"),
    )
}

/// What `flux bootstrap` commits and applies, and one object of the fleet's own.
fn bootstrap(world: &World, terminal: &Terminal) -> Result<()> {
    world.write("clusters/prod/app.yaml", &config_map("a", "1"))?;
    let url = world.repo.url();
    terminal.run(&format!(
        "mkdir {FOLDER} && cd {FOLDER}
        flux install --export --components=source-controller,kustomize-controller > gotk-components.yaml
        flux create source git flux-system --url={url} --branch=main --interval=1h --label=role=source --export > gotk-sync.yaml
        flux create kustomization flux-system --source=flux-system --path=./clusters/prod --prune --interval=1h --export >> gotk-sync.yaml
        kustomize create --resources gotk-components.yaml,gotk-sync.yaml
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
        .run("kubectl -n flux-system wait ks/flux-system --for=condition=Ready --timeout=3m")
        .map(drop)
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

#[test]
fn a_fleet_tries_weir_switches_and_goes_back() -> Result<()> {
    let world = World::alone(|dir| {
        let cluster = ControlPlane::start(dir)?;
        cluster.install_flux_crds()?;
        Ok(cluster)
    })?;
    let (flux, weir_is_down) = (
        kustomize_controller(world.dir.path())?,
        Arc::new(AtomicBool::new(false)),
    );
    let is_down = weir_is_down.clone();
    let node = Node::start(
        &world.kubectl,
        &world.dir.path().join("pods"),
        move |name| {
            let weir = pull(name).filter(|_| !is_down.load(Ordering::SeqCst));
            weir.or_else(|| {
                name.contains("/kustomize-controller:")
                    .then(|| flux.clone())
            })
        },
    )?;
    let _sources = source_controller(&world)?;
    let terminal = terminal(&world, &world.repo)?;
    bootstrap(&world, &terminal)?;
    let untouched = || -> Result<Vec<Value>> {
        let objects = [
            "cm/a",
            "crd/kustomizations.kustomize.toolkit.fluxcd.io",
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
        6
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
    let verdict = eventually(|| page.run("Read the verdict", &terminal))?;
    assert!(
        verdict.contains("Verdict: 1 of 1 Kustomizations would change nothing"),
        "{verdict}"
    );
    assert_eq!(verdict.lines().count(), 1, "{verdict}");
    page.run("End it", &terminal)?;

    page.run("Patch the image", &terminal)?;
    until_led_by(&world, "/weir:")?;
    assert!(
        page.run("Check it", &terminal)?
            .contains("Kustomization/flux-system.flux-system - Reconciliation finished")
    );
    page.run("Check the repository", &terminal)?;
    page.run("Revert the patch", &terminal)?;
    until_led_by(&world, "/kustomize-controller:")?;

    page.run("Patch the image", &terminal)?;
    until_led_by(&world, "/weir:")?;
    weir_is_down.store(true, Ordering::SeqCst);
    world.run("delete pods -n flux-system -l app=kustomize-controller")?;
    page.run("If weir is down", &terminal)?;
    until_led_by(&world, "/kustomize-controller:")?;
    page.finish();
    assert_eq!(untouched()?, before);
    assert_eq!(node.exits(), [Some(0); 5]);
    Ok(())
}
