//! Pulls the remote dependencies of a chart in a folder.

use kube::Api;
use tokio::runtime::Handle;
use weir_api::{FluxResource, HelmRepository, HelmRepositorySpec};
use weir_apply::{ApiError, with_deadline};
use weir_chart::{FetchError, RemoteChart};
use weir_source::{Blob, Cache};

use super::pull::Wanted;
use crate::runtime::decoded::Decoded;
use crate::runtime::undecoded::Undecoded;
use crate::runtime::watch_map::Key;
use crate::source::helm_repository::Remote;
use crate::source::means::Means;

/// For one build of one HelmChart.
pub(super) struct Dependencies {
    means: Means,
    chart: Key,
    runtime: Handle,
    /// Those of its namespace, once one is needed.
    repositories: Option<Vec<HelmRepositorySpec>>,
    pulled: usize,
}

impl Dependencies {
    pub(super) fn new(means: &Means, chart: &Key) -> Self {
        Self {
            means: means.clone(),
            chart: chart.clone(),
            runtime: Handle::current(),
            repositories: None,
            pulled: 0,
        }
    }

    /// It blocks. The cache keeps each dependency below the chart's own `entry`.
    pub(super) fn pull(
        &mut self,
        cache: &Cache,
        entry: &str,
        dependency: RemoteChart<'_>,
    ) -> Result<Blob, FetchError> {
        let wanted = Wanted {
            remote: self
                .runtime
                .clone()
                .block_on(self.remote(dependency.repository))?,
            name: dependency.name.to_owned(),
            version: dependency.version.to_owned(),
            index: None,
            policy: None,
        };
        self.pulled += 1;
        Ok(wanted
            .pull(cache, &format!("{entry}/{}", self.pulled))?
            .package)
    }

    /// With the credentials of a HelmRepository that has this URL, if the namespace has one.
    async fn remote(&mut self, url: &str) -> Result<Remote, FetchError> {
        if self.repositories.is_none() {
            self.repositories = Some(self.list().await?);
        }
        let mut known = self.repositories.iter().flatten();
        match known.find(|spec| spec.url.trim_end_matches('/') == url.trim_end_matches('/')) {
            Some(spec) => Ok(Remote::of(&self.means, &self.chart, spec).await?),
            None => Ok(Remote::anonymous(url)),
        }
    }

    async fn list(&self) -> Result<Vec<HelmRepositorySpec>, ApiError> {
        let (client, kind) = (
            self.means.context().client.clone(),
            HelmRepository::KIND.resource(),
        );
        let api = Api::<Undecoded>::namespaced_with(client, &self.chart.namespace, &kind);
        let all = with_deadline(api.list(&Default::default()))
            .await?
            .into_iter();
        Ok(all
            .filter_map(|object| Decoded::<HelmRepository>::decode(object).spec.ok())
            .collect())
    }
}
