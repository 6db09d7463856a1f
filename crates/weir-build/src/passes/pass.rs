//! What every pass is given.

use std::sync::Arc;

use weir_object::{Selector, Target};
use weir_yaml::Location;

use crate::fault::{Cause, Result};
use crate::files::{Files, Site, Source};
use crate::meter::NODE_BYTES;
use crate::origin::Origin;
use crate::resource::Resource;
use crate::resources::Resources;
use crate::twins;
use crate::types::Types;

/// The passes that can work on folded objects.
const FOLDING_PASSES: [&str; 10] = [
    "PatchTransformer",
    "PatchJson6902Transformer",
    "PatchStrategicMergeTransformer",
    "AnnotationsTransformer",
    "LabelTransformer",
    "ImageTagTransformer",
    "NamespaceTransformer",
    "PrefixTransformer",
    "SuffixTransformer",
    "ReplicaCountTransformer",
];

/// What a pass works on and with.
pub(crate) struct Pass<'a> {
    pub(crate) files: &'a Files<'a>,
    pub(crate) types: &'a Types,
    /// Where the paths in its settings start.
    pub(crate) directory: &'a Site,
    pub(crate) resources: &'a mut Resources,
    /// The line that asks for it. The values that it makes up are placed there.
    pub(crate) at: Location,
}

/// Whether Flux would decrypt the files of a pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decryption {
    Offered,
    NotOffered,
}

impl Pass<'_> {
    /// Runs one pass, and records it in each object's history and build metadata.
    pub(crate) fn step(
        &mut self,
        kind: &'static str,
        at: Location,
        origin: Option<Arc<Origin>>,
        run: &dyn Fn(&mut Pass<'_>) -> Result<()>,
    ) -> Result<()> {
        self.at = at;
        let meter = &self.files.meter;
        meter.check()?;
        if !FOLDING_PASSES.contains(&kind) {
            self.resources.unfold(meter)?;
        }
        let outcome = run(self).map_err(|fault| {
            if fault.at.file == at.file {
                fault
            } else {
                fault.included_from(at)
            }
        });
        self.files.tolerate(outcome)?;
        if let Some(origin) = origin {
            meter.spend(self.resources.len() * NODE_BYTES, at)?;
            for Resource { node, past, .. } in self.resources.iter_mut_keeping_names() {
                // kustomize keeps this record in the annotations, and makes them anew to do so.
                if let Some(annotations) = node
                    .get_mut("metadata")
                    .and_then(|metadata| metadata.get_mut("annotations"))
                {
                    twins::unmark(annotations);
                }
                match past.origin {
                    Some(_) => past.transformations.push(origin.clone()),
                    None => past.origin = Some(origin.clone()),
                }
            }
        }
        if self.files.options.trace {
            for resource in self.resources.iter_mut_keeping_names() {
                let revisions = resource.history.len();
                resource.note(self.files, kind, at);
                if resource.history.len() > revisions {
                    resource.account(meter)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn load(
        &self,
        path: &str,
        at: Location,
        decryption: Decryption,
        name: &str,
        is_env: bool,
    ) -> Result<Source> {
        match decryption {
            Decryption::Offered => self
                .files
                .load_secret(self.directory, path, at, name, is_env),
            Decryption::NotOffered => self.files.load(self.directory, path, at),
        }
    }
}

pub(super) fn selector(target: &Target, at: Location) -> Result<Selector> {
    Selector::new(target).map_err(|error| Cause::Selector(error).at(at))
}
