//! The steps of a Kustomization's build, in Flux's order.

use weir_yaml::{Kind, Location, Node, Quoting};

use super::ciphertext::Ciphertext;
use super::overlay::{CommonMetadata, Overlay, Owner};
use super::placing::placed_like;
use super::post_build;
use crate::config::Kustomization;
use crate::error::Class;
use crate::fault::{Cause, Result};
use crate::files::{Files, KUSTOMIZATION_NAMES, Site};
use crate::inputs::{Entry, EntryKind, Read};
use crate::meter::NODE_BYTES;
use crate::paths;
use crate::resource::{Resource, stringify_metadata};
use crate::resources::check_all_unique;
use crate::settings::{Located, Mode, Text};
use crate::sort::DefaultOrder;
use crate::walk::Builder;
use crate::warning::WarningKind;

pub(crate) fn build(
    builder: &mut Builder<'_>,
    path: &str,
    overlay: &Overlay,
) -> Result<Vec<Resource>> {
    let files = builder.files;
    let directory = files.local_directory(&paths::clamp(path))?;
    let mut kustomization = Kustomization::default();
    files.tolerate(top_kustomization(files, &directory).map(|top| kustomization = top))?;
    overlay.edit(&mut kustomization, files, &directory)?;
    // Flux loads the built-in schema before it builds, so a custom one only adds to it.
    builder.types.for_merging();
    let mut resources = builder.build(&directory, &kustomization, DefaultOrder::Listed)?;

    let mut variables = overlay
        .post_build
        .as_ref()
        .and_then(post_build::Variables::new);
    for resource in &mut resources {
        files.tolerate(complete(files, resource, overlay, variables.as_mut()))?;
    }
    variables.map_or(Ok(()), post_build::Variables::require_all_set)?;
    // The names now hold substituted values, so the error of a clash cannot show them.
    check_all_unique(resources.iter(), &builder.types).map_err(|mut fault| {
        fault.cause = Cause::Invalid(
            "two objects have the same kind and name once variables are substituted",
        );
        fault
    })?;

    let limit = files.options.limits.objects;
    let count = |resource: &Resource| {
        resource
            .node
            .get("items")
            .map_or(1, |list| list.items().len())
    };
    if resources.iter().map(count).sum::<usize>() > limit {
        return Err(Cause::Limit("objects", limit).at(Location::default()));
    }
    let mut resources: Vec<Resource> = resources
        .into_iter()
        .flat_map(unpack)
        .filter(|resource| is_applied(files, resource))
        .collect();
    if files.options.portable {
        resources
            .iter()
            .for_each(|resource| note_untyped_metadata(files, resource, overlay));
    }
    let at = files.register("spec.commonMetadata");
    for resource in &mut resources {
        mark(files, resource, overlay, at);
        resource.account(&files.meter)?;
    }
    Ok(resources)
}

/// Decrypts and substitutes.
fn complete(
    files: &Files<'_>,
    resource: &mut Resource,
    overlay: &Overlay,
    variables: Option<&mut post_build::Variables<'_>>,
) -> Result<()> {
    warn_of_renamed_namespace(files, resource, overlay);
    if resource.id().version.is_empty() {
        return Err(Cause::Incomplete("apiVersion")
            .at(resource.at)
            .classed(Class::Decode));
    }
    let decrypted = decrypt(files, resource)?;
    if !overlay.allow_ciphertext
        && let Some(found) = Ciphertext::find(&resource.node)
    {
        let class = Class::ObjectDecryption(resource.id().to_string());
        return Err(Cause::Invalid(found.message()).at(found.at).classed(class));
    }
    if let Some(variables) = variables {
        variables.substitute(files, resource, decrypted)?;
    }
    resource.account(&files.meter)
}

fn top_kustomization(files: &Files<'_>, directory: &Site) -> Result<Kustomization> {
    if files.kustomization_files(directory)?.is_empty() {
        let resources = manifests_below(files, directory)?;
        return Ok(Kustomization {
            file_name: KUSTOMIZATION_NAMES[0],
            is_generated: true,
            resources,
            ..Kustomization::default()
        });
    }
    let mut kustomization = files.kustomization(directory, Mode::LENIENT)?;
    // This is how Flux keeps kustomize from refusing a file as empty.
    if kustomization.resources.is_empty() {
        kustomization.build_metadata = vec!["originAnnotations".to_owned()];
    }
    Ok(kustomization)
}

/// The YAML files below a plain folder, and the directories that have a kustomization of their
/// own, depth first in the order of their names.
fn manifests_below(files: &Files<'_>, folder: &Site) -> Result<Vec<Text>> {
    let mut found = Vec::new();
    let mut pending = vec![Entry {
        path: ".".to_owned(),
        kind: EntryKind::Directory,
    }];
    while let Some(Entry { path, kind }) = pending.pop() {
        let directory = folder.join(&path);
        if kind == EntryKind::File
            || path != "." && !files.kustomization_files(&directory)?.is_empty()
        {
            found.push(Located::new(path, Location::default()));
            continue;
        }
        let mut entries = files.list(&directory)?;
        entries.retain(|entry| {
            entry.kind == EntryKind::Directory
                || entry.path.ends_with(".yaml")
                || entry.path.ends_with(".yml")
        });
        entries.sort_by(|a, b| b.path.cmp(&a.path));
        let names = entries
            .iter()
            .map(|entry| 2 * NODE_BYTES + path.len() + entry.path.len());
        files.meter.spend(names.sum(), Location::default())?;
        pending.extend(entries.into_iter().map(|entry| Entry {
            path: format!("{path}/{}", entry.path),
            ..entry
        }));
    }
    Ok(found)
}

