//! Fetches a HelmChart: pulls it from a repository, or packs it from the files of another source.

mod dependencies;
mod package;
mod pull;
mod shelf;

use std::sync::Arc;

use futures::FutureExt;
use weir_api::{
    Artifact, ChartSourceKind, HelmChart, HelmChartSpec, HelmRepository, ReconcileStrategy, kinds,
};
use weir_apply::ApiError;
use weir_engine::Coalescer;

use self::dependencies::Dependencies;
use self::package::{Edits, Made, Origin, Packaged};
use self::pull::{PullError, Pulled, Wanted};
use self::shelf::Shelf;
use super::failure::{Failure, Step};
use super::fetch::{Fetch, Fetched};
use super::helm_repository::Remote;
use super::location::Secret;
use super::means::Means;
use super::offers::{Offer, Unavailable};
use super::signatures::{self, Demand, Judged};
use crate::runtime::decoded::Decoded;
use crate::runtime::notice::Severity;
use crate::runtime::run::{Run, subject};
use crate::runtime::watch_map::{Key, WatchMap};

/// How much of a source's revision goes into a version.
const REVISION_DIGITS: usize = 12;
/// The limit on the download of a source that another shard publishes.
const DOWNLOAD_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);

type ChartRun<'a> = Run<'a, HelmChart>;

pub(super) struct Charts {
    means: Means,
    /// Many charts name one repository, and their runs often begin together.
    repositories: Coalescer<Key, Arc<Result<Decoded<HelmRepository>, ApiError>>>,
    pulled: Arc<Shelf>,
}

#[derive(Default)]
pub(super) struct Memory {
    /// The last package, which is good for as long as what it was made from is the same.
    made: Option<Arc<Made>>,
    verdict: Option<Judged>,
}

impl Fetch for Charts {
    type Kind = HelmChart;
    type Memory = Memory;

    fn new(means: Means, _: WatchMap<Decoded<HelmChart>>) -> Self {
        Self {
            means,
            repositories: Coalescer::default(),
            pulled: Arc::default(),
        }
    }

    async fn fetch(
        &self,
        run: &mut ChartRun<'_>,
        spec: &HelmChartSpec,
        memory: &mut Memory,
    ) -> Result<Fetched, Failure> {
        let before = memory.made.as_ref().map(|made| made.chart.clone());
        let chart = self.make(run, spec, None, memory).await?;
        let is_edit = |before: Packaged| {
            (&before.name, &before.version) == (&chart.name, &chart.version)
                && before.package.digest() != chart.package.digest()
        };
        if before.is_some_and(is_edit) {
            let message = format!(
                "the chart has changed, and its version is still {}, so no HelmRelease is upgraded for it: raise the version",
                chart.version
            );
            run.event(Severity::Warning, "VersionNotRaised", &message)
                .await;
        }
        let status = &mut run.status;
        status.observed_chart_name = Some(chart.name.clone());
        status.observed_values_files = match spec.ignore_missing_values_files {
            true => chart.values_files.clone(),
            false => Vec::new(),
        };
        Ok(chart.worded())
    }

    async fn restore(
        &self,
        run: &mut ChartRun<'_>,
        spec: &HelmChartSpec,
        announced: &Artifact,
    ) -> Result<Fetched, Failure> {
        let status = run.status.clone();
        let chart = self
            .make(run, spec, Some(&announced.revision), &mut Memory::default())
            .await;
        let is_same_source = spec.source_ref.kind == ChartSourceKind::HelmRepository
            || run.status.observed_source_artifact_revision
                == status.observed_source_artifact_revision;
        run.status = status;
        let chart = chart?;
        // source-controller packs the same files into other bytes each time.
        let is_fluxs = chart.is_repacked && Secret::of(announced).is_none();
        let is_same = chart.package.digest() == announced.digest || (is_fluxs && is_same_source);
        (chart.worded()).only_if(|_| chart.version == announced.revision && is_same)
    }
}

impl Charts {
    /// `pinned` is the version of an earlier artifact that is to be made again.
    async fn make(
        &self,
        run: &mut ChartRun<'_>,
        spec: &HelmChartSpec,
        pinned: Option<&str>,
        memory: &mut Memory,
    ) -> Result<Packaged, Failure> {
        let mut edits = Edits {
            values_files: spec.values_files.clone(),
            ignore_missing_values_files: spec.ignore_missing_values_files,
            version_metadata: String::new(),
            limits: self.means.context().config.engine.chart_limits,
        };
        let offer = match spec.source_ref.kind {
            ChartSourceKind::HelmRepository => None,
            _ => Some(self.offer(run, spec).await?),
        };
        let by_revision = offer
            .as_ref()
            .filter(|_| spec.reconcile_strategy == ReconcileStrategy::Revision);
        let revision = by_revision.map(|offer| short(&offer.artifact.revision).to_owned());
        let has_values = !edits.options().effective_values_files().is_empty();
        let generation = has_values.then(|| run.object.generation().to_string());
        edits.version_metadata = Vec::from_iter(revision.into_iter().chain(generation)).join(".");
        let mut version = pinned.unwrap_or(&spec.version);
        if let Some((plain, metadata)) = pinned.and_then(|pinned| pinned.split_once('+'))
            && !edits.version_metadata.is_empty()
        {
            (version, edits.version_metadata) = (plain, metadata.to_owned());
        }
        let (made, judged) = match offer {
            Some(offer) => (
                self.pack(run, spec, &offer, edits, memory.made.clone())
                    .await?,
                None,
            ),
            None => {
                let (url, wanted) = self
                    .wanted(run, spec, version, memory.verdict.clone())
                    .await?;
                let shelf = self.pulled.clone();
                let job = self.means.ask(run, &url, move |cache, entry| {
                    let name = wanted.name.clone();
                    let Pulled {
                        version,
                        package,
                        judged,
                    } = wanted.pull(cache, entry)?;
                    let origin = [&name, &version, package.digest()].map(str::to_owned);
                    let basis = (Origin::Package(origin), edits);
                    let made = shelf.get_or_make(basis, |edits| {
                        edits.on_package(cache, &name, &version, &package)
                    })?;
                    Ok::<_, Failure>((made, judged))
                });
                job.await?
            }
        };
        let chart = memory.made.insert(made).chart.clone();
        signatures::report(
            run,
            &format!("version {}", chart.version),
            judged,
            &mut memory.verdict,
        )
        .await;
        Ok(chart)
    }

