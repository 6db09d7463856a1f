//! Keys, certificates and signatures, made by OpenSSL.

use std::sync::Arc;

use jiff::Timestamp;

use super::{in_hours, sha256};
use crate::net::Pki;

/// The options for an authority's certificate.
pub const CA: &str =
    "-addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign,cRLSign";
/// Those for a signer's.
pub const SIGNER: &str =
    "-addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=codeSigning";
/// Those for a timestamping authority's.
pub const STAMPER: &str =
    "-addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=critical,timeStamping";

/// A folder of `<name>.key` and `<name>.crt`.
#[derive(Clone)]
pub struct Authority(Arc<Pki>);

/// The options for a certificate that is valid between these hours from now.
pub fn lifetime(from: i64, until: i64) -> String {
    let [from, until] = [from, until].map(|hours| in_hours(hours).strftime("%Y%m%d%H%M%SZ"));
    format!("-not_before {from} -not_after {until}")
}

/// OpenSSL's options for a key of this kind.
fn algorithm(kind: &str) -> String {
    match kind.split_once('-') {
        // With more primes it is made much sooner, and its public half looks the same.
        Some(("RSA", bits @ ("3072" | "4096"))) => {
            format!("RSA -pkeyopt rsa_keygen_bits:{bits} -pkeyopt rsa_keygen_primes:3")
        }
        Some(("RSA", bits)) => format!("RSA -pkeyopt rsa_keygen_bits:{bits}"),
        Some(_) => format!("EC -pkeyopt ec_paramgen_curve:{kind}"),
        None => kind.into(),
    }
}

/// A value in DER.
pub fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    use x509_cert::der::{Any, Encode};
    Any::new(tag.try_into().unwrap(), content)
        .unwrap()
        .to_der()
        .unwrap()
}

#[allow(clippy::new_without_default, reason = "it makes a folder")]
impl Authority {
    /// An empty one.
    pub fn new() -> Self {
        Self(Arc::new(Pki::new().unwrap()))
    }

    /// Runs `openssl` in the folder.
    pub fn openssl(&self, arguments: &str) {
        self.0.openssl(arguments).unwrap();
    }

    /// The bytes of one of its files.
    pub fn read(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.0.path(file)).unwrap()
    }

    /// The text of one of its files.
    pub fn text(&self, file: &str) -> String {
        self.0.read(file).unwrap()
    }

    /// Writes one of its files.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path(file), content).unwrap();
    }

    /// Makes a key of `kind`, such as `P-256`, `RSA-2048` or `ED25519`, and `<name>.pub`.
    pub fn key(&self, name: &str, kind: &str) {
        let algorithm = algorithm(kind);
        self.openssl(&format!(
            "genpkey -algorithm {algorithm} -out {name}.key -outpubkey {name}.pub"
        ));
    }

    /// Makes a key and its certificate, which is self-signed if `issuer` is `name`. It is valid
    /// for a month either way, and its subject is `C=US, ST=WA, O=Example, CN=<name>`, unless
    /// `options` say otherwise.
    pub fn issue(&self, name: &str, kind: &str, issuer: &str, options: &str) {
        let by = match issuer == name {
            true => String::new(),
            false => format!("-CA {issuer}.crt -CAkey {issuer}.key"),
        };
        self.openssl(&format!(
            "req -config /dev/null -x509 -noenc -newkey {} -keyout {name}.key -out {name}.crt {by} {} \
             -subj /C=US/ST=WA/O=Example/CN={name} {options}",
            algorithm(kind),
            lifetime(-720, 720)
        ));
    }

    /// The content of a PEM file.
    pub fn der(&self, file: &str) -> Vec<u8> {
        pem::parse(self.read(file)).unwrap().into_contents()
    }

    /// Signs with `options` for `openssl pkeyutl`, such as `-digest sha256`.
    pub fn sign_with(&self, name: &str, options: &str, message: &[u8]) -> Vec<u8> {
        self.write("message", message);
        self.openssl(&format!(
            "pkeyutl -sign -rawin -inkey {name}.key -in message -out signature {options}"
        ));
        self.read("signature")
    }

    /// Signs the SHA-256 of `message`.
    pub fn sign(&self, name: &str, message: impl AsRef<[u8]>) -> Vec<u8> {
        self.sign_with(name, "-digest sha256", message.as_ref())
    }

    /// An RFC 3161 token by `name`, which says that `message` existed within a second of `time`.
    pub fn stamp(&self, name: &str, message: &[u8], time: Timestamp) -> Vec<u8> {
        let algorithm = der(0x30, &der(6, &[96, 134, 72, 1, 101, 3, 4, 2, 1]));
        let fields = [
            der(2, &[1]),
            der(6, &[42, 3, 4, 5]),
            der(0x30, &[algorithm, der(4, &sha256(message))].concat()),
            der(2, &[7]),
            der(0x18, time.strftime("%Y%m%d%H%M%SZ").to_string().as_bytes()),
            der(0x30, &der(2, &[1])),
        ];
        self.write("info", der(0x30, &fields.concat()));
        self.openssl(&format!(
            "cms -sign -binary -nodetach -cades -nosmimecap -md sha256 -in info -outform DER \
             -econtent_type id-smime-ct-TSTInfo -signer {name}.crt -inkey {name}.key -out token"
        ));
        self.read("token")
    }
}
