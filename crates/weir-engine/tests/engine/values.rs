use serde_json::{Value, json};
use weir_api::ValuesReference;
use weir_engine::release::values::{Composed, ValuesError, compose};

use crate::{spec, yaml};

/// `objects` has the name of each, and its `values.yaml`.
fn composed(fields: &str, objects: &[(&str, &[u8])]) -> Result<Composed, ValuesError> {
    compose(&spec(fields), "team", |reference: &ValuesReference| {
        let (_, content) = objects.iter().find(|(name, _)| *name == reference.name)?;
        Some([("values.yaml".to_owned(), content.to_vec())].into())
    })
}

/// Inline values, the `targetPath` and content of each reference, and what helm-controller makes of them.
type Case<'a> = (&'a str, &'a [(&'a str, &'a str)], Value);

fn check(cases: &[Case<'_>]) {
    for (inline, references, expected) in cases {
        let reference =
            |(path, content)| json!({"kind": "Secret", "name": content, "targetPath": path});
        let from: Value = references.iter().copied().map(reference).collect();
        let fields = json!({"values": yaml(inline), "valuesFrom": from});
        let objects: Vec<_> = references
            .iter()
            .map(|(_, it)| (*it, it.as_bytes()))
            .collect();
        let values = composed(&fields.to_string(), &objects).unwrap().values;
        assert_eq!(&json!(values.as_json()), expected, "{fields}");
    }
}

#[test]
fn merges_references_in_order_and_then_the_inline_values() {
    let fields = "
valuesFrom:
- {kind: ConfigMap, name: base}
- {kind: Secret, name: absent, optional: true}
- {kind: Secret, name: login, valuesKey: absent, optional: true}
- {kind: Secret, name: login}
values: {db: {port: 5432}, gone: null}";
    let base = b"db: {port: 1, user: a, tls: on}\nlist: [1, 2]\ngone: x\n---\nsecond: document\n";
    let login = "\u{feff}db:\r\n  user: b\r\nlist: [3]\r\n".as_bytes();
    let Composed {
        values,
        secret_values,
    } = composed(fields, &[("base", base), ("login", login)]).unwrap();
    assert_eq!(
        json!(values.as_json()),
        json!({"db": {"port": 5432.0, "user": "b", "tls": true}, "list": [3.0], "gone": null})
    );
    assert_eq!(
        json!(secret_values.as_json()),
        json!({"db": {"user": "b"}, "list": [3.0]})
    );
}

#[test]
fn a_target_path_reads_as_a_flag_of_helm() {
    check(&[
        ("{}", &[("a.b[1]", "7")], json!({"a": {"b": [null, 7]}})),
        (
            "{}",
            &[
                ("a", "007"),
                ("b", "1.5"),
                ("c", "TRUE"),
                ("d", "null"),
                ("e", ""),
            ],
            json!({"a": "007", "b": "1.5", "c": true, "d": null, "e": ""}),
        ),
        (
            "{}",
            &[("a", "\"7\""), ("b", "''x''"), ("c", "{x,2}")],
            json!({"a": "7", "b": "x", "c": ["x", 2]}),
        ),
        (
            "{}",
            &[("a\\.b", "x\\,y,c=z")],
            json!({"a.b": "x,y", "c": "z"}),
        ),
    ]);
}

#[test]
fn a_target_path_beats_inline_values_only_inside_what_it_shares_with_them() {
    check(&[
        ("{a: inline}", &[("a", "set")], json!({"a": "inline"})),
        (
            "{a: {b: inline}}",
            &[("a.b", "set")],
            json!({"a": {"b": "set"}}),
        ),
        (
            "{a: {b: inline}}",
            &[("", "a: {}"), ("a.b", "set")],
            json!({"a": {"b": "inline"}}),
        ),
        (
            "{a: {b: inline}}",
            &[("c", "first"), ("a.b", "set")],
            json!({"a": {"b": "inline"}, "c": "first"}),
        ),
        (
            "{a: [inline]}",
            &[("c", "first"), ("a[0]", "set")],
            json!({"a": ["set"], "c": "first"}),
        ),
        (
            "{a: [inline]}",
            &[("a[1]", "set")],
            json!({"a": ["inline"]}),
        ),
        ("{a: [inline]}", &[("a", "{set}")], json!({"a": ["inline"]})),
        (
            "{a: {b: inline}}",
            &[("a.c", "set"), ("", "a: {c: later}")],
            json!({"a": {"b": "inline", "c": "set"}}),
        ),
    ]);
}

#[test]
fn a_literal_is_taken_as_it_is() {
    let fields = "valuesFrom: [{kind: Secret, name: a, targetPath: 'a[0]', literal: true}, {kind: Secret, name: b, targetPath: 'a[1]', literal: true}]";
    let text = "{\"a\": [1,2]}\\ b=c\n";
    let composed = composed(fields, &[("a", text.as_bytes()), ("b", b"7\xe2\x82")]).unwrap();
    assert_eq!(
        json!(composed.values.as_json()),
        json!({"a": [text, "7\u{fffd}\u{fffd}"]})
    );
    assert_eq!(composed.secret_values, composed.values);
}

#[test]
fn an_error_names_the_reference_and_quotes_no_secret() {
    let objects: &[(_, &[u8])] = &[("comma", b"a,hunter2"), ("broken", b"a: 1\nb: *hunter2")];
    for (reference, message) in [
        (
            "{kind: ConfigMap, name: absent}",
            r#"could not resolve ConfigMap chart values reference 'team/absent' with key 'values.yaml': configmaps "absent" not found"#,
        ),
        (
            "{kind: Secret, name: comma, valuesKey: other}",
            "could not resolve Secret chart values reference 'team/comma' with key 'other': key not found",
        ),
        (
            "{kind: Secret, name: broken, optional: true}",
            "could not resolve optional Secret chart values reference 'team/broken' with key 'values.yaml': line 2: invalid YAML",
        ),
        ("{kind: Secret, name: comma}", "values must be a mapping"),
        (
            "{kind: Secret, name: comma, targetPath: a}",
            "unless `literal` is true",
        ),
    ] {
        let error = composed(&format!("valuesFrom: [{reference}]"), objects).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
        assert!(
            !format!("{error} {error:?}").contains("hunter2"),
            "{error:?}"
        );
    }
}
