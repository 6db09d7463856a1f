//! The few fields of an X.509 certificate that webpki reads and does not show.

use std::time::Duration;

use der::asn1::{AnyRef, BitStringRef, GeneralizedTime, ObjectIdentifier, UtcTime};
use der::{Decode, Encode, Reader, SliceReader, Tag, Tagged};
use rustls::CertificateError;
use rustls::pki_types::{SignatureVerificationAlgorithm, TrustAnchor, UnixTime};

const BASIC_CONSTRAINTS: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.19");
const EXTENDED_KEY_USAGE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.37");
const ANY_USAGE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.37.0");
const SERVER_AUTH: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.1");

/// A certificate of any version, as RFC 5280 lays it out in section 4.1.
pub(super) struct Certificate<'a> {
    signed: AnyRef<'a>,
    algorithm: AnyRef<'a>,
    signature: AnyRef<'a>,
    issuer: AnyRef<'a>,
    validity: AnyRef<'a>,
    public_key: AnyRef<'a>,
    /// Each one's id, and the items of its value if that is one of those that are read here.
    extensions: Vec<(ObjectIdentifier, Vec<AnyRef<'a>>)>,
}

impl<'a> Certificate<'a> {
    pub(super) fn parse(der: &'a [u8]) -> Option<Self> {
        let [signed, algorithm, signature] = items(AnyRef::from_der(der).ok()?.value())?[..] else {
            return None;
        };
        let fields = items(signed.value())?;
        // Version 1 leaves out the field for the version.
        let versioned = fields.first()?.tag().is_context_specific();
        let [
            _serial,
            _,
            issuer,
            validity,
            _subject,
            public_key,
            ref optional @ ..,
        ] = fields[usize::from(versioned)..]
        else {
            return None;
        };
        let extensions = match optional.iter().find(|field| field.tag().number().0 == 3) {
            Some(field) => extensions(AnyRef::from_der(field.value()).ok()?)?,
            None => Vec::new(),
        };
        Some(Self {
            signed,
            algorithm,
            signature,
            issuer,
            validity,
            public_key,
            extensions,
        })
    }

    /// Whether `spki` is its public key.
    pub(super) fn has_key(&self, spki: &[u8]) -> bool {
        AnyRef::from_der(spki).is_ok_and(|key| key == self.public_key)
    }

    /// What its basic constraints say, if it has them.
    pub(super) fn is_authority(&self) -> Option<bool> {
        let first = self.extension(BASIC_CONSTRAINTS)?.first();
        Some(first.is_some_and(|flag| flag.decode_as() == Ok(true)))
    }

    /// Checks its dates, and that it is meant for a server.
    pub(super) fn check_use(&self, now: UnixTime) -> Result<(), CertificateError> {
        let dates = items(self.validity.value()).unwrap_or_default();
        let [Some(start), Some(end)] = dates.into_iter().map(time).collect::<Vec<_>>()[..] else {
            return Err(CertificateError::BadEncoding);
        };
        let serves = |usage: &AnyRef| matches!(usage.decode_as(), Ok(SERVER_AUTH | ANY_USAGE));
        let usages = self.extension(EXTENDED_KEY_USAGE);
        if now.as_secs() < start.as_secs() {
            Err(CertificateError::NotValidYet)
        } else if now.as_secs() > end.as_secs() {
            Err(CertificateError::Expired)
        } else if usages.is_some_and(|usages| !usages.iter().any(serves)) {
            Err(CertificateError::InvalidPurpose)
        } else {
            Ok(())
        }
    }

    /// Whether it names `anchor` as its issuer, and bears its signature.
    pub(super) fn is_signed_by(
        &self,
        anchor: &TrustAnchor,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> bool {
        let verify = || {
            let [kind, key] = items(&anchor.subject_public_key_info)?[..] else {
                return None;
            };
            let algorithm = algorithms.iter().find(|algorithm| {
                *algorithm.public_key_alg_id() == *kind.value()
                    && *algorithm.signature_alg_id() == *self.algorithm.value()
            })?;
            let signed = self.signed.to_der().ok()?;
            let outcome = algorithm.verify_signature(bits(key)?, &signed, bits(self.signature)?);
            outcome.ok()
        };
        *anchor.subject == *self.issuer.value() && verify().is_some()
    }

    fn extension(&self, wanted: ObjectIdentifier) -> Option<&[AnyRef<'a>]> {
        let (_, items) = self.extensions.iter().find(|(id, _)| *id == wanted)?;
        Some(items)
    }
}

/// The values that follow each other in the content of a sequence.
fn items(content: &[u8]) -> Option<Vec<AnyRef<'_>>> {
    let (mut reader, mut items) = (SliceReader::new(content).ok()?, Vec::new());
    while !reader.is_finished() {
        items.push(reader.decode().ok()?);
    }
    Some(items)
}

fn extensions(list: AnyRef<'_>) -> Option<Vec<(ObjectIdentifier, Vec<AnyRef<'_>>)>> {
    let mut found = Vec::new();
    for extension in items(list.value())? {
        let [id, .., value] = items(extension.value())?[..] else {
            return None;
        };
        if let Ok(id @ (BASIC_CONSTRAINTS | EXTENDED_KEY_USAGE)) = id.decode_as() {
            found.push((id, items(AnyRef::from_der(value.value()).ok()?.value())?));
        }
    }
    Some(found)
}

fn bits(value: AnyRef<'_>) -> Option<&[u8]> {
    value.decode_as::<BitStringRef>().ok()?.as_bytes()
}

fn time(value: AnyRef) -> Option<Duration> {
    Some(match value.tag() {
        Tag::UtcTime => value.decode_as::<UtcTime>().ok()?.to_unix_duration(),
        _ => (value.decode_as::<GeneralizedTime>().ok()?).to_unix_duration(),
    })
}
