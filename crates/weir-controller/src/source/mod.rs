//! Sources: one reconciler for all kinds, which each implement only [`Fetch`](fetch::Fetch), and
//! the [`Sources`] from which their users get files.

mod bucket;
mod content;
mod download;
mod failure;
mod fetch;
mod git_repository;
mod helm_chart;
mod helm_repository;
mod location;
mod means;
mod oci_repository;
mod offers;
mod reconciler;
mod signatures;
mod standing;
mod storage;

use std::convert::Infallible;
use std::sync::Arc;

use futures::future::select_all;
use weir_engine::Access;

pub(crate) use self::download::artifact_routes;
use self::means::Means;
pub(crate) use self::offers::{Announcement, Offer, Sources, Unavailable};
use self::reconciler::reconcile_all;
pub(crate) use self::standing::{Obstacle, chart_request};
pub(crate) use self::storage::Storage;

/// Reconciles every kind of source.
pub(crate) async fn supervise(sources: &Arc<Sources>, access: &Arc<Access>) -> Infallible {
    let means = Means::new(sources, access);
    let kinds = [
        reconcile_all::<bucket::Buckets>(&means),
        reconcile_all::<git_repository::Git>(&means),
        reconcile_all::<helm_chart::Charts>(&means),
        reconcile_all::<helm_repository::Indexes>(&means),
        reconcile_all::<oci_repository::Oci>(&means),
    ];
    // Only now that the old artifacts are forgotten, or one would be applied over a newer revision.
    sources.set_builtin(true);
    select_all(kinds).await.0
}
