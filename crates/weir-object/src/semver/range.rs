//! Ranges of versions, such as `>=1.2.0 <2.0.0 || ^3`.

use std::cmp::Ordering;
use std::fmt;

use super::version::{Parts, Version, is_digits};

const MOST_BYTES: usize = 512;

const OPERATORS: [(&str, Operator); 12] = [
    ("!=", Operator::Not),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Is),
    ("", Operator::Is),
];

/// A text that is not a range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{0}' is not a range such as '>=1.2.0 <2.0.0'")]
pub struct RangeError(String);

/// Alternatives, each of which is a list of bounds that must all hold. It is displayed as written.
#[derive(Clone, Debug)]
pub struct Range {
    text: String,
    alternatives: Vec<Vec<Bound>>,
}

#[derive(Clone, Debug)]
struct Bound {
    operator: Operator,
    version: Version,
    /// How many numbers were written: 2 for both `1.2` and `1.2.x`.
    given: usize,
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Is,
    Not,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

impl Range {
    /// Reads a range of at most 512 bytes.
    pub fn parse(text: &str) -> Result<Self, RangeError> {
        let alternatives =
            (text.len() <= MOST_BYTES).then(|| text.split("||").map(bounds).collect());
        let invalid = || RangeError(text.to_owned());
        Ok(Self {
            text: text.to_owned(),
            alternatives: alternatives.flatten().ok_or_else(invalid)?,
        })
    }

    /// A pre-release is considered only by an alternative that itself names one.
    pub fn contains(&self, version: &Version) -> bool {
        let is_release = |version: &Version| version.pre_release().is_empty();
        self.alternatives.iter().any(|bounds| {
            (is_release(version) || bounds.iter().any(|bound| !is_release(&bound.version)))
                && bounds.iter().all(|bound| bound.holds(version))
        })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Bounds stand between commas or spaces, and `a - b` means `>=a <=b`.
fn bounds(text: &str) -> Option<Vec<Bound>> {
    let mut words = text
        .split([',', ' ', '\t', '\n', '\r'])
        .filter(|word| !word.is_empty());
    let mut bounds: Vec<Bound> = Vec::new();
    while let Some(word) = words.next() {
        let (operator, version) = if word == "-" {
            bounds.last_mut()?.operator = Operator::AtLeast;
            (Operator::AtMost, "")
        } else {
            let split = |(sign, operator): (&str, _)| Some((operator, word.strip_prefix(sign)?));
            OPERATORS.into_iter().find_map(split)?
        };
        let version = if version.is_empty() {
            words.next()?
        } else {
            version
        };
        bounds.push(Bound::new(operator, version)?);
    }
    (!bounds.is_empty()).then_some(bounds)
}

impl Bound {
    /// Numbers after a wildcard count for nothing.
    fn new(operator: Operator, text: &str) -> Option<Self> {
        let is_wild = |part: &&str| matches!(*part, "x" | "X" | "*");
        let mut parts = Parts::of(text)?;
        if !parts.numbers.iter().all(|it| is_wild(it) || is_digits(it)) {
            return None;
        }
        let given = parts.numbers.iter().take_while(|it| !is_wild(it)).count();
        parts.numbers.truncate(given);
        Some(Self {
            operator,
            version: parts.version()?,
            given,
        })
    }

    fn holds(&self, version: &Version) -> bool {
        let own = &self.version;
        let leading = |count: usize| version.numbers[..count].cmp(&own.numbers[..count]);
        let within = |count| version >= own && leading(count).is_eq();
        // `>1.2` and `<=1.2` compare with every 1.2.x at once.
        let order: Ordering = match self.given {
            1 | 2 => leading(self.given),
            _ => version.cmp(own),
        };
        match self.operator {
            Operator::Is if self.given == 3 => version == own,
            Operator::Is => within(self.given),
            Operator::Not => {
                order.is_ne() || (self.given == 2 && version.pre_release() != own.pre_release())
            }
            Operator::Above => order.is_gt(),
            Operator::Below => version < own,
            Operator::AtLeast => version >= own,
            Operator::AtMost => order.is_le() || self.given == 0,
            Operator::Tilde if self.given == 3 && own.numbers == [0; 3] => within(0),
            Operator::Tilde => within(self.given.min(2)),
            Operator::Caret => {
                let first_above_zero = own.numbers.iter().position(|&number| number > 0);
                within(first_above_zero.map_or(self.given, |index| index + 1))
            }
        }
    }
}
