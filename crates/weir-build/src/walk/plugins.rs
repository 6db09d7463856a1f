//! The built-in plugins, configured under `generators`, `transformers` and `validators`.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use weir_yaml::{Entry, Node, Quoting};

use crate::config::{Generator, Image, Pairs, Patch, Replacement, Replica};
use crate::fault::{Cause, Result, require};
use crate::fields::FieldSpec;
use crate::origin::Origin;
use crate::passes::generate::{self, Output};
use crate::passes::names::{self, Affix};
use crate::passes::{
    Decryption, Pass, hash, helm, images, metadata, namespace, patch, replacements, replicas,
    value_add,
};
use crate::resource::Resource;
use crate::settings::{self, Located, Mode, Text, settings};

type Transformer = fn(&mut Pass<'_>, &Resource) -> Result<()>;

const TRANSFORMERS: [(&str, Transformer); 14] = [
    ("AnnotationsTransformer", |pass, plugin| {
        let settings: Annotations = read(plugin)?;
        metadata::run(pass, &settings.annotations, &settings.field_specs)
    }),
    ("HashTransformer", |pass, _| hash::run(pass)),
    ("ImageTagTransformer", |pass, plugin| {
        let settings: Images = read(plugin)?;
        images::run(pass, &[&settings.image_tag], &settings.field_specs)
    }),
    ("LabelTransformer", |pass, plugin| {
        let settings: Labels = read(plugin)?;
        metadata::run(pass, &settings.labels, &settings.field_specs)
    }),
    ("NamespaceTransformer", set_namespace),
    ("PatchJson6902Transformer", |pass, plugin| {
        let patch = Patch {
            patch: read::<JsonOperations>(plugin)?.json_op,
            ..read(plugin)?
        };
        patch::json_only(pass, &patch)
    }),
    ("PatchStrategicMergeTransformer", |pass, plugin| {
        let settings: MergePatches = read(plugin)?;
        patch::merge_by_name(pass, &settings.paths, Some(&settings.patches))
    }),
    ("PatchTransformer", |pass, plugin| {
        patch::either(pass, &read(plugin)?, Decryption::NotOffered)
    }),
    ("PrefixSuffixTransformer", |pass, plugin| {
        rename(pass, plugin, Affix::Prefix)?;
        rename(pass, plugin, Affix::Suffix)
    }),
    ("PrefixTransformer", |pass, plugin| {
        rename(pass, plugin, Affix::Prefix)
    }),
    ("ReplacementTransformer", |pass, plugin| {
        replacements::run(pass, &read::<Replacements>(plugin)?.replacements)
    }),
    ("ReplicaCountTransformer", |pass, plugin| {
        let settings: Replicas = read(plugin)?;
        replicas::run(pass, &settings.replica, &settings.field_specs)
    }),
    ("SuffixTransformer", |pass, plugin| {
        rename(pass, plugin, Affix::Suffix)
    }),
    ("ValueAddTransformer", |pass, plugin| {
        value_add::run(pass, read(plugin)?)
    }),
];

settings! {
    struct Annotations {
        annotations: Pairs,
        field_specs: Vec<FieldSpec>,
    }

    struct Labels {
        labels: Pairs,
        field_specs: Vec<FieldSpec>,
    }

    struct Images {
        image_tag: Located<Image>,
        field_specs: Vec<FieldSpec>,
    }

    struct Namespace {
        unset_only: bool,
        set_role_binding_subjects: Text,
        field_specs: Vec<FieldSpec>,
    }

    struct JsonOperations {
        json_op: Text,
    }

    struct MergePatches {
        paths: Vec<Text>,
        patches: Text,
    }

    struct Affixes {
        prefix: String,
        suffix: String,
        field_specs: Option<Vec<FieldSpec>>,
    }

    struct Replacements {
        replacements: Vec<Located<Replacement>>,
    }

    struct Replicas {
        replica: Replica,
        field_specs: Vec<FieldSpec>,
    }

    struct IamPolicy {
        cloud: String,
        kubernetes_service: Account,
        service_account: Account,
    }

    struct Account {
        name: String,
        namespace: String,
        project_id: String,
    }
}

fn read<T: DeserializeOwned>(plugin: &Resource) -> Result<T> {
    settings::read(&plugin.node.normalize(Quoting::Kept)?, Mode::LENIENT)
}

/// The plugin's kind, if it is a built-in one.
fn builtin_kind(plugin: &Resource) -> Result<&str> {
    let id = plugin.id();
    let is_function = ["config.kubernetes.io/function", "config.k8s.io/function"]
        .iter()
        .any(|key| plugin.metadata("annotations", key).is_some());
    let refused = match (id.group, id.version, id.kind) {
        ("", "builtin", kind) => return Ok(kind),
        _ if is_function => "the KRM function",
        _ => "the exec plugin",
    };
    Err(Cause::Unsupported(format!("{refused} `{}`", id.kind)).at(plugin.at))
}

fn origin(plugin: &Resource) -> Option<Arc<Origin>> {
    plugin
        .past
        .origin
        .as_ref()
        .map(|file| Arc::new(file.plugin(&plugin.id())))
}

pub(crate) fn generate(mut pass: Pass<'_>, plugin: &Resource) -> Result<()> {
    pass.at = plugin.at;
    let kind = builtin_kind(plugin)?;
    if kind == "IAMPolicyGenerator" {
        let account = workload_identity(&pass, &read(plugin)?)?;
        let mut resource = Resource::new(account, origin(plugin));
        resource.account(&pass.files.meter)?;
        return pass.resources.push(resource, pass.types);
    }
    if kind == "HelmChartInflationGenerator" {
        return helm::run(&mut pass, &read(plugin)?, &read(plugin)?, origin(plugin));
    }
    let mut generator: Generator = read(plugin)?;
    for (own, inherited) in [
        (&mut generator.name, plugin.id().name),
        (&mut generator.namespace, plugin.id().namespace),
    ] {
        if own.is_empty() {
            inherited.clone_into(own);
        }
    }
    // Only a kustomization file reads the old singular field.
    generator.env = Text::default();
    let output = match kind {
        "ConfigMapGenerator" => Output::ConfigMap,
        "SecretGenerator" => Output::Secret(&generator.r#type, Decryption::NotOffered),
        _ => return Err(Cause::UnknownPlugin(kind.into(), "generator").at(plugin.at)),
    };
    generate::run(
        &mut pass,
        &generator,
        output,
        &Default::default(),
        origin(plugin),
    )
}

fn workload_identity(pass: &Pass<'_>, policy: &IamPolicy) -> Result<Node> {
    require(
        policy.cloud == "gke",
        pass.at,
        "the only supported `cloud` is `gke`",
    )?;
    let (own, google) = (&policy.kubernetes_service, &policy.service_account);
    let text = |key: &str, value: &str| Entry::new(key, Node::string(value).located(pass.at));
    let map = |key: &str, entries| Entry::new(key, Node::map(entries).located(pass.at));
    let email = format!(
        "{}@{}.iam.gserviceaccount.com",
        google.name, google.project_id
    );
    let mut metadata = vec![
        text("name", &own.name),
        map(
            "annotations",
            vec![text("iam.gke.io/gcp-service-account", &email)],
        ),
    ];
    metadata.extend((!own.namespace.is_empty()).then(|| text("namespace", &own.namespace)));
    Ok(Node::map(vec![
        text("apiVersion", "v1"),
        text("kind", "ServiceAccount"),
        map("metadata", metadata),
    ])
    .located(pass.at))
}

fn transformer(plugin: &Resource) -> Result<(&'static str, Transformer)> {
    let kind = builtin_kind(plugin)?;
    let found = TRANSFORMERS.into_iter().find(|(name, _)| *name == kind);
    found.ok_or_else(|| Cause::UnknownPlugin(kind.into(), "transformer").at(plugin.at))
}

pub(crate) fn transform(pass: &mut Pass<'_>, plugin: &Resource) -> Result<()> {
    let (kind, run) = transformer(plugin)?;
    pass.step(kind, plugin.at, origin(plugin), &|pass| run(pass, plugin))
}

/// Runs a transformer that may change nothing but the `validated-by` label.
pub(crate) fn validate(pass: &mut Pass<'_>, plugin: &Resource) -> Result<()> {
    let without_label = |resource: &Resource| {
        let mut resource = resource.clone();
        if let Some(labels) = resource
            .node
            .get_mut("metadata")
            .and_then(|metadata| metadata.get_mut("labels"))
        {
            labels.remove("validated-by");
        }
        crate::resource::stringify_metadata(&mut resource.node, "labels");
        resource.node
    };
    pass.resources.unfold(&pass.files.meter)?;
    let before: Vec<Node> = pass.resources.iter().map(without_label).collect();
    let (kind, run) = transformer(plugin)?;
    pass.step(kind, plugin.at, None, &|pass| run(pass, plugin))?;
    pass.resources.unfold(&pass.files.meter)?;
    require(
        pass.resources.iter().map(without_label).eq(before),
        plugin.at,
        "a validator must not change the objects",
    )
}

fn set_namespace(pass: &mut Pass<'_>, plugin: &Resource) -> Result<()> {
    let settings: Namespace = read(plugin)?;
    let subjects = match settings.set_role_binding_subjects.as_str() {
        "" | "defaultOnly" => namespace::Subjects::NamedDefault,
        "allServiceAccounts" => namespace::Subjects::ServiceAccounts,
        "none" => namespace::Subjects::None,
        _ => {
            let rule =
                "`setRoleBindingSubjects` must be `defaultOnly`, `allServiceAccounts` or `none`";
            return Err(Cause::Invalid(rule).at(settings.set_role_binding_subjects.at));
        }
    };
    match plugin.id().namespace {
        "" => Ok(()),
        name => namespace::run(
            pass,
            name,
            &settings.field_specs,
            namespace::Rules {
                unset_only: settings.unset_only,
                subjects,
            },
        ),
    }
}

fn rename(pass: &mut Pass<'_>, plugin: &Resource, affix: Affix) -> Result<()> {
    let settings: Affixes = read(plugin)?;
    let fields = settings
        .field_specs
        .ok_or_else(|| Cause::Invalid("the transformer needs `fieldSpecs`").at(plugin.at))?;
    names::run(
        pass,
        affix,
        if affix == Affix::Prefix {
            &settings.prefix
        } else {
            &settings.suffix
        },
        &fields,
    )
}
