//! The manual's pages for a cluster without Flux, with the image in pods.

use anyhow::{Result, ensure};
use serde_json::json;
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::git::{Auth, GitServer, Repo, SshKey};
use weir_e2e::net::{ClientCertificate, Listener, Response, http_handler};

use crate::image::{Image, REGISTRY};
use crate::node::Node;
use crate::page::{Page, Terminal};
use crate::releases::bed::*;

/// A terminal in a clone of `repo`, aimed at the world's cluster and the registry.
pub(crate) fn terminal(world: &World, repo: &Repo) -> Result<Terminal> {
    let mut terminal = Terminal::new(world.dir.path(), repo.path())?;
    terminal
        .variables
        .push(("KUBECONFIG", world.cluster().kubeconfig().into()));
    terminal
        .examples
        .push(("registry.example.com", REGISTRY.address.clone()));
    Ok(terminal)
}

/// Every tag of weir's is the one image.
pub(crate) fn pull(name: &str) -> Option<Image> {
    name.starts_with(&format!("{}/weir:", REGISTRY.address))
        .then(|| REGISTRY.image.clone())
}

/// `flux check` also asks the web for its latest release, so it gets a proxy that passes nothing on.
fn flux_check_passes(terminal: &Terminal) -> Result<()> {
    let proxy = Listener::start(http_handler(|_| Ok(Response::new(403, ""))))?;
    let address = proxy.address();
    let report = terminal.run(&format!(
        "HTTPS_PROXY=http://{address} https_proxy= NO_PROXY= no_proxy= flux check 2>&1"
    ))?;
    for line in [
        "weir: deployment ready",
        "helmcharts.source.toolkit.fluxcd.io/v1",
        "helmreleases.helm.toolkit.fluxcd.io/v2",
        "all checks passed",
    ] {
        ensure!(report.contains(line), "{report}");
    }
    Ok(())
}

const OWN: &str = "kubectl get deploy,pods,svc,pdb,netpol,sa,clusterrolebindings -A -l app.kubernetes.io/name=weir -o name";

