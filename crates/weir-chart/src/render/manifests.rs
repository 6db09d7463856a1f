//! From what a template printed to manifests and hooks.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use memchr::memmem;
use weir_template::{
    Cause, Details, Error, Origin, Output, Place, ReadOptions, Value, read_yaml, scalar_text,
};
use weir_yaml::{Document, ParseOptions, Problem};

/// The order in which Helm installs. Other kinds follow by name.
const INSTALL_ORDER: [&str; 38] = [
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "SecretList",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleList",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "Role",
    "RoleList",
    "RoleBinding",
    "RoleBindingList",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// One document that a template printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    /// The template, such as `app/charts/db/templates/service.yaml`.
    pub path: String,
    /// Its text, which is UTF-8. It may hold only comments.
    pub text: Bytes,

    /// Its `apiVersion`, if it has one.
    pub api_version: String,
    /// Its `kind`, if it has one.
    pub kind: String,
    /// Its `metadata.name`, if it has one.
    pub name: String,
    /// Its `metadata.annotations`.
    pub annotations: BTreeMap<String, String>,
    /// The origin of each line, if origins were asked for.
    pub origins: Vec<Origin>,
}

impl Manifest {
    /// YAML's aliases can make this far more than the text.
    pub(super) fn bytes_beside_text(&self) -> usize {
        let names = [&self.path, &self.api_version, &self.kind, &self.name];
        let annotations = self
            .annotations
            .iter()
            .flat_map(|(key, value)| [key, value]);
        let texts = names.into_iter().chain(annotations);
        1024 + texts
            .map(|text| size_of::<String>() + text.len())
            .sum::<usize>()
    }
}

/// A manifest with the annotation `helm.sh/hook`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    /// When it runs.
    pub events: Vec<HookEvent>,
    /// What it creates.
    pub manifest: Manifest,
}

/// A moment in the life of a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "these are Helm's events, under Helm's names")]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreDelete,
    PostDelete,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    Test,
}

impl HookEvent {
    const ALL: [Self; 9] = [
        Self::PreInstall,
        Self::PostInstall,
        Self::PreDelete,
        Self::PostDelete,
        Self::PreUpgrade,
        Self::PostUpgrade,
        Self::PreRollback,
        Self::PostRollback,
        Self::Test,
    ];

    /// The annotation that lists a hook's events.
    pub const ANNOTATION: &str = "helm.sh/hook";

    /// Its name in Helm.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PreInstall => "pre-install",
            Self::PostInstall => "post-install",
            Self::PreDelete => "pre-delete",
            Self::PostDelete => "post-delete",
            Self::PreUpgrade => "pre-upgrade",
            Self::PostUpgrade => "post-upgrade",
            Self::PreRollback => "pre-rollback",
            Self::PostRollback => "post-rollback",
            Self::Test => "test",
        }
    }

    /// The event of this name, if Helm knows one.
    pub fn parse(name: &str) -> Option<Self> {
        match &*name.trim().to_lowercase() {
            "test-success" => Some(Self::Test),
            name => Self::ALL.into_iter().find(|event| event.as_str() == name),
        }
    }

    /// The events of an annotation, if Helm knows them all.
    pub fn parse_list(names: &str) -> Option<Vec<Self>> {
        names.split(',').map(Self::parse).collect()
    }
}

/// The place of a kind in the order of an install. Kinds that share one go by name.
pub fn install_rank(kind: &str) -> usize {
    let listed = INSTALL_ORDER.iter().position(|listed| *listed == kind);
    listed.unwrap_or(INSTALL_ORDER.len())
}

pub(super) fn sort_for_install(manifests: &mut [Manifest]) {
    manifests.sort_by_cached_key(|it| (install_rank(&it.kind), it.kind.clone()));
}

/// The length of the white space, of any script, with which `text` starts.
pub(super) fn leading_space(text: &[u8]) -> usize {
    let mut at = 0;
    while let Some(chunk) = text[at..text.len().min(at + 4)].utf8_chunks().next()
        && let Some(space) = chunk.valid().chars().next().filter(|c| c.is_whitespace())
    {
        at += space.len_utf8();
    }
    at
}

/// Helm parts documents at any line that starts with `---`, which takes the white space around it.
pub(super) fn split(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let after_separator = |at: usize| text.len() - text[at + 3..].trim_ascii_start().len();
    let first = leading_space(text);
    let mut next = Some(if text[first..].starts_with(b"---") {
        after_separator(first)
    } else {
        first
    });
    let finder = memmem::Finder::new(b"\n---");
    let parts = std::iter::from_fn(move || {
        let start = next.take()?;
        let Some(found) = finder.find(&text[start..]) else {
            return Some(start..text.len());
        };
        next = Some(after_separator(start + found + 1));
        Some(start..start + text[start..start + found].trim_ascii_end().len())
    });
    parts
        .map(|part| part.start + leading_space(&text[part.clone()])..part.end)
        .filter(|part| !part.is_empty())
}