fn warn_of_renamed_namespace(files: &Files<'_>, resource: &Resource, overlay: &Overlay) {
    let id = resource.id();
    let declared = resource.past.names.first().map(|first| &first.name);
    if let Some(declared) =
        declared.filter(|declared| id.kind == "Namespace" && *declared != id.name)
        && overlay.target_namespace.as_deref() == Some(id.name)
    {
        let message = format!(
            "`targetNamespace` renames the Namespace `{declared}` to `{}`, which this Kustomization then owns and may prune",
            id.name
        );
        files.warn(resource.at, WarningKind::RenamedNamespace, message);
    }
}

/// Gives whether `resource` was encrypted.
fn decrypt(files: &Files<'_>, resource: &mut Resource) -> Result<bool> {
    let failed = |error| {
        Cause::Undecryptable(resource.id().to_string(), error)
            .at(resource.at)
            .classed(Class::ObjectDecryption(resource.id().to_string()))
    };
    let Some(plaintext) = files
        .inputs
        .decrypt_object(&resource.node)
        .map_err(failed)?
    else {
        return Ok(false);
    };
    files.record(Read::Decryption);
    resource.node = placed_like(plaintext, &resource.node).normalize(Quoting::Kept)?;
    if files.options.trace {
        resource.note(files, "Decryption", resource.at);
    }
    Ok(true)
}

/// Flux takes any object with a list of `items` for a List.
fn unpack(resource: Resource) -> Vec<Resource> {
    match resource
        .node
        .get("items")
        .filter(|items| items.kind() == Kind::List)
    {
        Some(items) => items
            .items()
            .iter()
            .map(|item| Resource::new(item.clone(), None))
            .collect(),
        None => vec![resource],
    }
}

fn is_applied(files: &Files<'_>, resource: &Resource) -> bool {
    let id = resource.id();
    let has = |path: &[&str]| {
        resource
            .node
            .lookup(path)
            .and_then(Node::as_str)
            .is_some_and(|text| !text.is_empty())
    };
    let is_complete = has(&["apiVersion"]) && has(&["kind"]) && has(&["metadata", "name"]);
    if !is_complete {
        files.warn(resource.at, WarningKind::Ignored, "the object is left out, as in Flux, since its `apiVersion`, `kind` or name is empty or not a string");
    }
    let is_kustomizes =
        id.group == "kustomize.config.k8s.io" && id.kind.eq_ignore_ascii_case("Kustomization");
    if is_kustomizes && has(&["spec", "sourceRef", "name"]) {
        files.warn(resource.at, WarningKind::MistakenGroup, "the object is left out, as in Flux, since it has kustomize's `apiVersion`; did you mean `kustomize.toolkit.fluxcd.io/v1`?");
    }
    is_complete && !is_kustomizes
}

fn note_untyped_metadata(files: &Files<'_>, resource: &Resource, overlay: &Overlay) {
    let annotations = overlay.common_metadata.as_ref().map(|_| "annotations");
    for section in ["labels"].into_iter().chain(annotations) {
        let pairs = resource.node.lookup(&["metadata", section]);
        for entry in pairs.map_or(&[][..], Node::entries) {
            if entry.value.as_str().is_none() && !entry.value.is_null() {
                let message = format!(
                    "this value is not a string, so Flux drops all of the object's {section}; quote it"
                );
                files.unportable(entry.value.at, &message);
            }
        }
    }
}

/// Substitution can leave a number or null in a section that Flux then rewrites as strings.
fn make_strings(object: &mut Node, section: &str) {
    let pairs = object
        .get_mut("metadata")
        .and_then(|metadata| metadata.get_mut(section));
    for entry in pairs
        .and_then(Node::entries_mut)
        .into_iter()
        .flatten()
        .filter(|entry| entry.value.is_null())
    {
        entry.value.set_text("");
    }
    stringify_metadata(object, section);
}

/// Adds the owner labels and then `commonMetadata`, which may overwrite them.
fn mark(files: &Files<'_>, resource: &mut Resource, overlay: &Overlay, at: Location) {
    make_strings(&mut resource.node, "labels");
    if overlay.common_metadata.is_some() {
        make_strings(&mut resource.node, "annotations");
    }
    if resource.is_patch_only() {
        return;
    }
    if let Some(Owner { name, namespace }) = &overlay.owner {
        resource.set_metadata(
            "labels",
            "kustomize.toolkit.fluxcd.io/name",
            name,
            resource.at,
        );
        resource.set_metadata(
            "labels",
            "kustomize.toolkit.fluxcd.io/namespace",
            namespace,
            resource.at,
        );
    }
    if let Some(CommonMetadata {
        labels,
        annotations,
    }) = &overlay.common_metadata
    {
        for (section, pairs) in [("labels", labels), ("annotations", annotations)] {
            pairs
                .iter()
                .for_each(|(key, value)| resource.set_metadata(section, key, value, at));
        }
    }
    if files.options.trace {
        resource.note(files, "CommonMetadata", at);
    }
}
