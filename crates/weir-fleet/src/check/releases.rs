//! What a release would fail on, or does in vain.

use weir_build::WarningKind;

use super::finding::{Finding, Severity};
use super::objects;
use crate::outcome::Outcome;
use crate::rule::Rule;
use crate::schema::Types;
use crate::walk::Member;

pub(super) fn findings(member: &Member, types: &Types) -> Vec<Finding> {
    let Some(rendering) = &member.release else {
        return Vec::new();
    };
    let who = member.name();
    let built =
        match &member.outcome {
            Outcome::Built(built) => built,
            Outcome::Skipped(why) => {
                return vec![member.finding(
                    Severity::Note,
                    Rule::Skipped,
                    None,
                    format!("{who} is skipped: {why}"),
                )];
            }
            Outcome::Failed(errors, _) => {
                let rule = rendering.rule.unwrap_or(Rule::Chart);
                return Vec::from_iter(errors.iter().map(|it| {
                    member.finding(Severity::Error, rule, it.place.clone(), &it.message)
                }));
            }
        };
    let mut findings = objects::findings(member, types, false);
    // Helm refuses less than a Kustomization's apply, and values that are not known may change all but a field's name.
    findings.retain(|it| match it.rule {
        Rule::Refused => false,
        Rule::UnknownField => true,
        _ => rendering.gap.is_none(),
    });
    for finding in &mut findings {
        finding.message += &format!(", in the chart of {who}");
        // Only a server-side apply refuses it, and the user has not written it.
        if finding.rule == Rule::UnknownField && finding.place == rendering.chart_place {
            finding.severity = Severity::Warning;
        }
    }
    for warning in built
        .build
        .warnings
        .iter()
        .filter(|_| rendering.gap.is_none())
    {
        let (severity, rule) = match warning.kind {
            WarningKind::UnmatchedTarget { is_named: true } => {
                (Severity::Error, Rule::UnmatchedPatch)
            }
            WarningKind::UnmatchedTarget { .. } => (Severity::Warning, Rule::UnmatchedPatch),
            WarningKind::UnmatchedImage => (Severity::Warning, Rule::UnmatchedImage),
            WarningKind::ReplacedList => (Severity::Warning, Rule::Manifest),
            _ => continue,
        };
        let place = warning
            .place
            .as_ref()
            .map(|place| built.context.translate(place));
        findings.push(member.finding(
            severity,
            rule,
            place,
            format!("{}, in the chart of {who}", warning.message),
        ));
    }
    for (place, message) in &rendering.unread {
        findings.push(member.finding(Severity::Warning, Rule::UnreadValue, place.clone(), message));
    }
    let mask = weir_build::Mask::new(built.secrets());
    for finding in &mut findings {
        finding.message = mask.apply(&finding.message);
    }
    findings
}
