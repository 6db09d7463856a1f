//! Fetches the index of a HelmRepository. One of the type `oci` has none, and never comes here.

use weir_api::{HelmRepository, HelmRepositorySpec};
use weir_source::{ErrorKind, helm_repo, oci};

use super::content::{Content, Payload};
use super::failure::{Failure, Step};
use super::fetch::{Fetch, Fetched, Wording};
use super::means::{Means, cloud};
use crate::runtime::decoded::Decoded;
use crate::runtime::run::Run;
use crate::runtime::watch_map::{Key, WatchMap};

pub(super) struct Indexes(Means);

impl Fetch for Indexes {
    type Kind = HelmRepository;
    type Memory = ();

    const ALIAS: &str = "index.yaml";

    fn new(means: Means, _: WatchMap<Decoded<HelmRepository>>) -> Self {
        Self(means)
    }

    async fn fetch(
        &self,
        run: &mut Run<'_, HelmRepository>,
        spec: &HelmRepositorySpec,
        _: &mut (),
    ) -> Result<Fetched, Failure> {
        let Remote::Index(source) = Remote::of(&self.0, &run.key, spec).await? else {
            return Err(Failure::Postponed);
        };
        let index = self.0.ask(run, &spec.url, move |cache, entry| {
            cache.helm_repository(entry, &source)?.index()
        });
        let index = index.await.map_err(|error| {
            let reason = match error.kind() {
                ErrorKind::InvalidIndex => "IndexationFailed",
                _ => "Failed",
            };
            Step::Fetch.failed(
                reason,
                &error,
                format_args!("failed to fetch Helm repository index: {error}"),
            )
        })?;
        let revision = index.revision().to_owned();
        let (size, url) = (
            human_size(index.json().size()),
            without_credentials(&spec.url),
        );
        Ok(Fetched {
            wording: Wording::new(
                &revision,
                format!("stored artifact: revision '{revision}'"),
                format!("stored fetched index of size {size} from '{url}'"),
            ),
            content: Content {
                file_name: format!("index-{}.yaml", revision.trim_start_matches("sha256:")),
                revision,
                metadata: Default::default(),
                payload: Payload::Index(index),
            },
        })
    }
}

/// How the charts of a repository are reached.
#[derive(Clone)]
pub(super) enum Remote {
    Index(helm_repo::Source),
    Registry(oci::Source),
}

impl Remote {
    /// With the Secrets of a HelmRepository in the namespace of `user`.
    pub(super) async fn of(
        means: &Means,
        user: &Key,
        spec: &HelmRepositorySpec,
    ) -> Result<Self, Failure> {
        if spec.is_oci() != spec.url.starts_with("oci://") {
            let message = "invalid Helm repository URL: 'oci://' and 'type: oci' go together";
            return Err(Step::Fetch.stalls("URLInvalid", message));
        }
        let secret = means.credentials(user, &spec.secret_ref).await?;
        let cert_secret = means.credentials(user, &spec.cert_secret_ref).await?;
        let (url, timeout) = (spec.url.clone(), spec.effective_timeout());
        if !spec.is_oci() {
            let pass_credentials = spec.pass_credentials;
            return Ok(Self::Index(helm_repo::Source {
                url,
                secret,
                cert_secret,
                pass_credentials,
                timeout,
            }));
        }
        let credentials = match (secret, cloud(spec.provider)) {
            (Some(secret), _) => oci::Credentials::Helm(secret),
            (None, Some(cloud)) => {
                oci::Credentials::Cloud(cloud, means.identity(user, &None).await?)
            }
            (None, None) => oci::Credentials::Anonymous,
        };
        Ok(Self::Registry(oci::Source {
            credentials,
            cert_secret,
            insecure: spec.insecure,
            timeout,
            ..oci::Source::new(url)
        }))
    }

    pub(super) fn anonymous(url: &str) -> Self {
        match url.starts_with("oci://") {
            true => Self::Registry(oci::Source::new(url)),
            false => Self::Index(helm_repo::Source::new(url)),
        }
    }
}

/// A password or a token may stand before the host, or in the query.
fn without_credentials(url: &str) -> String {
    let shown =
        |url: reqwest::Url| url.origin().ascii_serialization() + url.path().trim_end_matches('/');
    reqwest::Url::parse(url).map(shown).unwrap_or_default()
}

/// As Flux prints it: four digits, and a decimal unit.
fn human_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog10() / 3).min(3);
    let size = bytes as f64 / 1000f64.powi(power as i32);
    let scale = 10f64.powi(3 - size.max(1.0).log10() as i32);
    format!(
        "{}{}",
        (size * scale).round() / scale,
        ["B", "kB", "MB", "GB"][power as usize]
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_event_shows_a_short_size_and_no_credential() {
        let sizes = [0, 999, 1000, 1234, 45_678, 20_123_456].map(super::human_size);
        assert_eq!(
            sizes,
            ["0B", "999B", "1kB", "1.234kB", "45.68kB", "20.12MB"]
        );
        let url =
            super::without_credentials("https://me:secret@example.com:8443/charts/?token=secret");
        assert_eq!(url, "https://example.com:8443/charts");
    }
}
