use std::sync::{Arc, LazyLock};
use std::time::Duration;

use weir_build::{ChartReference, Checkout, InputError, Repository};
use weir_source::{Cache, Limits, LocalUser, RemoteBase, SecretData, Snapshot, oci};

use super::SnapshotFiles;
use super::charts::{self, ChartAccess};

/// What kustomize allows a Git command.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(27);
/// A URL may ask for more time, but a build must end.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(600);

type Opened = Result<Arc<Cache>, weir_source::Error>;
/// Gives the `.dockerconfigjson` for an `oci://` URL, if there is one.
type RegistryLogin = fn(&str) -> Result<Option<SecretData>, InputError>;
type Opener = Box<dyn FnOnce() -> Opened + Send>;

/// Fetches remote bases and remote files. Clones share one cache.
#[derive(Clone)]
pub struct Remotes {
    cache: Arc<LazyLock<Opened, Opener>>,
    user: Option<LocalUser>,
    pub(super) registry_login: RegistryLogin,
}

impl Remotes {
    /// For the controller: HTTP and HTTPS, with no credentials but those in the URL.
    pub fn shared(cache: Arc<Cache>) -> Self {
        Self {
            cache: Arc::new(LazyLock::new(Box::new(|| Ok(cache)))),
            user: None,
            registry_login: |_| Ok(None),
        }
    }

    /// For the command line: also `file://` URLs, and SSH with the user's own keys. Nothing is
    /// written to disk unless a build has a remote base.
    pub fn for_user(limits: Limits) -> Self {
        let open = move || Cache::open(&std::env::temp_dir(), limits).map(Arc::new);
        Self {
            cache: Arc::new(LazyLock::new(Box::new(open))),
            user: Some(LocalUser::from_env()),
            registry_login: |_| Ok(None),
        }
    }

    /// These, with the user's own logins for the charts of `helmCharts`.
    #[must_use]
    pub fn with_registry_login(self, registry_login: RegistryLogin) -> Self {
        Self {
            registry_login,
            ..self
        }
    }

    fn cache(&self) -> Opened {
        LazyLock::force(&self.cache).clone()
    }

    pub(super) fn checkout(&self, repository: &Repository) -> Result<Checkout, InputError> {
        let snapshot = self.cache()?.remote_base(&RemoteBase {
            url: repository.url.clone(),
            reference: repository.reference.clone(),
            submodules: repository.submodules,
            timeout: repository
                .timeout
                .unwrap_or(DEFAULT_TIMEOUT)
                .min(LONGEST_TIMEOUT),
            user: self.user.clone(),
        })?;
        Ok(Checkout {
            revision: snapshot.id().to_string(),
            files: Arc::new(SnapshotFiles(snapshot)),
        })
    }

    /// The package of a chart.
    pub fn chart(
        &self,
        chart: &ChartReference,
        access: ChartAccess,
    ) -> Result<Vec<u8>, InputError> {
        Ok(charts::pull(
            &*self.cache()?,
            chart,
            access,
            self.user.is_some(),
        )?)
    }

    /// The revision and the layer of what an OCIRepository names.
    pub fn artifact(
        &self,
        source: &oci::Source,
        reference: &oci::Reference,
        media_type: Option<&str>,
    ) -> Result<(String, Vec<u8>), InputError> {
        let registry = self
            .cache()?
            .registry(&format!("artifacts/{}", source.url), source)?;
        let resolved = registry.resolve(&registry.select(reference, media_type)?)?;
        let layer = registry.pull(&resolved.digest, media_type)?;
        Ok((resolved.revision, layer.blob().read(u64::MAX)?))
    }

    /// A tarball of a Git repository at a branch, a tag or a commit.
    pub fn tarball(&self, url: &str, reference: &str) -> Result<Vec<u8>, InputError> {
        let cache = self.cache()?;
        let files = cache.remote_base(&RemoteBase {
            url: url.to_owned(),
            reference: Some(reference.to_owned()),
            submodules: false,
            timeout: DEFAULT_TIMEOUT,
            user: self.user.clone(),
        })?;
        Ok(cache.pack(&files)?.read(u64::MAX)?)
    }

    /// The files of a gzipped tarball.
    pub fn unpack(&self, tarball: &[u8]) -> Result<Snapshot, weir_source::Error> {
        let cache = self.cache()?;
        cache.unpack(&cache.blob(tarball)?)
    }

    /// A file over HTTP(S).
    pub fn download(&self, url: &str) -> Result<Vec<u8>, InputError> {
        Ok(self.cache()?.get(url, DEFAULT_TIMEOUT)?)
    }
}
