//! `weir check`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};
use weir_fleet::{Finding, Fleet, Member, Outcome, Rule, Severity};

use crate::checkout::CheckoutArgs;
use crate::report;
use crate::style::{ASIDE, BAD, FAINT, STRONG, UNSURE, counted, inert, paint};

const EXAMPLES: &str = "\
Examples:
  weir check                           every cluster of this repository
  weir check clusters/production
  weir check --crds vendor/crds -o github
  weir check --portable                before going back to Flux";

/// Find what the controller would fail on, with no cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A cluster's folder; the repository's root stands for all of its clusters [default: .]
    dir: Option<PathBuf>,
    /// Also fail on anything that Flux would read differently
    #[arg(long)]
    portable: bool,
    /// Leave out the findings of a rule; may be repeated
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = PossibleValuesParser::new(Rule::NAMES))]
    ignore: Vec<String>,
    /// Lines, one JSON object, or annotations for GitHub Actions
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    checkout: CheckoutArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Github,
}

/// A finding, for all the clusters and Kustomizations that have it.
struct Told<'a> {
    finding: Finding,
    clusters: BTreeSet<&'a str>,
    /// Whether one Kustomization has it in all of them.
    has_one_owner: bool,
}

struct Summary {
    clusters: usize,
    kustomizations: Tally,
    releases: Tally,
    errors: usize,
    warnings: usize,
    notes: usize,
}

#[derive(Default, PartialEq)]
struct Tally {
    built: usize,
    failed: usize,
    skipped: usize,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    check(args).unwrap_or_else(|error| report::failure(format_args!("{error:#}")))
}

fn check(args: &Args) -> Result<ExitCode> {
    let mut checkout = args.checkout.open(args.dir.as_deref())?;
    checkout.options.build.portable = args.portable;
    checkout.options.build.warns_of_images = true;
    let fleets = checkout.fleets()?;
    let releases = Vec::from_iter(fleets.iter().map(|it| checkout.render(it, &it.releases())));
    let mut findings = Vec::new();
    for (fleet, releases) in fleets.iter().zip(&releases) {
        let found = fleet.check(releases, &fleets).into_iter();
        findings.extend(found.map(|finding| (finding, fleet.folder.as_str())));
    }
    findings.extend(nothing_built(&fleets));
    findings.retain(|(finding, _)| args.ignore.iter().all(|rule| rule != finding.rule.name()));
    let findings = in_order(findings);
    let summary = Summary::new(&fleets, &releases, &findings);
    if checkout.is_root_assumed && summary.kustomizations.failed > 0 {
        report::warning(format_args!(
            "there is no Git repository here, so paths start at {}; see --root",
            checkout.work_tree.root().display()
        ));
    }
    if summary.kustomizations == Tally::default() {
        report::warning("no Flux Kustomization was found; is this a cluster's folder?");
    }
    let lines = |line: &dyn Fn(&Finding, &str) -> String| {
        let lines = findings
            .iter()
            .map(|told| line(&told.finding, &told.message(fleets.len())));
        lines.collect::<String>() + &summary.line()
    };
    let written = report::styled_output(&match args.output {
        Format::Text => lines(&as_text),
        Format::Github => {
            lines(&|finding, message| as_annotation(finding, message, checkout.work_tree.prefix()))
        }
        Format::Json => format!("{:#}\n", as_json(&fleets, &releases, &findings, &summary)),
    });
    Ok(if summary.errors > 0 {
        ExitCode::FAILURE
    } else {
        written
    })
}

