//! List directives, anchors and `*`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use weir_object::Schemas;
use weir_patch::{Error, JsonPatch, Problem, Remark, refuse_anchors, strategic_merge};
use weir_yaml::{Limits, Node};

use crate::yaml;

const POD: &str = "apiVersion: v1\nkind: Pod";
const CUSTOM: &str = "apiVersion: example.com/v1\nkind: Shop";

fn merge_within(object: &Node, patch: &str, limits: Limits) -> Result<Node, Error> {
    let patch = yaml(&format!("spec: {patch}"));
    Ok(strategic_merge(object, &patch, &Schemas::builtin(), limits, &mut Vec::new())?.unwrap())
}

fn merged(kind: &str, spec: &str, patch: &str) -> Result<serde_json::Value, Error> {
    let object = merge_within(
        &yaml(&format!("{kind}\nspec: {spec}")),
        patch,
        Limits::default(),
    )?;
    Ok(object.to_json()["spec"].take())
}

fn check(kind: &str, cases: &[(&str, &str, &str)]) {
    for (spec, patch, expected) in cases {
        assert_eq!(
            merged(kind, spec, patch).unwrap(),
            yaml(expected).to_json(),
            "{patch}"
        );
    }
}

#[test]
fn directives_join_a_list_that_has_no_schema() {
    let list = "{l: [{name: a, v: 1}, {name: b, v: 2}]}";
    check(
        CUSTOM,
        &[
            ("{l: [a]}", "{l: [$patch: append, a, b]}", "{l: [a, a, b]}"),
            ("{l: [a]}", "{l: [$patch: prepend, b, c]}", "{l: [b, c, a]}"),
            ("{}", "{m: {l: [$patch: append, a]}}", "{m: {l: [a]}}"),
            ("{l: null}", "{l: [$patch: prepend, a]}", "{l: [a]}"),
            (
                list,
                "{l: [{$patch: append, $key: name}, {name: c}, {name: a, v: 9}, {name: c, v: 9}]}",
                "{l: [{name: a, v: 1}, {name: b, v: 2}, {name: c}]}",
            ),
            (
                list,
                "{l: [{$patch: merge, $key: name}, {name: c}, {name: b, w: 3}, {name: a, $patch: delete}, {name: x, $patch: delete}]}",
                "{l: [{name: b, v: 2, w: 3}, {name: c}]}",
            ),
            (
                list,
                "{l: [{$patch: merge, $key: name}, {name: a, $patch: replace, w: 3}]}",
                "{l: [{name: a, w: 3}, {name: b, v: 2}]}",
            ),
            (
                list,
                "{l: [{$patch: append, $key: [name, v]}, {name: a, v: 1}, {name: a, v: 2}]}",
                "{l: [{name: a, v: 1}, {name: b, v: 2}, {name: a, v: 2}]}",
            ),
            (
                "{l: [{name: a, m: [x]}, plain]}",
                "{l: [{$patch: merge, $key: name}, {name: a, m: [$patch: append, z]}, {name: b, m: [$patch: append, z]}]}",
                "{l: [{name: a, m: [x, z]}, plain, {name: b, m: [z]}]}",
            ),
        ],
    );
}

#[test]
fn replace_and_delete_need_no_merge_key() {
    let policy = "{l: [{mutate: {patchStrategicMerge: {m: [{name: a, $patch: delete}]}}}]}";
    check(
        CUSTOM,
        &[
            ("{l: [a]}", "{l: [$patch: replace, b]}", "{l: [b]}"),
            ("{l: [a]}", "{l: [$patch: replace]}", "{l: []}"),
            ("{l: [a], k: 1}", "{l: [$patch: delete]}", "{k: 1}"),
            (
                "{l: [a]}",
                "{l: [{$patch: replace, m: [b, $patch: replace]}]}",
                "{l: [{m: [b]}]}",
            ),
            ("{l: [a]}", policy, policy),
        ],
    );
}

