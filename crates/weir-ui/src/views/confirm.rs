//! The questions before an action that may delete.

use maud::{Markup, html};
use weir_engine::Approval;
use weir_status::Tone;

use super::buttons::{self, Button, Effect, Leave};
use super::parts::{self, counted};
use super::resource::Subject;
use super::{Scene, changes};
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

/// Lists what would be deleted, and asks.
fn question(
    subject: &Subject<'_>,
    verb: &str,
    deleted: &[&str],
    effect: Effect,
    leave: Leave,
) -> Markup {
    let (label, class) = match deleted.len() {
        0 => (verb.to_owned(), "primary"),
        count => (
            format!("{verb} and delete {}", counted(count, "object")),
            "danger",
        ),
    };
    let cancel = html! { a .button href=(subject.tab(Tab::Summary)) { "Cancel" } };
    html! {
        @if !deleted.is_empty() {
            (parts::banner(Tone::Bad, html! {
                strong { "This deletes " (counted(deleted.len(), "object")) ":" }
                ul #deleted { @for object in deleted { li { (object) } } }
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
    let (noun, diff) = match approval.is_for_change() {
        true => ("change", changes::held_change(scene, subject, notice)),
        false => ("prune", changes::held_prune(scene, subject, notice)),
    };
    let (effect, leave) = (
        Effect::Do(Action::Approve, Some(approval.digest)),
        Leave::to_approve(scene, subject),
    );
    html! {
        section #question {
            h2 { "Approve this " (noun) "?" }
            (changes::lead(scene, subject, notice))
            @if let Some(diff) = diff {
                (changes::diff(scene, subject, &diff))
                (question(subject, "Approve", &deletions([&*diff]), effect, leave))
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
            deleted,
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
                    (at_stake(subject))
                    (ask(&[]))
                }
            }
        }
    }
}

/// For when there is no plan.
fn at_stake(subject: &Subject<'_>) -> Markup {
    let objects = inventory(subject.object);
    html! {
        @if !objects.is_empty() {
            (parts::banner(Tone::Unsure, html! {
                strong { "It deletes any of these that it no longer declares:" }
                ul #at-stake tabindex="0" aria-label="Its objects" { @for object in objects { li { (object) } } }
            }))
        }
    }
}
