//! From start to stop: serves the ports, gains the right to write, and runs the reconcilers.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures::future::LocalBoxFuture;
use weir_api::kinds::Controller;
use weir_engine::Engine;
use weir_source::Cache;

use crate::helm_release::Releases;
use crate::leadership::{Candidate, Leadership, Role};
use crate::ports::Servers;
use crate::runtime::client;
use crate::runtime::context::Context;
use crate::runtime::metrics::Metrics;
use crate::runtime::notifier::Notifier;
use crate::runtime::outbox::Outbox;
use crate::runtime::peer_scan::PeerScan;
use crate::runtime::shard::Shard;
use crate::source::{self, Sources, Storage};
use crate::{Config, Error, RoleMode, kustomization};

/// Runs until `stop` completes. What is cut off is safe to repeat, so only events are waited for.
///
/// The futures are boxed so that the controller is compiled in this crate, and not in its caller.
pub fn run(
    cluster: kube::Config,
    config: Config,
    stop: LocalBoxFuture<'_, ()>,
) -> LocalBoxFuture<'_, Result<(), Error>> {
    Box::pin(serve(cluster, config, stop))
}

async fn serve(
    cluster: kube::Config,
    config: Config,
    stop: LocalBoxFuture<'_, ()>,
) -> Result<(), Error> {
    let metrics = Metrics::new();
    let client = client::connect(cluster, &metrics, config.observe).map_err(Error::Client)?;
    let cache = Cache::open(&config.storage_path, config.source_limits);
    let cache = Arc::new(cache.map_err(Error::Storage)?);
    let notifier = config.events_url.clone().map(Notifier::start).transpose();
    let servers = Servers::bind(&config).await?;
    let engine = Arc::new(Engine::new(
        client.clone(),
        cache.clone(),
        config.engine.clone(),
    ));
    let storage = Storage::new(&config, &cache, servers.advertised_storage_address(&config));
    let context = Arc::new(Context {
        notifier: notifier.map_err(Error::Notifier)?,
        outbox: Outbox::new(),
        shard: Shard::new(&config),
        metrics,
        client,
        config,
    });
    let ready = Arc::new(AtomicBool::new(false));
    let _serving = servers.serve(&context, &storage, &ready)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting");

    let mut leadership = Leadership::new(&context);
    let candidate = leadership.candidate_for_releases();
    let work = || reconcile(&context, &engine, &cache, &storage, candidate.clone());
    tokio::select! {
        error = leadership.lead(&ready, work) => return Err(error),
        () = stop => tracing::info!("stopping"),
    }
    leadership.resign().await;
    context.outbox.drain().await;
    Ok(())
}

async fn reconcile(
    context: &Arc<Context>,
    engine: &Arc<Engine>,
    cache: &Arc<Cache>,
    storage: &Storage,
    candidate: Option<Candidate>,
) -> Infallible {
    let peers = PeerScan::start(context).await;
    let config = &context.config;
    let mut role = Role::watch(context, Controller::Source, config.sources, None).await;
    let sources = &Arc::new(Sources::new(context, cache, storage, !role.flux_plays()));
    let fetch = role.play(|is_ours| async move {
        if is_ours {
            return source::supervise(sources, engine.access()).await;
        }
        sources.set_builtin(false);
        std::future::pending().await
    });
    let manage = async {
        let releases = Releases::start(context, engine, sources).await;
        let (claims, apply) =
            kustomization::start(context, engine, sources, releases.clone()).await;
        let release = async {
            let work = |is_ours| releases.work(&claims, is_ours);
            // An observer is in nobody's way.
            if config.observe {
                return work(config.releases != RoleMode::Flux).await;
            }
            let role = Role::watch(context, Controller::Helm, config.releases, candidate).await;
            role.play(work).await
        };
        tokio::select! {
            never = apply => never,
            never = release => never,
        }
    };
    tokio::select! {
        never = peers.run() => never,
        never = fetch => never,
        never = manage => never,
    }
}
