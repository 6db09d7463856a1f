//! The source that a Kustomization names, and why it may have no files to offer.

use tokio::time::Instant;
use weir_engine::KustomizationRef;

use super::failure::Failure;
use super::resource::KsRun;
use crate::Config;
use crate::owner::dependencies::QUICK_RUN;
use crate::owner::refusal;
use crate::runtime::watch_map::Key;
use crate::source::{Offer, Sources, Unavailable};

pub(super) async fn offer(
    sources: &Sources,
    config: &Config,
    run: &mut KsRun<'_>,
    kustomization: KustomizationRef<'_>,
    first_run: Instant,
) -> Result<Offer, Failure> {
    let source = &kustomization.spec.source_ref;
    let key = source_key(config, kustomization)?;
    let offer = sources.offer(source.kind.kind(), &key, run.triggers).await;
    let (cause, kind) = match offer {
        Ok(offer) => return Ok(offer),
        Err(cause) => (cause, source.kind.kind()),
    };
    Err(match cause {
        Unavailable::Unread(error) if error.code() == Some(404) => {
            let hint = Box::pin(sources.suggest_for(kind, &key)).await;
            Failure::NoSource(format!(
                "{}.{} {:?} not found{hint}",
                kind.name,
                kind.group(),
                key.name
            ))
        }
        Unavailable::Unread(error) => Failure::SourceUnread(error),
        // A new source is most often about to be fetched.
        Unavailable::NoArtifact { .. }
            if kustomization.status.conditions.is_empty() && first_run.elapsed() < QUICK_RUN =>
        {
            let subject = format!("{}/{key}", kind.name);
            run.triggers.add(subject, tokio::time::sleep(QUICK_RUN));
            Failure::CatchingUp
        }
        Unavailable::NoArtifact { .. } => Failure::NoArtifact,
        Unavailable::Lost(_) => Failure::ArtifactGone,
        Unavailable::Fetching => Failure::SourceFetching,
    })
}

/// The source that a Kustomization names, unless the flags forbid it.
pub(super) fn source_key(
    config: &Config,
    kustomization: KustomizationRef<'_>,
) -> Result<Key, Failure> {
    let (own, source) = (
        Key::of(kustomization.metadata),
        &kustomization.spec.source_ref,
    );
    let key = own.resolve(source.namespace.as_deref(), &source.name);
    match refusal::of_source(config, &own, source.kind.kind(), &key) {
        Some(message) => Err(Failure::AccessDenied(message)),
        None => Ok(key),
    }
}
