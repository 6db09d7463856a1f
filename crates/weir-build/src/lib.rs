//! Builds Kubernetes objects from a tree of files, as kustomize and Flux do.
//!
//! A build is a pure function of its arguments and of what it asks of its [`Inputs`]: there is no
//! disk, network or clock in here. [`build`] gives what `kustomize build` gives, and [`build_flux`]
//! what Flux would apply for a Kustomization. [`post_render`] does the same for a HelmRelease.

mod config;
mod crd_schemas;
mod entries;
mod error;
mod fault;
mod fields;
mod files;
mod flux;
mod folding;
mod helm_config;
mod inputs;
mod lock;
mod mask;
mod meter;
mod options;
mod origin;
mod output;
mod passes;
mod patch_only;
mod paths;
mod place;
mod remote;
mod resource;
mod resources;
mod revision;
mod settings;
mod shared;
mod sort;
mod tables;
mod twins;
mod types;
mod walk;
mod warning;

pub use crd_schemas::CRD_SCHEMAS;
pub use error::{Class, Error, ErrorKind};
pub use flux::{
    Ciphertext, CommonMetadata, ImageOverride, InlinePatch, Mentions, OUTPUT_OF, Overlay, Owner,
    PostBuild, PostRendered, PostRenderer, Strategy, post_render, post_render_as_build,
};
pub use inputs::{
    ChartReference, Checkout, EncryptedFile, Entry, EntryKind, InputError, Inputs, OutsideSource,
    Read,
};
pub use mask::Mask;
pub use options::{Limits, Options};
pub use output::{Build, Kept, Object};
pub use place::Place;
pub use remote::{Repository, is_remote_base};
pub use revision::Revision;
pub use shared::Shared;
pub use warning::{Warning, WarningKind};
pub use weir_chart::Host as ChartHost;

use files::Files;
use walk::Builder;

/// What `kustomize build --load-restrictor LoadRestrictionsNone` gives for the directory `path`.
pub fn build(inputs: &dyn Inputs, path: &str, options: &Options) -> Result<Build, Error> {
    run(inputs, options, |builder| {
        let directory = builder.files.top_directory(path)?;
        let kustomization = builder
            .files
            .kustomization(&directory, settings::Mode::STRICT)?;
        builder.build(&directory, &kustomization, sort::DefaultOrder::Legacy)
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
    build: impl Fn(&mut Builder<'_>) -> fault::Result<Vec<resource::Resource>>,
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
