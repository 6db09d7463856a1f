//! Flux's rules for a list of conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

pub(crate) const READY: &str = "Ready";
pub(crate) const RECONCILING: &str = "Reconciling";
pub(crate) const STALLED: &str = "Stalled";

pub(crate) const PROGRESSING: &str = "Progressing";
pub(crate) const SUCCEEDED: &str = "Succeeded";
/// The reason for a setting that weir would otherwise have to ignore.
pub(crate) const UNSUPPORTED: &str = "UnsupportedField";

/// A message must fit a terminal, and the Status column of `kubectl get`.
pub(crate) const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Truth {
    True,
    False,
    Unknown,
}

/// Edits conditions on behalf of one generation.
pub(crate) struct Conditions<'a> {
    pub(crate) list: &'a mut Vec<Condition>,
    pub(crate) generation: i64,
}

impl Conditions<'_> {
    pub(crate) fn get(&self, kind: &str) -> Option<&Condition> {
        self.list.iter().find(|condition| condition.type_ == kind)
    }

    pub(crate) fn is_true(&self, kind: &str) -> bool {
        self.get(kind)
            .is_some_and(|condition| condition.status == "True")
    }

    pub(crate) fn set(&mut self, kind: &str, truth: Truth, reason: &str, message: &str) {
        self.set_whole(kind, truth, reason, shorten(message, LONGEST_MESSAGE));
    }

    /// For a message that is read back, and so must not be cut.
    pub(crate) fn set_whole(&mut self, kind: &str, truth: Truth, reason: &str, message: String) {
        let mut new = Condition {
            type_: kind.to_owned(),
            status: format!("{truth:?}"),
            reason: reason.to_owned(),
            message,
            observed_generation: Some(self.generation),
            last_transition_time: now(),
        };
        keep_transition_time(&mut new, self.list);
        match kind {
            RECONCILING => self.remove(STALLED),
            STALLED => self.remove(RECONCILING),
            _ => {}
        }
        self.remove(kind);
        self.list.push(new);
        self.list.sort_by_cached_key(|condition| {
            let rank = [STALLED, RECONCILING, READY]
                .iter()
                .position(|kind| *kind == condition.type_);
            (rank.unwrap_or(usize::MAX), condition.type_.clone())
        });
    }

    pub(crate) fn remove(&mut self, kind: &str) {
        self.list.retain(|condition| condition.type_ != kind);
    }
}

/// Gives `new` the time of an earlier condition that says the same, if there is one.
pub(super) fn keep_transition_time(new: &mut Condition, earlier: &[Condition]) {
    fn says(it: &Condition) -> [&String; 4] {
        [&it.type_, &it.status, &it.reason, &it.message]
    }
    if let Some(old) = earlier.iter().find(|old| says(old) == says(new)) {
        new.last_transition_time = old.last_transition_time.clone();
    }
}

/// To the second, as it is stored, so that a status equals itself once read back.
pub(crate) fn now() -> Time {
    Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default())
}

/// Cuts from the middle, because the server puts its verdict after the value that it quotes.
pub(crate) fn shorten(message: &str, limit: usize) -> String {
    const GAP: &str = " … ";
    if message.len() <= limit {
        return message.to_owned();
    }
    let half = (limit - GAP.len()) / 2;
    let head = &message[..message.floor_char_boundary(half)];
    let tail = &message[message.ceil_char_boundary(message.len() - half)..];
    format!("{head}{GAP}{tail}")
}

/// As many whole lines as fit a condition. The event has them all.
pub(crate) fn summarize(lines: &[String]) -> String {
    const ROOM: usize = LONGEST_MESSAGE - "\nand 100000 more lines: see the events".len();
    let mut summary = lines
        .first()
        .map(|first| shorten(first, ROOM))
        .unwrap_or_default();
    for (index, line) in lines.iter().enumerate().skip(1) {
        if summary.len() + 1 + line.len() > ROOM {
            return format!(
                "{summary}\nand {} more lines: see the events",
                lines.len() - index
            );
        }
        summary = format!("{summary}\n{line}");
    }
    summary
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stalled_replaces_reconciling_and_comes_first() {
        let mut conditions = Conditions {
            list: &mut Vec::new(),
            generation: 1,
        };
        for kind in ["Healthy", READY, RECONCILING, STALLED] {
            conditions.set(kind, Truth::True, "Why", "");
        }
        let kinds: Vec<_> = conditions
            .list
            .iter()
            .map(|condition| &condition.type_)
            .collect();
        assert_eq!(kinds, [STALLED, READY, "Healthy"]);
    }

    #[test]
    fn a_long_message_keeps_both_ends() {
        let short = shorten(&format!("start {} end", "é".repeat(2000)), 100);
        assert!(
            short.len() <= 100 && short.starts_with("start é") && short.ends_with("é end"),
            "{short}"
        );
    }
}
