use serde_json::json;
use weir_release::parse_manifest;

#[test]
fn reads_as_helms_client_does() {
    let text = "\
---
# Source: app/templates/empty.yaml
---
apiVersion: v1
kind: A
spec: {old: yes, mode: 0644, whole: 2.0, day: 2024-01-02, 80: http, big: 9007199254740993}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: B}
- {apiVersion: v1, kind: SecretList, items: [{type: Opaque}]}
- {apiVersion: v1, kind: List, items: null}
";
    let spec = json!({"old": true, "mode": 420, "whole": 2, "day": "2024-01-02", "80": "http", "big": 9007199254740993_i64});
    let expected = [
        json!({"apiVersion": "v1", "kind": "A", "spec": spec}),
        json!({"apiVersion": "v1", "kind": "B"}),
        json!({"apiVersion": "v1", "kind": "Secret", "type": "Opaque"}),
    ];
    assert_eq!(parse_manifest(text).unwrap(), expected);
    assert_eq!(
        parse_manifest(&text.replace('\n', "\r\n")).unwrap(),
        expected
    );
}

#[test]
fn names_the_template_at_fault() {
    for (text, message) in [
        (
            "---\n# Source: app/a.yaml\nkind: A\n",
            "app/a.yaml: an object has no `apiVersion`",
        ),
        (
            "{apiVersion: v1, kind: A}\n---\nhunter2\n",
            "document 2: an object is not a mapping",
        ),
        (
            "{apiVersion: v1, kind: List, items: [1]}",
            "document 1: an object is not a mapping",
        ),
    ] {
        assert_eq!(parse_manifest(text).unwrap_err().to_string(), message);
    }
}
