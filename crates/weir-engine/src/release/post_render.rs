//! From what a chart rendered to what its release stores and applies.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use serde_json::Value as Json;
use weir_api::{HelmReleaseSpec, PostRenderStrategy};
use weir_build::{CommonMetadata, Options, PostRendered, PostRenderer, WarningKind};
use weir_chart::{File, HookEvent, Manifest, Rendered, install_rank};
use weir_object::Identity;
use weir_release::{Hook, ManifestError, parse_manifest};
use weir_yaml::{KeyOrder, Node};

/// The label that names the HelmRelease of an object.
pub const ORIGIN_NAME: &str = "helm.toolkit.fluxcd.io/name";
/// The label with that HelmRelease's namespace.
pub const ORIGIN_NAMESPACE: &str = "helm.toolkit.fluxcd.io/namespace";

/// The HelmRelease whose chart was rendered.
#[derive(Clone, Copy)]
pub struct PostRender<'a> {
    /// Its spec.
    pub spec: &'a HelmReleaseSpec,
    /// Its own name.
    pub name: &'a str,
    /// Its own namespace.
    pub namespace: &'a str,
    /// `spec.postRenderStrategy`, or the controller's default.
    pub strategy: PostRenderStrategy,
}

/// A revision that is ready to be stored and applied. All but its warnings may hold secrets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prepared {
    /// For the record.
    pub manifest: String,
    /// In the order of an install, and not yet by weight.
    pub hooks: Vec<Hook>,
    /// What [`parse_manifest`] gives for `manifest`. Two of them may be the same object.
    pub objects: Vec<Json>,
    /// The definitions in `crds/`, with the origin labels.
    pub crds: Vec<Json>,
    /// What the chart's `NOTES.txt` printed.
    pub notes: String,
    /// What the author of the release should know.
    pub warnings: Vec<String>,
}

