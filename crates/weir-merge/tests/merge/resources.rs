//! Whole resources and files.

use weir_merge::{Error, Merged, Options, Tree};

use crate::{config_map, merge, pod};

type Files<'a> = &'a [(&'a str, &'a str)];

fn tree(files: Files<'_>) -> Tree {
    files
        .iter()
        .map(|(path, text)| (path.to_string(), text.as_bytes().into()))
        .collect()
}

fn try_trees(
    original: Files<'_>,
    updated: Files<'_>,
    local: Files<'_>,
) -> Result<Merged<Tree>, Error> {
    weir_merge::merge_trees(
        &tree(original),
        &tree(updated),
        &tree(local),
        &Options::default(),
    )
}

/// Checks the result, and gives the warnings.
fn expect(
    original: Files<'_>,
    updated: Files<'_>,
    local: Files<'_>,
    expected: Files<'_>,
) -> Vec<String> {
    let merged = try_trees(original, updated, local).unwrap();
    let texts = |tree: &Tree| {
        tree.iter()
            .map(|(path, bytes)| format!("{path}: {}", String::from_utf8_lossy(bytes)))
            .collect::<Vec<_>>()
    };
    assert_eq!(texts(&merged.result), texts(&tree(expected)));
    assert_eq!(
        try_trees(original, updated, expected).unwrap().result,
        merged.result
    );
    merged.warnings.iter().map(ToString::to_string).collect()
}

#[test]
fn a_renamed_resource_is_followed_by_its_comment() {
    let renamed = |data| config_map("mine", data).replace("metadata:", "metadata: # kpt-merge: /a");
    assert_eq!(
        merge(
            &config_map("a", "x: 1"),
            &config_map("a", "x: 2"),
            &renamed("x: 1")
        ),
        renamed("x: 2")
    );
}

#[test]
fn a_new_api_version_is_the_same_resource() {
    let v2 = |text: String| text.replace("v1", "v2");
    assert_eq!(
        merge(
            &config_map("a", "x: 1"),
            &v2(config_map("a", "x: 1")),
            &config_map("a", "x: 2")
        ),
        v2(config_map("a", "x: 2"))
    );
}

#[test]
fn resources_come_and_go() {
    let file = |parts: &[(&str, &str)]| {
        parts
            .iter()
            .map(|(name, data)| config_map(name, data))
            .collect::<Vec<_>>()
            .join("---\n")
    };
    let warnings = expect(
        &[(
            "f.yaml",
            &file(&[("gone", ""), ("edited", ""), ("dropped", ""), ("last", "")]),
        )],
        &[(
            "f.yaml",
            &file(&[("dropped", "x: 1"), ("new", ""), ("last", "")]),
        )],
        &[(
            "f.yaml",
            &file(&[("gone", ""), ("edited", "x: 1"), ("last", ""), ("own", "")]),
        )],
        &[(
            "f.yaml",
            &file(&[("edited", "x: 1"), ("new", ""), ("last", ""), ("own", "")]),
        )],
    );
    assert_eq!(warnings.len(), 2);
    assert!(warnings[0].starts_with("f.yaml: ConfigMap/edited was deleted upstream, and stays"));
    assert!(
        warnings[1].contains("ConfigMap/dropped changed upstream")
            && warnings[1].contains("# kpt-merge: /dropped")
    );
}

#[test]
fn a_comment_is_a_local_edit_but_kpts_bookkeeping_is_not() {
    let original = config_map("a", "");
    let commented = format!("# keep\n{original}");
    assert_eq!(merge(&original, "", &commented), commented);
    let stamp =
        "metadata: # kpt-merge: /a\n  annotations: {internal.kpt.dev/upstream-identifier: x}";
    assert_eq!(
        merge(&original, "", &original.replace("metadata:", stamp)),
        ""
    );
}

#[test]
fn a_moved_resource_is_the_same_resource() {
    let [original, updated, local, merged] =
        ["x: 1, y: 1", "x: 2, y: 1", "x: 1, y: 2", "x: 2, y: 2"].map(|data| config_map("a", data));
    expect(
        &[("a.yaml", &original)],
        &[("a.yaml", &updated)],
        &[("own/b.yml", &local)],
        &[("own/b.yml", &merged)],
    );
    let windows = |text: &str| text.replace('\n', "\r\n");
    expect(
        &[("a.yaml", &original)],
        &[("b.yaml", &updated)],
        &[("a.yaml", &windows(&local))],
        &[("b.yaml", &windows(&merged))],
    );
    let other = config_map("other", "");
    expect(
        &[("a.yaml", &original), ("b.yaml", &other)],
        &[("b.yaml", &format!("{other}---\n{updated}"))],
        &[("a.yaml", &local), ("b.yaml", &other)],
        &[("b.yaml", &format!("{other}---\n{merged}"))],
    );
}

