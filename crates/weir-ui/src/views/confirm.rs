//! The questions before an action that may delete.

use std::fmt::Display;

use maud::{Markup, html};
use weir_engine::Approval;
use weir_status::Tone;

use super::buttons::{self, Button, Effect, Leave};
use super::parts::{self, counted};
use super::resource::Subject;
use super::{Scene, changes, held};
use crate::actions::Action;
use crate::git_host::commit_of;
use crate::objects::inventory;
use crate::planner::Diff;
use crate::route::Tab;

/// The parameter that names what the user is asked about, so that it cannot change under their eyes.
pub(super) const DIGEST: &str = "digest";

fn deletions<'a>(diffs: impl IntoIterator<Item = &'a Diff>) -> Vec<&'a str> {
    let changes = diffs.into_iter().flat_map(|it| &it.changes);
    changes
        .filter(|it| it.deletes)
        .map(|it| &*it.object)
        .collect()
}

/// Lists what would be deleted, and asks. As many as `unlisted` more may be.
fn question(
    subject: &Subject<'_>,
    verb: &str,
    (deleted, unlisted): (&[&str], usize),
    effect: Effect,
    leave: Leave,
) -> Markup {
    let most = deleted.len().saturating_add(unlisted);
    let bound = if unlisted > 0 { "up to " } else { "" };
    let amount = format!("{bound}{}", counted(most, "object"));
    let (label, class) = match most {
        0 => (verb.to_owned(), "primary"),
        _ => (format!("{verb} and delete {amount}"), "danger"),
    };
    let cancel = html! { a .button href=(subject.tab(Tab::Summary)) { "Cancel" } };
    html! {
        @if most > 0 {
            (parts::banner(Tone::Bad, html! {
                strong { "This deletes " (amount) ":" }
                ul #deleted {
                    @for object in deleted { li { (object) } }
                    @if unlisted > 0 { li { "as many as " (unlisted) @if !deleted.is_empty() { " more" } " that are not listed" } }
                }
            }))
        }
        (buttons::row(subject, "confirm", &[Button { label, class, effect, leave }], cancel))
    }
}

pub(super) fn approve(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let approval = Approval::asked_by(subject.object)
        .filter(|it| Some(&*it.digest) == scene.parameter(DIGEST));
    let notice = approval.as_ref().and_then(|it| match it.is_for_change() {
        true => subject.resource.change_held.as_ref(),
        false => subject.resource.prune_held.as_ref(),
    });
    let Some((approval, notice)) = approval.zip(notice) else {
        return parts::banner(
            Tone::Unsure,
            html! {
                "What this address names is no longer held. " a href=(subject.tab(Tab::Changes)) { "See what is held now" } "."
            },
        );
    };
    let (noun, found) = match approval.is_for_change() {
        true => ("change", held::change(scene, subject, notice)),
        false => ("prune", held::prune(scene, subject, notice)),
    };
    let (effect, leave) = (
        Effect::Do(Action::Approve, Some(approval.digest)),
        Leave::to_approve(scene, subject),
    );
    html! {
        section #question {
            h2 { "Approve this " (noun) "?" }
            (changes::lead(scene, subject, notice))
            @if let Some(held::Held { diff, unlisted }) = found {
                (changes::diff(scene, subject, &diff))
                @if unlisted > 0 { (at_stake("Any deletion that is not listed is one of these:", &held::unnamed(subject, &diff))) }
                (question(subject, "Approve", (&deletions([&*diff]), unlisted), effect, leave))
            } @else { (parts::loading("Reading what it would do")) }
        }
    }
}

pub(super) fn resume(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    if !subject.resource.is_suspended {
        return parts::empty("It is not suspended.");
    }
    let source = subject.resource.source.as_ref();
    let next = source.map_or("", |it| &scene.fleet.graph.resources[it].revision);
    let commit =
        commit_of(next).filter(|_| !subject.is_release() && scene.app.planner.checkout().is_some());
    let plan = commit.map(|commit| changes::compare(scene, subject, Some(commit)));
    let ask = |deleted: &[&str]| {
        question(
            subject,
            "Resume",
            (deleted, 0),
            Effect::Do(Action::Resume, None),
            Leave::to_patch(scene, subject.id),
        )
    };
    html! {
        section #question {
            h2 { "Resume it?" }
            p {
                @if next.is_empty() { "It applies its spec, once its source has a revision." }
                @else if next == subject.resource.revision {
                    "Its source is still at " (parts::revision(scene, subject.id, next)) ", which it applies again with its present spec."
                }
                @else { "It goes on to " (parts::revision(scene, subject.id, next)) "." }
            }
            @match plan {
                Some(None) => (parts::loading("Finding what that would change")),
                Some(Some(Ok(found))) if found.1.iter().all(|it| it.is_compared) => {
                    @for diff in &found.1 { (changes::diff(scene, subject, diff)) }
                    (ask(&deletions(&found.1)))
                }
                other => {
                    @if let Some(Some(Err(cause))) = other { (parts::failure("What that would change cannot be planned.", &cause)) }
                    (at_stake("It deletes any of these that it no longer declares:", &inventory(subject.object)))
                    (ask(&[]))
                }
            }
        }
    }
}

/// For when it is not known which of them go.
fn at_stake(lead: &str, objects: &[impl Display]) -> Markup {
    html! {
        @if !objects.is_empty() {
            (parts::banner(Tone::Unsure, html! {
                strong { (lead) }
                ul #at-stake tabindex="0" aria-label="Its objects" { @for object in objects { li { (object) } } }
            }))
        }
    }
}
