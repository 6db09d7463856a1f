//! `make demo` and `make playground`: weir on a local control plane, with a repository to commit to.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::git::{Auth, GitServer, Repo};
use weir_e2e::kubectl::Kubectl;
use weir_e2e::showcase::Showcase;
use weir_e2e::tools;
use weir_e2e::ui::Ui;
use weir_e2e::weir::Weir;

/// Not in the sample, which users point at their own repositories.
const INLINE_PATCH: &str = "  patches:
    - target: {kind: Deployment}
      patch: |
        - op: add
          path: /spec/template/spec/containers/0/env
          value: [{name: STAGE, value: dev}]
";

const RELEASE: &str = "overlays/dev/greeter.yaml";

const SCALE_UP: &str = "\
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
      spec:
        replicas: 3
";

fn main() -> Result<()> {
    // Handled, so that the servers stop and the temporary files go in either mode.
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let stays = std::env::args().any(|argument| argument == "--stay");
    let playground = tools::project_root().join(".playground");
    let _lock = stays.then(|| claim(&playground)).transpose()?;
    let temporary = tempfile::tempdir()?;
    let dir = if stays { &playground } else { temporary.path() };

    step("Starting etcd, kube-apiserver, kube-controller-manager, a Git server and weir");
    let cluster = ControlPlane::with_crds(dir)?;
    let kubectl = cluster.kubectl();
    let git = GitServer::http(Auth::None)?;
    let _weir = Weir::start(&cluster.kubeconfig(), dir, |command| {
        command.arg("--log-encoding=console");
    })?;

    step("Committing a base, a chart, and an overlay with a HelmRelease");
    let samples = tools::project_root().join("config/samples/quickstart");
    let repo = git.repo("site")?;
    repo.copy(&samples.join("base"), "base")?
        .copy(&samples.join("overlays"), "overlays")?;
    let edit = |path: &str, change: fn(String) -> String| {
        repo.write(path, change(fs::read_to_string(repo.path().join(path))?))
            .map(drop)
    };
    let release = samples.with_file_name("release");
    repo.copy(&release.join("chart"), "charts/greeter")?
        .write(RELEASE, fs::read(release.join("greeter.yaml"))?)?;
    edit("overlays/dev/kustomization.yaml", |text| {
        text.replace("resources:\n", "resources:\n  - greeter.yaml\n")
    })?;
    let commit = repo.commit("Add the web app")?;
    let sync = fs::read_to_string(samples.join("sync.yaml"))?;
    let sync = sync
        .replace("https://git.example.com/site.git", repo.url())
        .replace("interval: 1m", "interval: 2s")
        + INLINE_PATCH;
    print!("{}", kubectl.apply(&sync)?);
    show_once_applied(&kubectl, &commit, "InstallSucceeded")?;

    if stays {
        step("Adding a fleet to look at: healthy, failing, waiting and held");
        let showcase = Showcase::deploy(&cluster, &git)?;
        let page = Ui::start(&cluster.kubeconfig(), dir, showcase.repo.path(), &[])?;
        invite(&cluster, &repo, dir)?;
        step(&format!(
            "The fleet's web page, as `weir ui` serves it in {}:",
            showcase.repo.path().display()
        ));
        println!("\n{}", page.url());
        signals.forever().next();
        return Ok(());
    }
    step(
        "Committing a patch that scales the Deployment, the removal of a ConfigMap, and a new value for the release",
    );
    edit(RELEASE, |text| text.replace("Hello", "Welcome"))?;
    edit("overlays/dev/kustomization.yaml", |text| text + SCALE_UP)?;
    edit("base/kustomization.yaml", |text| {
        text.replace("  - banner.yaml\n", "")
    })?;
    let commit = repo
        .remove("base/banner.yaml")?
        .commit("Scale up, and drop the banner")?;
    show_once_applied(&kubectl, &commit, "UpgradeSucceeded")?;
    show(&kubectl, "events --for kustomization/dev")?;

    ensure!(
        kubectl.get("deploy/web -n dev")?["spec"]["replicas"] == 3,
        "the patch was not applied"
    );
    ensure!(
        kubectl.get("cm/banner -n dev")?.is_null(),
        "the ConfigMap was not pruned"
    );
    ensure!(
        kubectl.get("cm/greeter -n dev")?["data"]["greeting"] == "Welcome",
        "the release was not upgraded"
    );
    step(
        "The patch is applied, the ConfigMap is pruned and the release is upgraded. No pod is ready, because there is no kubelet",
    );
    Ok(())
}

/// Empties the folder, unless another playground is running in it.
fn claim(dir: &Path) -> Result<File> {
    if let Ok(lock) = File::open(dir.join("lock")) {
        lock.try_lock().context("a playground is running already")?;
        fs::remove_dir_all(dir)?;
    }
    fs::create_dir_all(dir)?;
    let lock = File::create(dir.join("lock"))?;
    lock.try_lock()?;
    Ok(lock)
}

fn step(text: &str) {
    println!("\n# {text}");
}

fn show(kubectl: &Kubectl, arguments: &str) -> Result<()> {
    print!("\n$ kubectl {arguments}\n{}", kubectl.run(arguments)?);
    Ok(())
}

fn show_once_applied(kubectl: &Kubectl, commit: &str, outcome: &str) -> Result<()> {
    kubectl.run(&format!("wait ks/dev --timeout=90s --for=jsonpath={{.status.lastAppliedRevision}}=main@sha1:{commit}"))?;
    kubectl.run(&format!("wait hr/greeter -n dev --timeout=90s --for=jsonpath={{.status.conditions[?(@.type==\"Ready\")].reason}}={outcome}"))?;
    show(kubectl, "get kustomizations")?;
    show(kubectl, "get helmreleases -n dev")?;
    show(kubectl, "get deployments,services,configmaps -n dev")
}

fn invite(cluster: &ControlPlane, repo: &Repo, dir: &Path) -> Result<()> {
    repo.git(&["config", "user.name", "playground"])?;
    repo.git(&["config", "user.email", "playground@example.com"])?;
    repo.git(&["push", "--set-upstream", "origin", "main"])?;
    // By this `weir diff` tells the repository from the showcase's.
    repo.git(&["remote", "add", "served", repo.url()])?;
    step("The playground runs until you press Ctrl-C. In another terminal:");
    println!(
        "
export KUBECONFIG='{kubeconfig}'
export PATH=\"$PATH\":'{tools}'
cd '{repo}'
# Edit a manifest, then:
git commit -am 'Try a change' && git push
kubectl get kustomizations
tail '{log}'",
        kubeconfig = cluster.kubeconfig().display(),
        tools = tools::project_root().join(".tools/bin").display(),
        repo = repo.path().display(),
        log = dir.join("weir.log").display(),
    );
    Ok(())
}
