//! Drift from a release's stored manifest. Unlike a plan, it never writes only to own a field.

use std::fmt;

use serde_json::Value;

use super::{Verified, differs, raced};
use crate::applier::ATTEMPTS;
use crate::cluster::DryRun;
use crate::error::Cause;
use crate::fields::{self, is_applied_by};
use crate::ownership::Mark;
use crate::{Action, ApiError, Applier, Error, Manifest, ObjectRef, ignore, merge_patch};

/// An object that is not as its manifest says.
pub struct Drift {
    manifest: Manifest,
    /// What it is, and what it should be, if it exists.
    states: Option<[Value; 2]>,
    /// The manifest, with the ignored fields as they are.
    body: Value,
}

impl Drift {
    /// The object.
    pub fn object(&self) -> &ObjectRef {
        &self.manifest.object
    }

    /// What it is and what it should be, with their secrets, unless it was removed.
    pub fn into_states(self) -> Option<[Value; 2]> {
        self.states
    }
}

/// It names the fields, and shows no value.
impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_NAMED: usize = 4;
        let Some([live, wanted]) = &self.states else {
            return write!(f, "{} removed", self.object());
        };
        let patch = json_patch::diff(live, wanted);
        let paths = patch.iter().map(|operation| operation.path().as_str());
        let is_bookkeeping = |path: &&str| {
            let kept = ["/metadata/managedFields", "/metadata/generation", "/status"];
            kept.iter().any(|prefix| path.starts_with(prefix))
        };
        let paths = Vec::from_iter(paths.filter(|path| !is_bookkeeping(path)));
        let more = if paths.len() > MOST_NAMED {
            ", …"
        } else {
            ""
        };
        let named = paths[..paths.len().min(MOST_NAMED)].join(", ");
        write!(f, "{} changed ({named}{more})", self.object())
    }
}

impl Applier {
    /// Compares one object, unless the ledger is sure of it. From then on the ledger raises its
    /// alarm when the object changes.
    pub async fn find_drift(&self, manifest: Manifest) -> Result<Option<Drift>, Error> {
        let mut whole = self.options.ignore.iter();
        let is_exempt = self.sees(Mark::NoDrift, &manifest.body)
            || manifest.deletes_itself()
            || whole
                .any(|rule| rule.paths.contains(&String::new()) && (rule.covers)(&manifest.body));
        if is_exempt {
            return Ok(None);
        }
        if let Some(ledger) = self.ledger() {
            if ledger
                .recall(&manifest)
                .is_some_and(|it| it.action == Action::Unchanged)
            {
                return Ok(None);
            }
            ledger.follow_to_apply(&manifest.object).await;
        }
        match self.compare_stored(&manifest).await {
            Ok(found) => Ok(found.map(|(states, body)| Drift {
                manifest,
                states,
                body,
            })),
            Err(error) => {
                self.ledger()
                    .inspect(|ledger| ledger.disown(&manifest.object));
                Err(Cause::DryRun(error).about(&manifest.object))
            }
        }
    }

    async fn compare_stored(
        &self,
        manifest: &Manifest,
    ) -> Result<Option<(Option<[Value; 2]>, Value)>, ApiError> {
        let (object, mut attempts) = (&manifest.object, 1..ATTEMPTS);
        loop {
            let mut body = manifest.body.clone();
            let Some(live) = self.cluster.get(object).await? else {
                self.ledger().inspect(|ledger| ledger.disown(object));
                return Ok(Some((None, body)));
            };
            if self.sees(Mark::NoDrift, &live) {
                self.expect(manifest, &live, Action::Unchanged);
                return Ok(None);
            }
            ignore::yield_ignored(&self.options.ignore, &mut body, &live, self.manager());
            let wanted = (self
                .cluster
                .apply(object, &body, self.manager(), DryRun::Yes))
            .await?;
            if raced(&live, &wanted) && attempts.next().is_some() {
                continue;
            }
            let wanted = match self.has_overridden_fields(&live) {
                true => self.without_taken_fields(&body, wanted),
                false => wanted,
            };
            let has_drifted = differs(&live, &wanted);
            let action = if has_drifted {
                Action::Skipped
            } else {
                Action::Unchanged
            };
            self.expect(manifest, &live, action);
            return Ok(has_drifted.then_some((Some([live, wanted]), body)));
        }
    }

    /// Puts an object back. One that is written client-side stays so, or later upgrades would leave fields behind.
    pub async fn correct(&self, drift: &Drift) -> Result<(), Error> {
        let (object, manager) = (drift.object(), self.manager());
        let written = match &drift.states {
            Some([live, _]) if self.has_overridden_fields(live) && self.has_applied(live) => {
                let take_over = async {
                    self.take_over(object, &drift.body).await?;
                    self.cluster
                        .apply(object, &drift.body, manager, DryRun::No)
                        .await
                };
                take_over.await
            }
            Some([live, wanted]) if !self.has_applied(live) => {
                let mut wanted = wanted.clone();
                wanted["metadata"]["managedFields"] = live["metadata"]["managedFields"].clone();
                let patch = merge_patch::between(live, &wanted);
                self.cluster.merge(live, patch, manager).await
            }
            _ => {
                self.cluster
                    .apply(object, &drift.body, manager, DryRun::No)
                    .await
            }
        };
        if let Some(ledger) = self.ledger() {
            ledger.strike(object, written.is_err());
        }
        let written = written.map_err(|error| Cause::Apply(error).about(object))?;
        self.expect(&drift.manifest, &written, Action::Unchanged);
        Ok(())
    }

    fn has_overridden_fields(&self, live: &Value) -> bool {
        fields::entries(live).any(|entry| self.overrides(entry))
    }

    fn has_applied(&self, live: &Value) -> bool {
        fields::entries(live).any(|entry| is_applied_by(entry, self.manager()))
    }

    /// `Skipped` stands for drift that is known, and need not raise the alarm again.
    fn expect(&self, manifest: &Manifest, live: &Value, action: Action) {
        let verified = Verified {
            action,
            uid: None,
            usable: true,
            // Without a generation, only the version tells of an edit to a field that is not applied.
            has_borrowed_fields: live["metadata"].get("generation").is_none()
                && (action != Action::Unchanged || !self.has_applied(live)),
            warnings: Vec::new(),
        };
        if let Some(ledger) = self.ledger() {
            ledger.record(manifest, live, verified);
        }
    }
}
