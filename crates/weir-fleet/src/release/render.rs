//! Renders one release, and tells a fault from what only its cluster could supply.

use std::collections::HashSet;
use std::sync::Arc;

use weir_build::{Mask, Place};
use weir_chart::{
    Capabilities, Chart, Manifest, RenderError, RenderOptions, Rendered, SchemaError, Values,
};
use weir_engine::ReleaseRef;
use weir_engine::release::LoadedChart;
use weir_engine::release::post_render::definitions;
use weir_engine::release::values::Composed;
use weir_object::spelling::suggestion;

use weir_yaml::Node;

use super::chance::Seeded;
use super::unread::{suspects, without};
use super::{Inputs, Release};
use crate::built::Built;
use crate::fetch::{Fetcher, Miss};
use crate::options::Options;
use crate::origins::{Origins, steps};
use crate::outcome::Outcome;
use crate::rendering::Rendering;
use crate::rule::Rule;
use crate::walk::Member;

/// What a repository tells of its cluster.
pub(super) struct Cluster {
    /// As a chart asks for them.
    pub(super) apis: Vec<String>,
    /// The custom kinds that have no namespace.
    pub(super) unscoped: HashSet<String>,
}

pub(super) enum Stop {
    Skipped(String),
    Failed(Rule, Vec<(Option<Place>, String)>),
}

pub(super) struct Job<'a> {
    pub(super) release: &'a Release,
    pub(super) inputs: &'a Inputs,
    pub(super) chart: Arc<LoadedChart>,
    pub(super) origins: Origins,
    pub(super) render: RenderOptions,
}

impl Release {
    pub(super) fn render(&self, fetcher: &Fetcher, cluster: &Cluster, options: &Options) -> Member {
        let chart_place = ["chartRef", "chart"]
            .into_iter()
            .find(|it| self.declaration.node().lookup(&["spec", it]).is_some());
        let mut rendering = Rendering {
            spec: self.inputs.as_ref().ok().map(|it| it.resource.spec.clone()),
            parent: self.parent.clone(),
            chart_place: self
                .declaration
                .field(&["spec", chart_place.unwrap_or_default()]),
            ..Rendering::default()
        };
        let outcome = match self.follow(fetcher, cluster, options, &mut rendering) {
            Ok(built) => Outcome::Built(built.into()),
            Err(Stop::Skipped(why)) => Outcome::Skipped(self.mask().apply(&why)),
            Err(Stop::Failed(rule, faults)) => {
                rendering.rule = Some(rule);
                let fault = |(place, message): (Option<Place>, String)| {
                    Outcome::fault(
                        place.or(rendering.chart_place.clone()),
                        self.mask().apply(&message),
                    )
                };
                Outcome::Failed(faults.into_iter().map(fault).collect(), None)
            }
        };
        Member {
            key: Some(self.key.clone()),
            declaration: Some(self.declaration.clone()),
            kustomization: None,
            release: Some(rendering),
            outcome,
            follows: None,
        }
    }

    fn mask(&self) -> Mask {
        let own = self.inputs.iter().flat_map(|it| &it.given.places.secrets);
        Mask::new(
            own.map(String::as_str)
                .chain(self.declaration.built().secrets()),
        )
    }

