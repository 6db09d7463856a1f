//! The views. All text goes through maud, which escapes it.

mod buttons;
mod changes;
mod confirm;
mod fields;
mod filters;
mod graph;
mod held;
mod log;
mod objects;
mod overview;
mod parts;
mod past;
mod resource;
mod shell;
mod summary;
mod values;

use std::sync::Arc;

use maud::{Markup, html};

pub(crate) use self::shell::{document, entry};
use crate::app::App;
use crate::fleet::Fleet;
use crate::planner::{PlanError, Planner};
use crate::reads::Reads;
use crate::route::{Place, Route};
use crate::watch::{Listing, Selection};

/// One state of the page.
#[derive(PartialEq)]
pub(crate) struct Frame {
    pub(crate) title: String,
    pub(crate) html: String,
}

/// A title, and what goes into `main`.
type View = (String, Markup);

/// What one drawing has to go on.
struct Scene<'a> {
    app: &'a App,
    fleet: &'a Fleet,
    route: &'a Route,
    reads: &'a Reads,
}

pub(crate) fn draw(app: &App, route: &Route, reads: &Reads) -> Frame {
    let fleet = app.fleet.borrow().clone();
    let scene = Scene {
        app,
        fleet: &fleet,
        route,
        reads,
    };
    let (title, main) = shell::obstacle(&fleet).unwrap_or_else(|| match &route.place {
        Place::Overview => overview::view(&scene),
        Place::Graph => graph::view(&scene),
        Place::Resource(id, tab) => resource::view(&scene, id, *tab),
        Place::Nowhere => parts::dead_end("No such page", html! { "Nothing has this address." }),
    });
    Frame {
        title: format!("{title} · {} · weir", app.cluster_name),
        html: shell::around(&scene, main).into_string(),
    }
}

/// For a view that has panicked.
pub(crate) fn broken() -> Frame {
    let cause = html! { "That is a bug in weir. Its terminal has the details." };
    let (title, main) = parts::dead_end("This view cannot be drawn", cause);
    let html = html! { main #main { (main) } }.into_string();
    Frame { title, html }
}

impl Scene<'_> {
    fn parameter(&self, name: &str) -> Option<&str> {
        self.route.query().get(name)
    }

    fn watch(&self, selection: Selection) -> Option<Listing> {
        selection.read(&self.app.link, self.reads)
    }

    /// The result of `work`, once there is one. `key` must name all that it depends on.
    fn once<T, F>(&self, key: &str, work: impl FnOnce() -> F) -> Option<T>
    where
        T: Clone + Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        let key = format!("{key} {}", self.fleet.recoveries);
        self.reads.follow(key, |outlet| {
            let work = work();
            async move { outlet.set(work.await) }
        })
    }

    /// Likewise, for work that blocks.
    fn plan<T: Send + Sync + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&dyn Planner) -> Result<T, PlanError> + Send + 'static,
    ) -> Option<Result<Arc<T>, String>> {
        let planner = self.app.planner.clone();
        self.once(key, || async {
            let done = tokio::task::spawn_blocking(move || work(&*planner)).await;
            let done = done.unwrap_or_else(|panic| Err(panic.into()));
            done.map(Arc::new).map_err(|error| error.to_string())
        })
    }
}
