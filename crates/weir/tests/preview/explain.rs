use crate::{DEPLOYMENT, Repo, config_map, kustomization};

const OVERLAY: &str = "\
resources: [../base]
namePrefix: live-
images:
- {name: other, newTag: '9'}
- {name: web, newTag: '${TAG}'}
patches:
- path: scale.yaml
- target: {kind: Deployment}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/0, value: --quiet}
    - {op: remove, path: /spec/template/spec/containers/0/resources/limits/cpu}
secretGenerator:
- name: login
  literals: [password=hunter2]
";

fn repo() -> Repo {
    let spec = "  postBuild:\n    substituteFrom: [{kind: ConfigMap, name: vars}]\n  patches:\n  - target: {kind: Deployment}\n    patch: |\n      \
        - {op: replace, path: /spec/replicas, value: 5}\n";
    Repo::new(&[
        ("clusters/live/app.yaml", &kustomization("app", spec)),
        ("clusters/live/vars.yaml", &config_map("vars", "TAG: v2")),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", DEPLOYMENT),
        ("app/kustomization.yaml", OVERLAY),
        (
            "app/scale.yaml",
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: shop}\nspec:\n  replicas: 3\n",
        ),
    ])
}

#[test]
fn a_field_is_followed_through_patches_transformers_and_variables() {
    let repo = repo();
    assert_eq!(
        repo.weir("explain Deployment/live-web spec.replicas").out,
        "Deployment/shop/live-web, declared at base/web.yaml:1, built by Kustomization flux-system/app
spec.replicas: 5
  base/web.yaml:7  set to 1
  app/scale.yaml:5  changed to 3 by the patch at app/kustomization.yaml:7
  clusters/live/app.yaml:16  changed to 5 by the patch at clusters/live/app.yaml:14
"
    );
    let image = "spec.template.spec.containers[name=app].image: web:v2
  base/web.yaml:16  set to web:1
  app/kustomization.yaml:5  changed to web:${TAG} by the images transformer
  clusters/live/vars.yaml:4  changed to web:v2 by postBuild, with the variable TAG
";
    for field in [
        "spec.template.spec.containers[0].image",
        ".spec.template.spec.containers[name=app].image",
        "/spec/template/spec/containers/0/image",
    ] {
        let run = repo.weir(&format!("explain deploy/web {field} -n shop"));
        assert_eq!(run.out.split_once('\n').unwrap().1, image, "{field}");
    }
    repo.weir("explain deployments/web").says(&[
        "app/kustomization.yaml:2  changed to live-web by the namePrefix transformer\n",
        "args[0]: --quiet  # app/kustomization.yaml:10 by the patch at app/kustomization.yaml:8\n",
        "fluxcd.io/name: app  # clusters/live/app.yaml:6 by the Kustomization's labels",
        "args[1]: serve  # base/web.yaml:18\n",
        "limits.cpu: (removed)\n  base/web.yaml:20  set to 0.5\n  app/kustomization.yaml:8  removed by the patch\n",
    ]);
}

#[test]
fn a_secrets_values_are_masked() {
    let repo = repo();
    for format in ["text", "json"] {
        let run = repo.weir(&format!("explain secret/login -o {format}"));
        run.says(&["data.password", "***", "the hash of its content"]);
        assert!(!run.out.contains("hunter2") && !run.out.contains("aHVudGVyMg"));
    }
}

