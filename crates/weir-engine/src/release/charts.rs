//! Loads each chart once for all its releases, and keeps the latest few.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use weir_chart::{Chart, LoadError, Renderer, Values};
use weir_object::semver::Version;
use weir_release::StoredChart;
use weir_source::Blob;

use crate::digest::Digester;
use crate::{Engine, blocking, lock};

/// Of the charts' files. Their parsed templates take a few times as much.
const MOST_KEPT_BYTES: usize = 8 << 20;
const MOST_KEPT: usize = 32;
const DIGEST_DIGITS: usize = 12;

/// What tells one packaged chart from all others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Package {
    /// The artifact's.
    pub digest: String,
    /// The artifact's revision, if a digest in it goes into the chart's version.
    pub oci_revision: Option<String>,
}

/// All of a chart that is needed to tell whether a release is in sync.
#[derive(Clone, Debug, Default)]
pub struct ChartInfo {
    /// Its name.
    pub name: String,
    /// Its version, as a release has it.
    pub version: String,
    /// Its `appVersion`.
    pub app_version: String,
    /// The digest of the OCI artifact that holds it.
    pub oci_digest: Option<String>,
    /// Its version, as `Chart.yaml` has it.
    pub(super) own_version: String,
    /// A digest of its files.
    pub(super) content: String,
}

/// Why an artifact gives no chart.
#[derive(Debug, thiserror::Error)]
pub enum ChartError {
    /// It cannot be had.
    #[error("Could not load chart: {0}")]
    Read(#[from] weir_source::Error),
    /// It is no chart.
    #[error("Could not load chart: {0}")]
    Load(#[from] LoadError),
    /// No digest can be added to this version.
    #[error("invalid chart version {0}")]
    Version(String),
    /// Its revision has no digest.
    #[error("invalid artifact revision {0}")]
    Revision(String),
    /// Its tag is another version than the chart's.
    #[error("artifact revision {0} does not match chart version {1}")]
    Tag(String, String),
}

/// A chart that is ready to be rendered and stored.
pub struct LoadedChart {
    /// Its templates.
    pub renderer: Renderer,
    /// Whether a template may ask which APIs are served, which takes two large requests to tell.
    pub(super) asks_for_apis: bool,
    pub(super) asks_for_version: bool,
    info: ChartInfo,
    stored: OnceLock<StoredChart>,
    /// The latest of a chart with dependencies, whose stored defaults hang on which are switched on.
    stored_with_defaults: Mutex<Option<(Values, StoredChart)>>,
    bytes: usize,
}

impl LoadedChart {
    /// Puts the digest of `oci_revision` into its version, unless `keeps_version`.
    pub fn new(
        mut chart: Chart,
        oci_revision: Option<&str>,
        keeps_version: bool,
    ) -> Result<Self, ChartError> {
        let (metadata, mut content) = (&chart.metadata, Digester::default());
        add_files(&mut content, &chart);
        let mut info = ChartInfo {
            name: metadata.name.clone(),
            version: metadata.version.clone(),
            app_version: metadata.app_version.clone(),
            oci_digest: None,
            own_version: metadata.version.clone(),
            content: hex::encode(&content.finish()[..8]),
        };
        if let Some(revision) = oci_revision {
            let (version, digest) = with_digest(&info.version, revision)?;
            info.oci_digest = Some(digest.to_owned());
            if !keeps_version {
                info.version = version;
            }
        }
        chart.metadata.version.clone_from(&info.version);
        Ok(Self::of(chart, info))
    }

    fn of(chart: Chart, info: ChartInfo) -> Self {
        Self {
            asks_for_apis: has_file(&chart, &may_ask_for_apis),
            asks_for_version: has_file(&chart, &may_ask_for_version),
            bytes: chart.bytes(),
            renderer: Renderer::new(chart),
            info,
            stored: OnceLock::new(),
            stored_with_defaults: Mutex::default(),
        }
    }

    /// What it is.
    pub fn info(&self) -> &ChartInfo {
        &self.info
    }

    /// As the record of a release with these values holds it. The first call compresses it.
    pub(super) fn stored(&self, values: &Values) -> Result<StoredChart, weir_chart::RenderError> {
        let chart = self.renderer.chart();
        let Some(defaults) = self.renderer.defaults(values)? else {
            return Ok(self.stored.get_or_init(|| StoredChart::new(chart)).clone());
        };
        let mut latest = self
            .stored_with_defaults
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|(known, _)| *known != defaults);
        let (_, stored) = latest.get_or_insert_with(|| {
            let stored = StoredChart::with_defaults(chart, &defaults);
            (defaults, stored)
        });
        Ok(stored.clone())
    }

    pub(super) fn has_crds(&self) -> bool {
        has_file(self.renderer.chart(), &|file| {
            file.path.starts_with("crds/")
        })
    }

    /// The same, with these in place of its `values.yaml`.
    pub(super) fn with_defaults(&self, values: Values) -> Self {
        let chart = self.renderer.chart().clone();
        Self::of(Chart { values, ..chart }, self.info.clone())
    }

    /// The same under this version, if that is its own with what source-controller adds to it.
    pub(super) fn as_packaged(&self, version: &str) -> Option<Self> {
        let suffix = version.strip_prefix(&self.info.own_version)?;
        (suffix.starts_with('+') && self.info.oci_digest.is_none()).then(|| {
            let (mut chart, mut info) = (self.renderer.chart().clone(), self.info.clone());
            (chart.metadata.version, info.version) = (version.to_owned(), version.to_owned());
            Self::of(chart, info)
        })
    }

    /// The same, as `helm` would load it.
    pub(super) fn with_own_version(&self) -> Self {
        let mut chart = self.renderer.chart().clone();
        chart.metadata.version.clone_from(&self.info.own_version);
        Self::of(chart, self.info.clone())
    }
}

fn add_files(digester: &mut Digester, chart: &Chart) {
    digester
        .add(&chart.metadata.name)
        .add(&chart.metadata.app_version);
    let mut files = Vec::from_iter(&chart.files);
    files.sort_by_key(|file| &file.path);
    // A lock file has the time at which it was written.
    for file in files
        .into_iter()
        .filter(|file| !file.path.ends_with(".lock"))
    {
        digester.add(&file.path).add(&file.data);
    }
    chart
        .subcharts
        .iter()
        .for_each(|it| add_files(digester, it));
}

fn has_file(chart: &Chart, is_it: &dyn Fn(&weir_chart::File) -> bool) -> bool {
    chart.files.iter().any(is_it) || chart.subcharts.iter().any(|it| has_file(it, is_it))
}

fn may_ask_for_version(file: &weir_chart::File) -> bool {
    String::from_utf8_lossy(&file.data).contains("KubeVersion")
}

fn may_ask_for_apis(file: &weir_chart::File) -> bool {
    mentions_apis(&String::from_utf8_lossy(&file.data))
}

/// Whether a text that may be run as a template does more with `.Capabilities` than read a version.
pub(super) fn mentions_apis(text: &str) -> bool {
    let mut uses = text.split("Capabilities").skip(1);
    uses.any(|rest| !rest.starts_with(".KubeVersion") && !rest.starts_with(".HelmVersion"))
}

/// The version with the artifact's digest as its build metadata, and the digest for the history.
fn with_digest<'r>(version: &str, revision: &'r str) -> Result<(String, &'r str), ChartError> {
    let own = Version::parse(version).map_err(|_| ChartError::Version(version.to_owned()))?;
    let mut digest = revision;
    if let Some((tag, rest)) = revision.split_once('@')
        && let Ok(tagged) = Version::parse(&tag.replace('_', "+"))
    {
        if tagged != own {
            return Err(ChartError::Tag(tag.to_owned(), version.to_owned()));
        }
        digest = rest;
    }
    let hex = digest
        .split_once(':')
        .and_then(|(_, hex)| hex.get(..DIGEST_DIGITS));
    let hex = hex.ok_or_else(|| ChartError::Revision(revision.to_owned()))?;
    let own = own.to_string();
    let plain = own.split_once('+').map_or(&*own, |(plain, _)| plain);
    Ok((format!("{plain}+{hex}"), digest))
}

