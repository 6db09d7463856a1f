//! The flags of `weir run`: Flux's, under Flux's names and in Go's syntax, and a few of its own.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction};
use weir_api::Duration;
use weir_controller::{Backoff, Config, Election, RoleMode, Selector, Webhook};
use weir_engine::{CloudSettings, Keeping};

use super::gates::{Gate, Setting, go_bool};
use super::log::Encoding;

/// Watch sources, Kustomizations and HelmReleases, and keep the cluster equal to what they declare
#[derive(Debug, clap::Args)]
#[command(args_override_self = true, mut_args = as_in_go, after_help = EXAMPLES)]
pub(crate) struct Flags {
    /// The cluster to run in [default: $KUBECONFIG, else the pod's own]
    #[arg(long, value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,
    /// Only plan and report: write nothing, take no lease, and log a verdict on the fleet
    #[arg(long)]
    observe: bool,
    /// Who reconciles sources; auto leaves them to source-controller if it is there
    #[arg(long, default_value = "auto")]
    sources: Role,
    /// Who reconciles HelmReleases; auto leaves them to helm-controller if it is there
    #[arg(long, default_value = "auto")]
    releases: Role,
    /// How many resources of each kind are worked on at once
    #[arg(long, value_name = "N", default_value = "16")]
    concurrent: NonZeroUsize,
    /// How many objects of one Kustomization or release are worked on at once
    #[arg(long, value_name = "N", default_value = "4")]
    concurrent_ssa: NonZeroUsize,
    /// Flux's feature gates, as Name=true,Other=false
    #[arg(long, value_name = "GATES", value_delimiter = ',')]
    feature_gates: Vec<Setting>,
    /// trace, debug, info, warn or error
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub(super) log_level: tracing::Level,
    /// The form of log lines
    #[arg(long, value_name = "FORM", default_value = "json")]
    pub(super) log_encoding: Encoding,

    /// Where /metrics listens; 0 turns it off [default: :8080 in a pod, else 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR", help_heading = PORTS)]
    metrics_addr: Option<String>,
    /// Where /healthz and /readyz listen; 0 turns them off [default: :9440 in a pod, else 127.0.0.1:9440]
    #[arg(long, value_name = "ADDR", help_heading = PORTS)]
    health_addr: Option<String>,
    /// Where artifacts are served; 0 turns that off [default: :9090 in a pod, else 127.0.0.1:9090]
    #[arg(long, value_name = "ADDR", help_heading = PORTS)]
    storage_addr: Option<String>,
    /// The host and port in artifact URLs [default: $STORAGE_ADV_ADDR, else those of --storage-addr]
    #[arg(long, value_name = "ADDR", help_heading = PORTS)]
    storage_adv_addr: Option<String>,
    /// Where notification-controller takes events
    #[arg(long, value_name = "URL", help_heading = PORTS)]
    events_addr: Option<String>,

    /// Where /hook takes pushes from Git hosts and registries [default: nowhere]
    #[arg(long, value_name = "ADDR", help_heading = WEBHOOK)]
    webhook_addr: Option<String>,
    /// Holds the secret that the Git host or the registry knows too
    #[arg(long, value_name = "FILE", help_heading = WEBHOOK)]
    webhook_secret_file: Option<PathBuf>,
    /// The most bytes in the body of one push
    #[arg(long, value_name = "BYTES", default_value_t = 4 << 20, value_parser = clap::value_parser!(u32).range(1..), help_heading = WEBHOOK)]
    max_webhook_bytes: u32,

    /// The folder for caches [default: the temporary folder]
    #[arg(long, value_name = "DIR", help_heading = STORAGE)]
    storage_path: Option<PathBuf>,
    /// How many artifacts of one source are served at most
    #[arg(long, value_name = "N", default_value = "2", help_heading = STORAGE)]
    artifact_retention_records: usize,
    /// How long a replaced artifact is still served
    #[arg(long, value_name = "TIME", default_value = "1m", help_heading = STORAGE)]
    artifact_retention_ttl: Duration,
    /// How often a download that cannot connect is repeated
    #[arg(long, value_name = "N", default_value = "9", help_heading = STORAGE)]
    http_retry: u32,

