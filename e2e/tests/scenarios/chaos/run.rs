//! One run of a story: a namespace, a branch of that name, and a weir behind a fault proxy.
//!
//! There are hundreds, so they share a repository and start no kubectl.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_e2e::api_client::ApiClient;
use weir_e2e::fault_proxy::{Call, FaultProxy};
use weir_e2e::git::{GitServer, Repo};
use weir_e2e::weir::Weir;

use super::state::{self, State};
use super::stories::{Change, Story, Tree};
use super::tree::{self, inventory_id, quick_kustomization};
use crate::world::{SHARED, condition, eventually, git_repository, inventory, text, unique};

const KUSTOMIZATIONS: &str = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/$NS/kustomizations";
const SOURCE: &str = "/apis/source.toolkit.fluxcd.io/v1/namespaces/$NS/gitrepositories/repo";
const CONFIG_MAPS: &str = "/api/v1/namespaces/$NS/configmaps";
const INSIDE: &str = "/api/v1/namespaces/$NS-space/configmaps";
const SPACES: &str = "/api/v1/namespaces?labelSelector=kustomize.toolkit.fluxcd.io/namespace=$NS";
const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles\
    ?labelSelector=kustomize.toolkit.fluxcd.io/namespace=$NS";

const BROKEN: &str = "BuildFailed";

/// A run that keeps failing repeats itself.
const LINES_SHOWN: usize = 50;

/// A commit, and what it declares.
#[derive(Clone)]
pub(super) struct Revision {
    hash: String,
    pub(super) tree: Tree,
}

/// A story with its commits.
pub(super) struct Script {
    pub(super) story: &'static Story,
    repo: Repo,
    before: Revision,
    pub(super) after: Revision,
    pub(super) later: Revision,
}

impl Script {
    pub(super) fn commit(story: &'static Story, git: &GitServer) -> Result<Self> {
        let repo = git.repo(story.name)?;
        let commit = |tree| tree::commit(&repo, tree).map(|hash| Revision { hash, tree });
        let before = commit(story.before)?;
        let after = match story.change {
            Change::Replace(_) => before.clone(),
            _ => commit(story.after)?,
        };
        Ok(Self {
            before,
            after,
            later: commit(story.later)?,
            story,
            repo,
        })
    }
}

pub(super) struct Run<'a> {
    weir: Option<Weir>,
    pub(super) proxy: FaultProxy,
    pub(super) ns: String,
    script: &'a Script,
    api: ApiClient,
    /// Those of the objects that were there before the change.
    first_uids: BTreeSet<String>,
    dir: TempDir,
}

