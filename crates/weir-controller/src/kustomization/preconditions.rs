//! What must be there before a build: a source with an artifact, and ready dependencies.

use std::sync::Arc;

use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use weir_api::{Kustomization, SourceKind};
use weir_apply::{ApiError, with_deadline};
use weir_engine::{Checks, KustomizationRef};

use super::{Deployer, Failure, KsRun};
use crate::board::Key;
use crate::observed::Observed;
use crate::sources::{Offer, Unavailable};

impl Deployer {
    pub(super) async fn offer(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
    ) -> Result<Offer, Failure> {
        let (config, source) = (&self.context.config, &kustomization.spec.source_ref);
        let key = run.key.resolve(source.namespace.as_deref(), &source.name);
        let denied = |why: &str| {
            Failure::AccessDenied(format!(
                "can't access '{}/{key}', {why}",
                source.kind.as_str()
            ))
        };
        if !config.cross_namespace_refs && key.namespace != run.key.namespace {
            return Err(denied("cross-namespace references have been blocked"));
        }
        if !config.external_artifacts && source.kind == SourceKind::ExternalArtifact {
            return Err(denied("ExternalArtifact feature gate is disabled"));
        }
        let offer = self.sources.offer(source.kind, &key, run.triggers).await;
        offer.map_err(|cause| match cause {
            Unavailable::Unread(error) if error.code() == Some(404) => Failure::NoSource(format!(
                "{}.source.toolkit.fluxcd.io {:?} not found",
                source.kind.as_str(),
                key.name
            )),
            Unavailable::Unread(error) => Failure::SourceUnread(error),
            Unavailable::NoArtifact => Failure::NoArtifact,
            Unavailable::Lost => Failure::ArtifactGone,
            Unavailable::Fetching => Failure::SourceFetching,
        })
    }

    /// Fails on the first that is not ready, and arranges for a run when that one changes.
    pub(super) async fn require_dependencies(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        checks: &Checks,
        revision: &str,
    ) -> Result<(), Failure> {
        for requirement in &checks.dependencies {
            let key = Key::new(&requirement.namespace, &requirement.name);
            let mut news = self.fleet.subscribe(&key);
            // One in another shard is not watched.
            let dependency = match news.current() {
                Some(dependency) => Ok(dependency),
                None => self.read(&key).await,
            };
            let obstacle = match &dependency {
                Ok(dependency) => {
                    requirement.obstacle(kustomization, dependency.decoded(), revision)
                }
                Err(error) => Some(format!("not found: {error}")),
            };
            let Some(obstacle) = obstacle else { continue };
            // Its own status writes would wake a Kustomization that depends on itself.
            if key != run.key {
                run.triggers
                    .add(format!("Kustomization/{key}"), news.until(|_| true));
            }
            let cycle = self
                .cycle_through(&run.key)
                .map(|cycle| format!(", because of a cycle: {cycle}"));
            return Err(Failure::Dependency(format!(
                "dependency '{key}' {obstacle}{}",
                cycle.unwrap_or_default()
            )));
        }
        Ok(())
    }

    async fn read(&self, key: &Key) -> Result<Arc<Observed<Kustomization>>, ApiError> {
        let kind = ApiResource::erase::<Kustomization>(&());
        let api = Api::<DynamicObject>::namespaced_with(
            self.context.client.clone(),
            &key.namespace,
            &kind,
        );
        Ok(Arc::new(Observed::decode(
            with_deadline(api.get(&key.name)).await?,
        )))
    }

    fn cycle_through(&self, start: &Key) -> Option<String> {
        self.fleet.cycle_through(start, |key, kustomization| {
            let dependencies = kustomization.spec.iter().flat_map(|spec| &spec.depends_on);
            dependencies
                .map(|on| key.resolve(on.namespace.as_deref(), &on.name))
                .collect()
        })
    }
}
