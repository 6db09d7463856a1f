//! Renders a chart, as kustomize has `helm template` do, but through the build's own reads.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value as Json;
use weir_chart::{
    Chart, FileKind, Host, PrintOptions, Release, RenderError, RenderLimits, RenderOptions,
    Rendered, Renderer, Values,
};
use weir_object::Schemas;
use weir_yaml::{Dialect, Location, Node};

use super::Pass;
use crate::fault::{Cause, Fault, Result, require};
use crate::files::{Event, Files, Site, manifest};
use crate::helm_config::{HelmChart, HelmGlobals};
use crate::inputs::{ChartReference, EntryKind, Read};
use crate::origin::Origin;
use crate::remote;
use crate::resource::Resource;
use crate::settings::Text;
use crate::warning::WarningKind;

/// It keeps `namespace` away from an object, since the chart was told of that.
pub(crate) const GENERATED: &str = "internal.config.kubernetes.io/helm-generated";
/// A render first borrows only this much, which is enough for nearly every chart.
const USUAL_BYTES: usize = 32 << 20;

pub(crate) fn run(
    pass: &mut Pass<'_>,
    chart: &HelmChart,
    globals: &HelmGlobals,
    origin: Option<Arc<Origin>>,
) -> Result<()> {
    let (files, at) = (pass.files, pass.at);
    let host = files.helm().ok_or_else(|| Cause::HelmDisabled.at(at))?;
    require(!chart.name.is_empty(), at, "a chart needs a `name`")?;
    files.note(|| Event::Uncacheable);
    let host = Observed {
        host,
        is_unrepeatable: Cell::new(false),
    };
    let failed = |error: RenderError| Cause::Chart(error.to_string().replace("\n  ", "; ")).at(at);

    let renderer = Renderer::new(load(pass, chart, globals)?);
    renderer.check_installable().map_err(failed)?;
    let mut options = RenderOptions {
        values: values(pass, chart, renderer.chart())?,
        ..RenderOptions::default()
    };
    match (&*chart.release_name, &*chart.name_template) {
        ("", "") => {}
        ("", template) => {
            options.release.name = Release::name_from(template, &host).map_err(failed)?
        }
        (name, "") => name.clone_into(&mut options.release.name),
        _ => {
            return Err(Cause::Invalid(
                "a chart takes a `releaseName` or a `nameTemplate`, not both",
            )
            .at(at));
        }
    }
    if !chart.namespace.is_empty() {
        options.release.namespace.clone_from(&chart.namespace);
    }
    if !chart.kube_version.is_empty() {
        options.capabilities.kube_version = chart.kube_version.parse().map_err(failed)?;
    }
    options.capabilities.api_versions.extend(
        chart
            .api_versions
            .iter()
            .flat_map(|it| it.split(','))
            .map(str::to_owned),
    );

    let shown = PrintOptions {
        include_crds: chart.include_crds,
        no_hooks: chart.skip_hooks,
        skip_tests: chart.skip_tests,
        show_only: &[],
    };
    let pieces = render(files, &renderer, options, &host, at)?
        .and_then(|it| it.print(shown))
        .map_err(failed)?;
    if host.is_unrepeatable.get() {
        files.record(Read::Chance);
        files.warn(
            at,
            WarningKind::Unrepeatable,
            "the chart uses the time or random values, so the next build may differ",
        );
    }
    files.meter.spend(
        2 * pieces.iter().map(|piece| piece.len()).sum::<usize>(),
        at,
    )?;
    let (output, start) = (
        pieces.concat(),
        files.register(&format!("the output of the chart {}", chart.name)),
    );
    let objects = manifest::objects(files, &weir_yaml::decode(&output, start.file)?, start);
    for node in objects.map_err(|fault| fault.included_from(at))? {
        if Schemas::defined_by(&node).is_some() {
            pass.types.crds.see(&node);
        }
        let mut resource = Resource::new(node, origin.clone());
        resource.set_metadata("annotations", GENERATED, "true", at);
        if files.options.trace {
            resource.note(files, "HelmChartInflationGenerator", at);
        }
        resource.account(&files.meter)?;
        pass.resources.push(resource, pass.types)?;
    }
    Ok(())
}

