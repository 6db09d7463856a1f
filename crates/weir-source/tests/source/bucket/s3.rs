//! S3, on MinIO.

use std::sync::{LazyLock, Mutex};

use anyhow::Result;
use weir_e2e::bucket::{LdapSts, Minio};
use weir_e2e::net::{Certificates, ClientCertificate, Front, Gate, Proxy};
use weir_source::bucket::{Provider, Source, Sts, StsProvider};

use super::{Bed, downloads, follows_changes, revision, trusting, with_entries};
use crate::{assert_fails, data, paths};

/// One server for all tests, each of which has a bucket of its own.
#[allow(clippy::unwrap_used)]
pub(super) static MINIO: LazyLock<Minio> = LazyLock::new(|| Minio::start().unwrap());

/// A new bucket with these objects, each of which holds its key.
pub(super) fn bucket(keys: &[&str]) -> Result<(Source, Front)> {
    static COUNT: Mutex<u32> = Mutex::new(0);
    let name = {
        let mut count = weir_auth::lock(&COUNT);
        *count += 1;
        format!("bucket-{count}")
    };
    MINIO.create(&name)?;
    for key in keys {
        MINIO.put(&name, key, *key)?;
    }
    let front = Front::http(MINIO.address(), Gate::Open)?;
    let mut source = Source::new(Provider::Generic, front.address().to_string(), name);
    source.insecure = true;
    source.secret = Some(data(MINIO.secret()));
    Ok((source, front))
}

#[test]
fn a_bucket_is_followed() -> Result<()> {
    let (source, front) = bucket(&[])?;
    let put = |key: &str, content: &str| MINIO.put(&source.bucket, key, content);
    follows_changes(&source, &front, put, |key| {
        MINIO.delete(&source.bucket, key)
    })
}

#[test]
fn the_region_is_looked_up_once_unless_it_is_given() -> Result<()> {
    let (bed, (mut source, front)) = (Bed::new()?, bucket(&["a.yaml"])?);
    let revision = bed.fetch(&source)?.revision;
    assert!(front.take_requests()[0].contains("?location="));
    assert!(bed.is_at(&source, &revision)?);
    assert_eq!(front.take_requests().len(), 2);

    (source.provider, source.region) = (Provider::Aws, Minio::REGION.into());
    assert!(bed.is_at(&source, &revision)?);
    assert!(!front.take_requests().concat().contains("?location="));
    source.region = "us-west-2".into();
    assert_fails!(
        bed.fetch(&source),
        InvalidData,
        "its region is 'eu-north-7'"
    );
    Ok(())
}

#[test]
fn a_listing_has_many_pages() -> Result<()> {
    let (bed, (mut source, _)) = (Bed::new()?, bucket(&[])?);
    let keys: Vec<_> = (0..1001)
        .map(|index| format!("{}/{index} +.yaml", index % 7))
        .collect();
    let put = |key| Ok((key, MINIO.put(&source.bucket, key, key)?));
    let etags = keys
        .iter()
        .map(String::as_str)
        .map(put)
        .collect::<Result<_>>()?;
    source.endpoint = MINIO.address().to_string();
    let content = bed.fetch(&source)?;
    assert_eq!((content.revision, content.files), (revision(&etags), 1001));
    assert!(
        crate::files(&content.snapshot)?
            .iter()
            .all(|(path, text)| path == text)
    );
    Ok(())
}

#[test]
fn only_the_roots_ignore_file_and_the_spec_decide_what_is_left_out() -> Result<()> {
    let keys = [
        "a.png",
        ".git/config",
        "docs/a.yaml",
        "docs/keep.yaml",
        "app/docs",
        "app/a.md",
        "app/x/a.yaml",
    ];
    let (bed, (mut source, front)) = (Bed::new()?, bucket(&keys)?);
    MINIO.put(&source.bucket, "folder/", "")?;
    MINIO.put(&source.bucket, "app/.sourceignore", "*")?;
    MINIO.put(
        &source.bucket,
        ".sourceignore",
        "\u{feff}docs/\r\n*.md\r\n/x\r\n",
    )?;
    source.ignore = "# Later patterns win.\n!keep.yaml\napp/**/x/*.yaml".into();
    let content = bed.fetch(&source)?;
    let kept = ".git/config .sourceignore a.png app/.sourceignore app/docs docs/keep.yaml";
    assert_eq!((&*paths(&content.snapshot)?, content.files), (kept, 5));
    assert_eq!(downloads(&front), ["keep.yaml"]);
    Ok(())
}

