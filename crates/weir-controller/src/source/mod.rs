//! Sources: one reconciler for all kinds, which each implement only [`Fetch`](fetch::Fetch), and
//! the [`Sources`] from which their users get files.

mod download;
mod failure;
mod fetch;
mod git_repository;
mod location;
mod offers;
mod reconciler;
mod storage;

use std::convert::Infallible;
use std::sync::Arc;

use futures::future::select_all;
use weir_engine::Access;

pub(crate) use self::download::artifact_routes;
use self::fetch::Means;
pub(crate) use self::offers::{Offer, Sources, Unavailable};
use self::reconciler::reconcile_all;
pub(crate) use self::storage::Storage;

/// Reconciles every kind of source.
pub(crate) async fn supervise(sources: &Arc<Sources>, access: &Arc<Access>) -> Infallible {
    let means = Means {
        sources: sources.clone(),
        access: access.clone(),
    };
    select_all([reconcile_all::<git_repository::Git>(&means)])
        .await
        .0
}
