//! `weir diff`.

mod change;
mod contents;
mod immutable;
mod live;
mod live_releases;
mod marks;
mod objects;
pub(crate) mod page;
mod past;
mod print;
mod releases;
mod review;
mod revisions;
mod scope;
mod version_labels;
mod world;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use weir_engine::{Edit, Effect, HeldChange};
use weir_fleet::Key;

use self::change::{Change, Gap, Section, Verb};
use crate::checkout::CheckoutArgs;
use crate::cluster::{self, ClusterArgs};
use crate::style::inert;
use crate::{report, run};

const EXAMPLES: &str = "\
Examples:
  weir diff                            against the current context's cluster
  weir diff --context staging --name apps
  weir diff -- --prune-guard           as a controller with these flags would
  weir diff --base origin/main
  weir diff clusters/production --base HEAD~1 -o markdown

The exit status is 0 if nothing would change, 1 if something would, and 2 after an error.";

const DIFFERENT: u8 = 1;
const TROUBLE: u8 = 2;

/// Show what the working tree would create, change and prune
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A cluster's folder or a part of one; the repository's root stands for all of its clusters [default: .]
    dir: Option<PathBuf>,
    /// Compare with this Git revision, and ask no cluster
    #[arg(long, value_name = "REF", conflicts_with_all = ["kubeconfig", "context"])]
    base: Option<String>,
    /// Only the Kustomizations and HelmReleases in this namespace
    #[arg(short, long, value_name = "NAME", conflicts_with = "all_namespaces")]
    namespace: Option<String>,
    /// Those of every namespace, which is the default
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only the Kustomization or HelmRelease of this name; may be repeated
    #[arg(long, value_name = "NAME")]
    name: Vec<String>,
    /// A unified diff, a comment for a pull request, or one JSON list
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// The controller's flags, as `weir run` takes them
    #[arg(last = true, value_name = "CONTROLLER FLAGS")]
    controller: Vec<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    checkout: CheckoutArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

impl Args {
    fn shows(&self, key: Option<&Key>) -> bool {
        self.namespace
            .as_ref()
            .is_none_or(|namespace| key.is_some_and(|key| key.namespace == *namespace))
            && (self.name.is_empty() || key.is_some_and(|key| self.name.contains(&key.name)))
    }
}

pub(crate) fn run(args: &Args) -> ExitCode {
    let mut sections = match compare(args) {
        Ok(sections) => sections,
        Err(error) => {
            report::failure(format_args!("{error:#}"));
            return TROUBLE.into();
        }
    };
    let mut named = sections
        .iter()
        .filter(|it| it.name.is_some() && !it.is_release)
        .peekable();
    let is_blind = named.peek().is_some() && named.all(|it| it.gap == Some(Gap::Skipped));
    sections.retain(|section| {
        !(section.changes.is_empty() && section.notes.is_empty() && section.errors.is_empty())
    });
    let sections = review::arrange(sections);
    let written = report::styled_output(&match args.output {
        Format::Text => print::text(&sections),
        Format::Markdown => print::markdown(&sections),
        Format::Json => print::json(&sections),
    });
    for section in &sections {
        let notes = section
            .notes
            .iter()
            .filter(|_| section.changes.is_empty())
            .map(|note| ("note", note));
        for (level, text) in notes.chain(section.errors.iter().map(|error| ("error", error))) {
            report::tell(inert(format_args!(
                "{level}: {}: {text}",
                section.heading()
            )));
        }
    }
    if is_blind {
        report::failure(
            "no Kustomization could be compared; if a GitRepository is this repository by another URL, name it with --source",
        );
    }
    if is_blind
        || written != ExitCode::SUCCESS
        || sections.iter().any(|section| !section.errors.is_empty())
    {
        TROUBLE.into()
    } else if sections.iter().any(|section| !section.changes.is_empty()) {
        DIFFERENT.into()
    } else {
        ExitCode::SUCCESS
    }
}

fn compare(args: &Args) -> Result<Vec<Section>> {
    let mut checkout = args.checkout.open(args.dir.as_deref())?;
    checkout.options.needs_pins = true;
    checkout.repository.reads_pins = true;
    let sections = match &args.base {
        Some(base) => {
            checkout.options.hide_secrets = true;
            revisions::compare(&checkout, base, &settings(&args.controller), &|key| {
                args.shows(key)
            })?
        }
        None => {
            let settings = settings(&args.controller);
            cluster::block_on(async {
                live::compare(args, args.cluster.client().await?, checkout, settings).await
            })??
        }
    };
    let is_unmatched = |name: &&String| {
        sections
            .iter()
            .all(|section| section.name.as_ref() != Some(name))
    };
    let unmatched = Vec::from_iter(
        args.name
            .iter()
            .filter(is_unmatched)
            .map(|name| format!("`{name}`")),
    );
    ensure!(
        unmatched.is_empty(),
        "no Kustomization or HelmRelease here is named {}",
        unmatched.join(" or ")
    );
    ensure!(
        !sections.is_empty(),
        "no Kustomization here has that namespace"
    );
    Ok(sections)
}

/// A change that a controller holds, as a diff.
pub(crate) fn of_held(title: String, is_release: bool, held: HeldChange) -> String {
    let section = Section {
        title,
        is_release,
        ..section_of(held.edits, held.notes)
    };
    print::text(&review::arrange(vec![section]))
}

fn section_of(edits: Vec<Edit>, notes: Vec<String>) -> Section {
    let change = |edit: Edit| {
        let verb = match edit.effect {
            Effect::Created => Verb::Created,
            Effect::Configured => Verb::Changed,
            Effect::Deleted => Verb::Pruned,
        };
        Change::new(verb, edit.object, edit.before, edit.after)
    };
    Section {
        changes: edits.into_iter().map(change).collect(),
        notes,
        ..Section::default()
    }
}

/// A remote base or a chart is fetched by blocking calls.
fn off_the_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|threads| threads.spawn(work).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub(crate) fn settings(controller: &[String]) -> weir_engine::Settings {
    #[derive(clap::Parser)]
    #[command(name = "weir diff --", no_binary_name = true)]
    struct Controller {
        #[command(flatten)]
        flags: run::Flags,
    }
    let parsed: Controller = clap::Parser::parse_from(controller);
    let config = parsed.flags.config().unwrap_or_else(|error| error.exit());
    let mut settings = config.engine;
    settings.cloud.is_user = true;
    settings
}
