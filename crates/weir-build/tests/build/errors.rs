use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::oracle::{cases, kustomize};
use crate::{Tree, config_map, names};

#[test]
fn what_kustomize_refuses_gets_a_line_and_one_cause() {
    for (message, tree) in cases(include_str!("cases/refuse.txt")) {
        assert_eq!(tree.build().unwrap_err().to_string(), message);
        assert!(kustomize(&tree).is_err(), "{message}");
    }
}

#[test]
fn a_message_is_one_short_line_whatever_the_input() {
    let long = "é\\n".repeat(5000);
    let tree = Tree::new(&format!("-- kustomization.yaml\nresources: [\"{long}\"]"));
    let message = tree.build().unwrap_err().condition_message();
    assert!(message.len() < 1000 && !message.contains('\n') && message.ends_with("does not exist"));
}

#[test]
fn comments_on_empty_values_do_not_break_a_patched_object() {
    let tree = Tree::new(
        "-- kustomization.yaml\nresources: [a.yaml]\npatches: [{patch: '{kind: A, metadata: {name: a}, n1: 1}'}]\n\
         -- a.yaml\nkind: A\nmetadata: {name: a}\nlist:  # why\n  []\nblank:  # why\n# next\nmap: {}  # why",
    );
    let expected =
        serde_json::json!({"kind": "A", "metadata": {"name": "a"}, "list": [], "map": {}, "n1": 1});
    assert_eq!(tree.build().unwrap().objects[0].to_json(), expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_damaged_tree_builds_or_gets_a_short_error(
        mut tree in select(cases(include_str!("cases/agree.txt")).map(|(_, tree)| tree).collect::<Vec<_>>()),
        file: Index,
        word: Index,
        stray in select(&["", "~", "[]", "{}", "[[a]]", "{a: b}", "-1", "99", "é", "'*'", "'('", "a.b", "/", "..", "''"][..]),
    ) {
        let count = tree.0.len();
        let bytes = tree.0.values_mut().nth(file.index(count)).unwrap();
        let text = String::from_utf8(bytes.clone()).unwrap();
        let words: Vec<&str> = text.split(|c: char| c.is_whitespace() || ",:[]{}".contains(c)).filter(|word| !word.is_empty()).collect();
        *bytes = text.replacen(word.get(&words), stray, 1).into();
        match tree.build() {
            Ok(build) => prop_assert_eq!(build.to_yaml().len(), build.objects.len()),
            Err(error) => prop_assert!(error.condition_message().len() < 1000),
        }
    }
}

#[test]
fn a_file_whose_lines_end_in_cr_alone_is_read_whole_or_refused() {
    let [a, b] = ["a", "b"].map(config_map);
    let build = |field: &str, text: &str| {
        Tree::new(&format!("-- kustomization.yaml\n{field}\n-- a\n{text}")).build()
    };
    for (field, text) in [
        ("resources: [a]", format!("{a}\r---\r{b}\r")),
        ("resources: [a]", format!("{a}\r---\n{b}")),
        ("resources: [a]", format!("{a}\n--- # next\r{b}")),
        (
            "secretGenerator: [{name: a, envs: [a]}]",
            "A=1\rB=2\r".to_owned(),
        ),
    ] {
        let error = build(field, &text).unwrap_err();
        assert!(
            error.message.starts_with("lines end in CR alone"),
            "{error}"
        );
    }
    for end in ['\u{85}', '\u{2028}', '\u{2029}'] {
        let error = build("resources: [a]", &format!("{a}{end}---{end}{b}")).unwrap_err();
        assert!(error.message.contains("Unicode line break"), "{error}");
    }
    let single = build("resources: [a]", &format!("# one\r---\r{a}\r---\r"));
    assert_eq!(names(&single.unwrap()), ["a"]);
}
