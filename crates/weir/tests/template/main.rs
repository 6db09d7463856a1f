//! `weir template` and `weir build --enable-helm` as processes, beside the real helm and kustomize.
#![allow(clippy::unwrap_used)]

mod inflation;
mod remote;

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use weir_e2e::{process, tools};

const CHART: [(&str, &str); 8] = [
    ("Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n"),
    ("values.yaml", "a: {b: 1, c: [1]}\nd: x\n"),
    (
        "values.schema.json",
        r#"{"properties": {"refused": false}}"#,
    ),
    (
        "crds/a.yaml",
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a.example.com}\n",
    ),
    (
        "templates/map.yaml",
        r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Version | replace "+" "-" }}
data:
  values: {{ printf "%#v" .Values | quote }}
  release: {{ toJson .Release | quote }}
  cluster: {{ cat .Capabilities.KubeVersion.Version .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has "x/v1") | quote }}
"#,
    ),
    (
        "templates/account.yaml",
        "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: {{ .Release.Name }}\n  namespace: {{ .Release.Namespace }}\n",
    ),
    (
        "templates/hook.yaml",
        "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {{ .Release.Name }}\n  annotations: {helm.sh/hook: pre-install}\n",
    ),
    (
        "templates/tests/pod.yaml",
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n  annotations: {helm.sh/hook: test}\n",
    ),
];

fn write(root: &Path, files: &[(&str, &str)]) {
    for (path, content) in files {
        let path = root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
}

/// A home that has the chart in `charts/app`, and these files.
fn home(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    write(&root.path().join("charts/app"), &CHART);
    write(root.path(), files);
    root
}

/// The exit code, standard output and standard error. Only kustomize can find `helm`.
fn run(home: &Path, program: &str, arguments: &str) -> (i32, String, String) {
    let path = if program == "weir" {
        env!("CARGO_BIN_EXE_weir").into()
    } else {
        tools::path(program).unwrap()
    };
    let programs = if program == "kustomize" {
        path.with_file_name("")
    } else {
        home.join("bin")
    };
    let mut command = Command::new(path);
    command
        .env_clear()
        .envs(tools::tuning(program))
        .env("HOME", home)
        .env("PATH", programs)
        .current_dir(home);
    let output = process::output(command.args(arguments.split(' ')), b"from: input\n").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

/// Both end with `code`, and print the same. Helm also tells there what it pulled.
#[track_caller]
fn agree(home: &Path, arguments: &str, code: i32) {
    let (ours, theirs) = (run(home, "weir", arguments), run(home, "helm", arguments));
    let is_news = |line: &&str| line.starts_with("Pulled: ") || line.starts_with("Digest: ");
    let expected: String = theirs.1.split_inclusive('\n').skip_while(is_news).collect();
    assert_eq!(
        (ours.0, theirs.0, ours.1),
        (code, code, expected),
        "{arguments}\n{}\n{}",
        ours.2,
        theirs.2
    );
}

#[test]
fn each_flag_does_what_it_does_for_helm() {
    let home = home(&[
        ("one.yaml", "a: {b: null, c: [2]}"),
        ("two.yaml", "a: {e: 1000000}"),
        ("text", "a\nb\n"),
    ]);
    assert_eq!(run(home.path(), "helm", "package charts/app").0, 0);
    for arguments in [
        "charts/app",
        "t app-1.0.0.tgz -n old --namespace ns --is-upgrade --include-crds --version 9",
        "t ./charts/app/ -f one.yaml,two.yaml --values - --no-hooks",
        r#"t charts/app --set-literal d=a,b --set-file d=text,f=text --set-string f=1,g=2 --set g=3,h=4,a.c[1]=5 --set-json h={"i":1},j=6"#,
        "t charts/app --kube-version 1.30.2-gke.1 --api-versions x/v1,y/v1 -a z/v1 --skip-tests",
        "t charts/app -s templates/tests/* --show-only templates/map.yaml -s crds/a.yaml --include-crds",
        "t charts/app --set refused=1 --skip-schema-validation",
        "t --include-crds=true --no-hooks=false --skip-tests charts/app --set -a=1 --namespace=",
    ] {
        agree(home.path(), &format!("template {arguments}"), 0);
    }
    for arguments in [
        "t absent",
        "t charts",
        "t one.yaml",
        "Upper charts/app",
        "t charts/app -f absent.yaml",
        "t charts/app --set a",
        "t charts/app --set refused=1",
        "t charts/app --kube-version 1",
        "t charts/app -s templates/absent.yaml",
    ] {
        agree(home.path(), &format!("template {arguments}"), 1);
    }
}

#[test]
fn an_error_names_its_file_and_line() {
    let home = home(&[
        ("wrong.yaml", "a: 1\n---\nb: c: d\n"),
        ("charts/app/templates/z.yaml", "\n{{ .Values.d.e }}"),
    ]);
    let complaint = |arguments| run(home.path(), "weir", arguments).2;
    assert_eq!(
        complaint("template t charts/app -f wrong.yaml"),
        "error: wrong.yaml:3: invalid YAML: mapping values are not allowed in this context\n"
    );
    assert_eq!(
        complaint("template t charts/app"),
        "error: app/templates/z.yaml:2: expected a map, but got a string\n  at `.Values.d.e`\n  from .Values.d\n"
    );
}

#[test]
fn a_chart_that_wants_all_memory_is_refused_under_a_cap() {
    for action in [
        r#"$s := "ab" }}{{ range 99 }}{{ $s = print $s $s }}{{ end"#,
        "range 999 }}{{ $_ := until 9000000 | set $ (print .) }}{{ end",
    ] {
        let home = home(&[(
            "charts/app/templates/z.yaml",
            &format!("{{{{ {action} }}}}"),
        )]);
        let mut command = Command::new("prlimit");
        command.args([
            "--data=1073741824",
            env!("CARGO_BIN_EXE_weir"),
            "template",
            "t",
            "charts/app",
        ]);
        let output = process::output(command.current_dir(home.path()), b"").unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && complaint.contains("bytes of memory"),
            "{complaint}"
        );
    }
}
