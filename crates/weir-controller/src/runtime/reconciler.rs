//! What a kind implements to be reconciled.

use weir_api::FluxResource;

use crate::runtime::decoded::Decoded;
use crate::runtime::queue::Urgency;
use crate::runtime::run::{Run, Triggers};
use crate::runtime::schedule::Next;
use crate::runtime::watch_map::Key;

pub(crate) type Spec<K> = <K as FluxResource>::Spec;

/// Why a task woke.
#[derive(Clone, Copy)]
pub(crate) enum Wake {
    Timer,
    Change,
}

/// The steps of a run that differ by kind.
pub(crate) trait Reconciler: Send + Sync + 'static {
    type Kind: FluxResource;
    /// What a task keeps from one run to the next.
    type Memory: Default + Send + Sync;

    /// Whether a run that makes no progress lets another start beside it.
    const YIELDS_WHEN_STALLED: bool = false;

    /// Whether a resource with this status has objects to clean up.
    fn manages_objects(_status: &<Self::Kind as FluxResource>::Status) -> bool {
        false
    }

    /// Decides the place of a run in the queue, and tells `triggers` what would change that.
    fn triage(
        &self,
        _object: &Decoded<Self::Kind>,
        _memory: &Self::Memory,
        wake: Wake,
        _triggers: &mut Triggers,
    ) -> impl Future<Output = Urgency> + Send {
        std::future::ready(match wake {
            Wake::Timer => Urgency::Routine,
            Wake::Change => Urgency::Changed,
        })
    }

    /// Waits until there is work between runs. It may be cancelled.
    fn until_chore(
        &self,
        _object: &Decoded<Self::Kind>,
        _memory: &Self::Memory,
    ) -> impl Future<Output = ()> + Send {
        std::future::pending()
    }

    /// Does that work, and says whether it calls for a run. The status is not saved.
    fn do_chore(
        &self,
        _run: &mut Run<'_, Self::Kind>,
        _spec: &Spec<Self::Kind>,
        _memory: &mut Self::Memory,
    ) -> impl Future<Output = bool> + Send {
        std::future::ready(false)
    }

    fn reconcile(
        &self,
        run: &mut Run<'_, Self::Kind>,
        spec: &Spec<Self::Kind>,
        memory: &mut Self::Memory,
    ) -> impl Future<Output = Next> + Send;

    /// Called whenever the watch has brought news, or a whole list.
    fn synced(&self) {}

    /// Sees the status that a run ends with.
    fn review(&self, _run: &mut Run<'_, Self::Kind>) {}

    /// Called after every run that was not postponed, once its status is written.
    fn conclude(&self, _key: &Key, _memory: &Self::Memory) {}

    /// Runs in place of `reconcile` while the resource is suspended.
    fn rest(&self, run: &mut Run<'_, Self::Kind>);

    /// Follows `rest`, and gets back what others need of a suspended resource and a restart lost.
    fn recover(
        &self,
        _run: &mut Run<'_, Self::Kind>,
        _spec: &Spec<Self::Kind>,
        _memory: &mut Self::Memory,
    ) -> impl Future<Output = Next> + Send {
        std::future::ready(Next::Never)
    }

    /// Cleans up for a deleted resource, or says when to try again.
    fn finalize(
        &self,
        _run: &mut Run<'_, Self::Kind>,
        _spec: &Spec<Self::Kind>,
        _memory: &mut Self::Memory,
    ) -> impl Future<Output = Result<(), Next>> + Send {
        std::future::ready(Ok(()))
    }

    /// Called when a resource is no longer watched.
    fn forget(&self, _key: &Key) {}
}
