//! What a diff found, whichever two states it compared.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use similar::TextDiff;
use weir_apply::{Action, Forecast, Guard, Owner, wave_of};
use weir_engine::Timing;
use weir_yaml::{KeyOrder, Node};

/// One Kustomization's or HelmRelease's part.
#[derive(Default)]
pub(super) struct Section {
    /// A cluster's folder has none.
    pub(super) name: Option<String>,
    pub(super) title: String,
    pub(super) is_release: bool,
    /// The folders of the clusters that it holds for, if the diff has several.
    pub(super) clusters: Vec<String>,
    pub(super) changes: Vec<Change>,
    /// What bears on when, or whether, the changes are made.
    pub(super) notes: Vec<String>,
    /// Why the changes cannot be told, or would not be made.
    pub(super) errors: Vec<String>,
    /// Set if its changes are not known, though it would not fail.
    pub(super) gap: Option<Gap>,
}

/// Why a Kustomization was not compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gap {
    /// The working tree's state of it cannot be built here.
    Skipped,
    /// The earlier state cannot.
    NoBase,
    /// Its source follows a ref that the working tree does not change.
    OtherRef,
}

impl Section {
    pub(super) fn heading(&self) -> String {
        match self.clusters.is_empty() {
            true => self.title.clone(),
            false => format!("{}, in {}", self.title, self.clusters.join(", ")),
        }
    }

    pub(super) fn not_compared(&mut self, gap: Gap, why: &str) {
        self.gap = Some(gap);
        self.notes.push(format!("not compared: {why}"));
    }

    /// Says so if its changes would have to wait.
    pub(super) fn note_timing(&mut self, timing: Timing<'_>) {
        let closed = timing
            .closed(SystemTime::now())
            .filter(|_| !self.changes.is_empty());
        self.notes
            .extend(closed.map(|closed| format!("this change waits {closed}")));
    }

    /// Calls an object by another name, wherever it is named whole.
    pub(super) fn rename(&mut self, name: &str, alias: &str) {
        let changes = self.changes.iter_mut();
        let texts = changes.flat_map(|it| it.remark.iter_mut().chain([&mut it.object]));
        let texts = texts.chain(&mut self.notes).chain(&mut self.errors);
        for text in texts.chain([&mut self.title]) {
            let mut rest = text.split(name);
            let mut renamed = rest.next().unwrap_or_default().to_owned();
            for after in rest {
                let goes_on = after.starts_with(|c: char| c.is_alphanumeric() || "-./".contains(c));
                renamed.extend([if goes_on { name } else { alias }, after]);
            }
            *text = renamed;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Created,
    Changed,
    Pruned,
    /// It would be pruned, but a guard keeps it for now.
    Held,
    /// It leaves the Kustomization, and stays in the cluster.
    Left,
}

impl Verb {
    pub(super) const ALL: [Self; 5] = [
        Self::Created,
        Self::Changed,
        Self::Pruned,
        Self::Held,
        Self::Left,
    ];

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Changed => "changed",
            Self::Pruned => "pruned",
            Self::Held => "held",
            Self::Left => "left",
        }
    }
}

#[derive(PartialEq)]
pub(super) struct Change {
    pub(super) verb: Verb,
    pub(super) object: String,
    pub(super) remark: Option<String>,
    /// The hunks of a unified diff, with no Secret's value in them.
    pub(super) hunks: String,
    /// Whether it changes a field that cannot be changed.
    pub(super) is_immutable: bool,
    /// The wave that the object names.
    pub(super) wave: Option<i32>,
}

impl Change {
    /// The states must be masked. With no `after`, it shows no content.
    pub(super) fn new(
        verb: Verb,
        object: String,
        before: Option<Value>,
        after: Option<Value>,
    ) -> Self {
        let mut hunks = String::new();
        if let Some(after) = &after {
            let print = |value: &Value| weir_yaml::print(&Node::from_json(value), KeyOrder::Sorted);
            let (old, new) = (before.as_ref().map(print).unwrap_or_default(), print(after));
            // Past this the hunks are still right, but may be longer than they need be.
            let diff = TextDiff::configure()
                .timeout(Duration::from_secs(2))
                .diff_lines(&old, &new);
            hunks = diff.unified_diff().to_string();
        }
        Self {
            verb,
            object,
            remark: None,
            hunks,
            is_immutable: false,
            wave: after.and_then(|it| wave_of(&it).ok()?),
        }
    }

    /// Adds to its remark.
    pub(super) fn and(&mut self, remark: &str) {
        let earlier = self.remark.take().map(|it| it + "; ");
        self.remark = Some(earlier.unwrap_or_default() + remark);
    }

    pub(super) fn because(self, remark: Option<String>) -> Self {
        Self { remark, ..self }
    }
}

/// How to tell of a forecast, if at all. `heirs` has the releases that take objects, by inventory id.
pub(super) fn verb(
    forecast: &Forecast,
    heirs: &HashMap<String, Owner>,
) -> Option<(Verb, Option<String>)> {
    let remark = |text: &str| Some(text.to_owned());
    Some(match (forecast.change.action, &forecast.change.guard) {
        (Action::Deleted | Action::Held, _)
            if let Some(heir) = heirs.get(&forecast.change.object.inventory_id()) =>
        {
            (Verb::Left, Some(format!("moved to HelmRelease {heir}")))
        }
        (Action::Created, _)
            if forecast
                .before
                .as_ref()
                .is_some_and(weir_apply::is_wave_job) =>
        {
            (Verb::Created, remark("it runs again"))
        }
        (Action::Created, _) if forecast.before.is_some() => (
            Verb::Created,
            remark("deleted first, since an immutable field changes"),
        ),
        (Action::Created, _) => (Verb::Created, None),
        (Action::Configured, _) if !forecast.is_validated => (
            Verb::Changed,
            remark("against its bare manifest, since its CRD changes too"),
        ),
        (Action::Configured, _) if forecast.takes_over => (
            Verb::Changed,
            remark("the fields that kubectl set are taken over"),
        ),
        (Action::Configured, _) => (Verb::Changed, None),
        (Action::Released, _) => (Verb::Changed, remark("the fields that its patch added go")),
        (Action::Deleted, _) => (Verb::Pruned, None),
        (Action::Held, Some(Guard::GoesAfter(object))) => {
            (Verb::Pruned, Some(format!("after {object}")))
        }
        (Action::Held, Some(Guard::Claimed(owner))) => {
            (Verb::Left, Some(format!("moved to {owner}")))
        }
        (Action::Held, guard) => (Verb::Held, guard.as_ref().map(Guard::to_string)),
        (
            Action::Skipped,
            Some(guard @ (Guard::NoPrune(_) | Guard::Unmanaged | Guard::Protected)),
        ) => (Verb::Left, Some(guard.to_string())),
        _ => return None,
    })
}