impl<'a> Run<'a> {
    pub(super) fn new(script: &'a Script) -> Result<Self> {
        let run = Self {
            weir: None,
            proxy: FaultProxy::start(&SHARED)?,
            // Of one length, so that none is the start of another.
            ns: format!("chaos{:06}", unique()),
            script,
            api: SHARED.api()?,
            first_uids: BTreeSet::new(),
            dir: tempfile::tempdir()?,
        };
        std::fs::write(run.dir.path().join("kubeconfig"), run.proxy.kubeconfig())?;
        let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}";
        run.apply("/api/v1/namespaces/$NS", namespace)?;
        Ok(run)
    }

    /// Gets to where the story's change begins, and forgets the requests that it took.
    pub(super) fn prepare(&mut self) -> Result<()> {
        if self.script.story.change == Change::Install {
            return Ok(());
        }
        self.install(&self.script.before)?;
        self.settle(&self.script.before)?;
        // The last event of a run comes after its status.
        let has_ended = |name: &str| {
            let calls = self.proxy.calls();
            let about = format!("\"name\":\"{name}\"");
            calls.iter().any(|call| {
                call.is_event()
                    && call.body.contains("ReconciliationSucceeded")
                    && call.body.contains(&about)
            })
        };
        eventually(|| {
            let mut names = self.script.before.tree.iter().map(|(name, _)| *name);
            ensure!(names.all(has_ended), "a run has no last event");
            Ok(())
        })?;
        self.first_uids = self.objects()?.iter().map(uid).collect();
        self.proxy.take_calls();
        Ok(())
    }

    pub(super) fn install(&mut self, revision: &Revision) -> Result<()> {
        self.point_branch_at(revision)?;
        let spec = json!({"url": self.script.repo.url(), "ref": {"branch": "$NS"}});
        self.apply(SOURCE, &git_repository("repo", spec))?;
        for (name, spec) in self.script.story.roots {
            let path = format!("{KUSTOMIZATIONS}/{name}");
            self.apply(&path, &quick_kustomization(name, spec))?;
        }
        self.start_weir()
    }

    pub(super) fn change(&mut self) -> Result<()> {
        let script = self.script;
        match script.story.change {
            Change::Install => self.install(&script.after),
            Change::Commit => self.push(&script.after),
            Change::Delete => script
                .story
                .roots
                .iter()
                .try_for_each(|(name, _)| self.delete(name)),
            Change::Replace(name) => self.delete(name),
        }
    }

    fn delete(&self, name: &str) -> Result<()> {
        let path = self.fill(&format!("{KUSTOMIZATIONS}/{name}"));
        self.api.delete(&path).map(drop)
    }

    pub(super) fn push(&self, revision: &Revision) -> Result<()> {
        self.point_branch_at(revision)?;
        self.request(SOURCE).map(drop)
    }

    pub(super) fn kill_weir(&mut self) {
        self.weir = None;
    }

    pub(super) fn start_weir(&mut self) -> Result<()> {
        let dir = self.dir.path();
        let weir = Weir::start(&dir.join("kubeconfig"), &dir.join("weir"), |command| {
            // With no timer to fall back on, a lost wake-up fails the run.
            command.env("RUNTIME_NAMESPACE", &self.ns).args([
                "--watch-all-namespaces=false",
                "--metrics-addr=127.0.0.1:0",
                "--min-retry-delay=100ms",
                "--requeue-dependency=1h",
            ]);
        })?;
        self.weir = Some(weir);
        Ok(())
    }

    /// Whether exactly the revision's Kustomizations exist, are Ready, and list their objects.
    pub(super) fn ensure_settled(&self, revision: &Revision) -> Result<()> {
        let applied = format!("Applied revision: $NS@sha1:{}", revision.hash);
        let wanted: BTreeMap<_, (_, BTreeSet<_>)> = (revision.tree.iter())
            .map(|(name, words)| {
                let state = if tree::is_broken(words) {
                    BROKEN
                } else {
                    &applied
                };
                (
                    *name,
                    (state, tree::owned(words).map(inventory_id).collect()),
                )
            })
            .collect();
        let all = self.list(KUSTOMIZATIONS)?;
        let found: BTreeMap<_, _> = (all.iter())
            .map(|live| {
                let ids = inventory(live).into_iter().map(str::to_owned).collect();
                let ready = condition(live, "Ready");
                let message = match ready["reason"] == BROKEN {
                    _ if is_deleted(live) => "deleted",
                    true => BROKEN,
                    false => text(&ready["message"]),
                };
                (text(&live["metadata"]["name"]), (message, ids))
            })
            .collect();
        ensure!(found == wanted, "it stays at\n{found:?}\nnot\n{wanted:?}");
        Ok(())
    }

    pub(super) fn settle(&self, revision: &Revision) -> Result<()> {
        eventually(|| self.ensure_settled(revision))
    }

    pub(super) fn state(&self) -> Result<State> {
        let mut state = State::default();
        for live in self.objects()? {
            let name = short_name(text(&live["metadata"]["name"]));
            if self.first_uids.contains(&uid(&live)) {
                state.survivors.insert(name.clone());
            }
            state.objects.insert(name, state::object(&live));
        }
        for live in self
            .list(KUSTOMIZATIONS)?
            .iter()
            .chain([&self.get(SOURCE)?])
        {
            let name = short_name(text(&live["metadata"]["name"]));
            state.reports.insert(name, state::report(live));
        }
        let mut deleted_uids = BTreeSet::new();
        for call in self.proxy.calls() {
            if call.is_delete() && call.is_write() && call.succeeded() {
                let options: Value = serde_json::from_str(&call.body)?;
                let uid = text(&options["preconditions"]["uid"]).to_owned();
                ensure!(!uid.is_empty(), "{call} names no UID");
                // An object that waits for its finalizer accepts any number of deletes.
                if deleted_uids.insert(uid) {
                    let name = short_name(&without_uids(&call.path).replace(&self.ns, "$NS"));
                    state.deletes.push(name);
                }
            }
        }
        state.deletes.sort();
        Ok(state)
    }

    /// Asks everything to run again, which must write only statuses and events.
    pub(super) fn ensure_one_more_pass_is_quiet(&self) -> Result<()> {
        let earlier = self.proxy.calls().len();
        let mut paths = vec![SOURCE.to_owned()];
        for live in self.list(KUSTOMIZATIONS)? {
            let name = text(&live["metadata"]["name"]);
            paths.push(format!("{KUSTOMIZATIONS}/{name}"));
        }
        for path in paths {
            let token = self.request(&path)?;
            eventually(|| {
                let status = &self.get(&path)?["status"];
                ensure!(
                    status["lastHandledReconcileAt"] == token,
                    "{path}: {status}"
                );
                Ok(())
            })?;
        }
        let is_report = |call: &Call| call.is_event() || call.path.ends_with("/status");
        let calls = self.proxy.calls().into_iter().skip(earlier);
        let writes: Vec<_> = calls
            .filter(|call| call.is_write() && !is_report(call))
            .map(|call| call.to_string())
            .collect();
        ensure!(writes.is_empty(), "one more pass sent {writes:?}");
        Ok(())
    }

    /// weir's writes and its log, to go with a failure.
    pub(super) fn account(&self) -> String {
        let writes = self.proxy.calls().into_iter().filter(Call::is_write);
        let log = std::fs::read_to_string(self.dir.path().join("weir/weir.log"));
        let log = log.unwrap_or_default();
        let writes = writes
            .take(LINES_SHOWN)
            .map(|call| format!("{call}: {:?}", call.status));
        let lines: Vec<_> = writes
            .chain(log.lines().take(LINES_SHOWN).map(str::to_owned))
            .collect();
        lines.join("\n")
    }

    fn objects(&self) -> Result<Vec<Value>> {
        let lists = [CONFIG_MAPS, INSIDE, ROLES, SPACES].map(|path| self.list(path));
        let mut objects = lists.into_iter().collect::<Result<Vec<_>>>()?.concat();
        objects.retain(|live| !is_deleted(live));
        Ok(objects)
    }

    fn point_branch_at(&self, revision: &Revision) -> Result<()> {
        let refspec = format!("refs/heads/{}", self.ns);
        let bare = format!("--git-dir={}", self.script.repo.bare_path().display());
        let arguments = [&bare, "update-ref", &refspec, &revision.hash];
        self.script.repo.git(&arguments).map(drop)
    }

    fn request(&self, path: &str) -> Result<String> {
        let token = unique().to_string();
        let patch =
            json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": token}}});
        self.api.merge(&self.fill(path), &patch)?;
        Ok(token)
    }

    fn apply(&self, path: &str, manifest: &str) -> Result<()> {
        let (path, manifest) = (self.fill(path), self.fill(manifest));
        self.api.apply(&path, &manifest).map(drop)
    }

    /// With `$NS` in place of the namespace.
    fn get(&self, path: &str) -> Result<Value> {
        let json = self.api.get(&self.fill(path))?.to_string();
        Ok(serde_json::from_str(&json.replace(&self.ns, "$NS"))?)
    }

    fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get(path)?["items"].take())?)
    }

    fn fill(&self, text: &str) -> String {
        text.replace("$NS", &self.ns)
    }
}

impl Drop for Run<'_> {
    /// The weirs of later runs would list what is left, as they watch for drift.
    fn drop(&mut self) {
        self.kill_weir();
        for collection in [CONFIG_MAPS, INSIDE, ROLES] {
            let _ = self.api.delete(&self.fill(collection));
        }
    }
}

fn is_deleted(live: &Value) -> bool {
    live["metadata"].get("deletionTimestamp").is_some()
}

/// Without the part of a stand-in's name that comes from a UID.
pub(super) fn without_uids(path: &str) -> String {
    let part = |part| {
        if str::starts_with(part, "old-") {
            "stand-in"
        } else {
            part
        }
    };
    Vec::from_iter(path.split('/').map(part)).join("/")
}

fn uid(live: &Value) -> String {
    text(&live["metadata"]["uid"]).to_owned()
}

/// The name in the story, of a name or a path.
fn short_name(name: &str) -> String {
    let last = name.rsplit('/').next().unwrap_or(name);
    last.trim_start_matches("$NS-").to_owned()
}
