//! The same trees, built by weir and by the real kustomize.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use weir_e2e::oracle;

use crate::Tree;

/// The title and tree of each case in a file.
pub(crate) fn cases(text: &str) -> impl Iterator<Item = (&str, Tree)> {
    text.split("\n=== ").skip(1).map(|case| {
        let (title, files) = case.split_once('\n').unwrap();
        (title, with_common_files(files))
    })
}

pub(crate) fn with_common_files(files: &str) -> Tree {
    Tree::new(&[include_str!("cases/common.txt"), files].concat())
}

/// What kustomize prints, or its complaint.
pub(crate) fn kustomize(tree: &Tree) -> Result<String, String> {
    let arguments = ["build", "--load-restrictor", "LoadRestrictionsNone"];
    oracle::recall("kustomize", &tree.0, &arguments).unwrap()
}

fn weir(tree: &Tree) -> Result<String, String> {
    tree.build()
        .map(|build| build.to_yaml().join("---\n"))
        .map_err(|error| error.to_string())
}

#[test]
fn every_feature_prints_what_kustomize_prints() {
    for (title, tree) in cases(include_str!("cases/agree.txt")) {
        assert_eq!(weir(&tree), Ok(kustomize(&tree).unwrap()), "{title}");
    }
}

#[test]
fn files_as_people_save_them_build_as_the_clean_ones_do() {
    let utf16 = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    type Saver = fn(&str) -> Vec<u8>;
    let savers: [Saver; 4] = [
        utf16,
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.trim_end().into(),
    ];
    let clean = with_common_files(
        "-- kustomization.yaml\nresources: [app, empty.yaml, a.json]\npatches: [{path: p.yaml, target: {name: web}}]\n\
         secretGenerator: [{name: s, envs: [a.env]}]\n-- empty.yaml\n---\n# nothing\n---\n-- a.env\nA=1\nB=2\n\
         -- p.yaml\n- {op: add, path: /x, value: 1}\n-- a.json\n{\n\t\"kind\": \"A\", \"metadata\": {\"name\": \"a\"}\n}",
    );
    let expected = kustomize(&clean).unwrap();
    for save in savers {
        let files = clean
            .0
            .iter()
            .map(|(path, bytes)| (path.clone(), save(std::str::from_utf8(bytes).unwrap())));
        assert_eq!(weir(&Tree(files.collect())).unwrap(), expected);
    }
}

/// The fields of one overlay, of which no two have the same key.
fn overlay() -> impl Strategy<Value = String> {
    const CHOICES: [&[&str]; 7] = [
        &["namePrefix: a-", "namePrefix: b-"],
        &["nameSuffix: -x", "nameSuffix: -z"],
        &["namespace: one", "namespace: two", "namespace: default"],
        &[
            "commonLabels: {app: one}",
            "commonLabels: {app: two, n1: '1'}",
        ],
        &[
            "labels: [{pairs: {app: own}}]",
            "labels: [{pairs: {app: pods}, includeTemplates: true}]",
        ],
        &[
            "configMapGenerator: [{name: settings, behavior: merge, literals: [A=1]}]",
            "secretGenerator: [{name: settings}]",
        ],
        &[
            "patches: [{target: {name: web}, patch: '{kind: A, metadata: {name: a, labels: {app: patched}}}'}]",
            "patches: [{target: {kind: ServiceAccount}, patch: '- {op: replace, path: /metadata/name, value: robot}'}]",
        ],
    ];
    let fields = CHOICES
        .map(select)
        .prop_flat_map(|fields| subsequence(fields.to_vec(), 0..5));
    fields.prop_map(|fields| fields.join("\n"))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn random_stacks_of_overlays_agree(low in overlay(), left in overlay(), right in overlay(), top in overlay()) {
        let tree = with_common_files(&format!(
            "-- low/kustomization.yaml\nresources: [../app]\n{low}\n-- left/kustomization.yaml\nresources: [../low]\n{left}\n\
             -- right/kustomization.yaml\nresources: [../low]\n{right}\n-- renamed/kustomization.yaml\nresources: [../right]\nnameSuffix: -r\n\
             -- kustomization.yaml\nresources: [left, renamed]\n{top}"
        ));
        prop_assert_eq!(weir(&tree).ok(), kustomize(&tree).ok());
    }
}
