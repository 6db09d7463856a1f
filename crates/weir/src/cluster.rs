//! Reaching a cluster from the command line, as kubectl does.

use std::path::PathBuf;
use std::time::Duration;

use kube::config::{Kubeconfig, KubeconfigError};
use tokio::runtime::Builder;
use weir_apply::{ApiError, ClientError, with_deadline};

/// Which cluster a command talks to.
#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
pub(crate) struct ClusterArgs {
    /// The kubeconfig [default: $KUBECONFIG, else ~/.kube/config, else the pod's own]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context to use, in place of the kubeconfig's current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

/// Each holds its cause in its text, and so has no source to be printed again.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(ClientError),
    #[error("cannot make a client for the API server: {0}")]
    Client(ClientError),
    #[error("cannot reach {0}: {1}")]
    Unreachable(String, ApiError),
}

impl ClusterArgs {
    /// A client for a server that answers. Its default namespace is the context's.
    pub(crate) async fn client(&self) -> Result<kube::Client, Error> {
        let config = self.config().map_err(Error::Kubeconfig)?;
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}"));
        let server = url.host().unwrap_or_default().to_owned() + &port.unwrap_or_default();
        let client = weir_apply::client_builder(config)
            .map_err(Error::Client)?
            .build();
        let answer = with_deadline(client.apiserver_version()).await;
        match answer {
            Ok(_) | Err(ApiError::Refused(_)) => Ok(client),
            Err(error) => Err(Error::Unreachable(server, error)),
        }
    }

    /// The name of the context, unless it is the pod's own cluster.
    pub(crate) fn context_name(&self) -> Option<String> {
        let kubeconfig = self
            .kubeconfig
            .as_ref()
            .map_or_else(from_environment, Kubeconfig::read_from);
        self.context.clone().or(kubeconfig.ok()?.current_context)
    }

    fn config(&self) -> Result<kube::Config, ClientError> {
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path)?,
            None => match from_environment() {
                Ok(kubeconfig) => kubeconfig,
                // A cluster that was asked for is never replaced by the pod's own.
                Err(error)
                    if self.context.is_some() || std::env::var_os("KUBECONFIG").is_some() =>
                {
                    return Err(error.into());
                }
                Err(error) => return kube::Config::incluster().or(Err(error.into())),
            },
        };
        weir_apply::client_config(kubeconfig, self.context.as_deref())
    }
}

/// kubectl skips the files of `KUBECONFIG` that do not exist, and kube does not.
fn from_environment() -> Result<Kubeconfig, KubeconfigError> {
    let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut files = std::env::split_paths(&list)
        .filter(|path| path.try_exists().unwrap_or(true))
        .map(Kubeconfig::read_from);
    let first = files.next().unwrap_or_else(Kubeconfig::read)?;
    files.try_fold(first, |merged, next| merged.merge(next?))
}

/// Runs a command that needs a runtime.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    block_with(&mut Builder::new_multi_thread(), work)
}

/// The same, on a runtime of the caller's choice.
pub(crate) fn block_with<T>(
    runtime: &mut Builder,
    work: impl Future<Output = T>,
) -> std::io::Result<T> {
    let runtime = runtime.enable_all().build()?;
    let result = runtime.block_on(work);
    // A fetch that hangs must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_millis(500));
    Ok(result)
}
