//! Says what an upgrade would change, though nothing calls for one.

use weir_release::Finding;

use super::action::Goal;
use super::job::Job;
use super::resource::{CHART_EDITED, CLUSTER_CHANGED};
use crate::owner::side_condition;

/// What a render has shown, so that one change in the cluster makes one comparison.
pub(super) struct Comparison {
    record: String,
    changed: Vec<Finding>,
    differs: bool,
}

impl Job<'_, '_> {
    /// For a release that is in sync.
    pub(super) async fn report_unreleased(&mut self, goal: &Goal) {
        let is_edited = self.situation(&goal.wanted, false).has_unreleased_edits();
        let edits = is_edited.then(|| {
            "the chart's files have changed and its version has not, so they are not released"
                .to_owned()
        });
        side_condition::report(
            self.run,
            CHART_EDITED,
            "VersionUnchanged",
            edits.as_slice(),
            true,
        )
        .await;
        let causes = match is_edited {
            true => Some(Vec::new()),
            false => Box::pin(self.unreleased_findings(goal)).await,
        };
        let Some(causes) = causes else { return };
        let message = (!causes.is_empty()).then(|| {
            self.helm.mask.hide(&format!(
                "the chart would give other objects now, since it reads {}; `flux reconcile hr {} --force` releases them",
                causes.join(", "),
                self.release.name()
            ))
        });
        side_condition::report(
            self.run,
            CLUSTER_CHANGED,
            "RenderDiffers",
            message.as_slice(),
            false,
        )
        .await;
    }

    /// What has changed in the cluster, if the chart's objects change with it. `None` if that cannot be told now.
    async fn unreleased_findings(&mut self, goal: &Goal) -> Option<Vec<String>> {
        let is_asked = self.run.object.awaits_answer();
        let changed = self.helm.changed_findings(is_asked).await.ok()?;
        let causes = Vec::from_iter(changed.iter().map(|it| it.question.to_string()));
        if causes.is_empty() {
            self.memory.comparison = None;
            return Some(causes);
        }
        let record = self.helm.storage.latest()?.uid().to_owned();
        let known = self.memory.comparison.as_ref();
        let differs = match known.filter(|it| it.record == record && it.changed == changed) {
            Some(known) => known.differs,
            None => {
                let chart = self.chart(goal).await.ok()?;
                match Box::pin(self.helm.proves_equal(&chart, &goal.wanted)).await {
                    Err(error) if error.is_transient() => return None,
                    is_equal => matches!(is_equal, Ok(false)),
                }
            }
        };
        self.memory.comparison = Some(Box::new(Comparison {
            record,
            changed,
            differs,
        }));
        Some(if differs { causes } else { Vec::new() })
    }
}
