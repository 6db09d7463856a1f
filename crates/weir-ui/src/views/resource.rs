//! The page of one source, Kustomization or release: its heading and its tabs.

use kube::api::DynamicObject;
use maud::{Markup, html};
use weir_api::kinds::{GIT_REPOSITORY, HELM_RELEASE, Kind};
use weir_status::{Id, Resource};

use super::parts::{self, badges};
use super::{
    Scene, View, buttons, changes, confirm, fields, graph, log, objects, past, summary, values,
};
use crate::fleet::{kind_of, writers};
use crate::planner::Part;
use crate::route::{NAMESPACE, Place, Route, Tab};

/// The resource that a page is about.
pub(super) struct Subject<'a> {
    pub(super) id: &'a Id,
    pub(super) kind: &'static Kind,
    pub(super) object: &'a DynamicObject,
    pub(super) resource: &'a Resource,
}

impl Subject<'_> {
    pub(super) fn is_release(&self) -> bool {
        *self.kind == HELM_RELEASE
    }

    pub(super) fn tab(&self, tab: Tab) -> Route {
        Route::of(self.id, tab)
    }

    /// The Kustomization whose path has its objects: itself, or the one that declares a release.
    pub(super) fn builder(&self) -> Option<Id> {
        match self.is_release() {
            true => writers(&self.object.metadata).next(),
            false => Some(self.id.clone()),
        }
    }

    /// That path, and its repository.
    pub(super) fn part(&self, scene: &Scene<'_>) -> Part {
        let Some(builder) = self.builder() else {
            return Part::default();
        };
        let spec = |id, field| {
            Some(
                scene.fleet.object(id)?.data["spec"][field]
                    .as_str()?
                    .to_owned(),
            )
        };
        let source = scene
            .fleet
            .line_of_sources(&builder)
            .find(|it| it.kind == GIT_REPOSITORY.name);
        Part {
            folder: spec(&builder, "path"),
            repository: source.and_then(|it| Some((it.name.clone(), spec(it, "url")?))),
        }
    }
}

pub(super) fn view(scene: &Scene<'_>, id: &Id, tab: Tab) -> View {
    let fleet = scene.fleet;
    let (Some(kind), Some(object), Some(resource)) =
        (kind_of(id), fleet.object(id), fleet.graph.resources.get(id))
    else {
        return absent(scene, id);
    };
    let subject = &Subject {
        id,
        kind,
        object,
        resource,
    };
    let content = match tab {
        Tab::Events => past::events(scene, subject),
        _ if !id.is_owner() => summary::view(scene, subject),
        Tab::Values if subject.is_release() => values::view(scene, subject),
        Tab::Summary | Tab::Values => summary::view(scene, subject),
        Tab::Objects => objects::view(scene, subject),
        Tab::Log => log::view(scene, subject),
        Tab::Fields => fields::view(scene, subject),
        Tab::Changes => changes::view(scene, subject),
        Tab::History => past::history(scene, subject),
        Tab::Approve => confirm::approve(scene, subject),
        Tab::Resume => confirm::resume(scene, subject),
    };
    let main = html! {
        div .heading.with-buttons {
            div {
                p .faint {
                    (id.kind) " in " a href=(Route::to(Place::Overview).with(NAMESPACE, &id.namespace)) { (id.namespace) }
                    " · " a href=(graph::around(id)) { "Show in the graph" }
                }
                div .line { h1 tabindex="-1" { (id.name) } (badges(resource)) }
            }
            @if !matches!(tab, Tab::Approve | Tab::Resume) { (buttons::all(scene, subject)) }
        }
        (buttons::outcome(scene, subject))
        (tabs(subject, tab))
        div #content { (content) }
    };
    (format!("{} {}/{}", id.kind, id.namespace, id.name), main)
}

fn tabs(subject: &Subject<'_>, current: Tab) -> Markup {
    let current = match current {
        Tab::Log | Tab::Fields => Tab::Objects,
        Tab::Approve | Tab::Resume => Tab::Changes,
        other => other,
    };
    let is_owner = subject.id.is_owner();
    let all = [
        (Tab::Summary, "Summary", true),
        (Tab::Objects, "Objects", is_owner),
        (Tab::Changes, "Changes", is_owner),
        (Tab::Values, "Values", subject.is_release()),
        (
            Tab::History,
            if subject.is_release() {
                "Revisions"
            } else {
                "History"
            },
            is_owner,
        ),
        (Tab::Events, "Events", true),
    ];
    html! {
        nav #tabs aria-label="Parts" {
            @for (tab, label, _) in all.into_iter().filter(|it| it.2) {
                a href=(subject.tab(tab)) aria-current=[(tab == current).then_some("page")] { (label) }
            }
        }
    }
}

fn absent(scene: &Scene<'_>, id: &Id) -> View {
    let is_needed = scene.fleet.graph.resources.contains_key(id);
    let users =
        html! { @if is_needed { " " a href=(graph::around(id)) { "See what needs it" } "." } };
    match scene.fleet.can_see(id) || kind_of(id).is_none() {
        true => parts::dead_end(
            "It does not exist",
            html! { "There is no " (id) ". It shows here if it is made." (users) },
        ),
        false => parts::dead_end(
            "It is hidden",
            html! { (id) " is outside what this page or your account may list." (users) },
        ),
    }
}
