//! Findings that a comment at their line accepts.

use std::collections::HashMap;

use weir_source::Snapshot;

use super::finding::Finding;

const MARK: &str = "weir:ignore ";

/// The comment ends the finding's line, or stands alone above it.
pub(super) fn drop_accepted(findings: &mut Vec<Finding>, files: &Snapshot) {
    let mut accepted = HashMap::new();
    findings.retain(|finding| {
        let Some(place) = &finding.place else {
            return true;
        };
        let by_line = accepted.entry(place.file.clone()).or_insert_with(|| {
            let bytes = files.read(&place.file).unwrap_or_default();
            rules_by_line(&weir_yaml::decode(&bytes, Default::default()).unwrap_or_default())
        });
        !by_line
            .get(&place.line)
            .is_some_and(|rules| rules.iter().any(|it| it == finding.rule.name()))
    });
}

fn rules_by_line(text: &str) -> HashMap<u32, Vec<String>> {
    let mut rules = HashMap::<_, Vec<_>>::new();
    for (number, line) in (1..).zip(text.lines()) {
        let Some((before, after)) = line.split_once(MARK).filter(|it| it.0.contains('#')) else {
            continue;
        };
        let names = after.split([',', ' ']).map(str::to_owned);
        rules
            .entry(number + u32::from(before.trim_start().starts_with('#')))
            .or_default()
            .extend(names);
    }
    rules
}
