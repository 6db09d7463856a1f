//! A ServiceAccount, as far as a cloud cares.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use weir_auth::{Token, fault};

use crate::Result;

/// The domains of the annotations that say who an account is.
const DOMAINS: [&str; 6] = [
    "azure.workload.identity",
    "credential.auth.fluxcd.io",
    "eks.amazonaws.com",
    "gcp.auth.fluxcd.io",
    "iam.gke.io",
    "transit-engine.auth.fluxcd.io",
];

/// An account whose tokens a cloud may trust. One that is made again, or annotated anew, is another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    pub(crate) namespace: String,
    pub(crate) name: String,
    uid: String,
    annotations: BTreeMap<String, String>,
}

/// Whoever makes the tokens of accounts.
pub trait Issuer: Send + Sync {
    /// A new token that is good only for `audiences`.
    fn token<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
        audiences: &'a [String],
    ) -> BoxFuture<'a, Result<Token>>;

    /// The namespace and the name of the account that this process runs as.
    fn own_account(&self) -> BoxFuture<'_, Result<(String, String)>>;
}

impl Account {
    /// Annotations that do not concern a cloud are left out.
    pub fn new<'a>(
        namespace: &str,
        name: &str,
        uid: &str,
        annotations: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let concerns = |key: &str| DOMAINS.contains(&key.split('/').next().unwrap_or_default());
        let annotations = (annotations.into_iter())
            .filter(|(key, value)| concerns(key) && !value.trim().is_empty())
            .map(|(key, value)| (key.into(), value.trim().into()));
        Self {
            namespace: namespace.into(),
            name: name.into(),
            uid: uid.into(),
            annotations: annotations.collect(),
        }
    }

    /// All that tells it from another.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        let annotations = self.annotations.iter().flat_map(<[_; 2]>::from);
        let names = [&self.namespace, &self.name, &self.uid];
        names.into_iter().chain(annotations).map(String::as_str)
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub(crate) fn required(&self, key: &str) -> Result<&str> {
        let missing = || fault!(InvalidCredentials, "it has no annotation '{key}'");
        self.annotation(key).ok_or_else(missing)
    }
}
