//! The clean run and the faulty runs of a story of Kustomizations.

use anyhow::{Context, Result};
use weir_e2e::fault_proxy::Call;
use weir_e2e::git::GitServer;

use super::run::{Run, Script};
use super::state::State;
use super::stories::{Change, Story};
use super::{Case, LAST_EVENT, Mishap, Trace, Writes, await_fault, count_writes};
use crate::world::eventually;

/// What the clean run wrote, and where it ended.
struct Clean {
    script: Script,
    writes: Writes,
    after: State,
    later: State,
}

/// Also checks that going from one revision to another equals a fresh install of the other.
pub(super) fn trace(story: &'static Story, git: &GitServer) -> Result<Box<dyn Trace>> {
    let (script, mut writes) = (Script::commit(story, git)?, Writes::new());
    let (after, later) = with_run(&script, |run| {
        run.prepare()?;
        run.change()?;
        run.settle(&script.after)?;
        std::thread::sleep(LAST_EVENT);
        let is_side = |call: &Call| call.is_event() || call.path.contains("/gitrepositories/");
        writes = count_writes(&run.proxy, &run.ns, |call| {
            story.breaks_side_writes || !is_side(call)
        });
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
    Ok(Box::new(Clean {
        script,
        writes,
        after,
        later,
    }))
}

impl Trace for Clean {
    fn name(&self) -> &str {
        self.script.story.name
    }

    fn writes(&self) -> &Writes {
        &self.writes
    }

    fn is_optional(&self, case: &Case<'_>) -> bool {
        let mut optional = self.script.story.optional.iter();
        optional.any(|(write, certain)| *write == case.write && case.occurrence > *certain)
    }

    fn repeat(&self, case: &Case<'_>) -> Result<bool> {
        let script = &self.script;
        with_run(script, |run| {
            run.prepare()?;
            case.arm(&run.proxy, &run.ns);
            run.change()?;
            let was_hit = await_fault(&run.proxy, || run.ensure_settled(&script.after))?;
            let (revision, clean) = match case.mishap {
                Mishap::KillAndCommit => (&script.later, &self.later),
                _ => (&script.after, &self.after),
            };
            if case.kills() {
                run.kill_weir();
                if case.mishap == Mishap::KillAndCommit {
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

fn with_run<T>(script: &Script, steps: impl FnOnce(&mut Run<'_>) -> Result<T>) -> Result<T> {
    let mut run = Run::new(script)?;
    steps(&mut run).map_err(|error| anyhow::anyhow!("{error:#}\n{}", run.account()))
}
