//! What was last applied for one Kustomization, from which its drift is repaired.

use std::sync::Arc;

use weir_apply::{Applier, Ledger, OwnerKind};

use crate::Build;
use crate::redact::Secrets;
use crate::rollout::describe_errors;

/// Kept from one run to the next. The default has applied nothing.
#[derive(Default)]
pub struct Applied {
    ledger: Option<Arc<Ledger>>,
    /// Those of every build that the ledger may still hold an object of.
    variables: Secrets,
    secrets: Secrets,
}

/// What a repair came to, in lines that hold no secret.
#[derive(Debug, Default)]
pub struct Repaired {
    /// The objects that were written.
    pub changes: Vec<String>,
    /// The repairs that failed.
    pub errors: Vec<String>,
    /// The objects that another writer keeps changing.
    pub fights: Vec<String>,
    /// Whether there is work that only a run may do.
    pub needs_run: bool,
}

impl Applied {
    /// Has `applier` skip what is known to be right while it applies `build`, and note the rest.
    pub fn lend(&mut self, applier: Applier, build: &Build) -> Applier {
        let cluster = applier.cluster();
        self.ledger.take_if(|ledger| !ledger.is_about(cluster));
        let ledger = self
            .ledger
            .get_or_insert_with(|| Arc::new(Ledger::new(cluster, OwnerKind::Kustomization)));
        self.variables.extend(&build.0.variables);
        self.secrets.extend(&build.0.secrets);
        applier.with_ledger(ledger.clone())
    }

    /// Notes that all of `build` is applied, so that nothing of an earlier one is left.
    pub fn settle(&mut self, build: &Build) {
        self.variables.clone_from(&build.0.variables);
        self.secrets.clone_from(&build.0.secrets);
    }

    /// The knowledge itself, once there is any.
    pub fn ledger(&self) -> Option<&Ledger> {
        self.ledger.as_deref()
    }

    /// Waits until an object has drifted, or may have.
    pub async fn alarm(&self) {
        match &self.ledger {
            Some(ledger) => ledger.alarm().await,
            None => std::future::pending().await,
        }
    }

    /// Puts the drifted objects back. `applier` must reach the cluster that the ledger is about.
    pub async fn repair(&self, applier: Applier) -> Repaired {
        let Some(ledger) = self.ledger.clone() else {
            return Repaired::default();
        };
        let repairs = applier.with_ledger(ledger).repair().await;
        let line = |item: &dyn ToString| self.variables.mask(&item.to_string());
        Repaired {
            changes: repairs.changes.iter().map(|change| line(change)).collect(),
            errors: describe_errors(&repairs.errors, &self.variables, &self.secrets),
            fights: repairs.fights.iter().map(|fight| line(fight)).collect(),
            needs_run: repairs.needs_run,
        }
    }
}
