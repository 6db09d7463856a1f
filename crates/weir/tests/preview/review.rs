//! A diff as a reviewer reads it.

use crate::{DEPLOYMENT, Repo, config_map, kustomization};

#[test]
fn deletes_come_first_and_then_immutable_fields() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("cluster/z.yaml", &kustomization("z", "")),
        ("a/one.yaml", &config_map("one", "a: b")),
        ("z/two.yaml", &config_map("two", "a: b")),
        ("z/web.yaml", DEPLOYMENT),
    ]);
    repo.commit();
    repo.write(&[
        ("a/one.yaml", &config_map("one", "a: c")),
        ("z/two.yaml", &config_map("three", "a: b")),
        ("z/web.yaml", &DEPLOYMENT.replace("app: web", "app: www")),
    ]);
    let run = repo.weir("diff cluster --base HEAD");
    let headings = run.out.lines().filter(|it| it.starts_with(['C', 'D']));
    assert_eq!(
        Vec::from_iter(headings),
        [
            "ConfigMap/flux-system/two pruned",
            "Deployment/shop/web changed (immutable: spec.selector)",
            "ConfigMap/flux-system/three created",
            "ConfigMap/flux-system/one changed",
        ]
    );
}

#[test]
fn a_generated_config_map_shows_its_changed_line_once_for_all_clusters() {
    let generator = |level| {
        format!(
            "namespace: shop\nconfigMapGenerator:\n- name: web\n  literals: [port=80, level={level}]\n"
        )
    };
    let repo = Repo::new(&[
        ("clusters/east/a.yaml", &kustomization("a", "")),
        ("clusters/west/a.yaml", &kustomization("a", "")),
        ("a/kustomization.yaml", &generator("info")),
    ]);
    repo.commit();
    repo.write(&[("a/kustomization.yaml", &generator("debug"))]);
    let run = repo.weir("diff --base HEAD");
    run.says(&[
        "Kustomization flux-system/a, in clusters/east, clusters/west\n",
        "created (in place of ConfigMap/shop/web-",
        "-  level: info\n+  level: debug\n   port:",
    ]);
    assert_eq!(run.out.matches("level: debug").count(), 1);
}

#[test]
fn the_controllers_gates_decide_what_fails() {
    let spec = "  postBuild: {substitute: {A: b}}\n";
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", spec)),
        ("a/c.yaml", &config_map("c", "")),
    ]);
    repo.commit();
    repo.write(&[("a/c.yaml", &config_map("c", "a: 'x${UNSET}'"))]);
    assert_eq!(repo.weir("diff cluster --base HEAD").code, 2);
    let lax =
        repo.weir("diff cluster --base HEAD -- --feature-gates=StrictPostBuildSubstitutions=false");
    assert_eq!(lax.code, 1, "{}", lax.err);
}