/// A check that skips every Kustomization, as in a fork whose `origin` no source names, proves nothing.
fn nothing_built<'a>(fleets: &'a [Fleet<'_>]) -> Vec<(Finding, &'a str)> {
    let mut members = fleets.iter().flat_map(kustomizations).peekable();
    if members.peek().is_none() || members.any(|it| !matches!(it.outcome, Outcome::Skipped(_))) {
        return Vec::new();
    }
    let finding = Finding {
        severity: Severity::Error,
        rule: Rule::Skipped,
        place: None,
        message: "nothing was built, since every Kustomization is skipped; if a GitRepository is this repository by another URL, name it with --source".to_owned(),
        kustomization: None,
    };
    let folders = fleets.iter().map(|fleet| fleet.folder.as_str());
    folders.map(|folder| (finding.clone(), folder)).collect()
}

/// Notes first, so that errors end up beside the summary. A shared file's mistake is told once.
fn in_order(mut findings: Vec<(Finding, &str)>) -> Vec<Told<'_>> {
    findings.sort_by(|(a, _), (b, _)| {
        (b.severity, &a.place, a.rule).cmp(&(a.severity, &b.place, b.rule))
    });
    // A spec that cannot be read has a field that its schema refuses too.
    let typed = findings
        .iter()
        .filter(|(finding, _)| finding.rule == Rule::WrongType);
    let typed: HashSet<_> = typed
        .filter_map(|(finding, _)| finding.place.clone())
        .collect();
    findings.retain(|(finding, _)| {
        !(finding.rule == Rule::Build
            && finding.message.starts_with("spec.")
            && finding
                .place
                .as_ref()
                .is_some_and(|place| typed.contains(place)))
    });
    let (mut told, mut indices) = (Vec::new(), HashMap::new());
    for (finding, cluster) in findings {
        // Each overlay gives a base's object another name.
        let cause = match (finding.rule, finding.message.split_once(": `")) {
            (Rule::UnknownField | Rule::WrongType | Rule::MissingField, Some((_, cause))) => cause,
            _ => &finding.message,
        };
        let likeness = (finding.severity, finding.place.clone(), cause.to_owned());
        let index = *indices.entry(likeness).or_insert(told.len());
        match told.get_mut(index) {
            None => told.push(Told {
                finding,
                clusters: [cluster].into(),
                has_one_owner: true,
            }),
            Some(first) => {
                first.clusters.insert(cluster);
                first.has_one_owner &= first.finding.kustomization == finding.kustomization;
            }
        }
    }
    told
}

impl Told<'_> {
    /// It says where it holds, unless that is in all of the `clusters`.
    fn message(&self, clusters: usize) -> String {
        let message = &self.finding.message;
        if self.clusters.len() == clusters {
            return message.clone();
        }
        let owner = self.finding.kustomization.as_ref().map(ToString::to_string);
        let owner = owner.filter(|key| self.has_one_owner && !message.contains(key));
        let owner = owner.map_or_else(String::new, |key| format!("Kustomization {key}, "));
        let folders = Vec::from_iter(self.clusters.iter().copied()).join(", ");
        inert(format_args!("{message} ({owner}in {folders})"))
    }
}

fn kustomizations<'a>(fleet: &'a Fleet<'_>) -> impl Iterator<Item = &'a Member> {
    fleet.members.iter().filter(|member| member.key.is_some())
}

fn result(member: &Member) -> &'static str {
    match member.outcome {
        Outcome::Built(_) => "built",
        Outcome::Failed(..) => "failed",
        Outcome::Skipped(_) => "skipped",
    }
}

impl Tally {
    fn new<'a>(members: impl Iterator<Item = &'a Member>) -> Self {
        let mut tally = Self::default();
        for member in members {
            match member.outcome {
                Outcome::Built(_) => tally.built += 1,
                Outcome::Failed(..) => tally.failed += 1,
                Outcome::Skipped(_) => tally.skipped += 1,
            }
        }
        tally
    }

    fn words(&self, kind: &str, done: &str) -> String {
        let built = counted(self.built, kind);
        format!(
            "{built} {done}, {} failed, {} skipped",
            self.failed, self.skipped
        )
    }
}

