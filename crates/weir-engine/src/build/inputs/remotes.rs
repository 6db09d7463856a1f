use std::sync::{Arc, LazyLock};
use std::time::Duration;

use weir_build::{ChartReference, Checkout, InputError, Repository};
use weir_source::{Cache, Limits, LocalUser, RemoteBase, SecretData};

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
        Ok(charts::pull(&*self.cache()?, chart, access)?)
    }

    /// A file over HTTP(S).
    pub fn download(&self, url: &str) -> Result<Vec<u8>, InputError> {
        Ok(self.cache()?.get(url, DEFAULT_TIMEOUT)?)
    }
}
