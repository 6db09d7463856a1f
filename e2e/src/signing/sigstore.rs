//! A Sigstore of the test's own: Fulcio, its certificate log, Rekor and a timestamping authority.

use jiff::Timestamp;
use serde_json::{Value, json};
use x509_cert::Certificate;
use x509_cert::der::asn1::{BitString, OctetString};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::Extension;

use super::authority::{Authority, CA, SIGNER, STAMPER, der, lifetime};
use super::{base64, in_hours, sha256};

/// The media type of a bundle.
pub const BUNDLE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
/// That of the layer of an old signature.
pub const OLD: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
/// The OIDC issuer of every login.
pub const ISSUER: &str = "https://login.example";
/// The predicate type of `cosign sign`.
pub const SIGNATURE: &str = "https://sigstore.dev/cosign/sign/v1";
/// The log, as the trusted root names it. Nothing serves it.
pub const REKOR: &str = "https://rekor.example";
const IN_TOTO: &str = "application/vnd.in-toto+json";

/// The payload of an old signature.
fn payload(digest: &str) -> String {
    let identity = json!({"docker-reference": "registry.example/team/app"});
    let image = json!({"docker-manifest-digest": digest});
    let critical =
        json!({"identity": identity, "image": image, "type": "cosign container image signature"});
    json!({"critical": critical, "optional": null}).to_string()
}

fn statement(digest: &str, predicate_type: &str) -> String {
    let subject = json!([{"digest": {"sha256": digest.strip_prefix("sha256:")}}]);
    json!({"_type": "https://in-toto.io/Statement/v1", "subject": subject, "predicateType": predicate_type, "predicate": {}})
        .to_string()
}

fn pae(statement: &str) -> String {
    format!(
        "DSSEv1 {} {IN_TOTO} {} {statement}",
        IN_TOTO.len(),
        statement.len()
    )
}

fn envelope(statement: &str, signature: &[u8]) -> Value {
    json!({"payload": base64(statement), "payloadType": IN_TOTO, "signatures": [{"sig": base64(signature)}]})
}

/// A bundle with no log entry, signed by `sign`.
pub fn keyed_bundle(digest: &str, sign: impl Fn(&[u8]) -> Vec<u8>) -> Value {
    let statement = statement(digest, SIGNATURE);
    let envelope = envelope(&statement, &sign(pae(&statement).as_bytes()));
    json!({"mediaType": BUNDLE, "verificationMaterial": {"publicKey": {"hint": ""}}, "dsseEnvelope": envelope})
}

/// The payload and annotations of an old signature with no log entry, signed by `sign`.
pub fn keyed_old(digest: &str, sign: impl Fn(&[u8]) -> Vec<u8>) -> (String, Value) {
    let signature = base64(sign(payload(digest).as_bytes()));
    (
        payload(digest),
        json!({"dev.cosignproject.cosign/signature": signature}),
    )
}

/// Signs as its users would, with no server.
pub struct Sigstore {
    /// Where the keys and certificates are.
    pub authority: Authority,
    /// When entries are logged. Certificates are valid only around the first value.
    pub time: Timestamp,
    /// The key that signs for Rekor.
    pub rekor_key: &'static str,
    /// The key that signs for the certificate log.
    pub ct_key: &'static str,
}

#[allow(clippy::new_without_default, reason = "it runs OpenSSL")]
impl Sigstore {
    /// With new keys, and no logins.
    pub fn new() -> Self {
        let authority = Authority::new();
        authority.issue("root", "P-384", "root", CA);
        authority.issue("fulcio", "P-384", "root", CA);
        authority.openssl("pkey -in fulcio.key -pubout -out fulcio.pub");
        authority.issue("tsa", "P-256", "root", STAMPER);
        for name in ["rekor", "ct", "stranger"] {
            authority.key(name, "P-256");
        }
        Self {
            authority,
            time: in_hours(-24),
            rekor_key: "rekor",
            ct_key: "ct",
        }
    }

    fn log_id(&self, key: &str) -> Vec<u8> {
        sha256(self.authority.der(&format!("{key}.pub")))
    }

