//! Charts and sources from outside the repository, through a cache on the disk.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use ring::digest::{SHA256, digest};
use serde_json::json;
use weir_build::{ChartReference, InputError};
use weir_engine::release::LoadedChart;
use weir_engine::{ChartAccess, Remotes};
use weir_object::semver::Version;
use weir_source::{ErrorKind, Limits, SecretData, Snapshot, oci};
use weir_yaml::Node;

use crate::memo::Memo;
use crate::values::text;

/// Gives the user's login for the URL of a registry or a Helm repository.
type Logins = fn(&str) -> Result<Option<SecretData>, InputError>;

/// Gets what a fleet needs from elsewhere, each thing once.
pub struct Fetcher {
    /// Where downloads are kept from one command to the next.
    pub cache: Option<PathBuf>,
    /// Whether only the cache is used.
    pub is_offline: bool,
    /// The user's own.
    pub logins: Logins,
    /// Is told of each download as it begins.
    pub progress: Box<dyn Fn(&str) + Send + Sync>,
    remotes: Remotes,
    downloads: Memo<Result<Arc<Download>, Miss>>,
    trees: Memo<Result<Snapshot, Miss>>,
    pub(crate) charts: Memo<Result<Arc<LoadedChart>, Miss>>,
}

/// Something to download.
#[derive(Clone)]
pub(crate) enum Request {
    Chart {
        chart: ChartReference,
        plain_http: bool,
    },
    Artifact {
        url: String,
        reference: oci::Reference,
        media_type: String,
        plain_http: bool,
    },
    Git {
        url: String,
        reference: String,
        is_pinned: bool,
    },
}

pub(crate) struct Download {
    /// Only an artifact has one.
    pub(crate) revision: String,
    pub(crate) bytes: Vec<u8>,
}

/// Why a chart or a source cannot be had.
#[derive(Clone, Debug)]
pub(crate) enum Miss {
    /// The server says that there is no such version.
    NoSuchVersion(String),
    /// Its controller would fail on it too.
    Broken(String),
    /// The cluster may well have it.
    OutOfReach(String),
}

impl Miss {
    pub(crate) fn cause(self) -> String {
        let (Self::NoSuchVersion(cause) | Self::Broken(cause) | Self::OutOfReach(cause)) = self;
        cause
    }
}

impl Request {
    /// For an OCIRepository.
    pub(crate) fn of_artifact(source: &Node) -> Self {
        let given = |field| {
            Some(text(source, &["spec", "ref", field]).to_owned()).filter(|it| !it.is_empty())
        };
        Self::Artifact {
            url: text(source, &["spec", "url"]).to_owned(),
            reference: oci::Reference {
                digest: given("digest"),
                semver: given("semver"),
                semver_filter: given("semverFilter"),
                tag: given("tag"),
            },
            media_type: text(source, &["spec", "layerSelector", "mediaType"]).to_owned(),
            plain_http: is_insecure(source),
        }
    }

    /// What tells it from all others, also in the cache.
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Chart { chart, .. } => {
                json!(["chart", chart.repository, chart.name, chart.version])
            }
            Self::Artifact {
                url,
                reference: it,
                media_type,
                ..
            } => {
                json!([
                    "artifact",
                    url,
                    it.digest,
                    it.semver,
                    it.semver_filter,
                    it.tag,
                    media_type
                ])
            }
            Self::Git { url, reference, .. } => json!(["git", url, reference]),
        }
        .to_string()
    }

    /// Whether it names one thing for good, as a full version is meant to.
    fn is_pinned(&self) -> bool {
        let is_version = |text: &str| {
            text.split('.').count() >= 3 && Version::parse(&text.replace('_', "+")).is_ok()
        };
        match self {
            Self::Chart { chart, .. } => is_version(&chart.version),
            Self::Artifact { reference: it, .. } => {
                it.digest.is_some()
                    || it
                        .semver
                        .as_ref()
                        .or(it.tag.as_ref())
                        .is_some_and(|it| is_version(it))
            }
            Self::Git { is_pinned, .. } => *is_pinned,
        }
    }

    /// It has no URL, which may hold a password.
    fn name(&self) -> &str {
        match self {
            Self::Chart { chart, .. } => &chart.name,
            Self::Artifact { url, .. } | Self::Git { url, .. } => {
                url.rsplit(['/', '@']).next().unwrap_or_default()
            }
        }
    }
}

