//! What a merge has to say. Files are named by their path in the tree, which the caller may extend.

use std::fmt;

use crate::options::Side;

/// A value is cut to this many characters in a message.
const LONGEST_VALUE: usize = 200;

/// Why there is no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Both sides changed the same things.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Conflicts(Vec<Conflict>),
    /// An input cannot be merged.
    #[error("{file}:{line}: {flaw}")]
    Input {
        /// Which one.
        side: Side,
        /// Its file.
        file: String,
        /// The line, from 1.
        line: u32,
        /// What is wrong there.
        flaw: Flaw,
    },
}

/// The cause of an [`Error::Input`].
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Flaw {
    /// It is not valid YAML.
    #[error(transparent)]
    Yaml(#[from] weir_yaml::Problem),
    /// A second value follows the first.
    #[error("text follows the end of the document; put a `---` line before it")]
    Unread,
    /// A file has a resource twice, so there is no telling which one a change is meant for.
    #[error(
        "{resource} is already defined at line {first}; remove one, or correct its name or `# kpt-merge:` comment"
    )]
    Duplicate {
        /// The resource.
        resource: String,
        /// The line of the other.
        first: u32,
    },
    /// The updated file is not a manifest.
    #[error(
        "the file holds no Kubernetes object, though the original does; check that it is the right one"
    )]
    NoObjects,
    /// The edited text did not read back as the merged data.
    #[error(
        "the merged values cannot be written into this document as it is laid out; reformat it"
    )]
    Layout,
}

/// Something that both sides changed, each in its own way.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conflict {
    /// The local file.
    pub file: String,
    /// The line in it, from 1.
    pub line: u32,
    /// `Kind/namespace/name`; empty outside a Kubernetes object.
    pub resource: String,
    /// The field, such as `spec.containers[name=app].image`; empty for a whole document or for lines of text.
    pub path: String,
    /// The original, updated and local values as JSON, or `None` where absent. Words in brackets
    /// stand for a Secret's values and for binary files.
    pub values: [Option<String>; 3],
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: conflict", self.file, self.line)?;
        for (word, part) in [("in", &self.resource), ("at", &self.path)] {
            if !part.is_empty() {
                write!(f, " {word} {part}")?;
            }
        }
        let values = self
            .values
            .each_ref()
            .map(|value| value.as_deref().unwrap_or("(absent)"));
        let [original, updated, local] = values;
        for (label, value, other) in [
            ("original:", original, [updated, local]),
            ("upstream:", updated, [original; 2]),
            ("local:   ", local, [original; 2]),
        ] {
            let alike = other.map(|other| common_prefix(value, other));
            write!(f, "\n  {label} {}", excerpt(value, alike[0].min(alike[1])))?;
        }
        Ok(())
    }
}

fn common_prefix(a: &str, b: &str) -> usize {
    a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count()
}

/// `value`, or if it is long the part around the character `at`.
fn excerpt(value: &str, at: usize) -> String {
    let length = value.chars().count();
    let skip = at
        .saturating_sub(LONGEST_VALUE / 4)
        .min(length.saturating_sub(LONGEST_VALUE));
    let part: String = value.chars().skip(skip).take(LONGEST_VALUE).collect();
    let dots = |cut| if cut { "…" } else { "" };
    format!(
        "{}{part}{}",
        dots(skip > 0),
        dots(skip + LONGEST_VALUE < length)
    )
}

/// A choice that the merge made by rule, and that may not be what was meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning {
    /// The file, in the local tree if it is there.
    pub file: String,
    /// What happened.
    pub message: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.file, self.message)
    }
}

/// What has been found so far.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(crate) conflicts: Vec<Conflict>,
    pub(crate) warnings: Vec<Warning>,
}

impl Report {
    pub(crate) fn warn(&mut self, file: &str, message: String) {
        self.warnings.push(Warning {
            file: file.into(),
            message,
        });
    }

    pub(crate) fn kept(&mut self, file: &str, what: &str) {
        self.warn(
            file,
            format!("{what} was deleted upstream, and stays because it was edited locally"),
        );
    }

    pub(crate) fn left_out(&mut self, file: &str, what: &str, remedy: &str) {
        self.warn(
            file,
            format!(
                "{what} changed upstream, and stays out because it was deleted locally{remedy}"
            ),
        );
    }
}
