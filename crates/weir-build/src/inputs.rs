use std::sync::Arc;

use weir_yaml::Node;

use crate::remote::Repository;

/// Why an input cannot be had. Its text reaches users, so it must hold no secret.
pub type InputError = Box<dyn std::error::Error + Send + Sync>;

/// The [`InputError`] for a path that leads to no place inside the root. It holds the message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OutsideSource(pub String);

/// Everything that a build may know. It is called from several threads at once.
///
/// A path has `/` between its parts, no `.` parts, and starts at the root, which is `""`. A
/// kustomization can also name a path that starts with `..` or `/`; an implementation that confines
/// builds refuses those that leave its root, with [`OutsideSource`].
pub trait Inputs: Send + Sync {
    /// The file or directory at `path`, under the path that it has once every link is followed.
    fn resolve(&self, path: &str) -> Result<Option<Entry>, InputError>;

    /// The bytes of a file that [`resolve`](Self::resolve) gave. One longer than `limit` may be
    /// refused, or cut short anywhere past `limit`.
    fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>, InputError>;

    /// The length of such a file, if that is known without reading it. A build then makes room for
    /// the file first.
    fn size(&self, _path: &str) -> Option<usize> {
        None
    }

    /// The files and directories in a directory, by their own names, in any order, without links.
    fn list(&self, path: &str) -> Result<Vec<Entry>, InputError>;

    /// The names of the links in a directory, which only a chart follows. It is a part of the listing.
    fn links(&self, _path: &str) -> Result<Vec<String>, InputError> {
        Ok(Vec::new())
    }

    /// The files of a remote base.
    fn checkout(&self, _repository: &Repository) -> Result<Checkout, InputError> {
        Err("remote bases are disabled".into())
    }

    /// The bytes of a file at an HTTP or HTTPS URL, with `limit` as for [`read`](Self::read).
    fn download(&self, _url: &str, _limit: usize) -> Result<Vec<u8>, InputError> {
        Err("remote bases are disabled".into())
    }

    /// The clock and the randomness for `helmCharts`, which are refused without them.
    fn helm(&self) -> Option<&dyn weir_chart::Host> {
        None
    }

    /// The package of a chart that is not among the files.
    fn pull_chart(&self, _chart: &ChartReference) -> Result<Vec<u8>, InputError> {
        Err("remote bases are disabled".into())
    }

    /// The CustomResourceDefinition of a kind, if there is one. Only a build that has
    /// [`CRD_SCHEMAS`](crate::CRD_SCHEMAS) enabled asks, for a kind that it patches and does not define.
    fn crd(&self, _group: &str, _kind: &str) -> Result<Option<Node>, InputError> {
        Ok(None)
    }

    /// The plaintext of a file that may be encrypted, or `None` to use it as it is.
    fn decrypt_file(&self, _file: &EncryptedFile<'_>) -> Result<Option<Vec<u8>>, InputError> {
        Ok(None)
    }

    /// The plaintext of a built object, or `None` to use it as it is. Only
    /// [`build_flux`](crate::build_flux) asks, for every object, before it substitutes variables.
    fn decrypt_object(&self, _object: &Node) -> Result<Option<Node>, InputError> {
        Ok(None)
    }
}

/// A file or directory.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Entry {
    /// Its path, or in a listing its name.
    pub path: String,
    /// Which of the two it is.
    pub kind: EntryKind,
}

/// What an [`Entry`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum EntryKind {
    /// A file.
    File,
    /// A directory.
    Directory,
}

/// A Git repository at one commit.
#[derive(Clone)]
pub struct Checkout {
    /// Its files. Nothing is fetched or decrypted through them.
    pub files: Arc<dyn Inputs>,
    /// What identifies its content.
    pub revision: String,
}

/// A chart in a Helm repository or a registry.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChartReference {
    /// An HTTP(S) or `oci://` URL.
    pub repository: String,
    /// The chart's name there.
    pub name: String,
    /// A version or a range. It may be empty.
    pub version: String,
}

/// A `secretGenerator` input or a patch file, as Flux would offer it to SOPS.
#[derive(Clone, Copy)]
pub struct EncryptedFile<'a> {
    /// The name whose extension tells the format: the key of `key=path`, and otherwise the path.
    pub name: &'a str,
    /// Whether it is listed under `envs`, so that an unknown extension means dotenv, not binary.
    pub is_env: bool,
    /// Its bytes.
    pub bytes: &'a [u8],
}

/// A question that a build put to its [`Inputs`]. Equal answers to all of them mean an equal build.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Read {
    /// What is at this path, if anything.
    Path(String),
    /// The bytes of this file.
    File(String),
    /// The entries of this directory.
    Listing(String),
    /// A remote base, and the revision that it stood at. It covers every read inside that base.
    Repository(Repository, String),
    /// A file at this URL.
    Url(String),
    /// The CustomResourceDefinition of a kind.
    Crd {
        /// Its group.
        group: String,
        /// The kind.
        kind: String,
    },
    /// The package of this chart.
    Chart(ChartReference),
    /// A chart asked for the time or for randomness, which never give an equal answer.
    Chance,
    /// Something was decrypted, so the result holds plaintext and depends on the keys.
    Decryption,
}
