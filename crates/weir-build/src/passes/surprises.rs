//! Warnings about patches that do what kustomize does, but hardly what was meant.

use weir_object::{Identity, Selector, Target};
use weir_patch::Remark;
use weir_yaml::Node;

use super::pass::{Pass, selector};
use crate::crd_schemas::is_custom;
use crate::fault::Result;
use crate::files::Files;
use crate::resource::Resource;
use crate::resources::Slot;
use crate::warning::WarningKind;

pub(super) const NO_BASE: &str = "to edit an object that the build does not hold, list a partial manifest with `weir.gitops/apply: patch` under `resources`";

/// The objects that a patch's target selects, with a warning if there are none.
pub(super) fn select(pass: &mut Pass<'_>, target: &Target) -> Result<Vec<Slot>> {
    let selector = selector(target, pass.at)?;
    let slots = pass.resources.select(&selector, pass.types);
    if slots.is_empty() {
        let candidates = pass.resources.iter().filter_map(|resource| {
            Some((difference(pass, resource, target, &selector)?, resource))
        });
        let remedy = match candidates.min_by_key(|((distance, _), _)| *distance) {
            Some(((_, fields), near)) => format!(
                "the nearest is {}, so check the target's {}",
                near.id(),
                fields.join(" and ")
            ),
            None => NO_BASE.to_owned(),
        };
        pass.files.warn(
            pass.at,
            WarningKind::UnmatchedTarget {
                is_named: !target.name.is_empty(),
            },
            format!(
                "the target {} matches no object; {remedy}",
                describe(target)
            ),
        );
    }
    Ok(slots)
}

fn describe(target: &Target) -> String {
    let Target {
        group,
        version,
        kind,
        name,
        namespace,
        label_selector,
        annotation_selector,
    } = target;
    let fields = [
        ("group", group),
        ("version", version),
        ("kind", kind),
        ("namespace", namespace),
        ("name", name),
        ("labelSelector", label_selector),
        ("annotationSelector", annotation_selector),
    ];
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    format!(
        "{{{}}}",
        given
            .map(|(field, value)| format!("{field}: {value}"))
            .collect::<Vec<_>>()
            .join(", ")
    )
}

/// How many keystrokes make `written` of `actual`, if it looks like a slip or a forgotten prefix.
fn slip(written: &str, actual: &str) -> Option<usize> {
    // The distance takes the product of the lengths to work out.
    const LONGEST_NAME: usize = 253;
    let (longer_by, tolerance) = (written.len().abs_diff(actual.len()), 1 + written.len() / 4);
    if written.len().min(actual.len()) > 2 && (actual.contains(written) || written.contains(actual))
    {
        return Some(longer_by);
    }
    let distance = || strsim::osa_distance(&written.to_lowercase(), &actual.to_lowercase());
    (longer_by <= tolerance && written.len() <= LONGEST_NAME)
        .then(distance)
        .filter(|distance| *distance <= tolerance)
}

/// How far `resource` is from the target, and in which fields, unless it is not alike at all.
fn difference(
    pass: &Pass<'_>,
    resource: &Resource,
    target: &Target,
    selector: &Selector,
) -> Option<(usize, Vec<&'static str>)> {
    /// A field that is wrong counts for more than any slip within one.
    const WRONG_FIELD: usize = 1000;
    let id = resource.id();
    let ids = || [resource.original_id(pass.types), pass.types.effective(id)].into_iter();
    let (same_kind, same_name) = (
        selector.kind.matches(id.kind),
        ids().any(|id| selector.name.matches(id.name)),
    );
    let keystrokes = match (same_kind, same_name) {
        (true, true) => 0,
        (true, false) => slip(&target.name, id.name)?,
        (false, true) if target.name.is_empty() || !selector.group.matches(id.group) => {
            slip(&target.kind, id.kind)?
        }
        (false, true) => slip(&target.kind, id.kind).unwrap_or(WRONG_FIELD / 2),
        (false, false) => return None,
    };
    let fields = [
        ("`group`", selector.group.matches(id.group)),
        ("`version`", selector.version.matches(id.version)),
        ("`kind`", same_kind),
        (
            "`namespace`",
            ids().any(|id| selector.namespace.matches(id.namespace)),
        ),
        ("`name`", same_name),
        ("selectors", resource.is_marked_as(selector)),
    ];
    let wrong: Vec<_> = fields
        .into_iter()
        .filter(|(_, matches)| !matches)
        .map(|(field, _)| field)
        .collect();
    Some((wrong.len() * WRONG_FIELD + keystrokes, wrong))
}

/// Warns of what merging `patch` into the object `id` remarked on.
pub(super) fn report(files: &Files<'_>, id: &Identity<'_>, patch: &Node, remarks: Vec<Remark>) {
    for remark in remarks {
        match remark {
            Remark::ReplacedNamedItems(list, count) if is_custom(id) => {
                let path = path_to(patch, &list).filter(|_| !files.is_decrypted(list.at.file));
                let message = format!(
                    "the patch replaces the whole list{} of {id}, which had {count} named item{}; \
                     to add to it, start the list with `- {{$patch: append, $key: name}}`, or `merge` to change items too",
                    path.map(|path| format!(" `{}`", path.trim_start_matches('.')))
                        .unwrap_or_default(),
                    if count == 1 { "" } else { "s" },
                );
                files.warn(list.at, WarningKind::ReplacedList, message);
            }
            // A custom resource may well hold a Kyverno policy.
            Remark::AnchorAsData(at) if !is_custom(id) => {
                let message = format!(
                    "this anchor stays in {id} as data, since the patch adds or replaces what holds it; \
                     to add an item only where it is absent, write it plainly after `- $patch: append`"
                );
                files.warn(at, WarningKind::Ignored, message);
            }
            Remark::Directive(at) => files.unportable(
                at,
                "Flux does not obey this list directive, and may leave it in the object",
            ),
            Remark::Anchor(at) => files.unportable(at, "Flux takes this anchor for a field's name"),
            Remark::ReplacedNamedItems(..) | Remark::AnchorAsData(_) => {}
        }
    }
}

fn path_to(node: &Node, wanted: &Node) -> Option<String> {
    if node.is_clone_of(wanted) {
        return Some(String::new());
    }
    let in_field = node.entries().iter().find_map(|entry| {
        Some(format!(
            ".{}{}",
            entry.key.text(),
            path_to(&entry.value, wanted)?
        ))
    });
    in_field.or_else(|| {
        node.items()
            .iter()
            .find_map(|item| Some(format!("[]{}", path_to(item, wanted)?)))
    })
}
