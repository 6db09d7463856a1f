//! Keeps the HelmChart that `spec.chart` describes.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use weir_api::HelmRelease;
use weir_api::kinds::HELM_CHART;
use weir_apply::{ApiError, ObjectRef, OwnerKind, Verb};
use weir_engine::ReleaseRef;

use super::chart_source::source_of;
use super::failure::Failure;
use super::memory::Memory;
use super::reconciler::ReleaseReconciler;
use super::resource::HrRun;
use crate::runtime::notice::Severity;
use crate::runtime::run::{Triggers, subject};
use crate::runtime::watch_map::Key;
use crate::source::chart_request;

impl ReleaseReconciler {
    /// Returns the generation that the HelmChart has at least.
    pub(super) async fn publish_chart(
        &self,
        run: &mut HrRun<'_>,
        release: ReleaseRef<'_>,
        memory: &mut Memory,
    ) -> Result<Option<i64>, Failure> {
        let (manifest, key) = (
            release.helm_chart(),
            source_of(&self.context.config, release)?.1,
        );
        let name = manifest.as_ref().map(|_| key.to_string());
        if let Some(old) = run
            .status
            .helm_chart
            .clone()
            .filter(|old| Some(old) != name.as_ref())
        {
            self.delete_chart(run, release, &old).await?;
        }
        let Some(manifest) = manifest else {
            return Ok(None);
        };
        self.refuse_namesake(run, release, &key)?;
        let is_known = std::mem::replace(&mut run.status.helm_chart, name).is_some();
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&manifest);
        let applied = memory.template.filter(|(applied, _)| *applied == hash);
        let is_observed =
            is_known && run.status.observed_generation == Some(run.object.generation());
        if applied.is_some() || is_observed {
            let (sources, least) = (&self.releases.charts.sources, applied.and_then(|it| it.1));
            match sources
                .announcement(&HELM_CHART, &key, least, &mut Triggers::default())
                .await
            {
                Ok(live)
                    if applied.map_or(
                        live.standing.request == chart_request(&manifest["spec"]),
                        |_| live.generation == least,
                    ) =>
                {
                    return Ok(live.generation);
                }
                Err(error) if error.code() != Some(404) => return Err(Failure::Template(error)),
                _ => {}
            }
        }
        let (local, at) = (&self.releases.engine.access().local, release.source());
        let written = local
            .writer(OwnerKind::HelmRelease)
            .write_briefly(Verb::Apply, &at, &manifest)
            .await;
        let generation = written.map_err(Failure::Template)?["metadata"]["generation"].as_i64();
        let before = memory.template.replace((hash, generation));
        if before.is_none_or(|(_, earlier)| earlier != generation)
            && (!is_known || generation > Some(1))
        {
            let verb = if generation == Some(1) {
                "Created"
            } else {
                "Configured"
            };
            let source = &manifest["spec"]["sourceRef"];
            let [kind, name] =
                ["kind", "name"].map(|field| source[field].as_str().unwrap_or_default());
            let message = format!(
                "{verb} {at} with SourceRef '{kind}/{}/{name}'",
                at.namespace
            );
            run.closing_event(Severity::Trace, &format!("HelmChart{verb}"), &message)
                .await;
        }
        Ok(generation)
    }

    /// `a-b/c` and `a/b-c` would write one HelmChart in turns, so it is the older one's.
    fn refuse_namesake(
        &self,
        run: &mut HrRun<'_>,
        release: ReleaseRef<'_>,
        chart: &Key,
    ) -> Result<(), Failure> {
        let splits = chart.name.match_indices('-');
        let others = splits.map(|(at, _)| Key::new(&chart.name[..at], &chart.name[at + 1..]));
        for key in others
            .filter(|key| *key != run.key && self.releases.map.get(key).is_some())
            .collect::<Vec<_>>()
        {
            let mut news = self.releases.map.subscribe(&key);
            let rank = |it: ReleaseRef<'_>| (it.metadata.creation_timestamp.clone(), it.owner());
            let is_first = |other: ReleaseRef<'_>| {
                other.source() == release.source()
                    && other.spec.chart.is_some()
                    && rank(other) < rank(release)
            };
            if news
                .current()
                .is_some_and(|other| other.parts().is_some_and(is_first))
            {
                run.triggers
                    .add(subject::<HelmRelease>(&key), news.until(|_| true));
                let message = format!(
                    "HelmChart '{chart}' is that of HelmRelease '{key}': rename this one, or use chartRef"
                );
                return Err(Failure::Taken("HelmChartSyncErr", message));
            }
        }
        Ok(())
    }

    /// Deletes the HelmChart `namespace/name`, if it is this HelmRelease's.
    pub(super) async fn delete_chart(
        &self,
        run: &mut HrRun<'_>,
        release: ReleaseRef<'_>,
        chart: &str,
    ) -> Result<(), Failure> {
        let (namespace, name) = chart.split_once('/').unwrap_or_default();
        let at = ObjectRef::new(&HELM_CHART.api_version(), HELM_CHART.name, namespace, name);
        let local = &self.releases.engine.access().local;
        let live = match local.get(&at).await {
            Err(ApiError::InvalidName(_) | ApiError::NoNamespace) => None,
            found => found.map_err(Failure::Template)?,
        };
        if let Some(live) =
            live.filter(|live| OwnerKind::HelmRelease.owner_of(live) == Some(release.owner()))
        {
            let deleted = local
                .writer(OwnerKind::HelmRelease)
                .delete(&at, live["metadata"]["uid"].as_str());
            deleted.await.map_err(Failure::Template)?;
            run.closing_event(
                Severity::Trace,
                "HelmChartDeleted",
                &format!("deleted HelmChart '{chart}'"),
            )
            .await;
        }
        run.status.helm_chart = None;
        Ok(())
    }
}
