//! Traces a clean run of each story, and then repeats it with one fault at one write.
//!
//! `WEIR_CHAOS=all` makes every such run, and any other value those whose name starts with it.
//! Without it, a seeded sample is made.

mod kustomizations;
mod releases;
mod run;
mod state;
mod stories;
mod tree;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use weir_e2e::fault_proxy::{Call, Fault, FaultProxy};
use weir_e2e::git::{Auth, GitServer};
use weir_e2e::process::retry;

use self::run::without_uids;
use crate::world::{eventually, text};

const SEED: u64 = 7;
const SAMPLES_PER_STORY: usize = 2;
const PARALLEL_RUNS: usize = 4;
/// How long after the last status an event may still be on its way.
const LAST_EVENT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    Kill,
    /// What is wanted moves on before the restart.
    KillAndCommit,
    Reject,
    LoseReply,
}

/// How often each write was sent. Runs and applies overlap, so writes have no fixed order.
type Writes = BTreeMap<String, usize>;

/// The clean run of a story.
trait Trace: Send + Sync {
    fn name(&self) -> &str;

    fn writes(&self) -> &Writes;

    /// Whether the write may stay away if one task outruns another.
    fn is_optional(&self, case: &Case<'_>) -> bool;

    /// Says whether the write came.
    fn repeat(&self, case: &Case<'_>) -> Result<bool>;
}

/// A run to make.
struct Case<'a> {
    trace: &'a dyn Trace,
    write: &'a str,
    occurrence: usize,
    mishap: Mishap,
}

#[test]
fn a_fault_at_any_write_ends_as_the_clean_run_does() -> Result<()> {
    let started = Instant::now();
    let choice = std::env::var("WEIR_CHAOS").ok();
    let prefix = choice.as_deref().filter(|choice| *choice != "all");
    let prefix = prefix.unwrap_or_default();
    let is_chosen = |name: &str| name.starts_with(prefix) || prefix.starts_with(name);
    let git = GitServer::http(Auth::None)?;
    let stories = stories::STORIES.iter().filter(|it| is_chosen(it.name));
    let mut traces = in_parallel(stories.collect(), |story| {
        kustomizations::trace(story, &git).context(format!("{}, with no fault", story.name))
    })?;
    let stories = releases::STORIES.iter().filter(|it| is_chosen(it.name));
    traces.extend(in_parallel(stories.collect(), |story| {
        releases::trace(story).context(format!("{}, with no fault", story.name))
    })?);

    let mut random = fastrand::Rng::with_seed(SEED);
    let mut cases = Vec::new();
    for trace in &traces {
        let mut own = Case::all(&**trace);
        own.retain(|case| case.name().starts_with(prefix));
        if choice.is_none() {
            random.shuffle(&mut own);
            own.truncate(SAMPLES_PER_STORY);
        }
        cases.extend(own);
    }
    let planned = cases.len();
    let hits = in_parallel(cases, |case| {
        let was_hit = case.trace.repeat(&case).context(case.name())?;
        ensure!(
            was_hit || case.trace.is_optional(&case),
            "the write never came: {}",
            case.name()
        );
        Ok(was_hit)
    })?;
    let passed = hits.into_iter().filter(|was_hit| *was_hit).count();
    let (missed, seconds) = (planned - passed, started.elapsed().as_secs());
    println!(
        "{passed} fault runs passed in {seconds} s, and {missed} did without an optional write"
    );
    ensure!(passed > 0, "no run met its fault");
    Ok(())
}

impl<'a> Case<'a> {
    fn all(trace: &'a dyn Trace) -> Vec<Self> {
        use Mishap::{Kill, KillAndCommit, LoseReply, Reject};
        let mut cases = Vec::new();
        for (write, &count) in trace.writes() {
            for occurrence in 1..=count {
                cases.extend([Kill, KillAndCommit, Reject, LoseReply].map(|mishap| Self {
                    trace,
                    write,
                    occurrence,
                    mishap,
                }));
            }
        }
        cases
    }

    fn name(&self) -> String {
        let story = self.trace.name();
        format!(
            "{story} {:?} {} #{}",
            self.mishap, self.write, self.occurrence
        )
    }

    fn kills(&self) -> bool {
        matches!(self.mishap, Mishap::Kill | Mishap::KillAndCommit)
    }

    fn arm(&self, proxy: &FaultProxy, ns: &str) {
        let (write, ns) = (self.write.to_owned(), ns.to_owned());
        let is_target = move |call: &Call| call.is_write() && name_of(call, &ns) == write;
        let fault = match self.mishap {
            Mishap::Kill | Mishap::KillAndCommit => Fault::Crash,
            Mishap::Reject => Fault::Reject(500),
            Mishap::LoseReply => Fault::LoseReply,
        };
        proxy.nth(self.occurrence, is_target, fault);
    }
}

/// Waits for the fault, or for the end of a run that has none. Says which it was.
fn await_fault(proxy: &FaultProxy, ensure_settled: impl Fn() -> Result<()>) -> Result<bool> {
    let ensure_hit = || proxy.faulted().pop().map(drop).context("no fault yet");
    eventually(|| ensure_hit().or_else(|_| ensure_settled()))?;
    Ok(retry(LAST_EVENT, ensure_hit).is_ok())
}

fn count_writes(proxy: &FaultProxy, ns: &str, counts: impl Fn(&Call) -> bool) -> Writes {
    let mut writes = Writes::new();
    for call in proxy
        .calls()
        .iter()
        .filter(|it| it.is_write() && counts(it))
    {
        *writes.entry(name_of(call, ns)).or_default() += 1;
    }
    writes
}

/// `PATCH configmaps/a`, or for an event `POST events app Progressing`.
fn name_of(call: &Call, ns: &str) -> String {
    let path = call
        .path
        .rsplit("/v1/")
        .flat_map(|it| it.rsplit("/v2/"))
        .next()
        .unwrap_or_default();
    let path = without_uids(path)
        .replace(&format!("namespaces/{ns}/"), "")
        .replace(&format!("{ns}-"), "");
    if !call.is_event() {
        return format!("{} {path}", call.method);
    }
    let event: Value = serde_json::from_str(&call.body).unwrap_or_default();
    let (about, reason) = (&event["involvedObject"]["name"], &event["reason"]);
    let name = format!("{} events {} {}", call.method, text(about), text(reason));
    name.trim_end().to_owned()
}

/// Keeps the order. It goes on past a failure, and reports them all.
fn in_parallel<I: Send, T: Send>(
    inputs: Vec<I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let queue = Mutex::new(inputs.into_iter().enumerate());
    let results = Mutex::new(BTreeMap::new());
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..PARALLEL_RUNS {
            scope.spawn(|| {
                while let Some((index, input)) = next() {
                    let result = work(input).inspect_err(|error| println!("FAILED {error:#}"));
                    results.lock().unwrap().insert(index, result);
                }
            });
        }
    });
    let results = results.into_inner().unwrap();
    let (all, failed) = (
        results.len(),
        results.values().filter(|r| r.is_err()).count(),
    );
    ensure!(failed == 0, "{failed} of {all} runs failed");
    results.into_values().collect()
}
