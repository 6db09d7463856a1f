//! `trustpolicy.json`: which repositories need whose signature, and how strictly.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use x509_cert::name::Name;

use super::name::NamePattern;
use crate::policy::TRUST_POLICY;
use crate::{Policy, text};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    version: String,
    trust_policies: Vec<Statement>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    name: String,
    registry_scopes: Vec<String>,
    signature_verification: Verification,
    trust_stores: Option<Vec<String>>,
    trusted_identities: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Verification {
    level: Level,
    #[serde(rename = "override")]
    overrides: Option<BTreeMap<Check, Action>>,
    verify_timestamp: Option<TimestampUse>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "camelCase")]
enum Level {
    Strict,
    Permissive,
    Audit,
    Skip,
}

/// What can be overridden. Integrity cannot.
#[derive(Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "camelCase")]
enum Check {
    Authenticity,
    AuthenticTimestamp,
    Expiry,
    Revocation,
}

#[derive(Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub(super) enum Action {
    Enforce,
    Log,
    Skip,
}

#[derive(Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub(super) enum TimestampUse {
    #[serde(alias = "")]
    Always,
    AfterCertExpiry,
}

/// A statement whose level is not `skip`.
pub(super) struct Rules {
    pub(super) authenticity: Action,
    pub(super) timestamp: Action,
    pub(super) expiry: Action,
    pub(super) revocation: Action,
    pub(super) timestamp_use: TimestampUse,
    store_types: Vec<String>,
    /// `None` for `*`.
    identities: Option<Vec<NamePattern>>,
}

impl Rules {
    pub(super) fn has_store(&self, store_type: &str) -> bool {
        self.store_types.iter().any(|it| it == store_type)
    }

    pub(super) fn trusts(&self, subject: &Name) -> bool {
        (self.identities.as_ref()).is_none_or(|all| all.iter().any(|it| it.matches(subject)))
    }
}

/// The name and rules of the statement for `repository`, or else for `*`.
///
/// A fault in any statement is an error, since a mistyped scope would leave its repository to a
/// laxer statement.
pub(super) fn statement_for(
    policy: &Policy,
    repository: &str,
) -> Result<(String, Option<Rules>), String> {
    let secret = policy.secret.as_ref();
    let secret = secret.ok_or("notation needs verify.secretRef")?;
    let json = secret.get(TRUST_POLICY);
    let json = json.ok_or(format!(
        "the Secret of verify.secretRef has no {TRUST_POLICY}"
    ))?;
    let document: Document = serde_json::from_str(&text::decode(json))
        .map_err(|error| format!("{TRUST_POLICY} is malformed: {error}"))?;
    if document.version != "1.0" {
        return Err(format!("the version of {TRUST_POLICY} must be \"1.0\""));
    }
    let (mut scopes, mut exact, mut wildcard) = (BTreeSet::new(), None, None);
    for statement in &document.trust_policies {
        let fault = |cause| format!("{TRUST_POLICY}, statement {:?}: {cause}", statement.name);
        statement.check_scopes(&mut scopes).map_err(fault)?;
        let found = Some((statement.name.clone(), statement.rules().map_err(fault)?));
        if statement.registry_scopes == ["*"] {
            wildcard = found;
        } else if statement.registry_scopes.iter().any(|it| it == repository) {
            exact = found;
        }
    }
    let missing =
        || format!("no statement of {TRUST_POLICY} has the scope {repository:?} or \"*\"");
    exact.or(wildcard).ok_or_else(missing)
}

impl Statement {
    fn check_scopes<'a>(&'a self, seen: &mut BTreeSet<&'a str>) -> Result<(), String> {
        if self.registry_scopes.is_empty() {
            return Err("it has no registryScopes".into());
        }
        for scope in &self.registry_scopes {
            if self.registry_scopes != ["*"] && !is_repository(scope) {
                return Err(format!(
                    "the scope {scope:?} is neither a lone \"*\" nor <registry>/<repository>"
                ));
            }
            if !seen.insert(scope) {
                return Err(format!("the scope {scope:?} is listed twice"));
            }
        }
        Ok(())
    }

    fn rules(&self) -> Result<Option<Rules>, String> {
        let verification = &self.signature_verification;
        let overrides = verification.overrides.clone().unwrap_or_default();
        let (authenticity, others) = match verification.level {
            Level::Strict => (Action::Enforce, Action::Enforce),
            Level::Permissive => (Action::Enforce, Action::Log),
            Level::Audit => (Action::Log, Action::Log),
            Level::Skip if overrides.is_empty() => return Ok(None),
            Level::Skip => return Err("the level skip takes no override".into()),
        };
        let action = |check, usual| match overrides.get(&check) {
            Some(Action::Skip) if check != Check::Revocation => {
                Err("of the checks, only revocation can be skipped")
            }
            chosen => Ok(chosen.copied().unwrap_or(usual)),
        };
        Ok(Some(Rules {
            authenticity: action(Check::Authenticity, authenticity)?,
            timestamp: action(Check::AuthenticTimestamp, others)?,
            expiry: action(Check::Expiry, others)?,
            revocation: action(Check::Revocation, others)?,
            timestamp_use: (verification.verify_timestamp).unwrap_or(TimestampUse::Always),
            store_types: self.store_types()?,
            identities: self.identities()?,
        }))
    }

    fn store_types(&self) -> Result<Vec<String>, String> {
        let stores = self.trust_stores.as_ref().filter(|it| !it.is_empty());
        let store_type = |store: &String| match store.split_once(':') {
            Some((kind @ ("ca" | "signingAuthority" | "tsa"), name)) if !name.is_empty() => {
                Ok(kind.to_owned())
            }
            _ => Err(format!(
                "the trust store {store:?} is not ca:, signingAuthority: or tsa: with a name"
            )),
        };
        let stores = stores.ok_or("it has no trustStores")?;
        stores.iter().map(store_type).collect()
    }

    fn identities(&self) -> Result<Option<Vec<NamePattern>>, String> {
        let identities = self.trusted_identities.as_ref().filter(|it| !it.is_empty());
        let identities = identities.ok_or("it has no trustedIdentities")?;
        if *identities == ["*"] {
            return Ok(None);
        }
        let mut patterns = Vec::new();
        for identity in identities {
            let fault = |cause: &str| format!("the identity {identity:?} {cause}");
            match identity.split_once(':') {
                Some(("x509.subject", name)) => {
                    patterns.push(NamePattern::parse(name).map_err(fault)?);
                }
                // Other kinds are for plugins, and match nobody.
                Some(_) => {}
                None => {
                    return Err(fault(
                        "is neither a lone \"*\" nor x509.subject: with a name",
                    ));
                }
            }
        }
        Ok(Some(patterns))
    }
}

fn is_repository(scope: &str) -> bool {
    let (host, path) = scope.split_once('/').unwrap_or_default();
    let in_host = |c: char| c.is_ascii_alphanumeric() || ".-:".contains(c);
    let in_path = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-');
    let is_segment = |segment: &str| !segment.is_empty() && segment.chars().all(in_path);
    !host.is_empty() && host.chars().all(in_host) && path.split('/').all(is_segment)
}
