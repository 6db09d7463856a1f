//! `weir run`: the controller.

mod flags;
mod gates;
mod log;

use std::path::Path;
use std::process::ExitCode;

use kube::config::{Kubeconfig, KubeconfigError};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

pub(crate) use self::flags::Flags;
pub(crate) use self::gates::go_bool;
use crate::cluster;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(#[from] KubeconfigError),
    #[error("cannot use the kubeconfig: {0}")]
    Settings(#[from] weir_apply::ClientError),
    #[error("no cluster to run in: pass --kubeconfig, set KUBECONFIG, or run in a pod ({0})")]
    NoCluster(#[from] kube::config::InClusterError),
    #[error("cannot start: {0}")]
    System(#[from] std::io::Error),
    #[error(transparent)]
    Controller(#[from] weir_controller::Error),
}

pub(crate) fn run(flags: &Flags) -> ExitCode {
    let config = flags.config().unwrap_or_else(|error| error.exit());
    log::init(flags.log_level, flags.log_encoding);
    // By default freed pages go back to the system late, and under steady work they pile up.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    // Each source keeps its packs open, and runtimes often set a soft limit of only 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let mut runtime = Builder::new_multi_thread();
    runtime.worker_threads(async_threads());
    let result = cluster::block_with(&mut runtime, serve(flags.kubeconfig.as_deref(), config))
        .unwrap_or_else(|error| Err(error.into()));
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// Builds, renders and fetches have threads of their own. These mostly wait for the API server, and
/// each one more costs wake-ups and memory.
fn async_threads() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (cores / 2).clamp(1, 4)
}

async fn serve(kubeconfig: Option<&Path>, config: weir_controller::Config) -> Result<(), Error> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    Ok(weir_controller::run(connection(kubeconfig)?, config, Box::pin(stop)).await?)
}

/// `~/.kube/config` is never assumed: its current context may be any cluster.
fn connection(path: Option<&Path>) -> Result<kube::Config, Error> {
    let kubeconfig = match path {
        Some(path) => Some(Kubeconfig::read_from(path)?),
        None => Kubeconfig::from_env()?,
    };
    Ok(match kubeconfig {
        Some(kubeconfig) => weir_apply::client_config(kubeconfig, None)?,
        None => kube::Config::incluster()?,
    })
}
