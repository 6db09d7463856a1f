//! What is done once, to the objects of the whole build.

use rayon::prelude::*;
use weir_yaml::{Node, Quoting};

use crate::config::Kustomization;
use crate::fault::Result;
use crate::files::manifest;
use crate::meter::Meter;
use crate::origin::{self, ORIGIN, Origin, TRANSFORMATIONS};
use crate::passes::{Pass, hash, references, vars};
use crate::resource::{Resource, stringify_metadata};
use crate::resources::check_all_unique;
use crate::sort::{self, DefaultOrder};
use crate::tables::Tables;

/// The release of kustomize whose results weir gives.
const MANAGED_BY: &str = "kustomize-v5.8.1";

/// Annotations that kustomize keeps for itself, and strips even if a file brought them.
const INTERNAL_PREFIX: &str = "internal.config.kubernetes.io/";
const INTERNAL: [&str; 16] = [
    "previousKinds",
    "previousNames",
    "previousNamespaces",
    "prefixes",
    "suffixes",
    "allowNameChange",
    "allowKindChange",
    "refBy",
    "generatorBehavior",
    "needsHashSuffix",
    "path",
    "index",
    "seqindent",
    "id",
    "annotations-migration-resource-id",
    "helm-generated",
];
const STRIPPED: [&str; 3] = [
    "config.kubernetes.io/path",
    "config.kubernetes.io/index",
    "config.k8s.io/id",
];

pub(crate) fn finish(
    mut pass: Pass<'_>,
    top: &Kustomization,
    tables: &Tables,
    vars: &vars::Vars,
    order: DefaultOrder,
) -> Result<Vec<Resource>> {
    let nowhere = Default::default();
    pass.step("HashTransformer", nowhere, None, &hash::run)?;
    pass.step("NameReferenceTransformer", nowhere, None, &|pass| {
        references::run(pass, &tables.name_reference)
    })?;
    pass.step("RefVarTransformer", nowhere, None, &|pass| {
        vars::expand(pass, vars, &tables.var_reference)
    })?;

    let mut resources = std::mem::take(pass.resources).into_vec();
    resources
        .iter()
        .try_for_each(|resource| manifest::check_names(&resource.node))?;
    resources.retain(|resource| {
        resource
            .metadata("annotations", "config.kubernetes.io/local-config")
            .is_none_or(|value| value == "false")
    });
    if !pass.types.allows_duplicates {
        check_all_unique(resources.iter(), pass.types)?;
    }
    sort::run(&mut resources, top.sort_options.as_ref(), order)?;
    let clean = |resource: &mut Resource| {
        pass.files.meter.check()?;
        clean(resource, &top.build_metadata, &pass.files.meter)
    };
    if pass.files.is_parallel() {
        let outcomes: Vec<Result<()>> = resources.par_iter_mut().map(clean).collect();
        outcomes.into_iter().collect::<Result<()>>()?;
    } else {
        resources.iter_mut().try_for_each(clean)?;
    }
    Ok(resources)
}

fn clean(resource: &mut Resource, build_metadata: &[String], meter: &Meter) -> Result<()> {
    let wants = |option: &str| build_metadata.iter().any(|wanted| wanted == option);
    let at = resource.at;
    resource.check_patch_only()?;
    if wants("managedByLabel") && !resource.is_patch_only() {
        resource.set_metadata("labels", "app.kubernetes.io/managed-by", MANAGED_BY, at);
    }
    let is_stripped = |key: &str| {
        STRIPPED.contains(&key)
            || key
                .strip_prefix(INTERNAL_PREFIX)
                .is_some_and(|name| INTERNAL.contains(&name))
            || key == ORIGIN && !wants("originAnnotations")
            || key == TRANSFORMATIONS && !wants("transformerAnnotations")
    };
    let annotations = resource
        .node
        .get_mut("metadata")
        .and_then(|metadata| metadata.get_mut("annotations"));
    if let Some(entries) = annotations.and_then(Node::entries_mut) {
        entries.retain(|entry| !is_stripped(entry.key.text()));
    }
    let (origin, transformations) = (
        resource.past.origin.take(),
        std::mem::take(&mut resource.past.transformations),
    );
    if let Some(first) = origin.filter(|_| wants("originAnnotations")) {
        resource.set_metadata(
            "annotations",
            ORIGIN,
            &origin::annotation(&first.to_node()),
            at,
        );
    }
    if !transformations.is_empty() && wants("transformerAnnotations") {
        let list = Node::list(
            transformations
                .iter()
                .map(|step| Origin::to_node(step))
                .collect(),
        );
        resource.set_metadata(
            "annotations",
            TRANSFORMATIONS,
            &origin::annotation(&list),
            at,
        );
    }
    if !build_metadata.is_empty() {
        resource.account(meter)?;
    }
    stringify_metadata(&mut resource.node, "annotations");
    resource.node = resource.node.normalize(Quoting::Kept)?;
    Ok(())
}
