//! The input is a file.

use weir_yaml::{Dialect, KeyOrder, Node, ParseOptions, Quoting};

use crate::LIMITS;

pub(crate) fn run(input: &[u8]) {
    let Ok(text) = weir_yaml::decode(input, Default::default()) else {
        return;
    };
    let dialect = [Dialect::Manifest, Dialect::Kubectl][input.len() % 2];
    let options = options(dialect);
    assert_survives_printing(&Node::list(vec![Node::string(&*text)]));
    match weir_yaml::parse(&text, &options) {
        Err(error) => assert!(error.at.line > 0, "an error has no line"),
        Ok(roots) => {
            for root in &roots {
                assert!(root.size().depth <= LIMITS.depth);
                assert!(root.size().nodes <= 3 * text.len() + LIMITS.alias_nodes);
                assert_survives_printing(root);
            }
        }
    }
    for document in weir_yaml::documents(&text, &options).unwrap_or_default() {
        // A trace never takes the direct reader of block style.
        let general = document
            .trace(&options)
            .map(|mut it| it.steps.pop().and_then(|step| step.1));
        if !matches!(general, Ok(None)) {
            let parsed = document.parse(&options).map(|it| Some(it.root));
            assert_eq!(format!("{parsed:?}"), format!("{general:?}"));
        }
        for event in document.events(&options).unwrap_or_default() {
            assert!(text.get(event.span).is_some(), "a span is not in the text");
        }
    }
    if let Ok(written) = weir_yaml::parse_as_written(&text, &options) {
        weir_yaml::reprint(&written, &text, &options).expect("it has parsed once");
    }
}

pub(crate) fn options(dialect: Dialect) -> ParseOptions {
    ParseOptions {
        dialect,
        limits: LIMITS,
        ..Default::default()
    }
}

/// A tree that a build would accept holds the same data once it is printed and read again.
pub(crate) fn assert_survives_printing(node: &Node) {
    let Ok(node) = node.normalize(Quoting::Kept) else {
        return;
    };
    let text = weir_yaml::print(&node, KeyOrder::Sorted);
    let read = weir_yaml::parse_first(&text, &ParseOptions::default());
    let read = read.map(|root| root.to_json());
    assert_eq!(read, Ok(node.to_json()), "printed as {text:?}");
}
