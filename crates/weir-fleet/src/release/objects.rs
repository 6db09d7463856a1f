//! From what a chart has printed to a release's objects.

use std::sync::Arc;

use weir_api::PostRenderStrategy;
use weir_build::{Build, Mask, WarningKind, post_render_as_build};
use weir_chart::{HookEvent, Manifest, Rendered};
use weir_engine::release::post_render::PostRender;
use weir_object::{Schemas, Scope};
use weir_yaml::Node;

use super::chance::{Seeded, fold};
use super::render::{Cluster, Job, Stop, add_wanted_apis, documents};
use crate::built::{Built, Context};
use crate::options::Options;
use crate::outcome::Outcome;
use crate::rule::Rule;
use crate::values::text;

impl Job<'_> {
    /// A patch may be for what the chart prints only if an API is served, which another chart may bring.
    pub(super) fn for_unmatched_patches(
        &mut self,
        rendered: &Rendered,
        options: &Options,
    ) -> Option<(Rendered, Seeded)> {
        let unmatched = |rendered| {
            let warnings = self.build(rendered, options).ok()?.warnings;
            Some(
                warnings
                    .iter()
                    .filter(|it| matches!(it.kind, WarningKind::UnmatchedTarget { .. }))
                    .count(),
            )
        };
        self.inputs.resource.spec.post_renderers.as_ref()?;
        let before = unmatched(rendered).filter(|count| *count > 0)?;
        let (mut wider, host) = (self.render.clone(), Seeded::new(0));
        add_wanted_apis(
            self.chart.renderer.chart(),
            &mut wider.capabilities.api_versions,
        );
        let other = self.chart.renderer.render(&wider, &host).ok()?;
        unmatched(&other).filter(|count| *count < before)?;
        self.render = wider;
        Some((other, host))
    }

    pub(super) fn unpassed_hooks(&self, rendered: &Rendered) -> Vec<Node> {
        let hooks = rendered
            .hooks
            .iter()
            .filter(|_| self.post_render().strategy == PostRenderStrategy::NoHooks);
        let nodes = hooks.filter_map(|it| {
            weir_yaml::parse_first(
                &String::from_utf8_lossy(&it.manifest.text),
                &Default::default(),
            )
            .ok()
        });
        nodes.filter(|it| self.may_run(it)).collect()
    }

    /// Not so for a test, unless tests are on.
    fn may_run(&self, object: &Node) -> bool {
        let mut events =
            text(object, &["metadata", "annotations", HookEvent::ANNOTATION]).split(',');
        self.inputs.resource.spec.test.enable || !events.all(|it| it.trim().starts_with("test"))
    }

    pub(super) fn post_render(&self) -> PostRender<'_> {
        let (spec, key) = (&self.inputs.resource.spec, &self.release.key);
        PostRender {
            spec,
            name: &key.name,
            namespace: &key.namespace,
            strategy: spec.post_render_strategy.unwrap_or_default(),
        }
    }

    /// Hooks that no post-renderer sees are left out.
    fn passed<'r>(&self, rendered: &'r Rendered) -> Vec<&'r Manifest> {
        documents(
            rendered,
            self.post_render().strategy != PostRenderStrategy::NoHooks,
        )
        .collect()
    }

    fn build(&self, rendered: &Rendered, options: &Options) -> Result<Build, weir_build::Error> {
        let steps = self.post_render().steps();
        let (renderers, metadata) = steps.map_err(|error| Outcome::fault(None, error))?;
        let passed = self.passed(rendered);
        let numbers = Vec::from_iter((0..passed.len()).map(|number| number.to_string()));
        let text = |it: &&'_ Manifest| String::from_utf8_lossy(&it.text).into_owned();
        let texts = Vec::from_iter(passed.iter().map(text));
        let documents = Vec::from_iter(
            numbers
                .iter()
                .zip(&texts)
                .map(|(number, text)| (&**number, &**text)),
        );
        post_render_as_build(&documents, &renderers, &metadata, &options.build)
    }

    pub(super) fn finish(
        mut self,
        rendered: &Rendered,
        has_chance: bool,
        cluster: &Cluster,
        options: &Options,
    ) -> Result<Built, Stop> {
        let build = self.build(rendered, options).map(|mut build| {
            build.objects.retain(|it| self.may_run(&it.node));
            build
        });
        let build = build.map_err(|mut error| {
            error.message = Mask::new(self.origins.values.secrets.iter().map(String::as_str))
                .apply(&error.message);
            error
        });
        let twin = has_chance.then(|| {
            self.chart
                .renderer
                .render(&self.render, &Seeded::new(1))
                .ok()
        });
        let twin = twin
            .flatten()
            .and_then(|twin| self.build(&twin, options).ok());
        let mut twin = twin.map(|it| it.objects).unwrap_or_default();
        twin.retain(|it| self.may_run(&it.node));
        self.origins.documents = self
            .passed(rendered)
            .iter()
            .map(|it| {
                self.origins
                    .values
                    .narrow(&it.origins, &String::from_utf8_lossy(&it.text))
            })
            .collect();
        let declaration = &self.release.declaration;
        let context = Context {
            source: declaration.built().context.source.clone(),
            declaration: Some(declaration.clone()),
            chart: Some(Arc::new(self.origins)),
        };
        let mut build = build.map_err(|error| match &self.inputs.given.gap {
            Some(gap) => Stop::Skipped(format!("{gap}, and without that: {}", error.message)),
            None => Stop::Failed(
                Rule::Chart,
                vec![(
                    error.place.map(|it| context.translate(&it)),
                    format!(
                        "HelmRelease {} fails after its chart is rendered: {}",
                        self.release.key, error.message
                    ),
                )],
            ),
        })?;
        for (object, other) in build.objects.iter_mut().zip(&twin) {
            fold(&mut object.node, &other.node);
        }

        for object in &mut build.objects {
            let id = object.identity();
            let is_unscoped = Schemas::builtin().scope(&id) == Some(Scope::Cluster)
                || id.kind.starts_with("Cluster")
                || cluster.unscoped.contains(id.kind);
            if id.namespace.is_empty()
                && !is_unscoped
                && let Some(metadata) = object.node.get_mut("metadata")
            {
                metadata.insert("namespace", Node::string(&*self.render.release.namespace));
            }
        }
        Ok(Built {
            build,
            context,
            variables: declaration.built().variables.clone(),
        })
    }
}
