//! Fetches a GitRepository: its commit, its signatures, and the files that it includes.

mod includes;
mod reasons;
mod request;
mod restore;

use weir_api::{Artifact, GitRepository, GitRepositorySpec};
use weir_engine::blocking;
use weir_source::{Checkout, Selection, Snapshot};

use self::reasons::failed;
use self::request::commit_of;
use super::content::{Content, Payload};
use super::failure::{Failure, Step, VERIFICATION_ERROR, VERIFIED};
use super::fetch::{Fetch, Fetched, Wording};
use super::means::Means;
use crate::runtime::conditions::{READY, SUCCEEDED, Truth};
use crate::runtime::decoded::Decoded;
use crate::runtime::run::Run;
use crate::runtime::watch_map::WatchMap;

type GitRun<'a> = Run<'a, GitRepository>;

pub(super) struct Git {
    means: Means,
    all: WatchMap<Decoded<GitRepository>>,
}

impl Fetch for Git {
    type Kind = GitRepository;
    type Memory = ();

    fn new(means: Means, all: WatchMap<Decoded<GitRepository>>) -> Self {
        Self { means, all }
    }

    async fn fetch(
        &self,
        run: &mut GitRun<'_>,
        spec: &GitRepositorySpec,
        _: &mut (),
    ) -> Result<Fetched, Failure> {
        let includes = includes::gather(&self.means.sources, &self.all, run, spec).await?;
        let source = request::source(&self.means, &run.key, spec).await?;
        if run.conditions().get(READY).is_none() {
            // It would only delay the first artifact to fail here; the last write tells.
            let _ = run.save_progress("building artifact").await;
        }
        let (cache, entry) = self.means.cache::<GitRepository>(&run.key);
        let checkout = blocking(move || cache.fetch(&entry, &source)).await;
        let checkout = checkout.map_err(failed(Step::Fetch))?;
        verify(&self.means, run, spec, &checkout).await?;

        let selection = Selection {
            sparse_checkout: spec.sparse_checkout.clone(),
            includes: includes.parts,
            ignore: spec.ignore.clone(),
        };
        let commit = checkout.clone();
        let snapshot = blocking(move || commit.snapshot(&selection)).await;
        let snapshot = snapshot.map_err(failed(Step::Fetch))?;

        let status = &mut run.status;
        status.included_artifacts = includes.artifacts;
        status.observed_ignore.clone_from(&spec.ignore);
        status.observed_include.clone_from(&spec.include);
        (status.observed_sparse_checkout).clone_from(&spec.sparse_checkout);
        status.observed_recurse_submodules = spec.recurse_submodules;
        Ok(fetched(checkout.revision(), checkout.subject(), snapshot))
    }

    async fn restore(
        &self,
        run: &mut GitRun<'_>,
        spec: &GitRepositorySpec,
        announced: &Artifact,
    ) -> Result<Fetched, Failure> {
        let files = restore::files(&self.means, &run.key, spec, &run.status, announced).await?;
        Ok(fetched(&announced.revision, &announced.revision, files))
    }
}

fn fetched(revision: &str, subject: &str, snapshot: Snapshot) -> Fetched {
    Fetched {
        content: Content {
            revision: revision.to_owned(),
            file_name: format!("{}.tar.gz", commit_of(revision)),
            metadata: Default::default(),
            payload: Payload::Tree(snapshot, None),
        },
        wording: Wording {
            reason: None,
            ready: format!("stored artifact for revision '{revision}'"),
            stored: format!("stored artifact for commit '{subject}'"),
            unchanged: (
                "GitOperationSucceeded",
                format!("no changes since last reconciliation: observed revision '{revision}'"),
            ),
        },
    }
}

async fn verify(
    means: &Means,
    run: &mut GitRun<'_>,
    spec: &GitRepositorySpec,
    checkout: &Checkout,
) -> Result<(), Failure> {
    let Some(verification) = &spec.verify else {
        run.status.source_verification_mode = None;
        run.conditions().remove(VERIFIED);
        return Ok(());
    };
    let keys = means
        .access
        .configs
        .secret(&run.key.namespace, &verification.secret_ref.name)
        .await;
    let keys = keys.map_err(|error| {
        Step::Verify.fails(
            VERIFICATION_ERROR,
            format!("public keys secret error: {error}"),
        )
    })?;
    let ((mode, mode_name), checkout) = (request::verify_mode(verification.mode), checkout.clone());
    let message = blocking(move || checkout.verify(mode, &keys))
        .await
        .map_err(failed(Step::Verify))?;
    run.status.source_verification_mode = Some(mode_name.to_owned());
    run.conditions()
        .set(VERIFIED, Truth::True, SUCCEEDED, &message);
    Ok(())
}
