//! What an identity signs in to a source with.

use url::Url;
use weir_auth::{Lease, Login, Token, fault};

use crate::identity::{Purpose, Who};
use crate::text::https_host;
use crate::{Error, Identity, Provider, Result, aws, azure, google};

/// The annotation by which an account asks that registries get its own token.
pub const ACCOUNT_TOKEN: &str = "credential.auth.fluxcd.io/provider";

fn password(username: &str, token: &Token) -> Lease<Login> {
    token.derive(Login::Password {
        username: username.into(),
        password: token.secret().into(),
    })
}

/// For a host that is not one of a cloud's services of this kind.
pub(crate) fn foreign(host: &str, service: &str) -> Error {
    fault!(
        InvalidCredentials,
        "'{host:.200}' is not {service}, so it gets no token"
    )
}

pub(crate) fn origin(url: &Url) -> String {
    format!(
        "{}://{}",
        url.scheme(),
        &url[url::Position::BeforeHost..url::Position::AfterPort]
    )
}

impl Provider {
    /// What an identity must be granted to pull from a registry.
    pub fn right_to_pull(self) -> &'static str {
        match self {
            Self::Aws => "ecr:BatchGetImage and ecr:GetDownloadUrlForLayer",
            Self::Azure => "the role AcrPull",
            Self::Gcp => "roles/artifactregistry.reader",
        }
    }

    /// What an identity must be granted to read a bucket.
    pub fn right_to_read(self) -> &'static str {
        match self {
            Self::Aws => "s3:ListBucket and s3:GetObject",
            Self::Azure => "the role Storage Blob Data Reader",
            Self::Gcp => "roles/storage.objectViewer",
        }
    }

    /// What an identity must be granted to fetch a Git repository.
    pub fn right_to_fetch(self) -> &'static str {
        match self {
            Self::Aws => "codecommit:GitPull",
            Self::Azure | Self::Gcp => "the permission Read on the repository",
        }
    }
}

impl Identity {
    /// Fails unless `host` is a registry of this cloud's. It makes no request.
    pub fn check_registry(&self, provider: Provider, host: &str) -> Result<()> {
        let host = host.strip_suffix(":443").unwrap_or(host);
        let is_known = match provider {
            Provider::Aws => aws::ecr::region(host).is_some(),
            Provider::Azure => azure::Cloud::of(self.environment())?.has_registry(host),
            Provider::Gcp => google::is_registry(host),
        };
        let refusal = || foreign(host, &format!("a registry of {provider}"));
        is_known.then_some(()).ok_or_else(refusal)
    }

    /// For the registry at `host`, over HTTPS.
    pub async fn registry_login(&self, provider: Provider, host: &str) -> Result<Lease<Login>> {
        self.check_registry(provider, host)?;
        let host = host.strip_suffix(":443").unwrap_or(host);
        let purpose = Purpose::Registry { host: host.into() };
        let (username, token) = match provider {
            Provider::Aws => (
                "AWS",
                self.cached(purpose, aws::ecr::password(self, host)).await,
            ),
            Provider::Azure => (
                azure::acr::USER,
                self.cached(purpose, azure::acr::password(self, host)).await,
            ),
            Provider::Gcp => ("oauth2accesstoken", google::token(self).await),
        };
        Ok(password(username, &token.map_err(self.blame(provider))?))
    }

    /// Its account's own token, for the registry at `host`, as the annotations beside
    /// [`ACCOUNT_TOKEN`] describe it.
    pub async fn registry_token(&self, host: &str) -> Result<Lease<Login>> {
        let setting = |name| self.credential_setting(name);
        if (setting("provider"), setting("type")) != (Some("kubernetes"), Some("jwt")) {
            return Err(fault!(
                InvalidCredentials,
                "{self}: {ACCOUNT_TOKEN} must be 'kubernetes', and its type 'jwt'"
            ));
        }
        let audiences = setting("audiences").unwrap_or(host).split([',', '\n']);
        let audiences = audiences.map(str::trim).filter(|it| !it.is_empty());
        let token = self.token_for(audiences.map(Into::into).collect()).await?;
        Ok(match setting("username") {
            Some(username) => password(username, &token),
            None => token.derive(Login::Bearer(token.secret().into())),
        })
    }

