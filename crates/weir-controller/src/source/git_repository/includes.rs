//! `include`: the files that a GitRepository takes from others.

use weir_api::{Artifact, GitRepository, GitRepositorySpec, kinds};
use weir_source::{Include, Snapshot};

use crate::runtime::decoded::Decoded;
use crate::runtime::run::Run;
use crate::runtime::watch_map::WatchMap;
use crate::source::failure::{Failure, Step};
use crate::source::location;
use crate::source::offers::{Sources, Unavailable};

#[derive(Default)]
pub(super) struct Includes {
    pub(super) artifacts: Vec<Artifact>,
    pub(super) parts: Vec<Include>,
}

pub(super) async fn gather(
    sources: &Sources,
    all: &WatchMap<Decoded<GitRepository>>,
    run: &mut Run<'_, GitRepository>,
    spec: &GitRepositorySpec,
) -> Result<Includes, Failure> {
    // Each round would copy the last one's artifact, and so start another.
    let cycle = all.cycle_through(&run.key, |key, repository| {
        let includes = repository.spec.iter().flat_map(|spec| &spec.include);
        includes
            .map(|include| key.resolve(None, &include.repository.name))
            .collect()
    });
    if let Some(cycle) = cycle {
        return Err(
            Step::Include.fails("NoArtifact", format!("the includes form a cycle: {cycle}"))
        );
    }
    let mut includes = Includes::default();
    for include in &spec.include {
        let name = &include.repository.name;
        let no_artifact = format!("no artifact available for include '{name}'");
        let offer = match sources
            .offer(
                &kinds::GIT_REPOSITORY,
                &run.key.resolve(None, name),
                run.triggers,
            )
            .await
        {
            Ok(offer) => offer,
            Err(Unavailable::Fetching) => return Err(Failure::Postponed),
            Err(Unavailable::NoArtifact { .. } | Unavailable::Lost(_)) => {
                return Err(Step::Include.fails("NoArtifact", no_artifact));
            }
            Err(Unavailable::Unread(error)) => {
                return Err(Step::Include.fails(
                    "NotFound",
                    format!("could not get resource for include '{name}': {error}"),
                ));
            }
        };
        let snapshot = sources.open(&offer, spec.timeout.0).await;
        let snapshot = snapshot.map_err(|error| {
            Step::Include.fails("NoArtifact", format!("{no_artifact}: {error}"))
        })?;
        includes.parts.push(part(include, snapshot));
        includes.artifacts.push(location::redacted(offer.artifact));
    }
    Ok(includes)
}

/// What `include` takes from the files of the source that it names.
pub(super) fn part(include: &weir_api::Include, snapshot: Snapshot) -> Include {
    let to_path = include.to_path.clone().filter(|path| !path.is_empty());
    Include {
        snapshot,
        from_path: include.from_path.clone().unwrap_or_default(),
        to_path: to_path.unwrap_or_else(|| include.repository.name.clone()),
    }
}
