//! Requests for indexes and charts.

use std::io::Write;

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use weir_e2e::net::{Certificates, ClientCertificate, Front, Gate, Response};
use weir_e2e::registry::Registry;
use weir_source::helm_repo::Source;

use super::{Bed, index_of};
use crate::{assert_fails, data, sha256};

const PASSWORD: [(&str, &str); 2] = [("username", Front::USERNAME), ("password", Front::PASSWORD)];

#[test]
fn an_unchanged_index_is_not_sent_again_to_any_equal_source() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let first = bed.parse(index_of(&["version: 1.0.0"]))?;
    for key in ["repo", "other"] {
        assert_eq!(bed.open(key)?.index()?.revision(), first.revision());
    }
    assert_eq!(
        bed.parse(index_of(&["version: 2.0.0"]))?
            .find("app", "*")?
            .version,
        "2.0.0"
    );
    let expected = [200, 304, 304, 200].map(|status| format!("GET /index.yaml {status}"));
    assert_eq!(bed.front.take_requests(), expected);
    assert_eq!(first.find("app", "*")?.version, "1.0.0");
    Ok(())
}

#[test]
fn a_time_is_a_condition_only_once_its_second_is_over() -> Result<()> {
    const MODIFIED: &str = "Mon, 01 Jan 2024 00:00:00 GMT";
    for (date, status) in [(MODIFIED, "200"), ("Mon, 01 Jan 2024 00:00:01 GMT", "304")] {
        let bed = Bed::new(Gate::Open)?;
        bed.front.intercept(move |request| {
            Some(match request.header("if-modified-since") {
                MODIFIED => Response::new(304, ""),
                _ => Response::new(200, index_of(&[]))
                    .with_header("last-modified", MODIFIED)
                    .with_header("date", date),
            })
        });
        bed.open("repo")?.index()?;
        bed.open("repo")?.index()?;
        assert!(bed.front.take_requests()[1].ends_with(status));
    }
    Ok(())
}

#[test]
fn a_compressed_index_has_the_revision_and_the_limit_of_its_plain_bytes() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let fetch = |plain: &str, cut: usize| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(plain.as_bytes()).unwrap();
        let body = encoder.finish().unwrap();
        let response =
            Response::new(200, &body[..body.len() - cut]).with_header("content-encoding", "gzip");
        bed.front.intercept(move |request| {
            (request.header("accept-encoding") == "gzip").then(|| response.clone())
        });
        bed.open("repo")?.index()
    };
    let plain = index_of(&["version: 1.0.0"]);
    assert_eq!(fetch(&plain, 0)?.revision(), sha256(&plain));
    assert_fails!(fetch(&plain, 9), InvalidData, "not valid gzip");
    assert_fails!(
        fetch(&" ".repeat(3 << 20), 0),
        TooLarge,
        "index size limit of 2 MiB"
    );
    Ok(())
}

#[test]
fn a_chart_is_checked_against_its_digest_and_then_shared() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let listed = format!(
        "version: 1.0.0, urls: [a.tgz, unused], digest: {}",
        &sha256("genuine")[7..]
    );
    let index = bed.parse(index_of(&[
        &listed,
        "version: 2.0.0, urls: [a.tgz], digest: none",
        "version: 3.0.0",
    ]))?;
    let pull = |key, version| {
        bed.open(key)?
            .chart(&index.find("app", version)?)?
            .read(100)
    };
    bed.repo.put("a.tgz", "changed")?;
    assert_fails!(
        pull("a", "1.0.0"),
        DigestMismatch,
        "not what the index lists"
    );
    assert_eq!(pull("c", "2.0.0")?, b"changed");
    bed.repo.put("a.tgz", "genuine")?;
    assert_eq!(pull("a", "1.0.0")?, b"genuine");
    assert_eq!(pull("c", "2.0.0")?, b"genuine");
    bed.repo.put("a.tgz", [0; 10_001])?;
    assert_eq!(pull("b", "1.0.0")?, b"genuine");
    assert_fails!(pull("c", "2.0.0"), TooLarge, "chart size limit");
    assert_fails!(pull("c", "3.0.0"), InvalidData, "no downloadable URLs");
    Ok(())
}

