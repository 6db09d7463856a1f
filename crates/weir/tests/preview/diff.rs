use crate::{DEPLOYMENT, Repo, config_map, kustomization};

fn secret(data: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: login, namespace: flux-system}}\nstringData: {{{data}}}\n"
    )
}

fn headings(out: &str) -> Vec<&str> {
    out.lines()
        .filter(|line| line.starts_with(char::is_alphanumeric))
        .collect()
}

#[test]
fn a_revision_is_compared_with_the_working_tree() {
    let repo = Repo::new(&[
        ("clusters/live/a.yaml", &kustomization("a", "")),
        (
            "clusters/live/b.yaml",
            &kustomization("b", "").replace("prune: true", "prune: false"),
        ),
        ("clusters/live/gone.yaml", &kustomization("gone", "")),
        ("a/web.yaml", DEPLOYMENT),
        ("a/old.yaml", &config_map("old", "")),
        ("a/moving.yaml", &config_map("moving", "")),
        ("b/kept.yaml", &config_map("kept", "")),
        ("gone/1.yaml", &config_map("orphan", "")),
    ]);
    repo.commit();
    let same = repo.weir("diff --base HEAD");
    assert_eq!((same.code, &*same.out, &*same.err), (0, "", ""));

    repo.git("rm -q a/old.yaml clusters/live/gone.yaml");
    repo.git("mv a/moving.yaml b/");
    repo.git("rm -q b/kept.yaml");
    repo.commit();
    repo.write(&[
        ("a/web.yaml", &DEPLOYMENT.replace("web:1", "web:2")),
        ("a/new.yaml", &config_map("new", "a: b")),
    ]);
    let run = repo.weir("diff --base HEAD~1");
    assert_eq!(
        headings(&run.out),
        [
            "Folder clusters/live",
            "Kustomization/flux-system/gone pruned",
            "Kustomization flux-system/a",
            "ConfigMap/flux-system/old pruned",
            "ConfigMap/flux-system/new created",
            "Deployment/shop/web changed",
            "ConfigMap/flux-system/moving left (moved to flux-system/b)",
            "Kustomization flux-system/gone",
            "ConfigMap/flux-system/orphan pruned",
            "Kustomization flux-system/b",
            "ConfigMap/flux-system/moving changed (moved from flux-system/a)",
            "ConfigMap/flux-system/kept left (nothing prunes it)",
            "1 created, 2 changed, 3 pruned, 2 left, in 4 Kustomizations",
        ]
    );
    run.says(&["\n-        image: web:1\n+        image: web:2\n"]);
    assert_eq!(run.code, 1);
    assert_eq!(
        headings(
            &repo
                .weir("diff --base HEAD~1 --name gone -n flux-system")
                .out
        )
        .len(),
        3
    );
}

#[test]
fn secrets_are_masked_in_every_format_and_their_changes_still_show() {
    let repo = Repo::new(&[
        (
            "cluster/a.yaml",
            &kustomization(
                "a",
                "  postBuild: {substituteFrom: [{kind: Secret, name: login}]}\n",
            ),
        ),
        ("a/login.yaml", &secret("PASSWORD: hunter2, USER: alice123")),
    ]);
    repo.commit();
    repo.write(&[
        ("a/login.yaml", &secret("PASSWORD: hunter3, USER: alice123")),
        (
            "a/url.yaml",
            &config_map("url", "url: 'db://${USER}', note: '``` <b>@team'"),
        ),
    ]);
    for format in ["text", "markdown", "json"] {
        let run = repo.weir(&format!("diff cluster --base main -o {format}"));
        run.says(&[
            "-  PASSWORD: '*** (before)'",
            "+  PASSWORD: '*** (after)'",
            "   USER: '***'",
            "db://${USER}",
        ]);
        for value in ["hunter", "aHVudGVy", "alice", "YWxpY2"] {
            assert!(!run.out.contains(value), "{}", run.out);
        }
    }
    repo.weir("diff cluster --base main -o markdown").says(&[
        "**1 created, 1 changed, 0 pruned, in 1 Kustomization**\n\n### <code>Kustomization flux-system/a</code>",
        "<summary><code>ConfigMap/flux-system/url</code> <b>created</b></summary>\n\n````diff\n",
    ]);
}