impl Summary {
    fn new(fleets: &[Fleet<'_>], releases: &[Vec<Member>], findings: &[Told<'_>]) -> Self {
        let found = |wanted| {
            findings
                .iter()
                .filter(|told| told.finding.severity == wanted)
                .count()
        };
        Self {
            clusters: fleets.len(),
            kustomizations: Tally::new(fleets.iter().flat_map(kustomizations)),
            releases: Tally::new(releases.iter().flatten()),
            errors: found(Severity::Error),
            warnings: found(Severity::Warning),
            notes: found(Severity::Note),
        }
    }

    fn line(&self) -> String {
        let clusters = match self.clusters {
            1 => String::new(),
            count => format!(", in {count} clusters"),
        };
        let mut counts = self.kustomizations.words("Kustomization", "built");
        if self.releases != Tally::default() {
            counts += &format!("; {}", self.releases.words("HelmRelease", "rendered"));
        }
        format!(
            "{counts}{clusters}: {}, {}, {}\n",
            counted(self.errors, "error"),
            counted(self.warnings, "warning"),
            counted(self.notes, "note"),
        )
    }
}

fn word(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    }
}

fn as_text(finding: &Finding, message: &str) -> String {
    let style = match finding.severity {
        Severity::Error => BAD.bold(),
        Severity::Warning => UNSURE.bold(),
        Severity::Note => ASIDE,
    };
    let place = finding
        .place
        .as_ref()
        .map(|place| paint(STRONG, place) + ": ");
    format!(
        "{}: {}{} {}\n",
        paint(style, word(finding.severity)),
        place.unwrap_or_default(),
        message,
        paint(FAINT, format_args!("[{}]", finding.rule.name()))
    )
}

/// A workflow command. GitHub names files from the top of the repository, which `prefix` starts at.
fn as_annotation(finding: &Finding, message: &str, prefix: &Path) -> String {
    let data = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let mut properties = String::new();
    if let Some(place) = &finding.place {
        let file = data(&prefix.join(&*place.file).to_string_lossy());
        properties = format!("file={},", file.replace(':', "%3A").replace(',', "%2C"));
        if place.line > 0 {
            properties += &format!("line={},", place.line);
        }
    }
    let command = match finding.severity {
        Severity::Note => "notice",
        other => word(other),
    };
    format!(
        "::{command} {properties}title={}::{}\n",
        finding.rule.name(),
        data(message)
    )
}

fn as_json(
    fleets: &[Fleet<'_>],
    releases: &[Vec<Member>],
    findings: &[Told<'_>],
    summary: &Summary,
) -> Value {
    let finding = |told: &Told<'_>| {
        let finding = &told.finding;
        json!({
            "severity": word(finding.severity),
            "rule": finding.rule.name(),
            "file": finding.place.as_ref().map(|place| &*place.file),
            "line": finding.place.as_ref().map(|place| place.line).filter(|line| *line > 0),
            "message": finding.message,
            "clusters": told.clusters,
            "kustomization": finding.kustomization.as_ref().map(ToString::to_string),
        })
    };
    let (mut built, mut rendered) = (Vec::new(), Vec::new());
    for (fleet, releases) in fleets.iter().zip(releases) {
        let mask = fleet.mask();
        let entry = |member: &Member| {
            json!({
                "cluster": fleet.folder,
                "name": member.key.as_ref().map(|key| mask.apply(&key.to_string())),
                "result": result(member),
                "objects": member.objects().count(),
            })
        };
        built.extend(kustomizations(fleet).map(entry));
        rendered.extend(releases.iter().map(entry));
    }
    let tally = &summary.kustomizations;
    json!({
        "findings": Vec::from_iter(findings.iter().map(finding)),
        "kustomizations": built,
        "releases": rendered,
        "summary": {
            "built": tally.built, "failed": tally.failed, "skipped": tally.skipped,
            "errors": summary.errors, "warnings": summary.warnings, "notes": summary.notes,
        },
    })
}
