//! Objects after the build.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use weir_sops::Problem;
use weir_yaml::Node;

use crate::Sops;

const OBJECT: &str = "kind: Widget
metadata:
  name: app
spec:
  password: hunter2
  values:
    # becomes an item
    - [1, 1.5, 2.0, true, '7', '', null, 2024-01-02]
";

fn parse(text: &str) -> Result<Node> {
    Ok(weir_yaml::parse_first(text, &Default::default())?)
}

fn secret_with(key: &str, content: &str) -> Node {
    let data = json!({key: BASE64_STANDARD.encode(content), "other": "cGxhaW4=", "odd": "%"});
    Node::from_json(&json!({"kind": "Secret", "data": data}))
}

#[test]
fn any_kind_is_decrypted_whole_after_kustomize_changed_it() -> Result<()> {
    let sops = Sops::new()?;
    let encrypted = sops.encrypt("a.yaml", OBJECT, &["--encrypted-regex", "^spec$"])?;
    let object = parse(&encrypted.replace("name: app", "name: prefix-app"))?;
    let plain = sops.keys()?.decrypt_object(&object)?.context("unchanged")?;
    let values = json!([[1, 1.5, 2, true, "7", "", null, "2024-01-02T00:00:00Z"]]);
    let spec = json!({"password": "hunter2", "values": values});
    assert_eq!(
        plain.to_json(),
        json!({"kind": "Widget", "metadata": {"name": "prefix-app"}, "spec": spec})
    );
    assert_eq!(
        plain.lookup(&["spec", "password"]).map(|node| node.at.line),
        Some(5)
    );

    let patched = parse(&encrypted.replace("spec:\n", "spec:\n    added: 1\n"))?;
    let error = sops.keys()?.decrypt_object(&patched).unwrap_err();
    assert_eq!(error.problem, Problem::NotEncrypted("spec.added".into()));
    assert_eq!(error.at.map(|at| at.line), Some(5));

    let annotation = "annotations: {kustomize.toolkit.fluxcd.io/decrypt: Disabled}";
    assert_eq!(
        sops.keys()?
            .decrypt_object(&parse(&encrypted.replace("name: app", annotation))?)?,
        None
    );
    assert_eq!(sops.keys()?.decrypt_object(&parse(OBJECT)?)?, None);
    Ok(())
}

#[test]
fn a_secret_value_takes_the_format_of_its_key() -> Result<()> {
    let sops = Sops::new()?;
    let keys = sops.keys()?;
    let cases = [
        ("a.yaml", "a: {b: 1} # note\n", "b.yaml", "yaml"),
        ("a.yaml", "a: {b: 1} # note\n", ".dockerconfigjson", "json"),
        ("a.yaml", "a: {b: 1.0, c: 1e9, d: true}\n", "b.ini", "ini"),
        ("a.json", r#"{"a": 2.5, "b": "x\ny"}"#, "b.env", "dotenv"),
        ("a.env", "#note\nA=1\n", "b.yml", "yaml"),
        ("a.ini", "[a]\nb = 1\n", "b.json", "json"),
        ("a.bin", "token", "token", "binary"),
        ("a.bin", "a: 1\n", "b.yaml", "yaml"),
    ];
    for (name, content, key, format) in cases {
        let encrypted = sops.encrypt(name, content, &[])?;
        let expected = sops.decrypt(name, &encrypted, &["--output-type", format])?;
        let plain = keys.decrypt_object(&secret_with(key, &encrypted))?;
        assert_eq!(plain, Some(secret_with(key, &expected)), "{name} as {key}");
    }

    let nested = sops.encrypt("a.yaml", "a: {b: hunter2}\n", &[])?;
    let error = keys
        .decrypt_object(&secret_with("config", &nested))
        .unwrap_err();
    let message = "Secret field 'config': the decrypted data cannot be written as binary data; its name decides the format";
    assert_eq!(error.to_string(), message);

    let mut config_map = secret_with("a.yaml", &nested);
    config_map.insert("kind", Node::string("ConfigMap"));
    assert_eq!(keys.decrypt_object(&config_map)?, None);
    assert_eq!(
        keys.decrypt_object(&secret_with("a.ini", "[sops]\nplain = 1\n"))?,
        None
    );
    Ok(())
}

#[test]
fn a_document_cannot_ask_for_unbounded_work() -> Result<()> {
    let sops = Sops::new()?;
    let (keys, encrypted) = (sops.keys()?, sops.encrypt("a.yaml", "a: b", &[])?);
    let failure = |object: &Node| keys.decrypt_object(object).unwrap_err().to_string();
    let with_rule =
        |rule: &str| parse(&encrypted.replace("unencrypted_suffix: _unencrypted", rule));
    for pattern in ["((a{99}){99}){99}".to_owned(), r"\w".repeat(5000)] {
        let object = with_rule(&format!("encrypted_regex: '{pattern}'"))?;
        assert!(failure(&object).ends_with("passes the limit on a pattern's size"));
    }
    let long_key = parse(&format!("? {}\n: b\n{encrypted}", "k".repeat(5000)))?;
    assert!(failure(&long_key).ends_with("pass the limit of 4096 bytes"));
    let dense = format!("l: [{}]\n{encrypted}", "a,".repeat(500_000));
    assert!(failure(&secret_with("a.yaml", &dense)).ends_with("50,000 values"));
    Ok(())
}

#[test]
fn a_pattern_picks_the_fields_that_it_picked_for_sops() -> Result<()> {
    let sops = Sops::new()?;
    let plain = "data: {a: hunter2}\ntls.api_key: hunter3\nclé_key: open\n";
    for (option, pattern) in [
        ("--encrypted-regex", r"^(data|[\w-.]+_key)$"),
        ("--encrypted-regex", r"^\Qtls.api\E"),
        ("--encrypted-regex", r"^\w+$|^\w+_key$"),
        ("--unencrypted-regex", r"^[\w-.]+$"),
    ] {
        let encrypted = parse(&sops.encrypt("a.yaml", plain, &[option, pattern])?)?;
        let decrypted = sops.keys()?.decrypt_object(&encrypted)?;
        assert_eq!(decrypted, Some(parse(plain)?), "{pattern}");
    }
    let encrypted = sops.encrypt("a.yaml", plain, &["--encrypted-regex", "^data$"])?;
    let unreadable = parse(&encrypted.replace("^data$", "^(data"))?;
    assert_eq!(
        sops.keys()?.decrypt_object(&unreadable)?,
        Some(parse(plain)?)
    );
    Ok(())
}
