//! What each build failed on or warned of.

use weir_build::{Error, Read, Warning, WarningKind};
use weir_engine::Checks;
use weir_object::spelling::{nearest, suggestion};

use super::finding::{Finding, Severity};
use super::shared_patches::SharedPatches;
use crate::built::Built;
use crate::outcome::Outcome;
use crate::rule::Rule;
use crate::source::Follows;
use crate::walk::Member;

pub(super) fn findings(member: &Member, shared: &SharedPatches) -> Vec<Finding> {
    let mut findings = match &member.outcome {
        Outcome::Built(_) => Vec::new(),
        Outcome::Failed(errors, _) => errors.iter().map(|error| failure(member, error)).collect(),
        Outcome::Skipped(why) => {
            let who = member.name();
            vec![member.finding(
                Severity::Note,
                Rule::Skipped,
                None,
                format!("{who} is skipped: {why}"),
            )]
        }
    };
    findings.extend(pinned(member));
    if let Some((kustomization, declaration)) = member
        .kustomization
        .as_ref()
        .zip(member.declaration.as_ref())
    {
        let mut refuse = |path: &[&str], error: &dyn std::error::Error| {
            let place = declaration.field(path);
            findings.push(member.finding(Severity::Error, Rule::Refused, place, error));
        };
        if let Err(error) = kustomization.as_ref().check_mode() {
            refuse(&["metadata", "annotations", "weir.gitops/mode"], &error);
        }
        if let Err(error) = Checks::of(kustomization.as_ref()) {
            let field = match kustomization.spec.health_check_exprs.is_empty() {
                true => "dependsOn",
                false => "healthCheckExprs",
            };
            refuse(&["spec", field], &error);
        }
    }
    if let Some(built) = member.outcome.built() {
        let is_whole = matches!(member.outcome, Outcome::Built(_));
        // The object that a patch lacks may be in a file that was left out.
        let warnings = built
            .build
            .warnings
            .iter()
            .filter(|warning| is_whole || !warning.kind.is_unmatched())
            .filter(|warning| !shared.excuse(member, built, warning));
        findings.extend(warnings.map(|warning| {
            let (severity, rule, message) = judge(built, warning);
            let place = warning
                .place
                .as_ref()
                .map(|place| built.context.translate(place));
            member.finding(severity, rule, place, message)
        }));
    }
    findings
}

/// Which files were checked, where that is not plain.
fn pinned(member: &Member) -> Option<Finding> {
    let who = member.name();
    let message = match member.follows.as_ref()? {
        _ if matches!(member.outcome, Outcome::Skipped(_)) => return None,
        Follows::Pin(name) => format!(
            "{who} is built from `{name}`, which its source follows, and not from the working tree"
        ),
        Follows::UnreadPin(name) => format!(
            "{who} is built from the working tree; --pins takes `{name}`, which its source follows, if this clone has it"
        ),
        Follows::Checkout | Follows::Branch(_) | Follows::Other(_) => return None,
    };
    Some(member.finding(Severity::Note, Rule::Pinned, None, message))
}

fn failure(member: &Member, error: &Error) -> Finding {
    let unplaced = Error {
        place: None,
        ..error.clone()
    };
    member.finding(Severity::Error, Rule::Build, error.place.clone(), unplaced)
}

fn judge(built: &Built, warning: &Warning) -> (Severity, Rule, String) {
    let message = warning.message.clone();
    match &warning.kind {
        WarningKind::UnsetVariable(name) => {
            let (severity, message) = unset(built, name);
            (severity, Rule::UnsetVariable, message)
        }
        WarningKind::UnmatchedImage if awaits_bootstrap(built, warning) => {
            (Severity::Note, Rule::UnmatchedImage, message)
        }
        WarningKind::UnmatchedImage => (Severity::Warning, Rule::UnmatchedImage, message),
        WarningKind::UnmatchedTarget { .. } if awaits_bootstrap(built, warning) => {
            let message =
                "the patch matches nothing until `flux bootstrap` has written gotk-components.yaml";
            (Severity::Note, Rule::UnmatchedPatch, message.to_owned())
        }
        // A target with no name is a default for whatever there may be.
        WarningKind::UnmatchedTarget { is_named: true } => {
            (Severity::Error, Rule::UnmatchedPatch, message)
        }
        WarningKind::UnmatchedTarget { .. } => (Severity::Warning, Rule::UnmatchedPatch, message),
        WarningKind::MistakenGroup => (Severity::Error, Rule::UnknownKind, message),
        WarningKind::Unportable => (Severity::Error, Rule::Portable, message),
        _ => (Severity::Warning, Rule::Manifest, message),
    }
}

fn unset(built: &Built, name: &str) -> (Severity, String) {
    let variables = &built.variables;
    let meant = nearest(name, variables.defined.keys().map(String::as_str));
    if variables.defined.contains_key(name) {
        (
            Severity::Note,
            format!("the variable `{name}` is encrypted, so its value is not checked"),
        )
    } else if variables.absent.is_empty() {
        let hint = match suggestion(meant) {
            hint if hint.is_empty() => {
                format!("; set it, give it a default, or write `$${{{name}}}` to keep the text")
            }
            hint => hint,
        };
        (
            Severity::Error,
            format!("the variable `{name}` is not set{hint}"),
        )
    } else {
        let holders = variables.absent.join(" or ");
        (
            meant.map_or(Severity::Note, |_| Severity::Warning),
            format!(
                "the variable `{name}` must come from {holders}, which only the cluster has{}",
                suggestion(meant)
            ),
        )
    }
}

/// A fleet's template has Flux's own files, still empty, and the patches that are meant for them.
fn awaits_bootstrap(built: &Built, warning: &Warning) -> bool {
    let file = warning.place.as_ref().map_or("", |place| &place.file);
    let Some(folder) = file.strip_suffix("kustomization.yaml") else {
        return false;
    };
    let components = format!("{folder}gotk-components.yaml");
    let mut places = built
        .build
        .objects
        .iter()
        .filter_map(|object| object.place.as_ref());
    places.all(|place| *place.file != *components)
        && built.build.reads.contains(&Read::File(components))
}
