//! Types that have no CRD here, and are nearly one of Flux's or of Kubernetes'.

use weir_object::Identity;

use super::built_in;
use crate::spelling::nearest;

const FLUX: [(&str, &[&str]); 6] = [
    ("helm.toolkit.fluxcd.io", &["HelmRelease"]),
    (
        "image.toolkit.fluxcd.io",
        &["ImagePolicy", "ImageRepository", "ImageUpdateAutomation"],
    ),
    ("kustomize.toolkit.fluxcd.io", &["Kustomization"]),
    (
        "notification.toolkit.fluxcd.io",
        &["Alert", "Provider", "Receiver"],
    ),
    ("source.extensions.fluxcd.io", &["ArtifactGenerator"]),
    (
        "source.toolkit.fluxcd.io",
        &[
            "Bucket",
            "ExternalArtifact",
            "GitRepository",
            "HelmChart",
            "HelmRepository",
            "OCIRepository",
        ],
    ),
];

/// What was meant, if `id` is such a slip. Other projects have a Bucket too, so the group must be close.
pub(super) fn slip(id: &Identity<'_>) -> Option<String> {
    let is_near = |group| nearest(id.group, [group]).is_some();
    // A CRD's group has a dot.
    let may_be_flux = !id.group.contains('.') || FLUX.iter().any(|(group, _)| is_near(*group));
    let in_flux = FLUX
        .iter()
        .filter(|_| may_be_flux)
        .find_map(|(group, kinds)| Some((*group, nearest(id.kind, kinds.iter().copied())?)));
    let in_kubernetes =
        || built_in::kinds().find(|(group, kind)| *kind == id.kind && is_near(*group));
    match in_flux.or_else(in_kubernetes)? {
        (_, kind) if kind != id.kind => Some(format!(
            "Flux has no kind `{}`; did you mean `{kind}`?",
            id.kind
        )),
        (group, kind) if group != id.group => Some(format!("the group of {kind} is `{group}`")),
        _ => None,
    }
}
