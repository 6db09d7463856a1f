//! What differs between the kinds of source: how one is fetched, and how that is worded.

use weir_api::{Artifact, SourceResource};

use super::content::Content;
use super::failure::{Failure, Step};
use super::means::Means;
use crate::runtime::decoded::Decoded;
use crate::runtime::reconciler::Spec;
use crate::runtime::run::Run;
use crate::runtime::watch_map::WatchMap;

/// One kind of source. Storage, Ready, events and timing are the reconciler's.
pub(super) trait Fetch: Send + Sync + 'static {
    type Kind: SourceResource;
    /// What one source keeps from one fetch to the next.
    type Memory: Default + Send + Sync;

    /// The name of the file in `status.url`.
    const ALIAS: &str = "latest.tar.gz";

    /// `all` has the sources of its kind.
    fn new(means: Means, all: WatchMap<Decoded<Self::Kind>>) -> Self;

    /// Gets what the spec asks for now. It sets the status fields that describe the artifact last,
    /// when nothing more can fail.
    fn fetch(
        &self,
        run: &mut Run<'_, Self::Kind>,
        spec: &Spec<Self::Kind>,
        memory: &mut Self::Memory,
    ) -> impl Future<Output = Result<Fetched, Failure>> + Send;

    /// Gets again what the status names, whose file went with the last process, for a source that
    /// is suspended or whose newest revision is refused.
    /// A server that keeps no history has that only for as long as nothing changes there.
    fn restore(
        &self,
        run: &mut Run<'_, Self::Kind>,
        spec: &Spec<Self::Kind>,
        announced: &Artifact,
    ) -> impl Future<Output = Result<Fetched, Failure>> + Send {
        async move {
            let status = run.status.clone();
            let fetched = self.fetch(run, spec, &mut Self::Memory::default()).await;
            run.status = status;
            fetched?.only_if(|content| content.revision == announced.revision)
        }
    }
}

/// The result of a fetch.
#[derive(Clone)]
pub(super) struct Fetched {
    pub(super) content: Content,
    pub(super) wording: Wording,
}

impl Fetched {
    /// For a restore, which must not publish anything new.
    pub(super) fn only_if(
        self,
        is_as_before: impl FnOnce(&Content) -> bool,
    ) -> Result<Self, Failure> {
        const LOST: &str = "cannot restore the artifact, since what it was made from has changed; resume this source";
        match is_as_before(&self.content) {
            true => Ok(self),
            false => Err(Step::Fetch.fails("NoArtifact", LOST)),
        }
    }
}

/// In Flux's words for the kind.
#[derive(Clone)]
pub(super) struct Wording {
    /// In place of the usual reasons of Ready and of the events for an artifact.
    pub(super) reason: Option<&'static str>,
    /// The message of Ready.
    pub(super) ready: String,
    /// That of the event for a new artifact.
    pub(super) stored: String,
    /// The reason and the message of the event for an unchanged one.
    pub(super) unchanged: (&'static str, String),
}

impl Wording {
    /// What all kinds but GitRepository have in common.
    pub(super) fn new(revision: &str, ready: String, stored: String) -> Self {
        let unchanged = format!("artifact up-to-date with remote revision: '{revision}'");
        Self {
            reason: None,
            ready,
            stored,
            unchanged: ("ArtifactUpToDate", unchanged),
        }
    }
}
