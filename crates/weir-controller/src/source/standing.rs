//! What a source's object says beside its artifact, which a release asks before it takes a chart.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::Deserialize;
use serde_json::Value;
use weir_api::ChartSourceKind;

use crate::runtime::conditions::{READY, STALLED};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Standing {
    /// Why its artifact is not that of its spec, if it is not.
    pub(crate) obstacle: Option<Obstacle>,
    /// For a HelmChart, [stands for](chart_request) the chart that it asks for.
    pub(crate) request: u64,
    /// For a sound HelmChart that is packaged from files, their source and the revision that it has seen.
    pub(crate) upstream: Option<Box<(ChartSourceKind, String, String)>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// Its controller has yet to say.
    Unobserved,
    /// With the message.
    Failed(String),
}

impl Standing {
    pub(super) fn of(generation: Option<i64>, spec: &Value, status: &Value) -> Self {
        let message = |kind: &str, truth: &str| {
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            let found = conditions.find(|it| it["type"] == kind && it["status"] == truth)?;
            let is_current = found["observedGeneration"].as_i64() == generation;
            Some(found["message"].as_str().filter(|_| is_current)?.to_owned())
        };
        let failure = message(READY, "False");
        let upstream = || {
            let kind = ChartSourceKind::deserialize(&spec["sourceRef"]["kind"]).ok()?;
            let (name, seen) = (
                &spec["sourceRef"]["name"],
                &status["observedSourceArtifactRevision"],
            );
            (kind != ChartSourceKind::HelmRepository
                && failure.is_none()
                && spec["suspend"] != true)
                .then_some((kind, name.as_str()?.to_owned(), seen.as_str()?.to_owned()))
        };
        let is_observed = status["observedGeneration"].as_i64() == generation;
        Self {
            upstream: upstream().map(Box::new),
            request: chart_request(spec),
            obstacle: match failure {
                Some(failure) if !is_observed || status["artifact"].is_null() => {
                    Some(Obstacle::Failed(failure))
                }
                _ if is_observed => message(STALLED, "True").map(Obstacle::Failed),
                _ => Some(Obstacle::Unobserved),
            },
        }
    }
}

/// A hash of the fields of a HelmChart's spec that decide its package.
pub(crate) fn chart_request(spec: &Value) -> u64 {
    let own = [
        "chart",
        "version",
        "valuesFiles",
        "reconcileStrategy",
        "verify",
    ]
    .map(|field| &spec[field]);
    let source = ["kind", "name"].map(|field| &spec["sourceRef"][field]);
    BuildHasherDefault::<DefaultHasher>::default().hash_one((own, source))
}