#[test]
fn a_value_that_is_copied_from_a_secret_is_masked() {
    let copy = |source: &str, target: &str| {
        format!(
            "- source: {{kind: Secret, {source}}}\n  targets: [{{select: {{kind: Deployment}}, fieldPaths: [metadata.annotations.{target}], options: {{create: true}}}}]\n"
        )
    };
    let overlay = "resources: [login.yaml, web.yaml]\n\
        vars: [{name: PIN, objref: {apiVersion: v1, kind: Secret, name: login}, fieldref: {fieldPath: stringData.pin}}]\nreplacements:\n"
        .to_owned()
        + &copy("fieldPath: stringData.token", "whole")
        + &copy("fieldPath: stringData.pair, options: {delimiter: ':', index: 1}", "part")
        + &copy("fieldPath: metadata.name", "name");
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login, namespace: shop, annotations: {config.kubernetes.io/local-config: 'true'}}\n\
        stringData: {token: hunter2, pair: 'alice:hunter3', pin: hunter4}\n";
    let repo = Repo::new(&[
        ("app/kustomization.yaml", &overlay),
        ("app/login.yaml", secret),
        (
            "app/web.yaml",
            &DEPLOYMENT.replace("- serve", "- --pin=$(PIN)"),
        ),
    ]);
    let run = repo.weir("explain deploy/web -C app");
    run.says(&[
        "annotations.whole: ***",
        "annotations.part: ***",
        "args[0]: ***",
        "annotations.name: login",
    ]);
    let json = repo.weir("explain deploy/web -C app -o json");
    assert!(!(run.out + &json.out).contains("hunter"));
}

#[test]
fn a_variable_that_is_hidden_takes_no_default() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login, namespace: flux-system}\n\
        stringData: {PW: hunter2, SEALED: 'ENC[AES256_GCM,data:x,type:str]'}\n";
    let data = "a: '${PW:=fallback}', b: '${SEALED:-fallback}', c: '${PW:0:3}', d: '${OTHER:=fallback}', e: '${OTHER:=${PW:=x}}'";
    let repo = Repo::new(&[
        (
            "cluster/a.yaml",
            &kustomization(
                "a",
                "  postBuild: {substituteFrom: [{kind: Secret, name: login}]}\n",
            ),
        ),
        ("cluster/login.yaml", secret),
        ("a/1.yaml", &config_map("a", data)),
    ]);
    repo.weir("explain cm/a data -C cluster").says(&[
        "data.a: ${PW:=fallback}",
        "data.b: ${SEALED:-fallback}",
        "data.c: ${PW:0:3}",
        "data.d: fallback",
        "data.e: ${PW:=x}",
    ]);
}

#[test]
fn an_overlay_needs_neither_flux_nor_git() {
    let repo = repo();
    std::fs::remove_dir_all(repo.0.path().join(".git")).unwrap();
    repo.weir_in("app", "explain deploy/web spec.replicas")
        .says(&["spec.replicas: 3\n  base/web.yaml:7"]);
}

#[test]
fn what_is_not_there_is_an_error() {
    let repo = repo();
    for (arguments, code, part) in [
        (
            "deploy/shop",
            1,
            "nothing here builds deployment/shop; there is live-web",
        ),
        ("deploy/web -n other", 1, "nothing here builds"),
        ("deploy/web spec.replica", 1, "has no field `spec.replica`"),
        ("web", 2, "KIND/NAME"),
    ] {
        let run = repo.weir(&format!("explain {arguments}"));
        run.says(&[part]);
        assert_eq!((run.code, &*run.out), (code, ""));
    }
}

#[test]
fn a_patch_that_restates_a_value_is_the_line_to_edit() {
    let repo = Repo::new(&[
        (
            "kustomization.yaml",
            "resources: [web.yaml]\npatches: [path: same.yaml]\n",
        ),
        ("web.yaml", DEPLOYMENT),
        (
            "same.yaml",
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: shop}\nspec: {replicas: 1}\n",
        ),
    ]);
    let run = repo.weir("explain deploy/web");
    run.says(&["  web.yaml:7  set to 1\n  same.yaml:4  set again to 1 by the patch at kustomization.yaml:2\n"]);
    assert_eq!(run.out.matches("again").count(), 1, "{}", run.out);
}

#[test]
fn a_value_that_is_asked_for_is_not_cut() {
    let long = "x".repeat(200);
    let repo = Repo::new(&[("a.yaml", &config_map("a", &format!("url: {long}")))]);
    repo.weir("explain cm/a data.url").says(&[&long]);
    repo.weir("explain cm/a").says(&["x…"]);
}

#[test]
fn a_folder_is_explained_as_its_cluster_builds_it() {
    let repo = repo();
    for folder in ["app", "base"] {
        repo.weir(&format!("explain deploy/web spec.replicas -C {folder}"))
            .says(&["built by Kustomization flux-system/app\nspec.replicas: 5\n"]);
    }
}
