//! The artifact of a HelmChart.

use bytes::Bytes;
use weir_chart::{BuildError, BuildOptions, Built, Chart, Input, Limits, Package, build, identify};

use crate::support::{Tree, archive, chart_file, helm_on};

const SHOW_CHART: &str = "kind: {{ .Chart.Name }}-{{ .Chart.Version }}\n";

fn app() -> Tree {
    Tree::of(&[
        (
            "app/values.yaml",
            "# defaults\na: {b: 1, c: [1, 2]}\nd: x\n",
        ),
        ("app/prod.yaml", "a: {c: [3], e: 1000000}\nd: null\n"),
        (
            "app/templates/values.yaml",
            "values: {{ toJson .Values }}\n",
        ),
    ])
    .with("app/Chart.yaml", chart_file("app", "v1.2+old"))
}

fn in_source<'a>(files: &'a Tree, path: &'a str) -> Input<'a> {
    Input::Source { files, path }
}

fn offline(input: Input<'_>, options: &BuildOptions<'_>) -> Result<Built, BuildError> {
    build(input, options, &mut |wanted| {
        Err(format!("no {}", wanted.name).into())
    })
}

fn names(list: &[&str]) -> Vec<String> {
    list.iter().map(|&name| name.to_owned()).collect()
}

fn kinds(built: Built) -> Vec<String> {
    let output = helm_on(&built.package.into_bytes(), &["template", "t"]);
    let kinds = output
        .lines()
        .filter_map(|line| line.strip_prefix("kind: "));
    kinds.map(str::to_owned).collect()
}

fn depending(dependencies: &str) -> Tree {
    let text = format!(
        "{}dependencies: {dependencies}\n",
        chart_file("app", "1.0.0")
    );
    Tree::of(&[("app/Chart.yaml", &text)])
}

fn with_chart(tree: Tree, folder: &str, name: &str, version: &str) -> Tree {
    tree.with(&format!("{folder}/Chart.yaml"), chart_file(name, version))
        .with(&format!("{folder}/templates/a.yaml"), SHOW_CHART)
}

/// Builds `app` from a repository that has every version, and tells what was asked of it.
fn online(tree: &Tree) -> (Built, Vec<String>) {
    let mut asked = Vec::new();
    let built = build(
        in_source(tree, "app"),
        &BuildOptions::default(),
        &mut |wanted| {
            asked.push(format!(
                "{} {} {}",
                wanted.repository, wanted.name, wanted.version
            ));
            let chart = chart_file(wanted.name, &wanted.version.replace('x', "9"));
            let files = [
                ("c/Chart.yaml", chart.as_bytes()),
                ("c/templates/a.yaml", SHOW_CHART.as_bytes()),
            ];
            Ok(Bytes::from(archive(&files)))
        },
    );
    (built.unwrap(), asked)
}

#[test]
fn a_package_that_needs_no_change_stays_as_it_was() {
    let package = app().packaged_by_helm("app");
    let source = Tree::default().with("dist/app.tgz", &package);
    let options = BuildOptions {
        values_files: &names(&["./values.yaml"]),
        ..BuildOptions::default()
    };
    for input in [
        Input::Package(&package),
        in_source(&source, "./dist/app.tgz"),
    ] {
        let built = offline(input, &options).unwrap();
        assert_eq!((&*built.name, &*built.version), ("app", "v1.2+old"));
        assert_eq!(built.package, Package::AsItWas(package.clone().into()));
        assert!(built.values_files.is_empty());
    }
}

#[test]
fn a_folder_packs_to_the_same_bytes_and_renders_as_helms_package() {
    let long = format!("app/templates/{}/a.yaml", "long".repeat(40));
    let tree = with_chart(app(), "app/charts/sub", "sub", "1.0.0").with(&long, SHOW_CHART);
    let pack = || {
        offline(in_source(&tree, "app"), &BuildOptions::default())
            .unwrap()
            .package
            .into_bytes()
    };
    let package = pack();
    assert_eq!(package, pack());
    let render = |package: &[u8]| helm_on(package, &["template", "t"]);
    assert_eq!(render(&package), render(&tree.packaged_by_helm("app")));
    let mut unpacked = tar::Archive::new(flate2::read::GzDecoder::new(&package[..]));
    assert!(
        unpacked
            .entries()
            .unwrap()
            .all(|entry| entry.unwrap().header().mtime().unwrap() == 0)
    );
    assert_eq!(
        Chart::from_package(&package, Limits::default())
            .unwrap()
            .pack()
            .unwrap(),
        package
    );
}

#[test]
fn values_files_replace_the_defaults() {
    let (tree, package) = (app(), app().packaged_by_helm("app"));
    for (input, files) in [
        (
            Input::Package(&package),
            ["values.yaml", "absent.yaml", "./prod.yaml"],
        ),
        (
            in_source(&tree, "app"),
            ["app/values.yaml", "prod.yaml", "./app/prod.yaml"],
        ),
    ] {
        let mut options = BuildOptions {
            values_files: &names(&files),
            version_metadata: "abc.3",
            ..BuildOptions::default()
        };
        assert_eq!(
            offline(input, &options).unwrap_err().to_string(),
            format!(
                "values files merge error: no values file found at path '{}'",
                files[1]
            )
        );
        options.ignore_missing_values_files = true;
        let built = offline(input, &options).unwrap();
        assert_eq!(built.values_files, [files[0], files[2]]);
        assert_eq!(built.version, "1.2.0+abc.3");
        assert_eq!(identify(input, &options).unwrap().version, built.version);
        let package = built.package.into_bytes();
        assert!(helm_on(&package, &["show", "chart"]).contains("version: 1.2.0+abc.3\n"));
        assert_eq!(
            helm_on(&package, &["show", "values"]).trim_end(),
            "a:\n  b: 1\n  c:\n  - 3\n  e: 1000000\nd: null"
        );
    }
}

