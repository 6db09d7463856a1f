use std::path::PathBuf;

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