#[test]
fn overlays_may_each_hold_a_resource_of_one_name() {
    let [one, two, three] = ["x: 1", "x: 2", "x: 3"].map(|data| config_map("a", data));
    expect(
        &[("dev/a.yaml", &one), ("prod/a.yaml", &one)],
        &[("dev/a.yaml", &two), ("prod/a.yaml", &one)],
        &[
            ("dev/a.yaml", &one),
            ("own/a.yaml", &one),
            ("prod/a.yaml", &three),
        ],
        &[
            ("dev/a.yaml", &two),
            ("own/a.yaml", &one),
            ("prod/a.yaml", &three),
        ],
    );
    let twice = format!("{one}---\n{one}");
    let error = try_trees(
        &[("a.yaml", &one)],
        &[("a.yaml", &two)],
        &[("a.yaml", &twice)],
    )
    .unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("a.yaml:7: ConfigMap/a is already defined at line 1")
    );
}

#[test]
fn the_items_of_a_list_object_are_resources() {
    let list = |a, b| {
        format!(
            "kind: List\nitems:\n- {{kind: A, metadata: {{name: a}}, x: {a}}}\n- {{kind: A, metadata: {{name: b}}, x: {b}}}\n"
        )
    };
    assert_eq!(merge(&list(1, 1), &list(2, 1), &list(1, 3)), list(2, 3));
}

#[test]
fn other_files_merge_by_line_or_whole() {
    let warnings = expect(
        &[
            ("README", "a\nb\nc\n"),
            ("t.yaml", "{{ a }}: 1\n\nb: 1\n"),
            ("logo", "\0a"),
            ("old", "x"),
            ("edited", "x"),
            ("bad.json", "["),
        ],
        &[
            ("README", "A\nb\nc\n"),
            ("t.yaml", "{{ a }}: 2\n\nb: 1\n"),
            ("logo", "\0b"),
            ("new", "x"),
            ("bad.json", "["),
        ],
        &[
            ("README", "a\r\nb\r\nC\r\n"),
            ("t.yaml", "{{ a }}: 1\n\nb: 2\n"),
            ("logo", "\0a"),
            ("old", "x"),
            ("edited", "y"),
            ("bad.json", "["),
        ],
        &[
            ("README", "A\r\nb\r\nC\r\n"),
            ("t.yaml", "{{ a }}: 2\n\nb: 2\n"),
            ("logo", "\0b"),
            ("new", "x"),
            ("edited", "y"),
            ("bad.json", "["),
        ],
    );
    assert_eq!(
        warnings,
        ["edited: the file was deleted upstream, and stays because it was edited locally"]
    );
    for [original, updated, local] in [["a\n", "b\n", "c\n"], ["\0a", "\0b", "\0c"]] {
        let error = try_trees(&[("f", original)], &[("f", updated)], &[("f", local)]).unwrap_err();
        assert!(error.to_string().starts_with("f:1: conflict\n"), "{error}");
    }
}

#[test]
fn an_edit_that_broke_a_file_is_an_error() {
    let error = try_trees(
        &[("a.yaml", "a: '{{'\n")],
        &[("a.yaml", "a: '{{'\nb: 1\n")],
        &[("a.yaml", "a: {{\n")],
    )
    .unwrap_err();
    assert!(matches!(
        error,
        Error::Input {
            side: weir_merge::Side::Local,
            ..
        }
    ));
}

#[test]
fn a_comment_on_the_separator_is_a_local_edit() {
    let local = format!("--- # keep\n{}", config_map("a", ""));
    assert_eq!(merge(&config_map("a", ""), "", &local), local);
}

#[test]
fn a_document_with_no_name_is_found_beside_a_new_one() {
    assert_eq!(
        merge("a: 1\nb: 1\n", "a: 2\nb: 1\n", "c: 1\n---\na: 1\nb: 2\n"),
        "c: 1\n---\na: 2\nb: 2\n"
    );
}

#[test]
fn text_that_only_parses_as_yaml_merges_by_line() {
    assert_eq!(
        merge("a=1\n\nb=1\n", "a=2\n\nb=1\n", "a=1\n\nb=2\n"),
        "a=2\n\nb=2\n"
    );
}

#[test]
fn a_failed_download_deletes_nothing() {
    let original = config_map("a", "");
    for page in ["404: Not Found", "<html>Sign in</html>\n"] {
        let error = weir_merge::merge(&original, page, &original, &Options::default()).unwrap_err();
        assert!(
            error.to_string().contains("holds no Kubernetes object"),
            "{error}"
        );
    }
}

const KUSTOMIZATION: &str = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n";

#[test]
fn a_kustomization_is_the_same_under_any_name() {
    let with = |rest| format!("{KUSTOMIZATION}{rest}");
    assert_eq!(
        merge(
            &with(""),
            &with("namespace: a\n"),
            &with("metadata: {name: mine}\n")
        ),
        with("metadata: {name: mine}\nnamespace: a\n")
    );
    assert_eq!(
        merge(
            &with("metadata: {name: a}\n"),
            &with("metadata: {name: b}\n"),
            &with("metadata: {name: a}\nnamespace: a\n")
        ),
        with("metadata: {name: b}\nnamespace: a\n")
    );
}

