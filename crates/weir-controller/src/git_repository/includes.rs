//! `include`: the files that a GitRepository takes from others.

use weir_api::{Artifact, GitRepositorySpec, SourceKind};
use weir_source::{Include, Snapshot};

use super::failure::{Failure, Step};
use super::{Fetcher, GitRun, location};
use crate::sources::Unavailable;

#[derive(Default)]
pub(super) struct Includes {
    pub(super) artifacts: Vec<Artifact>,
    pub(super) parts: Vec<Include>,
}

impl Fetcher {
    /// None while one of them is being fetched for the first time since weir started.
    pub(super) async fn includes(
        &self,
        run: &mut GitRun<'_>,
        spec: &GitRepositorySpec,
    ) -> Result<Option<Includes>, Failure> {
        // Each round would copy the last one's artifact, and so start another.
        let cycle = self
            .repositories
            .cycle_through(&run.key, |key, repository| {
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
            let offer = match self
                .sources
                .offer(
                    SourceKind::GitRepository,
                    &run.key.resolve(None, name),
                    run.triggers,
                )
                .await
            {
                Ok(offer) => offer,
                Err(Unavailable::Fetching) => return Ok(None),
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
            let snapshot = self.sources.open(&offer, spec.timeout.0).await;
            let snapshot = snapshot.map_err(|error| {
                Step::Include.fails("NoArtifact", format!("{no_artifact}: {error}"))
            })?;
            includes.parts.push(part(include, snapshot));
            includes.artifacts.push(location::redacted(offer.artifact));
        }
        Ok(Some(includes))
    }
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
