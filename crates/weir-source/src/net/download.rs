//! Plain downloads.

use reqwest::Response;
use weir_auth::Transport;

use super::{Address, Deadline};
use crate::Result;

/// A GET with no credentials but those in its URL.
pub(crate) struct Download {
    address: Address,
    /// What an error calls it.
    name: String,
    deadline: Deadline,
}

impl Download {
    pub(crate) fn new(url: &str, deadline: Deadline) -> Result<Self> {
        let address = Address::parse(url, &["http", "https"])?;
        Ok(Self {
            name: format!("'{address}'"),
            address,
            deadline,
        })
    }

    /// An artifact's path may be all that guards it, so an error names only the server.
    pub(crate) fn of_artifact(url: &str, deadline: Deadline) -> Result<Self> {
        let download = Self::new(url, deadline)?;
        let server = download.address.url.origin().ascii_serialization();
        Ok(Self {
            name: format!("the artifact from '{server}'"),
            ..download
        })
    }

    pub(crate) fn run<T>(&self, read: impl AsyncFnOnce(Response) -> Result<T>) -> Result<T> {
        let download = async {
            let request = Transport::default().client()?.get(self.address.url.clone());
            read(request.send().await?).await
        };
        let outcome = self.deadline.run(download);
        outcome.map_err(|error| error.context(format_args!("unable to download {}", self.name)))
    }
}
