//! Hands a fleet of Kustomizations from Flux's controllers to weir and back.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::flux::Flux;
use weir_e2e::git::{Auth, GitServer, Repo};
use weir_e2e::kubectl::Kubectl;
use weir_e2e::process::retry;
use weir_e2e::tools;
use weir_e2e::weir::Weir;

/// Kustomizations by name, with what their specs add to the usual fields. Most fail on purpose.
const KUSTOMIZATIONS: [(&str, &str); 8] = [
    ("infra", "{path: infra, wait: true}"),
    (
        "app",
        "{path: app, targetNamespace: shop, dependsOn: [{name: infra}], commonMetadata: {annotations: {owner: shop}},
          images: [{name: web, newTag: '2'}], postBuild: {substitute: {replicas: '2'}},
          patches: [{target: {kind: CronJob}, patch: '- {op: add, path: /spec/suspend, value: true}'}]}",
    ),
    ("wrong-path", "{path: typo}"),
    ("no-source", "{sourceRef: {kind: GitRepository, name: absent}}"),
    ("blocked", "{path: infra, dependsOn: [{name: wrong-path}]}"),
    // With weir's own rights it would hold the objects of `app`, which its files name.
    ("unset", "{path: app, serviceAccountName: nobody, postBuild: {substitute: {other: x}}}"),
    ("no-namespace", "{path: app, targetNamespace: absent, namePrefix: x-, postBuild: {substitute: {replicas: '1'}}}"),
    ("bad-cel", "{path: infra, healthCheckExprs: [{apiVersion: v1, kind: Pod, current: 'status.'}]}"),
];

const MANAGED: &str = "namespaces,crds,clusterroles,priorityclasses,widgets,deployments,statefulsets,cronjobs,\
    horizontalpodautoscalers,services,serviceaccounts,secrets,configmaps -A -l kustomize.toolkit.fluxcd.io/name";

pub(crate) const RETRY_SOON: &str = "--requeue-dependency=1s";

pub(crate) struct Bed {
    pub(crate) flux: Flux,
    dir: PathBuf,
    pub(crate) cluster: ControlPlane,
    pub(crate) kubectl: Kubectl,
    pub(crate) repo: Repo,
}

/// What must not depend on which controller ran, by object.
pub(crate) type State = BTreeMap<String, Value>;

/// Runs a story on a cluster of its own.
pub(crate) fn run(peer: &Path, story: fn(&Bed) -> Result<()>) -> Result<()> {
    let (dir, git) = (tempfile::tempdir()?, GitServer::http(Auth::None)?);
    story(&Bed::new(peer, dir.path(), &git)?)
}

pub(crate) fn hand_over(bed: &Bed) -> Result<()> {
    let sources = bed.flux.source_controller(&[])?;
    let flux = bed.flux.kustomize_controller(&[RETRY_SOON])?;
    bed.declare()?;
    let by_flux = bed.settle()?;
    drop(flux);
    let weir = bed.weir("--sources=flux")?;
    bed.expect(
        "weir takes over from Flux, behind source-controller",
        &by_flux,
    )?;

    bed.change_mode("first", "second")?;
    let by_weir = bed.settle()?;
    let maps = bed
        .kubectl
        .run("get configmaps -n shop -o jsonpath={.items[*].data.mode}")?;
    ensure!(maps == "second", "the ConfigMaps have the modes {maps:?}");
    println!("ok: weir applies and prunes a commit behind source-controller");
    drop((weir, sources));
    let weir = bed.weir("--sources=builtin")?;
    bed.expect("weir takes over from source-controller", &by_weir)?;

    // So that Flux also meets objects that it never wrote.
    bed.kubectl.run("delete ks/app --timeout=90s")?;
    bed.declare()?;
    let by_weir = bed.settle()?;
    drop(weir);
    let _sources = bed.flux.source_controller(&[])?;
    // Or kustomize-controller would retry the URL of weir's artifact for minutes.
    bed.reconcile("gitrepo/fleet")?;
    let _flux = bed.flux.kustomize_controller(&[RETRY_SOON])?;
    bed.expect("Flux takes the fleet back", &by_weir)
}

impl Bed {
    fn new(peer: &Path, dir: &Path, git: &GitServer) -> Result<Self> {
        let cluster = ControlPlane::start(dir)?;
        cluster.install_flux_crds()?;
        let repo = git.repo("fleet")?;
        repo.copy(&tools::project_root().join("e2e/fleet"), ".")?;
        repo.commit("Add the fleet")?;
        Ok(Self {
            flux: Flux::new(peer, &cluster.kubeconfig(), dir),
            dir: dir.to_owned(),
            kubectl: cluster.kubectl(),
            cluster,
            repo,
        })
    }

