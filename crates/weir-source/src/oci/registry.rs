//! The calls that a source makes on its repository.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use weir_auth::Limit;
use weir_object::semver::{Range, Version};
use weir_signature::{Artifact, Policy, Verdict, Verifier};

use super::parse::headers::Challenge;
use super::parse::name::Name;
use super::session::{Call, Greeting, Route, Session};
use super::sign_in::SignIn;
use super::{Layer, Reference, Source, Target, pull, signatures, tags};
use crate::error::fault;
use crate::net::Deadline;
use crate::shared::{Hold, Shared, Turns, turn};
use crate::store::Store;
use crate::{Blob, Result};

/// Helm's type for a chart's layer, and the one that it had before version 3.7.
const CHART_LAYERS: [&str; 2] = [
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
    "application/tar+gzip",
];

/// What the sources of one cache share.
#[derive(Default)]
pub(crate) struct Registries {
    greetings: Shared<Route, Turns<Greeting>>,
    repositories: Shared<(Name, Route, SignIn), Known>,
    verifier: Arc<Verifier>,
}

/// What is known of one repository under one login.
#[derive(Default)]
struct Known {
    challenge: Arc<Mutex<Option<Challenge>>>,
    /// By the manifest's digest and the media types that were asked for.
    layers: Shared<(String, String), Turns<Layer>>,
}

/// One repository of a registry, as one source may read it. Clones are cheap.
#[derive(Clone)]
pub struct Registry {
    session: Arc<Session>,
    known: Arc<Known>,
    verifier: Arc<Verifier>,
    hold: Hold,
    timeout: Duration,
}

/// The manifest or index that a [`Target`] stands for now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// `sha256:<hex>`. Verify and pull by this.
    pub digest: String,
    /// Flux's name for it: `<tag>@<digest>`, or the digest alone.
    pub revision: String,
}

impl Registries {
    /// The source's own repository, or that of a `chart` under it.
    pub(crate) fn open(
        &self,
        source: &Source,
        chart: Option<&str>,
        store: &Store,
        hold: Hold,
    ) -> Result<Registry> {
        let name = match chart {
            Some(chart) => Name::of_chart(&source.url, chart),
            None => Name::of_artifact(&source.url),
        };
        let name = name.map_err(|cause| fault!(InvalidUrl, "{cause}"))?;
        let (sign_in, transport) = source.credentials.sign_in(&name, source.transport()?)?;
        let route = Route {
            host: name.host.clone(),
            insecure: source.insecure && !matches!(sign_in, SignIn::Cloud(..)),
            transport,
        };
        let known = self
            .repositories
            .get((name.clone(), route.clone(), sign_in.clone()));
        let session = Session {
            client: route.transport.client()?,
            greeting: self.greetings.get(route.clone()),
            challenge: known.challenge.clone(),
            store: store.clone(),
            name,
            route,
            sign_in,
        };
        hold.keep("greeting", &session.greeting);
        hold.keep("repository", &known);
        Ok(Registry {
            session: Arc::new(session),
            known,
            verifier: self.verifier.clone(),
            hold,
            timeout: source.timeout,
        })
    }
}

impl Registry {
    /// `<host>/<path>`, with Docker Hub's defaults filled in.
    pub fn name(&self) -> String {
        self.session.name.to_string()
    }

    /// What an OCIRepository's `ref` names. Only a range makes requests: it lists the tags.
    ///
    /// `media_type` is that of `layerSelector`. If it is Helm's, `_` in a tag stands for `+`.
    pub fn select(&self, reference: &Reference, media_type: Option<&str>) -> Result<Target> {
        let given = |field: &Option<String>| field.clone().filter(|text| !text.is_empty());
        if let Some(digest) = given(&reference.digest) {
            return Ok(Target::Digest(digest));
        }
        let Some(range) = given(&reference.semver) else {
            return Ok(Target::Tag(
                given(&reference.tag).unwrap_or_else(|| "latest".into()),
            ));
        };
        let filter = given(&reference.semver_filter)
            .as_deref()
            .map(tags::filter)
            .transpose()?;
        let found = self.highest(&range, |tag| match media_type {
            _ if filter.as_ref().is_some_and(|filter| !filter.is_match(tag)) => None,
            Some(helm) if helm == CHART_LAYERS[0] => Version::from_tag(&tag.replace('_', "+")),
            _ => Version::from_tag(tag),
        })?;
        let found =
            found.ok_or_else(|| fault!(NoMatchingVersion, "no match found for semver: {range}"));
        found.map(Target::Tag)
    }

