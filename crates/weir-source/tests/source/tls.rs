//! The certificates that Go accepts, and those that it does not, against OpenSSL.

use anyhow::{Context, Result};
use weir_e2e::net::Pki;
use weir_source::{Checkout, Error};

use crate::{Bed, assert_fails, data};

const AUTHORITY: &str = "-addext basicConstraints=critical,CA:TRUE";
const NO_AUTHORITY: &str = "-addext basicConstraints=CA:FALSE";
const HERE: &str = "-addext subjectAltName=IP:127.0.0.1";
const BY_CA: &str = "-CA ca.crt -CAkey ca.key";

struct Host {
    bed: Bed,
    pki: Pki,
}

impl Host {
    /// With the authority `ca`.
    fn new(curve: &str) -> Result<Self> {
        let (bed, pki) = (Bed::new()?, Pki::new()?);
        bed.repo.commit("First")?;
        pki.issue("ca", curve, AUTHORITY)?;
        Ok(Self { bed, pki })
    }

    /// Fetches from a server that presents `server`. `files` are the Secret's `ca.crt`, and
    /// optionally its `tls.crt` and `tls.key`.
    fn fetch(&self, options: &str, files: &[&str]) -> Result<Result<Checkout, Error>> {
        let front = self.pki.front(self.bed.server.port(), "server", options)?;
        let texts = files.iter().map(|file| self.pki.read(file));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        Ok(self.bed.fetch_with(|source| {
            source.url = format!("https://{}/app.git", front.address());
            source.secret = Some(data(
                ["ca.crt", "tls.crt", "tls.key"].into_iter().zip(texts),
            ));
        }))
    }
}

#[test]
fn a_certificate_is_trusted_by_itself_or_its_issuer_and_checked_either_way() -> Result<()> {
    let host = Host::new("P-256")?;
    host.pki.issue("other", "P-256", AUTHORITY)?;
    for (kind, trusted) in [
        (AUTHORITY.to_owned(), "server.crt"),
        (NO_AUTHORITY.to_owned(), "server.crt"),
        (format!("{BY_CA} {NO_AUTHORITY}"), "server.crt"),
        (format!("{BY_CA} {AUTHORITY}"), "ca.crt"),
    ] {
        let fetch = |options: &str, trusted| {
            host.pki
                .issue("server", "P-256", &format!("{kind} {options}"))?;
            host.fetch("", &[trusted])
        };
        fetch(HERE, trusted)?.with_context(|| kind.clone())?;
        assert_fails!(fetch(HERE, "other.crt")?, Unreachable, "UnknownIssuer");
        let elsewhere = fetch("-addext subjectAltName=DNS:example.com", trusted)?;
        assert_fails!(elsewhere, Unreachable, "not valid for name");
        for (flaw, complaint) in [
            (
                "-not_before 20200101000000Z -not_after 20210101000000Z",
                "Expired",
            ),
            (
                "-not_before 21000101000000Z -not_after 21010101000000Z",
                "NotValidYet",
            ),
            ("-addext extendedKeyUsage=clientAuth", "InvalidPurpose"),
            ("-addext 1.2.3.4=critical,ASN1:NULL", "CriticalExtension"),
        ] {
            assert_fails!(
                fetch(&format!("{HERE} {flaw}"), trusted)?,
                Unreachable,
                complaint
            );
        }
    }
    Ok(())
}

#[test]
fn an_issuer_vouches_only_with_its_key_and_within_its_constraints() -> Result<()> {
    let host = Host::new("P-256")?;
    let constrained =
        format!("{AUTHORITY} -addext nameConstraints=permitted;IP:10.0.0.0/255.0.0.0");
    for kind in [AUTHORITY, NO_AUTHORITY] {
        let server = format!("{BY_CA} {HERE} {kind}");
        for issuer in [&constrained, NO_AUTHORITY, AUTHORITY] {
            host.pki.issue("ca", "P-256", issuer)?;
            host.pki.issue("server", "P-256", &server)?;
            if issuer == AUTHORITY {
                // The same name, with another key.
                host.pki.issue("ca", "P-256", issuer)?;
            }
            assert_fails!(
                host.fetch("", &["ca.crt"])?,
                Unreachable,
                "invalid peer certificate"
            );
        }
    }
    Ok(())
}

#[test]
fn each_curve_goes_with_each_hash_and_version() -> Result<()> {
    for (curve, hash, options) in [
        ("P-521", "-sha256", ""),
        ("P-521", "-sha384", "tls1.2"),
        ("P-521", "-sha512", "only-p521"),
        ("P-521", "-sha512", "only-p521 tls1.2"),
        ("P-384", "-sha512", ""),
        ("P-256", "-sha512", "tls1.2"),
    ] {
        let host = Host::new(curve)?;
        host.pki
            .issue("server", curve, &format!("{BY_CA} {HERE} {hash}"))?;
        let fetched = host.fetch(options, &["ca.crt"])?;
        fetched.with_context(|| format!("{curve} {hash} {options}"))?;
        host.pki.issue("ca", curve, AUTHORITY)?;
        assert_fails!(
            host.fetch(options, &["ca.crt"])?,
            Unreachable,
            "BadSignature"
        );
    }
    Ok(())
}

#[test]
fn a_client_certificate_may_be_of_version_1_and_on_p521() -> Result<()> {
    let host = Host::new("P-256")?;
    host.pki
        .issue("server", "P-256", &format!("{BY_CA} {HERE}"))?;
    for curve in ["P-256", "P-521"] {
        host.pki.issue_version_1("client", curve, "ca")?;
        host.pki.openssl("ec -in client.key -out sec1.key")?;
        for (options, key) in [
            ("clients=ca", "client.key"),
            ("clients=ca tls1.2", "sec1.key"),
        ] {
            let fetched = host.fetch(options, &["ca.crt", "client.crt", key])?;
            fetched.with_context(|| format!("{curve} {options}"))?;
        }
        let mixed = host.fetch("clients=ca", &["ca.crt", "server.crt", "client.key"])?;
        assert_fails!(mixed, InvalidCredentials, "not that of the certificate");
    }
    Ok(())
}
