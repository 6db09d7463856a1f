//! A resource's history and Events.

use kube::api::DynamicObject;
use maud::{Markup, html};
use weir_status::{Event, Run, Tone};

use super::parts::{self, some, time, toned};
use super::resource::Subject;
use super::{Scene, values};
use crate::watch::Selection;

const ROWS: usize = 50;

pub(super) fn history(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let runs = Run::all_of(subject.object);
    let tone = |run: &Run| match &*run.outcome {
        _ if run.has_failed => Tone::Bad,
        "deployed" | "ReconciliationSucceeded" => Tone::Good,
        _ => Tone::Neutral,
    };
    html! {
        section #history {
            h2 { @if subject.is_release() { "Revisions" } @else { "History" } }
            @if runs.is_empty() { (parts::empty("Its status has no history yet.")) } @else {
                ul .panel.rows {
                    @for run in &runs {
                        li { div .line {
                            @if let Some(number) = run.number { strong { "Revision " (number) } }
                            (toned(tone(run), &run.outcome))
                            (parts::revision(scene, subject.id, &run.revision))
                            span .faint { (run.remark) }
                            @if let Some(number) = run.number {
                                a href=(values::of(subject, number)) { "Values" span .unseen { " of revision " (number) } }
                            }
                            span .when { (time(run.time)) }
                        } }
                    }
                }
            }
        }
    }
}

pub(super) fn events(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    html! { section #events { h2 { "Events" } (events_of(scene, subject, subject.object)) } }
}

/// Those of the subject, or of one of its objects.
pub(super) fn events_of(
    scene: &Scene<'_>,
    subject: &Subject<'_>,
    object: &DynamicObject,
) -> Markup {
    let Some(listing) = scene.watch(Selection::events_about(object)) else {
        return parts::loading("Reading the Events");
    };
    let events = Event::all_of(listing.iter().map(|it| &**it));
    let (shown, more) = some(scene, "rows", ROWS, &events);
    html! {
        @if let Some(trouble) = &listing.trouble { (parts::failure("The Events cannot be read.", &trouble.to_string())) }
        @else if events.is_empty() { (parts::empty("There are none. A cluster keeps Events for about an hour.")) }
        @if !events.is_empty() {
            ul .panel.rows {
                @for event in shown {
                    li {
                        div .line {
                            @if event.is_warning { (toned(Tone::Unsure, "Warning")) }
                            strong { (event.notice.reason) }
                            @if event.count > 1 { span .faint { (event.count) " times" } }
                            (parts::revision(scene, subject.id, &event.revision))
                            span .when { (time(event.notice.since)) }
                        }
                        (parts::message_at(scene, subject.id, &event.notice.message, &event.revision))
                    }
                }
            }
        }
        (more)
    }
}
