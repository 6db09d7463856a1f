//! `weir install`.

mod export;
mod flags;
mod installed;
mod manifests;
mod objects;
mod releases;
mod trial;
pub(crate) mod uninstall;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use kube::{Client, ResourceExt};
use weir_api::kinds::{self, Kind};
use weir_build::Build;

use self::installed::Installed;
use self::manifests::{Choice, Component};
use self::objects::{CRD, Target, is_own};
use crate::cluster::{self, ClusterArgs};
use crate::report;

const EXAMPLES: &str = "\
No image is published: `make image IMAGE=registry.example.com/weir:0.1.0` builds and pushes one.

Examples:
  weir install --image registry.example.com/weir:0.1.0 --with two-replicas,monitoring
  weir install --image registry.example.com/weir:0.1.0 --export=clusters/prod/weir.yaml
  weir install --image registry.example.com/weir:0.1.0 --trial
  weir install --without monitoring
  weir install --crds-only";

/// Apply the CRDs, the RBAC and the Deployment, and wait until they are ready
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The image that you built and pushed [default with --with or --without: the installed one]
    #[arg(long, value_parser = image, required_unless_present_any = ["export", "crds_only", "with", "without"])]
    image: Option<String>,
    /// What to add to that which is installed
    #[arg(long, value_name = "COMPONENTS", value_delimiter = ',')]
    with: Vec<Component>,
    /// What to take out of it
    #[arg(long, value_name = "COMPONENTS", value_delimiter = ',')]
    without: Vec<Component>,
    /// Print the manifests, and contact no cluster; or update FILE, which at first gets what the cluster has
    #[arg(long, value_name = "FILE", require_equals = true)]
    export: Option<Option<PathBuf>>,
    /// Only the CRDs, for a controller that runs elsewhere
    #[arg(long, conflicts_with_all = ["image", "with", "without"])]
    crds_only: bool,
    /// Only a copy of Flux's kustomize-controller Deployment that runs weir with --observe
    #[arg(long, conflicts_with_all = ["with", "without", "export", "crds_only"])]
    trial: bool,
    /// How long to wait
    #[arg(long, value_name = "TIME", default_value = "5m")]
    timeout: weir_api::Duration,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// The server takes any text, and only the kubelet would complain.
fn image(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c);
    match !text.is_empty() && text.chars().all(is_allowed) && !text.contains("://") {
        true => Ok(text.to_owned()),
        false => Err("write it as registry/name:tag or registry/name@digest"),
    }
}

pub(crate) fn run(args: &Args) -> ExitCode {
    if let Some(both) = args.with.iter().find(|it| args.without.contains(it)) {
        report::failure(format_args!("{both} is named by --with and by --without"));
        return ExitCode::from(2);
    }
    match &args.export {
        None => finish(install(args)),
        Some(Some(file)) => finish(export_to(args, file)),
        Some(None) => match exported(args, &Installed::default(), &args.with, Vec::new()) {
            Ok(build) => report::output(|out| out.write_all(export::text(&build).as_bytes())),
            Err(error) => report::failure(error),
        },
    }
}

fn choose(args: &Args, installed: &Installed, with: &[Component]) -> Result<Choice> {
    let mut choice = installed.choose(with, &args.without)?;
    choice.image = args.image.clone().or(choice.image);
    let kept = choice
        .components
        .iter()
        .filter(|it| !args.with.contains(it));
    let kept = Vec::from_iter(kept.map(Component::to_string)).join(", ");
    if !kept.is_empty() {
        report::tell(format_args!("keeping {kept}; --without takes one out"));
    }
    Ok(choice)
}

fn exported(
    args: &Args,
    installed: &Installed,
    with: &[Component],
    omitted_crds: Vec<String>,
) -> Result<Build> {
    if args.crds_only {
        return Ok(manifests::crds()?);
    }
    let choice = Choice {
        omitted_crds,
        ..choose(args, installed, with)?
    };
    if choice.image.is_none() {
        report::warning(
            "the image is a placeholder: none is published, so pass your own with --image",
        );
    }
    Ok(manifests::controller(&choice)?)
}

async fn export_to(args: &Args, file: &Path) -> Result<()> {
    let mut with = args.with.clone();
    let (installed, omitted) = match export::read(file)? {
        Some(installed) if args.crds_only => {
            ensure!(
                installed.has_no_controller(),
                "`{}` holds the controller too, which --crds-only would take out",
                file.display()
            );
            (installed, Vec::new())
        }
        None if args.crds_only => Default::default(),
        Some(installed) => {
            let omitted = crds_not_to_add(args, &installed).await?;
            (installed, omitted)
        }
        None => {
            let client = args.cluster.client().await?;
            let all = kinds::served().map(Kind::crd_name).collect();
            let foreign = foreign_crds(&client, all).await?;
            // helm-controller alone fetches nothing.
            let has_flux = foreign
                .iter()
                .any(|it| *it != kinds::HELM_RELEASE.crd_name());
            with.extend(has_flux.then_some(Component::BesideFlux));
            (Installed::read(&client).await?, foreign)
        }
    };
    export::write(file, &exported(args, &installed, &with, omitted)?)
}

