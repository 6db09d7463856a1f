//! All that is wrong with one folder is told at once, and none of what follows from it.

use crate::{DEPLOYMENT, Repo, config_map, kustomization};

fn repo(own: &str, files: &[(&str, &str)]) -> Repo {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/kustomization.yaml", own),
        ("a/web.yaml", DEPLOYMENT),
    ]);
    repo.write(files);
    repo
}

#[test]
fn every_fault_of_a_kustomization_is_told() {
    let own = "\
resources:
- web.yaml
- absent.yaml
- broken.yaml
- base
- web-again.yaml
- typo.yaml
configMapGenerator:
- {name: a, files: [absent.txt]}
patches:
- target: {name: web}
  patch: '[{\"op\": \"remove\", \"path\": \"/spec/nothing\"}]'
- patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: in-the-broken-file}}'
";
    let repo = repo(
        own,
        &[
            ("a/broken.yaml", "kind: ConfigMap\nmetadata: [\n"),
            (
                "a/base/kustomization.yaml",
                "resourcse: []\nnamePrefix: a\nnamespaec: b\n",
            ),
            ("a/web-again.yaml", DEPLOYMENT),
            (
                "a/typo.yaml",
                &config_map("b", "").replace("\ndata", "\ndate"),
            ),
        ],
    );
    assert_eq!(
        repo.findings("cluster"),
        [
            "error a/base/kustomization.yaml:1 build",
            "error a/base/kustomization.yaml:3 build",
            "error a/broken.yaml:2 build",
            "error a/kustomization.yaml:3 build",
            "error a/kustomization.yaml:9 build",
            "error a/kustomization.yaml:12 build",
            "error a/typo.yaml:4 unknown-field",
            "error a/web-again.yaml:1 build",
        ]
    );
}

#[test]
fn an_image_that_no_container_has_is_a_warning() {
    let with = |name: &str| {
        repo(
            &format!("resources: [web.yaml]\nimages:\n- {{name: {name}, newTag: '2'}}\n"),
            &[],
        )
    };
    assert_eq!(with("web").findings("cluster"), [""; 0]);
    for name in ["wbe", "web:2"] {
        assert_eq!(
            with(name).findings("cluster"),
            ["warning a/kustomization.yaml:3 unmatched-image"]
        );
    }
    with("wbe")
        .weir("check cluster")
        .says(&["did you mean `web`?"]);
    assert_eq!(with("wbe").weir("build a").err, "");

    let images = "  images: [{name: web, newTag: '2'}]\n";
    let shared = repo(
        "resources: [web.yaml]",
        &[("b/b.yaml", &config_map("b", ""))],
    );
    let both = "resources: [a.yaml, b.yaml]\npatches:\n- target: {kind: Kustomization}\n  patch: |\n    kind: Kustomization\n    metadata: {name: any}\n    spec:\n    ";
    shared.write(&[
        ("cluster/b.yaml", &kustomization("b", "")),
        ("cluster/kustomization.yaml", &format!("{both}{images}")),
    ]);
    assert_eq!(shared.findings("cluster"), [""; 0]);
}

#[test]
fn a_manifest_that_nothing_lists_is_a_warning() {
    let manifest = format!("# Routes.\n---\n{}", config_map("routes", ""));
    let files = [
        ("a/routes.yaml", &*manifest),
        ("a/values.yaml", "replicas: 1\n"),
    ];
    assert_eq!(
        repo("resources: [web.yaml]", &files).findings("cluster"),
        ["warning a/routes.yaml:3 unlisted"]
    );
    let put_aside = repo("resources:\n- web.yaml\n# - ./routes.yaml\n", &files);
    assert_eq!(put_aside.findings("cluster"), [""; 0]);
    let for_another = repo("resources: [web.yaml]", &files);
    for_another.write(&[("other/kustomization.yaml", "resources: [../a/routes.yaml]")]);
    assert_eq!(for_another.findings("cluster"), [""; 0]);
}
