//! What needs no `helm`. The language and the functions are held against it in weir-chart's tests.

#![allow(clippy::unwrap_used)]

use fastrand::Rng;
use weir_template::{ReadOptions, Value, read_yaml, read_yaml_slowly};

const KEYS: &str = "a¦b¦c d¦'q'¦\"r\\n\"¦1¦1.50¦yes¦~¦<<¦-x¦a#b¦a:b¦é¦? k¦k ¦---¦.x";
const SCALARS: &str = "¦¦x¦two words¦a: b¦a:b¦a:¦a #c¦a#c¦#c¦0x1F¦1e3¦.5¦.inf¦no¦~¦-¦- x¦-x¦'it''s'¦'open¦shut'¦\"\\u00e9\\t\\\"\"¦\"open \\¦\
    shut\"¦\"a\"b¦\"\\/\"¦|¦|¦|-¦|+¦>¦>¦>-¦|2¦| #c¦[]¦{}¦[a, 'b', [1],]¦{a: 1, \"b\":[]}¦{a:1}¦[a¦[a: b]¦[a?]¦{a: }¦[-]¦&x y¦*x¦!t x¦a\tb¦\tx¦x\t¦x  ¦%¦...";

fn pick(dice: &mut Rng, choices: &'static str) -> &'static str {
    choices
        .split('¦')
        .nth(dice.usize(..choices.split('¦').count()))
        .unwrap()
}

/// Lines whose indents mostly follow from those before, so that many documents are sound.
fn document(dice: &mut Rng) -> String {
    let (mut text, mut indent) = (String::from("top:"), 0);
    for _ in 0..dice.usize(1..6) {
        let opens = text.ends_with([':', '|', '>', '-', '+', ' ']) || dice.u8(..4) == 0;
        indent = match dice.u8(..6) {
            0 => dice.usize(..5),
            _ if opens => indent + 2,
            1 => indent.saturating_sub(2),
            _ => indent,
        };
        text += &format!("\n{:indent$}{}", "", pick(dice, "¦¦¦¦¦- ¦- - "));
        if dice.u8(..3) > 0 {
            text += &format!("{}:{}", pick(dice, KEYS), pick(dice, " ¦ ¦ ¦  ¦"));
        }
        text += pick(dice, SCALARS);
    }
    text + pick(dice, "\n¦\n¦¦\n\n¦\n  ")
}

#[test]
fn the_quick_reader_of_yaml_agrees_with_the_parser() {
    let cases = std::env::var("WEIR_CASES").map_or(5_000, |text| text.parse().unwrap());
    let (mut dice, mut sound) = (Rng::with_seed(1), 0);
    for _ in 0..cases {
        let text = document(&mut dice);
        let expected = read_yaml_slowly(&text, ReadOptions::default()).map(|value| value.to_json());
        assert_eq!(
            read_yaml(&text, ReadOptions::default())
                .as_ref()
                .map(Value::to_json),
            expected.as_ref().cloned(),
            "{text:?}"
        );
        let shallow = read_yaml(
            &text,
            ReadOptions {
                depth: 0,
                ..ReadOptions::default()
            },
        );
        assert_eq!(shallow.is_ok(), expected.is_ok(), "{text:?}");
        sound += usize::from(expected.is_ok());
    }
    assert!(sound > cases / 10, "{sound}");
}