fn remarks(kind: &str, spec: &str, patch: &str) -> Vec<Remark> {
    let [object, patch] =
        [format!("{kind}\nspec: {spec}"), format!("spec: {patch}")].map(|text| yaml(&text));
    let mut remarks = Vec::new();
    strategic_merge(
        &object,
        &patch,
        &Schemas::builtin(),
        Limits::default(),
        &mut remarks,
    )
    .unwrap();
    remarks.retain(|remark| !matches!(remark, Remark::Directive(_) | Remark::Anchor(_)));
    remarks
}

#[test]
fn only_what_may_surprise_is_remarked_on() {
    let (list, pod) = ("{l: [{name: a}]}", "{containers: [{name: a}]}");
    assert!(matches!(
        remarks(CUSTOM, list, "{l: [{name: b}]}")[..],
        [Remark::ReplacedNamedItems(_, 1)]
    ));
    assert_eq!(
        remarks(CUSTOM, list, "{l: [{name: b}, {name: a, x: 1}]}"),
        []
    );
    assert_eq!(
        remarks(CUSTOM, list, "{l: [$patch: replace, {name: b}]}"),
        []
    );
    assert_eq!(
        remarks(POD, pod, "{containers: [{(name): '*', +(tty): true}]}"),
        []
    );
    let added = remarks(
        POD,
        pod,
        "{containers: [{(name): '*', env: [{name: A,\n +(value): a}]}]}",
    );
    assert!(matches!(added[..], [Remark::AnchorAsData(at)] if at.line == 2));
    let beside_another = remarks(
        POD,
        "{containers: [{name: a, +(tty): true}]}",
        "{containers: [{name: a, env: [{name: A,\n +(value): a}]}]}",
    );
    assert!(matches!(beside_another[..], [Remark::AnchorAsData(at)] if at.line == 2));
}

#[test]
fn anchors_that_nothing_would_read_are_errors() {
    for item in ["{=(name): '*', tty: true}", "{+(tty): true}"] {
        let error = merged(
            POD,
            "{containers: [{name: a}]}",
            &format!("{{containers: [{item}]}}"),
        );
        assert!(error.unwrap_err().to_string().contains("nor a selector"));
    }
    let refused = |kind| refuse_anchors(&yaml(&format!("{kind}\nspec: {{l: [{{(name): '*'}}]}}")));
    assert_eq!(refused(POD).unwrap_err().at.line, 3);
    assert_eq!(refused("apiVersion: kyverno.io/v1\nkind: Policy"), Ok(()));
}

#[test]
fn directives_use_the_schemas_key() {
    let pod = "{containers: [{name: a}, {name: b}]}";
    check(
        POD,
        &[
            (
                pod,
                "{containers: [$patch: append, {name: a, x: 1}, {name: c}]}",
                "{containers: [{name: a}, {name: b}, {name: c}]}",
            ),
            (
                pod,
                "{containers: [$patch: merge, {name: c}]}",
                "{containers: [{name: c}, {name: a}, {name: b}]}",
            ),
            (
                pod,
                "{containers: [{$patch: merge, $key: name}, {name: c}]}",
                "{containers: [{name: a}, {name: b}, {name: c}]}",
            ),
            (
                "{containers: [{name: a, ports: [{containerPort: 53}]}]}",
                "{containers: [{name: a, ports: [$patch: append, {containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}]}]}",
                "{containers: [{name: a, ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}]}",
            ),
        ],
    );
}

#[test]
fn a_misused_directive_is_an_error() {
    for (patch, words) in [
        ("{l: [a, $patch: append]}", "first item"),
        ("{l: [{$patch: append, name: a}]}", "first item"),
        ("{m: {$patch: append}}", "first item"),
        ("{m: {$patch: merge, $key: name}}", "first item"),
        ("{l: [$patch: apend, a]}", "must be `append`"),
        ("{l: [$key: name, {name: a}]}", "`$key` goes with"),
        ("{l: [{$patch: replace, $key: name}]}", "`$key` goes with"),
        ("{l: [{$patch: append, $key: {}}]}", "field's name"),
        ("{l: [$patch: merge, {name: a}]}", "no known merge key"),
        (
            "{l: [{$patch: merge, $key: name}, {id: a}]}",
            "merges by `name`",
        ),
        (
            "{l: [$patch: append, {name: a, $patch: delete}]}",
            "only add",
        ),
        ("{l: [{name: a, m: [$patch: append, b]}]}", "replaces whole"),
        ("{l: [{name: a, $patch: delete}]}", "to find the item by"),
        ("{l: [{name: a, m: {$patch: delete}}]}", "replaces whole"),
        ("{l: [$patch:append, a]}", "looks like"),
        ("{l: [$Patch: append, a]}", "looks like"),
        ("{l: [{patch: merge, $key: name}, {name: a}]}", "looks like"),
        ("{l: [{(name): '*'}, {name: b}]}", "selects nothing"),
        ("{l: [{(name): {a: b}}]}", "must be a glob"),
        ("{l: [{(name): '*', $patch: replace}]}", "cannot replace"),
        ("{a: 1, +(a): 2}", "both with and without"),
    ] {
        let error = merged(CUSTOM, "{l: [{name: a}]}", patch).unwrap_err();
        assert!(
            error.to_string().contains(words) && error.at.line == 1,
            "{patch}: {error}"
        );
    }
}

