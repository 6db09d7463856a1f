use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value as Json, json};
use weir_chart::{Chart, File, HookEvent, Metadata, SetKind, Values};
use weir_release::{DeletePolicy, HookPhase, Record, RecordError, Status, StoredChart};

/// In the form of Helm 3, with two fields that no Helm knows yet.
const HELM_3: &str = include_str!("helm3.json");
/// The same record, as Helm 4 stores it.
const HELM_4: &str = include_str!("helm4.base64");
const DIGEST: &str = "sha256:b11eb456bde8bed3fdc373ea358f59283035616d20500ad480aa70023bdc1123";
const DIGEST_WITH_OCI: &str =
    "sha256:87dc7f5006a1eff1ec4e7add75f53240744ca93732bd6efc0b32c0ecf6efdd0e";

fn gzipped(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn decode(bytes: impl AsRef<[u8]>) -> Result<Record, RecordError> {
    Record::decode(BASE64_STANDARD.encode(bytes).as_bytes())
}

/// What a reader that knows only gzip finds in the first member.
fn as_helm_reads(record: &Record) -> Json {
    let bytes = BASE64_STANDARD.decode(record.encode().unwrap()).unwrap();
    let mut text = String::new();
    GzDecoder::new(&bytes[..])
        .read_to_string(&mut text)
        .unwrap();
    serde_json::from_str(&text).unwrap()
}

fn stored_again(record: &Record) -> Record {
    Record::decode(&record.encode().unwrap()).unwrap()
}

fn with_chart(files: Vec<(&str, Vec<u8>)>) -> Record {
    let file = |(path, data): (&str, Vec<u8>)| File {
        path: path.to_owned(),
        data: data.into(),
    };
    let metadata = Metadata::parse(b"{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    let chart = StoredChart::new(&Chart {
        metadata,
        lock: Some(Vec::new()),
        values: Values::parse(b"replicas: 1").unwrap(),
        files: files.into_iter().map(file).collect(),
        subcharts: Vec::new(),
    });
    Record {
        chart,
        ..decode(HELM_3).unwrap()
    }
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(bytes as u64);
    std::iter::repeat_with(|| random.u8(..))
        .take(bytes)
        .collect()
}

#[test]
fn every_form_of_a_record_has_helm_controllers_digest() {
    let plain = decode(HELM_3).unwrap();
    for record in [
        decode(gzipped(HELM_3.as_bytes())).unwrap(),
        Record::decode(HELM_4.as_bytes()).unwrap(),
        stored_again(&plain),
        stored_again(&stored_again(&plain)),
        plain,
    ] {
        assert_eq!(record.digest(""), DIGEST);
        assert!(record.verify_digest("sha256:abc", DIGEST_WITH_OCI));
        assert!(!record.verify_digest("", DIGEST_WITH_OCI));
    }
}

#[test]
fn reads_the_fields() {
    let record = decode(HELM_3).unwrap();
    assert_eq!(format!("{record:?}"), "team/app.v2 (deployed)");
    let first_deployed = record.info.first_deployed.unwrap();
    assert_eq!(first_deployed.to_string(), "2023-05-06T07:08:09.12+02:00");
    assert_eq!((record.info.deleted, record.apply_method), (None, None));
    assert_eq!(record.chart.metadata().version, "1.0.0");
    let hook = &record.hooks[0];
    assert_eq!(hook.events, [HookEvent::PreInstall, HookEvent::PreUpgrade]);
    assert_eq!(
        (hook.last_run.phase, hook.last_run.completed_at),
        (HookPhase::Failed, None)
    );
    let never = DeletePolicy::Other("never".to_owned());
    assert_eq!(hook.delete_policies, [DeletePolicy::HookSucceeded, never]);
}

#[test]
fn a_status_has_one_name_in_labels_and_in_the_record() {
    let names = "unknown deployed uninstalled superseded failed uninstalling pending-install pending-upgrade pending-rollback";
    for name in names.split(' ') {
        let status: Status = name.parse().unwrap();
        assert_eq!(
            (json!(status), status.is_pending()),
            (json!(name), name.starts_with("pending"))
        );
    }
    assert!("Deployed".parse::<Status>().is_err());
}

#[test]
fn only_a_run_of_the_tests_leaves_the_digest_as_it_is() {
    let mut record = decode(HELM_3).unwrap();
    record.hooks[1].last_run.phase = HookPhase::Succeeded;
    assert_eq!(record.digest(""), DIGEST);
    record.hooks[0].last_run.phase = HookPhase::Succeeded;
    assert_ne!(record.digest(""), DIGEST);
}

