//! Each line of output knows its template line and the values that it read.

use weir_chart::RenderOptions;

use crate::support::{app, with_values};

const HELPERS: &str = r#"{{- define "labels" -}}
fixed: 1
team: {{ .team | quote }}
{{- end }}"#;

const TEMPLATE: &str = r#"{{/* The first line prints nothing. */ -}}
kind: First
---
kind: Second
{{- $tag := .Values.image.tag | default "latest" }}
image: {{ .Values.image.name }}:{{ $tag }}
labels:
  {{- include "labels" .Values.owner | nindent 2 }}
{{- with .Values.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
hosts:
{{- range .Values.hosts }}
- {{ tpl . $ }}
{{- end }}
"#;

#[test]
fn each_line_has_its_origin() {
    let tree = app(&[
        ("templates/_helpers.tpl", HELPERS),
        ("templates/a.yaml", TEMPLATE),
    ]);
    let plain = with_values(
        "image: {name: app}\nowner: {team: a}\nresources: {cpu: 1}\nhosts: [a, '{{ .Values.owner.team }}.b']",
    );
    let traced = tree
        .render(&RenderOptions {
            with_origins: true,
            ..plain.clone()
        })
        .unwrap();
    let manifest = &traced.manifests[1];
    let describe = |(line, origin): (&str, &weir_chart::Origin)| {
        let places = [&origin.place]
            .into_iter()
            .chain(origin.chain.iter().map(|it| &it.place));
        let places: Vec<_> = places
            .map(|place| place.to_string().replace("app/templates/", ""))
            .collect();
        format!(
            "{line} # {} [{}] [{}]",
            places.join(" < "),
            origin.values.join(" "),
            origin.conditions.join(" ")
        )
    };
    let lines: Vec<_> = str::from_utf8(&manifest.text)
        .unwrap()
        .lines()
        .zip(&manifest.origins)
        .map(describe)
        .collect();
    assert_eq!(
        lines.join("\n"),
        r#"kind: Second # a.yaml:4 [] []
image: app:latest # a.yaml:6 [.Values.image.name .Values.image.tag] []
labels: # a.yaml:7 [] []
  fixed: 1 # _helpers.tpl:2 < a.yaml:8 [.Values.owner] []
  team: "a" # _helpers.tpl:3 < a.yaml:8 [.Values.owner.team .Values.owner] []
resources: # a.yaml:10 [] [.Values.resources]
  cpu: 1 # a.yaml:11 [.Values.resources] [.Values.resources]
hosts: # a.yaml:13 [] []
- a # a.yaml:15 [.Values.hosts[0]] [.Values.hosts]
- a.b # a.yaml:15 [.Values.owner.team .Values.hosts[1]] [.Values.hosts]"#
    );
    let untraced = &tree.render(&plain).unwrap().manifests[1];
    assert_eq!(
        (&untraced.text, untraced.origins.len()),
        (&manifest.text, 0)
    );
}
