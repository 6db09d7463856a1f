//! The search and the filters of the overview and the graph.

use std::collections::BTreeSet;

use maud::{Markup, html};
use weir_status::{Filter, Standing};

use super::Scene;
use super::parts::{self, icon, look};
use crate::route::{KIND, NAMESPACE, Route, STATE, WORDS};

pub(super) fn form(scene: &Scene<'_>, filter: &Filter) -> Markup {
    let (graph, here) = (&scene.fleet.graph, Route::to(scene.route.place.clone()));
    let select = |name: &str, label: &str, chosen: &str, mut options: BTreeSet<&str>| {
        let is_unknown = !chosen.is_empty() && !options.contains(chosen);
        options.remove("");
        html! {
            select id={ "filter-" (name) } name=(name) aria-label=(label) {
                option value="" selected[chosen.is_empty()] { "Every " (label.to_lowercase()) }
                @if is_unknown { option value=(chosen) selected { (chosen) } }
                @for option in options { option value=(option) selected[option == chosen] { (option) } }
            }
        }
    };
    let any_state = Filter {
        standing: None,
        ..filter.clone()
    };
    let chosen = graph
        .resources
        .iter()
        .filter(|(id, it)| any_state.admits(id, it));
    let chosen = Vec::from_iter(chosen.map(|(_, it)| it));
    let with_state = |word: &str| scene.route.filtered(here.place.clone()).with(STATE, word);
    let current = |standing| (filter.standing == standing).then_some("true");
    html! {
        form #filters role="search" action=(here) {
            label .search {
                (icon("search"))
                input #search type="search" name=(WORDS) value=(filter.words) aria-label="Search by name"
                    aria-keyshortcuts="/" placeholder="Search by name (press /)" autocomplete="off" spellcheck="false";
            }
            (select(NAMESPACE, "Namespace", &filter.namespace, graph.resources.keys().map(|id| &*id.namespace).collect()))
            (select(KIND, "Kind", &filter.kind, graph.resources.keys().map(|id| &*id.kind).collect()))
            input type="hidden" name=(STATE) value=(filter.standing.map(Standing::word).unwrap_or_default());
        }
        nav .chips aria-label="States" {
            a #state-all href=(with_state("")) aria-current=[current(None)] { "All " b { (chosen.len()) } }
            @for standing in Standing::ALL {
                @let count = chosen.iter().filter(|it| it.has(standing)).count();
                @let (class, symbol) = look(standing);
                @if count > 0 || filter.standing == Some(standing) {
                    a id={ "state-" (standing.word()) } class=(class) href=(with_state(standing.word()))
                        aria-current=[current(Some(standing))] {
                        (icon(symbol)) (standing.word()) " " b { (count) }
                    }
                }
            }
        }
    }
}

/// For when nothing is chosen.
pub(super) fn nothing(scene: &Scene<'_>) -> Markup {
    match scene.fleet.graph.resources.is_empty() {
        true => parts::empty(
            "There is no source, Kustomization or HelmRelease yet. Apply one, and it shows here.",
        ),
        false => html! {
            p .empty role="status" { "Nothing matches. " a href=(Route::to(scene.route.place.clone())) { "Clear the filters" } }
        },
    }
}
