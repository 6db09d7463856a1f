//! The fields of a kustomization file.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_object::Target;

use crate::fields::FieldSpec;
use crate::helm_config::{HelmChart, HelmGlobals, OldHelmChart};
use crate::settings::{Located, Text, settings};

pub(crate) type Pairs = BTreeMap<String, String>;

settings! {
    struct Kustomization {
        /// The name of its file.
        #[serde(skip)]
        file_name: &'static str,
        /// Whether it stands in for the missing file of a plain folder.
        #[serde(skip)]
        is_generated: bool,
        /// Whether it has the key `resources`, with nothing under it.
        #[serde(skip)]
        lists_nothing: bool,
        api_version: Text,
        kind: Text,
        metadata: Metadata,
        openapi: Located<BTreeMap<String, Text>>,
        build_metadata: Vec<String>,
        sort_options: Option<Located<SortOptions>>,

        resources: Vec<Text>,
        bases: Vec<Text>,
        components: Vec<Text>,
        configurations: Vec<Text>,
        crds: Vec<Text>,

        config_map_generator: Vec<Located<Generator<NoType>>>,
        secret_generator: Vec<Located<Generator>>,
        generator_options: GeneratorOptions,
        generators: Vec<Text>,
        helm_globals: Option<HelmGlobals>,
        helm_charts: Vec<Located<HelmChart>>,
        helm_chart_inflation_generator: Vec<Located<OldHelmChart>>,

        patches_strategic_merge: Vec<Text>,
        patches: Vec<Located<Patch>>,
        namespace: Text,
        name_prefix: Text,
        name_suffix: Text,
        labels: Vec<Located<Labels>>,
        common_labels: Located<Pairs>,
        common_annotations: Located<Pairs>,
        patches_json6902: Vec<Located<Patch>>,
        replicas: Vec<Located<Replica>>,
        images: Vec<Located<Image>>,
        image_tags: Vec<Located<Image>>,
        replacements: Vec<Located<Replacement>>,
        transformers: Vec<Text>,
        validators: Vec<Text>,
        vars: Vec<Located<Var>>,
    }

    struct Metadata {
        name: String,
        namespace: String,
        labels: Pairs,
        annotations: Located<Pairs>,
    }

    struct SortOptions {
        order: String,
        legacy_sort_options: Option<KindOrder>,
    }

    struct KindOrder {
        order_first: Vec<String>,
        order_last: Vec<String>,
    }

    struct GeneratorOptions {
        labels: Pairs,
        annotations: Pairs,
        disable_name_suffix_hash: bool,
        immutable: bool,
    }

    struct Patch {
        path: Text,
        patch: Text,
        target: Option<Target>,
        options: PatchOptions,
    }

    #[derive(Copy)]
    struct PatchOptions {
        allow_name_change: bool,
        allow_kind_change: bool,
    }

    struct Labels {
        pairs: Pairs,
        include_selectors: bool,
        include_templates: bool,
        fields: Vec<FieldSpec>,
    }

    struct Replica {
        name: String,
        count: i64,
    }

    struct Image {
        name: String,
        new_name: String,
        new_tag: String,
        tag_suffix: String,
        digest: String,
    }

    struct Replacement {
        path: Text,
        source: Option<Located<ReplacementSource>>,
        source_value: Option<String>,
        targets: Option<Vec<Located<ReplacementTarget>>>,
    }

    struct ReplacementSource {
        group: String,
        version: String,
        kind: String,
        name: String,
        namespace: String,
        field_path: String,
        options: FieldOptions,
    }

    struct ReplacementTarget {
        select: Option<Target>,
        reject: Vec<Target>,
        field_paths: Vec<Text>,
        options: FieldOptions,
    }

    struct FieldOptions {
        delimiter: String,
        index: i64,
        create: bool,
        /// kustomize accepts this and does nothing with it.
        encoding: IgnoredAny,
    }

    struct Var {
        name: String,
        objref: ObjectReference,
        fieldref: FieldReference,
    }

    struct ObjectReference {
        api_version: String,
        group: String,
        version: String,
        kind: String,
        name: String,
        namespace: String,
    }

    struct FieldReference {
        field_path: String,
    }
}

/// A ConfigMap or a Secret to generate.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Generator<Type: Default = String> {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) behavior: String,
    pub(crate) literals: Vec<Text>,
    pub(crate) files: Vec<Text>,
    pub(crate) envs: Vec<Text>,
    pub(crate) env: Text,
    pub(crate) options: GeneratorOptions,
    pub(crate) r#type: Type,
}

/// The place of a Secret's `type` in a ConfigMap's generator, where it is a mistake.
pub(crate) type NoType = Option<Located<IgnoredAny>>;

impl Kustomization {
    pub(crate) fn is_component(&self) -> bool {
        *self.kind == "Component"
    }
}
