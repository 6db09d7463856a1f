//! The walk through a kustomization and all that it includes.
//!
//! Directories are taken in order, since a schema or a component changes what follows it. The
//! files that one kustomization lists are read and parsed in parallel.

use rayon::prelude::*;
use weir_yaml::Location;

use super::builder::Builder;
use super::gathered::Gathered;
use super::openapi::settle_schema;
use super::scope::Scope;
use super::{finish, plugins, steps};
use crate::config::Kustomization;
use crate::entries::{Included, inline_objects, is_remote, local_base, open_local, open_remote};
use crate::error::Class;
use crate::fault::{Result, require};
use crate::files::Site;
use crate::origin::Origin;
use crate::passes::vars;
use crate::remote::RemoteBase;
use crate::resource::Resource;
use crate::settings::{Mode, Text};
use crate::sort::DefaultOrder;
use crate::tables::Tables;

impl Builder<'_> {
    pub(crate) fn build(
        &mut self,
        directory: &Site,
        kustomization: &Kustomization,
        order: DefaultOrder,
    ) -> Result<Vec<Resource>> {
        let origin = (!kustomization.build_metadata.is_empty()).then(Origin::default);
        let scope = Scope {
            directory: directory.clone(),
            origin,
        };
        let mut gathered = Gathered::default();
        self.run(&scope, kustomization, &mut gathered)?;
        self.asks_for_nothing = gathered.asks_for_nothing;
        let tables = gathered.tables.unwrap_or_else(Tables::defaults);
        finish::finish(
            self.pass(&scope, &mut gathered.resources),
            kustomization,
            &tables,
            &gathered.vars,
            order,
        )
    }

    /// Applies the transformers of `kustomization` to the output of a chart, which keeps its order.
    pub(crate) fn build_over(
        mut self,
        objects: Vec<Resource>,
        kustomization: &Kustomization,
    ) -> Result<Vec<Resource>> {
        self.types.allows_duplicates = true;
        let scope = Scope {
            directory: Site::default(),
            origin: None,
        };
        let mut gathered = Gathered::default();
        for object in objects {
            gathered.resources.push(object, &self.types)?;
        }
        self.transform(&scope, kustomization, &mut gathered)?;
        finish::finish(
            self.pass(&scope, &mut gathered.resources),
            kustomization,
            &Tables::defaults(),
            &gathered.vars,
            DefaultOrder::Listed,
        )
    }

    fn run(
        &mut self,
        scope: &Scope,
        kustomization: &Kustomization,
        gathered: &mut Gathered,
    ) -> Result<()> {
        self.trail.push(scope.directory.clone());
        let depth = self.trail.len();
        let outer_namespace = self.chart_namespace.clone();
        if !kustomization.namespace.is_empty() && self.files.helm().is_some() {
            self.chart_namespace = kustomization.namespace.as_str().into();
        }
        settle_schema(&mut self.types, self.files, scope, kustomization)?;
        let outer_crd_schemas = self.types.crds.enter(kustomization)?;
        if self.types.crds.enabled && !outer_crd_schemas {
            let message = "Flux ignores `weir.gitops/crd-schemas`, and replaces a custom resource's lists whole";
            self.files
                .unportable(kustomization.metadata.annotations.at, message);
        }
        let listed: Vec<&Text> = kustomization
            .resources
            .iter()
            .chain(&kustomization.bases)
            .collect();
        self.include(scope, &listed, gathered, kustomization.is_generated)?;
        self.generate(scope, kustomization, gathered)?;
        for path in &kustomization.components {
            let added = self.component(scope, path, gathered);
            self.tolerate(added, depth, path)?;
        }
        let had_objects = !gathered.resources.is_empty();
        self.transform(scope, kustomization, gathered)?;
        gathered.asks_for_nothing |= match had_objects {
            true => gathered.resources.is_empty(),
            false => kustomization.lists_nothing && !kustomization.is_component(),
        };
        self.types.crds.enabled = outer_crd_schemas;
        self.chart_namespace = outer_namespace;
        self.trail.pop();
        self.check_count(gathered, kustomization.kind.at)
    }

    fn generate(
        &mut self,
        scope: &Scope,
        kustomization: &Kustomization,
        gathered: &mut Gathered,
    ) -> Result<()> {
        Tables::configure(
            &mut gathered.tables,
            self.files,
            &scope.directory,
            kustomization,
        )?;

        steps::generate(
            self.pass(scope, &mut gathered.resources),
            scope,
            kustomization,
            &self.chart_namespace,
        )?;
        for plugin in self.plugins(scope, kustomization, &kustomization.generators)? {
            plugins::generate(self.pass(scope, &mut gathered.resources), &plugin)?;
        }
        Ok(())
    }

    fn transform(
        &mut self,
        scope: &Scope,
        kustomization: &Kustomization,
        gathered: &mut Gathered,
    ) -> Result<()> {
        let transformers = self.plugins(scope, kustomization, &kustomization.transformers)?;
        let validators = self.plugins(scope, kustomization, &kustomization.validators)?;
        let tables = gathered.tables.clone().unwrap_or_else(Tables::defaults);
        let mut pass = self.pass(scope, &mut gathered.resources);
        steps::transform(&mut pass, scope, kustomization, &tables)?;
        transformers
            .iter()
            .try_for_each(|plugin| plugins::transform(&mut pass, plugin))?;
        validators
            .iter()
            .try_for_each(|plugin| plugins::validate(&mut pass, plugin))?;
        for var in &kustomization.vars {
            vars::bind(&mut pass, var)?;
            vars::define(&mut gathered.vars, var.clone())?;
        }
        Ok(())
    }

    fn include(
        &mut self,
        scope: &Scope,
        paths: &[&Text],
        gathered: &mut Gathered,
        is_generated: bool,
    ) -> Result<()> {
        let files = self.files;
        // The network is left to this thread, so that a slow server holds up no shared worker.
        let open =
            |path: &&Text| (!is_remote(path)).then(|| open_local(files, &scope.directory, path));
        let opened: Vec<_> = if paths.len() > 1 && files.is_parallel() {
            paths.par_iter().map(open).collect()
        } else {
            Vec::new()
        };
        let (mut opened, depth) = (opened.into_iter(), self.trail.len());
        for path in paths {
            let opened = opened.next().unwrap_or_else(|| open(path));
            let opened = opened.unwrap_or_else(|| open_remote(files, &scope.directory, path));
            let opened = opened.map_err(|fault| {
                if is_generated {
                    fault.classed(Class::Decode)
                } else {
                    fault
                }
            });
            let added = opened.and_then(|opened| match opened {
                Included::Objects(objects) => self.add(&objects, scope.origin_of(path), gathered),
                Included::Directory(directory) => {
                    let base = self.base(
                        &Scope {
                            directory,
                            origin: scope.origin_of(path),
                        },
                        path.at,
                        Self::fresh_base,
                    )?;
                    gathered.absorb(base, &self.types, path.at)
                }
            });
            self.tolerate(added, depth, path)?;
            self.check_count(gathered, path.at)?;
        }
        Ok(())
    }

    /// Ends the entry `path` of a kustomization that is so far down the trail.
    fn tolerate(&mut self, outcome: Result<()>, depth: usize, path: &Text) -> Result<()> {
        self.trail.truncate(depth);
        (self.files).tolerate(outcome.map_err(|fault| fault.included_from(path.at)))
    }

    fn fresh_base(&mut self, scope: &Scope, at: Location) -> Result<Gathered> {
        let kustomization = self.read(scope, at)?;
        require(
            !kustomization.is_component(),
            at,
            "this is a Component; list it under `components`",
        )?;
        let mut base = Gathered::default();
        self.run(scope, &kustomization, &mut base)?;
        base.resources.unfold(&self.files.meter)?;
        Ok(base)
    }

    fn component(&mut self, parent: &Scope, path: &Text, gathered: &mut Gathered) -> Result<()> {
        let directory = match RemoteBase::parse(path) {
            Some(base) => self.files.checkout(&base, path.at)?,
            None => self
                .files
                .directory(&local_base(&parent.directory, path)?, path.at)?,
        };
        self.check_entry(&directory, path.at)?;
        let scope = Scope {
            directory,
            origin: parent.origin_of(path),
        };
        let kustomization = self.read(&scope, path.at)?;
        require(
            kustomization.is_component(),
            path.at,
            "this is not of kind Component; list it under `resources`",
        )?;
        self.run(&scope, &kustomization, gathered)?;
        // kustomize gathers a component's outcome afresh, as it does a base's.
        gathered.tables.take().map_or(Ok(()), |tables| {
            Tables::gather(&mut gathered.tables, tables, path.at)
        })
    }

    fn read(&self, scope: &Scope, at: Location) -> Result<Box<Kustomization>> {
        self.files
            .kustomization(&scope.directory, Mode::STRICT)
            .map(Box::new)
            .map_err(|mut fault| {
                if fault.at == Location::default() {
                    fault.at = at;
                }
                fault
            })
    }

    /// The plugin settings that `entries` hold or name. Those written in place come first.
    fn plugins(
        &mut self,
        scope: &Scope,
        kustomization: &Kustomization,
        entries: &[Text],
    ) -> Result<Vec<Resource>> {
        let mut gathered = Gathered::default();
        let mut paths = Vec::new();
        for entry in entries {
            match inline_objects(self.files, entry)? {
                Some(objects) => self.add(
                    &objects,
                    scope.origin_of(kustomization.file_name),
                    &mut gathered,
                )?,
                None => paths.push(entry),
            }
        }
        self.include(scope, &paths, &mut gathered, false)?;
        let plugins = gathered.resources.into_vec();
        for plugin in &plugins {
            self.files.spend_on_settings(&plugin.node)?;
        }
        Ok(plugins)
    }
}
