//! The input's parts, between lines of `---`, are a trust policy, a signature of any format, and
//! what every other blob and URL holds. The seeds are signed by those in `fuzz/signers`.

use std::sync::Arc;

use ring::digest::{SHA256, digest};
use serde_json::json;
use weir_signature::{
    Artifact, Identity, Policy, Provider, Referrer, Registry, Unavailable, Verdict, Verifier, Web,
};

const SEPARATOR: &[u8] = b"\n---\n";
const MEDIA_TYPES: [&str; 3] = [
    "application/jose+json",
    "application/cose",
    "application/vnd.dev.sigstore.bundle.v0.3+json",
];

pub(crate) fn run(input: &[u8]) {
    let (trust_policy, rest) = split(input);
    let (signature, other) = split(rest);
    let answer = other.to_vec();
    let web: Web = Arc::new(move |_| Ok(Some(answer.clone())));
    let registry = Repository { signature, other };
    for policy in policies(trust_policy) {
        for content in ["signed", "never signed"] {
            let artifact = Artifact {
                repository: "registry.example/team/app",
                digest: &digest_of(content.as_bytes()),
            };
            match Verifier::default().verify(&policy, artifact, &registry, &web) {
                Ok(Verdict::Verified { .. }) => assert_eq!(content, "signed"),
                Ok(Verdict::NotEnforced { .. }) => assert_eq!(policy.provider, Provider::Notation),
                Err(error) => assert!(error.to_string().len() < 1000, "{error}"),
            }
        }
    }
}

fn split(input: &[u8]) -> (&[u8], &[u8]) {
    let mut windows = input.windows(SEPARATOR.len());
    match windows.position(|window| window == SEPARATOR) {
        Some(at) => (&input[..at], &input[at + SEPARATOR.len()..]),
        None => (input, &[]),
    }
}

fn policies(trust_policy: &[u8]) -> Vec<Policy> {
    if !trust_policy.is_empty() {
        let entries = [
            ("trustpolicy.json".into(), trust_policy.into()),
            ("ca.crt".into(), include_bytes!("../signers/ca.crt").into()),
        ];
        return vec![Policy {
            provider: Provider::Notation,
            secret: Some(entries.into()),
            ..Policy::default()
        }];
    }
    let key = include_bytes!("../signers/cosign.pub");
    let keyed = Policy {
        secret: Some([("cosign.pub".into(), key.into())].into()),
        ..Policy::default()
    };
    let keyless = Policy {
        identities: vec![Identity {
            issuer: "login".into(),
            subject: "^ci@".into(),
        }],
        trusted_root: Some(include_bytes!("../signers/trusted_root.json").into()),
        ..Policy::default()
    };
    vec![keyed, keyless]
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(digest(&SHA256, bytes)))
}

/// Has the signature as a referrer of each type, and as the manifest of old signatures.
struct Repository<'a> {
    signature: &'a [u8],
    other: &'a [u8],
}

impl Repository<'_> {
    fn manifests(&self) -> [Vec<u8>; 3] {
        let (digest, size) = (digest_of(self.signature), self.signature.len());
        let layer = |media_type| json!({"mediaType": media_type, "digest": digest, "size": size});
        MEDIA_TYPES.map(|it| json!({"layers": [layer(it)]}).to_string().into())
    }
}

impl Registry for Repository<'_> {
    fn manifest(&self, reference: &str, _: u64) -> Result<Option<Vec<u8>>, Unavailable> {
        let mut manifests = self.manifests().into_iter();
        let referrer = manifests.find(|manifest| digest_of(manifest) == reference);
        Ok(referrer.or_else(|| Some(self.signature.into())))
    }

    fn blob(&self, digest: &str, _: u64) -> Result<Vec<u8>, Unavailable> {
        match digest == digest_of(self.signature) {
            true => Ok(self.signature.into()),
            false => Ok(self.other.into()),
        }
    }

    fn referrers(&self, _: &str) -> Result<Option<Vec<Referrer>>, Unavailable> {
        let referrer = |manifest: Vec<u8>| Referrer {
            digest: digest_of(&manifest),
            artifact_type: None,
        };
        Ok(Some(self.manifests().map(referrer).into()))
    }
}
