//! What helm-controller does to the output of a chart.

use foldhash::HashMap;
use serde::Deserialize;
use weir_yaml::{Location, Node, Quoting};

use super::overlay::{CommonMetadata, ImageOverride, InlinePatch};
use crate::config::{Image, Kustomization};
use crate::error::Error;
use crate::fault::Result;
use crate::files::{Files, manifest};
use crate::inputs::{Entry, InputError, Inputs, Read};
use crate::mask::Mask;
use crate::options::Options;
use crate::output::Build;
use crate::resource::Resource;
use crate::settings::Located;
use crate::walk::Builder;
use crate::warning::Warning;

/// How the name of a chart's document begins, in a place.
pub const OUTPUT_OF: &str = "the output of ";

/// The `kustomize` of an entry of a HelmRelease's `postRenderers`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct PostRenderer {
    /// Applied first.
    pub patches: Vec<InlinePatch>,
    /// Applied one after another.
    pub images: Vec<ImageOverride>,
}

/// The outcome of [`post_render`].
pub struct PostRendered<'a> {
    /// Each object, after the template that printed it.
    pub objects: Vec<(&'a str, Node)>,
    /// What the author of the patches should know.
    pub warnings: Vec<Warning>,
}

/// Passes `documents`, each a template's path and a text that it printed, through each of
/// `renderers`, and then sets `metadata` on each object.
///
/// Unlike a build, it lets two objects have one name, as Helm does. A patch reaches both.
pub fn post_render<'a>(
    documents: &[(&'a str, &str)],
    renderers: &[Option<PostRenderer>],
    metadata: &CommonMetadata,
    options: &Options,
) -> std::result::Result<PostRendered<'a>, Error> {
    let files = files(options);
    let objects = run(&files, documents, renderers, metadata);
    let (log, _) = files.finish();
    let objects = objects.map_err(|fault| fault.into_error(&log.names, &Mask::new([])))?;
    Ok(PostRendered {
        objects: Vec::from_iter(
            objects
                .into_iter()
                .map(|(template, it)| (template, it.node)),
        ),
        warnings: Warning::placed(log.warnings, &log.names),
    })
}

/// The same, with each node's place and, if `options` ask, each object's history. The file of a
/// place in a document is [`OUTPUT_OF`] and that document's template.
pub fn post_render_as_build(
    documents: &[(&str, &str)],
    renderers: &[Option<PostRenderer>],
    metadata: &CommonMetadata,
    options: &Options,
) -> std::result::Result<Build, Error> {
    let files = files(options);
    let objects = run(&files, documents, renderers, metadata);
    let (log, meter) = files.finish();
    let objects = objects.map_err(|fault| fault.into_error(&log.names, &Mask::new([])))?;
    Ok(Build::new(
        objects.into_iter().map(|(_, it)| it).collect(),
        true,
        log,
        meter,
    ))
}

fn files(options: &Options) -> Files<'_> {
    let files = Files::new(&NoFiles, options).on_one_thread();
    // A chart prints secrets, which must stay out of the cache.
    files.record(Read::Decryption);
    files
}

fn run<'a>(
    files: &Files<'_>,
    documents: &[(&'a str, &str)],
    renderers: &[Option<PostRenderer>],
    metadata: &CommonMetadata,
) -> Result<Vec<(&'a str, Resource)>> {
    let (mut resources, mut templates) = (Vec::new(), HashMap::default());
    for (template, text) in documents {
        let start = files.register(&format!("{OUTPUT_OF}{template}"));
        templates.insert(start.file, *template);
        let objects = manifest::objects(files, text, start)?;
        // Helm prints each object anew before any post-renderer reads it.
        let as_passed = |node: Node| Resource::new(node.refolded().unwrap_or(node), None);
        resources.extend(objects.into_iter().map(as_passed));
    }
    let note = |resource: &mut Resource, pass, at| {
        if files.options.trace {
            resource.note(files, pass, at);
        }
    };
    for resource in &mut resources {
        note(resource, "resources", resource.at);
    }
    for (index, renderer) in renderers.iter().enumerate() {
        let Some(renderer) = renderer else { continue };
        let kustomization = renderer.kustomization(files, index);
        resources = Builder::new(files).build_over(resources, &kustomization)?;
        for resource in &mut resources {
            // The next one reads what this one printed, and knows no earlier name.
            let node = resource.node.normalize(Quoting::WhereNeeded)?;
            let history = std::mem::take(&mut resource.history);
            *resource = Resource::new(node.located(resource.at), None);
            resource.history = history;
        }
    }
    let finish = |mut resource: Resource| {
        mark(&mut resource, metadata);
        note(&mut resource, "ReleaseMetadata", Location::default());
        resource.account(&files.meter)?;
        let template = templates
            .get(&resource.at.file)
            .copied()
            .unwrap_or_default();
        resource.node = resource.node.normalize(Quoting::Kept)?;
        Ok((template, resource))
    };
    resources.into_iter().map(finish).collect()
}

fn mark(
    resource: &mut Resource,
    CommonMetadata {
        labels,
        annotations,
    }: &CommonMetadata,
) {
    for (section, pairs) in [("labels", labels), ("annotations", annotations)] {
        for (key, value) in pairs {
            resource.set_metadata(section, key, value, Location::default());
        }
    }
    if let Some(metadata) = resource.node.get_mut("metadata")
        && metadata.get("annotations").is_some_and(Node::is_void)
    {
        metadata.remove("annotations");
    }
}

impl PostRenderer {
    fn kustomization(&self, files: &Files<'_>, position: usize) -> Kustomization {
        let place = |field: &str, index: usize| {
            files.register(&format!(
                "spec.postRenderers[{position}].kustomize.{field}[{index}]"
            ))
        };
        let patch = |(index, patch): (usize, &InlinePatch)| patch.at(place("patches", index));
        let image = |(index, image): (usize, &ImageOverride)| {
            let image = Image {
                name: image.name.clone(),
                new_name: image.new_name.clone(),
                new_tag: image.new_tag.clone(),
                digest: image.digest.clone(),
                ..Image::default()
            };
            Located::new(image, place("images", index))
        };
        Kustomization {
            patches: self.patches.iter().enumerate().map(patch).collect(),
            images: self.images.iter().enumerate().map(image).collect(),
            ..Kustomization::default()
        }
    }
}

/// A post-renderer has no field that names a file.
struct NoFiles;

impl Inputs for NoFiles {
    fn resolve(&self, _: &str) -> std::result::Result<Option<Entry>, InputError> {
        Ok(None)
    }

    fn read(&self, _: &str, _: usize) -> std::result::Result<Vec<u8>, InputError> {
        Err("a post-renderer has no files".into())
    }

    fn list(&self, _: &str) -> std::result::Result<Vec<Entry>, InputError> {
        Ok(Vec::new())
    }
}
