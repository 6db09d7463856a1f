//! cosign with short-lived certificates. The real cosign judges the same signatures.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use weir_e2e::{process, tools};
use weir_signature::{Error, Refusal};

use crate::support::authority::{SIGNER, lifetime};
use crate::support::sigstore::{ISSUER, REKOR, SIGNATURE, Sigstore, Trusted, keyed_old};
use crate::support::store::{self, Store};
use crate::support::*;

const WORKFLOW: &str = "https://ci.example/team/app/release.yaml@refs/tags/v12";
const OURS: (&str, &str) = (r"^https://login\.example$", r"^https://ci\.example/team/");

fn sigstore() -> Sigstore {
    let sigstore = Sigstore::new();
    sigstore.login("ci", &format!("URI:{WORKFLOW}"));
    sigstore
}

/// A repository for each format: old, bundle, and bundle in Rekor's second version.
fn signed(sigstore: &Sigstore, name: &str, digest: &str) -> [Store; 3] {
    [
        Store::default().with_old(&sigstore.old(name, digest)),
        Store::default().with_bundle(&sigstore.bundle(name, digest, SIGNATURE)),
        Store::default().with_bundle(&sigstore.stamped_bundle(name, digest)),
    ]
}

fn cosign_verifies(sigstore: &Sigstore, store: &Store) -> anyhow::Result<String> {
    let (dir, server) = (tempfile::tempdir()?, store.clone().serve());
    std::fs::write(dir.path().join("root.json"), sigstore.trusted_root())?;
    let arguments = format!(
        "verify --trusted-root root.json --allow-http-registry --new-bundle-format={} \
         --certificate-oidc-issuer-regexp {} --certificate-identity-regexp {} {}/app@{}",
        !store.referrers.is_empty(),
        OURS.0,
        OURS.1,
        server.address(),
        store::digest()
    );
    let mut cosign = tools::isolated("cosign", dir.path())?;
    process::run(cosign.current_dir(&dir).args(arguments.split_whitespace()))
}

#[test]
fn a_logged_signature_outlives_its_certificate() {
    let (sigstore, digest) = (sigstore(), store::digest());
    let stores = signed(&sigstore, "ci", &digest);
    for store in &stores {
        let signer = signer(verify(&sigstore.policy(&[OURS]), store, &digest));
        assert_eq!(signer, format!("issuer {ISSUER:?}, subject {WORKFLOW:?}"));
    }
    for store in &stores[..2] {
        cosign_verifies(&sigstore, store).unwrap();
    }
}

#[test]
fn every_link_from_the_root_to_the_signature_is_checked() {
    let digest = store::digest();
    type Fault = fn(&mut Sigstore);
    let faults: [(&str, Fault); 5] = [
        ("expired", |it| it.time = in_hours(-22)),
        ("log's key", |it| it.rekor_key = "stranger"),
        ("certificate log's key", |it| {
            it.ct_key = "stranger";
            it.login("ci", &format!("URI:{WORKFLOW}"));
        }),
        ("no certificate log", |it| {
            let name = format!("-addext subjectAltName=URI:{WORKFLOW}");
            let options = format!("{SIGNER} {} {name}", lifetime(-25, -23));
            it.authority.issue("ci", "P-256", "fulcio", &options);
        }),
        ("signer's key", |it| it.authority.key("ci", "P-256")),
    ];
    for (name, fault) in faults {
        let mut sigstore = sigstore();
        fault(&mut sigstore);
        let stores = signed(&sigstore, "ci", &digest);
        for store in &stores {
            let refusal = refusal(verify(&sigstore.policy(&[OURS]), store, &digest));
            assert!(
                matches!(refusal, Refusal::Untrusted(_)),
                "{name}: {refusal}"
            );
        }
        assert!(
            stores[..2]
                .iter()
                .all(|it| cosign_verifies(&sigstore, it).is_err()),
            "{name}"
        );
    }
}

#[test]
fn a_signature_from_another_sigstore_or_for_another_digest_is_refused() {
    let (sigstore, digest, other) = (sigstore(), store::digest(), digest_of("other"));
    let policy = sigstore.policy(&[OURS]);
    for store in signed(&self::sigstore(), "ci", &digest) {
        assert_refused(verify(&policy, &store, &digest), "not trusted");
    }
    for store in signed(&sigstore, "ci", &other) {
        assert_eq!(
            refusal(verify(&policy, &store, &digest)),
            Refusal::OtherDigest(other.clone())
        );
    }
    let keyed =
        Store::default().with_old(&keyed_old(&digest, |it| sigstore.authority.sign("ci", it)));
    assert_refused(
        verify(&policy, &keyed, &digest),
        "verify.secretRef is not set",
    );
}

