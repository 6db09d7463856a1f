//! Tokens, and the cache of them.

mod entra;
mod github;
mod google;
mod jwt;
mod oauth;
mod pkcs12;
mod registry;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use entra::EntraApp;
pub use github::GitHubApp;
pub use google::GoogleKey;
pub use registry::{Login, RegistryGrant};

use crate::{Result, Transport, lock};

const LONGEST_USE: Duration = Duration::from_hours(1);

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

/// A credential that expires. Clones are the same token.
#[derive(Clone)]
pub struct Token(Arc<Issued>);

struct Issued {
    secret: String,
    renew_at: Instant,
    is_discarded: AtomicBool,
}

impl Token {
    /// It is used for four fifths of its life, and for an hour at most.
    fn new(secret: String, life: Duration) -> Self {
        Self(Arc::new(Issued {
            secret,
            renew_at: Instant::now() + (life / 5 * 4).min(LONGEST_USE),
            is_discarded: false.into(),
        }))
    }

    /// What is sent to the server.
    pub fn secret(&self) -> &str {
        &self.0.secret
    }

    /// Whether it has enough life left to begin a call with.
    pub fn is_fresh(&self) -> bool {
        Instant::now() < self.0.renew_at && !self.0.is_discarded.load(Relaxed)
    }

    /// Says that a server has refused it, so that the next request gets a new one.
    pub fn discard(&self) {
        self.0.is_discarded.store(true, Relaxed);
    }
}

type Slot = Arc<tokio::sync::Mutex<Option<Token>>>;

/// Gets tokens, and keeps each while it is fresh.
#[derive(Default)]
pub struct Tokens {
    slots: Mutex<HashMap<TokenRequest, Slot>>,
}

impl Tokens {
    /// A fresh token. Equal requests wait for one exchange. The caller bounds the time.
    pub async fn token(&self, request: &TokenRequest) -> Result<Token> {
        let slot = self.slot(request);
        let mut slot = slot.lock().await;
        if let Some(token) = slot.as_ref().filter(|token| token.is_fresh()) {
            return Ok(token.clone());
        }
        let client = request.transport.client()?;
        let token = match &request.grant {
            Grant::GitHubApp(app) => app.token(&client).await?,
            Grant::Registry(grant) => grant.token(&client).await?,
            Grant::Google(key) => key.token(&client).await?,
            Grant::Entra(app) => app.token(&client).await?,
        };
        Ok(slot.insert(token).clone())
    }

    fn slot(&self, request: &TokenRequest) -> Slot {
        let mut slots = lock(&self.slots);
        if let Some(slot) = slots.get(request) {
            return slot.clone();
        }
        // Stale tokens go when the map would otherwise grow.
        if slots.len() == slots.capacity() {
            let is_fresh = |token: &Option<Token>| token.as_ref().is_some_and(Token::is_fresh);
            slots.retain(|_, slot| {
                Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|token| is_fresh(&token))
            });
        }
        slots.entry(request.clone()).or_default().clone()
    }
}
