use weir_build::{Limits, Options};

use crate::{Tree, config_map};

fn failure(tree: &Tree, limits: Limits) -> String {
    weir_build::build(
        tree,
        "",
        &Options {
            limits,
            ..Options::default()
        },
    )
    .unwrap_err()
    .message
}

/// `levels` directories, each of which includes the next as `entry` says, and the last `bottom`.
fn chain(levels: usize, entry: &str, bottom: &str) -> Tree {
    let link = |level: usize| {
        format!(
            "-- d{level}/kustomization.yaml\n{}\n",
            entry.replace("NEXT", &format!("../d{}", level + 1))
        )
    };
    let links: String = (1..levels).map(link).collect();
    let top = entry.replace("NEXT", "d1");
    Tree::new(&format!(
        "-- kustomization.yaml\n{top}\n{links}-- d{levels}/kustomization.yaml\n{bottom}"
    ))
}

#[test]
fn each_limit_is_named() {
    let tree = Tree::new(&format!(
        "-- kustomization.yaml\nresources: [a.yaml]\n-- a.yaml\n{}\n---\n{}",
        config_map("a"),
        config_map("b")
    ));
    assert_eq!(
        failure(
            &tree,
            Limits {
                file_bytes: 50,
                ..Limits::default()
            }
        ),
        "`a.yaml` is larger than the limit of 50 bytes"
    );
    assert_eq!(
        failure(
            &tree,
            Limits {
                objects: 1,
                ..Limits::default()
            }
        ),
        "the build passes the limit of 1 objects"
    );
    let deep = chain(100, "resources: [NEXT]", "resources: []");
    assert_eq!(
        failure(&deep, Limits::default()),
        "the build passes the limit of 100 levels of kustomizations"
    );
}

#[test]
fn repeated_inclusion_costs_little() {
    assert!(
        chain(90, "resources: [NEXT, NEXT]", "resources: []")
            .build()
            .unwrap()
            .objects
            .is_empty()
    );
    let components = chain(
        90,
        "kind: Component\ncomponents: [NEXT, NEXT]",
        "kind: Component\nresources: []",
    );
    let limits = Limits {
        objects: 1000,
        ..Limits::default()
    };
    assert_eq!(
        failure(&components, limits),
        "the build passes the limit of 1000 included kustomizations"
    );
}

#[test]
fn replacements_cannot_blow_an_object_up() {
    let doubling = |source: &str, paths: &str, options: &str| {
        let entry = format!(
            "- {{source: {{kind: A, fieldPath: {source}}}, targets: [{{select: {{}}, fieldPaths: [{paths}], options: {{{options}}}}}]}}\n"
        );
        let object = "{kind: A, metadata: {name: a}, text: ab, tree: {a: {}, b: {}}}";
        Tree::new(&format!(
            "-- kustomization.yaml\nresources: [a.yaml]\nreplacements:\n{}-- a.yaml\n{object}",
            entry.repeat(60)
        ))
    };
    let limits = Limits {
        yaml: weir_yaml::Limits {
            alias_nodes: 1000,
            ..Default::default()
        },
        ..Limits::default()
    };
    for tree in [
        doubling("tree", "tree.a, tree.b", ""),
        doubling("text", "text", "delimiter: '-', index: -1"),
    ] {
        assert!(failure(&tree, limits).contains("the limit of 1000 nodes"));
    }
}

#[test]
fn the_deepest_input_fits_a_small_stack() {
    let nested = format!("{}'$x'{}", "{a: ".repeat(254), "}".repeat(254));
    let object = format!("{{apiVersion: v1, kind: A, metadata: {{name: a}}, spec: {nested}}}");
    let bottom =
        "resources: [a.yaml]\npatches: [{path: a.yaml}]\nimages: [{name: a}]\ncommonLabels: {a: b}";
    let tree = chain(
        99,
        "resources: [NEXT]",
        &format!("{bottom}\n-- d99/a.yaml\n{object}"),
    );
    let overlay = serde_json::from_str(r#"{"postBuild": {"substitute": {"a": "b"}}}"#).unwrap();
    let build = move || {
        let build = weir_build::build_flux(
            &tree,
            "",
            &overlay,
            &Options {
                trace: true,
                ..Options::default()
            },
        )
        .unwrap();
        (
            build.to_yaml().len(),
            build.objects[0].to_json().is_object(),
        )
    };
    assert_eq!(
        std::thread::Builder::new()
            .stack_size(2 << 20)
            .spawn(build)
            .unwrap()
            .join()
            .unwrap(),
        (1, true)
    );
}
