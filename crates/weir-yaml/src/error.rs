use crate::{Location, Str};

/// A mistake in YAML text. It never quotes a value, since the text may be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {}: {problem}", .at.line)]
pub struct Error {
    /// Where the mistake is.
    pub at: Location,
    /// What it is.
    pub problem: Problem,
}

/// The cause of an [`Error`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The bytes are not text.
    #[error("the file is not valid UTF-8, or UTF-16 with a byte order mark")]
    Encoding,
    /// The parser's own complaint.
    #[error("invalid YAML: {0}")]
    Syntax(&'static str),
    /// The parser's complaint about something that began on an earlier line.
    #[error("invalid YAML: {problem} {context} that starts at line {line}")]
    Unfinished {
        /// The complaint.
        problem: &'static str,
        /// What was being read.
        context: &'static str,
        /// Where that began.
        line: u32,
    },
    /// A tab stands where only spaces may.
    #[error("invalid YAML: a tab is used for indentation; use spaces")]
    Tab,
    /// Text follows `---`.
    #[error("only a comment may follow `---` on its line")]
    Separator,
    /// A `---` line starts or ends with a CR and no LF, and so kustomize loses what follows it.
    #[error("lines end in CR alone, so `---` starts no document; save the file with LF")]
    CarriageReturn,
    /// The same, after NEL or one of Unicode's separators.
    #[error(
        "a line ends in a Unicode line break, so `---` starts no document; save the file with LF"
    )]
    UnicodeLineBreak,
    /// An alias has no anchor.
    #[error("an alias names no earlier anchor in its document; quote a value that starts with `*`")]
    UnknownAnchor,
    /// `<<` is repeated or misused.
    #[error("`<<` may appear once in a mapping, with a mapping or a list of mappings")]
    Merge,
    /// A key is a mapping or a list.
    #[error("a key is a mapping or a list; quote a value that starts with `{{{{`")]
    ComplexKey,
    /// A key reads as a number, a boolean, a date or null.
    #[error("the key `{0}` is not a string; quote it")]
    NonStringKey(Str),
    /// A mapping has the same key twice.
    #[error("the key `{key}` is already defined at line {first}")]
    DuplicateKey {
        /// The key.
        key: Str,
        /// The line of its first use.
        first: u32,
    },
    /// A value does not fit its tag, or the type of the field that it was copied into.
    #[error("the value is not {0}")]
    Type(&'static str),
    /// See [`Limits::depth`](crate::Limits::depth).
    #[error("nesting is deeper than the limit of {0} levels")]
    TooDeep(usize),
    /// See [`Limits::alias_nodes`](crate::Limits::alias_nodes).
    #[error("aliases add more than the limit of {0} nodes to one document")]
    TooManyAliases(usize),
}

impl Problem {
    pub(crate) fn at(self, at: Location) -> Error {
        Error { at, problem: self }
    }
}
