//! `patches`, `patchesStrategicMerge` and `patchesJson6902`.

use serde::de::IgnoredAny;
use weir_object::{Identity, Schemas, Target};
use weir_patch::{Folds, JsonPatch};
use weir_yaml::{Kind, Location, Node, Quoting};

use super::pass::{Decryption, Pass};
use super::surprises;
use crate::config::{Patch, PatchOptions};
use crate::crd_schemas::is_custom;
use crate::entries::inline_objects;
use crate::fault::{Cause, Fault, Result, require};
use crate::fields::{child_map, set_field};
use crate::files::{Files, manifest};
use crate::folding::Folding;
use crate::meter::MAP_BYTES;
use crate::resource::{Past, Resource, stringify_metadata};
use crate::resources::Slot;
use crate::settings::Text;
use crate::types::Types;
use crate::warning::WarningKind;

/// An entry of `patches`, which may be of either kind.
pub(crate) fn either(pass: &mut Pass<'_>, entry: &Patch, decryption: Decryption) -> Result<()> {
    let (text, start) = text_of(pass, entry, entry.patch.trim(), decryption)?;
    let documents = pass.files.documents(&text, start);
    let first = documents
        .iter()
        .flatten()
        .find(|document| !document.is_void());
    if first.is_some_and(|first| first.kind() == Kind::List)
        || documents.is_err() && text.starts_with('[')
    {
        let target = entry
            .target
            .as_ref()
            .ok_or_else(|| Cause::Invalid("a JSON patch needs a `target`").at(pass.at))?;
        let patch = JsonPatch::new(&operations(pass, &text, start)?)?;
        return apply_operations(pass, &patch, target, true);
    }
    let patches = manifest::unpack(documents?)?;
    match (&entry.target, &patches[..]) {
        (Some(target), [patch]) => {
            let selected = surprises::select(pass, target)?;
            merge_into_each(pass, &selected, patch, entry.options)
        }
        (Some(_), [_, second, ..]) => {
            Err(Cause::Invalid("an entry with a `target` may hold only one patch").at(second.at))
        }
        _ => patches.iter().try_for_each(|patch| {
            (named_by(pass, patch)?.into_iter())
                .try_for_each(|slot| merge(pass, slot, patch, entry.options))
        }),
    }
}

/// An entry of `patchesJson6902`.
pub(crate) fn json_only(pass: &mut Pass<'_>, entry: &Patch) -> Result<()> {
    let target = entry
        .target
        .as_ref()
        .filter(|target| !target.name.is_empty());
    let target = target
        .ok_or_else(|| Cause::Invalid("this patch needs a `target` with a `name`").at(pass.at))?;
    let (text, start) = text_of(pass, entry, &entry.patch, Decryption::NotOffered)?;
    let list = operations(pass, &text, start)?;
    require(!list.is_void(), pass.at, "the patch is empty")?;
    apply_operations(pass, &JsonPatch::new(&list)?, target, false)
}

/// The entries of `patchesStrategicMerge`, each a path or a patch, and then the patches in `more`.
pub(crate) fn merge_by_name(
    pass: &mut Pass<'_>,
    entries: &[Text],
    more: Option<&Text>,
) -> Result<()> {
    let mut patches = Vec::new();
    for entry in entries {
        patches.extend(match inline_objects(pass.files, entry)? {
            Some(inline) => inline,
            None => {
                let source = pass.files.load(pass.directory, entry, entry.at)?;
                manifest::objects(pass.files, &source.text()?, source.start)?
            }
        });
    }
    if let Some(text) = more {
        patches.extend(manifest::objects(pass.files, text, text.text_start())?);
    }
    require(!patches.is_empty(), pass.at, "the patches are empty")?;
    patches.iter().try_for_each(|patch| {
        let merged = named_by(pass, patch)
            .and_then(|slots| merge_into_each(pass, &slots, patch, PatchOptions::default()));
        pass.files.tolerate(merged)
    })
}

/// The text of an entry's patch, and where it starts. `inline` is its `patch`, perhaps trimmed.
fn text_of(
    pass: &Pass<'_>,
    entry: &Patch,
    inline: &str,
    decryption: Decryption,
) -> Result<(String, Location)> {
    require(
        inline.is_empty() != entry.path.is_empty(),
        pass.at,
        "a patch needs either a `path` or its text, and not both",
    )?;
    if inline.is_empty() {
        let source = pass.load(&entry.path, entry.path.at, decryption, &entry.path, false)?;
        return Ok((source.text()?.into_owned(), source.start));
    }
    let trimmed = &entry.patch[..entry.patch.find(inline).unwrap_or(0)];
    let start = entry.patch.text_start();
    Ok((
        inline.to_owned(),
        Location {
            line: start.line + trimmed.matches('\n').count() as u32,
            ..start
        },
    ))
}

