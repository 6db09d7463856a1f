//! One version: its spellings and its order.

use std::cmp::Ordering;
use std::fmt;

const MOST_BYTES: usize = 256;

/// A text that is not a version.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{0}' is not a version such as '1.2.3'")]
pub struct VersionError(String);

/// Compared by the precedence of Semantic Versioning 2.0, in which build metadata counts for
/// nothing. It is displayed with all three numbers and no `v`.
#[derive(Clone, Debug)]
pub struct Version {
    pub(super) numbers: [u64; 3],
    pre_release: String,
    metadata: String,
}

/// A version's text, cut at `-` and `+`. The numbers are yet to be read.
pub(super) struct Parts<'a> {
    pub(super) numbers: Vec<&'a str>,
    pre_release: &'a str,
    metadata: &'a str,
}

/// A part of a pre-release. Numbers come before words.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'a> {
    Number(u64),
    Word(&'a str),
}

impl Version {
    /// Reads a version as Helm reads a chart's: `v1.2`, `1` and `2024.01.5` will do.
    pub fn parse(text: &str) -> Result<Self, VersionError> {
        Self::parse_if(text, |_| true)
    }

    /// Reads only what Semantic Versioning allows: three numbers, no leading zero and no `v`.
    pub fn parse_strict(text: &str) -> Result<Self, VersionError> {
        Self::parse_if(text, |numbers| {
            numbers.len() == 3 && !text.starts_with('v') && !numbers.iter().any(|it| is_padded(it))
        })
    }

    /// Reads a tag as Flux does: like [`Self::parse`], but it must have all three numbers.
    pub fn from_tag(tag: &str) -> Option<Self> {
        Self::parse_if(tag, |numbers| numbers.len() == 3).ok()
    }

    fn parse_if(text: &str, accept: impl Fn(&[&str]) -> bool) -> Result<Self, VersionError> {
        Parts::of(text)
            .filter(|parts| accept(&parts.numbers))
            .and_then(|parts| parts.version())
            .ok_or_else(|| VersionError(text.to_owned()))
    }

    /// The first number.
    pub fn major(&self) -> u64 {
        self.numbers[0]
    }

    /// The second number.
    pub fn minor(&self) -> u64 {
        self.numbers[1]
    }

    /// The third number.
    pub fn patch(&self) -> u64 {
        self.numbers[2]
    }

    /// What follows `-`. Empty for a release.
    pub fn pre_release(&self) -> &str {
        &self.pre_release
    }

    /// What follows `+`, or nothing.
    pub fn metadata(&self) -> &str {
        &self.metadata
    }

    /// This version with other build metadata, or with none if `metadata` is empty.
    pub fn with_metadata(mut self, metadata: &str) -> Result<Self, VersionError> {
        metadata.clone_into(&mut self.metadata);
        if metadata.is_empty() || is_words(metadata) {
            Ok(self)
        } else {
            Err(VersionError(self.to_string()))
        }
    }

    fn identifiers(&self) -> impl Iterator<Item = Identifier<'_>> {
        let read = |word| number(word).map_or(Identifier::Word(word), Identifier::Number);
        self.pre_release.split('.').map(read)
    }
}

impl<'a> Parts<'a> {
    pub(super) fn of(text: &'a str) -> Option<Self> {
        let cut = |text: &'a str, sign| match text.split_once(sign) {
            Some((before, words)) => is_words(words).then_some((before, words)),
            None => Some((text, "")),
        };
        if text.len() > MOST_BYTES {
            return None;
        }
        let (rest, metadata) = cut(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (rest, pre_release) = cut(rest, '-')?;
        let numbers: Vec<_> = rest.split('.').collect();
        (numbers.len() <= 3 && !pre_release.split('.').any(is_padded)).then_some(Self {
            numbers,
            pre_release,
            metadata,
        })
    }

    /// Numbers that were left out are zero.
    pub(super) fn version(&self) -> Option<Version> {
        let mut numbers = [0; 3];
        for (slot, text) in numbers.iter_mut().zip(&self.numbers) {
            *slot = number(text)?;
        }
        Some(Version {
            numbers,
            pre_release: self.pre_release.to_owned(),
            metadata: self.metadata.to_owned(),
        })
    }
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| is_digits(text))
}

fn is_padded(text: &str) -> bool {
    text.strip_prefix('0').is_some_and(is_digits)
}

fn is_words(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    text.split('.')
        .all(|word| !word.is_empty() && word.bytes().all(allowed))
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |version: &Self| (version.numbers, version.pre_release.is_empty());
        rank(self)
            .cmp(&rank(other))
            .then_with(|| self.identifiers().cmp(other.identifiers()))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(f, "{major}.{minor}.{patch}")?;
        for (sign, words) in [('-', &self.pre_release), ('+', &self.metadata)] {
            if !words.is_empty() {
                write!(f, "{sign}{words}")?;
            }
        }
        Ok(())
    }
}
