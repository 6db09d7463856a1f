//! The graph for a terminal: root causes, what is held, and a tree.

use std::collections::BTreeMap;

use clap::builder::styling::Style;
use k8s_openapi::jiff::Timestamp;
use weir_api::kinds::{HELM_RELEASE, KUSTOMIZATION};
use weir_status::{Cause, Details, Graph, Id, State, short_revision};

use crate::style::{BAD, FAINT, GOOD, STRONG, UNSURE, counted, inert, paint};

/// The dependents that a cause names.
const MOST_NAMED: usize = 5;
/// In characters. A cause has its whole message.
const LONGEST_REMARK: usize = 60;

fn style(state: State) -> Style {
    match state {
        State::Failed | State::Missing => BAD,
        State::Progressing | State::Waiting => UNSURE,
        State::Hidden => FAINT,
        State::Ready => GOOD,
    }
}

/// In the largest unit that leaves a number of two or more.
fn age(since: Option<Timestamp>, now: Timestamp) -> String {
    let Some(since) = since else {
        return String::new();
    };
    let seconds = (now.as_second() - since.as_second()).max(0);
    let units = [(86_400, 'd'), (3_600, 'h'), (60, 'm')];
    let (length, unit) = units
        .into_iter()
        .find(|(length, _)| seconds >= 2 * length)
        .unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}

fn names(ids: &[Id]) -> String {
    let named: Vec<_> = ids
        .iter()
        .take(MOST_NAMED)
        .map(|id| format!("{}/{}", id.namespace, id.name))
        .collect();
    match ids.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// A heading, and a message below it.
fn paragraph(id: &Id, verdict: &str, lasted: Option<String>, message: &str) -> String {
    let lasted = lasted.map_or_else(String::new, |age| format!(" for {age}"));
    format!("{}  {verdict}{lasted}\n", paint(STRONG, id)) + &indented(message.lines())
}

fn indented<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| format!("  {}\n", inert(line))).collect()
}

fn lasted(since: Option<Timestamp>, now: Timestamp) -> Option<String> {
    since.map(|_| age(since, now))
}

/// One resource, after whatever holds it up.
pub(super) fn one(graph: &Graph, id: &Id, details: &Details, now: Timestamp) -> String {
    let resource = &graph.resources[id];
    let verdict = paint(style(resource.state), resource.state.word());
    let mut text = causes(graph, now, |cause| cause.waiting.contains(id));
    text += &paragraph(id, &verdict, lasted(resource.since, now), &resource.message);
    let source = resource
        .source
        .as_ref()
        .map(Id::to_string)
        .unwrap_or_default();
    for (name, value) in [
        ("Revision", &resource.revision),
        ("Source", &source),
        ("Reconciled", &details.next),
    ] {
        if !value.is_empty() {
            text += &format!(
                "  {} {}\n",
                paint(FAINT, format_args!("{name:10}")),
                inert(value)
            );
        }
    }
    let held = resource
        .holds()
        .map(|(kind, it)| (format!("{kind} ({})", it.reason), it));
    for (title, notice) in held.chain(details.warnings.iter().map(|it| (it.reason.clone(), it))) {
        let when = notice
            .since
            .map(|_| format!(", {} ago", age(notice.since, now)))
            .unwrap_or_default();
        text += &format!(
            "\n{}{when}\n{}",
            paint(UNSURE, inert(title)),
            indented(notice.message.lines())
        );
    }
    if id.is_owner() {
        let objects = details.objects.iter().map(String::as_str);
        text += &format!(
            "\n{}\n{}",
            paint(STRONG, counted(objects.len(), "object")),
            indented(objects)
        );
    }
    text
}

