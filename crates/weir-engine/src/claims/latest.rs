//! The latest build of one Kustomization, which its own runs and the scans share.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use weir_build::Mentions;
use weir_source::{ContentId, Snapshot};

use super::fleet::{AsKustomization, News, PATIENCE};
use crate::object_keys::hash;
use crate::{Build, BuildError, Engine, KustomizationRef, lock};

#[derive(Default)]
pub(super) struct Latest {
    /// Held during a build, so that nobody runs the same one beside it.
    turn: tokio::sync::Mutex<()>,
    state: Mutex<State>,
    /// Counts the attempts that ended otherwise than the one before.
    edition: watch::Sender<u64>,
}

#[derive(Default)]
struct State {
    /// The last that succeeded.
    build: Option<Build>,
    last: Option<Attempt>,
    /// An attempt that a scan began, and when. It goes on when the scan does not wait.
    errand: Option<(Instant, News)>,
    /// What its own last run set out from.
    run: Option<Moment>,
    mentions: Option<(Inputs, Arc<Mentions>)>,
}

/// What a build is made from, apart from remote bases and keys.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Inputs {
    spec: u64,
    snapshot: ContentId,
    /// Only a scan knows them beforehand.
    variables: Option<u64>,
}

#[derive(Clone, Copy)]
struct Attempt {
    inputs: Inputs,
    began: Instant,
    is_slow: bool,
    has_failed: bool,
    /// Stands for the error, for an accidental emptiness, or for the mistakes in the Kustomizations that the build declares.
    fault: Option<(u64, Onset)>,
}

/// A snapshot, and a time at which it was its source's latest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Moment {
    pub(crate) snapshot: ContentId,
    pub(crate) time: Instant,
}

/// When a build was first seen to be broken as it is now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Onset {
    pub(crate) moment: Moment,
    /// Whether it had been seen otherwise before. If not, it may have been so for long.
    pub(crate) is_witnessed: bool,
}

pub(super) enum BuildState {
    Built(Build),
    /// It is built, but a Kustomization that it declares has a mistake.
    Misspelt(Build, Onset),
    Broken(Onset),
    /// With the last build from these inputs, and when its remote bases were resolved.
    Building(Option<(Build, Instant)>, News),
}

impl Moment {
    fn now(snapshot: &Snapshot) -> Self {
        Self {
            snapshot: snapshot.id(),
            time: Instant::now(),
        }
    }

    /// Snapshots have no order of their own.
    pub(crate) fn is_before(self, other: Self) -> bool {
        self.snapshot != other.snapshot && self.time < other.time
    }
}

impl Inputs {
    pub(super) fn new(
        kustomization: KustomizationRef<'_>,
        snapshot: &Snapshot,
        variables: Option<u64>,
    ) -> Self {
        let metadata = kustomization.metadata;
        let schemas = kustomization.annotation(weir_build::CRD_SCHEMAS);
        let mut objects = kustomization
            .spec
            .post_build
            .iter()
            .flat_map(|post| &post.substitute_from);
        Self {
            // Only the server counts generations.
            spec: match &metadata.uid {
                Some(uid) => hash((uid, metadata.generation, schemas)),
                None => hash((serde_json::to_string(kustomization.spec).ok(), schemas)),
            },
            snapshot: snapshot.id(),
            variables: if objects.next().is_some() {
                variables
            } else {
                Some(0)
            },
        }
    }
}

impl State {
    fn outcome(&self) -> Option<BuildState> {
        let last = self.last?;
        Some(match last.fault {
            Some((_, onset)) if last.has_failed || self.build.as_ref()?.is_accidentally_empty() => {
                BuildState::Broken(onset)
            }
            Some((_, onset)) => BuildState::Misspelt(self.build.clone()?, onset),
            None => BuildState::Built(self.build.clone()?),
        })
    }
}

impl Latest {
    pub(super) fn last_build(&self) -> Option<Build> {
        let state = lock(&self.state);
        state
            .build
            .clone()
            .filter(|_| state.last.is_some_and(|last| !last.has_failed))
    }

    pub(super) fn begin_run(&self, snapshot: &Snapshot) {
        lock(&self.state).run = Some(Moment::now(snapshot));
    }

    pub(super) fn last_run(&self) -> Option<Moment> {
        lock(&self.state).run
    }

    /// Whether its own last run set out from the files of its last build.
    pub(super) fn has_run_on_latest(&self) -> bool {
        let state = lock(&self.state);
        (state.run.zip(state.last)).is_some_and(|(run, last)| run.snapshot == last.inputs.snapshot)
    }

    pub(super) fn edition(&self) -> u64 {
        *self.edition.borrow()
    }

    /// Ends when an attempt has given something else than at `edition`.
    pub(super) fn until_past(&self, edition: u64) -> impl Future<Output = ()> + use<> {
        let mut editions = self.edition.subscribe();
        async move { drop(editions.wait_for(|now| *now != edition).await) }
    }

