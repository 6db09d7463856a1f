//! Who is who, who may do what, and what each has done. An identity has one name on all clouds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use serde_json::Value;

/// The state of all mocks.
#[derive(Default)]
pub struct Iam(Mutex<State>);

#[derive(Default)]
pub(super) struct State {
    issuer_key: Vec<u8>,
    /// The namespace whose account of the same name each identity trusts.
    trusted: BTreeMap<String, String>,
    granted: BTreeSet<String>,
    /// Each token's holder and audience.
    tokens: BTreeMap<String, (String, String)>,
    /// By their id.
    pub(super) aws_keys: BTreeMap<String, AwsKeys>,
    pub(super) google_key: Vec<u8>,
    secrets: Vec<String>,
    life: Option<u64>,
    down: Option<String>,
    log: Vec<String>,
}

#[derive(Clone)]
pub(super) struct AwsKeys {
    pub(super) who: String,
    pub(super) secret: String,
    /// Empty for lasting keys.
    pub(super) session: String,
}

impl Iam {
    /// The secret of every Entra application, and the refresh token of Google's user.
    pub const PASSWORD: &str = "s3cr3t~of+the&user";

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets the ServiceAccount `who` of `namespace` become the identity `who`.
    pub fn trust(&self, namespace: &str, who: &str) {
        self.state().trusted.insert(who.into(), namespace.into());
    }

    /// Gives these identities every right, and takes all from the others.
    pub fn grant(&self, all: &[&str]) {
        self.state().granted = all.iter().map(|who| (*who).into()).collect();
    }

    /// Forgets every token and session that it has given out.
    pub fn revoke_tokens(&self) {
        let mut state = self.state();
        state.tokens.clear();
        state.aws_keys.retain(|_, keys| keys.session.is_empty());
    }

    /// What OAuth tokens say of their life from now on. They are taken for longer all the same.
    pub fn set_life(&self, seconds: Option<u64>) {
        self.state().life = seconds;
    }

    /// Hosts with this text in their name answer 503.
    pub fn set_down(&self, part: Option<&str>) {
        self.state().down = part.map(Into::into);
    }

    /// What was done since the last call, each as `<who>: <what>`.
    pub fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.state().log)
    }

    /// A credential that was ever given out or taken, and that `text` shows.
    pub fn leak_in(&self, text: &str) -> Option<String> {
        let state = self.state();
        let mut secrets = state
            .secrets
            .iter()
            .map(String::as_str)
            .chain([Self::PASSWORD]);
        secrets.find(|secret| text.contains(secret)).map(Into::into)
    }

    /// A new token of `who` for `audience`.
    pub fn issue(&self, who: &str, audience: &str) -> String {
        let token = self.new_secret();
        self.register(&token, who, audience);
        token
    }

    pub(super) fn new_secret(&self) -> String {
        let mut state = self.state();
        let secret = format!("s3cr3t-{:04}", state.secrets.len());
        state.secrets.push(secret.clone());
        secret
    }

    pub(super) fn register(&self, token: &str, who: &str, audience: &str) {
        let mut state = self.state();
        state.secrets.push(token.into());
        state
            .tokens
            .insert(token.into(), (who.into(), audience.into()));
    }

    pub(super) fn register_keys(&self, id: &str, keys: AwsKeys) {
        let mut state = self.state();
        let secrets = [&keys.secret, &keys.session].into_iter();
        state
            .secrets
            .extend(secrets.filter(|it| !it.is_empty()).cloned());
        state.aws_keys.insert(id.into(), keys);
    }

    pub(super) fn holder(&self, token: &str, audience: &str) -> Option<String> {
        let (who, own) = self.state().tokens.get(token)?.clone();
        (own == audience).then_some(who)
    }

    pub(super) fn life(&self) -> u64 {
        self.state().life.unwrap_or(3599)
    }

    pub(super) fn is_down(&self, host: &str) -> bool {
        self.state()
            .down
            .as_ref()
            .is_some_and(|part| host.contains(part))
    }

    pub(super) fn note(&self, who: &str, what: &str) {
        self.state().log.push(format!("{who}: {what}"));
    }

    /// Whether `who` may do this, which is noted.
    pub(super) fn allows(&self, who: &str, what: &str) -> bool {
        let is_granted = self.state().granted.contains(who);
        self.note(
            who,
            &format!("{}{what}", if is_granted { "" } else { "may not " }),
        );
        is_granted
    }

    /// `key` is the cluster's, as a JSON Web Key.
    pub(super) fn trust_issuer(&self, key: &Value) -> Result<()> {
        let part = |name| {
            anyhow::Ok(BASE64_URL_SAFE_NO_PAD.decode(key[name].as_str().context("no key")?)?)
        };
        self.state().issuer_key = [vec![4], part("x")?, part("y")?].concat();
        Ok(())
    }

    /// The namespace and the name of the account whose token for just `audience` this is.
    pub fn account(&self, jwt: &str, audience: &str) -> Option<(String, String)> {
        let (message, signature) = jwt.rsplit_once('.')?;
        self.state().secrets.push(signature.into());
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, self.state().issuer_key.clone());
        key.verify(
            message.as_bytes(),
            &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?,
        )
        .ok()?;
        let claims = BASE64_URL_SAFE_NO_PAD
            .decode(message.split('.').nth(1)?)
            .ok()?;
        let claims: Value = serde_json::from_slice(&claims).ok()?;
        let subject = claims["sub"]
            .as_str()?
            .strip_prefix("system:serviceaccount:")?;
        let (namespace, name) = subject.split_once(':')?;
        (claims["aud"] == serde_json::json!([audience])).then(|| (namespace.into(), name.into()))
    }

    pub(super) fn trusts(&self, who: &str, (namespace, name): &(String, String)) -> bool {
        name == who && self.state().trusted.get(who) == Some(namespace)
    }
}
