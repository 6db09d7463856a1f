//! Holds `config/crd` to the types. `make crds` rewrites the files.

use std::path::Path;

#[test]
fn crds_match_the_types() {
    for crd in weir_api::crds() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("../../config/crd/{}.yaml", crd.spec.names.plural));
        let generated = format!(
            "# Generated from crates/weir-api by `make crds`.\n{}",
            serde_yaml::to_string(&crd).unwrap()
        );
        if std::env::var_os("WEIR_WRITE_CRDS").is_some() {
            std::fs::write(&path, &generated).unwrap();
        }
        let stored = std::fs::read_to_string(&path).unwrap();
        assert!(stored == generated, "{path:?} is stale: run `make crds`");
    }
}
