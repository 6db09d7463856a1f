//! A long list of patches, which weir applies together, gives what it gives in turn.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;
use weir_build::Options;

use crate::Tree;
use crate::oracle::kustomize;

const BASE: &str = "-- base/kustomization.yaml\nresources: [a.yaml]\nlabels: [{pairs: {app: web}, includeSelectors: true}]\n\
    -- base/a.yaml\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: \
    [{name: app, env: [{name: E1, value: '1'}], ports: [{containerPort: 1}]}]}}}}";
/// In all of them, `N` stands for a number.
const IN_CONTAINER: [&str; 11] = [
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
];
const AT_THE_TOP: [&str; 4] = [
    "metadata: {name: web, annotations: {aN: b}}",
    "metadata: {name: web, labels: {app: aN}}",
    "metadata: {name: web}, spec: {selector: {matchLabels: {app: bN}}}",
    "metadata: {name: web}, spec: {replicas: N}",
];
const OPERATIONS: [&str; 4] = [
    "- {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: JN, value: 'N'}}",
    "- {op: add, path: /metadata/labels/app, value: aN}",
    "- {op: add, path: /metadata/annotations/jN, value: N}",
    "- {op: copy, from: /metadata/labels/app, path: /spec/xN}",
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
        "{BASE}\n-- kustomization.yaml\nresources: [base]\npatches:\n{entries}"
    ))
}

/// A traced build applies each patch on its own.
fn build(tree: &Tree, trace: bool) -> Result<String, weir_build::Error> {
    let options = Options {
        trace,
        ..Options::default()
    };
    weir_build::build(tree, "", &options).map(|build| build.to_yaml().concat())
}

#[test]
fn runs_of_each_kind_of_patch_print_what_kustomize_prints() {
    let templates = templates();
    let runs = templates
        .iter()
        .flat_map(|it| (0..8).map(move |n| (it, n % 6, "")));
    let tree = tree(runs);
    assert_eq!(build(&tree, false).unwrap(), kustomize(&tree).unwrap());
}

#[test]
fn a_fault_among_many_patches_keeps_its_line() {
    let (templates, faulty) = (
        templates(),
        "- {op: add, path: /spec/no/such, value: N}".to_owned(),
    );
    let patches = (0..40).map(|n| (if n == 20 { &faulty } else { &templates[15] }, n, ""));
    let error = build(&tree(patches), false).unwrap_err();
    assert_eq!(error.place.unwrap().to_string(), "kustomization.yaml:23");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn patches_give_together_what_they_give_in_turn(
        kinds in prop::collection::vec(select(templates()), 1..4),
        turns in prop::collection::vec((0..6_usize, 0..5_usize, select(&["", "", "", "app=a1"][..])), 40),
    ) {
        let tree = tree(turns.iter().map(|(kind, n, labels)| (&kinds[kind % kinds.len()], *n, *labels)));
        prop_assert_eq!(build(&tree, false), build(&tree, true));
    }
}
