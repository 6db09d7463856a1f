//! notation's signatures, each as JWS and as COSE.

use serde_json::json;
use weir_signature::{Error, Policy, Refusal, Verdict};

use crate::support::authority::{CA, SIGNER, STAMPER, lifetime};
use crate::support::notary::{
    Draft, EXPIRY, SCHEME, Stored, authority, draft_by, policy, statement,
};
use crate::support::store::{self, Store};
use crate::support::{Outcome, assert_refused, digest_of, in_hours, refusal, signer, verify};

/// The outcome, which must be the same for both envelopes.
#[track_caller]
fn judge(policy: &Policy, draft: &Draft<'_>) -> Outcome {
    let [jws, cose] = draft
        .stores()
        .map(|it| verify(policy, &it, &store::digest()));
    assert_eq!(jws, cose);
    jws
}

#[test]
fn every_algorithm_is_checked() {
    let authority = authority();
    let strict = policy(&authority, &[statement("strict")]);
    for (kind, algorithm) in [
        ("P-256", "ES256"),
        ("P-384", "ES384"),
        ("P-521", "ES512"),
        ("RSA-2048", "PS256"),
        ("RSA-3072", "PS384"),
        ("RSA-4096", "PS512"),
    ] {
        authority.issue("signer", kind, "root", SIGNER);
        let mut draft = draft_by(&authority, &["signer", "root"]);
        draft.headers["alg"] = algorithm.into();
        assert_eq!(
            signer(judge(&strict, &draft)),
            r#""CN=signer,O=Example,ST=WA,C=US""#
        );
    }
    let mut weaker = draft_by(&authority, &["signer", "root"]);
    weaker.headers["alg"] = "PS256".into();
    assert_refused(
        judge(&strict, &weaker),
        "its algorithm does not fit its key",
    );
}

#[test]
fn even_audit_enforces_integrity() {
    let authority = authority();
    let audit = policy(&authority, &[statement("audit")]);
    let good = draft_by(&authority, &["signer", "root"]);
    let with = |change: &dyn Fn(&mut Draft<'_>)| {
        let mut draft = good.clone();
        change(&mut draft);
        judge(&audit, &draft)
    };
    signer(with(&|_| ()));
    assert_refused(with(&|it| it.key = "root"), "does not match its content");
    let other = digest_of("other");
    assert_eq!(
        refusal(with(&|it| it.target["digest"] = json!(other))),
        Refusal::OtherDigest(other)
    );
    assert_refused(
        with(&|it| it.headers["cty"] = "text/plain".into()),
        "content type",
    );
    assert_refused(
        with(&|it| it.headers[SCHEME] = "other".into()),
        "signing scheme",
    );
    let later = in_hours(1).to_string();
    assert_refused(
        with(&|it| it.headers[EXPIRY] = json!(later)),
        "must be critical",
    );
    let plugin = good
        .clone()
        .with_critical("io.cncf.notary.verificationPlugin", "cloud");
    assert_refused(judge(&audit, &plugin), "needs one of notation's plugins");
    let unsigned = Store::default().with_referrer("application/spdx+json", "{}");
    assert_eq!(
        verify(&audit, &unsigned, &store::digest()),
        Err(Error::Unsigned("notation"))
    );
}

#[test]
fn a_chain_must_lead_from_a_code_signer_to_its_root() {
    let authority = authority();
    let strict = policy(&authority, &[statement("strict")]);
    let chain = |names: &[&str]| judge(&strict, &draft_by(&authority, names));
    let issue = |name, issuer, options: &str| authority.issue(name, "P-256", issuer, options);
    issue("team", "root", &CA.replace("CA:true", "CA:true,pathlen:0"));
    issue("member", "team", SIGNER);
    signer(chain(&["member", "team", "root"]));
    assert_refused(chain(&["member", "root"]), "did not issue it");
    assert_refused(chain(&["member", "team"]), "is no root");
    assert_refused(chain(&["team", "root"]), "it is an authority's");

    issue("deeper", "team", CA);
    issue("leaf", "deeper", SIGNER);
    assert_refused(
        chain(&["leaf", "deeper", "team", "root"]),
        "longer than it allows",
    );
    issue("leaf", "signer", SIGNER);
    assert_refused(chain(&["leaf", "signer", "root"]), "not an authority's");
    issue(
        "impostor",
        "impostor",
        &format!("{CA} -subj /C=US/ST=WA/O=Example/CN=root"),
    );
    issue("leaf", "impostor", SIGNER);
    assert_refused(chain(&["leaf", "root"]), "did not issue it");
    assert_refused(
        chain(&["leaf", "impostor"]),
        "no certificate of the Secret is in the chain",
    );
    for (from, to) in [
        ("codeSigning", "serverAuth"),
        ("critical,", ""),
        ("digitalSignature", "digitalSignature,keyAgreement"),
    ] {
        issue("leaf", "root", &SIGNER.replace(from, to));
        assert_refused(chain(&["leaf", "root"]), "key usage");
    }
}

