//! Where a repository or a file is.

use std::fmt;

use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use url::Url;

use crate::Result;
use crate::error::fault;

/// A URL that prints without its credentials.
#[derive(Clone)]
pub(crate) struct Address {
    pub(super) url: Url,
    /// Written as `user@host:path`, where the path starts at the user's home.
    home_relative: bool,
}

impl Address {
    /// Parses a URL that has one of `schemes`. Git's `user@host:path` counts as `ssh`.
    pub(crate) fn parse(text: &str, schemes: &[&str]) -> Result<Self> {
        let scp = text.split_once(':');
        let scp = scp.filter(|(host, path)| !host.contains('/') && !path.starts_with("//"));
        let url = match scp {
            Some((host, path)) => {
                Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/')))
            }
            None => Url::parse(text),
        };
        // The text is never quoted: nothing tells which part of a broken URL is its password.
        let url = url.map_err(|error| fault!(InvalidUrl, "invalid URL: {error}"))?;
        if !schemes.contains(&url.scheme()) {
            let schemes = schemes.join("://, ");
            return Err(fault!(
                InvalidUrl,
                "invalid URL: it must start with one of {schemes}://"
            ));
        }
        if !url.has_host() && url.scheme() != "file" {
            return Err(fault!(InvalidUrl, "invalid URL: it names no host"));
        }
        Ok(Self {
            url,
            home_relative: scp.is_some_and(|(_, path)| !path.starts_with('/')),
        })
    }

    /// A submodule's address, which may be relative to this one. It is never a local folder.
    pub(crate) fn submodule(&self, text: &str) -> Result<Self> {
        if !text.starts_with("./") && !text.starts_with("../") {
            return Self::parse(text, &["http", "https", "ssh"]);
        }
        if self.url.scheme() == "file" {
            return Err(fault!(InvalidUrl, "a submodule cannot be a local folder"));
        }
        let mut address = self.clone();
        let path = format!("{}/{text}", self.url.path().trim_end_matches('/'));
        address.url.set_path(&path);
        Ok(address)
    }

    /// The folder that a `file` URL names.
    pub(crate) fn local_path(&self) -> Option<std::path::PathBuf> {
        (self.url.scheme() == "file").then(|| self.url.to_file_path().unwrap_or_default())
    }

    /// Whether both lead to one repository, over any protocol and with any credential.
    pub(crate) fn is_repository_of(&self, other: &Self) -> bool {
        let place = |Self { url, .. }: &Self| {
            let path = url.path().trim_matches('/');
            let host = url.host_str().unwrap_or_default();
            format!("{host}/{}", path.strip_suffix(".git").unwrap_or(path)).to_lowercase()
        };
        place(self) == place(other)
            && (self.url.scheme() != other.url.scheme()
                || self.is_ssh()
                || self.url.port() == other.url.port())
    }

    pub(super) fn is_ssh(&self) -> bool {
        self.url.scheme() == "ssh"
    }

    /// The path as an SSH server expects it.
    pub(super) fn ssh_path(&self) -> Vec<u8> {
        let path = self.url.path();
        let from_home = self.home_relative || path.starts_with("/~");
        decode(if from_home {
            path.trim_start_matches('/')
        } else {
            path
        })
    }

    pub(super) fn username(&self) -> Vec<u8> {
        decode(self.url.username())
    }

    pub(super) fn password(&self) -> Vec<u8> {
        decode(self.url.password().unwrap_or_default())
    }

    /// The credentials in it, as a value for `Authorization`.
    pub(crate) fn basic(&self) -> Result<Option<HeaderValue>> {
        let (username, password) = (self.username(), self.password());
        let has_any = !username.is_empty() || !password.is_empty();
        Ok(has_any
            .then(|| weir_auth::http::basic(&username, &password))
            .transpose()?)
    }

    /// With its credentials.
    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn without_credentials(&self) -> Url {
        let mut url = self.url.clone();
        let _ = url.set_password(None);
        let _ = url.set_username("");
        url
    }
}

fn decode(text: &str) -> Vec<u8> {
    percent_decode_str(text).collect()
}

impl fmt::Display for Address {
    /// Tokens are also passed as the user's name and in the query.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.without_credentials()[..url::Position::AfterPath])
    }
}
