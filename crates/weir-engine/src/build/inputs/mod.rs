//! What builds read: a folder or a snapshot, and the remote bases that it names.

mod charts;
mod crds;
mod directory;
mod remotes;
mod snapshot;

use std::collections::HashMap;
use std::sync::Mutex;

pub use charts::ChartAccess;
pub(crate) use crds::Crds;
pub use directory::Directory;
pub use remotes::Remotes;
pub use snapshot::SnapshotFiles;
use weir_build::{
    ChartReference, Checkout, EncryptedFile, Entry, InputError, Inputs, Read, Repository,
};
use weir_yaml::Node;

use crate::build::decrypt::Decryptor;
use crate::digest::{Digest, Digester};
use crate::lock;

/// A tree of files, together with the way to its remote bases.
pub struct BuildInputs<F> {
    /// The tree.
    pub files: F,
    remotes: Option<Remotes>,
    allows_helm: bool,
    pub(crate) decryptor: Option<Decryptor>,
    pub(crate) crds: Crds,
    /// What URLs, charts and CRDs were found to hold, since they have no revision.
    answers: Mutex<HashMap<Read, Digest>>,
}

impl<F> BuildInputs<F> {
    /// With no `remotes`, remote bases and remote files are refused, as `--no-remote-bases` asks.
    pub fn new(files: F, remotes: Option<Remotes>) -> Self {
        Self {
            files,
            remotes,
            allows_helm: false,
            decryptor: None,
            crds: Crds::Given(Vec::new()),
            answers: Mutex::default(),
        }
    }

    /// These inputs, with CustomResourceDefinitions to stand in for a cluster's.
    #[must_use]
    pub fn with_crds(self, crds: Vec<Node>) -> Self {
        Self {
            crds: Crds::Given(crds),
            ..self
        }
    }

    /// These inputs, with `helmCharts` allowed or refused, as `--enable-helm` says.
    #[must_use]
    pub fn with_helm(self, allows_helm: bool) -> Self {
        Self {
            allows_helm,
            ..self
        }
    }

    pub(crate) fn answer_to(&self, read: &Read) -> Option<Digest> {
        lock(&self.answers).get(read).copied()
    }

    fn note(&self, read: Read, answer: impl AsRef<[u8]>) {
        let digest = Digester::default().add(answer).finish();
        lock(&self.answers).insert(read, digest);
    }

    fn remotes(&self) -> Result<&Remotes, InputError> {
        self.remotes
            .as_ref()
            .ok_or_else(|| "remote bases are disabled by --no-remote-bases".into())
    }
}

impl<F: Inputs> Inputs for BuildInputs<F> {
    fn resolve(&self, path: &str) -> Result<Option<Entry>, InputError> {
        self.files.resolve(path)
    }

    fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>, InputError> {
        self.files.read(path, limit)
    }

    fn size(&self, path: &str) -> Option<usize> {
        self.files.size(path)
    }

    fn list(&self, path: &str) -> Result<Vec<Entry>, InputError> {
        self.files.list(path)
    }

    fn links(&self, path: &str) -> Result<Vec<String>, InputError> {
        self.files.links(path)
    }

    fn checkout(&self, repository: &Repository) -> Result<Checkout, InputError> {
        self.remotes()?.checkout(repository)
    }

    fn download(&self, url: &str, _limit: usize) -> Result<Vec<u8>, InputError> {
        let bytes = self.remotes()?.download(url)?;
        self.note(Read::Url(url.to_owned()), &bytes);
        Ok(bytes)
    }

    fn helm(&self) -> Option<&dyn weir_chart::Host> {
        self.allows_helm.then_some(&weir_chart::Offline)
    }

    fn pull_chart(&self, chart: &ChartReference) -> Result<Vec<u8>, InputError> {
        let remotes = self.remotes()?;
        let access = ChartAccess {
            login: (remotes.registry_login)(&chart.repository)?,
            ..ChartAccess::default()
        };
        let package = remotes.chart(chart, access)?;
        self.note(Read::Chart(chart.clone()), &package);
        Ok(package)
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Node>, InputError> {
        let crd = self.crds.find(group, kind)?;
        let spec = crd
            .as_ref()
            .and_then(|crd| crd.get("spec"))
            .map(Node::to_json);
        let (group, kind) = (group.to_owned(), kind.to_owned());
        self.note(
            Read::Crd { group, kind },
            spec.unwrap_or_default().to_string(),
        );
        Ok(crd)
    }

    fn decrypt_file(&self, file: &EncryptedFile<'_>) -> Result<Option<Vec<u8>>, InputError> {
        self.decryptor
            .as_ref()
            .map_or(Ok(None), |decryptor| decryptor.file(file))
    }

    fn decrypt_object(&self, object: &Node) -> Result<Option<Node>, InputError> {
        self.decryptor
            .as_ref()
            .map_or(Ok(None), |decryptor| decryptor.object(object))
    }
}