    fn follow(
        &self,
        fetcher: &Fetcher,
        cluster: &Cluster,
        options: &Options,
        rendering: &mut Rendering,
    ) -> Result<Built, Stop> {
        let fails = |rule, path: &[&str], message: String| {
            Stop::Failed(rule, vec![(self.declaration.field(path), message)])
        };
        // The schema of HelmRelease tells what is wrong with it.
        let inputs = self
            .inputs
            .as_ref()
            .map_err(|fault| Stop::Skipped(format!("`{}` cannot be read", fault.path.join("."))))?;
        let (resource, given) = (&inputs.resource, &inputs.given);
        rendering.gap.clone_from(&given.gap);
        let Composed {
            values,
            secret_values,
        } = given.composed.clone().map_err(|error| {
            let index = resource
                .spec
                .values_from
                .iter()
                .position(|it| *it == *error.reference);
            fails(
                Rule::Values,
                &["spec", "valuesFrom", &index.unwrap_or_default().to_string()],
                error.to_string(),
            )
        })?;
        let at = inputs.chart.as_ref().map_err(Miss::clone);
        let (chart, folder) = at
            .and_then(|at| Ok((at.load(fetcher)?, at.folder())))
            .map_err(|miss| match miss {
                Miss::OutOfReach(why) => Stop::Skipped(format!("its chart cannot be had: {why}")),
                Miss::NoSuchVersion(why) if resource.spec.chart.is_some() => fails(
                    Rule::ChartVersion,
                    &["spec", "chart", "spec", "version"],
                    why,
                ),
                Miss::NoSuchVersion(why) => Stop::Failed(Rule::ChartVersion, vec![(None, why)]),
                Miss::Broken(why) => Stop::Failed(Rule::Chart, vec![(None, why)]),
            })?;
        rendering.chart = Some(chart.info().clone());
        let name = ReleaseRef::from(resource).name_in_helm();
        let mut job = Job {
            release: self,
            inputs,
            chart,
            origins: Origins {
                documents: Vec::new(),
                values: given.places.clone(),
                folder,
                last_resort: rendering
                    .chart_place
                    .clone()
                    .filter(|_| !options.build.trace),
            },
            render: RenderOptions {
                release: weir_chart::Release {
                    name: name.name,
                    namespace: name.namespace,
                    ..Default::default()
                },
                values,
                secret_values,
                capabilities: Capabilities {
                    api_versions: cluster.apis.clone(),
                    ..Capabilities::default()
                },
                skip_schema_validation: resource.spec.install.disable_schema_validation
                    || given.gap.is_some(),
                with_origins: true,
                ..RenderOptions::default()
            },
        };
        let (rendered, host) = job.render()?;
        let (rendered, host) = job
            .for_unmatched_patches(&rendered, options)
            .unwrap_or((rendered, host));
        let derived = super::derived::from_secrets(&job.chart.renderer, &job.render, &rendered);
        job.origins.values.add_derived(derived);
        rendering.unpassed_hooks = job.unpassed_hooks(&rendered);
        rendering.unread = job.unread(&rendered);
        let crds = definitions(&rendered.crds, &job.post_render(), &mut Vec::new());
        let crds =
            crds.map_err(|error| Stop::Failed(Rule::Chart, vec![(None, error.to_string())]))?;
        rendering.crds = crds.iter().map(Node::from_json).collect();
        job.finish(&rendered, host.has_given_chance.get(), cluster, options)
    }
}

