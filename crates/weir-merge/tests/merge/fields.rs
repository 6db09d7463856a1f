//! Which value each field gets.

use weir_merge::{Options, Prefer};

use crate::{conflicts, merge, merge_with, pod, prefer};

#[test]
fn a_conflict_has_its_place_and_three_values() {
    let [original, updated, local] = ["1", "2", "3"].map(|tag| {
        format!(
            "a: 1\n---\n{}",
            pod(&format!("  - name: app\n    image: app:{tag}\n"))
        )
    });
    assert_eq!(
        conflicts(&original, &updated, &local)[0].to_string(),
        ":10: conflict in Pod/web at spec.containers[name=app].image\n  \
         original: \"app:1\"\n  upstream: \"app:2\"\n  local:    \"app:3\""
    );
    assert_eq!(
        merge_with(&original, &updated, &local, &prefer(Prefer::Upstream)),
        updated
    );
    assert_eq!(
        merge_with(&original, &updated, &local, &prefer(Prefer::Local)),
        local
    );
}

#[test]
fn removing_what_the_other_side_edited_is_a_conflict() {
    for (original, removed, edited, path) in [
        ("a: 1\nb: 1\n", "a: 1\n", "a: 1\nb: 2\n", "b"),
        (
            "a: 1\nprobe: {port: 1}\n",
            "a: 1\n",
            "a: 1\nprobe: {port: 1, delay: 5}\n",
            "probe",
        ),
        ("a: {b: 1}\n", "a: [1]\n", "a: {b: 2}\n", "a"),
        (
            &pod("  - name: a\n  - name: b\n"),
            &pod("  - name: a\n"),
            &pod("  - name: a\n  - name: b\n    tty: true\n"),
            "spec.containers[name=b]",
        ),
    ] {
        assert_eq!(conflicts(original, removed, edited)[0].path, path);
        assert_eq!(conflicts(original, edited, removed)[0].path, path);
    }
}

#[test]
fn the_last_entry_to_go_does_not_take_the_other_sides_additions() {
    let merged = merge(
        "a: 1\nlabels: {old: x}\n",
        "a: 1\n",
        "a: 1\nlabels: {old: x, own: z}\n",
    );
    assert_eq!(merged, "a: 1\nlabels: {own: z}\n");
    let env = |items: &str| pod(&format!("  - name: a\n    env: [{items}]\n"));
    assert_eq!(
        merge(
            &env("{name: A}"),
            &pod("  - name: a\n"),
            &env("{name: A}, {name: B}")
        ),
        env("{name: B}")
    );
}

#[test]
fn values_compare_by_type_and_not_by_spelling() {
    assert_eq!(
        merge("a: 1\n", "a: \"1\"\n", "a: 1 # c\n"),
        "a: \"1\" # c\n"
    );
    assert_eq!(
        merge("a: 16\nb: x\n", "a: 0x10\nb: 'x'\n", "a: 17\nb: x\n"),
        "a: 17\nb: x\n"
    );
}

#[test]
fn keyed_lists_merge_by_item_and_keep_either_sides_order() {
    let names = |names: &str| {
        pod(&names
            .chars()
            .map(|name| format!("  - name: {name}\n"))
            .collect::<String>())
    };
    assert_eq!(
        merge(&names("ab"), &names("abu"), &names("abl")),
        names("ablu")
    );
    assert_eq!(
        merge(&names("ab"), &names("uab"), &names("al")),
        names("ual")
    );
    assert_eq!(
        merge(&names("ab"), &names("ba"), &names("abl")),
        names("bal")
    );
    assert_eq!(
        conflicts(&names("abc"), &names("bac"), &names("acb"))[0].path,
        "spec.containers"
    );
}

#[test]
fn a_port_is_known_by_number_and_protocol() {
    let ports = |ports: &str| pod(&format!("  - name: a\n    ports: [{ports}]\n"));
    let merged = merge(
        &ports("{containerPort: 53}"),
        &ports("{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}"),
        &ports("{containerPort: 53, name: dns}"),
    );
    assert_eq!(
        merged,
        ports("{containerPort: 53, name: dns, protocol: TCP}, {containerPort: 53, protocol: UDP}")
    );
}

