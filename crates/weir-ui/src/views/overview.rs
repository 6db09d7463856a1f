//! The start page: what is wrong, first.

use std::collections::BTreeSet;

use maud::{Markup, html};
use weir_status::{Cause, Id, Overview, Standing, State, Statement};

use super::parts::{self, badges, counted, kind_and_name, look, some, time};
use super::{Scene, View, filters, graph, shell};
use crate::route::{Route, Tab};

const CARDS: usize = 8;
const ROWS: usize = 50;
/// Of those that a cause holds up.
const MOST_NAMED: usize = 8;

pub(super) fn view(scene: &Scene<'_>) -> View {
    let (graph, filter) = (&scene.fleet.graph, scene.route.filter());
    let overview = Overview::new(graph, &filter);
    let existing = overview
        .all
        .iter()
        .filter(|id| scene.fleet.object(id).is_some());
    let count = |kind: &str| existing.clone().filter(|id| id.kind == kind).count();
    let sources = existing.clone().filter(|id| !id.is_owner()).count();
    let main = html! {
        div .heading {
            div aria-live="polite" { h1 tabindex="-1" { (headline(&overview, graph.resources.is_empty())) } }
            p .faint {
                (counted(count("Kustomization"), "Kustomization")) ", " (counted(count("HelmRelease"), "release"))
                " and " (counted(sources, "source")) @if filter.is_empty() { "." } @else { " match." }
                (shell::limits(scene.fleet))
            }
        }
        (filters::form(scene, &filter))
        (section(scene, "causes", "Root causes", &overview.causes, |it| cause(scene, it)))
        (section(scene, "held", "Held", &overview.held, |id| held(scene, id)))
        (section(scene, "progressing", "In progress", &overview.progressing, |id| brief(scene, id, Standing::Progressing)))
        (section(scene, "suspended", "Suspended", &overview.suspended, |id| brief(scene, id, Standing::Suspended)))
        @if overview.all.is_empty() { (filters::nothing(scene)) } @else { (table(scene, &overview.all)) }
    };
    let title = match overview.causes.len() {
        0 => "Overview".to_owned(),
        count => counted(count, "root cause"),
    };
    (title, main)
}

fn headline(overview: &Overview<'_>, is_empty: bool) -> String {
    let waiting = BTreeSet::from_iter(overview.causes.iter().flat_map(|it| &it.waiting)).len();
    let causes = counted(overview.causes.len(), "root cause");
    let others = [&overview.held, &overview.progressing, &overview.suspended];
    match (overview.causes.len(), waiting) {
        _ if is_empty => "Nothing is deployed here".to_owned(),
        _ if overview.all.is_empty() => "No match".to_owned(),
        (0, _) if others.iter().all(|it| it.is_empty()) => "Everything is ready".to_owned(),
        (0, _) => "Nothing is failing".to_owned(),
        (_, 0) => causes,
        (1, _) => format!("{causes} blocks {}", counted(waiting, "resource")),
        _ => format!("{causes} block {}", counted(waiting, "resource")),
    }
}

fn section<T>(
    scene: &Scene<'_>,
    name: &str,
    title: &str,
    all: &[T],
    item: impl Fn(&T) -> Markup,
) -> Markup {
    let (shown, more) = some(scene, name, CARDS, all);
    html! {
        @if !all.is_empty() {
            section id=(name) {
                h2 { (title) " " span .count { (all.len()) } }
                ul .cards { @for it in shown { (item(it)) } }
                (more)
            }
        }
    }
}

/// A root cause, and what it blocks.
pub(super) fn cause(scene: &Scene<'_>, cause: &Cause) -> Markup {
    let (id, graph) = (&cause.id, &scene.fleet.graph);
    let resource = &graph.resources[id];
    let meaning = Statement::meaning("Ready", "False", &resource.reason);
    let meaning = meaning.filter(|_| resource.state == State::Failed);
    html! {
        li class={ "card " (look(resource.standing()).0) } data-key=(id) {
            div .line {
                (badges(resource)) h3 { (kind_and_name(id)) }
                @if let Some((_, words)) = meaning { span { (words) } }
                span .when { (time(resource.since)) }
            }
            (parts::message(scene, id, &graph.message(cause)))
            @if !cause.waiting.is_empty() {
                p .blocks {
                    strong { "Blocks " (cause.waiting.len()) ": " }
                    @for (index, id) in cause.waiting.iter().take(MOST_NAMED).enumerate() {
                        @if index > 0 { ", " } (parts::name(id))
                    }
                    @if cause.waiting.len() > MOST_NAMED { " and " (cause.waiting.len() - MOST_NAMED) " more" }
                    " · " a href=(graph::around(id)) { "Show in the graph" }
                }
            }
        }
    }
}

fn held(scene: &Scene<'_>, id: &Id) -> Markup {
    let resource = &scene.fleet.graph.resources[id];
    html! {
        @for (kind, notice) in resource.holds() {
            li .card.held data-key={ (id) (kind) } {
                div .line {
                    (badges(resource)) h3 { (kind_and_name(id)) }
                    @if let Some((_, words)) = Statement::meaning(kind, "True", &notice.reason) { span { (words) } }
                    a href=(Route::of(id, Tab::Changes)) { "Review" span .unseen { " " (id.name) } }
                    span .when { (time(notice.since)) }
                }
                (parts::message(scene, id, &Vec::from_iter(notice.message.lines().take(4)).join("\n")))
            }
        }
    }
}

fn brief(scene: &Scene<'_>, id: &Id, standing: Standing) -> Markup {
    let resource = &scene.fleet.graph.resources[id];
    html! {
        li class={ "card " (look(standing).0) } data-key=(id) {
            div .line {
                (badges(resource)) h3 { (kind_and_name(id)) }
                @if standing == Standing::Progressing {
                    span { (resource.message.lines().next().unwrap_or_default()) }
                    span .when { (time(resource.since)) }
                } @else if !resource.revision.is_empty() {
                    span { "It stays at " (parts::revision(scene, id, &resource.revision)) }
                }
            }
        }
    }
}

fn table(scene: &Scene<'_>, all: &[&Id]) -> Markup {
    let (shown, more) = some(scene, "rows", ROWS, all);
    html! {
        section #all {
            h2 { "Resources " span .count { (all.len()) } }
            table {
                thead {
                    tr {
                        th { "State" } th { "Name" } th { "Kind" } th .optional { "Revision" } th .optional { "Note" } th .optional { "Changed" }
                    }
                }
                tbody {
                    @for id in shown {
                        @let resource = &scene.fleet.graph.resources[*id];
                        tr data-key=(id) {
                            td { (badges(resource)) }
                            td { (parts::name(id)) }
                            td .faint { (id.kind) }
                            td .optional { (parts::revision(scene, id, &resource.revision)) }
                            td .optional {
                                @if let Some(first) = resource.waits_on.first() {
                                    "on " (parts::name(first))
                                    @if resource.waits_on.len() > 1 { " and " (resource.waits_on.len() - 1) " more" }
                                } @else if resource.state != State::Ready { (resource.reason) }
                            }
                            td .optional.when { (time(resource.since)) }
                        }
                    }
                }
            }
            (more)
        }
    }
}
