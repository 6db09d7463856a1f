use weir_engine::release::digests::{common_metadata_digest, post_renderers_digest};

use crate::spec;

#[test]
fn equal_helm_controllers() {
    for (fields, renderers, metadata) in [
        ("{}", None, None),
        (
            r#"{"postRenderers": [], "commonMetadata": {}}"#,
            Some("sha256:37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570"),
            Some("sha256:ca3d163bab055381827226140568f3bef7eaac187cebd76878e0b63e9e442356"),
        ),
        (
            r#"{"postRenderers": [{}, {"kustomize": {"patches": [], "images": [{"name": "a", "newTag": ""}]}}], "commonMetadata": {"labels": {}, "annotations": {"a2": "<", "a10": "&"}}}"#,
            Some("sha256:806efbd71ff65338f2ebcaf34c8fc24cac2ad33b9469994ba856f111d6ceb046"),
            Some("sha256:ed0328a6843924ffcdff6b46eb5ed3de62f882a0757e6f119d189f4a998c8455"),
        ),
        (
            r#"{"postRenderers": [{"kustomize": {"patches": [{"patch": "a: >", "target": {"group": "g", "version": "v", "kind": "k", "name": "n", "namespace": "n", "labelSelector": "l", "annotationSelector": "a"}}, {"patch": "", "target": {}}], "images": [{"name": "a", "newName": "b", "newTag": "c", "digest": "d"}]}}], "commonMetadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}}"#,
            Some("sha256:cc043a00a91962cdff73fad86ebf16b5220c17f3fed63ef47a4d33e2ce764423"),
            Some("sha256:1e643ab68c16f37c920d19c035e783c0911c1fa7bb3e3ef13abde73f5cf9392f"),
        ),
    ] {
        assert_eq!(
            post_renderers_digest(&spec(fields)).as_deref(),
            renderers,
            "{fields}"
        );
        assert_eq!(
            common_metadata_digest(&spec(fields)).as_deref(),
            metadata,
            "{fields}"
        );
    }
}
