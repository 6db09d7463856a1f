//! ring's algorithms, and after them RustCrypto's for what ring lacks: P-521, and ECDSA with SHA-512.

use std::sync::{Arc, LazyLock};

use p521::ecdh::EphemeralSecret;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::elliptic_curve::Generate;
use p521::elliptic_curve::sec1::ToSec1Point;
use ring::digest;
use rustls::crypto::{
    ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup, WebPkiSupportedAlgorithms,
};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use rustls::{Error, NamedGroup, PeerMisbehaved, SignatureScheme};

pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    #[allow(deprecated, reason = "ring needs only a C compiler")]
    let mut provider = rustls::crypto::ring::default_provider();
    // A TLS 1.2 server presents a certificate only on a curve that the client lists here.
    provider.kx_groups.push(&P521Group);
    let algorithms = &mut provider.signature_verification_algorithms;
    *algorithms = extended(algorithms);
    Arc::new(provider)
});

/// TLS 1.3 takes only the first algorithm of a scheme. In TLS 1.2 a scheme does not fix the curve.
fn extended(ring: &WebPkiSupportedAlgorithms) -> WebPkiSupportedAlgorithms {
    let mut all = ring.all.to_vec();
    let mut mapping = Vec::from_iter(ring.mapping.iter().map(|(key, its)| (*key, its.to_vec())));
    mapping.push((SignatureScheme::ECDSA_NISTP521_SHA512, Vec::new()));
    for added in &ADDED {
        all.push(added);
        for (scheme, algorithms) in &mut mapping {
            if *scheme == added.hash.scheme() {
                algorithms.push(added);
            }
        }
    }
    let mapping = mapping.into_iter().map(|(key, its)| (key, &*its.leak()));
    WebPkiSupportedAlgorithms {
        all: all.leak(),
        mapping: Vec::from_iter(mapping).leak(),
    }
}

static ADDED: [Ecdsa; 5] = [
    Ecdsa::new(Curve::P521, Hash::Sha512),
    Ecdsa::new(Curve::P521, Hash::Sha384),
    Ecdsa::new(Curve::P521, Hash::Sha256),
    Ecdsa::new(Curve::P384, Hash::Sha512),
    Ecdsa::new(Curve::P256, Hash::Sha512),
];

#[derive(Debug)]
enum Curve {
    P256,
    P384,
    P521,
}

#[derive(Debug)]
enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    fn scheme(&self) -> SignatureScheme {
        match self {
            Self::Sha256 => SignatureScheme::ECDSA_NISTP256_SHA256,
            Self::Sha384 => SignatureScheme::ECDSA_NISTP384_SHA384,
            Self::Sha512 => SignatureScheme::ECDSA_NISTP521_SHA512,
        }
    }

    fn of(&self, message: &[u8]) -> digest::Digest {
        let algorithm = match self {
            Self::Sha256 => &digest::SHA256,
            Self::Sha384 => &digest::SHA384,
            Self::Sha512 => &digest::SHA512,
        };
        digest::digest(algorithm, message)
    }
}

#[derive(Debug)]
struct Ecdsa {
    curve: Curve,
    hash: Hash,
}

impl Ecdsa {
    const fn new(curve: Curve, hash: Hash) -> Self {
        Self { curve, hash }
    }
}

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let hash = self.hash.of(message);
        macro_rules! verify {
            ($curve:ident) => {
                $curve::ecdsa::VerifyingKey::from_sec1_bytes(key).and_then(|key| {
                    let signature = $curve::ecdsa::Signature::from_der(signature)?;
                    key.verify_prehash(hash.as_ref(), &signature)
                })
            };
        }
        let outcome = match self.curve {
            Curve::P256 => verify!(p256),
            Curve::P384 => verify!(p384),
            Curve::P521 => verify!(p521),
        };
        outcome.map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self.curve {
            Curve::P256 => alg_id::ECDSA_P256,
            Curve::P384 => alg_id::ECDSA_P384,
            Curve::P521 => alg_id::ECDSA_P521,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self.hash {
            Hash::Sha256 => alg_id::ECDSA_SHA256,
            Hash::Sha384 => alg_id::ECDSA_SHA384,
            Hash::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

#[derive(Debug)]
struct P521Group;

impl SupportedKxGroup for P521Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let secret = EphemeralSecret::try_generate().map_err(|_| Error::FailedToGetRandomBytes)?;
        let public = secret.public_key().to_sec1_point(false);
        Ok(Box::new(P521Exchange { secret, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

struct P521Exchange {
    secret: EphemeralSecret,
    public: p521::Sec1Point,
}

impl ActiveKeyExchange for P521Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        // TLS allows only the uncompressed form. Parsing checks that the point is on the curve.
        let point = p521::PublicKey::from_sec1_bytes(peer).ok();
        let point = point.filter(|_| peer.len() == self.public.len());
        let point = point.ok_or(PeerMisbehaved::InvalidKeyShare)?;
        let shared = self.secret.diffie_hellman(&point);
        Ok(SharedSecret::from(&shared.raw_secret_bytes()[..]))
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_bytes()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
