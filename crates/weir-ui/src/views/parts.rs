//! Small pieces that many views have.

use k8s_openapi::jiff::Timestamp;
use maud::{Markup, html};
use weir_engine::Approval;
use weir_status::{Id, Resource, Standing, Tone, short_revision};

use super::{Scene, View};
use crate::git_host::{self, Files, GitHost};
use crate::route::{Route, Tab};

/// One of `symbols.svg`. Words always stand beside it.
pub(super) fn icon(name: &str) -> Markup {
    html! { svg .icon aria-hidden="true" { use href={ "#i-" (name) } {} } }
}

pub(super) fn class_of(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Unsure => "unsure",
        Tone::Bad => "bad",
        Tone::Neutral => "neutral",
    }
}

/// A class and a symbol. Each standing has a shape of its own.
pub(super) fn look(standing: Standing) -> (&'static str, &'static str) {
    match standing {
        Standing::Failed => ("bad", "bad"),
        Standing::Missing => ("bad", "missing"),
        Standing::Waiting => ("unsure", "waiting"),
        Standing::Held => ("held", "held"),
        Standing::Progressing => ("busy", "busy"),
        Standing::Suspended => ("neutral", "suspended"),
        Standing::Hidden => ("neutral", "neutral"),
        Standing::Ready => ("good", "good"),
    }
}

pub(super) fn badge((class, symbol): (&str, &str), word: &str) -> Markup {
    html! { span class={ "badge " (class) } { (icon(symbol)) (word) } }
}

pub(super) fn toned(tone: Tone, word: &str) -> Markup {
    badge((class_of(tone), class_of(tone)), word)
}

/// One for each standing that it has.
pub(super) fn badges(resource: &Resource) -> Markup {
    let all = Standing::ALL.into_iter().filter(|it| resource.has(*it));
    html! { @for standing in all { (badge(look(standing), standing.word())) " " } }
}

pub(super) fn banner(tone: Tone, content: Markup) -> Markup {
    html! { div class={ "banner " (class_of(tone)) } { (icon(class_of(tone))) div { (content) } } }
}

pub(super) fn failure(lead: &str, cause: &str) -> Markup {
    banner(Tone::Bad, html! { (lead) span .message { (cause) } })
}

pub(super) fn loading(doing: &str) -> Markup {
    html! { p .loading role="status" { (icon("busy")) (doing) "…" } }
}

pub(super) fn empty(words: &str) -> Markup {
    html! { p .empty { (words) } }
}

pub(super) fn dead_end(title: &str, advice: Markup) -> View {
    let main = html! { div .dead-end { h1 tabindex="-1" { (title) } p { (advice) } } };
    (title.to_owned(), main)
}

/// The script turns it into an age, so that a view does not change with the clock.
pub(super) fn time(time: Option<Timestamp>) -> Markup {
    html! { @if let Some(time) = time { time datetime=(format!("{time:.0}")) { (time.strftime("%F %T UTC")) } } }
}

/// `1 error`, `2 errors`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix("ory") {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ories"),
        None => format!("{count} {noun}s"),
    }
}

/// Its namespace and name, which lead to its page.
pub(super) fn name(id: &Id) -> Markup {
    html! { a .name href=(Route::of(id, Tab::Summary)) { span .faint { (id.namespace) "/" } (id.name) } }
}

pub(super) fn kind_and_name(id: &Id) -> Markup {
    html! { span .kind { (id.kind) } " " (name(id)) }
}

fn elsewhere(url: url::Url, content: Markup) -> Markup {
    html! { a href=(url) target="_blank" rel="noopener noreferrer" { (content) } }
}

/// Text in which each `file:line` leads to the Git host.
pub(super) fn linked(text: &str, files: Option<&Files>) -> Markup {
    let (mut parts, mut done) = (Vec::new(), 0);
    for (files, (at, file, line)) in files.into_iter().cycle().zip(git_host::places(text)) {
        // The line of one place may look like the start of the next.
        if let Some(before) = text.get(done..at.start) {
            done = at.end;
            parts.push(
                html! { (before) (elsewhere(files.line(file, line), html! { (&text[at]) })) },
            );
        }
    }
    html! { @for part in parts { (part) } (&text[done..]) }
}

/// What a controller has said of `id`.
pub(super) fn message(scene: &Scene<'_>, id: &Id, text: &str) -> Markup {
    message_at(scene, id, text, "")
}

/// The same, of the files at `revision` if that is a commit.
pub(super) fn message_at(scene: &Scene<'_>, id: &Id, text: &str, revision: &str) -> Markup {
    let files = Files::of(scene.fleet, id).map(|it| it.at(revision));
    let text = Vec::from_iter(text.lines().map(Approval::without_advice)).join("\n");
    html! { @if !text.is_empty() { p .message { (linked(&text, files.as_ref())) } } }
}

/// A revision of `id`, which leads to its commit.
pub(super) fn revision(scene: &Scene<'_>, id: &Id, revision: &str) -> Markup {
    commit(GitHost::of(scene.fleet, id), revision)
}

pub(super) fn commit(host: Option<GitHost>, revision: &str) -> Markup {
    let short = html! { code title=(revision) { (short_revision(revision)) } };
    match host.and_then(|host| host.commit(revision)) {
        Some(url) => elsewhere(url, short),
        None if revision.is_empty() => html! {},
        None => short,
    }
}

/// The first `step` of `all`, or as many as the parameter `name` asks for, and a link to more.
pub(super) fn some<'a, T>(
    scene: &Scene<'_>,
    name: &str,
    step: usize,
    all: &'a [T],
) -> (&'a [T], Markup) {
    let count = scene.parameter(name).and_then(|it| it.parse().ok());
    let shown = &all[..count.unwrap_or(step).min(all.len())];
    let more = scene.route.clone().with(name, shown.len() + step.max(50));
    let link = html! {
        @if shown.len() < all.len() {
            p .more { a href=(more) { "Show more" } " " span .faint { (shown.len()) " of " (all.len()) " are shown" } }
        }
    };
    (shown, link)
}
