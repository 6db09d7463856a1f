//! etcd, kube-apiserver and kube-controller-manager on loopback. There is no kubelet.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::api_client::ApiClient;
use crate::git::SshKey;
use crate::kubectl::Kubectl;
use crate::net::reserve_port;
use crate::process::{self, Server};
use crate::tools;

/// Those that namespace deletion, garbage collection and workload status need.
const CONTROLLERS: &str = "namespace,garbagecollector,serviceaccount,deployment,replicaset,job,\
    clusterrole-aggregation,pvc-protection,ttl-after-finished";

const READY: &str = "/readyz";
/// These two steps idle for a second, and an administrator's CRDs need neither.
const READY_FOR_CRDS: &str = "/readyz?exclude=poststarthook/rbac/bootstrap-roles\
    &exclude=poststarthook/scheduling/bootstrap-system-priority-classes";

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

const AUTHORITY: &str = "certs/apiserver.crt";
const LOG: &str = "kube-apiserver.log";

/// An administrator whose requests an audit policy can tell from those of the test bed.
pub const SECOND_USER: &str = "second";

/// A cluster that lives until it is dropped.
pub struct ControlPlane {
    // Fields drop in order, so that clients go before what they talk to.
    controller_manager: Option<Server>,
    api_server: Option<Server>,
    etcd: Server,
    api_server_command: Command,
    url: String,
    token: String,
    dir: PathBuf,
}

impl ControlPlane {
    /// Starts a cluster that has no CRDs, keeping its files in `dir`.
    pub fn start(dir: &Path) -> Result<Self> {
        Self::start_after(dir, &[], |_| Ok(()))
    }

    /// Starts a cluster that has weir's CRDs.
    pub fn with_crds(dir: &Path) -> Result<Self> {
        Self::with_crds_and_flags(dir, &[])
    }

    /// The same, with these further flags for the API server.
    pub fn with_crds_and_flags(dir: &Path, api_server_flags: &[&str]) -> Result<Self> {
        Self::start_after(dir, api_server_flags, |cluster| {
            let mut apply = cluster.kubectl().command()?;
            apply.args(["apply", "--server-side", "--validate=false", "-k"]);
            process::run(apply.arg(tools::project_root().join("config/crd")))?;
            cluster.await_crds()
        })
    }

    /// Starts only etcd and the API server, which runs in `dir` with these further flags.
    pub fn bare(dir: &Path, api_server_flags: &[&str]) -> Result<Self> {
        let mut cluster = Self::launch(dir, |api_server| api_server.args(api_server_flags))?;
        cluster.await_api_server(READY)?;
        Ok(cluster)
    }

    fn start_after(
        dir: &Path,
        flags: &[&str],
        install: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        // This trades memory for CPU. Benchmarks start `bare`, and so measure Go's default.
        let mut cluster =
            Self::launch(dir, |api_server| api_server.env("GOGC", "300").args(flags))?;
        install(&cluster)?;
        cluster.await_api_server(READY)?;
        let mut controller_manager = tools::command("kube-controller-manager")?;
        controller_manager.current_dir(dir).args([
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            &format!("--controllers={CONTROLLERS}"),
        ]);
        let log = dir.join("kube-controller-manager.log");
        cluster.controller_manager = Some(Server::start(&controller_manager, &log)?);
        Ok(cluster)
    }

