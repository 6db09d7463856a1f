//! A diff as text, Markdown or JSON.

use serde_json::{Value, json};

use super::change::{Change, Section, Verb};
use crate::style::{ASIDE, BAD, GOOD, STRONG, UNSURE, counted, inert, paint};

/// In bytes. A comment on GitHub holds 65,536 characters, and whoever posts it may add some.
const LONGEST_MARKDOWN: usize = 60_000;

fn summary(sections: &[Section]) -> String {
    let count = |verb| {
        sections
            .iter()
            .flat_map(|section| &section.changes)
            .filter(|change| change.verb == verb)
            .count()
    };
    let told = Verb::ALL
        .into_iter()
        .filter(|verb| count(*verb) > 0 || !matches!(verb, Verb::Held | Verb::Left));
    let counts: Vec<_> = told
        .map(|verb| format!("{} {}", count(verb), verb.word()))
        .collect();
    let changed = |is_release| {
        let changed = sections.iter().filter(|it| !it.changes.is_empty());
        changed.filter(|it| it.is_release == is_release).count()
    };
    let mut owners = counted(changed(false), "Kustomization");
    if changed(true) > 0 {
        owners += &format!(" and {}", counted(changed(true), "HelmRelease"));
    }
    let tally =
        |words: &str, test: fn(&&Section) -> bool| match sections.iter().filter(test).count() {
            0 => String::new(),
            count => format!("; {count} {words}"),
        };
    format!(
        "{}, in {}{}{}",
        counts.join(", "),
        owners,
        tally("would fail", |it| it.gap.is_none() && !it.errors.is_empty()),
        tally("not compared", |it| it.gap.is_some()),
    )
}

fn heading(change: &Change) -> String {
    let remark = change.remark.as_ref().map(|remark| format!(" ({remark})"));
    let wave = change.wave.map(|wave| format!(" in wave {wave}"));
    let [remark, wave] = [remark, wave].map(Option::unwrap_or_default);
    format!("{} {}{wave}{remark}", change.object, change.verb.word())
}

/// Nothing if nothing changes, as `diff` has it.
pub(super) fn text(sections: &[Section]) -> String {
    let mut text = String::new();
    for section in sections
        .iter()
        .filter(|section| !section.changes.is_empty())
    {
        text += &format!("{}\n", paint(STRONG.underline(), section.heading()));
        for change in &section.changes {
            let style = match change.verb {
                Verb::Created => GOOD,
                Verb::Pruned => BAD,
                _ => UNSURE,
            };
            text += &format!("{}\n", paint(style.bold(), heading(change)));
            for line in change.hunks.lines() {
                text += &match line.chars().next() {
                    Some('+') => paint(GOOD, line),
                    Some('-') => paint(BAD, line),
                    Some('@') => paint(ASIDE, line),
                    _ => inert(line),
                };
                text.push('\n');
            }
        }
        for note in &section.notes {
            text += &format!("{}: {}\n", paint(ASIDE, "note"), inert(note));
        }
        text.push('\n');
    }
    if text.is_empty() {
        text
    } else {
        text + &summary(sections) + "\n"
    }
}

/// Text that Markdown and HTML read as text, and that mentions nobody.
fn code(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_alphanumeric() || " /.,:;=-()'\"".contains(c) => c.to_string(),
        _ => format!("&#{};", u32::from(c)),
    };
    format!(
        "<code>{}</code>",
        inert(text).chars().map(escape).collect::<String>()
    )
}

pub(super) fn markdown(sections: &[Section]) -> String {
    let is_quiet = sections.iter().all(|section| {
        section.changes.is_empty() && section.errors.is_empty() && section.gap.is_none()
    });
    let mut text = format!(
        "**{}**\n\n",
        if is_quiet {
            "No changes".to_owned()
        } else {
            summary(sections)
        }
    );
    let entries: Vec<_> = sections.iter().flat_map(entries).collect();
    // A diff gets only the room that the list of all changes leaves.
    let listed = text.len() + entries.iter().map(|(brief, _)| brief.len()).sum::<usize>();
    let mut spare = LONGEST_MARKDOWN.saturating_sub(listed);
    for (index, (brief, full)) in entries.iter().enumerate() {
        if text.len() + brief.len() > LONGEST_MARKDOWN {
            let rest = entries[index..]
                .iter()
                .filter(|(brief, _)| !brief.starts_with("###"));
            text += &format!("… and {} more", rest.count());
            break;
        }
        match full {
            Some(full) if full.len() <= spare + brief.len() => {
                spare = spare + brief.len() - full.len();
                text += full;
            }
            _ => text += brief,
        }
    }
    text.trim_end().to_owned() + "\n"
}

/// Its paragraphs, each as a line and, if it has one, with its diff.
fn entries(section: &Section) -> Vec<(String, Option<String>)> {
    let plain = |label: &str, text: &str| (format!("{label} {}\n\n", code(text)), None);
    let mut entries = vec![plain("###", &section.heading())];
    entries.extend(
        section
            .errors
            .iter()
            .map(|error| plain("**Error:**", error)),
    );
    for change in &section.changes {
        let remark = change
            .remark
            .as_ref()
            .map(|remark| format!(": {}", code(remark)));
        let line = format!(
            "{} <b>{}</b>{}",
            code(&change.object),
            change.verb.word(),
            remark.unwrap_or_default()
        );
        let hunks = &change.hunks;
        let longest = hunks.split(|c| c != '`').map(str::len).max();
        let fence = "`".repeat(longest.unwrap_or_default().max(2) + 1);
        let open = if change.verb == Verb::Changed {
            " open"
        } else {
            ""
        };
        entries.push(match hunks.is_empty() {
            true => (format!("{line}\n\n"), None),
            false => (
                format!("{line} (diff left out)\n\n"),
                Some(format!("<details{open}><summary>{line}</summary>\n\n{fence}diff\n{hunks}{fence}\n\n</details>\n\n")),
            ),
        });
    }
    entries.extend(section.notes.iter().map(|note| plain("Note:", note)));
    entries
}

pub(super) fn json(sections: &[Section]) -> String {
    let change = |change: &Change| json!({"object": change.object, "action": change.verb.word(), "wave": change.wave, "remark": change.remark, "diff": change.hunks});
    let section = |section: &Section| {
        json!({
            "title": section.heading(),
            "compared": section.gap.is_none() && section.errors.is_empty(),
            "changes": Vec::from_iter(section.changes.iter().map(change)),
            "notes": section.notes,
            "errors": section.errors,
        })
    };
    format!("{:#}\n", Value::from_iter(sections.iter().map(section)))
}
