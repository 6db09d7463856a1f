//! `weir explain`.

mod fields;
pub(crate) mod page;
mod story;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;
use weir_build::{ErrorKind, Object};
use weir_fleet::{Declared, Fleet, Member, Outcome};
use weir_object::Identity;

use self::story::Story;
use crate::checkout::{Checkout, CheckoutArgs};
use crate::report;

const EXAMPLES: &str = "\
Examples:
  weir explain deployment/web
  weir explain deploy/web spec.replicas --dir clusters/production
  weir explain deploy/web 'spec.template.spec.containers[name=app].image' -n shop";

/// kubectl's, for the kinds that are most often looked at.
const SHORT_NAMES: [(&str, &str); 13] = [
    ("cj", "cronjob"),
    ("cm", "configmap"),
    ("crd", "customresourcedefinition"),
    ("deploy", "deployment"),
    ("ds", "daemonset"),
    ("hr", "helmrelease"),
    ("ing", "ingress"),
    ("ks", "kustomization"),
    ("ns", "namespace"),
    ("pvc", "persistentvolumeclaim"),
    ("sa", "serviceaccount"),
    ("sts", "statefulset"),
    ("svc", "service"),
];

/// Say which line set each field of an object, and what changed it after
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The object, by its name in the cluster or in the file that declares it
    #[arg(value_name = "KIND/NAME", value_parser = wanted)]
    object: Wanted,
    /// Only this field, and what is inside it
    field: Option<String>,
    /// A cluster's folder, a part of one, or a kustomization's [default: .]
    #[arg(short = 'C', long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Only an object in this namespace
    #[arg(short, long, value_name = "NAME", conflicts_with = "all_namespaces")]
    namespace: Option<String>,
    /// An object in any namespace, which is the default
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Lines, or one JSON list
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    checkout: CheckoutArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone)]
struct Wanted {
    kind: String,
    group: Option<String>,
    namespace: Option<String>,
    name: String,
}

/// Also `Kind/namespace/name`, as messages name an object, and `kind.group/name`.
fn wanted(text: &str) -> Result<Wanted, &'static str> {
    let (kind, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
        [kind, name] if !kind.is_empty() && !name.is_empty() => (kind, None, name),
        [kind, namespace, name] => (kind, Some(namespace), name),
        _ => return Err("write it as KIND/NAME, such as deployment/web"),
    };
    let kind = kind.to_lowercase();
    let (kind, group) = kind
        .split_once('.')
        .map_or((&*kind, None), |(kind, group)| (kind, Some(group)));
    let long = SHORT_NAMES.iter().find(|(short, _)| *short == kind);
    Ok(Wanted {
        kind: long.map_or(kind, |(_, long)| long).to_owned(),
        group: group.map(str::to_owned),
        namespace: namespace.map(str::to_owned),
        name: name.to_owned(),
    })
}

impl Args {
    fn has_kind_of(&self, id: &Identity<'_>) -> bool {
        let (wanted, kind) = (&self.object, id.kind.to_lowercase());
        let plurals = [
            format!("{kind}s"),
            format!("{kind}es"),
            format!("{}ies", kind.trim_end_matches('y')),
        ];
        (wanted.kind == kind || plurals.contains(&wanted.kind))
            && wanted.group.as_ref().is_none_or(|group| group == id.group)
            && [&wanted.namespace, &self.namespace]
                .into_iter()
                .flatten()
                .all(|namespace| namespace == id.namespace)
    }

