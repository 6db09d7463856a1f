//! Public keys, and the signatures that they check.

use p256::ecdsa::signature::hazmat::PrehashVerifier;
use ring::signature::{self as algorithms, UnparsedPublicKey, VerificationAlgorithm};
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier, UintRef};
use x509_cert::der::oid::db::{rfc5912 as oid, rfc8410::ID_ED_25519};
use x509_cert::der::{Decode, Encode};
use x509_cert::spki::{AlgorithmIdentifierRef, SubjectPublicKeyInfoRef};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    pub(crate) fn from_oid(id: ObjectIdentifier) -> Option<Self> {
        match id {
            oid::ID_SHA_256 => Some(Self::Sha256),
            oid::ID_SHA_384 => Some(Self::Sha384),
            oid::ID_SHA_512 => Some(Self::Sha512),
            _ => None,
        }
    }

    pub(crate) fn algorithm(self) -> &'static ring::digest::Algorithm {
        match self {
            Self::Sha256 => &ring::digest::SHA256,
            Self::Sha384 => &ring::digest::SHA384,
            Self::Sha512 => &ring::digest::SHA512,
        }
    }

    pub(crate) fn of(self, message: &[u8]) -> ring::digest::Digest {
        ring::digest::digest(self.algorithm(), message)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Curve {
    P256,
    P384,
    P521,
}

impl Curve {
    /// The hash of equal strength.
    pub(crate) fn hash(self) -> Hash {
        match self {
            Self::P256 => Hash::Sha256,
            Self::P384 => Hash::Sha384,
            Self::P521 => Hash::Sha512,
        }
    }

    /// Whether `signature`, in DER, is of a message with this `digest`. ring can check neither a
    /// bare digest nor P-521.
    pub(crate) fn verifies(self, point: &[u8], digest: &[u8], signature: &[u8]) -> bool {
        macro_rules! on {
            ($curve:ident) => {{
                let key = $curve::ecdsa::VerifyingKey::from_sec1_bytes(point);
                let signature = $curve::ecdsa::Signature::from_der(signature);
                key.and_then(|key| key.verify_prehash(digest, &signature?))
                    .is_ok()
            }};
        }
        match self {
            Self::P256 => on!(p256),
            Self::P384 => on!(p384),
            Self::P521 => on!(p521),
        }
    }
}

/// How a signature is made, for whichever kind of key. Ed25519 has only one way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheme {
    /// ECDSA in DER, or RSA with PKCS #1 v1.5.
    Classic(Hash),
    /// ECDSA as two numbers side by side, or RSA-PSS, as JWS and COSE have them.
    Jose(Hash),
}

#[derive(Debug, Clone)]
pub(crate) enum Key {
    /// With its point, as in SEC 1.
    Ecdsa(Curve, Vec<u8>),
    Ed25519(Vec<u8>),
    /// In DER, as in PKCS #1.
    Rsa(Vec<u8>),
}

impl Key {
    /// Reads a SubjectPublicKeyInfo.
    pub(crate) fn parse(der: &[u8]) -> Result<Self, String> {
        let info = SubjectPublicKeyInfoRef::from_der(der);
        let info = info.map_err(|error| format!("its key is malformed: {error}"))?;
        let bytes = info.subject_public_key.raw_bytes().to_vec();
        match (info.algorithm.oid, info.algorithm.parameters_oid()) {
            (oid::ID_EC_PUBLIC_KEY, Ok(oid::SECP_256_R_1)) => Ok(Self::Ecdsa(Curve::P256, bytes)),
            (oid::ID_EC_PUBLIC_KEY, Ok(oid::SECP_384_R_1)) => Ok(Self::Ecdsa(Curve::P384, bytes)),
            (oid::ID_EC_PUBLIC_KEY, Ok(oid::SECP_521_R_1)) => Ok(Self::Ecdsa(Curve::P521, bytes)),
            (ID_ED_25519, _) => Ok(Self::Ed25519(bytes)),
            (oid::RSA_ENCRYPTION, _) => Self::parse_rsa(bytes),
            _ => Err("its key is not RSA, Ed25519, or ECDSA on P-256, P-384 or P-521".into()),
        }
    }

