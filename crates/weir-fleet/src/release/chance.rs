//! Time and chance that repeat, so that what a chart makes of them can be told from the rest.

use std::cell::{Cell, RefCell};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use weir_chart::{Host, Query};
use weir_yaml::{Kind, Node};

use crate::values::RANDOM;

/// Its keys are fit for nothing but a comparison.
pub(super) struct Seeded {
    seed: u32,
    random: RefCell<fastrand::Rng>,
    pub(super) has_given_chance: Cell<bool>,
    pub(super) has_looked_up: Cell<bool>,
}

impl Seeded {
    pub(super) fn new(seed: u32) -> Self {
        Self {
            seed,
            random: fastrand::Rng::with_seed(seed.into()).into(),
            has_given_chance: Cell::default(),
            has_looked_up: Cell::default(),
        }
    }
}

impl Host for Seeded {
    fn lookup(&self, _query: Query<'_>) -> Result<Option<Value>, String> {
        self.has_looked_up.set(true);
        Ok(None)
    }

    fn now(&self) -> SystemTime {
        /// Each seed changes every part of a date.
        const STEP: Duration = Duration::from_secs(((400 * 24 + 1) * 60 + 1) * 60 + 1);
        self.has_given_chance.set(true);
        SystemTime::UNIX_EPOCH + STEP * (50 + self.seed)
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), String> {
        self.has_given_chance.set(true);
        self.random.borrow_mut().fill(bytes);
        Ok(())
    }
}

/// Keeps the words that both have in the same place, so that a change beside a random one shows.
fn fold_text(own: &str, other: &str) -> String {
    let words = |text| Vec::from_iter(str::split_inclusive(text, char::is_whitespace));
    let (own, other) = (words(own), words(other));
    if own.len() != other.len() {
        return RANDOM.to_owned();
    }
    let fold = |(own, other): (&str, &str)| match own == other {
        true => own.to_owned(),
        false => {
            let same = own
                .char_indices()
                .zip(other.chars())
                .find(|((_, a), b)| a != b)
                .map_or(0, |((at, _), _)| at);
            let kept = own[..same].trim_end_matches(char::is_alphanumeric);
            format!("{kept}{RANDOM}{}", &own[own.trim_end().len()..])
        }
    };
    own.into_iter().zip(other).map(fold).collect()
}

/// Replaces each scalar of `node` that `other` has otherwise.
pub(super) fn fold(node: &mut Node, other: &Node) {
    if node == other {
        return;
    }
    if node.kind() == Kind::Scalar {
        *node = Node::string(fold_text(node.text(), other.text())).located(node.at);
    }
    for (item, other) in node.items_mut().into_iter().flatten().zip(other.items()) {
        fold(item, other);
    }
    for entry in node.entries_mut().into_iter().flatten() {
        if let Some(other) = other.get(entry.key.text()) {
            fold(&mut entry.value, other);
        }
    }
}