    /// The most bytes in the index of a Helm repository
    #[arg(long, value_name = "BYTES", default_value_t = weir_source::Limits::default().index_bytes, help_heading = CHARTS)]
    helm_index_max_size: u64,
    /// The most bytes in a chart's package
    #[arg(long, value_name = "BYTES", default_value_t = weir_chart::Limits::default().package, help_heading = CHARTS)]
    helm_chart_max_size: u64,
    /// The most bytes in one file of a chart
    #[arg(long, value_name = "BYTES", default_value_t = weir_chart::Limits::default().file, help_heading = CHARTS)]
    helm_chart_file_max_size: u64,

    /// Watch every namespace, and not only $RUNTIME_NAMESPACE
    #[arg(long, default_value = "true", help_heading = SCOPE)]
    watch_all_namespaces: bool,
    /// Run only the objects with these labels, under a lease of their own
    #[arg(long, value_name = "SELECTOR", help_heading = SCOPE)]
    watch_label_selector: Option<String>,
    /// The Secrets and ConfigMaps whose changes start a run
    #[arg(long, value_name = "SELECTOR", default_value = "reconcile.fluxcd.io/watch=Enabled", help_heading = SCOPE)]
    watch_configs_label_selector: Selector,
    /// Refuse a source in another namespace
    #[arg(long, help_heading = SCOPE)]
    no_cross_namespace_refs: bool,
    /// Refuse a kustomization that names a URL
    #[arg(long, help_heading = SCOPE)]
    no_remote_bases: bool,
    /// Render the `helmCharts` of a kustomization
    #[arg(long, help_heading = SCOPE)]
    enable_helm: bool,
    /// The account to act as for a Kustomization or HelmRelease that names none
    #[arg(long, value_name = "NAME", help_heading = SCOPE)]
    default_service_account: Option<String>,
    /// The Secret with age keys for a decryption that names none
    #[arg(long, value_name = "NAME", help_heading = SCOPE)]
    sops_age_secret: Option<String>,
    /// Let a spec's kubeconfig run a program
    #[arg(long, help_heading = SCOPE)]
    insecure_kubeconfig_exec: bool,
    /// Let a spec's kubeconfig skip the check of the server's certificate
    #[arg(long, help_heading = SCOPE)]
    insecure_kubeconfig_tls: bool,

    /// The account for a decryption that names none [default: --default-service-account]
    #[arg(long, value_name = "NAME", help_heading = CLOUD)]
    default_decryption_service_account: Option<String>,
    /// The account for a kubeconfig's ConfigMap that names none [default: --default-service-account]
    #[arg(long, value_name = "NAME", help_heading = CLOUD)]
    default_kubeconfig_service_account: Option<String>,
    /// Namespaces where what names no account has weir's own cloud identity, and no default account's
    #[arg(long, value_name = "NAMESPACES", value_delimiter = ',', help_heading = CLOUD)]
    share_identity_with: Vec<String>,
    /// The ConfigMap with the Vault servers that accounts sign in to
    #[arg(long, value_name = "NAME", help_heading = CLOUD)]
    sops_vault_configmap: Option<String>,
    /// How many tokens of clouds are kept; 0 keeps none
    #[arg(long, value_name = "N", default_value_t = Keeping::default().most, help_heading = CLOUD)]
    token_cache_max_size: usize,
    /// How long a cloud's token is used at most
    #[arg(long, value_name = "TIME", default_value = "1h", help_heading = CLOUD)]
    token_cache_max_duration: Duration,

    /// Take over the fields of managers with this prefix, as kubectl's are; may be repeated
    #[arg(long, value_name = "PREFIX", help_heading = APPLYING)]
    override_manager: Vec<String>,
    /// Kinds to apply before the last stage, as group/Kind,group/Kind
    #[arg(long, value_name = "KINDS", help_heading = APPLYING)]
    custom_apply_stage_kinds: Option<String>,
    /// When drift is repaired: as soon as a watch shows it, or only by runs, as Flux does
    #[arg(long, value_name = "WHEN", default_value = "watch", help_heading = APPLYING)]
    drift: Drift,
    /// Hold a prune that would empty an inventory or delete data, until it is approved
    #[arg(long, help_heading = APPLYING)]
    prune_guard: bool,

