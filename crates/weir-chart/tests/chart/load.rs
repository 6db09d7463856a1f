//! Packages and folders, sound and not.

use weir_chart::{Chart, Limits, LoadError, Metadata};
use weir_e2e::oracle;

use crate::support::{Tree, archive, chart_file, helm_on};

const CHART: &[u8] = b"apiVersion: v2\nname: app\nversion: 1.0.0\n";

fn from_folder(tree: &Tree) -> Result<Chart, LoadError> {
    Chart::from_files(tree, "app", Limits::default())
}

fn paths(chart: &Chart) -> Vec<&str> {
    let mut paths: Vec<_> = chart.files.iter().map(|file| &*file.path).collect();
    paths.sort_unstable();
    paths
}

#[test]
fn helmignore_leaves_out_what_helm_does() {
    let names = [
        "a.txt",
        "b.md",
        "docs/a.txt",
        "docs/deep/c.md",
        "tmp/x",
        "other/tmp",
        "[x]",
        "é.txt",
        "templates/.swp",
        "templates/sub/.kept",
        "templates/a.yaml",
        "charts/_off/Chart.yaml",
    ];
    let tree = Tree::default().with("app/Chart.yaml", CHART);
    let tree = names
        .iter()
        .fold(tree, |tree, name| tree.with(&format!("app/{name}"), "x"));
    for rules in [
        "",
        "*.txt",
        "/*.txt\r\n# b.md\r\n",
        "\u{feff}tmp/",
        "  tmp  ",
        "docs/*.txt\n*/*/*.md",
        "?.txt",
        "[a-b].*",
        "[^a].*\n\\[x]",
        "!*.*",
        "d*s/",
    ] {
        let tree = tree.clone().with("app/.helmignore", rules);
        let helms = Chart::from_package(&tree.packaged_by_helm("app"), Limits::default()).unwrap();
        assert_eq!(
            paths(&from_folder(&tree).unwrap()),
            paths(&helms),
            "{rules:?}"
        );
    }
    for (rules, message) in [
        ("a\n**/b", ".helmignore:2: Helm does not support `**`"),
        ("[a", ".helmignore:1: the pattern is malformed"),
        ("!a.txt", "Chart.yaml is missing"),
    ] {
        let tree = tree.clone().with("app/.helmignore", rules);
        assert!(
            oracle::recall("helm", &tree.0, &["package", "app"])
                .unwrap()
                .is_err()
        );
        assert_eq!(from_folder(&tree).unwrap_err().to_string(), message);
    }
}

#[test]
fn metadata_is_packed_as_helm_packs_it() {
    let text = "\u{feff}apiVersion: v2\r\nName: app\r\nversion: 1.2\r\nappVersion: 1.10\r\n\
        description: |\r\n  two\r\n  lines\r\nunknown: 1\r\nkeywords: [a, 2, yes]\r\n\
        maintainers: [{name: m, url: u}]\r\nannotations: {a: 1, b: \"x\\ny\"}\r\ndeprecated: true\r\n\
        dependencies:\r\n- {name: sub, alias: s, tags: [t], import-values: [e, {child: c, parent: p}]}\r\n";
    let tree = Tree::of(&[("app/Chart.yaml", text)])
        .with("app/charts/sub/Chart.yaml", chart_file("sub", "1.0.0"));
    let ours = from_folder(&tree).unwrap().pack().unwrap();
    let show = |package: &[u8]| helm_on(package, &["show", "chart"]);
    assert_eq!(show(&ours), show(&tree.packaged_by_helm("app")));
}

#[test]
fn metadata_that_helm_refuses_is_refused() {
    for (text, message) in [
        ("version: 1.0.0", "`name` is required"),
        ("name: app", "`version` is required"),
        (
            "{name: ../app, version: 1.0.0}",
            "the name \"../app\" is not allowed",
        ),
        (
            "{name: app, version: one}",
            "the version \"one\" is not a version such as 1.2.3",
        ),
        (
            "{name: app, version: 1.0.0, type: x}",
            "type must be `application` or `library`",
        ),
        ("{name: [app], version: 1.0.0}", "name must be text"),
        (
            "{name: app, version: 1.0.0, maintainers: [~]}",
            "each maintainer must be a mapping",
        ),
        (
            "{name: app, version: 1.0.0, dependencies: [{name: a}, {name: b, alias: a}]}",
            "more than one dependency has the name or alias \"a\"",
        ),
    ] {
        let tree = Tree::of(&[("app/Chart.yaml", text)]);
        assert!(
            oracle::recall("helm", &tree.0, &["show", "chart", "app"])
                .unwrap()
                .is_err(),
            "{text}"
        );
        assert_eq!(
            from_folder(&tree).unwrap_err().to_string(),
            format!("Chart.yaml: {message}")
        );
    }
}

