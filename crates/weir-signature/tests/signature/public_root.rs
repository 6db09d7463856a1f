//! The trusted root that comes by TUF.

use serde_json::{Value, json};
use weir_signature::{Artifact, Error, Policy, Verifier};

use crate::support::authority::Authority;
use crate::support::sigstore::{Sigstore, Trusted};
use crate::support::store::{self, Store};
use crate::support::*;

const MIRROR: &str = "https://tuf.example";

/// Metadata of `role`, signed by `keys`.
fn metadata(authority: &Authority, role: &str, mut signed: Value, keys: &[&str]) -> Vec<u8> {
    let fields = json!({"_type": role, "spec_version": "1.0", "version": 1, "expires": in_hours(24).to_string()});
    for (name, value) in fields.as_object().unwrap() {
        signed
            .as_object_mut()
            .unwrap()
            .entry(name)
            .or_insert(value.clone());
    }
    signed.sort_all_objects();
    // TUF's canonical form escapes no line break.
    let canonical = signed.to_string().replace("\\n", "\n");
    let sign =
        |key: &&str| json!({"keyid": key, "sig": hex::encode(authority.sign(key, &canonical))});
    json!({"signed": signed, "signatures": keys.iter().map(sign).collect::<Vec<_>>()})
        .to_string()
        .into()
}

/// A root that gives every role to the last of `keys`.
fn root(authority: &Authority, version: u32, keys: &[&str]) -> Vec<u8> {
    let name = keys[keys.len() - 1];
    let public = json!({"public": authority.text(&format!("{name}.pub"))});
    let key = json!({"keytype": "ecdsa", "scheme": "ecdsa-sha2-nistp256", "keyval": public});
    let role = json!({"keyids": [name], "threshold": 1});
    let roles = json!({"root": role, "timestamp": role, "snapshot": role, "targets": role});
    let signed = json!({"version": version, "consistent_snapshot": true, "keys": {name: key}, "roles": roles});
    metadata(authority, "root", signed, keys)
}

/// A repository whose key has changed from `first` to `second`. Also gives its target's URL.
fn publish(sigstore: &Sigstore) -> (Sites, String) {
    let (authority, sites, target) = (
        &sigstore.authority,
        Sites::default(),
        sigstore.trusted_root(),
    );
    sites.serve(
        &format!("{MIRROR}/2.root.json"),
        root(authority, 2, &["first", "second"]),
    );
    sites.answer(&format!("{MIRROR}/3.root.json"), |_| None);
    let hash = hex::encode(sha256(&target));
    let described = json!({"length": target.len(), "hashes": {"sha256": hash}});
    for (file, role, signed) in [
        (
            "timestamp",
            "timestamp",
            json!({"meta": {"snapshot.json": {"version": 1}}}),
        ),
        (
            "1.snapshot",
            "snapshot",
            json!({"meta": {"targets.json": {"version": 1}}}),
        ),
        (
            "1.targets",
            "targets",
            json!({"targets": {"trusted_root.json": described}}),
        ),
    ] {
        sites.serve(
            &format!("{MIRROR}/{file}.json"),
            metadata(authority, role, signed, &["second"]),
        );
    }
    let url = format!("{MIRROR}/targets/{hash}.trusted_root.json");
    sites.serve(&url, target.into());
    (sites, url)
}

#[test]
fn the_root_is_fetched_once_and_only_as_its_keys_signed_it() {
    let (sigstore, digest) = (Sigstore::new(), store::digest());
    let authority = &sigstore.authority;
    authority.key("first", "P-256");
    authority.key("second", "P-256");
    sigstore.login("ci", "email:ci@example.com");
    let store = Store::default().with_old(&sigstore.old("ci", &digest));
    let policy = Policy {
        trusted_root: None,
        ..sigstore.policy(&[("login", "^ci@")])
    };
    let artifact = Artifact {
        repository: REPOSITORY,
        digest: &digest,
    };
    let verifier = || Verifier::with_tuf_repository(MIRROR, &root(authority, 1, &["first"]));

    let stale =
        json!({"expires": in_hours(-1).to_string(), "meta": {"snapshot.json": {"version": 1}}});
    for (url, body) in [
        (publish(&sigstore).1, Sigstore::new().trusted_root().into()),
        (
            format!("{MIRROR}/2.root.json"),
            root(authority, 2, &["second"]),
        ),
        (
            format!("{MIRROR}/timestamp.json"),
            metadata(authority, "timestamp", stale, &["second"]),
        ),
    ] {
        let sites = publish(&sigstore).0;
        sites.serve(&url, body);
        let outcome = verifier().verify(&policy, artifact, &store, &sites.web());
        assert!(
            matches!(outcome, Err(Error::Unavailable(_))),
            "{url}: {outcome:?}"
        );
        assert_eq!(sites.visited().last(), Some(&url));
    }

    let (verifier, cut_off) = (verifier(), Sites::default());
    verifier
        .verify(&policy, artifact, &store, &cut_off.web())
        .unwrap_err();
    assert_eq!(cut_off.visited().len(), 1);
    signer(verifier.verify(&policy, artifact, &store, &publish(&sigstore).0.web()));
    signer(verifier.verify(&policy, artifact, &store, &cut_off.web()));
    assert_eq!(cut_off.visited().len(), 0);
}

/// The built-in root is only followed once its own signatures have been checked.
#[test]
fn public_sigstore_is_the_default() {
    let sites = Sites::default();
    let error = verify_with(
        &Policy::default(),
        &Store::default(),
        &store::digest(),
        &sites,
    )
    .unwrap_err();
    assert_eq!(
        sites.visited(),
        ["https://tuf-repo-cdn.sigstore.dev/17.root.json"]
    );
    let message = error.to_string();
    assert!(
        message.contains("connection refused") && message.contains("trustedRootSecretRef"),
        "{message}"
    );
}
