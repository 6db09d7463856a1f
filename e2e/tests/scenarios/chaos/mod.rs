//! Traces a clean run of each story, and then repeats it with one fault at one write.
//!
//! `WEIR_CHAOS=all` makes every such run, and any other value those whose name starts with it.
//! Without it, a seeded sample is made.

mod run;
mod state;
mod stories;
mod tree;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use weir_e2e::fault_proxy::{Call, Fault};
use weir_e2e::git::{Auth, GitServer};
use weir_e2e::process::retry;

use self::run::{Run, Script, without_uids};
use self::state::State;
use self::stories::{Change, STORIES};
use crate::world::{eventually, text};

const SEED: u64 = 7;
const SAMPLES_PER_STORY: usize = 2;
const PARALLEL_RUNS: usize = 4;
/// How long after the last status an event may still be on its way.
const LAST_EVENT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    Kill,
    /// The source moves on before the restart.
    KillAndCommit,
    Reject,
    LoseReply,
}

/// What the clean run of a story wrote, and where it ended.
struct Trace {
    script: Script,
    /// How often it sent each write. Runs and applies overlap, so writes have no fixed order.
    writes: BTreeMap<String, usize>,
    after: State,
    later: State,
}

/// A run to make.
struct Case<'a> {
    trace: &'a Trace,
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
    let git = GitServer::http(Auth::None)?;
    let stories = STORIES
        .iter()
        .filter(|story| story.name.starts_with(prefix) || prefix.starts_with(story.name));
    let traces = in_parallel(stories.collect(), |story| {
        trace(Script::commit(story, &git)?).context(format!("{}, with no fault", story.name))
    })?;

    let mut random = fastrand::Rng::with_seed(SEED);
    let mut cases = Vec::new();
    for trace in &traces {
        let mut own = Case::all(trace);
        own.retain(|case| case.name().starts_with(prefix));
        if choice.is_none() {
            random.shuffle(&mut own);
            own.truncate(SAMPLES_PER_STORY);
        }
        cases.extend(own);
    }
    let planned = cases.len();
    let hits = in_parallel(cases, |case| {
        let was_hit = case.run().context(case.name())?;
        ensure!(
            was_hit || case.is_optional(),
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

/// Also checks that going from one revision to another equals a fresh install of the other.
fn trace(script: Script) -> Result<Trace> {
    let story = script.story;
    let mut writes = BTreeMap::new();
    let (after, later) = with_run(&script, |run| {
        run.prepare()?;
        run.change()?;
        run.settle(&script.after)?;
        std::thread::sleep(LAST_EVENT);
        let is_side = |call: &Call| call.is_event() || call.path.contains("/gitrepositories/");
        let is_broken =
            |call: &&Call| call.is_write() && (story.breaks_side_writes || !is_side(call));
        for call in run.proxy.calls().iter().filter(is_broken) {
            *writes.entry(name_of(call, &run.ns)).or_default() += 1;
        }
        let after = run.state()?;
        after.ensure_holds(story.after, &[story.deletes])?;

        run.push(&script.later)?;
        run.settle(&script.later)?;
        run.ensure_one_more_pass_is_quiet()?;
        let later = run.state()?;
        later.ensure_holds(story.later, &[story.deletes, story.later_deletes])?;
        Ok((after, later))
    })?;
    if story.change == Change::Commit && story.leaves_no_trace {
        let fresh = with_run(&script, |run| {
            run.install(&script.after)?;
            run.settle(&script.after)?;
            eventually(|| {
                let mut fresh = run.state()?;
                fresh.survivors.clone_from(&after.survivors);
                fresh.ensure_matches(&after)
            })
        });
        fresh.context("a fresh install")?;
    }
    Ok(Trace {
        script,
        writes,
        after,
        later,
    })
}

impl<'a> Case<'a> {
    fn all(trace: &'a Trace) -> Vec<Self> {
        use Mishap::{Kill, KillAndCommit, LoseReply, Reject};
        let mut cases = Vec::new();
        for (write, &count) in &trace.writes {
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
        let story = self.trace.script.story.name;
        format!(
            "{story} {:?} {} #{}",
            self.mishap, self.write, self.occurrence
        )
    }

    fn is_optional(&self) -> bool {
        let mut optional = self.trace.script.story.optional.iter();
        optional.any(|(write, certain)| *write == self.write && self.occurrence > *certain)
    }

    /// Says whether the write came.
    fn run(&self) -> Result<bool> {
        let script = &self.trace.script;
        with_run(script, |run| {
            run.prepare()?;
            let (write, ns) = (self.write.to_owned(), run.ns.clone());
            let is_target = move |call: &Call| call.is_write() && name_of(call, &ns) == write;
            let fault = match self.mishap {
                Mishap::Kill | Mishap::KillAndCommit => Fault::Crash,
                Mishap::Reject => Fault::Reject(500),
                Mishap::LoseReply => Fault::LoseReply,
            };
            run.proxy.nth(self.occurrence, is_target, fault.clone());
            run.change()?;

            let ensure_hit = || run.proxy.faulted().pop().map(drop).context("no fault yet");
            eventually(|| ensure_hit().or_else(|_| run.ensure_settled(&script.after)))?;
            let was_hit = retry(LAST_EVENT, ensure_hit).is_ok();
            let (revision, clean) = match self.mishap {
                Mishap::KillAndCommit => (&script.later, &self.trace.later),
                _ => (&script.after, &self.trace.after),
            };
            if matches!(fault, Fault::Crash) {
                run.kill_weir();
                if self.mishap == Mishap::KillAndCommit {
                    run.push(revision)?;
                }
                run.proxy.heal();
                run.start_weir()?;
            }

            // Compared before the pass too, since that would mend what weir left unaided.
            run.settle(revision)?;
            eventually(|| run.state()?.ensure_matches(clean))?;
            run.ensure_one_more_pass_is_quiet()?;
            eventually(|| run.state()?.ensure_matches(clean))?;
            Ok(was_hit)
        })
    }
}

/// `PATCH configmaps/a`, or for an event `POST events app Progressing`.
fn name_of(call: &Call, ns: &str) -> String {
    let path = call.path.rsplit("/v1/").next().unwrap_or_default();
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

fn with_run<T>(script: &Script, steps: impl FnOnce(&mut Run<'_>) -> Result<T>) -> Result<T> {
    let mut run = Run::new(script)?;
    steps(&mut run).map_err(|error| anyhow::anyhow!("{error:#}\n{}", run.account()))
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