#[test]
fn subcharts_are_folders_or_packages() {
    let packed = archive(&[("b/Chart.yaml", chart_file("b", "2.0.0").as_bytes())]);
    let tree = Tree::of(&[
        ("app/charts/.hidden/x", ""),
        ("app/charts/a/f", "\u{feff}x"),
    ])
    .with("app/Chart.yaml", CHART)
    .with("app/charts/a/Chart.yaml", chart_file("a", "1.0.0"))
    .with("app/charts/b-2.0.0.tgz", packed);
    let chart = from_folder(&tree).unwrap();
    let names: Vec<_> = chart
        .subcharts
        .iter()
        .map(|it| &*it.metadata.name)
        .collect();
    assert_eq!(names, ["a", "b"]);
    assert_eq!(chart.subcharts[0].file("f").unwrap(), "x");
    let broken = tree.with("app/charts/a/charts/c/Chart.yaml", "name: c");
    assert_eq!(
        from_folder(&broken).unwrap_err().to_string(),
        "charts/a/charts/c: Chart.yaml: `version` is required"
    );
}

#[test]
fn unsafe_paths_are_refused() {
    for name in [
        "app/../../x",
        "app//etc/x",
        "app\\..\\x",
        "app/c:/x",
        "Chart.yaml",
        "app/.",
    ] {
        let package = archive(&[("app/Chart.yaml", CHART), (name, b"")]);
        let error = Chart::from_package(&package, Limits::default()).unwrap_err();
        assert!(matches!(error, LoadError::UnsafePath(_)), "{name}: {error}");
    }
}

#[test]
fn limits_hold_for_a_package_and_all_that_is_in_it() {
    let limits = Limits {
        package: 20_000,
        file: 100_000,
        unpacked: 250_000,
    };
    let load = |files: &[(&str, &[u8])]| Chart::from_package(&archive(files), limits);
    let zeros = [0; 100_001];
    let error = load(&[("app/Chart.yaml", CHART), ("app/big", &zeros)]).unwrap_err();
    assert!(matches!(error, LoadError::FileTooLarge { .. }), "{error}");

    let inner = archive(&[("app/Chart.yaml", CHART), ("app/big", &zeros[1..])]);
    let mut files = vec![
        ("app/Chart.yaml", CHART),
        ("app/charts/a.tgz", &inner),
        ("app/charts/b.tgz", &inner),
    ];
    assert!(load(&files).is_ok());
    files.push(("app/charts/c.tgz", &inner));
    assert!(matches!(load(&files), Err(LoadError::TooLarge(250_000))));

    assert!(matches!(
        load(&[("app/empty", &[][..]); 600]),
        Err(LoadError::TooLarge(_))
    ));
    let dense = format!("a: [{}]", "{a: 1},".repeat(1000));
    let error = load(&[
        ("app/Chart.yaml", CHART),
        ("app/values.yaml", dense.as_bytes()),
    ])
    .unwrap_err();
    assert!(matches!(error, LoadError::TooLarge(_)), "{error}");
    let error = Chart::from_package(&zeros, limits).unwrap_err();
    assert!(matches!(error, LoadError::PackageTooLarge(20_000)));

    let nest =
        |inner: Vec<u8>, _| archive(&[("app/Chart.yaml", CHART), ("app/charts/a.tgz", &inner)]);
    let nested = (0..40).fold(archive(&[("app/Chart.yaml", CHART)]), nest);
    assert!(matches!(
        Chart::from_package(&nested, Limits::default()),
        Err(LoadError::TooDeep(_))
    ));
}

#[test]
fn a_cut_package_is_refused_but_still_tells_its_name() {
    let noise: String = (0..20_000u64)
        .map(|n| (n * n * n % 9973).to_string())
        .collect();
    let whole = archive(&[("app/Chart.yaml", CHART), ("app/noise", noise.as_bytes())]);
    let cut = &whole[..whole.len() / 2];
    assert!(matches!(
        Chart::from_package(cut, Limits::default()),
        Err(LoadError::Archive(_))
    ));
    assert_eq!(
        Metadata::of_package(cut, Limits::default()).unwrap().name,
        "app"
    );
}
