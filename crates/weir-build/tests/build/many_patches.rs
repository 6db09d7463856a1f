//! A long list of patches, for which weir folds the object, gives what it gives on the whole object.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;
use weir_build::{Options, Warning};

use crate::Tree;
use crate::oracle::kustomize;

/// Every list and mapping in it is long enough to be folded, and has members that a patch respells.
fn base() -> String {
    let many = |template: &str| {
        let members = (0..20).map(|n| template.replace('N', &n.to_string()));
        Vec::from_iter(members).join(", ")
    };
    let (env, ports, mounts) = (
        many("{name: EN, value: 'vN'}"),
        many("{containerPort: N}"),
        many("{mountPath: /N}"),
    );
    let (marks, others, keys) = (
        many("aN: 'b: N'"),
        many("{name: cN}"),
        many("{key: kN, value: vN}"),
    );
    format!(
        "-- base/kustomization.yaml\nresources: [a.yaml]\nlabels: [{{pairs: {{app: web}}, includeSelectors: true}}]\n\
         -- base/a.yaml\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web, labels: {{{marks}}}, annotations: {{{marks}}}, finalizers: [{}]}}, \
         spec: {{free: {{{marks}, hex: 0x10, big: 12345678901234567891}}, template: {{spec: {{tolerations: [{keys}], containers: \
         [{{name: app, env: [{env}, {{name: E3, value: on}}], ports: [{ports}], volumeMounts: [{mounts}]}}, {others}]}}}}}}}}",
        many("fN")
    )
}

/// In all of them, `N` stands for a number.
const IN_CONTAINER: [&str; 18] = [
    "name: app, env: [{name: EN, value: vN}]",
    "name: app, env: [{name: EN, value: N}, {name: F, value: 'yes'}]",
    "name: cN, env: [{name: EN, value: vN}]",
    "name: app, args: [aN]",
    "name: app, volumeMounts: [{mountPath: /N}]",
    "name: app, env: [{name: EN, value: 'N'}]",
    "name: app, ports: [{containerPort: N}]",
    "name: app, env: [{name: EN, $patch: delete}]",
    "name: app, args: null",
    "name: app, env: [{name: EN, value: vN}], ports: [{containerPort: 80}]",
    "name: app, ports: [{containerPort: 1, protocol: UDP}, {containerPort: 2}]",
    "name: app, ports: [{containerPort: N, protocol: TCP}]",
    "name: app, ports: [{containerPort: N, $patch: delete}]",
    "name: app, env: [{name: EN, value: null}]",
    "name: app, env: [{$patch: append}, {name: EN, value: 0xN}]",
    "name: app, env: [{$patch: merge, $key: value}, {value: vN, name: KN}]",
    "name: app, env: [{(name): 'E1*', value: sN}]",
    "(name): '*', env: [{name: EN, +(value): dN}]",
];
const AT_THE_TOP: [&str; 11] = [
    "metadata: {name: web, annotations: {aN: b}}",
    "metadata: {name: web, labels: {app: aN}}",
    "metadata: {name: web}, spec: {selector: {matchLabels: {app: bN}}}",
    "metadata: {name: web}, spec: {replicas: N}",
    "metadata: {name: web, labels: {aN: null}, finalizers: [fN]}",
    "metadata: {name: web}, spec: {free: {aN: N, +(bN): yes}}",
    "metadata: {name: web}, spec: {free: {kind: Pod, apiVersion: v1, spec: {volumes: [{name: vN}]}}}",
    "metadata: {name: web}, spec: {template: {spec: {tolerations: [{key: kN}]}}}",
    "metadata: {name: web}, spec: {template: {spec: {tolerations: [{$patch: prepend}, {key: kN}]}}}",
    "metadata: {name: web}, spec: {template: {spec: {tolerations: [{$patch: merge, $key: key}, {key: kN, value: N}]}}}",
    "metadata: {name: web}, spec: {template: {spec: {containers: [{name: cN, $patch: delete}]}}}",
];
const OPERATIONS: [&str; 13] = [
    "- {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: JN, value: 'N'}}",
    "- {op: add, path: /metadata/labels/app, value: aN}",
    "- {op: add, path: /metadata/annotations/jN, value: N}",
    "- {op: copy, from: /metadata/labels/app, path: /spec/xN}",
    "- {op: add, path: /spec/template/spec/containers/0/env/N, value: {name: EN}}",
    "- {op: remove, path: /spec/template/spec/containers/0/env/-N}",
    "- {op: add, path: /spec/template/spec/containers/0/env/N/name, value: E7}",
    "- {op: add, path: /spec/template/spec/containers/0/env/N, value: {value: N}}",
    "- {op: move, from: /spec/template/spec/containers/N, path: /spec/template/spec/containers/-}",
    "- {op: copy, from: /spec/template/spec/tolerations, path: /spec/free/aN}",
    "- {op: replace, path: /spec/template/spec/tolerations/N, value: {key: rN}}",
    "- {op: add, path: /spec/template/spec/containers/*/image, value: iN}",
    "- {op: replace, path: /kind, value: StatefulSet}",
];

