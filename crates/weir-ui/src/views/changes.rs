//! What would change: what is held, what has drifted, and what the checkout would do.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::jiff::Timestamp;
use maud::{Markup, html};
use weir_engine::Approval;
use weir_status::{Notice, Statement, Tone};

use super::parts::{self, counted, some, toned};
use super::resource::Subject;
use super::values::{self, Secrecy};
use super::{Scene, fields, held};
use crate::git_host::{Files, commit_of};
use crate::planner::{Change, Diff};
use crate::route::Tab;
use crate::{drift, text};

const AGAINST: &str = "against";
/// A new value asks for the same comparison again.
const ROUND: &str = "round";
const CHANGES: usize = 50;
const LINES: usize = 400;

/// There is none while the first is being made.
type Comparison = Option<drift::Found>;

pub(super) fn view(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let resource = subject.resource;
    let approval = Approval::asked_by(subject.object);
    let observed = Statement::all_of(subject.object)
        .into_iter()
        .find(|it| it.kind == "Observed");
    html! {
        @if let Some(notice) = &resource.change_held {
            section #held-change {
                h2 { "Held change" }
                (lead(scene, subject, notice))
                (held::change(scene, subject, notice).map_or_else(|| parts::loading("Reading the diff"), |it| diff(scene, subject, &it.diff)))
            }
        }
        @if let Some(notice) = &resource.prune_held {
            section #held-prune {
                h2 { "Held prune" }
                @if approval.is_some_and(|it| !it.is_for_change()) { (lead(scene, subject, notice)) }
                (held::prune(scene, subject, notice).map_or_else(|| parts::loading("Reading the list"), |it| diff(scene, subject, &it.diff)))
            }
        }
        @if resource.holds().next().is_none() { section #held { h2 { "Holds" } p .faint { "No change and no prune is held." } } }
        @if let Some(observed) = observed {
            section #observed { h2 { "Observed" } (parts::message(scene, subject.id, &observed.notice.message)) }
        }
        (comparison(scene, subject))
    }
}

/// The first line of a hold's message, which says why.
pub(super) fn lead(scene: &Scene<'_>, subject: &Subject<'_>, notice: &Notice) -> Markup {
    let line = notice.message.lines().next().unwrap_or_default();
    parts::message(scene, subject.id, line)
}

/// What the owner would do with the checkout at `commit`, or else with its working tree.
pub(super) fn compare(
    scene: &Scene<'_>,
    subject: &Subject<'_>,
    commit: Option<&str>,
) -> Comparison {
    let (id, commit) = (subject.id.clone(), commit.map(str::to_owned));
    let inputs = (
        &subject.resource.revision,
        subject.object.metadata.generation,
        scene.parameter(ROUND),
    );
    scene.plan(
        &format!("compare {id} {commit:?} {inputs:?}"),
        move |planner| Ok((Timestamp::now(), planner.compare(&id, commit.as_deref())?)),
    )
}

fn release_drift(scene: &Scene<'_>, subject: &Subject<'_>) -> Comparison {
    let (planner, turn) = (scene.app.planner.clone(), scene.app.drift_turn.clone());
    scene.reads.steer(
        format!("drift {} {:?}", subject.id, subject.object.metadata.uid),
        drift_request(scene, subject),
        |outlet, requests| drift::follow(planner, turn, requests, outlet),
    )
}

fn drift_request(scene: &Scene<'_>, subject: &Subject<'_>) -> Option<drift::Request> {
    // Both are asked for first, since a read that a drawing skips is ended.
    let versions = crate::objects::versions(&scene.app.link, scene.reads, subject.object);
    let (secrecy, versions) = values::secrecy(scene, subject).zip(versions)?;
    let plain_values = match secrecy {
        Secrecy::None => None,
        Secrecy::Beyond(plain) => Some(plain),
    };
    let mut state = DefaultHasher::new();
    let latest = &subject.object.data["status"]["history"][0];
    (latest, subject.object.metadata.generation, &plain_values).hash(&mut state);
    (versions, scene.parameter(ROUND), scene.fleet.recoveries).hash(&mut state);
    let mut release = serde_json::json!(subject.object);
    (release["apiVersion"], release["kind"]) =
        (subject.kind.api_version().into(), subject.kind.name.into());
    Some(drift::Request {
        stamp: state.finish(),
        release,
        plain_values,
    })
}