/// Why a render cannot be released. It names objects and their keys, and quotes no value.
#[derive(Debug, thiserror::Error)]
pub enum PostRenderError {
    /// A post-renderer fails, or cannot read what the chart printed.
    #[error("error while running post render: {0}")]
    Kustomize(#[from] weir_build::Error),
    /// A hook leaves its name to the server, and is to be post-rendered.
    #[error(
        "error while running post render: the hook in {0} has only a `generateName`; name it, or set `postRenderStrategy: nohooks`"
    )]
    NamelessHook(String),
    /// The post-renderers are not what their schema promises.
    #[error("spec.postRenderers cannot be read: {0}")]
    Spec(#[from] serde_json::Error),
    /// An object is incomplete.
    #[error("unable to build kubernetes objects from release manifest: {0}")]
    Manifest(#[from] ManifestError),
    /// A file of `crds/` holds no objects.
    #[error("failed to parse CustomResourceDefinitions from {path}: {problem}")]
    Crds {
        /// The file.
        path: String,
        /// What is wrong.
        problem: String,
    },
}

/// Runs each of `postRenderers`, sets `commonMetadata` and the origin labels, and then tells hooks
/// from other objects by the annotations that they have by then.
pub fn post_render(
    rendered: Rendered,
    options: &PostRender<'_>,
) -> Result<Prepared, PostRenderError> {
    let ordinary: Vec<_> = rendered.manifests.iter().collect();
    let hooks: Vec<_> = rendered.hooks.iter().map(|hook| &hook.manifest).collect();
    let is_nameless = |it: &&&Manifest| it.name.is_empty() && text_of(it).contains("generateName");
    if options.strategy != PostRenderStrategy::NoHooks
        && let Some(hook) = hooks.iter().find(is_nameless)
    {
        return Err(PostRenderError::NamelessHook(hook.path.clone()));
    }
    let mut documents = Vec::new();
    let passed = match options.strategy {
        PostRenderStrategy::Combined => {
            let unknown = rendered.unknown_hooks.iter().collect();
            options.pass(&[ordinary, hooks, unknown].concat())?
        }
        PostRenderStrategy::Separate if ordinary.is_empty() || hooks.is_empty() => {
            options.pass(&[ordinary, hooks].concat())?
        }
        PostRenderStrategy::Separate => joined(options.pass(&ordinary)?, options.pass(&hooks)?),
        PostRenderStrategy::NoHooks => {
            documents.extend(hooks.into_iter().map(Document::untouched));
            options.pass(&ordinary)?
        }
    };
    documents.extend(
        passed
            .objects
            .iter()
            .map(|(path, node)| Document::printed(path, node)),
    );
    documents.sort_by_cached_key(|it| (install_rank(it.kind), it.kind, it.path));

    let mut prepared = Prepared {
        warnings: passed.warnings.iter().map(ToString::to_string).collect(),
        ..Prepared::default()
    };
    let mut namesakes = Namesakes::default();
    for document in documents {
        namesakes.see(
            &document,
            options.spec.target_namespace(options.namespace),
            &mut prepared.warnings,
        );
        prepared.add(document);
    }
    prepared.objects = parse_manifest(&prepared.manifest)?;
    prepared.crds = definitions(&rendered.crds, options, &mut prepared.warnings)?;
    prepared.notes = rendered.notes;
    Ok(prepared)
}

impl PostRender<'_> {
    fn origin_labels(&self) -> [(String, String); 2] {
        [(ORIGIN_NAME, self.name), (ORIGIN_NAMESPACE, self.namespace)]
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
    }

    /// The post-renderers, and the labels and annotations that follow them.
    pub fn steps(&self) -> Result<(Vec<Option<PostRenderer>>, CommonMetadata), PostRenderError> {
        let renderers = (self.spec.post_renderers.iter().flatten())
            .map(|renderer| serde_json::from_value(serde_json::to_value(&renderer.kustomize)?))
            .collect::<Result<Vec<Option<PostRenderer>>, _>>()?;
        let common = self.spec.common_metadata.clone().unwrap_or_default();
        let mut metadata = CommonMetadata {
            labels: common.labels,
            annotations: common.annotations,
        };
        metadata.labels.extend(self.origin_labels());
        Ok((renderers, metadata))
    }

    fn pass<'a>(&self, manifests: &[&'a Manifest]) -> Result<PostRendered<'a>, PostRenderError> {
        let (renderers, metadata) = self.steps()?;
        let documents: Vec<_> = manifests
            .iter()
            .map(|it| (&*it.path, text_of(it)))
            .collect();
        Ok(weir_build::post_render(
            &documents,
            &renderers,
            &metadata,
            &Options::default(),
        )?)
    }
}

/// A render has only UTF-8.
fn text_of(manifest: &Manifest) -> &str {
    str::from_utf8(&manifest.text).unwrap_or_default()
}

/// A patch is meant for the objects of one pass as a rule, so only one that misses both is news.
fn joined<'a>(mut first: PostRendered<'a>, second: PostRendered<'a>) -> PostRendered<'a> {
    let is_miss = |kind: &WarningKind| matches!(kind, WarningKind::UnmatchedTarget { .. });
    (first.warnings).retain(|it| !is_miss(&it.kind) || second.warnings.contains(it));
    first
        .warnings
        .extend(second.warnings.into_iter().filter(|it| !is_miss(&it.kind)));
    first.warnings.sort();
    first.warnings.dedup();
    first.objects.extend(second.objects);
    first
}

/// One document in its final form.
struct Document<'a> {
    path: &'a str,
    text: String,
    kind: &'a str,
    name: &'a str,
    /// Unknown for a hook that is left untouched.
    identity: Option<Identity<'a>>,
    /// Only a hook has them.
    hook_annotations: Option<Cow<'a, BTreeMap<String, String>>>,
}

impl<'a> Document<'a> {
    fn untouched(hook: &'a Manifest) -> Self {
        Self {
            path: &hook.path,
            text: text_of(hook).to_owned(),
            kind: &hook.kind,
            name: &hook.name,
            identity: None,
            hook_annotations: Some(Cow::Borrowed(&hook.annotations)),
        }
    }

