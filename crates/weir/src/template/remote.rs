//! A chart that is not on the disk.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use weir_build::ChartReference;
use weir_engine::{ChartAccess, Remotes};
use weir_source::SecretData;

use super::logins;
use super::switch::Switch as _;

#[derive(Clone, clap::Args)]
#[group(id = "remote")]
#[command(next_help_heading = "Repositories", about = None, long_about = None)]
pub(super) struct Args {
    /// The URL of the repository that has CHART
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The chart's version, or a range [default: the latest release]
    #[arg(long, value_name = "VERSION")]
    version: Option<String>,
    /// With no --version, consider pre-releases too
    #[arg(long, switch())]
    devel: bool,
    /// The user to sign in as [default: the login that Helm or Docker has stored]
    #[arg(long, requires = "password")]
    username: Option<String>,
    /// That user's password
    #[arg(long, requires = "username")]
    password: Option<String>,
    /// Send the password to any host that the repository's index names
    #[arg(long, switch())]
    pass_credentials: bool,
    /// Also trust the certificate authorities in this file
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate
    #[arg(long, value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
    /// Allow a registry without TLS
    #[arg(long, switch())]
    plain_http: bool,
}

pub(super) fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// A path, or a URL without its login and its query, either of which may be a secret.
pub(super) fn without_password(name: &str) -> String {
    let Some((scheme, rest)) = name.split_once("://").filter(|_| is_url(name)) else {
        return name.to_owned();
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    format!(
        "{scheme}://{}{}",
        authority.rsplit('@').next().unwrap_or_default(),
        path.split('?').next().unwrap_or_default()
    )
}

pub(super) fn download(url: &str, limits: weir_source::Limits) -> Result<Vec<u8>> {
    Remotes::for_user(limits)
        .download(url)
        .map_err(|error| anyhow!("cannot download `{}`: {error}", without_password(url)))
}

impl Args {
    pub(super) fn names_a_repository(&self) -> bool {
        self.repo.is_some()
    }

    pub(super) fn pull(&self, reference: &str, limits: weir_chart::Limits) -> Result<Vec<u8>> {
        let limits = weir_source::Limits {
            chart_bytes: limits.package,
            ..Default::default()
        };
        let mut args = self.clone();
        let (repository, name) = match (&self.repo, reference.split_once('/')) {
            (Some(url), _) => (url.clone(), reference),
            _ if is_url(reference) => return download(reference, limits),
            (None, Some(("oci:", _))) => {
                let (folder, last) = reference.rsplit_once('/').unwrap_or_default();
                (folder.to_owned(), args.take_version_from(last)?)
            }
            (None, Some((added, name))) if let Some(url) = args.take_repository(added)? => {
                (url, name)
            }
            _ => bail!("`{reference}` does not exist, and names no chart in a repository"),
        };
        let version = args
            .version
            .as_deref()
            .unwrap_or(if args.devel { ">0.0.0-0" } else { "" });
        let chart = ChartReference {
            repository: repository.clone(),
            name: name.to_owned(),
            version: version.to_owned(),
        };
        let pulled = Remotes::for_user(limits).chart(&chart, args.access(&repository)?);
        pulled.map_err(|error| {
            anyhow!(
                "cannot pull `{name}` from `{}`: {error}",
                without_password(&repository)
            )
        })
    }

    /// Returns the name in `name:tag@digest`, of which the digest counts most.
    fn take_version_from<'a>(&mut self, text: &'a str) -> Result<&'a str> {
        let (tagged, digest) = text
            .split_once('@')
            .map_or((text, None), |(tagged, digest)| (tagged, Some(digest)));
        let (name, tag) = tagged
            .split_once(':')
            .map_or((tagged, None), |(name, tag)| {
                (name, Some(tag.replace('_', "+")))
            });
        if tag
            .as_ref()
            .zip(self.version.as_ref())
            .is_some_and(|(tag, version)| tag != version)
        {
            bail!("the reference's tag and --version differ");
        }
        self.version = digest.map(str::to_owned).or(tag).or(self.version.take());
        Ok(name)
    }

    /// Returns the URL that `helm repo add` was given for `name`, and takes its other settings.
    fn take_repository(&mut self, name: &str) -> Result<Option<String>> {
        let Some(entry) = logins::repository(name)? else {
            return Ok(None);
        };
        let text = |key: &str| {
            entry[key]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        for (given, key) in [
            (&mut self.username, "username"),
            (&mut self.password, "password"),
        ] {
            *given = given.take().or(text(key));
        }
        for (given, key) in [
            (&mut self.ca_file, "caFile"),
            (&mut self.cert_file, "certFile"),
            (&mut self.key_file, "keyFile"),
        ] {
            *given = given.take().or(text(key).map(PathBuf::from));
        }
        self.pass_credentials |= entry["pass_credentials_all"] == true;
        Ok(text("url"))
    }

    fn access(&self, repository: &str) -> Result<ChartAccess> {
        let mut tls = SecretData::new();
        for (key, path) in [
            ("ca.crt", &self.ca_file),
            ("tls.crt", &self.cert_file),
            ("tls.key", &self.key_file),
        ] {
            if let Some(path) = path {
                tls.insert(
                    key.to_owned(),
                    std::fs::read(path)
                        .with_context(|| format!("cannot read `{}`", path.display()))?,
                );
            }
        }
        let login = match self.username.clone().zip(self.password.clone()) {
            Some((user, password)) => Some(
                [
                    ("username".to_owned(), user.into()),
                    ("password".to_owned(), password.into()),
                ]
                .into(),
            ),
            None => logins::registry(repository)?,
        };
        let tls = Some(tls).filter(|tls| !tls.is_empty());
        Ok(ChartAccess {
            login,
            tls,
            plain_http: self.plain_http,
            pass_credentials: self.pass_credentials,
        })
    }
}
