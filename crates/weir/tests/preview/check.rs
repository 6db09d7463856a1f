use crate::{DEPLOYMENT, Repo, config_map, kustomization};

const WIDGET_CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size, shape]
            properties:
              size: {type: integer}
              shape: {type: string, enum: [round, flat], default: flat}
              port: {x-kubernetes-int-or-string: true}
              values: {type: object, x-kubernetes-preserve-unknown-fields: true}
";

fn widget(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: {name}, namespace: shop}}\nspec: {{{spec}}}\n"
    )
}

#[test]
fn every_finding_comes_at_once_with_its_line() {
    let patch = "  patches:\n  - target: {kind: Deployment, name: wbe}\n    patch: '[{\"op\": \"remove\", \"path\": \"/spec\"}]'\n";
    let repo = Repo::new(&[
        ("cluster/parent.yaml", &kustomization("parent", "")),
        (
            "parent/a.yaml",
            &kustomization("a", "  dependsOn:\n  - name: b\n  - name: parnet\n"),
        ),
        (
            "parent/b.yaml",
            &kustomization("b", &format!("  dependsOn: [{{name: a}}]\n{patch}")),
        ),
        (
            "parent/c.yaml",
            &kustomization("c", "  postBuild: {substitute: {REGION: eu}}\n"),
        ),
        ("parent/d.yaml", &kustomization("d", "")),
        ("parent/e.yaml", &kustomization("e", "")),
        (
            "a/web.yaml",
            &DEPLOYMENT
                .replace("replicas: 1", "replicas: one")
                .replace("image:", "imgae:"),
        ),
        ("b/web.yaml", DEPLOYMENT),
        (
            "c/one.yaml",
            &config_map("one", "a: '${REGOIN}', b: '${REGION}', c: '${ZONE:=a}'"),
        ),
        ("c/two.yaml", &config_map("two", "a: '${ZONE}'")),
        ("d/kustomization.yaml", "resources:\n- absent.yaml\n"),
    ]);
    assert_eq!(
        repo.findings("cluster"),
        [
            "error a/web.yaml:7 wrong-type",
            "error a/web.yaml:16 unknown-field",
            "error b/web.yaml:1 duplicate",
            "error c/one.yaml:4 unset-variable",
            "error c/two.yaml:4 unset-variable",
            "error d/kustomization.yaml:2 build",
            "error parent/a.yaml:12 cycle",
            "error parent/a.yaml:13 dependency",
            "error parent/b.yaml:13 unmatched-patch",
            "error parent/e.yaml:10 build",
        ]
    );
    let run = repo.weir_in("cluster", "check");
    run.says(&[
        "error: a/web.yaml:7: Deployment/shop/web: `spec.replicas` must be an integer, and is a string [wrong-type]\n",
        "did you mean `image`?",
        "did you mean `REGION`?",
        "did you mean `parent`?",
        "flux-system/a -> flux-system/b -> flux-system/a",
        "and by Kustomization flux-system/a at a/web.yaml:1",
    ]);
    assert!(run.out.ends_with(
        "\n4 Kustomizations built, 2 failed, 0 skipped: 10 errors, 0 warnings, 0 notes\n"
    ));
    repo.weir("check cluster -o github").says(&[
        "::error file=d/kustomization.yaml,line=2,title=build::`d/absent.yaml` does not exist\n",
    ]);
    assert_eq!(
        repo.findings("cluster --ignore build,cycle --ignore unset-variable")
            .len(),
        5
    );
    assert_eq!(repo.weir("check cluster --ignore everything").code, 2);
}

#[test]
fn broken_files_of_a_plain_folder_hide_neither_each_other_nor_the_rest() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", "a: b: c\n"),
        ("cluster/b.yaml", "kind: ConfigMap\n"),
        ("cluster/c.yaml", &kustomization("absent", "")),
    ]);
    assert_eq!(
        repo.findings("cluster"),
        [
            "error cluster/a.yaml:1 build",
            "error cluster/b.yaml:1 build",
            "error cluster/c.yaml:10 build"
        ]
    );
}

#[test]
fn a_duplicate_in_a_plain_folder_shows_beside_a_broken_file() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", "kind: ConfigMap\n"),
        ("cluster/b.yaml", &config_map("twice", "")),
        ("cluster/c.yaml", &config_map("twice", "")),
    ]);
    assert_eq!(
        repo.findings("cluster"),
        [
            "error cluster/a.yaml:1 build",
            "error cluster/c.yaml:1 build"
        ]
    );
}

