//! Which files `weir check` takes a source to be.

use crate::{DEPLOYMENT, Repo, config_map, kustomization};

fn from(source: &str, name: &str) -> String {
    kustomization(name, "").replace("kind: GitRepository, name: flux-system", source)
}

fn git_repository(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {{name: {name}, namespace: flux-system}}\n\
         spec: {{interval: 1h, {spec}}}\n---\n"
    )
}

#[test]
fn a_remote_is_this_checkout_and_any_other_source_is_a_note() {
    let sources = git_repository("ours", "url: 'https://Git.example/team/fleet'")
        + &git_repository("theirs", "url: 'https://git.example/team/other'")
        + &git_repository(
            "branch",
            "url: 'ssh://git@git.example:2222/team/fleet', ref: {branch: tenants}",
        );
    let repo = Repo::new(&[
        ("cluster/sources.yaml", &sources),
        (
            "cluster/a.yaml",
            &from("kind: GitRepository, name: ours", "a"),
        ),
        (
            "cluster/b.yaml",
            &from("kind: GitRepository, name: theirs", "b"),
        ),
        (
            "cluster/c.yaml",
            &from("kind: GitRepository, name: branch", "c"),
        ),
        (
            "cluster/d.yaml",
            &from("kind: OCIRepository, name: image", "d"),
        ),
        ("a/web.yaml", DEPLOYMENT),
    ]);
    repo.weir("check cluster")
        .says(&["0 Kustomizations built, 0 failed, 4 skipped"]);
    repo.git("remote add origin git@git.example:team/fleet.git");
    assert_eq!(
        repo.findings("cluster"),
        [
            "note cluster/b.yaml:1 skipped",
            "note cluster/c.yaml:1 skipped",
            "note cluster/d.yaml:1 skipped"
        ]
    );
    repo.weir("check cluster").says(&[
        "follows `tenants`",
        "1 Kustomization built, 0 failed, 3 skipped",
    ]);
}

/// `a` patches a ConfigMap that the tags have, and that `main` has renamed since.
fn pinned(source: &str) -> (Repo, impl Fn(&Repo, &str)) {
    let patch = "  patches:\n  - target: {kind: ConfigMap, name: old}\n    patch: '[{\"op\": \"add\", \"path\": \"/data/z\", \"value\": \"z\"}]'\n";
    let repo = Repo::new(&[
        (
            "cluster/a.yaml",
            &(from(&format!("kind: GitRepository, name: {source}"), "a") + patch),
        ),
        ("a/1.yaml", &config_map("old", "release: one")),
    ]);
    repo.git("remote add origin https://git.example/fleet");
    repo.commit();
    repo.git("tag v1.0.0");
    repo.write(&[("a/1.yaml", &config_map("old", "release: two"))]);
    repo.commit();
    repo.git("tag -a v1.1.0 -m Release");
    repo.write(&[("a/1.yaml", &config_map("new", ""))]);
    let source = source.to_owned();
    let follow = move |repo: &Repo, reference: &str| {
        let spec = format!("url: 'https://git.example/fleet', ref: {{{reference}}}");
        repo.write(&[("cluster/source.yaml", &git_repository(&source, &spec))]);
    };
    (repo, follow)
}

#[test]
fn a_pinned_source_is_built_from_its_ref() {
    const UNMATCHED: &str = "error cluster/a.yaml:12 unmatched-patch";
    const NOTE: &str = "note cluster/a.yaml:1 pinned";
    for source in ["ours", "flux-system"] {
        let (repo, follow) = pinned(source);
        let commit = std::fs::read_to_string(repo.0.path().join(".git/refs/tags/v1.0.0")).unwrap();
        for (reference, release) in [
            ("tag: v1.0.0, semver: '1.x', branch: main", "one"),
            ("semver: '1.x'", "two"),
            ("name: refs/tags/v1.1.0", "two"),
            (&format!("commit: '{}', branch: main", commit.trim()), "one"),
        ] {
            follow(&repo, reference);
            assert_eq!(repo.findings("cluster --pins"), [NOTE], "{reference}");
            repo.weir("explain cm/old -C cluster --pins")
                .says(&[&format!("data.release: {release}")]);
        }
        assert_eq!(repo.findings("cluster"), [NOTE, UNMATCHED]);
        for (reference, findings) in [
            ("branch: main", &[UNMATCHED][..]),
            ("name: refs/heads/main", &[UNMATCHED]),
            ("tag: v2", &[NOTE, UNMATCHED]),
            ("commit: abc123", &["error cluster/a.yaml:9 build"]),
        ] {
            follow(&repo, reference);
            assert_eq!(repo.findings("cluster --pins"), findings, "{reference}");
        }
    }
}