#[test]
fn anchors_select_items_and_set_defaults() {
    let pod = "{containers: [{name: web, p: own, env: [{name: A, value: own}]}, {name: log}]}";
    check(
        POD,
        &[
            (
                pod,
                "{containers: [{(name): '*', +(p): new, env: [$patch: prepend, {name: A, value: new}, {name: B}]}]}",
                "{containers: [{name: web, p: own, env: [{name: B}, {name: A, value: own}]}, {name: log, p: new, env: [{name: A, value: new}, {name: B}]}]}",
            ),
            (
                pod,
                "{containers: [{(name): 'w?b', $patch: delete}, {(p): '*', x: 1}]}",
                "{containers: [{name: log}]}",
            ),
            (
                pod,
                "{initContainers: [{(name): '*', x: 1}], deep: {er: {l: [{(name): '*'}]}}}",
                pod,
            ),
            (
                "{containers: [{name: a}]}",
                "{containers: [{(name): '*', r: {+(cpu): 1}}, {name: b}]}",
                "{containers: [{name: b}, {name: a, r: {cpu: 1}}]}",
            ),
            (
                "{containers: [{name: a, p: null}]}",
                "{+(x): 1, containers: [{name: a, +(p): 1}]}",
                "{x: 1, containers: [{name: a, p: 1}]}",
            ),
        ],
    );
    check(
        CUSTOM,
        &[(
            "{l: [{id: a1}, {id: b1}]}",
            "{l: [$patch: append, {(id): 'a*', x: 1}, {id: a2}]}",
            "{l: [{id: a1, x: 1}, {id: b1}, {id: a2}]}",
        )],
    );
}

#[test]
fn anchors_are_data_where_nothing_is_matched() {
    let policy = "{l: [{(name): '*', +(a): 1}], +(b): 1}";
    check(
        "apiVersion: kyverno.io/v1\nkind: ClusterPolicy",
        &[("{l: [{name: a}]}", policy, policy)],
    );
    let nested = format!("{{rules: [{policy}]}}");
    check(
        CUSTOM,
        &[
            ("{rules: [old]}", &nested, &nested),
            (
                "{}",
                &format!("{{rules: [$patch: append, {policy}]}}"),
                &nested,
            ),
        ],
    );
    check(
        POD,
        &[(
            "{containers: []}",
            "{containers: [{name: a, +(b): 1}]}",
            "{containers: [{name: a, +(b): 1}]}",
        )],
    );
}

fn patched(spec: &str, operation: &str, limits: Limits) -> Result<serde_json::Value, Error> {
    let mut object = yaml(&format!("{POD}\nspec: {spec}"));
    JsonPatch::new(&yaml(&format!("[{{{operation}}}]")))?.apply(
        &mut object,
        &Schemas::builtin(),
        limits,
    )?;
    Ok(object.to_json()["spec"].take())
}

