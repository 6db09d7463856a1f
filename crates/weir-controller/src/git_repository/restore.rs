//! Fetches again what the status of a suspended source names. Its files went with the last process.
//!
//! The spec only says how to reach the server. The commit and the choice of files come from the
//! status, since the branch and the spec may both have moved on.

use kube::Api;
use kube::api::ApiResource;
use weir_api::{Artifact, GitRepository, GitRepositorySpec, GitRepositoryStatus};
use weir_apply::with_deadline;
use weir_engine::blocking;
use weir_source::{GitSource, Reference, Selection, Snapshot};

use super::failure::{Failure, Step};
use super::{Artifacts, Fetcher, GitRun, commit_of, includes, mark_stored, request};
use crate::decoded::Decoded;
use crate::run::Next;
use crate::undecoded::Undecoded;
use crate::watch_map::Key;

/// Statuses from different times can form a cycle that no specs ever did.
const MOST_INCLUDED_SOURCES: usize = 100;

impl Fetcher {
    pub(super) async fn restore(
        &self,
        run: &mut GitRun<'_>,
        spec: &GitRepositorySpec,
        artifacts: &mut Artifacts,
    ) -> Next {
        let at_hand = artifacts.current().map(|stored| stored.snapshot.clone());
        let is_sound = blocking(|| at_hand.is_some_and(|files| !files.is_damaged())).await;
        let Some(announced) = run.status.artifact.clone().filter(|_| !is_sound) else {
            return Next::Never;
        };
        let mut restorer = Restorer {
            fetcher: self,
            owner: &run.key,
            included: 0,
            replaced: None,
        };
        let restored = async {
            let revision = &announced.revision;
            let files = restorer
                .files(&run.key, spec, &run.status, revision)
                .await?;
            if let Some(included) = &restorer.replaced
                && digest(files.clone()).await? != announced.digest
            {
                return Err(lost(included, "its files have changed"));
            }
            let stored = self
                .storage
                .store(&run.key, artifacts, revision, files, Some(&announced));
            stored.await.map_err(Failure::unstored)
        };
        if let Err(failure) = restored.await {
            // The artifact stays in the status, as the only record of what to fetch.
            return failure.report(run).await;
        }
        if let Some(stored) = artifacts.current() {
            mark_stored(run, &stored.artifact);
        }
        Next::Never
    }
}

struct Restorer<'a> {
    fetcher: &'a Fetcher,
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
        let context = &self.fetcher.context;
        let source = GitSource {
            reference: Reference {
                commit: Some(commit_of(revision).to_owned()),
                ..Reference::default()
            },
            recurse_submodules: status.observed_recurse_submodules,
            ..request::source(&context.engine, key, spec).await?
        };
        // The cache's entry is the owner's alone, and starts afresh at each change of remote.
        let (cache, entry) = (context.cache.clone(), self.owner.to_string());
        blocking(move || cache.fetch(&entry, &source)?.snapshot(&selection))
            .await
            .map_err(Step::Fetch.failed())
    }

    /// The files that the source `key` published as `artifact`.
    async fn included(&mut self, key: &Key, artifact: &Artifact) -> Result<Snapshot, Failure> {
        self.included += 1;
        if self.included > MOST_INCLUDED_SOURCES {
            return Err(lost(key, "the includes form a cycle, or are too many"));
        }
        let (client, kind) = (
            self.fetcher.context.client.clone(),
            ApiResource::erase::<GitRepository>(&()),
        );
        let api = Api::<Undecoded>::namespaced_with(client, &key.namespace, &kind);
        let source = with_deadline(api.get(&key.name)).await;
        let source = Decoded::<GitRepository>::decode(source.map_err(|error| lost(key, error))?);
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
    Ok(tarball.map_err(Step::Store.failed())?.digest)
}

fn lost(included: &Key, cause: impl std::fmt::Display) -> Failure {
    let name = &included.name;
    Step::Include.fails(
        "NoArtifact",
        format!("cannot restore the artifact of include '{name}': {cause}; resume this source"),
    )
}
