//! cosign with keys.

use serde_json::json;
use weir_e2e::{process, registry};
use weir_signature::{Error, Policy, Provider, Referrer, Refusal, Registry, Unavailable};

use crate::support::authority::Authority;
use crate::support::sigstore::{BUNDLE, keyed_bundle, keyed_old};
use crate::support::store::{self, Store};
use crate::support::*;

/// The repository `app` of a real registry, which lacks the referrers API.
struct Bed(registry::Registry);

impl Bed {
    fn start() -> Self {
        Self(registry::Registry::start().unwrap())
    }

    /// Runs a command of crane's on the repository. `rest` begins with a tag or a digest.
    fn crane(&self, command: &str, rest: &str) -> anyhow::Result<String> {
        let arguments = format!("{command} {}/app{rest}", self.0.address());
        process::run(self.0.client("crane")?.args(arguments.split(' ')))
    }

    /// Pushes an artifact, and gives its digest.
    fn push(&self, tag: &str) -> String {
        self.0
            .push(&format!("app:{tag}"), &[("tag.txt", tag)])
            .unwrap()
    }

    fn sign(&self, key: &str, as_bundle: bool, digest: &str) {
        self.0
            .sign(&format!("app@{digest}"), key, as_bundle)
            .unwrap();
    }

    fn policy(&self, keys: &[&str]) -> Policy {
        let entry = |key: &&str| (format!("{key}.pub"), self.0.public_key(key).unwrap().into());
        Policy {
            secret: Some(keys.iter().map(entry).collect()),
            ..Policy::default()
        }
    }
}

impl Registry for Bed {
    fn manifest(&self, reference: &str, _: u64) -> Result<Option<Vec<u8>>, Unavailable> {
        let separator = if reference.contains(':') { '@' } else { ':' };
        match self.crane("manifest", &format!("{separator}{reference}")) {
            Err(error) if error.to_string().contains("MANIFEST_UNKNOWN") => Ok(None),
            found => Ok(Some(found.unwrap().into())),
        }
    }

    fn blob(&self, digest: &str, _: u64) -> Result<Vec<u8>, Unavailable> {
        Ok(self.crane("blob", &format!("@{digest}")).unwrap().into())
    }

    fn referrers(&self, _: &str) -> Result<Option<Vec<Referrer>>, Unavailable> {
        Ok(None)
    }
}

#[test]
fn what_cosign_signs_is_verified_in_both_formats_and_only_for_its_digest() {
    let bed = Bed::start();
    let (right, wrong) = (bed.policy(&["a", "b"]), bed.policy(&["a"]));
    for (as_bundle, suffix) in [(true, ""), (false, ".sig")] {
        let [digest, other] = ["signed", "other"].map(|it| bed.push(&format!("{it}-{as_bundle}")));
        assert_eq!(
            verify(&right, &bed, &digest),
            Err(Error::Unsigned("cosign"))
        );
        bed.sign("b", as_bundle, &digest);
        assert_eq!(signer(verify(&right, &bed, &digest)), "the key b.pub");
        assert_eq!(refusal(verify(&wrong, &bed, &digest)), Refusal::UnknownKey);

        let [from, to] = [&digest, &other].map(|it| it.replace(':', "-") + suffix);
        bed.crane("tag", &format!(":{from} {to}")).unwrap();
        assert_eq!(
            refusal(verify(&right, &bed, &other)),
            Refusal::OtherDigest(digest)
        );
    }
}

#[test]
fn an_attestation_is_no_signature_and_no_bundle_hides_an_old_signature() {
    let bed = Bed::start();
    let (digest, policy) = (bed.push("1"), bed.policy(&["a"]));
    let scan = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&scan, r#"{"passed": false}"#).unwrap();
    let attest = format!(
        "attest --yes --key a.key --predicate {} --type https://scan.example/v1 --tlog-upload=false \
         --use-signing-config=false --allow-http-registry {}/app@{digest}",
        scan.path().display(),
        bed.0.address()
    );
    bed.0
        .cosign(&Vec::from_iter(attest.split_whitespace()))
        .unwrap();
    let attestation = Refusal::Attestation("https://scan.example/v1".into());
    assert_eq!(refusal(verify(&policy, &bed, &digest)), attestation);

    bed.sign("b", true, &digest);
    bed.sign("a", false, &digest);
    bed.sign("b", false, &digest);
    assert_eq!(signer(verify(&policy, &bed, &digest)), "the key a.pub");
}

fn keyed(authority: &Authority, name: &str) -> Policy {
    policy(
        Provider::Cosign,
        &[("ci.pub", &authority.read(&format!("{name}.pub")))],
    )
}

/// An authority with the keys `ours` and `theirs`.
fn two_keys() -> Authority {
    let authority = Authority::new();
    authority.key("ours", "P-256");
    authority.key("theirs", "P-256");
    authority
}

#[test]
fn every_kind_of_key_is_checked() {
    let (authority, digest) = (Authority::new(), store::digest());
    for (kind, options) in [
        ("P-384", "-digest sha256"),
        ("P-384", "-digest sha384"),
        ("P-521", "-digest sha256"),
        ("P-521", "-digest sha512"),
        ("RSA-2048", "-digest sha256"),
        ("ED25519", ""),
    ] {
        authority.key("key", kind);
        let policy = keyed(&authority, "key");
        for (extra, is_valid) in [("", true), ("!", false)] {
            let sign =
                |it: &[u8]| authority.sign_with("key", options, &[it, extra.as_bytes()].concat());
            let old = Store::default().with_old(&keyed_old(&digest, sign));
            for store in [
                old,
                Store::default().with_bundle(&keyed_bundle(&digest, sign)),
            ] {
                assert_eq!(
                    verify(&policy, &store, &digest).is_ok(),
                    is_valid,
                    "{kind} {options}"
                );
            }
        }
    }
}