impl Job<'_> {
    fn render(&mut self) -> Result<(Rendered, Seeded), Stop> {
        let (renderer, host) = (&self.chart.renderer, Seeded::new(0));
        if self.release.is_upgrade {
            let (mut options, host) = (self.render.clone(), Seeded::new(0));
            (options.release.is_upgrade, options.release.revision) = (true, 2);
            // Some charts refuse an upgrade unless they can look up the password that they made.
            if let Ok(rendered) = renderer.render(&options, &host) {
                self.render = options;
                return Ok((rendered, host));
            }
        }
        let error = match renderer.render(&self.render, &host) {
            Ok(rendered) => return Ok((rendered, host)),
            Err(error) => error,
        };
        // It may insist on an API that something else has brought to the cluster.
        let (apis, host) = (&mut self.render.capabilities.api_versions, Seeded::new(0));
        let known = apis.len();
        add_wanted_apis(renderer.chart(), apis);
        if apis.len() > known
            && let Ok(rendered) = renderer.render(&self.render, &host)
        {
            return Ok((rendered, host));
        }
        Err(self.judge(error))
    }

    fn judge(&self, error: RenderError) -> Stop {
        let host = Seeded::new(0);
        drop(self.chart.renderer.render(&self.render, &host));
        let doubt = match (&error, &self.inputs.given.gap) {
            (RenderError::KubeVersion { required, .. }, _) => {
                return Stop::Skipped(format!("its chart requires Kubernetes {required}"));
            }
            (_, Some(gap)) => Some(gap.as_str()),
            _ => host
                .has_looked_up
                .get()
                .then_some("its chart reads the cluster"),
        };
        let who = format!("HelmRelease {}", self.release.key);
        match (doubt, error) {
            (Some(doubt), error) => Stop::Skipped(format!("{doubt}, and without that: {error}")),
            (_, RenderError::Schema(_, SchemaError::Violations(all))) => {
                let fault = |it: &weir_chart::Violation| {
                    let path = steps(&it.path);
                    let set = (1..=path.len())
                        .rev()
                        .find_map(|length| self.origins.values.lines.get(&path[..length]));
                    (
                        set.map(|(place, _)| place.clone()),
                        format!("{who}: the chart's schema refuses a value: {it}"),
                    )
                };
                Stop::Failed(Rule::Values, all.iter().map(fault).collect())
            }
            (_, RenderError::Template(error)) => {
                let place = self
                    .origins
                    .blame(&error.place.file, error.place.line, &error.values);
                Stop::Failed(Rule::Chart, vec![(Some(place), format!("{who}: {error}"))])
            }
            (_, error) => Stop::Failed(Rule::Chart, vec![(None, format!("{who}: {error}"))]),
        }
    }

    fn unread(&self, rendered: &Rendered) -> Vec<(Option<Place>, String)> {
        let (chart, values) = (self.chart.renderer.chart(), &self.render.values);
        let printed = |it: &Rendered| Vec::from_iter(documents(it, true).map(|it| it.text.clone()));
        let renders_alike = |values: Values| {
            let options = RenderOptions {
                values,
                with_origins: false,
                ..self.render.clone()
            };
            let other = self.chart.renderer.render(&options, &Seeded::new(0));
            other.is_ok_and(|other| printed(&other) == printed(rendered))
        };
        let mut unread = suspects(chart, values);
        unread.retain(|it| renders_alike(without(values, &it.path)));
        let tell = |it: super::unread::Suspect| {
            let (path, hint) = (it.path.join("."), suggestion(it.meant.as_deref()));
            let message = format!(
                "the chart {} has no value `{path}`, and does not read it{hint}",
                chart.metadata.name
            );
            (
                self.origins
                    .values
                    .lines
                    .get(&it.path)
                    .map(|(place, _)| place.clone()),
                message,
            )
        };
        unread.into_iter().map(tell).collect()
    }
}

pub(super) fn documents(rendered: &Rendered, with_hooks: bool) -> impl Iterator<Item = &Manifest> {
    let hooks = rendered.hooks.iter().filter(move |_| with_hooks);
    rendered
        .manifests
        .iter()
        .chain(hooks.map(|hook| &hook.manifest))
}

/// Adds each custom API that a template asks for by name.
pub(super) fn add_wanted_apis(chart: &Chart, apis: &mut Vec<String>) {
    for file in chart
        .files
        .iter()
        .filter(|file| file.path.starts_with("templates/"))
    {
        let text = String::from_utf8_lossy(&file.data);
        let wanted = text
            .split("APIVersions.Has \"")
            .skip(1)
            .filter_map(|rest| rest.split('"').next());
        let is_custom = |api: &&str| {
            api.split('/')
                .next()
                .is_some_and(|group| group.contains('.'))
                && !api.contains("beta")
        };
        apis.extend(wanted.filter(is_custom).map(str::to_owned));
    }
    chart
        .subcharts
        .iter()
        .for_each(|it| add_wanted_apis(it, apis));
}
