//! Reading an index, and look-ups in it.

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::net::Gate;
use weir_source::helm_repo::Index;

use super::{Bed, index_of};
use crate::{assert_fails, sha256};

const FULL_CHART: &str = "apiVersion: v2
name: app
version: 1.0.0
appVersion: '1.10'
kubeVersion: '>=1.30'
type: application
deprecated: true
description: \"Quotes \\\" and \\\\, é and 🙂\"
home: https://app.example
icon: https://app.example/icon.png
keywords: [a, 'true']
sources: [https://git.example/app]
maintainers: [{name: team, email: team@app.example, url: https://app.example}]
annotations: {changes: \"- one\\n- two\\n\"}
dependencies:
- {name: db, version: 1.x, repository: '', condition: db.enabled, tags: [a], alias: store, enabled: true,
   import-values: [data, {child: a, parent: b}]}
";

fn artifact(index: &Index) -> Result<Value> {
    Ok(serde_json::from_slice(&index.json().read(1 << 20)?)?)
}

#[test]
fn the_artifact_has_all_that_helm_wrote_and_helm_reads_it() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let subchart = (
        "charts/db/Chart.yaml",
        "{apiVersion: v2, name: db, version: 1.0.0}",
    );
    let package = bed
        .repo
        .package("app", "1.0.0", &[("Chart.yaml", FULL_CHART), subchart])?;
    bed.repo.package("other", "2.0.0", &[])?;
    for flags in [&[][..], &["--json"]] {
        bed.repo.index(flags)?;
        let file = std::fs::read(bed.repo.dir().join("index.yaml"))?;
        let index = bed.open("repo")?.index()?;
        assert_eq!(index.revision(), sha256(&file));
        assert_eq!(artifact(&index)?, serde_yaml::from_slice::<Value>(&file)?);
        let pulled = bed.open("app")?.chart(&index.find("app", "")?)?;
        assert_eq!(pulled.read(10_000)?, std::fs::read(&package)?);

        bed.repo.put("index.yaml", index.json().read(1 << 20)?)?;
        let shown = bed
            .repo
            .helm(&["show", "chart", "other", "--repo", &bed.repo.url()])?;
        assert!(shown.contains("version: 2.0.0"), "{shown}");
    }
    Ok(())
}

#[test]
fn an_equal_spelling_wins_then_the_highest_then_the_latest() -> Result<()> {
    let index = Bed::new(Gate::Open)?.parse(index_of(&[
        "version: 1.2.0+a, created: '2024-01-01T12:00:00+05:00'",
        "version: 1.2.0+b, created: 2024-01-01T08:00:00.5Z",
        "version: 1.2.0+c",
        "version: v1.1.0",
        "version: 1.10",
        "version: 2.0.0-rc.1",
        "version: 3.0.0, type: other",
        "version: 3.0.1, maintainers: [null]",
        "version: 3.0.2, dependencies: [{name: a, alias: 'a b'}]",
        "version: 3.0.3, name: ../app",
        "version: latest",
    ]))?;
    for (wanted, expected) in [
        ("", "1.2.0+b"),
        ("*", "1.2.0+b"),
        ("1.2.0", "1.2.0+b"),
        ("1.2.0+c", "1.2.0+c"),
        ("~1.1", "v1.1.0"),
        ("1.10", "1.10"),
        (">=1.0.0-0", "2.0.0-rc.1"),
    ] {
        assert_eq!(index.find("app", wanted)?.version, expected, "{wanted}");
    }
    assert_fails!(
        index.find("app", "3.x"),
        NoMatchingVersion,
        "no 'app' chart with version matching '3.x' found; left out for an invalid name, version, type or dependency: 5"
    );
    assert_fails!(
        index.find("absent", "*"),
        NoMatchingVersion,
        "no chart name found"
    );
    assert_fails!(index.find("app", "latest"), InvalidReference, "not a range");
    Ok(())
}

#[test]
fn every_way_to_write_an_index_gives_one_artifact() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let version =
        |number| json!({"name": "app", "version": number, "appVersion": "7", "description": "🙂"});
    let versions = json!([version("1.0.0"), version("2.0.0")]);
    let expected = json!({"apiVersion": "v1", "entries": {"app": versions, "none": []}});
    let plain = serde_yaml::to_string(&expected)?;
    let utf16 = format!("\u{feff}{plain}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let first = "&first {name: app, version: 1.0.0, appVersion: 7, description: 🙂, unknown: [1], keywords: no list}";
    let list = format!("[{first}, null, {{version: 2.0.0, <<: *first, created: never}}]");
    let texts = [
        format!(
            "\u{feff}---\r\n# Comment\r\n{}",
            plain.replace('\n', "\r\n")
        ),
        expected
            .to_string()
            .replace('🙂', r"\ud83d\ude42")
            .replace(r#""7""#, "7"),
        format!("entries: {{app: {list}, none: }}\napiVersion: v1\nserverInfo: {{a: b}}"),
        format!("{{apiVersion: v1, entries: {{app: &list {list}, none: []}}}}"),
        format!("apiVersion: v1\nentries: &all {{app: {list}, none: []}}"),
        format!("apiVersion: v1\nshared: &list {list}\nentries: {{app: [], none: [], app: *list}}"),
    ];
    for file in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let index = bed.parse(&file)?;
        assert_eq!(
            artifact(&index)?,
            expected,
            "{}",
            String::from_utf8_lossy(&file)
        );
        assert_eq!(index.find("app", "*")?.version, "2.0.0");
    }
    Ok(())
}

#[test]
fn what_is_no_index_gets_its_cause() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    assert_fails!(bed.open("repo")?.index(), NotFound, "404");
    for (file, cause) in [
        (&b" \n"[..], "empty index.yaml file"),
        (b"<!DOCTYPE html>", "web page"),
        (b"entries: {}", "no API version specified"),
        (b"apiVersion: v1\nentries:\n\tapp: []", "line 3"),
        (
            br#"{"apiVersion": "v1", "entries": {"app": ["#,
            "invalid YAML",
        ),
        (b"apiVersion: *absent", "no earlier anchor"),
        (b"apiVersion: \xff", "not valid UTF-8"),
    ] {
        assert_fails!(bed.parse(file), InvalidIndex, cause);
    }
    let doubling = (1..40).map(|level| format!("k{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    assert_fails!(
        bed.parse(format!("k0: &a0 x\n{}", String::from_iter(doubling))),
        TooLarge,
        "memory"
    );
    let repeats = format!(
        "a: &a {}\nentries: {{app: [{}]}}",
        "x".repeat(9_000),
        "*a,".repeat(9_000)
    );
    assert_fails!(bed.parse(repeats), TooLarge, "aliases");
    assert_fails!(
        bed.parse(format!("{}{}", "[".repeat(99), "]".repeat(99))),
        TooLarge,
        "nested"
    );
    Ok(())
}

#[test]
fn only_what_a_look_up_needs_is_kept() -> Result<()> {
    let bed = Bed::new(Gate::Open)?;
    let fields = |patch| format!("version: 1.0.{patch}, description: {}", "x".repeat(1_000));
    let versions = Vec::from_iter((0..1_000).map(fields));
    let index = bed.parse(index_of(&Vec::from_iter(
        versions.iter().map(String::as_str),
    )))?;
    assert_eq!(index.find("app", "*")?.version, "1.0.999");
    let held = || {
        bed.cache
            .held_memory()
            .load(std::sync::atomic::Ordering::SeqCst)
    };
    assert!((50_000..200_000).contains(&held()), "{}", held());
    drop(index);
    bed.cache.forget("repo");
    assert_eq!(held(), 0);
    Ok(())
}
