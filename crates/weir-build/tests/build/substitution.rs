use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use weir_build::{Build, Error, Options, Overlay, PostBuild, WarningKind};

use crate::Tree;
use crate::flux::flux;

fn manifest(value: &str) -> String {
    format!(
        "-- a.yaml\napiVersion: v1\nkind: A\nmetadata: {{name: a}}\nvalue: {}",
        json!(value)
    )
}

fn substituted(value: &str, post_build: Value) -> Result<Build, Error> {
    flux(&manifest(value), "", json!({"postBuild": post_build}))
}

fn variables() -> Value {
    json!({"substitute": {"v": "hunter2", "bad": "hunter2: [", "long": "x".repeat(1000)}})
}

#[test]
fn a_trace_of_substitution_has_the_object_before_and_after_it_alone() {
    let patch =
        json!({"patch": "- {op: add, path: /more, value: '${v}!'}", "target": {"kind": "A"}});
    let spec = json!({"postBuild": variables(), "patches": [patch]});
    let overlay: Overlay = serde_json::from_value(spec).unwrap();
    let options = Options {
        trace_substitution: true,
        ..Options::default()
    };
    let build = weir_build::build_flux(&Tree::new(&manifest("a")), "", &overlay, &options).unwrap();
    let history = build.objects[0].history.iter();
    let history = history.map(|it| (it.pass, it.node.get("more").unwrap().text().as_str()));
    assert_eq!(
        Vec::from_iter(history),
        [("Build", "${v}!"), ("PostBuild", "hunter2!")]
    );
}

#[test]
fn mistakes_have_a_line_and_show_no_value() {
    for (value, cause) in [
        (
            "${v} ${missing}",
            "variable not set (strict mode): \"missing\"; set it, give it a default, or pass --feature-gates=",
        ),
        ("${a.b}", "bad substitution: missing closing brace"),
        ("${v:1:-1}", "a slice has a negative length"),
        ("${bad}", "the object is no longer valid YAML"),
        (
            "${long//x/${long//x/${long}}}",
            "the substitution passes the limit",
        ),
    ] {
        let message = substituted(value, variables())
            .unwrap_err()
            .condition_message();
        assert!(
            message.starts_with(&format!("post build failed for 'a': a.yaml:4: {cause}")),
            "{message}"
        );
        assert!(!message.contains("hunter2"));
    }
    let message = substituted("x", json!({"substitute": {"a-b": "c"}}))
        .unwrap_err()
        .message;
    assert!(message.starts_with("'a-b' var name is invalid"));
}

#[test]
fn without_variables_only_the_always_strategy_substitutes() {
    let value = |post_build| {
        substituted("${v:=d}", post_build).unwrap().objects[0].to_json()["value"].clone()
    };
    assert_eq!(value(json!({})), "${v:=d}");
    assert_eq!(value(json!({"substituteStrategy": "Always"})), "d");
}

#[test]
fn inline_variables_win_and_locations_survive() {
    let pairs = |pairs: &[(&str, &str)]| {
        pairs
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect()
    };
    let post_build = PostBuild {
        substitute: pairs(&[("a", "inline")]),
        substitute_from: pairs(&[("a", "lost"), ("b", "hun\nter2")]),
        allow_unset: true,
        ..PostBuild::default()
    };
    let overlay = Overlay {
        post_build: Some(post_build),
        ..Overlay::default()
    };
    let build = weir_build::build_flux(
        &Tree::new(&manifest("${a}-${b}${c}")),
        "",
        &overlay,
        &Options::default(),
    )
    .unwrap();
    let value = build.objects[0].node.get("value").unwrap();
    assert_eq!(
        (value.text().as_str(), value.at.line),
        ("inline-hunter2", 4)
    );
    assert!(matches!(
        build.warnings[0].kind,
        WarningKind::UnsetVariable(_)
    ));
    assert!(!format!("{overlay:?}{build:?}").contains("ter2"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_expression_expands_or_fails_without_showing_a_value(text in r"(\$\{v|\$\{|[$}}}:/#%^,=*?\[\]\\é1-]){0,12}") {
        if let Err(error) = substituted(&text, variables()) {
            prop_assert!(!error.condition_message().contains("hunter2"));
        }
    }

    #[test]
    fn doubling_every_dollar_keeps_a_word_as_it_is(word in r"x[a-z${}:=]{0,20}") {
        let build = substituted(&word.replace('$', "$$"), variables()).unwrap();
        prop_assert_eq!(&build.objects[0].to_json()["value"], &json!(word));
    }
}
