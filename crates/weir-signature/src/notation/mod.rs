//! notation's signatures, judged by a statement of its trust policy.

mod chain;
mod cose;
mod envelope;
mod jws;
mod name;
mod revocation;
mod timestamp;
mod trust_policy;

use jiff::Timestamp;

use self::envelope::{Signature, SigningScheme};
use self::trust_policy::{Action, Rules, TimestampUse};
use crate::error::Refusals;
use crate::pki::Certificate;
use crate::registry::{Digest, Reader};
use crate::{Error, Policy, Referrer, Refusal, Verdict, Web};

const ARTIFACT_TYPE: &str = "application/vnd.cncf.notary.signature";

pub(crate) fn verify(
    policy: &Policy,
    repository: &str,
    digest: Digest<'_>,
    reader: Reader<'_>,
    web: &Web,
) -> Result<Verdict, Error> {
    let (name, rules) = trust_policy::statement_for(policy, repository).map_err(Error::Policy)?;
    let Some(rules) = rules else {
        let reason = format!("the trust policy {name:?} skips verification");
        return Ok(Verdict::NotEnforced { reason });
    };
    let judge = Judge {
        rules,
        trusted: trusted_certificates(policy).map_err(Error::Policy)?,
        now: Timestamp::now(),
        web,
    };
    let (mut refusals, mut unenforced) = (Refusals::default(), None);
    let referrers = refusals.note(reader.referrers(digest, ARTIFACT_TYPE));
    for referrer in referrers.iter().flatten() {
        let signature = refusals.note(read(reader, referrer, digest)).flatten();
        match signature.and_then(|signature| refusals.note(judge.verdict(&signature))) {
            Some(verified @ Verdict::Verified { .. }) => return Ok(verified),
            other => unenforced = unenforced.or(other),
        }
    }
    unenforced.ok_or_else(|| refusals.into_error("notation"))
}

/// They fill every trust store that the policy names.
fn trusted_certificates(policy: &Policy) -> Result<Vec<Certificate>, String> {
    let mut trusted = Vec::new();
    for (name, bytes) in policy.entries(&[".crt", ".pem"]) {
        let file = Certificate::parse_file(bytes);
        trusted.extend(file.map_err(|cause| format!("{name} cannot be used: {cause}"))?);
    }
    match trusted.is_empty() {
        true => Err("the Secret of verify.secretRef has no .crt or .pem entry".into()),
        false => Ok(trusted),
    }
}

/// The referrer as an intact signature of `digest`, unless it is something else altogether.
fn read(
    reader: Reader<'_>,
    referrer: &Referrer,
    digest: Digest<'_>,
) -> Result<Option<Signature>, Refusal> {
    let Some(layer) = reader.only_layer(referrer)? else {
        return Ok(None);
    };
    let envelope = match layer.media_type.as_str() {
        "application/jose+json" => jws::parse(&reader.blob(&layer)?)?,
        "application/cose" => cose::parse(&reader.blob(&layer)?)?,
        _ => return Ok(None),
    };
    envelope.open(digest).map(Some)
}

struct Judge<'a> {
    rules: Rules,
    trusted: Vec<Certificate>,
    now: Timestamp,
    web: &'a Web,
}

impl Judge<'_> {
    fn verdict(&self, signature: &Signature) -> Result<Verdict, Refusal> {
        let mut warnings = Vec::new();
        let mut passes = |action, check: &dyn Fn() -> Result<(), Refusal>| match action {
            Action::Enforce => check().map(|()| true),
            Action::Log => Ok(check().map_err(|it| warnings.push(it.to_string())).is_ok()),
            Action::Skip => Ok(true),
        };
        let rules = &self.rules;
        let is_authentic = passes(rules.authenticity, &|| self.authenticity(signature))?;
        passes(rules.expiry, &|| self.expiry(signature))?;
        passes(rules.timestamp, &|| self.certificates_were_valid(signature))?;
        // Anyone can put a URL in a certificate, so a stranger's is never visited.
        if !is_authentic {
            let reason = warnings.swap_remove(0);
            return Ok(Verdict::NotEnforced { reason });
        }
        passes(rules.revocation, &|| {
            revocation::check(&signature.chain, self.now, self.web)
        })?;
        let signer = format!("{:?}", signature.leaf.subject());
        Ok(Verdict::Verified { signer, warnings })
    }

    fn authenticity(&self, signature: &Signature) -> Result<(), Refusal> {
        let store = match signature.scheme {
            SigningScheme::X509 => "ca",
            SigningScheme::SigningAuthority(_) => "signingAuthority",
        };
        if !self.rules.has_store(store) {
            let cause = format!("it needs a trust store of type {store}, and the policy has none");
            return Err(Refusal::Untrusted(cause));
        }
        let signer = format!("{:?}", signature.leaf.subject());
        if !signature.chain.iter().any(|it| self.trusted.contains(it)) {
            let cause = format!("no certificate of the Secret is in the chain of {signer}");
            return Err(Refusal::Untrusted(cause));
        }
        let is_named = self.rules.trusts(&signature.leaf.fields.subject);
        is_named.then_some(()).ok_or(Refusal::OtherSigner(signer))
    }

    fn expiry(&self, signature: &Signature) -> Result<(), Refusal> {
        match signature.expiry.filter(|&expiry| expiry <= self.now) {
            Some(expiry) => Err(Refusal::Expired(format!("a signature expired at {expiry}"))),
            None => Ok(()),
        }
    }

    /// At the time of signing if someone trusted vouches for it, and else now.
    fn certificates_were_valid(&self, signature: &Signature) -> Result<(), Refusal> {
        let chain = &signature.chain;
        let needs_timestamp = self.rules.has_store("tsa")
            && (self.rules.timestamp_use == TimestampUse::Always
                || chain.iter().any(|it| it.not_after() < self.now));
        let times = match (signature.scheme, &signature.timestamp) {
            (SigningScheme::SigningAuthority(time), _) => [time; 2],
            _ if !needs_timestamp => [self.now; 2],
            (_, None) => {
                let cause = "it has no timestamp, which a trust store of type tsa asks for";
                return Err(Refusal::Untrusted(cause.into()));
            }
            (_, Some(token)) => {
                let stamp = timestamp::verify(token, &signature.value, &self.trusted)?;
                if self.rules.revocation != Action::Skip {
                    revocation::check(&stamp.chain, self.now, self.web)?;
                }
                [stamp.earliest, stamp.latest]
            }
        };
        let valid_at = |time| chain.iter().try_for_each(|it| it.check_valid_at(time));
        times.into_iter().try_for_each(valid_at)
    }
}