#[test]
fn keys_are_read_as_people_save_them() {
    let (authority, digest) = (two_keys(), store::digest());
    let store = Store::default().with_old(&keyed_old(&digest, |it| authority.sign("ours", it)));
    let with = |key: &[u8]| {
        verify(
            &policy(Provider::Cosign, &[("ci.pub", key)]),
            &store,
            &digest,
        )
    };
    let both = format!(
        "Ours is the second.\n{}{}",
        authority.text("theirs.pub"),
        authority.text("ours.pub")
    );
    for key in as_saved_on_windows(&authority.text("ours.pub"))
        .iter()
        .chain([&both.into()])
    {
        assert_eq!(signer(with(key)), "the key ci.pub");
    }
    assert_unusable(
        with(&authority.read("ours.key")),
        "ci.pub is no public key: it has no line",
    );
    authority.key("short", "RSA-1024");
    assert_unusable(with(&authority.read("short.pub")), "2048 to 8192 bits");
    let misnamed = policy(Provider::Cosign, &[("key", &authority.read("ours.pub"))]);
    assert_unusable(verify(&misnamed, &store, &digest), "ends in .pub");
}

#[test]
fn a_keyed_bundle_needs_no_log_entry_that_is_understood() {
    let (authority, digest) = (two_keys(), store::digest());
    let mut bundle = keyed_bundle(&digest, |it| authority.sign("ours", it));
    bundle["verificationMaterial"]["tlogEntries"] = json!([{"kindVersion": {"kind": "new"}}]);
    let store = Store::default().with_bundle(&bundle);
    signer(verify(&keyed(&authority, "ours"), &store, &digest));
}

#[test]
fn other_referrers_do_not_crowd_out_a_signature_or_swell_the_message() {
    let (authority, digest) = (two_keys(), store::digest());
    let mut store =
        Store::default().with_bundle(&keyed_bundle(&digest, |it| authority.sign("ours", it)));
    for index in 0..150 {
        store = store.with_referrer("application/spdx+json", index.to_string());
    }
    for index in 0..20 {
        store = store.with_bundle(&json!({"mediaType": format!("{index}\n").repeat(5000)}));
    }
    store = store.with_referrer(BUNDLE, vec![b' '; 2 << 20]);
    store
        .referrers
        .push(json!({"digest": "../../other", "artifactType": BUNDLE}));
    signer(verify(&keyed(&authority, "ours"), &store, &digest));

    let message = verify(&keyed(&authority, "theirs"), &store, &digest)
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("none of the Secret's keys") && message.ends_with("and 21 more"),
        "{message}"
    );
    assert!(message.len() < 1000 && !message.contains('\n'), "{message}");
}

#[test]
fn what_a_registry_withholds_or_alters_is_not_taken_for_unsigned() {
    let (authority, digest) = (two_keys(), store::digest());
    let bundle = keyed_bundle(&digest, |it| authority.sign("ours", it));
    let (policy, blob) = (keyed(&authority, "ours"), digest_of(bundle.to_string()));
    let mut store = Store::default().with_bundle(&bundle);
    store.content.get_mut(&blob).unwrap().pop();
    assert_refused(
        verify(&policy, &store, &digest),
        "other content than its digest",
    );
    store.content.remove(&blob);
    assert_eq!(
        verify(&policy, &store, &digest),
        Err(Unavailable("no such blob".into()).into())
    );
    let store = store.with_old(&keyed_old(&digest, |it| authority.sign("ours", it)));
    signer(verify(&policy, &store, &digest));
}

#[test]
fn the_fingerprint_follows_what_a_verdict_depends_on() {
    let cosign = |entries: &[(&str, &[u8])]| policy(Provider::Cosign, entries);
    let notation = |entries: &[(&str, &[u8])]| policy(Provider::Notation, entries);
    let keyless = |issuer: &str, subject: &str, root: Option<&str>| Policy {
        identities: vec![weir_signature::Identity {
            issuer: issuer.into(),
            subject: subject.into(),
        }],
        trusted_root: root.map(Vec::from),
        ..Policy::default()
    };
    let policies = [
        Policy::default(),
        keyless("a", "b", None),
        keyless("ab", "", None),
        keyless("a", "b", Some("1")),
        keyless("a", "b", Some("2")),
        cosign(&[]),
        cosign(&[("a.pub", b"1")]),
        cosign(&[("a.pub", b"2")]),
        cosign(&[("a.pub", b"1"), ("b.pub", b"2")]),
        notation(&[]),
        notation(&[("trustpolicy.json", b"1")]),
        notation(&[("trustpolicy.json", b"1"), ("a.crt", b"1")]),
        notation(&[("trustpolicy.json", b"1"), ("a.pem", b"1")]),
    ];
    let distinct: std::collections::BTreeSet<_> =
        policies.iter().map(Policy::fingerprint).collect();
    assert_eq!(distinct.len(), policies.len());
    let with_private_key = cosign(&[("a.pub", b"1"), ("a.key", b"secret")]);
    assert_eq!(with_private_key.fingerprint(), policies[6].fingerprint());
}
