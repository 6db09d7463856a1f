//! Every construct and every function, one snippet a line, against `helm`.

use crate::support::{Tree, app, chart_file};

pub(crate) const VALUES: &str = r#"
s: text
empty: ""
zero: 0
one: 1
big: 1000000
half: 0.5
t: true
f: false
lines: "a\n  b\n"
list: [1, b, null, [2], {k: v}]
words: [b, a, b, ""]
none: []
map: {a: 1, b: {c: x, d: [1]}, e: {}, z: false}
other: {a: 0, b: {c: "", n: 2}, e: {f: 1}, z: true, "y": []}
"#;

fn chart() -> Tree {
    let details =
        "appVersion: 1.10\nkeywords: [k]\nmaintainers: [{name: m}]\nannotations: {a: b}\n";
    app(&[
        ("values.yaml", VALUES),
        ("files/a.txt", "one\ntwo\n"),
        ("files/deep/b.conf", "x: y"),
        ("files/empty", ""),
    ])
    .with("app/Chart.yaml", chart_file("app", "1.0.0") + details)
    .with("app/files/binary", [0xff, 0, b'a'])
}

/// `⏎` stands for a line break.
fn snippets(text: &str) -> Vec<String> {
    text.lines()
        .filter(|line| !line.is_empty())
        .map(|line| line.replace('⏎', "\n"))
        .collect()
}

#[test]
fn what_helm_prints_is_printed() {
    chart().snippets_agree_with_helm(&snippets(include_str!("snippets/printed.txt")), usize::MAX);
}

#[test]
fn what_helm_refuses_is_refused() {
    chart().snippets_agree_with_helm(&snippets(include_str!("snippets/refused.txt")), usize::MAX);
}
