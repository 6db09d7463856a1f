//! Why a template cannot be parsed or run.

use std::fmt;

use crate::meter::Limit;

/// More inclusions than this are left out of a message.
const MOST_INCLUSIONS: usize = 8;

/// A line of a template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// The name under which the file was added.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
}

/// One `include`, `template` or `tpl` on the way to a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inclusion {
    /// The template that was included, or `None` for the text of a `tpl`.
    pub name: Option<String>,
    /// Where it was included.
    pub place: Place,
}

/// What went wrong. Only [`Refused`](Self::Refused) can quote a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// The text is not a template.
    #[error("{0}")]
    Syntax(&'static str),
    /// A field of nil was read.
    #[error("cannot read a field of nil")]
    Nil,
    /// A value is not of the type that is needed.
    #[error("expected {expected}, but got {found}")]
    Type {
        /// What is needed.
        expected: &'static str,
        /// What is there.
        found: &'static str,
    },
    /// An action or a call makes no sense for another reason.
    #[error("{0}")]
    Invalid(String),
    /// The template gave up, by `fail` or `required`.
    #[error("{0}")]
    Refused(String),
    /// No template has this name.
    #[error("no template is named {0:?}")]
    NoTemplate(String),
    /// The run met a limit.
    #[error(transparent)]
    Limit(#[from] Limit),
}

pub(crate) type Fault = Box<Cause>;
pub(crate) type Result<T> = std::result::Result<T, Fault>;

impl From<Limit> for Fault {
    #[cold]
    fn from(limit: Limit) -> Self {
        Box::new(Cause::Limit(limit))
    }
}

#[cold]
pub(crate) fn invalid(problem: impl Into<String>) -> Fault {
    Box::new(Cause::Invalid(problem.into()))
}

/// A cause, and where it struck.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

/// The fields of an [`Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Details {
    /// What went wrong.
    pub cause: Cause,
    /// The line of a file. For a fault in the text of a `tpl`, it is the line of that call.
    pub place: Place,
    /// The part of the template that failed.
    pub expression: String,
    /// Whether that is a part of the text of a `tpl`, and so perhaps of a value.
    pub is_in_tpl: bool,
    /// The paths of the values at fault, if the run was traced.
    pub values: Vec<String>,
    /// How the place was reached, from the inside out.
    pub chain: Vec<Inclusion>,
}

impl Error {
    pub(crate) fn new(cause: Cause, place: Place, expression: &[u8]) -> Self {
        let text = String::from_utf8_lossy(expression);
        let line = text.lines().next().unwrap_or_default();
        Self(Box::new(Details {
            cause,
            place,
            expression: line.trim().chars().take(120).collect(),
            is_in_tpl: false,
            values: Vec::new(),
            chain: Vec::new(),
        }))
    }
}

impl From<Details> for Error {
    fn from(details: Details) -> Self {
        Self(Box::new(details))
    }
}

impl std::ops::Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl std::ops::DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.cause)?;
        if !self.expression.is_empty() && !matches!(self.cause, Cause::Refused(_)) {
            let text = if self.is_in_tpl {
                ", in the text of a tpl"
            } else {
                ""
            };
            write!(f, "\n  at `{}`{text}", self.expression)?;
        }
        if !self.values.is_empty() {
            write!(f, "\n  from {}", self.values.join(", "))?;
        }
        let named = self
            .chain
            .iter()
            .filter(|it| it.name.is_some() || it.place != self.place);
        for (index, Inclusion { name, place }) in named.clone().enumerate() {
            let count = named.clone().count();
            match name {
                _ if index == MOST_INCLUSIONS => {
                    return write!(f, "\n  and {} more inclusions", count - index);
                }
                Some(name) => write!(f, "\n  in {name:?}, included at {place}")?,
                None => write!(f, "\n  in the text of a tpl at {place}")?,
            }
        }
        Ok(())
    }
}
