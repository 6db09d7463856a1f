//! notation's envelopes and trust policies, written from the Notary Project's specifications.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use cbor4ii::core::Value as Cbor;
use cbor4ii::core::enc::Encode;
use cbor4ii::core::utils::BufWriter;
use jiff::Timestamp;
use serde_json::{Value, json};
use x509_cert::der::Decode;
use x509_cert::der::asn1::UintRef;

use super::authority::{Authority, CA, SIGNER};
use super::{base64, in_hours};

/// The header with the end of a signature's life.
pub const EXPIRY: &str = "io.cncf.notary.expiry";
/// The header that says who vouches for the signing time.
pub const SCHEME: &str = "io.cncf.notary.signingScheme";
const TIMESTAMP: &str = "io.cncf.notary.timestampSignature";

/// With a `root`, and a `signer` that it issued.
pub fn authority() -> Authority {
    let authority = Authority::new();
    authority.issue("root", "P-256", "root", CA);
    authority.issue("signer", "P-256", "root", SIGNER);
    authority
}

/// A statement for all repositories, which trusts whoever its authorities certify.
pub fn statement(level: &str) -> Value {
    json!({"name": "all", "registryScopes": ["*"], "signatureVerification": {"level": level},
        "trustStores": ["ca:ours"], "trustedIdentities": ["*"]})
}

/// The text of a `trustpolicy.json`.
pub fn document(statements: &[Value]) -> String {
    format!(
        "{:#}",
        json!({"version": "1.0", "trustPolicies": statements})
    )
}

/// Gives a timestamp token for a signature.
pub type Stamper<'a> = &'a dyn Fn(&[u8]) -> Vec<u8>;

/// A signature that is yet to be put in an envelope.
#[derive(Clone)]
pub struct Draft<'a> {
    /// Where the keys and certificates are.
    pub authority: &'a Authority,
    /// The name of the key that signs.
    pub key: &'a str,
    /// The names of the certificates, the signer's first.
    pub chain: Vec<&'a str>,
    /// The protected headers, as JWS has them.
    pub headers: Value,
    /// The descriptor of what is signed.
    pub target: Value,
    /// Without one, the envelope has no timestamp.
    pub stamper: Option<Stamper<'a>>,
}

impl<'a> Draft<'a> {
    /// Of the manifest that `target` describes, by the first of `chain`, whose key is on P-256.
    pub fn new(authority: &'a Authority, chain: &[&'a str], target: Value) -> Self {
        Self {
            authority,
            key: chain[0],
            chain: chain.to_vec(),
            headers: json!({"alg": "ES256", "cty": "application/vnd.cncf.notary.payload.v1+json",
                "crit": [SCHEME], SCHEME: "notary.x509", "io.cncf.notary.signingTime": in_hours(-24).to_string()}),
            target,
            stamper: None,
        }
    }

    /// Adds a header that a verifier must understand.
    pub fn with_critical(mut self, name: &str, value: impl ToString) -> Self {
        self.headers[name] = value.to_string().into();
        self.headers["crit"]
            .as_array_mut()
            .unwrap()
            .push(name.into());
        self
    }

    fn payload(&self) -> Vec<u8> {
        json!({"targetArtifact": self.target}).to_string().into()
    }

    fn certificates(&self) -> impl Iterator<Item = Vec<u8>> {
        (self.chain.iter()).map(|name| self.authority.der(&format!("{name}.crt")))
    }

    fn sign(&self, message: &[u8]) -> Vec<u8> {
        let (family, bits) = self.headers["alg"].as_str().unwrap().split_at(2);
        let digest = format!("-digest sha{bits}");
        if family == "PS" {
            let pss = "-pkeyopt rsa_padding_mode:pss -pkeyopt rsa_pss_saltlen:digest";
            return self
                .authority
                .sign_with(self.key, &format!("{digest} {pss}"), message);
        }
        let width = if bits == "512" {
            66
        } else {
            bits.parse::<usize>().unwrap() / 8
        };
        let der = self.authority.sign_with(self.key, &digest, message);
        let numbers = <[UintRef<'_>; 2]>::from_der(&der).unwrap();
        let padded = |number: UintRef<'_>| {
            [&vec![0; width - number.as_bytes().len()], number.as_bytes()].concat()
        };
        numbers.map(padded).concat()
    }

    /// The layer of the type `application/jose+json`.
    pub fn jws(&self) -> Vec<u8> {
        let protected = BASE64_URL_SAFE_NO_PAD.encode(self.headers.to_string());
        let payload = BASE64_URL_SAFE_NO_PAD.encode(self.payload());
        let signature = self.sign(format!("{protected}.{payload}").as_bytes());
        let mut header = json!({"x5c": self.certificates().map(base64).collect::<Vec<_>>()});
        if let Some(stamper) = self.stamper {
            header[TIMESTAMP] = base64(stamper(&signature)).into();
        }
        let signature = BASE64_URL_SAFE_NO_PAD.encode(signature);
        let jws = json!({"protected": protected, "payload": payload, "header": header, "signature": signature});
        jws.to_string().into()
    }

    /// The layer of the type `application/cose`.
    pub fn cose(&self) -> Vec<u8> {
        let text = |value: &Value| Cbor::Text(value.as_str().unwrap().into());
        let header = |(name, value): (&String, &Value)| match (
            name.as_str(),
            value.as_str().map(str::parse::<Timestamp>),
        ) {
            ("alg", _) => {
                let names = ["ES256", "ES384", "ES512", "PS256", "PS384", "PS512"];
                let index = names.iter().position(|it| value == it).unwrap();
                (
                    Cbor::Integer(1),
                    Cbor::Integer([-7, -35, -36, -37, -38, -39][index]),
                )
            }
            ("crit", _) => (
                Cbor::Integer(2),
                Cbor::Array(value.as_array().unwrap().iter().map(text).collect()),
            ),
            ("cty", _) => (Cbor::Integer(3), text(value)),
            (_, Some(Ok(time))) => (
                Cbor::Text(name.clone()),
                Cbor::Tag(1, Cbor::Integer(time.as_second().into()).into()),
            ),
            _ => (Cbor::Text(name.clone()), text(value)),
        };
        let headers = self.headers.as_object().unwrap().iter().map(header);
        let protected = Cbor::Bytes(encode(Cbor::Map(headers.collect())));
        let payload = Cbor::Bytes(self.payload());
        let signed = vec![
            Cbor::Text("Signature1".into()),
            protected.clone(),
            Cbor::Bytes(vec![]),
            payload.clone(),
        ];
        let signature = self.sign(&encode(Cbor::Array(signed)));
        let mut unprotected = vec![(
            Cbor::Integer(33),
            Cbor::Array(self.certificates().map(Cbor::Bytes).collect()),
        )];
        if let Some(stamper) = self.stamper {
            unprotected.push((
                Cbor::Text(TIMESTAMP.into()),
                Cbor::Bytes(stamper(&signature)),
            ));
        }
        let parts = vec![
            protected,
            Cbor::Map(unprotected),
            payload,
            Cbor::Bytes(signature),
        ];
        encode(Cbor::Tag(18, Cbor::Array(parts).into()))
    }
}

fn encode(value: Cbor) -> Vec<u8> {
    let mut writer = BufWriter::new(Vec::new());
    value.encode(&mut writer).unwrap();
    writer.into_inner()
}