/// The documents that the template at `path` printed, one at a time.
pub(super) fn read(path: &str, output: Output) -> impl Iterator<Item = Result<Manifest, Error>> {
    let (text, origins) = (Bytes::from(output.text), output.origins);
    let (mut counted, mut first_line) = (0, 0);
    let lines_in = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count();
    let parts: Vec<_> = split(&text).collect();
    parts.into_iter().map(move |part| {
        let document = text.slice(part.clone());
        let mut own: &[Origin] = &[];
        if !origins.is_empty() {
            first_line += lines_in(&text[std::mem::replace(&mut counted, part.start)..part.start]);
            let count = 1 + lines_in(document.strip_suffix(b"\n").unwrap_or(&document));
            own = origins
                .get(first_line..first_line + count)
                .unwrap_or_default();
        }

        match head(path, document) {
            Ok(manifest) => Ok(Manifest {
                origins: own.to_vec(),
                ..manifest
            }),
            Err(flaw) => Err(flaw.at_template(path, own)),
        }
    })
}

/// What is wrong with a document, at one of its lines.
enum Flaw {
    Yaml(weir_yaml::Error),
    Shape(&'static str, u32),
}

impl Flaw {
    fn at_template(self, path: &str, origins: &[Origin]) -> Error {
        let origin = |line: u32| {
            let known = origins
                .get(line.saturating_sub(1) as usize)
                .or(origins.last());
            known.cloned().unwrap_or_else(|| Origin {
                place: Place {
                    file: path.to_owned(),
                    line: 1,
                },
                ..Origin::default()
            })
        };
        let (problem, line) = match self {
            Self::Shape(problem, line) => (problem.to_owned(), line),
            Self::Yaml(weir_yaml::Error {
                problem:
                    Problem::Unfinished {
                        problem,
                        context,
                        line,
                    },
                at,
            }) => (
                format!(
                    "the output is invalid YAML: {problem} {context} that starts at {}",
                    origin(line).place
                ),
                at.line,
            ),
            Self::Yaml(error) => match error.problem.to_string() {
                text if text.starts_with("invalid YAML") => {
                    (format!("the output is {text}"), error.at.line)
                }
                text => (format!("the output is invalid YAML: {text}"), error.at.line),
            },
        };
        let Origin {
            place,
            chain,
            values,
            ..
        } = origin(line);
        Details {
            cause: Cause::Invalid(problem),
            place,
            expression: String::new(),
            is_in_tpl: false,
            values,
            chain,
        }
        .into()
    }
}

/// Checks the whole document, and keeps what Helm sorts by.
fn head(path: &str, document: Bytes) -> Result<Manifest, Flaw> {
    let text = str::from_utf8(&document).map_err(|error| {
        let line = 1 + memchr::memchr_iter(b'\n', &document[..error.valid_up_to()]).count();
        Flaw::Shape("the output is not UTF-8", line as u32)
    })?;
    let root = read_yaml(
        text,
        ReadOptions {
            keeps_integers: true,
            depth: 3,
        },
    )
    .map_err(Flaw::Yaml)?;
    let wrong = |keys: &[&str], problem| {
        let tree = Document::whole(text)
            .parse(&ParseOptions::default())
            .ok()
            .map(|parsed| parsed.root);
        let node = tree
            .as_ref()
            .and_then(|root| keys.iter().try_fold(root, |node, key| node.get(key)));
        Flaw::Shape(problem, node.map_or(1, |node| node.at.line))
    };
    let entries = |value: &Value, keys: &[&str], problem| match value {
        Value::Map(map) => Ok(map.snapshot()),
        Value::Nil => Ok(Vec::new()),
        _ => Err(wrong(keys, problem)),
    };
    // Go matches the names of fields in any case.
    let field = |entries: &[(weir_template::Text, Value)], name: &str| {
        let found = entries
            .iter()
            .rfind(|(key, _)| key.eq_ignore_ascii_case(name.as_bytes()));
        found.map(|(_, value)| value.clone()).unwrap_or_default()
    };
    let scalar = |value: &Value, keys: &[&str], problem| {
        scalar_text(value).ok_or_else(|| wrong(keys, problem))
    };

    let top = entries(
        &root,
        &[],
        "the output is not a mapping, so it is no manifest",
    )?;
    let metadata = entries(
        &field(&top, "metadata"),
        &["metadata"],
        "the output's `metadata` is not a mapping",
    )?;
    let mut annotations = BTreeMap::new();
    let listed = field(&metadata, "annotations");
    for (key, value) in entries(
        &listed,
        &["metadata", "annotations"],
        "the output's `annotations` are not a mapping",
    )? {
        let key = key.to_str().into_owned();
        let value = scalar(
            &value,
            &["metadata", "annotations", &key],
            "an annotation in the output is not text",
        )?;
        annotations.insert(key, value);
    }
    Ok(Manifest {
        path: path.to_owned(),
        api_version: scalar(
            &field(&top, "apiVersion"),
            &["apiVersion"],
            "the output's `apiVersion` is not text",
        )?,
        kind: scalar(
            &field(&top, "kind"),
            &["kind"],
            "the output's `kind` is not text",
        )?,
        name: scalar(
            &field(&metadata, "name"),
            &["metadata", "name"],
            "the output's `name` is not text",
        )?,
        annotations,
        origins: Vec::new(),
        text: document.clone(),
    })
}
