//! A GitRepository's spec, in the terms of a fetch.

use weir_api::{GitProvider, GitRepositorySpec, LocalReference, VerificationMode};
use weir_engine::Engine;
use weir_source::{GitSource, Provider, Reference, VerifyMode};

use super::failure::{Failure, Step};
use crate::watch_map::Key;

/// The first setting that weir cannot honour.
pub(super) fn unsupported(spec: &GitRepositorySpec) -> Option<&'static str> {
    match spec.provider {
        Some(GitProvider::Aws) => Some("spec.provider aws"),
        Some(GitProvider::Azure) => Some("spec.provider azure"),
        _ => spec
            .service_account_name
            .as_ref()
            .map(|_| "spec.serviceAccountName"),
    }
}

pub(super) async fn source(
    engine: &Engine,
    key: &Key,
    spec: &GitRepositorySpec,
) -> Result<GitSource, Failure> {
    let read = async |reference: &Option<LocalReference>| {
        let Some(LocalReference { name }) = reference else {
            return Ok(None);
        };
        engine
            .access()
            .configs
            .secret(&key.namespace, name)
            .await
            .map(Some)
            .map_err(|error| {
                Step::Fetch.fails(
                    "AuthenticationFailed",
                    format!("failed to get secret '{}/{name}': {error}", key.namespace),
                )
            })
    };
    let weir_api::GitReference {
        commit,
        name,
        tag,
        semver,
        branch,
    } = spec.reference.clone().unwrap_or_default();
    Ok(GitSource {
        url: spec.url.clone(),
        reference: Reference {
            commit,
            name,
            tag,
            semver,
            branch,
        },
        secret: read(&spec.secret_ref).await?,
        proxy_secret: read(&spec.proxy_secret_ref).await?,
        provider: if spec.provider == Some(GitProvider::Github) {
            Provider::GitHub
        } else {
            Provider::Generic
        },
        recurse_submodules: spec.recurse_submodules,
        timeout: spec.timeout.0,
    })
}

/// The mode, and its name in status.
pub(super) fn verify_mode(mode: VerificationMode) -> (VerifyMode, &'static str) {
    match mode {
        VerificationMode::Head | VerificationMode::LowerCaseHead => (VerifyMode::Head, "HEAD"),
        VerificationMode::Tag => (VerifyMode::Tag, "Tag"),
        VerificationMode::TagAndHead => (VerifyMode::TagAndHead, "TagAndHEAD"),
    }
}
