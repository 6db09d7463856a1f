//! A GitRepository's spec, in the terms of a fetch.

use weir_api::{GitProvider, GitRepositorySpec, VerificationMode};
use weir_source::{Cloud, GitSource, Provider, Reference, VerifyMode};

use crate::runtime::watch_map::Key;
use crate::source::failure::Failure;
use crate::source::means::Means;

pub(super) async fn source(
    means: &Means,
    key: &Key,
    spec: &GitRepositorySpec,
) -> Result<GitSource, Failure> {
    let weir_api::GitReference {
        commit,
        name,
        tag,
        semver,
        branch,
    } = spec.reference.clone().unwrap_or_default();
    let identity = || means.identity(key, &spec.service_account_name);
    Ok(GitSource {
        url: spec.url.clone(),
        reference: Reference {
            commit,
            name,
            tag,
            semver,
            branch,
        },
        secret: means.credentials(key, &spec.secret_ref).await?,
        proxy_secret: means.credentials(key, &spec.proxy_secret_ref).await?,
        provider: match spec.provider {
            Some(GitProvider::Github) => Provider::GitHub,
            Some(GitProvider::Aws) => Provider::Cloud(Cloud::Aws, identity().await?),
            Some(GitProvider::Azure) => Provider::Cloud(Cloud::Azure, identity().await?),
            Some(GitProvider::Generic) | None => Provider::Generic,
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

/// The hash at the end of a revision such as `main@sha1:<hash>`.
pub(super) fn commit_of(revision: &str) -> &str {
    revision.rsplit([':', '/']).next().unwrap_or(revision)
}
