//! One run's work on one release. Each step adds its methods in a file of its own.

use weir_engine::release::{ActionError, Helm, Operation, Remedy, Situation, Wanted};
use weir_engine::{ReleaseRef, Settings};

use super::failure::Failure;
use super::memory::Memory;
use super::reconciler::ReleaseReconciler;
use super::resource::HrRun;
use super::waiting::Watcher;
use crate::runtime::conditions::{PROGRESSING, READY, Truth};

pub(super) struct Job<'j, 'r> {
    pub(super) reconciler: &'j ReleaseReconciler,
    pub(super) run: &'j mut HrRun<'r>,
    /// With its status as of the start of the run.
    pub(super) release: ReleaseRef<'j>,
    pub(super) memory: &'j mut Memory,
    pub(super) helm: Helm<'j>,
}

impl<'j, 'r> Job<'j, 'r> {
    pub(super) fn settings(&self) -> &'j Settings {
        &self.reconciler.context.config.engine
    }

    /// With its status as of now.
    pub(super) fn current(&self) -> ReleaseRef<'_> {
        ReleaseRef {
            status: &self.run.status,
            ..self.release
        }
    }

    pub(super) fn remedy(&self) -> Option<Remedy> {
        Remedy::active(self.current(), self.settings())
    }

    pub(super) fn situation<'s>(&'s self, wanted: &'s Wanted, is_forced: bool) -> Situation<'s> {
        Situation {
            release: self.current(),
            latest: self.helm.storage.latest(),
            wanted,
            is_forced,
            settings: self.settings(),
            now: k8s_openapi::jiff::Timestamp::now(),
        }
    }

    /// The release, and what sees its waits through.
    pub(super) fn split(&mut self) -> (&mut Helm<'j>, Watcher<'_, 'r>) {
        let watcher = Watcher::new(self.run, self.helm.mask.clone());
        (&mut self.helm, watcher)
    }

    /// That of the latest revision.
    pub(super) async fn operation(&mut self) -> Result<Option<Operation>, Failure> {
        self.helm.resume().await.map_err(|error| self.hitch(error))
    }

    /// An error after which the run goes on from the records as they are stored.
    pub(super) fn hitch(&self, error: impl Into<ActionError>) -> Failure {
        Failure::Hitch(self.helm.mask.hide(&error.into().to_string()))
    }

    /// Notes the action that is under way, for the next time that the status is saved.
    pub(super) fn announce(
        &mut self,
        action: &str,
        timeout: std::time::Duration,
        is_release: bool,
    ) {
        let message = format!(
            "Running '{action}' action with timeout of {}",
            weir_api::Duration(timeout)
        );
        self.run.enter_phase(&message);
        if is_release {
            self.run
                .conditions()
                .set(READY, Truth::Unknown, PROGRESSING, &message);
        }
    }

    pub(super) async fn save(&mut self) -> Result<(), Failure> {
        self.run.save().await.map_err(Failure::Unsaved)
    }
}
