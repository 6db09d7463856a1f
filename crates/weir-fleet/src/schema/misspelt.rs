//! Types that have no CRD here, and are nearly one of Flux's or of Kubernetes'.

use weir_api::kinds;
use weir_object::Identity;
use weir_object::spelling::nearest;

use super::shipped;

/// Each with its group.
fn flux_kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    (kinds::ALL.iter().map(|kind| (kind.group(), kind.name))).chain(shipped::flux_kinds())
}

/// What was meant, if `id` is such a slip. Other projects have a Bucket too, so the group must be close.
pub(super) fn slip(id: &Identity<'_>) -> Option<String> {
    let is_near = |group| nearest(id.group, [group]).is_some();
    // A CRD's group has a dot.
    let may_be_flux = !id.group.contains('.') || flux_kinds().any(|(group, _)| is_near(group));
    let meant = nearest(id.kind, flux_kinds().map(|(_, kind)| kind)).filter(|_| may_be_flux);
    let in_flux = flux_kinds().find(|(_, kind)| Some(*kind) == meant);
    let in_kubernetes =
        || shipped::built_in_kinds().find(|(group, kind)| *kind == id.kind && is_near(*group));
    match in_flux.or_else(in_kubernetes)? {
        (_, kind) if kind != id.kind => Some(format!(
            "Flux has no kind `{}`; did you mean `{kind}`?",
            id.kind
        )),
        (group, kind) if group != id.group => Some(format!("the group of {kind} is `{group}`")),
        _ => None,
    }
}
