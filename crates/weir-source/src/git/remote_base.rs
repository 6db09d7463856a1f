//! A repository that a kustomization names.

use std::time::{Duration, Instant};

use super::Job;
use super::mirror::Mirror;
use super::reference::{Want, full_hash};
use super::submodules::Submodules;
use crate::net::{Address, Credentials, Endpoint};
use crate::{LocalUser, Result, Snapshot};

/// A Git URL at a ref.
#[derive(Clone)]
pub struct RemoteBase {
    /// What `git clone` would be given, `user@host:path` included. It may hold credentials.
    pub url: String,
    /// A tag, branch, full ref name or full commit hash. Without one, the remote's `HEAD`.
    pub reference: Option<String>,
    /// Whether submodules are fetched.
    pub submodules: bool,
    /// The limit on the whole fetch.
    pub timeout: Duration,
    /// For the command line only: allows `file://` URLs, and SSH as this user.
    pub user: Option<LocalUser>,
}

impl RemoteBase {
    /// An anonymous fetch of `HEAD`, with kustomize's defaults.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            reference: None,
            submodules: true,
            timeout: Duration::from_secs(27),
            user: None,
        }
    }

    /// Holds the credentials, so that only a request with the same ones finds what they fetched.
    pub(crate) fn cache_key(&self) -> String {
        format!(
            "{:?}",
            (&self.url, &self.reference, self.submodules, &self.user)
        )
    }
}

/// What is kept for one [`RemoteBase`].
#[derive(Default)]
pub(crate) struct BaseState {
    mirror: Mirror,
    submodules: Submodules,
    /// The last result, and the moment before the remote was asked for it.
    last: Option<(Snapshot, Instant)>,
}

impl BaseState {
    pub(crate) fn fetch(&mut self, base: &RemoteBase, job: &Job) -> Result<Snapshot> {
        // An answer to a question put after this call began is as fresh as one of its own.
        if let Some((snapshot, asked)) = &self.last
            && *asked > job.deadline.start
        {
            return Ok(snapshot.clone());
        }
        let schemes: &[&str] = match base.user {
            Some(_) => &["http", "https", "ssh", "file"],
            None => &["http", "https"],
        };
        let address = Address::parse(&base.url, schemes)?;
        let step = format!("unable to fetch '{address}'");
        let asked = Instant::now();
        let snapshot = self.resolve(base, address, job);
        let snapshot = snapshot.map_err(|error| error.context(step))?;
        self.last = Some((snapshot.clone(), asked));
        Ok(snapshot)
    }

    fn resolve(&mut self, base: &RemoteBase, address: Address, job: &Job) -> Result<Snapshot> {
        let credentials = Credentials {
            user: base.user.as_ref(),
            ..Credentials::default()
        };
        let endpoint = Endpoint::new(address, credentials, job.deadline)?;
        let name = base.reference.as_deref().filter(|name| !name.is_empty());
        let name = name.unwrap_or("HEAD");
        let mut tree = match full_hash(name) {
            Some(id) => self.mirror.pinned(&endpoint, id, job)?.tree,
            None => {
                self.mirror
                    .sync(&endpoint, &Want::Short(name.into()), job)?
                    .tree
            }
        };
        if base.submodules {
            tree = self.submodules.fill(tree, &endpoint, credentials, job)?;
        }
        Snapshot::new(tree, job.limits).within_limit()
    }
}
