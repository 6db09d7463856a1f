use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::{Identity, LabelSelector, translate_go_pattern};

/// The most memory, in bytes, that one compiled pattern may take.
const PATTERN_SIZE: usize = 1 << 20;
/// Parsing comes before that limit, and can take thousands of bytes for each one of text.
const LONGEST_PATTERN: usize = 8 << 10;

/// A patch's `target`, as it is written. An empty field selects everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    /// A regular expression for the whole API group.
    pub group: String,
    /// A regular expression for the whole version.
    pub version: String,
    /// A regular expression for the whole kind.
    pub kind: String,
    /// A regular expression for the whole name.
    pub name: String,
    /// A regular expression for the whole namespace.
    pub namespace: String,
    /// A label selector.
    pub label_selector: String,
    /// A selector of the same form, for annotations.
    pub annotation_selector: String,
}

/// Why a [`Target`] cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SelectorError {
    /// A pattern does not compile.
    #[error("`{pattern}` is not a usable regular expression: {reason}")]
    Pattern {
        /// The pattern.
        pattern: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A label or annotation selector does not parse.
    #[error("`{selector}` is not a valid selector: {reason}")]
    Labels {
        /// The selector.
        selector: String,
        /// What is wrong with it.
        reason: &'static str,
    },
}

/// A regular expression as kustomize reads it.
#[derive(Debug, Clone)]
pub struct Pattern(Matcher);

/// Nearly every pattern is a plain name, which is not worth compiling.
#[derive(Debug, Clone)]
enum Matcher {
    Any,
    /// Plain text in which `.` stands for any character.
    Whole(String),
    Part(String),
    Compiled(Regex),
}

impl Pattern {
    /// A pattern that must match all of a text. An empty one matches every text.
    pub fn whole(pattern: &str) -> Result<Self, SelectorError> {
        if pattern.is_empty() {
            Ok(Self(Matcher::Any))
        } else if pattern.split('.').all(is_plain) {
            Ok(Self(Matcher::Whole(pattern.to_owned())))
        } else {
            Self::compile(pattern, "^(?:", ")$")
        }
    }

    /// A pattern that may match anywhere in a text.
    pub fn anywhere(pattern: &str) -> Result<Self, SelectorError> {
        if is_plain(pattern) {
            Ok(Self(Matcher::Part(pattern.to_owned())))
        } else {
            Self::compile(pattern, "", "")
        }
    }

    fn compile(pattern: &str, before: &str, after: &str) -> Result<Self, SelectorError> {
        if pattern.len() > LONGEST_PATTERN {
            return Err(SelectorError::Pattern {
                pattern: format!("{pattern:.40}…"),
                reason: format!("it is longer than the limit of {LONGEST_PATTERN} bytes"),
            });
        }
        let refuse = |reason: &str| SelectorError::Pattern {
            pattern: pattern.to_owned(),
            reason: reason.to_owned(),
        };
        let source = translate_go_pattern(pattern).map_err(|error| refuse(&error.to_string()))?;
        let compiled = RegexBuilder::new(&format!("{before}{source}{after}"))
            .size_limit(PATTERN_SIZE)
            .build();
        compiled
            .map(|regex| Self(Matcher::Compiled(regex)))
            .map_err(|error| {
                let message = error.to_string();
                let reason = message.lines().last().unwrap_or_default();
                refuse(reason.trim_start_matches("error: "))
            })
    }

    /// The one text that it matches, if there is only one, for use with an index.
    pub fn literal(&self) -> Option<&str> {
        match &self.0 {
            Matcher::Whole(text) if !text.contains('.') => Some(text),
            _ => None,
        }
    }

    /// Whether it matches `text`.
    pub fn matches(&self, text: &str) -> bool {
        match &self.0 {
            Matcher::Any => true,
            Matcher::Whole(pattern) => {
                let mut found = text.chars();
                let fits = |wanted| found.next().is_some_and(|c| c == wanted || wanted == '.');
                pattern.chars().all(fits) && found.next().is_none()
            }
            Matcher::Part(part) => text.contains(part),
            Matcher::Compiled(regex) => regex.is_match(text),
        }
    }
}

fn is_plain(text: &str) -> bool {
    !text.contains(|c| r"\.+*?()|[]{}^$".contains(c))
}

/// A [`Target`], ready to test objects.
#[derive(Debug, Clone)]
pub struct Selector {
    /// The pattern for the API group.
    pub group: Pattern,
    /// The pattern for the version.
    pub version: Pattern,
    /// The pattern for the kind.
    pub kind: Pattern,
    /// The test of the name.
    pub name: Pattern,
    /// The test of the namespace.
    pub namespace: Pattern,
    /// The test of the labels.
    pub labels: LabelSelector,
    /// The test of the annotations.
    pub annotations: LabelSelector,
}

impl Selector {
    /// Compiles `target`.
    pub fn new(target: &Target) -> Result<Self, SelectorError> {
        Ok(Self {
            group: Pattern::whole(&target.group)?,
            version: Pattern::whole(&target.version)?,
            kind: Pattern::whole(&target.kind)?,
            name: Pattern::whole(&target.name)?,
            namespace: Pattern::whole(&target.namespace)?,
            labels: target.label_selector.parse()?,
            annotations: target.annotation_selector.parse()?,
        })
    }

    /// Whether it selects an object, whose labels and annotations are looked up by key.
    pub fn matches<'a>(
        &self,
        id: &Identity<'_>,
        label: impl Fn(&str) -> Option<&'a str>,
        annotation: impl Fn(&str) -> Option<&'a str>,
    ) -> bool {
        self.matches_identity(id)
            && self.labels.matches(label)
            && self.annotations.matches(annotation)
    }

    /// Whether the group, version, kind, namespace and name match.
    pub fn matches_identity(&self, id: &Identity<'_>) -> bool {
        self.matches_type(id) && self.name.matches(id.name) && self.namespace.matches(id.namespace)
    }

    /// Whether the group, version and kind match.
    pub fn matches_type(&self, id: &Identity<'_>) -> bool {
        self.kind.matches(id.kind)
            && self.group.matches(id.group)
            && self.version.matches(id.version)
    }
}