    pub(crate) fn weir(&self, sources: &str) -> Result<Weir> {
        Weir::start(&self.cluster.kubeconfig(), &self.dir, |command| {
            command.args([sources, "--releases=flux"]);
        })
    }

    fn declare(&self) -> Result<()> {
        let mut objects = vec![json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "fleet"},
            "spec": {"url": self.repo.url(), "ref": {"branch": "main"}, "interval": "1h"},
        })];
        for (name, extra) in KUSTOMIZATIONS {
            let mut spec = json!({"interval": "1h", "prune": true, "sourceRef": {"kind": "GitRepository", "name": "fleet"}});
            for (field, value) in serde_yaml::from_str::<State>(extra)? {
                spec[field] = value;
            }
            objects.push(json!({
                "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": name}, "spec": spec,
            }));
        }
        self.kubectl
            .apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
            .map(drop)
    }

    fn change_mode(&self, from: &str, to: &str) -> Result<()> {
        let path = "app/kustomization.yaml";
        let text = fs::read_to_string(self.repo.path().join(path))?;
        self.repo
            .write(path, text.replace(from, to))?
            .commit("Change the mode")
            .map(drop)
    }

    pub(crate) fn reconcile(&self, objects: &str) -> Result<()> {
        let token = SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos();
        self.kubectl.run(&format!(
            "annotate --overwrite {objects} reconcile.fluxcd.io/requestedAt={token}"
        ))?;
        self.kubectl.run(&format!("wait {objects} --timeout=120s --for=jsonpath={{.status.lastHandledReconcileAt}}={token}"))?;
        Ok(())
    }

    /// Has whichever controllers run answer a request for every object, and reads the result.
    fn settle(&self) -> Result<State> {
        for objects in ["gitrepo/fleet", "ks/infra", "ks --all"] {
            self.reconcile(objects)?;
        }
        self.kubectl
            .run("wait ks/infra ks/app --timeout=120s --for=condition=Ready")?;
        // The Deployment controller's own writes must be over before states are compared.
        retry(Duration::from_secs(60), || {
            let state = self.state()?;
            std::thread::sleep(Duration::from_secs(1));
            ensure!(self.state()? == state, "the cluster does not come to rest");
            Ok(state)
        })
    }

    fn state(&self) -> Result<State> {
        let mut state = State::new();
        for objects in [MANAGED, "ks,gitrepo"] {
            let mut list = self.kubectl.get(objects)?;
            for object in list["items"].as_array_mut().context("no list")? {
                let name =
                    format!("{}/{}", object["kind"], object["metadata"]["name"]).replace('"', "");
                state.insert(
                    name,
                    if objects == MANAGED {
                        content(object)
                    } else {
                        report(&object["status"])
                    },
                );
            }
        }
        Ok(state)
    }

    fn expect(&self, step: &str, before: &State) -> Result<()> {
        compare(step, before, &self.settle()?)
    }
}

pub(crate) fn compare(step: &str, before: &State, after: &State) -> Result<()> {
    for name in before.keys().chain(after.keys()) {
        let (old, new) = (json!(before.get(name)), json!(after.get(name)));
        ensure!(old == new, "{step}: {name} was\n{old}\nand is\n{new}");
    }
    let count = after.len();
    println!("ok: {step}: {count} objects and statuses are unchanged");
    Ok(())
}

/// All of an object, with its UID and generation, but for what only counts writes.
fn content(object: &mut Value) -> Value {
    for field in ["resourceVersion", "managedFields"] {
        object["metadata"][field] = Value::Null;
    }
    object.take()
}

/// A status without its times, and without the wording of failures.
fn report(status: &Value) -> Value {
    let conditions = status["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|condition| {
            let is_fixed_wording = condition["type"] == "Reconciling"
                || (condition["status"] == "True" && condition["type"] == "Ready");
            json!([
                condition["type"],
                condition["status"],
                condition["reason"],
                is_fixed_wording.then_some(&condition["message"])
            ])
        });
    let fields = [
        "observedGeneration",
        "lastAppliedRevision",
        "lastAttemptedRevision",
        "inventory",
    ];
    json!([
        conditions.collect::<Vec<_>>(),
        fields.map(|field| &status[field]),
        status["artifact"]["revision"]
    ])
}