#[test]
fn a_value_that_is_copied_from_a_secret_is_masked() {
    let overlay = "resources: [login.yaml, url.yaml]\nreplacements:\n\
        - source: {kind: Secret, fieldPath: stringData.PAIR, options: {delimiter: ':', index: 1}}\n  \
        targets: [{select: {kind: ConfigMap}, fieldPaths: [data.password]}]\n";
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/kustomization.yaml", overlay),
        ("a/login.yaml", &secret("PAIR: 'alice:hunter2'")),
        ("a/url.yaml", &config_map("url", "host: db, password: x")),
    ]);
    repo.commit();
    for (path, content, after) in [
        (
            "a/login.yaml",
            &*secret("PAIR: 'alice:hunter3'"),
            "+  password: '*** (after)'",
        ),
        (
            "a/kustomization.yaml",
            "resources: [url.yaml]\n",
            "+  password: x",
        ),
    ] {
        repo.write(&[(path, content)]);
        let run = repo.weir("diff cluster --base main");
        run.says(&["   host: db", "-  password: '*** (before)'", after]);
        assert!(!run.out.contains("hunter"), "{}", run.out);
    }
}

#[test]
fn a_copy_stays_masked_in_a_name_a_second_copy_and_a_childs_variables() {
    let overlay = "resources: [all.yaml]\nreplacements:\n\
        - source: {kind: Secret, fieldPath: stringData.PAIR}\n  targets:\n  \
          - {select: {name: first}, fieldPaths: [data.pair]}\n  \
          - {select: {name: b}, fieldPaths: [spec.postBuild.substitute.PAIR]}\n  \
          - {select: {name: named}, fieldPaths: [metadata.name]}\n\
        - source: {name: first, fieldPath: data.pair, options: {delimiter: '-', index: 1}}\n  \
          targets: [{select: {name: second}, fieldPaths: [data.password]}]\n";
    let child = kustomization("b", "  postBuild: {substitute: {PAIR: x}}\n");
    let plain = [
        config_map("first", "pair: x"),
        config_map("second", "password: x"),
        child,
    ]
    .join("---\n");
    let all = [
        secret("PAIR: alice-hunter2"),
        config_map("named", ""),
        plain.clone(),
    ];
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/kustomization.yaml", overlay),
        ("a/all.yaml", &all.join("---\n")),
        ("b/map.yaml", &config_map("child", "part: '${PAIR:6:6}'")),
    ]);
    repo.commit();
    for object in ["second", "child", "named"] {
        let run = repo.weir(&format!("explain -C cluster cm/{object}"));
        assert!(
            run.code == 0 && !run.out.contains("hunter"),
            "{}{}",
            run.out,
            run.err
        );
    }
    repo.write(&[
        ("a/kustomization.yaml", "resources: [all.yaml]"),
        ("a/all.yaml", &plain),
        ("b/map.yaml", &config_map("child", "part: none")),
    ]);
    let run = repo.weir("diff cluster --base main");
    run.says(&[
        "ConfigMap/flux-system/*** pruned",
        "-  password: '*** (before)'",
        "+  part: none",
    ]);
    assert!(!run.out.contains("hunter"), "{}", run.out);
}

#[test]
fn a_broken_build_is_an_error_and_prunes_nothing() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/kustomization.yaml", "resources: [b.yaml]"),
        ("a/b.yaml", &kustomization("b", "")),
        ("b/web.yaml", DEPLOYMENT),
    ]);
    repo.commit();
    repo.write(&[("a/kustomization.yaml", "resources: [absent.yaml]")]);
    let run = repo.weir("diff cluster --base HEAD");
    run.says(&["error: Kustomization flux-system/a: a/kustomization.yaml:1: `a/absent.yaml` does not exist"]);
    assert_eq!((run.code, &*run.out), (2, ""));
    repo.write(&[
        ("a/kustomization.yaml", "resources: [b.yaml]"),
        (
            "a/b.yaml",
            &kustomization("b", "").replace("Kustomization", "Kustomisation"),
        ),
    ]);
    let run = repo.weir("diff cluster --base HEAD");
    run.says(&["error: Kustomization flux-system/a: a/b.yaml:"]);
    assert_eq!((run.code, &*run.out), (2, ""));
    let run = repo.weir("diff cluster --base nowhere");
    run.says(&["error: --base: ", "nowhere"]);
    assert_eq!(run.code, 2);
}

