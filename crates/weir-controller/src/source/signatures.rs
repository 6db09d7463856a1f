//! `verify` for what comes from a registry: the policy, and when a digest is judged again.

use weir_api::{FluxResource, LocalReference, OIDCIdentity, SignatureProvider};
use weir_source::oci::{self, Policy, Registry, Verdict};

use super::failure::VERIFIED;
use super::means::Means;
use crate::runtime::conditions::{SUCCEEDED, Truth};
use crate::runtime::notice::Severity;
use crate::runtime::run::Run;
use crate::runtime::watch_map::Key;

const TRUSTED_ROOT: &str = "trusted_root.json";

/// A spec's `verify`.
pub(super) struct Demand<'a> {
    pub(super) provider: SignatureProvider,
    pub(super) secret: Option<&'a LocalReference>,
    pub(super) identities: &'a [OIDCIdentity],
    pub(super) trusted_root: Option<&'a LocalReference>,
}

impl Demand<'_> {
    /// Reads its Secrets afresh, so that new keys count at once. It fails with a message.
    pub(super) async fn policy(&self, means: &Means, source: &Key) -> Result<Policy, String> {
        let read = async |reference: Option<&LocalReference>| match reference {
            Some(LocalReference { name }) => means
                .access
                .configs
                .secret(&source.namespace, name)
                .await
                .map(Some),
            None => Ok(None),
        };
        let identity = |it: &OIDCIdentity| oci::Identity {
            issuer: it.issuer.clone(),
            subject: it.subject.clone(),
        };
        let mut policy = Policy {
            provider: match self.provider {
                SignatureProvider::Cosign => oci::Provider::Cosign,
                SignatureProvider::Notation => oci::Provider::Notation,
            },
            identities: self.identities.iter().map(identity).collect(),
            ..Policy::default()
        };
        let provider = provider_name(&policy, self.secret.is_some());
        policy.secret = read(self.secret)
            .await
            .map_err(|error| refusal(provider, error))?;
        if let Some(mut entries) = read(self.trusted_root)
            .await
            .map_err(|error| refusal(provider, error))?
        {
            let lacking = || {
                refusal(
                    provider,
                    format_args!("the Secret of trustedRootSecretRef has no {TRUSTED_ROOT}"),
                )
            };
            policy.trusted_root = Some(entries.remove(TRUSTED_ROOT).ok_or_else(lacking)?);
        }
        Ok(policy)
    }
}

fn provider_name(policy: &Policy, has_keys: bool) -> &'static str {
    match (policy.provider, has_keys) {
        (oci::Provider::Notation, _) => "notation",
        (oci::Provider::Cosign, true) => "cosign",
        (oci::Provider::Cosign, false) => "cosign keyless",
    }
}

fn refusal(provider: &str, cause: impl std::fmt::Display) -> String {
    format!("failed to verify the signature using provider '{provider}': {cause}")
}

/// A verdict, which holds for one repository, digest and policy.
#[derive(Clone, PartialEq)]
pub(super) struct Judged {
    case: [String; 3],
    verdict: Verdict,
}

/// Verifies `digest`, unless `earlier` is about the same. It blocks, and fails with a message.
pub(super) fn judge(
    registry: &Registry,
    digest: &str,
    policy: &Policy,
    earlier: Option<Judged>,
) -> Result<Judged, String> {
    let case = [registry.name(), digest.to_owned(), policy.fingerprint()];
    // What was only let through may have been signed since.
    let holds = |earlier: &Judged| {
        earlier.case == case && matches!(earlier.verdict, Verdict::Verified { .. })
    };
    if let Some(earlier) = earlier.filter(holds) {
        return Ok(earlier);
    }
    let verdict = registry.verify(digest, policy);
    let verdict =
        verdict.map_err(|error| refusal(provider_name(policy, policy.secret.is_some()), error))?;
    Ok(Judged { case, verdict })
}

/// Sets SourceVerified for what is about to be published, such as `revision <revision>`, and keeps
/// the verdict in `last`.
pub(super) async fn report<K: FluxResource>(
    run: &mut Run<'_, K>,
    what: &str,
    judged: Option<Judged>,
    last: &mut Option<Judged>,
) {
    let warnings = match judged.as_ref().map(|judged| &judged.verdict) {
        Some(Verdict::Verified { warnings, .. }) => {
            let message = format!("verified signature of {what}");
            run.conditions()
                .set(VERIFIED, Truth::True, SUCCEEDED, &message);
            warnings.join("\n")
        }
        other => {
            run.conditions().remove(VERIFIED);
            match other {
                Some(Verdict::NotEnforced { reason }) => {
                    format!("{what} is not verified: {reason}")
                }
                _ => String::new(),
            }
        }
    };
    if *last != judged && !warnings.is_empty() {
        run.event(Severity::Warning, "VerificationNotEnforced", &warnings)
            .await;
    }
    *last = judged;
}
