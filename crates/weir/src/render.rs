//! `weir render`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;
use weir_fleet::{Member, Outcome};
use weir_yaml::{KeyOrder, Node};

use crate::checkout::CheckoutArgs;
use crate::report;
use crate::style::inert;

const EXAMPLES: &str = "\
Examples:
  weir render clusters/production | kubeconform
  weir render clusters/production --offline > all.yaml

It exits with 1 if a Kustomization or a HelmRelease fails, and still prints the others.";

/// Print a cluster's final manifests, with its charts rendered
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A cluster's folder [default: .]
    dir: Option<PathBuf>,
    /// Also fail if a Kustomization or a HelmRelease is skipped, or lacks a value
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    checkout: CheckoutArgs,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    render(args).unwrap_or_else(|error| report::failure(format_args!("{error:#}")))
}

fn render(args: &Args) -> Result<ExitCode> {
    let mut checkout = args.checkout.open(args.dir.as_deref())?;
    checkout.options.hide_secrets = true;
    let fleets = checkout.fleets()?;
    let [fleet] = &fleets[..] else {
        let folders = Vec::from_iter(fleets.iter().map(|it| it.folder.as_str()));
        bail!("name one cluster's folder: {}", folders.join(", "));
    };
    let releases = checkout.render(fleet, &fleet.releases());
    let members = fleet.members.iter().chain(&releases);
    let written = report::output(|out| {
        for member in members.clone() {
            for body in manifests(member) {
                let text = weir_yaml::print(&Node::from_json(&body), KeyOrder::Sorted);
                write!(out, "---\n# {}\n{text}", inert(member.name()))?;
            }
        }
        Ok(())
    });
    let mut has_failed = false;
    for member in members {
        let who = member.name();
        match &member.outcome {
            Outcome::Built(_) => {
                if let Some(gap) = member.release.as_ref().and_then(|it| it.gap.as_ref()) {
                    report::warning(inert(format_args!("{who} may render otherwise: {gap}")));
                    has_failed |= args.strict;
                }
            }
            Outcome::Failed(errors, _) => {
                for error in errors {
                    report::failure(inert(format_args!("{who}: {error}")));
                }
                has_failed = true;
            }
            Outcome::Skipped(why) => {
                report::warning(inert(format_args!("{who} is skipped: {why}")));
                has_failed |= args.strict;
            }
        }
    }
    Ok(if has_failed {
        ExitCode::FAILURE
    } else {
        written
    })
}

/// Masked, since the output is kept in logs. A patch-only manifest is no whole object.
fn manifests(member: &Member) -> Vec<Value> {
    let (release, objects) = (member.release.as_ref(), member.objects());
    let objects = objects
        .filter(|it| !it.is_patch_only())
        .map(|it| it.node().to_json());
    let crds = release.iter().flat_map(|it| &it.crds).map(Node::to_json);
    let hooks = release
        .iter()
        .flat_map(|it| &it.unpassed_hooks)
        .map(Node::to_json);
    let masked = |mut body: Value| {
        if body["sops"]["mac"].is_string()
            && let Some(fields) = body.as_object_mut()
        {
            fields.remove("sops");
        }
        crate::secrets::hide(None, &mut body, &|text| member.has_copied_secret(text));
        body
    };
    crds.chain(objects).chain(hooks).map(masked).collect()
}
