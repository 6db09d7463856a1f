use weir_yaml::{KeyOrder, print};

use crate::load;

#[test]
fn the_layout_is_that_of_kustomize() {
    let text = r#"{z: [[1, 2], {b: [], a: {}}], a10: 'on', a9: "1:30", _: 'a: b', B: "x\ny",
        t: "x \ny\n", f: 1234567.5, g: 0.00001, e: "", "n": ~}"#;
    let expected = r#"_: 'a: b'
B: |-
  x
  y
a9: "1:30"
a10: "on"
e: ""
f: 1.2345675e+06
g: 1e-05
"n": null
t: "x \ny\n"
z:
- - 1
  - 2
- a: {}
  b: []
"#;
    assert_eq!(print(&load(text).unwrap()[0], KeyOrder::Sorted), expected);
}

#[test]
fn long_lines_break_at_the_first_space_past_column_80() {
    let words = "word ".repeat(16);
    let printed = print(
        &load(&format!("key: {words}and the rest")).unwrap()[0],
        KeyOrder::Kept,
    );
    assert_eq!(
        printed,
        format!("key: {}\n  and the rest\n", words.trim_end())
    );
}

#[test]
fn reprinting_keeps_order_quotes_and_comments() {
    let source =
        "# head\nz:   'a # b' # why\n\nlist:\n    - {x: yes}\n    # next\n    - k: 1\nempty:\n";
    let mut root = weir_yaml::parse_as_written(source, &Default::default()).unwrap();
    root.get_mut("z").unwrap().set_text("c");
    let printed = weir_yaml::reprint(&root, source, &Default::default()).unwrap();
    assert_eq!(
        printed,
        "# head\nz: 'c' # why\nlist:\n- {x: yes}\n# next\n- k: 1\nempty:\n"
    );
}
