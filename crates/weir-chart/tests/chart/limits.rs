//! A chart is a tenant's program.

use weir_chart::{RenderLimits, RenderOptions};

use crate::support::{Tree, app, chart_file};

/// Lower than the defaults, so that a build without optimisation reaches them soon.
fn tight() -> RenderOptions {
    let limits = RenderLimits {
        steps: 1_000_000,
        memory: 16 << 20,
        output: 1 << 20,
        ..RenderLimits::default()
    };
    RenderOptions {
        limits,
        ..RenderOptions::default()
    }
}

fn refusal(template: &str, options: &RenderOptions) -> String {
    app(&[("templates/a.yaml", template)])
        .render(options)
        .unwrap_err()
        .to_string()
}

#[test]
fn one_call_cannot_outgrow_the_default_limits() {
    for call in [
        "until 1000000000",
        "seq 9223372036854775806",
        r#"repeat 1000000000 "ab""#,
        r#"indent 1000000000000 "a""#,
        "randAlpha 1000000000",
        "randBytes 1000000000",
        r#"replace "a" (repeat 1000000 "b") (repeat 1000 "a")"#,
        r#"regexReplaceAll ".+" (repeat 1000000 "a") (repeat 1000 "$0")"#,
        r#"join (repeat 1000000 "b") (until 1000)"#,
        r#"printf (repeat 1000 "%1000000[1]d") 1"#,
    ] {
        let message = refusal(
            &format!("{{{{ $x := {call} }}}}"),
            &RenderOptions::default(),
        );
        assert!(
            message.contains("limit of 268435456 bytes of memory"),
            "{call}: {message}"
        );
    }
}

#[test]
fn recursion_ends() {
    for template in [
        r#"{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}"#,
        r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#,
        r#"{{ $text := "{{ tpl . . }}" }}{{ tpl $text $text }}"#,
    ] {
        let message = refusal(template, &RenderOptions::default());
        assert!(
            message.contains("deeper than the limit of 2000 levels") && message.len() < 1000,
            "{message}"
        );
    }
    for opening in ["{{ if 1 }}", "{{ ("] {
        let template = opening.to_owned()
            + &opening.trim_start_matches("{{ (").repeat(5000)
            + &"(".repeat(5000);
        assert!(refusal(&template, &RenderOptions::default()).contains("limit of 1000 levels"));
    }
}

#[test]
fn a_map_that_holds_itself_cannot_be_walked() {
    let start =
        r#"{{ $a := dict }}{{ $_ := set $a "a" $a }}{{ $b := dict }}{{ $_ := set $b "a" $b }}"#;
    for call in [
        "$a",
        "toYaml $a",
        "toYamlPretty $a",
        "toJson $a",
        "toToml $a",
        "deepCopy $a",
        "deepEqual $a $b",
        "merge $a $b",
        "quote $a",
    ] {
        let message = refusal(
            &format!("{start}{{{{ {call} }}}}"),
            &RenderOptions::default(),
        );
        assert!(
            message.contains("a value holds itself"),
            "{call}: {message}"
        );
    }
}

#[test]
fn loops_meet_a_limit() {
    let doubled = "{{ $l := list 1 }}{{ $m := list 1 }}{{ range 60 }}{{ $l = list $l $l }}{{ $m = list $m $m }}{{ end }}";
    for (template, limit) in [
        ("{{ range 1000000000 }}{{ end }}", "steps"),
        (
            r#"{{ define "a" }}{{ if lt . 60 }}{{ range 2 }}{{ template "a" (int (add1 $)) }}{{ end }}{{ end }}{{ end }}{{ template "a" 0 }}"#,
            "steps",
        ),
        (&format!("{doubled}{{{{ deepEqual $l $m }}}}"), "steps"),
        (&format!("{doubled}{{{{ toYaml $l }}}}"), "memory"),
        (
            r#"{{ $s := "ab" }}{{ range 60 }}{{ $s = print $s $s }}{{ end }}"#,
            "memory",
        ),
        (
            "{{ $l := list }}{{ range 1000000 }}{{ $l = list $l }}{{ end }}",
            "memory",
        ),
        (
            r#"{{ range 1000000 }}{{ $a := dict }}{{ $_ := set $a "a" $a }}{{ end }}"#,
            "memory",
        ),
        (r#"{{ tpl (repeat 200000 "{{1}}") . }}"#, "memory"),
        (r#"{{ repeat 1000000 "- {}\n" | fromYamlArray }}"#, "memory"),
        (
            "{{ range 20 }}\n---\nx: &a {{ repeat 10000 \"x\" }}\nmetadata:\n  annotations:\n{{ range until 200 }}    k{{ . }}: *a\n{{ end }}{{ end }}",
            "memory",
        ),
        ("{{ range 1000000 }}some text{{ end }}", "output is larger"),
        (
            r#"{{ range 100 }}{{ genPrivateKey "dsa" }}{{ end }}"#,
            "steps",
        ),
    ] {
        let message = refusal(template, &tight());
        assert!(message.contains(limit), "{template}: {message}");
    }
}

#[test]
fn a_pattern_may_be_large_or_have_many_groups_but_not_both() {
    let template =
        r#"a: {{ regexMatch "^\\pL{1,100}$" "été" }} {{ regexMatch (repeat 100 "(a?)") "a" }}"#;
    let printed = app(&[("templates/a.yaml", template)]).printed(&tight());
    assert!(printed.unwrap().contains("a: true true"));
    let both = r#"{{ regexMatch (repeat 8000 "(a?)") (repeat 2000 "a") }}"#;
    assert!(refusal(both, &RenderOptions::default()).contains("too large once it is compiled"));
}

#[test]
fn memory_that_was_freed_does_not_count() {
    let template = r#"{{ range 100 }}{{ $_ := repeat 500000 "a" }}{{ end }}{{ $l := list }}{{ range 100000 }}{{ $l = list $l }}{{ end }}"#;
    assert_eq!(
        app(&[("templates/a.yaml", template)])
            .printed(&tight())
            .unwrap(),
        "\n"
    );
}

#[test]
fn aliases_cannot_multiply_subcharts_without_end() {
    let aliases: Vec<_> = (0..10)
        .map(|index| format!("{{name: app, version: 1.x, alias: a{index}}}"))
        .collect();
    let text = format!(
        "{}dependencies: [{}]",
        chart_file("app", "1.0.0"),
        aliases.join(",")
    );
    let level = |tree: Tree, depth| {
        tree.with(
            &format!("app{}/Chart.yaml", "/charts/app".repeat(depth)),
            &text,
        )
    };
    let message = (0..12)
        .fold(Tree::default(), level)
        .render(&tight())
        .unwrap_err()
        .to_string();
    assert!(message.contains("limit"), "{message}");
}