#[test]
fn each_step_has_its_error() {
    let tree = app()
        .with("list.yaml", "- 1")
        .with("bare/Chart.yaml", chart_file("bare", "1.0.0"));
    let fail = |tree: &Tree, path, files: &[&str], version_metadata| {
        let options = BuildOptions {
            values_files: &names(files),
            version_metadata,
            ..BuildOptions::default()
        };
        offline(in_source(tree, path), &options).unwrap_err()
    };
    for path in ["absent", "app/templates", "list.yaml", "../app"] {
        assert!(
            matches!(fail(&tree, path, &[], ""), BuildError::Reference(_)),
            "{path}"
        );
    }
    assert!(matches!(
        fail(&tree, "app", &[], "a_b"),
        BuildError::MetadataPatch(_)
    ));
    for (path, file) in [
        ("app", "list.yaml"),
        ("app", "app"),
        ("app", "../x"),
        ("bare", "app/prod.yaml"),
    ] {
        assert!(
            matches!(fail(&tree, path, &[file], ""), BuildError::ValuesFiles(_)),
            "{file}"
        );
    }
    for file in ["app/values.yaml", "app/values.schema.json"] {
        assert!(matches!(
            fail(&app().with(file, "{"), "app", &[], ""),
            BuildError::Package(_)
        ));
    }
}

#[test]
fn dependencies_come_from_the_source_and_from_repositories() {
    let tree = depending(
        "[{name: lib, version: ^1, repository: 'file://../my%20lib'}, {name: kept, version: 5.0.0},
          {name: db, version: 1.0.x, repository: 'https://example.com/charts'},
          {name: db, version: 2.0.0, repository: 'oci://example.com', alias: cache}]",
    );
    let tree = with_chart(tree, "my lib", "lib", "1.4.0");
    let (built, asked) = online(&with_chart(tree, "app/charts/kept", "kept", "0.1.0"));
    assert_eq!(
        asked,
        [
            "https://example.com/charts db 1.0.x",
            "oci://example.com db 2.0.0"
        ]
    );
    assert_eq!(built.resolved_dependencies, 3);
    assert_eq!(
        kinds(built),
        ["cache-2.0.0", "db-1.0.9", "kept-0.1.0", "lib-1.4.0"]
    );
}

#[test]
fn the_lock_file_pins_what_it_lists() {
    let tree = depending(
        "[{name: db, version: 1.x, repository: r, alias: a}, {name: db, version: 1.x, repository: r, alias: b},
          {name: db, version: 2.x, repository: r, alias: c}, {name: new, version: 3.0.x, repository: r}]",
    );
    let pin = |version| format!("- {{name: db, version: {version}, repository: r}}\n");
    let lock = format!(
        "dependencies:\n{}{}{}",
        pin("1.1.0"),
        pin("1.1.0"),
        pin("2.2.0")
    );
    let (built, asked) = online(&tree.with("app/Chart.lock", lock));
    assert_eq!(asked, ["r db 1.1.0", "r db 2.2.0", "r new 3.0.x"]);
    assert_eq!(kinds(built), ["a-1.1.0", "b-1.1.0", "c-2.2.0", "new-3.0.9"]);
}

#[test]
fn a_subchart_counts_only_for_its_own_dependency() {
    let tree = depending("[{name: db, version: 1.0.0, repository: r}]");
    let (built, _) = online(&with_chart(tree, "app/charts/other", "other", "1.0.0"));
    assert_eq!(kinds(built), ["db-1.0.0", "other-1.0.0"]);

    let tree = depending("[{name: db, version: 1.0.0, repository: r, alias: cache}]");
    let (built, asked) = online(&with_chart(tree, "app/charts/db", "db", "1.0.0"));
    assert_eq!((kinds(built), asked), (names(&["cache-1.0.0"]), names(&[])));
}

#[test]
fn requirements_of_an_old_chart_are_followed() {
    let tree = Tree::of(&[
        ("app/Chart.yaml", "name: app\nversion: 1.0.0\n"),
        (
            "app/requirements.yaml",
            "dependencies: [{name: db, version: 1.0.0, repository: r}]",
        ),
    ]);
    assert_eq!(kinds(online(&tree).0), ["db-1.0.0"]);
}

#[test]
fn a_dependency_that_cannot_be_had_is_named() {
    for (repository, cause) in [
        ("file://../lib", "its version 1.0.0 does not meet '2.x'"),
        (
            "file://../../lib",
            "the path \"../../lib\" leads outside the chart or its source",
        ),
        ("", "no chart found at 'app/charts/lib'"),
        (
            "@stable",
            "'@stable' names a repository of the Helm client; write its URL instead",
        ),
        ("https://example.com", "no lib"),
    ] {
        let tree = depending(&format!(
            "[{{name: lib, version: 2.x, repository: '{repository}'}}]"
        ));
        let tree = with_chart(tree, "lib", "lib", "1.0.0");
        assert_eq!(
            offline(in_source(&tree, "app"), &BuildOptions::default())
                .unwrap_err()
                .to_string(),
            format!("dependency build error: failed to add dependency 'lib': {cause}")
        );
    }
}
