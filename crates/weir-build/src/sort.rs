//! The order of the output.

use weir_object::Identity;

use crate::config::{KindOrder, SortOptions};
use crate::fault::{Result, require};
use crate::resource::Resource;
use crate::settings::Located;

/// The order of a build without `sortOptions`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DefaultOrder {
    /// By kind and name, as the kustomize command has it.
    Legacy,
    /// As listed, as Flux has it.
    Listed,
}

const FIRST: [&str; 22] = [
    "Namespace",
    "ResourceQuota",
    "StorageClass",
    "CustomResourceDefinition",
    "ServiceAccount",
    "PodSecurityPolicy",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "ConfigMap",
    "Secret",
    "Endpoints",
    "Service",
    "LimitRange",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
const LAST: [&str; 2] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

pub(crate) fn run(
    resources: &mut [Resource],
    options: Option<&Located<SortOptions>>,
    default: DefaultOrder,
) -> Result<()> {
    let (sorted, custom) = match options {
        None => (default == DefaultOrder::Legacy, None),
        Some(options) => {
            let (order, custom) = (options.order.as_str(), options.legacy_sort_options.as_ref());
            require(
                matches!(order, "legacy" | "fifo"),
                options.at,
                "`sortOptions.order` must be `fifo` or `legacy`",
            )?;
            require(
                order == "legacy" || custom.is_none(),
                options.at,
                "`legacySortOptions` needs `order: legacy`",
            )?;
            (order == "legacy", custom)
        }
    };
    if sorted {
        resources.sort_by_cached_key(|resource| {
            let id = resource.id();
            let (mut rank, mut type_name) = type_key(&id);
            if let Some(KindOrder {
                order_first,
                order_last,
            }) = custom
            {
                rank = rank_among(id.kind, order_first, order_last);
            }
            // The real Namespace goes before other kinds of that name.
            if rank != 0 && (id.group, id.kind) == ("", "Namespace") {
                type_name.clear();
            }
            (
                rank,
                type_name,
                [or(id.namespace, "~X"), "|", id.name].concat(),
            )
        });
    }
    Ok(())
}

/// The default order of types.
pub(crate) fn type_key(id: &Identity<'_>) -> (isize, String) {
    (
        rank_among(id.kind, &FIRST, &LAST),
        [or(id.group, "~G"), or(id.version, "~V"), or(id.kind, "~K")].join("_"),
    )
}

fn or<'a>(text: &'a str, fallback: &'a str) -> &'a str {
    if text.is_empty() { fallback } else { text }
}

/// Negative for the kinds that go first, positive for those that go last.
fn rank_among(kind: &str, first: &[impl AsRef<str>], last: &[impl AsRef<str>]) -> isize {
    let late = last
        .iter()
        .rposition(|listed| listed.as_ref() == kind)
        .map(|position| position as isize + 1);
    let early = || {
        first
            .iter()
            .rposition(|listed| listed.as_ref() == kind)
            .map(|position| position as isize - first.len() as isize)
    };
    late.or_else(early).unwrap_or(0)
}
