//! What the controller does and `flux build` cannot show. The command line's tests compare the rest.

use serde_json::{Value, json};
use weir_build::{Build, Class, Error, Options, WarningKind};

use crate::{Tree, config_map, names};

pub(crate) fn flux(files: &str, path: &str, spec: Value) -> Result<Build, Error> {
    weir_build::build_flux(
        &Tree::new(files),
        path,
        &serde_json::from_value(spec).unwrap(),
        &Options::default(),
    )
}

#[test]
fn a_plain_folder_is_walked_in_order_and_not_into_kustomizations() {
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(config_map);
    let files = format!(
        "-- app/z.yml\n{a}\n-- app/.hidden/b.yaml\n{b}\n-- app/c.json\n{c}\n-- app/sub/kustomization.yaml\nresources: [d.yaml]\n\
         -- app/sub/d.yaml\n{d}\n-- app/sub/e.yaml\n{e}\n-- empty/README.md"
    );
    assert_eq!(
        names(&flux(&files, "./app", json!({})).unwrap()),
        ["b", "d", "a"]
    );
    assert_eq!(
        names(&flux(&files, "../../app/sub/", json!({})).unwrap()),
        ["d"]
    );
    assert!(
        flux(&files, "/empty", json!({}))
            .unwrap()
            .objects
            .is_empty()
    );
}

#[test]
fn failures_fall_into_the_classes_of_flux() {
    let message =
        |files: &str, path, spec| flux(files, path, spec).unwrap_err().condition_message();
    assert_eq!(
        message("", "apps", json!({})),
        "kustomization path not found: `apps` does not exist"
    );
    assert_eq!(
        message("-- values.yaml\na: 1", "", json!({})),
        "failed to decode Kubernetes YAML: values.yaml:1: the object has no `kind`"
    );
    assert_eq!(
        flux("-- a.yaml\n{kind: A, metadata: {name: a}}", "", json!({}))
            .unwrap_err()
            .class,
        Class::Decode
    );
    let patch = json!({"patches": [{"patch": "kind: A\nmetadata: [\n"}]});
    assert!(
        message("", "", patch)
            .starts_with("kustomize build failed: spec.patches[0]:2: invalid YAML")
    );
    let component = json!({"components": ["https://git.example/a/b"]});
    assert!(
        message("", "", component)
            .ends_with("spec.components[0]: a component's path must be local and relative")
    );
}

#[test]
fn images_merge_into_those_of_the_file() {
    let files = "-- kustomization.yaml\nresources: [a.yaml]\nimages: [{name: app, newName: mirror, digest: 'sha256:1'}]\n\
                 -- a.yaml\n{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{image: app}]}}";
    let build = flux(
        files,
        "",
        json!({"images": [{"name": "app", "newTag": "2"}]}),
    )
    .unwrap();
    assert_eq!(
        build.objects[0].to_json()["spec"]["containers"][0]["image"],
        "mirror:2"
    );
}

#[test]
fn the_spec_can_ask_for_build_metadata() {
    let build = flux(
        &format!("-- a.yaml\n{}", config_map("a")),
        "",
        json!({"buildMetadata": ["originAnnotations"]}),
    )
    .unwrap();
    assert_eq!(
        build.objects[0].to_json()["metadata"]["annotations"],
        json!({"config.kubernetes.io/origin": "path: a.yaml\n"})
    );
}

#[test]
fn renaming_a_namespace_is_warned_of() {
    let build = flux(
        "-- a.yaml\n{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
        "",
        json!({"targetNamespace": "b"}),
    )
    .unwrap();
    assert_eq!(
        (names(&build), build.warnings[0].kind.clone()),
        (vec!["b"], WarningKind::RenamedNamespace)
    );
}

#[test]
fn kustomize_settings_are_not_applied() {
    let files = "-- a.yaml\n{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, metadata: {name: a}}";
    assert!(flux(files, "", json!({})).unwrap().objects.is_empty());
}

#[test]
fn a_generators_ciphertext_is_refused_unless_it_is_meant() {
    let build = |generator: &str| {
        let files = format!(
            "-- kustomization.yaml\n{generator}\n-- a.env\nA=ENC[AES256_GCM,data:x]\nsops_mac=ENC[AES256_GCM,data:y]\n\
             -- a.yaml\na: ENC[AES256_GCM,data:x]\nsops:\n  mac: ENC[AES256_GCM,data:y]"
        );
        flux(&files, "", json!({})).map(|build| build.objects.len())
    };
    for (generator, place) in [
        ("secretGenerator: [{name: a, envs: [a.env]}]", "a.env:2"),
        ("secretGenerator: [{name: a, files: [a.yaml]}]", "a.yaml:1"),
        ("secretGenerator: [{name: a, files: [b=a.env]}]", "a.env:1"),
        ("configMapGenerator: [{name: a, envs: [a.env]}]", "a.env:2"),
    ] {
        let error = build(generator).unwrap_err();
        assert!(error.message.contains("is SOPS encrypted"), "{error}");
        assert_eq!(error.place.unwrap().to_string(), place);
    }
    for generator in [
        "configMapGenerator: [{name: a, files: [a.yaml]}]",
        "secretGenerator: [{name: a, envs: [a.env], options: {annotations: {kustomize.toolkit.fluxcd.io/decrypt: disabled}}}]",
    ] {
        assert_eq!(build(generator), Ok(1));
    }
}
