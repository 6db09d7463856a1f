use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use weir_yaml::{Dialect, KeyOrder, Node, ParseOptions, print};

use crate::load;

/// Text that is dense in what YAML treats specially.
fn tricky_text() -> impl Strategy<Value = String> {
    let pieces = [
        " ",
        " ",
        "\n",
        "\n",
        "\t",
        "\r",
        ": ",
        ":",
        "#",
        "-",
        "- ",
        "---",
        "...",
        "?",
        "'",
        "\"",
        "\\",
        ",",
        "[",
        "]",
        "{",
        "}",
        "!",
        "!a",
        "&a",
        "*a",
        "|",
        ">",
        "%",
        "<<",
        "~",
        "0",
        "1",
        "0x",
        ".",
        "e",
        "_",
        "no",
        "2024-01-02",
        "é",
        "\u{85}",
        "\u{2028}",
        "\u{feff}",
        "😀",
        "a-word-that-fills-much-of-a-line",
    ];
    let piece = proptest::sample::select(pieces.to_vec());
    let joined =
        |most| proptest::collection::vec(piece.clone(), 0..most).prop_map(|pieces| pieces.concat());
    prop_oneof![joined(4), joined(40), any::<String>()]
}

fn tree() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        8 => tricky_text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 24, 16, |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            proptest::collection::btree_map(tricky_text(), inner, 0..16).prop_map(|map| json!(map)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn print_then_parse_is_the_identity(value in tree()) {
        let text = print(&Node::from_json(&value), KeyOrder::Sorted);
        for dialect in [Dialect::Manifest, Dialect::Kubectl] {
            let roots = weir_yaml::parse(&text, &ParseOptions { dialect, ..Default::default() });
            let read = roots.unwrap().first().map_or(Value::Null, Node::to_json);
            prop_assert_eq!(&read, &value, "{}", text);
        }
    }

    #[test]
    fn any_text_gives_a_tree_or_an_error_with_a_line(text in tricky_text(), start in "(|\\[|a: |a: \"|- )") {
        if let Err(error) = load(&(start + &text)) {
            prop_assert!(error.at.line > 0);
        }
    }
}
