//! One test's share of the test bed: a namespace, a repository, and a weir that watches only them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_e2e::api_client::ApiClient;
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::fault_proxy::{Call, FaultProxy};
use weir_e2e::git::{Auth, GitServer, Repo};
use weir_e2e::kubectl::Kubectl;
use weir_e2e::process::{poll, retry};
use weir_e2e::weir::Weir;

pub(crate) use crate::manifests::*;
pub(crate) use crate::objects::*;

/// Far beyond what any step needs. It only ends a test that has already failed.
const PATIENCE: Duration = Duration::from_secs(90);
const PROXY_KUBECONFIG: &str = "proxy-kubeconfig";

pub(crate) static SHARED: LazyLock<ControlPlane> = LazyLock::new(|| lasting_cluster("shared"));
pub(crate) static REMOTE: LazyLock<ControlPlane> = LazyLock::new(|| lasting_cluster("remote"));

fn lasting_cluster(name: &str) -> ControlPlane {
    ControlPlane::with_crds(&lasting_dir(name)).unwrap()
}

/// A static is never dropped, so its files go where the next run can remove them.
pub(crate) fn lasting_dir(name: &str) -> PathBuf {
    // `make chaos` may run beside `make test`, so a folder is locked until the process ends.
    let claim = |number| {
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{number}"));
        let lock = std::fs::File::create(dir.with_extension("lock")).unwrap();
        lock.try_lock().ok()?;
        std::mem::forget(lock);
        Some(dir)
    };
    let dir = (0..100).find_map(claim).unwrap();
    let _ = std::fs::remove_dir_all(&dir);
    dir
}

pub(crate) fn unique() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(crate) fn eventually<T>(attempt: impl FnMut() -> Result<T>) -> Result<T> {
    retry(PATIENCE, attempt)
}

pub(crate) fn until(what: &str, holds: impl Fn() -> bool) -> Result<()> {
    eventually(|| {
        ensure!(holds(), "never saw {what}");
        Ok(())
    })
}

pub(crate) fn until_true(holds: impl Fn() -> bool) -> Result<()> {
    eventually(|| {
        ensure!(holds(), "it never came true");
        Ok(())
    })
}

/// In all text that goes through it, `$NS` stands for its namespace.
pub(crate) struct World {
    pub(crate) weir: Option<Weir>,
    pub(crate) proxy: Option<FaultProxy>,
    pub(crate) ns: String,
    pub(crate) kubectl: Kubectl,
    pub(crate) api: ApiClient,
    pub(crate) git: GitServer,
    pub(crate) repo: Repo,
    /// Only for a test that needs a whole cluster.
    pub(crate) own_cluster: Option<ControlPlane>,
    pub(crate) dir: TempDir,
}

impl World {
    pub(crate) fn new() -> Result<Self> {
        Self::with_flags(&[])
    }

    pub(crate) fn with_flags(flags: &[&str]) -> Result<Self> {
        Self::serving(GitServer::http(Auth::None)?, flags)
    }

    /// Its weir reaches the API server through a fault proxy.
    pub(crate) fn behind_proxy(flags: &[&str]) -> Result<Self> {
        let mut world = Self::prepare(GitServer::http(Auth::None)?, None, tempfile::tempdir()?)?;
        world.add_proxy()?;
        world.start_weir(flags)?;
        Ok(world)
    }

    /// The GitRepository `repo` follows the branch `main` on `git`, with the right credentials.
    pub(crate) fn serving(git: GitServer, flags: &[&str]) -> Result<Self> {
        let mut world = Self::prepare(git, None, tempfile::tempdir()?)?;
        world.start_weir(flags)?;
        Ok(world)
    }

