use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use weir_object::{LabelSelector, SelectorError};

use crate::Backoff;

/// All that the flags of `weir run` decide.
pub struct Config {
    /// How owners are built, rendered and applied.
    pub engine: weir_engine::Settings,
    /// Whether to only plan and report, with no write and no lease.
    pub observe: bool,
    /// Flux's flags and gates that were given and do nothing, which a trial's verdict lists.
    pub settings_without_effect: Vec<String>,
    /// Where `/metrics` listens, as `host:port`.
    pub metrics_address: Option<String>,
    /// Where `/healthz` and `/readyz` listen.
    pub health_address: Option<String>,
    /// Without it, no push is taken.
    pub webhook: Option<Webhook>,
    /// Where artifacts are served.
    pub storage_address: Option<String>,
    /// The `host:port` in artifact URLs.
    pub advertised_storage_address: Option<String>,
    /// The folder for caches.
    pub storage_path: PathBuf,
    /// How many artifacts of one source are served at most.
    pub artifact_records: usize,
    /// How long an artifact is served after it was replaced.
    pub artifact_ttl: Duration,
    /// Limits on sources.
    pub source_limits: weir_source::Limits,
    /// Who reconciles sources.
    pub sources: RoleMode,
    /// Who reconciles HelmReleases.
    pub releases: RoleMode,
    /// Replaces the host of the artifact URLs that are downloaded.
    pub artifact_host: Option<String>,
    /// How often a failed download is repeated within a run.
    pub download_retries: u32,
    /// Where notification-controller takes events.
    pub events_url: Option<reqwest::Url>,
    /// Whether to watch more than the namespace that weir runs in.
    pub all_namespaces: bool,
    /// The resources that this instance runs. Without it, all.
    pub shard: Option<Selector>,
    /// The Secrets and ConfigMaps whose changes start a run.
    pub watched_configs: Option<Selector>,
    /// Without it, weir runs whenever nobody holds the lease.
    pub election: Option<Election>,
    /// How many resources of one kind are worked on at once.
    pub workers: usize,
    /// The delay before a missing artifact or dependency is looked for again.
    pub requeue_dependency: Duration,
    /// The delays after a failed fetch or status write.
    pub backoff: Backoff,
    /// By how much an interval may be shorter or longer.
    pub interval_jitter_percentage: u8,
    /// Whether drift is repaired at once, and not only by runs.
    pub watches_drift: bool,
    /// Whether a source may be in another namespace.
    pub cross_namespace_refs: bool,
    /// Whether a source may be an ExternalArtifact.
    pub external_artifacts: bool,
    /// Whether a source is read from the server, and not from the watch.
    pub direct_source_fetch: bool,
}

/// Whether weir or a controller of Flux plays a role, such as that of source-controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoleMode {
    /// Flux's controller while its lease or Deployment exists, and weir otherwise.
    Auto,
    /// weir, except while Flux's controller holds its lease.
    Builtin,
    /// Flux's controller.
    Flux,
}

/// How pushes are taken from Git hosts and registries.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// Where `/hook` listens.
    pub address: String,
    /// Holds the secret that the host knows too.
    pub secret_file: PathBuf,
    /// The longest body.
    pub body_bytes: u32,
}

/// The timing of leader election.
#[derive(Clone, Copy, Debug)]
pub struct Election {
    /// How long a standby waits for a silent leader.
    pub lease_duration: Duration,
    /// How long a leader goes on without renewing. It must be the shorter.
    pub renew_deadline: Duration,
    /// The pause between attempts.
    pub retry_period: Duration,
    /// Whether a leader gives up the lease when it stops.
    pub release_on_cancel: bool,
}

/// A label selector that is known to parse.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    pub(crate) text: String,
    pub(crate) parsed: LabelSelector,
}

impl Selector {
    pub(crate) fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.parsed
            .matches(|label| labels.get(label).map(String::as_str))
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self {
            text: text.to_owned(),
            parsed: text.parse()?,
        })
    }
}