#[test]
fn a_password_and_a_query_stay_with_the_repository() -> Result<()> {
    let bed = Bed::new(Gate::Basic)?;
    let elsewhere = Front::http(bed.repo.address(), Gate::Basic)?;
    let own = format!(
        "version: 1.0.0, urls: [a.tgz], digest: '{}'",
        sha256("chart")
    );
    let foreign = format!(
        "version: 2.0.0, urls: ['http://{}/sub/a.tgz']",
        elsewhere.address()
    );
    bed.repo
        .put("sub/index.yaml", index_of(&[&own, &foreign]))?;
    bed.repo.put("sub/a.tgz", "chart")?;
    let mut source = Source::new(format!("http://{}/sub?key=hunter3", bed.front.address()));
    let anonymous = bed.cache.helm_repository("anonymous", &source)?;
    source.secret = Some(data(PASSWORD));
    let repository = bed.cache.helm_repository("repo", &source)?;
    let index = repository.index()?;
    let (own, foreign) = (index.find("app", "1.x")?, index.find("app", "2.x")?);
    repository.chart(&own)?;
    assert_eq!(
        bed.front.take_requests(),
        [
            "GET /sub/index.yaml?key=hunter3 200",
            "GET /sub/a.tgz?key=hunter3 200"
        ]
    );
    assert_fails!(anonymous.chart(&own), Refused, "authentication required");
    let error = assert_fails!(anonymous.index(), Refused, "authentication required");
    assert!(!error.to_string().contains("hunter"), "{error}");

    assert_fails!(
        repository.chart(&foreign),
        Refused,
        "authentication required"
    );
    source.pass_credentials = true;
    bed.cache
        .helm_repository("repo", &source)?
        .chart(&foreign)?;
    assert_eq!(
        elsewhere.take_requests(),
        ["GET /sub/a.tgz 401", "GET /sub/a.tgz 200"]
    );

    let in_url = Source::new(source.url.replace("//", "//robot:hunter2%3A%40%C3%A9@"));
    let repository = bed.cache.helm_repository("repo", &in_url)?;
    repository.chart(&repository.index()?.find("app", "1.x")?)?;
    Ok(())
}

#[test]
fn tls_files_come_from_either_secret() -> Result<()> {
    let (bed, pem) = (Bed::new(Gate::Open)?, Certificates::generate()?);
    bed.repo.put("index.yaml", index_of(&[]))?;
    let front = Front::https(
        bed.repo.address(),
        Gate::Open,
        &pem,
        ClientCertificate::Required,
    )?;
    let fetch = |secret, cert_secret| {
        let source = Source {
            secret,
            cert_secret,
            ..Source::new(format!("https://{}/", front.address()))
        };
        bed.cache.helm_repository("repo", &source)?.index()
    };
    let files = |names: [&str; 3]| {
        Some(data(names.into_iter().zip([
            &pem.authority,
            &pem.certificate,
            &pem.key,
        ])))
    };
    fetch(None, files(["ca.crt", "tls.crt", "tls.key"]))?;
    fetch(files(["caFile", "certFile", "keyFile"]), None)?;
    assert_fails!(fetch(None, None), Unreachable, "UnknownIssuer");
    Ok(())
}

#[test]
fn an_entry_may_be_in_a_registry() -> Result<()> {
    let (bed, registry) = (Bed::new(Gate::Open)?, Registry::start()?);
    let package = bed.repo.package("app", "1.0.0+a", &[])?;
    registry.push_chart("charts", &package)?;
    let (bytes, guarded) = (
        std::fs::read(package)?,
        Front::http(registry.address(), Gate::Basic)?,
    );
    let pull = |url: &str, more: &str, pass_credentials| {
        let entry = format!("version: 1.0.0+a, urls: ['{url}'], {more}");
        bed.repo.put("index.yaml", index_of(&[&entry]))?;
        let source = Source {
            secret: Some(crate::data([
                ("username", Front::USERNAME),
                ("password", Front::PASSWORD),
            ])),
            pass_credentials,
            ..bed.source()
        };
        bed.cache.forget("repo");
        let repository = bed.cache.helm_repository("repo", &source)?;
        anyhow::Ok(repository.chart(&repository.index()?.find("app", "*")?))
    };
    let url = registry.url("charts/app");
    let digest = pull(&url, "", false)??.digest().to_owned();
    let tagged = pull(
        &format!("{url}:1.0.0_a"),
        &format!("digest: '{digest}'"),
        false,
    )??;
    assert_eq!(tagged.read(tagged.size())?, bytes);
    let other = format!("digest: {}", "a".repeat(64));
    assert_fails!(
        pull(&url, &other, false)?,
        DigestMismatch,
        "not what the index lists"
    );

    let url = format!("oci://{}/charts/app", guarded.address());
    assert_fails!(pull(&url, "", false)?, Refused, "authentication required");
    assert_eq!(pull(&url, "", true)??.digest(), digest);
    Ok(())
}
