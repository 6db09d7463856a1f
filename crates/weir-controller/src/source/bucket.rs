//! Fetches a Bucket.

use weir_api::{Bucket, BucketSpec, CloudProvider, StsProvider};
use weir_source::{ErrorKind, bucket};

use super::content::{Content, Payload};
use super::failure::{Failure, Step};
use super::fetch::{Fetch, Fetched, Wording};
use super::means::Means;
use crate::runtime::decoded::Decoded;
use crate::runtime::run::Run;
use crate::runtime::watch_map::{Key, WatchMap};

pub(super) struct Buckets(Means);

impl Fetch for Buckets {
    type Kind = Bucket;
    type Memory = ();

    fn new(means: Means, _: WatchMap<Decoded<Bucket>>) -> Self {
        Self(means)
    }

    async fn fetch(
        &self,
        run: &mut Run<'_, Bucket>,
        spec: &BucketSpec,
        _: &mut (),
    ) -> Result<Fetched, Failure> {
        let source = self.request(&run.key, spec).await?;
        let job = self.0.ask(run, &spec.endpoint, move |cache, entry| {
            cache.bucket(entry, &source)
        });
        let content = job.await.map_err(|error| match error.kind() {
            ErrorKind::InvalidProvider => Step::Fetch.stalls("InvalidSTSConfiguration", error),
            _ => Step::Fetch.failed("BucketOperationFailed", &error, &error),
        })?;
        let bucket::Content {
            revision,
            files,
            snapshot,
        } = content;
        run.status.observed_ignore.clone_from(&spec.ignore);
        let name = &spec.bucket_name;
        Ok(Fetched {
            wording: Wording::new(
                &revision,
                format!("stored artifact: revision '{revision}'"),
                format!("stored artifact with {files} fetched files from '{name}' bucket"),
            ),
            content: Content {
                file_name: format!("{}.tar.gz", revision.trim_start_matches("sha256:")),
                revision,
                metadata: Default::default(),
                payload: Payload::Tree(snapshot, None),
            },
        })
    }
}

impl Buckets {
    async fn request(&self, key: &Key, spec: &BucketSpec) -> Result<bucket::Source, Failure> {
        let provider = match spec.provider {
            CloudProvider::Generic => bucket::Provider::Generic,
            CloudProvider::Aws => bucket::Provider::Aws,
            CloudProvider::Azure => bucket::Provider::Azure,
            CloudProvider::Gcp => bucket::Provider::Gcp,
        };
        let read = |reference| self.0.credentials(key, reference);
        let sts = match &spec.sts {
            Some(sts) => Some(bucket::Sts {
                provider: match sts.provider {
                    StsProvider::Aws => bucket::StsProvider::Aws,
                    StsProvider::Ldap => bucket::StsProvider::Ldap,
                },
                endpoint: sts.endpoint.clone(),
                secret: read(&sts.secret_ref).await?,
                cert_secret: read(&sts.cert_secret_ref).await?,
            }),
            None => None,
        };
        let secret = read(&spec.secret_ref).await?;
        let identity = match provider.needs_identity(secret.as_ref()) {
            true => Some(self.0.identity(key, &spec.service_account_name).await?),
            false => None,
        };
        Ok(bucket::Source {
            region: spec.region.clone().unwrap_or_default(),
            prefix: spec.prefix.clone().unwrap_or_default(),
            ignore: spec.ignore.clone().unwrap_or_default(),
            insecure: spec.insecure,
            secret,
            identity,
            sts,
            cert_secret: read(&spec.cert_secret_ref).await?,
            proxy_secret: read(&spec.proxy_secret_ref).await?,
            google_api: google_emulator(),
            timeout: spec.timeout.0,
            ..bucket::Source::new(provider, &spec.endpoint, &spec.bucket_name)
        })
    }
}

/// Google's own client, and so source-controller, takes a URL or a host from this variable.
fn google_emulator() -> Option<String> {
    let host = std::env::var("STORAGE_EMULATOR_HOST").ok();
    host.filter(|host| !host.is_empty())
        .map(|host| match host.contains("://") {
            true => host,
            false => format!("http://{host}"),
        })
}
