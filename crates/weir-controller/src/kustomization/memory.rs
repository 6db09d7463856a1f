//! What a Kustomization's task keeps from one run to the next. A restart loses nothing but time.

use std::time::Duration;

use tokio::time::Instant;
use weir_api::Kustomization;
use weir_apply::ObjectRef;
use weir_engine::{Applied, Build, PruneHold};

use crate::owner::change_held::Published;
use crate::runtime::decoded::Decoded;
use crate::runtime::schedule::Next;
use crate::runtime::watch_map::Key;

#[derive(Default)]
pub(super) struct Memory {
    pub(super) first_run: Option<Instant>,
    /// The generation of the last run.
    pub(super) generation: Option<i64>,
    /// The last build that a run has made.
    pub(super) build: Option<Build>,
    /// If its changes may be held, the last that it set out to apply, and the change that waits.
    pub(super) kept: Option<Build>,
    pub(super) held: Option<Box<Published>>,
    /// Whether a stored build is yet to be deleted.
    pub(super) has_needless_copy: bool,
    /// Whether this run was the first to plan the change that waits.
    pub(super) held_is_new: bool,
    /// Whether drift has been repaired since that plan.
    pub(super) held_shows_drift: bool,
    pub(super) applied: Applied,
    pub(super) next_full_check: Option<Instant>,
    pub(super) sharing: Sharing,
    pub(super) hold: Option<PruneHold>,
    /// Since when it has waited for a dependency without saying so.
    pub(super) quiet_since: Option<Instant>,
    pub(super) is_finalizing: bool,
    /// The parent that is to make another of its name, once this one has gone.
    pub(super) successor_of: Option<Key>,
    /// Stands for the last warnings and their revision, which are told once.
    pub(super) warned: Option<u64>,
}

#[derive(Default)]
pub(super) struct Sharing {
    /// The objects that it leaves to another, each with that one.
    pub(super) yielded: Vec<(ObjectRef, Key)>,
    /// The last notice that a run has answered.
    pub(super) answered: Option<Instant>,
}

impl Memory {
    /// Makes this run, or the next that gets that far, a full check if one is due.
    pub(super) fn begin_run(&mut self, object: &Decoded<Kustomization>, interval: Duration) {
        let is_edited = self.generation.replace(object.generation()) != Some(object.generation());
        let is_due =
            self.next_full_check.is_none_or(|due| due <= Instant::now()) && !interval.is_zero();
        let ledger = self.applied.ledger();
        if is_edited {
            // The identity, the cluster or the rules may be others now.
            ledger.inspect(|ledger| ledger.forget());
        } else if is_due || object.awaits_answer() || ledger.is_some_and(|ledger| ledger.has_gap())
        {
            ledger.inspect(|ledger| ledger.distrust());
        } else {
            return;
        }
        self.next_full_check = None;
    }

    /// Counted from the last full check, so that a stream of commits cannot put off the next.
    pub(super) fn next_run(&mut self, interval: Duration) -> Next {
        if interval.is_zero() {
            return Next::Never;
        }
        Next::At(
            *self
                .next_full_check
                .get_or_insert_with(|| Instant::now() + interval),
        )
    }
}
