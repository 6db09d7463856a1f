//! Every way that a run can end short of Ready: its reason, its event, and when it is tried again.

use std::time::Duration;

use weir_api::KustomizationSpec;
use weir_apply::ApiError;
use weir_engine::{BuildError, ConnectError, RolloutError, SpecError};

use super::resource::KsRun;
use crate::owner::dependencies::Unmet;
use crate::owner::health::{HEALTH_CHECK_FAILED, NotHealthy};
use crate::owner::refusal::{self, DEPENDENCY_NOT_READY};
use crate::runtime::conditions::summarize;
use crate::runtime::notice::Severity;
use crate::runtime::schedule::Next;

const ARTIFACT_FAILED: &str = "ArtifactFailed";
const APPLY_FAILED: &str = "ReconciliationFailed";
const PRUNE_FAILED: &str = "PruneFailed";

pub(super) enum Failure {
    Spec(SpecError),
    AccessDenied(String),
    NoSource(String),
    SourceUnread(ApiError),
    NoArtifact,
    ArtifactGone,
    /// weir has just started, and will have the source's files in a moment.
    SourceFetching,
    Download(weir_source::Error),
    Dependency(String),
    /// A source or dependency is about to be ready, which is not worth a write.
    CatchingUp,
    Build(BuildError),
    Apply(RolloutError),
    Prune(RolloutError),
    /// A patch-only manifest has no object yet.
    AbsentObject(String),
    Unhealthy(String),
    /// The object whose change ended a health check.
    Interrupted(String),
    Unsaved(ApiError),
    /// The spec has changed since the run began, so nothing is deleted by the old one.
    Outdated,
    /// What a deleted Kustomization waits for. A trigger ends the wait.
    Finalizing(String),
    NoStandIn(ApiError),
}

impl From<SpecError> for Failure {
    fn from(error: SpecError) -> Self {
        Self::Spec(error)
    }
}

impl From<ConnectError> for Failure {
    fn from(error: ConnectError) -> Self {
        Self::Apply(error.into())
    }
}

impl From<Unmet> for Failure {
    fn from(unmet: Unmet) -> Self {
        match unmet {
            Unmet::CatchingUp => Self::CatchingUp,
            Unmet::Blocked(message) => Self::Dependency(message),
        }
    }
}

impl From<NotHealthy> for Failure {
    fn from(cause: NotHealthy) -> Self {
        match cause {
            NotHealthy::Failed(message) => Self::Unhealthy(message),
            NotHealthy::Interrupted(subject) => Self::Interrupted(subject),
            NotHealthy::Unsaved(error) => Self::Unsaved(error),
        }
    }
}

impl Failure {
    pub(super) fn history_reason(&self) -> Option<&'static str> {
        match self {
            Self::Apply(_) => Some(APPLY_FAILED),
            Self::Prune(_) => Some(PRUNE_FAILED),
            Self::Unhealthy(_) => Some(HEALTH_CHECK_FAILED),
            _ => None,
        }
    }

    pub(super) async fn report(
        self,
        run: &mut KsRun<'_>,
        spec: &KustomizationSpec,
        requeue: Duration,
    ) -> Next {
        let retry = match &self {
            Self::Build(error) if error.may_pass() => {
                Next::BackOff(spec.effective_retry_interval())
            }
            _ => Next::After(spec.effective_retry_interval()),
        };
        let retrying = format!("retrying in {}", weir_api::Duration(requeue));
        let (reason, lines) = match self {
            Self::Spec(error) => return refusal::bad_spec(run, &error).await,
            Self::AccessDenied(message) => return refusal::access_denied(run, &message).await,
            Self::SourceFetching | Self::CatchingUp | Self::Outdated => return Next::Postponed,
            Self::Finalizing(message) => return run.wait("Finalizing", &message, Next::Never),
            Self::NoSource(message) => return run.wait(ARTIFACT_FAILED, &message, retry),
            Self::SourceUnread(error) => {
                return run.wait(ARTIFACT_FAILED, &error.to_string(), Next::BackOff(requeue));
            }
            Self::NoArtifact => {
                return run.wait(
                    ARTIFACT_FAILED,
                    &format!("Source artifact not found, {retrying}"),
                    Next::After(requeue),
                );
            }
            Self::ArtifactGone => {
                let message = format!("Source is not ready, artifact not found, {retrying}");
                return run.wait(ARTIFACT_FAILED, &message, Next::After(requeue));
            }
            Self::Dependency(message) => return refusal::blocked(run, &message, requeue).await,
            Self::AbsentObject(message) => {
                run.event(Severity::Info, DEPENDENCY_NOT_READY, &message)
                    .await;
                return run.wait(DEPENDENCY_NOT_READY, &message, retry);
            }
            Self::Interrupted(subject) => {
                const REASON: &str = "HealthCheckCanceled";
                let notice = format!(
                    "Health checks canceled due to new reconciliation triggered by {subject}"
                );
                run.event(Severity::Info, REASON, &notice).await;
                return run.wait(
                    REASON,
                    &format!("New reconciliation triggered by {subject}"),
                    retry,
                );
            }
            Self::Unsaved(error) => {
                return run.wait(
                    APPLY_FAILED,
                    &format!("failed to update status: {error}"),
                    Next::BackOff(requeue),
                );
            }
            Self::NoStandIn(error) => (
                PRUNE_FAILED,
                vec![format!(
                    "cannot keep its objects for its successor: {error}"
                )],
            ),
            Self::Download(error) => (ARTIFACT_FAILED, vec![error.to_string()]),
            Self::Build(error) if error.is_missing_path() => {
                (ARTIFACT_FAILED, vec![error.to_string()])
            }
            Self::Build(error) => ("BuildFailed", vec![error.to_string()]),
            Self::Apply(error) => (APPLY_FAILED, error.lines().to_vec()),
            Self::Prune(error) => (PRUNE_FAILED, error.lines().to_vec()),
            Self::Unhealthy(message) => (HEALTH_CHECK_FAILED, vec![message]),
        };
        run.fail(reason, &summarize(&lines));
        run.event(Severity::Error, reason, &lines.join("\n")).await;
        retry
    }
}
