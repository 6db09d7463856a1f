//! How one resource stands, and why.

use maud::{Markup, html};
use weir_api::kinds::GIT_REPOSITORY;
use weir_status::{Details, Event, Id, Statement};

use super::parts::{self, class_of, icon, kind_and_name, time};
use super::resource::Subject;
use super::{Scene, objects, overview};
use crate::fleet::writers;
use crate::git_host::{GitHost, without_login};
use crate::route::Tab;
use crate::text;
use crate::watch::Selection;

/// Of those that need it.
const MOST_NAMED: usize = 8;

pub(super) fn view(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let (id, graph) = (subject.id, &scene.fleet.graph);
    let holds_it_up = |it: &&weir_status::Cause| {
        it.waiting.contains(id) || (it.id == *id && !it.cycle.is_empty())
    };
    let causes = Vec::from_iter(graph.causes.iter().filter(holds_it_up));
    let statements = Statement::all_of(subject.object);
    html! {
        div .columns {
            div {
                @if !causes.is_empty() {
                    section #causes { h2 { "Blocked by" } ul .cards { @for cause in causes { (overview::cause(scene, cause)) } } }
                }
                section #conditions {
                    h2 { "Conditions" }
                    @if statements.is_empty() || subject.resource.is_static {
                        p .empty { "It has none: " (subject.resource.message) "." }
                    } @else {
                        ul .panel.rows { @for statement in &statements { (condition(scene, subject, statement)) } }
                    }
                }
                @if id.is_owner() { (objects::in_trouble(scene, subject)) }
            }
            section #facts { h2 { "Facts" } dl .panel { (facts(scene, subject)) } }
        }
    }
}

fn condition(scene: &Scene<'_>, subject: &Subject<'_>, statement: &Statement) -> Markup {
    let (class, notice) = (class_of(statement.tone), &statement.notice);
    let has_diff = statement.status == "True"
        && ["ChangeHeld", "PruneHeld", "Drifted", "Observed"].contains(&&*statement.kind);
    html! {
        li class=(class) data-key=(statement.kind) {
            div .line {
                strong .statement { (icon(class)) (statement.words) }
                span .faint { (statement.kind) "=" (statement.status) " · " (notice.reason) }
                @if has_diff { a href=(subject.tab(Tab::Changes)) { "See the changes" } }
                span .when { (time(notice.since)) }
            }
            (parts::message(scene, subject.id, &notice.message))
        }
    }
}

fn facts(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let (id, resource, graph) = (subject.id, subject.resource, &scene.fleet.graph);
    let (spec, status) = (&subject.object.data["spec"], &subject.object.data["status"]);
    let fact =
        |name: &str, value: &str| html! { @if !value.is_empty() { dt { (name) } dd { (value) } } };
    let related = |name: &str, ids: Vec<&Id>| {
        html! {
            @if !ids.is_empty() {
                dt { (name) }
                @for id in ids.iter().take(MOST_NAMED) { dd { (kind_and_name(id)) } }
                @if ids.len() > MOST_NAMED { dd { a href=(super::graph::around(subject.id)) { "and " (ids.len() - MOST_NAMED) " more" } } }
            }
        }
    };
    let users = graph
        .resources
        .keys()
        .filter(|user| graph.links(user).any(|(it, _)| it == id));
    let attempted = Some(text(&status["lastAttemptedRevision"]))
        .filter(|it| !it.is_empty() && *it != resource.revision);
    let chart = [
        &spec["chart"]["spec"]["chart"],
        &spec["chart"],
        &status["history"][0]["chartName"],
    ];
    let reference = spec["ref"].as_object().into_iter().flatten();
    let reference = Vec::from_iter(reference.map(|(key, value)| format!("{key} {}", text(value))));
    let commit = text(&status["observedSourceArtifactRevision"]);
    html! {
        (commit_fact(scene, subject, "Revision", &resource.revision))
        (commit_fact(scene, subject, "Last tried", attempted.unwrap_or_default()))
        (commit_fact(scene, subject, "Built from", chart_commit(scene, subject).unwrap_or(commit)))
        (origin(subject))
        (fact("Chart", chart.into_iter().find_map(|it| it.as_str()).unwrap_or_default()))
        (fact("Address", &without_login(spec["url"].as_str().unwrap_or(text(&spec["endpoint"])))))
        (fact("Bucket", text(&spec["bucketName"])))
        (fact("Follows", &reference.join(", ")))
        (fact("Path", text(&spec["path"])))
        (fact("Target namespace", text(&spec["targetNamespace"])))
        (fact("Applies as", text(&spec["serviceAccountName"])))
        (fact("Prunes", spec["prune"].as_bool().map_or("", |it| if it { "yes" } else { "no" })))
        (fact("Reconciled", &Details::new(subject.kind, subject.object, &[]).next))
        (related("Source", resource.source.iter().collect()))
        (related("Depends on", resource.depends_on.iter().collect()))
        (related("Needed by", users.collect()))
        (related("Declared by", Vec::from_iter(writers(&subject.object.metadata)).iter().collect()))
    }
}

/// The commit that a release's chart is from, if that chart is the one in use.
fn chart_commit<'a>(scene: &Scene<'a>, subject: &Subject<'_>) -> Option<&'a str> {
    let chart = scene.fleet.object(
        subject
            .resource
            .source
            .as_ref()
            .filter(|_| subject.is_release())?,
    )?;
    let status = &chart.data["status"];
    let is_in_use = status["artifact"]["revision"] == *subject.resource.revision;
    status["observedSourceArtifactRevision"]
        .as_str()
        .filter(|_| is_in_use)
}

/// A revision, with its commit's subject.
fn commit_fact(scene: &Scene<'_>, subject: &Subject<'_>, name: &str, revision: &str) -> Markup {
    let mut sources = scene.fleet.line_of_sources(subject.id);
    let repository = sources
        .find(|it| it.kind == GIT_REPOSITORY.name)
        .and_then(|it| scene.fleet.object(it));
    let events = repository
        .and_then(|it| scene.watch(Selection::events_about(it)))
        .unwrap_or_default();
    let events = Event::all_of(events.iter().map(|it| &**it));
    html! {
        @if !revision.is_empty() {
            dt { (name) }
            dd { (parts::revision(scene, subject.id, revision)) }
            @if let Some(words) = Event::subject_of(&events, revision) { dd .subject { (words) } }
        }
    }
}

/// The commit that an OCI artifact says it was made from.
fn origin(subject: &Subject<'_>) -> Markup {
    let status = &subject.object.data["status"];
    let label = |name: &str| {
        text(&status["artifact"]["metadata"][format!("org.opencontainers.image.{name}")])
    };
    let revision = status["lastAppliedOriginRevision"]
        .as_str()
        .unwrap_or(label("revision"));
    html! {
        @if !revision.is_empty() {
            dt { "Built from" }
            dd { (parts::commit(GitHost::new(label("source")), revision)) }
        }
    }
}
