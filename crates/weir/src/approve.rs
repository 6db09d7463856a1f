//! `weir approve`.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use kube::Client;
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use weir_api::kinds::{HELM_RELEASE, KUSTOMIZATION, Kind};
use weir_apply::{Cluster, with_deadline};
use weir_engine::{Approval, Deposit, HeldChange};

use crate::cluster::{self, ClusterArgs};
use crate::style::inert;
use crate::{diff, listing, report};

const EXAMPLES: &str = "\
Examples:
  weir approve apps                    shows what waits, and asks
  weir approve hr/shop -n shop --yes";

/// Show the change or the prune that waits, and release exactly that
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A Kustomization or a HelmRelease, with `ks/` or `hr/` before it if both have the name
    name: String,
    /// Its namespace [default: any]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Ask nothing
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// What one owner holds.
struct Waiting {
    kind: &'static Kind,
    owner: DynamicObject,
    approval: Approval,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    let outcome = cluster::block_on(approve(args))
        .map_err(Into::into)
        .flatten();
    outcome.unwrap_or_else(|error| report::failure(format_args!("{error:#}")))
}

async fn approve(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.client().await?;
    let waiting = find(&client, args).await?;
    let shown = report::styled_output(&waiting.describe(&client).await);
    if shown != ExitCode::SUCCESS {
        return Ok(shown);
    }
    if !args.yes {
        report::tell("Release this? [y/N]");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        let agrees = ["y", "yes"]
            .iter()
            .any(|it| answer.trim().eq_ignore_ascii_case(it));
        ensure!(agrees, "nothing is approved");
    }
    let metadata = &waiting.owner.metadata;
    let patch = waiting.approval.patch(metadata);
    let api = listing::api(
        &client,
        &waiting.kind.resource(),
        metadata.namespace.as_deref(),
    );
    let params = PatchParams::apply("weir-approve");
    with_deadline(api.patch(
        metadata.name.as_deref().unwrap_or_default(),
        &params,
        &Patch::Merge(patch),
    ))
    .await?;
    report::tell(format_args!(
        "{} is approved: {}={}",
        waiting.title(),
        waiting.approval.annotation,
        waiting.approval.digest
    ));
    Ok(ExitCode::SUCCESS)
}

async fn find(client: &Client, args: &Args) -> Result<Waiting> {
    let (kinds, name) = match args.name.split_once('/') {
        None => (vec![&KUSTOMIZATION, &HELM_RELEASE], &*args.name),
        Some((kind, name)) => {
            let found = [&KUSTOMIZATION, &HELM_RELEASE]
                .into_iter()
                .find(|it| listing::is_called(it, kind));
            (
                vec![found.with_context(|| {
                    format!("`{kind}` is neither Kustomization nor HelmRelease")
                })?],
                name,
            )
        }
    };
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
    ensure!(name.chars().all(is_name), "`{}` is not a name", inert(name));
    let (only_it, mut owners) = (
        ListParams::default().fields(&format!("metadata.name={name}")),
        Vec::new(),
    );
    for kind in kinds {
        let list = async |namespace| {
            with_deadline(listing::api(client, &kind.resource(), namespace).list(&only_it)).await
        };
        let listed = match list(args.namespace.as_deref()).await {
            Err(error) if error.code() == Some(403) && args.namespace.is_none() => {
                list(Some(client.default_namespace())).await
            }
            listed => listed,
        };
        match listed {
            Err(error) if error.code() == Some(404) => {}
            listed => owners.extend(listed?.into_iter().map(|owner| (kind, owner))),
        }
    }
    ensure!(
        !owners.is_empty(),
        "no Kustomization or HelmRelease is named `{name}`"
    );
    let mut waiting = Vec::from_iter(owners.into_iter().filter_map(Waiting::of));
    if waiting.len() > 1 {
        let titles = Vec::from_iter(waiting.iter().map(Waiting::title));
        bail!(
            "{} all wait; choose one with --namespace, `ks/` or `hr/`",
            titles.join(" and ")
        );
    }
    waiting
        .pop()
        .with_context(|| format!("`{name}` holds nothing that an approval would release"))
}

impl Waiting {
    fn of((kind, owner): (&'static Kind, DynamicObject)) -> Option<Self> {
        Some(Self {
            kind,
            approval: Approval::asked_by(&owner)?,
            owner,
        })
    }

    fn title(&self) -> String {
        let metadata = &self.owner.metadata;
        let [namespace, name] =
            [&metadata.namespace, &metadata.name].map(|it| it.as_deref().unwrap_or_default());
        format!("{} {namespace}/{name}", self.kind.name)
    }

    /// The diff that the controller has stored, or else the condition's list.
    async fn describe(&self, client: &Client) -> String {
        let lines = self.approval.message.lines();
        let lines = lines.map(|line| inert(Approval::without_advice(line)) + "\n");
        if self.approval.is_for_change() {
            match Deposit::held(&Cluster::new(client.clone()), &self.owner.metadata)
                .read::<HeldChange>()
                .await
            {
                Ok(Some(held)) if held.digest == self.approval.digest && !held.edits.is_empty() => {
                    let diff = diff::of_held(self.title(), *self.kind == HELM_RELEASE, held);
                    return lines.take(1).chain(["\n".to_owned(), diff]).collect();
                }
                Ok(_) => {}
                Err(error) => report::warning(format_args!("the diff cannot be read: {error}")),
            }
        }
        [self.title() + "\n"].into_iter().chain(lines).collect()
    }
}