/// Renders within memory that is borrowed from the build's budget.
fn render(
    files: &Files<'_>,
    renderer: &Renderer,
    mut options: RenderOptions,
    host: &dyn Host,
    at: Location,
) -> Result<std::result::Result<Rendered, RenderError>> {
    let most = RenderLimits::default()
        .memory
        .min(files.options.limits.memory_bytes / 2);
    let mut bytes = USUAL_BYTES.min(most);
    loop {
        let _room = files.meter.borrow(bytes, at)?;
        (options.limits.memory, options.limits.output) = (bytes - bytes / 4, bytes / 4);
        match renderer.render(&options, host) {
            Err(error) if error.is_too_large() && bytes < most => bytes = most,
            outcome => return Ok(outcome),
        }
    }
}

/// A folder under `chartHome` comes first. kustomize would pull into it, but a build writes nothing.
fn load(pass: &Pass<'_>, chart: &HelmChart, globals: &HelmGlobals) -> Result<Chart> {
    let (files, at, limits) = (pass.files, pass.at, weir_chart::Limits::default());
    let mut home = pass.directory.join(if globals.chart_home.is_empty() {
        "charts"
    } else {
        &globals.chart_home
    });
    if !chart.version.is_empty() && !chart.repo.is_empty() {
        home = home.join(&format!("{}-{}", chart.name, chart.version));
    }
    let folder = home.join(&chart.name);
    let (name, loaded) = match files.find(&folder, at)? {
        Some((root, EntryKind::Directory)) => {
            let tree = Folder {
                pass,
                root,
                fault: RefCell::new(None),
            };
            let loaded = Chart::from_files(&tree, "", limits);
            // A fault counts only if the loading ended there, and no rule left that file out.
            if let (Err(weir_chart::LoadError::Unreadable { .. }), Some(fault)) =
                (&loaded, tree.fault.take())
            {
                return Err(fault);
            }
            (files.name(&folder), loaded)
        }
        _ if chart.repo.is_empty() => return Err(Cause::NotFound(files.name(&folder)).at(at)),
        _ => {
            let version = if chart.version.is_empty() && chart.devel {
                ">0.0.0-0"
            } else {
                &chart.version
            };
            let reference = ChartReference {
                repository: chart.repo.clone(),
                name: chart.name.clone(),
                version: version.to_owned(),
            };
            let name = format!(
                "{}/{}",
                remote::redacted(&chart.repo).trim_end_matches('/'),
                chart.name
            );
            let package = files
                .pull_chart(reference)
                .map_err(|error| Cause::Unreadable(name.clone(), error).at(at))?;
            let room = files.meter.borrow(
                package
                    .len()
                    .saturating_mul(1000)
                    .min(limits.unpacked as usize),
                at,
            )?;
            let loaded = Chart::from_package(&package, limits);
            drop(room);
            files
                .meter
                .spend(loaded.as_ref().map_or(0, Chart::bytes), at)?;
            (name, loaded)
        }
    };
    loaded.map_err(|error| Cause::Chart(format!("`{name}`: {error}")).at(at))
}

