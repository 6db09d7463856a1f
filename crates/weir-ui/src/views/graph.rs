//! Sources, Kustomizations and releases, with what each needs.

use std::collections::BTreeSet;

use dagre::{EdgeLabel, LayoutOptions, NodeLabel, Point, RankDir};
use maud::{Markup, html};
use weir_status::{Edge, Folded, Id, Link, Standing};

use super::parts::{counted, look};
use super::{Scene, View, filters, shell};
use crate::route::{Place, Route, Tab};

const FOCUS: &str = "focus";
const OPEN: &str = "open";
const WIDTH: f64 = 212.0;
const HEIGHT: f64 = 48.0;
const MARGIN: f64 = 16.0;
/// The characters that fit into a box.
const LONGEST_LABEL: usize = 22;
const LEGEND: [(Link, &str); 3] = [
    (Link::Source, "is the source of"),
    (Link::Dependency, "is a dependency of"),
    (Link::Wait, "blocks"),
];

/// The graph of what `id` needs, and of what needs it.
pub(super) fn around(id: &Id) -> Route {
    Route::to(Place::Graph).with(FOCUS, id)
}

pub(super) fn view(scene: &Scene<'_>) -> View {
    let (graph, filter) = (&scene.fleet.graph, scene.route.filter());
    let focus = scene.parameter(FOCUS).and_then(Id::parse);
    let focus = focus.and_then(|id| Some(graph.resources.get_key_value(&id)?.0));
    let mut chosen = match focus {
        Some(id) => graph.downstream(id),
        None => graph.resources.keys().collect(),
    };
    chosen.retain(|id| filter.admits(id, &graph.resources[*id]));
    let shown: BTreeSet<_> = graph.upstream(chosen);
    let opened = Vec::from_iter(scene.route.query().all(OPEN).filter_map(Id::parse));
    let folded = Folded::new(graph, &shown, focus, &opened);
    let hidden: usize = folded
        .groups
        .iter()
        .map(Vec::len)
        .filter(|it| *it > 1)
        .sum();
    let main = html! {
        div .heading {
            h1 tabindex="-1" { "Graph" @if let Some(id) = focus { " around " (id.name) } }
            p .faint {
                (counted(shown.len(), "resource"))
                @if hidden > 0 { ", of which " (hidden) " are folded. Choose a stack to unfold it" } "."
                (shell::limits(scene.fleet))
                @if !opened.is_empty() { " " a href=(scene.route.clone().with(OPEN, "")) { "Fold again" } "." }
                @if focus.is_some() { " " a href=(scene.route.filtered(Place::Graph)) { "Show the whole graph" } "." }
            }
        }
        (filters::form(scene, &filter))
        @if shown.is_empty() { (filters::nothing(scene)) } @else {
            div #canvas role="region" aria-label="Graph" tabindex="0" { (picture(scene, &folded, focus)) }
            ul .legend {
                @for (link, words) in LEGEND {
                    li { svg width="36" height="10" aria-hidden="true" { path class=(class_of(link)) d="M0 5H34" {} } (words) }
                }
            }
        }
    };
    ("Graph".to_owned(), main)
}

fn class_of(link: Link) -> &'static str {
    match link {
        Link::Source => "edge source",
        Link::Dependency => "edge dependency",
        Link::Wait => "edge wait",
    }
}

/// The centre of each group, and the points that each edge passes between its ends.
fn lay_out(folded: &Folded<'_>) -> (Vec<Point>, Vec<Vec<Point>>) {
    let mut graph = dagre::graph::Graph::<NodeLabel, EdgeLabel>::new();
    // Padded, since it orders by name.
    let name = |index: usize| format!("n{index:06}");
    for index in 0..folded.groups.len() {
        let label = NodeLabel {
            width: WIDTH,
            height: HEIGHT,
            ..NodeLabel::default()
        };
        graph.set_node(name(index), Some(label));
    }
    for edge in &folded.edges {
        graph.set_edge(
            name(edge.from),
            name(edge.to),
            Some(EdgeLabel::default()),
            None,
        );
    }
    let options = LayoutOptions {
        rankdir: RankDir::LR,
        nodesep: 14.0,
        edgesep: 8.0,
        ranksep: 56.0,
        marginx: MARGIN,
        marginy: MARGIN,
        ..LayoutOptions::default()
    };
    dagre::layout(&mut graph, Some(options));
    let centre = |index| {
        let node = graph.node(&name(index));
        let [x, y] = node
            .map(|it| [it.x, it.y])
            .unwrap_or_default()
            .map(Option::unwrap_or_default);
        Point { x, y }
    };
    let bends = |edge: &Edge| {
        let label = graph.edge(&name(edge.from), &name(edge.to), None);
        let points = label.and_then(|it| it.points.get(1..it.points.len().saturating_sub(1)));
        points.unwrap_or_default().to_vec()
    };
    (
        (0..folded.groups.len()).map(centre).collect(),
        folded.edges.iter().map(bends).collect(),
    )
}

