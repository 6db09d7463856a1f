//! Whole charts against `helm`: subcharts, the order of files, and the layout of the output.

use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use serde_json::{Value as Json, json};
use weir_chart::{Host, Offline, Query, RenderOptions};

use crate::support::{Tree, app, chart_file, with_values};

const SHOW: &str =
    "name: {{ .Chart.Name }}\nvalues: {{ toJson .Values }}\nat: {{ toJson .Template }}\n";

fn with_subchart(tree: Tree, name: &str, values: &str) -> Tree {
    tree.with(
        &format!("app/charts/{name}/Chart.yaml"),
        chart_file(name, "1.0.0"),
    )
    .with(&format!("app/charts/{name}/values.yaml"), values)
    .with(&format!("app/charts/{name}/templates/a.yaml"), SHOW)
    .with(
        &format!("app/charts/{name}/crds/a.yaml"),
        "kind: Raw {{\n\n",
    )
}

#[test]
fn dependencies_are_aliased_switched_and_imported() {
    let dependencies = "dependencies:
- {name: db, version: 1.x, alias: one, condition: 'one.no, one.on,one.on', tags: [x, z]}
- {name: db, version: 1.x, alias: two, tags: [x], import-values: [e, {child: p, parent: q.r}]}
- {name: old, version: 2.x, condition: old.use}
- {name: old, version: 2.x, alias: lost}
- {name: lib, version: 1.x}";
    let root = "chart: {{ toJson .Chart.Dependencies }}\nsub: {{ keys .Subcharts | sortAlpha }}\nlib: {{ include \"lent\" . }}\n";
    let tree = app(&[
        ("templates/a.yaml", &(SHOW.to_owned() + root)),
        ("values.yaml", "two: {p: {gone: null}}\nglobal: {g: 1}"),
    ])
    .with("app/Chart.yaml", chart_file("app", "1.0.0") + dependencies);
    let tree = with_subchart(
        tree,
        "db",
        "exports: {e: {k: v}}\np: {gone: 1, kept: 2}\nglobal: {g: 2, h: 3}",
    );
    let tree = with_subchart(with_subchart(tree, "old", ""), "lib", "")
        .with(
            "app/charts/lib/Chart.yaml",
            chart_file("lib", "1.0.0") + "type: library",
        )
        .with(
            "app/charts/lib/templates/_a.tpl",
            r#"{{ define "lent" }}yes{{ end }}"#,
        );
    // Helm's order of subcharts that nothing claims is random, so there is only one.
    for values in [
        "",
        "tags: {x: false}",
        "tags: {x: false, z: true}",
        "one: {'on': false}\nold: {use: false}",
        "two: {p: {kept: null}}",
    ] {
        assert!(tree.agrees_with_helm(values), "{values}");
    }
    assert!(!tree.agrees_with_helm("two: 1"));
}

#[test]
fn files_share_values_and_definitions_in_helms_order() {
    let note =
        r#"{{ $_ := set .Values.global "seen" (append .Values.global.seen .Template.Name) }}"#;
    let file = |name: &str| {
        format!(
            "{note}{{{{ define \"d\" }}}}{name}{{{{ end }}}}seen: {{{{ .Values.global.seen }}}}\nd: {{{{ template \"d\" }}}}\n"
        )
    };
    let tree = app(&[
        ("values.yaml", "global: {seen: []}"),
        ("templates/a.yaml", &file("")),
        ("templates/b.yaml", &file("b")),
        ("templates/z/c.yaml", &file("c")),
        ("templates/NOTES.txt", note),
        ("templates/_partial.yaml", "{{ fail \"never run\" }}"),
    ]);
    assert!(
        with_subchart(tree, "sub", "")
            .with("app/charts/sub/templates/a.yaml", file("sub"))
            .agrees_with_helm("")
    );
}

#[test]
fn documents_are_split_and_sorted_as_helm_does() {
    let hook = |kind, events| {
        format!("kind: {kind}\nmetadata:\n  annotations:\n    helm.sh/hook: {events}\n")
    };
    let hooks = [
        hook("Job", "test"),
        hook("Secret", "' Pre-Install,post-delete'"),
        hook("Pod", "crd-install"),
    ]
    .join("---\n");
    for text in [
        "kind: Zeta\n---\nkind: Service\n---\nkind: Alpha\n---\nKind: Namespace\n---\n# only a comment\n",
        "\n\u{a0}---kind: X\n\n---\n\n---\n---\n  a: |\n    kept\n---   \nb: |\n  last\n\n\n",
        "a: 1\r\n---\r\nb: 2\r\n",
        "a: 1\na: 2\nmetadata: {name: 5, annotations: {a: 1, b: null}}\n...\nignored",
        " \n",
        &hooks,
    ] {
        assert!(
            app(&[
                ("templates/a.yaml", text),
                ("crds/a.yml", "a: b\n---\nc: d  \n"),
                ("crds/b.txt", "")
            ])
            .agrees_with_helm(""),
            "{text}"
        );
    }
    for text in [
        "text",
        "- a",
        "a: b: c",
        "kind: [a]",
        "metadata: 1",
        "metadata: {annotations: {a: [1]}}",
        "a: .nan",
        "a:\n\tb: 1",
        "a: \u{1}",
    ] {
        assert!(
            !app(&[("templates/a.yaml", text)]).agrees_with_helm(""),
            "{text}"
        );
    }
}

