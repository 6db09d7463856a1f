//! The Kustomizations of a cluster and their sources, as the engine's caller shows them.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use weir_api::Kustomization;
use weir_apply::Owner;
use weir_source::Snapshot;

use crate::KustomizationRef;

/// How long a prune waits for another's source, build or cluster. It then holds what that one may
/// declare, and deletes the rest.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// Ends when something has changed. Clones end together.
pub type News = Shared<BoxFuture<'static, ()>>;

/// A Kustomization of a [`FleetView`].
pub trait AsKustomization: Send + Sync {
    /// `None` if it cannot be decoded.
    fn kustomization(&self) -> Option<KustomizationRef<'_>>;
}

impl AsKustomization for Kustomization {
    fn kustomization(&self) -> Option<KustomizationRef<'_>> {
        Some(self.into())
    }
}

/// What a source has to offer.
#[derive(Clone)]
pub enum Files {
    /// Its current files.
    At(Snapshot),
    /// There is no such source.
    Missing,
    /// It has no artifact, or one that is not to be used.
    Absent,
    /// It is being fetched.
    Pending,
    /// It has files that cannot be had, at this revision if that is known.
    Unavailable(Option<String>),
}

/// The Kustomizations that may want the same objects, in every shard, and their sources.
pub trait FleetView: Send + Sync {
    /// All of them, as they are now.
    fn members(&self) -> Vec<Arc<dyn AsKustomization>>;

    /// One of them, as it is now.
    fn member(&self, name: &Owner) -> Option<Arc<dyn AsKustomization>>;

    /// Whether a Kustomization may use the source that it names.
    fn admits(&self, kustomization: KustomizationRef<'_>) -> bool;

    /// The files of its source, and news of others. It answers within a few [`PATIENCE`].
    fn files<'a>(
        &'a self,
        kustomization: KustomizationRef<'a>,
    ) -> BoxFuture<'a, (Files, Option<News>)>;

    /// Ends when the member of this name no longer has the spec, fate and inventory of `seen`.
    fn until_changed(
        &self,
        _name: &Owner,
        _seen: Option<Arc<dyn AsKustomization>>,
    ) -> BoxFuture<'static, ()> {
        std::future::pending().boxed()
    }
}