fn causes(graph: &Graph, now: Timestamp, is_shown: impl Fn(&&Cause) -> bool) -> String {
    let mut text = String::new();
    for cause in graph.causes.iter().filter(is_shown) {
        let resource = &graph.resources[&cause.id];
        let verdict = match resource.reason.as_str() {
            _ if resource.state == State::Ready => "Suspended",
            "" => resource.state.word(),
            reason => reason,
        };
        let since = resource.since.filter(|_| resource.state != State::Ready);
        let verdict = paint(style(resource.state), verdict);
        text += &paragraph(
            &cause.id,
            &verdict,
            lasted(since, now),
            &graph.message(cause),
        );
        if !cause.waiting.is_empty() {
            text += &format!("  holds up {}\n", inert(names(&cause.waiting)));
        }
        text.push('\n');
    }
    text
}

pub(super) fn text(graph: &Graph, now: Timestamp) -> String {
    let mut text = causes(graph, now, |_| true);
    let holds = graph.resources.iter();
    let holds = Vec::from_iter(holds.flat_map(|(id, it)| it.holds().map(move |held| (id, held))));
    for (id, (kind, held)) in &holds {
        let verdict = paint(UNSURE, format_args!("{kind} ({})", inert(&held.reason)));
        text += &paragraph(id, &verdict, lasted(held.since, now), &held.message);
        text.push('\n');
    }

    let mut rows = vec![(
        STRONG,
        ["NAME", "STATE", "REVISION", "AGE", ""].map(str::to_owned),
    )];
    for (branches, id) in tree(graph) {
        let resource = &graph.resources[id];
        let remark = match resource.state {
            State::Ready => Vec::from_iter(resource.holds().map(|(kind, _)| kind)).join(", "),
            State::Waiting => format!("on {}", names(&resource.waits_on)),
            _ => resource.reason.clone(),
        };
        let state = format!(
            "{}{}",
            resource.state.word(),
            if resource.is_suspended {
                ", suspended"
            } else {
                ""
            }
        );
        let remark = remark.chars().take(LONGEST_REMARK).collect();
        let cells = [
            format!("{branches}{id}"),
            state,
            short_revision(&resource.revision).to_owned(),
            age(resource.created, now),
            remark,
        ];
        rows.push((style(resource.state), cells.map(inert)));
    }
    let width = |column: usize| {
        rows.iter()
            .map(|(_, cells)| cells[column].chars().count())
            .max()
            .unwrap_or_default()
    };
    let [a, b, c, d] = [0, 1, 2, 3].map(width);
    for (style, [name, state, revision, age, remark]) in &rows {
        let line = format!(
            "{name:a$}  {}  {revision:c$}  {age:d$}  {remark}",
            paint(*style, format_args!("{state:b$}"))
        );
        text += line.trim_end();
        text.push('\n');
    }
    let tally = |kind: &str| {
        let all = graph
            .resources
            .iter()
            .filter(|(id, resource)| id.kind == kind && resource.created.is_some());
        let ready = all
            .clone()
            .filter(|(_, resource)| resource.state == State::Ready)
            .count();
        let all = all.count();
        (all > 0 || kind == KUSTOMIZATION.name)
            .then(|| format!("{ready} of {}", counted(all, kind)))
    };
    let ready = Vec::from_iter(
        [KUSTOMIZATION.name, HELM_RELEASE.name]
            .into_iter()
            .filter_map(tally),
    );
    let count = |(wanted, noun)| match holds
        .iter()
        .filter(|(_, (kind, _))| *kind == wanted)
        .count()
    {
        0 => String::new(),
        count => format!(", {}", counted(count, noun)),
    };
    let held = [("ChangeHeld", "held change"), ("PruneHeld", "held prune")]
        .map(count)
        .concat();
    text + &format!(
        "\n{} ready, {}{held}\n",
        ready.join(" and "),
        counted(graph.causes.len(), "root cause")
    )
}

