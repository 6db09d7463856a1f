//! `.helmignore`, which only looks like `.gitignore`: it has no `**`, and `!x` ignores all but `x`.

use std::ops::RangeInclusive;
use std::str::Chars;

use weir_yaml::FileId;

use super::limits::LoadError;

/// Editors leave hidden files among the templates.
const ALWAYS: &str = "templates/.?*";
/// Each path is tried against each rule, so their product needs a bound.
const MOST_BYTES: usize = 64 * 1024;

pub(super) struct Rules(Vec<Rule>);

struct Rule {
    pattern: Vec<Token>,
    is_negated: bool,
    folders_only: bool,
    /// Whether it is tried on the whole path, and not on the last name.
    is_anchored: bool,
}

enum Token {
    Char(char),
    AnyChar,
    AnyRun,
    Class {
        is_negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
}

impl Rules {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, LoadError> {
        let refuse = |line, problem| LoadError::Ignore { line, problem };
        if bytes.len() > MOST_BYTES {
            return Err(refuse(1, "the file is larger than the limit of 64 KiB"));
        }
        let text = weir_yaml::decode(bytes, FileId::default());
        let text = text.unwrap_or_else(|_| String::from_utf8_lossy(bytes));
        let mut rules = Vec::new();
        for (line, number) in text.lines().map(str::trim).chain([ALWAYS]).zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            } else if line.contains("**") {
                return Err(refuse(number, "Helm does not support `**`"));
            }
            let rule = Rule::parse(line);
            rules.push(rule.ok_or_else(|| refuse(number, "the pattern is malformed"))?);
        }
        Ok(Self(rules))
    }

    pub(super) fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.0.iter().any(|rule| {
            let subject = if rule.is_anchored { path } else { name };
            let applies = (is_folder || !rule.folders_only) && matches(&rule.pattern, subject);
            applies != rule.is_negated
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let positive = line.strip_prefix('!').unwrap_or(line);
        let text = positive.strip_suffix('/').unwrap_or(positive);
        let mut chars = text.strip_prefix('/').unwrap_or(text).chars();
        let mut pattern = Vec::new();
        while let Some(next) = chars.next() {
            pattern.push(match next {
                '*' => Token::AnyRun,
                '?' => Token::AnyChar,
                '[' => class(&mut chars)?,
                '\\' => Token::Char(chars.next()?),
                other => Token::Char(other),
            });
        }
        Some(Self {
            pattern,
            is_negated: line.starts_with('!'),
            folders_only: positive.ends_with('/'),
            is_anchored: text.contains('/'),
        })
    }
}

fn class(chars: &mut Chars<'_>) -> Option<Token> {
    let skip =
        |chars: &mut Chars<'_>, sign| chars.as_str().starts_with(sign) && chars.next().is_some();
    let member = |chars: &mut Chars<'_>| match chars.next()? {
        '\\' => chars.next(),
        '-' | ']' => None,
        other => Some(other),
    };
    let is_negated = skip(chars, '^');
    let mut ranges = Vec::new();
    while ranges.is_empty() || !skip(chars, ']') {
        let first = member(chars)?;
        let last = if skip(chars, '-') {
            member(chars)?
        } else {
            first
        };
        ranges.push(first..=last);
    }
    Some(Token::Class { is_negated, ranges })
}

/// Only the latest `*` is ever widened, which keeps the work to pattern times path.
fn matches(pattern: &[Token], path: &str) -> bool {
    let (mut tokens, mut rest) = (pattern.iter(), path.chars());
    let mut retry = None;
    loop {
        let fits = match tokens.next() {
            None if rest.as_str().is_empty() => return true,
            None => false,
            Some(Token::AnyRun) => {
                retry = Some((tokens.clone(), rest.clone()));
                true
            }
            Some(Token::Char(wanted)) => rest.next() == Some(*wanted),
            Some(Token::AnyChar) => rest.next().is_some_and(|found| found != '/'),
            Some(Token::Class { is_negated, ranges }) => rest.next().is_some_and(|found| {
                ranges.iter().any(|range| range.contains(&found)) != *is_negated
            }),
        };
        if !fits {
            let Some((after_run, from)) = &mut retry else {
                return false;
            };
            if from.next().is_none_or(|passed| passed == '/') {
                return false;
            }
            (tokens, rest) = (after_run.clone(), from.clone());
        }
    }
}
