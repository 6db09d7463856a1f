//! How a run that may not begin is reported, alike for each kind of owner.

use std::time::Duration;

use weir_api::kinds::{self, Kind};
use weir_api::{FluxResource, FluxStatus};
use weir_engine::SpecError;

use crate::Config;
use crate::runtime::conditions::READY;
use crate::runtime::notice::Severity;
use crate::runtime::run::Run;
use crate::runtime::schedule::Next;
use crate::runtime::watch_map::Key;

pub(crate) const DEPENDENCY_NOT_READY: &str = "DependencyNotReady";

pub(crate) async fn bad_spec<K: FluxResource>(run: &mut Run<'_, K>, error: &SpecError) -> Next {
    let message = format!("Reconciliation failed terminally due to configuration error: {error}");
    run.stall("InvalidCELExpression", &message).await
}

pub(crate) async fn access_denied<K: FluxResource>(run: &mut Run<'_, K>, message: &str) -> Next {
    // The flags refused it, so nothing has judged this generation.
    let observed = run.status.observed_generation();
    let next = run.stall("AccessDenied", message).await;
    *run.status.common().observed_generation = observed;
    next
}

pub(crate) async fn blocked<K: FluxResource>(
    run: &mut Run<'_, K>,
    message: &str,
    requeue: Duration,
) -> Next {
    // Every write to a dependency wakes its dependents, and most bring no news.
    if (run.conditions().get(READY)).is_none_or(|ready| ready.reason != DEPENDENCY_NOT_READY) {
        let pause = weir_api::Duration(requeue);
        let notice = match *K::KIND == kinds::HELM_RELEASE {
            true => message.to_owned(),
            false => format!("Dependencies do not meet ready condition, retrying in {pause}"),
        };
        run.event(Severity::Info, DEPENDENCY_NOT_READY, &notice)
            .await;
    }
    run.wait(DEPENDENCY_NOT_READY, message, Next::After(requeue))
}

/// Why the resource `user` may not have this source, if it may not.
pub(crate) fn of_source(config: &Config, user: &Key, kind: &Kind, source: &Key) -> Option<String> {
    let why = if !config.cross_namespace_refs && source.namespace != user.namespace {
        "cross-namespace references have been blocked"
    } else if !config.external_artifacts && *kind == kinds::EXTERNAL_ARTIFACT {
        "ExternalArtifact feature gate is disabled"
    } else {
        return None;
    };
    Some(format!("can't access '{}/{source}', {why}", kind.name))
}