    /// Returns once the API server takes CRDs.
    fn launch(dir: &Path, configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<Self> {
        std::fs::create_dir_all(dir)?;
        let [client_url, peer_url] =
            [reserve_port()?, reserve_port()?].map(|port| format!("http://127.0.0.1:{port}"));
        let mut etcd = tools::command("etcd")?;
        etcd.current_dir(dir).args([
            "--data-dir=etcd".to_owned(),
            "--unsafe-no-fsync".to_owned(),
            // By default its one member waits up to a second before it elects itself.
            "--heartbeat-interval=40".to_owned(),
            "--election-timeout=200".to_owned(),
            format!("--quota-backend-bytes={}", 8_u64 << 30),
            format!("--listen-client-urls={client_url}"),
            format!("--advertise-client-urls={client_url}"),
            format!("--listen-peer-urls={peer_url}"),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--initial-cluster=default={peer_url}"),
        ]);
        let etcd = Server::start(&etcd, &dir.join("etcd.log"))?;

        let mut random = [0; 18];
        std::io::Read::read_exact(&mut std::fs::File::open("/dev/urandom")?, &mut random)?;
        let token = BASE64_STANDARD.encode(random);
        std::fs::write(
            dir.join("tokens.csv"),
            format!(
                "{token},admin,admin,system:masters\n\
                {token}{SECOND_USER},{SECOND_USER},{SECOND_USER},system:masters\n"
            ),
        )?;
        std::fs::write(
            dir.join("accounts.key"),
            SshKey::generate(&["-t", "ecdsa", "-m", "PEM"])?.private,
        )?;
        let port = reserve_port()?;
        let mut api_server_command = tools::command("kube-apiserver")?;
        api_server_command.current_dir(dir).args([
            &format!("--etcd-servers={client_url}"),
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
        ]);
        configure(&mut api_server_command);
        let mut cluster = Self {
            controller_manager: None,
            api_server: Some(Server::start(&api_server_command, &dir.join(LOG))?),
            etcd,
            api_server_command,
            url: format!("https://127.0.0.1:{port}"),
            token,
            dir: dir.to_owned(),
        };
        cluster.await_api_server(READY_FOR_CRDS)?;
        std::fs::write(
            cluster.kubeconfig(),
            cluster.kubeconfig_with(&cluster.token)?,
        )?;
        Ok(cluster)
    }

    /// Waits until it passes the health check at `path`.
    fn await_api_server(&mut self, path: &str) -> Result<()> {
        let mut server = self.api_server.take().context("it is stopped")?;
        // It makes its certificate as it starts. From then on, one connection serves every probe.
        server.wait_until(|| self.api()?.check("/version"))?;
        let api = self.api()?;
        server.wait_until(|| {
            api.check(path)
                .and_then(|()| api.check("/api/v1/namespaces/default"))
        })?;
        self.api_server = Some(server);
        Ok(())
    }

    /// `kubectl wait` takes a tenth of a second for each.
    fn await_crds(&self) -> Result<()> {
        let api = self.api()?;
        process::poll(Duration::from_secs(60), || {
            let mut list = api.get(CRDS)?;
            let crds = list["items"].as_array_mut().context("no list of CRDs")?;
            crds.iter_mut().try_for_each(|crd| backdate(&api, crd))
        })
    }

    /// Installs the CRDs that `flux install` would, and nothing else of Flux.
    pub fn install_flux_crds(&self) -> Result<()> {
        self.install_crds_of("source-controller,kustomize-controller")
    }

    /// Installs the CRDs of these components of Flux, whose names are separated by commas.
    pub fn install_crds_of(&self, components: &str) -> Result<()> {
        let kubectl = self.kubectl();
        let export = kubectl.flux(&format!("install --export --components={components}"))?;
        let is_crd = |document: &&str| document.contains("\nkind: CustomResourceDefinition\n");
        let crds: Vec<_> = export.split("\n---\n").filter(is_crd).collect();
        kubectl.run_on("apply --server-side", &crds.join("\n---\n"))?;
        self.await_crds()
    }

    /// The administrator's kubeconfig file.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    /// The text of a kubeconfig for another identity.
    pub fn kubeconfig_with(&self, token: &str) -> Result<String> {
        kubeconfig_for(&self.url, &self.dir, token)
    }

    /// The API server's address, and the administrator's token.
    pub fn endpoint(&self) -> (&str, &str) {
        (&self.url, &self.token)
    }

    /// The file of the certificates that its clients trust.
    pub fn authority(&self) -> PathBuf {
        self.dir.join(AUTHORITY)
    }

    /// The token of [`SECOND_USER`].
    pub fn second_token(&self) -> String {
        format!("{}{SECOND_USER}", self.token)
    }

    /// The process ids of etcd and the API server.
    pub fn process_ids(&self) -> Vec<u32> {
        self.api_server
            .iter()
            .chain([&self.etcd])
            .map(Server::id)
            .collect()
    }

    /// kubectl as the administrator.
    pub fn kubectl(&self) -> Kubectl {
        Kubectl::new(self.kubeconfig())
    }

    /// Plain requests as the administrator.
    pub fn api(&self) -> Result<ApiClient> {
        ApiClient::new(&self.url, &self.token, &self.authority())
    }

    /// Kills the API server.
    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Kills the API server, and starts it again on the same data.
    pub fn restart_api_server(&mut self) -> Result<()> {
        self.stop_api_server();
        let server = Server::start(&self.api_server_command, &self.dir.join(LOG))?;
        self.api_server = Some(server);
        self.await_api_server(READY)
    }
}

/// Fails unless the CRD is established. For two seconds after that, the API server would delay
/// each create by two seconds, so that other API servers can catch up.
fn backdate(api: &ApiClient, crd: &mut Value) -> Result<()> {
    const LONG_AGO: &str = "2000-01-01T00:00:00Z";
    let name = crd["metadata"]["name"].take();
    let name = name.as_str().context("a CRD has no name")?;
    let established = (crd["status"]["conditions"].as_array_mut().into_iter())
        .flatten()
        .find(|it| it["type"] == "Established" && it["status"] == "True")
        .with_context(|| format!("{name} is not established"))?;
    if established["lastTransitionTime"] != LONG_AGO {
        established["lastTransitionTime"] = LONG_AGO.into();
        let patch = json!({"status": {"conditions": crd["status"]["conditions"]}});
        api.merge(&format!("{CRDS}/{name}/status"), &patch)?;
    }
    Ok(())
}

fn kubeconfig_for(url: &str, dir: &Path, token: &str) -> Result<String> {
    let authority = BASE64_STANDARD.encode(std::fs::read(dir.join(AUTHORITY))?);
    let cluster = json!({"server": url, "certificate-authority-data": authority});
    Ok(kubeconfig_with_cluster(cluster, token))
}

pub(crate) fn kubeconfig_with_cluster(cluster: Value, token: &str) -> String {
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "weir",
        "contexts": [{"name": "weir", "context": {"cluster": "weir", "user": "weir"}}],
        "clusters": [{"name": "weir", "cluster": cluster}],
        "users": [{"name": "weir", "user": {"token": token}}],
    });
    format!("{kubeconfig:#}")
}