#[test]
fn both_sides_may_add_to_a_kustomization() {
    let texts = [
        "resources: [a]\nimages:\n- name: web\n  newTag: v1\n",
        "resources: [a, b]\nimages:\n- name: web\n  newTag: v2\n",
        "resources: [a, mine]\nimages:\n- name: web\n  newName: mirror\n  newTag: v1\n",
        "resources: [a, mine, b]\nimages:\n- name: web\n  newName: mirror\n  newTag: v2\n",
    ];
    let [original, updated, local, merged] = texts.map(|text| [("app/kustomization.yaml", text)]);
    expect(&original, &updated, &local, &merged);
    let [original, updated, local, merged] = texts.map(|text| format!("{KUSTOMIZATION}{text}"));
    assert_eq!(merge(&original, &updated, &local), merged);
}

#[test]
fn a_conflict_hides_a_secret_generators_values() {
    let [original, updated, local] = [1, 2, 3].map(|n| {
        format!("{KUSTOMIZATION}secretGenerator: [{{name: s, literals: [a=hunter{n}]}}]\n")
    });
    let shown = crate::conflicts(&original, &updated, &local)[0].to_string();
    assert!(
        shown.contains("secretGenerator[name=s].literals") && !shown.contains("hunter"),
        "{shown}"
    );
}

#[test]
fn edits_follow_a_nameless_document_that_only_moved() {
    let warnings = expect(
        &[("values.yaml", "a: 1\n")],
        &[("chart/values.yaml", "a: 1\n")],
        &[("values.yaml", "a: 2\n")],
        &[("chart/values.yaml", "a: 2\n")],
    );
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn likely_mishaps_draw_a_warning() {
    let (a, b) = (config_map("a", "x: 1"), config_map("b", "x: 1"));
    let only_a = [("a.yaml", &*a)];
    let emptied = expect(&only_a, &[], &only_a, &[]);
    assert!(emptied[0].contains("holds no document"), "{emptied:?}");

    let renamed = b.replace("metadata:", "metadata: # kpt-merge: /a");
    let clash = expect(
        &only_a,
        &[("a.yaml", &a), ("b.yaml", &b)],
        &[("a.yaml", &renamed)],
        &[("a.yaml", &renamed), ("b.yaml", &b)],
    );
    assert!(
        clash[0].starts_with("b.yaml: ConfigMap/b is new upstream"),
        "{clash:?}"
    );
}

#[test]
fn overlays_that_each_side_added_stay_apart() {
    let texts = ["x: 1", "theirs: 1", "mine: 1"].map(|data| config_map("a", data));
    let base = ("base/a.yaml", &*texts[0]);
    let uses_base = "resources: [../base]\n";
    let theirs = [
        ("prod/a.yaml", &*texts[1]),
        ("prod/kustomization.yaml", uses_base),
    ];
    let mine = [
        ("mine/a.yaml", &*texts[2]),
        ("mine/kustomization.yaml", uses_base),
    ];
    expect(
        &[base],
        &[base, theirs[0], theirs[1]],
        &[base, mine[0], mine[1]],
        &[base, theirs[0], theirs[1], mine[0], mine[1]],
    );
}

#[test]
fn a_new_patch_for_the_same_object_is_not_a_deleted_one_that_moved() {
    let patch = |fields: &str| pod(&format!("  - {{name: app, {fields}}}\n"));
    let [base, dev, edited, edge] = [
        "image: a",
        "tty: true",
        "tty: true, stdin: true",
        "workingDir: /edge",
    ]
    .map(patch);
    let overlay = "patches: [path: patch.yaml]\n";
    let prefixed = format!("{overlay}namePrefix: dev-\n");
    for base in [&[("base/pod.yaml", &*base)][..], &[]] {
        let old = [
            base,
            &[
                ("dev/kustomization.yaml", overlay),
                ("dev/patch.yaml", &dev),
            ],
        ]
        .concat();
        let new = [
            base,
            &[
                ("dev/kustomization.yaml", &prefixed),
                ("dev/patch.yaml", &edited),
            ],
        ]
        .concat();
        let own = [
            base,
            &[
                ("edge/kustomization.yaml", overlay),
                ("edge/patch.yaml", &edge),
            ],
        ]
        .concat();
        let warnings = expect(&old, &new, &own, &own);
        assert!(
            warnings.iter().any(|it| it.starts_with("dev/patch.yaml: ")),
            "{warnings:?}"
        );
        // Nor does a local edit follow upstream into another overlay.
        let kept = [&own[..], &new[base.len()..]].concat();
        expect(&old, &own, &new, &kept);
    }
    let claimed = |text: &str| text.replace("metadata:", "metadata: # kpt-merge: /web");
    let merged = claimed(&patch("workingDir: /edge, stdin: true"));
    expect(
        &[("dev/patch.yaml", &dev)],
        &[("dev/patch.yaml", &edited)],
        &[("edge/patch.yaml", &claimed(&edge))],
        &[("edge/patch.yaml", &merged)],
    );
}
