//! From start to stop: serves the ports, gains the right to write, and runs the reconcilers.

use std::convert::{Infallible, identity};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use weir_engine::Engine;

use crate::context::Context;
use crate::election::Candidate;
use crate::git_repository::Storage;
use crate::lease::until_held_is;
use crate::metrics::Metrics;
use crate::notifier::Notifier;
use crate::outbox::Outbox;
use crate::servers::Servers;
use crate::shard::{self, PeerScan, Shard};
use crate::source_mode::SourceController;
use crate::sources::Sources;
use crate::watch_map::{Key, Subscription, WatchMap};
use crate::{Config, client, git_repository, kustomization};

/// Why the controller could not start, or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A port is not available.
    #[error("cannot listen on {address}: {cause}; choose another with {flag}")]
    Listen {
        /// The flag that sets the address.
        flag: &'static str,
        /// The address.
        address: String,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The cache's folder is not usable.
    #[error("{0}; choose another folder with --storage-path")]
    Storage(weir_source::Error),
    /// No client could be made for events.
    #[error("cannot post to --events-addr: {0}")]
    Notifier(reqwest::Error),
    /// The cluster's configuration is not usable.
    #[error("cannot make a client for the API server: {0}")]
    Client(weir_apply::ClientError),
    /// The webhook has no secret.
    #[error("cannot use --webhook-secret-file {}: {}", .0.display(), .1)]
    WebhookSecret(PathBuf, std::io::Error),
    /// Another instance may be writing by now.
    #[error("lost the lease {0}")]
    LostLease(String),
}

/// Runs until `stop` completes. What is cut off is safe to repeat, so only events are waited for.
pub async fn run(
    cluster: kube::Config,
    config: Config,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let metrics = Metrics::new();
    let client = client::connect(cluster, &metrics, config.observe).map_err(Error::Client)?;
    let cache = weir_source::Cache::open(&config.storage_path, config.source_limits);
    let cache = Arc::new(cache.map_err(Error::Storage)?);
    let notifier = config.events_url.clone().map(Notifier::start).transpose();
    let servers = Servers::bind(&config).await?;
    let context = Arc::new(Context {
        engine: Arc::new(Engine::new(
            client.clone(),
            cache.clone(),
            config.engine.clone(),
        )),
        notifier: notifier.map_err(Error::Notifier)?,
        outbox: Outbox::new(),
        shard: Shard::new(&config),
        metrics,
        cache,
        client,
        config,
    });
    let storage = Storage::new(
        &context.config,
        servers.advertised_storage_address(&context.config),
    );
    let ready = Arc::new(AtomicBool::new(false));
    let _serving = servers.serve(&context, &storage, &ready)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting");

    let (leases, selector) = (WatchMap::default(), context.config.shard.as_ref());
    let (lease, mut reflector) =
        context.reflector_one::<Lease, _>(&shard::lease_name(selector), &leases, identity);
    let mut candidate = context
        .config
        .election
        .map(|timing| Candidate::new(context.client.clone(), &lease, selector, timing));
    if candidate.is_some() {
        context.metrics.set_leading(&lease.name, false);
    }
    let work = async {
        reflector.fill().await;
        ready.store(true, Ordering::Relaxed);
        let mut news = leases.subscribe(&lease);
        let reconcile = || reconcile(&context, &storage);
        tokio::select! {
            never = reflector.run() => never,
            () = async {
                match &mut candidate {
                    Some(candidate) => {
                        let since = candidate.win(&mut news).await;
                        tracing::info!("became the leader");
                        context.metrics.set_leading(&lease.name, true);
                        tokio::select! {
                            // Once the lease is lost, the work must not get another turn.
                            biased;
                            () = candidate.hold(since) => {}
                            never = reconcile() => match never {},
                        }
                    }
                    None if context.config.observe => match reconcile().await {},
                    None => match while_vacant(&lease, &mut news, reconcile).await {},
                }
            } => Error::LostLease(lease.to_string()),
        }
    };
    tokio::select! {
        error = work => return Err(error),
        () = stop => tracing::info!("stopping"),
    }
    if let Some(candidate) = candidate {
        candidate.resign().await;
    }
    context.outbox.drain().await;
    Ok(())
}

async fn while_vacant<F: Future<Output = Infallible>>(
    name: &Key,
    lease: &mut Subscription<Lease>,
    work: impl Fn() -> F,
) -> Infallible {
    loop {
        tokio::select! {
            biased;
            () = until_held_is(true, lease, Timestamp::now) => {}
            never = work() => match never {},
        }
        tracing::warn!(
            "another controller holds the lease {name}: nothing is written until it lets go"
        );
        until_held_is(false, lease, Timestamp::now).await;
    }
}

async fn reconcile(context: &Arc<Context>, storage: &Storage) -> Infallible {
    let scan = PeerScan::start(context).await;
    let mut source_controller = SourceController::find(context).await;
    let sources = Arc::new(Sources::new(
        context.clone(),
        storage.clone(),
        !source_controller.is_in_charge(),
    ));
    let git = async {
        loop {
            let builtin = !source_controller.is_in_charge();
            sources.set_builtin(builtin);
            tracing::info!(
                "GitRepository objects are reconciled by {}",
                if builtin { "weir" } else { "source-controller" }
            );
            tokio::select! {
                never = git_repository::supervise(context, &sources, storage), if builtin => match never {},
                () = source_controller.until_in_charge_is(builtin) => {}
            }
        }
    };
    tokio::select! {
        never = scan.run() => never,
        never = git => never,
        never = kustomization::supervise(context, &sources) => never,
    }
}
