//! Renders a release's chart for its cluster, and post-renders it.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tokio::runtime::Handle;
use weir_api::{HelmReleaseSpec, PostRenderStrategy};
use weir_apply::{Cluster, ObjectRef};
use weir_chart::{Capabilities, Host, Query, Release, RenderOptions, Values};
use weir_release::{Object, ObjectSet, StoredChart, Unserved};

use super::charts::mentions_apis;
use super::findings::{Findings, look_up};
use super::mask::is_quoted;
use super::post_render::{PostRender, Prepared, definitions, post_render};
use super::{ActionError, LoadedChart, ReleaseRef, Wanted, history};
use crate::{Engine, blocking};

/// Enough to change every part of a date.
pub(super) const SKEW: Duration = Duration::from_secs(((400 * 24 + 1) * 60 + 1) * 60 + 1);

/// One render of a chart.
#[derive(Clone)]
pub(super) struct Order<'a> {
    pub(super) release: ReleaseRef<'a>,
    pub(super) cluster: &'a Cluster,
    pub(super) chart: Arc<LoadedChart>,
    pub(super) wanted: &'a Wanted,
    pub(super) values: Values,
    pub(super) revision: i64,
    pub(super) is_upgrade: bool,
    pub(super) checks_values: bool,
    /// How far the chart's clock is ahead.
    pub(super) skew: Duration,
    /// What `lookup` is not to find.
    pub(super) hidden: ObjectSet,
}

pub(super) struct Output {
    pub(super) prepared: Prepared,
    pub(super) chart: StoredChart,
    /// The Secrets that `lookup` has found, and the chart has used.
    pub(super) found_secrets: Vec<Value>,
    pub(super) findings: Findings,
}

/// What a post-render needs of a HelmRelease, to be taken to another thread.
struct Origin {
    spec: HelmReleaseSpec,
    name: String,
    namespace: String,
    strategy: PostRenderStrategy,
}

impl Origin {
    fn post_render(&self) -> PostRender<'_> {
        PostRender {
            spec: &self.spec,
            name: &self.name,
            namespace: &self.namespace,
            strategy: self.strategy,
        }
    }
}

impl Engine {
    pub(super) async fn render(&self, order: Order<'_>) -> Result<Output, ActionError> {
        let (name, chart) = (order.release.name_in_helm(), order.chart.clone());
        let mut findings = Findings::default();
        let capabilities = self.capabilities(&order, &mut findings).await?;
        let options = RenderOptions {
            release: Release {
                name: name.name,
                namespace: name.namespace,
                revision: order.revision,
                is_upgrade: order.is_upgrade,
            },
            capabilities,
            values: order.values,
            secret_values: order.wanted.composed.secret_values.clone(),
            skip_schema_validation: !order.checks_values,
            ..RenderOptions::default()
        };
        let origin = self.origin(order.release);
        let host = Live {
            cluster: order.cluster.clone(),
            runtime: Handle::current(),
            skew: order.skew,
            hidden: order.hidden,
            found_secrets: RefCell::default(),
            findings: findings.into(),
        };
        let render = move || {
            let mut rendered = chart.renderer.render(&options, &host)?;
            let metadata = std::mem::take(&mut rendered.metadata);
            let prepared = post_render(rendered, &origin.post_render())?;
            let mut found_secrets = host.found_secrets.into_inner();
            let printed = || {
                prepared
                    .hooks
                    .iter()
                    .map(|hook| &hook.manifest)
                    .chain([&prepared.manifest])
            };
            found_secrets.retain(|secret| printed().any(|text| is_quoted(secret, text)));
            Ok(Output {
                prepared,
                chart: chart.stored(&options.values)?.with_metadata(metadata),
                found_secrets,
                findings: host.findings.into_inner(),
            })
        };
        self.lanes.run(Box::pin(blocking(render))).await
    }