#[test]
fn a_pinned_source_changes_only_with_its_ref() {
    let (repo, follow) = pinned("ours");
    follow(&repo, "tag: v1.0.0");
    repo.commit();
    repo.write(&[("a/2.yaml", &config_map("unreleased", ""))]);
    let diff = || repo.weir("diff cluster --base HEAD --name a");
    let run = diff();
    assert_eq!((run.code, &*run.out, &*run.err), (0, "", ""));
    follow(&repo, "tag: v1.1.0");
    diff().says(&["-  release: one\n+  release: two\n", "0 created, 1 changed"]);
    follow(&repo, "tag: v2");
    let run = diff();
    run.says(&["not compared: its source follows `v2`"]);
    assert_eq!(run.code, 0);
}

#[test]
fn three_dots_mean_the_merge_base() {
    let repo = Repo::new(&[("cluster/a.yaml", &config_map("a", ""))]);
    repo.commit();
    repo.git("branch topic");
    repo.write(&[("cluster/theirs.yaml", &config_map("theirs", ""))]);
    repo.commit();
    repo.git("checkout -q topic");
    repo.write(&[("cluster/ours.yaml", &config_map("ours", ""))]);
    repo.commit();
    for (base, pruned) in [
        ("main", 1),
        ("main...", 0),
        ("main...HEAD", 0),
        ("...main", 0),
    ] {
        repo.weir(&format!("diff cluster --base {base}"))
            .says(&[&format!("1 created, 0 changed, {pruned} pruned")]);
    }
}

#[test]
fn a_dependency_that_an_unbuilt_kustomization_may_declare_is_a_note() {
    let repo = Repo::new(&[
        (
            "cluster/a.yaml",
            &kustomization("a", "  dependsOn:\n  - name: ingress\n  - name: platfrom\n"),
        ),
        ("a/1.yaml", &config_map("a", "")),
    ]);
    let with = |platform: &str| {
        repo.write(&[("cluster/platform.yaml", platform)]);
        repo.findings("cluster --ignore skipped,build")
    };
    let typo = "error cluster/a.yaml:13 dependency";
    for unbuilt in [
        from("kind: Bucket, name: files", "platform"),
        kustomization("platform", ""),
    ] {
        assert_eq!(with(&unbuilt), ["note cluster/a.yaml:12 dependency", typo]);
    }
    repo.write(&[("platform/1.yaml", &config_map("b", ""))]);
    assert_eq!(
        with(&kustomization("platform", "")),
        ["error cluster/a.yaml:12 dependency", typo]
    );
}

#[test]
fn a_name_that_is_nearly_a_declared_one_is_a_warning() {
    let holders = |list: &str| format!("  postBuild:\n    substituteFrom: [{list}]\n");
    let repo = Repo::new(&[
        ("cluster/vars.yaml", &config_map("vars", "domain: x")),
        (
            "cluster/a.yaml",
            &from("kind: GitRepository, name: flux-sytem", "a"),
        ),
        (
            "cluster/b.yaml",
            &kustomization("b", &holders("{kind: ConfigMap, name: vras}")),
        ),
        (
            "cluster/c.yaml",
            &kustomization(
                "c",
                &holders(
                    "{kind: ConfigMap, name: vars}, {kind: ConfigMap, name: vars2}, {kind: Secret, name: vars}",
                ),
            ),
        ),
        ("b/1.yaml", &config_map("b", "")),
        ("c/1.yaml", &config_map("c", "a: '${domian}'")),
        ("c/2.yaml", &config_map("d", "a: '${token}'")),
    ]);
    assert_eq!(
        repo.findings("cluster --ignore skipped"),
        [
            "note c/2.yaml:4 unset-variable",
            "warning c/1.yaml:4 unset-variable",
            "warning cluster/a.yaml:9 reference",
            "warning cluster/b.yaml:12 reference",
        ]
    );
    repo.weir("check cluster")
        .says(&["mean `flux-system`?", "mean `vars`?", "mean `domain`?"]);
}

