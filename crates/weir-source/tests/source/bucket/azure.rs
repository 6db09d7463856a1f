//! Azure Blob Storage, on Azurite.

use std::sync::LazyLock;

use anyhow::Result;
use weir_e2e::bucket::{Azurite, Entra};
use weir_e2e::net::{Certificates, Front, Gate};
use weir_source::bucket::{Provider, Source};

use super::{Bed, follows_changes, trusting, with_entries};
use crate::{assert_fails, data, paths};

/// One server for all tests, each of which has a container of its own.
#[allow(clippy::unwrap_used)]
static AZURITE: LazyLock<Azurite> = LazyLock::new(|| Azurite::start().unwrap());

fn container(name: &str, keys: &[&str]) -> Result<(Source, Front)> {
    AZURITE.create(name)?;
    for key in keys {
        AZURITE.put(name, key, *key)?;
    }
    let front = Front::http(AZURITE.address(), Gate::Open)?;
    let url = format!("http://{}/{}", front.address(), Azurite::ACCOUNT);
    let mut source = Source::new(Provider::Azure, url, name);
    source.secret = Some(data([("accountKey", Azurite::key() + "\n")]));
    Ok((source, front))
}

#[test]
fn a_container_is_followed_with_a_shared_key_or_a_signature() -> Result<()> {
    let sas = data([("sasKey", format!("?{}", Azurite::sas("rl")))]);
    for (name, secret) in [("by-key", None), ("by-signature", Some(sas))] {
        let (mut source, front) = container(name, &[])?;
        source.secret = secret.or(source.secret);
        let put = |key: &str, content: &str| AZURITE.put(name, key, content);
        follows_changes(&source, &front, put, |key| AZURITE.delete(name, key))?;
    }
    Ok(())
}

#[test]
fn a_listing_has_many_pages() -> Result<()> {
    let keys: Vec<_> = (0..1001)
        .map(|index| format!("{index:04} +.yaml"))
        .collect();
    let (mut source, _front) =
        container("pages", &Vec::from_iter(keys.iter().map(String::as_str)))?;
    source.ignore = "*\n!0000*\n!0999*\n!1000*".into();
    let content = Bed::new()?.fetch(&source)?;
    assert_eq!(
        paths(&content.snapshot)?,
        "0000 +.yaml 0999 +.yaml 1000 +.yaml"
    );
    Ok(())
}

#[test]
fn a_secret_that_will_not_do_is_explained_and_not_quoted() -> Result<()> {
    let (bed, (mut source, front)) = (Bed::new()?, container("refusals", &["a.yaml"])?);
    let wrong = with_entries(&source, &[("accountKey", b"d3Jvbmc=")]);
    assert_fails!(bed.fetch(&wrong), Refused, "403");
    let mut listing_only = source.clone();
    listing_only.secret = Some(data([("sasKey", Azurite::sas("l"))]));
    let error = assert_fails!(
        bed.fetch(&listing_only),
        Refused,
        "AuthorizationPermissionMismatch"
    );
    assert!(!error.to_string().contains("sig="), "{error}");
    front.take_requests();

    let with = |entries: &[(&str, &[u8])]| bed.fetch(&with_entries(&source, entries));
    assert_fails!(
        with(&[("accountKey", b"!")]),
        InvalidCredentials,
        "not base64"
    );
    assert_fails!(
        with(&[("accountKey", b"")]),
        InvalidCredentials,
        "must have 'accountKey'"
    );
    assert_fails!(
        with(&[("clientId", b"managed")]),
        InvalidCredentials,
        "must name a Secret with"
    );
    source.secret = None;
    assert_fails!(
        bed.fetch(&source),
        InvalidCredentials,
        "must name a Secret with"
    );
    assert_eq!(front.take_requests(), [""; 0]);
    Ok(())
}

fn behind_entra(name: &str) -> Result<(Source, Entra)> {
    let ((mut source, _), certificates) =
        (container(name, &["a.yaml"])?, Certificates::generate()?);
    let entra = Entra::start(&AZURITE, &certificates)?;
    source.endpoint = entra.storage_url();
    (source.secret, source.cert_secret) = (Some(data(entra.secret())), trusting(&certificates));
    Ok((source, entra))
}

#[test]
fn a_client_secret_gives_a_token_that_is_kept_and_goes_only_over_tls() -> Result<()> {
    let (bed, (source, entra)) = (Bed::new()?, behind_entra("by-secret")?);
    let mut right = with_entries(
        &source,
        &[("clientSecret", Entra::CLIENT_SECRET.as_bytes())],
    );
    let revision = bed.fetch(&right)?.revision;
    assert!(bed.is_at(&right, &revision)?);
    assert_eq!(entra.take_logins().len(), 1);

    let wrong = with_entries(&source, &[("clientSecret", b"mistyped")]);
    let error = assert_fails!(
        bed.fetch(&wrong),
        InvalidCredentials,
        "invalid_client (AADSTS7000215)"
    );
    assert!(!error.to_string().contains("mistyped"), "{error}");
    let plain = AZURITE.url();
    let with = |key, value: &str| bed.fetch(&with_entries(&right, &[(key, value.as_bytes())]));
    assert_fails!(
        with("authorityHost", &plain),
        InvalidCredentials,
        "must be an https:// URL"
    );
    assert_fails!(
        with("tenantId", "../other"),
        InvalidCredentials,
        "'tenantId'"
    );
    right.endpoint = plain;
    assert_fails!(bed.fetch(&right), InvalidUrl, "must be https://");
    Ok(())
}

#[test]
fn a_client_certificate_is_read_from_pem_and_from_pkcs_12() -> Result<()> {
    let (bed, (source, entra)) = (Bed::new()?, behind_entra("by-certificate")?);
    let with = |file: &[u8], password: &str, chain: &str| {
        let entries = [
            ("clientCertificate", file),
            ("clientCertificatePassword", password.as_bytes()),
            ("clientCertificateSendChain", chain.as_bytes()),
        ];
        bed.fetch(&with_entries(&source, &entries))
    };
    let pki = &entra.pki;
    pki.issue("other", "P-256", "")?;
    let pem = pki.read("other.crt")? + &pki.read("client.key")? + &pki.read("client.crt")?;
    with(pem.replace('\n', "\r\n").as_bytes(), "", "")?;
    with(pem.as_bytes(), "", "True")?;
    let chains = entra
        .take_logins()
        .into_iter()
        .map(|it| it["x5c"].as_array().map(Vec::len));
    assert_eq!(Vec::from_iter(chains), [None, Some(2)]);
    assert_fails!(
        with(pki.read("client.key")?.as_bytes(), "", ""),
        InvalidCredentials,
        "no certificate for its key"
    );

    for (password, options) in [
        ("sésame", ""),
        ("sésame", "-legacy"),
        ("", "-keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES"),
        ("", "-keypbe NONE -certpbe NONE"),
    ] {
        pki.openssl(&format!(
            "pkcs12 -export -in client.crt -inkey client.key -certfile other.crt -out client.pfx \
             -passout pass:{password} {options}"
        ))?;
        let file = std::fs::read(pki.path("client.pfx"))?;
        assert_eq!(
            with(&file, &format!("{password}\n"), "")?.files,
            1,
            "{options}"
        );
        if !password.is_empty() {
            assert_fails!(
                with(&file, "wrong", ""),
                InvalidCredentials,
                "'clientCertificatePassword' opens"
            );
        }
    }
    Ok(())
}