    pub(super) async fn build(
        &self,
        engine: &Engine,
        kustomization: KustomizationRef<'_>,
        snapshot: Snapshot,
        variables: Option<u64>,
    ) -> Result<Build, BuildError> {
        let mut inputs = Inputs::new(kustomization, &snapshot, variables);
        let moment = Moment::now(&snapshot);
        let _turn = self.turn.lock().await;
        let (earlier, began) = (lock(&self.state).build.clone(), Instant::now());
        let built = engine
            .rebuild(kustomization, snapshot, earlier.clone())
            .await;
        let cause = match &built {
            Ok(build) if build.is_accidentally_empty() => Some(inputs.spec),
            Ok(_) if kustomization.spec.kube_config.is_some() => None,
            Ok(build) => build.children().mistakes,
            Err(error) => Some(hash((error.to_string(), inputs.spec))),
        };

        let mut state = lock(&self.state);
        let before = state.last;
        let known = before.and_then(|before| before.fault);
        let fault = cause.map(|cause| match known {
            Some(known) if known.0 == cause => known,
            _ => (
                cause,
                Onset {
                    moment,
                    is_witnessed: before.is_some(),
                },
            ),
        });
        let is_reused = built
            .as_ref()
            .is_ok_and(|build| earlier.is_some_and(|it| it.is(build)));
        let is_as_before = before.is_some_and(|before| before.has_failed == built.is_err())
            && fault == known
            && (is_reused || built.is_err());
        if let Some(before) = before.filter(|_| is_as_before && is_reused) {
            inputs.variables = inputs.variables.or(before.inputs.variables);
        }
        state.last = Some(Attempt {
            inputs,
            began,
            is_slow: began.elapsed() >= PATIENCE,
            has_failed: built.is_err(),
            fault,
        });
        if let Ok(build) = &built {
            state.build = Some(build.clone());
            state.mentions.take_if(|_| fault.is_none());
        }
        if !is_as_before {
            self.edition.send_modify(|edition| *edition += 1);
        }
        built
    }

    /// What `member` builds from these inputs. It waits no longer than [`PATIENCE`].
    pub(super) async fn outcome(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        member: &Arc<dyn AsKustomization>,
        snapshot: &Snapshot,
        inputs: Inputs,
    ) -> BuildState {
        let (asked, deadline) = (Instant::now(), Instant::now() + PATIENCE);
        loop {
            let (began, errand) = {
                let mut state = lock(&self.state);
                let last = state.last.filter(|last| last.inputs == inputs);
                let is_pure = state
                    .build
                    .as_ref()
                    .is_some_and(|build| !build.reaches_outside());
                if last.is_some_and(|last| last.began >= asked || (is_pure && !last.has_failed))
                    && let Some(outcome) = state.outcome()
                {
                    return outcome;
                }
                let start = || {
                    (
                        Instant::now(),
                        self.send_errand(engine, member, snapshot, inputs),
                    )
                };
                let errand = state.errand.get_or_insert_with(start).clone();
                // A server that hung the last time is not waited for again.
                let has_hung = |last: Attempt| {
                    last.has_failed && last.is_slow && last.inputs.spec == inputs.spec
                };
                if state.last.is_some_and(has_hung)
                    && let Some(outcome) = state.outcome()
                {
                    return outcome;
                }
                errand
            };
            let has_ended = timeout_at(deadline.min(began + PATIENCE), errand.clone())
                .await
                .is_ok();
            let state = lock(&self.state);
            let is_alike = |last: &Attempt| {
                Inputs {
                    snapshot: inputs.snapshot,
                    ..last.inputs
                } == inputs
            };
            match (state.last.filter(is_alike), state.outcome()) {
                (Some(last), Some(outcome)) if has_ended && last.inputs == inputs => {
                    return outcome;
                }
                // Its own run, or an earlier scan, had other inputs.
                _ if has_ended && Instant::now() < deadline => {}
                (last, _) => {
                    let last = last.filter(|last| !last.has_failed);
                    let build = state
                        .build
                        .clone()
                        .filter(|build| !build.is_affected_by(snapshot));
                    return BuildState::Building(build.zip(last.map(|last| last.began)), errand);
                }
            }
        }
    }

    fn send_errand(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        member: &Arc<dyn AsKustomization>,
        snapshot: &Snapshot,
        inputs: Inputs,
    ) -> News {
        let (this, engine, member, snapshot) = (
            self.clone(),
            engine.clone(),
            member.clone(),
            snapshot.clone(),
        );
        let task = tokio::spawn(async move {
            if let Some(kustomization) = member.kustomization() {
                let build = this.build(&engine, kustomization, snapshot.clone(), inputs.variables);
                if std::panic::AssertUnwindSafe(build)
                    .catch_unwind()
                    .await
                    .is_err()
                {
                    this.note_panic(inputs, Moment::now(&snapshot));
                }
            }
            lock(&this.state).errand = None;
        });
        task.map(drop).boxed().shared()
    }

    /// To the others, it is one more broken build.
    fn note_panic(&self, inputs: Inputs, moment: Moment) {
        let mut state = lock(&self.state);
        let known = state.last.and_then(|last| last.fault);
        let is_witnessed = state.last.is_some();
        state.last = Some(Attempt {
            inputs,
            began: moment.time,
            is_slow: false,
            has_failed: true,
            fault: known.or(Some((
                0,
                Onset {
                    moment,
                    is_witnessed,
                },
            ))),
        });
    }

    /// The mentions in these inputs, which `find` gives unless they are known.
    pub(super) async fn mentions(
        &self,
        inputs: Inputs,
        find: impl Future<Output = Mentions>,
    ) -> Arc<Mentions> {
        let known = lock(&self.state).mentions.clone();
        if let Some((_, mentions)) = known.filter(|(found_in, _)| *found_in == inputs) {
            return mentions;
        }
        let mentions = Arc::new(find.await);
        lock(&self.state).mentions = Some((inputs, mentions.clone()));
        mentions
    }
}
