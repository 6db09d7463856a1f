//! Every way that a run can end with no action's outcome: its reason, its event, and when it is tried again.

use std::time::Duration;

use weir_apply::ApiError;
use weir_engine::SpecError;
use weir_engine::release::{ChartError, WantedError};

use super::chart_source::NoChart;
use super::resource::HrRun;
use crate::Config;
use crate::owner::dependencies::Unmet;
use crate::owner::refusal;
use crate::runtime::notice::Severity;
use crate::runtime::schedule::Next;

const ARTIFACT_FAILED: &str = "ArtifactFailed";
const RECONCILE_ERROR: &str = "ReconcileError";
/// An action that is under way should not lie still for long.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub(super) enum Failure {
    Spec(SpecError),
    Template(ApiError),
    Dependency(String),
    Source(NoChart),
    Chart(ChartError),
    Values(WantedError),
    /// With its reason and a message that has no secret. It is tried again, ever less often.
    Step(&'static str, String),
    /// An action is pending, and goes on in a moment.
    Hitch(String),
    /// Someone else has the release. A trigger ends the wait.
    Taken(&'static str, String),
    /// What a deleted HelmRelease waits for. A trigger ends the wait.
    Finalizing(String),
    Unsaved(ApiError),
    /// Something newer is due, or about to be, which is not worth a write.
    Superseded,
}

impl From<SpecError> for Failure {
    fn from(error: SpecError) -> Self {
        Self::Spec(error)
    }
}

impl From<NoChart> for Failure {
    fn from(cause: NoChart) -> Self {
        Self::Source(cause)
    }
}

impl From<Unmet> for Failure {
    fn from(unmet: Unmet) -> Self {
        match unmet {
            Unmet::CatchingUp => Self::Superseded,
            Unmet::Blocked(message) => Self::Dependency(message),
        }
    }
}

impl Failure {
    pub(super) async fn report(self, run: &mut HrRun<'_>, config: &Config) -> Next {
        let lacks_input = match &self {
            Self::Source(cause) => !matches!(cause, NoChart::Denied(_) | NoChart::Fetching),
            other => matches!(
                other,
                Self::Dependency(_) | Self::Chart(_) | Self::Values(_)
            ),
        };
        let next = self.tell(run, config).await;
        if lacks_input {
            run.enter_phase("Fulfilling prerequisites");
        }
        next
    }

    async fn tell(self, run: &mut HrRun<'_>, config: &Config) -> Next {
        let requeue = config.requeue_dependency;
        let (reason, message) = match self {
            Self::Spec(error) => return refusal::bad_spec(run, &error).await,
            Self::Dependency(message) => return refusal::blocked(run, &message, requeue).await,
            Self::Source(NoChart::Denied(message)) => {
                return refusal::access_denied(run, &message).await;
            }
            Self::Superseded | Self::Source(NoChart::Fetching) => return Next::Postponed,
            Self::Source(NoChart::Unread(error)) => {
                let message = format!("could not get Source object: {error}");
                return run.wait(ARTIFACT_FAILED, &message, Next::BackOff(requeue));
            }
            Self::Source(NoChart::Awaited(message) | NoChart::Failed(message)) => {
                return run.wait("SourceNotReady", &message, Next::After(requeue));
            }
            Self::Source(NoChart::Lost) => {
                let message = format!(
                    "Source not ready: artifact not found. Retrying in {}",
                    weir_api::Duration(requeue)
                );
                return run.wait(ARTIFACT_FAILED, &message, Next::After(requeue));
            }
            Self::Hitch(message) => {
                return run.wait(RECONCILE_ERROR, &message, Next::BackOff(LONGEST_PAUSE));
            }
            Self::Taken(reason, message) => return run.wait(reason, &message, Next::Never),
            Self::Finalizing(message) => return run.wait("Finalizing", &message, Next::Never),
            Self::Unsaved(error) => {
                let message = format!("failed to update status: {error}");
                return run.wait(RECONCILE_ERROR, &message, Next::BackOff(LONGEST_PAUSE));
            }
            Self::Template(error) => (
                "HelmChartSyncErr",
                format!("cannot write its HelmChart: {error}"),
            ),
            Self::Chart(error @ (ChartError::Read(_) | ChartError::Load(_))) => {
                (ARTIFACT_FAILED, error.to_string())
            }
            Self::Chart(error) => ("ChartMutateError", error.to_string()),
            Self::Values(error) => ("ValuesError", error.to_string()),
            Self::Step(reason, message) => (reason, message),
        };
        run.fail(reason, &message);
        run.event(Severity::Error, reason, &message).await;
        Next::BackOff(Duration::MAX)
    }
}
