//! A decrypted file has the bytes that `sops --decrypt` prints.

use anyhow::{Context, Result};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use weir_sops::{Format, Keys, Problem};

use crate::Sops;

const YAML: &str = r#"# Values

replicas: 3 # at least two
database:
  # Where it is
  host: db.example.com
  password: "hunter2: #1"
  limits:
    cpu: 1.5
  # requests:
  #   cpu: 1
  ports:
    # first
    - 5432 # default
    - name: admin # opens the item
      nested: {a: [[1, 2], []], b: {}}
      script: |
        one
          two

        three
      # closes the item
    - - deep
      # closes the inner list
  empty: [] # none
scalars: [true, "true", "on", 0x10, "010", 1e21, 1e-7, 2.0, -.inf, 2024-01-02, ~, "", " a", "it's", "a\tb", "😀", é, "a \nb"]
blocks: {kept: "a\n\n", stripped: "a\nb", indented: " a\nb", bytes: !!binary /w==}
base: &base {size: 1}
merged:
  <<: *base
notes_unencrypted:
  # plain
  - 1.50 # remark
  - text: | # remark
      # not a comment
# The end
---
second: document
"#;

const JSON: &str = r#"{"z": "hunter2 <&> \u2028 \"é\"", "a": [1, 1.5, 2.0, 1e21, 1e-7, true, null, [], {}],
  "m": {"empty": "", "lines": "a\nb"}, "plain_unencrypted": [12345678901234, "<1>", 0.5]}"#;

const DOTENV: &str = "# Settings\nPASSWORD=hunter2\n\nQUOTED=\"a b\" # kept\nEMPTY=\nLINES=a\\nb=c\nOPEN_unencrypted=1\n";

const INI: &str = "; one\n; two\ntop=1\n# Section\n[database]\n# why\npassword = hunter2 ; how\n\
    semicolon = `a;b`\nlines = \"\"\"a\nb\"\"\"\nspaced = \" a \"\n\"a=b\" = c\nempty =\n[nothing]\n\
    [open_unencrypted]\n; plain\n# lines\nkey = `#1`\nspaced = \" a\"\n";

const SAMPLES: [(&str, &str); 5] = [
    ("values.yaml", YAML),
    ("config.json", JSON),
    ("app.env", DOTENV),
    ("app.ini", INI),
    ("key.pem", "hunter2\r\n\0 no final line break"),
];

fn decrypt(keys: &Keys, name: &str, content: impl AsRef<[u8]>) -> Result<String> {
    let plain = keys.decrypt_file(content.as_ref(), Format::of_file(name))?;
    Ok(String::from_utf8(plain.context("not taken as encrypted")?)?)
}

#[test]
fn each_format_matches_sops_however_it_was_saved() -> Result<()> {
    let sops = Sops::new()?;
    let keys = sops.keys()?;
    for (name, content) in SAMPLES {
        let encrypted = sops.encrypt(name, content, &[])?;
        assert!(!encrypted.contains("hunter2"));
        let expected = sops.decrypt(name, &encrypted, &[])?;
        let utf16 = format!("\u{feff}{encrypted}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let saved: [Vec<u8>; 5] = [
            encrypted.clone().into(),
            encrypted.trim_end().into(),
            encrypted.replace('\n', "\r\n").into(),
            format!("\u{feff}{encrypted}").into(),
            utf16,
        ];
        for bytes in saved {
            assert_eq!(decrypt(&keys, name, bytes)?, expected, "{name}");
        }
        assert_eq!(
            keys.decrypt_file(content.as_bytes(), Format::of_file(name))?,
            None
        );
    }
    Ok(())
}

#[test]
fn each_way_to_choose_fields_matches_sops() -> Result<()> {
    let sops = Sops::new()?;
    let content = "a: 1\n# secret\nb_x: {c: two} \nd:\n  # open\n  e: [3]\n  f: four\n";
    let choices = [
        ["--encrypted-regex", "^(b_x|f)$"],
        ["--unencrypted-regex", "^d$"],
        ["--encrypted-suffix", "_x"],
        ["--unencrypted-suffix", "_x"],
        ["--encrypted-comment-regex", "secret"],
        ["--unencrypted-comment-regex", "open"],
        ["--indent", "2"],
    ];
    for options in choices {
        let encrypted = sops.encrypt("a.yaml", content, &options)?;
        let expected = sops.decrypt("a.yaml", &encrypted, &[])?;
        assert_eq!(
            decrypt(&sops.keys()?, "a.yaml", encrypted)?,
            expected,
            "{options:?}"
        );
    }
    Ok(())
}

#[test]
fn any_string_is_quoted_as_sops_quotes_it() -> Result<()> {
    let pieces = r#"a|1|0x|\.|e|-|:|#| |\n|'|"|\\|\?|\[|,|~|no|é|😀|\x7f|\r|<|%"#;
    let strings = proptest::string::string_regex(&format!("({pieces}){{1,5}}"))?;
    let keys = proptest::string::string_regex("[a-z0-9:# ']{1,4}")?;
    let pairs = prop::collection::vec((keys, strings), 500);
    let pairs = pairs.new_tree(&mut TestRunner::deterministic()).unwrap();
    let map = std::collections::BTreeMap::from_iter(pairs.current());
    let content = serde_json::to_string(&map)?;
    let sops = Sops::new()?;
    for (name, format) in [("a.yaml", "yaml"), ("a.json", "json")] {
        let encrypted = sops.encrypt("in.json", &content, &["--output-type", format])?;
        let (actual, expected) = (
            decrypt(&sops.keys()?, name, &encrypted)?,
            sops.decrypt(name, &encrypted, &[])?,
        );
        let differing = actual.lines().zip(expected.lines()).find(|(a, b)| a != b);
        assert_eq!((differing, actual.len()), (None, expected.len()));
    }
    Ok(())
}

