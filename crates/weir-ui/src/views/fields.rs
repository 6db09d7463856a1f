//! Where each field of an object came from.

use maud::{Markup, html};

use super::resource::Subject;
use super::{Scene, parts};
use crate::git_host::{self, Files};
use crate::planner::Origin;
use crate::route::{Route, Tab};

const OBJECT: &str = "object";
const FIELD: &str = "field";
const ROWS: usize = 300;

pub(super) fn of(subject: &Subject<'_>, object: &str) -> Route {
    subject.tab(Tab::Fields).with(OBJECT, object)
}

pub(super) fn view(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let (Some(root), Some(object)) = (scene.app.planner.checkout(), scene.parameter(OBJECT)) else {
        return parts::empty(
            "To see where a field came from, start weir ui in a checkout, and choose one of the objects.",
        );
    };
    let field = scene.parameter(FIELD);
    let inputs = (
        subject.part(scene),
        subject.id.clone(),
        object.to_owned(),
        field.map(str::to_owned),
    );
    let origins = scene.plan(
        &format!("explain {inputs:?} {}", subject.resource.revision),
        move |planner| planner.explain(&inputs.0, &inputs.1, &inputs.2, inputs.3.as_deref()),
    );
    let files = subject.builder().and_then(|it| Files::of(scene.fleet, &it));
    // A chart or a base from elsewhere has places too.
    let linked = |text: &str| {
        let is_here = git_host::places(text).all(|(_, file, _)| root.join(file).is_file());
        parts::linked(text, files.as_ref().filter(|_| is_here))
    };
    html! {
        section #fields {
            h2 { "Fields of " (object) }
            @match origins {
                None => (parts::loading("Building the checkout")),
                Some(Err(cause)) => (parts::failure("Its fields cannot be traced.", &cause)),
                Some(Ok(origins)) => @for origin in origins.iter() { (table(scene, origin, &linked)) },
            }
            p .more.faint {
                "This is from the files in " code { (root.display()) } ". "
                @if field.is_some() { a href=(of(subject, object)) { "Show every field" } }
            }
        }
    }
}

fn table(scene: &Scene<'_>, origin: &Origin, linked: &dyn Fn(&str) -> Markup) -> Markup {
    let (shown, more) = parts::some(scene, "rows", ROWS, &origin.fields);
    html! {
        p {
            @if let Some(place) = &origin.declared_at { "It is declared at " (linked(place)) }
            @if let Some(cluster) = &origin.cluster { ", for " (cluster) } "."
        }
        ul .panel.rows {
            @for field in shown {
                li data-key=(field.path) {
                    code { a href=(scene.route.clone().with(FIELD, &field.path)) { (field.path) } ": " strong { (field.value) } }
                    ol .turns { @for turn in &field.turns { li { (linked(&turn.place)) " " (linked(&turn.words)) } } }
                }
            }
        }
        (more)
    }
}
