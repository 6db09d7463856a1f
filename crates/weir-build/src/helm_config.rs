//! `helmCharts` and `helmGlobals`.

use crate::settings::{Data, Located, Text, settings};

settings! {
    struct HelmGlobals {
        chart_home: String,
        /// Helm's own settings, which weir has no use for.
        #[allow(dead_code)]
        config_home: String,
    }

    struct HelmChart {
        name: String,
        version: String,
        repo: String,
        release_name: String,
        namespace: String,
        additional_values_files: Vec<Text>,
        values_file: Text,
        values_inline: Located<Data>,
        values_merge: Text,
        #[serde(rename = "includeCRDs")]
        include_crds: bool,
        skip_hooks: bool,
        api_versions: Vec<String>,
        kube_version: String,
        name_template: String,
        skip_tests: bool,
        #[allow(dead_code)]
        debug: bool,
        devel: bool,
    }

    /// An entry of `helmChartInflationGenerator`. kustomize ignores half of its fields too.
    #[allow(dead_code)]
    struct OldHelmChart {
        chart_name: String,
        chart_version: String,
        chart_repo_url: String,
        chart_home: String,
        chart_repo_name: String,
        helm_bin: String,
        helm_home: String,
        values: Text,
        values_local: Located<Data>,
        values_merge: Text,
        release_name: String,
        release_namespace: String,
        extra_args: Vec<String>,
    }
}

impl From<OldHelmChart> for HelmChart {
    fn from(old: OldHelmChart) -> Self {
        Self {
            name: old.chart_name,
            version: old.chart_version,
            repo: old.chart_repo_url,
            values_file: old.values,
            values_inline: old.values_local,
            values_merge: old.values_merge,
            release_name: old.release_name,
            ..Self::default()
        }
    }
}
