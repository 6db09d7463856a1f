//! notation's `trustpolicy.json`, and the Secret around it.

use serde_json::{Value, json};
use weir_signature::{Policy, Provider, Refusal, Verdict};

use crate::support::authority::SIGNER;
use crate::support::notary::{self, Stored, authority, document, draft_by, statement};
use crate::support::store::{self, Store};
use crate::support::*;

fn with(field: &str, value: Value) -> Value {
    let mut statement = statement("strict");
    statement[field] = value;
    statement
}

#[test]
fn the_repositorys_own_statement_beats_the_wildcard() {
    let (authority, digest) = (authority(), store::digest());
    let outcome = |statements: &[Value]| {
        verify(
            &notary::policy(&authority, statements),
            &Store::default(),
            &digest,
        )
    };
    let scoped = |scope: &str| {
        let mut statement = with("registryScopes", json!([scope, "localhost:5000/a"]));
        statement["name"] = "own".into();
        statement
    };
    let unsigned = Err(weir_signature::Error::Unsigned("notation"));
    assert_eq!(outcome(&[statement("skip"), scoped(REPOSITORY)]), unsigned);
    assert_eq!(outcome(&[scoped(REPOSITORY), statement("skip")]), unsigned);
    let reason = r#"the trust policy "all" skips verification"#.into();
    let parent = scoped("registry.example/team");
    assert_eq!(
        outcome(&[parent.clone(), statement("skip")]),
        Ok(Verdict::NotEnforced { reason })
    );
    assert_unusable(
        outcome(&[parent]),
        "no statement of trustpolicy.json has the scope",
    );
    for mistyped in [
        "registry.example/team/*",
        "oci://registry.example/team/app",
        "registry.example/team/app:1",
    ] {
        assert_unusable(
            outcome(&[statement("skip"), scoped(mistyped)]),
            "statement \"own\": the scope",
        );
    }
    assert_unusable(
        outcome(&[statement("strict"), statement("skip")]),
        "listed twice",
    );
}

#[test]
fn a_faulty_statement_is_named() {
    let (authority, digest) = (authority(), store::digest());
    let overriding = |level: &str, checks: Value| {
        with(
            "signatureVerification",
            json!({"level": level, "override": checks}),
        )
    };
    let trusting = |identity: &str| with("trustedIdentities", json!([identity]));
    for (statement, cause) in [
        (statement("Strict"), "unknown variant `Strict`"),
        (
            overriding("strict", json!({"integrity": "log"})),
            "unknown variant `integrity`",
        ),
        (
            overriding("strict", json!({"authenticity": "skip"})),
            "only revocation can be skipped",
        ),
        (
            overriding("skip", json!({"expiry": "enforce"})),
            "takes no override",
        ),
        (with("registryScopes", json!([])), "no registryScopes"),
        (
            with("registryScopes", json!(["*", REPOSITORY])),
            "a lone \"*\"",
        ),
        (with("trustStores", Value::Null), "no trustStores"),
        (
            with("trustStores", json!(["ours"])),
            "the trust store \"ours\"",
        ),
        (with("trustedIdentities", json!([])), "no trustedIdentities"),
        (
            with(
                "trustedIdentities",
                json!(["*", "x509.subject:C=US,ST=WA,O=A"]),
            ),
            "a lone \"*\"",
        ),
        (trusting("x509.subject: CN=signer"), "must have C, ST and O"),
        (
            trusting("x509.subject: C=US, ST=WA, O=A, O=B"),
            "an attribute twice",
        ),
        (
            trusting("x509.subject: C=US, ST=WA, O=A+OU=B"),
            "not escaped",
        ),
        (
            trusting("x509.subject: C=US, ST=WA, O=A, Inc."),
            "without `=`",
        ),
    ] {
        let policy = notary::policy(&authority, &[statement]);
        assert_unusable(verify(&policy, &Store::default(), &digest), cause);
    }
}

#[test]
fn a_fault_is_one_short_line() {
    let policy = notary::policy(&authority(), &[statement(&"long\n".repeat(1000))]);
    let error = verify(&policy, &Store::default(), &store::digest()).unwrap_err();
    let message = error.to_string();
    assert!(message.len() < 500 && !message.contains('\n'), "{message}");
}

#[test]
fn an_identity_is_a_part_of_the_signers_subject() {
    let (authority, digest) = (authority(), store::digest());
    let subject = "-utf8 -subj /C=US/ST=WA/L=Zürich/O=Example,Inc./CN=signer";
    authority.issue("signer", "P-256", "root", &format!("{SIGNER} {subject}"));
    let [store, _] = draft_by(&authority, &["signer", "root"]).stores();
    for (identity, is_trusted) in [
        (r"x509.subject: C=US, ST=WA, O=Example\,Inc.", true),
        (
            r"x509.subject:CN = signer ; O=Example\2CInc.,S=WA,L=Zürich,C=US",
            true,
        ),
        (
            r"x509.subject: C=US, ST=WA, O=Example\,Inc., L=Z\C3\BCrich",
            true,
        ),
        (
            r"x509.subject: C=US, ST=WA, O=Example\,Inc., CN=signer\ ",
            false,
        ),
        (
            r"x509.subject: C=US, ST=WA, O=Example\,Inc., OU=Release",
            false,
        ),
        (r"x509.subject: C=US, ST=WA, O=example\,inc.", false),
        (r"x509.subject: C=US, ST=WA, O=Example, CN=root", false),
        ("arn:cloud:signer", false),
    ] {
        let policy = notary::policy(&authority, &[with("trustedIdentities", json!([identity]))]);
        match verify(&policy, &store, &digest) {
            outcome if is_trusted => drop(signer(outcome)),
            outcome => assert!(
                matches!(refusal(outcome), Refusal::OtherSigner(_)),
                "{identity}"
            ),
        }
    }
}

#[test]
fn the_secret_is_read_as_people_save_it() {
    let (authority, strangers, digest) = (authority(), authority(), store::digest());
    let [store, _] = draft_by(&authority, &["signer", "root"]).stores();
    let outcome =
        |entries: &[(&str, &[u8])]| verify(&policy(Provider::Notation, entries), &store, &digest);
    let (json, root) = (document(&[statement("strict")]), authority.text("root.crt"));
    for (json, root) in as_saved_on_windows(&json)
        .iter()
        .zip(as_saved_on_windows(&root))
    {
        signer(outcome(&[("trustpolicy.json", json), ("ca.crt", &root)]));
    }
    let json = ("trustpolicy.json", json.as_bytes());
    signer(outcome(&[json, ("ca.crt", &authority.der("root.crt"))]));
    signer(outcome(&[
        json,
        ("both.pem", (strangers.text("root.crt") + &root).as_bytes()),
    ]));
    assert_unusable(
        outcome(&[json, ("ca.pem", &authority.read("root.key"))]),
        "ca.pem cannot be used",
    );
    assert_unusable(outcome(&[json]), "no .crt or .pem entry");
    assert_unusable(
        outcome(&[("ca.crt", root.as_bytes())]),
        "has no trustpolicy.json",
    );
    let no_secret = Policy {
        provider: Provider::Notation,
        ..Policy::default()
    };
    assert_unusable(
        verify(&no_secret, &store, &digest),
        "needs verify.secretRef",
    );
}
