//! An RFC 3161 timestamp, which shows that a signature was made while its certificate was valid.
//!
//! Sigstore's library cannot serve here: it takes no RSA, and wants the authority's own
//! certificate among the trusted ones.

use cms::cert::CertificateChoices;
use cms::content_info::ContentInfo;
use cms::signed_data::{SignedData, SignerInfo};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp, civil};
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier};
use x509_cert::der::oid::db::{rfc5280, rfc5911, rfc5912};
use x509_cert::der::{Decode, Encode, Tag, Tagged};
use x509_cert::spki::AlgorithmIdentifierRef;

use super::chain::LONGEST_CHAIN;
use crate::Refusal;
use crate::error::require;
use crate::pki::{Certificate, Hash, Scheme};

const TST_INFO: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.1.4");

/// When a signature existed, within the accuracy of the authority's clock.
pub(super) struct Stamp {
    pub(super) earliest: Timestamp,
    pub(super) latest: Timestamp,
    /// From the authority up to a trusted certificate.
    pub(super) chain: Vec<Certificate>,
}

pub(super) fn verify(
    token: &[u8],
    signature: &[u8],
    trusted: &[Certificate],
) -> Result<Stamp, Refusal> {
    let malformed = || Refusal::invalid("its timestamp is malformed");
    let token = Token::parse(token).ok_or_else(malformed)?;
    let info = Info::parse(&token.info).ok_or_else(malformed)?;
    let is_for_it = info.hash.of(signature).as_ref() == info.imprint;
    require(is_for_it, "its timestamp is of another signature")?;
    let is_authority = |it: &&Certificate| {
        it.purposes() == Ok(vec![rfc5280::ID_KP_TIME_STAMPING]) && token.is_signed_by(it).is_some()
    };
    let authority = token.certificates.iter().chain(trusted).find(is_authority);
    let unsigned = || Refusal::invalid("no timestamping authority signed its timestamp");
    let chain = path(
        authority.ok_or_else(unsigned)?,
        &token.certificates,
        trusted,
    )?;
    (chain.iter()).try_for_each(|certificate| certificate.check_valid_at(info.time))?;
    Ok(Stamp {
        earliest: info
            .time
            .checked_sub(info.accuracy)
            .map_err(|_| malformed())?,
        latest: info
            .time
            .checked_add(info.accuracy)
            .map_err(|_| malformed())?,
        chain,
    })
}

fn path(
    leaf: &Certificate,
    offered: &[Certificate],
    trusted: &[Certificate],
) -> Result<Vec<Certificate>, Refusal> {
    let (mut chain, mut last) = (vec![leaf.clone()], leaf);
    while !trusted.contains(last) {
        let mut candidates = trusted.iter().chain(offered);
        let issuer = candidates.find(|it| !chain.contains(it) && it.issued(last));
        last = issuer.ok_or_else(|| {
            let authority = leaf.subject();
            Refusal::Untrusted(format!(
                "no certificate of the Secret leads to its timestamping authority, {authority:?}"
            ))
        })?;
        last.check_authority(chain.len() - 1)?;
        chain.push(last.clone());
    }
    Ok(chain)
}

struct Token {
    info: Vec<u8>,
    signer: SignerInfo,
    certificates: Vec<Certificate>,
}

impl Token {
    fn parse(der: &[u8]) -> Option<Self> {
        let data: SignedData = ContentInfo::from_der(der).ok()?.content.decode_as().ok()?;
        let content = Some(data.encap_content_info).filter(|it| it.econtent_type == TST_INFO)?;
        let choices = data.certificates.into_iter().flat_map(|it| it.0.into_vec());
        let certificates = choices.filter_map(|choice| match choice {
            CertificateChoices::Certificate(it) => Certificate::parse(it.to_der().ok()?).ok(),
            CertificateChoices::Other(_) => None,
        });
        Some(Self {
            info: content.econtent?.value().to_vec(),
            signer: data.signer_infos.0.into_vec().pop()?,
            certificates: certificates.take(LONGEST_CHAIN).collect(),
        })
    }

    /// The signature covers a set of attributes, of which one is the digest of the content.
    fn is_signed_by(&self, certificate: &Certificate) -> Option<()> {
        let hash = Hash::from_oid(self.signer.digest_alg.oid)?;
        let attributes = self.signer.signed_attrs.as_ref()?;
        let value = |id| {
            Some(
                attributes
                    .iter()
                    .find(|it| it.oid == id)?
                    .values
                    .get(0)?
                    .value(),
            )
        };
        let covers_info = value(rfc5911::ID_MESSAGE_DIGEST)? == hash.of(&self.info).as_ref()
            && value(rfc5911::ID_CONTENT_TYPE)? == TST_INFO.as_bytes();
        let (key, message) = (certificate.key().ok()?, attributes.to_der().ok()?);
        let signature = self.signer.signature.as_bytes();
        let is_valid = match self.signer.signature_algorithm.oid {
            rfc5912::RSA_ENCRYPTION => key.verifies(Scheme::Classic(hash), &message, signature),
            algorithm => key.verifies_named(algorithm, &message, signature),
        };
        (covers_info && is_valid).then_some(())
    }
}

/// The parts of a TSTInfo that matter here.
struct Info<'a> {
    hash: Hash,
    imprint: &'a [u8],
    time: Timestamp,
    accuracy: SignedDuration,
}

impl<'a> Info<'a> {
    fn parse(der: &'a [u8]) -> Option<Self> {
        let fields = Vec::<AnyRef<'_>>::from_der(der).ok()?;
        let [_version, _policy, imprint, _serial, time, ref optional @ ..] = fields[..] else {
            return None;
        };
        let [algorithm, imprint] = imprint.decode_as::<Vec<AnyRef<'_>>>().ok()?[..] else {
            return None;
        };
        // Unlike a certificate's time, it may have a fraction.
        let time = civil::DateTime::strptime("%Y%m%d%H%M%S%.fZ", time.value()).ok()?;
        let accuracy = optional.first().filter(|it| it.tag() == Tag::Sequence);
        Some(Self {
            hash: Hash::from_oid(
                algorithm
                    .decode_as::<AlgorithmIdentifierRef<'_>>()
                    .ok()?
                    .oid,
            )?,
            imprint: imprint.value(),
            time: Offset::UTC.to_timestamp(time).ok()?,
            accuracy: accuracy.map_or(Some(SignedDuration::ZERO), |it| duration(*it))?,
        })
    }
}

/// Seconds, milliseconds and microseconds, each of which may be absent.
fn duration(accuracy: AnyRef<'_>) -> Option<SignedDuration> {
    let parts: Vec<AnyRef<'_>> = accuracy.decode_as().ok()?;
    parts.iter().try_fold(SignedDuration::ZERO, |sum, part| {
        let count = AnyRef::new(Tag::Integer, part.value()).ok()?;
        let count = i64::from(count.decode_as::<u32>().ok()?);
        sum.checked_add(match part.tag().number().value() {
            0 => SignedDuration::from_millis(count),
            1 => SignedDuration::from_micros(count),
            _ => SignedDuration::from_secs(count),
        })
    })
}
