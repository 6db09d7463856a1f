//! From a chart and values to manifests, as Helm renders them.

mod capabilities;
mod coalesce;
mod context;
mod error;
mod manifests;
mod parsed;
mod print;
mod scope;
mod secrets;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weir_template::{Cause, Host, Limits, Map, MapKind, Output, Run, Template, Value};

pub use self::capabilities::{Capabilities, KubeVersion};
use self::coalesce::Nulls;
use self::context::TEMPLATES;
pub use self::error::RenderError;
pub use self::manifests::{Hook, HookEvent, Manifest, install_rank};
use self::parsed::Parsed;
pub use self::print::PrintOptions;
use self::scope::Scope;
use self::secrets::Watchful;
use crate::chart::{Chart, File, SCHEMA_FILE};
use crate::metadata::Metadata;
use crate::values::Values;

const NOTES: &str = "NOTES.txt";
const LONGEST_RELEASE_NAME: usize = 53;

type Result<T> = std::result::Result<T, RenderError>;

/// A chart that is parsed once, and can be rendered many times, on any threads.
pub struct Renderer {
    chart: Chart,
    parsed: Parsed,
}

/// `.Release`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// Its revision, from 1.
    pub revision: i64,
    /// Whether this is an upgrade, and no install.
    pub is_upgrade: bool,
}

/// What a render depends on, beside the chart and the [`Host`].
#[derive(Clone, Debug, Default)]
pub struct RenderOptions {
    /// The release.
    pub release: Release,
    /// What the user gives.
    pub values: Values,
    /// The part of `values` that came from Secrets. Errors mask it.
    pub secret_values: Values,
    /// The cluster.
    pub capabilities: Capabilities,
    /// Whether `values.schema.json` is left unread.
    pub skip_schema_validation: bool,
    /// Whether to fill [`Manifest::origins`].
    pub with_origins: bool,
    /// What the templates may use.
    pub limits: Limits,
}

/// The result of a render.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rendered {
    /// The files under `crds/` of each chart that is switched on, with the chart's path.
    pub crds: Vec<File>,
    /// In the order of an install.
    pub manifests: Vec<Manifest>,
    /// In the same order, and not yet by weight.
    pub hooks: Vec<Hook>,
    /// Hooks with an event that Helm does not know. It drops them, unless a post-renderer steps in.
    pub unknown_hooks: Vec<Manifest>,
    /// What the root chart's `NOTES.txt` printed.
    pub notes: String,
    /// The root chart's, as Helm stores it: with the enabled dependencies, under their aliases.
    pub metadata: Metadata,
}

impl Default for Release {
    fn default() -> Self {
        Self {
            name: "release-name".to_owned(),
            namespace: "default".to_owned(),
            revision: 1,
            is_upgrade: false,
        }
    }
}

impl Release {
    /// The name that a template such as `app-{{ randAlpha 4 | lower }}` gives.
    pub fn name_from(template: &str, host: &dyn Host) -> Result<String> {
        const FILE: &str = "nameTemplate";
        let mut run = Run::new(
            host,
            Limits {
                memory: 1 << 20,
                output: 1 << 10,
                ..Limits::default()
            },
        );
        run.add(FILE, &Template::parse(template.to_owned().into(), FILE)?)?;
        Ok(String::from_utf8_lossy(&run.execute(FILE, Value::Nil)?.text).into_owned())
    }
}

impl Renderer {
    /// Nothing is parsed yet: a subchart that stays switched off never is.
    pub fn new(chart: Chart) -> Self {
        Self {
            parsed: Parsed::new(&chart, None),
            chart,
        }
    }

    /// The chart.
    pub fn chart(&self) -> &Chart {
        &self.chart
    }

    /// What the Helm client checks before it renders, and helm-controller does not.
    pub fn check_installable(&self) -> Result<()> {
        let Chart {
            metadata,
            subcharts,
            ..
        } = &self.chart;
        let held: std::collections::HashSet<_> =
            subcharts.iter().map(|it| &it.metadata.name).collect();
        let missing = metadata
            .dependencies
            .iter()
            .map(|it| &it.name)
            .filter(|name| !held.contains(name));
        match missing.cloned().collect::<Vec<_>>() {
            _ if !matches!(&*metadata.api_version, "v1" | "v2") => {
                Err(RenderError::ApiVersion(metadata.api_version.clone()))
            }
            _ if metadata.is_library() => Err(RenderError::Library),
            missing if missing.is_empty() => Ok(()),
            missing => Err(RenderError::MissingDependencies(missing)),
        }
    }

