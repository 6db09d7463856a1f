//! The state of the walk, and its limits.

use std::sync::Arc;

use foldhash::HashMap;
use weir_object::Schemas;
use weir_yaml::{Location, Node, Str};

use super::gathered::Gathered;
use super::scope::Scope;
use crate::fault::{Cause, Result};
use crate::files::{Crd, Event, Events, Files, Site, SiteKey};
use crate::origin::Origin;
use crate::passes::Pass;
use crate::paths;
use crate::resource::Resource;
use crate::resources::Resources;
use crate::types::Types;

pub(crate) struct Builder<'a> {
    pub(crate) files: &'a Files<'a>,
    pub(crate) types: Types,
    /// The directories being built, outermost first.
    pub(crate) trail: Vec<Site>,
    /// The nearest `namespace` on the trail, which is that of a chart that names none.
    pub(crate) chart_namespace: Str,
    pub(crate) visits: usize,
    /// As in [`Gathered`], for the whole build once it is done.
    pub(crate) asks_for_nothing: bool,
    /// A base is kept from its second use on, so that one that is used once can be edited in place.
    pub(crate) bases: HashMap<BaseKey, Option<(Gathered, Events)>>,
}

/// A directory, whether the schema is settled, whether CRDs are used as schemas, and the charts' namespace.
type BaseKey = (SiteKey, bool, bool, Str);

impl<'a> Builder<'a> {
    pub(crate) fn new(files: &'a Files<'a>) -> Self {
        Self {
            files,
            types: Types::new(),
            trail: Vec::new(),
            chart_namespace: Str::default(),
            visits: 0,
            asks_for_nothing: false,
            bases: HashMap::default(),
        }
    }

    pub(super) fn pass<'b>(&'b self, scope: &'b Scope, resources: &'b mut Resources) -> Pass<'b> {
        Pass {
            files: self.files,
            types: &self.types,
            directory: &scope.directory,
            resources,
            at: Location::default(),
        }
    }

    pub(super) fn add(
        &self,
        objects: &[Node],
        origin: Option<Origin>,
        gathered: &mut Gathered,
    ) -> Result<()> {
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
            self.files
                .tolerate(gathered.resources.push(resource, &self.types))?;
            self.check_count(gathered, node.at)
        })
    }

    pub(super) fn check_count(&self, gathered: &Gathered, at: Location) -> Result<()> {
        let limit = self.files.options.limits.objects;
        if gathered.resources.len() > limit {
            Err(Cause::Limit("objects", limit).at(at))
        } else {
            Ok(())
        }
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
}
