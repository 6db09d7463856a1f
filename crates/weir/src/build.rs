//! `weir build`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use weir_build::{Build, Error, Object, Options};
use weir_engine::{BuildInputs, Directory};

use crate::limits::LimitArgs;
use crate::template::logins;
use crate::{crds, flux_file, ignored, mask, report};

const EXAMPLES: &str = "\
Examples:
  weir build overlays/production
  weir build 'https://github.com/stefanprodan/podinfo//kustomize?ref=6.7.0'
  weir build apps/production --kustomization-file clusters/production/apps.yaml";

/// Print the objects of a kustomization, as kustomize or Flux builds them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The directory to build, or a Git URL [default: ., or the file's spec.path below --root]
    dir: Option<PathBuf>,
    /// Add the overlay of the Flux Kustomization in this file; DIR may then be a plain folder
    #[arg(long, value_name = "FILE")]
    kustomization_file: Option<PathBuf>,
    /// Which Kustomization, if the file has several
    #[arg(long, requires = "kustomization_file")]
    name: Option<String>,
    /// Fail on a variable that has no value and no default, as the controller does
    #[arg(long, requires = "kustomization_file")]
    strict_substitute: bool,
    /// A file or folder of CRDs, in place of the cluster's, for `weir.gitops/crd-schemas`; may be repeated
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// Refuse to read local files outside this directory
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Refuse remote bases and remote files
    #[arg(long)]
    no_remote_bases: bool,
    /// Render `helmCharts`
    #[arg(long)]
    enable_helm: bool,
    /// YAML documents, or one JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("`{}`: {}", .0.display(), .1)]
    Path(PathBuf, io::Error),
    #[error("{0}")]
    File(Error),
    #[error("{0:#}")]
    Crds(anyhow::Error),
    /// A failed build, and the directory from which it names files.
    #[error("{0}")]
    Build(Box<Error>, PathBuf),
}

pub(crate) fn run(args: &Args) -> ExitCode {
    match build(args) {
        Ok(mut build) => {
            if args.kustomization_file.is_some() {
                build
                    .objects
                    .iter_mut()
                    .for_each(|object| mask::encrypted_values(&mut object.node));
            }
            build.warnings.iter().for_each(report::warning);
            let status = print(&build, args);
            // Freeing every node would take a tenth of the run, just before the process ends.
            std::mem::forget(build);
            status
        }
        Err(Failure::File(error)) => report::build_failure(&error, Path::new(".")),
        Err(Failure::Build(error, directory)) => report::build_failure(&error, &directory),
        Err(failure) => report::failure(failure),
    }
}

fn build(args: &Args) -> Result<Build, Failure> {
    let here = Path::new(".");
    let root = args.root.as_deref().unwrap_or(Path::new("/"));
    let files = Directory::new(root).map_err(|error| Failure::Path(root.into(), error))?;
    let (working_directory, named_from) = files
        .locate(here)
        .map_or((String::new(), root), |path| (path, here));
    let options = Options {
        limits: args.limits.for_builds(),
        working_directory,
        ..Options::default()
    };
    let remotes = (!args.no_remote_bases).then(|| logins::remotes(args.limits.for_sources()));
    let crds = crds::read(&args.crds, options.limits).map_err(Failure::Crds)?;
    let inputs = BuildInputs::new(files, remotes)
        .with_crds(crds)
        .with_helm(args.enable_helm);
    let dir = args.dir.as_deref().unwrap_or(here);
    let located = || {
        inputs
            .files
            .locate(dir)
            .map_err(|error| Failure::Path(dir.into(), error))
    };

    let built = match &args.kustomization_file {
        None => match dir.to_str().filter(|text| weir_build::is_remote_base(text)) {
            Some(url) => weir_build::build(&inputs, url, &options),
            None => weir_build::build(&inputs, &located()?, &options),
        },
        Some(file) => {
            let mut flux = flux_file::read(file, args.name.as_deref(), options.limits.yaml)
                .map_err(Failure::File)?;
            if let Some(post_build) = &mut flux.overlay.post_build {
                post_build.allow_unset = !args.strict_substitute;
            }
            if flux.has_cluster_variables {
                report::warning(format_args!(
                    "{}: `substituteFrom` is skipped, since it needs a cluster",
                    file.display()
                ));
            }
            let path = if args.dir.is_none() && args.root.is_some() {
                flux.path
            } else {
                located()?
            };
            // `flux build` has no keys either, and masks what is encrypted.
            flux.overlay.allow_ciphertext = true;
            match ignored::paths(args.root.as_deref(), dir, args.limits.for_sources()) {
                Ok(paths) => {
                    let located = paths.iter().flat_map(|path| inputs.files.locate(path));
                    flux.overlay.ignored = located.collect();
                }
                Err(error) => {
                    report::warning(format_args!("`.sourceignore` is not obeyed: {error}"))
                }
            }
            if flux.overlay.ignored.contains(&weir_build::folder_of(&path)) {
                report::warning(
                    "the ignore rules leave this folder out, so the controller will not find it",
                );
                flux.overlay.ignored.clear();
            }
            weir_build::build_flux(&inputs, &path, &flux.overlay, &options)
        }
    };
    built.map_err(|error| Failure::Build(error.into(), named_from.into()))
}

fn print(build: &Build, args: &Args) -> ExitCode {
    report::output(|out| match args.output {
        Format::Json => {
            let items: Vec<_> = build.objects.iter().map(Object::to_json).collect();
            writeln!(
                out,
                "{:#}",
                json!({"apiVersion": "v1", "kind": "List", "items": items})
            )
        }
        Format::Yaml => build
            .to_yaml()
            .iter()
            .enumerate()
            .try_for_each(|(index, document)| {
                // kustomize puts `---` between documents, and flux after each.
                let is_last = index + 1 == build.objects.len() && args.kustomization_file.is_none();
                write!(out, "{document}{}", if is_last { "" } else { "---\n" })
            }),
    })
}