    /// The delay before a missing artifact or dependency is looked for again
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = pause, help_heading = TIMING)]
    requeue_dependency: Duration,
    /// The first delay after a failed fetch
    #[arg(long, value_name = "TIME", default_value = "750ms", value_parser = pause, help_heading = TIMING)]
    min_retry_delay: Duration,
    /// The longest delay after a failed fetch
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = pause, help_heading = TIMING)]
    max_retry_delay: Duration,
    /// By how much an interval may be shorter or longer
    #[arg(long, value_name = "N", default_value = "5", value_parser = clap::value_parser!(u8).range(..100), help_heading = TIMING)]
    interval_jitter_percentage: u8,

    /// Write only while holding Flux's lease
    #[arg(long, help_heading = ELECTION)]
    enable_leader_election: bool,
    /// How long a standby waits for a silent leader
    #[arg(long, value_name = "TIME", default_value = "35s", help_heading = ELECTION)]
    leader_election_lease_duration: Duration,
    /// How long a leader goes on without renewing
    #[arg(long, value_name = "TIME", default_value = "30s", help_heading = ELECTION)]
    leader_election_renew_deadline: Duration,
    /// The pause between attempts to take or renew the lease
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = pause, help_heading = ELECTION)]
    leader_election_retry_period: Duration,
    /// Give up the lease when stopping
    #[arg(long, default_value = "true", help_heading = ELECTION)]
    leader_election_release_on_cancel: bool,

    #[command(flatten)]
    limits: crate::limits::LimitArgs,
    #[command(flatten)]
    without_effect: WithoutEffect,
}

/// Accepted so that Flux's Deployment starts. They tune what weir does not have, such as a rate
/// limit of the client's own.
#[derive(Debug, clap::Args)]
struct WithoutEffect {
    #[arg(long, hide = true)]
    kube_api_qps: Option<f32>,
    #[arg(long, hide = true)]
    kube_api_burst: Option<u32>,
    #[arg(long, hide = true, value_parser = ["sha256"])]
    artifact_digest_algo: Option<String>,
    // Each is read, and SHA-256 is written, which helm-controller reads whatever its own is.
    #[arg(long, hide = true, value_parser = ["sha256", "sha384", "sha512", "blake3"])]
    snapshot_digest_algo: Option<String>,
    // A download ends at the resource's own timeout, and an action is taken up again after a stop.
    #[arg(long, hide = true)]
    http_timeout: Option<Duration>,
    #[arg(long, hide = true)]
    graceful_shutdown_timeout: Option<Duration>,
    #[arg(long, hide = true)]
    oom_watch_interval: Option<Duration>,
    #[arg(long, hide = true)]
    oom_watch_memory_threshold: Option<u8>,
    #[arg(long, hide = true)]
    oom_watch_max_memory_path: Option<String>,
    #[arg(long, hide = true)]
    oom_watch_current_memory_path: Option<String>,
    // An index is always kept, and parsed once.
    #[arg(long, hide = true)]
    helm_cache_max_size: Option<u32>,
    #[arg(long, hide = true)]
    helm_cache_ttl: Option<Duration>,
    #[arg(long, hide = true)]
    helm_cache_purge_interval: Option<Duration>,
}

impl WithoutEffect {
    fn given(&self) -> impl Iterator<Item = String> {
        let flags = [
            ("--kube-api-qps", self.kube_api_qps.is_some()),
            ("--kube-api-burst", self.kube_api_burst.is_some()),
        ];
        flags
            .into_iter()
            .filter(|(_, is_given)| *is_given)
            .map(|(flag, _)| flag.to_owned())
    }
}

const PORTS: &str = "Addresses";
const WEBHOOK: &str = "Push webhook";
const STORAGE: &str = "Artifacts";
const CHARTS: &str = "Charts";
const SCOPE: &str = "Scope and tenancy";
const CLOUD: &str = "Cloud identity";
const APPLYING: &str = "Applying";
const TIMING: &str = "Timing";
const ELECTION: &str = "Leader election";

const EXAMPLES: &str = "\
Examples:
  weir run --kubeconfig ~/.kube/config --log-encoding=console
  weir run --enable-leader-election --no-cross-namespace-refs --default-service-account=default";

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Role {
    Auto,
    Builtin,
    Flux,
}