    /// The definitions in `crds/` of the charts that these values switch on.
    pub(super) async fn definitions(&self, order: &Order<'_>) -> Result<Vec<Value>, ActionError> {
        let (chart, values) = (order.chart.clone(), order.values.clone());
        let origin = self.origin(order.release);
        let read = move || {
            let files = chart.renderer.crds(&values)?;
            Ok(definitions(&files, &origin.post_render(), &mut Vec::new())?)
        };
        self.lanes.run(Box::pin(blocking(read))).await
    }

    /// The objects that its next action would write, if they can be told.
    pub(crate) async fn foresee(
        &self,
        release: ReleaseRef<'_>,
        chart: &Arc<LoadedChart>,
        wanted: &Wanted,
    ) -> Option<Vec<ObjectRef>> {
        let cluster = self.access.connect(release.identity()).await.ok()?;
        let latest = history::latest(&release.status.history);
        let order = Order {
            release,
            cluster: &cluster,
            chart: chart.clone(),
            wanted,
            values: wanted.composed.values.clone(),
            revision: latest.map_or(0, |it| it.version) + 1,
            is_upgrade: latest.is_some(),
            checks_values: false,
            skew: Duration::ZERO,
            hidden: ObjectSet::default(),
        };
        let Prepared { objects, crds, .. } = self.render(order).await.ok()?.prepared;
        let namespace = release.name_in_helm().namespace;
        let all = Object::all_of(
            &cluster,
            [objects, crds].concat(),
            &namespace,
            Unserved::Guess,
        );
        Some(all.await.ok()?.into_iter().map(|it| it.at).collect())
    }

    fn origin(&self, release: ReleaseRef<'_>) -> Origin {
        let by_default = match self.settings.helm3_defaults {
            true => PostRenderStrategy::NoHooks,
            false => PostRenderStrategy::Combined,
        };
        Origin {
            spec: release.spec.clone(),
            name: release.name().to_owned(),
            namespace: release.namespace().to_owned(),
            strategy: release.spec.post_render_strategy.unwrap_or(by_default),
        }
    }

    async fn capabilities(
        &self,
        order: &Order<'_>,
        findings: &mut Findings,
    ) -> Result<Capabilities, ActionError> {
        let version = order.cluster.version().await;
        let version = version.map_err(|error| ActionError::Capabilities(error.into()))?;
        if order.chart.asks_for_version {
            findings.add_version(&version);
        }
        let in_values = || mentions_apis(&serde_json::json!(order.values.as_json()).to_string());
        let apis = match order.chart.asks_for_apis || in_values() {
            true => {
                self.apis(order.release, order.cluster, Duration::ZERO)
                    .await
            }
            false => Ok(Arc::default()),
        };
        Ok(Capabilities {
            kube_version: version.parse()?,
            api_versions: apis.map_err(ActionError::Capabilities)?.to_vec(),
        })
    }
}

/// A cluster, as the release's identity, for a render on a blocking thread.
struct Live {
    cluster: Cluster,
    runtime: Handle,
    skew: Duration,
    hidden: ObjectSet,
    found_secrets: RefCell<Vec<Value>>,
    findings: RefCell<Findings>,
}

impl Host for Live {
    fn lookup(&self, query: Query<'_>) -> Result<Option<Value>, String> {
        let object = ObjectRef::new(query.api_version, query.kind, query.namespace, query.name);
        if self.hidden.contains(&object) {
            return Ok(None);
        }
        let found = self.runtime.block_on(look_up(&self.cluster, &object));
        let found = found.map_err(|error| error.to_string())?;
        self.findings
            .borrow_mut()
            .add_lookup(&object, found.as_ref());
        if let Some(found) = found.as_ref().filter(|_| query.kind == "Secret") {
            let secrets = found["items"]
                .as_array()
                .map_or(std::slice::from_ref(found), Vec::as_slice);
            self.found_secrets.borrow_mut().extend_from_slice(secrets);
        }
        Ok(found)
    }

    fn note_api(&self, name: &str, is_served: bool) {
        self.findings.borrow_mut().add_api(name, is_served);
    }

    fn now(&self) -> SystemTime {
        SystemTime::now() + self.skew
    }
}
