//! Reconciles a GitRepository: fetches, verifies, and publishes an artifact.

mod failure;
mod includes;
mod location;
mod request;
mod restore;
mod storage;

use std::convert::Infallible;
use std::sync::Arc;

use weir_api::{Artifact, GitRepository, GitRepositorySpec};
use weir_engine::blocking;
use weir_source::{Checkout, Selection};

use self::failure::{ABNORMAL, Failure, Step, VERIFIED};
use self::includes::Includes;
pub(crate) use self::storage::{Artifacts, Storage};
use crate::conditions::{READY, SUCCEEDED, Truth};
use crate::context::Context;
use crate::decoded::Decoded;
use crate::events::Severity;
use crate::run::{Next, Run};
use crate::sources::Sources;
use crate::task::{self, Reconciler, UNSUPPORTED};
use crate::watch_map::{Key, WatchMap};

const IN_STORAGE: &str = "ArtifactInStorage";

/// A fetch mostly waits for its server, and a few that hang must not hold up the rest.
const FETCHES_PER_WORKER: usize = 2;

pub(crate) async fn supervise(
    context: &Arc<Context>,
    sources: &Arc<Sources>,
    storage: &Storage,
) -> Infallible {
    let repositories = WatchMap::default();
    let fetcher = Fetcher {
        repositories: repositories.clone(),
        context: context.clone(),
        sources: sources.clone(),
        storage: storage.clone(),
    };
    // Whatever is left is from before another controller had its turn.
    storage.keys().iter().for_each(|key| fetcher.forget(key));
    let workers = context.config.workers.saturating_mul(FETCHES_PER_WORKER);
    task::supervise(context.clone(), fetcher, repositories, workers).await
}

struct Fetcher {
    repositories: WatchMap<Decoded<GitRepository>>,
    context: Arc<Context>,
    sources: Arc<Sources>,
    storage: Storage,
}

type GitRun<'a> = Run<'a, GitRepository>;

impl Reconciler for Fetcher {
    type Kind = GitRepository;
    type Memory = Artifacts;

    async fn reconcile(
        &self,
        run: &mut GitRun<'_>,
        spec: &GitRepositorySpec,
        artifacts: &mut Artifacts,
    ) -> Next {
        if let Some(field) = request::unsupported(spec) {
            return run
                .stall(
                    UNSUPPORTED,
                    &format!("{field} is not supported: weir has no workload identity"),
                )
                .await;
        }
        let was_failing = run
            .conditions()
            .get(READY)
            .is_some_and(|ready| ready.status == "False");
        let fetched = match self.includes(run, spec).await {
            Ok(Some(includes)) => self.fetch(run, spec, includes, artifacts).await,
            Ok(None) => return Next::Postponed,
            Err(failure) => Err(failure),
        };
        match fetched {
            Ok(checkout) => {
                announce(run, artifacts, &checkout, was_failing).await;
                Next::Around(spec.interval.0)
            }
            Err(failure) => {
                if artifacts.current().is_none() {
                    run.status.artifact = None;
                    run.conditions().remove(IN_STORAGE);
                }
                failure.report(run).await
            }
        }
    }

    fn rest(&self, run: &mut GitRun<'_>) {
        run.observe_generation();
    }

    async fn recover(
        &self,
        run: &mut GitRun<'_>,
        spec: &GitRepositorySpec,
        artifacts: &mut Artifacts,
    ) -> Next {
        self.restore(run, spec, artifacts).await
    }

    /// Even an empty list tells the Kustomizations that there is nothing more to wait for.
    fn conclude(&self, key: &Key, artifacts: &Artifacts) {
        self.storage.publish(key, Some(artifacts.clone()));
    }

    async fn finalize(
        &self,
        _: &mut GitRun<'_>,
        _: &GitRepositorySpec,
        _: &mut Self::Memory,
    ) -> Result<(), Next> {
        Ok(())
    }

    fn forget(&self, key: &Key) {
        self.storage.publish(key, None);
        self.context.cache.forget(&key.to_string());
    }
}

