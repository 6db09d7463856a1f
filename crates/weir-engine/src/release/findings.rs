//! What a render has found in its cluster, and whether that is still so. It tells when a render
//! could come out otherwise, without one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;
use weir_apply::{ApiError, Cluster, ObjectRef};
use weir_release::{Finding, Note, Object, Question, go_json_digest};

use super::{ActionError, Helm, Mask, ReleaseRef};
use crate::{Coalescer, Engine, lock};

/// An annotation has little room, and each run asks them all again.
const MOST_FINDINGS: usize = 64;
/// A discovery takes two large requests.
const APIS_LAST: Duration = Duration::from_secs(300);

type Apis = Arc<[String]>;

/// The APIs of weir's own cluster.
#[derive(Default)]
pub(crate) struct ServedApis {
    /// Renders that begin together share a discovery.
    in_flight: Coalescer<(), Result<Apis, Arc<ApiError>>>,
    last: Mutex<Option<(Instant, Apis)>>,
}

/// The answers that a render gets.
#[derive(Default)]
pub(super) struct Findings(BTreeMap<Question, String>);

impl Findings {
    pub(super) fn add_version(&mut self, version: &str) {
        self.0.insert(Question::KubeVersion, minor(version));
    }

    pub(super) fn add_api(&mut self, name: &str, is_served: bool) {
        (self.0).insert(Question::Api(name.to_owned()), is_served.to_string());
    }

    pub(super) fn add_lookup(&mut self, at: &ObjectRef, found: Option<&Value>) {
        self.0.insert(lookup_of(at), digest(found));
    }

    /// The release's own objects are no findings, since it is about to change them itself. Nor is
    /// what has a secret in its name.
    pub(super) fn enter_in(mut self, note: &mut Note, own: &[Object], mask: &Mask) {
        let absent = Some(digest(None));
        let own = own.iter().map(|it| &it.at);
        note.unborn = own
            .filter(|at| self.0.remove(&lookup_of(at)) == absent)
            .collect();
        let is_public = |(question, _): &(Question, String)| {
            let text = format!("{question:?}");
            mask.hide(&text) == text
        };
        let all = self.0.into_iter().filter(is_public).take(MOST_FINDINGS);
        note.findings = Vec::from_iter(all.map(|(question, answer)| Finding { question, answer }));
    }
}

impl Engine {
    /// All that the release's cluster serves. That of weir's own may be as old as `age`.
    pub(super) async fn apis(
        &self,
        release: ReleaseRef<'_>,
        cluster: &Cluster,
        age: Duration,
    ) -> Result<Apis, Arc<ApiError>> {
        let discover = || async { Ok(cluster.api_versions().await?.into()) };
        if release.spec.kube_config.is_some() {
            return discover().await;
        }
        let ServedApis { in_flight, last } = &self.served_apis;
        if let Some((_, apis)) = lock(last).as_ref().filter(|it| it.0.elapsed() < age) {
            return Ok(apis.clone());
        }
        let apis = in_flight.ask((), discover).await?;
        *lock(last) = Some((Instant::now(), apis.clone()));
        Ok(apis)
    }
}

impl Helm<'_> {
    /// Those of the latest revision's findings that have another answer now, with that one.
    pub async fn changed_findings(&self, is_asked: bool) -> Result<Vec<Finding>, ActionError> {
        let (cluster, mut changed, mut apis) = (self.cluster(), Vec::new(), None);
        let unread = |error| ActionError::Capabilities(Arc::new(error));
        for Finding { question, answer } in self.note().iter().flat_map(|it| &it.findings) {
            let now = match question {
                Question::KubeVersion => minor(&cluster.version().await.map_err(unread)?),
                Question::Api(name) => {
                    if apis.is_none() {
                        let age = if is_asked { Duration::ZERO } else { APIS_LAST };
                        let served = self.engine.apis(self.release, cluster, age).await;
                        apis = Some(served.map_err(ActionError::Capabilities)?);
                    }
                    apis.iter().any(|it| it.contains(name)).to_string()
                }
                Question::Lookup([api_version, kind, namespace, name]) => {
                    let at = ObjectRef::new(api_version, kind, namespace, name);
                    digest(look_up(cluster, &at).await.map_err(unread)?.as_ref())
                }
            };
            changed.extend((now != *answer).then(|| Finding {
                question: question.clone(),
                answer: now,
            }));
        }
        Ok(changed)
    }
}

/// What `lookup` gives.
pub(super) async fn look_up(cluster: &Cluster, at: &ObjectRef) -> Result<Option<Value>, ApiError> {
    match cluster.look_up(at).await {
        // Helm refuses only an unknown group or version.
        Err(ApiError::NoMatch { .. })
            if cluster.api_versions().await?.contains(&at.api_version()) =>
        {
            Ok(None)
        }
        Err(ApiError::InvalidName(_)) => Ok(None),
        found => found,
    }
}

fn lookup_of(at: &ObjectRef) -> Question {
    let [kind, namespace, name] = [&at.kind, &at.namespace, &at.name].map(|it| it.to_string());
    Question::Lookup([at.api_version(), kind, namespace, name])
}

fn minor(version: &str) -> String {
    Vec::from_iter(version.split('.').take(2)).join(".")
}

/// Of an object or a list, without what changes at each heartbeat.
fn digest(found: Option<&Value>) -> String {
    let mut found = found.cloned().unwrap_or_default();
    let still = |object: &mut Value| {
        for noise in [
            "/metadata/resourceVersion",
            "/metadata/managedFields",
            "/status/conditions",
        ] {
            object.pointer_mut(noise).map(Value::take);
        }
    };
    still(&mut found);
    let items = found.get_mut("items").and_then(Value::as_array_mut);
    items.into_iter().flatten().for_each(still);
    go_json_digest(&found).chars().rev().take(12).collect()
}