    pub(crate) fn parse_rsa(der: Vec<u8>) -> Result<Self, String> {
        let key = Self::Rsa(der);
        match key.rsa_bits() {
            Some(2048..=8192) => Ok(key),
            _ => Err("its RSA key does not have 2048 to 8192 bits".into()),
        }
    }

    pub(crate) fn rsa_bits(&self) -> Option<usize> {
        let Self::Rsa(der) = self else { return None };
        let [modulus, _exponent] = <[UintRef<'_>; 2]>::from_der(der).ok()?;
        Some(modulus.as_bytes().len() * 8)
    }

    pub(crate) fn verifies(&self, scheme: Scheme, message: &[u8], signature: &[u8]) -> bool {
        use {Hash::*, Scheme::*};
        let (algorithm, key): (&'static dyn VerificationAlgorithm, _) = match (self, scheme) {
            (Self::Ecdsa(curve, point), Classic(hash)) => {
                return curve.verifies(point, hash.of(message).as_ref(), signature);
            }
            (Self::Ecdsa(..), Jose(hash)) => {
                let der = numbers_as_der(signature);
                return der.is_some_and(|der| self.verifies(Classic(hash), message, &der));
            }
            (Self::Ed25519(key), _) => (&algorithms::ED25519, key),
            (Self::Rsa(key), Classic(Sha256)) => (&algorithms::RSA_PKCS1_2048_8192_SHA256, key),
            (Self::Rsa(key), Classic(Sha384)) => (&algorithms::RSA_PKCS1_2048_8192_SHA384, key),
            (Self::Rsa(key), Classic(Sha512)) => (&algorithms::RSA_PKCS1_2048_8192_SHA512, key),
            (Self::Rsa(key), Jose(Sha256)) => (&algorithms::RSA_PSS_2048_8192_SHA256, key),
            (Self::Rsa(key), Jose(Sha384)) => (&algorithms::RSA_PSS_2048_8192_SHA384, key),
            (Self::Rsa(key), Jose(Sha512)) => (&algorithms::RSA_PSS_2048_8192_SHA512, key),
        };
        let key = UnparsedPublicKey::new(algorithm, key);
        key.verify(message, signature).is_ok()
    }

    /// As [`verifies`](Self::verifies), with the scheme that X.509 calls `algorithm`.
    pub(crate) fn verifies_named(
        &self,
        algorithm: ObjectIdentifier,
        message: &[u8],
        signature: &[u8],
    ) -> bool {
        use {Hash::*, Scheme::*};
        let schemes: &[Scheme] = match algorithm {
            oid::ECDSA_WITH_SHA_256 | oid::SHA_256_WITH_RSA_ENCRYPTION => &[Classic(Sha256)],
            oid::ECDSA_WITH_SHA_384 | oid::SHA_384_WITH_RSA_ENCRYPTION => &[Classic(Sha384)],
            oid::ECDSA_WITH_SHA_512 | oid::SHA_512_WITH_RSA_ENCRYPTION | ID_ED_25519 => {
                &[Classic(Sha512)]
            }
            // Its parameters name the hash, but a signature with any of these is as good a proof.
            oid::ID_RSASSA_PSS => &[Jose(Sha256), Jose(Sha384), Jose(Sha512)],
            _ => &[],
        };
        (schemes.iter()).any(|&scheme| self.verifies(scheme, message, signature))
    }

    /// Whether this key signed `der`: a certificate, a revocation list or an OCSP response. Each
    /// begins with its content, an algorithm and a signature.
    pub(crate) fn signed(&self, der: &[u8]) -> bool {
        let check = || {
            let parts = Vec::<AnyRef<'_>>::from_der(der).ok()?;
            let [content, algorithm, bits, ..] = parts[..] else {
                return None;
            };
            let algorithm: AlgorithmIdentifierRef<'_> = algorithm.decode_as().ok()?;
            let signature = bits.value().strip_prefix(&[0])?;
            Some(self.verifies_named(algorithm.oid, &content.to_der().ok()?, signature))
        };
        check() == Some(true)
    }
}

fn numbers_as_der(signature: &[u8]) -> Option<Vec<u8>> {
    let (r, s) = signature.split_at(signature.len() / 2);
    [UintRef::new(r).ok()?, UintRef::new(s).ok()?].to_der().ok()
}
