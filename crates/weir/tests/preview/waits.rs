//! The annotations for order and timing, and `weir policy`.

use crate::{Repo, config_map, kustomization};

/// The annotation is on the fourth line.
fn annotated(name: &str, annotation: &str, spec: &str) -> String {
    let metadata = format!("metadata:\n  annotations: {{weir.gitops/{annotation}}}\n");
    kustomization(name, spec).replacen("metadata:\n", &metadata, 1)
}

fn fleet(annotation: &str, release_annotations: &str) -> Repo {
    let release = format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n\
         metadata: {{name: database, namespace: flux-system, annotations: {{{release_annotations}}}}}\n\
         spec: {{interval: 1h, chart: {{spec: {{chart: chart, sourceRef: {{kind: GitRepository, name: flux-system}}}}}}}}\n"
    );
    Repo::new(&[
        ("cluster/a.yaml", &annotated("a", annotation, "")),
        ("cluster/database.yaml", &release),
        ("a/map.yaml", &config_map("settings", "")),
        (
            "chart/Chart.yaml",
            "apiVersion: v2\nname: database\nversion: 1.0.0\n",
        ),
    ])
}

#[test]
fn a_cycle_across_kinds_and_a_wait_that_nothing_meets_are_errors() {
    let sound = "wait-for: HelmRelease/database";
    assert_eq!(fleet(sound, "").weir("check cluster").code, 0);
    for (repo, rule, part) in [
        (
            fleet(sound, "weir.gitops/wait-for: Kustomization/a"),
            "cycle",
            "wait for each other",
        ),
        (
            fleet(sound, "weir.gitops/wait-for: ConfigMap/settings"),
            "cycle",
            "wait for each other",
        ),
        (
            fleet("wait-for: ConfigMap/settings", ""),
            "cycle",
            "only it declares",
        ),
        (
            fleet("wait-for: HelmRelease/databse", ""),
            "dependency",
            "`database`",
        ),
        (
            fleet("wait-for: database", ""),
            "refused",
            "neither Kind/name",
        ),
        (
            fleet("window: '0 9 * * * 8h Berlin'", ""),
            "refused",
            "unknown time zone",
        ),
    ] {
        let errors = Vec::from_iter(
            repo.findings("cluster")
                .into_iter()
                .filter(|it| it.starts_with("error")),
        );
        assert!(
            matches!(&errors[..], [only] if only.ends_with(rule)),
            "{part}: {errors:?}"
        );
        repo.weir("check cluster").says(&[part]);
    }
}

#[test]
fn each_use_is_listed_as_unportable() {
    for annotation in [
        "wait-for: HelmRelease/database",
        "window: '@daily 1h'",
        "freeze: '@daily 1h'",
        "mode: manual",
        "approve: abc",
        "wave: '1'",
    ] {
        let findings =
            fleet(annotation, &format!("weir.gitops/{annotation}")).findings("cluster --portable");
        for place in ["a.yaml:4", "database.yaml:3"] {
            assert!(
                findings.contains(&format!("error cluster/{place} portable")),
                "{annotation}: {findings:?}"
            );
        }
    }
}

#[test]
fn what_a_policy_cannot_do_is_refused_with_its_line() {
    let pod = |spec| format!("apiVersion: v1\nkind: Pod\nspec:\n  containers:\n{spec}");
    for (patch, line, cause) in [
        ("- {op: remove, path: /a}".to_owned(), 1, "JSON patch"),
        ("{apiVersion: V1, kind: Pod}".to_owned(), 1, "misspelt"),
        ("{apiVersion: v1, kind: pod}".to_owned(), 1, "misspelt"),
        ("spec: {}".to_owned(), 1, "`apiVersion` and the `kind`"),
        (pod("  - name: a\n  - name: a\n"), 6, "same key"),
        (
            pod("  - name: a\n    ports:\n    - containerPort: 1\n"),
            7,
            "several keys",
        ),
        (pod("  - $patch: apend\n"), 5, "must be `append`"),
        (pod("  - name: a\n---\nkind: Pod\n"), 7, "one patch"),
    ] {
        let run = Repo::new(&[("patch.yaml", &patch)]).weir("policy patch.yaml --name a");
        assert_eq!((run.code, &*run.out), (1, ""));
        run.says(&[&format!("patch.yaml:{line}: "), cause]);
    }
}