/// Of the CRDs that an earlier export lacks, those that are Flux's, or may be.
async fn crds_not_to_add(args: &Args, earlier: &Installed) -> Result<Vec<String>> {
    let components = earlier.choose(&args.with, &args.without)?.components;
    let mut lacking = Vec::from_iter(kinds::served().map(Kind::crd_name));
    lacking.retain(|name| !earlier.has_crd(name));
    if lacking.is_empty() || components.contains(&Component::BesideFlux) {
        return Ok(Vec::new());
    }
    match args.cluster.client().await {
        Ok(client) => foreign_crds(&client, lacking).await,
        Err(error) => {
            report::warning(format_args!(
                "{} left out, since only the cluster can tell whether Flux has installed them: {error}",
                lacking.join(", ")
            ));
            Ok(lacking)
        }
    }
}

/// Git would put weir's CRDs in place of these.
async fn foreign_crds(client: &Client, names: Vec<String>) -> Result<Vec<String>> {
    let mut foreign = Vec::new();
    for name in names {
        let live = Target::new(client, objects::crd(&name)).live().await?;
        foreign.extend(live.filter(|live| !is_own(live)).map(|_| name));
    }
    Ok(foreign)
}

async fn install(args: &Args) -> Result<()> {
    let client = args.cluster.client().await?;
    let targets = match &args.image {
        Some(image) if args.trial => vec![trial::copy(&client, image).await?],
        _ if args.crds_only => Target::all(&client, &manifests::crds()?),
        _ => make_room(args, &client).await?,
    };
    releases::warn_of_lost_flags(&client, &targets).await?;
    for target in &targets {
        apply(target).await?;
    }
    objects::wait(&client, &targets, args.timeout.0).await
}

/// Returns the objects of the controller, having removed those that it no longer has.
async fn make_room(args: &Args, client: &Client) -> Result<Vec<Target>> {
    let flux = trial::flux(client).live().await?;
    ensure!(
        flux.is_none_or(|flux| flux.data["spec"]["replicas"] == 0),
        "kustomize-controller is running: switch its image, or set its replicas to 0 in Git first"
    );
    let choice = choose(args, &Installed::read(client).await?, &args.with)?;
    ensure!(
        choice.image.is_some(),
        "weir is not installed yet: pass --image"
    );
    for component in &choice.components {
        for (name, remedy) in component.needs() {
            let found = Target::new(client, objects::crd(name)).live().await?;
            ensure!(
                found.is_some(),
                "the cluster has no CRD {name}: {remedy} first, or install --without {component}"
            );
        }
    }
    let targets = Target::all(client, &manifests::controller(&choice)?);
    // First, so that a shard is ending before the Deployment that takes its objects begins.
    for earlier in removable(client)? {
        if targets.iter().all(|target| target.object != earlier.object) {
            earlier.remove().await?;
        }
    }
    Ok(targets)
}

async fn apply(target: &Target) -> Result<()> {
    let live = target.live().await?;
    match &live {
        Some(live) if target.object.kind == CRD && !is_own(live) => {
            target.tell("kept: it is not weir's")
        }
        Some(_) if target.object.kind == "Namespace" => target.tell("unchanged"),
        _ => {
            let labels = live.as_ref().map(ResourceExt::labels);
            if let Some(owner) =
                labels.and_then(|labels| labels.get("kustomize.toolkit.fluxcd.io/name"))
                && target.object.kind == "Deployment"
            {
                report::warning(format_args!(
                    "the Kustomization {owner} manages {}, and will undo what Git lacks",
                    target.object
                ));
            }
            target.apply(live.as_ref()).await?;
        }
    }
    Ok(())
}

/// All that any install may have made, but for the CRDs and the namespace.
fn removable(client: &Client) -> Result<Vec<Target>> {
    let all = <Component as clap::ValueEnum>::value_variants();
    let everything = manifests::controller(&Choice::of(all.iter().copied()))?;
    let mut targets = Target::all(client, &everything);
    targets.retain(|target| !target.is_foundation());
    Ok(targets)
}

fn finish(work: impl Future<Output = Result<()>>) -> ExitCode {
    match cluster::block_on(work).unwrap_or_else(|error| Err(error.into())) {
        Ok(()) => ExitCode::SUCCESS,
        // Each error holds the text of its own cause.
        Err(error) => match error.source().filter(|_| !error.is::<cluster::Error>()) {
            Some(cause) => report::failure(format_args!("{error}: {cause}")),
            None => report::failure(error),
        },
    }
}
