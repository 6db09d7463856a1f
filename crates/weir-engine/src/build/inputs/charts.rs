//! The package of a chart in a Helm repository or a registry, for `helmCharts` and `weir template`.

use weir_build::ChartReference;
use weir_source::{Cache, Error, SecretData, helm_repo, oci};

/// How to reach a chart's repository. The default is anonymous, over TLS for a registry.
#[derive(Clone, Default)]
pub struct ChartAccess {
    /// A `username` and a `password`, or for a registry a `.dockerconfigjson`.
    pub login: Option<SecretData>,
    /// `ca.crt`, `tls.crt` and `tls.key`.
    pub tls: Option<SecretData>,
    /// Whether a registry may be spoken to without TLS.
    pub plain_http: bool,
    /// Whether the password also goes to another host that the index names.
    pub pass_credentials: bool,
}

/// `version` is a version or a range, or in a registry a digest.
pub(super) fn pull(
    cache: &Cache,
    chart: &ChartReference,
    access: ChartAccess,
    keeps_index: bool,
) -> Result<Vec<u8>, Error> {
    let ChartReference {
        repository,
        name,
        version,
    } = chart;
    let key = format!("helmCharts/{repository} {name} {version}");
    let from_registry = |access: ChartAccess| {
        let source = oci::Source {
            credentials: access.login.map(oci::Credentials::Helm).unwrap_or_default(),
            cert_secret: access.tls,
            insecure: access.plain_http,
            ..oci::Source::new(repository)
        };
        let registry = cache.chart_registry(&key, &source, name)?;
        let target = match version.starts_with("sha256:") {
            true => oci::Target::Digest(version.to_owned()),
            false => registry.select_chart(version)?.1,
        };
        registry.pull_chart(&registry.resolve(&target)?.digest)
    };
    let from_index = |access: ChartAccess| {
        let source = helm_repo::Source {
            secret: access.login,
            cert_secret: access.tls,
            pass_credentials: access.pass_credentials,
            ..helm_repo::Source::new(repository)
        };
        let repository = cache.helm_repository(&key, &source)?;
        repository.chart(&repository.index()?.find(name, version)?)
    };
    let package = if repository.starts_with("oci://") {
        from_registry(access)
    } else {
        from_index(access)
    };
    // No object owns the key, so nothing else would free what it keeps.
    if !keeps_index {
        cache.forget(&key);
    }
    package.and_then(|package| package.read(package.size()))
}