pub(crate) fn is_insecure(source: &Node) -> bool {
    source
        .lookup(&["spec", "insecure"])
        .is_some_and(|it| it.text() == "true")
}

impl Fetcher {
    /// One that is offline, and has no cache.
    pub fn new(limits: Limits) -> Self {
        Self {
            cache: None,
            is_offline: true,
            logins: |_| Ok(None),
            progress: Box::new(|_| {}),
            remotes: Remotes::for_user(limits),
            downloads: Memo::default(),
            trees: Memo::default(),
            charts: Memo::default(),
        }
    }

    /// The files of an artifact or a Git repository.
    pub(crate) fn files(&self, request: &Request) -> Result<Snapshot, Miss> {
        self.trees.get(&request.key(), || {
            let unpacked = self.remotes.unpack(&self.get(request)?.bytes);
            unpacked.map_err(|error| Miss::OutOfReach(error.to_string()))
        })
    }

    pub(crate) fn get(&self, request: &Request) -> Result<Arc<Download>, Miss> {
        let key = request.key();
        self.downloads.get(&key, || {
            if key.contains("${") {
                return Err(Miss::OutOfReach(
                    "it has a variable whose value is not known".to_owned(),
                ));
            }
            let file = self
                .cache
                .as_ref()
                .map(|folder| folder.join(sha256(key.as_bytes())));
            let kept = file
                .as_ref()
                .and_then(|file| Download::read(&std::fs::read(file).ok()?));
            let fetched = match kept {
                Some(kept) if self.is_offline || request.is_pinned() => return Ok(kept.into()),
                None if self.is_offline => {
                    return Err(Miss::OutOfReach("it is not in the cache".to_owned()));
                }
                _ => self
                    .download(request)
                    .map_err(|error| miss(request, &error))?,
            };
            // A cache that cannot be written costs only time.
            let _ = file.map(|file| fetched.write(&file));
            Ok(fetched.into())
        })
    }

    fn download(&self, request: &Request) -> Result<Download, InputError> {
        (self.progress)(request.name());
        let (revision, bytes) = match request {
            Request::Chart { chart, plain_http } => {
                let access = ChartAccess {
                    login: (self.logins)(&chart.repository)?,
                    plain_http: *plain_http,
                    ..ChartAccess::default()
                };
                (String::new(), self.remotes.chart(chart, access)?)
            }
            Request::Artifact {
                url,
                reference,
                media_type,
                plain_http,
            } => {
                let source = oci::Source {
                    credentials: oci::Credentials::PullSecrets(
                        (self.logins)(url)?.into_iter().collect(),
                    ),
                    insecure: *plain_http,
                    ..oci::Source::new(url)
                };
                self.remotes
                    .artifact(&source, reference, Some(media_type))?
            }
            Request::Git { url, reference, .. } => {
                (String::new(), self.remotes.tarball(url, reference)?)
            }
        };
        Ok(Download { revision, bytes })
    }
}

fn miss(request: &Request, error: &InputError) -> Miss {
    let is_registry = match request {
        Request::Chart { chart, .. } => chart.repository.starts_with("oci://"),
        Request::Artifact { .. } => true,
        Request::Git { .. } => false,
    };
    match error.downcast_ref().map(weir_source::Error::kind) {
        Some(ErrorKind::NoMatchingVersion) => Miss::NoSuchVersion(error.to_string()),
        Some(ErrorKind::NotFound) if is_registry => Miss::NoSuchVersion(error.to_string()),
        _ => Miss::OutOfReach(error.to_string()),
    }
}

/// In the cache, a line with the digest of the rest and the revision comes first.
impl Download {
    fn read(file: &[u8]) -> Option<Self> {
        let (head, bytes) = file.split_at(file.iter().position(|byte| *byte == b'\n')? + 1);
        let (sum, revision) = str::from_utf8(head)
            .ok()?
            .trim_end_matches('\n')
            .split_once(' ')?;
        (sum == sha256(bytes)).then(|| Self {
            revision: revision.to_owned(),
            bytes: bytes.to_vec(),
        })
    }

    fn write(&self, path: &std::path::Path) -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{} {}", sha256(&self.bytes), self.revision)?;
        file.write_all(&self.bytes)?;
        Ok(file.persist(path).map(drop)?)
    }
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}
