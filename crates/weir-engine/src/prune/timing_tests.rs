//! When a held prune is judged again, on a paused clock: from the scan to the delete.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::{Request, Response};
use kube::client::Body;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};
use weir_api::Kustomization;
use weir_apply::{Action, Owner};
use weir_source::Cache;

use crate::{
    AsKustomization, Build, Claims, Engine, Files, FleetView, KustomizationRef, News, PruneHold,
    Rollout,
};

/// One ConfigMap of the Kustomization `old`, in memory, since a paused clock does not wait for a socket.
async fn serve(request: Request<Body>) -> Result<Response<Body>, Infallible> {
    let labels = json!({"kustomize.toolkit.fluxcd.io/name": "old", "kustomize.toolkit.fluxcd.io/namespace": "test"});
    let reply = match request.uri().path() {
        "/api/v1" => json!({"groupVersion": "v1", "resources": [
            {"name": "configmaps", "singularName": "", "kind": "ConfigMap", "namespaced": true, "verbs": ["get"]},
        ]}),
        "/api/v1/namespaces/test/configmaps/moved" => {
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {
                "name": "moved", "namespace": "test", "uid": "1", "resourceVersion": "1", "labels": labels,
            }})
        }
        // A watch, which has nothing to tell.
        _ => std::future::pending().await,
    };
    Ok(Response::new(reply.to_string().into_bytes().into()))
}

fn kustomization(name: &str, status: Value) -> Kustomization {
    let spec = json!({"interval": "1h", "prune": true, "sourceRef": {"kind": "GitRepository", "name": name}});
    let metadata = json!({"name": name, "namespace": "test"});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
}

/// The Kustomization `new`, whose source cannot be had until it turns out to have no files.
struct OtherOwner {
    answers_at: Instant,
    tells: bool,
}

impl FleetView for OtherOwner {
    fn members(&self) -> Vec<Arc<dyn AsKustomization>> {
        vec![Arc::new(kustomization("new", json!({})))]
    }

    fn member(&self, _: &Owner) -> Option<Arc<dyn AsKustomization>> {
        None
    }

    fn admits(&self, _: KustomizationRef<'_>) -> bool {
        true
    }

    fn files<'a>(&'a self, _: KustomizationRef<'a>) -> BoxFuture<'a, (Files, Option<News>)> {
        let news = self
            .tells
            .then(|| sleep_until(self.answers_at).boxed().shared());
        let files = match Instant::now() < self.answers_at {
            true => Files::Unavailable(None),
            false => Files::Absent,
        };
        std::future::ready((files, news)).boxed()
    }
}

/// The seconds at which `old` judges its prune, if it does whenever that has news, up to the one
/// that deletes or for a day.
async fn judged_at(answers_after: u64, tells: bool) -> (Vec<u64>, Action) {
    let (start, folder) = (Instant::now(), tempfile::tempdir().unwrap());
    let cache = Arc::new(Cache::open(folder.path(), Default::default()).unwrap());
    let client = kube::Client::new(tower::service_fn(serve), "");
    let engine = Arc::new(Engine::new(client, cache, Default::default()));
    let answers_at = start + Duration::from_secs(answers_after);
    let claims = Claims::new(engine.clone(), Box::new(OtherOwner { answers_at, tells }));
    let inventory = json!({"entries": [{"id": "test_moved__ConfigMap", "v": "v1"}]});
    let mut old = kustomization("old", json!({"inventory": inventory}));
    old.metadata.deletion_timestamp =
        serde_json::from_value(json!("2030-01-01T00:00:00Z")).unwrap();
    let old = KustomizationRef::from(&old);

    let (mut hold, mut times) = (PruneHold::default(), Vec::new());
    loop {
        let mut rollout =
            Rollout::new(engine.applier(old).await.unwrap(), old, Build::default()).unwrap();
        let pruning = claims
            .plan_prune(old, &mut rollout, &hold, claims.scan())
            .await
            .unwrap();
        times.push(start.elapsed().as_secs());
        let action = pruning.plan.changes().next().unwrap().action;
        hold = pruning.hold;
        let left = Duration::from_secs(86_400).saturating_sub(start.elapsed());
        match pruning.news {
            Some(news) if !left.is_zero() => timeout(left, news).await.unwrap_or_default(),
            _ => return (times, action),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_ends_as_soon_as_its_cause_has_news() {
    assert_eq!(
        judged_at(20, true).await,
        (vec![0, 2, 6, 14, 20], Action::Deleted)
    );
}

#[tokio::test(start_paused = true)]
async fn a_cause_that_ends_unseen_is_found_by_asking_ever_more_seldom() {
    assert_eq!(
        judged_at(20, false).await,
        (vec![0, 2, 6, 14, 30], Action::Deleted)
    );
}

#[tokio::test(start_paused = true)]
async fn time_alone_ends_no_hold_and_it_is_asked_about_every_ten_minutes() {
    let (times, action) = judged_at(1_000_000, true).await;
    assert_eq!((action, times[100] - times[99]), (Action::Held, 600));
}
