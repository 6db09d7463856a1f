use weir_object::Schemas;
use weir_patch::{Error, strategic_merge};
use weir_yaml::Node;

use crate::yaml;

/// Merges two specs of a built-in kind.
fn merged(kind: &str, spec: &str, patch: &str) -> Result<Node, Error> {
    let object = yaml(&format!("apiVersion: v1\nkind: {kind}\nspec: {spec}"));
    let result = strategic_merge(
        &object,
        &yaml(&format!("spec: {patch}")),
        &Schemas::builtin(),
        Default::default(),
        &mut Vec::new(),
    )?;
    Ok(result.unwrap().get("spec").unwrap().clone())
}

#[test]
fn mappings_and_unkeyed_lists() {
    for (spec, patch, expected) in [
        (
            "{a: 1, b: {c: 2}}",
            "{b: {d: 3}, e: 4}",
            "{a: 1, b: {c: 2, d: 3}, e: 4}",
        ),
        (
            "{a: 1, b: {c: 2}, l: [1]}",
            "{a: null, b: {$patch: delete}, l: [2]}",
            "{l: [2]}",
        ),
        (
            "{b: {c: 2}}",
            "{b: {$patch: replace, d: 3, e: null}}",
            "{b: {d: 3}}",
        ),
        ("{a: '3', b: 3}", "{a: 5, b: '5'}", "{a: '5', b: '5'}"),
        ("\n  a:\n  b: null", "{}", "{b: null}"),
    ] {
        assert_eq!(
            merged("Pod", spec, patch).unwrap().to_json(),
            yaml(expected).to_json(),
            "{patch}"
        );
    }
}

#[test]
fn keyed_lists_put_the_patched_items_first() {
    let spec = "{volumes: [{name: a, x: 1}, {name: b, x: 2}]}";
    for (patch, expected) in [
        (
            "[{name: c}, {name: b, z: 3}]",
            "[{name: c}, {name: b, x: 2, z: 3}, {name: a, x: 1}]",
        ),
        ("[{name: a, $patch: delete}]", "[{name: b, x: 2}]"),
        ("[{$patch: replace}, {name: c}]", "[{name: c}]"),
    ] {
        let result = merged("Pod", spec, &format!("{{volumes: {patch}}}")).unwrap();
        assert_eq!(
            result.to_json()["volumes"],
            yaml(expected).to_json(),
            "{patch}"
        );
    }
}

#[test]
fn ports_merge_by_number_and_protocol() {
    let spec = "{ports: [{port: 53, protocol: TCP}, {port: 53, protocol: UDP}]}";
    let patch = "{ports: [{port: 53, protocol: UDP, name: dns}, {port: 80, protocol: TCP}]}";
    let expected = "{ports: [{port: 80, protocol: TCP}, {port: 53, protocol: TCP}, {port: 53, protocol: UDP, name: dns}]}";
    assert_eq!(merged("Service", spec, patch).unwrap(), yaml(expected));
}

#[test]
fn untouched_subtrees_stay_shared() {
    let object = yaml("{a: {b: {c: 1}}, d: 1}");
    let result = strategic_merge(
        &object,
        &yaml("d: 2"),
        &Schemas::builtin(),
        Default::default(),
        &mut Vec::new(),
    )
    .unwrap()
    .unwrap();
    assert!(
        result
            .get("a")
            .unwrap()
            .is_clone_of(object.get("a").unwrap())
    );
}

#[test]
fn mistakes_point_at_the_patch() {
    let error = merged("Pod", "{a: [1]}", "\n  b: 1\n  a: {c: 1}").unwrap_err();
    assert_eq!(
        (error.at.line, &*error.to_string()),
        (3, "the patch has a mapping where the object has a list")
    );
    assert!(
        merged("Pod", "{}", "{$patch: remove}")
            .unwrap_err()
            .to_string()
            .contains("`delete`")
    );
    assert!(
        merged("Pod", "{}", "{volumes: [a]}")
            .unwrap_err()
            .to_string()
            .contains("merges by `name`")
    );
}
