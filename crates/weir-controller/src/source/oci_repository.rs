//! Fetches an OCIRepository: resolves its reference, and then verifies and pulls by one digest.

use serde_json::Value;
use weir_api::{
    Artifact, LayerOperation, LayerSelector, LocalReference, OCIReference, OCIRepository,
    OCIRepositorySpec,
};
use weir_apply::ObjectRef;
use weir_source::oci::{self, Registry};
use weir_source::{Error, ErrorKind, SecretData};

use super::content::{Content, Payload};
use super::failure::{Failure, Step, VERIFICATION_ERROR};
use super::fetch::{Fetch, Fetched, Wording};
use super::means::{Means, cloud};
use super::signatures::{self, Demand, Judged};
use crate::runtime::decoded::Decoded;
use crate::runtime::run::Run;
use crate::runtime::watch_map::{Key, WatchMap};

const PULL_FAILED: &str = "OCIArtifactPullFailed";

pub(super) struct Oci(Means);

impl Fetch for Oci {
    type Kind = OCIRepository;
    type Memory = Option<Judged>;

    fn new(means: Means, _: WatchMap<Decoded<OCIRepository>>) -> Self {
        Self(means)
    }

    async fn fetch(
        &self,
        run: &mut Run<'_, OCIRepository>,
        spec: &OCIRepositorySpec,
        last_verdict: &mut Option<Judged>,
    ) -> Result<Fetched, Failure> {
        let source = self.source(&run.key, spec).await?;
        let unverified = |message| Step::Verify.fails(VERIFICATION_ERROR, message);
        let policy = match &spec.verify {
            Some(verify) => {
                let demand = Demand {
                    provider: verify.provider,
                    secret: verify.secret_ref.as_ref(),
                    identities: &verify.match_oidc_identity,
                    trusted_root: verify.trusted_root_secret_ref.as_ref(),
                };
                Some(demand.policy(&self.0, &run.key).await.map_err(unverified)?)
            }
            None => None,
        };
        let OCIReference {
            digest,
            semver,
            semver_filter,
            tag,
        } = spec.reference.clone().unwrap_or_default();
        let reference = oci::Reference {
            digest,
            semver,
            semver_filter,
            tag,
        };
        let choice = Choice::new(&spec.layer_selector, &spec.ignore);
        let earlier = last_verdict.clone();
        let job = self.0.ask(run, &spec.url, move |cache, entry| {
            let registry = cache.registry(entry, &source).map_err(unusable)?;
            let target = registry.select(&reference, choice.layer.media_type.as_deref());
            let target = target.map_err(failed(
                "ReadOperationFailed",
                "failed to determine the artifact tag",
            ))?;
            let resolved = registry.resolve(&target);
            let resolved =
                resolved.map_err(failed(PULL_FAILED, "failed to determine artifact digest"))?;
            let judged = policy
                .map(|policy| signatures::judge(&registry, &resolved.digest, &policy, earlier));
            let judged = judged.transpose().map_err(unverified)?;
            Ok::<_, Failure>((choice.pull(&registry, resolved.revision)?, judged))
        });
        let (content, judged) = job.await?;
        let what = format!("revision {}", content.revision);
        signatures::report(run, &what, judged, last_verdict).await;
        run.status.observed_ignore.clone_from(&spec.ignore);
        (run.status.observed_layer_selector).clone_from(&spec.layer_selector);
        Ok(worded(content, &spec.url))
    }

    /// By its digest, which was verified when it was first published.
    async fn restore(
        &self,
        run: &mut Run<'_, OCIRepository>,
        spec: &OCIRepositorySpec,
        announced: &Artifact,
    ) -> Result<Fetched, Failure> {
        let (source, revision) = (
            self.source(&run.key, spec).await?,
            announced.revision.clone(),
        );
        let choice = Choice::new(
            &run.status.observed_layer_selector,
            &run.status.observed_ignore,
        );
        let job = self.0.ask(run, &spec.url, move |cache, entry| {
            choice.pull(&cache.registry(entry, &source).map_err(unusable)?, revision)
        });
        Ok(worded(job.await?, &spec.url))
    }
}