    /// [`Rendered::crds`], for which no template is run.
    pub fn crds(&self, values: &Values) -> Result<Vec<File>> {
        let mut run = Run::new(&weir_template::Offline, Limits::default());
        let root = Scope::resolve(&self.chart, &self.parsed, &values.to_map(), &mut run)?;
        crds_of(&root, root.name, &mut run)
    }

    /// The defaults as Helm stores them: with those of the dependencies that `values` switch on.
    /// `None` if they are the chart's own.
    pub fn defaults(&self, values: &Values) -> Result<Option<Values>> {
        if self.chart.metadata.dependencies.is_empty() {
            return Ok(None);
        }
        let mut run = Run::new(&weir_template::Offline, Limits::default());
        let root = Scope::resolve(&self.chart, &self.parsed, &values.to_map(), &mut run)?;
        Ok(
            match weir_template::Value::from(root.defaults()?).to_json() {
                serde_json::Value::Object(fields) => Some(Values::from_json(fields)),
                _ => None,
            },
        )
    }

    /// Renders the chart. After a template's error it is rendered once more, to trace the cause.
    pub fn render(&self, options: &RenderOptions, host: &dyn Host) -> Result<Rendered> {
        check_release_name(&options.release.name)?;
        let host = Watchful {
            host,
            seen: Default::default(),
        };
        let mut error = match self.attempt(options, &host, options.with_origins) {
            Err(RenderError::Template(error)) => error,
            other => return other,
        };
        let can_tell_more = !options.with_origins && !matches!(error.cause, Cause::Limit(_));
        if can_tell_more
            && let Err(RenderError::Template(traced)) = self.attempt(options, &host, true)
            && !matches!(traced.cause, Cause::Limit(_))
        {
            error = traced;
        }
        secrets::mask(&mut error, &options.secret_values, host.seen.into_inner());
        Err(error.into())
    }

    fn attempt(
        &self,
        options: &RenderOptions,
        host: &dyn Host,
        is_traced: bool,
    ) -> Result<Rendered> {
        let mut run = Run::new(host, options.limits);
        let values = options.values.to_map();
        let root = Scope::resolve(&self.chart, &self.parsed, &values, &mut run)?;
        coalesce::add_defaults(&root, &values, Nulls::Delete, "")?;
        if !options.skip_schema_validation {
            check_schemas(&root, &values, root.name, "", &mut run)?;
        }
        let (required, found) = (
            &self.chart.metadata.kube_version,
            &options.capabilities.kube_version,
        );
        if !required.is_empty() && !scope::meets(&found.plain(), required) {
            return Err(RenderError::KubeVersion {
                required: required.clone(),
                found: found.written.clone(),
            });
        }
        if is_traced {
            run.trace(".Values", &values.clone().into());
        }
        let mut plan = Plan {
            release: context::release(&options.release),
            capabilities: options.capabilities.to_value(),
            templates: BTreeMap::new(),
        };
        plan.add(&root, root.name, &values, &mut run)?;
        let mut rendered = Rendered {
            crds: crds_of(&root, root.name, &mut run)?,
            metadata: root.stored_metadata(),
            ..Rendered::default()
        };
        let (notes, mut documents) = (format!("{}/{TEMPLATES}{NOTES}", root.name), Vec::new());
        for (path, output) in plan.execute(&mut run)? {
            if *path == notes {
                rendered.notes = String::from_utf8_lossy(&output.text).into_owned();
            } else if !path.ends_with(NOTES) {
                for manifest in manifests::read(path, output) {
                    let manifest = manifest?;
                    run.count(manifest.bytes_beside_text())?;
                    documents.push(manifest);
                }
            }
        }
        manifests::sort_for_install(&mut documents);
        for manifest in documents {
            match manifest
                .annotations
                .get(HookEvent::ANNOTATION)
                .map(|names| HookEvent::parse_list(names))
            {
                None => rendered.manifests.push(manifest),
                Some(Some(events)) => rendered.hooks.push(Hook { events, manifest }),
                Some(None) => rendered.unknown_hooks.push(manifest),
            }
        }
        Ok(rendered)
    }
}

fn check_release_name(name: &str) -> Result<()> {
    let is_label = |label: &str| {
        let is_allowed =
            |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        !label.is_empty() && label.bytes().all(is_allowed) && label.trim_matches('-') == label
    };
    match name.len() <= LONGEST_RELEASE_NAME && name.split('.').all(is_label) {
        true => Ok(()),
        false => Err(RenderError::ReleaseName(name.to_owned())),
    }
}

fn values_of(subchart: &Scope<'_>, values: &Map) -> Map {
    match values.get(subchart.name) {
        Some(Value::Map(own)) => own,
        _ => Map::default(),
    }
}

