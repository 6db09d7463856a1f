//! Draws a view again whenever something that it has read changes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use serde_json::json;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep, sleep_until};

use crate::app::App;
use crate::reads::Reads;
use crate::route::Route;
use crate::views::{self, Frame};

/// The parameter by which the browser says that it shows this view already.
const RESUMED: &str = "resumed";
/// Between two drawings.
const PAUSE: Duration = Duration::from_millis(100);
/// How long what the browser shows is better than a view that is still loading.
const PATIENCE: Duration = Duration::from_millis(300);
const PATIENCE_IF_RESUMED: Duration = Duration::from_secs(5);

/// The view with no more than the fleet, which is at hand.
pub(crate) async fn first_frame(app: Arc<App>, route: Route) -> Frame {
    draw(app, route, Reads::default()).await.0
}

pub(crate) fn stream(app: Arc<App>, route: Route) -> impl IntoResponse {
    let (sender, mut receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        tokio::select! {
            () = sender.closed() => {}
            () = redraw(app, route, &sender) => {}
        }
    });
    let events = futures::stream::poll_fn(move |context| receiver.poll_recv(context));
    Sse::new(events).keep_alive(KeepAlive::default())
}

async fn redraw(app: Arc<App>, route: Route, browser: &mpsc::Sender<Result<Event, Infallible>>) {
    let patience = match route.query().get(RESUMED) {
        Some(_) => PATIENCE_IF_RESUMED,
        None => PATIENCE,
    };
    let (due, route) = (Instant::now() + patience, route.with(RESUMED, ""));
    let (mut fleet, mut outcomes) = (app.fleet.clone(), app.outcomes.subscribe());
    let changed = Arc::new(Notify::new());
    let (mut reads, mut shown) = (Some(Reads::live(changed.clone())), None);
    while let Some(last) = reads.take() {
        fleet.mark_unchanged();
        outcomes.mark_unchanged();
        let frame;
        (frame, reads) = draw(app.clone(), route.clone(), last).await;
        let is_loading = reads.as_mut().is_some_and(Reads::sweep);
        let holds_back = is_loading && shown.is_none() && Instant::now() < due;
        if !holds_back && shown.as_ref() != Some(&frame) {
            let data = json!({"title": frame.title, "html": frame.html}).to_string();
            if browser.send(Ok(Event::default().data(data))).await.is_err() {
                return;
            }
            shown = Some(frame);
            sleep(PAUSE).await;
        }
        tokio::select! {
            () = changed.notified() => {}
            Ok(()) = fleet.changed() => {}
            Ok(()) = outcomes.changed() => {}
            () = sleep_until(due), if holds_back => {}
        }
    }
}

/// A large graph takes a while to lay out. The reads are lost if that panics.
async fn draw(app: Arc<App>, route: Route, reads: Reads) -> (Frame, Option<Reads>) {
    let drawn =
        tokio::task::spawn_blocking(move || (views::draw(&app, &route, &reads), Some(reads)));
    drawn.await.unwrap_or_else(|_| (views::broken(), None))
}