/// Without a `valuesFile`, kustomize gives the chart its own `values.yaml` as the user's.
fn values(pass: &Pass<'_>, chart: &HelmChart, loaded: &Chart) -> Result<Values> {
    let files = pass.files;
    let read = |path: &Text| {
        files
            .load(pass.directory, path, path.at)
            .map(|source| (source.bytes, source.start))
    };
    let base = || match loaded.file("values.yaml") {
        _ if !chart.values_file.is_empty() => read(&chart.values_file),
        Some(bytes) => Ok((
            bytes.to_vec(),
            files.register(&format!("{}/values.yaml", chart.name)),
        )),
        None => Err(
            Cause::Invalid("the chart has no values.yaml, so it needs a `valuesFile`").at(pass.at),
        ),
    };
    let parse = |(bytes, start): (Vec<u8>, Location)| {
        Values::parse(&bytes).map_err(|error| match error {
            weir_chart::ValuesError::Yaml(error) => Cause::Yaml(error.problem).at(Location {
                line: error.at.line,
                ..start
            }),
            other => Cause::Chart(other.to_string()).at(start),
        })
    };
    let (inline, mode) = (&chart.values_inline, &chart.values_merge);
    let rule = "`valuesMerge` must be `merge`, `override` or `replace`";
    require(
        matches!(mode.as_str(), "" | "merge" | "override" | "replace"),
        mode.at,
        rule,
    )?;
    let mut values = match (inline.fields(), mode.as_str()) {
        (fields, _) if fields.is_empty() => parse(base()?)?,
        (fields, "replace") => Values::from_json(fields),
        (fields, mode) => {
            let ((bytes, start), own) =
                (base()?, Node::from_json(&fields.into()).located(inline.at));
            let text = weir_yaml::decode(&bytes, start.file)?;
            let file =
                weir_yaml::parse_first(&text, &files.parse_options(start, Dialect::Manifest))?;
            let (below, above) = if mode == "merge" {
                (&own, &file)
            } else {
                (&file, &own)
            };
            let limits = files.options.limits.yaml;
            let merged = weir_patch::strategic_merge(
                below,
                above,
                pass.types.for_merging(),
                limits,
                &mut Vec::new(),
            )?;
            match merged.map(|node| node.to_json()) {
                Some(Json::Object(fields)) => Values::from_json(fields),
                _ => Values::default(),
            }
        }
    };
    for path in &chart.additional_values_files {
        values.merge(parse(read(path)?)?);
    }
    Ok(values)
}

/// Notes whether a chart asks for what no later build would get again.
struct Observed<'a> {
    host: &'a dyn Host,
    is_unrepeatable: Cell<bool>,
}

/// `lookup` finds nothing, as in `helm template`.
impl Host for Observed<'_> {
    fn now(&self) -> SystemTime {
        self.is_unrepeatable.set(true);
        self.host.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) -> std::result::Result<(), String> {
        self.is_unrepeatable.set(true);
        self.host.fill_random(bytes)
    }
}

/// A chart's folder among the build's files.
struct Folder<'a> {
    pass: &'a Pass<'a>,
    root: Site,
    /// The latest failure, which a chart's reader could pass on only as text.
    fault: RefCell<Option<Box<Fault>>>,
}

impl Folder<'_> {
    fn ask<T>(&self, question: impl FnOnce(&Files<'_>) -> Result<T>) -> io::Result<T> {
        question(self.pass.files).map_err(|fault| {
            self.fault.replace(Some(fault));
            io::ErrorKind::Other.into()
        })
    }
}

impl weir_chart::Files for Folder<'_> {
    fn kind(&self, path: &str) -> io::Result<Option<FileKind>> {
        self.ask(|files| {
            Ok(files
                .find(&self.root.join(path), self.pass.at)?
                .map(|(site, kind)| match kind {
                    EntryKind::Directory => FileKind::Folder,
                    EntryKind::File => FileKind::File {
                        size: files.size(&site).unwrap_or(0) as u64,
                    },
                }))
        })
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.ask(|files| {
            let directory = files.directory(&self.root.join(path), self.pass.at)?;
            Ok(files
                .list(&directory)?
                .into_iter()
                .map(|entry| entry.path)
                .chain(files.links(&directory)?)
                .collect())
        })
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let Pass { directory, at, .. } = self.pass;
        self.ask(|files| {
            Ok(files
                .read(
                    directory,
                    &files.existing(&self.root.join(path), *at)?.0,
                    *at,
                )?
                .bytes)
        })
    }
}