impl Fetcher {
    async fn fetch(
        &self,
        run: &mut GitRun<'_>,
        spec: &GitRepositorySpec,
        includes: Includes,
        artifacts: &mut Artifacts,
    ) -> Result<Checkout, Failure> {
        let source = request::source(&self.context.engine, &run.key, spec).await?;
        run.enter_phase(if artifacts.current().is_some() {
            "reconciliation in progress"
        } else {
            "building artifact"
        });
        if run.conditions().get(READY).is_none() {
            // It would only delay the first artifact to fail here; the last write tells.
            let _ = run.save_progress("building artifact").await;
        }
        let (cache, key) = (self.context.cache.clone(), run.key.to_string());
        let checkout = blocking(move || cache.fetch(&key, &source))
            .await
            .map_err(Step::Fetch.failed())?;
        self.verify(run, spec, &checkout).await?;

        let selection = Selection {
            sparse_checkout: spec.sparse_checkout.clone(),
            includes: includes.parts,
            ignore: spec.ignore.clone(),
        };
        let fetched = checkout.clone();
        let snapshot = blocking(move || fetched.snapshot(&selection))
            .await
            .map_err(Step::Fetch.failed())?;
        let stored = self
            .storage
            .store(
                &run.key,
                artifacts,
                checkout.revision(),
                snapshot,
                run.status.artifact.as_ref(),
            )
            .await;
        stored.map_err(Failure::unstored)?;

        run.status.included_artifacts = includes.artifacts;
        run.status.observed_ignore.clone_from(&spec.ignore);
        run.status.observed_include.clone_from(&spec.include);
        run.status
            .observed_sparse_checkout
            .clone_from(&spec.sparse_checkout);
        run.status.observed_recurse_submodules = spec.recurse_submodules;
        Ok(checkout)
    }

    async fn verify(
        &self,
        run: &mut GitRun<'_>,
        spec: &GitRepositorySpec,
        checkout: &Checkout,
    ) -> Result<(), Failure> {
        let Some(verification) = &spec.verify else {
            run.status.source_verification_mode = None;
            run.conditions().remove(VERIFIED);
            return Ok(());
        };
        let keys = self
            .context
            .engine
            .access()
            .configs
            .secret(&run.key.namespace, &verification.secret_ref.name)
            .await;
        let keys = keys.map_err(|error| {
            Step::Verify.fails(
                "VerificationError",
                format!("public keys secret error: {error}"),
            )
        })?;
        let ((mode, mode_name), checkout) =
            (request::verify_mode(verification.mode), checkout.clone());
        let message = blocking(move || checkout.verify(mode, &keys))
            .await
            .map_err(Step::Verify.failed())?;
        run.status.source_verification_mode = Some(mode_name.to_owned());
        run.conditions()
            .set(VERIFIED, Truth::True, SUCCEEDED, &message);
        Ok(())
    }
}

/// The hash at the end of a revision such as `main@sha1:<hash>`.
fn commit_of(revision: &str) -> &str {
    revision.rsplit([':', '/']).next().unwrap_or(revision)
}

/// Returns the artifact that the status named before.
fn mark_stored(run: &mut GitRun<'_>, artifact: &Artifact) -> Option<Artifact> {
    let message = format!("stored artifact for revision '{}'", artifact.revision);
    ABNORMAL
        .iter()
        .for_each(|kind| run.conditions().remove(kind));
    run.conditions()
        .set(IN_STORAGE, Truth::True, SUCCEEDED, &message);
    run.succeed(SUCCEEDED, &message);
    run.status.artifact.replace(artifact.clone())
}

async fn announce(
    run: &mut GitRun<'_>,
    artifacts: &Artifacts,
    checkout: &Checkout,
    was_failing: bool,
) {
    let Some(artifact) = artifacts.current().map(|stored| &stored.artifact) else {
        return;
    };
    let previous = mark_stored(run, artifact);

    run.event_metadata.extend([
        (
            "source.toolkit.fluxcd.io/revision".to_owned(),
            artifact.revision.clone(),
        ),
        (
            "source.toolkit.fluxcd.io/digest".to_owned(),
            artifact.digest.clone(),
        ),
    ]);
    let stored = format!("stored artifact for commit '{}'", checkout.subject());
    if previous
        .as_ref()
        .is_none_or(|old| old.digest != artifact.digest)
    {
        run.event(Severity::Info, "NewArtifact", &stored).await;
    } else if was_failing {
        run.event(Severity::Info, SUCCEEDED, &stored).await;
    } else if previous.is_some_and(|old| old.revision == artifact.revision) {
        let message = format!(
            "no changes since last reconciliation: observed revision '{}'",
            artifact.revision
        );
        run.event(Severity::Trace, "GitOperationSucceeded", &message)
            .await;
    }
}
