//! Private keys: how they are made, read and written, and how they sign.

use der::asn1::AnyRef;
use der::{Decode, Encode, Reader, SliceReader};
use p256::ecdsa::signature::Signer;
use p256::pkcs8::DecodePrivateKey as _;
use ring::signature::{Ed25519KeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey, EncodeRsaPublicKey};
use rsa::pkcs8::DecodePrivateKey as _;
use rsa::rand_core::{self, CryptoRng, RngCore};

use super::{Call, crypto};
use crate::error::{Result, invalid};
use crate::host::Host;
use crate::meter;

/// The search for a key of 2,048 bits, in steps.
const KEY_STEPS: usize = 500_000;

pub(super) const SEQUENCE: u8 = 0x30;
pub(super) const OCTETS: u8 = 0x04;
pub(super) const OID: u8 = 0x06;
const NULL: &[u8] = b"\x05\x00";
const RSA: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01";
const RSA_WITH_SHA256: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0b";
const ELLIPTIC: &[u8] = b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01";
const P256: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
const P384: &[u8] = b"\x06\x05\x2b\x81\x04\x00\x22";
const ECDSA_WITH_SHA256: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02";
const ECDSA_WITH_SHA384: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x03";
const ED25519: &[u8] = b"\x06\x03\x2b\x65\x70";

/// One element of DER, with `parts` as its content.
pub(super) fn element(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length = der::Length::try_from(content.len()).and_then(|length| length.to_der());
    [&[tag], &length.unwrap_or_default()[..], &content].concat()
}

/// The elements inside one, each with its own header.
pub(super) fn children(parent: &[u8]) -> Option<Vec<&[u8]>> {
    let mut reader = SliceReader::new(AnyRef::from_der(parent).ok()?.value()).ok()?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.tlv_bytes().ok())).collect()
}

pub(super) fn integer(big_endian: &[u8]) -> Vec<u8> {
    der::asn1::UintRef::new(big_endian)
        .and_then(|number| number.to_der())
        .unwrap_or_default()
}

pub(super) fn bits(bytes: &[u8]) -> Vec<u8> {
    element(0x03, &[&[0], bytes])
}

pub(super) fn to_pem(label: &str, der: Vec<u8>) -> String {
    let layout = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), layout)
}

/// The host's randomness, for a library that cannot be told of a failure.
struct Entropy<'a> {
    host: &'a dyn Host,
    failure: Option<String>,
}

impl RngCore for Entropy<'_> {
    fn next_u32(&mut self) -> u32 {
        rand_core::impls::next_u32_via_fill(self)
    }

    fn next_u64(&mut self) -> u64 {
        rand_core::impls::next_u64_via_fill(self)
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        if let Err(failure) = self.host.fill_random(bytes) {
            // The search must still end. What it finds is thrown away.
            rand_core::OsRng.fill_bytes(bytes);
            self.failure = Some(failure);
        }
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> std::result::Result<(), rand_core::Error> {
        self.fill_bytes(bytes);
        Ok(())
    }
}

impl CryptoRng for Entropy<'_> {}

fn search<T>(call: Call<'_>, steps: usize, find: impl FnOnce(&mut Entropy<'_>) -> T) -> Result<T> {
    meter::spend(steps)?;
    meter::lap()?;
    let mut entropy = Entropy {
        host: call.context.host,
        failure: None,
    };
    let found = find(&mut entropy);
    entropy
        .failure
        .map_or(Ok(found), |failure| Err(invalid(failure)))
}

/// DSA keys can sign no certificate, so they are only ever text.
pub(super) fn generate_dsa(call: Call<'_>) -> Result<String> {
    let key = search(call, 16 * KEY_STEPS, |entropy| {
        let components = dsa::Components::generate(entropy, dsa::KeySize::DSA_2048_256);
        dsa::SigningKey::generate(entropy, components)
    })?;
    let (public, shared) = (key.verifying_key(), key.verifying_key().components());
    let numbers = [shared.p(), shared.q(), shared.g(), public.y(), key.x()]
        .map(|it| integer(&it.to_bytes_be()));
    Ok(to_pem(
        "DSA PRIVATE KEY",
        element(SEQUENCE, &[&integer(&[0]), &numbers.concat()]),
    ))
}

pub(super) enum Key {
    Rsa(Box<rsa::RsaPrivateKey>),
    P256(p256::SecretKey),
    P384(p384::SecretKey),
    Ed25519([u8; 32]),
}

impl Key {
    pub(super) fn generate_rsa(call: Call<'_>, size: usize) -> Result<Self> {
        let key = search(call, KEY_STEPS * (size / 2048).pow(3), |entropy| {
            rsa::RsaPrivateKey::new(entropy, size)
        })?;
        Ok(Self::Rsa(Box::new(
            key.map_err(|error| invalid(error.to_string()))?,
        )))
    }

