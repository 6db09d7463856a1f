//! What differs between the kinds of source: how one is fetched, and how that is worded.

use std::sync::Arc;

use weir_api::{Artifact, FluxResource, LocalReference, SourceResource};
use weir_engine::Access;
use weir_source::{Cache, SecretData};

use super::failure::{Failure, Step};
use super::offers::Sources;
use super::storage::{Content, Stored};
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::reconciler::Spec;
use crate::runtime::run::{Run, subject};
use crate::runtime::watch_map::{Key, WatchMap};

/// One kind of source. Storage, Ready, events and timing are the reconciler's.
pub(super) trait Fetch: Send + Sync + 'static {
    type Kind: SourceResource;

    /// `all` has the sources of its kind.
    fn new(means: Means, all: WatchMap<Decoded<Self::Kind>>) -> Self;

    /// Gets what the spec asks for now. `last` is what this process has stored for the source.
    /// It sets the kind's own fields of the status last, when nothing more can fail.
    fn fetch(
        &self,
        run: &mut Run<'_, Self::Kind>,
        spec: &Spec<Self::Kind>,
        last: Option<&Stored>,
    ) -> impl Future<Output = Result<Fetched, Failure>> + Send;

    /// Gets again what the status of a suspended source names. Its files went with the last process.
    fn restore(
        &self,
        run: &mut Run<'_, Self::Kind>,
        spec: &Spec<Self::Kind>,
        announced: &Artifact,
    ) -> impl Future<Output = Result<Fetched, Failure>> + Send;
}

/// The result of a fetch.
pub(super) struct Fetched {
    pub(super) content: Content,
    pub(super) wording: Wording,
}

/// In Flux's words for the kind.
pub(super) struct Wording {
    /// The message of Ready.
    pub(super) ready: String,
    /// That of the event for a new artifact.
    pub(super) stored: String,
    /// The reason and the message of the event for an unchanged one.
    pub(super) unchanged: (&'static str, String),
}

/// What every kind fetches with.
#[derive(Clone)]
pub(super) struct Means {
    pub(super) sources: Arc<Sources>,
    pub(super) access: Arc<Access>,
}

impl Means {
    pub(super) fn context(&self) -> &Arc<Context> {
        &self.sources.context
    }

    /// The cache, and the name of this source's entry in it.
    pub(super) fn cache<K: FluxResource>(&self, key: &Key) -> (Arc<Cache>, String) {
        (self.sources.cache.clone(), subject::<K>(key))
    }

    /// The entries of the Secret with credentials that a source names, if it names one.
    pub(super) async fn credentials(
        &self,
        source: &Key,
        reference: &Option<LocalReference>,
    ) -> Result<Option<SecretData>, Failure> {
        let Some(LocalReference { name }) = reference else {
            return Ok(None);
        };
        let namespace = &source.namespace;
        let secret = self.access.configs.secret(namespace, name).await;
        secret.map(Some).map_err(|error| {
            let message = format!("failed to get secret '{namespace}/{name}': {error}");
            Step::Fetch.fails("AuthenticationFailed", message)
        })
    }
}