    /// The text of its `trusted_root.json`.
    pub fn trusted_root(&self) -> String {
        let valid = json!({"start": "2020-01-01T00:00:00Z"});
        let log = |url: &str, key: &str| {
            let raw = base64(self.authority.der(&format!("{key}.pub")));
            json!([{"baseUrl": url, "hashAlgorithm": "SHA2_256", "logId": {"keyId": base64(self.log_id(key))},
                "publicKey": {"rawBytes": raw, "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": valid}}])
        };
        let authority = |name: &str| {
            let raw =
                |name| json!({"rawBytes": base64(self.authority.der(&format!("{name}.crt")))});
            json!([{"subject": {"organization": "Example", "commonName": name}, "validFor": valid,
                "uri": "https://ca.example", "certChain": {"certificates": [raw(name.to_owned()), raw("root".into())]}}])
        };
        let root = json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "tlogs": log(REKOR, "rekor"),
            "ctlogs": log("https://ct.example", "ct"),
            "certificateAuthorities": authority("fulcio"),
            "timestampAuthorities": authority("tsa"),
        });
        format!("{root:#}")
    }

    /// Issues `name` a certificate for `alt_name`, with the certificate log's promise in it.
    pub fn login(&self, name: &str, alt_name: &str) {
        let options = format!(
            "{SIGNER} {} -subj / -addext subjectAltName=critical,{alt_name} \
             -addext 1.3.6.1.4.1.57264.1.1=DER:{}",
            lifetime(-25, -23),
            hex::encode(ISSUER)
        );
        let (authority, file) = (&self.authority, format!("{name}.crt"));
        authority.issue(name, "P-256", "fulcio", &options);
        let mut certificate = Certificate::from_der(&authority.der(&file)).unwrap();
        // RFC 6962, section 3.2.
        let sized =
            |bytes: &[u8], width: usize| [&bytes.len().to_be_bytes()[8 - width..], bytes].concat();
        let time = in_hours(-24).as_millisecond().to_be_bytes();
        let content = sized(&certificate.tbs_certificate.to_der().unwrap(), 3);
        let signed = [
            &[0, 0],
            &time[..],
            &[0, 1],
            &self.log_id("fulcio"),
            &content,
            &[0, 0],
        ]
        .concat();
        let signature = sized(&authority.sign(self.ct_key, signed), 2);
        let promise = [
            &[0],
            &self.log_id("ct")[..],
            &time,
            &[0, 0, 4, 3],
            &signature,
        ]
        .concat();
        let extensions = certificate.tbs_certificate.extensions.as_mut().unwrap();
        extensions.push(Extension {
            extn_id: "1.3.6.1.4.1.11129.2.4.2".parse().unwrap(),
            critical: false,
            extn_value: OctetString::new(der(4, &sized(&sized(&promise, 2), 2))).unwrap(),
        });
        let signature = authority.sign("fulcio", certificate.tbs_certificate.to_der().unwrap());
        certificate.signature = BitString::from_bytes(&signature).unwrap();
        let block = pem::Pem::new("CERTIFICATE", certificate.to_der().unwrap());
        authority.write(&file, pem::encode(&block).replace('\r', ""));
    }

    /// An entry of Rekor's first version, and its signed promise.
    fn log(&self, body: &Value) -> (Value, String) {
        let entry = json!({"body": base64(body.to_string()), "integratedTime": self.time.as_second(),
            "logID": hex::encode(self.log_id("rekor")), "logIndex": 0});
        let promise = base64(self.authority.sign(self.rekor_key, entry.to_string()));
        (entry, promise)
    }

    /// The entry of a bundle, in a tree of one leaf.
    fn prove(&self, origin: &str, body: &Value) -> Value {
        let root = base64(sha256(format!("\0{body}")));
        let note = format!("{origin}\n1\n{root}\n");
        let signature = [
            &self.log_id("rekor")[..4],
            &self.authority.sign(self.rekor_key, &note),
        ]
        .concat();
        let checkpoint = format!("{note}\n\u{2014} rekor.example {}\n", base64(signature));
        json!({"logIndex": "0", "logId": {"keyId": base64(self.log_id("rekor"))},
            "kindVersion": {"kind": body["kind"], "version": body["apiVersion"]},
            "canonicalizedBody": base64(body.to_string()),
            "inclusionProof": {"logIndex": "0", "rootHash": root, "treeSize": "1", "hashes": [],
                "checkpoint": {"envelope": checkpoint}}})
    }

    fn assemble(&self, name: &str, envelope: Value, entry: Value) -> Value {
        let certificate = json!({"rawBytes": base64(self.authority.der(&format!("{name}.crt")))});
        let material = json!({"certificate": certificate, "tlogEntries": [entry]});
        json!({"mediaType": BUNDLE, "verificationMaterial": material, "dsseEnvelope": envelope})
    }

    /// A bundle that Rekor's first version dates.
    pub fn bundle(&self, name: &str, digest: &str, predicate_type: &str) -> Value {
        let statement = statement(digest, predicate_type);
        let signature = self.authority.sign(name, pae(&statement));
        let envelope = envelope(&statement, &signature);
        let hash = |of: &str| json!({"algorithm": "sha256", "value": hex::encode(sha256(of))});
        let verifier = base64(self.authority.read(&format!("{name}.crt")));
        let body = json!({"apiVersion": "0.0.1", "kind": "dsse", "spec": {
            "envelopeHash": hash(&envelope.to_string()), "payloadHash": hash(&statement),
            "signatures": [{"signature": base64(&signature), "verifier": verifier}]}});
        let mut entry = self.prove("rekor.example - 1", &body);
        entry["integratedTime"] = self.time.as_second().to_string().into();
        entry["inclusionPromise"] = json!({"signedEntryTimestamp": self.log(&body).1});
        self.assemble(name, envelope, entry)
    }

    /// A bundle in Rekor's second version, which a timestamp dates.
    pub fn stamped_bundle(&self, name: &str, digest: &str) -> Value {
        let statement = statement(digest, SIGNATURE);
        let signature = self.authority.sign(name, pae(&statement));
        let certificate = json!({"rawBytes": base64(self.authority.der(&format!("{name}.crt")))});
        let verifier =
            json!({"keyDetails": "PKIX_ECDSA_P256_SHA_256", "x509Certificate": certificate});
        let body = json!({"apiVersion": "0.0.2", "kind": "hashedrekord", "spec": {"hashedRekordV002": {
            "data": {"algorithm": "SHA2_256", "digest": base64(sha256(pae(&statement)))},
            "signature": {"content": base64(&signature), "verifier": verifier}}}});
        let entry = self.prove("rekor.example", &body);
        let mut bundle = self.assemble(name, envelope(&statement, &signature), entry);
        let token = self.authority.stamp("tsa", &signature, self.time);
        let granted = der(0x30, &[der(0x30, &der(2, &[0])), token].concat());
        bundle["verificationMaterial"]["timestampVerificationData"] =
            json!({"rfc3161Timestamps": [{"signedTimestamp": base64(granted)}]});
        bundle
    }

    /// The payload and annotations of an old signature.
    pub fn old(&self, name: &str, digest: &str) -> (String, Value) {
        let (payload, mut annotations) = keyed_old(digest, |it| self.authority.sign(name, it));
        let certificate = self.authority.text(&format!("{name}.crt"));
        let (entry, promise) = self.log(
            &json!({"apiVersion": "0.0.1", "kind": "hashedrekord", "spec": {
            "data": {"hash": {"algorithm": "sha256", "value": hex::encode(sha256(&payload))}},
            "signature": {"content": annotations["dev.cosignproject.cosign/signature"],
                "publicKey": {"content": base64(&certificate)}}}}),
        );
        let chain = self.authority.text("fulcio.crt") + &self.authority.text("root.crt");
        let promise = json!({"SignedEntryTimestamp": promise, "Payload": entry});
        annotations["dev.sigstore.cosign/certificate"] = certificate.into();
        annotations["dev.sigstore.cosign/chain"] = chain.into();
        annotations["dev.sigstore.cosign/bundle"] = promise.to_string().into();
        (payload, annotations)
    }
}