    fn candidates<'f, 'r>(
        &self,
        members: impl IntoIterator<Item = (&'f Fleet<'r>, &'f Member)>,
    ) -> Vec<(&'f Fleet<'r>, &'f Member, Declared)> {
        let objects = members
            .into_iter()
            .flat_map(|(fleet, member)| member.objects().map(move |it| (fleet, member, it)));
        objects
            .filter(|(.., it)| self.has_kind_of(&it.object().identity()))
            .collect()
    }

    fn had_name_of(&self, object: &Object) -> bool {
        let mut states = object.history.iter();
        states.any(|state| Identity::of(&state.node).name == self.object.name)
    }
}

pub(crate) fn run(args: &Args) -> ExitCode {
    let checkout = args.checkout.open(args.dir.as_deref());
    match checkout.and_then(|checkout| explain(args, checkout)) {
        Ok(stories) => report::styled_output(&match args.output {
            Format::Text => Vec::from_iter(stories.iter().map(Story::to_text)).join("\n"),
            Format::Json => format!(
                "{:#}\n",
                Value::from_iter(stories.iter().map(Story::to_json))
            ),
        }),
        Err(error) => report::failure(format_args!("{error:#}")),
    }
}

fn explain(args: &Args, mut checkout: Checkout) -> Result<Vec<Story>> {
    (checkout.options.build.trace, checkout.options.hide_secrets) = (true, true);
    let mut fleets = checkout
        .fleets_around(&checkout.repository)
        .unwrap_or_default();
    fleets.retain(|fleet| fleet.members_for(&checkout.folder).next().is_some());
    let is_part = !fleets.is_empty();
    if !is_part {
        fleets = checkout.fleets()?;
    }
    // With no Git to say where the root is, an overlay's `../base` says it.
    let leaves_root = |member: &Member| {
        matches!(&member.outcome, Outcome::Failed(errors, _)
            if member.key.is_none() && errors.iter().any(|error| error.kind == ErrorKind::OutsideSource))
    };
    if fleets
        .iter()
        .flat_map(|fleet| &fleet.members)
        .any(leaves_root)
        && let Some(wider) = args.checkout.widen(&checkout)?
    {
        return explain(args, wider);
    }
    let folder = is_part.then_some(checkout.folder.as_str());
    let built = Vec::from_iter(
        fleets
            .iter()
            .flat_map(|it| shown(it, folder).map(move |member| (it, member))),
    );
    let name = |object: &Declared| object.object().identity().name.to_owned();
    let mut candidates = args.candidates(built);
    // Charts are fetched only for what no Kustomization has.
    let mut releases = Vec::new();
    if candidates
        .iter()
        .all(|(.., object)| name(object) != args.object.name)
    {
        for fleet in &fleets {
            let parents = HashSet::<_>::from_iter(shown(fleet, folder).map(|it| &it.key));
            let mut own = fleet.releases();
            own.retain(|it| parents.contains(&it.parent));
            releases.extend(
                checkout
                    .render(fleet, &own)
                    .into_iter()
                    .map(|it| (fleet, it)),
            );
        }
    }
    candidates.extend(args.candidates(releases.iter().map(|(fleet, it)| (*fleet, it))));
    let is_exact = candidates
        .iter()
        .any(|(.., object)| name(object) == args.object.name);
    let chosen = candidates.iter().filter(|(.., object)| match is_exact {
        true => name(object) == args.object.name,
        false => args.had_name_of(object.object()),
    });
    let tell = |(fleet, member, object): &(&Fleet<'_>, &Member, Declared)| {
        let builder = member.key.is_some().then(|| member.name());
        let cluster = (fleets.len() > 1).then(|| fleet.folder.clone());
        Story::new(object, builder, cluster, args.field.as_deref())
    };
    let mut stories: Vec<_> = chosen.map(tell).collect();
    let Some(first) = stories.first().map(|story| story.object.clone()) else {
        let members = fleets.iter().flat_map(|fleet| &fleet.members);
        report_unbuilt(members.chain(releases.iter().map(|(_, it)| it)));
        let names: Vec<_> = candidates
            .iter()
            .take(10)
            .map(|(.., object)| name(object))
            .collect();
        let others = match names.is_empty() {
            true => String::new(),
            false => format!("; there is {}", names.join(", ")),
        };
        bail!(
            "nothing here builds {}/{}{others}",
            args.object.kind,
            args.object.name
        );
    };
    stories.retain(|story| !story.is_empty());
    if stories.is_empty() {
        bail!(
            "{first} has no field `{}`, and never had",
            args.field.as_deref().unwrap_or_default()
        );
    }
    Ok(stories)
}

/// Those of a part of the cluster, or all.
fn shown<'f>(fleet: &'f Fleet<'_>, part: Option<&str>) -> std::vec::IntoIter<&'f Member> {
    match part {
        Some(folder) => Vec::from_iter(fleet.members_for(folder)),
        None => Vec::from_iter(&fleet.members),
    }
    .into_iter()
}

/// The object may be in one of them.
fn report_unbuilt<'a>(members: impl Iterator<Item = &'a Member>) {
    for member in members {
        let who = member.name();
        match &member.outcome {
            Outcome::Built(_) => {}
            Outcome::Failed(errors, _) => errors
                .iter()
                .for_each(|error| report::warning(format_args!("{who} fails: {error}"))),
            Outcome::Skipped(why) => report::warning(format_args!("{who} is skipped: {why}")),
        }
    }
}