#[test]
fn paths_start_at_root_or_else_at_the_top_level() {
    let repo = Repo::new(&[
        ("fleet/cluster/a.yaml", &kustomization("a", "")),
        ("fleet/a/1.yaml", &config_map("a", "b: 1")),
    ]);
    assert_eq!(
        repo.findings("fleet/cluster"),
        ["error fleet/cluster/a.yaml:10 build"]
    );
    assert_eq!(
        repo.findings("fleet/cluster --root fleet"),
        ["error a/1.yaml:4 wrong-type"]
    );
    repo.weir("check fleet/cluster --root fleet -o github")
        .says(&["::error file=fleet/a/1.yaml,line=4,"]);
    repo.weir("check . --root fleet")
        .says(&["lies outside --root"]);
}

#[test]
fn files_that_a_commit_or_the_source_would_lack_are_not_read() {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/web.yaml", DEPLOYMENT),
        ("a/.sops.yaml", "creation_rules: []"),
        ("a/scratch/notes.yaml", "to: do"),
        (".gitignore", "scratch/\n"),
    ]);
    assert_eq!(repo.findings("cluster"), [""; 0]);
    repo.write(&[(".sourceignore", "a/\n")]);
    assert_eq!(repo.findings("cluster"), ["error cluster/a.yaml:10 build"]);
    repo.weir("check cluster")
        .says(&["`a` is left out by the source's ignore rules"]);
    repo.write(&[(".sourceignore", "")]);
    for (path, cause) in [
        ("notes.yaml", "is ignored by Git"),
        ("absent.yaml", "does not exist"),
    ] {
        repo.write(&[(
            "a/kustomization.yaml",
            &format!("resources: [scratch/{path}]"),
        )]);
        repo.weir("check cluster")
            .says(&[&format!("`a/scratch/{path}` {cause}")]);
    }
}

#[test]
fn the_root_stands_for_each_cluster_and_a_bootstrap_builds_its_own_folder() {
    let sync = |cluster: &str| {
        git_repository("flux-system", "url: 'https://git.example/fleet'")
            + &kustomization("flux-system", "  postBuild: {substitute: {APP: a}}\n")
                .replace("./flux-system", cluster)
    };
    let flux_system = "resources: [gotk-components.yaml, gotk-sync.yaml]\npatches:\n\
        - target: {kind: Deployment, name: kustomize-controller}\n  patch: '[{\"op\": \"remove\", \"path\": \"/spec\"}]'\n";
    let repo = Repo::new(&[
        (
            "clusters/eu/live/flux-system/gotk-sync.yaml",
            &sync("./clusters/eu/live"),
        ),
        (
            "clusters/eu/live/flux-system/gotk-components.yaml",
            "# Written later.\n",
        ),
        (
            "clusters/eu/live/flux-system/kustomization.yaml",
            flux_system,
        ),
        ("clusters/eu/live/a.yaml", &kustomization("${APP}", "")),
        ("clusters/test/a.yaml", &kustomization("a", "")),
        ("a/web.yaml", DEPLOYMENT),
    ]);
    assert_eq!(
        repo.findings("."),
        ["note clusters/eu/live/flux-system/kustomization.yaml:3 unmatched-patch"]
    );
    repo.weir("check")
        .says(&["3 Kustomizations built, 0 failed, 0 skipped, in 2 clusters"]);
}

