//! The stories of a HelmRelease, with their clean and their faulty runs.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use weir_e2e::fault_proxy::Call;

use super::{Case, Mishap, Trace, Writes, await_fault, count_writes};
use crate::releases::bed::*;

/// With no timer to fall back on, a lost wake-up fails the run.
const FLAGS: &[&str] = &["--min-retry-delay=100ms", "--requeue-dependency=1h"];
const RELEASE: &str = "/apis/helm.toolkit.fluxcd.io/v2/namespaces/$NS/helmreleases/app";

/// In a spec, `@a` is the ConfigMap `a`, `@once` a hook that is deleted when it has succeeded, and
/// `@brief` one that deletes itself.
pub(super) struct Story {
    pub(super) name: &'static str,
    before: Option<&'static str>,
    /// With none, it is deleted.
    after: Option<&'static str>,
    /// Where the clean run ends: Ready's reason, the ConfigMaps, the records, and the hooks that ran.
    end: [&'static str; 4],
}

/// What is wanted next, whatever the story. It has no hooks, so that any that runs is the story's.
const LATER: &str = "values: {name: main, key: later, claim: data, objects: [@a]}";

pub(super) const STORIES: &[Story] = &[
    Story {
        name: "release-install",
        before: None,
        after: Some("values: {name: main, objects: [@b, @once, @brief], hooks: {post-install: a}}"),
        end: [
            "InstallSucceeded",
            "b=x main=1",
            "app.v1=deployed",
            "brief once post-install",
        ],
    },
    Story {
        name: "release-upgrade",
        before: Some("maxHistory: 1, values: {name: main, claim: data, objects: [@a]}"),
        after: Some(
            "maxHistory: 1, values: {name: main, key: 2, claim: data, objects: [@b, @once], hooks: {post-upgrade: a}}",
        ),
        end: [
            "UpgradeSucceeded",
            "b=x main=2",
            "app.v1=superseded app.v2=deployed",
            "once post-upgrade",
        ],
    },
    Story {
        name: "release-rollback",
        before: Some("values: {name: main, objects: [@a], hooks: {pre-rollback: a}}"),
        after: Some(
            "upgrade: {remediation: {remediateLastFailure: true}}, \
             values: {name: main, key: 2, claim: data, objects: [@b], hooks: {post-upgrade: fails}}",
        ),
        end: [
            "RollbackSucceeded",
            "a=x main=1",
            "app.v1=superseded app.v2=failed app.v3=deployed",
            "post-upgrade pre-rollback",
        ],
    },
    Story {
        name: "release-undo",
        before: None,
        after: Some(
            "install: {remediation: {remediateLastFailure: true}}, \
             values: {name: main, claim: data, hooks: {post-install: fails, pre-delete: a}}",
        ),
        end: ["InstallFailed", "", "", "post-install pre-delete"],
    },
    Story {
        name: "release-rename",
        before: Some(
            "releaseName: old, values: {name: main, claim: data, objects: [@b], hooks: {pre-delete: a}}",
        ),
        after: Some("values: {name: main, claim: data, objects: [@a]}"),
        end: ["InstallSucceeded", "a=x main=1", "app.v1=deployed", ""],
    },
    Story {
        name: "release-undo-rename",
        before: Some("releaseName: old, values: {name: main, claim: data, objects: [@b]}"),
        after: Some(
            "install: {remediation: {remediateLastFailure: true}}, \
             values: {name: main, claim: data, objects: [@a], hooks: {pre-install: fails, pre-delete: a}}",
        ),
        end: [
            "InstallFailed",
            "b=x main=1",
            "app.v1=uninstalled old.v1=deployed",
            "pre-install",
        ],
    },
    Story {
        name: "release-uninstall",
        before: Some("values: {name: main, objects: [@a], hooks: {pre-delete: a, post-delete: a}}"),
        after: None,
        end: ["", "", "", "pre-delete post-delete"],
    },
];

/// What a run leaves, without what differs from one namespace or moment to the next.
#[derive(Debug, PartialEq)]
struct State {
    records: String,
    hooks: Vec<String>,
    status: Value,
    /// Each object's content, and whether it has the UID that it had before the change.
    objects: BTreeMap<String, (Value, bool)>,
}

struct Clean {
    story: &'static Story,
    writes: Writes,
    after: State,
    later: State,
}

struct Run {
    bed: Bed,
    story: &'static Story,
    first_uids: Vec<Value>,
}

pub(super) fn trace(story: &'static Story) -> Result<Box<dyn Trace>> {
    let run = Run::prepare(story)?;
    run.change()?;
    eventually(|| run.ensure_ended())?;
    let is_own =
        |call: &Call| !call.is_event() && !call.path.contains("/helmcharts/") || call.is_delete();
    let (writes, after) = (
        count_writes(run.bed.proxy(), &run.bed.ns, is_own),
        run.state()?,
    );
    let [_, config_maps, records, hooks] = story.end;
    assert_eq!(
        [
            &run.bed.config_maps()?,
            &after.records,
            &after.hooks.join(" ")
        ],
        [config_maps, records, hooks]
    );
    run.move_on()?;
    eventually(|| run.ensure_moved_on())?;
    let later = run.state()?;
    Ok(Box::new(Clean {
        story,
        writes,
        after,
        later,
    }))
}

impl Trace for Clean {
    fn name(&self) -> &str {
        self.story.name
    }

    fn writes(&self) -> &Writes {
        &self.writes
    }

    /// A wait is only told once it has lasted.
    fn is_optional(&self, case: &Case<'_>) -> bool {
        case.write.ends_with("/status") && case.occurrence > 1
    }

