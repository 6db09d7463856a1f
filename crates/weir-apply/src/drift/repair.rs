//! Puts drifted objects back as they were last applied, and touches no others.

use std::fmt;
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::Value;

use super::Ledger;
use crate::plan::Write;
use crate::reference::{items, text};
use crate::{Action, Applier, Change, Error, ObjectRef, Packed, apply_order};

/// What came of the objects that were due.
#[derive(Debug, Default)]
pub struct Repairs {
    /// The objects that were written.
    pub changes: Vec<Change>,
    /// The repairs that failed. Each is tried again after a pause.
    pub errors: Vec<Error>,
    /// The objects whose repairs do not last.
    pub fights: Vec<Fight>,
    /// Whether an object needs more than a repair may do: it has another owner, or must be recreated.
    pub needs_run: bool,
}

/// An object that another writer keeps changing.
#[derive(Debug)]
pub struct Fight {
    object: ObjectRef,
    action: Action,
    manager: Option<String>,
    pause: Duration,
}

impl fmt::Display for Fight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} keeps being ", self.object)?;
        match (self.action, &self.manager) {
            (Action::Created, _) => write!(f, "deleted")?,
            (_, Some(manager)) => write!(f, "changed by the field manager {manager:?}")?,
            (_, None) => write!(f, "changed by a writer that removes its fields")?,
        }
        write!(f, ": its next repair waits {:?}", self.pause)
    }
}

enum Repair {
    Needless,
    NeedsRun,
    /// With the field manager that lost fields by it.
    Done(Box<Change>, Option<String>),
}

impl Applier {
    /// Repairs what its ledger has seen drift. Added fields stay, and nothing is deleted.
    pub async fn repair(mut self) -> Repairs {
        self.takes_over = false;
        let mut repairs = Repairs::default();
        let Some(ledger) = &self.ledger else {
            return repairs;
        };
        let mut due = ledger.due();
        due.sort_by(|a, b| apply_order(a.object(), b.object()));
        for kind in due.chunk_by(|a, b| a.object().kind == b.object().kind) {
            let attempts: Vec<_> = kind
                .iter()
                .map(|packed| self.repair_one(ledger, packed))
                .collect();
            let mut attempts = stream::iter(attempts).buffered(self.options.concurrency);
            while let Some(attempt) = attempts.next().await {
                match attempt {
                    Ok(Repair::Needless) => {}
                    Ok(Repair::NeedsRun) => repairs.needs_run = true,
                    Ok(Repair::Done(change, manager)) => {
                        let pause = ledger.strike(&change.object, false);
                        repairs.fights.extend((!pause.is_zero()).then(|| Fight {
                            object: change.object.clone(),
                            action: change.action,
                            manager,
                            pause,
                        }));
                        repairs.changes.push(*change);
                    }
                    Err(error) => {
                        ledger.strike(error.object(), true);
                        repairs.errors.push(error);
                    }
                }
            }
        }
        repairs
    }

    async fn repair_one(&self, ledger: &Ledger, packed: &Packed) -> Result<Repair, Error> {
        let mut manifest = packed.unpack();
        self.clear_namespaces_without_meaning(std::slice::from_mut(&mut manifest))
            .await;
        let (step, live) = self.compare(manifest).await?;
        let object = &step.change.object;
        match (&step.write, step.change.action) {
            (Some(Write::Recreate), _) | (_, Action::Shared) => {
                ledger.disown(object);
                Ok(Repair::NeedsRun)
            }
            (None, _) => {
                // A watch that goes on disagreeing with reads, as after a restore, must not spin.
                if ledger.has_drifted(object) {
                    ledger.strike(object, false);
                }
                Ok(Repair::Needless)
            }
            // It went after the event that woke us, and the next one will say so.
            (_, Action::Created) if object.runs_once() => {
                ledger.strike(object, true);
                Ok(Repair::Needless)
            }
            (Some(write), _) => {
                let (change, written) = self.write_step(&step, write).await?;
                let loser = live.and_then(|live| loser(&live, &written, self.manager()));
                Ok(Repair::Done(change.into(), loser))
            }
        }
    }
}

/// The field manager that a forced apply took fields from.
fn loser(before: &Value, after: &Value, ours: &str) -> Option<String> {
    let [before, after] = [before, after].map(|object| items(object, "/metadata/managedFields"));
    let others = before
        .iter()
        .filter(|entry| entry["manager"] != ours && entry["subresource"] != "status");
    let mut changed = others.filter(|entry| !after.contains(entry));
    changed
        .next()
        .map(|entry| text(entry, "/manager").to_owned())
}
