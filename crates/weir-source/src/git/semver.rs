//! Version ranges as Flux and Helm read them, which is not how Cargo or npm do.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::Result;
use crate::error::fault;

const MOST_RANGE_BYTES: usize = 512;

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

/// Numbers, a pre-release, and build metadata, which counts for nothing.
static VERSION: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let (part, words) = (r"(?:[0-9]+|[xX*])", r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*");
    Regex::new(&format!(
        r"^v?({part}(?:\.{part}){{0,2}})(?:-({words}))?(?:\+{words})?$"
    ))
    .ok()
});

/// Ordered by the precedence of Semantic Versioning 2.0.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    numbers: [u64; 3],
    stage: Stage,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    PreRelease(Vec<Identifier>),
    Release,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

/// Alternatives, each of which is a list of bounds that must all hold.
pub(super) struct Range {
    text: String,
    alternatives: Vec<Vec<Bound>>,
}

struct Bound {
    operator: Operator,
    version: Version,
    /// How many numbers were written: 2 for both `1.2` and `1.2.x`.
    given: usize,
}

#[derive(Clone, Copy)]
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

impl Version {
    /// A tag is a version only if it has all three numbers.
    pub(super) fn from_tag(tag: &str) -> Option<Self> {
        Self::parse(tag).and_then(|(version, given)| (given == 3).then_some(version))
    }

    fn parse(text: &str) -> Option<(Self, usize)> {
        let found = VERSION.as_ref()?.captures(text)?;
        let mut numbers = [0; 3];
        let mut given = 0;
        for part in found[1]
            .split('.')
            .take_while(|part| !matches!(*part, "x" | "X" | "*"))
        {
            numbers[given] = part.parse().ok()?;
            given += 1;
        }
        let stage = match found.get(2) {
            Some(words) => Stage::PreRelease(
                words
                    .as_str()
                    .split('.')
                    .map(Identifier::parse)
                    .collect::<Option<_>>()?,
            ),
            None => Stage::Release,
        };
        Some((Self { numbers, stage }, given))
    }
}

impl Identifier {
    fn parse(word: &str) -> Option<Self> {
        match word.parse() {
            Ok(_) if word.len() > 1 && word.starts_with('0') => None,
            Ok(number) => Some(Self::Number(number)),
            Err(_) => Some(Self::Word(word.to_owned())),
        }
    }
}

impl Range {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let alternatives =
            (text.len() <= MOST_RANGE_BYTES).then(|| text.split("||").map(bounds).collect());
        let invalid = || {
            fault!(
                InvalidReference,
                "semver parse error: '{text}' is not a range such as '>=1.2.0 <2.0.0'"
            )
        };
        Ok(Self {
            text: text.to_owned(),
            alternatives: alternatives.flatten().ok_or_else(invalid)?,
        })
    }

    /// A pre-release is considered only by an alternative that itself names one.
    pub(super) fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|bounds| {
            let names_pre_release = bounds
                .iter()
                .any(|bound| bound.version.stage != Stage::Release);
            (version.stage == Stage::Release || names_pre_release)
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
        let (version, given) = Version::parse(version)?;
        bounds.push(Bound {
            operator,
            version,
            given,
        });
    }
    (!bounds.is_empty()).then_some(bounds)
}

impl Bound {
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
            Operator::Not => order.is_ne() || (self.given == 2 && version.stage != own.stage),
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