#[test]
fn a_self_signed_signer_can_be_trusted_directly() {
    let authority = authority();
    authority.issue(
        "root",
        "RSA-2048",
        "root",
        &format!("{SIGNER} -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest"),
    );
    let mut draft = draft_by(&authority, &["root"]);
    draft.headers["alg"] = "PS256".into();
    signer(judge(&policy(&authority, &[statement("strict")]), &draft));
}

#[test]
fn each_level_enforces_its_checks() {
    let (authority, strangers) = (authority(), authority());
    authority.issue(
        "lapsed",
        "P-256",
        "root",
        &format!("{SIGNER} {}", lifetime(-48, -1)),
    );
    let good = draft_by(&authority, &["signer", "root"]);
    let drafts = [
        good.clone().with_critical(EXPIRY, in_hours(1)),
        good.with_critical(EXPIRY, in_hours(-1)),
        draft_by(&authority, &["lapsed", "root"]),
        draft_by(&strangers, &["signer", "root"]),
    ];
    for (verification, expected) in [
        (
            json!({"level": "strict"}),
            "verified refused refused refused",
        ),
        (
            json!({"level": "permissive"}),
            "verified warned warned refused",
        ),
        (json!({"level": "audit"}), "verified warned warned passed"),
        (json!({"level": "skip"}), "passed passed passed passed"),
        (
            json!({"level": "strict", "override": {"expiry": "log"}}),
            "verified warned refused refused",
        ),
        (
            json!({"level": "audit", "override": {"authenticTimestamp": "enforce"}}),
            "verified warned refused passed",
        ),
    ] {
        let mut statement = statement("");
        statement["signatureVerification"] = verification.clone();
        let policy = policy(&authority, &[statement]);
        let outcomes = drafts.each_ref().map(|draft| match judge(&policy, draft) {
            Ok(Verdict::Verified { warnings, .. }) if warnings.is_empty() => "verified",
            Ok(Verdict::Verified { .. }) => "warned",
            Ok(Verdict::NotEnforced { .. }) => "passed",
            Err(_) => "refused",
        });
        assert_eq!(outcomes.join(" "), expected, "{verification}");
    }
}

#[test]
fn strangers_signatures_hide_no_good_one() {
    let (authority, strangers) = (authority(), authority());
    let mut store = Store::default();
    for index in 0..9 {
        let draft = draft_by(
            if index == 4 { &authority } else { &strangers },
            &["signer", "root"],
        );
        store = store.with_referrer("application/jose+json", draft.jws());
    }
    for level in ["strict", "audit"] {
        signer(verify(
            &policy(&authority, &[statement(level)]),
            &store,
            &store::digest(),
        ));
    }
}

