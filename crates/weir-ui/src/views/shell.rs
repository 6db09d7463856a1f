//! What is around every view, and what stands in its place while there is no fleet to show.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use weir_status::Tone;

use super::parts::{self, icon};
use super::{Frame, Scene, View};
use crate::fleet::Fleet;
use crate::gate::{ENTRY_SCRIPT, ENTRY_STYLE, TOKEN};
use crate::route::Place;

fn head(title: &str) -> Markup {
    html! {
        meta charset="utf-8";
        meta name="viewport" content="width=device-width, initial-scale=1";
        title { (title) }
    }
}

pub(crate) fn document(frame: &Frame, token: &str) -> String {
    let asset = |name: &str| format!("/assets/{name}?{TOKEN}={token}");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                (head(&frame.title))
                meta name="weir-token" content=(token);
                link rel="icon" href=(asset("icon.svg"));
                link rel="stylesheet" href=(asset("page.css"));
                script src=(asset("page.js")) {}
            }
            body {
                (PreEscaped(include_str!("../../assets/symbols.svg")))
                a .skip href="#main" { "Skip to the content" }
                div #connection role="alert" {}
                div #page { (PreEscaped(&frame.html)) }
            }
        }
    };
    page.into_string()
}

/// For a request without the token. If the browser has that, the script asks again with it.
pub(crate) fn entry() -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                (head("Refused · weir"))
                style { (PreEscaped(ENTRY_STYLE)) }
                script { (PreEscaped(ENTRY_SCRIPT)) }
            }
            body { main {
                h1 { "This page needs its token" }
                p {
                    "Open the address that " code { "weir ui" } " printed when it last started. "
                    "After that, this one works in this browser too."
                }
            } }
        }
    };
    page.into_string()
}

pub(super) fn around(scene: &Scene<'_>, main: Markup) -> Markup {
    let (app, fleet) = (scene.app, scene.fleet);
    let link = |place: Place, label: &str| {
        let current = (scene.route.place == place).then_some("page");
        html! { a href=(scene.route.filtered(place)) aria-current=[current] { (label) } }
    };
    html! {
        header #top {
            a .brand href="/" { (icon("weir")) "weir" }
            nav aria-label="Views" { (link(Place::Overview, "Overview")) (link(Place::Graph, "Graph")) }
            p .account {
                strong { (app.cluster_name) }
                @if let Some(user) = &app.user { " as " (user) }
            }
            button #theme type="button" aria-label="Switch between light and dark" title="Switch between light and dark" { (icon("theme")) }
        }
        main #main .wide[scene.route.place == Place::Graph] {
            div #outage role="alert" {
                @if let Some(cause) = &fleet.outage {
                    (parts::banner(Tone::Bad, html! {
                        strong { "The API server cannot be reached. " }
                        "This is what was last seen, and weir keeps trying. "
                        span .faint { "(" (cause) ")" }
                    }))
                }
            }
            (main)
        }
    }
}

pub(super) fn obstacle(fleet: &Fleet) -> Option<View> {
    if !fleet.is_loaded {
        let main = html! { h1 .heading tabindex="-1" { "Loading" } (parts::loading("Reading the cluster")) };
        return Some(("Loading".to_owned(), main));
    }
    if fleet.outage.is_some() && fleet.graph.resources.is_empty() {
        return Some(parts::dead_end(
            "The cluster cannot be read",
            html! { "The fleet shows here once it can." },
        ));
    }
    if fleet.is_refused() {
        let advice = html! {
            "Your account may list no source, Kustomization or HelmRelease here. If it may in another namespace, start "
            code { "weir ui --namespace NAME" } ". This page goes on by itself once you have the right."
            @if let Some(words) = fleet.forbidden.get("Kustomization") { span .message { (words) } }
        };
        return Some(parts::dead_end("Access is refused", advice));
    }
    let advice = html! { "It has none of Flux's kinds. " code { "weir install" } " adds them." };
    (!fleet.is_served).then(|| parts::dead_end("This cluster runs neither weir nor Flux", advice))
}

/// Says what the account does not see, if anything.
pub(super) fn limits(fleet: &Fleet) -> Markup {
    let forbidden = Vec::from_iter(fleet.forbidden.keys().copied());
    html! {
        @match &fleet.namespaces[..] {
            [] => {}
            [only] => { " Only the namespace " (only) " is shown." }
            several => { " Only the namespaces " (several.join(", ")) " are shown." }
        }
        @if fleet.namespaces.is_empty() {
            @for (kind, namespace) in fleet.visible.iter().filter(|it| !it.1.is_empty()) {
                " Your account may list " (kind) " only in " (namespace) "."
            }
        }
        @if !forbidden.is_empty() { " Your account may not list " (forbidden.join(", ")) "." }
    }
}
