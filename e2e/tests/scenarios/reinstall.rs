//! An install keeps what is there.

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;
use weir_e2e::control_plane::ControlPlane;

use crate::page::Terminal;

const LOCKDOWN: &str =
    "--no-cross-namespace-refs --no-remote-bases --default-service-account=default";

struct Cluster {
    terminal: Terminal,
    control_plane: ControlPlane,
    _dir: TempDir,
}

impl Cluster {
    fn start() -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let cluster = ControlPlane::start(&dir.path().join("cluster"))?;
        let mut terminal = Terminal::new(dir.path(), dir.path())?;
        (terminal.variables).push(("KUBECONFIG", cluster.kubeconfig().into()));
        Ok(Self {
            terminal,
            control_plane: cluster,
            _dir: dir,
        })
    }

    /// No pod runs here, so an install gets as far as its wait.
    fn install(&self, arguments: &str) -> Result<String> {
        let script = format!("weir install --timeout=1ms {arguments} 2>&1 || true");
        let told = self.terminal.run(&script)?;
        assert!(told.contains("describe pods"), "{told}");
        Ok(told)
    }

    fn container(&self, deployment: &str, field: &str) -> Result<String> {
        self.terminal.run(&format!(
            "kubectl -n flux-system get deploy/{deployment} -o jsonpath='{{.spec.template.spec.containers[0].{field}}}'"
        ))
    }

    fn flags(&self, deployment: &str) -> Result<String> {
        self.container(deployment, "args[*]")
    }

    fn add_flux(&self, name: &str, args: &[&str]) -> Result<()> {
        let labels = json!({"app": name});
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
            "replicas": 0,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "manager", "image": name, "args": args}]}},
        }});
        let script = format!("echo '{deployment}' | kubectl -n flux-system apply -f -");
        self.terminal.run(&script).map(drop)
    }
}

#[test]
fn an_install_keeps_components_and_flags_until_told_otherwise() -> Result<()> {
    let cluster = Cluster::start()?;
    let terminal = &cluster.terminal;
    // Nothing but the objects themselves tells what was installed.
    terminal.run(
        "weir install --export --image localhost/weir:1 --with multi-tenant,shards,two-replicas,webhook \
         | kubectl apply --server-side --field-manager=kustomize-controller -f -",
    )?;
    let same = cluster.install("--image localhost/weir:1")?;
    assert!(
        !same.contains(" configured") && !same.contains(" deleted"),
        "{same}"
    );

    terminal.run(
        r#"kubectl -n flux-system patch deploy/weir --type=json \
           -p '[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--prune-guard"}]'"#,
    )?;
    cluster.install("--image localhost/weir:2 --without webhook")?;
    let flags = cluster.flags("weir")?;
    assert!(
        flags.ends_with(&format!("{LOCKDOWN} --prune-guard")),
        "{flags}"
    );
    assert!(cluster.flags("weir-shard1")?.ends_with(LOCKDOWN));

    let told = cluster.install("--without multi-tenant,shards")?;
    assert!(
        told.contains("keeping two-replicas;") && told.contains("weir-shard1 deleted"),
        "{told}"
    );
    assert!(cluster.flags("weir")?.ends_with(":9090 --prune-guard"));
    assert_eq!(cluster.container("weir", "image")?, "localhost/weir:2");

    // An export to a file starts from the cluster, and then from that file.
    terminal.run("weir install --export=weir.yaml --with multi-tenant")?;
    let export = terminal.run(
        "KUBECONFIG=absent weir install --export=weir.yaml --image localhost/weir:3 && cat weir.yaml",
    )?;
    for part in [
        "replicas: 2",
        "--no-remote-bases",
        "--prune-guard",
        "localhost/weir:3",
    ] {
        assert!(export.contains(part), "{part}");
    }
    terminal.run("printf -- '---\\n{kind: ConfigMap, metadata: {name: own}}' >> weir.yaml")?;
    let refusal = terminal.run("weir install --export=weir.yaml").unwrap_err();
    assert!(
        refusal.to_string().contains("holds ConfigMap/own"),
        "{refusal}"
    );
    Ok(())
}

#[test]
fn an_install_beside_flux_takes_on_its_lockdown() -> Result<()> {
    let cluster = Cluster::start()?;
    cluster
        .terminal
        .run("kubectl create namespace flux-system")?;
    cluster.add_flux(
        "helm-controller",
        &["--no-cross-namespace-refs=true", "--concurrent=9"],
    )?;
    cluster.install("--image localhost/weir:1")?;
    assert!(
        cluster
            .flags("weir")?
            .ends_with(":9090 --no-cross-namespace-refs=true")
    );

    let flags = [
        "--watch-all-namespaces=true",
        "--no-remote-bases",
        "--default-service-account",
        "tenant",
        "--insecure-kubeconfig-exec",
    ];
    cluster.add_flux("kustomize-controller", &flags)?;
    cluster.install("--with shards")?;
    let taken = "--no-cross-namespace-refs=true --no-remote-bases --default-service-account=tenant";
    for deployment in ["weir", "weir-shard1"] {
        let flags = cluster.flags(deployment)?;
        assert!(flags.ends_with(taken), "{flags}");
    }
    cluster.install("--with multi-tenant")?;
    assert!(cluster.flags("weir")?.ends_with(taken));
    Ok(())
}

#[test]
fn helm_controller_keeps_its_crd_and_its_flags_are_named() -> Result<()> {
    const CRD: &str = "name: helmreleases.helm.toolkit.fluxcd.io";
    let cluster = Cluster::start()?;
    let terminal = &cluster.terminal;
    // As an installation that had no such CRD is in Git.
    let export = terminal.run("weir install --export --image localhost/weir:1")?;
    let mut earlier = Vec::from_iter(export.split("---\n"));
    earlier.retain(|document| !document.contains(CRD));
    let earlier = earlier.join("---\n");
    let export_again = |variables: &str| -> Result<String> {
        std::fs::write(terminal.folder.join("weir.yaml"), &earlier)?;
        terminal.run(&format!(
            "{variables} weir install --export=weir.yaml 2>&1 && cat weir.yaml"
        ))
    };
    assert!(export_again("")?.contains(CRD));
    let offline = export_again("KUBECONFIG=absent")?;
    assert!(offline.contains("fluxcd.io left out") && !offline.contains(CRD));

    terminal
        .run("kubectl apply --server-side --field-manager=kustomize-controller -f weir.yaml")?;
    cluster.control_plane.install_crds_of("helm-controller")?;
    let flags = [
        "--log-level=info",
        "--no-cross-namespace-refs=true",
        "--feature-gates=OOMWatch=false,UseHelm3Defaults=true",
    ];
    cluster.add_flux("helm-controller", &flags)?;
    assert!(!export_again("")?.contains(CRD));
    let fresh = terminal.run("weir install --export=new.yaml && cat new.yaml")?;
    assert!(!fresh.contains(CRD) && !fresh.contains("--sources=flux"));

    let told = cluster.install("--image localhost/weir:2")?;
    for part in [
        "helmreleases.helm.toolkit.fluxcd.io kept",
        "takes over releases: --feature-gates=UseHelm3Defaults=true\n",
    ] {
        assert!(told.contains(part), "{told}");
    }
    Ok(())
}