    fn printed(path: &'a str, node: &'a Node) -> Self {
        let identity = Identity::of(node);
        let annotations = node.lookup(&["metadata", "annotations"]);
        let hook_annotations = annotations.filter(|it| it.get(HookEvent::ANNOTATION).is_some());
        let pair = |entry: &weir_yaml::Entry| {
            (entry.key.text().to_string(), entry.value.text().to_string())
        };
        Self {
            path,
            text: weir_yaml::print(node, KeyOrder::Sorted),
            kind: identity.kind,
            name: identity.name,
            identity: Some(identity),
            hook_annotations: hook_annotations
                .map(|it| Cow::Owned(it.entries().iter().map(pair).collect())),
        }
    }
}

/// Finds objects that a chart renders twice. Helm accepts that, and helm-controller does not.
#[derive(Default)]
struct Namesakes<'a>(HashMap<Identity<'a>, (&'a str, bool)>);

impl<'a> Namesakes<'a> {
    fn see(
        &mut self,
        document: &Document<'a>,
        default_namespace: &'a str,
        warnings: &mut Vec<String>,
    ) {
        let Some(identity) = document.identity else {
            return;
        };
        let namespace = match identity.namespace {
            "" => default_namespace,
            own => own,
        };
        let (path, is_hook) = (document.path, document.hook_annotations.is_some());
        let key = Identity {
            version: "",
            namespace,
            ..identity
        };
        if let Some((first, was_hook)) = self.0.insert(key, (path, is_hook)) {
            let outcome = match (was_hook, is_hook) {
                (false, false) => "the later one wins",
                (true, true) => "each hook replaces the other",
                _ => "one is a hook, which replaces the other when it runs",
            };
            warnings.push(format!(
                "{identity} is rendered by both {first} and {path}; {outcome}"
            ));
        }
    }
}

impl Prepared {
    fn add(
        &mut self,
        Document {
            path,
            text,
            kind,
            name,
            hook_annotations,
            ..
        }: Document<'_>,
    ) {
        let Some(annotations) = hook_annotations else {
            // A file's name may hold a line break.
            let source = path.replace(|c: char| c.is_control() || c.is_whitespace(), " ");
            self.manifest
                .extend(["---\n# Source: ", &source, "\n", &text, "\n"]);
            return;
        };
        let events = annotations.get(HookEvent::ANNOTATION);
        // Helm drops a hook with an event that it does not know.
        if let Some(events) = events.and_then(|names| HookEvent::parse_list(names)) {
            self.hooks.push(Hook {
                name: name.to_owned(),
                kind: kind.to_owned(),
                path: path.to_owned(),
                manifest: text,
                events,
                ..Hook::from_annotations(&annotations)
            });
        }
    }
}

/// The definitions in the files of `crds/`, with the origin labels.
pub fn definitions(
    files: &[File],
    options: &PostRender<'_>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Json>, PostRenderError> {
    let mut crds = Vec::new();
    for File { path, data } in files {
        let failed = |problem| PostRenderError::Crds {
            path: path.clone(),
            problem,
        };
        let text = weir_yaml::decode(data, Default::default())
            .map_err(|error| failed(error.to_string()))?;
        for mut object in parse_manifest(&text).map_err(|error| failed(error.to_string()))? {
            let text = |field| object[field].as_str().unwrap_or_default();
            let (api_version, kind) = (text("apiVersion"), text("kind"));
            if kind != "CustomResourceDefinition"
                || !api_version.starts_with("apiextensions.k8s.io/")
            {
                let warning = format!(
                    "the {kind} in {path} is left out, since crds/ is only for CustomResourceDefinitions"
                );
                warnings.push(warning);
                continue;
            }
            let metadata = object.get_mut("metadata").and_then(Json::as_object_mut);
            let metadata =
                metadata.ok_or_else(|| failed("a definition has no `metadata`".to_owned()))?;
            let mut labels = match metadata.remove("labels") {
                Some(Json::Object(labels)) => labels,
                None | Some(Json::Null) => Default::default(),
                Some(_) => {
                    return Err(failed(
                        "a definition's `labels` are not a mapping".to_owned(),
                    ));
                }
            };
            labels.extend(
                options
                    .origin_labels()
                    .map(|(key, value)| (key, value.into())),
            );
            metadata.insert("labels".to_owned(), labels.into());
            crds.push(object);
        }
    }
    Ok(crds)
}