/// The lines that a terminal can show without scrolling, and a count of the rest.
pub(super) fn clip(text: String, rows: usize, columns: usize) -> String {
    let height = |line: &str| {
        console::measure_text_width(line)
            .div_ceil(columns.max(1))
            .max(1)
    };
    // The cursor takes a row.
    if text.lines().map(height).sum::<usize>() < rows {
        return text;
    }
    let mut room = rows.saturating_sub(2);
    let fits = |line: &&str| {
        room.checked_sub(height(line))
            .map(|rest| room = rest)
            .is_some()
    };
    let shown: Vec<_> = text.lines().take_while(fits).collect();
    let rest = text.lines().count() - shown.len();
    format!(
        "{}\n… and {}\n",
        shown.join("\n"),
        counted(rest, "more line")
    )
}

/// Each resource once, after the lines that lead to it. It hangs below its first dependency on
/// the same source, or else below that source.
fn tree(graph: &Graph) -> Vec<(String, &Id)> {
    let dependency = |id: &&Id| {
        let resource = &graph.resources[*id];
        let on = resource
            .depends_on
            .iter()
            .find(|on| graph.resources[*on].source == resource.source);
        Vec::from_iter(on)
    };
    let mut children = BTreeMap::<Option<&Id>, Vec<&Id>>::new();
    for (id, resource) in &graph.resources {
        let heads_cycle = weir_object::find_cycle(&id, dependency)
            .is_some_and(|cycle| cycle.iter().min() == Some(&id));
        let parent = dependency(&id)
            .pop()
            .filter(|_| !heads_cycle)
            .or(resource.source.as_ref());
        children.entry(parent).or_default().push(id);
    }
    let below = |parent| children.get(&parent).map_or(&[][..], Vec::as_slice);
    let mut pending: Vec<_> = below(None)
        .iter()
        .rev()
        .map(|id| (String::new(), String::new(), *id))
        .collect();
    let mut rows = Vec::new();
    while let Some((branches, indent, id)) = pending.pop() {
        rows.push((branches, id));
        for (from_last, child) in below(Some(id)).iter().rev().enumerate() {
            let (fork, trunk) = if from_last == 0 {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            pending.push((format!("{indent}{fork}"), format!("{indent}{trunk}"), child));
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_screen_keeps_its_first_lines() {
        let text = "\x1b[1mcause\x1b[0m\n\nit wraps at twenty columns\nrow\nrow\n";
        let clip = |rows| super::clip(text.to_owned(), rows, 20);
        assert_eq!(clip(7), text);
        assert_eq!(clip(6), text.replace("row\nrow", "… and 2 more lines"));
        assert_eq!(clip(5), "\x1b[1mcause\x1b[0m\n\n… and 3 more lines\n");
    }

    #[test]
    fn a_held_prune_has_a_paragraph_and_a_chart_hangs_below_its_source() {
        use weir_status::{Graph, Id, Notice, Resource, State};
        let id = |kind: &str| Id {
            kind: kind.into(),
            namespace: "ns".into(),
            name: "a".into(),
        };
        let at = |second| super::Timestamp::from_second(second).ok();
        let ready = |source, prune_held| Resource {
            state: State::Ready,
            created: at(0),
            source,
            prune_held,
            ..Resource::default()
        };
        let held = Notice {
            reason: "InUse".into(),
            message: "Namespace/shop held".into(),
            since: at(300),
        };
        let all = [
            (id("Bucket"), ready(None, None)),
            (id("HelmChart"), ready(Some(id("Bucket")), None)),
            (id("Kustomization"), ready(Some(id("Bucket")), Some(held))),
        ];
        let graph = Graph::new(&all.into(), None, &|_| true);
        assert_eq!(
            console::strip_ansi_codes(&super::text(&graph, at(600).unwrap_or_default())),
            "Kustomization/ns/a  PruneHeld (InUse) for 5m\n  Namespace/shop held\n\n\
             NAME                   STATE  REVISION  AGE\n\
             Bucket/ns/a            Ready            10m\n\
             ├─ HelmChart/ns/a      Ready            10m\n\
             └─ Kustomization/ns/a  Ready            10m  PruneHeld\n\n\
             1 of 1 Kustomization ready, 0 root causes, 1 held prune\n"
        );
    }
}
