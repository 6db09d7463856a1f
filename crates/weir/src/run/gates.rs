//! `--feature-gates`.

use std::str::FromStr;

/// Flux's gates. Those that nothing asks about tune a part of Flux that weir does not have.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub(super) enum Gate {
    AdditiveCELDependencyCheck,
    AdoptLegacyReleases,
    AllowDNSLookups,
    CacheSecretsAndConfigMaps,
    CancelHealthCheckOnNewRevision,
    CorrectDrift,
    DefaultToRetryOnFailure,
    DetectDrift,
    DirectSourceFetch,
    DisableChartDigestTracking,
    DisableConfigWatchers,
    DisableFailFastBehavior,
    DisableStatusPollerCache,
    ExternalArtifact,
    GroupChangeLog,
    MigrateAPIVersion,
    OOMWatch,
    ObjectLevelWorkloadIdentity,
    StrictPostBuildSubstitutions,
    UseHelm3Defaults,
}

/// `Name=true`, `Name=false`, or nothing, as a template's spare comma leaves.
#[derive(Clone, Debug)]
pub(super) struct Setting(Option<(Gate, bool)>);

impl FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Ok(Self(None));
        }
        let (name, value) = text
            .split_once('=')
            .ok_or("write it as Name=true or Name=false")?;
        let gate = clap::ValueEnum::from_str(name.trim(), false)
            .map_err(|_| format!("there is no gate {name}"))?;
        Ok(Self(Some((gate, go_bool(value.trim())?))))
    }
}

impl Gate {
    /// Those that are on, and ask for something that weir does not do.
    pub(super) fn without_effect(settings: &[Setting]) -> impl Iterator<Item = String> {
        let idle = [
            Self::AllowDNSLookups,
            Self::CacheSecretsAndConfigMaps,
            Self::GroupChangeLog,
        ];
        let on = idle.into_iter().filter(|gate| gate.is_on(settings));
        on.map(|gate| format!("--feature-gates={gate:?}=true"))
    }

    /// The last setting wins.
    pub(super) fn is_on(self, settings: &[Setting]) -> bool {
        let mut given = settings.iter().filter_map(|setting| setting.0);
        let last = given.rfind(|(gate, _)| *gate == self);
        let usual = matches!(
            self,
            Self::ObjectLevelWorkloadIdentity | Self::StrictPostBuildSubstitutions
        );
        last.map_or(usual, |(_, is_on)| is_on)
    }
}

pub(crate) fn go_bool(text: &str) -> Result<bool, String> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(format!("{text:?} is neither true nor false")),
    }
}