fn operations(pass: &Pass<'_>, text: &str, start: Location) -> Result<Node> {
    let parsed = pass.files.first_value(text, start);
    if !text.starts_with('[') {
        return parsed;
    }
    let not_json = |error: serde_json::Error| {
        let line = start.line.max(1) + error.line().saturating_sub(1) as u32;
        Cause::Invalid(
            "a patch that starts with `[` must be strict JSON; write YAML as a list of `- op: …`",
        )
        .at(Location { line, ..start })
    };
    serde_json::from_str::<IgnoredAny>(text).map_err(not_json)?;
    // Only the YAML reader knows lines, and only the JSON one knows surrogate pairs.
    parsed.or_else(|_| {
        let values = text.bytes().filter(|byte| b",:[".contains(byte)).count();
        pass.files.meter.spend(values * MAP_BYTES, start)?;
        Ok(Node::from_json(&serde_json::from_str(text).map_err(not_json)?).located(start))
    })
}

fn apply_operations(
    pass: &mut Pass<'_>,
    patch: &JsonPatch,
    target: &Target,
    remember_name: bool,
) -> Result<()> {
    let selected = surprises::select(pass, target)?;
    (selected.into_iter()).try_for_each(|slot| operate(pass, slot, patch, remember_name))
}

fn operate(pass: &mut Pass<'_>, slot: Slot, patch: &JsonPatch, remember_name: bool) -> Result<()> {
    let (files, types, limits) = (pass.files, pass.types, pass.files.options.limits.yaml);
    let schemas = with_crd(pass, slot);
    pass.resources.patch(slot, types, &files.meter, |resource| {
            if remember_name {
                resource.remember_name(types, &files.meter)?;
            }
            resource.ensure_annotations();
            let has_crd = schemas.is_some();
            let schemas = schemas.as_ref().unwrap_or(types.as_they_are());
            let mut no_folds = Folds::default();
            let Resource { node, folding, at: declared, .. } = &mut *resource;
            let folds = match folds_for(files, types, has_crd, folding, node) {
                Some(folds) => {
                    folds.prepare_operations(node, schemas);
                    folds
                }
                None => &mut no_folds,
            };
            let mut object = node.normalize(Quoting::Kept)?;
            patch
                .apply_folded(&mut object, folds, schemas, limits)
                .map_err(|error| while_patching(error.into(), node, *declared))?;
            require(
                object.kind() == Kind::Map,
                pass.at,
                "the patch leaves no object",
            )?;
            let object = object.normalize(Quoting::WhereNeeded)?;
            if files.options.portable {
                patch
                    .wildcards(&object, folds, types.as_they_are())
                    .for_each(|at| files.unportable(at, "Flux does not know `*` for a list's items"));
            }
            let rounded = object.with_integers_rounded(&mut |at| {
                let message = "a JSON patch of this object rounds this integer, as in kustomize; quote it to keep every digit";
                files.warn(at, WarningKind::Ignored, message);
            });
            resource.node = rounded.unwrap_or(object);
            resource.twins.forget();
            stringify_metadata(&mut resource.node, "annotations");
            Ok(())
        })
}

/// The schemas by which to patch the object in `slot`, if its CRD adds to the build's own.
fn with_crd(pass: &mut Pass<'_>, slot: Slot) -> Option<Schemas> {
    let types = pass.types;
    let id = pass
        .resources
        .get(slot)
        .filter(|_| types.crds.enabled)?
        .id();
    let wanted = is_custom(&id).then(|| (id.group.into(), id.kind.into()))?;
    let as_patched = |written: &Node| {
        let is_same = |it: &Resource| Schemas::defined_by(&it.node) == Schemas::defined_by(written);
        let slots = (pass.resources).filter(Some(Identity::of(written).name), types, is_same);
        Some(pass.resources.get(*slots.first()?)?.node.clone())
    };
    let own = (types.crds).for_patching(wanted, pass.files, pass.at, as_patched)?;
    Some(types.as_they_are().clone().or(own))
}

/// Counts a patch of `object`, and gives its folds if it is to have any.
fn folds_for<'f>(
    files: &Files<'_>,
    types: &Types,
    has_crd: bool,
    folding: &'f mut Folding,
    object: &mut Node,
) -> Option<&'f mut Folds> {
    // A history has the whole object as each patch left it, and a patch that fails may lose folds.
    let folding = (!files.options.trace && !files.options.keeps_going).then_some(folding)?;
    folding.before_patch(object, (types.is_settled(), has_crd))
}

fn while_patching(fault: Box<Fault>, object: &Node, declared: Location) -> Box<Fault> {
    fault.see(
        format_args!("patching {} of", Identity::of(object)),
        declared,
    )
}