#[test]
fn the_digest_is_that_of_what_storage_gives_back() {
    let mut record = decode(HELM_3).unwrap();
    record
        .config
        .set("big=9007199254740993", SetKind::Typed)
        .unwrap();
    let stored = stored_again(&record);
    assert_eq!(stored.config, record.config.as_stored());
    assert_eq!(stored.digest(""), record.digest(""));
}

#[test]
fn a_changed_record_keeps_the_whole_chart() {
    let mut record = stored_again(&decode(HELM_3).unwrap());
    record.info.status = Status::Superseded;
    let (read, original) = (as_helm_reads(&record), HELM_3.parse::<Json>().unwrap());
    assert_eq!(read["chart"], original["chart"]);
    assert_eq!(read["info"]["status"], "superseded");
}

#[test]
fn stores_a_chart_as_helm_does() {
    let mut record = with_chart(vec![
        (
            "Chart.lock",
            b"{generated: last week, digest: 'sha256:0'}".into(),
        ),
        ("README.md", b"hi".into()),
        ("templates/a.yaml", b"{}".into()),
        ("values.schema.json", b"true".into()),
        ("values.yaml", b"replicas: 1".into()),
    ]);
    let version = "1.0.0+abc".to_owned();
    record.chart = (record.chart).with_metadata(Metadata {
        version,
        ..record.chart.metadata().clone()
    });
    let expected = json!({
        "metadata": {"apiVersion": "v2", "name": "app", "version": "1.0.0+abc"},
        "lock": {"generated": null, "digest": "sha256:0", "dependencies": []},
        "values": {"replicas": 1.0},
        "schema": "dHJ1ZQ==",
        "templates": [{"name": "templates/a.yaml", "data": "e30="}],
        "files": [{"name": "README.md", "data": "aGk="}],
    });
    assert_eq!(as_helm_reads(&record)["chart"], expected);
}

#[test]
fn gives_up_as_little_of_a_chart_as_makes_it_fit() {
    const LARGE: usize = 800 << 10;
    for (large, kept) in [
        (
            "files/big",
            &["lock", "metadata", "schema", "templates", "values"][..],
        ),
        (
            "templates/big.yaml",
            &["lock", "metadata", "schema", "values"],
        ),
        ("values.schema.json", &["lock", "metadata"]),
    ] {
        let record = with_chart(vec![(large, noise(LARGE))]);
        let read = as_helm_reads(&record);
        assert_eq!(
            Vec::from_iter(read["chart"].as_object().unwrap().keys()),
            kept
        );
        assert_eq!(stored_again(&record).digest(""), record.digest(""));
    }
}

#[test]
fn a_stored_record_that_grows_gives_up_its_files() {
    let mut record = stored_again(&with_chart(vec![("big", noise(700 << 10))]));
    assert!(as_helm_reads(&record)["chart"]["files"].is_array());
    record.info.notes = hex::encode(noise(100 << 10));
    assert!(as_helm_reads(&record)["chart"]["files"].is_null());
}

#[test]
fn refuses_what_it_could_not_store_or_read_back() {
    let mut record = decode(HELM_3).unwrap();
    record.manifest = hex::encode(noise(800 << 10));
    assert!(matches!(record.encode(), Err(RecordError::TooLarge(_))));

    record.manifest.clear();
    let nested =
        |depth| Values::parse(format!("a: {}{}", "[".repeat(depth), "]".repeat(depth)).as_bytes());
    record.config = nested(119).unwrap();
    assert_eq!(stored_again(&record).config, record.config);
    record.config = nested(120).unwrap();
    assert_eq!(record.encode(), Err(RecordError::TooDeep));
}

#[test]
fn a_damaged_record_is_never_read_as_another() {
    let record = decode(HELM_3).unwrap();
    let (bytes, whole) = (
        BASE64_STANDARD.decode(record.encode().unwrap()).unwrap(),
        as_helm_reads(&record),
    );
    for at in 0..bytes.len() {
        assert!(decode(&bytes[..at]).is_err(), "cut at {at}");
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        if let Ok(read) = decode(changed) {
            assert_eq!(as_helm_reads(&read), whole, "changed at {at}");
        }
    }
}

#[test]
fn says_why_a_record_is_unreadable_and_quotes_nothing() {
    assert_eq!(Record::decode(b"*").unwrap_err(), RecordError::Base64);
    assert_eq!(
        decode(r#"{"config":"hunter2"}"#).unwrap_err().to_string(),
        "the release's record is not in Helm's format, from column 19 of its JSON"
    );
    let huge = gzipped(&vec![b' '; 1 << 20]).repeat(129);
    assert_eq!(decode(huge).unwrap_err(), RecordError::TooLargeUnpacked);
}
