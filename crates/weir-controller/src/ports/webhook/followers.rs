//! The sources that a push can change.

use std::time::Duration;

use kube::runtime::watcher;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use weir_api::kinds::{GIT_REPOSITORY, HELM_CHART, HELM_REPOSITORY, Kind, OCI_REPOSITORY};
use weir_api::{ChartSourceKind, HelmChartSpec, HelmRepositorySpec, OCIRepositorySpec};

use super::git::{Followed, Push};
use super::registry::pushed_repositories;
use crate::runtime::context::Context;
use crate::runtime::reflector::Reflector;
use crate::runtime::undecoded::Undecoded;
use crate::runtime::watch_map::{Key, WatchMap};

/// A kind that cannot be listed must not keep pushes from the others.
const LONGEST_LIST: Duration = Duration::from_secs(10);

/// For each source, what it follows, if anything.
type Following<T> = WatchMap<Option<T>>;

#[derive(Default)]
pub(super) struct Followers {
    git: Following<Followed>,
    /// By URL.
    artifacts: Following<String>,
    /// By the name of a HelmRepository, and their own name in it.
    charts: Following<(String, String)>,
    /// The URLs of the HelmRepository objects of the type `oci`.
    registries: Following<String>,
}

impl Followers {
    /// Returns once all are known or overdue, and keeps them current for as long as the tasks are kept.
    pub(super) async fn watch(&self, context: &Context) -> JoinSet<()> {
        let mut tasks = JoinSet::new();
        follow(
            context,
            &GIT_REPOSITORY,
            &self.git,
            Followed::of,
            &mut tasks,
        )
        .await;
        follow(
            context,
            &OCI_REPOSITORY,
            &self.artifacts,
            artifact,
            &mut tasks,
        )
        .await;
        follow(context, &HELM_CHART, &self.charts, chart, &mut tasks).await;
        follow(
            context,
            &HELM_REPOSITORY,
            &self.registries,
            registry,
            &mut tasks,
        )
        .await;
        tasks
    }

    /// Those that `event`, of a Git host or a registry, may have changed.
    pub(super) fn moved_by(&self, event: &Value) -> Vec<(&'static Kind, Key)> {
        let push = Push::deserialize(event).unwrap_or_default();
        // By the path alone, since a host often has another name inside the cluster.
        let endings = Vec::from_iter(
            pushed_repositories(event)
                .iter()
                .map(|path| format!("/{path}")),
        );
        let is_pushed = |url: &str| endings.iter().any(|ending| url.ends_with(ending));
        let has_chart = |key: &Key, (repository, chart): &(String, String)| {
            let registry = self.registries.get(&key.resolve(None, repository));
            (registry.as_deref().and_then(Option::as_ref))
                .is_some_and(|url| is_pushed(&format!("{url}/{chart}")))
        };
        let mut moved = select(&GIT_REPOSITORY, &self.git, |_, source| push.moves(source));
        moved.extend(select(&OCI_REPOSITORY, &self.artifacts, |_, url| {
            is_pushed(url)
        }));
        moved.extend(select(&HELM_CHART, &self.charts, has_chart));
        moved
    }
}

async fn follow<T: PartialEq + Send + Sync + 'static>(
    context: &Context,
    kind: &Kind,
    map: &Following<T>,
    convert: fn(Undecoded) -> Option<T>,
    tasks: &mut JoinSet<()>,
) {
    let api = context.watched(&kind.resource());
    let mut reflector = Reflector::new(api, watcher::Config::default(), map, convert);
    let (listed, is_listed) = oneshot::channel();
    tasks.spawn(async move {
        reflector.fill().await;
        let _ = listed.send(());
        reflector.run().await
    });
    let _ = tokio::time::timeout(LONGEST_LIST, is_listed).await;
}

fn select<T>(
    kind: &'static Kind,
    map: &Following<T>,
    is_moved: impl Fn(&Key, &T) -> bool,
) -> Vec<(&'static Kind, Key)> {
    let follows = |key: &Key| {
        (map.get(key).as_deref().and_then(Option::as_ref)).is_some_and(|it| is_moved(key, it))
    };
    map.keys()
        .into_iter()
        .filter(follows)
        .map(|key| (kind, key))
        .collect()
}

fn artifact(source: Undecoded) -> Option<String> {
    let spec = OCIRepositorySpec::deserialize(&source.spec).ok()?;
    let digest = spec.reference.and_then(|reference| reference.digest);
    // A digest may still be waiting for its signature.
    let is_pinned = digest.is_some_and(|digest| !digest.is_empty()) && spec.verify.is_none();
    (!spec.suspend && !is_pinned).then(|| spec.url.trim_end_matches('/').to_owned())
}

fn chart(source: Undecoded) -> Option<(String, String)> {
    let spec = HelmChartSpec::deserialize(&source.spec).ok()?;
    let is_pulled = !spec.suspend && spec.source_ref.kind == ChartSourceKind::HelmRepository;
    is_pulled.then_some((spec.source_ref.name, spec.chart))
}

fn registry(source: Undecoded) -> Option<String> {
    let spec = HelmRepositorySpec::deserialize(&source.spec).ok()?;
    spec.is_oci()
        .then(|| spec.url.trim_end_matches('/').to_owned())
}
