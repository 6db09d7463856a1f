//! Fetches again what the status of a suspended source names. Its files went with the last process.
//!
//! The spec only says how to reach the server. The commit and the choice of files come from the
//! status, since the branch and the spec may both have moved on.

use weir_api::{Artifact, GitRepository, GitRepositorySpec, GitRepositoryStatus};
use weir_engine::blocking;
use weir_source::{GitSource, Reference, Selection, Snapshot};

use super::includes;
use super::reasons::failed;
use super::request::{self, commit_of};
use crate::runtime::watch_map::Key;
use crate::source::failure::{Failure, Step};
use crate::source::means::Means;

/// Statuses from different times can form a cycle that no specs ever did.
const MOST_INCLUDED_SOURCES: usize = 100;

/// The files that `key` published as `announced`.
pub(super) async fn files(
    means: &Means,
    key: &Key,
    spec: &GitRepositorySpec,
    status: &GitRepositoryStatus,
    announced: &Artifact,
) -> Result<Snapshot, Failure> {
    let mut restorer = Restorer {
        means,
        owner: key,
        included: 0,
        replaced: None,
    };
    let files = restorer
        .files(key, spec, status, &announced.revision)
        .await?;
    if let Some(included) = &restorer.replaced
        && digest(files.clone()).await? != announced.digest
    {
        return Err(lost(included, "its files have changed"));
    }
    Ok(files)
}

struct Restorer<'a> {
    means: &'a Means,
    owner: &'a Key,
    included: usize,
    /// An included source that has another artifact by now. Its status tells how it chooses files
    /// for that one, which may not be how it did.
    replaced: Option<Key>,
}

impl Restorer<'_> {
    /// The files of `revision`, chosen as they were for the artifact in `status`.
    async fn files(
        &mut self,
        key: &Key,
        spec: &GitRepositorySpec,
        status: &GitRepositoryStatus,
        revision: &str,
    ) -> Result<Snapshot, Failure> {
        let mut selection = Selection {
            sparse_checkout: status.observed_sparse_checkout.clone(),
            includes: Vec::new(),
            ignore: status.observed_ignore.clone(),
        };
        for (index, include) in status.observed_include.iter().enumerate() {
            let other = key.resolve(None, &include.repository.name);
            let artifact = status.included_artifacts.get(index);
            let artifact = artifact.ok_or_else(|| lost(&other, "the status does not name it"))?;
            let files = Box::pin(self.included(&other, artifact)).await?;
            selection.includes.push(includes::part(include, files));
        }
        let source = GitSource {
            reference: Reference {
                commit: Some(commit_of(revision).to_owned()),
                ..Reference::default()
            },
            recurse_submodules: status.observed_recurse_submodules,
            ..request::source(self.means, key, spec).await?
        };
        // The cache's entry is the owner's alone, and starts afresh at each change of remote.
        let (cache, entry) = self.means.cache::<GitRepository>(self.owner);
        blocking(move || cache.fetch(&entry, &source)?.snapshot(&selection))
            .await
            .map_err(failed(Step::Fetch))
    }

    /// The files that the source `key` published as `artifact`.
    async fn included(&mut self, key: &Key, artifact: &Artifact) -> Result<Snapshot, Failure> {
        self.included += 1;
        if self.included > MOST_INCLUDED_SOURCES {
            return Err(lost(key, "the includes form a cycle, or are too many"));
        }
        let source = self.means.context().read::<GitRepository>(key).await;
        let source = source.map_err(|error| lost(key, error))?;
        let spec = source.spec.as_ref().map_err(|cause| lost(key, cause))?;
        let is_it =
            |now: &Artifact| now.revision == artifact.revision && now.digest == artifact.digest;
        if !source.status.artifact.as_ref().is_some_and(is_it) {
            self.replaced = Some(key.clone());
        }
        self.files(key, spec, &source.status, &artifact.revision)
            .await
    }
}

async fn digest(files: Snapshot) -> Result<String, Failure> {
    let tarball = blocking(move || files.write_tarball(std::io::sink())).await;
    Ok(tarball.map_err(failed(Step::Store))?.digest)
}

fn lost(included: &Key, cause: impl std::fmt::Display) -> Failure {
    let name = &included.name;
    Step::Include.fails(
        "NoArtifact",
        format!("cannot restore the artifact of include '{name}': {cause}; resume this source"),
    )
}