#[test]
fn a_stolen_key_cannot_borrow_the_date_of_an_earlier_entry() {
    let (sigstore, digest, earlier) = (sigstore(), store::digest(), digest_of("earlier"));
    let (mut old, name) = (sigstore.old("ci", &digest), "dev.sigstore.cosign/bundle");
    old.1[name] = sigstore.old("ci", &earlier).1[name].take();
    let (mut bundle, name) = (
        sigstore.bundle("ci", &digest, SIGNATURE),
        "verificationMaterial",
    );
    let mut unlogged = bundle.clone();
    unlogged[name]["tlogEntries"] = json!([]);
    bundle[name] = sigstore.bundle("ci", &earlier, SIGNATURE)[name].take();
    let empty = Store::default;
    for store in [
        empty().with_old(&old),
        empty().with_bundle(&bundle),
        empty().with_bundle(&unlogged),
    ] {
        assert_refused(
            verify(&sigstore.policy(&[OURS]), &store, &digest),
            "not trusted",
        );
    }
}

#[test]
fn one_identity_must_match_in_both_its_parts() {
    let (sigstore, digest) = (sigstore(), store::digest());
    let signer_text = format!("issuer {ISSUER:?}, subject {WORKFLOW:?}");
    for store in signed(&sigstore, "ci", &digest) {
        let with = |identities: &[_]| verify(&sigstore.policy(identities), &store, &digest);
        signer(with(&[("other", "other"), OURS]));
        signer(with(&[("login", r"\Q@refs/tags/\Ev\d+$")]));
        let crossed = [(OURS.0, "other"), ("other", OURS.1)];
        assert_eq!(
            refusal(with(&crossed)),
            Refusal::OtherSigner(signer_text.clone())
        );
        assert_eq!(
            refusal(with(&[])),
            Refusal::NoIdentities(signer_text.clone())
        );
        assert_unusable(
            with(&[OURS, (OURS.0, "")]),
            "matchOIDCIdentity[1].subject: it is empty",
        );
        assert_unusable(
            with(&[("(", "a")]),
            "matchOIDCIdentity[0].issuer: unclosed group",
        );
    }
}

#[test]
fn addresses_and_user_names_are_subjects_too() {
    let (sigstore, digest) = (Sigstore::new(), store::digest());
    for alt_name in [
        "email:ci@example.com",
        "otherName:1.3.6.1.4.1.57264.1.7;UTF8:ci!example.com",
    ] {
        sigstore.login("ci", alt_name);
        let store = Store::default().with_old(&sigstore.old("ci", &digest));
        signer(verify(
            &sigstore.policy(&[(".", r"^ci.example\.com$")]),
            &store,
            &digest,
        ));
    }
}

#[test]
fn a_timestamp_by_an_unknown_authority_counts_for_nothing() {
    let (sigstore, digest) = (sigstore(), store::digest());
    let (material, stamps) = ("verificationMaterial", "timestampVerificationData");
    let foreign = self::sigstore().stamped_bundle("ci", &digest)[material][stamps].take();
    for (mut bundle, is_dated) in [
        (sigstore.bundle("ci", &digest, SIGNATURE), true),
        (sigstore.stamped_bundle("ci", &digest), false),
    ] {
        bundle[material][stamps] = foreign.clone();
        let store = Store::default().with_bundle(&bundle);
        assert_eq!(
            verify(&sigstore.policy(&[OURS]), &store, &digest).is_ok(),
            is_dated
        );
    }
}

#[test]
fn an_old_signature_without_its_entry_is_looked_up() {
    let (sigstore, digest, sites) = (sigstore(), store::digest(), Sites::default());
    let mut old = sigstore.old("ci", &digest);
    let promise = old
        .1
        .as_object_mut()
        .unwrap()
        .remove("dev.sigstore.cosign/bundle")
        .unwrap();
    let promise: Value = serde_json::from_str(promise.as_str().unwrap()).unwrap();
    let mut entry = promise["Payload"].clone();
    entry["verification"] = json!({"signedEntryTimestamp": promise["SignedEntryTimestamp"]});
    let (policy, store) = (sigstore.policy(&[OURS]), Store::default().with_old(&old));
    let outcome = || verify_with(&policy, &store, &digest, &sites);
    assert!(matches!(outcome(), Err(Error::Unavailable(_))));

    let url = format!("{REKOR}/api/v1/log/entries/retrieve");
    sites.serve(&url, b"[]".into());
    assert_refused(outcome(), "not in the transparency log");

    let logged = BASE64_STANDARD
        .decode(entry["body"].as_str().unwrap())
        .unwrap();
    let expected = json!({"entries": [serde_json::from_slice::<Value>(&logged).unwrap()]});
    sites.answer(&url, move |query| {
        assert_eq!(serde_json::from_slice::<Value>(query).unwrap(), expected);
        Some(json!([{"uuid": entry}]).to_string().into())
    });
    signer(outcome());
}

#[test]
fn a_trusted_root_is_read_as_people_save_it() {
    let (sigstore, digest) = (sigstore(), store::digest());
    let store = Store::default().with_old(&sigstore.old("ci", &digest));
    let mut policy = sigstore.policy(&[OURS]);
    for root in as_saved_on_windows(&sigstore.trusted_root()) {
        policy.trusted_root = Some(root);
        signer(verify(&policy, &store, &digest));
    }
    policy.trusted_root = Some(b"{".into());
    assert_unusable(
        verify(&policy, &store, &digest),
        "trusted_root.json cannot be used",
    );
}