#[test]
fn only_equal_sources_share_downloads() -> Result<()> {
    let (bed, (source, front)) = (Bed::new()?, bucket(&["a.yaml", "b.yaml"])?);
    std::thread::scope(|scope| {
        let (bed, source) = (&bed, &source);
        let fetch = |key| scope.spawn(move || bed.fetch_as(key, source).map(|it| it.files));
        for thread in ["one", "two", "three"].map(fetch) {
            assert_eq!(thread.join().unwrap(), Ok(2));
        }
    });
    assert_eq!(downloads(&front), ["a.yaml", "b.yaml"]);

    let guessed = with_entries(&source, &[("secretkey", b"guessed")]);
    let error = assert_fails!(
        bed.fetch_as("one", &guessed),
        Refused,
        "SignatureDoesNotMatch"
    );
    assert!(!error.to_string().contains("administrator"), "{error}");
    let mut anonymous = source.clone();
    anonymous.secret = None;
    assert_fails!(bed.fetch_as("four", &anonymous), Refused, "AccessDenied");
    MINIO.publish(&source.bucket)?;
    bed.fetch_as("four", &anonymous)?;
    assert_eq!(downloads(&front), ["a.yaml", "b.yaml"]);

    for key in ["one", "two", "three", "four"] {
        bed.cache.forget(key);
    }
    assert_eq!(
        bed.cache
            .held_memory()
            .load(std::sync::atomic::Ordering::Relaxed),
        0
    );
    Ok(())
}

#[test]
fn a_source_that_cannot_be_used_makes_no_request() -> Result<()> {
    let (bed, (source, front)) = (Bed::new()?, bucket(&[])?);
    let with = |edit: &dyn Fn(&mut Source)| {
        let mut source = source.clone();
        edit(&mut source);
        bed.fetch(&source)
    };
    assert_fails!(
        with(&|it| (it.provider, it.secret) = (Provider::Aws, None)),
        InvalidCredentials,
        "must name a Secret with"
    );
    assert_fails!(
        with(&|it| it.secret = Some(data([("accessKey", "a")]))),
        InvalidCredentials,
        "'accesskey' and"
    );
    assert_fails!(
        with(&|it| it.endpoint.insert_str(0, "http://")),
        InvalidUrl,
        "no scheme or path"
    );
    assert_fails!(
        with(&|it| it.endpoint.insert_str(0, "user@")),
        InvalidUrl,
        "no scheme or path"
    );
    assert_fails!(
        with(&|it| it.bucket += "/apps"),
        InvalidReference,
        "belongs in 'prefix'"
    );
    assert_fails!(
        with(&|it| it.region = "a.example/".into()),
        InvalidUrl,
        "is not a region"
    );
    assert_eq!(front.take_requests(), [""; 0]);
    let secret_key = format!("{}\r\n", MINIO.secret()["secretkey"]);
    bed.fetch(&with_entries(
        &source,
        &[("secretkey", secret_key.as_bytes())],
    ))?;
    Ok(())
}

#[test]
fn a_private_authority_a_client_certificate_and_a_proxy_are_used() -> Result<()> {
    let (bed, (mut source, _)) = (Bed::new()?, bucket(&["a.yaml"])?);
    let (certificates, proxy) = (Certificates::generate()?, Proxy::http()?);
    let front = Front::https(
        MINIO.address(),
        Gate::Open,
        &certificates,
        ClientCertificate::Required,
    )?;
    (source.endpoint, source.insecure) = (front.address().to_string(), false);
    assert_fails!(bed.fetch(&source), Unreachable, "certificate");
    source.cert_secret = Some(data([
        ("ca.crt", &certificates.authority),
        ("tls.crt", &certificates.certificate),
        ("tls.key", &certificates.key),
    ]));
    source.proxy_secret = Some(data(proxy.secret()));
    assert_eq!(bed.fetch(&source)?.files, 1);
    assert_eq!(proxy.connections(), front.take_requests().len());
    Ok(())
}

#[test]
fn an_ldap_login_gives_keys_that_are_kept() -> Result<()> {
    let (bed, (mut source, _front)) = (Bed::new()?, bucket(&["a.yaml"])?);
    let certificates = Certificates::generate()?;
    let server = LdapSts::start(&MINIO, &certificates)?;
    let mut sts = Sts {
        provider: StsProvider::Ldap,
        endpoint: server.url(),
        secret: Some(data(server.secret())),
        cert_secret: trusting(&certificates),
    };
    (source.secret, source.sts) = (None, Some(sts.clone()));
    let revision = bed.fetch(&source)?.revision;
    assert!(bed.is_at(&source, &revision)?);
    assert_eq!(server.logins(), 1);

    let mut wrong = server.secret();
    wrong.insert("password".into(), "wrong".into());
    sts.secret = Some(data(wrong));
    source.sts = Some(sts);
    assert_fails!(bed.fetch(&source), Refused, "STS: the login was refused");
    source.provider = Provider::Aws;
    assert_fails!(bed.fetch(&source), InvalidProvider, "STS provider");
    Ok(())
}
