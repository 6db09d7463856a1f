//! Google Cloud Storage, on a mock. Unlike MinIO, it lets any text be a key.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use weir_e2e::bucket::GoogleStorage;
use weir_e2e::net::{Certificates, Response};
use weir_source::Limits;
use weir_source::bucket::{Provider, Source};

use super::{Bed, follows_changes, revision, trusting, with_entries};
use crate::{assert_fails, data, paths};

fn bucket() -> Result<(Source, GoogleStorage)> {
    let certificates = Certificates::generate()?;
    let google = GoogleStorage::start(&certificates)?;
    let mut source = Source::new(Provider::Gcp, "ignored", GoogleStorage::BUCKET);
    source.google_api = Some(google.url());
    (source.secret, source.cert_secret) = (Some(data(google.secret())), trusting(&certificates));
    Ok((source, google))
}

#[test]
fn a_bucket_is_followed() -> Result<()> {
    let (source, google) = bucket()?;
    let delete = |key: &str| {
        google.delete(key);
        Ok(())
    };
    follows_changes(
        &source,
        &google.front,
        |key, content| Ok(google.put(key, content)),
        delete,
    )
}

#[test]
fn a_token_is_kept_until_it_is_refused() -> Result<()> {
    let (bed, (source, google)) = (Bed::new()?, bucket()?);
    let logins = || {
        google
            .front
            .take_requests()
            .iter()
            .filter(|it| it.starts_with("POST"))
            .count()
    };
    bed.fetch(&source)?;
    bed.fetch(&source)?;
    assert_eq!(logins(), 1);
    google.revoke_token();
    bed.fetch(&source)?;
    assert_eq!(logins(), 1);
    Ok(())
}

#[test]
fn only_a_service_accounts_key_is_used() -> Result<()> {
    let (bed, (mut source, google)) = (Bed::new()?, bucket()?);
    let key = &google.secret()["serviceaccount"];
    let with = |key: &[u8]| bed.fetch(&with_entries(&source, &[("serviceaccount", key)]));
    let changed = |from, to| with(key.replace(from, to).as_bytes());
    assert_fails!(
        changed("service_account", "external_account"),
        InvalidCredentials,
        "type 'service_account'"
    );
    assert_fails!(
        changed("https://", "http://"),
        InvalidCredentials,
        "'token_uri' must be"
    );
    assert_fails!(
        changed("BEGIN", "START"),
        InvalidCredentials,
        "'private_key' holds no PEM"
    );
    assert_fails!(
        with(b"{"),
        InvalidCredentials,
        "not a JSON key file, at line 1 column 1"
    );
    assert_eq!(google.front.take_requests(), [""; 0]);
    assert_fails!(
        changed("reader@", "other@"),
        InvalidCredentials,
        "refused: invalid_grant"
    );
    let utf16: Vec<_> = format!("\u{feff}{key}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    with(&utf16)?;
    source.secret = None;
    assert_fails!(
        bed.fetch(&source),
        InvalidCredentials,
        "must name a Secret with"
    );
    Ok(())
}

#[test]
fn keys_become_paths_only_where_that_is_safe_and_unambiguous() -> Result<()> {
    let (bed, (mut source, google)) = (Bed::new()?, bucket()?);
    let objects = [("/a//b.yaml", "b"), ("folder", ""), ("folder/c.yaml", "c")];
    let etags = objects.map(|(key, content)| (key, google.put(key, content)));
    let content = bed.fetch(&source)?;
    assert_eq!(paths(&content.snapshot)?, "a/b.yaml folder/c.yaml");
    assert_eq!(content.revision, revision(&etags.into()));

    for (key, cause) in [
        ("../up.yaml", "'../up.yaml' has a name that is no safe path"),
        ("a/./b.yaml", "no safe path"),
        ("a\0", "no safe path"),
        ("a/b.yaml", "two objects have the path 'a/b.yaml'"),
        ("a", "'a' is both a file and a folder"),
    ] {
        google.put(key, "other");
        assert_fails!(bed.fetch(&source), InvalidPath, cause);
        google.delete(key);
    }
    let deep = "a/".repeat(300) + "b";
    google.put(&deep, "");
    assert_fails!(bed.fetch(&source), TooLarge, "nested deeper");
    google.delete(&deep);
    google.put("../up.yaml", "");
    source.ignore = "up.yaml".into();
    assert_eq!(bed.fetch(&source)?.revision, content.revision);
    Ok(())
}

#[test]
fn an_object_that_is_replaced_meanwhile_is_listed_again() -> Result<()> {
    let (source, google) = bucket()?;
    let (google, is_replaced) = (Arc::new(google), AtomicBool::new(false));
    google.put("a.yaml", "old");
    let server = Arc::downgrade(&google);
    google.front.intercept(move |request| {
        if request.target.contains("a.yaml") && !is_replaced.swap(true, SeqCst) {
            server.upgrade()?.put("a.yaml", "newer");
        }
        None
    });
    let bed = Bed::new()?;
    let content = bed.fetch(&source)?;
    assert_eq!(content.snapshot.read("a.yaml")?, b"newer");
    assert!(bed.is_at(&source, &content.revision)?);
    Ok(())
}

#[test]
fn an_object_that_is_stored_zipped_is_unzipped_within_the_limit() -> Result<()> {
    let (source, google) = bucket()?;
    let (text, mut zipped) = (
        "a: b\n".repeat(100_000),
        GzEncoder::new(Vec::new(), Compression::fast()),
    );
    zipped.write_all(text.as_bytes())?;
    let zipped = zipped.finish()?;
    google.put("a.yaml", zipped.clone());
    let serve = |body: &[u8], header: &str| {
        let response = Response::new(200, body).with_header(header, "gzip");
        google
            .front
            .intercept(move |it| it.target.contains("a.yaml").then(|| response.clone()));
    };
    let small = Limits {
        snapshot_bytes: 100_000,
        ..Limits::default()
    };
    for (body, header) in [
        (text.as_bytes(), "x-goog-stored-content-encoding"),
        (&zipped, "content-encoding"),
    ] {
        serve(body, header);
        assert_eq!(
            Bed::new()?.fetch(&source)?.snapshot.read("a.yaml")?,
            text.as_bytes()
        );
        assert_fails!(
            Bed::within(small)?.fetch(&source),
            TooLarge,
            "snapshot size limit"
        );
    }
    serve(&zipped[..zipped.len() / 2], "content-encoding");
    assert_fails!(Bed::new()?.fetch(&source), InvalidData, "not valid gzip");
    Ok(())
}
