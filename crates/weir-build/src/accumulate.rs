//! The walk through a kustomization and all that it includes.
//!
//! Directories are taken in order, since a schema or a component changes what follows it. The
//! files that one kustomization lists are read and parsed in parallel.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;
use weir_object::Schemas;
use weir_yaml::{Location, Node, Str};

use crate::config::{Kustomization, Located, Mode, Text, Var};
use crate::entries::{Included, inline_objects, is_remote, local_base, open_local, open_remote};
use crate::error::{Cause, Class, Result, require};
use crate::files::{Files, Site, SiteKey};
use crate::finish::{self, DefaultOrder};
use crate::journal::{Crd, Event, Events};
use crate::origin::Origin;
use crate::passes::{Pass, vars};
use crate::remote::RemoteBase;
use crate::resource::Resource;
use crate::resources::Resources;
use crate::tables::Tables;
use crate::types::Types;
use crate::{paths, plugins, steps};

/// What a kustomization hands to the one that includes it.
#[derive(Clone, Default)]
pub(crate) struct Gathered {
    pub(crate) resources: Resources,
    pub(crate) tables: Option<Arc<Tables>>,
    pub(crate) vars: BTreeMap<Str, Located<Var>>,
    /// Whether a kustomization says `resources: []`, or its patches delete all that it has.
    pub(crate) asks_for_nothing: bool,
}

impl Gathered {
    fn absorb(&mut self, base: Self, types: &Types, at: Location) -> Result<()> {
        self.asks_for_nothing |= base.asks_for_nothing;
        if self.resources.is_empty() {
            self.resources = base.resources;
        } else {
            self.resources.append(base.resources, types)?;
        }
        if let Some(tables) = base.tables {
            Tables::gather(&mut self.tables, tables, at)?;
        }
        base.vars
            .into_values()
            .try_for_each(|var| vars::define(&mut self.vars, var))
    }
}

/// A kustomization's directory, and its origin if `buildMetadata` asks for origins.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) directory: Site,
    pub(crate) origin: Option<Origin>,
}

impl Scope {
    pub(crate) fn origin_of(&self, path: &str) -> Option<Origin> {
        self.origin.as_ref().map(|origin| origin.join(path))
    }
}

pub(crate) struct Builder<'a> {
    pub(crate) files: &'a Files<'a>,
    pub(crate) types: Types,
    /// The directories being built, outermost first.
    pub(crate) trail: Vec<Site>,
    pub(crate) visits: usize,
    /// As in [`Gathered`], for the whole build once it is done.
    pub(crate) asks_for_nothing: bool,
    /// A base is kept from its second use on, so that one that is used once can be edited in place.
    pub(crate) bases: HashMap<BaseKey, Option<(Gathered, Events)>>,
}

/// A directory, whether the schema is settled, and whether CRDs are used as schemas.
type BaseKey = (SiteKey, bool, bool);

impl<'a> Builder<'a> {
    pub(crate) fn new(files: &'a Files<'a>) -> Self {
        Self {
            files,
            types: Types::new(),
            trail: Vec::new(),
            visits: 0,
            asks_for_nothing: false,
            bases: HashMap::default(),
        }
    }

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