    /// A cluster of its own, where weir is not started yet and will watch every namespace.
    pub(crate) fn alone(start: impl FnOnce(&Path) -> Result<ControlPlane>) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let cluster = start(&dir.path().join("cluster"))?;
        Self::prepare(GitServer::http(Auth::None)?, Some(cluster), dir)
    }

    fn prepare(git: GitServer, own_cluster: Option<ControlPlane>, dir: TempDir) -> Result<Self> {
        let ns = format!("t{}", unique());
        let cluster = own_cluster.as_ref().unwrap_or_else(|| &SHARED);
        let (kubectl, api) = (cluster.kubectl().in_namespace(&ns), cluster.api()?);
        let repo = git.repo("repo")?;
        repo.write("README", "")?.commit("Start")?;
        let world = Self {
            weir: None,
            proxy: None,
            ns,
            kubectl,
            api,
            git,
            repo,
            own_cluster,
            dir,
        };
        let spec = json!({"url": world.repo.url(), "ref": {"branch": "main"}, "secretRef": {"name": "git"}});
        let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}";
        let login = secret("git", &world.git.secret());
        let manifests = [namespace, &login, &git_repository("repo", spec)].join("\n---\n");
        // To validate, kubectl would read the schemas of two API groups, which takes most of its time.
        (world.kubectl).run_on("apply --validate=false", &world.fill(&manifests))?;
        Ok(world)
    }

    /// For `weir diff`. The cluster is shared, and only the URL tells this test's GitRepository from the others.
    pub(crate) fn with_remote(mut self) -> Result<Self> {
        // The cluster keeps the sources of earlier tests, and one of them may have had this port.
        self.repo = self.git.repo(&self.ns)?;
        self.repo.write("README", "")?.commit("Start")?;
        self.patch(
            "gitrepo/repo",
            &format!("spec: {{url: '{}'}}", self.repo.url()),
        )?;
        self.repo
            .git(&["remote", "add", "served", self.repo.url()])?;
        Ok(self)
    }

    pub(crate) fn cluster(&self) -> &ControlPlane {
        self.own_cluster.as_ref().unwrap_or_else(|| &SHARED)
    }

    /// Every weir that starts from now on goes through it.
    pub(crate) fn add_proxy(&mut self) -> Result<()> {
        let proxy = FaultProxy::start(self.cluster())?;
        std::fs::write(self.dir.path().join(PROXY_KUBECONFIG), proxy.kubeconfig())?;
        self.proxy = Some(proxy);
        Ok(())
    }

    pub(crate) fn proxy(&self) -> &FaultProxy {
        self.proxy.as_ref().unwrap()
    }

    /// Clears the proxy's log, and returns the requests that match, sorted, in the form
    /// `PATCH /api/v1/namespaces/$NS/configmaps/a (dry run)`.
    pub(crate) fn take_requests(&self, matches: impl Fn(&Call) -> bool) -> Vec<String> {
        let namespace = format!("/namespaces/{}/", self.ns);
        let describe = |call: Call| call.to_string().replace(&namespace, "/namespaces/$NS/");
        let calls = self.proxy().take_calls().into_iter();
        let mut requests: Vec<_> = calls.filter(matches).map(describe).collect();
        requests.sort();
        requests
    }

    /// Kills the one that runs, if any.
    pub(crate) fn start_weir(&mut self, flags: &[&str]) -> Result<()> {
        self.weir = None;
        self.weir = Some(self.another_weir("weir", flags)?);
        Ok(())
    }

    pub(crate) fn another_weir(&self, name: &str, flags: &[&str]) -> Result<Weir> {
        self.weir_with(name, |command| {
            command.args(flags);
        })
    }

    pub(crate) fn weir_with(
        &self,
        name: &str,
        configure: impl FnOnce(&mut Command),
    ) -> Result<Weir> {
        let kubeconfig = match &self.proxy {
            Some(_) => self.dir.path().join(PROXY_KUBECONFIG),
            None => self.cluster().kubeconfig(),
        };
        Weir::start(&kubeconfig, &self.dir.path().join(name), |command| {
            if self.own_cluster.is_none() {
                command
                    .env("RUNTIME_NAMESPACE", &self.ns)
                    .arg("--watch-all-namespaces=false");
            }
            configure(command);
        })
    }

    pub(crate) fn log(&self) -> String {
        std::fs::read_to_string(self.dir.path().join("weir/weir.log")).unwrap_or_default()
    }

    pub(crate) fn fill(&self, text: &str) -> String {
        text.replace("$NS", &self.ns)
    }

    pub(crate) fn apply(&self, manifests: &str) -> Result<()> {
        self.kubectl.apply(&self.fill(manifests)).map(drop)
    }

    /// Applies as another controller would.
    pub(crate) fn apply_as(&self, manager: &str, manifests: &str) -> Result<()> {
        let arguments = format!("apply --server-side --force-conflicts --field-manager={manager}");
        self.kubectl
            .run_on(&arguments, &self.fill(manifests))
            .map(drop)
    }

    pub(crate) fn run(&self, arguments: &str) -> Result<String> {
        self.kubectl.run(&self.fill(arguments))
    }

    pub(crate) fn get(&self, object: &str) -> Result<Value> {
        self.kubectl.get(&self.fill(object))
    }

    pub(crate) fn patch(&self, object: &str, patch: &str) -> Result<()> {
        self.kubectl
            .patch(&self.fill(object), &self.fill(patch))
            .map(drop)
    }

    /// The names of the ConfigMaps, each with the value of its `key`.
    pub(crate) fn config_maps(&self) -> Result<String> {
        let list = self.get("configmaps")?;
        let describe = |map: &Value| {
            format!(
                "{}={}",
                text(&map["metadata"]["name"]),
                text(&map["data"]["key"])
            )
        };
        Ok(list["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(describe)
            .collect::<Vec<_>>()
            .join(" "))
    }

    /// Creates or updates a Kustomization that prunes and builds the folder of its own name.
    pub(crate) fn kustomize(&self, name: &str, spec: &str) -> Result<()> {
        self.apply(&kustomization(name, spec))
    }

    /// An empty `all.yaml` stands for a folder that is meant to be empty, and so comes with a
    /// kustomization that says so.
    pub(crate) fn write(&self, path: &str, content: &str) -> Result<()> {
        if let (Some(folder), "") = (path.strip_suffix("/all.yaml"), content) {
            self.repo
                .write(&format!("{folder}/nothing/kustomization.yaml"), NOTHING)?;
        }
        self.repo.write(path, self.fill(content)).map(drop)
    }

    /// Commits these files, asks for a fetch, and returns the revision.
    pub(crate) fn push(&self, files: &[(&str, &str)]) -> Result<String> {
        for (path, content) in files {
            self.write(path, content)?;
        }
        let commit = self.repo.commit("Change")?;
        self.request("gitrepo/repo")?;
        Ok(format!("main@sha1:{commit}"))
    }

    /// Commits one file for the Kustomization `app`, and waits until it is applied.
    pub(crate) fn deploy(&self, manifests: &str, spec: &str) -> Result<Value> {
        self.kustomize("app", spec)?;
        self.update(manifests)
    }

    /// Like `deploy`, with the spec as it is.
    pub(crate) fn update(&self, manifests: &str) -> Result<Value> {
        let revision = self.push(&[
            ("app/all.yaml", manifests),
            ("README", &unique().to_string()),
        ])?;
        self.applied("app", &revision)
    }

    pub(crate) fn request(&self, object: &str) -> Result<String> {
        let token = unique().to_string();
        self.run(&format!(
            "annotate --overwrite {object} reconcile.fluxcd.io/requestedAt={token}"
        ))?;
        Ok(token)
    }

    /// Asks for a run, and returns the object once it has answered.
    pub(crate) fn reconcile(&self, object: &str) -> Result<Value> {
        let token = self.request(object)?;
        self.until(object, |live| {
            live["status"]["lastHandledReconcileAt"] == *token
        })
    }

    pub(crate) fn until(&self, object: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let judge = |live: Value| {
            ensure!(
                holds(&live),
                "{object} never got there: {:#}",
                live.get("status").unwrap_or(&live)
            );
            Ok(live)
        };
        let Some(path) = self.path_of(object) else {
            return eventually(|| judge(self.get(object)?));
        };
        // A plain request is cheap enough to repeat, and tells when kubectl is worth starting.
        poll(PATIENCE, || {
            judge(self.api.get(&path)?)?;
            judge(self.get(object)?)
        })
    }

    /// Where the API has an object such as `ks/app`, for the kinds that most waits are on.
    fn path_of(&self, object: &str) -> Option<String> {
        let (kind, name) = object.split_once('/')?;
        let (group, plural) = match kind {
            _ if name.contains(' ') => return None,
            "ks" => ("kustomize", "kustomizations"),
            "hr" => ("helm", "helmreleases"),
            "bucket" => ("source", "buckets"),
            "gitrepo" => ("source", "gitrepositories"),
            "hc" => ("source", "helmcharts"),
            "helmrepo" => ("source", "helmrepositories"),
            "ocirepo" => ("source", "ocirepositories"),
            _ => return None,
        };
        let version = if group == "helm" { "v2" } else { "v1" };
        let api = format!("/apis/{group}.toolkit.fluxcd.io/{version}");
        Some(self.fill(&format!("{api}/namespaces/$NS/{plural}/{name}")))
    }

    /// Waits until Ready, for the current generation, has this reason and holds this text.
    pub(crate) fn reports(&self, object: &str, reason: &str, part: &str) -> Result<Value> {
        let part = self.fill(part);
        self.until(object, |live| {
            let ready = condition(live, "Ready");
            ready["observedGeneration"] == live["metadata"]["generation"]
                && ready["reason"] == reason
                && text(&ready["message"]).contains(&part)
        })
    }

    pub(crate) fn applied(&self, name: &str, revision: &str) -> Result<Value> {
        self.reports(&format!("ks/{name}"), "ReconciliationSucceeded", revision)
    }

    pub(crate) fn fetched(&self, name: &str, revision: &str) -> Result<Value> {
        self.reports(&format!("gitrepo/{name}"), "Succeeded", revision)
    }

    /// Like `reports`, and returns the message, which must be short.
    pub(crate) fn fails(&self, object: &str, reason: &str, part: &str) -> Result<String> {
        let live = self.reports(object, reason, part)?;
        let ready = condition(&live, "Ready");
        ensure!(
            ready["status"] == "False" && text(&ready["message"]).len() < 1024,
            "{ready}"
        );
        Ok(text(&ready["message"]).to_owned())
    }

    /// Waits for an Event that holds this text.
    pub(crate) fn event(&self, part: &str) -> Result<Value> {
        let part = self.fill(part);
        let find = |list: &Value| {
            let mut events = list["items"].as_array().into_iter().flatten();
            events
                .find(|event| text(&event["message"]).contains(&part))
                .cloned()
        };
        Ok(find(&self.until("events", |list| find(list).is_some())?).unwrap())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // The harness shows this only if the test fails.
        eprintln!("{}", self.log());
    }
}