#[test]
fn what_would_newly_stop_the_controller_is_an_error() {
    let repo = Repo::new(&[
        (
            "cluster/a.yaml",
            &kustomization("a", "  postBuild: {substitute: {set: x}}\n"),
        ),
        ("a/old.yaml", &config_map("old", "a: '${before}'")),
    ]);
    repo.commit();
    for (manifest, code, part) in [
        (
            config_map("new", "a: '${nope}'"),
            2,
            "flux-system/a: a/new.yaml:4: the variable `nope` is not set",
        ),
        (
            DEPLOYMENT.replace("apps/v1", "apps/v9"),
            2,
            "a/new.yaml:1: ",
        ),
        (
            DEPLOYMENT.replace("replicas: 1", "replicas: many"),
            2,
            "a/new.yaml:7: ",
        ),
        (
            DEPLOYMENT.replace("  namespace: shop\n", ""),
            2,
            "has no namespace",
        ),
        (DEPLOYMENT.replace("replicas", "replicaz"), 1, "1 created"),
    ] {
        repo.write(&[("a/new.yaml", &manifest)]);
        let run = repo.weir("diff cluster --base HEAD");
        run.says(&[part]);
        assert_eq!(
            (run.code, run.out.is_empty(), run.err.contains("before")),
            (code, code == 2, false)
        );
    }
}

#[test]
fn a_namespace_or_crd_is_held_for_what_it_would_take_along() {
    let namespace =
        |name| format!("---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}\n");
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: mice.x.test}, spec: {group: x.test, names: {kind: Mouse}}}";
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("cluster/b.yaml", &kustomization("b", "")),
        (
            "a/spaces.yaml",
            &["shop", "zoo", "empty"].map(namespace).concat(),
        ),
        ("a/crd.yaml", crd),
        ("a/web.yaml", DEPLOYMENT),
        (
            "b/mouse.yaml",
            "{apiVersion: x.test/v1, kind: Mouse, metadata: {name: one, namespace: zoo}}",
        ),
    ]);
    repo.commit();
    repo.git("rm -q a/spaces.yaml a/crd.yaml");
    repo.weir("diff cluster --base HEAD").says(&[
        "Namespace/empty pruned\n",
        "Namespace/shop held (it would take along 1 declared object)\n",
        "Namespace/zoo held (it would take along 1 declared object)\n",
        "mice.x.test held (it would take along 1 declared object)\n",
    ]);
}

#[test]
fn a_folder_that_loses_its_only_manifest_is_held() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/web.yaml", DEPLOYMENT),
    ]);
    repo.commit();
    repo.git("mv a/web.yaml a/web.yaml.bak");
    repo.weir("diff cluster --base HEAD")
        .says(&["Deployment/shop/web held (the folder has no manifests)\n"]);
}

#[test]
fn markdown_fits_a_comment() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/web.yaml", DEPLOYMENT),
    ]);
    repo.commit();
    let comment = |count: usize| {
        let maps = (0..count).map(|number| config_map(&format!("map-{number}"), "a: b"));
        repo.write(&[("a/maps.yaml", &Vec::from_iter(maps).join("---\n"))]);
        let text = repo.weir("diff cluster --base HEAD -o markdown").out;
        assert!(text.len() < 65_536, "{}", text.len());
        (text.matches("<b>created").count(), text)
    };
    let (listed, text) = comment(400);
    assert!(listed == 400 && text.contains("<details>") && text.ends_with("(diff left out)\n"));
    let (listed, text) = comment(1500);
    assert!(text.ends_with(&format!("\n\n… and {} more\n", 1500 - listed)));
}