/// `folder` is the chart's path, and `prefix` that of its values.
fn check_schemas(
    scope: &Scope<'_>,
    values: &Map,
    folder: &str,
    prefix: &str,
    run: &mut Run<'_>,
) -> Result<()> {
    if let Some(schema) = &scope.parsed.schema {
        run.count(schema.bytes())?;
        weir_template::check_limits()?;
        let values = Value::from(values.clone()).to_json();
        let checked = schema
            .get()
            .and_then(|schema| schema.check(&values, prefix.trim_start_matches('.')));
        checked.map_err(|error| RenderError::Schema(format!("{folder}/{SCHEMA_FILE}"), error))?;
    }
    scope.subcharts.iter().try_for_each(|it| {
        check_schemas(
            it,
            &values_of(it, values),
            &format!("{folder}/charts/{}", it.name),
            &format!("{prefix}.{}", it.name),
            run,
        )
    })
}

fn crds_of(scope: &Scope<'_>, folder: &str, run: &mut Run<'_>) -> Result<Vec<File>> {
    let is_manifest = |path: &str| {
        let extension = path.rsplit_once('.').map(|(_, end)| end.to_lowercase());
        matches!(extension.as_deref(), Some("yaml" | "yml" | "json"))
    };
    let mut crds = Vec::new();
    for File { path, data } in &scope.chart.files {
        if path.starts_with("crds/") && is_manifest(path) {
            run.count(data.len())?;
            crds.push(File {
                path: format!("{folder}/{path}"),
                data: data.clone(),
            });
        }
    }
    for subchart in &scope.subcharts {
        crds.extend(crds_of(
            subchart,
            &format!("{folder}/charts/{}", subchart.name),
            run,
        )?);
    }
    Ok(crds)
}

/// The templates of all charts, by their path.
struct Plan<'a> {
    release: Value,
    capabilities: Value,
    templates: BTreeMap<String, Planned<'a>>,
}

struct Planned<'a> {
    scope: &'a Scope<'a>,
    /// Among the chart's files.
    index: usize,
    dot: Map,
}

fn is_partial(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .is_some_and(|name| name.starts_with('_'))
}

impl<'a> Plan<'a> {
    /// Returns the chart's dot.
    fn add(
        &mut self,
        scope: &'a Scope<'a>,
        folder: &str,
        values: &Map,
        run: &mut Run<'_>,
    ) -> Result<Map> {
        let subcharts = Map::default();
        let dot = Map::from_iter([
            ("Chart", context::chart(scope, !folder.contains('/'))),
            ("Files", context::files(scope)),
            ("Release", self.release.clone()),
            ("Capabilities", self.capabilities.clone()),
            ("Values", values.as_kind(MapKind::Values).into()),
            ("Subcharts", subcharts.clone().into()),
        ]);
        for (index, File { path, .. }) in scope.chart.files.iter().enumerate() {
            run.count(256 + folder.len() + path.len())?;
            if path.starts_with(TEMPLATES)
                && (is_partial(path) || !scope.chart.metadata.is_library())
            {
                self.templates.insert(
                    format!("{folder}/{path}"),
                    Planned {
                        scope,
                        index,
                        dot: dot.clone(),
                    },
                );
            }
        }
        for subchart in &scope.subcharts {
            let folder = format!("{folder}/charts/{}", subchart.name);
            subcharts.insert(
                subchart.name,
                self.add(subchart, &folder, &values_of(subchart, values), run)?,
            );
        }
        Ok(dot)
    }

    /// Helm parses and runs the deepest files first, and then in reverse order. So the definition
    /// that wins is the root's, and a file sees what those before it have `set`.
    fn execute(&self, run: &mut Run<'_>) -> Result<BTreeMap<&String, Output>> {
        let mut ordered: Vec<_> = self.templates.iter().rev().collect();
        ordered.sort_by_cached_key(|(path, _)| Reverse(path.matches('/').count()));
        for (path, Planned { scope, index, .. }) in &ordered {
            run.add(
                path,
                scope
                    .parsed
                    .template(*index, &scope.chart.files[*index], path)?,
            )?;
        }
        let mut outputs = BTreeMap::new();
        for (path, Planned { scope, index, dot }) in
            ordered.into_iter().filter(|(path, _)| !is_partial(path))
        {
            let folder = &path[..path.len() - scope.chart.files[*index].path.len()];
            let template = Map::from_iter([
                ("Name", path.as_str().into()),
                ("BasePath", format!("{folder}templates").into()),
            ]);
            dot.insert("Template", template.as_kind(MapKind::Values));
            outputs.insert(
                path,
                run.execute(path, dot.as_kind(MapKind::Values).into())?,
            );
        }
        Ok(outputs)
    }
}
