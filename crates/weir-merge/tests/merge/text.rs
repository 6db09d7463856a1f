//! What happens to the bytes around the data.

use weir_merge::Options;

use crate::{merge, pod};

#[test]
fn local_quotes_order_and_indentation_stay() {
    let original = "a: \"x\"\nb:\n  c: x\n  d:\n  - 1\ne: x\n";
    let updated =
        "a: \"z\"\nb:\n  c: it's\n  d:\n  - 1\n  - 2\n  new:\n    deep: |\n      text\ne: z\n";
    let local = "e:   \"x\"   # mine\n\nb:\n    d:\n        - 1\n    c: 'x'\na: x\n";
    let expected = "e:   \"z\"   # mine\n\nb:\n    d:\n        - 1\n        - 2\n    c: 'it''s'\n    new:\n      deep: |\n        text\na: z\n";
    assert_eq!(merge(original, updated, local), expected);
}

#[test]
fn comments_go_with_their_items() {
    let original = pod("  # about a\n  - name: a\n  # about b\n  - name: b\n  - name: c\n");
    let updated =
        pod("  # about b\n  - name: b\n  # about new\n  - name: new # fresh\n  - name: c\n");
    let local = pod(
        "  # about a\n  - name: a\n  # about b\n  # mine\n  - name: b\n\n  - name: c # also mine\n",
    );
    let expected = pod(
        "  # about b\n  # mine\n  - name: b\n  # about new\n  - name: new # fresh\n\n  - name: c # also mine\n",
    );
    assert_eq!(merge(&original, &updated, &local), expected);
}

#[test]
fn upstream_comments_arrive_and_local_ones_are_never_lost() {
    for (original, updated, local, expected) in [
        (
            "# v1\na: 1 # old\n# end\n",
            "# v2\na: 1 # new\n# fin\n",
            "# v1\na: 2 # old\n# end\n",
            "# v2\na: 2 # new\n# fin\n",
        ),
        (
            "a: 1 # old\n",
            "a: 2 # new\n",
            "a: 1 # mine\n",
            "a: 2 # mine\n",
        ),
        (
            "a: 1\nb: 1 # old\nc: 1\n",
            "a: 1\nc: 1\n",
            "a: 1\n# mine\nb: 1 # old\nc: 1\n",
            "a: 1\n# mine\nc: 1\n",
        ),
        (
            "a:\n  b: 1\n",
            "a: none\n",
            "a:\n  b: 1 # mine\n",
            "# mine\na: none\n",
        ),
        (
            "a: |\n  x\n",
            "a: |\n  # y\n",
            "a: | # mine\n  x\n",
            "a: | # mine\n  # y\n",
        ),
        (
            "# v1\n---\na: 1\n",
            "# v2\n---\na: 1\n",
            "# v1\n---\na: 2\n---\n# b: 1\n",
            "# v2\n---\na: 2\n---\n# b: 1\n",
        ),
        (
            "a: [x, z]\n",
            "a: [z]\n",
            "a: [\n  x, # mine\n  z\n]\n",
            "a: [\n  # mine\n  z\n]\n",
        ),
    ] {
        assert_eq!(merge(original, updated, local), expected);
    }
}

#[test]
fn the_first_key_of_an_item_can_come_and_go() {
    assert_eq!(
        merge("- a: 1\n  b: 1\n", "- b: 1\n", "- a: 1\n  b: 1 # c\n"),
        "- b: 1 # c\n"
    );
    assert_eq!(
        merge("- b: 1\n", "- a: 1\n  b: 1\n", "-   b: 1\n"),
        "-   a: 1\n    b: 1\n"
    );
}

#[test]
fn collections_can_be_emptied_and_filled() {
    assert_eq!(
        merge(
            "a:\n- 1\nb: {}\nc:\n",
            "a: []\nb:\n  x: 1\nc: 1\n",
            "a:\n  - 1\nb: {} # c\nc:\n"
        ),
        "a: []\nb: # c\n  x: 1\nc: 1\n"
    );
    assert_eq!(
        merge("m:\n  a: 1\n  b: 1\n", "m:\n  a: 1\n", "m:\n  b: 1\n"),
        "m: {}\n"
    );
}

#[test]
fn flow_style_and_json_stay_as_they_are() {
    assert_eq!(
        merge(
            "a: {b: 1, c: 1}\n",
            "a:\n  c: x, y\n  d: [1]\n",
            "a: { b: 1, c: 1, l: 1 }\n"
        ),
        "a: { c: \"x, y\", l: 1, d: [1] }\n"
    );
    let json = "{\n  \"a\": 1,\n  \"b\": 1\n}";
    let updated = "{\n  \"a\": 1,\n  \"c\": {\n    \"d\": \"x\"\n  }\n}";
    assert_eq!(
        merge(json, updated, &json.replace("a\": 1", "a\": 2")),
        updated.replace('1', "2")
    );
    assert_eq!(
        merge("a: 1\n", "a: x\nb: [z]\n", "{\"a\": 1}\n"),
        "{\"a\": \"x\", \"b\": [\"z\"]}\n"
    );
}