impl From<Role> for RoleMode {
    fn from(role: Role) -> Self {
        match role {
            Role::Auto => Self::Auto,
            Role::Builtin => Self::Builtin,
            Role::Flux => Self::Flux,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Drift {
    Watch,
    Interval,
}

/// In Go a switch is `--flag` or `--flag=false`.
fn as_in_go(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let flag = if flag.get_default_values().is_empty() {
        flag.default_value("false").hide_default_value(true)
    } else {
        flag
    };
    flag.action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_name("BOOL")
        .value_parser(go_bool)
}

/// A pause of zero would either end the retries or leave no time between them.
fn pause(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    match text.parse::<Duration>()? {
        pause if pause.0.is_zero() => Err("it must be longer than 0s".into()),
        pause => Ok(pause),
    }
}

impl Flags {
    pub(crate) fn config(&self) -> Result<Config, clap::Error> {
        // The kubelet sets it in every container.
        let api_server = std::env::var("KUBERNETES_SERVICE_HOST").ok();
        self.config_for(given(&api_server).is_some())
    }

    fn config_for(&self, in_pod: bool) -> Result<Config, clap::Error> {
        // Probes, scrapers and other controllers reach a pod from outside. Elsewhere nobody has to.
        let host = if in_pod { "" } else { "127.0.0.1" };
        let port = |flag: &Option<String>, default: u16| match flag {
            Some(address) => listen(address),
            None => Some(format!("{host}:{default}")),
        };
        let gate = |gate: Gate| gate.is_on(&self.feature_gates);
        Ok(Config {
            engine: weir_engine::Settings {
                runtime_namespace: given(&std::env::var("RUNTIME_NAMESPACE").ok())
                    .unwrap_or("flux-system")
                    .to_owned(),
                default_service_account: self.default_service_account.clone(),
                sops_age_secret: self.sops_age_secret.clone(),
                cloud: CloudSettings {
                    is_user: false,
                    is_observer: self.observe,
                    refuses_accounts: !gate(Gate::ObjectLevelWorkloadIdentity),
                    decryption_account: self.default_decryption_service_account.clone(),
                    kubeconfig_account: self.default_kubeconfig_service_account.clone(),
                    shared_with: self.share_identity_with.clone(),
                    vault_config_map: self.sops_vault_configmap.clone(),
                    tokens: Keeping {
                        most: self.token_cache_max_size,
                        longest: self.token_cache_max_duration.0,
                    },
                },
                remote_bases: !self.no_remote_bases,
                helm_charts: self.enable_helm,
                strict_substitution: gate(Gate::StrictPostBuildSubstitutions),
                limits: self.limits.for_builds(),
                kubeconfig_exec: self.insecure_kubeconfig_exec,
                kubeconfig_insecure_tls: self.insecure_kubeconfig_tls,
                concurrency: self.concurrent_ssa.get(),
                // An empty prefix would match every manager.
                override_managers: self
                    .override_manager
                    .iter()
                    .filter(|prefix| !prefix.is_empty())
                    .cloned()
                    .collect(),
                custom_stage_kinds: given(&self.custom_apply_stage_kinds)
                    .into_iter()
                    .flat_map(|kinds| kinds.split(','))
                    .map(group_kind)
                    .collect(),
                migrate_api_version: gate(Gate::MigrateAPIVersion),
                prune_guard: self.prune_guard,
                outlast_failures: gate(Gate::DisableFailFastBehavior),
                additive_ready_expr: gate(Gate::AdditiveCELDependencyCheck),
                chart_limits: weir_chart::Limits {
                    package: self.helm_chart_max_size,
                    file: self.helm_chart_file_max_size,
                    ..Default::default()
                },
                helm3_defaults: gate(Gate::UseHelm3Defaults),
                retries_by_default: gate(Gate::DefaultToRetryOnFailure),
                plain_chart_versions: gate(Gate::DisableChartDigestTracking),
            },
            observe: self.observe,
            settings_without_effect: Gate::without_effect(&self.feature_gates)
                .chain(self.without_effect.given())
                .collect(),
            metrics_address: port(&self.metrics_addr, 8080),
            health_address: port(&self.health_addr, 9440),
            webhook: self.webhook()?.filter(|_| !self.observe),
            storage_address: port(&self.storage_addr, 9090),
            advertised_storage_address: given(&self.storage_adv_addr)
                .or(given(&std::env::var("STORAGE_ADV_ADDR").ok()))
                .map(str::to_owned),
            storage_path: self.storage_path.clone().unwrap_or_else(std::env::temp_dir),
            artifact_records: self.artifact_retention_records,
            artifact_ttl: self.artifact_retention_ttl.0,
            source_limits: weir_source::Limits {
                index_bytes: self.helm_index_max_size,
                chart_bytes: self.helm_chart_max_size,
                ..self.limits.for_sources()
            },
            sources: self.sources.into(),
            releases: self.releases.into(),
            artifact_host: given(&std::env::var("SOURCE_CONTROLLER_LOCALHOST").ok())
                .map(str::to_owned),
            download_retries: self.http_retry,
            events_url: parsed("--events-addr", &self.events_addr)?,
            all_namespaces: self.watch_all_namespaces,
            shard: parsed("--watch-label-selector", &self.watch_label_selector)?,
            watched_configs: (!gate(Gate::DisableConfigWatchers))
                .then(|| self.watch_configs_label_selector.clone()),
            election: Some(self.election()?)
                .filter(|_| self.enable_leader_election && !self.observe),
            workers: self.concurrent.get(),
            requeue_dependency: self.requeue_dependency.0,
            backoff: Backoff {
                first: self.min_retry_delay.0,
                longest: self.max_retry_delay.0,
            },
            interval_jitter_percentage: self.interval_jitter_percentage,
            watches_drift: self.drift == Drift::Watch,
            cross_namespace_refs: !self.no_cross_namespace_refs,
            external_artifacts: gate(Gate::ExternalArtifact),
            direct_source_fetch: gate(Gate::DirectSourceFetch),
        })
    }

    fn webhook(&self) -> Result<Option<Webhook>, clap::Error> {
        let Some(address) = self.webhook_addr.as_deref().and_then(listen) else {
            return Ok(None);
        };
        let secret_file = self.webhook_secret_file.clone();
        Ok(Some(Webhook {
            address,
            secret_file: secret_file
                .ok_or_else(|| invalid("--webhook-addr", "it needs --webhook-secret-file"))?,
            body_bytes: self.max_webhook_bytes,
        }))
    }

    fn election(&self) -> Result<Election, clap::Error> {
        let election = Election {
            lease_duration: self.leader_election_lease_duration.0,
            renew_deadline: self.leader_election_renew_deadline.0,
            retry_period: self.leader_election_retry_period.0,
            release_on_cancel: self.leader_election_release_on_cancel,
        };
        if election.retry_period < election.renew_deadline
            && election.renew_deadline < election.lease_duration
        {
            return Ok(election);
        }
        Err(invalid(
            "--leader-election-renew-deadline",
            "it must be longer than the retry period, and shorter than the lease duration",
        ))
    }
}

fn listen(address: &str) -> Option<String> {
    (!matches!(address, "" | "0")).then(|| address.to_owned())
}

/// In Go an empty value is an unset one.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

fn parsed<T: std::str::FromStr<Err: std::fmt::Display>>(
    flag: &str,
    value: &Option<String>,
) -> Result<Option<T>, clap::Error> {
    given(value)
        .map(str::parse)
        .transpose()
        .map_err(|error| invalid(flag, error))
}

fn invalid(flag: &str, cause: impl std::fmt::Display) -> clap::Error {
    clap::Error::raw(
        ErrorKind::ValueValidation,
        format!("invalid value for '{flag}': {cause}\n"),
    )
}

fn group_kind(text: &str) -> (String, String) {
    let (group, kind) = text.trim().split_once('/').unwrap_or(("", text.trim()));
    (group.to_owned(), kind.to_owned())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    #[derive(Parser)]
    struct Run {
        #[command(flatten)]
        flags: super::Flags,
    }

    #[test]
    fn outside_a_pod_a_port_is_on_loopback_unless_it_is_named() {
        let ports = |flags: &[&str], in_pod| {
            let run = Run::parse_from([&["run"], flags].concat());
            let config = run.flags.config_for(in_pod).unwrap();
            let (metrics, health) = (config.metrics_address, config.health_address);
            [metrics, health, config.storage_address].map(Option::unwrap_or_default)
        };
        assert_eq!(ports(&[], true), [":8080", ":9440", ":9090"]);
        assert_eq!(
            ports(&[], false),
            ["127.0.0.1:8080", "127.0.0.1:9440", "127.0.0.1:9090"]
        );
        assert_eq!(
            ports(&["--metrics-addr=:80", "--health-addr=0"], false),
            [":80", "", "127.0.0.1:9090"]
        );
    }
}
