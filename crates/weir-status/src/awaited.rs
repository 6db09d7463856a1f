//! What a Ready condition says that its object waits for.
//!
//! No field tells that, under weir or under Flux. This is the one place that reads messages.

use std::collections::BTreeSet;

use crate::id::Id;

#[derive(Debug, PartialEq)]
pub(crate) enum Awaited<'a> {
    /// It fails by itself, or is merely busy.
    Nothing,
    Source,
    /// Its dependencies, among which it names this one as `namespace/name`.
    Dependencies(Option<&'a str>),
    /// Objects that it applied, or that its `wait-for` names.
    Health(BTreeSet<Id>),
}

pub(crate) fn awaited<'a>(reason: &str, message: &'a str) -> Awaited<'a> {
    match reason {
        "DependencyNotReady"
            if message.starts_with("dependency") || message.starts_with("unable to get '") =>
        {
            Awaited::Dependencies(message.split('\'').nth(1))
        }
        "ArtifactFailed" if !message.contains("path not found") => Awaited::Source,
        "SourceUnavailable" | "SourceNotReady" | "NoSourceArtifact" => Awaited::Source,
        "HealthCheckFailed" | "InstallFailed" | "UpgradeFailed" => {
            let words = message.split([' ', '[']);
            let named = words.filter(|word| !word.ends_with(':'));
            Awaited::Health(named.filter_map(Id::parse).collect())
        }
        // Until its timeout weir names the first, and then quotes that one's own message.
        "Progressing" | "DependencyNotReady" => {
            let rest = message.split_once("waiting for ");
            let first = rest.and_then(|(_, rest)| Id::parse(rest.split_once(':')?.0));
            first.map_or(Awaited::Nothing, |id| Awaited::Health([id].into()))
        }
        _ => Awaited::Nothing,
    }
}