/// The object that has or had the identity of `patch`, with its duplicates if those are allowed.
fn named_by(pass: &mut Pass<'_>, patch: &Node) -> Result<Vec<Slot>> {
    let id = Identity::of(patch);
    let found = pass.resources.known_as(id, pass.types);
    if !pass.types.allows_duplicates {
        let only = pass.resources.at_most_one(&found, "the patch");
        only.map_err(|cause| cause.at(patch.at))?;
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let api_version = |node: &Node| {
        node.get("apiVersion")
            .map(|value| value.text().clone())
            .unwrap_or_default()
    };
    let fault = |remedy: &str| {
        Cause::NoMatch {
            what: "the patch",
            wanted: format!("{id} in {}{remedy}", api_version(patch)),
        }
        .at(patch.at)
    };
    let namesake = pass.resources.iter().find(|resource| {
        resource
            .all_ids(pass.types)
            .any(|known| (known.kind, known.name) == (id.kind, id.name))
    });
    Err(match namesake {
        Some(near) => fault("").see(
            format_args!("there is {} in {} at", near.id(), api_version(&near.node)),
            near.at,
        ),
        None => fault(&format!("; {}", surprises::NO_BASE)),
    })
}

/// Merges a patch that stands for many objects, and so takes the `apiVersion` of each.
fn merge_into_each(
    pass: &mut Pass<'_>,
    slots: &[Slot],
    patch: &Node,
    options: PatchOptions,
) -> Result<()> {
    let mut patch = patch.clone();

    stringify_metadata(&mut patch, "labels");
    stringify_metadata(&mut patch, "annotations");
    for slot in slots {
        match pass
            .resources
            .get(*slot)
            .and_then(|resource| resource.node.get("apiVersion"))
        {
            Some(own) => patch.insert("apiVersion", own.clone()),
            None => drop(patch.remove("apiVersion")),
        }
        merge(pass, *slot, &patch, options)?;
    }
    let may_rename = options.allow_name_change || options.allow_kind_change;
    slots
        .iter()
        .filter(|_| may_rename)
        .try_for_each(|slot| pass.resources.check_unique(*slot, pass.types))
}

fn merge(pass: &mut Pass<'_>, slot: Slot, patch: &Node, options: PatchOptions) -> Result<()> {
    if let Some(directive) = patch
        .get("$patch")
        .filter(|directive| directive.text() == "replace")
    {
        let message =
            "`$patch: replace` on a whole object does nothing in kustomize; put it under `spec`";
        pass.files.warn(directive.at, WarningKind::Ignored, message);
        return Ok(());
    }
    let (files, types) = (pass.files, pass.types);
    let with_own_crd = with_crd(pass, slot);
    pass.resources.patch(slot, types, &files.meter, |resource| {
        if options.allow_name_change || options.allow_kind_change {
            resource.remember_name(types, &files.meter)?;
        }
        let (schemas, mut remarks) = (
            with_own_crd.as_ref().unwrap_or(types.for_merging()),
            Vec::new(),
        );
        let Resource { node, folding, .. } = &mut *resource;
        if let Some(folds) = folds_for(files, types, with_own_crd.is_some(), folding, node) {
            folds.prepare_merge(node, patch, schemas);
        }
        let merged = weir_patch::strategic_merge(
            &resource.node,
            patch,
            schemas,
            files.options.limits.yaml,
            &mut remarks,
        );
        surprises::report(files, &resource.id(), patch, remarks);
        let mut merged = merged
            .map_err(|error| while_patching(error.into(), &resource.node, resource.at))?
            .unwrap_or_else(Node::null);
        if !merged.is_void() {
            restore_identity(&mut merged, &resource.node, options);
        }
        if discards_annotations(patch) {
            resource.past = Past::default();
        }
        resource.node = merged;
        Ok(())
    })
}

fn restore_identity(merged: &mut Node, original: &Node, options: PatchOptions) {
    let restore = |map: &mut Node, key: &str, old: Option<&Node>| match old
        .filter(|old| !old.is_null() && !old.text().is_empty())
    {
        Some(old) if old.as_str().is_some() => map.insert(key, old.clone()),
        Some(old) => set_field(map, key, old.text(), old.at),
        None => drop(map.remove(key)),
    };
    if !options.allow_kind_change {
        restore(merged, "kind", original.get("kind"));
    }
    if let Some(metadata) = child_map(merged, "metadata", original.at) {
        if !options.allow_name_change {
            restore(metadata, "name", original.lookup(&["metadata", "name"]));
        }
        restore(
            metadata,
            "namespace",
            original.lookup(&["metadata", "namespace"]),
        );
    }
}

/// Whether the patch throws away all of an object's annotations, and with them its [`Past`].
fn discards_annotations(patch: &Node) -> bool {
    [&["metadata"][..], &["metadata", "annotations"]]
        .iter()
        .filter_map(|path| patch.lookup(path))
        .any(|section| {
            section.is_null()
                || section
                    .get("$patch")
                    .is_some_and(|directive| directive.text() != "merge")
        })
}