#[derive(Default)]
pub(crate) struct Charts {
    /// The last used first.
    kept: Mutex<VecDeque<(Package, Arc<LoadedChart>)>>,
    /// One at a time, which bounds the memory, and lets the releases of one chart share its load.
    loading: tokio::sync::Mutex<()>,
}

impl Engine {
    /// The chart, if it is still loaded.
    pub fn chart_at_hand(&self, package: &Package) -> Option<Arc<LoadedChart>> {
        let mut kept = lock(&self.charts.kept);
        let place = kept.iter().position(|(known, _)| known == package)?;
        let entry = kept.remove(place)?;
        kept.push_front(entry);
        kept.front().map(|(_, chart)| chart.clone())
    }

    /// Loads the chart in `file`.
    pub async fn load_chart(
        &self,
        package: &Package,
        file: Blob,
    ) -> Result<Arc<LoadedChart>, ChartError> {
        let _turn = self.charts.loading.lock().await;
        if let Some(chart) = self.chart_at_hand(package) {
            return Ok(chart);
        }
        let (limits, keeps_version) = (
            self.settings.chart_limits,
            self.settings.plain_chart_versions,
        );
        let revision = package.oci_revision.clone();
        let load = move || {
            let chart = Chart::from_package(&file.read(limits.package)?, limits)?;
            LoadedChart::new(chart, revision.as_deref(), keeps_version)
        };
        let chart = Arc::new(blocking(load).await?);
        let (mut kept, mut bytes) = (lock(&self.charts.kept), 0);
        kept.truncate(MOST_KEPT - 1);
        kept.retain(|(_, older)| {
            bytes += older.bytes;
            bytes + chart.bytes <= MOST_KEPT_BYTES
        });
        kept.push_front((package.clone(), chart.clone()));
        Ok(chart)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_takes_the_digest_of_its_artifact() {
        let digest = "sha256:0123456789abcdef";
        let with = |version: &str, tag: &str| {
            let revision = format!("{tag}{digest}");
            let outcome = with_digest(version, &revision).map_err(|error| error.to_string());
            outcome.map(|(version, stored)| (version, stored == digest))
        };
        assert_eq!(
            with("v1.2+old", "1.2.0_old@"),
            Ok(("1.2.0+0123456789ab".into(), true))
        );
        assert_eq!(
            with("1.0.0-rc.1", "latest@"),
            Ok(("1.0.0-rc.1+0123456789ab".into(), false))
        );
        assert_eq!(with("1.0.0", ""), Ok(("1.0.0+0123456789ab".into(), true)));
        let mismatch = "artifact revision 1.0.1 does not match chart version 1.0.0";
        assert_eq!(with("1.0.0", "1.0.1@"), Err(mismatch.into()));
    }

    #[test]
    fn only_a_read_of_a_version_needs_no_discovery() {
        assert!(!mentions_apis(
            "{{ .Capabilities.KubeVersion.Minor }} capabilities: {}"
        ));
        assert!(mentions_apis(
            "{{ .Capabilities.APIVersions.Has \"a/v1\" }}"
        ));
        assert!(mentions_apis("{{ $all := .Capabilities }}"));
    }
}