#[test]
fn a_list_with_a_repeated_key_is_one_value() {
    let env = |last: &str| {
        pod(&format!(
            "  - name: a\n    env: [{{name: A}}, {{name: A, value: x}}{last}]\n"
        ))
    };
    assert_eq!(
        conflicts(&env(""), &env(", {name: U}"), &env(", {name: L}"))[0].path,
        "spec.containers[name=a].env"
    );
}

const CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: shops.example.com}
spec:
  group: example.com
  names: {kind: Shop}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          fruit: {x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id]}
          tags: {x-kubernetes-list-type: set}
---
";

#[test]
fn custom_resources_merge_by_a_crd_from_any_side_or_the_options() {
    let shop = |fruit: &str, tags: &str| {
        format!(
            "apiVersion: example.com/v1\nkind: Shop\nmetadata: {{name: s}}\nfruit: [{{id: 1}}{fruit}]\ntags: [a{tags}]\n"
        )
    };
    let sides = [
        shop("", ""),
        shop(", {id: 2}", ", u"),
        shop(", {id: 3}", ", l"),
    ];
    let expected = shop(", {id: 3}, {id: 2}", ", l, u");
    assert_eq!(conflicts(&sides[0], &sides[1], &sides[2]).len(), 2);
    for side in 0..3 {
        let mut sides = sides.clone();
        sides[side].insert_str(0, CRD);
        assert!(merge(&sides[0], &sides[1], &sides[2]).ends_with(&expected));
    }
    let options = Options {
        crds: weir_yaml::parse(CRD, &Default::default()).unwrap(),
        ..Default::default()
    };
    assert_eq!(
        merge_with(&sides[0], &sides[1], &sides[2], &options),
        expected
    );
}

#[test]
fn nulls_are_alike_unless_preserved() {
    let preserve = Options {
        preserve_nulls: true,
        ..Default::default()
    };
    assert_eq!(
        merge("a:\nb: ~\n", "a: null\nb:\n", "a:\nb: ~\n"),
        "a:\nb: ~\n"
    );
    assert_eq!(
        merge_with("a:\nb: ~\n", "a: null\nb:\n", "a:\nb: ~\n", &preserve),
        "a: null\nb:\n"
    );
    let (original, updated, local) = ("a: 1\nb: null\n", "a: 1\n", "a: 1\nb: 2\n");
    assert_eq!(merge(original, updated, local), local);
    assert!(weir_merge::merge(original, updated, local, &preserve).is_err());
    assert_eq!(
        merge("a: 1\nb: 1\n", "a: null\nb: 1\n", "a: 1\nb: null\n"),
        "a: null\nb: null\n"
    );
    assert_eq!(
        conflicts("a: 1\n", "a: 2\n", "a: null\n")[0].values[2].as_deref(),
        Some("null")
    );
}

#[test]
fn a_conflict_does_not_show_a_secret() {
    let secret = |value| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{key: hunter{value}}}}}"
        )
    };
    let listed = |value| format!("resources: [{}]\n", secret(value));
    for [original, updated, local] in [[1, 2, 3].map(secret), [1, 2, 3].map(listed)] {
        let message = conflicts(&original, &updated, &local)[0].to_string();
        assert!(
            message.contains("(a secret value)") && !message.contains("hunter"),
            "{message}"
        );
    }
}

#[test]
fn a_long_value_is_shown_where_it_differs() {
    let [original, updated, local] =
        ["one", "two", "six"].map(|word| format!("a: {0}{word}{0}\n", "x".repeat(5000)));
    let message = conflicts(&original, &updated, &local)[0].to_string();
    assert!(
        message.len() < 800
            && ["one", "two", "six"]
                .iter()
                .all(|word| message.contains(word)),
        "{message}"
    );
}

#[test]
fn a_sops_document_is_never_mixed() {
    let sealed = |a, b, mac| format!("a: {a}\nb: {b}\nsops:\n  mac: {mac}\n");
    let (original, updated, local) = (sealed(1, 1, 1), sealed(2, 1, 2), sealed(1, 3, 3));
    assert_eq!(conflicts(&original, &updated, &local).len(), 1);
    assert_eq!(
        merge_with(&original, &updated, &local, &prefer(Prefer::Upstream)),
        updated
    );
}