/// From one box's side to the other's. It runs level past each column of boxes, and bends between them.
fn path(from: &Point, bends: &[Point], to: &Point) -> String {
    let half = (WIDTH / 2.0).copysign(to.x - from.x);
    let mut last = (from.x + half, from.y);
    let mut text = format!("M{:.0} {:.0}", last.0, last.1);
    // Every other point is in the gap between two columns.
    let columns = bends.iter().skip(1).step_by(2).map(|it| (it, 2.0 * half));
    for (point, level) in columns.chain([(to, 0.0)]) {
        let (x, y) = (point.x - half, point.y);
        let middle = f64::midpoint(last.0, x);
        text += &format!(
            "C{middle:.0} {:.0} {middle:.0} {y:.0} {x:.0} {y:.0}",
            last.1
        );
        if level != 0.0 {
            text += &format!("h{level:.0}");
        }
        last = (x + level, y);
    }
    text
}

fn picture(scene: &Scene<'_>, folded: &Folded<'_>, focus: Option<&Id>) -> Markup {
    let (mut centres, mut bends) = lay_out(folded);
    let points = || centres.iter().chain(bends.iter().flatten());
    let width = points().map(|it| it.x).fold(0.0, f64::max) + WIDTH / 2.0 + MARGIN;
    let height = points().map(|it| it.y).fold(0.0, f64::max) + HEIGHT / 2.0 + MARGIN;
    // The top is seen without scrolling, so the picture is turned over if the trouble is below.
    let is_troubled =
        |group: &[&Id]| scene.fleet.graph.resources[group[0]].standing() <= Standing::Waiting;
    let troubled = folded
        .groups
        .iter()
        .zip(&centres)
        .filter(|(group, _)| is_troubled(group));
    if troubled.map(|(_, it)| it.y - height / 2.0).sum::<f64>() > 0.0 {
        centres
            .iter_mut()
            .chain(bends.iter_mut().flatten())
            .for_each(|it| it.y = height - it.y);
    }
    // The keyboard takes them column by column.
    let mut order = Vec::from_iter(centres.iter().enumerate());
    order.sort_by(|(_, a), (_, b)| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    html! {
        svg width=(width.ceil()) height=(height.ceil()) role="group" aria-label="Resources, from the sources on" {
            g aria-hidden="true" {
                @for (edge, bends) in folded.edges.iter().zip(&bends) {
                    path class=(class_of(edge.link)) marker-end="url(#arrow)" d=(path(&centres[edge.from], bends, &centres[edge.to])) {}
                }
            }
            @for (index, centre) in order { (node(scene, folded, index, centre, focus)) }
        }
    }
}

fn title(group: &[&Id]) -> String {
    match group {
        [only] => format!("{} {}/{}", only.kind, only.namespace, only.name),
        _ => counted(group.len(), &group[0].kind),
    }
}

fn clipped(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some(_) => text.chars().take(longest - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

fn node(
    scene: &Scene<'_>,
    folded: &Folded<'_>,
    index: usize,
    centre: &Point,
    focus: Option<&Id>,
) -> Markup {
    let group = &folded.groups[index];
    let (first, is_stack) = (group[0], group.len() > 1);
    let standing = scene.fleet.graph.resources[first].standing();
    let (class, symbol) = look(standing);
    let (target, label, detail) = match is_stack {
        true => (
            scene.route.clone().and(OPEN, first),
            title(group),
            format!("{} · unfold", standing.word()),
        ),
        false => (
            Route::of(first, Tab::Summary),
            first.name.clone(),
            format!("{} · {}", standing.word(), first.kind),
        ),
    };
    let needs = folded.edges.iter().filter(|it| it.to == index).map(|edge| {
        let verb = match edge.link {
            Link::Source => "made from",
            Link::Dependency => "depends on",
            Link::Wait => "waits on",
        };
        format!("; {verb} {}", title(&folded.groups[edge.from]))
    });
    let description = format!(
        "{}, {}{}",
        title(group),
        standing.word(),
        String::from_iter(needs)
    );
    html! {
        a class={ "node " (class) } href=(target) data-key=(first) aria-current=[(focus == Some(first)).then_some("true")] {
            title { (description) }
            g transform=(format!("translate({:.0} {:.0})", centre.x - WIDTH / 2.0, centre.y - HEIGHT / 2.0)) aria-hidden="true" {
                @if is_stack { rect x="5" y="5" width=(WIDTH) height=(HEIGHT) rx="8" {} }
                rect width=(WIDTH) height=(HEIGHT) rx="8" {}
                use .icon href={ "#i-" (symbol) } x="11" y="16" width="16" height="16" {}
                text .label x="36" y="21" { (clipped(&label, LONGEST_LABEL)) }
                text .detail x="36" y="37" { (detail) }
            }
        }
    }
}
