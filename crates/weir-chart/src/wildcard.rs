//! Patterns for paths as Go's `filepath.Match` reads them: `*` and `?` stop at `/`.

use std::ops::RangeInclusive;
use std::str::Chars;

pub(crate) struct Wildcard(Vec<Token>);

enum Token {
    Char(char),
    AnyChar,
    AnyRun,
    Class {
        is_negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
}

impl Wildcard {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (mut chars, mut tokens) = (text.chars(), Vec::new());
        while let Some(next) = chars.next() {
            tokens.push(match next {
                '*' => Token::AnyRun,
                '?' => Token::AnyChar,
                '[' => class(&mut chars)?,
                '\\' => Token::Char(chars.next()?),
                other => Token::Char(other),
            });
        }
        Some(Self(tokens))
    }

    /// Only the latest `*` is ever widened, which keeps the work to pattern times path.
    pub(crate) fn matches(&self, path: &str) -> bool {
        let (mut tokens, mut rest) = (self.0.iter(), path.chars());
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