#[test]
fn text_that_sops_would_garble_survives() -> Result<()> {
    let sops = Sops::new()?;
    let encrypted = sops.encrypt("a.yaml", r#"a: [" b\nc", "\td\ne"]"#, &[])?;
    let plain = decrypt(&sops.keys()?, "a.yaml", encrypted)?;
    assert_eq!(plain, "a:\n    - \" b\\nc\"\n    - \"\\td\\ne\"\n");

    let bytes = Vec::from_iter(0..=255);
    let encrypted = sops.encrypt("a.bin", &bytes, &[])?;
    assert_eq!(
        sops.keys()?
            .decrypt_file(encrypted.as_bytes(), Format::Binary)?,
        Some(bytes)
    );
    Ok(())
}

#[test]
fn the_name_decides_the_format() {
    let names = [
        "a.yml",
        "a.enc.json",
        ".dockerconfigjson",
        ".env",
        "a.ini",
        "a.yaml.enc",
        "env",
    ];
    use Format::{Binary, Dotenv, Ini, Json, Yaml};
    assert_eq!(
        names.map(Format::of_file),
        [Yaml, Json, Json, Dotenv, Ini, Binary, Binary]
    );
    assert_eq!(
        names.map(Format::of_env_file),
        [Yaml, Json, Json, Dotenv, Ini, Dotenv, Dotenv]
    );
}

#[test]
fn an_edited_file_names_its_line_and_no_value() -> Result<()> {
    let sops = Sops::new()?;
    let keys = sops.keys()?;
    let encrypted = sops.encrypt("a.yaml", "a:\n  b: hunter2\n", &[])?;
    let failure = |text: String| {
        let error = keys
            .decrypt_file(text.as_bytes(), Format::Yaml)
            .unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter"));
        (error.at.map(|at| at.line), error.problem)
    };
    assert_eq!(
        failure(encrypted.replacen(" b:", " c:", 1)),
        (Some(2), Problem::Altered("a.c".into()))
    );
    assert_eq!(
        failure(format!("new: hunter3\n{encrypted}")),
        (Some(1), Problem::NotEncrypted("new".into()))
    );
    assert_eq!(
        failure(encrypted.replacen("type:str", "type:int", 1)).1,
        Problem::Altered("a.b".into())
    );
    assert_eq!(
        failure(encrypted.replace("sops:", "spos:")).1,
        Problem::Metadata
    );
    assert!(matches!(
        failure(format!("new: 'hunter3\n{encrypted}")).1,
        Problem::Syntax(_)
    ));
    assert_eq!(
        failure(encrypted + &"\n".repeat(5 << 20)).1,
        Problem::TooLarge
    );
    Ok(())
}

#[test]
fn a_reformatted_file_is_never_taken_for_plaintext() -> Result<()> {
    let sops = Sops::new()?;
    let keys = sops.keys()?;
    let quote = |text: String| {
        text.replace("ENC[", "\"ENC[")
            .replace("type:str]", "type:str]\"")
    };
    for (name, content) in [("a.yaml", "a: b\n"), ("a.ini", "a = b\n")] {
        assert_eq!(
            decrypt(&keys, name, quote(sops.encrypt(name, content, &[])?))?,
            content
        );
    }
    let json: serde_json::Value =
        serde_json::from_str(&sops.encrypt("a.json", r#"{"a": 1}"#, &[])?)?;
    assert_eq!(
        decrypt(&keys, "a.json", json.to_string())?,
        "{\n\t\"a\": 1\n}\n"
    );

    let dotenv = quote(sops.encrypt("a.env", "A=b\n", &[])?);
    let error = keys
        .decrypt_file(dotenv.as_bytes(), Format::Dotenv)
        .unwrap_err();
    assert_eq!(error.problem, Problem::NotEncrypted("A".into()));
    Ok(())
}

#[test]
fn a_cut_file_never_panics_or_leaks() -> Result<()> {
    let sops = Sops::new()?;
    let keys = sops.keys()?;
    for (name, content) in SAMPLES {
        let encrypted = sops.encrypt(name, content, &[])?.into_bytes();
        let cuts = (
            0..encrypted.len(),
            1..80_usize,
            "[ \n#:=\\[\\]{}\"`;-]{0,3}",
        );
        let mut runner = TestRunner::deterministic();
        for _ in 0..40 {
            let (start, length, patch) = cuts.new_tree(&mut runner).unwrap().current();
            let mut damaged = encrypted.clone();
            damaged.splice(start..encrypted.len().min(start + length), patch.bytes());
            if let Err(error) = keys.decrypt_file(&damaged, Format::of_file(name)) {
                assert!(!error.to_string().contains("hunter2") && error.to_string().len() < 600);
            }
        }
    }
    Ok(())
}