#[test]
fn a_line_of_an_inline_patch_is_a_line_of_its_file() {
    let patch = "  patches:\n  - target: {kind: Deployment}\n    patch: |\n      - op: add\n        path: /spec/paused\n        value: 5\n";
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", patch)),
        ("a/web.yaml", DEPLOYMENT),
    ]);
    assert_eq!(
        repo.findings("cluster"),
        ["error cluster/a.yaml:16 wrong-type"]
    );
}

#[test]
fn custom_resources_are_checked_by_a_crd_that_is_built_or_is_given_or_lies_about() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        (
            "a/1.yaml",
            &widget("sound", "size: 1, port: http, values: {any: [thing]}"),
        ),
        ("a/2.yaml", &widget("typo", "size: 1, shap: round")),
        ("a/3.yaml", &widget("type", "size: big")),
        ("a/4.yaml", &widget("choice", "size: 1, shape: square")),
        ("a/5.yaml", &widget("partial", "")),
        (
            "a/6.yaml",
            &widget("version", "size: 1").replace("/v1", "/v2"),
        ),
    ]);
    assert_eq!(repo.findings("cluster"), ["note -:0 unchecked"]);
    let expected = [
        "warning a/5.yaml:4 missing-field",
        "error a/2.yaml:4 unknown-field",
        "error a/3.yaml:4 wrong-type",
        "error a/4.yaml:4 wrong-type",
        "error a/6.yaml:1 unknown-kind",
    ];
    for (path, flags) in [("cluster/crd.yaml", ""), ("crd.txt", " --crds crd.txt")] {
        repo.write(&[(path, WIDGET_CRD)]);
        assert_eq!(
            repo.findings(&format!("cluster{flags}")),
            expected,
            "{path}"
        );
        std::fs::remove_file(repo.0.path().join(path)).unwrap();
    }
    // The cluster may have a newer one.
    repo.write(&[("archive/crd.yaml", WIDGET_CRD)]);
    let mut doubtful = expected.map(|finding| finding.replace("error", "warning"));
    doubtful.sort();
    assert_eq!(repo.findings("cluster"), doubtful);
    repo.weir("check cluster")
        .says(&["and not v2 (by the CRD in archive/crd.yaml,"]);
}

#[test]
fn a_near_miss_of_a_known_type_is_an_error_and_another_projects_type_is_not() {
    let slips = [
        (
            "kustomize.toolkit.fluxcd.io/v1",
            "Kustomisation",
            "mean `Kustomization`?",
        ),
        (
            "kustomize.toolkit.fluxcd.io/v1",
            "KUSTOMIZATION",
            "mean `Kustomization`?",
        ),
        (
            "kustomize.tookit.fluxcd.io/v1",
            "Kustomization",
            "is `kustomize.toolkit.fluxcd.io`",
        ),
        ("v1", "Kustomization", "is `kustomize.toolkit.fluxcd.io`"),
        (
            "kustomize.config.k8s.io/v1beta1",
            "Kustomization",
            "mean `kustomize.toolkit.fluxcd.io/v1`?",
        ),
        (
            "helm.toolkit.fluxcd.io/v2",
            "HelmRelaese",
            "mean `HelmRelease`?",
        ),
        (
            "helm.toolkit.fluxcd.io/v2",
            "HelmRepository",
            "is `source.toolkit.fluxcd.io`",
        ),
        ("networking.k8s.oi/v1", "Ingress", "is `networking.k8s.io`"),
    ];
    let repo = Repo::new(&[]);
    let write = |api_version: &str, kind: &str| {
        let text = kustomization("a", "").replace("kustomize.toolkit.fluxcd.io/v1", api_version);
        repo.write(&[("cluster/a.yaml", &text.replace("Kustomization", kind))]);
    };
    for (api_version, kind, hint) in slips {
        write(api_version, kind);
        assert_eq!(
            repo.findings("cluster"),
            ["error cluster/a.yaml:1 unknown-kind"]
        );
        repo.weir("check cluster").says(&[hint]);
    }
    for (api_version, kind) in [
        ("source.toolkit.fluxcd.io/v1", "NextYears"),
        ("helm.fluxcd.io/v1", "HelmRelease"),
        ("s3.aws.upbound.io/v1beta1", "Bucket"),
        ("pkg.crossplane.io/v1", "Provider"),
        ("networking.gke.io/v1", "NetworkPolicy"),
    ] {
        write(api_version, kind);
        assert_eq!(repo.findings("cluster"), ["note -:0 unchecked"], "{kind}");
    }
}