    fn credential_setting(&self, name: &str) -> Option<&str> {
        (self.account()?).annotation(&format!("credential.auth.fluxcd.io/{name}"))
    }

    /// Its account's own token.
    pub(crate) async fn token_for(&self, audiences: Vec<String>) -> Result<Token> {
        let purpose = Purpose::Audiences(audiences.clone());
        let token = self.cached(purpose, self.account_token(&audiences)).await;
        token.map_err(|error| error.context(format_args!("as {self}")))
    }

    /// For the repository at `url`, in CodeCommit or Azure DevOps.
    pub async fn git_login(&self, provider: Provider, url: &Url) -> Result<Lease<Login>> {
        let login = match provider {
            Provider::Aws => aws::codecommit::login(self, url).await,
            Provider::Azure if https_host(url).is_some_and(azure::is_devops) => {
                let token = azure::token(self, azure::DEVOPS_SCOPE).await;
                token.map(|token| token.derive(Login::Bearer(token.secret().into())))
            }
            Provider::Azure => return Err(foreign(&origin(url), "Azure DevOps over HTTPS")),
            Provider::Gcp => return Err(foreign(&origin(url), "a Git service of Google Cloud")),
        };
        login.map_err(self.blame(provider))
    }

    /// For Google Cloud Storage, whose address no source chooses.
    pub async fn google_storage_token(&self) -> Result<Token> {
        google::token(self).await.map_err(self.blame(Provider::Gcp))
    }

    /// For the storage account at `url`.
    pub async fn azure_storage_token(&self, url: &Url) -> Result<Token> {
        let cloud = azure::Cloud::of(self.environment())?;
        if !https_host(url).is_some_and(|host| cloud.has_storage(host)) {
            return Err(foreign(&origin(url), "Azure Blob Storage over HTTPS"));
        }
        let token = azure::token(self, azure::STORAGE_SCOPE).await;
        token.map_err(self.blame(Provider::Azure))
    }

    /// One of the machine's Azure identities, which only the process's own may ask for.
    pub fn managed(&self, client_id: &str) -> Result<Self> {
        let Who::Own = self.who() else {
            return Err(fault!(
                InvalidCredentials,
                "'clientId' alone names an identity of weir's node, which {self} may not use; \
                 annotate that account with {}",
                azure::CLIENT_ID
            ));
        };
        Ok(match self.environment().is_user {
            true => self.clone(),
            false => self.clouds.identity(Who::Managed(client_id.into())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::testing::own;

    #[test]
    fn only_a_clouds_own_registries_get_its_logins() {
        let table = "
            aws 123456789012.dkr.ecr.eu-west-1.amazonaws.com
            aws 123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com:443
            aws 123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn
            aws 123456789012.dkr-ecr.eu-west-1.on.aws
            aws public.ecr.aws
            azure shop.azurecr.io
            gcp gcr.io
            gcp eu.gcr.io
            gcp europe-west1-docker.pkg.dev
            none 123456789012.dkr.ecr.eu-west-1.amazonaws.com.other.example
            none 123456789012.dkr.ecr.s3.amazonaws.com
            none 123456789012.dkr.ecr.s3-us-west-2.amazonaws.com
            none 123456789012.dkr.ecr.eu-west-1.amazonaws.com:5000
            none shop.azurecr.io.other.example
            none shopazurecr.io
            none othergcr.io
            none europe-docker.pkg.dev.other.example";
        for line in table.trim().lines() {
            let (expected, host) = line.trim().split_once(' ').unwrap();
            let all = [Provider::Aws, Provider::Azure, Provider::Gcp].into_iter();
            let mut known = all.filter(|it| own(&[]).check_registry(*it, host).is_ok());
            let found = known.next().map_or("none".into(), |it| format!("{it:?}"));
            assert_eq!(found.to_lowercase(), expected, "{host}");
        }
    }
}
