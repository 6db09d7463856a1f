//! Tokens, and the cache of them.

mod entra;
mod github;
mod google;
mod jwt;
pub mod oauth;
mod pkcs12;
mod registry;

pub use entra::EntraApp;
pub use github::GitHubApp;
pub use google::GoogleKey;
pub use registry::{Login, RegistryGrant};

use crate::{Lease, Leases, Result, Transport};

/// All that a token depends on. The whole of it is the key in the cache, so a caller gets only a
/// token that it could have had by itself.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TokenRequest {
    /// What is traded for the token, and where.
    pub grant: Grant,
    /// How the issuer is reached.
    pub transport: Transport,
}

/// An identity, and the proof of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Grant {
    /// For an installation token, which is the password of the user `x-access-token`.
    GitHubApp(GitHubApp),
    /// For a registry's bearer token.
    Registry(RegistryGrant),
    /// For an access token of Google's.
    Google(GoogleKey),
    /// For an access token of Microsoft Entra's.
    Entra(EntraApp),
}

/// A bearer token, or a password that expires.
pub type Token = Lease<String>;

impl Token {
    /// What is sent to the server.
    pub fn secret(&self) -> &str {
        self.value()
    }
}

/// Gets tokens, and keeps each while it is fresh.
#[derive(Default)]
pub struct Tokens(Leases<TokenRequest, String>);

impl Tokens {
    /// A fresh token. Equal requests wait for one exchange. The caller bounds the time.
    pub async fn token(&self, request: &TokenRequest) -> Result<Token> {
        let exchange = async {
            let client = request.transport.client()?;
            match &request.grant {
                Grant::GitHubApp(app) => app.token(&client).await,
                Grant::Registry(grant) => grant.token(&client).await,
                Grant::Google(key) => key.token(&client).await,
                Grant::Entra(app) => app.token(&client).await,
            }
        };
        self.0.get(request, exchange).await
    }
}