#[test]
fn metadata_quantities_base64_and_required_fields_are_checked() {
    let object = |api_version: &str, kind: &str, rest: &str| {
        format!(
            "apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: a, namespace: shop}}\n{rest}\n"
        )
    };
    let quota = "spec:\n  hard:\n    a: 1GB\n    b: 1gi\n    c: 1.5.0\n    d: 1.5Gi\n    e: '1e3'\n    f: .5m\n    g: 2E\n    h: 3";
    let repo = Repo::new(&[
        ("cluster/1.yaml", &widget("a, lables: {}", "any: thing")),
        ("cluster/2.yaml", &object("v1", "ResourceQuota", quota)),
        (
            "cluster/3.yaml",
            &object(
                "v1",
                "Secret",
                "data:\n  a: hunter2!\n  b: \"YW\\nI=\\n\"\n  c: ''",
            ),
        ),
        (
            "cluster/4.yaml",
            &object("v1", "Service", "spec: {ports: [{name: http}]}"),
        ),
        (
            "cluster/5.yaml",
            &object("rbac.authorization.k8s.io/v1", "RoleBinding", ""),
        ),
        (
            "cluster/6.yaml",
            &object(
                "rbac.authorization.k8s.io/v1",
                "ClusterRoleBinding",
                "roleRef: {kind: ClusterRole, name: a}",
            ),
        ),
    ]);
    assert_eq!(
        repo.findings("cluster --portable --ignore unchecked"),
        [
            "warning cluster/4.yaml:4 missing-field",
            "warning cluster/5.yaml:1 missing-field",
            "error cluster/1.yaml:3 unknown-field",
            "error cluster/2.yaml:6 wrong-type",
            "error cluster/2.yaml:7 wrong-type",
            "error cluster/2.yaml:8 wrong-type",
            "error cluster/3.yaml:5 wrong-type",
        ]
    );
    assert!(!repo.weir("check cluster").out.contains("hunter2"));
}

#[test]
fn line_ends_that_hide_a_document_are_named() {
    let text = config_map("a", "") + "---\n" + &config_map("b", "");
    let repo = Repo::new(&[("cluster/a.yaml", &text.replace('\n', "\r"))]);
    repo.weir("check cluster").says(&["lines end in CR alone"]);
}

#[test]
fn what_the_controller_refuses_is_refused() {
    let patch_only = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: p\n  namespace: shop\n  annotations: {weir.gitops/apply: patch}\n";
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        (
            "cluster/b.yaml",
            &kustomization("b", "").replace("1h", "hourly"),
        ),
        ("cluster/c.yaml", &kustomization("c", "  wait: 'yes'\n")),
        (
            "cluster/d.yaml",
            &kustomization(
                "d",
                "  dependsOn: [{name: a, readyExpr: 'dep.'}]\n  dependOn: []\n",
            ),
        ),
        ("a/1.yaml", patch_only),
        (
            "a/2.yaml",
            "{apiVersion: v1, kind: Service, metadata: {name: nowhere}}",
        ),
        (
            "a/3.yaml",
            "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}, stringData: {pin: 20250101}}",
        ),
        (
            "a/4.yaml",
            "{apiVersion: v1, kind: Secret, metadata: {name: t, namespace: shop}, sops: {mac: x}}",
        ),
        (
            "a/5.yaml",
            "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: b}}",
        ),
        ("d/1.yaml", &config_map("d", "")),
    ]);
    assert_eq!(
        repo.findings("cluster"),
        [
            "error a/1.yaml:1 refused",
            "error a/2.yaml:1 refused",
            "error a/3.yaml:1 wrong-type",
            "error a/4.yaml:1 refused",
            "error a/5.yaml:1 unknown-kind",
            "error cluster/b.yaml:7 build",
            "error cluster/c.yaml:11 wrong-type",
            "error cluster/d.yaml:11 refused",
            "error cluster/d.yaml:12 unknown-field",
        ]
    );
    let run = repo.weir("check cluster");
    run.says(&["also needs kustomize.toolkit.fluxcd.io/ssa: merge"]);
    assert!(!run.out.contains("20250101"));
}

