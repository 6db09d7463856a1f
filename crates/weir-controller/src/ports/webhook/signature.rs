//! Proof that a request comes from a Git host or a registry that knows the secret.

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::jiff::Timestamp;
use percent_encoding::percent_decode_str;
use ring::hmac;

/// How far a signed time may be from the clock. It bounds how long a delivery can be replayed.
const MOST_SKEW_SECONDS: u64 = 300;

pub(super) enum Proof {
    /// An HMAC-SHA256 of the body: GitHub, Gitea and Forgejo.
    Signature(Vec<u8>),
    /// The secret itself: GitLab's secret token, and that of registries, which sign nothing.
    Token(Vec<u8>),
    /// By the Standard Webhooks specification: GitLab's signing token.
    Standard {
        /// What is signed before the body: the delivery's id and time.
        preamble: String,
        /// There are several while a key is rotated.
        signatures: Vec<Vec<u8>>,
    },
}

impl Proof {
    /// GitLab sends two if it has both tokens, and weir's secret may be either.
    pub(super) fn all(headers: &HeaderMap, query: &str) -> Vec<Self> {
        let header = |name| headers.get(name).map(|value| value.as_bytes());
        let github = header("x-hub-signature-256").and_then(|value| value.strip_prefix(b"sha256="));
        let digits = github.or_else(|| header("x-gitea-signature"));
        let authorization = header("authorization").map(|value| match value.split_at_checked(7) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => token,
            _ => value,
        });
        // Docker Hub and Quay can be given nothing but a URL. A `+` in it is no space: base64 has some.
        let in_url = query
            .split('&')
            .find_map(|pair| pair.strip_prefix("token="));
        let proofs = [
            authorization.map(|token| Self::Token(token.to_vec())),
            in_url.map(|token| Self::Token(percent_decode_str(token).collect())),
            digits.and_then(|digits| hex::decode(digits).ok().map(Self::Signature)),
            header("x-gitlab-token").map(|token| Self::Token(token.to_vec())),
            Self::standard(headers),
        ];
        proofs.into_iter().flatten().collect()
    }

    fn standard(headers: &HeaderMap) -> Option<Self> {
        let header = |name| headers.get(name)?.to_str().ok();
        let (id, time) = (header("webhook-id")?, header("webhook-timestamp")?);
        let skew = Timestamp::now().as_second().abs_diff(time.parse().ok()?);
        let signatures = header("webhook-signature")?.split(' ');
        let signatures = signatures.filter_map(|entry| entry.strip_prefix("v1,"));
        (skew <= MOST_SKEW_SECONDS).then(|| Self::Standard {
            preamble: format!("{id}.{time}."),
            signatures: signatures
                .flat_map(|its| BASE64_STANDARD.decode(its))
                .collect(),
        })
    }

    /// Takes the same time wherever a guess is wrong.
    pub(super) fn holds(&self, secret: &[u8], body: &[u8]) -> bool {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret);
        // Compares the tags of the two, since ring has no comparison of its own to offer.
        let is_same = |given: &[u8], expected: &[u8]| {
            hmac::verify(&key, given, hmac::sign(&key, expected).as_ref()).is_ok()
        };
        match self {
            Self::Signature(signature) => hmac::verify(&key, body, signature).is_ok(),
            Self::Token(token) => is_same(token, secret),
            Self::Standard {
                preamble,
                signatures,
            } => signing_key(secret).is_some_and(|key| {
                let mut signer = hmac::Context::with_key(&key);
                signer.update(preamble.as_bytes());
                signer.update(body);
                let expected = signer.sign();
                signatures.iter().any(|its| is_same(its, expected.as_ref()))
            }),
        }
    }
}

/// A signing token is `whsec_` and the key in base64.
fn signing_key(secret: &[u8]) -> Option<hmac::Key> {
    let key = BASE64_STANDARD
        .decode(secret.strip_prefix(b"whsec_")?)
        .ok()?;
    (!key.is_empty()).then(|| hmac::Key::new(hmac::HMAC_SHA256, &key))
}
