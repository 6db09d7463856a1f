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
        many("{name: cN, image: iN}"),
        many("{key: kN, value: vN}"),
    );
    format!(
        "-- base/kustomization.yaml\nresources: [a.yaml]\nlabels: [{{pairs: {{app: web}}, includeSelectors: true}}]\n\
         -- base/a.yaml\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web, labels: {{{marks}}}, annotations: {{{marks}}}, finalizers: [{}]}}, \
         spec: {{free: {{{marks}, lists: [[{others}], []], pod: {{containers: [{{image: deep}}]}}, hex: 0x10, big: 12345678901234567891}}, template: {{spec: {{tolerations: [{keys}], containers: \
         [{{name: app, env: [{env}, {{name: E3, value: on}}], ports: [{ports}], volumeMounts: [{mounts}]}}, {others}]}}}}}}}}",
        many("fN")
    )
}

/// In all of them, `N` stands for a number.
const IN_CONTAINER: [&str; 27] = [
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
    "name: app, env: [{(name): EN, value: sN}, {name: GN}]",
    "name: app, env: [{(name): '*N', $patch: delete}]",
    "name: app, env: [{(value): '?N', value: tN}, {(value): 'tN', value: vN, seen: true}]",
    "name: app, env: [{(name): '*', all: N}]",
    "name: app, env: [{(name): EN, name: E9}, {name: E9, value: rN}]",
    "name: app, env: [{(name): EN, value: N}, {$patch: replace}]",
    "name: app, ports: [{(containerPort): 'N', protocol: UDP}]",
    "name: app, ports: [{(containerPort): '*N', hostPort: N}]",
    "(name): 'c*N', env: [{name: EN, value: vN}]",
];
const AT_THE_TOP: [&str; 13] = [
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
    "metadata: {name: web}, spec: {template: {spec: {tolerations: [{(key): kN, value: sN}]}}}",
    "metadata: {name: web}, spec: {template: {spec: {tolerations: [{$patch: append}, {(key): '*N', value: sN}, {key: aN}]}}}",
];
const OPERATIONS: [&str; 24] = [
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
    "- {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: EN, value: again}}",
    "- {op: add, path: /spec/template/spec/containers/*/env/-, value: {name: EN, value: wN}}",
    "- {op: add, path: /spec/template/spec/containers/*/env/0, value: {name: WN}}",
    "- {op: add, path: /spec/template/spec/containers/*/ports/-, value: {containerPort: N, protocol: TCP}}",
    "- {op: add, path: /spec/template/spec/containers/*/ports/-, value: {protocol: TCP, hostPort: N}}",
    "- {op: add, path: /spec/template/spec/containers/*/free/-, value: {name: FN}}",
    "- {op: add, path: /spec/template/spec/containers/N/env/*/value, value: xN}",
    "- {op: copy, from: /spec/template/spec/tolerations/*/key, path: /spec/template/spec/tolerations/*/cN}",
    "- {op: remove, path: /spec/template/spec/containers/-N/env/*}",
    "- {op: add, path: /spec/free/lists/*/-, value: {name: LN}}",
    "- {op: test, path: /spec/template/spec/tolerations/N/key, value: kN}",
];