#[test]
fn variables_come_from_whatever_the_repository_builds_and_the_rest_are_notes() {
    let from = |holders: &str| format!("  postBuild:\n    substituteFrom: [{holders}]\n");
    let encrypted = "apiVersion: v1\nkind: Secret\nmetadata: {name: sealed, namespace: flux-system}\n\
        stringData: {COUNT: 'ENC[AES256_GCM,data:x,type:str]'}\nsops: {mac: 'ENC[AES256_GCM,data:y,type:str]'}\n";
    let counted = |name: &str| {
        DEPLOYMENT
            .replace("name: web", &format!("name: {name}"))
            .replace("replicas: 1", "replicas: ${COUNT}")
    };
    let repo = Repo::new(&[
        (
            "cluster/a.yaml",
            &kustomization("a", &from("{kind: ConfigMap, name: vars}")),
        ),
        (
            "cluster/b.yaml",
            &kustomization("b", &from("{kind: Secret, name: sealed}")),
        ),
        (
            "cluster/c.yaml",
            &kustomization("c", &from("{kind: Secret, name: by-hand}")),
        ),
        (
            "cluster/z.yaml",
            &kustomization(
                "z",
                &(from("{kind: Secret, name: by-hand}") + "  decryption: {provider: sops}\n"),
            ),
        ),
        ("z/vars.yaml", &config_map("vars", "COUNT: '2'")),
        ("z/sealed.yaml", encrypted),
        ("a/web.yaml", &counted("a")),
        ("b/web.yaml", &counted("b")),
        ("c/web.yaml", &counted("c")),
    ]);
    let notes = [
        "note b/web.yaml:7 unset-variable",
        "note c/web.yaml:7 unset-variable",
    ];
    assert_eq!(repo.findings("cluster"), notes);
    repo.weir("check cluster")
        .says(&["`COUNT` is encrypted", "must come from Secret/by-hand"]);
    repo.write(&[("z/vars.yaml", &config_map("vars", "COUNT: two"))]);
    assert_eq!(
        repo.findings("cluster")[2..],
        ["error a/web.yaml:7 wrong-type"]
    );
}

#[test]
fn a_variable_that_feeds_itself_ends() {
    let repo = Repo::new(&[
        (
            "cluster/a.yaml",
            &kustomization(
                "a",
                "  postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}\n",
            ),
        ),
        ("a/vars.yaml", &config_map("vars", "A: 'x${A}'")),
    ]);
    repo.weir("check cluster")
        .says(&["change each time that it is built"]);
}

#[test]
fn one_name_in_two_clusters_is_no_duplicate_and_a_blanket_patch_may_match_nothing() {
    let blanket = "  patches:\n  - target: {kind: HelmRelease}\n    patch: '[{\"op\": \"remove\", \"path\": \"/spec\"}]'\n";
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", blanket)),
        (
            "cluster/b.yaml",
            &kustomization("b", "  kubeConfig: {secretRef: {name: edge}}\n"),
        ),
        ("a/web.yaml", DEPLOYMENT),
        ("b/web.yaml", DEPLOYMENT),
    ]);
    assert_eq!(
        repo.findings("cluster"),
        ["warning cluster/a.yaml:12 unmatched-patch"]
    );
}

#[test]
fn a_generators_ciphertext_needs_decryption() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        (
            "a/kustomization.yaml",
            "secretGenerator: [{name: a, namespace: a, envs: [a.env]}]",
        ),
        (
            "a/a.env",
            "A=ENC[AES256_GCM,data:x]\nsops_mac=ENC[AES256_GCM,data:y]\n",
        ),
    ]);
    assert_eq!(repo.findings("cluster"), ["error a/a.env:2 refused"]);
    repo.write(&[(
        "cluster/a.yaml",
        &kustomization("a", "  decryption: {provider: sops}\n"),
    )]);
    assert_eq!(repo.findings("cluster"), [""; 0]);
}