impl Oci {
    async fn source(&self, key: &Key, spec: &OCIRepositorySpec) -> Result<oci::Source, Failure> {
        let read = |reference| self.0.credentials(key, reference);
        let mut secrets = Vec::from_iter(read(&spec.secret_ref).await?);
        let (account, mut wants_token) = (&spec.service_account_name, false);
        if let Some(name) = account.as_ref().filter(|name| !name.is_empty()) {
            let live = self.account(key, name).await?;
            secrets.extend(self.pull_secrets_of(key, &live).await?);
            wants_token = live["metadata"]["annotations"][oci::ACCOUNT_TOKEN].is_string();
        }
        let credentials = match cloud(spec.provider) {
            _ if !secrets.is_empty() => oci::Credentials::PullSecrets(secrets),
            Some(cloud) => oci::Credentials::Cloud(cloud, self.0.identity(key, account).await?),
            None if wants_token => oci::Credentials::Account(self.0.identity(key, account).await?),
            None => oci::Credentials::Anonymous,
        };
        Ok(oci::Source {
            url: spec.url.clone(),
            credentials,
            cert_secret: read(&spec.cert_secret_ref).await?,
            proxy_secret: read(&spec.proxy_secret_ref).await?,
            insecure: spec.insecure,
            timeout: spec.timeout.0,
        })
    }

    async fn account(&self, key: &Key, account: &str) -> Result<Value, Failure> {
        let account = ObjectRef::new("v1", "ServiceAccount", &key.namespace, account);
        let found = self
            .0
            .access
            .local
            .get(&account)
            .await
            .map_err(|error| error.to_string());
        let live = found.and_then(|live| live.ok_or_else(|| "not found".to_owned()));
        live.map_err(|cause| {
            Step::Fetch.fails(
                "AuthenticationFailed",
                format_args!("failed to get {account}: {cause}"),
            )
        })
    }

    async fn pull_secrets_of(
        &self,
        key: &Key,
        account: &Value,
    ) -> Result<Vec<SecretData>, Failure> {
        let named = account["imagePullSecrets"].as_array().into_iter().flatten();
        let mut secrets = Vec::new();
        for name in
            Vec::from_iter(named.filter_map(|secret| secret.get("name").and_then(Value::as_str)))
        {
            let reference = Some(LocalReference {
                name: name.to_owned(),
            });
            secrets.extend(self.0.credentials(key, &reference).await?);
        }
        Ok(secrets)
    }
}

/// Which layer is published, and which of its files.
struct Choice {
    layer: LayerSelector,
    ignore: Option<String>,
}

impl Choice {
    fn new(layer: &Option<LayerSelector>, ignore: &Option<String>) -> Self {
        Self {
            layer: layer.clone().unwrap_or_default(),
            ignore: ignore.clone(),
        }
    }

    /// Pulls by the digest at the end of `revision`. It blocks.
    fn pull(&self, registry: &Registry, revision: String) -> Result<Content, Failure> {
        let digest = revision.rsplit('@').next().unwrap_or_default();
        let failed = |error: Error| {
            let reason = match error.kind() {
                ErrorKind::InvalidLayer | ErrorKind::InvalidPath => {
                    "OCIArtifactLayerOperationFailed"
                }
                _ => PULL_FAILED,
            };
            failed(
                reason,
                &format!("failed to pull artifact from 'oci://{}'", registry.name()),
            )(error)
        };
        let layer = registry
            .pull(digest, self.layer.media_type.as_deref())
            .map_err(failed)?;
        Ok(Content {
            file_name: format!("{digest}.tar.gz"),
            metadata: layer.annotations().clone(),
            payload: match self.layer.operation.unwrap_or_default() {
                LayerOperation::Copy => Payload::Layer(layer),
                LayerOperation::Extract => {
                    let extracted = layer.extract(self.ignore.as_deref()).map_err(failed)?;
                    Payload::Tree(extracted.snapshot, extracted.tarball)
                }
            },
            revision,
        })
    }
}

fn failed(reason: &'static str, step: &str) -> impl Fn(Error) -> Failure {
    move |error| Step::Fetch.failed(reason, &error, format_args!("{step}: {error}"))
}

/// The URL or a Secret is at fault.
fn unusable(error: Error) -> Failure {
    Step::Fetch.failed("AuthenticationFailed", &error, &error)
}

fn worded(content: Content, url: &str) -> Fetched {
    let revision = &content.revision;
    let mut stored = format!("stored artifact with revision '{revision}' from '{url}'");
    let origin = |name| {
        content
            .metadata
            .get(&format!("org.opencontainers.image.{name}"))
    };
    if let Some((source, revision)) = origin("source").zip(origin("revision")) {
        stored += &format!(", origin source '{source}', origin revision '{revision}'");
    }
    Fetched {
        wording: Wording::new(
            revision,
            format!("stored artifact for digest '{revision}'"),
            stored,
        ),
        content,
    }
}