#[test]
fn anchors_stay_wherever_they_still_mean_the_right_thing() {
    let original = "base: &b\n  x: 1\n  y: 1\ncopy: *b\nmore:\n  <<: *b\n  z: 1\n";
    let local = original.replace("z: 1", "z: 2");
    assert_eq!(
        merge(original, &original.replace("x: 1", "x: 2"), &local),
        local.replace("x: 1", "x: 2")
    );
    let only_base = "base: {x: 2, y: 1}\ncopy: {x: 1, y: 1}\nmore: {x: 1, y: 1, z: 1}\n";
    assert_eq!(
        merge(original, only_base, &local),
        "base: &b\n  x: 2\n  y: 1\ncopy: {x: 1, y: 1}\nmore:\n  <<: *b\n  z: 2\n  x: 1\n"
    );
    let no_base = "copy: {x: 1, y: 1}\nmore: {x: 1, z: 1}\n";
    assert_eq!(
        merge(original, no_base, &local),
        "copy: {x: 1, y: 1}\nmore:\n  z: 2\n  x: 1\n"
    );
    assert_eq!(
        merge("a: &x 1\n", "a: &x 1\nb: *x\n", "a: &x 2\n"),
        "a: &x 2\nb: 1\n"
    );
}

#[test]
fn block_scalars_keep_their_value_whatever_follows() {
    for (original, updated, local, expected) in [
        (
            "a: 1\nb: |\n  x",
            "a: 2\nb: |\n  x",
            "a: 1\nb: |\n  x",
            "a: 2\nb: |\n  x",
        ),
        (
            "b: |-\n  x\n",
            "b: |-\n  x\nc: 1\n",
            "b: |\n  x",
            "b: |-\n  x\nc: 1",
        ),
        ("a: 1\n", "a: 1\nb: |\n  x\n", "a: 2", "a: 2\nb: |\n  x\n"),
        (
            "a: 1\nb: 1\n",
            "a: |+\n  x\n\nb: 1\n",
            "a: 1\n\nb: 2\n",
            "a: |+\n  x\n\nb: 2\n",
        ),
        (
            "a: 1\nb: 1\n",
            "a: |\n  x\nb: 1\n",
            "a: 1\n   # c\nb: 2\n",
            "a: |\n  x\n# c\nb: 2\n",
        ),
    ] {
        assert_eq!(merge(original, updated, local), expected);
    }
}

#[test]
fn the_result_is_saved_as_the_local_file_was() {
    let (original, updated, local) = ("a: 1\nb: é\n", "a: 2\nb: é\nc:\n- 1\n", "a: 1\nb: ü\n");
    let expected = "a: 2\nb: ü\nc:\n- 1\n";
    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    }
    let savers: [fn(&str) -> Vec<u8>; 7] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}---\n{text}...\n").into(),
        |text| format!("--- # top\n{text}---").into(),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
    ];
    for ours in savers {
        for theirs in savers {
            let merged = weir_merge::merge_bytes(
                &theirs(original),
                &theirs(updated),
                &ours(local),
                &Options::default(),
            );
            assert_eq!(merged.unwrap().result, ours(expected));
        }
    }
}

#[test]
fn bad_input_is_named_by_line() {
    for (local, message) in [
        (
            "a: 1\rb: 1\r",
            ":1: invalid YAML: lines end with CR alone; save the file with LF or CRLF",
        ),
        (
            "a: 1\n---\nb: 1\nb: 2\n",
            ":4: the key `b` is already defined at line 3",
        ),
        (
            "a:\n\tb: 1\n",
            ":2: invalid YAML: a tab is used for indentation; use spaces",
        ),
        (
            "a: 1\n...\nb: 1\n",
            ":3: text follows the end of the document; put a `---` line before it",
        ),
    ] {
        let error = weir_merge::merge("a: 1\n", "a: 2\n", local, &Options::default()).unwrap_err();
        assert_eq!(error.to_string(), message);
    }
}

#[test]
fn quotes_around_an_old_boolean_are_data() {
    assert_eq!(
        merge("a: on\nb: 1\n", "a: \"on\"\nb: 1\n", "a: on\nb: 2\n"),
        "a: \"on\"\nb: 2\n"
    );
    assert_eq!(merge("a: x\n", "a: off\n", "a: 'x'\n"), "a: off\n");
    assert_eq!(merge("a: [x]\n", "a: [no]\n", "a: ['x']\n"), "a: [no]\n");
}

#[test]
fn a_new_field_goes_after_the_comments_under_its_neighbour() {
    assert_eq!(
        merge(
            "a:\n  x: 1\nb: 1\n",
            "a:\n  x: 1\nnew: 1\nb: 1\n",
            "a:\n  x: 1\n  # z: 2\n# about b\nb: 1\n"
        ),
        "a:\n  x: 1\n  # z: 2\nnew: 1\n# about b\nb: 1\n"
    );
}
