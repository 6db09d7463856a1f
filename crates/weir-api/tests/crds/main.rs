//! Holds `config/crd` and the table of kinds to the types. `make crds` rewrites the files.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod helm_release;

use std::path::Path;

use weir_api::kinds;

const HEAD: &str = "# Generated from crates/weir-api by `make crds`.\n";
const KUSTOMIZATION: &str = "\
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# By this label `weir install` tells its own definitions from Flux's.
labels:
  - pairs:
      app.kubernetes.io/name: weir
      # By this one `flux check` finds them.
      app.kubernetes.io/part-of: flux
resources:
";

fn hold_to(file: &str, generated: &str) -> std::io::Result<()> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../config/crd/{file}.yaml"));
    let generated = format!("{HEAD}{generated}");
    if std::env::var_os("WEIR_WRITE_CRDS").is_some() {
        std::fs::write(&path, &generated)?;
    }
    let stored = std::fs::read_to_string(&path)?;
    assert!(stored == generated, "{path:?} is stale: run `make crds`");
    Ok(())
}

#[test]
fn crds_match_the_types() {
    let mut listing = KUSTOMIZATION.to_owned();
    for crd in weir_api::crds() {
        let plural = &crd.spec.names.plural;
        hold_to(plural, &serde_yaml::to_string(&crd).unwrap()).unwrap();
        listing += &format!("  - {plural}.yaml\n");
    }
    hold_to("kustomization", &listing).unwrap();
}

#[test]
fn each_row_of_the_table_names_its_type() {
    for (kind, crd) in kinds::served().zip(weir_api::crds()) {
        let version = format!("{}/{}", crd.spec.group, crd.spec.versions[0].name);
        assert_eq!(
            (Some(kind.crd_name()), kind.name, kind.api_version()),
            (crd.metadata.name, &*crd.spec.names.kind, version)
        );
    }
}