#[test]
fn a_star_stands_for_each_item() {
    let pod = "{containers: [{env: [{name: A, value: own}]}, {env: [{name: B}]}, {}]}";
    for (spec, operation, expected) in [
        (
            pod,
            "op: add, path: /spec/containers/*/env/0, value: {name: A}",
            "{containers: [{env: [{name: A, value: own}]}, {env: [{name: A}, {name: B}]}, {env: [{name: A}]}]}",
        ),
        (
            pod,
            "op: remove, path: /spec/containers/*/env/*",
            "{containers: [{env: []}, {env: []}, {}]}",
        ),
        (
            pod,
            "op: add, path: /spec/initContainers/*/tty, value: true",
            pod,
        ),
        (
            "{l: [{args: [x]}, {}]}",
            "op: add, path: /spec/l/*/args/-, value: x",
            "{l: [{args: [x, x]}, {args: [x]}]}",
        ),
        (
            "{l: [{a: 1}, {a: 2}]}",
            "op: move, from: /spec/l/*/a, path: /spec/l/*/b",
            "{l: [{b: 1}, {b: 2}]}",
        ),
        (
            "{m: {'*': {a: 1}, b: {a: 1}}}",
            "op: replace, path: /spec/m/*/a, value: 2",
            "{m: {'*': {a: 2}, b: {a: 1}}}",
        ),
        (
            "{containers: [{volumeMounts: [{name: a, mountPath: /a}]}, {volumeMounts: [{name: b, mountPath: /b}]}]}",
            "op: add, path: /spec/containers/*/volumeMounts/-, value: {name: a, mountPath: /b}",
            "{containers: [{volumeMounts: [{name: a, mountPath: /a}, {name: a, mountPath: /b}]}, {volumeMounts: [{name: b, mountPath: /b}]}]}",
        ),
    ] {
        assert_eq!(
            patched(spec, operation, Limits::default()).unwrap(),
            yaml(expected).to_json(),
            "{operation}"
        );
    }
    for (operation, message) in [
        (
            "op: add, path: /spec/contaners/*/tty, value: true",
            "the object has no `/spec/contaners`",
        ),
        (
            "op: remove, path: /spec/containers/*/env",
            "the object has no `/spec/containers/2/env`",
        ),
        (
            "op: add, path: /spec/l, value: [$patch: append, a]",
            "`$patch` works only in a strategic merge patch",
        ),
        (
            "op: add, path: /spec/l, value: [$patch: replace, a]",
            "`$patch` works only in a strategic merge patch",
        ),
    ] {
        assert_eq!(
            patched(pod, operation, Limits::default())
                .unwrap_err()
                .to_string(),
            message
        );
    }
}

#[test]
fn fanning_out_is_bounded() {
    let (spec, limits) = (
        "{l: [{a: 1}, {a: 2}, {a: 3}]}",
        Limits {
            alias_nodes: 10,
            ..Limits::default()
        },
    );
    let by_star = patched(spec, "op: add, path: /spec/l/*/b, value: [1, 2, 3]", limits).map(drop);
    let by_anchor = merge_within(
        &yaml(&format!("spec: {spec}")),
        "{l: [{(a): '*', b: [1, 2, 3]}]}",
        limits,
    )
    .map(drop);
    assert_eq!(
        [by_star, by_anchor].map(|outcome| outcome.unwrap_err().problem),
        [const { Problem::TooManyCopies(10) }; 2]
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_keyed_directive_applied_twice_equals_once(
        own in proptest::collection::btree_map("[a-e]", 0..3, 0..5),
        changes in proptest::collection::btree_map("[a-e]", 0..4, 0..5).prop_map(Vec::from_iter).prop_shuffle(),
        mode in "append|prepend|merge",
        kind in proptest::sample::select(vec![POD, CUSTOM]),
    ) {
        let item = |name: &String, value: &i32| match value {
            3 if mode == "merge" => format!("{{name: {name}, $patch: delete}}, "),
            _ => format!("{{name: {name}, v{value}: {value}}}, "),
        };
        let own: String = own.iter().map(|(name, value)| item(name, value)).collect();
        let changes: String = changes.iter().map(|(name, value)| item(name, value)).collect();
        let patch = format!("{{volumes: [{{$patch: {mode}, $key: name}}, {changes}]}}");
        let once = merge_within(&yaml(&format!("{kind}\nspec: {{volumes: [{own}]}}")), &patch, Limits::default())?;
        prop_assert_eq!(merge_within(&once, &patch, Limits::default())?, once);
    }
}