fn templates() -> Vec<String> {
    let in_container = IN_CONTAINER.map(|fields| {
        format!(
            "metadata: {{name: web}}, spec: {{template: {{spec: {{containers: [{{{fields}}}]}}}}}}"
        )
    });
    let merges = in_container.iter().map(String::as_str).chain(AT_THE_TOP);
    let merges =
        merges.map(|fields| format!("{{apiVersion: apps/v1, kind: Deployment, {fields}}}"));
    merges.chain(OPERATIONS.map(str::to_owned)).collect()
}

/// Each patch is a template, its number, and a label selector.
fn tree<'a>(patches: impl Iterator<Item = (&'a String, usize, &'a str)>) -> Tree {
    let entries = patches.map(|(template, number, labels)| {
        let patch = template.replace('N', &number.to_string());
        format!(
            "- {}\n",
            json!({"patch": patch, "target": {"name": "web", "labelSelector": labels}})
        )
    });
    let entries: String = entries.collect();
    Tree::new(&format!(
        "{}\n-- kustomization.yaml\nresources: [base]\npatches:\n{entries}",
        base()
    ))
}

/// A traced build folds nothing.
fn build(tree: &Tree, trace: bool) -> Result<(String, Vec<Warning>), weir_build::Error> {
    let options = Options {
        trace,
        ..Options::default()
    };
    weir_build::build(tree, "", &options).map(|build| (build.to_yaml().concat(), build.warnings))
}

#[test]
fn runs_of_each_kind_of_patch_print_what_kustomize_prints() {
    let templates = templates();
    let is_kustomizes = |template: &&String| {
        let extensions = ["append", "prepend", "$key", "(", "*"];
        !extensions.iter().any(|sign| template.contains(sign))
    };
    // Operations come first, while the indexes in their paths mean what they do in the base.
    let (merges, operations) = templates.split_at(templates.len() - OPERATIONS.len());
    let runs = (operations[..7].iter().chain(merges).filter(is_kustomizes))
        .flat_map(|it| (0..4).map(move |n| (it, 1 + 4 * n, "")));
    let tree = tree(runs);
    assert_eq!(build(&tree, false).unwrap().0, kustomize(&tree).unwrap());
}

#[test]
fn a_fault_among_many_patches_keeps_its_line() {
    let (templates, faulty) = (
        templates(),
        "- {op: add, path: /spec/no/such, value: N}".to_owned(),
    );
    let patches = (0..40).map(|n| (if n == 20 { &faulty } else { &templates[0] }, n, ""));
    let error = build(&tree(patches), false).unwrap_err();
    assert_eq!(error.place.unwrap().to_string(), "kustomization.yaml:23");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn folding_changes_no_object_warning_or_error(
        kinds in prop::collection::vec(select(templates()), 1..6),
        turns in prop::collection::vec((0..60_usize, 0..24_usize, select(&["", "", "", "", "", "app=a1", "a5"][..])), 60),
    ) {
        let tree = tree(turns.iter().map(|(kind, n, labels)| (&kinds[kind % kinds.len()], *n, *labels)));
        prop_assert_eq!(build(&tree, false), build(&tree, true));
    }
}