const OTHER_PASSES: [(&str, &str); 9] = [
    ("commonAnnotations", r#"{"a$N": "common"}"#),
    ("labels", r#"[{"pairs": {"a$N": "label"}}]"#),
    ("commonLabels", r#"{"app": "c$N"}"#),
    ("images", r#"[{"name": "i$N", "newTag": "v$N"}]"#),
    ("images", r#"[{"name": "deep", "tagSuffix": "-$N"}]"#),
    ("namespace", r#""n$N""#),
    ("nameSuffix", r#""-$N""#),
    ("replicas", r#"[{"name": "web", "count": $N}]"#),
    (
        "replacements",
        r#"[{"source": {"fieldPath": "spec.free.a7"}, "targets": [{"select": {}, "fieldPaths": ["spec.free.a9"]}]}]"#,
    ),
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

/// Where a kustomization has its patches.
#[derive(Debug, Clone, Copy)]
enum Layout {
    Patches,
    Transformers,
    /// One in each, and every other time one of [`OTHER_PASSES`].
    Components,
}

/// Each patch is a template, its number, and a label selector.
fn tree<'a>(layout: Layout, patches: impl Iterator<Item = (&'a String, usize, &'a str)>) -> Tree {
    let (mut entries, mut files) = (String::new(), base());
    for (place, (template, number, labels)) in patches.enumerate() {
        let patch = template.replace('N', &number.to_string());
        let mut entry = json!({"patch": patch, "target": {"name": "web", "labelSelector": labels}});
        match layout {
            Layout::Patches => {}
            Layout::Transformers => {
                (entry["apiVersion"], entry["kind"]) =
                    (json!("builtin"), json!("PatchTransformer"));
                entry["metadata"] = json!({"name": format!("p{place}")});
                entry = json!(entry.to_string());
            }
            Layout::Components => {
                let mut component = json!({"kind": "Component", "patches": [entry]});
                if place % 2 == 1 {
                    let (field, value) = OTHER_PASSES[(place / 2 + number) % OTHER_PASSES.len()];
                    let value = value.replace("$N", &number.to_string());
                    component[field] = serde_json::from_str(&value).unwrap();
                }
                files += &format!("\n-- c{place}/kustomization.yaml\n{component}");
                entry = json!(format!("c{place}"));
            }
        }
        entries += &format!("- {entry}\n");
    }
    let field = format!("{layout:?}").to_lowercase();
    Tree::new(&format!(
        "{files}\n-- kustomization.yaml\nresources: [base]\n{field}:\n{entries}"
    ))
}

/// A traced build folds nothing.
fn build(tree: &Tree, trace: bool) -> Result<(String, Vec<Warning>), weir_build::Error> {
    let options = Options {
        trace,
        portable: true,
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
    let tree = tree(Layout::Patches, runs);
    assert_eq!(build(&tree, false).unwrap().0, kustomize(&tree).unwrap());
}

#[test]
fn a_fault_among_many_patches_keeps_its_line() {
    let (templates, faulty) = (
        templates(),
        "- {op: add, path: /spec/no/such, value: N}".to_owned(),
    );
    let patches = (0..40).map(|n| (if n == 20 { &faulty } else { &templates[0] }, n, ""));
    let error = build(&tree(Layout::Patches, patches), false).unwrap_err();
    assert_eq!(error.place.unwrap().to_string(), "kustomization.yaml:23");
}

#[test]
fn each_kind_of_patch_does_to_a_folded_object_what_it_does_to_a_whole_one() {
    let templates = templates();
    // It tidies the object and unties its labels, so that all of it can be folded.
    let (merge, operation) = (
        &templates[3],
        &templates[templates.len() - OPERATIONS.len() + 1],
    );
    for template in &templates {
        let opening = [merge, operation].repeat(9).into_iter().map(|it| (it, 0));
        let turns = [7, 0, 15, 1]
            .into_iter()
            .flat_map(|n| [(template, n), (template, n + 3), (merge, n)]);
        let tree = tree(
            Layout::Patches,
            opening.chain(turns).map(|(it, n)| (it, n, "a5")),
        );
        assert_eq!(build(&tree, false), build(&tree, true), "{template}");
    }
}

#[test]
fn what_follows_many_patches_sees_the_whole_object() {
    let patch = |n| json!({"patch": format!("- {{op: add, path: /data/k{n}, value: v}}"), "target": {"name": "a"}});
    let patches = json!(Vec::from_iter((0..40).map(patch)));
    let validator = json!({"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "v"},
        "patch": "- {op: test, path: /data/k20, value: v}", "target": {"name": "a"}});
    let generator = "configMapGenerator: [{name: a, behavior: merge, literals: [k20=w]}]";
    for top in [
        format!(
            "resources: [a.yaml]\ncomponents: [many]\nvalidators: {}",
            json!([validator.to_string()])
        ),
        "resources: [a.yaml]\ncomponents: [many, generate]".to_owned(),
        format!("resources: [base]\n{generator}"),
    ] {
        let tree = Tree::new(&format!(
            "-- a.yaml\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{a: b}}}}\n\
             -- many/kustomization.yaml\nkind: Component\npatches: {patches}\n\
             -- generate/kustomization.yaml\nkind: Component\n{generator}\n\
             -- base/kustomization.yaml\nresources: [../a.yaml]\npatches: {patches}\n\
             -- kustomization.yaml\n{top}"
        ));
        assert_eq!(
            build(&tree, false).unwrap(),
            build(&tree, true).unwrap(),
            "{top}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn folding_changes_no_object_warning_or_error(
        layout in select(&[Layout::Patches, Layout::Transformers, Layout::Components][..]),
        kinds in prop::collection::vec(select(templates()), 1..6),
        turns in prop::collection::vec((0..60_usize, 0..24_usize, select(&["", "", "", "", "", "app=a1", "a5"][..])), 60),
    ) {
        let tree = tree(layout, turns.iter().map(|(kind, n, labels)| (&kinds[kind % kinds.len()], *n, *labels)));
        prop_assert_eq!(build(&tree, false), build(&tree, true));
    }
}