#[test]
fn weir_is_installed_manages_itself_and_is_uninstalled() -> Result<()> {
    // The world's own objects need the CRDs.
    let world = World::alone(|dir| {
        let cluster = ControlPlane::start(dir)?;
        let mut terminal = Terminal::new(dir, dir)?;
        terminal
            .variables
            .push(("KUBECONFIG", cluster.kubeconfig().into()));
        refuse_components_without_their_crds(&terminal)?;
        assert_eq!(
            terminal
                .run("weir install --crds-only")?
                .matches(" created\n")
                .count(),
            7
        );
        Ok(cluster)
    })?;
    let node = Node::start(&world.kubectl, &world.dir.path().join("pods"), pull)?;
    let ssh = GitServer::ssh()?;
    let fleet = ssh.repo("fleet")?;
    fleet.commit("Start")?;
    let mut terminal = terminal(&world, &fleet)?;
    terminal.examples.extend([
        (
            "ssh-keyscan git.example.com",
            format!("ssh-keyscan -p {} 127.0.0.1", ssh.port()),
        ),
        (
            "ssh://git@git.example.com/fleet.git",
            fleet.url().to_owned(),
        ),
    ]);

    let mut install = Page::open("how-to/install.md")?;
    add_and_remove_components(&mut install, &terminal)?;

    let mut page = Page::open("how-to/new-cluster.md")?;
    assert!(
        terminal
            .run("weir install --without webhook")?
            .contains("Service/flux-system/weir-webhook deleted")
    );
    page.run("Install weir", &terminal)?;
    flux_check_passes(&terminal)?;
    page.run("Give it a key", &terminal)?;
    let public = std::fs::read_to_string(world.dir.path().join("weir-key.pub"))?;
    ssh.authorize(&SshKey {
        public,
        private: String::new(),
    })?;
    page.run("Put it in Git", &terminal)?;
    page.run("Upgrade", &terminal)?;
    page.finish();
    world.request("gitrepo/flux-system -n flux-system")?;
    world.until("pods -n flux-system", |pods| {
        let pods = pods["items"].as_array().unwrap();
        pods.len() == 1 && text(&pods[0]["spec"]["containers"][0]["image"]).ends_with(":0.2.0")
    })?;

    // By name, so that the image's resolver is used too.
    let https = GitServer::https(Auth::Basic("weir", "secret"), ClientCertificate::Ignored)?;
    let apps = https.repo("apps")?;
    let chart = "chart: {spec: {chart: web, sourceRef: {kind: GitRepository, name: apps}}}";
    let manifests = config_map("a", "1") + &helm_release("web", chart);
    apps.write("app/all.yaml", world.fill(&manifests))?
        .write(
            "web/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}",
        )?
        .write("web/templates/all.yaml", TEMPLATE)?
        .commit("Add")?;
    let url = apps.url().replace("127.0.0.1", "localhost");
    world.apply(&secret("https", &https.secret()))?;
    world.apply(&git_repository(
        "apps",
        json!({"url": url, "ref": {"branch": "main"}, "secretRef": {"name": "https"}}),
    ))?;
    world.kustomize("app", "sourceRef: {kind: GitRepository, name: apps}")?;
    world.applied("app", "main@")?;
    world.reports("hr/web", "InstallSucceeded", "web.v1")?;
    eventually(|| {
        let logs = terminal.run("flux logs -A --kind=Kustomization --name=app")?;
        ensure!(
            logs.contains(&world.fill(" info Kustomization/app.$NS - Reconciliation finished")),
            "{logs}"
        );
        Ok(())
    })?;

    terminal.run(
        "kubectl -n flux-system create deployment weir-shard2 --image=weir --replicas=0 \
         && kubectl -n flux-system label deployment weir-shard2 app.kubernetes.io/name=weir",
    )?;
    install.run("Uninstalling", &terminal)?;
    install.finish();
    assert_eq!(terminal.run(OWN)?, "");
    assert_eq!(inventory(&world.get("ks/app")?).len(), 2);
    terminal.run("weir uninstall && kubectl delete crds --all --timeout=90s")?;
    assert_eq!(world.config_maps()?, "a=1 web=1");
    let exits = node.exits();
    assert!(
        exits.len() > 4 && exits.iter().all(|code| *code == Some(0)),
        "{exits:?}"
    );
    Ok(())
}

fn refuse_components_without_their_crds(terminal: &Terminal) -> Result<()> {
    for (component, remedy) in [
        ("monitoring", "install the Prometheus Operator first"),
        ("beside-flux", "install Flux's source-controller first"),
    ] {
        let install = format!("weir install --image localhost/weir:1 --with {component}");
        let refusal = terminal.run(&install).unwrap_err();
        assert!(refusal.to_string().contains(remedy), "{refusal}");
        assert_eq!(terminal.run(OWN)?, "");
    }
    Ok(())
}

fn add_and_remove_components(install: &mut Page, terminal: &Terminal) -> Result<()> {
    let absent = terminal
        .run("weir install --image registry.example.com/absent:1 --timeout=1s")
        .unwrap_err();
    assert!(
        absent
            .to_string()
            .contains("timeout waiting for: [Deployment/flux-system/weir"),
        "{absent}"
    );
    terminal
        .run("kubectl label namespace flux-system pod-security.kubernetes.io/enforce=restricted")?;

    install.run("The controller", terminal)?;
    let ready = "kubectl -n flux-system get deploy -o jsonpath='{.items[*].status.readyReplicas}'";
    assert_eq!(terminal.run(ready)?, "1");
    let again = install.run("The controller", terminal)?;
    assert_eq!(again.matches(" unchanged\n").count(), 12, "{again}");

    install.run("Components", terminal)?;
    assert_eq!(terminal.run(ready)?, "2 2");
    eventually(|| {
        let leases = terminal.run(
            "kubectl -n flux-system get leases -o jsonpath='{.items[*].spec.holderIdentity}'",
        )?;
        ensure!(leases.split_whitespace().count() == 4, "{leases}");
        Ok(())
    })?;

    install.run("Taking one out", terminal)?;
    let mut webhook = Page::open("how-to/webhook.md")?;
    webhook.run("Turn it on", terminal)?;
    webhook.finish();
    assert_eq!(terminal.run(ready)?, "1");
    Ok(())
}