    fn repeat(&self, case: &Case<'_>) -> Result<bool> {
        let mut run = Run::prepare(self.story)?;
        case.arm(run.bed.proxy(), &run.bed.ns);
        run.change()?;
        let was_hit = await_fault(run.bed.proxy(), || run.ensure_ended())?;
        let moves_on = case.mishap == Mishap::KillAndCommit;
        if case.kills() {
            run.bed.weir = None;
            if moves_on {
                run.move_on()?;
            }
            run.bed.proxy().heal();
            run.bed.start_weir(FLAGS)?;
        }
        let outcome = eventually(|| {
            let state = run.state()?;
            if !moves_on {
                run.ensure_ended()?;
                ensure!(
                    state == self.after,
                    "it stays at\n{state:?}\nnot\n{:?}",
                    self.after
                );
                return Ok(());
            }
            // It may have skipped a part of the way, and so have kept more and run fewer hooks.
            run.ensure_moved_on()?;
            let mut allowed = self.later.hooks.iter();
            ensure!(
                state.hooks.iter().all(|it| allowed.any(|ok| ok == it)),
                "it ran {:?}",
                state.hooks
            );
            let is_as_good = |(name, (content, has_survived)): (&String, &(Value, bool))| {
                (state.objects.get(name))
                    .is_some_and(|found| found.0 == *content && found.1 >= *has_survived)
            };
            let is_whole = state.objects.len() == self.later.objects.len()
                && self.later.objects.iter().all(is_as_good);
            ensure!(
                is_whole && !state.records.contains("old") && !state.records.contains("pending"),
                "it stays at {state:?}"
            );
            Ok(())
        });
        outcome
            .map(|()| was_hit)
            .map_err(|error| anyhow!("{error:#}\n{}", run.bed.log()))
    }
}

impl Run {
    fn prepare(story: &'static Story) -> Result<Self> {
        let bed = Bed::on(World::behind_proxy(FLAGS)?)?;
        let mut run = Self {
            bed,
            story,
            first_uids: Vec::new(),
        };
        if let Some(spec) = story.before {
            run.bed.roll_out(&expand(spec), 1)?;
        }
        run.first_uids = Vec::from_iter(
            run.objects()?
                .iter()
                .map(|it| it["metadata"]["uid"].clone()),
        );
        run.bed.proxy().take_calls();
        Ok(run)
    }

    fn change(&self) -> Result<()> {
        match self.story.after {
            Some(spec) => self.bed.release(&expand(spec)),
            None => self.bed.run("delete hr/app --wait=false").map(drop),
        }
    }

    /// A deletion is final.
    fn move_on(&self) -> Result<()> {
        self.story
            .after
            .map_or(Ok(()), |_| self.bed.release(&expand(LATER)))
    }

    fn ensure_ended(&self) -> Result<()> {
        self.ensure_at_rest(|ready| ready["reason"] == self.story.end[0])
    }

    fn ensure_moved_on(&self) -> Result<()> {
        self.ensure_at_rest(|ready| ready["status"] == "True")
    }

    fn ensure_at_rest(&self, is_right: impl Fn(&Value) -> bool) -> Result<()> {
        let live = self.get(RELEASE)?;
        let is_at_rest = match self.story.after {
            None => live.is_null(),
            Some(_) => {
                is_right(condition(&live, "Ready"))
                    && condition(&live, "Reconciling").is_null()
                    && live["status"]["observedGeneration"] == live["metadata"]["generation"]
            }
        };
        ensure!(is_at_rest, "it stays at {}", live["status"]);
        Ok(())
    }

    fn state(&self) -> Result<State> {
        let describe = |live: &Value| {
            let metadata = &live["metadata"];
            let content = json!([live["data"], metadata["labels"], metadata["annotations"]]);
            (
                text(&metadata["name"]).to_owned(),
                (content, self.first_uids.contains(&metadata["uid"])),
            )
        };
        let live = self.get(RELEASE)?;
        let mut status = json!({"conditions": conditions(&live), "history": history(&live)});
        for field in [
            "inventory",
            "failures",
            "installFailures",
            "upgradeFailures",
            "storageNamespace",
            "lastAttemptedReleaseAction",
        ] {
            status[field] = live["status"][field].clone();
        }
        Ok(State {
            objects: self.objects()?.iter().map(describe).collect(),
            records: self.bed.records()?,
            hooks: self.bed.kubelet.finished(),
            status,
        })
    }

    fn objects(&self) -> Result<Vec<Value>> {
        let mut objects = Vec::new();
        for plural in ["configmaps", "persistentvolumeclaims"] {
            let mut list = self.get(&format!("/api/v1/namespaces/$NS/{plural}"))?;
            objects.extend(serde_json::from_value::<Vec<Value>>(list["items"].take())?);
        }
        objects.retain(|live| live["metadata"].get("deletionTimestamp").is_none());
        Ok(objects)
    }

    /// With `$NS` in place of the namespace.
    fn get(&self, path: &str) -> Result<Value> {
        let json = self.bed.api.get(&self.bed.fill(path))?.to_string();
        Ok(serde_json::from_str(
            &json.replace(&format!("\"{}", self.bed.ns), "\"$NS"),
        )?)
    }
}

fn expand(spec: &str) -> String {
    let annotations =
        "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-succeeded";
    let spec = spec.replace("@once", &pod("once", "a", annotations));
    let brief = brief_job("name: brief, annotations: {helm.sh/hook: pre-install}", "a");
    let spec = spec.replace("@brief", &brief);
    spec.replace("@a", &map("a")).replace("@b", &map("b"))
}
