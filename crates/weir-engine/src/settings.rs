/// What the controller's flags decide about every build and apply.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The namespace that weir runs in, which is never pruned.
    pub runtime_namespace: String,
    /// The account for an owner that names none.
    pub default_service_account: Option<String>,
    /// The Secret, in the runtime namespace, with age keys for a Kustomization that names none.
    pub sops_age_secret: Option<String>,
    /// Who an object is to a cloud.
    pub cloud: CloudSettings,
    /// Whether a kustomization may name a URL.
    pub remote_bases: bool,
    /// Whether a kustomization may have `helmCharts`.
    pub helm_charts: bool,
    /// Whether an unset variable with no default is an error.
    pub strict_substitution: bool,
    /// Bounds on a build.
    pub limits: weir_build::Limits,
    /// Whether a kubeconfig may run a program.
    pub kubeconfig_exec: bool,
    /// Whether a kubeconfig may turn off the check of the server's certificate.
    pub kubeconfig_insecure_tls: bool,
    /// How many objects of one owner are worked on at once.
    pub concurrency: usize,
    /// Name prefixes of field managers whose fields are taken over.
    pub override_managers: Vec<String>,
    /// Groups and kinds that are applied before the last stage.
    pub custom_stage_kinds: Vec<(String, String)>,
    /// Whether `managedFields` entries are moved to the manifest's API version.
    pub migrate_api_version: bool,
    /// Whether the prune guard is on for every owner.
    pub prune_guard: bool,
    /// Whether a health check goes on after one object has failed.
    pub outlast_failures: bool,
    /// Whether a `readyExpr` adds to the built-in check of a dependency, in place of replacing it.
    pub additive_ready_expr: bool,
    /// Limits on charts.
    pub chart_limits: weir_chart::Limits,
    /// Whether a release that does not say is installed client-side, waits as Helm 3 does, and has
    /// no hook post-rendered.
    pub helm3_defaults: bool,
    /// Whether a release with no strategy is retried, and not remediated.
    pub retries_by_default: bool,
    /// Whether a chart's version is left without the digest of its OCI artifact.
    pub plain_chart_versions: bool,
}

/// What the flags decide about workload identity.
#[derive(Clone, Debug, Default)]
pub struct CloudSettings {
    /// Whether this is a person's command, which uses that person's logins in place of any account.
    pub is_user: bool,
    /// Whether this controller only observes, and so stores nothing.
    pub is_observer: bool,
    /// Whether an object is refused that names an account for a cloud.
    pub refuses_accounts: bool,
    /// The account for a decryption that names none, before the general default.
    pub decryption_account: Option<String>,
    /// The same for a kubeconfig's ConfigMap.
    pub kubeconfig_account: Option<String>,
    /// The namespaces where what names no account has weir's own identity, whatever the defaults.
    pub shared_with: Vec<String>,
    /// The ConfigMap, in the runtime namespace, with the Vault servers that accounts sign in to.
    pub vault_config_map: Option<String>,
    /// How many tokens are kept, and for how long.
    pub tokens: weir_cloud::Keeping,
}
