//! The passes that a kustomization's own fields ask for, in kustomize's order.

use std::sync::Arc;

use weir_object::Identity;
use weir_yaml::Location;

use super::scope::Scope;
use crate::config::{Kustomization, Labels, Patch};
use crate::fault::Result;
use crate::fields::FieldSpec;
use crate::helm_config::HelmGlobals;
use crate::origin::Origin;
use crate::passes::generate::{self, Output};
use crate::passes::{
    Decryption, Pass, helm, images, metadata, names, namespace, patch, replacements, replicas,
};
use crate::settings::Located;
use crate::tables::{Tables, add_fields};

type Apply = fn(&mut Pass<'_>, &Patch) -> Result<()>;

fn plugin_origin(scope: &Scope, kustomization: &Kustomization, kind: &str) -> Option<Arc<Origin>> {
    let file = scope.origin_of(kustomization.file_name)?;
    Some(Arc::new(file.plugin(&Identity {
        kind,
        ..Identity::default()
    })))
}

pub(crate) fn generate(
    mut pass: Pass<'_>,
    scope: &Scope,
    kustomization: &Kustomization,
    chart_namespace: &str,
) -> Result<()> {
    let shared = &kustomization.generator_options;
    for generator in &kustomization.config_map_generator {
        pass.at = generator.at;
        let origin = plugin_origin(scope, kustomization, "ConfigMapGenerator");
        let made = generate::run(&mut pass, generator, Output::ConfigMap, shared, origin);
        pass.files.tolerate(made)?;
    }
    for generator in &kustomization.secret_generator {
        pass.at = generator.at;
        let output = Output::Secret(&generator.r#type, Decryption::Offered);
        let origin = plugin_origin(scope, kustomization, "SecretGenerator");
        let made = generate::run(&mut pass, generator, output, shared, origin);
        pass.files.tolerate(made)?;
    }
    let old = &kustomization.helm_chart_inflation_generator;
    let globals = kustomization.helm_globals.clone().unwrap_or_else(|| {
        let chart_home = old
            .iter()
            .map(|it| &it.chart_home)
            .rfind(|home| !home.is_empty());
        HelmGlobals {
            chart_home: chart_home.cloned().unwrap_or_default(),
            ..HelmGlobals::default()
        }
    });
    let charts = kustomization
        .helm_charts
        .iter()
        .map(|it| (it.value.clone(), it.at));
    for (mut chart, at) in charts.chain(old.iter().map(|it| (it.value.clone().into(), it.at))) {
        pass.at = at;
        if chart.namespace.is_empty() {
            chart_namespace.clone_into(&mut chart.namespace);
        }
        helm::run(
            &mut pass,
            &chart,
            &globals,
            plugin_origin(scope, kustomization, "HelmChartInflationGenerator"),
        )?;
    }
    Ok(())
}

pub(crate) fn transform(
    pass: &mut Pass<'_>,
    scope: &Scope,
    kustomization: &Kustomization,
    tables: &Tables,
) -> Result<()> {
    let step = |pass: &mut Pass<'_>, kind, at, run: &dyn Fn(&mut Pass<'_>) -> Result<()>| {
        pass.step(kind, at, plugin_origin(scope, kustomization, kind), run)
    };
    let patches = |pass: &mut Pass<'_>, kind, entries: &[Located<Patch>], apply: Apply| {
        (entries.iter()).try_for_each(|it| step(pass, kind, it.at, &|pass| apply(pass, it)))
    };
    let Kustomization {
        namespace,
        name_prefix,
        name_suffix,
        common_labels,
        common_annotations,
        ..
    } = kustomization;

    if let entries @ [first, ..] = &kustomization.patches_strategic_merge[..] {
        step(pass, "PatchStrategicMergeTransformer", first.at, &|pass| {
            patch::merge_by_name(pass, entries, None)
        })?;
    }
    patches(
        pass,
        "PatchTransformer",
        &kustomization.patches,
        |pass, entry| patch::either(pass, entry, Decryption::Offered),
    )?;
    if !namespace.is_empty() {
        step(pass, "NamespaceTransformer", namespace.at, &|pass| {
            namespace::run(pass, namespace, &tables.namespace, Default::default())
        })?;
    }
    if !name_prefix.is_empty() {
        step(pass, "PrefixTransformer", name_prefix.at, &|pass| {
            names::run(pass, names::Affix::Prefix, name_prefix, &tables.name_prefix)
        })?;
    }
    if !name_suffix.is_empty() {
        step(pass, "SuffixTransformer", name_suffix.at, &|pass| {
            names::run(pass, names::Affix::Suffix, name_suffix, &tables.name_suffix)
        })?;
    }
    for labels in &kustomization.labels {
        step(pass, "LabelTransformer", labels.at, &|pass| {
            metadata::run(
                pass,
                &labels.pairs,
                &label_fields(labels, tables, labels.at)?,
            )
        })?;
    }
    if !kustomization.labels.is_empty() || !common_labels.is_empty() {
        step(pass, "LabelTransformer", common_labels.at, &|pass| {
            metadata::run(pass, common_labels, &tables.common_labels)
        })?;
    }
    if !common_annotations.is_empty() {
        step(
            pass,
            "AnnotationsTransformer",
            common_annotations.at,
            &|pass| metadata::run(pass, common_annotations, &tables.common_annotations),
        )?;
    }
    patches(
        pass,
        "PatchJson6902Transformer",
        &kustomization.patches_json6902,
        patch::json_only,
    )?;
    for replica in &kustomization.replicas {
        step(pass, "ReplicaCountTransformer", replica.at, &|pass| {
            replicas::run(pass, replica, &tables.replicas)
        })?;
    }
    // One walk serves all images, unless each has to leave its own record.
    let all_images: Vec<_> = kustomization
        .images
        .iter()
        .chain(&kustomization.image_tags)
        .collect();
    let together = if scope.origin.is_some() {
        1
    } else {
        all_images.len().max(1)
    };
    for batch in all_images.chunks(together) {
        step(pass, "ImageTagTransformer", batch[0].at, &|pass| {
            images::run(pass, batch, &tables.images)
        })?;
    }
    if let entries @ [first, ..] = &kustomization.replacements[..] {
        step(pass, "ReplacementTransformer", first.at, &|pass| {
            replacements::run(pass, entries)
        })?;
    }
    Ok(())
}

fn label_fields(labels: &Labels, tables: &Tables, at: Location) -> Result<Vec<FieldSpec>> {
    let mut fields = labels.fields.clone();
    add_fields(&mut fields, &tables.labels, at)?;
    if labels.include_selectors {
        add_fields(&mut fields, &tables.common_labels, at)?;
        return Ok(fields);
    }
    if labels.include_templates {
        add_fields(&mut fields, &tables.template_labels, at)?;
    }
    add_fields(&mut fields, &[FieldSpec::everywhere("metadata/labels")], at)?;
    Ok(fields)
}
