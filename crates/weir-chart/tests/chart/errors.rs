//! What an error tells, and what it must not.

use serde_json::{Value as Json, json};
use weir_chart::{Host, Query, RenderOptions, Values};

use crate::support::{app, with_values};

const HELPERS: &str = r#"{{- define "image" -}}
{{ .registry.host }}/app
{{- end }}
{{- define "pod" -}}
image: {{ include "image" .Values.image }}
{{- end }}
{{- define "labels" -}}
a: b
name: {{ .Values.name }}
{{- end }}"#;

fn message(template: &str, options: &RenderOptions) -> String {
    app(&[
        ("templates/_helpers.tpl", HELPERS),
        ("templates/a.yaml", template),
    ])
    .render(options)
    .unwrap_err()
    .to_string()
}

#[test]
fn an_error_has_the_line_the_inclusions_and_the_path_of_the_value() {
    for (template, values, expected) in [
        (
            "kind: Pod\n{{ include \"pod\" . }}",
            "image: {}",
            "app/templates/_helpers.tpl:2: cannot read a field of nil
  at `.registry.host`
  from .Values.image.registry
  in \"image\", included at app/templates/_helpers.tpl:5
  in \"pod\", included at app/templates/a.yaml:2",
        ),
        (
            "{{ range .Values.ports }}{{ $name := .name }}\n- {{ $name | trunc 15 }}{{ end }}",
            "ports: [{name: a}, {name: 80}]",
            "app/templates/a.yaml:2: expected a string, but got a float64\n  at `trunc 15`\n  from .Values.ports[1].name",
        ),
        (
            "{{ if eq (index .Values \"a.b\") 1 }}{{ end }}",
            "a.b: 1",
            "app/templates/a.yaml:1: cannot compare a float64 with an int\n  at `eq (index .Values \"a.b\") 1`\n  from .Values[\"a.b\"]",
        ),
        (
            "\n{{ required \"give a host\" .Values.host }}",
            "",
            "app/templates/a.yaml:2: give a host\n  from .Values.host",
        ),
        (
            "\n\n{{ tpl .Values.text . }}",
            "text: \"a\\n{{ nope }}\"",
            "app/templates/a.yaml:3: no function has this name\n  at `nope`, in the text of a tpl\n  from .Values.text",
        ),
        (
            "a: 1\n{{- if .Values.a }}\nb: 2\n",
            "",
            "app/templates/a.yaml:2: the block lacks its `end`\n  at `{{- if .Values.a }}`",
        ),
    ] {
        assert_eq!(message(template, &with_values(values)), expected);
    }
}

#[test]
fn wrong_yaml_is_reported_at_the_templates_line() {
    let template = "{{/* a\ncomment */}}\n{{- range until 3 }}\n---\nkind: A\n{{- end }}\nlabels:\n  {{- include \"labels\" . | nindent 2 }}\n";
    assert_eq!(
        message(template, &with_values("name: 'a: b'")),
        "app/templates/_helpers.tpl:9: the output is invalid YAML: mapping values are not allowed in this context
  from .Values.name
  in \"labels\", included at app/templates/a.yaml:8"
    );
    assert_eq!(
        message(
            "{{ if false }}\n\n{{ end }}\nmetadata:\n  annotations:\n    a: {{ .Values.a }}",
            &with_values("a: [1]")
        ),
        "app/templates/a.yaml:6: an annotation in the output is not text\n  from .Values.a"
    );
}

#[test]
fn secrets_are_masked() {
    let values = "db: {password: \"hunter2\\\"{{ hunter2 }}\"}";
    let options = RenderOptions {
        secret_values: Values::parse(values.as_bytes()).unwrap(),
        ..with_values(values)
    };
    for (action, expected) in [
        (r#"fail (printf "bad: %s" .Values.db.password)"#, "bad: ***"),
        (
            r#"fail (printf "bad: %q" .Values.db.password)"#,
            "bad: \"***\"",
        ),
        ("fail (b64enc .Values.db.password)", ": ***"),
        ("fail (upper .Values.db.password)", "made from a secret"),
        ("tpl .Values.db.password .", "at `***`"),
        (
            "tpl (printf \"{{ %s }}\" .Values.db.password) .",
            "at `***`",
        ),
        ("include .Values.db.password .", "named \"***\""),
        ("semver .Values.db.password", "not one such as"),
        ("required \"give a host\" .Values.db.host", "give a host"),
    ] {
        let message = message(&format!("{{{{ {action} }}}}"), &options);
        assert!(
            message.contains(expected) && !message.to_lowercase().contains("hunter"),
            "{message}"
        );
    }
}

#[test]
fn a_mask_is_not_masked_again() {
    let values = format!("a: [{}]", ["'*'"; 40].join(", "));
    let options = RenderOptions {
        secret_values: Values::parse(values.as_bytes()).unwrap(),
        ..with_values(&values)
    };
    let message = message(r#"{{ fail (printf "<%s>" (first .Values.a)) }}"#, &options);
    assert!(message.contains("<***>"), "{message}");
}

#[test]
fn what_lookup_finds_in_a_secret_is_masked() {
    struct Cluster;
    impl Host for Cluster {
        fn lookup(&self, _: Query<'_>) -> Result<Option<Json>, String> {
            Ok(Some(json!({"data": {"key": "aHVudGVyMg=="}})))
        }
    }
    let text = r#"{{ $key := (lookup "v1" "Secret" "a" "b").data.key }}{{ fail (cat $key (b64dec $key)) }}"#;
    let error = app(&[("templates/a.yaml", text)])
        .renderer()
        .render(&RenderOptions::default(), &Cluster)
        .unwrap_err();
    assert_eq!(error.to_string(), "app/templates/a.yaml:1: *** ***");
}