/// A Kustomization's is planned only on request, since that dry-runs every Kustomization of the checkout.
fn comparison(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let checkout = scene.app.planner.checkout();
    let status = &subject.object.data["status"];
    let applied = commit_of(
        status["lastAppliedOriginRevision"]
            .as_str()
            .unwrap_or(text(&status["lastAppliedRevision"])),
    );
    let has_drift = subject.is_release() || checkout.and(applied).is_some();
    let chosen = scene
        .parameter(AGAINST)
        .or(subject.is_release().then_some("applied"));
    let result = match chosen {
        Some("applied") if subject.is_release() => Some(release_drift(scene, subject)),
        Some("applied") if has_drift => Some(compare(scene, subject, applied)),
        Some("files") if checkout.is_some() => Some(compare(scene, subject, None)),
        _ => None,
    };
    let chip = |value: &str, label: &str| {
        html! {
            a href=(subject.tab(Tab::Changes).with(AGAINST, value)) aria-current=[(chosen == Some(value)).then_some("true")] { (label) }
        }
    };
    let round = scene
        .parameter(ROUND)
        .and_then(|it| it.parse().ok())
        .unwrap_or(0_u32);
    html! {
        section #comparison {
            h2 { @if checkout.is_some() { "Drift and local changes" } @else { "Drift" } }
            @if let Some(root) = checkout {
                nav .chips aria-label="Comparisons" {
                    @if has_drift { (chip("applied", "Drift from what it applied")) }
                    (chip("files", "What your files would change"))
                }
                @if result.is_none() {
                    p .empty { "Choose one, to compare the cluster with " code { (root.display()) } " as " code { "weir diff" } " does." }
                }
            } @else if result.is_none() {
                p .empty {
                    "To see a Kustomization's drift, or what your files would change, start " code {
                        "weir ui"
                    } " in a checkout of its repository."
                }
            }
            @match result {
                None => {}
                Some(None) => (parts::loading("Comparing")),
                Some(Some(result)) => {
                    @match &result {
                        Err(cause) => (parts::failure("It cannot be compared.", cause)),
                        Ok(found) => @for it in &found.1 { (diff(scene, subject, it)) },
                    }
                    p .more.faint {
                        @if let Ok(found) = &result { "Compared " (parts::time(Some(found.0))) ". " }
                        a #again href=(scene.route.clone().with(ROUND, round.wrapping_add(1))) { "Compare again" }
                    }
                }
            }
        }
    }
}

pub(super) fn diff(scene: &Scene<'_>, subject: &Subject<'_>, diff: &Diff) -> Markup {
    let (shown, more) = some(scene, "changes", CHANGES, &diff.changes);
    let files = subject.builder().and_then(|it| Files::of(scene.fleet, &it));
    html! {
        @if !diff.title.is_empty() { h3 .part { (diff.title) } }
        @for error in &diff.errors { (parts::banner(Tone::Bad, parts::linked(error, files.as_ref()))) }
        @if diff.changes.is_empty() && diff.is_compared { (parts::banner(Tone::Good, html! { "No object would change." })) }
        @for it in shown { (change(scene, subject, it)) }
        (more)
        @for note in &diff.notes { p .more.faint { "Note: " (note) } }
    }
}

fn change(scene: &Scene<'_>, subject: &Subject<'_>, change: &Change) -> Markup {
    let tone = match change.verb {
        _ if change.deletes => Tone::Bad,
        "created" => Tone::Good,
        _ => Tone::Unsure,
    };
    let lines = Vec::from_iter(change.hunks.lines());
    let (shown, more) = some(scene, "lines", LINES, &lines);
    html! {
        div .panel.change data-key=(change.object) {
            div .line {
                (toned(tone, change.verb)) span .name { (change.object) }
                @if let Some(remark) = &change.remark { span .note { (remark) } }
                @if !lines.is_empty() && scene.app.planner.checkout().is_some() {
                    span .when { a href=(fields::of(subject, &change.object)) { "Fields" span .unseen { " of " (change.object) } } }
                }
            }
            @if !lines.is_empty() {
                pre role="group" aria-label={ "Diff of " (change.object) ", " (counted(lines.len(), "line")) } tabindex="0" {
                    @for line in shown {
                        @match line.chars().next() {
                            Some('+') => ins { (line) "\n" },
                            Some('-') => del { (line) "\n" },
                            Some('@') => span .faint { (line) "\n" },
                            _ => span { (line) "\n" },
                        }
                    }
                }
                (more)
            }
        }
    }
}
