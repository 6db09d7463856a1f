//! The tree of an owner's objects.

use maud::{Markup, html};
use weir_status::Tone;

use super::parts::{self, badge, counted, look, some};
use super::resource::Subject;
use super::{Scene, fields, log};
use crate::objects::{self, Node, Verdict};
use crate::route::Tab;

const ROWS: usize = 200;
/// Of a workload's pods, and of the objects in a summary.
const FEW: usize = 10;

fn tree(scene: &Scene<'_>, subject: &Subject<'_>) -> Vec<Node> {
    objects::tree(&scene.app.link, scene.reads, scene.fleet, subject.object)
}

pub(super) fn view(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let nodes = tree(scene, subject);
    let (shown, more) = some(scene, "rows", ROWS, &nodes);
    html! {
        section #objects {
            h2 { "Objects " span .count { (nodes.len()) } }
            @if objects::is_remote(subject.object) {
                (parts::banner(Tone::Neutral, html! {
                    "They are in the cluster that its kubeConfig names, which this page does not read."
                }))
            }
            @if nodes.is_empty() { (parts::empty("Its inventory lists no object.")) } @else {
                ul .panel.tree { @for node in shown { (branch(scene, subject, node, true)) } }
            }
            (more)
        }
    }
}

/// Those that are not healthy, for the summary.
pub(super) fn in_trouble(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let nodes = tree(scene, subject);
    let count = |verdict| nodes.iter().filter(|it| it.worst() == verdict).count();
    let troubled = Vec::from_iter(nodes.iter().filter(|it| it.worst() < Verdict::Unknown));
    html! {
        section #objects {
            h2 { "Objects" }
            @if !troubled.is_empty() {
                ul .panel.tree { @for node in troubled.iter().take(FEW) { (branch(scene, subject, node, true)) } }
            }
            @if count(Verdict::Loading) > 0 { (parts::loading("Reading them")) }
            @else if nodes.is_empty() { (parts::empty("Its inventory lists no object.")) }
            @else {
                p .more {
                    (count(Verdict::Healthy)) " of " (counted(nodes.len(), "object")) " healthy"
                    @if count(Verdict::Unknown) > 0 { ", and " (count(Verdict::Unknown)) " not known" } ". "
                    a href=(subject.tab(Tab::Objects)) { "Show them all" }
                }
            }
        }
    }
}

fn verdict(node: &Node) -> Markup {
    let appearance = match (&node.resource, node.verdict) {
        (Some((_, standing)), _) => return badge(look(*standing), standing.word()),
        (_, Verdict::Failed) => ("bad", "bad"),
        (_, Verdict::Missing) => ("bad", "missing"),
        (_, Verdict::Progressing) => ("busy", "busy"),
        (_, Verdict::Unknown) => ("neutral", "neutral"),
        (_, Verdict::Loading) => ("neutral", "busy"),
        (_, Verdict::Healthy) => ("good", "good"),
    };
    badge(appearance, &format!("{:?}", node.verdict))
}

fn branch(scene: &Scene<'_>, subject: &Subject<'_>, node: &Node, is_declared: bool) -> Markup {
    let at = &node.at;
    let (children, more) = some(scene, "pods", FEW, &node.children);
    let has_log = at.group_kind() == ("", "Pod")
        && !matches!(node.verdict, Verdict::Missing | Verdict::Unknown);
    html! {
        li data-key=(at) {
            div .line {
                (verdict(node))
                span {
                    span .kind { (at.kind) } " "
                    @if let Some((id, _)) = &node.resource { (parts::name(id)) } @else {
                        span .name { @if is_declared && !at.namespace.is_empty() { span .faint { (at.namespace) "/" } } (at.name) }
                    }
                }
                span .note { (node.message) }
                span .when {
                    @if has_log { a href=(log::of(subject, at)) { "Log" span .unseen { " of " (at.name) } } " " }
                    @if is_declared && scene.app.planner.checkout().is_some() {
                        a href=(fields::of(subject, &at.to_string())) { "Fields" span .unseen { " of " (at) } }
                    }
                }
            }
            @if !children.is_empty() { ul { @for child in children { (branch(scene, subject, child, false)) } } (more) }
        }
    }
}