#[test]
fn a_chart_that_cannot_be_installed_is_refused() {
    for line in [
        "kubeVersion: <1.20",
        "type: library",
        "dependencies: [{name: absent}]",
    ] {
        assert!(
            !app(&[])
                .with("app/Chart.yaml", chart_file("app", "1.0.0") + line)
                .agrees_with_helm(""),
            "{line}"
        );
    }
    for version in ["v3", "v9"] {
        let text = chart_file("app", "1.0.0").replace("v2", version);
        assert!(!app(&[]).with("app/Chart.yaml", text).agrees_with_helm(""));
    }
}

#[test]
fn values_files_are_read_as_helm_reads_them() {
    let tree = app(&[("templates/a.yaml", "a: {{ toJson .Values }}")]);
    for values in [
        "\u{feff}a: 1\r\nb: |\r\n  x\r\n",
        "a: |\n  no final break",
        "a: {b: 1}\n--- # c\na: {c: 2}\n---\n",
        "a: 12345678901234567890\n0x1: 1",
    ] {
        assert!(tree.agrees_with_helm(values), "{values}");
    }
}

#[test]
fn one_renderer_serves_many_threads() {
    let renderer = app(&[
        ("values.yaml", "m: {}"),
        (
            "templates/a.yaml",
            r#"a: {{ set .Values.m (print .Values.n) 1 | toJson }}"#,
        ),
    ])
    .renderer();
    std::thread::scope(|scope| {
        for number in 0..4 {
            let renderer = &renderer;
            scope.spawn(move || {
                let rendered = renderer
                    .render(&with_values(&format!("'n': {number}")), &Offline)
                    .unwrap();
                assert_eq!(rendered.manifests[0].text, format!("a: {{\"{number}\":1}}"));
            });
        }
    });
}

#[test]
fn the_cluster_the_clock_and_chance_come_from_the_host() {
    struct Fixed(RefCell<Vec<String>>);
    impl Host for Fixed {
        fn lookup(&self, query: Query<'_>) -> Result<Option<Json>, String> {
            self.0.borrow_mut().push(format!(
                "{} {} {}/{}",
                query.api_version, query.kind, query.namespace, query.name
            ));
            Ok((query.name == "here").then(|| json!({"replicas": 2})))
        }
        fn now(&self) -> SystemTime {
            SystemTime::UNIX_EPOCH + Duration::from_secs(86_400)
        }
        fn fill_random(&self, bytes: &mut [u8]) -> Result<(), String> {
            bytes.fill(b'7');
            Ok(())
        }
    }
    let text = r#"a: {{ eq (lookup "v1" "A" "ns" "here").replicas 2 }} {{ lookup "v1" "B" "" "gone" }} {{ now | htmlDate }} {{ randNumeric 3 }}"#;
    let host = Fixed(RefCell::default());
    let rendered = app(&[("templates/a.yaml", text)])
        .renderer()
        .render(&RenderOptions::default(), &host)
        .unwrap();
    assert_eq!(rendered.manifests[0].text, "a: true map[] 1970-01-02 777");
    assert_eq!(host.0.into_inner(), ["v1 A ns/here", "v1 B /gone"]);
}

#[test]
fn the_stored_metadata_has_the_enabled_dependencies_under_their_aliases() {
    let dependencies = "\
dependencies:
- {name: db, version: 1.0.0, alias: main, import-values: [login]}
- {name: db, version: 1.0.0, alias: spare, condition: spare.enabled}
";
    let tree = app(&[]).with("app/Chart.yaml", chart_file("app", "1.0.0") + dependencies);
    let rendered = with_subchart(tree, "db", "").render(&with_values("spare: {enabled: false}"));
    assert_eq!(
        serde_json::to_string(&rendered.unwrap().metadata.dependencies).unwrap(),
        r#"[{"name":"main","version":"1.0.0","repository":"","enabled":true,"import-values":[{"child":"exports.login","parent":"."}],"alias":"main"}]"#
    );
}
