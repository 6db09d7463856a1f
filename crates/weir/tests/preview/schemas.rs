//! The schemas that weir ships.

use crate::{Repo, kustomization};

/// What `weir check` says of one object in the namespace `shop`.
fn check(api_version: &str, kind: &str, rest: &str) -> String {
    let object = format!(
        "{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a, namespace: shop}}, {rest}}}"
    );
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/a.yaml", &object),
    ]);
    repo.weir("check cluster").out
}

#[test]
fn built_in_kinds_and_fluxs_have_their_fields_and_enums() {
    for (api_version, kind, rest, part) in [
        (
            "v1",
            "Service",
            "spec: {type: Clusterip}",
            "`spec.type` must be one of ClusterIP, ExternalName",
        ),
        (
            "v1",
            "PersistentVolumeClaim",
            "spec: {accessModes: [RWO]}",
            "`spec.accessModes[0]` must be one of",
        ),
        (
            "v1",
            "Service",
            "spec: {type: '', ports: [{port: 1, protocol: UDP}]}",
            "0 errors, 0 warnings, 0 notes",
        ),
        (
            "resource.k8s.io/v1",
            "ResourceClaim",
            "spec: {devcies: {}}",
            "did you mean `devices`?",
        ),
        (
            "autoscaling/v2beta2",
            "HorizontalPodAutoscaler",
            "spec: {}",
            "as `autoscaling/v2`",
        ),
        (
            "notification.toolkit.fluxcd.io/v1beta3",
            "Provider",
            "spec: {type: slak}",
            "`spec.type` must be one of",
        ),
        (
            "image.toolkit.fluxcd.io/v1",
            "ImageRepository",
            "spec: {imgae: a}",
            "did you mean `image`?",
        ),
        (
            "image.toolkit.fluxcd.io/v1",
            "ImageRepository",
            "spec: {image: a, interval: 1m, ofALaterFlux: 1}",
            "0 errors, 0 warnings",
        ),
        (
            "notification.toolkit.fluxcd.io/v1beta2",
            "Alert",
            "spec: {}",
            "0 errors, 0 warnings, 1 note",
        ),
    ] {
        let out = check(api_version, kind, rest);
        assert!(out.contains(part), "no `{part}` in:\n{out}");
    }
}