    /// The artifact of its source. A new one starts a run.
    async fn offer(&self, run: &mut ChartRun<'_>, spec: &HelmChartSpec) -> Result<Offer, Failure> {
        let (kind, name) = (spec.source_ref.kind.kind(), &spec.source_ref.name);
        let key = run.key.resolve(None, name);
        let offer = self.means.sources.offer(kind, &key, run.triggers).await;
        if let Err(Unavailable::Unread(error)) = &offer {
            return Err(unavailable(
                self.means.sources.unread(kind, &key, error).await,
            ));
        }
        let offer = offer.map_err(|cause| match cause {
            Unavailable::Unread(error) => unavailable(error),
            // The end of the first fetch starts a run, and one that succeeds is no cause for an alert.
            Unavailable::Fetching | Unavailable::NoArtifact { is_awaited: true } => {
                Failure::Postponed
            }
            Unavailable::NoArtifact { .. } | Unavailable::Lost(_) => Step::Fetch.fails(
                "NoSourceArtifact",
                format_args!("no artifact available for {} source '{name}'", kind.name),
            ),
        })?;
        run.status.observed_source_artifact_revision = Some(offer.artifact.revision.clone());
        Ok(offer)
    }

    /// The URL of its HelmRepository, and what to pull from there.
    async fn wanted(
        &self,
        run: &mut ChartRun<'_>,
        spec: &HelmChartSpec,
        version: &str,
        verdict: Option<Judged>,
    ) -> Result<(String, Wanted), Failure> {
        let key = run.key.resolve(None, &spec.source_ref.name);
        let read = || {
            self.means
                .context()
                .read::<HelmRepository>(&key)
                .map(Arc::new)
        };
        let repository = self.repositories.ask(key.clone(), read).await;
        let repository = Result::as_ref(&repository);
        if repository.map_or_else(|error| error.code() == Some(404), |_| true) {
            let seen = repository.ok().map(Decoded::generation);
            let edited = self
                .means
                .sources
                .until_edited(&kinds::HELM_REPOSITORY, &key, seen);
            run.triggers.add(subject::<HelmRepository>(&key), edited);
        }
        let repository = repository
            .map_err(unavailable)?
            .spec
            .as_ref()
            .map_err(unavailable)?;
        let index = match repository.is_oci() {
            true => None,
            false => self.offer(run, spec).await?.index().cloned(),
        };
        let policy = match &spec.verify {
            Some(verify) => {
                let demand = Demand {
                    provider: verify.provider,
                    secret: verify.secret_ref.as_ref(),
                    identities: &verify.match_oidc_identity,
                    trusted_root: None,
                };
                Some((
                    demand
                        .policy(&self.means, &run.key)
                        .await
                        .map_err(PullError::Unverified)?,
                    verdict,
                ))
            }
            None => None,
        };
        let wanted = Wanted {
            remote: Remote::of(&self.means, &run.key, repository).await?,
            name: spec.chart.clone(),
            version: version.to_owned(),
            index,
            policy,
        };
        Ok((repository.url.clone(), wanted))
    }

    /// Packs the folder or the package at the path `spec.chart`.
    async fn pack(
        &self,
        run: &mut ChartRun<'_>,
        spec: &HelmChartSpec,
        offer: &Offer,
        edits: Edits,
        last: Option<Arc<Made>>,
    ) -> Result<Arc<Made>, Failure> {
        let files = self.means.sources.open(offer, DOWNLOAD_TIMEOUT).await;
        let files = files.map_err(|error| Step::Fetch.fails("NoSourceArtifact", error))?;
        let basis = (Origin::Path(spec.chart.clone()), edits);
        if let Some(last) =
            last.filter(|last| last.basis == basis && last.chart.is_made_from(&files))
        {
            return Ok(last);
        }
        let (path, mut dependencies) =
            (spec.chart.clone(), Dependencies::new(&self.means, &run.key));
        // Its dependencies may be anywhere, so the charts of one namespace count as one host.
        let namespace = run.key.namespace.clone();
        let job = self.means.ask(run, &namespace, move |cache, entry| {
            let fetch = &mut |dependency: weir_chart::RemoteChart<'_>| {
                dependencies.pull(cache, entry, dependency)
            };
            let chart = basis.1.on_files(cache, &files, &path, fetch)?;
            Ok(Arc::new(Made { basis, chart }))
        });
        job.await
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Failure {
    Step::Fetch.fails(
        "SourceUnavailable",
        format_args!("failed to get source: {cause}"),
    )
}

/// The start of the hash at the end of a revision.
fn short(revision: &str) -> &str {
    let hash = revision.rsplit(':').next().unwrap_or_default();
    hash.get(..REVISION_DIGITS).unwrap_or(hash)
}
