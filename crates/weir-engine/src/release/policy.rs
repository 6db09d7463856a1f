//! What a spec says of each action, and of what follows a failure, with its defaults.

use std::time::Duration;

use weir_api::{
    CrdsPolicy, HelmReleaseSpec, ReleaseAction, RemediationStrategy, ServerSideApplyMode,
};
use weir_release::{Action, ApplyMethod};

use super::ReleaseRef;
use crate::Settings;

/// The settings of one action.
#[derive(Clone, Copy)]
pub struct Policy {
    /// The limit on each wait and each hook.
    pub timeout: Duration,
    /// Whether it waits for its objects.
    pub waits: bool,
    /// Whether a failure deletes the objects that it created.
    pub cleans_up: bool,
    pub(super) waits_for_jobs: bool,
    pub(super) runs_hooks: bool,
    pub(super) forces: bool,
    pub(super) adopts: bool,
    pub(super) checks_values: bool,
    pub(super) crds: CrdsPolicy,
    server_side: ServerSideApplyMode,
}

impl Policy {
    pub(super) fn of(action: Action, spec: &HelmReleaseSpec, settings: &Settings) -> Self {
        let (install, upgrade) = (&spec.install, &spec.upgrade);
        let (rollback, uninstall) = (&spec.rollback, &spec.uninstall);
        let of_uninstall = Self {
            timeout: spec.effective_timeout(uninstall.timeout),
            waits: !uninstall.disable_wait,
            cleans_up: false,
            waits_for_jobs: false,
            runs_hooks: !uninstall.disable_hooks,
            forces: false,
            adopts: true,
            checks_values: false,
            crds: CrdsPolicy::Skip,
            server_side: ServerSideApplyMode::Enabled,
        };
        match action {
            Action::Install => Self {
                timeout: spec.effective_timeout(install.timeout),
                waits: !install.disable_wait,
                cleans_up: false,
                waits_for_jobs: !install.disable_wait_for_jobs,
                runs_hooks: !install.disable_hooks,
                forces: false,
                adopts: !install.disable_take_ownership,
                checks_values: !install.disable_schema_validation,
                crds: install.crds,
                server_side: match install
                    .server_side_apply
                    .unwrap_or(!settings.helm3_defaults)
                {
                    true => ServerSideApplyMode::Enabled,
                    false => ServerSideApplyMode::Disabled,
                },
            },
            Action::Upgrade => Self {
                timeout: spec.effective_timeout(upgrade.timeout),
                waits: !upgrade.disable_wait,
                cleans_up: upgrade.cleanup_on_fail,
                waits_for_jobs: !upgrade.disable_wait_for_jobs,
                runs_hooks: !upgrade.disable_hooks,
                forces: upgrade.force,
                adopts: !upgrade.disable_take_ownership,
                checks_values: !upgrade.disable_schema_validation,
                crds: upgrade.crds,
                server_side: upgrade.server_side_apply,
            },
            Action::Rollback => Self {
                timeout: spec.effective_timeout(rollback.timeout),
                waits: !rollback.disable_wait,
                cleans_up: rollback.cleanup_on_fail,
                waits_for_jobs: !rollback.disable_wait_for_jobs,
                runs_hooks: !rollback.disable_hooks,
                forces: rollback.force,
                server_side: rollback.server_side_apply,
                ..of_uninstall
            },
            Action::Uninstall | Action::UninstallRemediation => of_uninstall,
        }
    }

    /// How objects are written, given how the revision that it starts from wrote them.
    pub(super) fn method(self, before: Option<ApplyMethod>) -> ApplyMethod {
        match self.server_side {
            ServerSideApplyMode::Enabled => ApplyMethod::ServerSide,
            ServerSideApplyMode::Disabled => ApplyMethod::ClientSide,
            ServerSideApplyMode::Auto => before.unwrap_or(ApplyMethod::ClientSide),
        }
    }
}

/// What follows a failure of an install or an upgrade.
#[derive(Clone, Copy)]
pub struct Remedy {
    /// Which of the two.
    pub action: ReleaseAction,
    /// How often it has failed since anything changed.
    pub failures: i64,
    /// Whether it is undone by an uninstall, and not by a rollback.
    pub uninstalls: bool,
    /// Whether a revision with a failed test stands.
    pub ignores_tests: bool,
    /// With this, nothing is undone, and it is tried again after this pause.
    pub retry_after: Option<Duration>,
    pub(super) undoes_last: bool,
    pub(super) retries: i64,
}

impl Remedy {
    /// That of the action that was last tried.
    pub fn active(release: ReleaseRef<'_>, settings: &Settings) -> Option<Self> {
        let action = release.status.last_attempted_release_action?;
        Some(Self::of(action, release, settings))
    }

    /// That of an action.
    pub fn of(action: ReleaseAction, release: ReleaseRef<'_>, settings: &Settings) -> Self {
        const DEFAULT_PAUSE: Duration = Duration::from_mins(5);
        let (spec, status) = (release.spec, release.status);
        let retry_after = |strategy: &Option<weir_api::ActionStrategy>| match strategy {
            Some(strategy) => strategy.effective_retry_interval(),
            None => settings.retries_by_default.then_some(DEFAULT_PAUSE),
        };
        let (install, upgrade) = (&spec.install.remediation, &spec.upgrade.remediation);
        match action {
            ReleaseAction::Install => Self {
                action,
                failures: status.install_failures,
                uninstalls: true,
                ignores_tests: install
                    .ignore_test_failures
                    .unwrap_or(spec.test.ignore_failures),
                retry_after: retry_after(&spec.install.strategy),
                undoes_last: install.remediate_last_failure.unwrap_or(false),
                retries: install.retries,
            },
            ReleaseAction::Upgrade => Self {
                action,
                failures: status.upgrade_failures,
                uninstalls: upgrade.strategy == RemediationStrategy::Uninstall,
                ignores_tests: upgrade
                    .ignore_test_failures
                    .unwrap_or(spec.test.ignore_failures),
                retry_after: retry_after(&spec.upgrade.strategy),
                undoes_last: upgrade
                    .remediate_last_failure
                    .unwrap_or(upgrade.retries > 0),
                retries: upgrade.retries,
            },
        }
    }

    /// Whether no try is left.
    pub fn is_exhausted(self) -> bool {
        self.retry_after.is_none() && self.retries >= 0 && self.failures > self.retries
    }
}
