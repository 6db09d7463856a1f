//! Builds Kubernetes objects from a tree of files, as kustomize and Flux do.
//!
//! A build is a pure function of its arguments and of what it asks of its [`Inputs`]: there is no
//! disk, network or clock in here. [`build`] gives what `kustomize build` gives, and [`build_flux`]
//! what Flux would apply for a Kustomization.

mod accumulate;
mod bases;
mod config;
mod crd_schemas;
mod entries;
mod error;
mod fields;
mod files;
mod finish;
mod flux;
mod inputs;
mod journal;
mod manifest;
mod mask;
mod meter;
mod origin;
mod output;
mod parse;
mod passes;
mod patch_only;
mod paths;
mod plugins;
mod remote;
mod resource;
mod resources;
mod shared;
mod steps;
mod tables;
mod twins;
mod types;

pub use crd_schemas::CRD_SCHEMAS;
pub use error::{Class, Error, ErrorKind, Place, Warning, WarningKind};
pub use flux::{
    Ciphertext, CommonMetadata, ImageOverride, InlinePatch, Mentions, Overlay, Owner, PostBuild,
    Strategy,
};
pub use inputs::{
    Checkout, EncryptedFile, Entry, EntryKind, InputError, Inputs, OutsideSource, Read,
};
pub use mask::Mask;
pub use output::{Build, Kept, Object, Revision};
pub use remote::{Repository, is_remote_base};
pub use shared::Shared;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use accumulate::Builder;
use files::Files;

/// Bounds on one build. Past one, the build fails and names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Limits {
    /// The bytes in one file, or in one value or object that the build puts together.
    pub file_bytes: usize,
    /// The nesting and the aliases of one document.
    pub yaml: weir_yaml::Limits,
    /// How deeply kustomizations may include one another.
    pub kustomization_depth: usize,
    /// The objects in a build, and the kustomizations that it visits.
    pub objects: usize,
    /// The estimated bytes that a build holds, together with those that have the same
    /// [`Options::shared`]. One that needs under 1/128 of this is never refused because of others.
    pub memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 64 << 20,
            yaml: weir_yaml::Limits::default(),
            kustomization_depth: 100,
            objects: 100_000,
            memory_bytes: 512 << 20,
        }
    }
}

/// How to run a build. Nothing here changes the objects that it gives.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The bounds.
    pub limits: Limits,
    /// The directory, as a path of the [`Inputs`], from which messages name files.
    pub working_directory: String,
    /// Whether to keep each object's [`history`](Object::history).
    pub trace: bool,
    /// Whether to warn of what Flux would read differently.
    pub portable: bool,
    /// The cache and the memory budget of a process that runs many builds. With it, a build stays
    /// on the caller's thread, so that a large one holds up no other.
    pub shared: Option<Arc<Shared>>,
    /// Set it to end the build soon, with [`Class::Interrupted`].
    pub cancel: Arc<AtomicBool>,
}

/// What `kustomize build --load-restrictor LoadRestrictionsNone` gives for the directory `path`.
pub fn build(inputs: &dyn Inputs, path: &str, options: &Options) -> Result<Build, Error> {
    run(inputs, options, |builder| {
        let directory = builder.files.top_directory(path)?;
        let kustomization = builder
            .files
            .kustomization(&directory, config::Mode::STRICT)?;
        builder.build(&directory, &kustomization, finish::DefaultOrder::Legacy)
    })
}

/// What Flux applies for a Kustomization with this `path` and the rest of its spec in `overlay`.
///
/// `path` cannot leave the root: a `..` too many is dropped.
pub fn build_flux(
    inputs: &dyn Inputs,
    path: &str,
    overlay: &Overlay,
    options: &Options,
) -> Result<Build, Error> {
    run(inputs, options, |builder| {
        flux::build(builder, path, overlay)
    })
}

/// The folder that a Kustomization's `path` means, as a path of the [`Inputs`].
pub fn folder_of(path: &str) -> String {
    paths::clamp(path)
}

fn run(
    inputs: &dyn Inputs,
    options: &Options,
    build: impl Fn(&mut Builder<'_>) -> error::Result<Vec<resource::Resource>>,
) -> Result<Build, Error> {
    let mut known_crds = Default::default();
    let mut asks_for_nothing;
    let (outcome, (log, meter)) = loop {
        let files = Files::new(inputs, options);
        let mut builder = Builder::new(&files);
        builder.types.crds = crd_schemas::CrdSchemas::knowing(known_crds);
        let outcome = build(&mut builder);
        asks_for_nothing = builder.asks_for_nothing;
        let crds = builder.types.crds;
        match (files.meter.check(), crds.take_if_late()) {
            (Err(refusal), _) => break (Err(refusal), files.finish()),
            (Ok(()), Some(late)) => known_crds = late,
            (Ok(()), None) => break (crds.take_failure().map_or(outcome, Err), files.finish()),
        }
    };
    if let Some(shared) = &options.shared {
        shared.sweep();
    }
    let settled = outcome.and_then(|resources| {
        meter.settle(resources.iter().map(|it| it.weigh(&meter)).sum())?;
        Ok(resources)
    });
    match settled {
        Ok(resources) => Ok(Build::new(resources, asks_for_nothing, log, meter)),
        Err(fault) => {
            let copies = Mask::new(log.copied_secrets.iter().map(|secret| secret.as_str()));
            Err(fault.into_error(&log.names, &copies))
        }
    }
}
