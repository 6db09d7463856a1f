//! The digests by which a HelmRelease's status says how its release was post-rendered.
//!
//! They hash the JSON of helm-controller's types, so the order of the fields here is fixed.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use weir_api::{HelmReleaseSpec, Image, Patch, PostRenderer, Selector};
use weir_release::go_json_digest;

/// `status.observedPostRenderersDigest`, once this spec is released.
pub fn post_renderers_digest(spec: &HelmReleaseSpec) -> Option<String> {
    let renderers = spec.post_renderers.as_ref()?;
    Some(go_json_digest(&list(renderers, renderer)))
}

/// `status.observedCommonMetadataDigest`, once this spec is released.
pub fn common_metadata_digest(spec: &HelmReleaseSpec) -> Option<String> {
    let metadata = spec.common_metadata.as_ref()?;
    let mut sections = BTreeMap::from([
        ("annotations", &metadata.annotations),
        ("labels", &metadata.labels),
    ]);
    sections.retain(|_, pairs| !pairs.is_empty());
    Some(go_json_digest(&sections))
}

#[derive(Serialize)]
#[serde(untagged)]
enum Go<'a> {
    Text(&'a str),
    List(Vec<Self>),
    #[serde(serialize_with = "present_fields")]
    Struct(Vec<Field<'a>>),
}

type Field<'a> = (&'static str, Option<Go<'a>>);

fn present_fields<S: Serializer>(fields: &[Field<'_>], json: S) -> Result<S::Ok, S::Error> {
    json.collect_map((fields.iter()).filter_map(|(name, value)| Some((name, value.as_ref()?))))
}

fn list<'a, T>(items: &'a [T], each: fn(&'a T) -> Go<'a>) -> Go<'a> {
    Go::List(items.iter().map(each).collect())
}

fn list_if_any<'a, T>(items: &'a [T], each: fn(&'a T) -> Go<'a>) -> Option<Go<'a>> {
    (!items.is_empty()).then(|| list(items, each))
}

fn text_if_any(text: &Option<String>) -> Option<Go<'_>> {
    text.as_deref()
        .filter(|text| !text.is_empty())
        .map(Go::Text)
}

fn renderer(renderer: &PostRenderer) -> Go<'_> {
    let kustomize = renderer.kustomize.as_ref().map(|kustomize| {
        Go::Struct(vec![
            ("patches", list_if_any(&kustomize.patches, patch)),
            ("images", list_if_any(&kustomize.images, image)),
        ])
    });
    Go::Struct(vec![("kustomize", kustomize)])
}

fn patch(patch: &Patch) -> Go<'_> {
    Go::Struct(vec![
        ("patch", Some(Go::Text(&patch.patch))),
        ("target", patch.target.as_ref().map(selector)),
    ])
}

fn selector(selector: &Selector) -> Go<'_> {
    Go::Struct(vec![
        ("group", text_if_any(&selector.group)),
        ("version", text_if_any(&selector.version)),
        ("kind", text_if_any(&selector.kind)),
        ("namespace", text_if_any(&selector.namespace)),
        ("name", text_if_any(&selector.name)),
        (
            "annotationSelector",
            text_if_any(&selector.annotation_selector),
        ),
        ("labelSelector", text_if_any(&selector.label_selector)),
    ])
}

fn image(image: &Image) -> Go<'_> {
    Go::Struct(vec![
        ("name", Some(Go::Text(&image.name))),
        ("newName", text_if_any(&image.new_name)),
        ("newTag", text_if_any(&image.new_tag)),
        ("digest", text_if_any(&image.digest)),
    ])
}