    /// The version of a chart that a HelmChart's `version` names, and its tag.
    ///
    /// A whole version makes no request. A range, of which the empty one is `*`, lists the tags and
    /// considers those that are strict versions, so none with a `v`.
    pub fn select_chart(&self, version: &str) -> Result<(String, Target)> {
        let range = if version.is_empty() { "*" } else { version };
        let tag = match Version::from_tag(version) {
            Some(_) => Some(version.replace('+', "_")),
            None => self.highest(range, |tag| {
                Version::parse_strict(&tag.replace('_', "+")).ok()
            })?,
        };
        let tag = tag.ok_or_else(|| {
            fault!(
                NoMatchingVersion,
                "could not locate a version matching provided version string {range}"
            )
        })?;
        Ok((tag.replace('_', "+"), Target::Tag(tag)))
    }

    /// Asks what a tag stands for, by one `HEAD`. A digest makes no request.
    pub fn resolve(&self, target: &Target) -> Result<Resolved> {
        let text = target.checked()?;
        let (digest, revision) = match target {
            Target::Digest(digest) => (digest.clone(), digest.clone()),
            Target::Tag(_) => {
                let call = self.call();
                let digest = call.deadline.run(pull::digest_of(call, text));
                let digest = digest
                    .map_err(|error| error.context(format_args!("'{}:{text}'", self.name())))?;
                (digest.clone(), format!("{text}@{digest}"))
            }
        };
        Ok(Resolved { digest, revision })
    }

    /// Looks for a signature of `digest` that `policy` accepts. No verdict is kept: verify again
    /// when the digest or [`Policy::fingerprint`] changes.
    pub fn verify(
        &self,
        digest: &str,
        policy: &Policy,
    ) -> std::result::Result<Verdict, weir_signature::Error> {
        let (call, repository) = (self.call(), &self.name());
        let artifact = Artifact { repository, digest };
        self.verifier
            .verify(policy, artifact, &call, &signatures::web(call))
    }

    /// The first layer of `media_type`, or the first of all. An index stands for its linux/amd64
    /// manifest.
    ///
    /// The source's key keeps the layer until its next pull. While any source with equal
    /// credentials keeps it, or is pulling it, no further request is made.
    pub fn pull(&self, digest: &str, media_type: Option<&str>) -> Result<Layer> {
        let media_type = media_type.filter(|text| !text.is_empty());
        let limit = Limit("snapshot", self.session.store.limits.snapshot_bytes);
        self.layer(digest, media_type.as_slice(), limit)
    }

    /// Like [`pull`](Self::pull), for a chart's package, within [`Limits::chart_bytes`](crate::Limits).
    pub fn pull_chart(&self, digest: &str) -> Result<Blob> {
        let limit = Limit("chart", self.session.store.limits.chart_bytes);
        Ok(self.layer(digest, &CHART_LAYERS, limit)?.blob().clone())
    }

    fn layer(&self, digest: &str, media_types: &[&str], limit: Limit) -> Result<Layer> {
        Target::Digest(digest.into()).checked()?;
        let call = self.call();
        let turns = self
            .known
            .layers
            .get((digest.into(), format!("{media_types:?}")));
        let mut known = turn(&turns, call.deadline)?;
        let layer = match &*known {
            Some(layer) => layer.clone(),
            None => {
                let (blob, annotations) =
                    call.deadline
                        .run(pull::layer(call, digest, media_types, limit))?;
                known
                    .insert(Layer::new(blob, annotations, &self.session.store)?)
                    .clone()
            }
        };
        self.hold.keep("layer", &turns);
        Ok(layer)
    }

    fn highest(
        &self,
        range: &str,
        version: impl Fn(&str) -> Option<Version>,
    ) -> Result<Option<String>> {
        let range = Range::parse(range)
            .map_err(|error| fault!(InvalidReference, "semver parse error: {error}"))?;
        let call = self.call();
        let found = call.deadline.run(tags::highest(call, &range, version));
        found.map_err(|error| {
            error.context(format_args!("failed to list the tags of '{}'", self.name()))
        })
    }

    fn call(&self) -> Call<'_> {
        Call {
            session: &self.session,
            deadline: Deadline::after(self.timeout),
        }
    }
}

impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Registry({})", self.session.name)
    }
}
