//! From a Kustomization and a snapshot to manifests that are ready to apply.

mod children;
mod decrypt;
mod error;
pub(crate) mod inputs;
mod key;
mod key_services;
mod lines;
mod output;
mod stored;
mod token_servers;
mod variables;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use tokio::sync::SemaphorePermit;
use weir_build::{Overlay, Owner};
use weir_source::Snapshot;

pub use self::children::drop_nulls;
pub use self::error::BuildError;
use self::inputs::{BuildInputs, Crds, Remotes, SnapshotFiles};
use self::key::BuildKey;
pub use self::output::Build;
pub use self::stored::StoredBuild;
use self::variables::SecretVariables;
use crate::digest::Digester;
use crate::{Engine, KustomizationRef, blocking};

/// Gives the thread back when nobody waits for its build any more.
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl KustomizationRef<'_> {
    /// What it adds to its folder, but for the variables of `substituteFrom`.
    pub fn overlay(self) -> serde_json::Result<Overlay> {
        let mut overlay = Overlay::deserialize(serde_json::to_value(self.spec)?)?;
        overlay.owner = Some(Owner {
            name: self.name().to_owned(),
            namespace: self.namespace().to_owned(),
        });
        overlay.crd_schemas = self.annotation(weir_build::CRD_SCHEMAS).map(str::to_owned);
        Ok(overlay)
    }
}

impl Engine {
    /// Waits until there is memory for a [`Rollout`](crate::Rollout) of `build` to apply it.
    pub async fn room_for(&self, build: &Build) -> Option<SemaphorePermit<'_>> {
        self.room_for_bytes(build.0.unpacked_bytes).await
    }

    /// Reads the keys and variables that the spec names, and builds off the async threads.
    pub async fn build(
        &self,
        kustomization: KustomizationRef<'_>,
        snapshot: Snapshot,
    ) -> Result<Build, BuildError> {
        self.rebuild(kustomization, snapshot, None).await
    }

    /// Returns `earlier`, a build of the same Kustomization, if nothing that went into it has changed.
    pub(crate) async fn rebuild(
        &self,
        kustomization: KustomizationRef<'_>,
        snapshot: Snapshot,
        earlier: Option<Build>,
    ) -> Result<Build, BuildError> {
        let (spec, namespace) = (kustomization.spec, kustomization.namespace());
        let mut overlay = kustomization.overlay()?;
        let mut given = Digester::default();
        given.add(serde_json::to_vec(&(spec, &overlay.crd_schemas))?);
        let mut variables = SecretVariables::default();
        if let Some((written, resolved)) = spec.post_build.as_ref().zip(overlay.post_build.as_mut())
        {
            (resolved.substitute_from, variables) = self.variables(namespace, written).await?;
            resolved.allow_unset = !self.settings.strict_substitution;
            given.add(serde_json::to_vec(&(
                &resolved.substitute_from,
                &variables,
            ))?);
        }
        self.inherit(kustomization, &mut variables);
        let remotes = self
            .settings
            .remote_bases
            .then(|| Remotes::shared(self.cache.clone()));
        let mut inputs =
            BuildInputs::new(SnapshotFiles(snapshot), remotes).with_helm(self.settings.helm_charts);
        let mut first_use = None;
        if let Some(decryption) = &spec.decryption {
            let mut decryptor = self.decryptor(namespace, decryption).await?;
            given.add(decryptor.digest);
            first_use = decryptor.first_use.take();
            inputs.decryptor = Some(decryptor);
        }
        let given = given.finish();
        // Only a build shows which servers a token is for.
        let earlier = earlier.filter(|_| first_use.is_none()).filter(|earlier| {
            earlier.0.key.given == given && !earlier.is_affected_by(&inputs.files.0)
        });
        if let Some(earlier) = earlier
            .as_ref()
            .filter(|earlier| !earlier.0.key.reaches_outside())
        {
            return Ok(earlier.clone());
        }
        let (asker, questions) = tokio::sync::mpsc::unbounded_channel();
        inputs.crds = Crds::Cluster(asker);
        let options = weir_build::Options {
            limits: self.settings.limits,
            trace_substitution: !variables.is_empty(),
            shared: Some(self.shared.clone()),
            ..Default::default()
        };
        let _cancel = CancelOnDrop(options.cancel.clone());
        let path = spec.path.clone().unwrap_or_default();
        let build = blocking(move || {
            // No known input panics, so this is how a test sees what a panic does.
            debug_assert_ne!(path, "weir.gitops/panic");
            let largest = options.limits.file_bytes;
            if let Some(earlier) =
                earlier.filter(|earlier| earlier.0.key.holds_outside(&inputs, largest))
            {
                return Ok::<_, BuildError>(earlier);
            }
            let built = weir_build::build_flux(&inputs, &path, &overlay, &options);
            let mut built = built.map_err(|error| match &inputs.decryptor {
                Some(decryptor) if decryptor.has_met_outage() => BuildError::Outage(error.into()),
                _ => BuildError::Build(error),
            })?;
            let key = BuildKey::new(given, std::mem::take(&mut built.reads), &inputs);
            let uncovered = inputs.decryptor.map(|decryptor| decryptor.into_uncovered());
            let variables = variables.results(&built);
            Ok(Build::new(
                built,
                key,
                variables,
                uncovered.unwrap_or_default(),
            ))
        });
        let build = async { tokio::join!(build, self.serve_crds(kustomization, questions)).0 };
        let limit = spec.effective_timeout();
        // Its time counts from its turn.
        let build = async { tokio::time::timeout(limit, build).await };
        let build = self.lanes.run(Box::pin(build)).await;
        let build = build.map_err(|_| BuildError::Timeout(weir_api::Duration(limit)))??;
        if let Some(first_use) = first_use {
            Box::pin(self.keep_token_servers(first_use)).await?;
        }
        Ok(build)
    }
}
