//! Revoked certificates, with OpenSSL's responder and lists.

use serde_json::{Value, json};
use weir_signature::{Refusal, Verdict};

use crate::support::authority::{Authority, CA, SIGNER};
use crate::support::notary::{self, Stored, draft_by, statement};
use crate::support::store;
use crate::support::{Outcome, Sites, assert_refused, in_hours, refusal, signer, verify_with};

const RESPONDER: &str = "http://ocsp.example/";
const LIST: &str = "http://crl.example/root.crl";
const DELTA: &str = "http://crl.example/delta.crl";

struct Bed {
    authority: Authority,
    sites: Sites,
}

impl Bed {
    /// `signer` has the serial number 0x1001, and names the servers among `urls`.
    fn new(urls: &[&str]) -> Self {
        let (authority, mut options) =
            (notary::authority(), format!("{SIGNER} -set_serial 0x1001"));
        for &url in urls {
            options += &match url {
                RESPONDER => format!(" -addext authorityInfoAccess=OCSP;URI:{url}"),
                _ => format!(" -addext crlDistributionPoints=URI:{url}"),
            };
        }
        authority.issue("signer", "P-256", "root", &options);
        let settings = format!(
            "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\n\
             [base]\nfreshestCRL=URI:{DELTA}\n[delta]\n2.5.29.27=critical,DER:020101\n"
        );
        authority.write("ca.cnf", settings);
        authority.write("number", "01\n");
        let bed = Self {
            authority,
            sites: Sites::default(),
        };
        bed.set_revoked("1002");
        bed
    }

    fn set_revoked(&self, revoked: &str) {
        let line = |serial: &str| match serial == revoked {
            true => format!(
                "R\t491231000000Z\t{}\t{serial}\tunknown\t/CN={serial}\n",
                in_hours(-1).strftime("%y%m%d%H%M%SZ")
            ),
            false => format!("V\t491231000000Z\t\t{serial}\tunknown\t/CN={serial}\n"),
        };
        self.authority.write("index", line("1001") + &line("1002"));
    }

    fn respond(&self, by: &'static str, options: &'static str) {
        let authority = self.authority.clone();
        self.sites.answer(RESPONDER, move |request| {
            authority.write("request", request);
            authority.openssl(&format!(
                "ocsp -index index -CA root.crt -rsigner {by}.crt -rkey {by}.key -reqin request \
                 -respout response {options}"
            ));
            Some(authority.read("response"))
        });
    }

    fn publish(&self, url: &str, by: &str, options: &str) {
        self.authority.openssl(&format!(
            "ca -config ca.cnf -gencrl -cert {by}.crt -keyfile {by}.key -crldays 1 -out list {options}"
        ));
        self.sites.serve(url, self.authority.der("list"));
    }

    fn under(&self, statement: Value) -> Outcome {
        let [store, _] = draft_by(&self.authority, &["signer", "root"]).stores();
        let policy = notary::policy(&self.authority, &[statement]);
        verify_with(&policy, &store, &store::digest(), &self.sites)
    }

    fn strictly(&self) -> Outcome {
        self.under(statement("strict"))
    }
}

fn revoked() -> Refusal {
    Refusal::Revoked("CN=signer,O=Example,ST=WA,C=US".into())
}

#[test]
fn only_a_fresh_answer_by_the_issuer_or_its_responder_counts() {
    let bed = Bed::new(&[RESPONDER]);
    assert_refused(bed.strictly(), "is revoked: connection refused");
    let responder = SIGNER.replace("codeSigning", "OCSPSigning");
    bed.authority
        .issue("responder", "P-256", "root", &responder);
    bed.authority
        .issue("foreign", "P-256", "foreign", &responder);
    for by in ["signer", "foreign"] {
        bed.respond(by, "-ndays 1");
        assert_refused(bed.strictly(), "its issuer did not sign");
    }
    bed.respond("root", "");
    assert_refused(bed.strictly(), "out of date");
    for by in ["root", "responder"] {
        bed.respond(by, "-ndays 1");
        bed.set_revoked("1002");
        signer(bed.strictly());
        bed.set_revoked("1001");
        assert_eq!(refusal(bed.strictly()), revoked());
    }
    bed.authority.write("index", "");
    assert_refused(bed.strictly(), "does not know it");
}

#[test]
fn a_list_stands_in_for_a_responder_that_is_down() {
    let bed = Bed::new(&[RESPONDER, LIST]);
    bed.publish(LIST, "root", "");
    signer(bed.strictly());
    assert_eq!(bed.sites.visited(), [RESPONDER, LIST]);
    bed.publish(
        LIST,
        "root",
        "-crl_lastupdate 20200101000000Z -crl_nextupdate 20200102000000Z",
    );
    assert_refused(bed.strictly(), "out of date");
    bed.authority.issue(
        "impostor",
        "P-256",
        "impostor",
        &format!("{CA} -subj /C=US/ST=WA/O=Example/CN=root"),
    );
    bed.publish(LIST, "impostor", "");
    assert_refused(bed.strictly(), "not signed by its issuer");
    bed.set_revoked("1001");
    bed.publish(LIST, "root", "");
    assert_eq!(refusal(bed.strictly()), revoked());
}

#[test]
fn a_delta_adds_to_a_list_and_cannot_replace_it() {
    let bed = Bed::new(&[LIST]);
    bed.publish(LIST, "root", "-crlexts delta");
    assert_refused(bed.strictly(), "critical extension");
    bed.publish(LIST, "root", "-crlexts base");
    bed.publish(DELTA, "root", "-crlexts delta");
    signer(bed.strictly());
    bed.set_revoked("1001");
    bed.publish(DELTA, "root", "-crlexts delta");
    assert_eq!(refusal(bed.strictly()), revoked());
}

#[test]
fn revocation_is_logged_or_skipped_as_the_policy_says() {
    let bed = Bed::new(&[LIST]);
    bed.set_revoked("1001");
    bed.publish(LIST, "root", "");
    let mut skipping = statement("strict");
    skipping["signatureVerification"]["override"] = json!({"revocation": "skip"});
    signer(bed.under(skipping));
    let mut distrusting = statement("audit");
    distrusting["trustedIdentities"] = json!(["x509.subject: C=US, ST=WA, O=Other"]);
    assert!(matches!(
        bed.under(distrusting),
        Ok(Verdict::NotEnforced { .. })
    ));
    assert_eq!(bed.sites.visited(), [""; 0]);
    let Ok(Verdict::Verified { warnings, .. }) = bed.under(statement("permissive")) else {
        panic!("permissive enforced revocation");
    };
    assert_eq!(warnings, [revoked().to_string()]);
}