#[test]
fn a_trusted_timestamp_keeps_a_signature_valid_after_its_certificate() {
    let authority = authority();
    authority.issue(
        "lapsed",
        "P-256",
        "root",
        &format!("{SIGNER} {}", lifetime(-48, -12)),
    );
    authority.issue("tsa", "RSA-2048", "root", STAMPER);
    authority.issue("foreign", "P-256", "foreign", STAMPER);
    let mut statement = statement("strict");
    let untimed = policy(&authority, &[statement.clone()]);
    statement["trustStores"] = json!(["ca:ours", "tsa:ours"]);
    let timed = policy(&authority, &[statement.clone()]);
    let stamped = |policy: &Policy, name: &str, hours: i64, extra: &[u8]| {
        let stamper = |it: &[u8]| authority.stamp(name, &[it, extra].concat(), in_hours(hours));
        let mut draft = draft_by(&authority, &["lapsed", "root"]);
        draft.stamper = Some(&stamper);
        judge(policy, &draft)
    };
    signer(stamped(&timed, "tsa", -24, b""));
    assert_refused(stamped(&untimed, "tsa", -24, b""), "expired at");
    assert_refused(stamped(&timed, "tsa", -6, b""), "expired at");
    assert_refused(stamped(&timed, "tsa", -50, b""), "valid only from");
    assert_refused(stamped(&timed, "tsa", -24, b"!"), "of another signature");
    assert_refused(
        stamped(&timed, "signer", -24, b""),
        "no timestamping authority",
    );
    assert_refused(
        stamped(&timed, "foreign", -24, b""),
        "leads to its timestamping authority",
    );

    let backdated = |signature: &[u8]| {
        let [from, to] = [in_hours(-6), in_hours(-24)];
        let mut token = authority.stamp("tsa", signature, from);
        let [from, to] = [from, to].map(|it| it.strftime("%Y%m%d%H%M%SZ").to_string());
        let at = token
            .windows(15)
            .position(|it| it == from.as_bytes())
            .unwrap();
        token[at..at + 15].copy_from_slice(to.as_bytes());
        token
    };
    let mut draft = draft_by(&authority, &["lapsed", "root"]);
    draft.stamper = Some(&backdated);
    assert_refused(judge(&timed, &draft), "no timestamping authority");

    let unstamped = draft_by(&authority, &["signer", "root"]);
    assert_refused(judge(&timed, &unstamped), "it has no timestamp");
    statement["signatureVerification"]["verifyTimestamp"] = "afterCertExpiry".into();
    let when_expired = policy(&authority, &[statement]);
    signer(judge(&when_expired, &unstamped));
    assert_refused(
        judge(&when_expired, &draft_by(&authority, &["lapsed", "root"])),
        "it has no timestamp",
    );
}

#[test]
fn a_real_authoritys_timestamp_is_read() {
    let authority = authority();
    authority.issue("time", "P-384", "root", CA);
    authority.issue("tsa", "P-256", "time", STAMPER);
    let settings = "[tsa]\nserial=serial\nsigner_digest=sha384\ndefault_policy=1.2.3.4\ndigests=sha512\n\
        accuracy=secs:1,millisecs:500,microsecs:100\nclock_precision_digits=3\ness_cert_id_alg=sha256\ntsa_name=yes\n";
    authority.write("tsa.cnf", settings);
    let stamper = |signature: &[u8]| {
        authority.write("data", signature);
        authority.openssl("ts -config tsa.cnf -query -data data -sha512 -cert -out query");
        authority.openssl(
            "ts -reply -config tsa.cnf -section tsa -queryfile query -signer tsa.crt \
             -inkey tsa.key -chain time.crt -token_out -out token",
        );
        authority.read("token")
    };
    let (mut draft, mut statement) = (
        draft_by(&authority, &["signer", "root"]),
        statement("strict"),
    );
    draft.stamper = Some(&stamper);
    statement["trustStores"] = json!(["ca:ours", "tsa:ours"]);
    signer(judge(&policy(&authority, &[statement]), &draft));
}

#[test]
fn a_signing_authority_vouches_for_the_time_only_if_the_policy_has_such_a_store() {
    let authority = authority();
    authority.issue(
        "lapsed",
        "P-256",
        "root",
        &format!("{SIGNER} {}", lifetime(-48, -12)),
    );
    let signed_at = |store: &str, hours| {
        let mut draft = draft_by(&authority, &["lapsed", "root"]);
        draft.headers[SCHEME] = "notary.x509.signingAuthority".into();
        draft
            .headers
            .as_object_mut()
            .unwrap()
            .remove("io.cncf.notary.signingTime");
        let draft = draft.with_critical("io.cncf.notary.authenticSigningTime", in_hours(hours));
        let mut statement = statement("strict");
        statement["trustStores"] = json!([store]);
        judge(&policy(&authority, &[statement]), &draft)
    };
    signer(signed_at("signingAuthority:ours", -24));
    assert_refused(signed_at("signingAuthority:ours", -6), "expired at");
    assert_refused(signed_at("ca:ours", -24), "of type signingAuthority");
}
