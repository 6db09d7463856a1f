//! Which folders `weir check` takes to be clusters.

use serde_json::{Value, json};

use crate::{Repo, config_map, kustomization};

/// With the folders that the Kustomizations `apps` and `infra` build.
fn repo(files: &[(&str, &str)]) -> Repo {
    let repo = Repo::new(files);
    repo.write(&[
        ("apps/1.yaml", &config_map("apps", "")),
        ("infra/1.yaml", &config_map("infra", "")),
    ]);
    repo
}

/// Those of a sound repository.
#[track_caller]
fn clusters(repo: &Repo) -> Vec<String> {
    let run = repo.weir("check -o json");
    let report: Value = serde_json::from_str(&run.out).unwrap();
    assert_eq!(report["findings"], json!([]));
    let members = report["kustomizations"].as_array().unwrap().iter();
    let mut folders: Vec<_> = members
        .map(|member| member["cluster"].as_str().unwrap().to_owned())
        .collect();
    folders.dedup();
    folders
}

fn apps() -> String {
    kustomization("apps", "  dependsOn: [{name: infra}]\n")
}

#[test]
fn a_tools_settings_make_no_cluster() {
    let infra = kustomization("infra", "");
    let repo = repo(&[
        ("clusters/.sops.yaml", "creation_rules: []"),
        ("clusters/values.yaml", "region: eu"),
        ("clusters/eu/.sops.yaml", "creation_rules: []"),
        ("clusters/eu/live/infra.yaml", &infra),
        ("clusters/eu/test/infra.yaml", &infra),
    ]);
    assert_eq!(clusters(&repo), ["clusters/eu/live", "clusters/eu/test"]);
}

#[test]
fn a_base_is_no_cluster_but_a_folder_that_lends_one_file_is() {
    let repo = repo(&[
        ("clusters/base/apps.yaml", &apps()),
        ("clusters/base/kustomization.yaml", "resources: [apps.yaml]"),
        (
            "clusters/live/kustomization.yaml",
            "resources: [../base, ../test/infra.yaml]",
        ),
        ("clusters/test/infra.yaml", &kustomization("infra", "")),
        ("clusters/test/own.yaml", &config_map("own", "")),
    ]);
    assert_eq!(clusters(&repo), ["clusters/live", "clusters/test"]);
}

#[test]
fn folders_that_need_each_other_are_one_cluster() {
    let repo = repo(&[
        ("clusters/live/apps/a.yaml", &apps()),
        ("clusters/live/infra/a.yaml", &kustomization("infra", "")),
    ]);
    assert_eq!(clusters(&repo), ["clusters/live"]);
}

#[test]
fn with_no_convention_the_cluster_is_where_the_kustomizations_start() {
    let repo = repo(&[
        ("Taskfile.yaml", "version: 3"),
        ("kubernetes/flux/cluster/ks.yaml", &kustomization("all", "")),
        (
            "all/kustomization.yaml",
            "resources: [one/ks.yaml, ../platform]",
        ),
        ("all/one/ks.yaml", &apps()),
        ("platform/kustomization.yaml", "resources: [ks.yaml]"),
        ("platform/ks.yaml", &kustomization("infra", "")),
    ]);
    assert_eq!(clusters(&repo), ["kubernetes/flux/cluster"]);
    repo.weir("check")
        .says(&["`kubernetes/flux/cluster` is taken to be"]);
    for (sound, broken) in [
        ("prune: true", "prune: maybe"),
        ("prune: true", "a: b: c"),
        ("zation", "sation"),
    ] {
        let root = kustomization("all", "").replace(sound, broken);
        repo.write(&[("kubernetes/flux/cluster/ks.yaml", &root)]);
        repo.weir("check")
            .says(&["error: kubernetes/flux/cluster/ks.yaml:"]);
    }
    repo.write(&[("edge/kustomization.yaml", "resources: [../platform]")]);
    repo.weir("check").says(&[
        "name a cluster's folder",
        "start in edge, kubernetes/flux/cluster\n",
    ]);
}

#[test]
fn a_finding_names_its_clusters_unless_it_holds_for_all() {
    let with = |name: &str| {
        kustomization(
            "apps",
            &format!("  postBuild: {{substitute: {{{name}: x}}}}\n"),
        )
    };
    let repo = repo(&[
        ("clusters/a/apps.yaml", &with("DOMAIN")),
        ("clusters/b/apps.yaml", &with("OTHER")),
        ("clusters/c/apps.yaml", &with("OTHER")),
        ("apps/2.yaml", &config_map("some", "a: '${DOMAIN}'")),
        ("apps/3.yaml", &config_map("all", "a: 1")),
    ]);
    let place = " (Kustomization flux-system/apps, in clusters/b, clusters/c)";
    repo.weir("check").says(&[
        &format!("{place} [unset-variable]"),
        "its value [wrong-type]",
    ]);
    repo.weir("check -o github").says(&[place]);
    let report: Value = serde_json::from_str(&repo.weir("check -o json").out).unwrap();
    assert_eq!(
        report["findings"][0]["clusters"],
        json!(["clusters/b", "clusters/c"])
    );
    assert_eq!(
        report["findings"][1]["clusters"],
        json!(["clusters/a", "clusters/b", "clusters/c"])
    );
}

#[test]
fn a_named_folder_stands_for_those_in_it_that_cannot_be_one_cluster() {
    let infra = kustomization("infra", "");
    let repo = repo(&[
        ("clusters/prod/base/infra.yaml", &infra),
        (
            "clusters/prod/base/kustomization.yaml",
            "resources: [infra.yaml]",
        ),
        (
            "clusters/prod/east/kustomization.yaml",
            "resources: [../base]",
        ),
        (
            "clusters/prod/west/kustomization.yaml",
            "resources: [../base]",
        ),
        ("sites/north/infra.yaml", &infra),
        ("sites/south/infra.yaml", &infra),
        ("single/apps/a.yaml", &kustomization("apps", "")),
        ("single/infra/a.yaml", &infra),
    ]);
    for (folder, summary) in [
        (
            "clusters/prod",
            "2 Kustomizations built, 0 failed, 0 skipped, in 2 clusters: 0 errors",
        ),
        (
            "sites",
            "2 Kustomizations built, 0 failed, 0 skipped, in 2 clusters: 0 errors",
        ),
        (
            "single",
            "2 Kustomizations built, 0 failed, 0 skipped: 0 errors",
        ),
    ] {
        repo.weir(&format!("check {folder}")).says(&[summary]);
    }
}