    fn pass<'b>(&'b self, scope: &'b Scope, resources: &'b mut Resources) -> Pass<'b> {
        Pass {
            files: self.files,
            types: &self.types,
            directory: &scope.directory,
            resources,
            at: Location::default(),
            folding: None,
        }
    }

    fn run(
        &mut self,
        scope: &Scope,
        kustomization: &Kustomization,
        gathered: &mut Gathered,
    ) -> Result<()> {
        self.trail.push(scope.directory.clone());
        self.settle_schema(scope, kustomization)?;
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
        )?;
        for plugin in self.plugins(scope, kustomization, &kustomization.generators)? {
            plugins::generate(self.pass(scope, &mut gathered.resources), &plugin)?;
        }
        for path in &kustomization.components {
            self.component(scope, path, gathered)
                .map_err(|fault| fault.included_from(path.at))?;
        }
        let had_objects = !gathered.resources.is_empty();
        self.transform(scope, kustomization, gathered)?;
        gathered.asks_for_nothing |= match had_objects {
            true => gathered.resources.is_empty(),
            false => kustomization.lists_nothing && !kustomization.is_component(),
        };
        self.types.crds.enabled = outer_crd_schemas;
        self.trail.pop();
        self.check_count(gathered, kustomization.kind.at)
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

    fn settle_schema(&mut self, scope: &Scope, kustomization: &Kustomization) -> Result<()> {
        let openapi = &kustomization.openapi;
        let document = openapi
            .get("path")
            .map(|path| self.files.settings(&scope.directory, path))
            .transpose()?;
        match (document, openapi.get("version")) {
            _ if self.types.is_settled() => {}
            (Some(document), version) => {
                require(
                    version.is_none(),
                    openapi.at,
                    "`openapi` takes a `path` or a `version`, not both",
                )?;
                require(
                    document.kind() == weir_yaml::Kind::Map,
                    document.at,
                    "expected an OpenAPI document",
                )?;
                self.types.settle(Some(&document));
            }
            (None, Some(version)) if !version.is_empty() => {
                require(
                    **version == "v1.21.2",
                    version.at,
                    "the only built-in OpenAPI version is v1.21.2",
                )?;
                self.types.settle(None);
            }
            (None, _) => {}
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
        let mut opened = opened.into_iter();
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
                    )?;
                    gathered.absorb(base, &self.types, path.at)
                }
            });
            added.map_err(|fault| fault.included_from(path.at))?;
            self.check_count(gathered, path.at)?;
        }
        Ok(())
    }

    fn add(&self, objects: &[Node], origin: Option<Origin>, gathered: &mut Gathered) -> Result<()> {
        let origin = origin.map(Arc::new);
        objects.iter().try_for_each(|node| {
            if Schemas::defined_by(node).is_some() {
                self.types.crds.see(node);
                self.files.note(|| Event::Saw(Crd(node.clone())));
            }
            let mut resource = Resource::new(node.clone(), origin.clone());
            if self.files.options.trace {
                resource.note(self.files, "resources", node.at);
            }
            resource.account(&self.files.meter)?;
            gathered.resources.push(resource, &self.types)?;
            self.check_count(gathered, node.at)
        })
    }

    fn check_count(&self, gathered: &Gathered, at: Location) -> Result<()> {
        let limit = self.files.options.limits.objects;
        if gathered.resources.len() > limit {
            Err(Cause::Limit("objects", limit).at(at))
        } else {
            Ok(())
        }
    }

    pub(crate) fn fresh_base(&mut self, scope: &Scope, at: Location) -> Result<Gathered> {
        let kustomization = self.read(scope, at)?;
        require(
            !kustomization.is_component(),
            at,
            "this is a Component; list it under `components`",
        )?;
        let mut base = Gathered::default();
        self.run(scope, &kustomization, &mut base)?;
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

    pub(crate) fn check_entry(&mut self, directory: &Site, at: Location) -> Result<()> {
        let limits = self.files.options.limits;
        let encloses = |outer: &Site| {
            outer.repository() == directory.repository()
                && paths::is_within(&outer.path, &directory.path)
        };
        self.visits += 1;
        self.files.meter.check()?;
        self.files.note(|| Event::Entered(directory.path.clone()));
        if self.trail.iter().any(encloses) {
            Err(Cause::Cycle(self.files.name(directory)).at(at))
        } else if self.trail.len() >= limits.kustomization_depth {
            Err(Cause::Limit("levels of kustomizations", limits.kustomization_depth).at(at))
        } else if self.visits > limits.objects {
            Err(Cause::Limit("included kustomizations", limits.objects).at(at))
        } else {
            Ok(())
        }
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