#[test]
fn what_the_controller_skips_is_no_change_and_each_name_must_match() {
    let marked = |name, mark: &str, data| {
        let annotations = format!("annotations: {{kustomize.toolkit.fluxcd.io/{mark}}}, name:");
        config_map(name, data).replace("name:", &annotations)
    };
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/1.yaml", &marked("once", "ssa: IfNotPresent", "a: b")),
    ]);
    repo.commit();
    repo.write(&[
        ("a/1.yaml", &marked("once", "ssa: IfNotPresent", "a: c")),
        ("a/2.yaml", &marked("new", "ssa: IfNotPresent", "")),
        ("a/3.yaml", &marked("never", "reconcile: disabled", "")),
    ]);
    repo.weir("diff cluster --base HEAD --name a")
        .says(&["/new created", "1 created, 0 changed"]);
    let run = repo.weir("diff cluster --base HEAD --name a --name nope --name b");
    assert_eq!(
        (run.code, &*run.err),
        (
            2,
            "error: no Kustomization or HelmRelease here is named `nope` or `b`\n"
        )
    );
}

#[test]
fn a_cluster_that_cannot_be_used_is_named_once() {
    // It hangs up on every caller.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let kubeconfig = format!(
        "{{current-context: a, contexts: [{{name: a, context: {{cluster: a}}}}], clusters: [{{name: a, cluster: {{server: 'https://{server}'}}}}]}}"
    );
    let repo = Repo::new(&[("kubeconfig", &kubeconfig)]);
    for command in ["diff", "status"] {
        for (flags, cause) in [
            ("", "no-cluster"),
            (" --kubeconfig kubeconfig --context nope", "nope"),
            (
                " --kubeconfig kubeconfig",
                &format!("cannot reach {server}: "),
            ),
        ] {
            let run = repo.weir(&format!("{command}{flags}"));
            assert_eq!(run.err.matches(cause).count(), 1, "{}", run.err);
        }
    }
}

#[test]
fn a_folder_picks_from_the_whole_plan() {
    let cart = |spec| kustomization("cart", spec).replace("./cart", "./apps/cart");
    let repo = Repo::new(&[
        ("clusters/live/cart.yaml", &cart("")),
        ("clusters/live/other.yaml", &kustomization("other", "")),
        ("apps/cart/kustomization.yaml", "resources: [../../base]"),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", DEPLOYMENT),
        ("other/map.yaml", &config_map("other", "")),
    ]);
    repo.commit();
    repo.write(&[
        (
            "clusters/live/cart.yaml",
            &cart("  images: [{name: web, newTag: '2'}]\n"),
        ),
        ("other/map.yaml", &config_map("other", "a: b")),
    ]);
    for folder in ["apps/cart", "apps", "base"] {
        assert_eq!(
            headings(&repo.weir(&format!("diff {folder} --base HEAD")).out),
            [
                "Kustomization flux-system/cart",
                "Deployment/shop/web changed",
                "0 created, 1 changed, 0 pruned, in 1 Kustomization"
            ],
            "{folder}"
        );
    }
    repo.write(&[(
        "clusters/live/kustomization.yaml",
        "resources: [absent.yaml]",
    )]);
    let run = repo.weir("diff apps/cart --base HEAD");
    run.says(&["flux-system/cart: what declares it is not built"]);
    assert_eq!(run.code, 2);
}

#[test]
fn what_is_not_compared_is_in_the_headline_and_fails_if_it_changed() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("cluster/b.yaml", &kustomization("b", "")),
        (
            "a/kustomization.yaml",
            "resources: ['https://git.example/a/b//c', ../base]",
        ),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", DEPLOYMENT),
        ("b/map.yaml", &config_map("b", "")),
    ]);
    repo.commit();
    let diff = |more: &str| {
        repo.weir(&format!(
            "diff --base HEAD --no-remote-bases -o markdown{more}"
        ))
    };
    let headline = "**0 created, 0 changed, 0 pruned, in 0 Kustomizations; 1 not compared**\n";
    let run = diff("");
    assert!(
        run.code == 0 && run.out.starts_with(headline),
        "{}",
        run.out
    );
    assert_eq!(diff(" --name a").code, 2);
    repo.write(&[("base/kustomization.yaml", "resources: []")]);
    let run = diff("");
    run.says(&[
        headline,
        "not compared, though `base/kustomization.yaml` has changed",
    ]);
    assert_eq!(run.code, 2);
}
