use weir_patch::{Error, JsonPatch, Problem};
use weir_yaml::Node;

use crate::yaml;

fn patched(operations: &str) -> Result<Node, Error> {
    let mut object = yaml("{l: [1, 2], m: {a/b: 1}}");
    JsonPatch::new(&yaml(operations))?.apply(
        &mut object,
        &weir_object::Schemas::builtin(),
        Default::default(),
    )?;
    Ok(object)
}

#[test]
fn each_operation() {
    for (operation, expected) in [
        (
            "op: add, path: /l/-, value: 3",
            "{l: [1, 2, 3], m: {a/b: 1}}",
        ),
        (
            "op: add, path: /l/0, value: 0",
            "{l: [0, 1, 2], m: {a/b: 1}}",
        ),
        ("op: remove, path: /m/a~1b", "{l: [1, 2], m: {}}"),
        (
            "op: replace, path: /l/-1, value: 3",
            "{l: [1, 3], m: {a/b: 1}}",
        ),
        (
            "op: replace, path: /n, value: 3",
            "{l: [1, 2], m: {a/b: 1}, n: 3}",
        ),
        ("op: move, from: /l/0, path: /m", "{l: [2], m: 1}"),
        ("op: copy, from: /l, path: /m", "{l: [1, 2], m: [1, 2]}"),
        (
            "op: test, path: /m, value: {a/b: 1}",
            "{l: [1, 2], m: {a/b: 1}}",
        ),
    ] {
        assert_eq!(
            patched(&format!("- {{{operation}}}")).unwrap(),
            yaml(expected),
            "{operation}"
        );
    }
}

#[test]
fn a_failure_names_the_first_missing_step() {
    for (operation, expected) in [
        (
            "op: add, path: /m/x/y/z, value: 1",
            "the object has no `/m/x`",
        ),
        (
            "op: replace, path: /l/2, value: 1",
            "the object has no `/l/2`",
        ),
        ("op: remove, path: /x", "the object has no `/x`"),
        ("op: remove, path: l", "the path `l` must start with `/`"),
        (
            "op: test, path: /l/0, value: '1'",
            "the test of `/l/0` failed",
        ),
        (
            "op: move, path: /l",
            "the operation needs a string as its `from`",
        ),
    ] {
        assert_eq!(
            patched(&format!("- {{{operation}}}"))
                .unwrap_err()
                .to_string(),
            expected
        );
    }
}

#[test]
fn copies_cannot_outgrow_the_limits() {
    let doubling = "- {op: copy, from: /l, path: /l/-}\n".repeat(60);
    assert_eq!(
        patched(&doubling).unwrap_err().problem,
        Problem::TooManyCopies(1_000_000)
    );
    let nesting = "- {op: add, path: /n, value: []}\n- {op: move, from: /l, path: /n/0}\n- {op: move, from: /n, path: /l}\n";
    assert_eq!(
        patched(&nesting.repeat(300)).unwrap_err().problem,
        Problem::TooDeep(256)
    );
}
