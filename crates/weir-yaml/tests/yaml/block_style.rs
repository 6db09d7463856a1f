//! The direct reader of block style gives what the general parser gives, which a trace always uses.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use weir_yaml::{Dialect, Document, Limits, ParseOptions};

const LEADS: [&str; 14] = [
    "a: ", "a: ", "b c:  ", "- ", "- ", "-   ", "- a: ", "- - ", "'k': ", "\"1\": ", "yes: ",
    "<<: ", "", "",
];
/// `~` stands for a line break, with the indentation of a nested value after it.
const VALUES: [&str; 58] = [
    "",
    "",
    "",
    "",
    "",
    "",
    "",
    "# c",
    "x",
    "1",
    "no",
    "null",
    "2024-01-02",
    "é y  ",
    "x # c",
    "x#y",
    "a:b",
    "a: b",
    "a :",
    "-x",
    "--- x",
    "...",
    "x~y",
    "x~~- y~# c",
    "x~y: z",
    "x # c~y",
    "x\ty",
    "x !a,b",
    "{}",
    "[] # c",
    "[]#",
    "[a]",
    "&a x",
    "*a",
    "!!str 1",
    "? x",
    "''",
    "'a''b' ",
    "'a ~ b~~c'",
    "'a' b",
    "\"a\\n\\t\\\"\\\\\"",
    "\"a \\~\\ b\\ ~~c\"",
    "\"a\\~~b\"",
    "\"\\u00e9\"",
    "\"a",
    "|",
    "|~x~ y~~z",
    "|-~x~~",
    "|+~x~~",
    "|~x~  ~\ty",
    "|~~x",
    "|~\tx",
    "|2~x",
    "| # c~x",
    ">~a~b~~c~ d~e",
    ">-~a~\tb~~~c",
    "|~# x\n# y",
    "x\u{2028}y",
];

/// Mostly sound: a line is nested where the one above it left a value open, and now and then shifted.
fn document(lines: &[(usize, usize, &str, &str)]) -> String {
    let (mut text, mut open) = (String::new(), vec![(0, "a: ")]);
    for (chance, outward, lead, value) in lines {
        if open.len() > 1 && *outward == 0 {
            open.pop();
        }
        let (indent, usual) = open[open.len() - 1];
        let lead = if *chance < 3 || usual.is_empty() {
            lead
        } else {
            usual
        };
        let last = open.len() - 1;
        open[last].1 = lead;
        let margin = " ".repeat(indent + usize::from(*chance == 0));
        let inner = format!("\n{margin}{}", " ".repeat(1 + lead.len().min(4)));
        text += &format!("{margin}{lead}{}\n", value.replace('~', &inner));
        if value.is_empty() {
            open.push((indent + chance % 3, ""));
        }
    }
    text
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn both_readers_give_the_same_values_styles_lines_and_errors(
        start in select(&["", "", "", "---\n", "# c\n\n", "\u{feff}"][..]),
        lines in prop::collection::vec((0..24_usize, 0..3_usize, select(&LEADS[..]), select(&VALUES[..])), 1..6),
        dialect in select(&[Dialect::Manifest, Dialect::Kubectl][..]),
        depth in select(&[2, 256, 256][..]),
    ) {
        let text = format!("{start}{}", document(&lines));
        let options = ParseOptions { dialect, limits: Limits { depth, ..Limits::default() }, ..Default::default() };
        let document = Document::whole(&text);
        let general = document.trace(&options).map(|mut trace| (trace.steps.pop().and_then(|step| step.1), trace.unread));
        // A text with no value has no steps.
        if !matches!(general, Ok((None, _))) {
            let parsed = document.parse(&options).map(|parsed| (Some(parsed.root), parsed.unread));
            prop_assert_eq!(format!("{parsed:?}"), format!("{general:?}"), "{}", text);
        }
    }
}
