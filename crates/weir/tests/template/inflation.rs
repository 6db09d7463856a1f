//! `helmCharts`, beside kustomize, which runs `helm` for them.

use std::path::Path;

use crate::remote::servers;
use crate::{home, run, write};

const OWN_VALUES: &str = "a: {b: 2, gone: 1, none: null}\nswitch: yes\nlist: [{name: x, v: 1}]\n";

/// kustomize runs second, since it leaves what it pulls in the folder.
#[track_caller]
fn agree(home: &Path, kustomization: &str, code: i32) {
    write(home, &[("kustomization.yaml", kustomization)]);
    let ours = run(home, "weir", "build --enable-helm");
    let theirs = run(
        home,
        "kustomize",
        "build --enable-helm --load-restrictor LoadRestrictionsNone",
    );
    assert_eq!(
        (ours.0, theirs.0, ours.1),
        (code, code, theirs.1),
        "{kustomization}\n{}\n{}",
        ours.2,
        theirs.2
    );
}

#[test]
fn charts_in_the_repository_build_as_in_kustomize() {
    let plugin = "apiVersion: builtin\nkind: HelmChartInflationGenerator\nmetadata: {name: g}\nname: app\nreleaseName: plugin\n";
    let home = home(&[
        ("own.yaml", OWN_VALUES),
        ("more.yaml", "d: more"),
        ("plugin.yaml", plugin),
        (
            "linked.yaml",
            "apiVersion: v1\nkind: Secret\nmetadata: {name: {{ .Release.Name }}}\n",
        ),
        (
            "base/kustomization.yaml",
            "helmGlobals: {chartHome: ../charts}\nhelmCharts: [{name: app, releaseName: base}]",
        ),
        (
            "a/kustomization.yaml",
            "namespace: a\nnamePrefix: a-\nresources: [../base]",
        ),
        (
            "b/kustomization.yaml",
            "namespace: b\nnamePrefix: b-\nresources: [../base]",
        ),
        (
            "c/kustomization.yaml",
            "namespace: c\nnamePrefix: c-\nresources: [../base]",
        ),
    ]);
    std::os::unix::fs::symlink(
        "../../../linked.yaml",
        home.path().join("charts/app/templates/linked.yaml"),
    )
    .unwrap();
    let inline = "valuesFile: own.yaml, valuesInline: {a: {b: 3, gone: null, e: 1000000}, list: [{name: x}], d: null}";
    for chart in [
        "name: app",
        "name: app, releaseName: r, namespace: ns, includeCRDs: true, skipTests: true, kubeVersion: '1.30', apiVersions: [x/v1]",
        "name: app, nameTemplate: '{{ lower \"A\" }}', skipHooks: true, valuesFile: own.yaml, additionalValuesFiles: [more.yaml]",
        &format!("name: app, {inline}"),
        &format!("name: app, {inline}, valuesMerge: merge"),
        &format!("name: app, {inline}, valuesMerge: replace"),
    ] {
        agree(home.path(), &format!("helmCharts: [{{{chart}}}]"), 0);
    }
    for kustomization in [
        "namespace: outer\nbuildMetadata: [originAnnotations]\nhelmCharts: [{name: app}]\nlabels: [{pairs: {k: v}}]",
        "resources: [a, b, c]",
        "generators: [plugin.yaml]",
        "helmChartInflationGenerator: [{chartName: app, releaseName: old, valuesLocal: {d: old}}]",
    ] {
        agree(home.path(), kustomization, 0);
    }
    for chart in [
        "name: absent",
        "version: 1.0.0",
        "name: app, valuesMerge: x",
        "name: app, valuesInline: {refused: 1}",
        "name: app, other: 1",
    ] {
        agree(home.path(), &format!("helmCharts: [{{{chart}}}]"), 1);
    }
}

#[test]
fn a_chart_is_pulled_unless_remote_bases_are_refused() {
    let (repository, _registry) = servers();
    for version in ["version: 1.0.0", "devel: true", "version: ''"] {
        let home = home(&[]);
        let kustomization = format!(
            "helmGlobals: {{chartHome: pulled}}\nhelmCharts: [{{name: app, repo: '{}', {version}}}]",
            repository.url()
        );
        write(home.path(), &[("kustomization.yaml", &kustomization)]);
        assert!(
            run(home.path(), "weir", "build --enable-helm --no-remote-bases")
                .2
                .contains("disabled by --no-remote-bases")
        );
        agree(home.path(), &kustomization, 0);
    }
}

#[test]
fn a_build_tells_of_a_charts_errors_and_of_its_randomness() {
    let home = home(&[("kustomization.yaml", "helmCharts:\n- name: app")]);
    let complaint = |template: &str, arguments| {
        write(home.path(), &[("charts/app/templates/z.yaml", template)]);
        run(home.path(), "weir", arguments).2
    };
    assert_eq!(
        complaint("", "build"),
        "error: kustomization.yaml:2: a Helm chart is rendered only with --enable-helm\n"
    );
    assert_eq!(
        complaint("{{ .Values.x.y }}", "build --enable-helm"),
        "error: kustomization.yaml:2: app/templates/z.yaml:1: cannot read a field of nil; at `.Values.x.y`; from .Values.x\n"
    );
    assert!(
        complaint("# {{ uuidv4 }}", "build --enable-helm")
            .contains("the chart uses the time or random values")
    );
    assert_eq!(
        complaint("# {{ until 2000000 | len }}", "build --enable-helm"),
        ""
    );
    assert!(
        complaint(
            "# {{ until 2000000 | len }}",
            "build --enable-helm --max-build-memory 50000000"
        )
        .contains("bytes of memory")
    );
}