#[test]
fn an_artifact_generators_copies_are_followed_back_to_their_files() {
    let generator = |copies: &str| {
        format!(
            "apiVersion: source.extensions.fluxcd.io/v1beta1\nkind: ArtifactGenerator\nmetadata: {{name: g, namespace: flux-system}}\n\
             spec:\n  sources: [{{alias: repo, kind: GitRepository, name: flux-system}}]\n  artifacts:\n  - name: made\n    copy:\n{copies}"
        )
    };
    let copies =
        "    - {from: '@repo/apps/base/**', to: '@artifact/a/', exclude: [tests, '*.draft.yaml']}
    - {from: '@repo/extra', to: '@artifact/a/'}
    - {from: '@repo/one/first.yaml', to: '@artifact/a/renamed.yaml'}
    - {from: '@repo/one/second.yaml', to: '@artifact/a/renamed.yaml', strategy: Merge}
    - {from: '@repo/o*/th?rd.yaml', to: '@artifact/a'}
    - {from: '@repo/absent/**', to: '@artifact/a/', optional: true}
";
    let repo = Repo::new(&[
        ("cluster/generator.yaml", &generator(copies)),
        (
            "cluster/a.yaml",
            &from("kind: ExternalArtifact, name: made", "a"),
        ),
        (
            "apps/base/deep/web.yaml",
            &DEPLOYMENT.replace("image:", "picture:"),
        ),
        ("apps/base/tests/case.yaml", "not: an object"),
        ("apps/base/deep/next.draft.yaml", "not: an object"),
        ("extra/1.yaml", &config_map("extra", "a: 1")),
        ("one/first.yaml", &config_map("merged", "a: one")),
        ("one/second.yaml", "data: {b: two}"),
        ("one/third.yaml", &config_map("third", "a: 3")),
    ]);
    assert_eq!(
        repo.findings("cluster --ignore unchecked"),
        [
            "error apps/base/deep/web.yaml:16 unknown-field",
            "error extra/1.yaml:4 wrong-type",
            "error one/third.yaml:4 wrong-type"
        ]
    );
    repo.weir("explain cm/merged data -C cluster")
        .says(&["data.a: one", "data.b: two"]);
    repo.write(&[(
        "cluster/generator.yaml",
        &generator(&copies.replace(", optional: true", "")),
    )]);
    repo.weir("check cluster").says(&["cluster/a.yaml:9: the artifact flux-system/made cannot be made: `@repo/absent/**` matches nothing"]);
}

#[test]
fn a_remote_base_that_is_out_of_reach_is_a_note() {
    let mut server = weir_e2e::git::GitServer::http(weir_e2e::git::Auth::None).unwrap();
    let bases = server.repo("bases").unwrap();
    bases
        .write("kustomization.yaml", "resources: [web.yaml]")
        .unwrap();
    bases
        .write("web.yaml", DEPLOYMENT)
        .unwrap()
        .commit("Start")
        .unwrap();
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("cluster/b.yaml", &kustomization("b", "")),
        ("b/kustomization.yaml", "resources: []"),
        (
            "a/kustomization.yaml",
            &format!("resources: ['{}?ref=main']", bases.url()),
        ),
    ]);
    assert_eq!(repo.findings("cluster"), [""; 0]);
    assert_eq!(
        repo.findings("cluster --no-remote-bases"),
        ["note cluster/a.yaml:1 skipped"]
    );
    server.stop();
    assert_eq!(repo.findings("cluster"), ["note cluster/a.yaml:1 skipped"]);
}

#[test]
fn a_fork_in_which_nothing_is_built_fails() {
    let repo = Repo::new(&[
        (
            "cluster/source.yaml",
            &git_repository("fleet", "url: 'https://git.example/team/fleet'"),
        ),
        (
            "cluster/a.yaml",
            &from("kind: GitRepository, name: fleet", "a"),
        ),
        ("a/web.yaml", DEPLOYMENT),
    ]);
    repo.git("remote add origin https://git.example/me/fleet");
    repo.commit();
    for (command, code) in [("check", 1), ("diff --base HEAD", 2)] {
        let run = repo.weir(command);
        run.says(&["name it with --source"]);
        let told = repo.weir(&format!("{command} --source fleet"));
        assert_eq!((run.code, told.code), (code, 0));
    }
}
