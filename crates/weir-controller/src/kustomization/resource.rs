//! What every step knows of a Kustomization: its conditions, reasons and wording.

use weir_api::{Dependency, Kustomization, KustomizationSpec, SubstituteKind};

use crate::owner::dependencies::Dependent;
use crate::runtime::conditions::PROGRESSING;
use crate::runtime::notice::Severity;
use crate::runtime::run::Run;

pub(super) type KsRun<'a> = Run<'a, Kustomization>;

// Conditions. `PruneHeld` is the engine's, since a new process reads it back.
pub(super) const SHARED: &str = "Shared";

// Reasons. Those of failures are in `failure`.
pub(super) const APPLIED: &str = "ReconciliationSucceeded";

pub(super) const IN_PROGRESS: &str = "Reconciliation in progress";

impl Dependent for Kustomization {
    fn depends_on(spec: &KustomizationSpec) -> &[Dependency] {
        &spec.depends_on
    }
}

/// The Secrets and ConfigMaps that a spec names.
pub(super) fn configs_of(
    spec: &KustomizationSpec,
) -> impl Iterator<Item = (SubstituteKind, &String)> {
    let variables = spec
        .post_build
        .iter()
        .flat_map(|post_build| &post_build.substitute_from);
    let keys = spec
        .decryption
        .iter()
        .flat_map(|decryption| &decryption.secret_ref)
        .map(|secret| &secret.name);
    let secrets = keys.map(|name| (SubstituteKind::Secret, name));
    let kubeconfig = spec.kube_config.as_ref().and_then(|remote| remote.source());
    let variables = variables.map(|from| (from.kind, &from.name));
    variables.chain(secrets).chain(kubeconfig)
}

pub(super) fn tag_events(run: &mut KsRun<'_>, revision: Option<&String>, origin: Option<&String>) {
    for (key, value) in [("revision", revision), ("originRevision", origin)] {
        run.event_metadata.extend(
            value.map(|value| (format!("kustomize.toolkit.fluxcd.io/{key}"), value.clone())),
        );
    }
}

pub(super) fn phase(name: &str, revision: &str, spec: &KustomizationSpec) -> String {
    format!(
        "{name} for revision {revision} with a timeout of {}",
        weir_api::Duration(spec.effective_timeout())
    )
}

pub(super) async fn tell(run: &mut KsRun<'_>, changes: &[String]) {
    if !changes.is_empty() {
        run.event(Severity::Info, PROGRESSING, &changes.join("\n"))
            .await;
    }
}