    pub(super) fn generate_p256(call: Call<'_>) -> Result<Self> {
        loop {
            if let Ok(key) = p256::SecretKey::from_slice(&crypto::random::<32>(call)?) {
                return Ok(Self::P256(key));
            }
        }
    }

    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        let read = || {
            let block = pem::parse(text)
                .ok()
                .filter(|block| block.contents().len() <= 8192)?;
            let der = block.contents();
            let rsa = |key: rsa::RsaPrivateKey| Self::Rsa(Box::new(key));
            match block.tag() {
                "RSA PRIVATE KEY" => rsa::RsaPrivateKey::from_pkcs1_der(der).map(rsa).ok(),
                "EC PRIVATE KEY" if children(der)?.get(1)?.len() <= 34 => {
                    p256::SecretKey::from_sec1_der(der).map(Self::P256).ok()
                }
                "EC PRIVATE KEY" => p384::SecretKey::from_sec1_der(der).map(Self::P384).ok(),
                "PRIVATE KEY" => match children(children(der)?.get(1)?)?[..] {
                    [RSA, ..] => rsa::RsaPrivateKey::from_pkcs8_der(der).map(rsa).ok(),
                    [ELLIPTIC, P256] => p256::SecretKey::from_pkcs8_der(der).map(Self::P256).ok(),
                    [ELLIPTIC, P384] => p384::SecretKey::from_pkcs8_der(der).map(Self::P384).ok(),
                    [ED25519] => Some(Self::Ed25519(
                        children(der)?.get(2)?.get(4..)?.try_into().ok()?,
                    )),
                    _ => None,
                },
                _ => None,
            }
        };
        meter::spend(KEY_STEPS / 50)?;
        read().ok_or_else(|| {
            invalid("the text is not an RSA, P-256, P-384 or Ed25519 private key in PEM")
        })
    }

    pub(super) fn to_pem(&self) -> Option<String> {
        let elliptic = |secret: &[u8], curve| {
            let (curve, public) = (
                element(0xa0, &[curve]),
                element(0xa1, &[&bits(&self.public_key()?)]),
            );
            let der = element(
                SEQUENCE,
                &[&integer(&[1]), &element(OCTETS, &[secret]), &curve, &public],
            );
            Some(to_pem("EC PRIVATE KEY", der))
        };
        match self {
            Self::Rsa(key) => Some(to_pem(
                "RSA PRIVATE KEY",
                key.to_pkcs1_der().ok()?.as_bytes().to_vec(),
            )),
            Self::P256(key) => elliptic(&key.to_bytes(), P256),
            Self::P384(key) => elliptic(&key.to_bytes(), P384),
            Self::Ed25519(seed) => {
                let secret = element(OCTETS, &[&element(OCTETS, &[seed])]);
                Some(to_pem(
                    "PRIVATE KEY",
                    element(SEQUENCE, &[&integer(&[0]), &self.algorithms().0, &secret]),
                ))
            }
        }
    }

    pub(super) fn public_key(&self) -> Option<Vec<u8>> {
        Some(match self {
            Self::Rsa(key) => key.to_public_key().to_pkcs1_der().ok()?.into_vec(),
            Self::P256(key) => key.public_key().to_sec1_bytes().into(),
            Self::P384(key) => key.public_key().to_sec1_bytes().into(),
            Self::Ed25519(seed) => Ed25519KeyPair::from_seed_unchecked(seed)
                .ok()?
                .public_key()
                .as_ref()
                .to_vec(),
        })
    }

    /// The identifiers of the key, and of its signatures.
    pub(super) fn algorithms(&self) -> (Vec<u8>, Vec<u8>) {
        let (key, signature): (&[_], &[_]) = match self {
            Self::Rsa(_) => (&[RSA, NULL], &[RSA_WITH_SHA256, NULL]),
            Self::P256(_) => (&[ELLIPTIC, P256], &[ECDSA_WITH_SHA256]),
            Self::P384(_) => (&[ELLIPTIC, P384], &[ECDSA_WITH_SHA384]),
            Self::Ed25519(_) => (&[ED25519], &[ED25519]),
        };
        (element(SEQUENCE, key), element(SEQUENCE, signature))
    }

    pub(super) fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        Some(match self {
            // ring's arithmetic takes the same time for any key, unlike that of `rsa`.
            Self::Rsa(key) => {
                let pair = RsaKeyPair::from_der(key.to_pkcs1_der().ok()?.as_bytes()).ok()?;
                let mut signature = vec![0; pair.public().modulus_len()];
                pair.sign(
                    &RSA_PKCS1_SHA256,
                    &ring::rand::SystemRandom::new(),
                    message,
                    &mut signature,
                )
                .ok()?;
                signature
            }
            Self::P256(key) => {
                let signature: p256::ecdsa::Signature =
                    p256::ecdsa::SigningKey::from(key).try_sign(message).ok()?;
                signature.to_der().as_bytes().to_vec()
            }
            Self::P384(key) => {
                let signature: p384::ecdsa::Signature =
                    p384::ecdsa::SigningKey::from(key).try_sign(message).ok()?;
                signature.to_der().as_bytes().to_vec()
            }
            Self::Ed25519(seed) => Ed25519KeyPair::from_seed_unchecked(seed)
                .ok()?
                .sign(message)
                .as_ref()
                .to_vec(),
        })
    }
}