#[test]
fn a_patch_that_all_children_get_must_match_in_only_one() {
    let patches = "  patches:
  - target: {kind: Kustomization}
    patch: |
      kind: Kustomization
      metadata: {name: any}
      spec:
        patches:
        - {target: {kind: Deployment}, patch: '{kind: A, metadata: {name: a}}'}
        - {target: {kind: Deploymnet}, patch: '{kind: A, metadata: {name: a}}'}
        components: [../part]
";
    let part = "kind: Component\npatches: [{target: {name: web}, patch: '{kind: A, metadata: {name: a}}'}]";
    let repo = Repo::new(&[
        ("cluster/all.yaml", &kustomization("all", patches)),
        ("all/a.yaml", &kustomization("a", "")),
        ("all/b.yaml", &kustomization("b", "")),
        ("a/web.yaml", DEPLOYMENT),
        ("b/map.yaml", &config_map("b", "")),
        ("part/kustomization.yaml", part),
    ]);
    let mut findings = repo.findings("cluster");
    findings.dedup();
    assert_eq!(findings, ["warning cluster/all.yaml:19 unmatched-patch"]);
}

#[test]
fn each_cycle_is_told_once_whatever_chains_hang_on_it() {
    let edges = [
        ("a", "b"),
        ("b", "c"),
        ("c", "b}, {name: d"),
        ("d", "e"),
        ("e", "e"),
    ];
    let repo = Repo::new(&[]);
    for (name, wanted) in edges {
        let spec = format!("  dependsOn: [{{name: {wanted}}}]\n");
        repo.write(&[
            (&format!("cluster/{name}.yaml"), &kustomization(name, &spec)),
            (&format!("{name}/map.yaml"), &config_map(name, "")),
        ]);
    }
    assert_eq!(
        repo.findings("cluster"),
        [
            "error cluster/b.yaml:11 cycle",
            "error cluster/e.yaml:11 cycle"
        ]
    );
}

#[test]
fn no_part_or_form_of_a_secret_is_printed() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: vars, namespace: flux-system}, \
        stringData: {PW: qzjxwv-kqvzjx}}";
    let from = "  postBuild:\n    substituteFrom: [{kind: Secret, name: vars}]\n";
    let faulty = |name: &str| config_map(name, "") + "dtaa: {}\n";
    let copying = |copies: &str| {
        format!(
            "resources: [s.yaml, {copies}]\nreplacements:\n\
             - source: {{kind: Secret, fieldPath: stringData.PW, options: {{delimiter: '-', index: 1}}}}\n  \
             targets: [{{select: {{kind: ConfigMap}}, fieldPaths: [metadata.name]}}]"
        )
    };
    let other_secret = secret.replace("qzjxwv-kqvzjx", "a-vvqqzz");
    let repo = Repo::new(&[
        ("cluster/vars.yaml", secret),
        ("cluster/a.yaml", &kustomization("a", from)),
        ("cluster/b.yaml", &kustomization("b", "")),
        ("cluster/c.yaml", &kustomization("c", "")),
        ("a/1.yaml", &faulty("'${PW:0:5}'")),
        ("a/2.yaml", &faulty("'a${PW:1:3}${PW:4:2}'")),
        ("a/3.yaml", &faulty("'${PW^^}'")),
        ("a/4.yaml", &faulty("'${NONE:=${PW#qz}}'")),
        ("a/5.yaml", &faulty("'web-${PW:8:3}'")),
        ("a/child.yaml", &kustomization("${PW:7:5}", "")),
        ("b/kustomization.yaml", &copying("1.yaml")),
        ("b/s.yaml", &other_secret.replace("vars", "b")),
        ("b/1.yaml", &faulty("one")),
        ("c/kustomization.yaml", &copying("1.yaml, 2.yaml")),
        ("c/s.yaml", &other_secret.replace("vvqqzz", "zzqqvv")),
        ("c/1.yaml", &config_map("one", "")),
        ("c/2.yaml", &config_map("two", "")),
    ]);
    let run = repo.weir("check cluster");
    run.says(&[
        "web-***: `dtaa`",
        "`***` does not exist",
        "*** is in the build twice",
    ]);
    assert_eq!(run.out.matches("`dtaa` is an unknown field").count(), 6);
    let all = (run.out + &repo.weir("check cluster -o json").out).to_lowercase();
    for part in ["qz", "jx", "wv", "vz", "qq"] {
        assert!(!all.contains(part), "{part} in {all}");
    }
}
