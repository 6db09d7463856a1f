//! Where two values differ.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, ensure};
use serde_json::Value;

const MOST_SHOWN: usize = 20;
const CONTEXT: usize = 60;

pub(crate) struct Difference {
    /// The keys that lead to it, each after a `/`.
    pub(crate) path: String,
    pub(crate) sides: [Option<Value>; 2],
}

impl Difference {
    /// The last key of its path.
    pub(crate) fn key(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [left, right] = (self.sides.each_ref())
            .map(|it| it.as_ref().map_or("nothing".into(), Value::to_string));
        let alike = left.chars().zip(right.chars()).take_while(|(a, b)| a == b);
        let start = alike.count().saturating_sub(CONTEXT);
        let [left, right] =
            [left, right].map(|it| String::from_iter(it.chars().skip(start).take(6 * CONTEXT)));
        write!(out, "{}\n  < {left}\n  > {right}", self.path)
    }
}

/// Lists of different lengths differ as a whole.
pub(crate) fn between(left: &Value, right: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    walk("", [Some(left), Some(right)], &mut found);
    found
}

fn walk(path: &str, sides: [Option<&Value>; 2], found: &mut Vec<Difference>) {
    match sides {
        [left, right] if left == right => {}
        // Go reads 1 and 1.0 alike.
        [Some(Value::Number(left)), Some(Value::Number(right))]
            if left.is_f64() != right.is_f64() && left.as_f64() == right.as_f64() => {}
        [Some(Value::Object(left)), Some(Value::Object(right))] => {
            for key in BTreeSet::from_iter(left.keys().chain(right.keys())) {
                walk(
                    &format!("{path}/{key}"),
                    [left.get(key), right.get(key)],
                    found,
                );
            }
        }
        [Some(Value::Array(left)), Some(Value::Array(right))] if left.len() == right.len() => {
            for (place, (left, right)) in left.iter().zip(right).enumerate() {
                walk(&format!("{path}/{place}"), [Some(left), Some(right)], found);
            }
        }
        _ => found.push(Difference {
            path: path.to_owned(),
            sides: sides.map(|it| it.cloned()),
        }),
    }
}

/// Counts the comparisons that have failed, so that a run shows them all.
#[derive(Default)]
pub(crate) struct Verdicts {
    refuted: usize,
}

impl Verdicts {
    /// Prints that `claim` holds, or the differences that refute it.
    pub(crate) fn judge(&mut self, claim: &str, differences: &[Difference]) {
        match differences.len() {
            0 => println!("ok: {claim}"),
            count => println!("FAILED: {claim}: {count} differences"),
        }
        for difference in differences.iter().take(MOST_SHOWN) {
            println!("{difference}");
        }
        self.refuted += usize::from(!differences.is_empty());
    }

    pub(crate) fn conclude(self) -> Result<()> {
        ensure!(self.refuted == 0, "{} comparisons failed", self.refuted);
        Ok(())
    }
}
