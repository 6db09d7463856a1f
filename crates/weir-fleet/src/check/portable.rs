//! What Flux would read differently, beyond what a build notices itself.

use std::collections::HashSet;

use weir_api::kinds::{HELM_RELEASE, KUSTOMIZATION};
use weir_apply::WAVE;
use weir_build::{Place, Read};
use weir_engine::{APPROVE, FREEZE, MODE, WAIT_FOR, WINDOW};
use weir_source::Snapshot;
use weir_yaml::{EventKind, ParseOptions};

use super::finding::{Finding, Severity};
use crate::built::{Built, Declared};
use crate::paths::{files_below, is_yaml};
use crate::rule::Rule;
use crate::values::text;
use crate::walk::Member;

/// An annotation, and what Flux does without it.
const WAVES: (&str, &str) = (WAVE, "would apply all objects at once");
const OF_OWNERS: [(&str, &str); 7] = [
    (MODE, "would apply and prune"),
    ("weir.gitops/prune-guard", "would prune without asking"),
    (
        weir_build::CRD_SCHEMAS,
        "replaces a custom resource's lists whole",
    ),
    (WAIT_FOR, "would not wait"),
    (WINDOW, "would apply a change at any time"),
    (FREEZE, "would apply a change at any time"),
    (APPROVE, "asks for no approval"),
];

pub(super) fn in_release(member: &Member) -> Vec<Finding> {
    let (path, (key, effect)) = (["metadata", "annotations", WAVE], WAVES);
    let finding = |object: Declared| {
        let message = format!(
            "{}: Flux ignores `{key}`, and {effect}",
            object.object().identity()
        );
        member.finding(
            Severity::Error,
            Rule::Portable,
            object.field(&path),
            message,
        )
    };
    member
        .objects()
        .filter(|it| it.node().lookup(&path).is_some())
        .map(finding)
        .collect()
}

pub(super) fn in_member(member: &Member) -> Vec<Finding> {
    let mut found: Vec<_> = member
        .objects()
        .flat_map(|object| in_object(&object))
        .collect();
    found.extend(
        member
            .outcome
            .built()
            .into_iter()
            .flat_map(|built| in_files(built)),
    );
    let finding =
        |(place, message)| member.finding(Severity::Error, Rule::Portable, place, message);
    found.into_iter().map(finding).collect()
}

fn in_object(object: &Declared) -> Vec<(Option<Place>, String)> {
    let (node, id) = (object.node(), object.object().identity());
    let mut found = Vec::new();
    let mut note =
        |path: &[&str], message: &str| found.push((object.field(path), format!("{id}: {message}")));
    if object.is_patch_only() {
        let message =
            "Flux ignores `weir.gitops/apply: patch`, and would create or take over the object";
        note(&["metadata", "annotations", "weir.gitops/apply"], message);
    }
    let is_owner = [&KUSTOMIZATION, &HELM_RELEASE]
        .iter()
        .any(|it| (it.group(), it.name) == (id.group, id.kind));
    for (key, effect) in [WAVES]
        .into_iter()
        .chain(OF_OWNERS.into_iter().filter(|_| is_owner))
    {
        let path = ["metadata", "annotations", key];
        // `disabled` asks for what Flux does anyway, as do the other annotations.
        if node
            .lookup(&path)
            .is_some_and(|it| key == MODE || !it.text().eq_ignore_ascii_case("disabled"))
        {
            note(&path, &format!("Flux ignores `{key}`, and {effect}"));
        }
    }
    if id.group == "rbac.authorization.k8s.io" && id.name.contains("__") {
        note(
            &["metadata", "name"],
            "Flux cannot prune a role or a binding whose name has `__`",
        );
    }
    if (id.group, id.kind) == ("source.toolkit.fluxcd.io", "GitRepository") {
        let range = text(node, &["spec", "ref", "semver"]).replace([' ', 'v'], "");
        let is_wild = |pair: &[u8]| b"^<>=".contains(&pair[0]) && b"*xX".contains(&pair[1]);
        if range.as_bytes().windows(2).any(is_wild) {
            note(
                &["spec", "ref", "semver"],
                "Flux matches a wildcard major version with only some of 0.0.x",
            );
        }
    }
    found
}

fn in_files(built: &Built) -> Vec<(Option<Place>, String)> {
    let places = built
        .build
        .objects
        .iter()
        .filter_map(|object| object.place.as_ref());
    let manifests: HashSet<&str> = places.map(|place| &*place.file).collect();
    let mut found = Vec::new();
    for read in &built.build.reads {
        let Read::File(path) = read else { continue };
        let bytes = built.context.source.files.read(path).unwrap_or_default();
        let text = weir_yaml::decode(&bytes, Default::default()).unwrap_or_default();
        let mut note = |line: usize, message: &str| {
            let place = Place {
                file: path.as_str().into(),
                line: line as u32,
            };
            found.push((Some(built.context.translate(&place)), message.to_owned()));
        };
        let is_utf16 = matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        let mut lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        if is_yaml(path) || manifests.contains(path.as_str()) {
            if is_utf16 && lines.skip(1).any(|line| line.starts_with("---")) {
                note(
                    1,
                    "Flux reads only the first document of a UTF-16 file; save it as UTF-8",
                );
            }
            for line in escaped_slashes(&text) {
                note(line, "Flux refuses the escape `\\/`; write `/`");
            }
        } else if is_utf16 && lines.all(|line| line.contains('=')) {
            note(1, "Flux refuses an env file in UTF-16; save it as UTF-8");
        }
    }
    found
}

/// The lines on which a string between double quotes has `\/`.
fn escaped_slashes(text: &str) -> Vec<usize> {
    let (options, mut lines) = (ParseOptions::default(), Vec::new());
    let documents = weir_yaml::documents(text, &options).unwrap_or_default();
    for document in documents
        .iter()
        .filter(|document| document.text.contains("\\/"))
    {
        for event in document.events(&options).unwrap_or_default() {
            let written = text.get(event.span.clone()).unwrap_or_default();
            if matches!(event.kind, EventKind::Scalar(..))
                && written.starts_with('"')
                && written.replace("\\\\", "").contains("\\/")
            {
                lines.push(event.at.line as usize);
            }
        }
    }
    lines
}

pub(super) fn in_ignore_files(files: &Snapshot) -> Vec<Finding> {
    let has_mark = |path: &String| {
        path.rsplit('/').next() == Some(".sourceignore")
            && files.read(path).is_ok_and(|bytes| {
                matches!(
                    bytes[..],
                    [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]
                )
            })
    };
    let finding = |path: String| Finding {
        severity: Severity::Error,
        rule: Rule::Portable,
        place: Some(Place {
            file: path.into(),
            line: 1,
        }),
        message: "Flux takes the byte order mark for a part of the first pattern".to_owned(),
        kustomization: None,
    };
    files_below(files, "")
        .into_iter()
        .filter(has_mark)
        .map(finding)
        .collect()
}
