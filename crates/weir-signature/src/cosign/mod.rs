//! cosign's signatures: bundles among the referrers, and old signatures under a tag.

mod bundle;
mod keyed;
mod keyless;
mod log_entry;
mod provider;
mod public_root;
mod tagged;

pub(crate) use public_root::PublicRoot;

use self::bundle::SignatureBundle;
use self::keyed::Keys;
use self::keyless::Keyless;
use self::tagged::TaggedSignature;
use crate::error::Refusals;
use crate::registry::{Digest, Layer, MOST_SIGNATURES, Reader};
use crate::{Error, Policy, Referrer, Refusal, Verdict, Web};

pub(crate) fn verify(
    policy: &Policy,
    digest: Digest<'_>,
    reader: Reader<'_>,
    web: &Web,
    public_root: &PublicRoot,
) -> Result<Verdict, Error> {
    provider::install();
    let trust = match policy.secret {
        Some(_) => Trust::Keys(Keys::new(policy)?),
        None => Trust::Keyless(Keyless::new(policy, public_root, web)?),
    };
    let search = Search {
        trust,
        digest,
        reader,
    };
    let mut refusals = Refusals::default();
    let signer = (search.bundles(&mut refusals)).or_else(|| search.tagged(&mut refusals));
    let warnings = Vec::new();
    match signer {
        Some(signer) => Ok(Verdict::Verified { signer, warnings }),
        None => Err(refusals.into_error("cosign")),
    }
}

enum Trust<'a> {
    Keys(Keys),
    Keyless(Keyless<'a>),
}

/// Each of its methods gives a trusted signer.
struct Search<'a> {
    trust: Trust<'a>,
    digest: Digest<'a>,
    reader: Reader<'a>,
}

impl Search<'_> {
    fn bundles(&self, refusals: &mut Refusals) -> Option<String> {
        let referrers = refusals.note(self.reader.referrers(self.digest, bundle::MEDIA_TYPE))?;
        (referrers.iter()).find_map(|referrer| refusals.note(self.bundle(referrer))?)
    }

    fn bundle(&self, referrer: &Referrer) -> Result<Option<String>, Refusal> {
        let layer = self.reader.only_layer(referrer)?;
        let Some(layer) = layer.filter(|it| it.media_type.starts_with(bundle::MEDIA_TYPE)) else {
            return Ok(None);
        };
        let bundle = SignatureBundle::parse(&self.reader.blob(&layer)?, self.digest)?;
        let envelope = &bundle.envelope;
        match &self.trust {
            Trust::Keys(keys) => keys.signer(&envelope.pae(), envelope.signature.sig.as_bytes()),
            Trust::Keyless(keyless) => keyless.bundle_signer(bundle.with_proofs()?, self.digest),
        }
        .map(Some)
    }

    fn tagged(&self, refusals: &mut Refusals) -> Option<String> {
        let tag = format!("{}.sig", self.digest.tag());
        let layers = refusals.note(self.reader.layers(&tag))?;
        let mut latest: Vec<_> = layers.iter().rev().take(MOST_SIGNATURES).collect();
        // Most signatures of one artifact are over the same payload, which is read once.
        latest.sort_by_key(|layer| &layer.digest);
        latest
            .chunk_by(|a, b| a.digest == b.digest)
            .find_map(|layers| {
                let payload = refusals.note(self.reader.blob(layers.first()?))?;
                (layers.iter()).find_map(|layer| refusals.note(self.layer(layer, &payload)))
            })
    }

    fn layer(&self, layer: &Layer, payload: &[u8]) -> Result<String, Refusal> {
        let signature = TaggedSignature::parse(layer, payload, self.digest)?;
        match &self.trust {
            Trust::Keys(keys) => keys.signer(payload, &signature.signature),
            Trust::Keyless(keyless) => keyless.tagged_signer(&signature),
        }
    }
}
